"""The types that symbols are declared with."""

from __future__ import annotations

from collections.abc import Sequence

from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Symbol
from derive.core.problem import UnspecifiedFunction
from derive.core.shapes import ONE, Size
from derive.front import hints

TYPES = {"scalar": (), "vector": ("n",), "matrix": ("m", "n"), "labels": ("N", "K"), "function": ()}
_SQUARE = ("symmetric", "spd", "diagonal", "lower", "upper")
_PROPERTIES = {
    "matrix": (*_SQUARE, "orthogonal", "positive", "simplex"),
    "vector": ("positive", "simplex"),
    "scalar": ("positive",),
}
_OTHER_WORDS = {
    **dict.fromkeys(["int", "integer", "size"], "a size needs no declaration: just use it, as in x: vector(n)"),
    **dict.fromkeys(["float", "real", "number"], "write scalar"),
    "definite": "write spd for a symmetric positive definite matrix",
    "triangular": "write lower or upper alone",
    "invertible": "an inverse is taken wherever it exists, so nothing need be declared",
}


def declared(
    name: str, display: str | None, words: Sequence[str], sizes: Sequence[Size]
) -> Symbol | UnspecifiedFunction:
    """What `name: words(sizes)` declares. The last word is the type, and the others are properties."""
    *properties, kind = words
    if kind not in TYPES:
        hint = _OTHER_WORDS.get(kind) or hints.nearest(kind, list(TYPES))
        raise DeriveError(f"{kind} is not a type; {hint or 'the types are ' + ', '.join(map(_usage, TYPES))}")
    if len(sizes) != len(TYPES[kind]):
        raise DeriveError(f"write {_usage(kind)}, with {('no size', 'one size', 'two sizes')[len(TYPES[kind])]}")
    _check_properties(properties, kind, sizes)
    if kind == "function":
        return UnspecifiedFunction(name)
    if kind == "labels":
        return Symbol(name, (sizes[0], ONE), frozenset(), sizes[1], display)
    return Symbol(name, (*sizes, ONE, ONE)[:2], frozenset(properties), None, display)


def _usage(kind: str) -> str:
    return f"{kind}({', '.join(TYPES[kind])})" if TYPES[kind] else kind


def _check_properties(properties: Sequence[str], kind: str, sizes: Sequence[Size]) -> None:
    allowed = _PROPERTIES.get(kind, ())
    for word in properties:
        if word not in allowed:
            choice = f"it may be {', '.join(allowed)}" if allowed else "it has none"
            raise DeriveError(f"{word} is not a property of this type, {kind}; {_OTHER_WORDS.get(word, choice)}")
        if word in _SQUARE and sizes[0] != sizes[1]:
            raise ShapeError(f"a matrix that is {word} must be square, not matrix({sizes[0]}, {sizes[1]})")
    structures = {*properties} - {"positive"} - ({"symmetric"} if "spd" in properties else set())
    if len(structures) > 1 or {"positive", "orthogonal"} <= {*properties}:
        raise DeriveError(
            f"{' and '.join(properties)} cannot be combined; give one structure, and positive if it applies"
        )
    if "orthogonal" in properties and not sizes[0].names + sizes[1].names and sizes[0] < sizes[1]:
        raise ShapeError("an orthogonal matrix has orthonormal columns, so it needs at least as many rows as columns")
