"""What stands in brackets: indices, whole numbers and labels."""

from __future__ import annotations

from collections.abc import Sequence

from derive.check.prover.trusted.algebra.monomials import (
    NEGATIVE,
    POSITIVE,
    RIGID,
    WRITTEN,
    ZERO,
    Indices,
    fresh,
    index,
    pairing,
    sizes_of,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, constant, delta, total
from derive.check.prover.trusted.algebra.tensors import Axis, Tensor, axis_of, digits
from derive.check.prover.trusted.algebra.workspace import Unprovable
from derive.check.prover.trusted.atoms.leaves import after, one_hot
from derive.core import expr as e
from derive.core.positions import is_position
from derive.core.shapes import SCALAR, Shape
from derive.core.sizes import Size


class Positions:
    def __init__(self, rigid: Sequence[e.Index]) -> None:
        self._rigid = rigid
        self._layouts: dict[e.Index, Axis] = {}
        # For each named size, the largest number that is used as one of its indices, and that is known to be one.
        self._used: dict[str, int] = {}
        self._in_range: dict[str, int] = {}

    def any_rigid(self, node: e.Expr) -> bool:
        return any(i in self._rigid for i in node.free)

    def numbers_are_in_range(self) -> bool:
        """`delta(i, 3)` sums to 1 only if the size is above 3, which an entry `x[3]` would show."""
        return all(number <= self._in_range.get(size, 0) for size, number in self._used.items())

    def indices(self, node: e.Index, axis: Axis | None = None) -> Indices:
        """An index over a product of sizes takes the layout of the first axis that it is used for."""
        layout = self._layouts.setdefault(node, axis or axis_of(node.size))
        if axis not in (None, layout):
            raise Unprovable("one index for two Kronecker axes that are laid out differently")
        role = RIGID if node in self._rigid else WRITTEN
        return tuple(index(role, f"{node.name} {node.size} {k}", size) for k, size in enumerate(layout))

    def entry(self, array: Tensor, positions: Sequence[e.Expr], shape: Shape, guarded: bool) -> Tensor:
        return Tensor.shaped(*self.at(array.poly, [axis for axis in array.axes if axis], positions, guarded), shape)

    def at(
        self, poly: Poly, axes: Sequence[Indices], positions: Sequence[e.Expr], guarded: bool
    ) -> tuple[Poly, list[Indices]]:
        """The polynomial with these positions for its axes, and the axes that `:` leaves."""
        kept = []
        for axis, position in zip(axes, positions, strict=True):
            match position:
                case e.All():
                    kept.append(axis)
                case e.Index():
                    poly = poly.renamed(pairing(axis, self.indices(position, sizes_of(axis))))
                case e.Number(value):
                    poly = poly.renamed(pairing(axis, self._literal(int(value), sizes_of(axis), not guarded)))
                case e.Entry(e.Symbol() as labels, [row]) if len(axis) == 1:
                    classes = one_hot(labels)
                    rows = fresh(classes.layout[0])
                    poly = poly.times(self.at(classes.at(rows, axis), [rows], [row], guarded)[0], axis)
                case _:
                    raise Unprovable(f"{position} as an index")
        return poly, kept

    def _literal(self, number: int, axis: Axis, is_entry: bool) -> Indices:
        found = digits(number, axis)
        size, slowest = axis[0], found[0].label
        if isinstance(size, str):
            largest = self._in_range if is_entry else self._used
            largest[size] = max(slowest, largest.get(size, 0))
        elif slowest >= size:
            raise Unprovable("an index out of range")
        return found

    def comparison(self, left: e.Expr, right: e.Expr, wanted: int) -> Poly | None:
        """The indicator of a comparison between two positions, or None if these are not two positions."""
        ranges = {_range(side) for side in (left, right) if not _is_whole_number(side)}
        if len(ranges) != 1 or (size := ranges.pop()) is None:
            return None
        written = [side for side in (left, right) if side in self._layouts and isinstance(side, e.Index)]
        axis = self._layouts[written[0]] if written else axis_of(size)
        if not axis:
            return None
        first, second = fresh(axis), fresh(axis)
        outcomes = {ZERO: delta(first, second), POSITIVE: _later(first, second), NEGATIVE: _later(second, first)}
        holds = total(value for sign, value in outcomes.items() if sign & wanted)
        if wanted == POSITIVE | NEGATIVE:
            holds = constant(1) - outcomes[ZERO]
        return self.at(holds, [first, second], [left, right], guarded=True)[0]


def _later(first: Indices, second: Indices) -> Poly:
    return total(delta(first[:k], second[:k]) * after(first[k], second[k]) for k in range(len(first)))


def _is_whole_number(node: e.Expr) -> bool:
    return isinstance(node, e.Number) and node.value.denominator == 1


def _range(node: e.Expr) -> Size | None:
    if isinstance(node, e.Entry) and isinstance(node.base, e.Symbol) and is_position(node) and node.shape == SCALAR:
        return node.base.classes
    return node.size if isinstance(node, e.Index) else None
