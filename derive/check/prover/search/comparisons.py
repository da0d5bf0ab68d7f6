"""Finding the comparisons in a goal that bear on each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from derive.check.prover.trusted.algebra.calculation import rewriter
from derive.check.prover.trusted.algebra.monomials import Rational, quotient
from derive.check.prover.trusted.algebra.normal_form import Poly
from derive.check.prover.trusted.atoms.bases import Sum, bases
from derive.check.prover.trusted.atoms.indicators import Null, Step
from derive.check.prover.trusted.atoms.known_signs import knowledge
from derive.check.prover.trusted.axioms.sign_laws import impossible_signs

_MOST_FOR_TRIPLES = 8


def relate_comparisons(goal: Poly) -> None:
    """Adds a rule for each combination of signs that cannot be."""
    for polys, weights in _weighted_sums(goal):
        for zero in impossible_signs(polys, weights):
            rewriter().add(zero)


def _weighted_sums(goal: Poly) -> Iterator[tuple[Sequence[Poly], list[Rational]]]:
    """Two or three polynomials whose signs matter, with weights by which a term cancels from their sum."""
    indicators = [atom for atom in goal.within() if isinstance(atom, Step | Null)]
    compared = list({atom.body.frozen(): atom.body for atom in indicators}.values())
    if not compared:
        return
    facts = list(knowledge().facts.values())
    known = {atom: atom.body for fact in facts for atom, _, _ in bases(fact.poly)[1] if isinstance(atom, Sum)}
    for u, v in [*combinations(compared, 2), *product(compared, known.values())]:
        for ratio in dict.fromkeys(quotient(u[term], v[term]) for term in u if term in v):
            yield (u, v), [1, -ratio]
    if len(compared) <= _MOST_FOR_TRIPLES:
        for triple in combinations(compared, 3):
            if weights := _cancelling_weights(*triple):
                yield triple, weights


def _cancelling_weights(u: Poly, v: Poly, w: Poly) -> list[Rational] | None:
    """Weights, none of them 0, with which two terms cancel: the cross product of those terms' coefficients."""
    for first, second in combinations({**u, **v, **w}, 2):
        a, b, c = (poly.get(first, 0) for poly in (u, v, w))
        x, y, z = (poly.get(second, 0) for poly in (u, v, w))
        weights = [b * z - c * y, c * x - a * z, a * y - b * x]
        if all(weights):
            return weights
    return None
