"""Arrays of balls whose first axes belong to indices, and those with a declared structure."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from flint import arb

from derive.check.numeric import balls
from derive.check.numeric.balls import NAN, ZERO, Array
from derive.core.expr import Expr, Index, Symbol
from derive.core.structure import Structure


def projected(variable: Expr, matrix: Array) -> Array:
    """The nearest matrix that has the structure which the variable is declared with."""
    structure = variable.structure if isinstance(variable, Symbol) else Structure.NONE
    if structure.is_symmetric:
        return (matrix + matrix.swapaxes(-1, -2)) / 2  # type: ignore[no-any-return]
    if structure.has_zeros:
        mask = np.eye(matrix.shape[-1]) if Structure.DIAGONAL in structure else np.tri(matrix.shape[-1])
        return np.where(mask.T if Structure.UPPER in structure else mask, matrix, balls.filled((), ZERO))
    return matrix


def choose(condition: arb, taken: arb, other: arb) -> arb:
    return other if condition.is_zero() else taken if condition != ZERO else NAN


def padded(array: Array, indices: int, rank: int) -> Array:
    """The array with this many axes. The new ones come after those of its indices."""
    return (
        array
        if array.ndim >= rank
        else array.reshape(array.shape[:indices] + (1,) * (rank - array.ndim) + array.shape[indices:])
    )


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
