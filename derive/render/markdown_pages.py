"""A Markdown document in as many pages as it takes for GitHub to render all of its math."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from derive.render.block_types import Block, Document, Heading, Paragraph
from derive.render.formats import render

BUDGET = 2000  # GitHub is reported to stop at this many formulas and opening braces on a page
_FORMULA = re.compile(r"^```math\n.*?^```$|\$`.*?`\$", re.MULTILINE | re.DOTALL)


def cost(markdown: str) -> int:
    return sum(1 + formula.count("{") for formula in _FORMULA.findall(markdown))


def page_name(stem: str, number: int) -> str:
    return f"{stem}.md" if number == 1 else f"{stem}.{number}.md"


def markdown_pages(document: Document, stem: str, templates: Path | None = None) -> dict[str, str]:
    """The text of each page, by its file's name. Each ends with links to the others."""

    def text(blocks: list[Block]) -> str:
        return render(replace(document, blocks=tuple(blocks)), "md", templates=templates)

    if cost(whole := text(list(document.blocks))) < BUDGET:
        return {page_name(stem, 1): whole}
    frame = cost(text([]))
    pages: list[list[Block]] = [[]]
    spent = frame
    for paragraph in _paragraphs(document):
        price = cost(text(paragraph)) - frame
        if pages[-1] and spent + price >= BUDGET:
            pages.append([])
            spent = frame
        pages[-1] += paragraph
        spent += price
    numbers = range(1, len(pages) + 1)
    links = " · ".join(f"[{number}]({quote(page_name(stem, number))})" for number in numbers)
    ending = f"\n{document.words['pages']} {links}\n"
    return {page_name(stem, number): text(page) + ending for number, page in zip(numbers, pages, strict=True)}


def _paragraphs(document: Document) -> Iterator[list[Block]]:
    """Runs of blocks that stay together: a display follows its sentence, and a sentence its heading."""
    run: list[Block] = []
    for block in document.blocks:
        if (
            run
            and not isinstance(run[-1], Heading)
            and not (isinstance(run[-1], Paragraph) and block.kind == "display")
        ):
            yield run
            run = []
        run.append(block)
    yield run
