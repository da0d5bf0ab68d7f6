"""The root of something that is 0 on a whole region, such as relu(z), has derivative 0 there, not 0/0."""

from __future__ import annotations

from derive import ops
from derive.core.expr import (
    Add,
    Aligned,
    Build,
    Compare,
    Constant,
    Div,
    Entry,
    Expr,
    MatMul,
    Mul,
    Named,
    Neg,
    Pow,
    Sum,
    Transpose,
)
from derive.core.facts import is_positive
from derive.core.op import Call
from derive.core.walk import nodes, remembered

_WITH_FLAT_PIECES = (ops.relu, ops.maximum, ops.minimum, ops.clip, ops.where, ops.sign, ops.tril, ops.triu)
_ZERO_AT_ZERO = (
    ops.abs_,
    ops.sqrt,
    ops.norm,
    ops.pnorm,
    ops.log1p,
    ops.tanh,
    ops.sinh,
    ops.sin,
    ops.tan,
    ops.arctan,
    ops.erf,
)


def off_flats(radicand: Expr, change: Expr) -> Expr:
    """The change of a root or a norm, kept only where `radicand` is not 0, if it may stay 0 as its variables move."""
    return ops.where(Compare("!=", radicand, ops.ZERO), change, 0) if _may_stay_zero(radicand) else change


@remembered
def _may_stay_zero(expr: Expr) -> bool:
    if is_positive(expr):
        return False
    match expr:
        case Compare() | Sum(condition=Expr()):
            return True
        case (
            Named(body=inner) | Neg(inner) | Transpose(inner) | Aligned(inner) | Div(inner) | Pow(inner) | Entry(inner)
        ):
            return _may_stay_zero(inner)
        case Sum(body=inner) | Build(body=inner):
            return _may_stay_zero(inner)
        case Mul(factors) | MatMul(factors):
            return any(map(_may_stay_zero, factors))
        case Add(terms):
            return all(map(_may_stay_zero, terms)) or _pieces_may_cancel(terms)
        case Constant("zeros"):
            return True
        case Call(ops.concatenate, parts):
            return any(map(_may_stay_zero, parts))
        case Call(function, arguments) if function.linear or function in _ZERO_AT_ZERO:
            return function in _WITH_FLAT_PIECES or any(map(_may_stay_zero, arguments))
        case Call(function):
            return function in _WITH_FLAT_PIECES
    return False


def _pieces_may_cancel(terms: tuple[Expr, ...]) -> bool:
    """Whether a piece of one term may be minus the others, as in z - clip(z, -1, 1) or abs(z) + z."""
    for term in terms:
        others = frozenset().union(*(other.variables for other in terms if other is not term))
        if others <= term.variables and any(map(_is_piecewise, nodes(term, enter=True))):
            return True
    return False


def _is_piecewise(node: Expr) -> bool:
    return isinstance(node, Call) and node.op in (ops.abs_, *_WITH_FLAT_PIECES)
