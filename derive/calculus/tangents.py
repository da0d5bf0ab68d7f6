"""The tangent of a recurrence. For h[t + 1] = f(h[t], x), it obeys dh[t + 1] = ∂f/∂h dh[t] + ∂f/∂x dx."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from derive import ops
from derive.core.expr import All, Build, Entry, Expr, Index, Symbol, aligned, zeros
from derive.core.op import Call
from derive.core.positions import Affine
from derive.core.shapes import shape_with
from derive.core.walk import replace

Changes = Sequence[Expr | None]  # None for no change


class Linearisation:
    """The steps of a recurrence to first order. `sequences` stand for its values, and may be their names."""

    def __init__(
        self, sequence: Call, sequences: Sequence[Expr], differential: Callable[[Expr, Mapping[Expr, Expr]], Expr]
    ) -> None:
        self.loop: ops.Loop = sequence.detail.loop
        self._differential = differential
        self._results: dict[Expr, Expr] = {}  # the slope of tanh is shortest in terms of the step's own value
        self._values = ops.bindings(self.loop, sequence.arguments)
        for state, step, array in zip(self.loop.states, self.loop.steps, sequences, strict=True):
            self._values[state] = ops.at_time(array, self.loop.before, state.shape)
            if step.children:
                self._results[step] = result = Symbol(f"next {state.name}", state.shape)
                self._values[result] = ops.at_time(array, self.loop.after, state.shape)

    def closed(self, changes: Mapping[Expr, Expr]) -> list[Expr]:
        """The change of each step, in the loop's own symbols, as some of those change."""
        return [self.of_part(step, changes) for step in self.loop.steps]

    def of_part(self, part: Expr, changes: Mapping[Expr, Expr]) -> Expr:
        """The same for a part of a step."""
        return replace(self._differential(part, changes), self._results)

    def written(self, formula: Expr, others: Mapping[Expr, Expr]) -> Expr:
        """A closed formula at the loop's time, with these values for its other symbols."""
        return replace(formula, {**self._values, **others})

    def steps(self, state_changes: Changes, argument_changes: Changes) -> list[Expr]:
        """The change of each step at the loop's time."""
        loop = self.loop
        given = [*state_changes, *argument_changes[len(loop.states) :]]
        marks: dict[Expr, Expr] = {}
        values: dict[Expr, Expr] = {}
        for symbol, change in zip((*loop.states, *loop.scanned, *loop.constants), given, strict=True):
            if change:
                marks[symbol] = mark = Symbol(f"change of {symbol.name}", symbol.shape)
                is_scanned = symbol in loop.scanned
                values[mark] = ops.at_time(change, Affine.of(loop.time), symbol.shape) if is_scanned else change
        return [self.written(step, values) for step in self.closed(marks)]

    def tangents(self, changes: Changes, names: Sequence[str], columns: Sequence[Index] = ()) -> list[Call]:
        """The sequences' changes, given the arguments'. A Jacobian's `columns` are free in those, and become axes."""
        old, more = self.loop.states, tuple(index.size for index in columns)
        states = [
            Symbol(name, shape_with(x.axes + more) if more else x.shape) for name, x in zip(names, old, strict=True)
        ]
        starts = [change or zeros(state.shape) for change, state in zip(changes, old, strict=False)]
        steps = self.steps([_column(new, state, columns) for new, state in zip(states, old, strict=True)], changes)
        starts, steps = ([_side_by_side(value, columns) for value in values] for values in (starts, steps))
        return ops.recurrence(self.loop.time, self.loop.is_backward, states, starts, steps)


def _column(wide: Expr, state: Expr, columns: Sequence[Index]) -> Expr:
    return aligned(Entry(wide, (*[All()] * len(state.axes), *columns)), state.shape) if columns else wide


def _side_by_side(value: Expr, columns: Sequence[Index]) -> Expr:
    if not columns:
        return value
    rows = tuple(Index(f"row {k}", size) for k, size in enumerate(value.axes))
    return Build((*rows, *columns), Entry(value, rows) if rows else value)
