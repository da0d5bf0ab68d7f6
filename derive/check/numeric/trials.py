"""The sizes and the kinds of values at which two sides are compared, in a fixed order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from math import prod
from random import Random

from derive.check.numeric.samples import (
    FRACTIONS,
    NEGATIVE,
    ORDINARY,
    POSITIVE,
    VARIED,
    Style,
    between,
    one_of,
    scattered,
)
from derive.check.numeric.space import Space
from derive.core.shapes import is_tensor

_LARGEST_USUAL = 7  # a larger number in a claim is tried as a size
_LARGEST_SIZE = 2_000  # that is tried because the claim mentions it
_MOST_IN_A_TENSOR = 128  # entries; a gradient takes one evaluation for each


@dataclass(frozen=True)
class Trial:
    sizes: Sequence[int]  # dealt to the names in turn
    style: Style = ORDINARY
    times: int = 1  # the usual precision

    def sizes_in(self, space: Space, random: Random) -> dict[str, int] | None:
        """A value for each name that meets the bounds, if one is found."""
        dealt = dict(zip(space.names, cycle(self.sizes)))
        return space.sizes_near(_with_small_tensors(space, dealt), random)


def usual_trials(space: Space, random: Random) -> Iterator[Trial]:
    """The most telling trials come first, since a proved link gets only a few."""
    count = len(space.names)
    yield from (Trial((3, 2, 4)), Trial((2, 3), VARIED), Trial((1, 2)), Trial((5, 2, 3)))
    yield from (Trial((4, 3, 2), POSITIVE), Trial((2, 1, 3)), Trial((3,), NEGATIVE))
    for size in (1, 2, 4):  # all equal
        yield Trial((size,))
    if count > 1:  # all different, and then each in turn the smallest and the largest
        yield Trial(range(2, count + 2))
        yield Trial(range(count + 1, 1, -1))
        for chosen in range(min(count, 8)):
            for size in (1, 6):
                yield Trial([size if k == chosen else 2 + k % 2 for k in range(count)])
    for style in (ORDINARY, VARIED, ORDINARY, POSITIVE, VARIED, NEGATIVE, FRACTIONS, VARIED) * 2:
        yield Trial(_small_sizes(space, random), style)
    for style in _extreme_styles(space):
        yield Trial(_small_sizes(space, random), style)
    yield from (Trial((5, 6, 7)), Trial((7, 6, 5)), Trial((6,), VARIED), Trial((9, 8)))
    yield Trial((2,), times=16)


def large_trials(space: Space) -> Iterator[Trial]:
    """At the numbers that the claim mentions, and just past them."""
    count = len(space.names)
    if count == 0:
        return
    if space.largest_fixed > _LARGEST_USUAL:
        yield Trial((space.largest_fixed + 1,))
    for number in space.numbers[-3:]:
        if _LARGEST_USUAL < number <= _LARGEST_SIZE:
            for size in (int(number), int(number) + 1):
                for chosen in range(min(count, 3)):
                    yield Trial([size if k == chosen else 2 for k in range(count)])


def _small_sizes(space: Space, random: Random) -> list[int]:
    return [random.choice((1, 2, 2, 3, 3)) for _ in space.names]


def _extreme_styles(space: Space) -> Iterator[Style]:
    """Tiny and huge values, and those on the scale of the smallest and the largest written number."""
    written = [float(number) for number in space.numbers[:1] + space.numbers[-1:] if 1e-301 < number < 1e301]
    scales = [1e-6, 1e-2, 10, 100, 1e4, 1e9, *(3 * number for number in written if not 0.1 < number < 10)]
    for scale in scales:
        yield between(-scale, scale)
        yield one_of(between(0, scale), between(-scale, 0), ORDINARY)
    yield from [scattered] * 3


def _with_small_tensors(space: Space, wanted: Mapping[str, int]) -> dict[str, int]:
    """The sizes, lowered until no tensor has too many entries: (9, 8, 9, 8) becomes (9, 3, 2, 2).

    The largest size of a tensor stays, since that is what the trial is for. None goes below 2.
    """
    sizes = dict(wanted)
    for shape in (symbol.shape for symbol in space.symbols if is_tensor(symbol.shape)):
        names = list({name: None for size in shape for name in size.names})
        others = sorted(names, key=sizes.__getitem__, reverse=True)[1:] or names
        while others and prod(size.at(sizes) for size in shape) > _MOST_IN_A_TENSOR:
            name = max(reversed(others), key=sizes.__getitem__)
            if sizes[name] <= 2:
                break
            sizes[name] -= 1
    return sizes
