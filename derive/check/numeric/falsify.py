"""The search for a sample at which two sides differ: over sizes, signs, magnitudes, and all that comparisons mark."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from random import Random

from derive import ops
from derive.check.numeric import samples
from derive.check.numeric.climb import climb
from derive.check.numeric.evaluate import OutOfWork, Work
from derive.check.numeric.link import Link, Reading, Result
from derive.check.numeric.marked_comparisons import comparisons, equalities, is_of_values
from derive.check.numeric.marked_sizes import marked_sizes
from derive.check.numeric.samples import (
    FRACTIONS,
    LAST_CLASSES,
    NEGATIVE,
    ORDINARY,
    POSITIVE,
    VARIED,
    Sample,
    Style,
    between,
)
from derive.check.numeric.sign_regions import Regions
from derive.core.domain import conditions
from derive.core.expr import Compare, Pow, Relation
from derive.core.walk import nodes

_LINK_WORK = 12_000_000  # operations on entries; a million take about a fifth of a second
_TRIAL_WORK = 2_500_000
_REGIONS_WORK, _WORK_FOR_A_MARK = 150_000, 50_000  # to find the regions around one sample
_START_SIZES = (1, 2, 5)
_LARGEST_SIZE = 2_000  # that is tried because the claim mentions it


@dataclass(frozen=True)
class Trial:
    sizes: Sequence[int]  # dealt to the names in turn
    style: Style = ORDINARY
    times: int = 1  # the usual precision


@dataclass(frozen=True)
class Witness:
    sample: Sample
    reading: Reading


class Search:
    """Works through a fixed list of trials, as far as it is asked to."""

    def __init__(self, link: Link) -> None:
        self.link, self.space = link, link.space
        self.agreements: list[Sample] = []
        self.witness: Witness | None = None
        self.cut_short = False  # whether a trial needed more work than it may have
        self.has_failed = False  # whether a sample was outside the assumptions or the domain, or gave no sharp value
        self.out_of_reach: Mapping[str, int] | None = None  # sizes that a comparison marks, but that are too large
        self._random = Random(0)
        self._work_left = _LINK_WORK
        self._attempts = self._attempt_all()

    def run(self, points: int | None = None) -> None:
        """Goes on until the sides differ, or have agreed at so many points."""
        while not self.witness and (points is None or len(self.agreements) < points):
            if next(self._attempts, None) is None:
                return

    def _attempt_all(self) -> Iterator[Result]:
        """Pauses after each sample. Those that may use up the work come last."""
        yield from map(self._attempt, self._plan())
        marks = comparisons(self.link.left, self.link.right)
        of_values = [mark for mark in marks if is_of_values(mark)]
        of_sizes = [mark for mark in marks if not mark.variables and not is_of_values(mark)]
        starts = self._starts()
        for start in starts:
            yield from self._attempt_regions(of_values, start)
        if of_sizes and starts:
            for sizes in marked_sizes(self.space, of_sizes, starts[0].sizes):
                yield from self._attempt_sizes(sizes, of_values)
        for trial in self._large_trials():
            yield (result := self._attempt(trial))
            if result is Result.EQUAL:
                yield from self._attempt_regions(of_values, self.agreements[-1])

    def _starts(self) -> list[Sample]:
        """Ordinary samples to look for regions from, one near each of a few sizes."""
        ordinary = [s for s in self.agreements if all(abs(numbers).max() < 10 for numbers in s.numbers.values())]
        unused, starts = ordinary or list(self.agreements), []
        for wanted in _START_SIZES[: len(unused)]:
            distances = [sum(abs(size - wanted) for size in sample.sizes.values()) for sample in unused]
            starts.append(unused.pop(distances.index(min(distances))))
        return starts

    def _attempt(self, trial: Trial) -> Result:
        sizes = self.space.sizes_near(dict(zip(self.space.names, cycle(trial.sizes))), self._random)
        return Result.UNDEFINED if sizes is None else self._try(sizes, trial.style, trial.times)

    def _attempt_sizes(self, sizes: Mapping[str, int], marks: Sequence[Compare]) -> Iterator[Result]:
        yield (result := self._try(sizes, ORDINARY))
        if result is Result.IMPRECISE:
            self.out_of_reach = sizes
        elif result is Result.EQUAL:
            yield from self._attempt_regions(marks, self.agreements[-1])
        if any(symbol.classes for symbol in self.space.symbols):
            yield from (self._try(sizes, LAST_CLASSES) for _ in range(4))

    def _attempt_regions(self, marks: Sequence[Compare], start: Sample) -> Iterator[Result]:
        if not marks:
            return
        found: list[Sample] = []
        ties = [] if self.link.is_step else equalities(self.link.left, self.link.right)
        with self._allowance(_REGIONS_WORK + _WORK_FOR_A_MARK * len(marks)) as work, suppress(OutOfWork):
            regions = Regions(self.link, marks, start, work)
            for sample in regions.samples([mark for mark in marks if mark in ties]):
                found.append(sample)
        for sample in found:
            result = Result.IMPRECISE
            with self._allowance(_TRIAL_WORK) as work, suppress(OutOfWork):
                result = self._record(sample, work)
            yield result

    @contextmanager
    def _allowance(self, most: int) -> Iterator[Work]:
        allowance = min(most, self._work_left // 2)
        yield (work := Work(allowance))
        self._work_left -= allowance - work.left

    def _try(self, sizes: Mapping[str, int], style: Style, times: int = 1) -> Result:
        space, random = self.space, self._random
        with self._allowance(_TRIAL_WORK) as work, suppress(OutOfWork):
            numbers = {symbol: samples.draw(symbol, sizes, style, random, work) for symbol in space.unknowns}
            sample = climb(Sample(sizes, numbers), space.value_bounds, space.order, random, work)
            result = self._record(sample, work, times) if sample else Result.UNDEFINED
            if sample and result is Result.UNDEFINED and self._domain:
                sample = climb(sample, space.value_bounds + self._domain, space.order, random, work)
                result = self._record(sample, work, times) if sample else Result.UNDEFINED
            self.has_failed |= result in (Result.UNDEFINED, Result.IMPRECISE)
            return result
        self.cut_short = True
        return Result.IMPRECISE

    def _record(self, sample: Sample, work: Work, times: int = 1) -> Result:
        reading = self.link.compare(sample, work, times)
        if reading.result is Result.EQUAL:
            self.agreements.append(sample)
        elif reading.result in (Result.DIFFERENT, Result.NARROWER):
            self.witness = Witness(sample, reading)
        return reading.result

    @cached_property
    def _domain(self) -> tuple[Compare, ...]:
        needs = conditions(self.link.left, self.link.right)
        relations: dict[str, Relation] = {"positive": ">", "nonnegative": ">="}
        bounds = [Compare(relations[need.kind], need.subject, ops.ZERO) for need in needs if need.kind in relations]
        powers = (node for node in nodes(self.link.left, self.link.right, enter=True) if isinstance(node, Pow))
        return (*bounds, *(Compare(">", p.base, ops.ZERO) for p in powers if p.exponent.variables and p.base.variables))

    def _plan(self) -> Iterator[Trial]:
        """The most telling trials come first, since a proved link gets only a few."""
        count = len(self.space.names)
        yield from (Trial((3, 2, 4)), Trial((2, 3), VARIED), Trial((1, 2)), Trial((5, 2, 3)))
        yield from (Trial((4, 3, 2), POSITIVE), Trial((2, 1, 3)), Trial((3,), NEGATIVE))
        yield from (Trial((size,)) for size in (1, 2, 4))
        if count > 1:
            yield from (Trial(range(2, count + 2)), Trial(range(count + 1, 1, -1)))
            for k in range(min(count, 8)):
                yield from (Trial([size if j == k else 2 + j % 2 for j in range(count)]) for size in (1, 6))
        styles = (ORDINARY, VARIED, ORDINARY, POSITIVE, VARIED, NEGATIVE, FRACTIONS, VARIED)
        yield from (Trial(self._small_sizes(), style) for style in styles * 2)
        yield from self._extreme_trials()
        yield from (Trial((5, 6, 7)), Trial((7, 6, 5)), Trial((6,), VARIED))
        yield from (Trial((9, 8)), Trial((2,), times=16))

    def _large_trials(self) -> Iterator[Trial]:
        count = len(self.space.names)
        if count and self.space.largest_fixed > 7:
            yield Trial((self.space.largest_fixed + 1,))
        for number in self.space.numbers[-3:] if count else ():
            for size in (int(number), int(number) + 1) if 7 < number <= _LARGEST_SIZE else ():
                yield from (Trial([size if j == k else 2 for j in range(count)]) for k in range(min(count, 3)))

    def _extreme_trials(self) -> Iterator[Trial]:
        written = [float(n) for n in self.space.numbers[:1] + self.space.numbers[-1:] if 1e-301 < n < 1e301]
        for scale in (1e-6, 1e-2, 10, 100, 1e4, 1e9, *(3 * number for number in written if not 0.1 < number < 10)):
            for style in (between(-scale, scale), samples.one_of(between(0, scale), between(-scale, 0), ORDINARY)):
                yield Trial(self._small_sizes(), style)
        yield from (Trial(self._small_sizes(), samples.scattered) for _ in range(3))

    def _small_sizes(self) -> list[int]:
        return [self._random.choice((1, 2, 2, 3, 3)) for _ in self.space.names]
