"""Ways to show that a polynomial is zero, beyond reducing it."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, product
from math import lcm

from derive.check.prover.calculus import Substitution
from derive.check.prover.factoring import signs, signs_of_number, signs_of_product, signs_of_sum
from derive.check.prover.matrices import Inverse
from derive.check.prover.polynomial import Poly, constant, factor, literals, normal, splice
from derive.check.prover.powers import Null, Step, factored_signs, indicator, power
from derive.check.prover.rules import reduced, reducer, rules_from
from derive.check.prover.terms import (
    AXIS,
    DELTA,
    NEGATIVE,
    POSITIVE,
    ZERO,
    Atom,
    Indices,
    Term,
    bound_in,
    fresh,
    is_free,
    pairing,
    quotient,
    sizes_of,
)
from derive.check.prover.transcendental import COS, SIN, Applied, Exp, Log, applied, log
from derive.check.prover.workspace import workspace


def vanishes(goal: Poly) -> bool:
    """Reduces, and clears the denominators that stand outside all sums, highest first."""
    by_deltas: dict[Term, Poly] = {}
    for term, coefficient in reduced(goal).items():
        by_deltas.setdefault(tuple(f for f in term if f[0] is DELTA), Poly())[term] = coefficient
    # Each part is cleared alone, since a denominator is known not to be zero only where its deltas are 1.
    for part in by_deltas.values():
        below = [(atom, indices, -n) for term in part for atom, indices, n in filter(is_free, term) if n < 0]
        if not below or len(part) == 1 or not vanishes(splice([max(below)], (), part, {})):
            return False
    return True


def multiplied_through(goal: Poly) -> Iterator[Poly]:
    """The goal times each matrix whose inverse stands at one of its axes. Each is zero only if the goal is."""
    ends = {}
    for atom, indices, _ in (f for term in goal for f in term):
        if isinstance(atom, Inverse) and is_free((atom, outer := indices[atom.own :], 1)):
            for side, axis in enumerate((indices[: atom.own // 2], indices[atom.own // 2 : atom.own])):
                if len(set(axis)) == len(axis) and all(i.role == AXIS and i not in outer for i in axis):
                    ends[atom, side, axis, outer] = None
    for atom, side, axis, outer in sorted(ends, reverse=True):
        inner = fresh(sizes_of(axis))
        matrix = atom.body.renamed(pairing(atom.params, (*(inner + axis if side else axis + inner), *outer)))
        result = Poly()
        for term, coefficient in goal.items():
            whole = Poly({term: 1}).renamed(pairing(axis, inner))
            result.include(_cancelled(term, atom, side, axis, outer) or matrix.times(whole, inner), coefficient)
        yield result


def _cancelled(term: Term, inverse: Inverse, side: int, axis: Indices, outer: Indices) -> Poly | None:
    """The term with the identity for the inverse, if the axis is that inverse's alone."""
    match [f for f in term if not set(axis).isdisjoint(f[1])]:
        case [(atom, indices, 1) as end] if atom is inverse:
            for way in inverse.arrangements(indices):
                halves = way[: len(axis)], way[len(axis) : inverse.own]
                if halves[side] == axis and set(axis).isdisjoint(halves[1 - side]) and way[inverse.own :] == outer:
                    deltas = [(DELTA, pair, 1) for pair in zip(*halves, strict=True)]
                    return normal([*(f for f in term if f is not end), *deltas], bound_in(term))
    return None


def entries(goal: Poly) -> Iterator[Poly]:
    """The goal at each value of its indices over sizes that are written out."""
    small = [i for i in goal.free() if workspace().writes_out(i.size)]
    for values in product(*(literals(i.size) for i in small)):
        yield goal.renamed(pairing(small, values))


def with_logarithms_compared(goal: Poly) -> Poly:
    """The sign of exp(a) - exp(b) is that of a - b, and the sign of log|u| is that of u**2 - 1."""

    def simpler(atom: Atom) -> Poly | None:
        if not isinstance(atom, Step | Null):
            return None
        wanted = POSITIVE if isinstance(atom, Step) else ZERO
        if isinstance(atom.base, Log):
            return indicator(power(atom.base.body.renamed(pairing(atom.base.params, atom.places)), 2) - 1, wanted)
        sides = [Poly({term: c}) for term, c in sorted(atom.body.items(), key=lambda item: item[1])]
        if [signs(side) for side in sides] == [NEGATIVE, POSITIVE] and any(
            isinstance(a, Exp) for a in atom.body.atoms()
        ):
            if not any(map(bound_in, atom.body)):
                return indicator(log(sides[1]) - log(sides[0]), wanted)
        return None

    return Substitution(simpler)(goal)


def relate_comparisons(goal: Poly) -> None:
    """Adds rules for signs that exclude each other: u < 0 and v > 0, say, where u - v is positive."""
    steps = [atom for atom in goal.within() if isinstance(atom, Step | Null)]
    bodies = {atom.body.frozen(): atom for atom in steps}
    for first, second in combinations(bodies.values(), 2):
        if sizes_of(first.params) == sizes_of(second.params) or not first.params or not second.params:
            _relate(first.body, second.body)


def _relate(u: Poly, v: Poly) -> None:
    for ratio in {quotient(u[term], v[term]): None for term in u if term in v}:
        gap = factored_signs(u - v * ratio)
        for of_u, of_v in product((NEGATIVE, ZERO, POSITIVE), repeat=2):
            if not gap & signs_of_sum(of_u, signs_of_product(of_v, signs_of_number(-ratio))):
                reducer().add(rules_from(reduced(indicator(u, of_u) * indicator(v, of_v))))


def with_angles_expanded(goal: Poly) -> Poly:
    """Sines and cosines of sums and multiples, in terms of those of single terms."""
    waves = [atom for atom in goal.within() if isinstance(atom, Applied) and atom.function in (SIN, COS)]
    unit = Fraction(1, lcm(*(c.denominator for atom in waves for c in atom.body.values())))

    def expanded(atom: Atom) -> Poly | None:
        if atom not in waves or not isinstance(atom, Applied):
            return None
        cos, sin = constant(1), Poly()
        for term, coefficient in atom.body.items():
            angle = Poly({term: 1}) * (unit if coefficient > 0 else -unit)
            c, s = applied(COS, angle), applied(SIN, angle)
            for _ in range(int(abs(coefficient) / unit)):
                cos, sin = cos * c - sin * s, sin * c + cos * s
        value = sin if atom.function is SIN else cos
        return None if value == factor(atom) else value

    return Substitution(expanded)(goal) if waves else goal
