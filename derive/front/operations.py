"""The language's operators: what each means for operands of given shapes, and what to say when they do not fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import log10

from derive.core import functions as fn
from derive.core import limits
from derive.core.domain import is_position
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import All, Entry, Expr, Index, Mul, Number, Symbol
from derive.core.shapes import ONE, SCALAR, Shape, Size, broadcast, describe, is_matrix, is_row, is_square, is_vector
from derive.core.walk import nodes, rational


@dataclass(frozen=True)
class Value:
    """An expression, its words in a message, and whether it was made a column for broadcasting (`v[:, None]`)."""

    expr: Expr
    text: str = ""
    column: bool = False

    def __str__(self) -> str:
        return f"{self.text or self.expr} is {describe(self.expr.shape)}"

    @property
    def is_bare_vector(self) -> bool:
        return is_vector(self.expr.shape) and not self.column


def entrywise(build: Callable[..., Expr], operands: Sequence[Value], operator: str = "") -> Value:
    """`build` applied to the operands, with each bare vector turned the way that NumPy would broadcast it."""
    bare = [value for value in operands if value.is_bare_vector]
    others = [value for value in operands if value.expr.shape != SCALAR and not value.is_bare_vector]
    for vector in bare:
        for other in others:
            _refuse_ambiguity(vector, other, operator)
    turned = [value.expr.T if value.is_bare_vector and others else value.expr for value in operands]
    try:
        shape = broadcast(expr.shape for expr in turned)
    except ShapeError:
        arrays = [value for value in operands if value.expr.shape != SCALAR]
        raise ShapeError(f"{' but '.join(map(str, arrays))}{_entrywise_fix(arrays[0], arrays[-1], operator)}") from None
    return Value(build(*turned), column=is_vector(shape) and any(value.column for value in operands))


def _refuse_ambiguity(vector: Value, other: Value, operator: str) -> None:
    v = vector.text or vector.expr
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
    if len(a) == len(b) == 2:
        if operator == "*" and a[1] == b[0]:
            return "; for a matrix product write @, not *"
        for product, other in ((left, b), (right, a)):
            if _would_fit_as_matmul(product.expr, other):
                return f"; for a matrix product in {product.text or product.expr} write @, not *"
        for vector, matrix in ((left, b), (right, a)):
            if vector.is_bare_vector and is_matrix(matrix) and vector.expr.shape[0] == matrix[0]:
                return f"; to apply it to each column write {vector.text or vector.expr}[:, None]"
        if a == b[::-1]:
            return "; a .T may be missing"
    return ", so they do not fit entry by entry"


def _would_fit_as_matmul(expr: Expr, shape: Shape) -> bool:
    """Whether `expr` holds a matrix times a broadcast vector, where the matrix product would have had this shape."""
    for node in nodes(expr):
        arrays = [factor.shape for factor in node.factors if factor.shape != SCALAR] if isinstance(node, Mul) else []
        if len(arrays) == 2 and is_matrix(arrays[0]) and is_row(arrays[1]) and shape == (arrays[0][0], ONE):
            return True
    return False


def matmul(left: Value, right: Value) -> Value:
    a, b = left.expr, right.expr
    if len(a.shape) == len(b.shape) == 2:
        if a.shape[1] == b.shape[0]:
            return Value(a @ b)
        if is_vector(a.shape) and a.shape[0] == b.shape[0]:
            return Value(a.T @ b if is_vector(b.shape) else b.T @ a)
    if SCALAR in (a.shape, b.shape):
        fix = "write * to multiply by a scalar"
    elif len(a.shape) > 2 or len(b.shape) > 2:
        fix = "write the product by components"
    elif a.shape[0] == b.shape[0]:
        fix = f"did you mean {_bracketed(left)}.T?"
    elif a.shape[1] == b.shape[1] or (is_vector(a.shape) and a.shape[0] == b.shape[1]):
        fix = f"did you mean {_bracketed(right)}.T?"
    elif a.shape[0] == b.shape[1]:
        fix = "the factors may be in the wrong order"
    else:
        fix = f"the inner sizes {a.shape[1]} and {b.shape[0]} must be the same"
    raise ShapeError(f"cannot multiply: {left} and {right}; {fix}")


def divide(top: Value, bottom: Value) -> Value:
    if rational(bottom.expr) == 0:
        raise DeriveError("this divides by zero")
    return entrywise(Expr.__truediv__, [top, bottom])


def _bracketed(value: Value) -> str:
    text = value.text or str(value.expr)
    return text if text.isidentifier() else f"({text})"


def power(base: Value, exponent: Value, caret: bool) -> Value:
    """`**`, or with `caret` the paper's `^`, which on a square matrix is the matrix power."""
    if caret and is_matrix(base.expr.shape) and is_square(base.expr.shape):
        if rational(exponent.expr) == -1:
            return Value(fn.inv(base.expr))
        return Value(matrix_power(base.expr, exponent.expr))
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
    return fn.matrix_power(matrix, int(times))


def range_of(position: Expr) -> Size | None:
    """The size that an index or a label runs over."""
    if isinstance(position, Entry) and isinstance(position.base, Symbol):
        return position.base.classes
    return position.size if isinstance(position, Index) else None


def entry(base: Value, positions: Sequence[Expr]) -> Expr:
    """`base[positions]`. Positions left out at the end are `:`."""
    sizes = base.expr.axes
    if len(positions) > len(sizes):
        count = ("no index", "one index")[len(sizes)] if len(sizes) < 2 else f"{len(sizes)} indices"
        raise ShapeError(f"{base}, so it takes {count}")
    for position, size in zip(positions, sizes, strict=False):
        if isinstance(position, Number) and position.value.denominator == 1:
            if not size.names and position.value >= size.number:
                raise ShapeError(f"{base}, so index {position} is out of range; indices start at 0")
        elif is_position(position) and position.shape == SCALAR:
            if range_of(position) != size:
                raise ShapeError(
                    f"{position} runs over {range_of(position)}, but {base} and this index runs over {size}"
                )
        elif not isinstance(position, All):
            raise DeriveError(
                f"{position} cannot be an index: use an index name, a whole number from 0, or a label such as y[i]"
            )
    if all(isinstance(position, All) for position in positions):
        return base.expr
    return Entry(base.expr, (*positions, *[All()] * (len(sizes) - len(positions))))
