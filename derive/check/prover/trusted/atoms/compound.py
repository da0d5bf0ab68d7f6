"""Compound atoms: functions of a polynomial, interned by its canonical form."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, permutations, product
from math import factorial, prod
from typing import TypeAlias

from derive.check.prover.trusted.algebra.monomials import (
    LITERAL,
    PARAMETER,
    Atom,
    Index,
    Indices,
    Permutation,
    Rational,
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

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        """This power of the same function of another body."""
        raise NotImplementedError

    def derivative(self, d: Differential) -> Poly:
        """The chain rule, given the derivative of any polynomial."""
        raise NotImplementedError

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
        meeting = tuple(i if i.role == LITERAL else params[outer.index(i)] for i in outer)
        return workspace().once(
            (self, meeting, exponent), lambda: self.remade(self.body.renamed(pairing(params, meeting)), exponent)
        )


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
    """The canonical form of a polynomial that is not 0. `axes` are the ways to order the indices that come first."""
    outer = sorted((i for i in poly.free() if i not in axes[0]), key=lambda i: repr(i.size))
    params = (*axes[0], *numbered(PARAMETER, sizes_of(outer)))
    forms = []
    for arguments in ((*way, *order) for way in axes for order in _orders(outer)):
        body = poly.renamed(pairing(arguments, params))
        scale = body[max(body, key=rank)]
        forms.append(((body * quotient(1, scale)).frozen(), scale, arguments))
    least, scale, arguments = min(forms, key=lambda form: form[0])

    def rearrangements(wanted: Rational) -> tuple[Permutation, ...]:
        ways = [way for body, by, way in forms if body == least and by == wanted and way != arguments]
        return tuple(tuple(map(arguments.index, way)) for way in ways)

    return Closure(scale, Poly(least), params, arguments, rearrangements(scale), rearrangements(-scale))


def _orders(indices: Sequence[Index]) -> Iterator[Sequence[Index]]:
    """The ways to exchange indices of one size, which stand together. If those are too many, only the given order."""
    groups = [list(group) for _, group in groupby(indices, key=lambda i: i.size)]
    if prod(factorial(len(group)) for group in groups) > _MOST_ORDERS:
        yield indices
        return
    for choice in product(*map(permutations, groups)):
        yield [i for group in choice for i in group]
