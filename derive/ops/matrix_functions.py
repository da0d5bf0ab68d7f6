"""Functions of a square matrix, in the sense of their power series, and their Fréchet derivatives."""

from __future__ import annotations

from collections.abc import Callable

from derive.core.components import built
from derive.core.expr import All, Entry, Expr, MatMul, eye, zeros
from derive.core.facts import inside, is_definite, is_symmetric, unscaled
from derive.core.op import Call, Facts, Op
from derive.core.positions import affine
from derive.core.shapes import Shape, broadcast
from derive.core.sizes import Size
from derive.core.spelling import spell_call
from derive.ops.linear_algebra import inv
from derive.ops.rules import always, if_first, needs
from derive.ops.views import Range, concatenate, sliced

_SQUARE = "(n,n)->(n,n)"


def _by_frechet(call: Call, change: Expr) -> Expr:
    return along_direction(call.op, call.argument, change, *call.arguments[1:])


def along_direction(op: Op, matrix: Expr, direction: Expr, *exponent: Expr) -> Expr:
    """The change of op(matrix). Along a direction E that commutes with A, it is f'(A) E."""
    core = unscaled(direction)
    if core in (eye(matrix.shape[-1]), unscaled(matrix), unscaled(inside(matrix))):
        return MatMul((MATRIX_SLOPES[op](matrix, *exponent), direction))
    return frechet(matrix, direction, *exponent, detail=op)


expm = Op(
    "expm",
    _SQUARE,
    latex=r"\mathrm{expm}(#0)",
    differential=_by_frechet,
    facts=Facts(symmetric=if_first(is_symmetric), definite=if_first(is_symmetric), invertible=always),
)
logm = Op(
    "logm",
    _SQUARE,
    differential=_by_frechet,
    needs=needs("definite"),
    facts=Facts(symmetric=if_first(is_symmetric)),
)
sqrtm = Op(
    "sqrtm",
    _SQUARE,
    differential=_by_frechet,
    needs=needs("definite"),
    facts=Facts(symmetric=if_first(is_symmetric), definite=if_first(is_definite), invertible=always),
)
any_power = Op(  # matrix_power, for an exponent that is a size or an index, and never negative
    "any_power",
    "(n,n),()->(n,n)",
    latex="#0^{#1}",
    differential=_by_frechet,
    spelling=lambda call: spell_call("matrix_power", *call.arguments),
    facts=Facts(symmetric=if_first(is_symmetric), definite=if_first(is_definite)),
)


def _slope_of_power(matrix: Expr, exponent: Expr) -> Expr:
    lower = affine(exponent - 1)
    assert lower
    return exponent * any_power(matrix, lower.expr)


MATRIX_SLOPES: dict[Op, Callable[..., Expr]] = {
    expm: expm,
    logm: inv,
    sqrtm: lambda A: inv(sqrtm(A)) / 2,
    any_power: _slope_of_power,
}


def _frechet_shape(call: Call) -> Shape:
    matrix, direction, *_ = call.arguments
    call.needing(
        matrix.shape[-2:] == direction.shape[-2:] == matrix.shape[-2:][::-1], "two square matrices of one size"
    )
    return broadcast([matrix.shape, direction.shape])


def _corner_of_blocks(call: Call) -> Expr:
    """The upper right block of f([[A, E], [0, A]])."""
    A, E = (part if part.shape == call.shape else part + zeros(call.shape) for part in call.arguments[:2])
    rows = concatenate(A, E, detail=-1), concatenate(zeros(call.shape), A, detail=-1)
    whole, n = call.detail(concatenate(*rows, detail=-2), *call.arguments[2:]), call.shape[-1]
    last = len(call.shape) - 1
    return sliced(sliced(whole, last - 1, Range(Size.of(0), n)), last, Range(n, n))


def _spell_frechet(call: Call) -> str:
    name = "matrix_power" if call.detail is any_power else call.detail.name
    return spell_call(f"{name}_frechet", *call.arguments)


frechet: Op = Op(  # the change of f(A) along E, given A, E and any exponent. The detail is f.
    "frechet",
    _frechet_shape,
    expansion=_corner_of_blocks,
    spelling=_spell_frechet,
)


def _jacobian_entries(call: Call) -> Expr:
    matrix, *others = call.arguments

    def entry(i: Expr, j: Expr, k: Expr, l: Expr) -> Expr:
        column, row = (Entry(eye(matrix.shape[0]), (position, All())) for position in (k, l))
        return Entry(frechet(matrix, MatMul((column, row.T)), *others, detail=call.detail), (i, j))

    return built(call.shape, entry)


frechet_jacobian = Op(  # ∂f(A)[i, j] / ∂A[k, l], which stands for `frechet` in index notation. The detail is f.
    "frechet_jacobian",
    lambda call: call.argument.shape * 2,
    expansion=_jacobian_entries,
    spelling=lambda call: spell_call(f"{call.detail.name}_jacobian", *call.arguments),
)
