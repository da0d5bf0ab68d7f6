"""Findings as the page shows them: a mark beside each line, the tally, and a card for each equation of the notes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from derive.core.spelling import spell
from derive.render.block_types import Paragraph
from derive.render.notebook import claim_document
from derive.render.report import claim_json
from derive.review.findings import ClaimFinding, Hint, LinkFinding
from derive.serve.fields import location
from derive.serve.wording import Wording

# The verdicts, and "suspect" for a link that was skipped because it fails only under a guessed reading.
_MILDEST_FIRST = ("proved", "tested", "skipped", "suspect", "undecided", "refuted")
_DIGITS = range(4, 18)  # 17 tell any two floats apart


def overview(findings: Sequence[ClaimFinding], wording: Wording) -> dict[str, Any]:
    """The gravest mark of each line, the tally of the claims, and the gravest mark of all."""
    by_line: dict[int, list[str]] = {}
    for finding in findings:
        for link, mark in _marked_links(finding):
            if line := location(link.place).get("line"):
                by_line.setdefault(line, []).append(mark)
    claims = [_claim_mark(finding) for finding in findings]
    return {
        "marks": [{"line": line, "verdict": _gravest(marks)} for line, marks in by_line.items()],
        "summary": _tally(claims, wording) if claims else "",
        "verdict": _gravest(claims) if claims else "",
    }


def card(finding: ClaimFinding, wording: Wording) -> dict[str, Any]:
    """A chain of equations. It points to the links that gave it its verdict, or to its start if it holds."""
    mark = _claim_mark(finding)
    culprits = [link.place for link, own in _marked_links(finding) if own == mark and not link.verdict.holds]
    places = {place.line: location(place) for place in culprits or [finding.claim.place]}

    document = claim_document(replace(finding, links=tuple(map(_rounded, finding.links))), wording.lang)
    heading, *rest = document.blocks
    if mark == "suspect":
        heading = Paragraph((wording.phrase("cards", "suspect"),))
    advice = [Paragraph((text,)) for link in finding.links if (text := _advice(link.hints, wording))]
    html = wording.html(replace(document, blocks=(heading, *advice, *rest)))
    return {"places": list(places.values()), "verdict": mark, "html": html}


def _marked_links(finding: ClaimFinding) -> list[tuple[LinkFinding, str]]:
    reports = claim_json(finding)["links"]
    marks = ["suspect" if report.get("suspect") else report["verdict"] for report in reports]
    marked = list(zip(finding.links, marks, strict=True))
    return [*marked, (finding.ends, finding.ends.verdict.verdict)] if finding.ends else marked


def _claim_mark(finding: ClaimFinding) -> str:
    return _gravest([finding.verdict.verdict, *(mark for _, mark in _marked_links(finding))])


def _gravest(marks: Iterable[str]) -> str:
    return max(marks, key=_MILDEST_FIRST.index)


def _tally(marks: Sequence[str], wording: Wording) -> str:
    counts = Counter(marks)
    parts = [wording.phrase("tally", mark, count=counts[mark]) for mark in _MILDEST_FIRST if counts[mark]]
    return wording.phrase("tally", "one" if len(marks) == 1 else "many", count=len(marks), tally=", ".join(parts))


def _advice(hints: Sequence[Hint], wording: Wording) -> str:
    """What is wrong, in words. The card goes on to show the same hint's repair."""
    if not hints:
        return ""
    hint = hints[0]
    key = hint.kind if hint.about else f"{hint.kind}_of_side"
    if not wording.has("advice", key):
        return ""
    return wording.phrase("advice", key, **dict(zip(("first", "second"), map(spell, hint.about), strict=False)))


def _rounded(link: LinkFinding) -> LinkFinding:
    """The link, with the values of its two sides in as few digits as tell them apart."""
    example = link.verdict.counterexample
    if example is None:
        return link
    for digits in _DIGITS:
        left, right = _to_digits(example.left, digits), _to_digits(example.right, digits)
        if left != right:
            break
    return replace(link, verdict=replace(link.verdict, counterexample=replace(example, left=left, right=right)))


def _to_digits(value: Any, digits: int) -> Any:
    if isinstance(value, list | tuple):
        return [_to_digits(entry, digits) for entry in value]
    return float(f"{value:.{digits}g}") if isinstance(value, float) else value
