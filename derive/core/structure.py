"""What a declaration says about a symbol's values."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Flag, auto


class Structure(Flag):
    """A set of properties. Those of a matrix hold for the last two axes, and `SIMPLEX` for the last one."""

    NONE = 0
    BINARY = auto()  # each entry is 0 or 1
    BIPOLAR = auto()  # each entry is -1 or 1
    DIAGONAL = auto()
    LOWER = auto()
    ORTHOGONAL = auto()
    POSITIVE = auto()  # each entry that the other properties leave free
    SIMPLEX = auto()
    SPD = auto()
    SYMMETRIC = auto()
    UPPER = auto()

    @staticmethod
    def of(words: Iterable[str]) -> Structure:
        structure = Structure.NONE
        for word in words:
            structure |= Structure[word.upper()]
        return structure

    @property
    def words(self) -> list[str]:
        """The properties as they are declared, in alphabetical order."""
        return [str(member.name).lower() for member in self]

    @property
    def subspace(self) -> Structure:
        """The linear space that the matrices lie in: SYMMETRIC, DIAGONAL, LOWER or UPPER, or else NONE."""
        if Structure.SPD in self:
            return Structure.SYMMETRIC
        spaces = (Structure.SYMMETRIC, Structure.DIAGONAL, Structure.LOWER, Structure.UPPER)
        return next((space for space in spaces if space in self), Structure.NONE)

    @property
    def is_symmetric(self) -> bool:
        """Whether it is declared symmetric or spd."""
        return self.subspace is Structure.SYMMETRIC

    @property
    def has_zeros(self) -> bool:
        return bool(self & (Structure.DIAGONAL | Structure.LOWER | Structure.UPPER))

    @property
    def constraints(self) -> Structure:
        """The properties that are equations, so that the entries cannot vary freely."""
        return self & (Structure.BINARY | Structure.BIPOLAR | Structure.ORTHOGONAL | Structure.SIMPLEX)
