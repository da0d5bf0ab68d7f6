"""Sums over rows: in blocks that stay in cache, on Dask's workers, or over a few rows that stand for all."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from derive.targets.numba.support.threads import _THREADS
from derive.targets.support.arguments import _copied, _dense

_BLOCK = 500_000  # entries that stay in cache
_LARGE_BLOCK = 1_250_000  # where a few of these hold everything, threads wait less for each other
_MOST_ROWS = 65_536  # in a block: on narrow data, the temporaries with one entry a row are most of the memory
_WHOLE = 300_000  # entries, below which blocks cost more than they gain
_WHOLE_FOR_BLAS = 2_500_000  # the same, where nearly all the work is a matrix times a vector, which BLAS shares out
_Rows: TypeAlias = Callable[..., tuple[Any, ...]]


def _over_rows(
    rows: _Rows, *arrays: Any, stacked: int = 0, sparse: int = 0, width: int = 0, sums: int = 0
) -> Sequence[Any]:
    """The sums of what `rows` returns for each block of the arrays. Its last `stacked` results are joined instead.

    It can take its first `sparse` arrays as sparse ones, makes `width` more entries a row, and returns `sums` entries.
    """
    for array in arrays:
        if type(array) is not np.ndarray or array.size + len(array) * width > _WHOLE:
            break
    else:
        return rows(*arrays)
    count, entries = arrays[0].shape[0], width + sum(math.prod(array.shape[1:]) for array in arrays)
    is_for_blas = not width and not sums and entries > 20
    if count * entries < (_WHOLE_FOR_BLAS if is_for_blas else _WHOLE):
        step = count
    else:
        block = _BLOCK if count * entries > 8 * _LARGE_BLOCK else _LARGE_BLOCK
        step = max(128, 8 * sums // entries, min(block // entries, count // 2 + 1, _MOST_ROWS))
    work = partial(_in_blocks, rows, stacked, sparse, step)
    if any(hasattr(array, "dask") for array in arrays):
        return _on_workers(partial(work, map), arrays, stacked)
    return work(_THREADS.map, *arrays)


def _in_blocks(rows: _Rows, stacked: int, sparse: int, step: int, each: Any, *arrays: Any) -> Sequence[Any]:
    count = arrays[0].shape[0]
    if count <= step or any(hasattr(array, "toarray") for array in arrays[:sparse]):
        return rows(*arrays[:sparse], *map(_dense, arrays[sparse:]))

    def run(starts: range) -> Sequence[Any]:
        return _added((rows(*[_dense(a[start : start + step]) for a in arrays]) for start in starts), stacked)

    # The runs do not depend on the number of threads, and so neither does the rounding.
    step = -(-count // (2 * -(-count // (2 * step))))  # an even number of blocks, of one size
    starts = range(0, count, step)
    length = -(-len(starts) // 32)
    return _added(each(run, [starts[k : k + length] for k in range(0, len(starts), length)]), stacked)


def _added(results: Iterable[Sequence[Any]], stacked: int) -> Sequence[Any]:
    totals: list[Any] = []
    pieces = []
    for result in results:
        sums = result[: len(result) - stacked]
        totals = [total + part for total, part in zip(totals, sums, strict=True)] if totals else list(sums)
        pieces.append(result[len(sums) :])
    return [*totals, *map(np.concatenate, zip(*pieces, strict=True))]


def _on_workers(work: Callable[..., Sequence[Any]], arrays: Sequence[Any], stacked: int) -> Sequence[Any]:
    """Each chunk of the Dask arrays is worked on where it lies, and only sums come back."""
    cloudpickle, dask, da = map(import_module, ("cloudpickle", "dask", "dask.array"))
    if __name__ in sys.modules:  # so that workers need no copy of this file
        cloudpickle.register_pickle_by_value(sys.modules[__name__])
    heights = next(array for array in arrays if hasattr(array, "dask")).chunks[0]
    chunks = [da.asarray(array).rechunk((heights, *array.shape[1:])).to_delayed().ravel() for array in arrays]
    parts = [dask.delayed(work)(*pieces) for *pieces, height in zip(*chunks, heights, strict=True) if height]
    joined = []
    if stacked:
        parts = list(dask.persist(*parts))
        for k in range(-stacked, 0):
            shapes = dask.compute(*[part[k].shape for part in parts])
            dtype = parts[0][k].dtype.compute()
            joined.append(da.concatenate([da.from_delayed(p[k], s, dtype) for p, s in zip(parts, shapes, strict=True)]))
        parts = [part[:-stacked] for part in parts]
    while len(parts) > 1:
        parts = [dask.delayed(_added)(parts[k : k + 8], 0) for k in range(0, len(parts), 8)]
    return [*parts[0].compute(), *joined]


def _compressed(*arrays: Any) -> list[Any]:
    """How to sum over rows, and then the arrays: a few rows with the same means and covariances, or else copies.

    The rows come from a QR factorisation: X.T @ X would lose half the digits near an exact fit.
    In float32 their rounding errors would not average out, as those of many rows do.
    """
    count, widths = arrays[0].shape[0], [math.prod(array.shape[1:]) for array in arrays]
    is_dense = all(type(array) is np.ndarray and array.dtype == np.float64 for array in arrays)
    if not is_dense or sum(widths) > min(2000, count // 4):
        return [_over_rows, *map(_copied, arrays)]
    r: Any = np.empty((0, 1 + sum(widths)))
    step = 2000 + 8 * sum(widths)
    with _THREADS:  # LAPACK's threads can make a narrow QR three times slower
        for start in range(0, count, step):
            parts = [
                array[start : start + step].reshape(-1, width) for array, width in zip(arrays, widths, strict=True)
            ]
            r = np.linalg.qr(np.vstack([r, np.column_stack([np.ones(len(parts[0])), *parts])]), mode="r")
    mean, spread = r[0, 1:] / r[0, 0], r[1:, 1:] * np.sqrt(sum(widths) / count)
    few = np.vstack([mean + spread, mean - spread])
    parts = np.hsplit(few, np.cumsum(widths)[:-1])
    shaped = (part.copy().reshape(-1, *array.shape[1:]) for array, part in zip(arrays, parts, strict=True))
    return [partial(_weighted, count / len(few)), *shaped]


def _weighted(weight: float, rows: _Rows, *arrays: Any, **_: Any) -> Sequence[Any]:
    return [weight * total for total in rows(*arrays)]
