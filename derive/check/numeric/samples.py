"""Random values for symbols. A sample holds plain numbers, which are given each symbol's structure at any precision."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from math import prod
from random import Random
from typing import TypeAlias

import numpy as np
from flint import arb

from derive.check.numeric import balls
from derive.check.numeric.balls import Array
from derive.check.numeric.evaluate import Point, Setting, Work
from derive.check.numeric.structured import with_structure
from derive.core.expr import Expr, Symbol
from derive.core.structure import Structure

_DENOMINATOR = 10**6

# How one symbol is drawn: given the random source, a function that draws the entry in row i and column j.
Style: TypeAlias = Callable[[Random], Callable[[int, int], float]]


def between(low: float, high: float) -> Style:
    return lambda random: lambda i, j: random.uniform(low, high)


def among(*choices: float) -> Style:
    return lambda random: lambda i, j: random.choice(choices)


def one_of(*styles: Style) -> Style:
    """A style of its own for each symbol."""
    return lambda random: random.choice(styles)(random)


def near_identity(random: Random) -> Callable[[int, int], float]:
    return lambda i, j: random.uniform(1, 2) if i == j else random.uniform(-0.2, 0.2)


def scattered(random: Random) -> Callable[[int, int], float]:
    return lambda i, j: random.uniform(-1, 1) * 10 ** random.uniform(-3, 3)


ORDINARY = between(-2, 2)
POSITIVE, NEGATIVE, FRACTIONS, SMALL = between(0.1, 3), between(-3, -0.1), between(0.02, 0.98), between(-0.1, 0.1)
LAST_CLASSES = between(-2, 2)  # as ORDINARY, but labels take the last two classes
VARIED = one_of(ORDINARY, POSITIVE, NEGATIVE, FRACTIONS, SMALL, between(2, 10), near_identity)


@dataclass(frozen=True)
class Sample:
    sizes: Mapping[str, int]
    numbers: Mapping[Symbol, Array]
    tied: tuple[Symbol, ...] = ()  # set so that an equality such as 3 * t == 1 holds; their numbers are exact fractions

    @property
    def largest_entry(self) -> float:
        return max((float(abs(numbers).max()) for numbers in self.numbers.values()), default=0)

    def with_numbers(self, symbol: Symbol, numbers: Array) -> Sample:
        return replace(self, numbers={**self.numbers, symbol: numbers})

    def values(self) -> dict[Expr, Array]:
        """At the precision in force."""
        values: dict[Expr, Array] = {}
        for symbol, numbers in self.numbers.items():
            exact = _fractions(numbers) if symbol in self.tied else balls.balls(numbers)
            values[symbol] = with_structure(symbol, exact)
        return values

    def point(self, step_bits: int, work: Work) -> Point:
        """The point whose differences take steps of 2**-step_bits."""
        work.spend(sum(numbers.size for numbers in self.numbers.values()))
        return Point(Setting(self.sizes, balls.UNIT / 2**step_bits, work), self.values())


def draw(symbol: Symbol, sizes: Mapping[str, int], style: Style, random: Random, work: Work) -> Array:
    shape = tuple(size.at(sizes) for size in symbol.shape)
    work.spend(3 * prod(shape))
    if symbol.classes:
        classes = symbol.classes.at(sizes)
        lowest = max(0, classes - 2) if style is LAST_CLASSES else 0
        labels = [random.randrange(lowest, classes) for _ in range(prod(shape))]
        return np.array(labels, dtype=float).reshape(shape)
    entry = style(random)
    numbers = np.array([entry(row, column) for *_, row, column in product(*map(range, shape))], dtype=float)
    return admissible(symbol, numbers.reshape(shape))


def admissible(symbol: Symbol, numbers: Array) -> Array:
    """The numbers, with ones in place of the zeros that the symbol's declaration forbids."""
    if symbol.structure & (Structure.POSITIVE | Structure.SIMPLEX):
        return np.where(numbers == 0, 1, abs(numbers))
    if Structure.SPD in symbol.structure:
        return np.where((numbers == 0) & np.eye(numbers.shape[-1], dtype=bool), 1, numbers)
    return numbers


def simple_fraction(number: float) -> Fraction:
    return Fraction(number).limit_denominator(_DENOMINATOR)


def _fractions(numbers: Array) -> Array:
    fractions = balls.each(simple_fraction, numbers)
    return balls.each(lambda fraction: arb(fraction.numerator) / fraction.denominator, fractions)
