"""The errors that users see, and the places that they point to."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """A stretch of one source line. Lines and columns count from 1."""

    file: str
    line: int = 1
    column: int = 1
    width: int = 1
    text: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def excerpt(self, room: int = 100) -> str:
        """The line, cut to `room` characters around the place, over a row of carets."""
        start = max(0, min(self.column - 1 - room // 2, len(self.text) - room))
        shown = "".join(c if c.isprintable() else " " for c in self.text[start : start + room])
        before = self.column - 1 - start
        return f"    {shown}\n    {' ' * before}{'^' * max(1, min(self.width, len(shown) - before))}"


class DeriveError(Exception):
    """Bad input. The message is in the user's terms."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message, place)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        if self.place is None:
            return self.message
        heading = f"{self.place}: {self.message}"
        return f"{heading}\n{self.place.excerpt()}" if self.place.text.strip() else heading


class ShapeError(DeriveError):
    """Operands whose shapes do not fit."""


class InternalError(Exception):
    """A fault of derive's own, such as a derived step that fails its check. It is never shown as a result."""
