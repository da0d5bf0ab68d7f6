"""Sizes that are sums or products. These definitions take the place of the simpler ones with the same names.

A size is a text such as "n", "H*h" or "n-k+1". What is `known` holds each under its text: the length that an array
has there, or None if it only has to be at least 1.
"""

from __future__ import annotations

import math
import re
from functools import cache
from typing import Any

import numpy as np

from derive.targets.support.tables import _SYMBOLS


@cache
def _monomials(size: str) -> list[tuple[int, list[str]]]:
    """The coefficient and the names of each term."""
    found = []
    for sign, term in re.findall(r"(-?)([^+-]+)", size):
        factors = term.split("*")
        coefficient = math.prod(int(factor) for factor in factors if factor.isdigit())
        found.append((-coefficient if sign else coefficient, [factor for factor in factors if not factor.isdigit()]))
    return found


def _size(size: str, known: dict[str, Any]) -> int | None:
    """Its value, if that of each name in it is known."""
    total = 0
    for coefficient, names in _monomials(size):
        if any(known.get(name) is None for name in names):
            return None
        total += coefficient * math.prod(known[name] for name in names)
    return total


def _spaced(size: str) -> str:
    return re.sub(r"(?<=.)([+-])", r" \1 ", size)


def _sizes(*others: str, **given: Any) -> dict[str, Any]:
    """What is known at first: the sizes that are given, and that some others must be at least 1."""
    known = dict.fromkeys(others) | given
    for size, value in given.items():
        if value is not None:
            if not isinstance(value, int | np.integer) or value < 1:
                raise ValueError(f"{_spaced(size)} must be a whole number from 1, not {value!r:.60}")
            known[size] = int(value)
    _solve_sizes(known)
    return known


def _solve_sizes(known: dict[str, Any]) -> None:
    """Finds each name that is the one unknown in a length, and refuses sizes that do not fit."""
    for size, length in list(known.items()):
        if size.isidentifier() or " " in size:
            continue
        monomials = _monomials(size)
        unknown = {name for _, names in monomials for name in names if known.get(name) is None}
        given = {name: known[name] for _, names in monomials for name in names if name not in unknown}
        values = " and ".join(f"{name} = {value}" for name, value in given.items())
        if not unknown:
            value: Any = _size(size, given)
            if value < 1 or length not in (value, None):
                raise ValueError(f"{_spaced(size)} must be {length or 'at least 1'}, but {values or 'is not'}")
        elif length and len(unknown) == 1:
            [name] = unknown
            at_zero, at_one = (_size(size, given | {name: k}) or 0 for k in (0, 1))
            if at_zero == at_one or any(names.count(name) > 1 for _, names in monomials):
                continue
            known[name], remainder = divmod(length - at_zero, at_one - at_zero)
            if remainder or known[name] < 1:
                where = f", with {values}" if values else ""
                raise ValueError(f"{_spaced(size)} must be {length}, but no whole {name} from 1 gives that{where}")
            _solve_sizes(known)  # the new name may reveal others


def _shaped(name: str, array: Any, known: dict[str, Any]) -> Any:
    """The array with its declared sizes, which become known. A column or a row serves as a vector."""
    sizes, shape, before = _SYMBOLS[name].split(), array.shape, dict(known)
    if (len(sizes) == 1 and array.ndim == 2 and 1 in shape) or (not sizes and array.size == 1):
        array = array.reshape((-1,) * len(sizes))
    fits = array.ndim == len(sizes)
    for size, length in sorted(zip(sizes, array.shape, strict=False), key=lambda pair: not pair[0].isidentifier()):
        fits = fits and (known.get(size) or _size(size, known)) in (length, None)
        known[size] = length
    if not fits:
        raise ValueError(f"{name} must be {_described(sizes, before)}, but has shape {shape}")
    if 0 in shape:
        raise ValueError(f"{name} must not be empty, but has shape {shape}")
    try:
        _solve_sizes(known)
    except ValueError as misfit:
        raise ValueError(f"{name} is {_described(sizes, {})} and has shape {shape}: {misfit}") from None
    return array


def _described(sizes: list[str], known: dict[str, Any]) -> str:
    """Such as "a matrix(N = 4, d)"."""
    values = {size: known.get(size) or _size(size, known) for size in sizes if not size.isdigit()}
    words = [_spaced(size) if values.get(size) is None else f"{_spaced(size)} = {values[size]}" for size in sizes]
    kind = {1: "vector", 2: "matrix"}.get(len(sizes), "tensor")
    return f"a {kind}({', '.join(words)})" if sizes else "a scalar"
