"""Where an expression is defined, and where it is smooth."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from derive.core.condition import Condition
from derive.core.expr import (
    Aligned,
    Compare,
    Derivative,
    Div,
    Expr,
    Mul,
    Named,
    Pow,
    Sum,
    Transpose,
)
from derive.core.facts import has_full_rank, inside, is_definite, is_nonnegative, is_positive
from derive.core.op import Call
from derive.core.positions import is_position
from derive.core.walk import nodes, rational, remembered


@dataclass(frozen=True)
class Kink:
    """`call` is not smooth where `left` equals `right`."""

    call: Expr
    left: Expr
    right: Expr


def conditions(*roots: Expr, assumptions: Iterable[Compare] = ()) -> tuple[Condition, ...]:
    """What the roots need in order to be defined, beyond what is declared or assumed."""
    assumed = {inside(a.left) for a in assumptions if a.relation == ">" and rational(a.right) == 0}
    found: dict[tuple[str, Expr], Condition] = {}
    for condition in (condition for root in roots for condition in _conditions(root)):
        if inside(condition.subject) not in assumed:
            found.setdefault((condition.kind, inside(condition.subject)), condition)
    return tuple(c for (kind, subject), c in found.items() if kind == "positive" or ("positive", subject) not in found)


@remembered
def _conditions(expr: Expr) -> tuple[Condition, ...]:
    """Those of the parts that are evaluated whatever `where` and `if` decide."""
    match expr:
        case Named(body=part) | Sum(condition=Expr() as part):
            return _conditions(part)
        case Call(op) if op.branches:
            return _conditions(expr.argument)
    inner = [condition for child in expr.children for condition in _conditions(child)]
    return tuple(dict.fromkeys([*inner, *own_conditions(expr)]))


def own_conditions(node: Expr) -> list[Condition]:
    """What the node's own operation needs, beyond what is declared."""
    return [condition for condition in _needs(node) if not _is_known(condition)]


def _needs(node: Expr) -> Iterable[Condition]:
    match node:
        case Call(op) if op.needs:
            return op.needs(node)
        case Div(_, denominator):
            return nonzero(denominator)
        case Pow(base, exponent) if (power := rational(exponent)) is not None:
            if power.denominator > 1:
                return [Condition("positive" if power < 0 else "nonnegative", base)]
            if power < 0:
                return nonzero(base)
    return []


def nonzero(expr: Expr) -> Iterable[Condition]:
    """The simplest conditions under which no entry is 0."""
    match expr:
        case Mul(factors):
            return [condition for factor in factors for condition in nonzero(factor)]
        case Pow(inner) | Transpose(inner) | Aligned(inner) | Div(inner):
            return nonzero(inner)
        case Call(op) if op.nonzero_if:
            return op.nonzero_if(expr)
    return [Condition("nonzero", expr)]


def _is_known(condition: Condition) -> bool:
    subject = condition.subject
    if condition.kind in ("invertible", "full_rank"):
        return has_full_rank(subject)
    if condition.kind in ("definite", "distinct"):
        return condition.kind == "definite" and is_definite(subject)
    if condition.kind == "nonzero" and rational(subject):
        return True
    return is_nonnegative(subject) if condition.kind == "nonnegative" else is_positive(subject)


def kinks(derivative: Derivative) -> tuple[Kink, ...]:
    """The places at which what is differentiated is not smooth in its variable."""
    return tuple(kink for kink in _all_kinks(derivative.of) if derivative.variable in kink.call.variables)


@lru_cache(maxsize=1 << 6)
def _all_kinks(expr: Expr) -> tuple[Kink, ...]:
    return tuple(kink for node in nodes(expr, enter=True) for kink in _kinks(node))


def _kinks(node: Expr) -> list[Kink]:
    match node:
        case Call(op) if op.kinks:
            return [Kink(node, left, right) for left, right in op.kinks(node)]
        case Compare(_, left, right) if not is_position(left):
            return [Kink(node, left, right)]
    return []
