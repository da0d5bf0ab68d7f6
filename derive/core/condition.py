"""What must hold for an expression to be defined."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from derive.core.expr import Expr

Kind = Literal["positive", "nonnegative", "nonzero", "nonnull", "invertible", "definite", "full_rank", "distinct"]

_WORDS: dict[Kind, str] = {
    "positive": "> 0",
    "nonnegative": ">= 0",
    "nonzero": "!= 0",
    "nonnull": "is not zero",
    "invertible": "is invertible",
    "definite": "is positive definite",
    "full_rank": "has full rank",
    "distinct": "has distinct entries",
}


@dataclass(frozen=True)
class Condition:
    """Something that must hold of `subject`. "positive", "nonnegative" and "nonzero" hold entry by entry."""

    kind: Kind
    subject: Expr

    def __str__(self) -> str:
        return f"{self.subject} {_WORDS[self.kind]}"
