"""Axioms about the signs of different quantities."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product as choices

from derive.check.prover.trusted.algebra.calculation import reduced
from derive.check.prover.trusted.algebra.monomials import (
    ANY_SIGN,
    NEGATIVE,
    POSITIVE,
    ZERO,
    Atom,
    Rational,
    bound_in,
    pairing,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, factor, product, total
from derive.check.prover.trusted.algebra.sign_analysis import signs, signs_of_number, signs_of_product, signs_of_sum
from derive.check.prover.trusted.algebra.zero import axiom, axioms
from derive.check.prover.trusted.atoms.bases import factored_signs
from derive.check.prover.trusted.atoms.indicators import Null, Step, indicator
from derive.check.prover.trusted.atoms.transcendental import Exp, Log, log


@axiom
def logarithm_is_monotone(atom: Atom) -> Poly:
    """log|u| has the sign of u² - 1, and for positive u and v, u - v has the sign of log(u) - log(v)."""
    if not isinstance(atom, Step | Null):
        return Poly()
    wanted = POSITIVE if isinstance(atom, Step) else ZERO
    if isinstance(atom.base, Log):
        u = atom.base.body.renamed(pairing(atom.base.params, atom.places))
        return factor(atom) - indicator((u - 1) * (u + 1), wanted)
    if any(isinstance(inner, Exp) for inner in atom.body.atoms()) and not any(map(bound_in, atom.body)):
        terms = [Poly({term: atom.body[term]}) for term in sorted(atom.body, key=atom.body.__getitem__)]
        if [signs(term) for term in terms] == [NEGATIVE, POSITIVE]:
            minus_v, u = terms
            return factor(atom) - indicator(log(u) - log(minus_v), wanted)  # `log` takes the magnitude
    return Poly()


@axioms
def impossible_signs(polys: Sequence[Poly], weights: Sequence[Rational]) -> Iterator[Poly]:
    """The indicators of the signs that a weighted sum rules out: [u < 0] [v > 0], say, if u - v is positive."""
    possible = factored_signs(total(poly * weight for poly, weight in zip(polys, weights, strict=True)))
    if possible == ANY_SIGN:
        return
    for chosen in choices((NEGATIVE, ZERO, POSITIVE), repeat=len(polys)):
        implied = ZERO
        for sign, weight in zip(chosen, weights, strict=True):
            implied = signs_of_sum(implied, signs_of_product(sign, signs_of_number(weight)))
        if not possible & implied:
            yield reduced(product(map(indicator, polys, chosen)))
