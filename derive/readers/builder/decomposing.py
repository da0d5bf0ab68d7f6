"""Calls of decompositions. NumPy's depend on which of two sizes is larger, so they ask the scope."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from derive import ops
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Symbol
from derive.core.facts import is_symmetric
from derive.core.op import Op
from derive.core.shapes import is_square
from derive.readers.builder import rearranging
from derive.readers.builder.index_scope import IndexScope
from derive.readers.builder.joining import value_of
from derive.readers.builder.operators import applied
from derive.readers.builder.values import Argument, Value

USAGE = {
    "eigh": "lam, U = eigh(S)",
    "svd": "U, s, Vt = svd(A, full_matrices=False)",
    "qr": "Q, R = qr(A)",
    "slogdet": "sign, value = slogdet(A)",
}
_NEEDS_STRUCTURE = {
    ops.eigvalsh: "symmetric",
    ops.eigenvectors: "symmetric",
    ops.cholesky: "spd",
    ops.sqrtm: "spd",
    ops.logm: "spd",
}


def of_symmetric(op: Op, matrix: Value) -> Value:
    """NumPy would read one triangle alone, so a symbol must be declared symmetric."""
    result = applied(op, matrix)
    if isinstance(matrix.expr, Symbol) and not is_symmetric(matrix.expr):
        raise DeriveError(f"this needs a matrix that is {_NEEDS_STRUCTURE[op]}: declare {matrix.name} so")
    return result


def _is_wide(matrix: Value, scope: IndexScope) -> bool:
    rows, columns = matrix.expr.shape[-2:]
    if scope.is_nonnegative(rows - columns):
        return False
    if scope.is_nonnegative(columns - rows):
        return True
    raise ShapeError(
        f"{matrix}, and the shape of its factors depends on which size is larger; "
        f"first write assume {rows} >= {columns}, or assume {rows} <= {columns}"
    )


def singular_values(matrix: Value, scope: IndexScope) -> Value:
    return applied(ops.svdvals, rearranging.matrix_transposed(matrix) if _is_wide(matrix, scope) else matrix)


def _svd(matrix: Value, scope: IndexScope) -> tuple[Value, ...]:
    if not _is_wide(matrix, scope):
        return tuple(applied(op, matrix) for op in (ops.left_singular, ops.svdvals, ops.right_singular))
    U, s, Vt = _svd(rearranging.matrix_transposed(matrix), scope)
    return rearranging.matrix_transposed(Vt), s, rearranging.matrix_transposed(U)


def _qr(matrix: Value, scope: IndexScope) -> tuple[Value, ...]:
    if _is_wide(matrix, scope):
        raise ShapeError(f"{matrix}, but qr takes a matrix that has no more columns than rows")
    return applied(ops.qr_q, matrix), applied(ops.qr_r, matrix)


def _eigh(matrix: Value, _: IndexScope) -> tuple[Value, ...]:
    return of_symmetric(ops.eigvalsh, matrix), of_symmetric(ops.eigenvectors, matrix)


def _slogdet(matrix: Value, _: IndexScope) -> tuple[Value, ...]:
    determinant = applied(ops.det, matrix)
    return replace(determinant, expr=ops.sign(determinant.expr)), applied(ops.logdet, matrix)


_SEVERAL: dict[str, Callable[[Value, IndexScope], tuple[Value, ...]]] = {
    "eigh": _eigh,
    "svd": _svd,
    "qr": _qr,
    "slogdet": _slogdet,
}


def several(
    name: str, arguments: Sequence[Argument], keywords: Mapping[str, Argument], scope: IndexScope
) -> tuple[Value, ...]:
    """The results of a function that has several."""
    options = {"full_matrices": False} if name == "svd" else {}
    if len(arguments) == 1:
        matrix = value_of(arguments[0])
        if keywords == options or (not keywords and is_square(matrix.expr.shape)):
            return _SEVERAL[name](matrix, scope)
    raise DeriveError(f"write {USAGE[name]}")
