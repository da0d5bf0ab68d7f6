"""Names for the large numbers in sizes, which keep the equations that the shapes rest on.

1000 becomes the size named "1000". If `x[1:]` takes 999 of its entries, 1000 becomes "999" + 1 instead.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import mul

from derive import ops
from derive.core.expr import Entry, Expr
from derive.core.op import Call
from derive.core.positions import Affine, affine
from derive.core.shapes import Shape, axes
from derive.core.sizes import Size, product

LARGEST_KEPT = 4

_Equation = tuple[Size, Size]  # two polynomials in the names, which are equal at the true numbers


class NamedNumbers:
    def __init__(self, every: Sequence[Expr]) -> None:
        self._solved: dict[str, Size] = {}  # the names that an equation has eliminated
        for node in every:
            for left, right in _equations(node):
                self._equate(left, right)

    def size(self, old: Size) -> Size:
        return self._reduced(_named(old))

    def _reduced(self, size: Size) -> Size:
        return size.substituted(lambda name: self._solved.get(name, name))

    def _equate(self, left: Size, right: Size) -> None:
        """The user's own sizes stay free, so their coefficients must agree: "12"·n = 2·"6"·n gives "12" = 2·"6"."""
        coefficients: dict[tuple[str, ...], Size] = defaultdict(lambda: Size.of(0))
        for number, names in (left - right).monomials:
            own_names = tuple(name for name in names if not name.isdigit())
            coefficients[own_names] += product(Size.of(name) for name in names if name.isdigit()) * number
        for coefficient in coefficients.values():
            self._eliminate(self._reduced(coefficient))

    def _eliminate(self, zero: Size) -> None:
        """Solves `zero = 0` for the largest number that stands alone in it, if there is one."""
        for name in sorted(zero.names, key=int, reverse=True):
            for solution in (Size.of(name) - zero, Size.of(name) + zero):
                if name not in solution.names:
                    self._solved[name] = solution
                    self._solved = {known: self._reduced(value) for known, value in self._solved.items()}
                    return


def _named(size: Size) -> Size:
    """With each large number named by its digits."""
    total = Size.of(0)
    for coefficient, names in size.monomials:
        number = abs(coefficient)
        term = product(map(Size.of, (str(number) if number > LARGEST_KEPT else number, *names)))
        total += term if coefficient > 0 else -term
    return total


def _equations(node: Expr) -> Iterator[_Equation]:
    match node:
        case Call(ops.kron, (left, right)):
            for size, a, b in zip(node.shape, left.shape, right.shape, strict=True):
                yield _named(size), _named(a) * _named(b)
        case Call(ops.vec | ops.reshape):
            yield from _of_reshaping(node.argument.shape, node.shape)
        case Call(ops.concatenate):
            parts = ops.joined_ranges(node)
            yield _named(node.shape[node.detail]), sum((_named(part.length) for part in parts), Size.of(0))
        case Call(ops.slice_):
            for part, size in zip(node.detail, node.argument.shape, strict=True):
                first = _named(part.start)
                yield from _of_end(part.start, first, size)
                yield from _of_end(part.last, first + (_named(part.length) - 1) * part.step, size)
        case Entry(base, positions):
            for size, position in zip(base.axes, positions, strict=True):
                if (place := affine(position)) and place.indices:
                    for end, named_end in zip(place.bounds, _named_bounds(place), strict=True):
                        yield from _of_end(end, named_end, size)


def _of_reshaping(old: Shape, new: Shape) -> Iterator[_Equation]:
    """One for each run of axes that hold the same entries: (32, 512) to (32, 8, 64) gives "512" = "8"·"64"."""
    old, new = axes(old), axes(new)
    new_totals = list(accumulate(new, mul))
    old_start = new_start = 0
    for old_end, total in enumerate(accumulate(old, mul), 1):
        if total in new_totals:
            new_end = new_totals.index(total) + 1
            yield product(map(_named, old[old_start:old_end])), product(map(_named, new[new_start:new_end]))
            old_start, new_start = old_end, new_end


def _named_bounds(place: Affine) -> tuple[Size, Size]:
    """Its lowest and highest values, in the names."""
    lowest = highest = _named(place.offset)
    for index, step in place.steps:
        reach = _named(step) * (_named(index.size) - 1)
        if (-step).is_at_least(0):
            lowest += reach
        else:
            highest += reach
    return lowest, highest


def _of_end(position: Size, named_position: Size, size: Size) -> Iterator[_Equation]:
    """A first or last position that is close to an end of its axis stays as close."""
    if is_small(position):
        yield named_position, position
    if is_small(distance := size - position):
        yield named_position, _named(size) - distance


def is_small(size: Size) -> bool:
    return size.fixed is not None and abs(size.fixed) <= LARGEST_KEPT
