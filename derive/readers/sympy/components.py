"""SymPy's notation by components: entries, rows and columns, sums, deltas and matrices given by a formula."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import sympy as sp

from derive import ops
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import All, Build, Compare, Delta, Entry, Expr, Index, Sum, wrap
from derive.core.positions import range_of
from derive.core.sizes import ONE, Size
from derive.core.walk import replace
from derive.readers.builder import indexing
from derive.readers.builder.index_scope import IndexScope
from derive.readers.builder.values import Value
from derive.readers.sympy.scope import ScopedReader

_LETTERS = "ijklpq"


class ComponentReader(ScopedReader):
    def _MatrixElement(self, node: Any) -> Expr:
        return self._entry(node.parent, node.indices)

    def _MatrixSlice(self, node: Any) -> Expr:
        places = []
        for (start, stop, step), size in zip((node.rowslice, node.colslice), node.parent.shape, strict=True):
            if (start, stop, step) != (0, size, 1) and stop - start != 1:
                raise DeriveError(f"a MatrixSlice has to be one row or one column, unlike {self.survey.quote(node)}")
            places.append(start if stop - start == 1 else None)
        entry = self._entry(node.parent, places)
        return entry.T if places[0] is not None and places[1] is None else entry

    def _entry(self, parent: Any, places: Sequence[Any]) -> Expr:
        """The entry, or where a place is None, the row or column as a vector."""
        matrix, positions = self.read(parent), []
        for place, size in zip(places, matrix.shape, strict=True):
            position = All() if place is None else self._position(place, size)
            if size != ONE:
                positions.append(position)
            elif position not in (ops.ZERO, All()) and range_of(position) != ONE:
                raise ShapeError(f"{self.described(parent)}, so the index {place} is out of range; indices start at 0")
        entry = indexing.entry(IndexScope(), Value(matrix, self.survey.quote(parent)), positions)
        return entry.T if entry is matrix and matrix.shape[0] == ONE else entry

    def _position(self, place: Any, size: Size | None = None) -> Expr:
        if place.is_Integer and (place >= 0 or (size and size.fixed and -place <= size.fixed)):
            return wrap(int(place) % size.fixed if size and size.fixed and place < 0 else int(place))
        shift, symbol = place.as_coeff_Add()
        if self.is_index(place) and shift == self.shifts.get(symbol, 0):
            return self.scope[symbol]
        raise DeriveError(
            f"{place} cannot be an index: use a whole number from 0, or a symbol with one offset throughout"
        )

    def is_index(self, place: Any) -> bool:
        return isinstance(place, sp.Expr) and isinstance(self.scope.get(place.as_coeff_Add()[1]), Index)

    def positions(self, left: Any, right: Any) -> tuple[Expr, Expr]:
        """Two places that are compared. They may count from 1, or from anywhere, so long as both do."""
        index = left if self.is_index(left) else right
        shift, symbol = index.as_coeff_Add()
        offset = self.shifts.get(symbol, 0) - shift
        a, b = self._position(left + offset), self._position(right + offset)
        if isinstance(a, Index) and isinstance(b, Index) and a.size != b.size:
            raise ShapeError(f"{left} runs over {a.size}, but {right} runs over {b.size}")
        return a, b

    def _KroneckerDelta(self, node: Any) -> Expr:
        return Delta(*self.positions(*node.args[:2]))

    def _Sum(self, node: Any) -> Expr:
        return self._summed(node, node.limits)

    def _summed(self, node: Any, limits: Sequence[Any]) -> Expr:
        if not limits:
            return self.read(node.function)
        *inner, (variable, first, last) = limits
        axis = self.survey.sight(node.function).loose.get(variable)
        length, shift = (axis.size, axis.shift) if axis else (last - first + 1, -first)
        index = self._index(self.size(length), variable)
        bounds = [(">=", first + shift, sp.S.Zero), ("<=", last + shift, length - 1)]
        conditions = [self._bound(index, relation, end, node) for relation, end, whole in bounds if end != whole]
        with self.binding({variable: index}, {variable: shift}):
            body = self._summed(node, inner)
        if index.size == ONE and not conditions and index not in body.free:
            return body
        return Sum(index, body, reduce(Expr.__mul__, conditions) if conditions else None)

    def _bound(self, index: Index, relation: Any, end: Any, node: Any) -> Expr:
        """The condition that keeps a sum's index on one side of `end`."""
        shift, symbol = end.as_coeff_Add()
        if end.is_Integer and end >= 0 and (index.size.fixed is None or end < index.size.fixed):
            return Compare(relation, index, wrap(int(end)))
        other = self.scope.get(symbol)
        if isinstance(other, Index) and other.size == index.size:
            beyond = (shift - self.shifts.get(symbol, 0)) * (1 if relation == ">=" else -1)
            if beyond in (0, 1):
                return Compare(relation[0] if beyond else relation, index, other)
        raise DeriveError(
            f"the limits of {self.survey.quote(node)} don't fit an axis of size {index.size}, "
            f"whose indices run from 0 to {index.size} - 1"
        )

    def _FunctionMatrix(self, node: Any) -> Expr:
        return self._built(node.lamda.expr, dict(zip(node.lamda.variables, self.shape(node), strict=True)), {})

    def _ArrayComprehension(self, node: Any) -> Expr:
        sizes = {variable: self.size(last - first + 1) for variable, first, last in node.limits}
        return self._built(node.function, sizes, {variable: -first for variable, first, _ in node.limits})

    def _built(self, formula: Any, sizes: dict[Any, Size], shifts: dict[Any, Any]) -> Expr:
        indices: dict[Any, Index] = {}
        for variable, size in sizes.items():
            indices[variable] = self._index(size, variable, *indices.values())
        with self.binding(indices, shifts):
            return _array(list(indices.values()), self.scalar(formula))

    def by_entries(self, matrix: Expr, formula: Callable[[Expr], Expr]) -> Expr:
        """The matrix of `formula` at each entry of `matrix`."""
        indices: list[Index] = []
        for size in matrix.shape:
            indices.append(self._index(size, None, *indices))
        axes = tuple(index for index in indices if index.size != ONE)
        with self.binding({sp.Dummy(): index for index in indices}):  # so that no sum in the formula takes them
            return _array(indices, formula(Entry(matrix, axes) if axes else matrix))

    def _index(self, size: Size, variable: Any, *others: Index) -> Index:
        """An index that captures none in scope, under the caller's name if that is a plain one."""
        busy = {index.name for index in (*self.scope.values(), *others) if isinstance(index, Index)}
        own = [variable.name] if variable is not None and variable.name.isalpha() and variable.name.isascii() else []
        return Index(self.names.spare([*own, *_LETTERS], busy), size)


def _array(indices: Sequence[Index], entry: Expr) -> Expr:
    """The array of these entries. An axis of size 1 takes no index."""
    axes = tuple(index for index in indices if index.size != ONE)
    entry = replace(entry, {index: ops.ZERO for index in indices if index.size == ONE})
    array = Build(axes, entry) if axes else entry
    return array.T if len(indices) == 2 and indices[0].size == ONE else array
