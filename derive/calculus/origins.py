"""The kink of a norm. A kernel takes the gradient of ‖x‖ at x = 0 to be 0, as it does that of |x|."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace as with_fields
from typing import TypeVar, cast

from derive import ops
from derive.core.answers import Answers
from derive.core.domain import Kink, conditions
from derive.core.expr import Aligned, Compare, Derivative, Div, Expr, Mul, Named, Transpose
from derive.core.facts import inside
from derive.core.op import Call
from derive.core.walk import nodes, remembered, replace, rewrite, rewrite_all

T = TypeVar("T", bound=Expr)


def norm_kinks(question: Expr, answer: Expr) -> Iterator[Kink]:
    """The norms that a first derivative divides by, although what it is of is defined where they are 0."""
    if not isinstance(question, Derivative):
        return
    for length in _divisors(answer):
        call = _norm_of(length)
        assert isinstance(call, Call)
        needed = (inside(condition.subject) for condition in conditions(question.of))
        is_first = not any(isinstance(node, Derivative) for node in nodes(question.of, enter=True))
        if is_first and not any(subject in (call, inside(call.argument)) for subject in needed):
            yield Kink(call, length, ops.ZERO)


@remembered
def _divisors(expr: Expr) -> tuple[Expr, ...]:
    """The norms that the expression, or a definition behind it, divides by."""
    parts = (expr.body,) if isinstance(expr, Named) else expr.children
    own = [_unturned(part) for part in _norms_below(expr)]
    return tuple(dict.fromkeys([*(norm for part in parts for norm in _divisors(part)), *own]))


def _norms_below(node: Expr) -> Iterator[Expr]:
    below = node.denominator if isinstance(node, Div) else ops.UNIT
    for part in below.factors if isinstance(below, Mul) else (below,):
        if isinstance(call := _norm_of(part), Call) and call.op is ops.norm:
            yield part


def _norm_of(part: Expr) -> Expr:
    return inside(_unturned(inside(_unturned(part))))


def _unturned(part: Expr) -> Expr:
    """A reduction without what `keepdims` did to it."""
    return part.operand if isinstance(part, Transpose | Aligned) else part


def with_zero_at(kinks: Collection[Kink], names: Collection[str], answers: Answers) -> Answers:
    """The answers, with these definitions dividing by 1 where one of the norms is 0. Their numerators are 0 there."""
    norms = {kink.call for kink in kinks}

    def safe(node: Expr) -> Expr:
        if not isinstance(node, Div):
            return node
        lengths = [part for part in _norms_below(node) if _norm_of(part) in norms]
        guarded = {part: ops.where(Compare("==", part, ops.ZERO), 1, part) for part in lengths}
        return Div(node.numerator, replace(node.denominator, dict[Expr, Expr](guarded)))

    def visit(node: Expr) -> Expr:
        return (
            with_fields(node, body=rewrite(node.body, safe)) if isinstance(node, Named) and node.name in names else node
        )

    old = answers.optimisation
    new = rewrite_all([*answers.outputs, *((*old.gradients, *old.curvatures) if old else ())], visit, enter=True)

    def renewed(formulas: tuple[T, ...]) -> tuple[T, ...]:
        return tuple(cast(T, new[formula]) for formula in formulas)

    optimisation = old and with_fields(old, gradients=renewed(old.gradients), curvatures=renewed(old.curvatures))
    return with_fields(answers, outputs=renewed(answers.outputs), optimisation=optimisation)
