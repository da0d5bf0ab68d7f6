"""A claim with its verdict: the chain, what it needs, and for a false one a counterexample and the likely repair."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from derive.core.expr import Expr, Symbol
from derive.core.walk import nodes
from derive.render.block_types import Code, Paragraph, Row
from derive.render.document.page import Page, in_a_row
from derive.render.mathtext.lines import UNBREAKABLE, width
from derive.render.mathtext.tree import safe
from derive.render.prose import printable, sentence
from derive.review.findings import ClaimFinding, Hint, LinkFinding

_EQUATION_NUMBER = re.compile(r"(\([A-Za-z0-9.]+\))[A-Za-z0-9 .,()-]{0,40}")
_TALLEST = 10  # rows of a printed matrix


def write_claim(page: Page, finding: ClaimFinding, number: int | None = None) -> None:
    """A proved claim with a label such as (81) is one display, with that label at the margin."""
    outcome, label = finding.verdict.verdict, finding.claim.label.strip().removesuffix(".")
    rows = list(_rows(page, finding.links))
    numbered = _EQUATION_NUMBER.fullmatch(label) if outcome == "proved" and rows else None
    if numbered:
        rows[-1] = replace(rows[-1], remark=in_a_row([(label,), rows[-1].remark]))
    else:
        lead = page.text("claim.heading", ["labelled"] * bool(label), number=number or 0, label=sentence(label))
        page.blocks.append(Paragraph(page.text(f"claim.{outcome}"), lead if number else (), outcome))
    page.display(rows)
    page.define("result.where", page.new_names(*(side for link in finding.links for side in _sides(link))))
    conditions = [c for link in finding.links if link.verdict.holds for c in link.verdict.conditions]
    page.say(page.conditions(conditions, numbered[1] if numbered else ""))
    for link in finding.links:
        if not link.verdict.holds:
            _object(page, link)
        for hint in link.hints[:1]:
            _repair(page, hint)
    if finding.ends and not finding.ends.verdict.holds:
        page.say(page.text("claim.ends"))
        _object(page, finding.ends)


def _sides(link: LinkFinding) -> tuple[Expr, ...]:
    return (link.left, link.right) if link.left and link.right else ()


def _rows(page: Page, links: Sequence[LinkFinding]) -> Iterator[Row]:
    last = None
    for link in links:
        if link.left and link.right:
            outcome, left = link.verdict.verdict, "" if link.left is last else page.show(link.left)
            yield Row(
                left, r"\neq" if outcome == "refuted" else "=", page.show(link.right), page.mark(outcome), outcome
            )
            last = link.right


def _repair(page: Page, hint: Hint) -> None:
    if hint.kind == "property":
        page.say(page.text("claim.property", names=list(hint.about), property=page.text(f"property.{hint.property}")))
    else:
        page.say(page.text("claim.repair"))
        page.display([Row(page.show(hint.left), "=", page.show(hint.right))])
        page.define("result.where", page.new_names(hint.left, hint.right))


def _object(page: Page, link: LinkFinding) -> None:
    if (example := link.verdict.counterexample) is None:
        page.say(page.text("claim.reason", reason=(printable(link.verdict.reason).rstrip("."),)))
        return
    symbols = {node.name: node for node in nodes(*_sides(link), enter=True) if isinstance(node, Symbol)}
    point = []
    for name, value in {**example.sizes, **example.values, **example.indices}.items():
        symbol = symbols.get(name)
        letter = page.show(symbol) if symbol else page.show.names.of(name).latex()
        is_position = name in example.indices or (symbol and symbol.classes)
        point.append(f"{letter} = {_value(_counted(value, page.show.first) if is_position else value)}")
    functions = [page.text("claim.function", name=(name,), value=(Code(v),)) for name, v in example.functions.items()]
    if point:
        page.say(page.text("claim.point"))
        page.display([Row(r", \quad ".join(point), "", "")])
    page.say(*functions, page.text("claim.sides"))
    page.display([Row(_value(example.left), r"\neq", _value(example.right))])


def _counted(positions: Any, first: int) -> Any:
    return [_counted(part, first) for part in positions] if isinstance(positions, list | tuple) else positions + first


def _rank(value: Any) -> int:
    return 1 + _rank(value[0]) if isinstance(value, list | tuple) else 0


def _value(value: Any) -> str:
    """A number, or nested lists of them: as a matrix if that fits a line, and else as lists. A stack is a list."""
    if _rank(value) > 2:
        return rf"\left( {', '.join(map(_value, value))} \right)"
    if not isinstance(value, list | tuple):
        digits, _, tens = str(value).partition("e")
        number = digits.removesuffix(".0") + (rf" \cdot 10^{{{int(tens)}}}" if tens else "")
        return safe(number) or "?"
    rows = [row if isinstance(row, list | tuple) else [row] for row in value]
    cells = r" \\ ".join(" & ".join(map(_value, row)) for row in rows)
    matrix = safe(rf"\begin{{bmatrix}} {cells} \end{{bmatrix}}")
    fits = matrix and len(rows) <= _TALLEST and width(matrix) <= UNBREAKABLE
    return matrix if matrix and fits else f"[{', '.join(map(_value, value))}]"
