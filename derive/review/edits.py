"""The small changes that undo common slips. Nothing here knows whether a change helps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import permutations
from typing import NamedTuple, TypeAlias

from derive import ops
from derive.core.errors import ShapeError
from derive.core.expr import Add, Aligned, Derivative, Div, Entry, Expr, MatMul, Mul, Neg, Pow, Subs, Transpose, aligned
from derive.core.limits import MATRIX_EXPONENT
from derive.core.op import Call, Op
from derive.core.shapes import SCALAR, is_square, is_tensor
from derive.core.sizes import ONE
from derive.core.walk import rational
from derive.review.findings import HintKind

_MOST_PLACES = 150
_MOST_PERMUTED = 4  # axes, of which every order is tried
_MATRIX_POWERS = range(-MATRIX_EXPONENT, MATRIX_EXPONENT + 1)
_SERIES = {ops.exp: ops.expm} | {f: Op(f"{f.name}m", "(n,n)->(n,n)") for f in (ops.sin, ops.cos)}

Put: TypeAlias = Callable[[Expr], Expr]  # the whole side, with this in the place of one of its parts


class Edit(NamedTuple):
    """A side, or a part of one, after a change. `kind` and `about` are those of the hint that it would make."""

    kind: HintKind
    about: tuple[Expr, ...]
    changed: Expr


def edits(side: Expr) -> Iterator[Edit]:
    """The side with one change: to the whole first, and then to ever smaller parts."""
    yield Edit("sign", (), negated(side))
    if side.T is not side:
        yield Edit("transpose", (), side.T)
    for part, put in places_in(side):
        for kind, about, changed in _edits_of_part(part, is_whole=part is side):
            with suppress(ShapeError):
                yield Edit(kind, about, put(changed))


def _edits_of_part(part: Expr, is_whole: bool) -> Iterator[Edit]:
    if isinstance(part, Add):
        for k, term in enumerate(part.terms):
            if isinstance(term, Neg):
                yield Edit("sign", (term.operand,), with_child(part, k, term.operand))
            else:
                yield Edit("sign", (term,), with_child(part, k, Neg(term)))
    if isinstance(part, Neg) and not is_whole:
        yield Edit("sign", (part.operand,), part.operand)
    yield from _other_axes(part)
    if part.T is not part and not is_whole:
        yield Edit("transpose", (part,), part.T)
    if isinstance(part, MatMul) or (isinstance(part, Call) and part.op in (ops.kron, ops.outer)):
        factors = part.children
        for k in range(len(factors) - 1):
            swapped = (*factors[:k], factors[k + 1], factors[k], *factors[k + 2 :])
            with suppress(ShapeError):
                yield Edit("order", factors[k : k + 2], part.with_children(swapped))
    if isinstance(part, Mul) and (product := _as_matrix_product(part)):
        yield Edit("matmul", (part,), product)


def _other_axes(part: Expr) -> Iterator[Edit]:
    """A reduction with `keepdims`, a call along another axis, or another order in `transpose`."""
    call = part.operand if isinstance(part, Aligned) else part
    if not isinstance(call, Call) or not call.arguments:
        return
    shape = call.argument.shape
    if call.op is ops.transpose and len(shape) <= _MOST_PERMUTED:
        for order in permutations(range(len(shape))):
            yield Edit("axis", (call,), ops.permuted(call.argument, order))
    if not call.op.takes_axis or len(call.argument.axes) < 2:
        return
    has_keepdims = call.op.is_reduction and part is call.kept
    if call.op.is_reduction and is_tensor(shape) and not has_keepdims:
        yield Edit("keepdims", (call,), call.kept)
    for axis in (*(place for place, size in enumerate(shape) if size is not ONE), None):
        if axis != call.axis:
            other = call.op(*call.arguments, axis=axis)
            yield Edit("axis", (part,), other.kept if has_keepdims else other)


def places_in(side: Expr) -> Iterator[tuple[Expr, Put]]:
    """Each part, outermost first, with the function that puts something else in its place. Derivatives stay whole."""
    places: list[tuple[Expr, Put]] = [(side, lambda new: new)]
    for part, put in places:
        yield part, put
        if len(places) < _MOST_PLACES and not isinstance(part, Derivative | Subs):
            children = [part.base] if isinstance(part, Entry) else part.children
            places += ((child, partial(put_child, put, part, k)) for k, child in enumerate(children))


def put_child(put: Put, parent: Expr, k: int, child: Expr) -> Expr:
    old = parent.children[k]
    if isinstance(parent, Transpose):
        return put(child.T)
    if isinstance(parent, Aligned) and child.axes == old.axes:
        return put(aligned(child, parent.shape))
    if _is_tied_to_its_shapes(parent) and child.shape != old.shape:
        raise ShapeError("the positions would run over other sizes")
    has_as_many_axes = len(child.shape) == len(old.shape) and len(child.axes) == len(old.axes)
    if isinstance(parent, Call) and parent.axis is not None and not has_as_many_axes:
        raise ShapeError("the axis would be another")
    return put(with_child(parent, k, child))


def _is_tied_to_its_shapes(node: Expr) -> bool:
    """Whether it holds sizes or positions that were worked out from the shapes of its operands."""
    if isinstance(node, Call):
        return node.op in (ops.slice_, ops.reshape, ops.transpose, ops.take, ops.onehot)
    return isinstance(node, Entry | Aligned)


def with_child(parent: Expr, k: int, child: Expr) -> Expr:
    return parent.with_children((*parent.children[:k], child, *parent.children[k + 1 :]))


def negated(expr: Expr) -> Expr:
    """Without its leading minus sign, if it has one."""
    if isinstance(expr, Neg):
        return expr.operand
    if isinstance(expr, Mul | Div | MatMul):
        return with_child(expr, 0, negated(expr.children[0]))
    return Neg(expr)


def _as_matrix_product(product: Mul) -> Expr | None:
    """`2 * A @ B` for `2 * A * B`, if there are two arrays and they fit."""
    scalars = [factor for factor in product.factors if factor.shape == SCALAR]
    arrays = [factor for factor in product.factors if factor.shape != SCALAR]
    if len(arrays) < 2:
        return None
    try:
        chain = MatMul(tuple(arrays))
    except ShapeError:
        return None
    return Mul((*scalars, chain)) if scalars else chain


def has_square_matrices(node: Expr) -> bool:
    """Whether it is a square matrix, or a stack of them."""
    return is_square(node.shape) and node.shape[-1] is not ONE


def matrix_reading(node: Expr) -> Expr:
    """What an entrywise operation on square matrices would mean on paper."""
    if not has_square_matrices(node):
        return node
    match node:
        case Mul():
            product = _as_matrix_product(node)
            return product if product and product.shape == node.shape else node
        case Pow(base, exponent) if (power := rational(exponent)) and power in _MATRIX_POWERS:
            return ops.inv(base) if power == -1 else ops.matrix_power(base, exponent)
        case Call(function, (matrix,)) if function in _SERIES:
            return _SERIES[function](matrix)
    return node
