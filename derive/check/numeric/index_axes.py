"""Arrays whose first axes belong to indices. The value of `A[i] * x[j]` has an axis for i, one for j, and its shape."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from derive.check.numeric.balls import Array
from derive.core.expr import Index


def padded(array: Array, indices: int, rank: int) -> Array:
    """The array with this many axes. The new ones have length 1, and come after those of its indices."""
    if array.ndim >= rank:
        return array
    ones = (1,) * (rank - array.ndim)
    return array.reshape(array.shape[:indices] + ones + array.shape[indices:])


def arranged(array: Array, have: Sequence[Index], want: Sequence[Index]) -> Array:
    """An array whose first axes belong to the indices `have`, with those of `want` in their place.

    From (j,) to (i, j), the shape (n, ...) becomes (1, n, ...). From (i, i) to (i,), it takes the diagonal.
    """
    if have == want:
        return array
    if not have:
        return array.reshape((1,) * len(want) + array.shape)
    grids = []
    for index, length in zip(have, array.shape, strict=False):
        grid_shape = [length if other is index else 1 for other in want]
        grids.append(np.arange(length).reshape(grid_shape))
    return array[tuple(grids)]
