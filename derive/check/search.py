"""The search for a sample at which two sides differ: over sizes, signs, magnitudes and the sides of kinks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from random import Random

from derive.check import samples
from derive.check.climb import climb
from derive.check.evaluate import OutOfWork, Work, meaning
from derive.check.link import Link, Reading, Result
from derive.check.samples import FRACTIONS, NEGATIVE, ORDINARY, POSITIVE, VARIED, Sample, Style, between
from derive.core import functions as fn
from derive.core.domain import conditions, is_position
from derive.core.expr import Compare, Expr, Pow, Relation
from derive.core.walk import nodes

_LINK_WORK = 12_000_000  # operations on entries; a million take about a fifth of a second
_TRIAL_WORK = 2_500_000
_KINKS = 6
_LARGEST_SIZE = 2_000  # that is tried because the claim mentions it


@dataclass(frozen=True)
class Trial:
    sizes: Sequence[int]  # dealt to the names in turn
    style: Style = ORDINARY
    goal: tuple[Compare, ...] = ()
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
        self.cut_short = False  # whether a trial needed more work or precision than it may have
        self._random = Random(0)
        self._work_left = _LINK_WORK
        self._trials = self._plan()

    def run(self, points: int | None = None) -> None:
        """Goes on until the sides differ, or have agreed at so many points."""
        while not self.witness and (points is None or len(self.agreements) < points):
            if (trial := next(self._trials, None)) is None:
                return
            allowance = min(_TRIAL_WORK, self._work_left // 2)
            work = Work(allowance)
            try:
                self._try(trial, work)
            except OutOfWork:
                self.cut_short = True
            self._work_left -= allowance - work.left

    def _try(self, trial: Trial, work: Work) -> None:
        space, random = self.space, self._random
        sizes = space.sizes_near(dict(zip(space.names, cycle(trial.sizes))), random)
        if sizes is None:
            return
        numbers = {symbol: samples.draw(symbol, sizes, trial.style, random, work) for symbol in space.symbols}
        bounds = space.value_bounds + trial.goal
        sample = climb(Sample(sizes, numbers), bounds, space.order, random, work)
        outside = sample and self._record(sample, trial, work) is Result.UNDEFINED and self._domain
        if sample and outside and (sample := climb(sample, bounds + self._domain, space.order, random, work)):
            self._record(sample, trial, work)

    def _record(self, sample: Sample, trial: Trial, work: Work) -> Result:
        reading = self.link.compare(sample, work, trial.times)
        if reading.result is Result.EQUAL:
            self.agreements.append(sample)
        elif reading.result in (Result.DIFFERENT, Result.NARROWER):
            self.witness = Witness(sample, reading)
        self.cut_short |= reading.result is Result.IMPRECISE
        return reading.result

    @cached_property
    def _domain(self) -> tuple[Compare, ...]:
        needs = conditions(self.link.left, self.link.right)
        relations: dict[str, Relation] = {"positive": ">", "nonnegative": ">="}
        bounds = [Compare(relations[need.kind], need.subject, fn.ZERO) for need in needs if need.kind in relations]
        powers = (node for node in nodes(self.link.left, self.link.right, enter=True) if isinstance(node, Pow))
        return (*bounds, *(Compare(">", p.base, fn.ZERO) for p in powers if p.exponent.variables and p.base.variables))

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
        for comparison in _comparisons(self.link.left, self.link.right)[:_KINKS]:
            for relation in ("<", ">"):
                side = replace(comparison, relation=relation)
                yield from (Trial(sizes, goal=(side,)) for sizes in ((1,), (2,)))
        yield from (Trial((9, 8)), Trial((2,), times=16))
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


def _comparisons(*roots: Expr) -> list[Compare]:
    """The comparisons between values that decide which piece of a function applies, outermost first."""
    found: dict[Expr, None] = {}
    todo = list(roots)
    for node in todo:
        if node not in found:
            found[node] = None
            todo += node.children if (simpler := meaning(node)) is None else [simpler]
    pairs = {(n.left, n.right): n for n in found if isinstance(n, Compare) and n.variables and not is_position(n.left)}
    return list(pairs.values())
