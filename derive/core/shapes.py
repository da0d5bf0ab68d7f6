"""Shapes. Every value is a matrix or a stack of matrices, so a shape has at least two sizes.

A scalar is 1×1, a vector n×1 and a row 1×n. So a 1×1 product is a scalar, and broadcasting is NumPy's rule alone.
Further sizes stand in front, and the first of them is never 1. The sizes other than 1 are the value's *axes*.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from derive.core.errors import ShapeError
from derive.core.sizes import ONE, Size

Shape = tuple[Size, ...]

SCALAR: Shape = (ONE, ONE)


def axes(shape: Sequence[Size]) -> tuple[Size, ...]:
    """The sizes that take an index: none for a scalar, one for a vector or a row."""
    return tuple(size for size in shape if size is not ONE)


def from_numpy(sizes: Iterable[Size]) -> Shape:
    """The shape of a NumPy array with these sizes. One size makes a vector."""
    shape = tuple(sizes)
    while len(shape) > 2 and shape[0] is ONE:
        shape = shape[1:]
    return shape + SCALAR[len(shape) :]


def to_numpy(shape: Shape) -> tuple[Size, ...]:
    """The sizes of the NumPy array that holds a value of this shape: a vector has one, and a scalar none."""
    return axes(shape) if shape[1:] == (ONE,) else shape


def shape_with(sizes: Iterable[Size]) -> Shape:
    """The shape with these axes, and no needless size of 1."""
    return from_numpy(axes(tuple(sizes)))


def padded(sizes: Sequence[Size], rank: int) -> tuple[Size, ...]:
    """The sizes, with ones in front to make up this many."""
    return (*[ONE] * (rank - len(sizes)), *sizes)


def is_vector(shape: Shape) -> bool:
    return len(shape) == 2 and shape[0] is not ONE and shape[1] is ONE


def is_row(shape: Shape) -> bool:
    return shape[0] is ONE and shape[1] is not ONE


def is_matrix(shape: Shape) -> bool:
    return len(shape) == 2 and ONE not in shape


def is_tensor(shape: Shape) -> bool:
    return len(shape) > 2


def is_square(shape: Shape) -> bool:
    """Whether it is a square matrix, or a stack of them."""
    return shape[-2] is shape[-1]


def broadcast_sizes(left: Sequence[Size], right: Sequence[Size]) -> tuple[Size, ...] | None:
    """NumPy's rule: the sizes are matched from the end, and a 1 stretches. None if they do not fit."""
    rank = max(len(left), len(right))
    pairs = list(zip(padded(left, rank), padded(right, rank), strict=True))
    if all(a is b or ONE in (a, b) for a, b in pairs):
        return tuple(b if a is ONE else a for a, b in pairs)
    return None


def broadcast(shapes: Iterable[Shape]) -> Shape:
    result = SCALAR
    for shape in shapes:
        if shape in (result, SCALAR):
            continue
        if (common := broadcast_sizes(result, shape)) is None:
            raise ShapeError(f"{describe(result)} and {describe(shape)} do not fit entry by entry")
        result = common
    return result


def describe(shape: Shape) -> str:
    """The shape in a message's words: "a vector(n)"."""
    if shape == SCALAR:
        return "a scalar"
    if is_tensor(shape):
        return f"a tensor({', '.join(map(str, shape))})"
    kind = "a vector" if is_vector(shape) else "a row" if is_row(shape) else "a matrix"
    return f"{kind}({', '.join(map(str, axes(shape)))})"
