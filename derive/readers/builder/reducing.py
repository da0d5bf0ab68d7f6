"""Calls with `axis=` and `keepdims=`: sums, means, norms and the softmax family."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from derive import ops
from derive.core import limits
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Expr, aligned, wrap
from derive.core.op import Axis, Op
from derive.core.shapes import SCALAR, from_numpy
from derive.core.sizes import ONE
from derive.core.walk import nodes, rational
from derive.readers.builder.decomposing import singular_values
from derive.readers.builder.index_scope import IndexScope
from derive.readers.builder.joining import value_of
from derive.readers.builder.values import Argument, Value, array, axes_of, whole_number


def along_axes(
    op: Op, arguments: Sequence[Argument], keywords: Mapping[str, Argument], scope: IndexScope | None = None
) -> Value:
    options = _options(op, arguments, keywords)
    operand = value_of(arguments[0])
    if not op.is_reduction and options.get("axis") is None and len(operand.expr.axes) > 1:
        choice = "axis=-1) for the last axis" if operand.is_tensor else "axis=1) for each row or axis=0 for each column"
        raise ShapeError(f"{operand}: say which way, with {op.name}(..., {choice}")
    places = _places(operand, options.get("axis"))
    if op is ops.cumsum and isinstance(options.get("axis"), tuple):
        raise DeriveError("cumsum runs along one axis")
    expr, axis = _in_shape(operand, places)
    order = options.get("ord")
    is_of_matrices = len(places) > 1 and (operand.is_tensor or len(operand.expr.axes) > 1)
    if is_of_matrices and order not in (None, "fro"):
        result = _matrix_norm(operand, places, order, scope or IndexScope())
    elif order not in (None, "fro"):
        result = _vector_norm(expr, order, axis)
    else:
        result = op(expr, axis=axis, detail=_ddof(options.get("ddof")))
    if not op.is_reduction:
        return array(result, operand.sizes)
    if options.get("keepdims"):
        return array(result, [ONE if place in places else size for place, size in enumerate(operand.sizes)])
    return array(result, [size for place, size in enumerate(operand.sizes) if place not in places])


def _options(op: Op, arguments: Sequence[Argument], keywords: Mapping[str, Argument]) -> dict[str, Argument]:
    name = op.name
    positional = ["ord", "axis"] if op is ops.norm else ["axis"]
    if not 1 <= len(arguments) <= 1 + len(positional):
        raise DeriveError(f"{name} takes one vector or matrix, as in {name}(x) or {name}(A, axis=1)")
    options = {**dict(zip(positional, arguments[1:], strict=False)), **keywords}
    if len(options) < len(arguments) - 1 + len(keywords):
        raise DeriveError(f"{name} is given the same argument twice")
    if not isinstance(options.get("keepdims", False), bool):
        raise DeriveError("keepdims is True or False")
    for option in options:
        if option not in (*positional, "keepdims") and not (option == "ddof" and op in (ops.var, ops.std)):
            raise DeriveError(f"{name} takes no argument {option}; it has {', '.join(positional)} and keepdims")
    return options


def _places(operand: Value, given: Argument) -> list[int]:
    """The axes that are meant, as NumPy counts them."""
    if given is None:
        return list(range(len(operand.sizes)))
    places = sorted(axes_of(operand, given))
    if not operand.is_tensor and all(operand.sizes[place] is ONE for place in places):  # more likely a slip than meant
        raise ShapeError(f"{operand}, so it has no such axis; a matrix has axis=0 and axis=1")
    return places


def _in_shape(operand: Value, places: Sequence[int]) -> tuple[Expr, Axis]:
    """The operand, and the same axes as places in its shape."""
    expr = operand.expr
    longer = [place for place in places if operand.sizes[place] is not ONE]
    if len(longer) == len(expr.axes):
        return expr, None
    if not longer:
        return aligned(expr, from_numpy((*expr.axes, ONE))), len(expr.axes)
    return expr, tuple(map(operand.place_in_shape, longer))


def _ddof(given: Argument) -> int | None:
    if given is not None and whole_number(given) not in (0, 1):
        raise DeriveError("ddof is 0, to divide by n, or 1, to divide by n - 1")
    return whole_number(given) or None


def _matrix_norm(operand: Value, places: Sequence[int], order: Argument, scope: IndexScope) -> Expr:
    ndim = len(operand.sizes)
    if order != "nuc" or list(places) != [ndim - 2, ndim - 1]:
        raise ShapeError(
            f'{operand}, and its operator norms are not spelled so: write norm(A, "fro") for the Frobenius norm, '
            "svdvals(A)[0] for the spectral one, or sum(abs(A)) for the sum of magnitudes"
        )
    values = singular_values(operand, scope)
    return along_axes(ops.sum_, [values], {"axis": Value(wrap(-1))} if ndim > 2 else {}).expr


def _vector_norm(expr: Expr, order: Argument, axis: Axis) -> Expr:
    if not isinstance(order, Value):
        raise DeriveError('the order of a norm is a positive scalar, or "fro"')
    if order.expr is ops.inf():
        return ops.max_(ops.abs_(expr), axis=axis)
    if ops.inf() in nodes(order.expr, enter=True):
        raise DeriveError("the p of a norm is finite, or inf itself; for -inf, write min(abs(x))")
    p = rational(order.expr)
    if order.expr.shape != SCALAR or (p is not None and not 0 < p <= limits.EXPONENT):
        raise DeriveError(f"the p of a norm is a positive scalar, at most {limits.EXPONENT}")
    return ops.norm(expr, axis=axis) if p == 2 else ops.pnorm(expr, order.expr, axis=axis)
