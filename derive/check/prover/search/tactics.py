"""Ways to show that a polynomial is zero, beyond reducing it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from derive.check.prover.search.rewriting import reduced
from derive.check.prover.trusted.algebra.monomials import (
    AXIS,
    DELTA,
    Indices,
    Term,
    bound_in,
    fresh,
    is_free,
    pairing,
    sizes_of,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, literals, normal, splice
from derive.check.prover.trusted.algebra.workspace import workspace
from derive.check.prover.trusted.atoms.matrices import Inverse

_MOST_MATRICES = 3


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


def vanishes_multiplied(goal: Poly) -> bool:
    """Also multiplies through by matrices, and takes the entries along small sizes one by one."""
    small = [i for i in goal.free() if workspace().writes_out(i.size)]
    entries = (goal.renamed(pairing(small, values)) for values in product(*(literals(i.size) for i in small)))
    return all(_vanishes_within(entry, _MOST_MATRICES) for entry in entries)


def _vanishes_within(goal: Poly, depth: int) -> bool:
    goal = reduced(goal)
    return vanishes(goal) or (depth > 0 and any(_vanishes_within(new, depth - 1) for new in _multiplied_through(goal)))


def _multiplied_through(goal: Poly) -> Iterator[Poly]:
    """The goal times each matrix whose inverse stands at one of its axes. Each is zero only if the goal is."""
    ends: dict[tuple[Inverse, int, Indices, Indices], None] = {}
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
