"""One pass over SymPy expressions that finds what each of their symbols is: a size, an index or a value.

SymPy's own traversals visit a shared subexpression once for each use, so none of them is called here.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.tensor.array import ArrayComprehension

from derive.core.errors import DeriveError

_QUOTED = 40  # nodes; a message names a larger expression by its class alone
_SIZE_ARGUMENTS = (sp.MatrixSymbol, sp.Identity, sp.OneMatrix, sp.ZeroMatrix, sp.FunctionMatrix)


@dataclass(frozen=True)
class Axis:
    """The use of a symbol as an index: the symbol plus `shift` runs from 0 to `size` − 1."""

    size: Any
    shift: Any


@dataclass(frozen=True)
class Sight:
    """What is known of one node. `loose` are the scalar symbols that are free in it, with the axes that they index."""

    node: Any
    loose: Mapping[Any, Axis | None]
    weight: int


class Survey:
    def __init__(self, roots: Iterable[Any], definitions: Mapping[Any, Any]) -> None:
        self.definitions = definitions
        self.sizes: dict[Any, None] = {}
        self.matrices: dict[Any, None] = {}
        self.functions: dict[Any, None] = {}
        self._sights: dict[int, Sight] = {}  # by identity: comparing equal expressions also walks them
        self._deltas: list[Any] = []
        self._ranges: dict[Any, Any] = {}
        self.loose = _merged(self.sight(root).loose for root in roots)

    def free_indices(self) -> dict[Any, Any]:
        """Each index that nothing sums over, and its size: None where it stands only in deltas that don't tell."""
        found = {symbol: axis.size for symbol, axis in self.loose.items() if axis}
        ranges = self._ranges | found
        for delta in [*self._deltas, *reversed(self._deltas)]:
            pair = [place for place in delta.args[:2] if place.is_Symbol]
            size = next(filter(None, map(ranges.get, pair)), None)
            for symbol in pair:
                ranges[symbol] = ranges.get(symbol) or size
                if symbol in self.loose:
                    found[symbol] = ranges[symbol]
        return {symbol: size for symbol, size in found.items() if symbol not in self.sizes}

    def sight(self, root: Any) -> Sight:
        entered: set[int] = set()
        stack = [(root, False)]
        while stack:
            node, ready = stack.pop()
            if id(node) in self._sights:
                continue
            if ready:
                self._sights[id(node)] = self._look(node)
            elif id(node) in entered:
                raise DeriveError(f"the definitions in where= go round in a circle through {_brief(node)}")
            else:
                entered.add(id(node))
                stack += [(node, True), *((part, False) for part in reversed(self._parts(node)))]
        return self._sights[id(root)]

    def quote(self, node: Any) -> str:
        return _brief(node) if self.sight(node).weight > _QUOTED else " ".join(str(node).split())

    def _parts(self, node: Any) -> tuple[Any, ...]:
        if not is_symbol(node):
            return tuple(part for part in node.args if isinstance(part, sp.Basic))
        return (*node.args[1:], *([self.definitions[node]] if node in self.definitions else []))

    def _look(self, node: Any) -> Sight:
        parts = [self._sights[id(part)] for part in self._parts(node)]
        loose = _merged(
            [{node: None} if isinstance(node, sp.Symbol) else {}, _indexed(node), *(p.loose for p in parts)]
        )
        for size in _sizes(node, loose):
            self.sizes |= dict.fromkeys(sp.ordered(size.free_symbols))
        for variable in _binds(node):
            if axis := loose.pop(variable, None):
                self._ranges[variable] = axis.size
        if isinstance(node, sp.KroneckerDelta):
            self._deltas.append(node)
        elif isinstance(node, sp.MatrixSymbol):
            self.matrices[node] = None
        elif isinstance(node, AppliedUndef):
            self.functions[node.func] = None
        return Sight(node, loose, 1 if is_symbol(node) else 1 + sum(part.weight for part in parts))


def is_symbol(node: Any) -> bool:
    return isinstance(node, sp.Symbol | sp.MatrixSymbol)


def _brief(node: Any) -> str:
    return str(node) if is_symbol(node) else f"{type(node).__name__}(...)"


def _merged(tables: Iterable[Mapping[Any, Axis | None]]) -> dict[Any, Axis | None]:
    merged: dict[Any, Axis | None] = {}
    for table in tables:
        for symbol, axis in table.items():
            merged[symbol] = merged.get(symbol) or axis
    return merged


def _binds(node: Any) -> tuple[Any, ...]:
    return tuple(node.variables) if isinstance(node, sp.Sum | sp.Lambda | sp.Subs | ArrayComprehension) else ()


def _sizes(node: Any, loose: Mapping[Any, Axis | None]) -> Iterator[Any]:
    if isinstance(node, _SIZE_ARGUMENTS):
        yield from node.shape
    elif isinstance(node, sp.Sum | ArrayComprehension):
        yield from (last - first for variable, first, last in node.limits if not loose.get(variable))


def _indexed(node: Any) -> dict[Any, Axis | None]:
    if isinstance(node, MatrixElement):
        places = zip(node.indices, node.parent.shape, strict=True)
    elif isinstance(node, sp.MatrixSlice):
        places = zip((node.rowslice[0], node.colslice[0]), node.parent.shape, strict=True)
    else:
        return {}
    split = [(*place.as_coeff_Add(), sp.S(size)) for place, size in places]
    return {symbol: Axis(size, shift) for shift, symbol, size in split if symbol.is_Symbol}
