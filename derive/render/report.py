"""Findings for the terminal, and as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from textwrap import indent
from typing import Any

from derive.core.expr import Compare, Expr, Named
from derive.core.spelling import spell, spell_definition
from derive.core.verdict import STRONGEST_FIRST, Verdict
from derive.render.snippet import snippet
from derive.review.findings import ClaimFinding, Hint, LinkFinding

_ROOM = 72  # for a claim on its line
_DETAIL = " " * 4

_ADVICE = {
    "sign": ("the sign is wrong", "the sign of {0} is wrong"),
    "factor": ("", "a factor {0} is missing"),
    "transpose": ("a side must be transposed", "a transpose is wrong at {0}"),
    "layout": ("", "this is {0} in denominator layout, and derive uses numerator layout"),
    "order": ("", "{0} and {1} must change places"),
    "matmul": ("", "{0} multiplies entry by entry, and the matrix product is @"),
    "matrix_reading": ("", "{0} acts entry by entry, and the claim holds for the matrix operation"),
    "axis": ("", "the axes are wrong in {0}"),
    "keepdims": ("", "{0} needs keepdims=True"),
    "derivative": ("", "the derivative is"),
}


def report(findings: Sequence[ClaimFinding]) -> str:
    return "\n".join([*map(claim_text, findings), summary(findings)])


def claim_text(finding: ClaimFinding) -> str:
    """A line that starts with the verdict, and the details of a claim that does not hold."""
    claim, verdict = finding.claim, finding.verdict
    title = claim.label or _equation(*claim.sides) or claim.place.text
    line = f"{verdict.verdict:<10}{claim.place.file}:{claim.place.line}  {_one_line(title)}"
    if verdict.holds or verdict.verdict == "skipped":
        remarks = "; ".join(filter(None, [verdict.reason, _tried(verdict), _needs(verdict)]))
        line += f"  ({_printable(remarks)})" if remarks else ""
    details = [text for link in _failing(finding) for text in _link_details(link, finding)]
    return "\n".join([line, *(indent(_printable(text), _DETAIL) for text in details)])


def summary(findings: Iterable[ClaimFinding]) -> str:
    counts = Counter(finding.verdict.verdict for finding in findings)
    tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in STRONGEST_FIRST if counts[outcome])
    return f"{counts.total()} claim{'s' * (counts.total() != 1)}: {tally}" if counts else "no claims"


def hint_text(hint: Hint) -> str:
    if hint.kind == "property":
        *others, last = map(spell, hint.about)
        names = f"{', '.join(others)} and {last} are" if others else f"{last} is"
        return f"it holds if {names} {'positive definite' if hint.property == 'spd' else hint.property}"
    about = hint.mend.about if hint.mend and hint.kind != "derivative" else hint.about
    advice = _ADVICE[hint.kind][bool(about)].format(*about)
    helpers = [spell_definition(h) for h in hint.about[1:] if hint.kind == "derivative" and isinstance(h, Named)]
    with_helpers = f", with {'; '.join(helpers)}" if helpers else ""
    if hint.mend is None:
        return f"{advice}: {_equation(hint.left, hint.right)}{with_helpers}"
    place = hint.mend.place
    if hint.kind == "derivative":
        advice = f"this should be {hint.left}"
    repaired = f"{hint.mend.opening}{hint.mend.value}{with_helpers}"
    return f"{place.file}:{place.line}: {advice}\n{_DETAIL}it has   {place.text.strip()}\n{_DETAIL}it needs {repaired}"


def _failing(finding: ClaimFinding) -> list[LinkFinding]:
    links = (*finding.links, *([finding.ends] if finding.ends else []))
    return [link for link in links if not link.verdict.holds and finding.verdict.verdict != "skipped"]


def _link_details(link: LinkFinding, finding: ClaimFinding) -> Iterator[str]:
    verdict = link.verdict
    if link is finding.ends:
        yield "each link holds where the middle is defined, but the ends differ elsewhere"
    elif len(finding.links) > 1:
        number = next(k for k, other in enumerate(finding.links, 1) if other is link)
        yield f"link {number} of {len(finding.links)}, on line {link.place.line}, is {verdict.verdict}"
    if link.left and link.right:
        yield _equation(link.left, link.right)
    yield verdict.reason
    yield from (f"hint: {hint_text(hint)}" for hint in link.hints)
    if (example := verdict.counterexample) and link.left and link.right:
        yield "counterexample:"
        yield indent(snippet(link.left, link.right, example), _DETAIL)


def _equation(*sides: Expr) -> str:
    return " == ".join(f"({side})" if isinstance(side, Compare) else spell(side) for side in sides)


def _tried(verdict: Verdict) -> str:
    if verdict.verdict != "tested":
        return ""
    ranges = []
    for name in verdict.sizes_tried[0] if verdict.sizes_tried else ():
        low, *_, high = sorted(sizes[name] for sizes in verdict.sizes_tried * 2)
        ranges.append(f"{name} = {low}" if low == high else f"{name} from {low} to {high}")
    return ", ".join([f"at {verdict.points} point{'s' * (verdict.points != 1)}", *ranges])


def _needs(verdict: Verdict) -> str:
    return f"where {', '.join(map(str, verdict.conditions))}" if verdict.conditions else ""


def _one_line(text: str) -> str:
    text = _printable(" ".join(text.split()))
    return text if len(text) <= _ROOM else text[: _ROOM - 3] + "..."


def _printable(text: str) -> str:
    """Users' text, without the control characters that a terminal would act on."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def report_json(findings: Iterable[ClaimFinding]) -> dict[str, Any]:
    return {"claims": [claim_json(finding) for finding in findings]}


def claim_json(finding: ClaimFinding) -> dict[str, Any]:
    claim = finding.claim
    return {
        "file": claim.place.file,
        "line": claim.place.line,
        "label": claim.label,
        **verdict_json(finding.verdict),
        "links": [_link_json(link) for link in finding.links],
        **({"ends": _link_json(finding.ends)} if finding.ends else {}),
    }


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    details = {
        "reason": verdict.reason,
        "conditions": list(map(str, verdict.conditions)),
        "counterexample": verdict.counterexample and asdict(verdict.counterexample),
        "sizes_tried": list(map(dict, verdict.sizes_tried)),
        "points": verdict.points,
    }
    return {"verdict": verdict.verdict} | {key: value for key, value in details.items() if value}


def _link_json(link: LinkFinding) -> dict[str, Any]:
    sides: dict[str, Expr | None] = {"left": link.left, "right": link.right}
    hints = [{"kind": h.kind, "text": hint_text(h), "left": spell(h.left), "right": spell(h.right)} for h in link.hints]
    return {
        "line": link.place.line,
        "column": link.place.column,
        **{key: spell(side) for key, side in sides.items() if side},
        **verdict_json(link.verdict),
        **({"suspect": True} if link.suspect else {}),
        **({"hints": hints} if hints else {}),
    }
