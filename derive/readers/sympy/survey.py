"""One pass over SymPy expressions that finds what each of their symbols is: a size, an index or a value.

SymPy's own traversals visit a shared subexpression once for each use, so none of them is called here.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.tensor.array import ArrayComprehension

from derive.core.errors import DeriveError

_QUOTED = 40  # nodes; a message names a larger expression by its class alone
_SIZE_ARGUMENTS = (sp.MatrixSymbol, sp.Identity, sp.OneMatrix, sp.ZeroMatrix, sp.FunctionMatrix)


@dataclass(frozen=True)
class Use:
    """A scalar symbol in a position, or in a limit. In `x[i - 1, 0]` the `size` is that of x, and the `shift` is -1."""

    is_limit: bool = False
    size: Any = None
    shift: int | None = None  # None unless the position is the symbol plus a number


Uses: TypeAlias = frozenset[Use]


@dataclass(frozen=True)
class Sight:
    """What is known of one node. `loose` are the scalar symbols that are free in it, and `weight` counts its nodes."""

    node: Any
    loose: Mapping[Any, Uses]
    weight: int


class Survey:
    def __init__(self, roots: Iterable[Any], definitions: Mapping[Any, Any]) -> None:
        self.definitions = definitions
        self.sizes: dict[Any, None] = {}
        self.matrices: dict[Any, None] = {}
        self.functions: dict[Any, None] = {}
        self._sights: dict[int, Sight] = {}  # by identity: comparing equal expressions also walks them
        self.loose = _merged(self.sight(root).loose for root in roots)
        self.free_indices = []
        for symbol, uses in self.loose.items():
            if uses and all(use.is_limit for use in uses):
                self.sizes[symbol] = None
            elif uses and symbol not in self.sizes:
                self.free_indices.append(symbol)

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
        itself: dict[Any, Uses] = {node: frozenset()} if isinstance(node, sp.Symbol) else {}
        loose = _merged([itself, *_uses(node), *(part.loose for part in parts)])
        for variable in _binds(node):
            loose.pop(variable, None)
        if isinstance(node, _SIZE_ARGUMENTS):
            for size in node.shape:
                self.sizes |= dict.fromkeys(sp.ordered(size.free_symbols))
        if isinstance(node, sp.MatrixSymbol):
            self.matrices[node] = None
        elif isinstance(node, AppliedUndef):
            self.functions[node.func] = None
        return Sight(node, loose, 1 if is_symbol(node) else 1 + sum(part.weight for part in parts))


def is_symbol(node: Any) -> bool:
    return isinstance(node, sp.Symbol | sp.MatrixSymbol)


def _brief(node: Any) -> str:
    return str(node) if is_symbol(node) else f"{type(node).__name__}(...)"


def least_shift(uses: Uses) -> int:
    """What to add to a symbol so that its lowest position counts from 0: -1 for the i of `x[i] - x[i - 1]`."""
    return min((use.shift for use in uses if use.shift is not None), default=0)


def only_size(uses: Uses) -> Any:
    """The size of what a symbol indexes, if that is one size and the shift is the same throughout."""
    on_axes = [use for use in uses if use.size is not None]
    return on_axes[0].size if len(on_axes) == 1 and on_axes[0].shift is not None else None


def _merged(tables: Iterable[Mapping[Any, Uses]]) -> dict[Any, Uses]:
    merged: dict[Any, Uses] = {}
    for table in tables:
        for symbol, uses in table.items():
            merged[symbol] = merged.get(symbol, frozenset()) | uses
    return merged


def _binds(node: Any) -> tuple[Any, ...]:
    return (
        tuple(node.variables)
        if isinstance(node, sp.Sum | sp.Product | sp.Lambda | sp.Subs | ArrayComprehension)
        else ()
    )


def _uses(node: Any) -> Iterator[dict[Any, Uses]]:
    """Those that the node itself makes of symbols."""
    if isinstance(node, MatrixElement):
        yield from map(_in_position, node.indices, node.parent.shape)
    elif isinstance(node, sp.MatrixSlice):
        yield from map(_in_position, (node.rowslice[0], node.colslice[0]), node.parent.shape)
        for start, stop, _ in (node.rowslice, node.colslice):
            yield _each_symbol(stop - start, Use(is_limit=True))
    elif isinstance(node, sp.MatPow) and node.shape != (1, 1):
        yield _each_symbol(node.exp, Use(is_limit=True))
    elif isinstance(node, sp.KroneckerDelta):
        yield from (_each_symbol(place, Use()) for place in node.args[:2])
    elif isinstance(node, sp.Sum | sp.Product | ArrayComprehension):
        for _, first, last in node.limits:
            yield _each_symbol(sp.Tuple(first, last), Use(is_limit=True))


def _in_position(place: Any, size: Any) -> dict[Any, Uses]:
    shift, rest = place.as_coeff_Add()
    return _each_symbol(place, Use(size=sp.S(size), shift=int(shift) if rest.is_Symbol else None))


def _each_symbol(node: Any, use: Use) -> dict[Any, Uses]:
    return dict.fromkeys(sp.ordered(node.free_symbols), frozenset({use}))
