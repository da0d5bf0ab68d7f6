"""The ranges of a statement's free indices, learnt from what they index.

The statement is first read with an unknown for each range, and its uses of the indices are noted here.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from derive.core.errors import ShapeError
from derive.core.expr import Index
from derive.core.positions import Affine
from derive.core.sizes import ONE, Size
from derive.readers.builder.fourier_motzkin import conditions_on_sizes, implies, is_impossible
from derive.readers.builder.size_arithmetic import quotient_rounded_up

_UNKNOWN = "the range of "


@dataclass(frozen=True)
class ShiftedUse:
    """Wherever the facts hold, this position has to lie in an axis of this size."""

    position: Affine
    size: Size
    facts: tuple[Affine, ...]


class FreeIndices:
    def __init__(self) -> None:
        self._sizes: dict[str, Size] = {}  # by the name of the unknown
        self._unknowns: list[str] = []
        self._indexed: dict[Size, Size] = {}  # the first size that a bare free index indexes
        self._indexed_below: dict[Size, Size] = {}  # the same, for the j of `for j in range(i)`
        self._shifted: list[ShiftedUse] = []
        self._compared: list[tuple[Size, Size]] = []

    def index(self, name: str) -> Index:
        unknown = _UNKNOWN + name
        if unknown not in self._unknowns:
            self._unknowns.append(unknown)
        return Index(name, self._sizes.get(unknown, Size.of(unknown)))

    def is_shifted(self, index: Index) -> bool:
        first_read = Index(index.name, Size.of(_UNKNOWN + index.name))
        return any(first_read in use.position.indices for use in self._shifted)

    def note_bare(self, index: Index, size: Size) -> None:
        is_free = index.size.name == _UNKNOWN + index.name
        (self._indexed if is_free else self._indexed_below).setdefault(index.size, size)

    def note_shifted(self, use: ShiftedUse) -> None:
        self._shifted.append(use)

    def note_compared(self, left: Size, right: Size) -> None:
        self._compared += [(left, right), (right, left)]

    def settle(self, facts: Sequence[Affine], default: Size | None = None) -> list[str]:
        """Gives each index the largest range that fits, and returns the names of those that nothing limits."""
        while found := self._told_by_positions(facts) or self._told_by_a_comparison():
            self._sizes |= found
        if default:
            self._sizes |= dict.fromkeys(self._open(), default)
        return [unknown.removeprefix(_UNKNOWN) for unknown in self._open()]

    def _open(self) -> list[str]:
        return [unknown for unknown in self._unknowns if unknown not in self._sizes]

    def _known(self, size: Size) -> Size:
        return size.substituted(lambda name: self._sizes.get(name, name))

    def _told_by_positions(self, facts: Sequence[Affine]) -> dict[str, Size]:
        found = {}
        for unknown in self._open():
            bare = self._indexed.get(Size.of(unknown)) or self._indexed_below.get(Size.of(unknown))
            limits = [limit for use in self._shifted for limit in self._limits(use, unknown)]
            if bare or limits:
                found[unknown] = _least([bare, *limits] if bare else limits, facts, unknown)
        return found

    def _told_by_a_comparison(self) -> dict[str, Size]:
        for own, other in self._compared:
            if own.name in self._open() and not is_unknown(self._known(other)):
                return {own.name: self._known(other)}
        return {}

    def _limits(self, use: ShiftedUse, unknown: str) -> Iterator[Size]:
        """For each end of the axis that the position moves towards, the largest range that does not pass it."""
        steps = [step for _, step in use.position.steps]
        faults = []
        if any(step.is_at_least(1) for step in steps):
            faults.append(use.position - use.size)
        if any((-step).is_at_least(1) for step in steps):
            faults.append(use.position * -1 - 1)
        for fault in faults:
            if is_impossible([fault, *use.facts]):
                continue
            # A fault needs all of these conditions, so a range that fails any one of them is safe.
            conditions = [self._known(size) for size in conditions_on_sizes([fault, *use.facts])]
            safe = [limit for condition in conditions if (limit := _last_to_fail(condition, unknown))]
            # A limit of 1 on a long axis only says that the index may not move, as in x[-i].
            safe = [limit for limit in safe if limit is not ONE or use.size.fixed]
            if safe:
                yield _greatest(safe)


def is_unknown(size: Size) -> bool:
    return any(name.startswith(_UNKNOWN) for name in size.names)


def _last_to_fail(condition: Size, unknown: str) -> Size | None:
    """The largest value of the unknown N at which `slope * N + rest >= 0` fails."""
    rest = condition.substituted(lambda name: 0 if name == unknown else name)
    slope = (condition - rest).divided(Size.of(unknown))
    if slope is None or not slope.is_at_least(1) or is_unknown(slope) or is_unknown(rest):
        return None
    first_to_hold = quotient_rounded_up(-rest, slope)
    if first_to_hold is None:
        raise ShapeError(
            f"{unknown} depends on a remainder modulo {slope}; declare the size as a multiple, such as {slope} * k"
        )
    return None if ONE.is_at_least(first_to_hold) else first_to_hold - 1


def _greatest(limits: Sequence[Size]) -> Size:
    """Of two that cannot be compared, such as 2 and n, the one with names."""
    candidates = [limit for limit in limits if limit.names] or limits
    return next((limit for limit in candidates if all(map(limit.is_at_least, candidates))), candidates[0])


def _least(limits: Sequence[Size], facts: Sequence[Affine], unknown: str) -> Size:
    least = limits[0]
    for limit in limits[1:]:
        if implies(facts, Affine.of(least - limit)):
            least = limit
        elif not implies(facts, Affine.of(limit - least)):
            raise ShapeError(
                f"{unknown} is limited by both {least} and {limit}; say which is less, as in assume {least} <= {limit}"
            )
    return least
