"""`IndexedBase`s, each read as a MatrixSymbol whose sizes and first indices come from how it is used."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.core.errors import DeriveError

Range = tuple[Any, Any]  # the first and the last position


class IndexedBases:
    """With `Sum(x[i], (i, 1, n))`, x[i] is entry i - 1 of an n×1 matrix."""

    def __init__(self, roots: Sequence[Any]) -> None:
        parts = _parts(roots)
        self._entries = [part for part in parts if isinstance(part, sp.Indexed)]
        self._labels = {part: part.label for part in parts if isinstance(part, sp.Idx)}
        self._sums = [part for part in parts if isinstance(part, sp.Sum | sp.Product)] if self._entries else []
        self._firsts: dict[Any, list[Any]] = {}
        self._matrices: dict[Any, Any] = {}
        for base in dict.fromkeys(entry.base for entry in self._entries):
            ranges = self._ranges(base)
            lengths = [last - first + 1 for first, last in ranges]
            self._firsts[base] = [first for first, _ in ranges]
            self._matrices[base] = sp.MatrixSymbol(str(base.label), *[*lengths, 1][:2])

    def _ranges(self, base: Any) -> list[Range]:
        ranks = {entry.rank for entry in self._entries if entry.base == base}
        if ranks not in ({1}, {2}):
            raise DeriveError(f"{base} must have one index throughout, or two; derive.parse reads more axes")
        if base.shape:
            return [(sp.S.Zero, size - 1) for size in base.shape]
        ranges = []
        for axis in range(min(ranks)):
            reached = list(self._reached(base, axis))
            if not reached:
                raise DeriveError(f'nothing tells the sizes of {base}: write IndexedBase("{base}", shape=(...))')
            first, last = reached[0]
            for low, high in reached:
                first = low if (low - first).is_negative else first
                last = high if (high - last).is_positive else last
            ranges.append((first, last))
        return ranges

    def _reached(self, base: Any, axis: int) -> Iterator[Range]:
        """The positions that each sum takes along this axis."""
        for total in self._sums:
            for entry in (entry for entry in self._entries if entry.base == base and total.has(entry)):
                shift, index = entry.indices[axis].as_coeff_Add()
                for variable, first, last in total.limits:
                    if variable == index and first.is_Integer and not last.has(*total.variables):
                        yield first + shift, last + shift

    def as_matrices(self, expr: Any) -> Any:
        if not self._entries:
            return expr
        elements = {entry: self._element(entry).xreplace(self._labels) for entry in self._entries}
        return expr.xreplace(elements | self._labels | self._matrices)

    def _element(self, entry: Any) -> Any:
        places = [index - first for index, first in zip(entry.indices, self._firsts[entry.base], strict=True)]
        return MatrixElement(self._matrices[entry.base], *[*places, 0][:2])

    def as_indexed(self, expr: Any) -> Any:
        """The way back, for entries. A whole matrix stays a MatrixSymbol."""
        if not self._entries:
            return expr
        bases: Mapping[Any, Any] = {matrix: base for base, matrix in self._matrices.items()}
        entries = {}
        for element in expr.atoms(MatrixElement):
            if (base := bases.get(element.parent)) is not None:
                places = zip(element.indices, self._firsts[base], strict=False)
                entries[element] = base[tuple(place + first for place, first in places)]
        return expr.xreplace(entries)


def _parts(roots: Sequence[Any]) -> list[Any]:
    """Each node once, however often it is shared."""
    seen: dict[int, Any] = {}
    stack = list(roots)
    while stack:
        if id(node := stack.pop()) not in seen:
            seen[id(node)] = node
            stack += [part for part in node.args if isinstance(part, sp.Basic)]
    return list(seen.values())
