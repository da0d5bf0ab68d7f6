"""Inferences by which a goal follows from simpler ones: an invertible factor cancels, and an array is its entries."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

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
from derive.check.prover.trusted.algebra.zero import inference
from derive.check.prover.trusted.atoms.inverses import Inverse


def parts_by_deltas(goal: Poly) -> list[Poly]:
    """The goal's terms, in groups that have the same deltas."""
    parts: dict[Term, Poly] = {}
    for term, coefficient in goal.items():
        deltas = tuple(factor for factor in term if factor[0] is DELTA)
        parts.setdefault(deltas, Poly())[term] = coefficient
    return list(parts.values())


@inference
def clearing_a_denominator(goal: Poly) -> Iterator[Poly]:
    """a/u + b is zero if a + b u is. The denominator is the highest that stands outside all sums.

    Terms with different deltas are cleared apart, since a denominator may be zero where its term's deltas are.
    """
    for part in parts_by_deltas(goal):
        outside_sums = (factor for term in part for factor in term if is_free(factor))
        denominators = [(atom, indices, -exponent) for atom, indices, exponent in outside_sums if exponent < 0]
        yield splice([max(denominators)], (), part, {}) if denominators else part


@inference
def entry_by_entry(goal: Poly) -> Iterator[Poly]:
    """The goal at each value of its free indices that have a small fixed size."""
    small = [i for i in goal.free() if workspace().writes_out(i.size)]
    for values in product(*(literals(i.size) for i in small)):
        yield goal.renamed(pairing(small, values))


@dataclass(frozen=True, order=True)
class OuterInverse:
    """An inverse in a goal whose rows or columns are an `axis` of that goal. `batch` holds its other indices."""

    inverse: Inverse
    is_columns: bool
    axis: Indices
    batch: Indices


def outer_inverses(goal: Poly) -> set[OuterInverse]:
    found = set()
    for atom, indices, _ in (factor for term in goal for factor in term):
        if isinstance(atom, Inverse):
            rows, columns, batch = _split_indices(atom, indices)
            for is_columns, axis in ((False, rows), (True, columns)):
                is_an_axis = len(set(axis)) == len(axis) and all(i.role == AXIS and i not in batch for i in axis)
                if is_an_axis and is_free((atom, batch, 1)):
                    found.add(OuterInverse(atom, is_columns, axis, batch))
    return found


@inference
def multiplying_by_a_matrix(goal: Poly, end: OuterInverse) -> Iterator[Poly]:
    """inv(A) X + Y is zero if X + A Y is, and likewise from the right."""
    if end not in outer_inverses(goal):
        raise ValueError("the goal does not show that the matrix is invertible")
    inner = fresh(sizes_of(end.axis))
    entry = inner + end.axis if end.is_columns else end.axis + inner
    matrix = end.inverse.body.renamed(pairing(end.inverse.params, entry + end.batch))
    result = Poly()
    for term, coefficient in goal.items():
        multiplied = _with_identity_for(end, term)
        if not multiplied:
            multiplied = matrix.times(Poly({term: 1}).renamed(pairing(end.axis, inner)), inner)
        result.include(multiplied, coefficient)
    yield result


def _with_identity_for(end: OuterInverse, term: Term) -> Poly | None:
    """The term with the identity for the inverse, if no other factor has that axis."""
    match [factor for factor in term if not set(end.axis).isdisjoint(factor[1])]:
        case [(atom, indices, 1) as only] if atom is end.inverse:
            for arrangement in atom.arrangements(indices):
                rows, columns, batch = _split_indices(end.inverse, arrangement)
                axis, other = (columns, rows) if end.is_columns else (rows, columns)
                if axis == end.axis and set(axis).isdisjoint(other) and batch == end.batch:
                    identity = [(DELTA, pair, 1) for pair in zip(rows, columns, strict=True)]
                    return normal([*(factor for factor in term if factor is not only), *identity], bound_in(term))
    return None


def _split_indices(inverse: Inverse, indices: Indices) -> tuple[Indices, Indices, Indices]:
    """Those of its rows, those of its columns, and the rest."""
    half = inverse.own // 2
    return indices[:half], indices[half : inverse.own], indices[inverse.own :]
