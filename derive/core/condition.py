"""What must hold for an expression to be defined."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from derive.core.expr import Expr


@dataclass(frozen=True)
class Condition:
    """Something that must hold of `subject`. All but "invertible" and "nonnull" hold entry by entry."""

    kind: Literal["invertible", "positive", "nonnegative", "nonzero", "nonnull"]
    subject: Expr

    def __str__(self) -> str:
        words = {"invertible": "is invertible", "positive": "> 0", "nonnegative": ">= 0", "nonnull": "is not zero"}
        return f"{self.subject} {words.get(self.kind, '!= 0')}"
