"""The types that symbols are declared with."""

from __future__ import annotations

from collections.abc import Sequence

from derive.core import limits
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Symbol
from derive.core.problem import UnspecifiedFunction
from derive.core.shapes import from_numpy, shape_with
from derive.core.sizes import ONE, Size
from derive.core.structure import Structure
from derive.readers.language import hints

TYPES = {
    "scalar": (),
    "vector": ("n",),
    "matrix": ("m", "n"),
    "tensor": ("B", "m", "n"),
    "labels": ("N", "K"),
    "function": (),
}
TWO_VALUED: dict[frozenset[object], str] = {frozenset({0, 1}): "binary", frozenset({-1, 1}): "bipolar"}
_SQUARE = ("symmetric", "spd", "diagonal", "lower", "upper")
_PROPERTIES = {
    "matrix": (*_SQUARE, "orthogonal", "positive", "simplex"),
    "tensor": (*_SQUARE, "orthogonal", "positive", "simplex"),
    "vector": ("positive", "simplex"),
    "scalar": ("positive",),
}
_OTHER_WORDS = {
    **dict.fromkeys(
        ["int", "integer", "size"],
        "a size needs no declaration: just use it, as in x: vector(n); write T: size for one that no array has",
    ),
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
    _check_sizes(kind, sizes)
    _check_properties(properties, kind, sizes)
    if kind == "function":
        return UnspecifiedFunction(name)
    if kind == "labels":
        return Symbol(name, shape_with(sizes[:-1]), Structure.NONE, sizes[-1], display)
    return Symbol(name, from_numpy(sizes), Structure.of(properties), None, display)


def _usage(kind: str) -> str:
    return f"{kind}({', '.join(TYPES[kind])})" if TYPES[kind] else kind


def _check_sizes(kind: str, sizes: Sequence[Size]) -> None:
    usual = len(TYPES[kind])
    if kind in ("tensor", "labels") and len(sizes) >= 2:
        if len(sizes) > 2 and ONE in (sizes[:1] if kind == "tensor" else sizes):
            raise DeriveError("leave out this size of 1: what has fewer axes broadcasts against what has more")
        if len(sizes) > limits.AXES:
            raise DeriveError(f"this has too many axes: the limit is {limits.AXES}")
    elif len(sizes) != usual:
        wanted = {0: "no size", 1: "one size", 2: "two sizes"}.get(usual, "its sizes")
        more = f"; for more axes write {_usage('tensor')}" if len(sizes) > 2 else ""
        raise DeriveError(f"write {_usage(kind)}, with {wanted}{more}")


def _check_properties(properties: Sequence[str], kind: str, sizes: Sequence[Size]) -> None:
    allowed = _PROPERTIES.get(kind, ())
    if allowed and len(properties) == 1 and properties[0] in TWO_VALUED.values():
        return
    for word in properties:
        if word in TWO_VALUED.values():
            raise DeriveError("a symbol that takes two values has no other property, and is no label")
        if word not in allowed:
            choice = f"it may be {', '.join(allowed)}" if allowed else "it has none"
            raise DeriveError(f"{word} is not a property of this type, {kind}; {_OTHER_WORDS.get(word, choice)}")
        if word in _SQUARE and sizes[-2] != sizes[-1]:
            raise ShapeError(f"a matrix that is {word} must be square, not matrix({sizes[-2]}, {sizes[-1]})")
    structures = {*properties} - {"positive"} - ({"symmetric"} if "spd" in properties else set())
    if len(structures) > 1 or {"positive", "orthogonal"} <= {*properties}:
        raise DeriveError(
            f"{' and '.join(properties)} cannot be combined; give one structure, and positive if it applies"
        )
    if "orthogonal" in properties and sizes[-1].is_at_least(sizes[-2] + 1):
        raise ShapeError("an orthogonal matrix has orthonormal columns, so it needs at least as many rows as columns")
