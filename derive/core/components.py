"""Writing an array by its entries, as the definitions of operations do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count

from derive.core.expr import ZERO, All, Build, Dummy, Entry, Expr, Index, Sum, aligned
from derive.core.shapes import Shape, axes
from derive.core.sizes import ONE, Size

_serial = count()


def dummies(sizes: Sequence[Size]) -> tuple[Expr, ...]:
    """A new index for each size, or 0 where the size is 1."""
    return tuple(ZERO if size is ONE else Dummy(f"_{next(_serial):012}", size) for size in sizes)


def _indices(positions: Sequence[Expr]) -> tuple[Index, ...]:
    return tuple(position for position in positions if isinstance(position, Index))


def at(array: Expr, positions: Sequence[Expr]) -> Expr:
    """`array[positions]`, with a position for each size of its shape. As in broadcasting, more may stand in front."""
    own = positions[len(positions) - len(array.shape) :]
    kept = tuple(position for position, size in zip(own, array.shape, strict=True) if size is not ONE)
    if array.axes and all(isinstance(position, All) for position in kept):
        return array
    return Entry(array, kept) if kept else array


def summed(sizes: Sequence[Size], term: Callable[..., Expr]) -> Expr:
    """The sum of `term(i, j, ...)` as the indices run over these sizes."""
    positions = dummies(sizes)
    total = term(*positions)
    for index in reversed(_indices(positions)):
        total = Sum(index, total)
    return total


def built(shape: Shape, entry: Callable[..., Expr]) -> Expr:
    """The array of this shape whose entries are `entry(i, j, ...)`, with a position for each size of the shape."""
    positions = dummies(shape)
    return stacked(positions, entry(*positions), shape)


def stacked(positions: Sequence[Expr], part: Expr, shape: Shape) -> Expr:
    """The array of this shape that has the part at these leading positions."""
    whole = Build(_indices(positions), part) if _indices(positions) else part
    assert whole.axes == axes(shape)
    return aligned(whole, shape)
