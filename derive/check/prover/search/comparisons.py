"""Relations between the signs of different quantities."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations
from itertools import product as choices

from derive.check.prover.search.rewriting import reduced, reducer, rules_from
from derive.check.prover.trusted.algebra.factoring import signs, signs_of_number, signs_of_product, signs_of_sum
from derive.check.prover.trusted.algebra.monomials import (
    ANY_SIGN,
    NEGATIVE,
    POSITIVE,
    ZERO,
    Atom,
    Rational,
    bound_in,
    pairing,
    quotient,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, product, total
from derive.check.prover.trusted.atoms.bases import Sum, bases, factored_signs
from derive.check.prover.trusted.atoms.differentiation import Substitution
from derive.check.prover.trusted.atoms.indicators import Null, Step, indicator
from derive.check.prover.trusted.atoms.known_signs import knowledge
from derive.check.prover.trusted.atoms.transcendental import Exp, Log, log

_MOST_FOR_TRIPLES = 8


def with_logarithms_compared(goal: Poly) -> Poly:
    """The sign of exp(a) - exp(b) is that of a - b, and the sign of log|u| is that of u**2 - 1."""

    def simpler(atom: Atom) -> Poly | None:
        if not isinstance(atom, Step | Null):
            return None
        wanted = POSITIVE if isinstance(atom, Step) else ZERO
        if isinstance(atom.base, Log):
            inner = atom.base.body.renamed(pairing(atom.base.params, atom.places))
            return indicator((inner - 1) * (inner + 1), wanted)
        sides = [Poly({term: c}) for term, c in sorted(atom.body.items(), key=lambda item: item[1])]
        is_exponential = any(isinstance(a, Exp) for a in atom.body.atoms()) and not any(map(bound_in, atom.body))
        if is_exponential and [signs(side) for side in sides] == [NEGATIVE, POSITIVE]:
            return indicator(log(sides[1]) - log(sides[0]), wanted)
        return None

    return Substitution(simpler)(goal)


def relate_comparisons(goal: Poly) -> None:
    """Adds a rule for each combination of signs that cannot be: u < 0 and v > 0, say, where u - v is positive."""
    compared = list({a.body.frozen(): a.body for a in goal.within() if isinstance(a, Step | Null)}.values())
    facts = list(knowledge().facts.values()) if compared else []
    known = {a: a.body for fact in facts for a, _, _ in bases(fact.poly)[1] if isinstance(a, Sum)}
    for u, v in [*combinations(compared, 2), *choices(compared, known.values())]:
        for ratio in {quotient(u[term], v[term]): None for term in u if term in v}:
            _exclude([u, v], [1, -ratio])
    for triple in combinations(compared, 3) if len(compared) <= _MOST_FOR_TRIPLES else ():
        for weights in _dependencies(*triple):
            _exclude(triple, weights)


def _dependencies(u: Poly, v: Poly, w: Poly) -> Iterator[list[Rational]]:
    """Weights with which two terms of the three polynomials cancel."""
    for first, second in combinations({**u, **v, **w}, 2):
        (a, b, c), (x, y, z) = ([poly.get(term, 0) for poly in (u, v, w)] for term in (first, second))
        if all(weights := [b * z - c * y, c * x - a * z, a * y - b * x]):
            yield weights
            return


def _exclude(polys: Sequence[Poly], weights: Sequence[Rational]) -> None:
    possible = factored_signs(total(poly * weight for poly, weight in zip(polys, weights, strict=True)))
    for chosen in choices((NEGATIVE, ZERO, POSITIVE), repeat=len(polys)) if possible != ANY_SIGN else ():
        if not possible & reduce(signs_of_sum, map(signs_of_product, chosen, map(signs_of_number, weights))):
            reducer().add(rules_from(reduced(product(map(indicator, polys, chosen)))))
