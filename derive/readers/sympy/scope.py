"""What reading a SymPy expression rests on: the symbols' meanings, the bound variables, and one visit to each node."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from typing import Any

import sympy as sp

from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Dimension, Expr, Index, Named, Symbol, wrap
from derive.core.shapes import SCALAR, Shape, describe
from derive.core.sizes import Size
from derive.core.structure import Structure
from derive.readers.builder.size_arithmetic import size_of
from derive.readers.sympy.names import Names, display
from derive.readers.sympy.survey import Survey

_HINTS = {
    "BlockMatrix": "state the formula in terms of the blocks",
    "Indexed": "use the entries of a MatrixSymbol",
    "Product": "for positive factors write exp(Sum(log(...)))",
    "ImaginaryUnit": "every value is real",
}


class ScopedReader:
    def __init__(self, survey: Survey, properties: Mapping[Any, frozenset[str]]) -> None:
        self.survey, self.properties = survey, properties
        # Free indices go by their names, so that the caller's j is the j of a result's components.
        indices = survey.free_indices()
        ranges = {symbol.name: size for symbol, size in sorted(indices.items(), key=lambda pair: pair[1] is not None)}
        leaders = {symbol.name: symbol for symbol in indices}
        scalars = [symbol for symbol in survey.loose if symbol not in indices]
        self.names = Names([*survey.matrices, *scalars, *survey.functions, *leaders.values()])
        any_size = Size.of(self.names.spare("N"))
        self.scope: dict[Any, Expr] = {
            symbol: Index(
                self.names[leaders[symbol.name]], self.size(size) if (size := ranges[symbol.name]) else any_size
            )
            for symbol in indices
        }
        self.shifts: dict[Any, Any] = {symbol: axis.shift for symbol in indices if (axis := survey.loose[symbol])}
        self._read: dict[tuple[Any, ...], Expr] = {}

    def read(self, node: Any) -> Expr:
        context = [(self.scope[s], self.shifts.get(s)) for s in self.survey.sight(node).loose if s in self.scope]
        if (key := (id(node), *context)) not in self._read:
            methods = (getattr(self, f"_{kind.__name__}", None) for kind in _classes(node))
            if (method := next(filter(None, methods), None)) is None:
                raise self.refusal(node)
            self._read[key] = method(node)
        return self._read[key]

    def scalar(self, node: Any, user: Any = None) -> Expr:
        """Reads an operand of `user` that has to be a scalar or 1×1."""
        if (expr := self.read(node)).shape != SCALAR:
            raise ShapeError(
                f"{type(user or node).__name__} needs a scalar, but {self.described(node)}; "
                "to act on each entry, use applyfunc"
            )
        return expr

    def is_closed(self, node: Any) -> bool:
        """Whether the node holds no index or bound variable, so that it can be a definition."""
        return not self.survey.sight(node).loose.keys() & self.scope.keys()

    @contextmanager
    def binding(self, values: Mapping[Any, Expr], shifts: Mapping[Any, Any] | None = None) -> Iterator[None]:
        outer = self.scope, self.shifts
        self.scope = {**self.scope, **values}
        self.shifts = {**self.shifts, **dict.fromkeys(values, 0), **(shifts or {})}
        yield
        self.scope, self.shifts = outer

    def define(self, wish: str, body: Expr, original: Any = None) -> Named:
        """A definition of our own, under a name that the caller doesn't use."""
        return Named(self.names.fresh(wish, original), body)

    def size(self, size: Any) -> Size:
        size = sp.S(size)
        if size.is_Integer:
            return size_of(wrap(int(size)))
        if size.is_Symbol and size not in self.survey.definitions:
            return Size.of(self.names[size])
        if size.is_Mul:
            return reduce(Size.__mul__, map(self.size, size.args))
        if size.is_Pow and size.exp in range(2, 9):
            return reduce(Size.__mul__, [self.size(size.base)] * int(size.exp))
        raise DeriveError(f"{size} is not a size: use a symbol, a whole number from 1, or a product of those")

    def shape(self, node: Any) -> Shape:
        return tuple(map(self.size, node.shape)) if node.is_Matrix else SCALAR

    def described(self, node: Any) -> str:
        return f"{self.survey.quote(node)} is {describe(self.read(node).shape)}"

    def refusal(self, node: Any) -> DeriveError:
        kind, quoted = type(node).__name__, self.survey.quote(node)
        place = "" if quoted.startswith(f"{kind}(...") or quoted == kind else f", as in {quoted}"
        return DeriveError(f"SymPy's {kind} is not supported{place}" + (f"; {_HINTS[kind]}" if kind in _HINTS else ""))

    def _Symbol(self, node: Any) -> Expr:
        if node in self.scope:
            if isinstance(self.scope[node], Index):
                raise DeriveError(
                    f"{node} is an index: it can stand in brackets, in a KroneckerDelta, or in a comparison"
                )
            return self.scope[node]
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
