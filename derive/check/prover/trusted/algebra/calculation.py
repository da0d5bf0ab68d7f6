"""Calculations: a polynomial is changed into an equal one, only ever by subtracting a `Zero`.

Which ones to subtract is the choice of a `Rewriter`, which belongs to the search. A bad choice is merely useless.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from types import MappingProxyType
from typing import Protocol

from derive.check.prover.trusted.algebra.definedness import Condition, conditions_of, follow_from
from derive.check.prover.trusted.algebra.monomials import Rational, Terms
from derive.check.prover.trusted.algebra.normal_form import Poly
from derive.check.prover.trusted.algebra.workspace import workspace
from derive.check.prover.trusted.algebra.zero import Tactic, Zero, _asserted


class Rewriter(Protocol):
    def add(self, zero: Zero) -> None:
        """Takes note of a relation that holds throughout the proof."""

    def applies_to(self, poly: Poly) -> bool:
        """Whether it has any step for this polynomial."""

    def steps(self, poly: Terms) -> Iterator[tuple[Zero, Rational]]:
        """Multiples of zeros to add. `poly` is a view that shows the effect of each before the next is asked for."""


def rewriter() -> Rewriter:
    """The one that serves the whole proof."""
    return workspace().recall(Rewriter)  # type: ignore[no-any-return]


class Calculation:
    """`value` equals the polynomial that the calculation began with, wherever that has a value.

    Each step gives a new calculation. A step whose conditions do not follow is left out.
    """

    def __init__(self, start: Poly) -> None:
        self._start = self._value = start
        self._evidence: set[Condition] = set()  # what the values so far have shown; it is gathered only when needed

    @property
    def value(self) -> Poly:
        return self._value

    def minus(self, zero: Zero) -> Calculation:
        if not zero or not self._allows(zero, self._value):
            return self
        value = Poly(self._value)
        value.include(zero.poly, -1)
        return self._reaching(value)

    def reduced(self, by: Rewriter | None = None) -> Calculation:
        return self._reaching(_rewritten(self._value, by or rewriter(), self._allows))

    def finished_by(self, tactic: Tactic) -> Zero | None:
        """That the start is zero, if the tactic shows that the value is."""
        proof = tactic(self._value) if self._value else Zero()
        if proof is None or proof.poly != self._value or not self._allows(proof, self._value):
            return None
        return _asserted(self._start, conditions_of(self._start))

    def equation(self) -> Zero:
        """That the start minus the value is zero."""
        return _asserted(self._start - self._value, conditions_of(self._start))

    def _reaching(self, value: Poly) -> Calculation:
        longer = copy(self) if value is not self._value else self
        longer._value = value
        return longer

    def _allows(self, zero: Zero, value: Poly) -> bool:
        if not zero.conditions:
            return True
        if not self._evidence:
            self._evidence |= conditions_of(self._start)
        if follow_from(self._evidence, zero.conditions):
            return True
        self._evidence |= conditions_of(value)
        return follow_from(self._evidence, zero.conditions)


def reduced(poly: Poly) -> Poly:
    """An equal polynomial, as simple as the proof's relations make it."""
    return Calculation(poly).reduced().value


def reduced_zero(zero: Zero, by: Rewriter) -> Zero:
    """A simpler zero. It takes on the conditions of those that are added to it."""
    conditions = set(zero.conditions)

    def accept(step: Zero, value: Poly) -> bool:
        conditions.update(step.conditions)
        return True

    poly = _rewritten(zero.poly, by, accept)
    return _asserted(poly, frozenset(conditions))


def _rewritten(poly: Poly, by: Rewriter, allows: Callable[[Zero, Poly], bool]) -> Poly:
    if not by.applies_to(poly):
        return poly
    result = Poly(poly)
    for zero, scale in by.steps(MappingProxyType(result)):
        if allows(zero, result):
            result.include(zero.poly, scale)
    return result
