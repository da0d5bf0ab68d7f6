"""The checker's own chain rule. It leaves only local derivatives: of one formula, by one name that stands in it.

A question is a whole derivative of a defined name. Its answer is a new name, for what an earlier step has
established or else for the chain rule's sum over the neighbouring questions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace as with_fields
from itertools import count

from derive.core import functions as fn
from derive.core.expr import (
    Add,
    All,
    Build,
    Derivative,
    Entry,
    Expr,
    Index,
    Named,
    Subs,
    Symbol,
    eye,
    grad,
    jacobian,
    zeros,
)
from derive.core.shapes import SCALAR, Shape, Size
from derive.core.walk import inputs, nodes, replace

Variable = Symbol | Named


class ChainRule:
    def __init__(self, value: Callable[[Expr], Expr]) -> None:
        """`value` gives any expression in the terms that answers are to use."""
        self._value = value
        self._answers: dict[tuple[object, ...], Expr] = {}
        self._users: dict[Named, dict[Expr, list[Named]]] = {}
        self._held: dict[tuple[Expr, Variable], Named] = {}
        self._aliases: set[Expr] = set()
        self._plain: dict[Expr, bool] = {}
        self._serial = count()

    def establish(self, left: Expr, right: Expr) -> None:
        """Takes note that `left == right`, if that tells a whole derivative."""
        if not isinstance(left, Derivative):
            return
        question, positions = _as_question(left)
        indices = [position for position in positions if isinstance(position, Index)]
        sizes = tuple(index.size for index in dict.fromkeys(indices))
        if question.free or not {*right.free} <= {*indices} or (positions and sizes != question.axes):
            return
        whole = self._value(right)
        self._answers[self._key(question)] = self._named(
            _shaped(Build(tuple(indices), whole), question.shape) if indices else whole
        )

    def expanded(self, derivative: Derivative) -> Expr | None:
        """The derivative in terms of answers, or None if it is local already or has to stay as it is."""
        if derivative.by in self._aliases:
            return None
        question, positions = _as_question(derivative)
        if isinstance(derivative.variable, Symbol) and not self._is_plain(question.of):
            # By a symbol, equal functions have equal derivatives. By a name, it matters where that name is used.
            question = with_fields(question, of=self._value(question.of))
            derivative = with_fields(derivative, of=self._value(derivative.of))
        if not self._is_plain(question.of):
            return None
        if not question.free:
            answer = self._answer(question)
            return _shaped(Entry(answer, tuple(map(self._value, positions))), derivative.shape) if positions else answer
        return (
            self._forward(derivative, derivative.of)
            if derivative.kind in ("diff", "jvp") and not (derivative.along and derivative.along.free)
            else None
        )

    def _is_plain(self, expr: Expr) -> bool:
        """Whether nothing in it, or in its definitions, reaches through names as `subs` and derivatives do."""
        for node in nodes(expr, enter=lambda name: name not in self._plain):
            if node not in self._plain:
                reaches = isinstance(node, Subs) or (isinstance(node, Derivative) and node.by not in self._aliases)
                parts = (node.body,) if isinstance(node, Named) else node.children
                self._plain[node] = not reaches and all(self._plain[part] for part in parts)
        return self._plain[expr]

    def _key(self, question: Derivative) -> tuple[object, ...]:
        of = self._value(question.of) if isinstance(question.by, Symbol) else question.of
        return question.kind, of, question.by, question.along and self._value(question.along)

    def _named(self, value: Expr) -> Expr:
        return value if isinstance(value, Named) else self._value(Named(f"answer {next(self._serial)}", value))

    def _answer(self, question: Derivative) -> Expr:
        todo = [question]
        while (key := self._key(question)) not in self._answers:
            if waiting := [other for other in self._neighbours(todo[-1]) if self._key(other) not in self._answers]:
                todo.append(waiting[0])
            else:
                ready = todo.pop()
                self._answers[self._key(ready)] = self._named(self._sum(ready))
        return self._answers[key]

    def _neighbours(self, question: Derivative) -> list[Derivative]:
        if question.kind in ("grad", "vjp"):
            return [with_fields(question, by=user) for user in self._users_of(question) if user is not question.of]
        sources = _sources(_formula(question), question.variable)
        return [_whole(question, source) for source in sources if source is not question.by]

    def _users_of(self, question: Derivative) -> list[Named]:
        """The definitions on the way up to what is differentiated in which the variable stands."""
        top = question.of
        if top not in self._users:
            users = self._users[top] = {}
            for node in nodes(top, enter=True):
                if node is top or isinstance(node, Named):
                    for used in inputs(node.body if isinstance(node, Named) else node):
                        users.setdefault(used, []).append(node)
        return [user for user in self._users[top].get(question.by, []) if user is not question.by]

    def _sum(self, question: Derivative) -> Expr:
        if question.kind in ("grad", "vjp"):
            return self._backward(question)
        if question.kind == "jvp":
            return self._forward(question, _formula(question))
        sources = _sources(formula := _formula(question), question.variable)
        if sources == [question.by]:
            return self._local("jacobian", formula, question.variable, None)
        rows, columns = self._indices(question.of.axes), self._indices(question.by.axes)
        change = self._forward(Derivative("diff", question.of, _entry(question.by, columns)), formula)
        return _shaped(Build(rows + columns, _entry(change, rows)), question.shape) if columns else change

    def _backward(self, question: Derivative) -> Expr:
        """The gradient by a variable is the sum, over the formulas that use it, of their gradients pulled back."""
        terms = []
        along = question.along and self._value(question.along)
        if question.of is question.by:
            return self._local(question.kind, question.of, question.variable, along)
        for user in self._users_of(question):
            formula = user.body if isinstance(user, Named) else user
            if user is question.of:
                terms.append(self._local(question.kind, formula, question.variable, along))
            else:
                terms.append(
                    self._local("vjp", formula, question.variable, self._answer(with_fields(question, by=user)))
                )
        return _total(terms, question.shape)

    def _forward(self, derivative: Derivative, formula: Expr) -> Expr:
        """The change of a formula is the sum, over the names in it, of their changes pushed forward."""
        by, variable, terms = derivative.by, derivative.variable, []
        positions = tuple(map(self._value, by.indices)) if isinstance(by, Entry) else ()
        for source in _sources(formula, variable):
            if source is variable:
                along = derivative.along and self._value(derivative.along)
                terms.append(self._local(derivative.kind, formula, variable, along, positions))
            else:
                change = self._answer(_whole(derivative, source))
                if positions:
                    change = _shaped(Entry(change, (All(),) * len(source.axes) + positions), source.shape)
                terms.append(self._local("jvp", formula, source, change))
        return _total(terms, derivative.shape)

    def _local(
        self, kind: str, formula: Expr, variable: Variable, along: Expr | None, positions: Sequence[Expr] = ()
    ) -> Expr:
        """A derivative by the variable where it stands in the formula, with all other names held constant."""
        if (formula, variable) not in self._held:
            alias = self._held[formula, variable] = Named(
                f"{variable.name} {next(self._serial)}", self._value(variable)
            )
            self._aliases.add(alias)
        alias = self._held[formula, variable]
        names = {used: self._value(used) for used in inputs(formula)} | {variable: _projected(alias, variable)}
        return Derivative(kind, replace(formula, names), _entry(alias, positions), along)

    def _indices(self, sizes: Sequence[Size]) -> tuple[Index, ...]:
        return tuple(Index(f"i{next(self._serial)}'", size) for size in sizes)


def _as_question(derivative: Derivative) -> tuple[Derivative, tuple[Expr, ...]]:
    """The whole derivative that this one is part of, and the positions that pick it out."""
    of, by = derivative.of, derivative.by
    if derivative.kind not in ("diff", "jacobian") or (derivative.kind == "jacobian" and of.axes):
        return derivative, ()
    positions = by.indices if isinstance(by, Entry) else (All(),) * len(by.axes)
    if isinstance(of, Entry) and isinstance(of.base, Named):
        return jacobian(of.base, derivative.variable), of.indices + positions
    if of.shape == SCALAR:
        return grad(of, derivative.variable), positions
    return jacobian(of, derivative.variable), (All(),) * len(of.axes) + positions if positions else ()


def _whole(derivative: Derivative, of: Expr) -> Derivative:
    """The same kind of forward derivative, of another name."""
    return with_fields(derivative, of=of) if derivative.kind == "jvp" else jacobian(of, derivative.variable)


def _formula(question: Derivative) -> Expr:
    of = question.of
    return of.body if isinstance(of, Named) and of is not question.by else of


def _sources(formula: Expr, variable: Variable) -> list[Variable]:
    return [used for used in inputs(formula) if variable in used.variables]


def _projected(alias: Named, variable: Variable) -> Expr:
    """The same value, written so that only changes within the variable's declared structure count."""
    properties = variable.properties if isinstance(variable, Symbol) and variable.axes else frozenset()
    if properties & {"symmetric", "spd"}:
        return (alias + alias.T) / 2
    if "diagonal" in properties:
        return alias * eye(alias.shape[0])
    return fn.tril(alias) if "lower" in properties else fn.triu(alias) if "upper" in properties else alias


def _entry(array: Expr, positions: Sequence[Expr]) -> Expr:
    return Entry(array, tuple(positions)) if positions else array


def _shaped(expr: Expr, shape: Shape) -> Expr:
    """Entries come as a vector, even those of a row."""
    return expr if expr.shape == shape else expr.T


def _total(terms: Sequence[Expr], shape: Shape) -> Expr:
    return Add(tuple(terms)) if len(terms) > 1 else terms[0] if terms else zeros(shape)
