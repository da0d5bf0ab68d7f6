"""What a review says of a whole document, as data."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from derive.core.errors import Place
from derive.core.expr import Compare, Expr
from derive.core.verdict import Outcome
from derive.review.findings import ClaimFinding


@dataclass(frozen=True)
class SymbolReading:
    """How a name was read: as a Symbol or a Named, or with no `value` as a function."""

    name: str
    place: Place | None  # where the text introduces it, if it does
    value: Expr | None
    assumed: bool = False  # nothing declares it


@dataclass(frozen=True)
class DocumentFinding:
    file: str
    title: str
    layout: str  # empty where the document shows none
    symbols: tuple[SymbolReading, ...]
    assumptions: tuple[Compare, ...]
    claims: tuple[ClaimFinding, ...]

    @property
    def counts(self) -> Counter[Outcome]:
        """Of the links."""
        return Counter(link.verdict.verdict for claim in self.claims for link in claim.links)

    @property
    def checked(self) -> int:
        return sum(self.counts[outcome] for outcome in ("proved", "tested", "refuted"))

    @property
    def passes(self) -> bool:
        """Whether something was checked, and nothing is refuted or undecided."""
        return self.checked > 0 and not self.counts["refuted"] + self.counts["undecided"]
