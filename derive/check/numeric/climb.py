"""A random search for values that meet inequalities: assumptions, or a domain."""

from __future__ import annotations

from collections.abc import Sequence
from math import log1p
from random import Random

from derive.check.numeric import balls
from derive.check.numeric.evaluate import Work
from derive.check.numeric.samples import VARIED, Sample, admissible, draw
from derive.check.numeric.space import unknowns_in
from derive.core.expr import Compare

_MOVES = 150
_UNDEFINED = 1e30  # the distance that stands for an entry with no value


def meets(sample: Sample, bounds: Sequence[Compare], order: int, work: Work) -> bool:
    return not _misses(sample, bounds, order, work)


def climb(sample: Sample, bounds: Sequence[Compare], order: int, random: Random, work: Work) -> Sample | None:
    """A sample that meets the bounds, which have derivatives up to this order. Each move keeps what does no harm."""
    misses = _misses(sample, bounds, order, work)
    unknowns = {bound: unknowns_in(bound) for bound in bounds}
    for _ in range(_MOVES):
        if not misses:
            break
        bound, distance = random.choice(misses)
        if not (movable := [symbol for symbol in sample.numbers if symbol in unknowns[bound]]):
            return None
        symbol = random.choice(movable)
        numbers, move = sample.numbers[symbol].copy(), random.random()
        step = random.choice((-1, 1)) * (distance * random.uniform(1, 1.3) if distance < _UNDEFINED else 1)
        if symbol.classes or move < 0.25:
            numbers = draw(symbol, sample.sizes, VARIED, random, work)
        elif move < 0.4:
            numbers *= random.choice((-1, 0.1, 0.5, 2, 10)) * random.uniform(0.8, 1.2)
        elif move < 0.55:
            numbers += step
        else:
            numbers.flat[random.randrange(numbers.size)] += step * random.choice((1, 1, 0.3, 3))
        moved = sample.with_numbers(symbol, admissible(symbol, numbers))
        new = _misses(moved, bounds, order, work)
        if _penalty(new) < _penalty(misses):
            sample, misses = moved, new
    return None if misses else sample


def _misses(sample: Sample, bounds: Sequence[Compare], order: int, work: Work) -> list[tuple[Compare, float]]:
    """For each entry that breaks a bound, the bound and how far off it is."""
    found = []
    if bounds:
        with balls.precision(128 * (order + 1)):
            point = sample.point(128, work)
            for bound in bounds:
                for truth, gap in zip(point(bound).flat, point(bound.left - bound.right).flat, strict=True):
                    if not truth == 1:  # noqa: SIM201 - NaN is neither equal nor unequal
                        found.append((bound, min(abs(float(gap)), _UNDEFINED) if gap.is_finite() else _UNDEFINED))
    return found


def _penalty(misses: Sequence[tuple[Compare, float]]) -> float:
    return sum(0.1 + log1p(distance) for _, distance in misses)
