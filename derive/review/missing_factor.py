"""A forgotten factor, such as 2 or 1 / n, guessed from the ratio of the sides at a few points."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from itertools import combinations, product
from math import prod

from derive.check.numeric.sieve import Sieve
from derive.core.expr import UNIT, ZERO, Add, Dimension, Div, Expr, Mul, Neg, wrap
from derive.core.sizes import Size
from derive.review.edits import Edit, Put, places_in, put_child, with_child

_MOST_SIZES = 2  # in a factor
_POWERS = (1, -1, 2, -2)
_SIMPLE = 100  # a factor's numerator or its denominator is at most this


def scaled_side(target: Expr, side: Expr, sieve: Sieve) -> Iterator[Edit]:
    """The side times the factor that would make it the target."""
    if factor := _factor(sieve.ratios(target, side)):
        yield Edit("factor", (factor,), Mul((factor, side)))


def scaled_terms(target: Expr, side: Expr, sieve: Sieve) -> Iterator[Edit]:
    """The same, for one term of a sum."""
    if not isinstance(side, Add) or target.shape != side.shape:
        return
    for k, term in enumerate(side.terms):
        if factor := _factor(sieve.ratios(target - side + term, term)):
            yield Edit("factor", (factor,), with_child(side, k, _times(factor, term)))


def scaled_parts(target: Expr, value: Expr, put: Put, sieve: Sieve) -> Iterator[Edit]:
    """The same, for a value that `put` makes a side of, and for each term within it. The side must be linear in it."""
    side = put(value)
    if target.shape != side.shape:
        return
    parts: list[tuple[Expr, Put]] = [(value, lambda new: new)]
    for part, put_part in places_in(value):
        for k, term in enumerate(part.terms if isinstance(part, Add) else ()):
            parts.append((term, partial(put_child, put_part, part, k)))
    for part, put_part in parts:
        without = put(put_part(_times(ZERO, part)))
        if factor := _factor(sieve.ratios(target - without, side - without)):
            yield Edit("factor", (factor,), put_part(_cancelled(factor, part) or _times(factor, part)))


def _cancelled(factor: Expr, term: Expr) -> Expr | None:
    """The term without the divisor or the first factor that is too many."""
    match term:
        case Div(rest, divisor) if divisor is factor:
            return rest
        case Mul((first, *others)) if factor is UNIT / first or first is UNIT / factor:
            return Mul(tuple(others)) if len(others) > 1 else others[0]
    return None


def _times(factor: Expr, term: Expr) -> Expr:
    return Neg(Mul((factor, term.operand))) if isinstance(term, Neg) else Mul((factor, term))


def _factor(ratios: Sequence[tuple[Mapping[str, int], Fraction]]) -> Expr | None:
    """The simplest product of a number and powers of sizes that has these values at these sizes."""
    if not ratios:
        return None
    names = list(ratios[0][0])
    for powers in _monomials(names):
        numbers = {ratio / _value(powers, sizes) for sizes, ratio in ratios}
        if len(numbers) == 1:
            return _written(numbers.pop(), powers)
    return None


def _monomials(names: Sequence[str]) -> Iterator[dict[str, int]]:
    """The power of each size, with the fewest sizes first: {"m": 1, "n": -1} is m / n."""
    for count in range(_MOST_SIZES + 1):
        for chosen in combinations(names, count):
            for powers in product(_POWERS, repeat=count):
                yield dict(zip(chosen, powers, strict=True))


def _value(powers: Mapping[str, int], sizes: Mapping[str, int]) -> Fraction:
    return prod((Fraction(sizes[name]) ** power for name, power in powers.items()), start=Fraction(1))


def _written(number: Fraction, powers: Mapping[str, int]) -> Expr | None:
    """None for 0, 1 and -1, which are no forgotten factors, and for a fraction that is not simple."""
    is_sign = abs(number) == 1 and not powers
    if number == 0 or is_sign or min(abs(number.numerator), number.denominator) > _SIMPLE:
        return None
    above = [name for name, power in powers.items() for _ in range(power)]
    below = [name for name, power in powers.items() for _ in range(-power)]
    numerator, denominator = _product(number.numerator, above), _product(number.denominator, below)
    return numerator if denominator is UNIT else numerator / denominator


def _product(number: int, names: Sequence[str]) -> Expr:
    factors: list[Expr] = [Dimension(Size.of(name)) for name in names]
    if number != 1 or not names:
        factors.insert(0, wrap(number))
    return Mul(tuple(factors)) if len(factors) > 1 else factors[0]
