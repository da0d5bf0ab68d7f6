"""A loop over time, as the detail of a SCAN node."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from derive.core.sizes import Size
from derive.program.dataflow import Kind, Node
from derive.program.program import Program, Value


@dataclass(frozen=True, eq=False)
class Recurrence:
    """h[0] = start and h[t + 1] = step(h[t], x[t]), or backward: h[length] = start and h[t] = step(h[t + 1], x[t]).

    The inputs of `step` are the `states`, the `scanned` and the `constants`. The SCAN has an operand for each, in this
    order: a start, an array with time as its first axis, or the value itself. Its parts are the states' sequences.
    """

    step: Program
    states: tuple[Node, ...]
    scanned: tuple[Node, ...]
    constants: tuple[Node, ...]
    time: str  # what the author calls it
    length: Size
    is_backward: bool

    @property
    def updates(self) -> list[Value]:
        """The next value of each state."""
        return [self.step.results[state.detail] for state in self.states]


def with_steps(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes, and those that their loops compute."""
    for node in nodes:
        if node.kind is Kind.SCAN:
            yield from with_steps(inner for inner in node.detail.step.nodes if inner.kind is not Kind.INPUT)
        yield node
