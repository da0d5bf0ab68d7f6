"""Sums over the rows of the data: in blocks that stay in cache, on Dask's workers, or over a few rows that stand for all."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

_Rows: TypeAlias = Callable[..., tuple[Any, ...]]


def _over_rows(rows: _Rows, *arrays: Any, stacked: int = 0, width: int = 0, sparse: bool = False) -> Sequence[Any]:
    """The sums of what `rows` returns for each block of the arrays. Its last `stacked` results are joined instead.

    `width` counts the further entries that it makes for each row, and `sparse` says that it takes a sparse matrix.
    """
    first = arrays[0]
    if type(first) is np.ndarray and first.size + len(first) * width < 150_000:
        if all([type(array) is np.ndarray for array in arrays]):  # noqa: C419, SIM102 - a generator is slower
            return rows(*arrays)
    if any(hasattr(array, "dask") for array in arrays):
        return _on_workers(partial(_in_blocks, map, rows, stacked, width, sparse), arrays, stacked)
    return _in_blocks(_in_threads, rows, stacked, width, sparse, *arrays)


_IN_BLOCKS = {"over_rows": _over_rows}


def _in_blocks(each: Any, rows: _Rows, stacked: int, width: int, sparse: bool, *arrays: Any) -> Sequence[Any]:
    if sparse and hasattr(arrays[0], "toarray"):
        return rows(*arrays)
    entries = width + sum(array.shape[1] if array.ndim == 2 else 1 for array in arrays)
    step = max(256, 100_000 // entries)

    def block(start: int) -> tuple[Any, ...]:
        parts = [array[start : start + step] for array in arrays]
        return rows(*[part.toarray() if hasattr(part, "toarray") else part for part in parts])

    # The runs do not depend on the number of threads, and so neither does the rounding.
    starts = range(0, arrays[0].shape[0], step)
    length = -(-len(starts) // 16)
    runs = [starts[k : k + length] for k in range(0, len(starts), length)]
    return _added(each(lambda run: _added(map(block, run), stacked), runs), stacked)


def _added(results: Iterable[Sequence[Any]], stacked: int) -> Sequence[Any]:
    totals: list[Any] = []
    pieces = []
    for result in results:
        sums = result[: len(result) - stacked]
        totals = [total + part for total, part in zip(totals, sums, strict=True)] if totals else list(sums)
        pieces.append(result[len(sums) :])
    return [*totals, *map(np.concatenate, zip(*pieces, strict=True))]


@cache
def _threads(process: int) -> tuple[Any, ThreadPoolExecutor, Any]:
    """The BLAS libraries, some threads and a lock. A forked process has another number, and gets its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers, ThreadPoolExecutor(), threading.RLock()


def _in_threads(work: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
    """The tasks on as many threads as BLAS may use, while BLAS itself is held to one."""
    libraries, pool, lock = _threads(os.getpid())
    results, todo, errors = [None] * len(tasks), iter(list(enumerate(tasks))), np.geterr()

    def drain() -> None:
        with np.errstate(**errors):
            for place, task in todo:
                results[place] = work(task)

    with lock:
        limits = [library.get_num_threads() for library in libraries]
        held = [(library, limit) for library, limit in zip(libraries, limits, strict=True) if limit > 1]
        try:
            for library, _ in held:
                library.set_num_threads(1)
            helpers = [pool.submit(drain) for _ in range(min(len(tasks), *limits or [1]) - 1)]
            drain()
            for helper in helpers:
                helper.result()
        finally:
            list(todo)  # after an error, nothing more is begun
            for library, limit in held:
                library.set_num_threads(limit)
    return results


def _on_workers(work: Callable[..., Sequence[Any]], arrays: Sequence[Any], stacked: int) -> Sequence[Any]:
    """Each chunk of the Dask arrays is worked on where it lies, and only sums come back."""
    import cloudpickle
    import dask
    import dask.array as da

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


def _compress(known: dict[str, Any], names: str) -> None:
    """Puts in place of these arrays a few rows with the same means and covariances, which is all that the sums need.

    The rows come from a QR factorisation: X.T @ X would lose half the digits near an exact fit.
    """
    arrays = [known[name] for name in names.split()]
    if any(type(array) is not np.ndarray for array in arrays):
        return
    count, widths = len(arrays[0]), [array[0].size for array in arrays]
    if not sum(widths) <= min(2000, count // 4):
        return
    r, step = np.empty((0, 1 + sum(widths))), 2000 + 8 * sum(widths)
    for start in range(0, count, step):
        parts = [array[start : start + step] for array in arrays]
        r = np.linalg.qr(np.vstack([r, np.column_stack([np.ones(len(parts[0])), *parts])]), mode="r")
    mean, spread = r[0, 1:] / r[0, 0], r[1:, 1:] * np.sqrt(sum(widths) / count)
    few = np.vstack([mean + spread, mean - spread]).astype(known["dtype"])
    for name, array, part in zip(names.split(), arrays, np.hsplit(few, np.cumsum(widths)[:-1]), strict=True):
        known[name] = np.ascontiguousarray(part).reshape(-1, *array.shape[1:])
    known["over_rows"] = partial(_weighted, count / len(few))


def _weighted(weight: float, rows: _Rows, *arrays: Any, **_: Any) -> Sequence[Any]:
    return [weight * total for total in rows(*arrays)]
