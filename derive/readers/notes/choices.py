"""Notation with more than one reading. A formula's own doubts are all tried; a document keeps to one `Layout`."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Layout:
    """The conventions of a whole document, as the ways in which they differ from derive's own."""

    name: str
    habits: frozenset[str] = frozenset()


ROW_DERIVATIVES, ROW_GRADIENTS, TURNED_MATRICES = "row derivatives", "row gradients", "turned matrices"
TURNED_JACOBIANS, ROW_VECTORS = "turned Jacobians", "row vectors"

LAYOUTS = (
    Layout("gradients shaped like their variable, Jacobians in numerator layout"),
    Layout("denominator layout", frozenset({TURNED_JACOBIANS})),
    Layout("numerator layout, with ∇ a column", frozenset({ROW_DERIVATIVES})),
    Layout("numerator layout, for matrices too", frozenset({ROW_DERIVATIVES, TURNED_MATRICES})),
    Layout("numerator layout, with ∇ a row", frozenset({ROW_DERIVATIVES, ROW_GRADIENTS})),
    Layout("vectors are rows", frozenset({ROW_VECTORS})),
)


@dataclass
class Conventions:
    """A layout, and which of the habits a document has made matter."""

    layout: Layout
    asked: list[str] = field(default_factory=list)
    doubted: set[str] = field(default_factory=set)  # those that mattered to a formula that failed

    def has(self, habit: str) -> bool:
        self.asked.append(habit)
        return habit in self.layout.habits


class Choices:
    """One way through a formula's doubts. The same doubt is settled the same way throughout."""

    def __init__(self) -> None:
        self.strain = 0  # how many liberties this way has taken, such as adding a number to a vector
        self._path: list[int] = []
        self._made: dict[Hashable, tuple[int, int]] = {}

    def pick(self, doubt: Hashable, *options: T) -> T:
        """One of the options, of which the likeliest comes first."""
        if len(options) == 1:
            return options[0]
        if doubt not in self._made:
            turn = len(self._made)
            self._made[doubt] = self._path[turn] if turn < len(self._path) else 0, len(options)
        return options[self._made[doubt][0] % len(options)]

    def advance(self) -> bool:
        """Turns to the next way through, if there is one."""
        made = list(self._made.values())
        while made and made[-1][0] + 1 >= made[-1][1]:
            made.pop()
        self._path = [taken + (k + 1 == len(made)) for k, (taken, _) in enumerate(made)]
        self._made, self.strain = {}, 0
        return bool(made)
