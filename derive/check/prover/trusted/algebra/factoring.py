"""A polynomial as a product of irreducible ones, and the signs that it may have."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from fractions import Fraction
from functools import cache
from math import gcd, lcm
from typing import Any, TypeAlias

from derive.check.prover.trusted.algebra.labelling import labelled
from derive.check.prover.trusted.algebra.monomials import (
    ANY_SIGN,
    NEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Factor,
    Index,
    Rational,
    Term,
    bound_in,
    components,
    is_free,
    simplest,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, normal, product, repeated, splice, total
from derive.check.prover.trusted.algebra.workspace import workspace

Pieces: TypeAlias = dict[Term, Rational]

_HIGHEST_SPLIT = 6


def pieces(term: Term) -> Pieces:
    """The term as a product of powers of factors and of sums that do not split."""
    found: Pieces = {}
    for members, links in components(term, bound_in(term)):
        atom, indices, exponent = members[0]
        piece = labelled(members, links) if links else ((atom, indices, 1),)
        found[piece] = found.get(piece, 0) + (1 if links else exponent)
    return found


def piece_power(piece: Term, exponent: Rational) -> Poly:
    if is_free(piece[0]):
        return normal([(piece[0][0], piece[0][1], simplest(exponent))], ())
    return repeated(Poly({piece: 1}), exponent)


def factorised(poly: Poly, keep: Collection[Index] = ()) -> tuple[Rational, list[Factor], list[tuple[Poly, int]]]:
    """A number, powers of atoms and powers of irreducible sums, whose product is this polynomial, which is not 0.

    It is first put over a common denominator, leaving out the denominators that have an index in `keep`.
    """
    common: list[Factor] = []
    while content := _content(poly, keep):
        common += content
        poly = splice([(atom, indices, -exponent) for atom, indices, exponent in content], (), poly, {})
    if (number := poly.number()) is not None:
        return number, common, []
    number, sums = workspace().once((factorised, poly.frozen()), lambda: _irreducibles(poly))
    return number, common, sums


def _content(poly: Poly, keep: Collection[Index]) -> list[Factor]:
    """The lowest power of each factor that stands outside all sums, where it is not 0."""
    powers = [{f[:2]: f[2] for f in term if is_free(f)} for term in poly]
    bases = {base: None for found in powers for base in found}
    lowest = [(*base, min(found.get(base, 0) for found in powers)) for base in bases]
    # An indicator cannot be divided by, so it is left to be found as a polynomial factor.
    return [f for f in lowest if f[2] and not f[0].idempotent and not any(i in keep for i in f[1])]


def _irreducibles(poly: Poly) -> tuple[Rational, list[tuple[Poly, int]]]:
    monomials = [pieces(term) for term in poly]
    uses = Counter(piece for monomial in monomials for piece in monomial)
    is_linear = any(uses[piece] == 1 and exponent == 1 for m in monomials for piece, exponent in m.items())
    if is_linear and len(poly) > 1 and len(poly) not in uses.values():
        return 1, [(poly, 1)]
    # Each variable is a power of a piece, chosen so that all degrees are whole and positive.
    exponents: dict[tuple[Term, bool], list[Rational]] = {}
    for monomial in monomials:
        for piece, exponent in monomial.items():
            exponents.setdefault((piece, exponent > 0), []).append(exponent)
    variables = [(piece, _unit(found)) for (piece, _), found in exponents.items()]
    degrees = [tuple(max(0, m.get(piece, 0) // unit) for piece, unit in variables) for m in monomials]
    workspace().spend(len(poly) * len(variables) + max(map(sum, degrees)) ** 2)
    number, found = _flint_factors(dict(zip(degrees, poly.values(), strict=True)))

    def restored(degree: tuple[int, ...]) -> Poly:
        return product(piece_power(piece, k * unit) for (piece, unit), k in zip(variables, degree, strict=True) if k)

    return number, [(total(restored(degree) * c for degree, c in part.items()), times) for part, times in found]


def _unit(exponents: list[Rational]) -> Fraction:
    """A divisor of the exponents, which have one sign. A high one is taken whole: x**200 + 1 is best left unsplit."""
    denominator = lcm(*(exponent.denominator for exponent in exponents))
    common = gcd(*(int(exponent * denominator) for exponent in exponents))
    return Fraction(common if common > _HIGHEST_SPLIT else 1, denominator if exponents[0] > 0 else -denominator)


def _flint_factors(poly: dict[tuple[int, ...], Rational]) -> tuple[Rational, list[tuple[dict[Any, Rational], int]]]:
    import flint

    def exact(number: Any) -> Rational:
        return simplest(Fraction(int(number.p), int(number.q)))

    ring = flint.fmpq_mpoly_ctx.get(("x", len(next(iter(poly)))), "lex")
    number, parts = ring.from_dict({k: flint.fmpq(c.numerator, c.denominator) for k, c in poly.items()}).factor()
    return exact(number), [({tuple(map(int, k)): exact(c) for k, c in p.to_dict().items()}, int(n)) for p, n in parts]


def primes(number: Rational, largest: int = 1000) -> Iterator[tuple[int, int]]:
    """The magnitude of a number as powers of small primes, and of what is left of it."""
    for whole, direction in ((abs(number.numerator), 1), (number.denominator, -1)):
        divisor = 2
        while whole > 1:
            times = 0
            while whole % divisor == 0:
                whole, times = whole // divisor, times + 1
            if times:
                yield divisor, times * direction
            divisor = divisor + 1 if divisor < largest else whole


# Signs


def signs(poly: Poly) -> int:
    """The signs that the polynomial may have, as far as its terms show."""
    result = ZERO
    for term, coefficient in poly.items():
        found = signs_of_number(coefficient)
        for piece, exponent in pieces(term).items():
            summand = POSITIVE
            for atom, _, power in piece:
                summand = signs_of_product(summand, signs_of_power(atom.signs(), power))
            whole = summand if is_free(piece[0]) else signs_of_sum(summand, summand)
            found = signs_of_product(found, signs_of_power(whole, exponent))
        if (result := signs_of_sum(result, found)) == ANY_SIGN:
            break
    return result


def signs_of_number(number: Rational) -> int:
    return POSITIVE if number > 0 else NEGATIVE if number < 0 else ZERO


def signs_of_power(base: int, exponent: Rational) -> int:
    """Only an atom that is never negative has an exponent that is not whole."""
    if exponent < 0:
        base &= NONZERO
    return base & ZERO | (POSITIVE if base & NONZERO else 0) if exponent % 2 == 0 else base


@cache
def signs_of_product(left: int, right: int) -> int:
    return sum({signs_of_number(a * b) for a in _examples(left) for b in _examples(right)})


@cache
def signs_of_sum(left: int, right: int) -> int:
    return sum({signs_of_number(a + b) for a in _examples(left) for b in _examples(right)})


def _examples(possible: int) -> list[int]:
    return [number for number in range(-2, 3) if signs_of_number(number) & possible]
