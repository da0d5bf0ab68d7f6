"""Sizes and shapes.

Scalars, vectors, rows and matrices all have two sizes: 1×1, n×1, 1×n and m×n. So a 1×1 product is a scalar, and
broadcasting is NumPy's rule for two axes. Only Jacobians, Hessians and definitions by components have more.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import prod

from derive.core.errors import ShapeError


@dataclass(frozen=True, order=True)
class Size:
    """A whole number times named sizes. Products come from `kron` and `vec`."""

    number: int = 1
    names: tuple[str, ...] = ()

    @staticmethod
    def of(size: int | str) -> Size:
        return Size(size) if isinstance(size, int) else Size(1, (size,))

    def __mul__(self, other: Size) -> Size:
        return Size(self.number * other.number, tuple(sorted(self.names + other.names)))

    def __str__(self) -> str:
        return "*".join(self.names if self.number == 1 and self.names else (str(self.number), *self.names))

    def at(self, sizes: Mapping[str, int]) -> int:
        return self.number * prod(sizes[name] for name in self.names)


Shape = tuple[Size, ...]

ONE = Size()
SCALAR: Shape = (ONE, ONE)


def axes(shape: Shape) -> tuple[Size, ...]:
    """The sizes that take an index: none for a scalar, one for a vector or a row."""
    return tuple(size for size in shape if size != ONE)


def shape_with(sizes: Iterable[Size]) -> Shape:
    """The shape with these axes. One axis makes a vector."""
    kept = axes(tuple(sizes))
    return (*kept, ONE, ONE)[: max(2, len(kept))]


def is_vector(shape: Shape) -> bool:
    return shape[0] != ONE and shape[1] == ONE


def is_row(shape: Shape) -> bool:
    return shape[0] == ONE and shape[1] != ONE


def is_matrix(shape: Shape) -> bool:
    return len(shape) == 2 and ONE not in shape


def is_square(shape: Shape) -> bool:
    return len(shape) == 2 and shape[0] == shape[1]


def broadcast(shapes: Iterable[Shape]) -> Shape:
    result = SCALAR
    for shape in shapes:
        if shape in (result, SCALAR):
            continue
        if result == SCALAR:
            result = shape
        elif len(result) == len(shape) == 2 and all(
            a == b or ONE in (a, b) for a, b in zip(result, shape, strict=True)
        ):
            result = tuple(b if a == ONE else a for a, b in zip(result, shape, strict=True))
        else:
            raise ShapeError(f"{describe(result)} and {describe(shape)} do not fit entry by entry")
    return result


def describe(shape: Shape) -> str:
    """The shape in a message's words: "a vector(n)"."""
    if shape == SCALAR:
        return "a scalar"
    kind = (
        "a vector" if is_vector(shape) else "a row" if is_row(shape) else "a matrix" if len(shape) == 2 else "an array"
    )
    return f"{kind}({', '.join(map(str, axes(shape)))})"
