"""Polynomials in indexed factors, kept in a normal form so that like terms merge."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from math import floor, prod
from typing import Any

from derive import ops
from derive.core import limits
from derive.core.errors import DeriveError
from derive.core.expr import Dimension, Expr, Index, Number
from derive.indices.relations import RELATIONS
from derive.indices.terms import Factor, Term, bound, indices_of, is_bound, rank

Polynomial = dict[Term, Fraction]


def monomial(*factors: Factor, coefficient: Fraction | int = 1, over: Sequence[Index] = ()) -> Polynomial:
    """The product of the factors, summed over `over`."""
    new = {index: bound(-1 - k, index.size) for k, index in enumerate(over)}
    scale, term = _normal(tuple(factor.renamed(new) for factor in factors) if new else factors, tuple(new.values()))
    return {term: scale * coefficient} if scale and coefficient else {}


def add(polynomials: Iterable[Polynomial]) -> Polynomial:
    total: Polynomial = {}
    for polynomial in polynomials:
        for term, coefficient in polynomial.items():
            total[term] = total.get(term, 0) + coefficient
    return {term: coefficient for term, coefficient in total.items() if coefficient}


def scaled(polynomial: Polynomial, factor: Fraction | int) -> Polynomial:
    return {term: coefficient * factor for term, coefficient in polynomial.items() if factor}


def multiply(left: Polynomial, right: Polynomial, over: Sequence[Index] = ()) -> Polynomial:
    return product([left, right], over)


def product(factors: Sequence[Polynomial], over: Sequence[Index] = ()) -> Polynomial:
    """The product, summed over `over`."""
    if prod(map(len, factors)) > limits.TERMS:
        raise DeriveError(
            f"a derivative is too large once multiplied out: the limit is {limits.TERMS:,} terms; name its parts"
        )
    terms = []
    for choice in itertools.product(*(factor.items() for factor in factors)):
        numbers = itertools.count()
        parts = [factor for term, _ in choice for factor in _apart(term, numbers)]
        terms.append(monomial(*parts, coefficient=prod(c for _, c in choice), over=over))
    return add(terms)


def _apart(term: Term, numbers: Iterator[int]) -> Term:
    """The term with new numbers for its bound indices."""
    new = {index: bound(next(numbers), index.size) for index in indices_of(term) if is_bound(index)}
    return tuple(factor.renamed(new) for factor in term) if new else term


def contract(polynomial: Polynomial, over: Sequence[Index]) -> Polynomial:
    return add(monomial(*term, coefficient=coefficient, over=over) for term, coefficient in polynomial.items())


def rename(polynomial: Polynomial, old: Sequence[Index], new: Sequence[Index]) -> Polynomial:
    if tuple(old) == tuple(new):
        return polynomial
    names = dict(zip(old, new, strict=True))
    return add(monomial(*(f.renamed(names) for f in term), coefficient=c) for term, c in polynomial.items())


def free_indices(polynomial: Polynomial) -> list[Index]:
    return sorted(
        {i for term in polynomial for i in indices_of(term) if not is_bound(i)}, key=lambda i: (i.name, i.size)
    )


def size(polynomial: Polynomial) -> int:
    return sum(len(term) + 1 for term in polynomial)


def atoms(polynomial: Polynomial) -> list[Expr]:
    return list({factor.atom: None for term in polynomial for factor in term})


def signature(polynomial: Polynomial) -> tuple[frozenset[tuple[Term, Fraction]], Fraction]:
    """What a polynomial shares with all its multiples, and which multiple it is."""
    lead = polynomial[min(polynomial, key=lambda term: [_order(factor) for factor in term])]
    return frozenset((term, coefficient / lead) for term, coefficient in polynomial.items()), lead


def _order(factor: Factor) -> Any:
    return rank(factor.atom), [index.name for index in factor.indices], factor.power


@lru_cache(maxsize=1 << 16)
def _normal(given: Term, also_bound: tuple[Index, ...]) -> tuple[Fraction, Term]:
    summed = dict.fromkeys([*filter(is_bound, indices_of(given)), *also_bound])
    factors = _merged(given)
    while (related := _related(factors)) is not None:
        factors = _merged(related)
    left = indices_of(factors)
    factors = _merged([*factors, *(Factor(ops.dimension(index.size)) for index in summed if index not in left)])
    coefficient, kept = Fraction(1), []
    for factor in factors:
        if isinstance(factor.atom, Number):
            whole = floor(factor.power)
            if not factor.atom.value:
                return Fraction(0), ()
            coefficient *= factor.atom.value**whole
            factor = factor._replace(power=factor.power - whole)
        if factor.power:
            kept.append(factor)
    new = _canonical_names(kept)
    return coefficient, tuple(sorted((_oriented(factor.renamed(new)) for factor in kept), key=_order))


def _related(factors: list[Factor]) -> list[Factor] | None:
    for k, factor in enumerate(factors):
        others = factors[:k] + factors[k + 1 :]
        for relation in RELATIONS:
            if (result := relation(factor, others)) is not None:
                return result
    return None


def _oriented(factor: Factor) -> Factor:
    if len(factor.indices) > 1 and factor.indices[-2].name > factor.indices[-1].name and factor.is_symmetric:
        return factor.turned
    return factor


def _merged(factors: Iterable[Factor]) -> list[Factor]:
    powers: dict[tuple[Expr, tuple[Index, ...]], Fraction | int] = {}
    for factor in map(_oriented, factors):
        parts = [factor.atom]
        if isinstance(factor.atom, Dimension):
            parts = [ops.dimension(size) for size in factor.atom.size.factors]
        for atom in parts:
            powers[atom, factor.indices] = powers.get((atom, factor.indices), 0) + factor.power
    return [Factor(atom, indices, power) for (atom, indices), power in powers.items() if power and atom is not ops.UNIT]


def _canonical_names(factors: list[Factor]) -> dict[Index, Index]:
    """Names for the bound indices that depend only on how the factors connect them, by colour refinement."""
    colours = {index: 0 for index in indices_of(factors) if is_bound(index)}
    while len(set(colours.values())) < len(colours):
        refined = _refined(factors, colours)
        if len(set(refined.values())) == len(set(colours.values())):  # a true tie: single one of them out
            values = list(refined.values())
            refined[min((index for index in refined if values.count(refined[index]) > 1), key=refined.__getitem__)] = -1
            refined = _refined(factors, refined)
        colours = refined
    return {index: bound(colour, index.size) for index, colour in colours.items()}


def _refined(factors: list[Factor], colours: Mapping[Index, int]) -> dict[Index, int]:
    seen: dict[Index, list[Any]] = {index: [] for index in colours}
    for factor in factors:
        around = [("#", colours[index]) if index in colours else (index.name, 0) for index in factor.indices]
        places = list(range(len(around)))
        if factor.is_symmetric:
            around[-2:], places[-1] = sorted(around[-2:]), places[-2]
        for place, index in zip(places, factor.indices, strict=True):
            if index in seen:
                seen[index].append((rank(factor.atom), factor.power, (place, *around)))
    keys = {index: (colours[index], *sorted(uses)) for index, uses in seen.items()}
    order = sorted(set(keys.values()))
    return {index: order.index(key) for index, key in keys.items()}
