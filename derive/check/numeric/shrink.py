"""From any sample at which two sides differ, to a counterexample that can be checked by hand."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from math import isfinite
from random import Random
from typing import Any

import numpy as np
from flint import arb

from derive import ops
from derive.check.numeric import balls
from derive.check.numeric.balls import Array
from derive.check.numeric.climb import meets
from derive.check.numeric.evaluate import OutOfWork, Work
from derive.check.numeric.falsify import Witness
from derive.check.numeric.link import Link, Result
from derive.check.numeric.samples import ORDINARY, POSITIVE, Sample, Style, admissible, among, between, draw
from derive.check.numeric.unspecified import example_terms
from derive.core.expr import Expr, Number, Symbol
from derive.core.shapes import Shape, is_tensor
from derive.core.sizes import ONE
from derive.core.verdict import Counterexample

_WORK = 1_000_000  # for each stage
_NUDGE = 2.0**-40
_SPREADS = (0, 1, 1, 1, 2, 2)
_WHOLE = (among(0, 1), among(1, 2), among(-1, 0, 1), among(-1, 1, 2), among(1, 2, 3), among(-3, -2, -1, 1, 2, 3))


def smallest(link: Link, witness: Witness) -> Witness:
    if witness.sample.tied:
        return witness
    shrinker = _Shrinker(link, witness)
    for stage in (shrinker.lower_sizes, shrinker.make_whole, shrinker.clear_entries):
        shrinker.work = Work(_WORK)
        with suppress(OutOfWork):
            stage()
    return shrinker.best


class _Shrinker:
    def __init__(self, link: Link, witness: Witness) -> None:
        self.link, self.best = link, witness
        self.random, self.work = Random(0), Work(_WORK)

    def lower_sizes(self) -> None:
        while any(self._take(self._at(sizes)) for sizes in self._smaller(self.best.sample.sizes)):
            pass

    def make_whole(self) -> None:
        sample = self.best.sample
        drawn = (self._drawn(sample.sizes, style) for style in _WHOLE for _ in range(6))
        if not self._take(drawn):
            self._take(self._rounded(sample, digits, spread) for digits in range(-2, 8) for spread in _SPREADS)

    def clear_entries(self) -> None:
        for symbol, numbers in self.best.sample.numbers.items():
            for k in range(numbers.size):
                self._take(self._with_entry(symbol, k))

    def _smaller(self, sizes: Mapping[str, int]) -> Iterator[dict[str, int]]:
        capped = [{name: min(size, cap) for name, size in sizes.items()} for cap in (1, 2)]
        lowered = [
            {**sizes, name: lower}
            for name, size in sizes.items()
            for lower in dict.fromkeys((1, 2, size // 2, size - 1))
            if 0 < lower < size
        ]
        return (smaller for smaller in capped + lowered if smaller != sizes and self.link.space.allows(smaller))

    def _at(self, sizes: Mapping[str, int]) -> Iterator[Sample]:
        sample = self.best.sample
        cropped = {symbol: _cropped(symbol, numbers, sizes) for symbol, numbers in sample.numbers.items()}
        yield Sample(sizes, cropped)
        yield from (self._drawn(sizes, style) for style in (ORDINARY, POSITIVE, ORDINARY))

    def _drawn(self, sizes: Mapping[str, int], style: Style) -> Sample:
        return Sample(sizes, {s: draw(s, sizes, style, self.random, self.work) for s in self.link.space.unknowns})

    def _rounded(self, sample: Sample, digits: int, spread: int) -> Sample:
        """With a spread, the last digits may go up or down, which takes a sample off a boundary at a round number."""
        changes = self._drawn(sample.sizes, between(-spread, spread)).numbers
        numbers = {
            symbol: old
            if symbol.classes
            else admissible(symbol, (old + changes[symbol] / 10**digits).round(digits) + 0)
            for symbol, old in sample.numbers.items()
        }
        return replace(sample, numbers=numbers)

    def _with_entry(self, symbol: Symbol, k: int) -> Iterator[Sample]:
        sample = self.best.sample
        for value in (0,) if symbol.classes else (0, 1):
            numbers = sample.numbers[symbol].copy()
            numbers.flat[k] = value
            if np.array_equal(numbers := admissible(symbol, numbers), sample.numbers[symbol]):
                return
            yield sample.with_numbers(symbol, numbers)

    def _take(self, candidates: Iterable[Sample]) -> bool:
        """Keeps the first candidate that shows the difference, and still does when it is nudged either way.

        Whole numbers often fall on a kink or a jump, where a claim says nothing.
        """
        link, work = self.link, self.work
        for sample in candidates:
            if not meets(sample, link.space.value_bounds, link.space.order, work):
                continue
            reading = link.read(sample, work)
            if reading.result is Result.DIFFERENT and all(
                reading.agrees_with(link.read(nudged, work, times))
                for times, nudged in enumerate(self._nudged(sample), 1)
            ):
                self.best = Witness(sample, reading)
                return True
        return False

    def _nudged(self, sample: Sample) -> Iterator[Sample]:
        changes = self._drawn(sample.sizes, between(-_NUDGE, _NUDGE)).numbers
        for sign in (1, -1):
            moved = {s: old if s.classes else old + sign * changes[s] for s, old in sample.numbers.items()}
            yield replace(sample, numbers=moved)


def _cropped(symbol: Symbol, numbers: Array, sizes: Mapping[str, int]) -> Array:
    """The numbers, cut to the symbol's shape. An axis such as n - k grows as k shrinks, and then its entries repeat."""
    for axis, size in enumerate(symbol.shape):
        numbers = numbers.take(range(size.at(sizes)), axis=axis, mode="wrap")
    return numbers % symbol.classes.at(sizes) if symbol.classes else numbers


def counterexample(link: Link, witness: Witness) -> Counterexample:
    sample, reading = witness.sample, witness.reading
    noise = reading.gap / 2**100
    with balls.precision(link.accuracy):
        values = sample.values()
    return Counterexample(
        sizes=dict(sample.sizes),
        values={s.name: _plain(values[s], s.shape, arb(0)) for s in link.space.symbols},
        left=_plain(reading.left[reading.at], link.left.shape, noise),
        right=_plain(reading.right[reading.at], link.right.shape, noise),
        indices={index.name: value for index, value in zip(link.free, reading.at, strict=True)},
        functions={name: _function(name, sample) for name in link.space.functions},
    )


def _function(name: str, sample: Sample) -> str:
    """What stands for an unspecified function, as a formula in x."""
    terms: list[Expr] = []
    for weight, term in example_terms(name, 0, Symbol("x")).items():
        if value := sample.numbers[weight].item():
            number = Number(Fraction(repr(abs(value))))
            scaled = number if term is ops.UNIT else term if number is ops.UNIT else number * term
            terms.append(-scaled if value < 0 else scaled)
    return str(reduce(operator.add, terms) if terms else ops.ZERO)


def _plain(array: Array, shape: Shape, noise: arb) -> Any:
    """Nested lists, with a tensor's NumPy shape. A vector or a row is a flat list, and a scalar a number."""
    kept = [length for length, size in zip(array.shape, shape, strict=True) if is_tensor(shape) or size is not ONE]
    return balls.each(lambda ball: _number(ball, noise), array).reshape(kept).tolist()


def _number(ball: arb, noise: arb) -> int | float | str:
    """A Python number, or its digits if it is out of a float's range."""
    if not abs(ball) > noise:
        return 0
    value = float(ball)
    if not (value and isfinite(value)):
        return str(ball.str(6, radius=False))
    return int(value) if value.is_integer() and abs(value) < 2**53 else value
