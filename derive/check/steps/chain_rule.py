"""The checker's own chain rule. It leaves only local derivatives: of one formula, by one name that stands in it.

A question is a whole derivative, with no free index. Its answer is a name: for the value that an earlier step has
established, or else for the chain rule's sum over the answers to the neighbouring questions.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace as with_fields
from itertools import count

from derive import ops
from derive.core import expr as e
from derive.core.expr import All, Build, Derivative, DerivativeKind, Entry, Expr, Index, Named, Symbol, aligned
from derive.core.op import Call
from derive.core.shapes import SCALAR, Shape
from derive.core.sizes import Size
from derive.core.walk import inputs, nodes, replace

Variable = Symbol | Named


class ChainRule:
    def __init__(self, value: Callable[[Expr], Expr]) -> None:
        """`value` gives any expression in the terms that answers are to use."""
        self._value = value
        self._established: dict[Hashable, Expr] = {}
        self._sums: dict[Hashable, Expr] = {}
        self._sums_using: dict[Hashable, list[Hashable]] = {}
        self._users: dict[Expr, list[Named]] = {}
        self._plain: dict[Expr, bool] = {}
        self._alias_in: dict[tuple[Expr, Variable], Named] = {}
        self._aliases: set[Expr] = set()
        self._serial = count()

    def establish(self, left: Expr, right: Expr) -> None:
        """Takes note that `left == right`, if that gives the value of a whole derivative."""
        if not isinstance(left, Derivative) or any(isinstance(node, Derivative) for node in nodes(right)):
            return
        question, positions = _as_question(left)
        indices = tuple({position: None for position in positions if isinstance(position, Index)})
        if question.free or not {*right.free} <= {*indices}:
            return
        if not positions or tuple(index.size for index in indices) == question.axes:
            whole = _shaped(Build(indices, self._value(right)), question.shape) if indices else self._value(right)
            stale = [self._key(question)]
            self._established[stale[0]] = self._named(whole)
            for key in stale:
                self._sums.pop(key, None)
                stale += self._sums_using.pop(key, ())

    def expanded(self, derivative: Derivative) -> Expr:
        """The derivative in terms of answers. It stays as it is if it is local already, or cannot be made so."""
        if derivative.variable in self._aliases:
            return derivative
        if isinstance(derivative.variable, Symbol) and not self._is_plain(derivative.of):
            # By a symbol, equal functions have equal derivatives. By a name, it matters where that name is used.
            derivative = with_fields(derivative, of=self._value(derivative.of))
        if not self._is_plain(derivative.of):
            return derivative
        question, positions = _as_question(derivative)
        if not question.free:
            return _shaped(entry(self._answer(question), positions), derivative.shape)
        if derivative.kind == "diff" or (derivative.kind == "jvp" and derivative.along and not derivative.along.free):
            return self._forward(derivative, derivative.of)
        return derivative

    def _is_plain(self, expr: Expr) -> bool:
        """Whether nothing behind it reaches through names, as `subs` and derivatives do. Notes who uses what, too."""
        for node in nodes(expr, enter=lambda name: name not in self._plain):
            if node not in self._plain:
                is_distant = isinstance(node, Derivative) and node.variable not in self._aliases
                parts = (node.body,) if isinstance(node, Named) else node.children
                self._plain[node] = not (is_distant or isinstance(node, e.Subs)) and all(map(self._plain.get, parts))
                for used in inputs(node.body) if isinstance(node, Named) else ():
                    self._users.setdefault(used, []).append(node)  # type: ignore[arg-type]
        return self._plain[expr]

    def _key(self, question: Derivative) -> Hashable:
        of = self._value(question.of) if isinstance(question.by, Symbol) else question.of
        return question.kind, of, question.by, question.along and self._value(question.along)

    def _known(self, question: Derivative) -> Expr | None:
        key = self._key(question)
        return self._established.get(key) or self._sums.get(key)

    def _named(self, value: Expr) -> Expr:
        return value if isinstance(value, Named) else self._value(Named(f"answer {next(self._serial)}", value))

    def _answer(self, question: Derivative) -> Expr:
        todo = [question]
        while (answer := self._known(question)) is None:
            neighbours = self._neighbours(todo[-1])
            if waiting := next((other for other in neighbours if self._known(other) is None), None):
                todo.append(waiting)
                continue
            key = self._key(ready := todo.pop())
            self._sums[key] = self._named(self._backward(ready) if _is_backward(ready) else self._forward_whole(ready))
            for other in neighbours:
                self._sums_using.setdefault(self._key(other), []).append(key)
        return answer

    def _neighbours(self, question: Derivative) -> list[Derivative]:
        if _is_backward(question):
            return [with_fields(question, by=user) for user in self._users_below(question)]
        sources = _sources(_formula(question), question.variable)
        return [_of(question, source) for source in sources if source is not question.by]

    def _users_below(self, question: Derivative) -> list[Named]:
        """The definitions behind what is differentiated in which the variable stands."""
        top = question.of
        return [user for user in self._users.get(question.by, ()) if user is not top and user in top.variables]

    def _backward(self, question: Derivative) -> Expr:
        """The gradient by a variable is the sum, over the formulas that use it, of their gradients pulled back."""
        variable, formula = question.variable, _varying(_formula(question), question.variable)
        terms = [
            self._local("vjp", user.body, variable, self._answer(with_fields(question, by=user)))
            for user in self._users_below(question)
        ]
        if variable in inputs(formula):
            terms.append(self._local(question.kind, formula, variable, question.along and self._value(question.along)))
        return total(terms, question.shape)

    def _forward_whole(self, question: Derivative) -> Expr:
        formula = _formula(question)
        if question.kind == "jvp" or _sources(formula, question.variable) == [question.by]:
            return self._forward(question, formula)
        rows, columns = self._indices(question.of.axes), self._indices(question.by.axes)
        change = self._forward(Derivative("diff", question.of, entry(question.by, columns)), formula)
        return _shaped(Build(rows + columns, entry(change, rows)), question.shape) if columns else change

    def _forward(self, derivative: Derivative, formula: Expr) -> Expr:
        """The change of a formula is the sum, over the names in it, of their changes pushed forward."""
        variable, terms = derivative.variable, []
        positions = derivative.by.indices if isinstance(derivative.by, Entry) else ()
        for source in _sources(formula, variable):
            if source is variable:
                along = derivative.along and self._value(derivative.along)
                terms.append(self._local(derivative.kind, formula, variable, along, positions))
            else:
                change = self._answer(_of(derivative, source))
                if positions:
                    change = _shaped(Entry(change, (All(),) * len(source.axes) + positions), source.shape)
                terms.append(self._local("jvp", formula, source, change))
        return total(terms, derivative.shape)

    def _local(
        self, kind: DerivativeKind, formula: Expr, variable: Variable, along: Expr | None, at: Sequence[Expr] = ()
    ) -> Expr:
        """A derivative by the variable where it stands in the formula, with all the other names held constant."""
        formula = _varying(formula, variable)
        if (formula, variable) not in self._alias_in:
            self._alias_in[formula, variable] = Named(f"{variable.name} {next(self._serial)}", self._value(variable))
        self._aliases.add(alias := self._alias_in[formula, variable])
        names: dict[Expr, Expr] = {used: self._value(used) for used in inputs(formula)}
        names[variable] = projected(alias, variable)
        return Derivative(kind, replace(formula, names), entry(alias, at), along)

    def _indices(self, sizes: Sequence[Size]) -> tuple[Index, ...]:
        return tuple(Index(f"index {next(self._serial)}", size) for size in sizes)


def _as_question(derivative: Derivative) -> tuple[Derivative, tuple[Expr, ...]]:
    """The whole derivative that this one is part of, and the positions that pick it out."""
    of, by = derivative.of, derivative.by
    if derivative.kind not in ("diff", "jacobian") or (derivative.kind == "jacobian" and of.axes):
        return derivative, ()
    positions = by.indices if isinstance(by, Entry) else (All(),) * len(by.axes)
    if isinstance(of, Entry) and isinstance(of.base, Named):
        return e.jacobian(of.base, derivative.variable), of.indices + positions
    if of.shape == SCALAR:
        return e.grad(of, derivative.variable), positions
    return e.jacobian(of, derivative.variable), (All(),) * len(of.axes) + positions if positions else ()


def _is_backward(question: Derivative) -> bool:
    return question.kind in ("grad", "vjp")


def _of(derivative: Derivative, name: Expr) -> Derivative:
    """The question that carries this forward derivative to another name."""
    return with_fields(derivative, of=name) if derivative.kind == "jvp" else e.jacobian(name, derivative.variable)


def _formula(question: Derivative) -> Expr:
    of = question.of
    return of.body if isinstance(of, Named) and of is not question.by else of


def _varying(formula: Expr, variable: Variable) -> Expr:
    """The formula without the outermost terms that do not depend on the variable. A long loss has many."""
    parts = formula.children
    moving = [part for part in parts if variable in part.variables]
    if isinstance(formula, e.Add):
        kept = [_varying(term, variable) for term in moving]
        shorter = total(kept, formula.shape)
        return shorter if (shorter.shape, {*shorter.free}) == (formula.shape, {*formula.free}) else formula
    is_call = isinstance(formula, Call) and formula.op.linear
    is_linear = is_call or isinstance(formula, e.Neg | e.Mul | e.MatMul)
    if len(moving) == 1 and (is_linear or (isinstance(formula, e.Div) and moving[0] is formula.numerator)):
        return formula.with_children(_varying(part, variable) if part is moving[0] else part for part in parts)
    return formula


def _sources(formula: Expr, variable: Variable) -> list[Variable]:
    return [used for used in inputs(formula) if variable in used.variables]


def projected(matrix: Expr, variable: Variable) -> Expr:
    """The part of a matrix that has the structure which the variable is declared with."""
    return ops.projected(matrix, variable.structure) if isinstance(variable, Symbol) else matrix


def entry(array: Expr, positions: Sequence[Expr]) -> Expr:
    return Entry(array, tuple(positions)) if positions else array


def total(terms: Sequence[Expr], shape: Shape) -> Expr:
    return e.Add(tuple(terms)) if len(terms) > 1 else terms[0] if terms else e.zeros(shape)


def _shaped(expr: Expr, shape: Shape) -> Expr:
    """Entries come as a vector, even those of a row."""
    return aligned(expr, shape)
