"""The page's two fields, under the names that places and messages have for them."""

from __future__ import annotations

from typing import Any

from derive.core.errors import Place

TEXT = "problem"
GIVEN = "--given"


def location(place: Place) -> dict[str, Any]:
    """Where on the page this is: in which of its two fields, and where in that."""
    if place.file.startswith(TEXT):
        return {"field": "text", "line": place.line, "column": place.column, "width": place.width}
    return {"field": "given", "column": place.column, "width": place.width} if place.file == GIVEN else {}
