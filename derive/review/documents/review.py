"""A derivation as it was written, checked. The document is read once for each layout that it may be in."""

from __future__ import annotations

from dataclasses import replace

from derive.core.expr import Symbol
from derive.core.walk import nodes
from derive.readers.notes import words
from derive.readers.notes.choices import LAYOUTS, TURNED_JACOBIANS, Conventions
from derive.readers.notes.containers import SUFFIXES, Pages
from derive.readers.notes.habits import Habits
from derive.readers.notes.outline import Formula, outline
from derive.readers.notes.scope import Space, Unreadable, value_of
from derive.review.documents.findings import DocumentFinding, SymbolReading
from derive.review.documents.links import Links
from derive.review.documents.one_pass import Pass
from derive.review.documents.source import problem_source

__all__ = ["SUFFIXES", "DocumentFinding", "convert", "review_document"]


def review_document(text: str, file: str, given: str = "") -> DocumentFinding:
    """`file`'s suffix tells the format, and `given` is in the `.derive` language."""
    pages, links = Pages(text, file), Links()
    written = outline(pages)
    habits = Habits((statement for statement in written.statements if isinstance(statement, Formula)), written.prose)
    layouts = list(LAYOUTS)
    if words.DENOMINATOR_LAYOUT.search(written.prose):
        layouts.sort(key=lambda layout: TURNED_JACOBIANS not in layout.habits)
    passes: list[Pass] = []
    for layout in layouts:
        if not any(_reads_alike(done.conventions, layout.habits) or not done.chains.failures for done in passes):
            passes.append(Pass(pages, habits, Conventions(layout), links))
            passes[-1].run(written.statements, given)
    best = max(passes, key=_agreement)
    claims = tuple(
        replace(claim, links=tuple(links.with_repairs(link, best.scope.assumptions) for link in claim.links))
        for _, claim in sorted(best.claims, key=lambda found: found[0])
    )
    layout_name = best.conventions.layout.name if best.conventions.asked else ""
    return DocumentFinding(file, written.title, layout_name, _symbols(best), tuple(best.scope.assumptions), claims)


def convert(text: str, file: str, given: str = "") -> str:
    """The `.derive` problem that was read."""
    return problem_source(review_document(text, file, given))


def _reads_alike(done: Conventions, habits: frozenset[str]) -> bool:
    return not (done.layout.habits ^ habits) & done.asked


def _agreement(done: Pass) -> tuple[int, int]:
    verdicts = [link.verdict for _, claim in done.claims for link in claim.links]
    return sum(verdict.holds for verdict in verdicts), -done.chains.failures


def _symbols(done: Pass) -> tuple[SymbolReading, ...]:
    """Every meaning that a name was given, and then the symbols that were only assumed."""
    scope = done.scope
    found: dict[object, SymbolReading] = {}
    for name, meaning, at in scope.history:
        if not isinstance(meaning, Space | Unreadable):
            value = value_of(meaning)
            place = done.pages.place(at) if at >= 0 else None
            found.setdefault(
                value or name,
                SymbolReading(
                    getattr(value, "name", str(name)), place, value, value in scope.guessed or value in scope.inferred
                ),
            )
    sides = [
        side
        for _, claim in done.claims
        for link in claim.links
        if link.verdict.verdict != "skipped"
        for side in (link.left, link.right)
        if side
    ]
    for node in nodes(*(reading.value for reading in found.values() if reading.value), *sides, enter=True):
        if isinstance(node, Symbol) and node in scope.guessed:
            found.setdefault(node, SymbolReading(node.name, None, node, assumed=True))
    return tuple(found.values())
