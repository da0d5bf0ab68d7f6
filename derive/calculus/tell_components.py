"""A sweep told by components: each definition written out, its partial derivatives, and the chain rule as a sum."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from derive.calculus.calculator import Variable, structure
from derive.calculus.derivation import Passage
from derive.calculus.differential import differential
from derive.calculus.script import Link, chain_of, directly, tidying
from derive.calculus.solver import Solver
from derive.calculus.sweeps import Backward, Stage, Sweep
from derive.core import functions as fn
from derive.core.expr import Add, Call, Delta, Entry, Expr, Index, Mul, Named, Neg, Pow, Sum, jacobian
from derive.core.shapes import is_vector, shape_with
from derive.core.walk import inputs, nodes, rational, replace, rewrite
from derive.indices import polynomial as poly
from derive.indices.entries import entry
from derive.indices.forms import operations, product, total
from derive.indices.lower import direction
from derive.indices.terms import slots

_SHORT = 12  # operations in a loss whose square is worth showing multiplied out


class ComponentTeller:
    def __init__(self, solver: Solver) -> None:
        self._solver, self._letters, self._algebra = solver, solver.letters, solver.algebra
        self._told: set[object] = set()

    def _is_new(self, *what: object) -> bool:
        return what not in self._told and not self._told.add(what)  # type: ignore[func-returns-value]

    def _entry(self, expr: Expr, indices: Sequence[Index], busy: Sequence[Index] = ()) -> Expr:
        return entry(expr, indices, self._letters, busy)

    def _value(self, sweep: Sweep, expr: Expr, indices: Sequence[Index], busy: Sequence[Index] = ()) -> Expr:
        """An entry of a derived value. Passing results get their names in matrix form, so here they are derivatives."""
        return self._entry(replace(expr, {v: sweep.named[v] for v in inputs(expr) if v in sweep.named}), indices, busy)

    def tell(self, sweep: Sweep, stage: Stage) -> Iterator[Passage]:
        if stage.neighbours == (sweep.start,) and (isinstance(sweep, Backward) and not sweep.weights):
            yield from self._first(sweep, stage)
        elif stage.neighbours:
            yield from self._chained(sweep, stage)

    def _first(self, sweep: Backward, stage: Stage) -> Iterator[Passage]:
        """The derivative of the loss by a variable that stands in it, and acts on it in no other way."""
        loss, variable = sweep.start, stage.variable
        indices = self._letters.pick_all(variable.axes)
        yield from self._write_out(loss, (), ())
        links = [] if structure(variable) else self._local_links(loss, variable, (), indices)
        value = self._value(sweep, stage.value, indices)
        links.append(tidying(links[-1][1], value) if links else ("project", value, [variable]))
        yield Passage("first_partial", (loss, variable), chain_of(self._entry(stage.question, indices), links))

    def _chained(self, sweep: Sweep, stage: Stage) -> Iterator[Passage]:
        backward, variable = isinstance(sweep, Backward), stage.variable
        indices = self._letters.pick_all(stage.question.axes)
        own, extra = indices[: len(variable.axes)], indices[len(variable.axes) :]
        rule, known, local_passages = [], [], []
        for neighbour in stage.neighbours:
            outer, inner = sweep.link(variable, neighbour)
            is_seed = neighbour is sweep.start and _is_plain(sweep)
            joint = extra if is_seed and not backward else self._letters.pick_all(neighbour.axes, indices)
            rows, columns = (joint, own) if backward else (own, joint)
            partial = self._entry(jacobian(*directly(outer, inner)), (*rows, *columns))
            links = self._local_links(outer, inner, rows, columns)
            local_passages += self._write_out(outer, rows, columns)
            if self._is_new(outer, inner):
                local_passages.append(Passage("local_partial", (outer, inner), chain_of(partial, links)))
            if is_seed:
                rule.append(partial)
                known.append(links[-1][1])
                continue
            question = sweep.seed if neighbour is sweep.start else sweep.question(neighbour)
            value = _spelled_out(sweep, stage, neighbour)
            for terms, far, near in ((rule, question, partial), (known, value, links[-1][1])):
                factors = [self._value(sweep, far, (*joint, *extra), indices), self._letters.rename(near, {}, indices)]
                terms.append(_sum_as_written(joint, product(factors if backward else factors[::-1])))
        yield from self._conclude(sweep, stage, indices, total(rule), total(known), local_passages)

    def _conclude(
        self, sweep: Sweep, stage: Stage, indices: Sequence[Index], rule: Expr, known: Expr, local: list[Passage]
    ) -> Iterator[Passage]:
        variable, left = stage.variable, self._entry(stage.question, indices)
        between = tuple(n for n in stage.neighbours if n is not sweep.start)
        value = self._value(sweep, stage.value, indices)
        if isinstance(sweep, Backward) and structure(variable):
            yield from local
            yield Passage("combine_components", (variable,), chain_of(left, [("project", value, [variable])]))
            return
        if isinstance(sweep, Backward) and between:
            if not sweep.weights and self._is_new("scalar_chain_rule"):
                yield Passage("scalar_chain_rule", (variable, between[0], sweep.start))
            yield Passage("chain_rule_by_components", (variable, *between), chain_of(left, [("chain_rule", rule)]))
        yield from local
        links: list[Link] = [] if isinstance(sweep, Backward) and between else [("chain_rule", rule)]
        links.append(("substitute", known))
        if survivors := _survivors(known):
            parts = [sweep.through(variable, n, _spelled_out(sweep, stage, n)) for n in stage.neighbours]
            links.append(
                (
                    "delta",
                    self._value(sweep, self._algebra.lift(poly.add(parts), stage.question.shape), indices),
                    survivors,
                )
            )
        links.append(tidying(links[-1][1], value))
        if between or not _is_plain(sweep) or operations(value) < operations(known):
            about = (variable,) if isinstance(sweep, Backward) else (variable, sweep.start)
            yield Passage(
                "combine_components" if isinstance(sweep, Backward) else "forward", about, chain_of(left, links)
            )

    def _write_out(self, named: Named, rows: Sequence[Index], busy: Sequence[Index]) -> Iterator[Passage]:
        if not self._is_new(named):
            return
        written = self._entry(named.body, rows, busy)
        if rows:
            links: list[Link] = [("components", written)]
        else:
            links = [("definition", named.body, [named]), ("inner_product", rewrite(named.body, _inner_product))]
            links.append(("components", written))
            if operations(written) <= _SHORT:
                links.append(("multiply_out", rewrite(written, _binomial)))
        yield Passage("write_out", (named,), chain_of(Entry(named, tuple(rows)) if rows else named, links))

    def _local_links(
        self, outer: Named, inner: Variable, rows: Sequence[Index], columns: Sequence[Index]
    ) -> list[Link]:
        """From ∂outer[rows] / ∂inner[columns], through the rules for scalars, to what the deltas leave of it."""
        shape = shape_with(outer.axes + inner.axes)
        own = slots(shape)
        local = self._solver.calculator.local(outer, inner, own[: len(rows)], own[len(rows) :])
        value = self._entry(self._algebra.lift(local, shape), (*rows, *columns))
        change = direction(inner.shape)
        linear = differential(outer.body, lambda node: change if node is inner else None) or fn.ZERO

        def picked(node: Expr) -> Expr:
            if isinstance(node, Entry) and node.base is change:
                return product(map(Delta, node.indices, columns))
            return _without_ones(node)

        raw = rewrite(self._entry(linear, rows if linear.axes else (), columns), picked if columns else _without_ones)
        raw = rewrite(replace(raw, {change: fn.UNIT}), _without_ones) if not columns else raw
        if change in raw.variables:
            return [("differentiate", value)]
        return [
            ("differentiate", raw),
            ("delta", value, survivors) if (survivors := _survivors(raw)) else tidying(raw, value),
        ]


def _is_plain(sweep: Sweep) -> bool:
    """Whether the sweep starts from 1 or from the identity, which need not be written."""
    return not sweep.weights if isinstance(sweep, Backward) else not sweep.along and not structure(sweep.start)


def _spelled_out(sweep: Sweep, stage: Stage, neighbour: Variable) -> Expr:
    """What is put in for a neighbour's derivative. A named one stays a derivative, unless its inside was needed."""
    handle = sweep.handle(neighbour)
    if isinstance(handle, Named) and handle in sweep.named:
        return sweep.named[handle] if handle in inputs(stage.value) else handle.body
    return handle


def _sum_as_written(indices: Sequence[Index], body: Expr) -> Expr:
    for index in reversed(indices):
        body = Sum(index, body)
    return body


def _survivors(expr: Expr) -> list[Expr]:
    """For each delta under a sum, the summed index and the one that it must equal."""
    pairs: dict[Expr, Expr] = {}
    summed_over = {node.index for node in nodes(expr) if isinstance(node, Sum)}
    for delta in (node for node in nodes(expr) if isinstance(node, Delta)):
        for one, other in (delta.children, delta.children[::-1]):
            if one in summed_over and other not in summed_over and isinstance(other, Index):
                pairs.setdefault(one, other)
    return [index for pair in pairs.items() for index in pair]


def _without_ones(node: Expr) -> Expr:
    return product(node.factors) if isinstance(node, Mul) else node


def _inner_product(node: Expr) -> Expr:
    match node:
        case Pow(Call(fn.norm, (x,)), exponent) if rational(exponent) == 2 and is_vector(x.shape):
            return x.T @ x
    return node


def _binomial(node: Expr) -> Expr:
    match node:
        case Pow(Add((Entry() as a, Neg(Entry() as b))), exponent) if rational(exponent) == 2:
            return a**2 - 2 * a * b + b**2
    return node
