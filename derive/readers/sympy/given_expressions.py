"""SymPy expressions, with their `where=` definitions and `assume=` predicates, as a `Problem`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import count
from numbers import Integral, Real
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from derive import ops
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Compare, Derivative, Entry, Expr, Named, Symbol
from derive.core.problem import Problem, Statement, UnspecifiedFunction
from derive.core.shapes import is_row
from derive.core.sizes import Size
from derive.core.walk import definitions, nodes
from derive.readers.builder import builtins
from derive.readers.builder.index_scope import IndexScope
from derive.readers.builder.values import Value
from derive.readers.sympy.from_sympy import Reader, blocks
from derive.readers.sympy.indexed_bases import IndexedBases
from derive.readers.sympy.survey import Survey, is_symbol, least_shift

_STRUCTURES = {
    "symmetric": "symmetric",
    "positive_definite": "spd",
    "diagonal": "diagonal",
    "lower_triangular": "lower",
    "upper_triangular": "upper",
    "orthogonal": "orthogonal",
}
_SIGNS = {"positive": ">", "negative": "<", "nonnegative": ">=", "nonpositive": "<=", "nonzero": "!="}
_RELATIONS = {"gt": ">", "lt": "<", "ge": ">=", "le": "<=", "ne": "!="}
_ALWAYS = ("real", "real_elements", "finite")
_REPEATED, _LONG = 12, 200  # in nodes: a part gets a name if it stands twice and is this long, or is this long


class Statements:
    """The caller's expressions as trees, and the problem that holds them."""

    def __init__(self, given: Sequence[Any], where: Mapping[Any, Any] | None = None, assume: Any = None) -> None:
        given, defined = [_expression(value) for value in given], _definitions(where)
        self.bases = IndexedBases([*given, *defined.values()])
        self._given = given = [self.bases.as_matrices(value) for value in given]
        defined = {symbol: self.bases.as_matrices(value) for symbol, value in defined.items()}
        facts = list(_facts(assume))
        survey = Survey([*given, *(operand for _, operands in facts for operand in operands)], defined)
        properties, indices = _properties(facts, survey), IndexScope()
        self._reader = reader = Reader(survey, properties, indices)
        for predicate, operands in facts:
            if predicate in _RELATIONS.values() and all(map(reader.is_closed, operands)):
                indices.assume(next(self._assumed([(predicate, operands)])))
        if survey.free_indices:  # a first reading tells what they run over
            for value in given:
                reader.read(value)
            indices.settle(default=Size.of(reader.names.spare("N")))
            self._reader = reader = Reader(survey, properties, indices)
        self.names = reader.names
        expressions = [reader.read(value) for value in given]
        assumed = [*self._assumed(facts), *self._declared_signs()]
        short = self._with_names([*expressions, *assumed])
        self.expressions = [short[expr] for expr in expressions]
        self.assumptions = tuple(a.with_children(short[side] for side in a.children) for a in dict.fromkeys(assumed))

    def define(self, wish: str, body: Expr) -> Named:
        if body.free:
            raise DeriveError(f"the index {body.free[0].name} is not summed over; use a whole matrix, or a Sum")
        return self._reader.define(wish, body)

    @property
    def free_indices(self) -> dict[Expr, Any]:
        """Each in the caller's terms. The index of `x[j - 1, 0]` is j - 1."""
        survey, positions = self._reader.survey, self._reader.positions
        return {
            positions[symbol].indices[0]: symbol + least_shift(survey.loose[symbol]) for symbol in survey.free_indices
        }

    def derivative(self, kind: str, of: Expr) -> Expr:
        """That of the first expression by the others. By one entry, it has that entry's free indices."""
        given, variables = self._given[1:], self.expressions[1:]
        if all(map(is_symbol, given)):
            operands = [Value(of, "the expression"), *map(self._variable, given, variables)]
            return builtins.call(kind, operands, {}).expr
        if kind == "hessian":
            first = self._by_parts(of, given[0], is_gradient=True)
            return self._by_parts(first, given[-1], is_gradient=False)
        return self._by_parts(of, given[0], is_gradient=kind == "grad")

    def _by_parts(self, of: Expr, variable: Any, is_gradient: bool) -> Expr:
        """By one entry, or by each symbol of an explicit Matrix."""
        if not isinstance(variable, sp.MatrixBase):
            by = self._variable(variable, self._reader.read(variable))
            return builtins.call("diff", [Value(of, "the expression"), by], {}).expr
        if len(of.axes) > (0 if is_gradient else 1):
            raise ShapeError("a gradient is of a scalar, and a Jacobian of a vector")
        rows = variable.tolist() if is_gradient else [list(variable)]
        column = of.T if is_row(of.shape) else of
        return blocks([[self._by_parts(column, part, is_gradient) for part in row] for row in rows])

    def _variable(self, given: Any, expr: Expr) -> Value:
        whole = expr.base if isinstance(expr, Entry) else expr
        if not is_symbol(given.parent if isinstance(given, MatrixElement) else given) or not isinstance(
            whole, Symbol | Named
        ):
            raise DeriveError(
                f"cannot differentiate by {self._reader.survey.quote(given)}: use a MatrixSymbol or an entry of one, "
                "a Symbol that is not a size, a Matrix of those, or a symbol that where= defines"
            )
        return Value(expr, str(expr))

    def problem(self, title: str, *last: Statement) -> Problem:
        """The problem that ends in these statements. Its symbols are in alphabetical order."""
        roots = [*self.expressions, *self.assumptions, *(named for named in last if isinstance(named, Named))]
        symbols = sorted((n for n in nodes(*roots, enter=True) if isinstance(n, Symbol)), key=lambda s: s.name)
        functions = [UnspecifiedFunction(self.names[function]) for function in self._reader.survey.functions]
        statements = dict.fromkeys([*symbols, *functions, *definitions(*roots), *self.assumptions, *last])
        return Problem(title.lower(), title, tuple(statements))

    def _assumed(self, facts: Sequence[tuple[str, Any]]) -> Iterator[Any]:
        for predicate, operands in facts:
            sides = [self._reader.read(operand) for operand in operands]
            if predicate == "invertible":
                yield Compare("!=", ops.det(sides[0]), ops.ZERO)
            elif predicate in _SIGNS and not (predicate == "positive" and isinstance(sides[0], Symbol)):
                yield Compare(_SIGNS[predicate], sides[0], ops.ZERO)  # type: ignore[arg-type]
            elif predicate in _RELATIONS.values():
                yield Compare(predicate, *sides)  # type: ignore[arg-type]

    def _declared_signs(self) -> Iterator[Any]:
        """What `Symbol("t", nonnegative=True)` and its kin declare."""
        for original in self._reader.survey.loose:
            if not self._reader.is_bound(original) and original not in self._reader.survey.sizes:
                sign = next((word for word in _SIGNS if getattr(original, f"is_{word}")), None)
                yield from self._assumed([(sign, [original])] if sign else [])

    def _with_names(self, roots: Sequence[Expr]) -> dict[Expr, Expr]:
        """What each node becomes once long and shared parts are definitions. Written out, they may be exponential."""
        every = list(nodes(*roots, enter=True))
        uses = Counter(child for node in every for child in node.children)
        bodies = {node.body for node in every if isinstance(node, Named)}
        new: dict[Expr, Expr] = {}
        length: dict[Expr, int] = {}
        numbers = count(1)
        for node in every:
            if isinstance(node, Named):
                new[node], length[node] = Named(node.name, new[node.body], node.display), 1
                continue
            new[node] = node.with_children(new[child] for child in node.children)
            length[node] = 1 + sum(length[child] for child in node.children)
            too_long = length[node] >= (_REPEATED if uses[node] > 1 else _LONG)
            if too_long and uses[node] and not node.free and node not in bodies and not isinstance(node, Derivative):
                wish = f"{'U' if len(node.axes) > 1 else 'u'}{next(numbers)}"
                new[node], length[node] = self.define(wish, new[node]), 1
        return new


