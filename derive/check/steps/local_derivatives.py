"""Derivatives in terms of local ones: those of one formula, by one name that stands in it.

A *question* is a whole derivative, with no free index, such as grad(L, z). Its *answer* is a name: for the value that
an earlier step has established, or else for the chain rule's sum over the answers to the neighbouring questions.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace as with_fields
from itertools import count

from derive import ops
from derive.check.chain_rule import ChainRule, Variable, formula_of
from derive.core import expr as e
from derive.core.expr import All, Build, Derivative, DerivativeKind, Entry, Expr, Index, Named, Symbol, aligned
from derive.core.op import Call
from derive.core.shapes import SCALAR, Shape
from derive.core.sizes import Size
from derive.core.walk import inputs, nodes, replace


class LocalDerivatives:
    def __init__(self, value: Callable[[Expr], Expr]) -> None:
        """`value` gives any expression in the terms that answers are to use."""
        self._value = value
        self._established: dict[Hashable, Expr] = {}  # the answers from earlier steps
        self._sums: dict[Hashable, Expr] = {}  # the answers from the chain rule
        self._sums_using: dict[Hashable, list[Hashable]] = {}
        # A local derivative is by an alias: a new name for the variable, which only that one formula uses.
        self._alias_in: dict[tuple[Expr, Variable], Named] = {}
        self._aliases: set[Expr] = set()
        self._chain_rule = ChainRule(is_local=self._is_local)
        self._serial = count()

    def establish(self, left: Expr, right: Expr) -> None:
        """Takes note that `left == right`, if that gives the value of a whole derivative."""
        if not isinstance(left, Derivative) or any(isinstance(node, Derivative) for node in nodes(right)):
            return
        question, positions = _as_question(left)
        indices = tuple(dict.fromkeys(position for position in positions if isinstance(position, Index)))
        covers_every_entry = not positions or tuple(index.size for index in indices) == question.axes
        if question.free or not covers_every_entry or not set(right.free) <= set(indices):
            return
        whole = aligned(Build(indices, self._value(right)), question.shape) if indices else self._value(right)
        key = self._key(question)
        self._established[key] = self._named(whole)
        self._forget_sums(key)

    def expanded(self, derivative: Derivative) -> Expr:
        """The derivative in terms of answers. It stays as it is if it is local already, or cannot be made so."""
        if self._is_local(derivative):
            return derivative
        if isinstance(derivative.variable, Symbol) and not self._chain_rule.applies_to(derivative.of):
            # By a symbol, equal functions have equal derivatives. By a name, it matters where that name is used.
            derivative = with_fields(derivative, of=self._value(derivative.of))
        if not self._chain_rule.applies_to(derivative.of):
            return derivative
        question, positions = _as_question(derivative)
        if not question.free:
            return aligned(entry(self._answer(question), positions), derivative.shape)
        has_fixed_direction = derivative.kind == "jvp" and derivative.along and not derivative.along.free
        if derivative.kind == "diff" or has_fixed_direction:
            return self._forward(derivative, derivative.of)
        return derivative

    def _is_local(self, derivative: Derivative) -> bool:
        return derivative.variable in self._aliases

    def _forget_sums(self, key: Hashable) -> None:
        """Drops the sum for this question and all that use it, so that they are made anew from a simpler answer."""
        stale = [key]
        while stale:
            key = stale.pop()
            self._sums.pop(key, None)
            stale += self._sums_using.pop(key, ())

    def _key(self, question: Derivative) -> Hashable:
        of = self._value(question.of) if isinstance(question.by, Symbol) else question.of
        return question.kind, of, question.by, self._direction(question)

    def _direction(self, derivative: Derivative) -> Expr | None:
        return None if derivative.along is None else self._value(derivative.along)

    def _known(self, question: Derivative) -> Expr | None:
        key = self._key(question)
        return self._established.get(key) or self._sums.get(key)

    def _named(self, value: Expr) -> Expr:
        return value if isinstance(value, Named) else self._value(Named(f"answer {next(self._serial)}", value))

    def _answer(self, question: Derivative) -> Expr:
        """Neighbours are answered first, by a loop, since a chain of them may be too long for recursion."""
        waiting = [question]
        while (answer := self._known(question)) is None:
            neighbours = self._neighbours(waiting[-1])
            unanswered = next((other for other in neighbours if self._known(other) is None), None)
            if unanswered:
                waiting.append(unanswered)
                continue
            ready = waiting.pop()
            key = self._key(ready)
            self._sums[key] = self._named(self._backward(ready) if _is_backward(ready) else self._forward_whole(ready))
            for other in neighbours:
                self._sums_using.setdefault(self._key(other), []).append(key)
        return answer

    def _neighbours(self, question: Derivative) -> list[Derivative]:
        """The questions whose answers the chain rule needs for this one."""
        variable = question.variable
        if _is_backward(question):
            return [with_fields(question, by=name) for name in self._chain_rule.intermediates(question.of, variable)]
        sources = _sources(formula_of(question.of, variable), variable)
        return [_forward_to(question, source) for source in sources if source is not variable]

    def _backward(self, question: Derivative) -> Expr:
        """The gradient by a variable is the sum, over the formulas that use it, of their gradients pulled back."""
        variable = question.variable

        def through(name: Named) -> Expr:
            return self._local("vjp", name.body, variable, self._answer(with_fields(question, by=name)))

        def directly() -> Expr:
            return self._local(question.kind, formula_of(question.of, variable), variable, self._direction(question))

        return total(self._chain_rule.summands(question.of, variable, through, directly), question.shape)

    def _forward_whole(self, question: Derivative) -> Expr:
        """A directional derivative; or a Jacobian, which is put together from its entries."""
        formula = formula_of(question.of, question.variable)
        if question.kind == "jvp" or _sources(formula, question.variable) == [question.by]:
            return self._forward(question, formula)
        rows, columns = self._indices(question.of.axes), self._indices(question.by.axes)
        change = self._forward(Derivative("diff", question.of, entry(question.by, columns)), formula)
        return aligned(Build(rows + columns, entry(change, rows)), question.shape) if columns else change

    def _forward(self, derivative: Derivative, formula: Expr) -> Expr:
        """The change of a formula is the sum, over the names in it, of their changes pushed forward."""
        variable, terms = derivative.variable, []
        positions = derivative.by.indices if isinstance(derivative.by, Entry) else ()
        for source in _sources(formula, variable):
            if source is variable:
                terms.append(self._local(derivative.kind, formula, variable, self._direction(derivative), positions))
                continue
            change = self._answer(_forward_to(derivative, source))
            if positions:
                change = aligned(Entry(change, _whole(source) + positions), source.shape)
            terms.append(self._local("jvp", formula, source, change))
        return total(terms, derivative.shape)

    def _local(
        self, kind: DerivativeKind, formula: Expr, variable: Variable, along: Expr | None, at: Sequence[Expr] = ()
    ) -> Expr:
        """A derivative by the variable where it stands in the formula, with all the other names held constant."""
        formula = _varying(formula, variable)
        if (formula, variable) not in self._alias_in:
            self._alias_in[formula, variable] = Named(f"{variable.name} {next(self._serial)}", self._value(variable))
        alias = self._alias_in[formula, variable]
        self._aliases.add(alias)
        names: dict[Expr, Expr] = {used: self._value(used) for used in inputs(formula)}
        names[variable] = projected(alias, variable)
        return Derivative(kind, replace(formula, names), entry(alias, at), along)

    def _indices(self, sizes: Sequence[Size]) -> tuple[Index, ...]:
        return tuple(Index(f"index {next(self._serial)}", size) for size in sizes)


def _as_question(derivative: Derivative) -> tuple[Derivative, tuple[Expr, ...]]:
    """The whole derivative that this one is part of, and the positions that pick it out.

    For diff(y[i], x[j]), these are jacobian(y, x) and (i, j).
    """
    of, by, variable = derivative.of, derivative.by, derivative.variable
    is_a_part = derivative.kind == "diff" or (derivative.kind == "jacobian" and not of.axes)
    if not is_a_part:
        return derivative, ()
    positions = by.indices if isinstance(by, Entry) else _whole(by)
    if isinstance(of, Entry) and isinstance(of.base, Named):
        return e.jacobian(of.base, variable), of.indices + positions
    if of.shape == SCALAR:
        return e.grad(of, variable), positions
    return e.jacobian(of, variable), (_whole(of) + positions if positions else ())


def _whole(array: Expr) -> tuple[Expr, ...]:
    """A `:` for each axis."""
    return (All(),) * len(array.axes)


def _is_backward(question: Derivative) -> bool:
    return question.kind in ("grad", "vjp")


def _forward_to(derivative: Derivative, name: Expr) -> Derivative:
    """The question that carries this forward derivative to another name."""
    return with_fields(derivative, of=name) if derivative.kind == "jvp" else e.jacobian(name, derivative.variable)


def _sources(formula: Expr, variable: Variable) -> list[Variable]:
    """The names in the formula that depend on the variable, and the variable itself if it stands there."""
    return [used for used in inputs(formula) if variable in used.variables]


def _varying(formula: Expr, variable: Variable) -> Expr:
    """The formula without the outermost terms that do not depend on the variable. A long loss has many."""
    varying = [part for part in formula.children if variable in part.variables]
    if isinstance(formula, e.Add):
        shorter = total([_varying(term, variable) for term in varying], formula.shape)
        broadcasts_alike = shorter.shape == formula.shape and set(shorter.free) == set(formula.free)
        return shorter if broadcasts_alike else formula
    if len(varying) == 1 and _is_linear_in(formula, varying[0]):
        return formula.with_children(_varying(part, variable) if part in varying else part for part in formula.children)
    return formula


def _is_linear_in(formula: Expr, operand: Expr) -> bool:
    if isinstance(formula, Call):
        return bool(formula.op.linear)
    if isinstance(formula, e.Div):
        return operand is formula.numerator
    return isinstance(formula, e.Neg | e.Mul | e.MatMul | e.Aligned)


def projected(matrix: Expr, variable: Variable) -> Expr:
    """The part of a matrix that has the structure which the variable is declared with."""
    return ops.projected(matrix, variable.structure) if isinstance(variable, Symbol) else matrix


def entry(array: Expr, positions: Sequence[Expr]) -> Expr:
    return Entry(array, tuple(positions)) if positions else array


def total(terms: Sequence[Expr], shape: Shape) -> Expr:
    if not terms:
        return e.zeros(shape)
    return terms[0] if len(terms) == 1 else e.Add(tuple(terms))
