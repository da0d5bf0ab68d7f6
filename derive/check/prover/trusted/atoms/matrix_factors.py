"""Seeing that a square matrix, which is multiplied out, is a product."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from derive.check.prover.trusted.algebra.factoring import factorised
from derive.check.prover.trusted.algebra.monomials import (
    BOUND,
    DELTA,
    Indices,
    Term,
    bound_in,
    fresh,
    moved,
    pairing,
    sizes_of,
    without,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, delta, normal, product
from derive.check.prover.trusted.algebra.tensors import Tensor


@dataclass(frozen=True)
class Scaled:
    scale: Poly
    rest: Tensor


@dataclass(frozen=True)
class Chain:
    left: Tensor
    right: Tensor


@dataclass(frozen=True)
class Kronecker:
    parts: list[tuple[list[int], Tensor]]  # each with the places of its indices in the whole axis


def split(matrix: Tensor) -> Scaled | Chain | Kronecker | None:
    number, powers, sums = factorised(matrix.poly, keep=matrix.indices)
    factors = [normal([f], ()) for f in powers] + [part for part, times in sums for _ in range(times)]
    places = [{k % len(matrix.layout[0]) for k, i in enumerate(matrix.indices) if i in f.free()} for f in factors]
    if not all(places):
        scale = product(f for f, used in zip(factors, places, strict=True) if not used) * number
        return Scaled(scale, matrix.holding(product(f for f, used in zip(factors, places, strict=True) if used)))
    group = {0}
    for _ in places:
        group = group.union(*(used for used in places if used & group))
    if rest := set(range(len(matrix.layout[0]))) - group:
        polys = [product(f for f, used in zip(factors, places, strict=True) if used <= part) for part in (group, rest)]
        halves = (sorted(group), polys[0] * number), (sorted(rest), polys[1])
        return Kronecker([(half, Tensor.of(poly, *picked(matrix, half))) for half, poly in halves])
    if is_diagonal(matrix):
        return None
    for turned in (False, True):
        for left, right in left_factors(matrix.T if turned else matrix):
            if left.layout == matrix.layout and right.poly != delta(*right.axes) * next(iter(right.poly.values())):
                return Chain(right.T, left.T) if turned else Chain(left, right)
    return None


def picked(matrix: Tensor, places: list[int]) -> list[Indices]:
    return [tuple(axis[k] for k in places) for axis in matrix.axes]


def is_diagonal(matrix: Tensor) -> bool:
    return matrix.poly * delta(*matrix.axes) == matrix.poly


def left_factors(matrix: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Ways to write a matrix as a product whose left factor is one term. Each is checked by multiplying it out."""
    if len(matrix.layout[0]) != 1 or not matrix.poly:
        return
    options = [list(_left_factors_of_term(term, matrix)) for term in matrix.poly]
    for left, some_right in options[0]:
        right = Poly()
        for found, coefficient in zip(options, matrix.poly.values(), strict=True):
            right.include(next((rest.poly for first, rest in found if first == left), Poly()), coefficient)
        if right and (left @ some_right.holding(right)).poly == matrix.poly:
            yield left, some_right.holding(right)


def _left_factors_of_term(term: Term, matrix: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    rows, columns = matrix.axes
    first = [f for f in term if rows[0] in f[1]]
    inner = tuple({i: None for _, indices, _ in first for i in indices if i.role == BOUND or i in columns})
    if len(inner) <= 1 and all(atom is not DELTA for atom, _, _ in first):
        link = fresh(sizes_of(inner))
        rest = [f for f in term if f not in first] + [(DELTA, pair, 1) for pair in zip(link, inner, strict=True)]
        left = normal(moved(first, pairing(inner, link)), ())
        yield Tensor.of(left, rows, link), Tensor.of(normal(rest, bound_in(term)), link, columns)
    for position, scale in enumerate(term):
        if scale in first and not any(i in inner for i in scale[1]):
            left = normal([scale, (DELTA, rows + columns, 1)], ())
            yield matrix.holding(left), matrix.holding(normal(without(term, position), bound_in(term)))
