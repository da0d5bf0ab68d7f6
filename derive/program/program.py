"""A program: the values that a module computes, and the names that they go by."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

from derive.core.expr import Expr, Symbol
from derive.program.dataflow import Axes, Axis, Kind, Node, Renewal, Term, walk, with_operands
from derive.program.term_algebra import spread

_FEWEST = 2  # entries along an axis such as n - k, for which the guesses may leave none


class Value(NamedTuple):
    """A term, and the order of its axes in the array that holds it. A result's array may also have axes of size 1."""

    term: Term
    order: Axes


@dataclass(frozen=True)
class Program:
    """`guesses` are typical values of the named sizes. They steer choices between equal formulas, and nothing else."""

    results: Mapping[Expr, Value]
    names: Mapping[str, Value]
    guesses: Mapping[str, int]
    parameters: frozenset[Symbol]
    symbols: frozenset[Symbol]  # those of the problem. Any other input is a direction.

    @cached_property
    def nodes(self) -> list[Node]:
        return list(walk(value.term.node for value in self.results.values()))

    @cached_property
    def uses(self) -> Counter[Node]:
        operands = [child for node in self.nodes for child in node.children]
        return Counter([*operands, *(value.term.node for value in self.results.values())])

    @cached_property
    def defined(self) -> set[Node]:
        return {value.term.node for value in self.names.values()}

    @cached_property
    def name_of(self) -> dict[Node, str]:
        """The definition that a node is kept as: under its name, and with its order of axes."""
        found: dict[Node, str] = {}
        for name, (term, _) in self.names.items():
            is_plain = len(set(term.axes)) == len(term.axes) and term.kind not in (Kind.INPUT, Kind.NUMBER, Kind.SIZE)
            if is_plain and term.node in self.uses:
                found.setdefault(term.node, name)
        return found

    def kept(self, node: Node) -> Value:
        """The node as a variable holds it."""
        term, order = self.names[self.name_of[node]] if node in self.name_of else (own := node.term, own.axes)
        return Value(term, tuple(axis for axis in order if axis in term.axes))

    def volume(self, axes: Iterable[Axis]) -> int:
        """A guess at the number of entries in an array along these axes."""
        return prod(axis.size.fixed or max(axis.size.at(self.guesses), _FEWEST) for axis in set(axes))

    def rewritten(self, rule: Callable[[Term], Term | None], named: set[Node] | None = None) -> Program:
        """The program after `rule` has seen each node, operands first. The rule gives None to leave a node alone.

        `named` is filled, as the work goes on, with the new nodes that have a name.
        """
        renewed = Renewal()
        changed: set[Node] = set()
        for node in self.nodes:
            old = node.term
            new = old if changed.isdisjoint(node.children) else with_operands(old, renewed)
            new = spread(rule(new) or new, old.axes)
            renewed.record(old, new)
            if new != old:
                changed.add(node)
            if named is not None and node in self.defined:
                named.add(new.node)
        return replace(
            self,
            results={key: Value(renewed(term), order) for key, (term, order) in self.results.items()},
            names={k: Value(renewed(term), order) for k, (term, order) in self.names.items() if term.node in renewed},
        )
