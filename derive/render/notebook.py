"""How results display themselves in Jupyter: Markdown with dollar signs, which every notebook viewer typesets."""

from __future__ import annotations

from derive.core.expr import Expr
from derive.core.verdict import Verdict
from derive.render.blocks import Document
from derive.render.claims import write_links, write_outcome
from derive.render.formats import render
from derive.render.latex import printer_for
from derive.render.page import Page
from derive.render.phrases import Phrases


def markdown(document: Document) -> str:
    return render(document, "md", fragment=True)


def verdict_markdown(verdict: Verdict, left: Expr | None = None, right: Expr | None = None) -> str:
    """A verdict, with the two sides that it compares if they are given."""
    sides = (left, right) if left and right else ()
    page = Page(printer_for(*sides), Phrases())
    write_outcome(page, verdict)
    write_links(page, sides, [verdict])
    return markdown(Document((), "en", tuple(page.blocks), {}))
