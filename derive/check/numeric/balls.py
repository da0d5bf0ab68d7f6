"""NumPy arrays of balls: real numbers in high precision, each with a rigorous bound on its rounding error.

What is not defined is NaN, entry by entry.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any, TypeAlias

import numpy as np
from flint import arb, ctx
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

ZERO, UNIT, NAN = arb(0), arb(1), arb.nan()

_precision_is_global = RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    # FLINT's own use of doubles can leave flags behind, which NumPy would report as warnings.
    with _precision_is_global, ctx.workprec(bits), np.errstate(all="ignore"):
        yield


def each(function: Callable[..., Any], *arrays: Array) -> Array:
    """The function, applied entry by entry. The arrays broadcast."""
    result: Array = np.frompyfunc(function, len(arrays), 1)(*arrays)
    return result


def balls(numbers: Array) -> Array:
    return each(arb, numbers.astype(float))


def filled(shape: tuple[int, ...], ball: arb) -> Array:
    return np.full(shape, ball, dtype=object)


def ones_where(mask: Array) -> Array:
    return np.where(mask, filled((), UNIT), filled((), ZERO))


def is_finite(array: Array) -> Array:
    return each(arb.is_finite, array).astype(bool)


def difference(left: Array, right: Array) -> Array:
    """`left - right`, which is 0 where both are the same infinity, as in a mask."""
    gaps: Array = left - right
    return gaps if all(map(arb.is_finite, gaps.flat)) else np.where(left == right, filled((), ZERO), gaps)


def masked(array: Array, mask: Array) -> Array:
    """The array with exact zeros outside the mask."""
    return np.where(mask, array, filled((), ZERO))


def choose(condition: arb, if_true: arb, if_false: arb) -> arb:
    """`where` for one entry. The branch that is not taken may be NaN."""
    if condition.is_zero():
        return if_false
    return if_true if condition != ZERO else NAN


def picked(array: Array, positions: Sequence[Array]) -> Array:
    """`array[positions]`, as in NumPy's indexing by arrays, but NaN at a position that is outside its axis."""
    is_inside = np.array(True)
    indices = []
    for position, length in zip(positions, array.shape, strict=False):
        place = position.astype(float)
        fits = (place >= 0) & (place < length)
        indices.append(np.where(fits, place, 0).astype(int))
        is_inside = is_inside & fits
    result: Array = array[tuple(indices)]
    if is_inside.all():
        return result
    other_axes = (1,) * (array.ndim - len(positions))
    return np.where(is_inside.reshape(is_inside.shape + other_axes), result, filled((), NAN))