def _expression(value: Any) -> Any:
    """The value as a SymPy object. Text is never converted, because SymPy would run it as code."""
    if isinstance(value, sp.MatrixBase):
        return value.as_immutable()
    if isinstance(value, sp.Basic):
        return value
    if isinstance(value, Real) and not isinstance(value, bool):
        if isinstance(value, Integral | Fraction):
            return sp.Rational(int(value.numerator), int(value.denominator))
        return sp.Float(float(value))
    hint = "; derive.parse reads text" if isinstance(value, str) else ""
    raise DeriveError(f"a SymPy expression is needed, not a value of type {type(value).__name__}{hint}")


def _definitions(where: Mapping[Any, Any] | None) -> dict[Any, Any]:
    if where is not None and not (isinstance(where, Mapping) and all(map(is_symbol, where))):
        raise DeriveError("where= takes a dict from symbols to their definitions, as in where={r: y - X*w}")
    return {symbol: _expression(value) for symbol, value in (where or {}).items()}


def _facts(assume: Any) -> Iterator[tuple[str, Any]]:
    """Each predicate's name, or each inequality's sign, with its operands."""
    if isinstance(assume, list | tuple | sp.And):
        for part in assume.args if isinstance(assume, sp.And) else assume:
            yield from _facts(part)
    elif isinstance(assume, sp.Rel) and assume.rel_op != "==":
        yield assume.rel_op, assume.args
    elif isinstance(assume, sp.AppliedPredicate) and (name := str(assume.function.name)) in _RELATIONS:
        yield _RELATIONS[name], assume.arguments
    elif isinstance(assume, sp.AppliedPredicate) and name in (*_STRUCTURES, *_SIGNS, *_ALWAYS, "invertible"):
        yield name, assume.arguments
    elif assume is not None and assume is not True and assume is not sp.true:
        known = ", ".join(f"Q.{name}" for name in (*_STRUCTURES, "invertible", *_SIGNS))
        raise DeriveError(f"assume= cannot use {assume!r}; it takes inequalities and {known}, joined by &")


