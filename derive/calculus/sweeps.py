"""The chain rule over named definitions: backwards for gradients, forwards for Jacobians and directional derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from derive.calculus.differential import differential
from derive.calculus.names import Namer
from derive.core import functions as fn
from derive.core.expr import Derivative, Expr, Index, Named, Symbol, eye, grad, jacobian
from derive.core.shapes import Shape, shape_with
from derive.core.walk import inputs, nodes
from derive.indices import polynomial as poly
from derive.indices.algebra import Algebra
from derive.indices.forms import operations
from derive.indices.lower import direction
from derive.indices.polynomial import Polynomial, monomial
from derive.indices.terms import Factor, is_guard, lower_triangle, may_be_undefined, slots, spare

Variable = Symbol | Named
_LONG = 9  # operations in a passing result that earn it a name even if it is used once


@dataclass(frozen=True)
class Stage:
    """One variable's derivative in a sweep, and the neighbours whose derivatives it came from."""

    variable: Variable
    question: Derivative
    neighbours: tuple[Variable, ...]
    raw: Polynomial  # the chain rule's terms, before any projection or shortening
    value: Expr
    handle: Expr  # what later stages use for it: the value, or a name for it


class Calculator:
    """What both sweeps need: local derivatives, projections, and names for passing results."""

    def __init__(self, algebra: Algebra, namer: Namer, varies: Callable[[Expr], bool]) -> None:
        self.algebra, self.namer, self.varies = algebra, namer, varies
        self._locals: dict[tuple[Named, Variable], Polynomial] = {}

    def local(self, outer: Named, inner: Variable, rows: Sequence[Index], columns: Sequence[Index]) -> Polynomial:
        """∂outer[rows] / ∂inner[columns], with the other names in the definition held constant."""
        marks = [spare(50 + k, size) for k, size in enumerate(inner.axes)]
        if (outer, inner) not in self._locals:
            change = direction(inner.shape)
            linear = differential(outer.body, {inner: change}.get)  # type: ignore[arg-type]
            terms = []
            for term, coefficient in self.algebra.lower.terms(linear or fn.ZERO).items():
                [picked] = [factor for factor in term if factor.atom is change]
                deltas = [Factor(eye(i.size), (i, j)) for i, j in zip(picked.indices, marks, strict=True)]
                terms.append(
                    monomial(*(factor for factor in term if factor is not picked), *deltas, coefficient=coefficient)
                )
            self._locals[outer, inner] = poly.add(terms)
        return poly.rename(self._locals[outer, inner], (*slots(outer.shape), *marks), (*rows, *columns))

    def pull_back(self, outer: Named, inner: Variable, adjoint: Expr) -> Polynomial:
        """The part of the gradient by `inner` that comes through `outer`."""
        joint = _spares(outer.shape)
        return poly.multiply(
            self._spread(adjoint, joint, outer), self.local(outer, inner, joint, slots(inner.shape)), joint
        )

    def push_forward(self, outer: Named, inner: Variable, tangent: Expr, shape: Shape) -> Polynomial:
        """The part of the change of `outer`, in this shape, that comes through `inner`."""
        joint, own = _spares(inner.shape), slots(shape)
        rows, extra = own[: len(outer.axes)], own[len(outer.axes) :]
        return poly.multiply(
            self.local(outer, inner, rows, joint), self.algebra.lower.at(tangent, (*joint, *extra)), joint
        )

    def _spread(self, adjoint: Expr, indices: Sequence[Index], outer: Named) -> Polynomial:
        lowered = self.algebra.lower(adjoint)
        if _needs_guards(outer):
            lowered = self.algebra.guards_outside(adjoint)
        return poly.rename(lowered, slots(adjoint.shape), indices)

    def keep(self, value: Expr, variable: Variable, uses: int, wishes: list[str]) -> Expr:
        """The value, or a new name for it if it is long or much used."""
        length = operations(value)
        guarded = _needs_guards(variable) and any(is_guard(node) for node in nodes(value))
        if guarded or not (length >= _LONG or (length >= 3 and uses >= 2) or (length >= 2 and uses >= 3)):
            return value
        named = self.namer.called(wishes, value)
        self.algebra.learn(named)
        self.algebra.price[named] = length - 2 * (uses > 1)
        return named

    def shorten(self, polynomial: Polynomial, shape: Shape) -> Expr:
        value = self.algebra.shorten(polynomial, shape)
        for used in inputs(value):
            self.algebra.price.pop(used, None)
        return value


def _spares(shape: Shape) -> list[Index]:
    return [spare(10 + k, index.size) for k, index in enumerate(slots(shape))]


def _needs_guards(variable: Variable) -> bool:
    return may_be_undefined(Factor(variable))


