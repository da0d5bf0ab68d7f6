"""An array as one polynomial over the indices of its axes.

An axis made by `kron` or `vec` has several indices, the slowest first. Their sizes, in that order, are its layout.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from math import prod
from typing import TypeAlias

from derive.check.prover.trusted.algebra.monomials import (
    AXIS,
    LITERAL,
    Extent,
    Indices,
    fresh,
    index,
    numbered,
    pairing,
    sizes_of,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, delta, total
from derive.check.prover.trusted.algebra.workspace import Unprovable, is_small, workspace
from derive.core.shapes import Shape
from derive.core.sizes import ONE, Size

Axis: TypeAlias = tuple[Extent, ...]
Layout: TypeAlias = tuple[Axis, ...]

_INDICES_PER_AXIS = 32


def axis_of(size: Size) -> Axis:
    workspace().saw_small_size |= size.coefficient > 1 and is_small(size.coefficient)
    if len(size.monomials) > 1:
        raise Unprovable("a sum of sizes")
    return tuple(part.fixed or str(part) for part in size.factors)


def layout_of(shape: Shape) -> Layout:
    return tuple(map(axis_of, shape))


def flat(groups: Iterable[Indices]) -> Indices:
    return tuple(chain.from_iterable(groups))


@dataclass(frozen=True)
class Tensor:
    poly: Poly
    layout: Layout = ((), ())

    @staticmethod
    def of(poly: Poly, *groups: Indices) -> Tensor:
        """The array whose axes these indices run over."""
        shell = Tensor(poly, tuple(map(sizes_of, groups)))
        return shell.holding(poly.renamed(pairing(flat(groups), shell.indices)))

    @staticmethod
    def shaped(poly: Poly, groups: Iterable[Indices], shape: Shape) -> Tensor:
        """The same, given only the axes that are longer than 1."""
        supply = (group for group in groups if group)
        return Tensor.of(poly, *(() if size == ONE else next(supply) for size in shape))

    @property
    def axes(self) -> tuple[Indices, ...]:
        return tuple(numbered(AXIS, axis, k * _INDICES_PER_AXIS) for k, axis in enumerate(self.layout))

    @property
    def indices(self) -> Indices:
        return flat(self.axes)

    @property
    def T(self) -> Tensor:
        return Tensor.of(self.poly, *reversed(self.axes))

    def holding(self, poly: Poly) -> Tensor:
        return Tensor(poly, self.layout)

    def at(self, *groups: Indices) -> Poly:
        return self.poly.renamed(pairing(self.indices, flat(groups)))

    def __matmul__(self, other: Tensor) -> Tensor:
        left, right = aligned(self, 1, other, 0)
        inner, result = fresh(left.layout[1]), Tensor(Poly(), (left.layout[0], right.layout[1]))
        rows, columns = result.axes
        return result.holding(left.at(rows, inner).times(right.at(inner, columns), inner))

    def laid_out(self, position: int, axis: Axis) -> Tensor | None:
        """The same array with another layout of one axis, if it can be written so."""
        if self.layout[position] == axis:
            return self
        groups = list(self.axes)
        old, groups[position] = groups[position], fresh(axis)
        if not set(old) & set(self.poly.free()):
            return Tensor.of(self.poly, *groups)
        if len(groups) == 2 and self.layout[0] == self.layout[1] and (scale := self._multiple_of_identity()):
            rows, columns = fresh(axis), fresh(axis)
            return Tensor.of(scale * delta(rows, columns), rows, columns)
        if all(isinstance(size, int) for size in (*axis, *sizes_of(old))):
            places = range(prod(map(int, axis)))
            same = total(delta(old + groups[position], digits(k, sizes_of(old)) + digits(k, axis)) for k in places)
            workspace().saw_small_size = True
            return Tensor.of(self.poly.times(same, old), *groups)
        return None

    def _multiple_of_identity(self) -> Poly | None:
        rows, columns = self.axes
        scale = self.at(rows, rows)
        return scale if not set(rows) & set(scale.free()) and scale * delta(rows, columns) == self.poly else None


def aligned(left: Tensor, position: int, right: Tensor, other: int) -> tuple[Tensor, Tensor]:
    """The two arrays, with one layout for an axis of each."""
    turns = [(left, position, right.layout[other]), (right, other, left.layout[position])]
    for array, place, axis in sorted(turns, key=lambda turn: -len(turn[2])):
        if new := array.laid_out(place, axis):
            return (new, right) if array is left and place == position else (left, new)
    raise Unprovable("two Kronecker axes that are laid out differently")


def broadcast(arrays: Sequence[Tensor]) -> tuple[list[Poly], Tensor]:
    """The arrays' polynomials over common axes, and an empty array with those axes."""
    arrays = list(arrays)
    for _ in range(2):  # the second round brings earlier arrays into line with later ones
        layout = []
        for position in range(max(len(array.layout) for array in arrays)):
            having = [k for k, array in enumerate(arrays) if array.layout[position : position + 1] not in ((), ((),))]
            for k in having[1:]:
                if arrays[k].layout[position] != arrays[having[0]].layout[position]:
                    arrays[having[0]], arrays[k] = aligned(arrays[having[0]], position, arrays[k], position)
            layout.append(arrays[having[0]].layout[position] if having else ())
        if all(axis in ((), layout[k]) for array in arrays for k, axis in enumerate(array.layout)):
            return [array.poly for array in arrays], Tensor(Poly(), tuple(layout))
    raise Unprovable("two Kronecker axes that are laid out differently")


def digits(place: int, axis: Axis) -> Indices:
    """The indices of a place along an axis."""
    found = []
    for size in reversed(axis[1:]):
        if place and isinstance(size, str):
            raise Unprovable("a place along a product of named sizes")
        place, digit = divmod(place, size) if isinstance(size, int) else (0, 0)
        found.append(index(LITERAL, digit, size))
    return (index(LITERAL, place, axis[0]), *reversed(found)) if axis else ()


def matched(array: Tensor, layout: Layout) -> Tensor:
    """The array with this layout."""
    result: Tensor | None = array
    for position, axis in enumerate(layout):
        result = result and result.laid_out(position, axis)
    if result is None or result.layout != layout:
        raise Unprovable("two Kronecker axes that are laid out differently")
    return result