def _properties(facts: Sequence[tuple[str, Any]], survey: Survey) -> dict[Any, frozenset[str]]:
    words = {symbol: {"positive"} for symbol in survey.loose if symbol.is_positive}
    for predicate, (subject, *_) in facts:
        if predicate in _STRUCTURES:
            if not isinstance(subject, sp.MatrixSymbol) or subject in survey.definitions:
                raise DeriveError(f"Q.{predicate} needs a MatrixSymbol with no definition, not {survey.quote(subject)}")
            if subject.rows != subject.cols and predicate != "orthogonal":
                raise ShapeError(f"Q.{predicate} needs a square matrix, but {subject} is {subject.rows}×{subject.cols}")
        if predicate in _STRUCTURES or (predicate == "positive" and is_symbol(subject)):
            words.setdefault(subject, set()).add(_STRUCTURES.get(predicate, predicate))
    return {symbol: _combined(symbol, found) for symbol, found in words.items()}


def _combined(symbol: Any, words: set[str]) -> frozenset[str]:
    """One structure, and perhaps "positive", that say what all the words do."""
    if "orthogonal" in words and len(words) > 1:
        raise DeriveError(f"Q.orthogonal({symbol}) cannot be combined with another property of {symbol}")
    halves = {"symmetric" if word == "spd" else word for word in words} - {"positive"}
    if "diagonal" in words or len(halves) > 1:
        return frozenset({"diagonal", "positive"} if words & {"spd", "positive"} else {"diagonal"})
    return frozenset(words - {"symmetric"} if "spd" in words else words)
