"""What to say when the operands of an operator do not fit: both shapes, and the likeliest fix."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from derive.core.errors import ShapeError
from derive.core.expr import Expr, Mul
from derive.core.facts import inside
from derive.core.op import Call
from derive.core.shapes import (
    SCALAR,
    Shape,
    broadcast_sizes,
    is_matrix,
    is_row,
    is_vector,
    padded,
)
from derive.core.sizes import ONE
from derive.core.walk import nodes
from derive.readers.builder.values import Value


def refuse_ambiguity(vector: Value, other: Value, operator: str) -> None:
    """Refuses a bare vector that could go along either of the other operand's last two axes."""
    name, length = vector.name, vector.expr.shape[0]
    rows, columns = other.expr.shape[-2:]
    if other.is_tensor:
        if vector.may_be_column and rows in (length, ONE) and columns in (length, ONE):
            raise ShapeError(
                f"{vector} here and a column in NumPy, and {other}, which is ambiguous: write "
                f"{vector.bracketed}[:, None] for a column, or {vector.bracketed}[None, :] for a row"
            )
    elif is_row(other.expr.shape):
        raise ShapeError(
            f"{vector} and {other}, which is ambiguous: transpose one, or write {name}[:, None] for a matrix"
        )
    elif rows is columns is length:
        product = "@ for a matrix product, " if operator == "*" else ""
        raise ShapeError(
            f"{vector} and {other}, which is ambiguous: write {product}{name}[None, :] to apply it to each row, "
            f"or {name}[:, None] to apply it to each column"
        )


def entry_by_entry(operands: Sequence[Value], operator: str) -> ShapeError:
    arrays = [value for value in operands if value.expr.shape != SCALAR]
    clashes = [(a, b) for a, b in combinations(arrays, 2) if broadcast_sizes(a.sizes, b.sizes) is None]
    left, right = clashes[0] if clashes else (arrays[0], arrays[-1])
    fix = _tensor_fix if left.is_tensor or right.is_tensor else _matrix_fix
    return ShapeError(f"{left} but {right}{fix(left, right, operator)}")


def _matrix_fix(left: Value, right: Value, operator: str) -> str:
    a, b = left.expr.shape, right.expr.shape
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
    if _differ_by_a_number(a, b):
        return ", so they do not fit entry by entry; slice the longer one, as in x[1:] - x[:-1]"
    return ", so they do not fit entry by entry"


def _tensor_fix(left: Value, right: Value, operator: str) -> str:
    a, b = left.sizes, right.sizes
    short, long = sorted((right, left), key=lambda value: len(value.sizes))
    for places in combinations(range(len(long.sizes)), len(short.sizes)):
        if all(size in (ONE, long.sizes[place]) for place, size in zip(places, short.sizes, strict=True)):
            marks = [":" if place in places else "None" for place in range(places[0], len(long.sizes))]
            other_fix = ", or keepdims=True" if _is_reduction(short) else ""
            return f"; sizes are matched from the end, so write {short.bracketed}[{', '.join(marks)}]{other_fix}"
    if len(b) > 1 and broadcast_sizes(a, (*b[:-2], b[-1], b[-2])):
        return "; a .mT may be missing"
    if operator == "*" and len(b) > 1 and a[-1] is b[-2]:
        return "; for a matrix product write @, not *"
    if sorted(a) == sorted(b) and len(set(a)) == len(a):
        order = ", ".join(str(b.index(size)) for size in a)
        return f"; its axes are in another order, so write {right.bracketed}.transpose({order})"
    if _differ_by_a_number(a, b):
        return "; slice the longer one, as in X[:, 1:] - X[:, :-1]"
    return "; sizes are matched from the end, and each pair must be equal or hold a 1"


def _is_reduction(value: Value) -> bool:
    return any(isinstance(node, Call) and node.op.is_reduction for node in nodes(inside(value.expr)))


def _differ_by_a_number(a: Shape, b: Shape) -> bool:
    """As n and n - 1 do."""
    if len(a) != len(b):
        return False
    return all(x is y or (x.names and (x - y).fixed) for x, y in zip(a, b, strict=True))


def _would_fit_as_matmul(expr: Expr, shape: Shape) -> bool:
    """Whether `expr` holds a matrix times a broadcast vector, where the matrix product would have had this shape."""
    for node in nodes(expr):
        arrays = [factor.shape for factor in node.factors if factor.shape != SCALAR] if isinstance(node, Mul) else []
        if len(arrays) == 2 and is_matrix(arrays[0]) and is_row(arrays[1]) and shape == (arrays[0][0], ONE):
            return True
    return False


def matrix_product(left: Value, right: Value) -> ShapeError:
    a, b = left.expr.shape, right.expr.shape
    if SCALAR in (a, b):
        fix = "write * to multiply by a scalar"
    elif left.is_tensor or right.is_tensor:
        fix = _batched_product_fix(left, right)
    elif a[0] == b[0]:
        fix = f"did you mean {_transposed(left)}?"
    elif a[1] == b[1] or (is_vector(a) and a[0] == b[1]):
        fix = f"did you mean {_transposed(right)}?"
    elif a[0] == b[1]:
        fix = "the factors may be in the wrong order"
    else:
        fix = f"the inner sizes {a[1]} and {b[0]} must be the same"
    return ShapeError(f"cannot multiply: {left} and {right}; {fix}")


def _batched_product_fix(left: Value, right: Value) -> str:
    a = padded(left.sizes, 2)
    b = (*right.sizes, ONE) if right.is_bare_vector else right.sizes
    if broadcast_sizes(a[:-2], b[:-2]) is None:
        return "the axes in front of the last two are matched from the end, and must be equal or 1; None puts in a 1"
    if b == (*a[:-2], a[-1]):
        return f"for a vector with each matrix, write {right.bracketed}[..., None]"
    if a == b[:-1]:
        return f"for a vector with each matrix, write {left.bracketed}[..., None, :]"
    if a[-1] is b[-1]:
        return f"did you mean {_transposed(right)}?"
    if a[-2] is b[-2]:
        return f"did you mean {_transposed(left)}?"
    return f"@ acts on the last two axes, so the inner sizes {a[-1]} and {b[-2]} must be the same"


def _transposed(value: Value) -> str:
    suffix = ".mT" if value.is_tensor else ".T"
    text = value.bracketed
    return text.removesuffix(suffix) if text.endswith(suffix) else text + suffix
