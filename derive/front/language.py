"""`.derive` text to a `Problem`, a statement at a time."""

from __future__ import annotations

import inspect
from pathlib import PurePath
from typing import Any

from lark import Token

from derive.core import functions as fn
from derive.core import limits
from derive.core.errors import DeriveError, Place, ShapeError
from derive.core.expr import Build, Compare, Derivative, Dimension, Expr, Index, Mul, Named, Symbol, zeros
from derive.core.problem import Claim, Objective, Problem, Prose, Statement, UnspecifiedFunction
from derive.core.shapes import ONE, SCALAR, Size, is_square
from derive.core.walk import nodes
from derive.front import builtins
from derive.front.expressions import Meaning, Reader, UserFunction, unquote
from derive.front.operations import Value
from derive.front.syntax import Source, Syntax, parse

_TYPES = {"scalar": "", "vector": "(n)", "matrix": "(m, n)", "labels": "(N, K)", "function": ""}
_STRUCTURES = ("symmetric", "spd", "diagonal", "lower", "upper", "orthogonal")
_PROPERTIES = {
    "matrix": (*_STRUCTURES, "positive", "simplex"),
    "vector": ("positive", "simplex"),
    "scalar": ("positive",),
}


def read_problem(text: str, file: str = "<text>") -> Problem:
    builder = ProblemBuilder()
    builder.read(text, file)
    if all(isinstance(statement, Prose) for statement in builder.statements):
        raise DeriveError(
            "the problem is empty: declare a symbol, as in x: vector(n), and state a formula", Place(file)
        )
    return builder.problem(PurePath(file).stem.strip("<>"))


