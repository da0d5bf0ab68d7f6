"""What reading a SymPy expression rests on: the symbols' meanings, the bound variables, and one visit to each node."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sympy as sp

from derive.core import limits
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Add, Dimension, Expr, Mul, Named, Symbol, wrap
from derive.core.positions import Affine
from derive.core.shapes import SCALAR, Shape, describe
from derive.core.sizes import Size
from derive.core.structure import Structure
from derive.readers.builder.index_scope import IndexScope
from derive.readers.builder.size_arithmetic import affine_of, size_of
from derive.readers.sympy.survey import Survey, least_shift
from derive.readers.sympy.symbol_names import Names, display

_HINTS = {
    "ImaginaryUnit": "every value is real",
}


class Visitor:
    """`read` calls the method `_Name` for a node of SymPy's class `Name`, once for each meaning of its variables."""

    def __init__(self, survey: Survey, properties: Mapping[Any, frozenset[str]], indices: IndexScope) -> None:
        self.survey, self.properties, self.indices = survey, properties, indices
        # Free indices go by their names, so that the caller's j is the j of a result's components.
        by_name = {symbol.name: symbol for symbol in survey.free_indices}
        scalars = [symbol for symbol in survey.loose if symbol not in survey.free_indices]
        self.names = Names([*survey.matrices, *scalars, *survey.functions, *by_name.values()])
        self.values: dict[Any, Expr] = {}  # of the variables that a Lambda or a Subs binds
        self.positions: dict[Any, Affine] = {}  # of the indices, free or bound
        for symbol in survey.free_indices:
            index = indices.free.index(self.names[by_name[symbol.name]])
            self.positions[symbol] = Affine.of(index) - least_shift(survey.loose[symbol])
        self._read: dict[tuple[Any, ...], Expr] = {}

    def read(self, node: Any) -> Expr:
        bound = [symbol for symbol in self.survey.sight(node).loose if self.is_bound(symbol)]
        meanings = [self.values.get(symbol) or self.positions[symbol] for symbol in bound]
        key = (id(node), *meanings, self.indices.facts if bound else ())
        if key not in self._read:
            self._read[key] = self._method(node)(node)
        return self._read[key]

    def _method(self, node: Any) -> Callable[[Any], Expr]:
        for kind in _classes(node):
            method: Callable[[Any], Expr] | None = getattr(self, f"_{kind.__name__}", None)
            if method:
                return method
        raise self.refusal(node)

    def scalar(self, node: Any, user: Any = None) -> Expr:
        """Reads an operand of `user` that has to be a scalar or 1×1."""
        if (expr := self.read(node)).shape != SCALAR:
            raise ShapeError(
                f"{type(user or node).__name__} needs a scalar, but {self.described(node)}; "
                "to act on each entry, use applyfunc"
            )
        return expr

    def is_bound(self, symbol: Any) -> bool:
        return symbol in self.values or symbol in self.positions

    def is_closed(self, node: Any) -> bool:
        """Whether the node holds no index or bound variable, so that it can be a definition."""
        return not any(map(self.is_bound, self.survey.sight(node).loose))

    @contextmanager
    def binding(self, values: Mapping[Any, Expr], positions: Mapping[Any, Affine]) -> Iterator[None]:
        outer = self.values, self.positions
        self.values = {symbol: value for symbol, value in self.values.items() if symbol not in positions} | {**values}
        self.positions = {symbol: at for symbol, at in self.positions.items() if symbol not in values} | {**positions}
        yield
        self.values, self.positions = outer

    def define(self, wish: str, body: Expr, original: Any = None) -> Named:
        """A definition of our own, under a name that the caller doesn't use."""
        return Named(self.names.fresh(wish, original), body)

    def size(self, size: Any) -> Size:
        return size_of(self.affine(sp.S(size)).expr)

    def affine(self, node: Any) -> Affine:
        """A size or a position."""
        written = self._arithmetic(node)
        position = affine_of(written) if written else None
        if position is None:
            raise DeriveError(
                f"{self.survey.quote(node)} is not a size or an index: those are sums of whole numbers, "
                "products of sizes, and multiples of indices"
            )
        return position

    def _arithmetic(self, node: Any) -> Expr | None:
        if node.is_Integer:
            return wrap(int(node))
        if node in self.positions:
            return self.positions[node].expr
        if node in self.survey.sizes and node not in self.survey.definitions and node not in self.values:
            return Dimension(Size.of(self.names[node]))
        is_power = node.is_Pow and node.exp in range(2, limits.AXES + 1)
        if not (node.is_Add or node.is_Mul or is_power):
            return None
        operands = [node.base] * int(node.exp) if is_power else node.args
        parts = [self.affine(operand).expr for operand in operands]
        return Add(tuple(parts)) if node.is_Add else Mul(tuple(parts))

    def shape(self, node: Any) -> Shape:
        return tuple(map(self.size, node.shape)) if node.is_Matrix else SCALAR

    def described(self, node: Any) -> str:
        return f"{self.survey.quote(node)} is {describe(self.read(node).shape)}"

    def refusal(self, node: Any) -> DeriveError:
        kind, quoted = type(node).__name__, self.survey.quote(node)
        place = "" if quoted.startswith(f"{kind}(...") or quoted == kind else f", as in {quoted}"
        return DeriveError(f"SymPy's {kind} is not supported{place}" + (f"; {_HINTS[kind]}" if kind in _HINTS else ""))

    def _Symbol(self, node: Any) -> Expr:
        if node in self.positions:
            return self.positions[node].expr
        if node in self.values:
            return self.values[node]
        if node in self.survey.sizes:
            return Dimension(self.size(node))
        if node.is_extended_real is False or node.is_finite is False:
            raise DeriveError(f"{node} is declared not to be a real number, and only real values are supported")
        return self._MatrixSymbol(node)

    def _MatrixSymbol(self, node: Any) -> Expr:
        name, shape = self.names[node], self.shape(node)
        if node not in self.survey.definitions:
            return Symbol(name, shape, Structure.of(self.properties.get(node, ())), None, display(node.name))
        body = self.read(value := self.survey.definitions[node])
        if body.shape != shape:
            raise ShapeError(f"{node} is {describe(shape)}, but its definition {self.described(value)}")
        return Named(name, body, display(node.name)) if self.is_closed(value) else body


def _classes(node: Any) -> list[type]:
    """The node's class and its bases. A class of the caller's may be called anything, so SymPy's alone count."""
    return [kind for kind in type(node).__mro__ if (kind.__module__ or "").startswith(("sympy.", "derive."))]
