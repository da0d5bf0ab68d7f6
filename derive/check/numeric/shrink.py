"""From any sample at which two sides differ, to a counterexample that can be checked by hand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from random import Random

import numpy as np

from derive.check.numeric.balls import Array
from derive.check.numeric.climb import meets
from derive.check.numeric.evaluate import OutOfWork, Work
from derive.check.numeric.falsify import Witness
from derive.check.numeric.link import Link, Reading, Result
from derive.check.numeric.samples import ORDINARY, POSITIVE, Sample, Style, admissible, among, between, draw
from derive.core.expr import Symbol

_WORK = 1_000_000  # for each stage
_NUDGE = 2.0**-40
_SPREADS = (0, 1, 1, 1, 2, 2)  # how far the last digit may move in rounding, attempt by attempt
_WHOLE = (among(0, 1), among(1, 2), among(-1, 0, 1), among(-1, 1, 2), among(1, 2, 3), among(-3, -2, -1, 1, 2, 3))


def smallest(link: Link, witness: Witness) -> Witness:
    """The simplest witness that is found: by smaller sizes, then by whole numbers, then by entries of 0 and 1."""
    if witness.sample.tied:  # any change would break its equality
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
        has_shrunk = True
        while has_shrunk:
            has_shrunk = any(self._take(self._samples_at(sizes)) for sizes in self._smaller_sizes())

    def make_whole(self) -> None:
        sample = self.best.sample
        drawn = (self._drawn(sample.sizes, style) for style in _WHOLE for _ in range(6))
        if not self._take(drawn):
            self._take(self._rounded(sample, digits, spread) for digits in range(-2, 8) for spread in _SPREADS)

    def clear_entries(self) -> None:
        for symbol, numbers in self.best.sample.numbers.items():
            for k in range(numbers.size):
                self._take(self._with_entry(symbol, k))

    def _smaller_sizes(self) -> Iterator[dict[str, int]]:
        """First with all the sizes lowered at once, and then with one at a time."""
        sizes = self.best.sample.sizes
        choices = [{name: min(size, cap) for name, size in sizes.items()} for cap in (1, 2)]
        for name, size in sizes.items():
            lower_values = dict.fromkeys((1, 2, size // 2, size - 1))
            choices += [{**sizes, name: lower} for lower in lower_values if 0 < lower < size]
        return (smaller for smaller in choices if smaller != sizes and self.link.space.allows(smaller))

    def _samples_at(self, sizes: Mapping[str, int]) -> Iterator[Sample]:
        """The best one, cropped, and then some new ones."""
        sample = self.best.sample
        cropped = {symbol: _cropped(symbol, numbers, sizes) for symbol, numbers in sample.numbers.items()}
        yield Sample(sizes, cropped)
        yield from (self._drawn(sizes, style) for style in (ORDINARY, POSITIVE, ORDINARY))

    def _drawn(self, sizes: Mapping[str, int], style: Style) -> Sample:
        return Sample(sizes, {s: draw(s, sizes, style, self.random, self.work) for s in self.link.space.unknowns})

    def _rounded(self, sample: Sample, digits: int, spread: int) -> Sample:
        """With a spread, the last digits may go up or down, which takes a sample off a boundary at a round number."""
        changes = self._drawn(sample.sizes, between(-spread, spread)).numbers
        for symbol, numbers in sample.numbers.items():
            if not symbol.classes:
                rounded = (numbers + changes[symbol] / 10**digits).round(digits) + 0  # adding 0 turns -0.0 into 0.0
                sample = sample.with_numbers(symbol, admissible(symbol, rounded))
        return sample

    def _with_entry(self, symbol: Symbol, k: int) -> Iterator[Sample]:
        """The best sample with 0 in this entry, and then with 1, unless the entry is as simple already."""
        sample = self.best.sample
        for value in (0,) if symbol.classes else (0, 1):
            numbers = sample.numbers[symbol].copy()
            numbers.flat[k] = value
            numbers = admissible(symbol, numbers)
            if np.array_equal(numbers, sample.numbers[symbol]):
                return
            yield sample.with_numbers(symbol, numbers)

    def _take(self, candidates: Iterable[Sample]) -> bool:
        """Keeps the first candidate that shows the difference, if there is one."""
        link, work = self.link, self.work
        for sample in candidates:
            if not meets(sample, link.space.value_bounds, link.space.order, work):
                continue
            reading = link.read(sample, work)
            if reading.result is Result.DIFFERENT and self._survives_a_nudge(sample, reading):
                self.best = Witness(sample, reading)
                return True
        return False

    def _survives_a_nudge(self, sample: Sample, reading: Reading) -> bool:
        """Whole numbers often fall on a kink or a jump, where a claim says nothing. Then a nudge changes the sides.

        The second nudge goes the other way, and is read at twice the precision.
        """
        changes = self._drawn(sample.sizes, between(-_NUDGE, _NUDGE)).numbers
        for sign, times in ((1, 1), (-1, 2)):
            moved = {s: old if s.classes else old + sign * changes[s] for s, old in sample.numbers.items()}
            if not reading.agrees_with(self.link.read(replace(sample, numbers=moved), self.work, times)):
                return False
        return True


def _cropped(symbol: Symbol, numbers: Array, sizes: Mapping[str, int]) -> Array:
    """The numbers, cut to the symbol's shape. An axis such as n - k grows as k shrinks, and then its entries repeat."""
    for axis, size in enumerate(symbol.shape):
        numbers = numbers.take(range(size.at(sizes)), axis=axis, mode="wrap")
    return numbers % symbol.classes.at(sizes) if symbol.classes else numbers
