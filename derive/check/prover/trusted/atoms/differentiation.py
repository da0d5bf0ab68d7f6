"""Differentiation and substitution, which both reach inside compound atoms."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from derive.check.prover.trusted.algebra.monomials import Atom, Rational, bound_in, pairing, simplest, without
from derive.check.prover.trusted.algebra.normal_form import Poly, splice, substituted
from derive.check.prover.trusted.atoms.compound import Compound
from derive.check.prover.trusted.atoms.indicators import OfBase
from derive.check.prover.trusted.atoms.roots import power

# What a plain atom, or its derivative, is: a polynomial over its parameters. None leaves it as it is, or constant.
Meaning: TypeAlias = Callable[[Atom], Poly | None]


class Differentiation:
    """The derivative, by the product rule and the chain rule, given those of the plain atoms.

    The rule for a sign, a root or a guarded reciprocal holds only where its base is not zero. Each such base is
    passed to `note_seam`.
    """

    def __init__(self, of_plain: Meaning, note_seam: Callable[[Poly], None]) -> None:
        self._of_plain, self._note_seam = of_plain, note_seam
        self._known: dict[Atom, Poly | None] = {}

    def __call__(self, poly: Poly) -> Poly:
        result = Poly()
        for term, coefficient in poly.items():
            for position, (atom, indices, exponent) in enumerate(term):
                if slope := self._of_atom(atom):
                    rest = without(term, position) + [(atom, indices, simplest(exponent - 1))] * (exponent != 1)
                    change = splice(rest, bound_in(term), slope, pairing(atom.params, indices))
                    result.include(change, coefficient * exponent)
        return result

    def _of_atom(self, atom: Atom) -> Poly | None:
        if atom not in self._known:
            if not isinstance(atom, Compound):
                self._known[atom] = self._of_plain(atom)
            else:
                varies = any(self._of_atom(inner) for inner in atom.body.atoms())
                if varies and isinstance(atom, OfBase) and atom.has_seam:
                    self._note_seam(atom.body)
                self._known[atom] = atom.derivative(self) if varies else None
        return self._known[atom]


class Substitution:
    """Replaces atoms by what they equal, and makes anew each compound atom that holds one, or that is stale."""

    def __init__(self, meaning: Meaning = lambda _: None) -> None:
        self._meaning = meaning
        self._powers: dict[tuple[Atom, Rational], Poly | None] = {}
        self._bodies: dict[Atom, Poly] = {}

    def __call__(self, poly: Poly) -> Poly:
        """The same object, if nothing in it changes."""
        result, changed = Poly(), False
        for term, coefficient in poly.items():
            values = [self._power(atom, exponent) for atom, _, exponent in term]
            is_kept = all(value is None for value in values)
            result.include(Poly({term: 1}) if is_kept else substituted(term, values), coefficient)
            changed |= not is_kept
        return result if changed else poly

    def _power(self, atom: Atom, exponent: Rational) -> Poly | None:
        if (atom, exponent) not in self._powers:
            self._powers[atom, exponent] = self._new_power(atom, exponent)
        return self._powers[atom, exponent]

    def _new_power(self, atom: Atom, exponent: Rational) -> Poly | None:
        if isinstance(atom, Compound):
            if atom not in self._bodies:
                self._bodies[atom] = self(atom.body)
            if self._bodies[atom] is not atom.body or atom.is_stale():
                return atom.remade(self._bodies[atom], exponent)
        value = self._meaning(atom)
        return None if value is None else power(value, exponent)
