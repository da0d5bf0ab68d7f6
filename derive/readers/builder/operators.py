"""The language's operators: what each means for operands of given shapes, and what to say when they do not fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import combinations
from math import log10

from derive import ops
from derive.core import limits
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Expr, Mul
from derive.core.shapes import (
    SCALAR,
    Shape,
    broadcast,
    broadcast_sizes,
    describe,
    is_matrix,
    is_row,
    is_square,
    is_tensor,
    is_vector,
)
from derive.core.sizes import ONE
from derive.core.walk import nodes, rational
from derive.readers.builder.values import Value, array, with_ndim


def entrywise(build: Callable[..., Expr], operands: Sequence[Value], operator: str = "") -> Value:
    """`build` applied to the operands, with each bare vector turned the way that NumPy would broadcast it."""
    bare = [value for value in operands if value.is_bare_vector]
    others = [value for value in operands if value.expr.shape != SCALAR and not value.is_bare_vector]
    for vector in bare:
        for other in others:
            if not other.is_tensor:
                _refuse_ambiguity(vector, other, operator)
    turned = [value.expr.T if value.is_bare_vector and others else value.expr for value in operands]
    try:
        broadcast(expr.shape for expr in turned)
    except ShapeError:
        arrays = [value for value in operands if value.expr.shape != SCALAR]
        raise ShapeError(f"{' but '.join(map(str, arrays))}{_entrywise_fix(arrays[0], arrays[-1], operator)}") from None
    return with_ndim(build(*turned), max((len(value.sizes) for value in operands), default=0))


def _refuse_ambiguity(vector: Value, other: Value, operator: str) -> None:
    v = vector.name
    if is_row(other.expr.shape):
        raise ShapeError(f"{vector} and {other}, which is ambiguous: transpose one, or write {v}[:, None] for a matrix")
    if is_square(other.expr.shape) and other.expr.shape[0] == vector.expr.shape[0]:
        product = "@ for a matrix product, " if operator == "*" else ""
        raise ShapeError(
            f"{vector} and {other}, which is ambiguous: write {product}{v}[None, :] to apply it to each row, "
            f"or {v}[:, None] to apply it to each column"
        )


def _entrywise_fix(left: Value, right: Value, operator: str) -> str:
    a, b = left.expr.shape, right.expr.shape
    if left.is_tensor or right.is_tensor:
        return _tensor_fix(left, right, operator)
    if len(a) == len(b) == 2:
        if operator == "*" and a[1] == b[0]:
            return "; for a matrix product write @, not *"
        for product, other in ((left, b), (right, a)):
            if _would_fit_as_matmul(product.expr, other):
                return f"; for a matrix product in {product.name} write @, not *"
        for vector, matrix in ((left, b), (right, a)):
            if vector.is_bare_vector and is_matrix(matrix) and vector.expr.shape[0] == matrix[0]:
                return f"; to apply it to each column write {vector.name}[:, None]"
        if a == b[::-1]:
            return "; a .T may be missing"
    return ", so they do not fit entry by entry"


def _tensor_fix(left: Value, right: Value, operator: str) -> str:
    a, b = left.sizes, right.sizes
    if operator == "*" and a[-1] is b[-min(len(b), 2)]:
        return "; for a matrix product write @, not *"
    short, long = sorted((left, right), key=lambda value: len(value.sizes))
    for places in combinations(range(len(long.sizes)), len(short.sizes)):
        if all(size in (ONE, long.sizes[place]) for place, size in zip(places, short.sizes, strict=True)):
            marks = [":" if place in places else "None" for place in range(places[0], len(long.sizes))]
            return (
                f"; sizes are matched from the end, so write {short.bracketed}[{', '.join(marks)}], "
                "or keepdims=True where an axis was summed"
            )
    if len(b) > 1 and broadcast_sizes(a, (*b[:-2], b[-1], b[-2])):
        return "; a .mT may be missing"
    return "; sizes are matched from the end, and each pair must be equal or hold a 1"


def _would_fit_as_matmul(expr: Expr, shape: Shape) -> bool:
    """Whether `expr` holds a matrix times a broadcast vector, where the matrix product would have had this shape."""
    for node in nodes(expr):
        arrays = [factor.shape for factor in node.factors if factor.shape != SCALAR] if isinstance(node, Mul) else []
        if len(arrays) == 2 and is_matrix(arrays[0]) and is_row(arrays[1]) and shape == (arrays[0][0], ONE):
            return True
    return False


def matmul(left: Value, right: Value) -> Value:
    a, b = left.expr, right.expr
    if (left.is_tensor or right.is_tensor) and SCALAR not in (a.shape, b.shape):
        return _batched_product(left, right)
    if a.shape[-1] == b.shape[-2] and not is_tensor(a.shape) and not is_tensor(b.shape):
        return Value(a @ b)
    if is_vector(a.shape) and a.shape[0] == b.shape[0]:
        return Value(a.T @ b if is_vector(b.shape) else b.T @ a)
    if SCALAR in (a.shape, b.shape):
        fix = "write * to multiply by a scalar"
    elif a.shape[0] == b.shape[0]:
        fix = f"did you mean {left.bracketed}.T?"
    elif a.shape[1] == b.shape[1] or (is_vector(a.shape) and a.shape[0] == b.shape[1]):
        fix = f"did you mean {right.bracketed}.T?"
    elif a.shape[0] == b.shape[1]:
        fix = "the factors may be in the wrong order"
    else:
        fix = f"the inner sizes {a.shape[1]} and {b.shape[0]} must be the same"
    raise ShapeError(f"cannot multiply: {left} and {right}; {fix}")


def _batched_product(left: Value, right: Value) -> Value:
    """NumPy's rule: a vector is a row on the left and a column on the right, and then loses that axis."""
    a = (ONE, *left.sizes) if left.is_bare_vector else left.sizes
    b = (*right.sizes, ONE) if right.is_bare_vector else right.sizes
    leading = broadcast_sizes(a[:-2], b[:-2])
    if leading is not None and a[-1] is b[-2]:
        rows, columns = () if left.is_bare_vector else a[-2:-1], () if right.is_bare_vector else b[-1:]
        return array(array(left.expr, a).expr @ right.expr, (*leading, *rows, *columns))
    if leading is None:
        fix = "the axes in front of the last two must be equal or 1"
    elif not right.is_tensor and b == (*a[-3:-2], a[-1]):
        fix = f"for a vector with each matrix, write {right.bracketed}[..., None]"
    elif a[-1] is b[-1]:
        fix = f"did you mean {right.bracketed}.{'mT' if right.is_tensor else 'T'}?"
    elif a[-2] is b[-2]:
        fix = f"did you mean {left.bracketed}.{'mT' if left.is_tensor else 'T'}?"
    else:
        fix = f"@ acts on the last two axes, so the inner sizes {a[-1]} and {b[-2]} must be the same"
    raise ShapeError(f"cannot multiply: {left} and {right}; {fix}")


