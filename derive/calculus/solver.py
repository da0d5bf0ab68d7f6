"""Works through a problem's definitions in order, and leaves each one free of derivatives."""

from __future__ import annotations

from dataclasses import dataclass, field
from dataclasses import replace as with_fields

from derive.calculus.names import Namer, letters_for
from derive.calculus.restate import Restatement, Restater, has_indices
from derive.calculus.sweeps import Backward, Calculator, Forward, Stage
from derive.core import functions as fn
from derive.core.expr import All, Build, Derivative, Entry, Expr, Named, Subs, Symbol, zeros
from derive.core.problem import Problem
from derive.core.shapes import SCALAR
from derive.core.walk import definitions, nodes, replace, rewrite, unfold
from derive.indices.algebra import Algebra
from derive.indices.entries import summed
from derive.indices.forms import transposed


@dataclass(frozen=True)
class Pass:
    """A stretch of a sweep that one derivative needed. `last` is that derivative's own stage, new or not."""

    sweep: Backward | Forward
    stages: tuple[Stage, ...]
    last: Stage


@dataclass
class Solution:
    """How one definition with derivatives in it was worked out."""

    written: Named
    answer: Named = field(init=False)
    passes: list[Pass] = field(default_factory=list)
    substituted: Expr = fn.ZERO  # the definition with each derivative replaced by its value


