"""Functions of one scalar of which only the slope and the parity are known, and the sine and cosine."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from math import floor

from derive.check.prover.trusted.algebra.calculation import reduced
from derive.check.prover.trusted.algebra.monomials import (
    POSITIVE,
    Atom,
    Indices,
    Permutation,
    Rational,
    pairing,
    permuted,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, constant, factor
from derive.check.prover.trusted.algebra.workspace import workspace
from derive.check.prover.trusted.algebra.zero import Zero, axiom
from derive.check.prover.trusted.atoms.bases import by_cases, cases, factored_signs
from derive.check.prover.trusted.atoms.compound import Compound, Differential, closure
from derive.check.prover.trusted.atoms.roots import power

_MOST_STEPS_BACK = 8


@dataclass(frozen=True)
class Smooth:
    """A function that is smooth inside its domain. `parity` is 1 if it is even and -1 if it is odd."""

    name: str
    slope: Callable[[Poly], Poly]
    parity: int = 0
    at_zero: Rational | None = None
    increment: Callable[[Poly], Poly] | None = None  # f(x + 1) - f(x), for x > 0
    edges: Callable[[Poly], list[Poly]] = lambda _: []  # one of them is zero where the domain ends


class Applied(Compound):
    """A smooth function of its body."""

    def __init__(self, params: Indices, body: Poly, function: Smooth, mirrors: tuple[Permutation, ...]) -> None:
        super().__init__(params, body)
        self.function, self.mirrors = function, mirrors
        self.is_erratic = function is STOPPED

    def is_stale(self) -> bool:
        return _takes_a_step_back(self.function, self.body)

    def seams(self) -> list[Poly]:
        return self.function.edges(self.body)

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return power(applied(self.function, body), exponent)

    def derivative(self, d: Differential) -> Poly:
        return self.function.slope(self.body) * d(self.body)

    def relations(self) -> Iterable[Zero]:
        if self.function.parity < 0:
            yield from map(self.function_is_odd, self.mirrors)
        if self.function is SIN:
            yield self.pythagoras()

    @axiom
    def function_is_odd(self, mirror: Permutation) -> Poly:
        """f(-u) = -f(u)"""
        return factor(self) + factor(self, permuted(self.params, mirror))

    @axiom
    def pythagoras(self) -> Poly:
        """sin(u)² + cos(u)² = 1"""
        return factor(self, exponent=2) + power(applied(COS, self.body), 2) - 1


SIN: Smooth = Smooth("sin", lambda x: applied(COS, x), parity=-1, at_zero=0)
COS: Smooth = Smooth("cos", lambda x: -applied(SIN, x), parity=1, at_zero=1)
STOPPED = Smooth("stop_gradient", lambda _: Poly(), parity=-1, at_zero=0)
_SINE_AFTER_QUARTER_TURNS = [(SIN, 1), (COS, 1), (SIN, -1), (COS, -1)]


@axiom
def stopping_keeps_the_value(atom: Atom) -> Poly:
    """stop_gradient(u) = u. It is no relation, so it never acts on what is yet to be differentiated."""
    return factor(atom) - atom.body if isinstance(atom, Applied) and atom.function is STOPPED else Poly()


def pi() -> Poly:
    atom = workspace().once(pi, lambda: Atom(()))
    atom.possible_signs = POSITIVE
    return factor(atom)


def applied(function: Smooth, poly: Poly) -> Poly:
    poly = reduced(poly)
    if split := cases(poly):
        return by_cases(split, lambda value: applied(function, value))
    if function in (SIN, COS) and (quarter_turns := floor(2 * _coefficient_of_pi(poly))):
        rest = poly - pi() * Fraction(quarter_turns, 2)
        if function is COS:
            quarter_turns += 1  # cos(x) = sin(x + π/2)
        wave, sign = _SINE_AFTER_QUARTER_TURNS[quarter_turns % 4]
        return applied(wave, rest) * sign
    if function.increment and _takes_a_step_back(function, poly):
        return applied(function, poly - 1) + function.increment(poly - 1)
    if not poly:
        return _applied_atom(function, (), poly, (), ()) if function.at_zero is None else constant(function.at_zero)
    form = closure(poly)
    scale, sign = form.scale, 1
    if function.parity and scale < 0:
        scale, sign = -scale, function.parity  # f(-x) = ±f(x)
    body = form.body * scale
    if function is SIN:
        _applied_atom(COS, form.params, body, form.symmetries, form.mirrors)  # so that the sine ranks higher
    value = _applied_atom(function, form.params, body, form.symmetries, form.mirrors)
    return value.renamed(pairing(form.params, form.arguments)) * sign


def _takes_a_step_back(function: Smooth, poly: Poly) -> bool:
    """Whether f(u + 1) is to be written by f(u), as gammaln(u + 1) is gammaln(u) + log(u)."""
    return bool(function.increment) and 0 < poly.get((), 0) <= _MOST_STEPS_BACK and factored_signs(poly - 1) == POSITIVE


def _coefficient_of_pi(poly: Poly) -> Rational:
    [term] = pi()
    return poly.get(term, 0)


def _applied_atom(
    function: Smooth, params: Indices, body: Poly, symmetries: tuple[Permutation, ...], mirrors: tuple[Permutation, ...]
) -> Poly:
    atom = workspace().once((function.name, body.frozen()), lambda: Applied(params, body, function, mirrors))
    atom.symmetries = symmetries + (mirrors if function.parity > 0 else ())
    return factor(atom)