def divide(top: Value, bottom: Value) -> Value:
    if rational(bottom.expr) == 0:
        raise DeriveError("this divides by zero")
    return entrywise(Expr.__truediv__, [top, bottom])


def power(base: Value, exponent: Value, caret: bool) -> Value:
    """`**`, or with `caret` the paper's `^`, which on a square matrix is the matrix power."""
    if caret and is_matrix(base.expr.shape[-2:]) and is_square(base.expr.shape):
        if rational(exponent.expr) == -1:
            return Value(ops.inv(base.expr), ndim=base.ndim)
        return Value(matrix_power(base.expr, exponent.expr), ndim=base.ndim)
    if caret and is_matrix(base.expr.shape) and rational(exponent.expr) == -1:
        raise ShapeError(
            f"{base}, and only a square matrix has an inverse; write **-1 for the reciprocal of each entry"
        )
    times, number = rational(exponent.expr), rational(base.expr)
    if times is not None:
        if number == 0 and times < 0:
            raise DeriveError("this divides by zero")
        digits = log10(max(map(abs, number.as_integer_ratio()))) if number is not None else 0
        if abs(times) > limits.EXPONENT:
            raise DeriveError(f"this exponent is too large: the limit is {limits.EXPONENT:,}")
        if times.denominator > limits.EXPONENT**2:
            raise DeriveError("this exponent is too fine: write it as a fraction, such as 1/3, or with six decimals")
        if digits * abs(times) > limits.DIGITS:
            raise DeriveError(f"this number is too large or too fine: the limit is {limits.DIGITS} digits")
    return entrywise(Expr.__pow__, [base, exponent])


def refuse_huge(number: Fraction | None) -> None:
    if number is not None and max(abs(number.numerator), number.denominator) > 10**limits.DIGITS:
        raise DeriveError(f"this number is too large or too fine: the limit is {limits.DIGITS} digits")


def matrix_power(matrix: Expr, exponent: Expr) -> Expr:
    times = rational(exponent)
    if times is None or times.denominator != 1:
        raise DeriveError("a matrix power needs a whole number; write ** to raise each entry, as in A**0.5")
    if abs(times) > limits.MATRIX_EXPONENT:
        raise DeriveError(f"this matrix power is too large: the limit is {limits.MATRIX_EXPONENT}")
    return ops.matrix_power(matrix, int(times))


def diag(value: Expr) -> Expr:
    """As in NumPy, the diagonal of a matrix or the matrix with this diagonal."""
    if len(value.axes) > 1 and not is_square(value.shape):
        raise ShapeError(f"diag needs a vector or a square matrix, not {describe(value.shape)}")
    if is_tensor(value.shape) or len(value.axes) > 1:
        return ops.diagonal(value)
    return ops.diag(value.T if is_row(value.shape) else value)