class Solver:
    def __init__(self, problem: Problem, asked: list[Named]) -> None:
        """`asked` are the problem's definitions, and any further ones whose derivatives are wanted."""
        self.letters = letters_for(problem)
        self.letters.taken.update(named.name for named in asked)
        self.namer = Namer(self.letters)
        self.algebra = Algebra(self.letters)
        every = list(nodes(*asked, enter=True))
        varying = {node.variable.name for node in every if isinstance(node, Derivative)}
        self.restater = Restater(self.letters, self.namer, varying)
        self.calculator = Calculator(self.algebra, self.namer, self.restater.varies)
        self.restated: dict[Expr, Named] = {}
        self.restatements: dict[Named, Restatement] = {}
        self.solutions: dict[Named, Solution] = {}
        self._sweeps: dict[tuple[Expr | None, ...], Backward | Forward] = {}
        self._functions: dict[Expr, Named] = {}
        self._open: set[Expr] = set()  # the definitions that need a derivative, directly or not
        for node in every:
            if isinstance(node, Symbol):
                self.restater.notice(node)
            elif isinstance(node, Derivative | Subs) or any(part in self._open for part in _parts(node)):
                self._open.add(node)
        ordered = definitions(*asked)
        for named in sorted(ordered, key=self._open.__contains__):
            self._define(named)

    def _define(self, named: Named) -> None:
        if not any(isinstance(node, Derivative | Subs) for node in nodes(named.body)):
            self.restated[named] = self._restate(named, replace(named.body, self.restated))  # type: ignore[arg-type]
            return
        solution = self.solutions[named] = Solution(named)
        solution.substituted = body = self._resolve(named.body, solution)
        if not isinstance(named.body, Derivative) or has_indices(named.body):
            body = self.calculator.shorten(self.algebra.lower.terms(body), body.shape)
        self.restated[named] = solution.answer = with_fields(named, body=body)
        self.restater.notice(solution.answer)
        self.algebra.learn(solution.answer)

    def _restate(self, named: Named, body: Expr) -> Named:
        restatement = self.restater.restate(body, named.name)
        new = with_fields(named, body=restatement.body)
        self.restatements[new] = restatement
        for helper in restatement.helpers:
            self.algebra.learn(helper)
            self.algebra.price[helper] = 1
        self.restater.notice(new)
        self.algebra.learn(new)
        return new

    def _resolve(self, expr: Expr, solution: Solution) -> Expr:
        """`expr` over the restated definitions, with its derivatives worked out."""
        match expr:
            case Named():
                return self.restated.get(expr, expr)
            case Subs(body, symbol, value):
                whole = unfold(self._resolve(body, solution), lambda name: symbol in name.variables)
                return self._at(whole, symbol, self._resolve(value, solution))
            case Derivative(of=of) if isinstance(expr.variable, Named) and of in self._open:
                return self._by_shifting(expr, expr.variable, solution)
            case Derivative(kind, of, by, along):
                inner = self._resolve(of, solution)
                return self._derive(
                    Derivative(kind, inner, *(part and self._resolve(part, solution) for part in (by, along))), solution
                )  # type: ignore[arg-type]
        return expr.with_children(self._resolve(child, solution) for child in expr.children)

    def _at(self, expr: Expr, symbol: Symbol, value: Expr) -> Expr:
        if not value.free:
            return replace(expr, {symbol: value})
        return replace(self.letters.rename(expr, {}, value.free), {symbol: value})

    def _by_shifting(self, derivative: Derivative, name: Named, solution: Solution) -> Expr:
        """A derivative by a name, of something that is itself derived.

        Shortening the inner result may unfold that name, so the derivative is taken by a shift added to it instead.
        """
        shift = Symbol(self.namer.reserve(["epsilon"]), name.shape)
        shifted = with_fields(name, body=name.body + shift)
        of = rewrite(
            derivative.of,
            lambda node: shifted if node is name else node,
            enter=lambda n: n is not name and name in n.variables,
        )
        by = Entry(shift, derivative.by.indices) if isinstance(derivative.by, Entry) else shift
        question = Derivative(derivative.kind, of, by, derivative.along)
        whole = self.namer.by_role("derivative", Build(question.free, question) if question.free else question)
        statements = (*(Symbol(taken) for taken in sorted(self.letters.taken)), whole)
        inner = Solver(Problem("", "", statements), [whole])
        self.letters.taken.update(inner.letters.taken)
        ours = {named.name: named for named in self.restated.values()}

        def restore(node: Expr) -> Expr:
            return (
                zeros(shift.shape) if node is shift else ours.get(node.name, node) if isinstance(node, Named) else node
            )

        value = rewrite(inner.restated[whole].body, restore, enter=lambda named: named.name not in ours)
        value = self.calculator.shorten(self.algebra.lower.terms(value), value.shape)
        return Entry(value, (*question.free, *[All()] * len(question.axes))) if question.free else value

    def _derive(self, derivative: Derivative, solution: Solution) -> Expr:
        kind, of, along, variable = derivative.kind, derivative.of, derivative.along, derivative.variable
        if of.free or isinstance(derivative.by, Entry) or (along and along.free):
            return self._from_whole(derivative, solution)
        top = self._named(of)
        backward = kind in ("grad", "vjp") or (of.shape == SCALAR and kind != "jvp")
        key = (top, along) if backward else (None, variable, along)
        if key not in self._sweeps:
            self._sweeps[key] = (
                Backward(self.calculator, top, along) if backward else Forward(self.calculator, variable, along)
            )
        sweep = self._sweeps[key]
        stages = sweep.reach(variable) if isinstance(sweep, Backward) else sweep.reach(top)
        last = sweep.stages[variable if backward else top]
        solution.passes.append(Pass(sweep, tuple(stages), last))
        return last.value if last.value.shape == derivative.shape else transposed(last.value)

    def _from_whole(self, derivative: Derivative, solution: Solution) -> Expr:
        """A derivative with free indices, as entries of the whole Jacobian."""
        of, by, along = derivative.of, derivative.by, derivative.along
        whole = self._derive(
            Derivative("jacobian", Build(of.free, of) if of.free else of, derivative.variable), solution
        )
        busy = derivative.free
        rows, columns = (
            (indices := self.letters.pick_all(of.axes + by.axes, busy))[: len(of.axes)],
            indices[len(of.axes) :],
        )
        positions = (*of.free, *rows, *(by.indices if isinstance(by, Entry) else columns))
        value: Expr = Entry(whole, positions) if positions else whole
        if along:
            joint, indices = (columns, rows) if derivative.kind == "jvp" else (rows, columns)
            value = summed(joint, value * (Entry(along, joint) if joint else along))
        value = Build(indices, value) if indices else value
        return value if value.shape == derivative.shape else value.T

    def _named(self, expr: Expr) -> Named:
        if isinstance(expr, Named):
            return expr
        if expr not in self._functions:
            known = next(
                (s.answer for s in self.solutions.values() if s.written in self.restated and s.answer.body is expr),
                None,
            )
            derived = any(stage.value is expr for sweep in self._sweeps.values() for stage in sweep.stages.values())
            if known or derived:
                self._functions[expr] = known or self.namer.by_role("derivative", expr)
                self.algebra.learn(self._functions[expr])
            else:
                self._functions[expr] = self._restate(self.namer.by_role("function", expr), expr)
            self.algebra.price[self._functions[expr]] = 0 if known else 2
        return self._functions[expr]


def _parts(node: Expr) -> tuple[Expr, ...]:
    return (node.body,) if isinstance(node, Named) else node.children
