"""The order of terms. Rewriting replaces a term by lighter ones, and a canonical form is scaled by its highest."""

from __future__ import annotations

from typing import TypeAlias

from derive.check.prover.trusted.algebra.monomials import Atom, Rational, Term

Weight: TypeAlias = tuple[tuple[tuple[Atom, bool], Rational], ...]


def weight(term: Term) -> Weight:
    """The term's degree in each atom and in its reciprocal, highest atom first.

    It ignores indices, so symmetries cannot make rewriting loop.
    """
    degrees: dict[tuple[Atom, bool], Rational] = {}
    for atom, _, exponent in term:
        variable = atom, exponent < 0
        degrees[variable] = degrees.get(variable, 0) + max(exponent, -exponent)
    return tuple(sorted(degrees.items(), reverse=True))


def rank(term: Term) -> tuple[Weight, Term]:
    """A total order that refines that of weight."""
    return weight(term), term
