"""The distance from a point to itself is 0 wherever the point is, so its root has derivative 0 there, not 0/0."""

from __future__ import annotations

from derive import ops
from derive.calculus.flats import off_flats
from derive.core.expr import Add, Build, Compare, Div, Entry, Expr, Index, MatMul, Mul, Named, Neg, Pow, Sum, Transpose
from derive.core.op import Call
from derive.core.shapes import is_square, is_vector
from derive.core.walk import rational, replace
from derive.indices.terms import off_diagonal


def apart(distance: Expr, change: Expr) -> Expr:
    """The change of a root or a norm, kept only where the two points of `distance` are different ones."""
    change = off_flats(distance, change)
    if is_square(distance.shape) and distance.axes and _is_zero_where(distance, None):
        return ops.where(off_diagonal(distance.shape[0]), change, 0)
    for k, i in enumerate(distance.free):
        for j in distance.free[k + 1 :]:
            if i.size == j.size and _is_zero_where(distance, (i, j)):
                return ops.where(Compare("!=", i, j), change, 0)
    return change


def _is_zero_where(expr: Expr, meeting: tuple[Index, Index] | None) -> bool:
    """Whether the expression vanishes where these two indices meet, or with None, on its diagonal."""
    match expr:
        case Add((a, Neg(b))) if meeting is None and len(expr.shape) == 2 and is_vector(a.shape) != is_vector(b.shape):
            return a is b.T
        case Add((a, Neg(b))) if meeting and replace(a, dict([meeting])) is replace(b, dict([meeting])):
            return True
        case Add(terms):
            return all(_is_zero_where(term, meeting) for term in terms)
        case Mul(factors):
            return any(_is_zero_where(factor, meeting) for factor in factors)
        case Pow(inner, power):
            return (rational(power) or 0) > 0 and _is_zero_where(inner, meeting)
        case Neg(inner) | Div(inner) | Call(ops.sqrt | ops.abs_, (inner,)):
            return _is_zero_where(inner, meeting)
        case Entry(Named(body=Build(indices, body)), positions) if meeting and {*meeting} <= {
            *positions[: len(indices)]
        }:
            i, j = (indices[positions.index(index)] for index in meeting)
            return _is_zero_where(body, (i, j))
        case Sum(index, inner) if index not in (meeting or ()):
            return _is_zero_where(inner, meeting)
    if meeting is None:
        if isinstance(expr, Build) and len(expr.indices) == 2:
            return _is_zero_where(expr.body, (expr.indices[0], expr.indices[1]))
        square = isinstance(expr, Named | Transpose) and is_square(expr.shape) and bool(expr.axes)
        return square and _is_zero_where(expr.body if isinstance(expr, Named) else expr.T, None)
    if isinstance(expr, Entry) and set(expr.indices) == set(meeting) and len(expr.indices) == 2:
        return _is_zero_where(expr.base, None)
    if isinstance(expr, Call) and expr.op in (ops.norm, ops.pnorm, ops.sum_, ops.mean):
        return _is_zero_where(expr.argument, meeting)
    return (
        isinstance(expr, MatMul | Transpose | Call)
        and _is_multilinear(expr)
        and any(_is_zero_where(c, meeting) for c in expr.children)
    )


def _is_multilinear(expr: Expr) -> bool:
    return not isinstance(expr, Call) or expr.op.linear