class ProblemBuilder:
    """Gathers statements, from one text or from several in turn."""

    def __init__(self) -> None:
        self.scope: dict[str, Meaning] = {}
        self.statements: list[Statement] = []
        self.title = ""
        self._orders: dict[Expr, int] = {}
        self._source = Source("", "")

    def problem(self, name: str) -> Problem:
        return Problem(name, self.title or name.replace("_", " "), tuple(self.statements))

    def read(self, text: str, file: str) -> None:
        self._source = Source(text, file)
        for statement in parse(self._source):
            with self._reader().at(statement):
                getattr(self, f"_{statement.data}")(statement, *statement.children)

    def _reader(self, *free: str, open: bool = False) -> Reader:
        return Reader(self._source, self.scope, free, open)

    def _value(self, node: Syntax, reader: Reader | None = None) -> Value:
        reader = reader or self._reader()
        value = reader.settled(lambda: reader.read(node))
        self._limit_order(value.expr)
        return value

    def _limit_order(self, expr: Expr) -> None:
        for node in nodes(expr, enter=lambda name: name not in self._orders):
            parts = (node.body,) if isinstance(node, Named) else node.children
            self._orders[node] = isinstance(node, Derivative) + max((self._orders[part] for part in parts), default=0)
        if self._orders[expr] > limits.DERIVATIVE_ORDER:
            raise DeriveError(f"this derivative's order is too large: the limit is {limits.DERIVATIVE_ORDER}")

    def _bind(self, name: Token, meaning: Meaning, statement: Statement | None = None) -> None:
        if (known := self.scope.get(name)) is not None:
            is_size = isinstance(known, Value) and isinstance(known.expr, Dimension)
            what = "the name of a size" if is_size else "defined or declared, and a name has one meaning"
            raise DeriveError(f"{name} is already {what}; choose another name", self._source.place(name))
        self.scope[str(name)] = meaning
        if statement is not None:
            self.statements.append(statement)

    def _prose(self, _: Syntax, token: Token) -> None:
        text = inspect.cleandoc(unquote(token)).strip()
        if not self.statements and not self.title:
            self.title, __, text = map(str.strip, text.partition("\n"))
        if text:
            self.statements.append(Prose(text))

    def _declaration(self, _: Syntax, *parts: Any) -> None:
        *targets, written = parts
        with self._reader().at(written):
            kind, properties, sizes = self._type(*written.children)
        for target in targets:
            name, display = target.children
            if kind == "function":
                function = UnspecifiedFunction(str(name))
                self._bind(name, function, function)
                continue
            shape = (sizes[0], ONE) if kind == "labels" else (*sizes, ONE, ONE)[:2]
            symbol = Symbol(
                str(name), shape, properties, sizes[1] if kind == "labels" else None, display and unquote(display)
            )
            self._bind(name, Value(symbol), symbol)

    def _type(self, *parts: Any) -> tuple[str, frozenset[str], list[Size]]:
        *properties, kind = map(str, parts[:-1])
        if kind not in _TYPES:
            raise DeriveError(
                f"{kind} is not a type; the types are {', '.join(name + rest for name, rest in _TYPES.items())}"
            )
        sizes = [self._size(node) for node in parts[-1].children] if parts[-1] else []
        if len(sizes) != _TYPES[kind].count(",") + bool(_TYPES[kind]):
            raise DeriveError(
                f"write {kind}{_TYPES[kind]}, with {('no size', 'one size', 'two sizes')[_TYPES[kind].count(',') + bool(_TYPES[kind])]}"
            )
        for word in properties:
            if word not in _PROPERTIES.get(kind, ()):
                raise DeriveError(
                    f"{word} is not a property of a {kind}; it may be {', '.join(_PROPERTIES.get(kind, ['nothing']))}"
                )
            if word in _STRUCTURES[:-1] and not is_square(tuple(sizes)):
                raise ShapeError(f"a {word} matrix must be square, not matrix({sizes[0]}, {sizes[1]})")
        structures = {*properties} - {"positive"} - ({"symmetric"} if "spd" in properties else set())
        if len(structures) > 1 or {"positive", "orthogonal"} <= {*properties}:
            raise DeriveError(
                f"{' and '.join(properties)} cannot be combined; give one structure, and positive if it applies"
            )
        if "orthogonal" in properties and not sizes[0].names + sizes[1].names and sizes[0] < sizes[1]:
            raise ShapeError(
                "an orthogonal matrix has orthonormal columns, so it needs at least as many rows as columns"
            )
        return kind, frozenset(properties), sizes

    def _size(self, node: Syntax) -> Size:
        if node.data == "name" and node.children[0] not in self.scope:
            name = str(node.children[0])
            self.scope[name] = Value(Dimension(Size.of(name)))
        if node.data not in ("name", "number"):
            raise DeriveError("a size is a name or a whole number", self._source.place(node))
        return builtins.size_of(self._value(node).expr)

    def _definition(self, _: Syntax, target: Any, body: Syntax) -> None:
        self._define(*target.children, self._value(body))

    def _component_definition(self, _: Syntax, name: Token, indices: Any, display: Token | None, body: Syntax) -> None:
        reader = self._reader(*self._distinct(indices))
        for token in indices.children:
            if isinstance(known := self.scope.get(token), Value) and isinstance(known.expr, Dimension):
                raise DeriveError(
                    f"{token} is a size, so it cannot be an index; use another letter", self._source.place(token)
                )
        expr = self._value(body, reader).expr
        for token in indices.children:
            if reader.free[token] is None:
                raise DeriveError(f"nothing on the right tells what {token} runs over", self._source.place(token))
        self._define(
            name, display, Value(Build(tuple(Index(i, size) for i, size in reader.free.items() if size), expr))
        )

    def _define(self, name: Token, display: Token | None, value: Value) -> None:
        named = Named(str(name), value.expr, unquote(display) if display else None, value.column)
        self._bind(name, Value(named, column=value.column), named)

    def _function_definition(self, _: Syntax, name: Token, parameters: Syntax, body: Syntax) -> None:
        used = {str(token): self.scope[token] for token in body.scan_values(lambda token: token in self.scope)}
        self._bind(name, UserFunction(self._distinct(parameters), body, used))

    def _distinct(self, names: Syntax) -> tuple[str, ...]:
        found = tuple(map(str, names.children))
        if len(set(found)) < len(found):
            raise DeriveError("a name stands twice in this list", self._source.place(names))
        return found

    def _assumption(self, _: Syntax, node: Syntax) -> None:
        expr = self._value(node).expr
        for part in expr.factors if isinstance(expr, Mul) else [expr]:
            if not isinstance(part, Compare) or part.relation == "==":
                raise DeriveError("assume takes an inequality, as in assume m >= n or assume x > 0")
            self.statements.append(part)

    def _objective(self, _: Syntax, sense: Token, written: Syntax, names: Any) -> None:
        if any(isinstance(statement, Objective) for statement in self.statements):
            raise DeriveError("a problem has one objective; use grad(...) for the gradients of another")
        loss = self._value(written)
        if not isinstance(loss.expr, Named):
            raise DeriveError(
                f"name the objective first: L = ..., then {sense} L over ...", self._source.place(written)
            )
        if loss.expr.shape != SCALAR:
            raise ShapeError(f"an objective is a scalar, but {loss}", self._source.place(written))
        self._distinct(names)
        parameters = []
        for token in names.children:
            with self._reader().at(token):
                meaning = self.scope.get(token)
                if not isinstance(meaning, Value) or not isinstance(meaning.expr, Symbol):
                    raise DeriveError(f"{token} is not a declared symbol, so it cannot be a parameter")
                builtins.variable(loss.expr, meaning)
                parameters.append(meaning.expr)
        self.statements.append(
            Objective("minimize" if sense.startswith("min") else "maximize", loss.expr, tuple(parameters))
        )

    def _claim(self, statement: Syntax, chain: Any, label: Token | None) -> None:
        while chain.data == "group":
            chain = chain.children[0]
        if (
            chain.data == "tuple"
            and len(parts := [part for part in chain.children if part]) == 2
            and parts[1].data == "string"
        ):
            chain, label = parts[0], parts[1].children[0]
        if chain.data != "comparison" or any(sign != "==" for sign in chain.children[1::2]):
            raise DeriveError("a claim is a chain of equalities, as in assert a == b")
        reader = self._reader(open=True)
        sides = reader.settled(lambda: [reader.read(side).expr for side in chain.children[::2]])
        for side in sides:
            self._limit_order(side)
        signs = tuple(map(self._source.place, chain.children[1::2]))
        self.statements.append(
            Claim(shape_zeros(sides), self._source.place(statement), signs, unquote(label) if label else "")
        )


def shape_zeros(sides: list[Expr]) -> tuple[Expr, ...]:
    """The sides of a claim, with a bare 0 made the zero of the others' shape."""
    shape = next((side.shape for side in sides if side is not fn.ZERO), SCALAR)
    return tuple(zeros(shape) if side is fn.ZERO and shape != SCALAR else side for side in sides)