def project(polynomial: Polynomial, variable: Variable, indices: Sequence[Index]) -> Polynomial:
    """The polynomial, projected over these indices onto the structure that the variable is declared with."""
    properties = variable.properties if isinstance(variable, Symbol) and len(indices) == 2 else frozenset()
    if properties & {"symmetric", "spd"}:
        return poly.scaled(poly.add([polynomial, poly.rename(polynomial, indices, indices[::-1])]), Fraction(1, 2))
    if properties & {"diagonal", "lower", "upper"}:
        mask = eye(variable.shape[0]) if "diagonal" in properties else lower_triangle(variable.shape)
        return poly.multiply(polynomial, monomial(Factor(mask, tuple(indices[:: -1 if "upper" in properties else 1]))))
    return polynomial


def _between(top: Named, variable: Variable) -> list[Named]:
    """The definitions on the way from the variable up to `top`, in order."""

    def leads(name: Named) -> bool:
        return name is not variable and variable in name.variables

    return [node for node in nodes(top, enter=leads) if isinstance(node, Named) and leads(node)]


class Backward:
    """The gradients of one scalar, or the products of `weights` with the Jacobians of one array."""

    def __init__(self, calculator: Calculator, top: Named, weights: Expr | None) -> None:
        self.calculator, self.top, self.weights = calculator, top, weights
        self.stages: dict[Variable, Stage] = {}
        self._users: dict[Variable, list[Named]] = {}
        for node in reversed(list(nodes(top, enter=calculator.varies))):
            for used in inputs(node.body) if isinstance(node, Named) else ():
                self._users.setdefault(used, []).append(node)  # type: ignore[arg-type]

    def question(self, variable: Variable) -> Derivative:
        return grad(self.top, variable) if self.weights is None else Derivative("vjp", self.top, variable, self.weights)

    def handle(self, variable: Variable) -> Expr:
        return self.weights or fn.UNIT if variable is self.top else self.stages[variable].handle

    def reach(self, variable: Variable) -> list[Stage]:
        """The stages that the derivative by this variable needs and that are new, ending with its own."""
        new, todo = [], [variable]
        while todo:
            waiting = [
                user for user in self._users.get(todo[-1], ()) if user is not self.top and user not in self.stages
            ]
            if waiting:
                todo.append(waiting[0])
            elif (ready := todo.pop()) not in self.stages:
                new.append(self._stage(ready))
        return new

    def _stage(self, variable: Variable) -> Stage:
        calculator, users = self.calculator, tuple(self._users.get(variable, ()))
        raw = poly.add(calculator.pull_back(user, variable, self.handle(user)) for user in users)
        if variable is self.top:
            raw = calculator.algebra.lower.terms(self.handle(variable))
        value = handle = calculator.shorten(project(raw, variable, slots(variable.shape)), variable.shape)
        if isinstance(variable, Named):
            uses = sum(map(calculator.varies, inputs(variable.body)))
            handle = calculator.keep(
                value, variable, uses, [f"{'Delta' if len(variable.axes) > 1 else 'delta'}_{variable.name}"]
            )
        self.stages[variable] = Stage(variable, self.question(variable), users, raw, value, handle)
        return self.stages[variable]


class Forward:
    """The Jacobians by one variable, or the derivatives along one direction in it."""

    def __init__(self, calculator: Calculator, variable: Variable, along: Expr | None) -> None:
        self.calculator, self.variable, self.along = calculator, variable, along
        self.stages: dict[Variable, Stage] = {}
        shape = variable.shape if along else shape_with(variable.axes * 2)
        own, count = slots(shape), len(variable.axes)
        identity = monomial(*(Factor(eye(i.size), (i, j)) for i, j in zip(own[:count], own[count:], strict=False)))
        seed = project(calculator.algebra.lower.terms(along) if along else identity, variable, own[:count])
        self.seed = calculator.algebra.lift(seed, shape)

    def question(self, named: Variable) -> Derivative:
        return Derivative("jvp", named, self.variable, self.along) if self.along else jacobian(named, self.variable)

    def handle(self, variable: Variable) -> Expr:
        return self.seed if variable is self.variable else self.stages[variable].handle

    def reach(self, top: Named) -> list[Stage]:
        """The stages that the derivative of `top` needs and that are new, ending with its own."""
        path = _between(top, self.variable) or [top]
        uses = [used for named in path for used in inputs(named.body)]
        return [self._stage(named, uses.count(named)) for named in path if named not in self.stages]

    def _stage(self, named: Named, uses: int) -> Stage:
        calculator, question = self.calculator, self.question(named)
        sources = tuple(used for used in inputs(named.body) if self.variable in used.variables)
        raw = poly.add(calculator.push_forward(named, used, self.handle(used), question.shape) for used in sources)
        if named is self.variable:
            raw = calculator.algebra.lower.terms(self.seed)
        value = calculator.shorten(raw, question.shape)
        wish = f"{named.name}_dot" if self.along or not self.variable.axes else f"J_{named.name}"
        handle = calculator.keep(value, named, uses, [wish]) if uses else value
        self.stages[named] = Stage(named, question, sources, raw, value, handle)
        return self.stages[named]
