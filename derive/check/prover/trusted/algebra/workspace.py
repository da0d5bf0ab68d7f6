"""The state of one proof. Nothing is carried from one proof to the next, so a verdict never depends on history."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from derive.core.sizes import Size

T = TypeVar("T")

LARGEST_EXPLICIT_SIZE = 6
SIDE_CONDITION_STEPS = 20_000  # a step takes a few microseconds


class Unprovable(Exception):
    """The claim needs something that the prover cannot justify."""


class Exhausted(Exception):
    """The steps that were allowed are used up."""


class Workspace:
    """With `explicit`, sums and determinants over small fixed sizes are written out."""

    def __init__(self, steps: int, explicit: bool = False) -> None:
        self.explicit = explicit
        self.steps_left = steps
        self.sign_updates = 0  # how often an atom's signs have been narrowed, which outdates those of sums
        self.saw_small_size = False
        self._serial = 0
        self._remembered: dict[object, Any] = {}

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise Exhausted

    def attempt(self, steps: int, work: Callable[[], T]) -> T | None:
        """The result of `work`, or None if it takes more than this many steps."""
        reserve = max(0, self.steps_left - steps)
        self.steps_left -= reserve
        try:
            return work()
        except Exhausted:
            if not reserve:
                raise
            return None
        finally:
            self.steps_left += reserve

    def serial(self) -> int:
        """A number above all that were given before."""
        self._serial += 1
        return self._serial

    def once(self, key: object, make: Callable[[], T]) -> T:
        """What `make` gave the first time that this key was asked for."""
        if key not in self._remembered:
            self._remembered[key] = make()
        return self._remembered[key]  # type: ignore[no-any-return]

    def recall(self, key: object) -> Any:
        """What was made for a key that has been asked for."""
        return self._remembered[key]

    def writes_out(self, size: int | Size) -> bool:
        return self.explicit and is_small(size)

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


def is_small(size: int | Size) -> bool:
    return isinstance(size, int) and size <= LARGEST_EXPLICIT_SIZE


_current: ContextVar[Workspace] = ContextVar("workspace")
workspace = _current.get
