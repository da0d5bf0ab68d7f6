"""Arrays of balls whose first axes belong to indices, and those with a declared structure."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from flint import arb

from derive.check import balls
from derive.check.balls import NAN, ZERO, Array
from derive.core.expr import Expr, Index, Symbol


def projected(variable: Expr, matrix: Array) -> Array:
    """The nearest matrix that has the structure which the variable is declared with."""
    properties = variable.properties if isinstance(variable, Symbol) else frozenset()
    if properties & {"symmetric", "spd"}:
        return (matrix + matrix.T) / 2  # type: ignore[no-any-return]
    if properties & {"diagonal", "lower", "upper"}:
        mask = np.eye(len(matrix)) if "diagonal" in properties else np.tri(len(matrix))
        return np.where(mask.T if "upper" in properties else mask, matrix, balls.filled((), ZERO))
    return matrix


def choose(condition: arb, taken: arb, other: arb) -> arb:
    return other if condition.is_zero() else taken if condition != ZERO else NAN


def padded(array: Array, rank: int) -> Array:
    """A scalar beside an array of more than two axes needs as many."""
    return array if array.ndim >= rank else array.reshape(array.shape + (1,) * (rank - array.ndim))


def arranged(array: Array, have: Sequence[Index], want: Sequence[Index]) -> Array:
    """An array whose first axes belong to the indices `have`, with those of `want` in their place."""
    if have == want:
        return array
    if not have:
        return array.reshape((1,) * len(want) + array.shape)
    grids = (
        np.arange(length).reshape([-1 if other is index else 1 for other in want])
        for index, length in zip(have, array.shape, strict=False)
    )
    return array[tuple(grids)]
