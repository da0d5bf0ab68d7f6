"""NumPy arrays of balls: real numbers in high precision, each with a rigorous bound on its rounding error.

What is not defined is NaN, entry by entry.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any, TypeAlias

import numpy as np
from flint import acb, acb_mat, arb, arb_mat, ctx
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


def for_each_matrix(function: Callable[[arb_mat], list[arb]], stack: Array, shape: tuple[int, ...]) -> Array:
    """A function of a square matrix, over the last two axes. It gives the entries of this shape."""
    size = stack.shape[-1]
    entries: list[arb] = []
    for matrix in stack.reshape(-1, size * size).tolist():
        if all(map(arb.is_finite, matrix)):
            entries += function(arb_mat(size, size, matrix))
        else:
            entries += filled(shape, NAN).flat
    return np.array(entries, dtype=object).reshape(stack.shape[:-2] + shape)


def inverse(matrix: arb_mat) -> list[arb]:
    return list(matrix.inv(nonstop=True).entries())


def determinant(matrix: arb_mat) -> list[arb]:
    return [matrix.det()]


def adjugate(matrix: arb_mat) -> list[arb]:
    """By the Cayley-Hamilton theorem, which needs no inverse."""
    size = matrix.nrows()
    identity = arb_mat(size, size, [int(i == j) for i in range(size) for j in range(size)])
    total = arb_mat(size, size)
    for coefficient in matrix.charpoly().coeffs()[:0:-1]:
        total = total * matrix + identity * coefficient
    return list((total if size % 2 else -total).entries())


def _turned(matrix: arb_mat) -> list[acb]:
    return list((acb_mat(matrix) * acb(0, 1)).exp().entries())


# The power series of a matrix, which the language does not have but a claim may have meant.
SERIES: dict[str, Callable[[arb_mat], list[arb]]] = {
    "expm": lambda matrix: list(matrix.exp().entries()),
    "cosm": lambda matrix: [entry.real for entry in _turned(matrix)],
    "sinm": lambda matrix: [entry.imag for entry in _turned(matrix)],
}
