"""Where an expression is defined, and where it is smooth."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from derive.core import functions as fn
from derive.core.expr import Call, Compare, Derivative, Div, Entry, Expr, Index, Mul, Named, Pow, Sum, Symbol, Transpose
from derive.core.facts import inside, is_definite, is_nonnegative, is_positive
from derive.core.walk import nodes, rational, remembered


@dataclass(frozen=True)
class Condition:
    """Something that must hold of `subject`. All but "invertible" and "nonnull" hold entry by entry."""

    kind: Literal["invertible", "positive", "nonnegative", "nonzero", "nonnull"]
    subject: Expr

    def __str__(self) -> str:
        words = {"invertible": "is invertible", "positive": "> 0", "nonnegative": ">= 0", "nonnull": "is not zero"}
        return f"{self.subject} {words.get(self.kind, '!= 0')}"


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
        case Named(body=part) | Call(fn.where, (part, _, _)) | Sum(condition=Expr() as part):
            return _conditions(part)
    inner = [condition for child in expr.children for condition in _conditions(child)]
    return tuple(dict.fromkeys([*inner, *own_conditions(expr)]))


def own_conditions(node: Expr) -> list[Condition]:
    """What the node's own operation needs, beyond what is declared."""
    return [condition for condition in _needs(node) if not _is_known(condition)]


def _needs(node: Expr) -> Iterator[Condition]:
    match node:
        case Call(fn.inv | fn.solve | fn.logdet, (matrix, *_)):
            yield Condition("invertible", matrix.operand if isinstance(matrix, Transpose) else matrix)
        case Call(fn.matrix_power, (matrix, times)) if (rational(times) or 0) < 0:
            yield Condition("invertible", matrix)
        case Call(fn.log, (Call(fn.abs_, (inner,)),)):
            yield from _nonzero(inner)
        case Call(function) if function.domain:
            bound = function.domain(node)
            subject = bound.left if rational(bound.right) == 0 else bound.left - bound.right
            yield Condition("positive" if bound.relation == ">" else "nonnegative", subject)
        case Div(_, denominator):
            yield from _nonzero(denominator)
        case Pow(base, exponent) if (power := rational(exponent)) is not None:
            if power.denominator > 1:
                yield Condition("positive" if power < 0 else "nonnegative", base)
            elif power < 0:
                yield from _nonzero(base)


def _nonzero(expr: Expr) -> Iterator[Condition]:
    match expr:
        case Mul(factors):
            for factor in factors:
                yield from _nonzero(factor)
        case Pow(inner) | Transpose(inner) | Div(inner) | Call(fn.abs_, (inner,)):
            yield from _nonzero(inner)
        case Call(fn.where, (Compare("==", inner, fn.ZERO), fn.UNIT, otherwise)) if inner is otherwise:
            return
        case Call(fn.sqrt, (inner,)):
            yield Condition("positive", inner)
        case Call(fn.det, (matrix,)):
            yield Condition("invertible", matrix)
        case Call(fn.norm | fn.pnorm, (inner, *_), None):
            yield Condition("nonnull", inner)
        case _:
            yield Condition("nonzero", expr)


def _is_known(condition: Condition) -> bool:
    subject = condition.subject
    if condition.kind == "invertible":
        return is_definite(subject) or (isinstance(subject, Symbol) and "orthogonal" in subject.properties)
    if condition.kind == "nonzero" and rational(subject):
        return True
    return is_nonnegative(subject) if condition.kind == "nonnegative" else is_positive(subject)


def kinks(derivative: Derivative) -> tuple[Kink, ...]:
    """The places at which what is differentiated is not smooth in its variable."""
    return tuple(kink for kink in _all_kinks(derivative.of) if derivative.variable in kink.call.variables)


@lru_cache(maxsize=1 << 6)
def _all_kinks(expr: Expr) -> tuple[Kink, ...]:
    return tuple(kink for node in nodes(expr, enter=True) for kink in _kinks(node))


def _kinks(node: Expr) -> Iterator[Kink]:
    match node:
        case Call(fn.abs_ | fn.relu | fn.sign, (x,)) if not is_positive(x):
            yield Kink(node, x, fn.ZERO)
        case Call(fn.pnorm, (x, p)) if rational(p) == 1:
            yield Kink(node, x, fn.ZERO)
        case Call(fn.maximum | fn.minimum, (a, b)):
            yield Kink(node, b, a) if rational(a) is not None else Kink(node, a, b)
        case Call(fn.clip, (x, low, high)):
            yield from (Kink(node, x, low), Kink(node, x, high))
        case Compare(_, a, b) if not is_position(a):
            yield Kink(node, a, b)


def is_position(expr: Expr) -> bool:
    """Whether this is an index or an entry of labels, and so can stand in brackets."""
    labels = isinstance(expr, Entry) and isinstance(expr.base, Symbol) and expr.base.classes is not None
    return labels or isinstance(expr, Index)
