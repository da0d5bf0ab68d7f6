"""Findings as the page shows them: a mark beside each line, the tally, and a card for each equation of the notes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from derive.render.block_types import Paragraph
from derive.render.notebook import claim_document
from derive.render.report import claim_json
from derive.review.findings import ClaimFinding, LinkFinding
from derive.serve.fields import location
from derive.serve.wording import Wording

# The verdicts, and "suspect" for a link that was skipped because it fails only under a guessed reading.
_MILDEST_FIRST = ("proved", "tested", "skipped", "suspect", "undecided", "refuted")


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

    document = claim_document(finding, wording.lang)
    heading, *rest = document.blocks
    if mark == "suspect":
        heading = Paragraph((wording.phrase("cards", "suspect"),))
    html = wording.html(replace(document, blocks=(heading, *rest)))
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
