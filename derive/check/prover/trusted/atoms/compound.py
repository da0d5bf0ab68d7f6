"""Compound atoms: functions of a polynomial, interned by its canonical form."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, permutations, product
from math import factorial, prod
from typing import NamedTuple, TypeAlias

from derive.check.prover.trusted.algebra.monomials import (
    LITERAL,
    PARAMETER,
    Atom,
    Index,
    Indices,
    Permutation,
    Rational,
    Term,
    numbered,
    pairing,
    quotient,
    sizes_of,
)
from derive.check.prover.trusted.algebra.normal_form import Poly
from derive.check.prover.trusted.algebra.term_order import rank
from derive.check.prover.trusted.algebra.workspace import workspace

Differential: TypeAlias = Callable[[Poly], Poly]

_MOST_ORDERS = 24


class Compound(Atom):
    """A function of its `body`."""

    body: Poly
    is_orthogonal = False  # as a square matrix over its own indices

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        """This power of the same function of another body."""
        raise NotImplementedError

    def derivative(self, d: Differential) -> Poly:
        """Its derivative, given `d`, which differentiates any polynomial."""
        raise NotImplementedError

    def seams(self) -> list[Poly]:
        """Its rule for the derivative may fail where one of these is zero."""
        return []

    def determinant(self) -> Poly | None:
        """That of the square matrix over its own indices, if a formula for it is known."""
        return None

    def reciprocal_root(self, indices: Indices, exponent: Rational) -> Poly | None:
        """The reciprocal of this factor, if it is a root that is never zero."""
        return None

    def is_stale(self) -> bool:
        """Whether the signs that have become known since it was made would give it a simpler form."""
        return False

    def expansion(self, indices: Indices, exponent: Rational) -> Poly | None:
        """Where indices meet, or are numbers, the body may simplify, so the atom is made anew."""
        outer = indices[self.own :]
        if not outer or (len(set(outer)) == len(outer) and min(outer).role != LITERAL):
            return None
        params = self.params[self.own :]
        # For f(p0, p1, p2) at (i, i, 0), the body is taken at (p0, p0, 0).
        pattern = tuple(i if i.role == LITERAL else params[outer.index(i)] for i in outer)

        def remake() -> Poly:
            return self.remade(self.body.renamed(pairing(params, pattern)), exponent)

        return workspace().once((self, pattern, exponent), remake)


@dataclass(frozen=True)
class Closure:
    """A polynomial is `scale` times `body`, with `arguments` for `params`.

    Permuting the arguments by a symmetry keeps the body's value, and by a mirror negates it.
    """

    scale: Rational
    body: Poly
    params: Indices
    arguments: Indices
    symmetries: tuple[Permutation, ...]
    mirrors: tuple[Permutation, ...]


def closure(poly: Poly, axes: Sequence[Indices] = ((),)) -> Closure:
    """The canonical form of a polynomial that is not 0: the least over all orders of its free indices, scaled so that
    its highest term has the coefficient 1. So x[i] - x[j] and 2 x[k] - 2 x[l] have one body.

    `axes` are the ways to order the indices that come first, such as a matrix's rows and columns.
    """
    outer = sorted((i for i in poly.free() if i not in axes[0]), key=lambda i: repr(i.size))
    params = (*axes[0], *numbered(PARAMETER, sizes_of(outer)))
    candidates = []
    for first, rest in product(axes, _orders(outer)):
        arguments = (*first, *rest)
        body = poly.renamed(pairing(arguments, params))
        scale = body[max(body, key=rank)]
        candidates.append(_Candidate((body * quotient(1, scale)).frozen(), scale, arguments))
    best = min(candidates, key=lambda candidate: candidate.terms)
    alike = [other for other in candidates if other.terms == best.terms and other.arguments != best.arguments]

    def rearrangements(scale: Rational) -> tuple[Permutation, ...]:
        return tuple(tuple(map(best.arguments.index, other.arguments)) for other in alike if other.scale == scale)

    symmetries, mirrors = rearrangements(best.scale), rearrangements(-best.scale)
    return Closure(best.scale, Poly(best.terms), params, best.arguments, symmetries, mirrors)


class _Candidate(NamedTuple):
    terms: tuple[tuple[Term, Rational], ...]
    scale: Rational
    arguments: Indices


def _orders(indices: Sequence[Index]) -> Iterator[Sequence[Index]]:
    """The ways to exchange indices of one size, which stand together. If those are too many, only the given order."""
    groups = [list(group) for _, group in groupby(indices, key=lambda i: i.size)]
    if prod(factorial(len(group)) for group in groups) > _MOST_ORDERS:
        yield indices
        return
    for choice in product(*map(permutations, groups)):
        yield [i for group in choice for i in group]
