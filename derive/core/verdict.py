"""What the checker says of two expressions. Only `derive.check` makes a verdict that holds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from derive.core.condition import Condition

Outcome = Literal["proved", "tested", "skipped", "undecided", "refuted"]
STRONGEST_FIRST: tuple[Outcome, ...] = ("proved", "tested", "skipped", "undecided", "refuted")


@dataclass(frozen=True)
class Counterexample:
    """A point at which two sides differ. Values are Python numbers or nested lists of them; a vector is a flat list."""

    sizes: Mapping[str, int]
    values: Mapping[str, Any]
    left: Any
    right: Any
    indices: Mapping[str, int] = field(default_factory=dict)
    functions: Mapping[str, str] = field(default_factory=dict)  # what stood for each unspecified function, of `x`


@dataclass(frozen=True)
class Verdict:
    verdict: Outcome
    reason: str = ""  # why it is refuted, undecided or skipped
    conditions: tuple[Condition, ...] = ()
    counterexample: Counterexample | None = None
    sizes_tried: tuple[Mapping[str, int], ...] = ()
    points: int = 0

    @property
    def holds(self) -> bool:
        return self.verdict in ("proved", "tested")
