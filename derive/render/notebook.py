"""How results display themselves in Jupyter: Markdown with dollar signs, which every notebook viewer typesets."""

from __future__ import annotations

from derive.render.block_types import Document
from derive.render.document.judged_claims import write_claim
from derive.render.document.page import Page
from derive.render.formats import render
from derive.render.latex import printer_for
from derive.render.phrases import Phrases
from derive.review.findings import ClaimFinding


def markdown(document: Document) -> str:
    return render(document, "md", fragment=True)


def claim_document(finding: ClaimFinding, lang: str = "en") -> Document:
    """One claim on its own, with no title."""
    page = Page(printer_for(*finding.claim.sides), Phrases(lang))
    write_claim(page, finding)
    return Document((), lang, tuple(page.blocks), page.phrases.group("words"))
