"""The small changes that undo common slips. Nothing here knows whether a change helps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeAlias

from derive import ops
from derive.core.errors import ShapeError
from derive.core.expr import Add, Derivative, Div, Entry, Expr, MatMul, Mul, Neg, Pow, Subs, Transpose
from derive.core.limits import MATRIX_EXPONENT
from derive.core.op import Call, Op
from derive.core.shapes import SCALAR, is_matrix, is_square
from derive.core.walk import rational
from derive.review.findings import HintKind

_MOST_PLACES = 150
_MATRIX_POWERS = range(-MATRIX_EXPONENT, MATRIX_EXPONENT + 1)
_SERIES = {f: Op(f"{f.name}m", "(n,n)->(n,n)") for f in (ops.exp, ops.sin, ops.cos)}

Put: TypeAlias = Callable[[Expr], Expr]


class Edit(NamedTuple):
    kind: HintKind
    about: tuple[Expr, ...]
    side: Expr


def edits(side: Expr) -> Iterator[Edit]:
    """The side with one change: to the whole first, and then to ever smaller parts."""
    yield Edit("sign", (), negated(side))
    if len(side.shape) == 2 and side.axes:
        yield Edit("transpose", (), side.T)
    for part, put in _places(side):
        for kind, about, new in _changes(part, part is side):
            with suppress(ShapeError):
                yield Edit(kind, about, put(new()))


def _changes(part: Expr, is_whole: bool) -> Iterator[tuple[HintKind, tuple[Expr, ...], Callable[[], Expr]]]:
    parts = part.children
    if isinstance(part, Add):
        for k, term in enumerate(parts):
            bare = term.operand if isinstance(term, Neg) else term
            yield "sign", (bare,), partial(with_child, part, k, Neg(term) if bare is term else bare)
    if isinstance(part, Neg) and not is_whole:
        yield "sign", (part.operand,), lambda: part.operand
    if len(part.shape) == 2 and part.axes and not is_whole:
        yield "transpose", (part,), lambda: part.T
    if isinstance(part, MatMul) or (isinstance(part, Call) and part.op in (ops.kron, ops.outer)):
        for k in range(len(parts) - 1):
            swapped = (*parts[:k], parts[k + 1], parts[k], *parts[k + 2 :])
            yield "order", parts[k : k + 2], partial(part.with_children, swapped)
    if isinstance(part, Mul) and sum(factor.shape != SCALAR for factor in parts) > 1:
        yield "matmul", (part,), partial(_as_product, part)


def _places(side: Expr) -> Iterator[tuple[Expr, Put]]:
    """Each part, outermost first, with the function that puts something else in its place. Derivatives stay whole."""
    places: list[tuple[Expr, Put]] = [(side, lambda new: new)]
    for part, put in places:
        yield part, put
        if len(places) < _MOST_PLACES and not isinstance(part, Derivative | Subs):
            inner = part.children[:1] if isinstance(part, Entry) else part.children
            places += ((child, partial(_put_child, put, part, k)) for k, child in enumerate(inner))


def _put_child(put: Put, parent: Expr, k: int, child: Expr) -> Expr:
    if isinstance(parent, Entry) and child.shape != parent.base.shape:
        raise ShapeError("the indices would run over other sizes")
    if isinstance(parent, Transpose):
        return put(child.T)
    return put(with_child(parent, k, child))


def with_child(parent: Expr, k: int, child: Expr) -> Expr:
    return parent.with_children((*parent.children[:k], child, *parent.children[k + 1 :]))


def negated(expr: Expr) -> Expr:
    """Without its leading minus sign, if it has one."""
    if isinstance(expr, Neg):
        return expr.operand
    if isinstance(expr, Mul | Div | MatMul):
        return with_child(expr, 0, negated(expr.children[0]))
    return Neg(expr)


def _as_product(product: Mul) -> Expr:
    scalars = [factor for factor in product.factors if factor.shape == SCALAR]
    chain = MatMul(tuple(factor for factor in product.factors if factor.shape != SCALAR))
    return Mul((*scalars, chain)) if scalars else chain


def matrix_reading(node: Expr) -> Expr:
    """What an entrywise operation on square matrices would mean on paper."""
    if not (is_matrix(node.shape) and is_square(node.shape)):
        return node
    match node:
        case Mul(factors) if sum(factor.shape != SCALAR for factor in factors) > 1:
            with suppress(ShapeError):
                return _as_product(node)
        case Pow(base, exponent) if (power := rational(exponent)) and power in _MATRIX_POWERS:
            return ops.inv(base) if power == -1 else ops.matrix_power(base, exponent)
        case Call(function, (matrix,)) if function in _SERIES:
            return _SERIES[function](matrix)
    return node
