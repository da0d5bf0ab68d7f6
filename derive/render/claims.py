"""A claim with its verdict: the chain, what it needs, and for a false one a counterexample and the likely repair."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from derive.core.expr import Expr, Symbol
from derive.core.verdict import Counterexample, Verdict
from derive.core.walk import nodes
from derive.render.blocks import Formula, Paragraph, Row, Text
from derive.render.page import Page, in_a_row
from derive.render.prose import printable, sentence
from derive.review.findings import ClaimFinding, Hint


def write_claim(page: Page, finding: ClaimFinding, number: int) -> None:
    label = sentence(page.phrases.translated(finding.claim.label).strip().removesuffix("."))
    write_outcome(
        page, finding.verdict, page.text("claim.heading", ["labelled"] * bool(label), number=number, label=label)
    )
    write_links(page, finding.claim.sides, [link.verdict for link in finding.links])
    if finding.ends and not finding.ends.verdict.holds:
        page.say(page.text("claim.ends"), _objection(page, finding.claim.sides, finding.ends.verdict))
    for link in finding.links:
        for hint in link.hints[:1]:
            _repair(page, hint)


def write_outcome(page: Page, verdict: Verdict, lead: Text = ()) -> None:
    page.blocks.append(Paragraph(page.text(f"claim.{verdict.verdict}"), lead, verdict.verdict))


def write_links(page: Page, sides: Sequence[Expr], verdicts: Sequence[Verdict]) -> None:
    rows = [
        Row("", r"\neq" if v.verdict == "refuted" else "=", page.show(side), page.mark(v.verdict), v.verdict)
        for side, v in zip(sides[1:], verdicts, strict=False)
    ]
    page.display(replace(row, left=page.show(sides[0])) if row is rows[0] else row for row in rows)
    page.define("result.where", page.new_names(*sides))
    page.say(
        page.conditions([condition for verdict in verdicts if verdict.holds for condition in verdict.conditions]),
        *(_objection(page, sides, verdict) for verdict in verdicts if not verdict.holds),
    )


def _repair(page: Page, hint: Hint) -> None:
    if hint.kind == "property":
        page.say(page.text("claim.property", names=list(hint.about), property=page.text(f"property.{hint.property}")))
    else:
        page.say(page.text("claim.repair"))
        page.display([Row(page.show(hint.left), "=", page.show(hint.right))])
        page.define("result.where", page.new_names(hint.left, hint.right))


def _objection(page: Page, sides: Sequence[Expr], verdict: Verdict) -> Text:
    if verdict.counterexample:
        return _counterexample(page, sides, verdict.counterexample)
    return page.text("claim.reason", reason=(printable(verdict.reason).rstrip("."),))


def _counterexample(page: Page, sides: Sequence[Expr], example: Counterexample) -> Text:
    symbols = {node.name: page.show(node) for node in nodes(*sides, enter=True) if isinstance(node, Symbol)}
    indices = {name: position + 1 for name, position in example.indices.items()}
    point = [
        page.text(
            "claim.value",
            name=(Formula(symbols.get(name) or page.show.names.of(name).latex()),),
            value=(_spelled(value),),
        )
        for name, value in {**example.sizes, **example.values, **indices, **example.functions}.items()
    ]
    values = page.text("claim.sides", left=(_spelled(example.left),), right=(_spelled(example.right),))
    return in_a_row([page.text("claim.point", point=point) if point else (), values])


def _spelled(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelled, value))}]"
    return str(value).removesuffix(".0")
