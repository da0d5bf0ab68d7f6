"""Linear algebra and indexing."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.linalg
import scipy.spatial

from derive.targets.support.special import Array
from derive.targets.support.threads import _THREADS


def _matmul(a: Any, b: Any) -> Any:
    """a @ b. A long product with a short side is up to twice as fast in slices that BLAS need not copy."""
    if a.size * b.shape[1] < 50_000 and type(b) is np.ndarray:
        return a.dot(b)  # the cheapest to call
    (m, k), n = a.shape, b.shape[1]
    step = _THREADS.uncopied() // (min(m, k) * n)
    if not (type(a) is type(b) is np.ndarray and step >= 2 * min(m, k, n) and max(m, k) < 64 * step):
        return a.dot(b) if m < k and type(b) is np.ndarray else a @ b  # `@` keeps the GIL if its result is small
    end = max(m, k) // step * step
    if m < k:
        total = a[:, end:].dot(b[end:])
        if end:
            total += (a[:, :end].reshape(m, -1, step).swapaxes(0, 1) @ b[:end].reshape(-1, step, n)).sum(axis=0)
        return total
    b, result = np.ascontiguousarray(b), np.empty((m, n), np.result_type(a, b))
    if end:
        np.matmul(a[:end].reshape(-1, step, k), b, out=result[:end].reshape(-1, step, n))
    np.matmul(a[end:], b, out=result[end:])
    return result


def _tensordot(a: Array, b: Array, summed: int, stack: int = 0) -> Any:
    """np.tensordot(a, b, summed) for each position of the first `stack` axes, as one matrix product each."""
    front, rows, columns = a.shape[:stack], a.shape[stack:-summed], b.shape[stack + summed :]
    length = math.prod(a.shape[-summed:])
    return (a.reshape(*front, -1, length) @ b.reshape(*front, length, -1)).reshape(*front, *rows, *columns)


def _solve(a: Array, b: Array, columns: int) -> Any:
    """np.linalg.solve, where the last axes of b, this many, count its columns."""
    cut = b.ndim - columns
    solved = np.linalg.solve(a, b.reshape(*b.shape[:cut], -1))
    return solved.reshape(*solved.shape[:-1], *b.shape[cut:])


def _outer(*vectors: Array) -> Any:
    """u @ v.T, summed over one pair of vectors after another, as a single matrix product."""
    if len(vectors) > 2:
        return np.array(vectors[::2]).T.dot(np.array(vectors[1::2]))
    u, v = vectors
    return u[:, None].dot(v[None]) if len(u) * len(v) < 250_000 else u[:, None] * v  # as in _inner


def _inner(a: Array, b: Array) -> Any:
    """The sum of a * b."""
    if a.flags.f_contiguous:
        a, b = a.T, b.T
    if a.size < 200_000:
        return np.vdot(a, b)
    with _THREADS:  # BLAS would wake its threads for this, and they would then spin in the way of others
        return np.vdot(a, b)


def _sum_of_squares(a: Array) -> Any:
    return _inner(a, a)


_ONES = np.ones(4096), np.ones(4096, np.float32)


def _sums(a: Any) -> Any:
    """The sums along the last axis: as a product, they take a fraction of the time."""
    length = a.shape[-1]
    if length <= 4096:
        return a.dot(_ONES[a.dtype.itemsize == 4][:length])
    return a.sum() if a.ndim == 1 else a.dot(np.ones(length, a.dtype))


def _gram(x: Any, weights: Any = None) -> Any:
    """x.T @ diag(weights) @ x. The product of a matrix with itself takes half the work."""
    if not isinstance(x, np.ndarray):
        return (x.T @ (x if weights is None else x.multiply(weights[:, None]))).toarray()
    size = x.shape[1]
    if 4000 <= x.size < 2_000_000 and size <= 256 and _THREADS.uncopied():
        result, weighted = np.empty((size, size), x.dtype), x if weights is None else x * weights[:, None]
        for k in range(0, size, 32):  # strips of one triangle are thin products
            result[k:, k : k + 32] = strip = _matmul(x[:, k:].T, weighted[:, k : k + 32])
            result[k : k + 32, k:] = strip.T
        return result
    if weights is not None:
        if x.size < 4000 or not weights.min() >= 0:
            return (x.T * weights).dot(x)
        x = x * np.sqrt(weights)[:, None]
    return x.T.dot(x)


def _distances(a: Array, b: Array) -> Any:
    """The squared distances between the rows, from their differences, in which nothing cancels."""
    return scipy.spatial.distance.cdist(a, b, "sqeuclidean").astype(a.dtype, copy=False)


def _differences(weights: Array, a: Array, b: Array) -> Any:
    """The sum over j of weights[i, j] * (a[i] - b[j]). As two matrix products it would cancel."""
    columns, weights = np.ascontiguousarray(b.T), np.ascontiguousarray(weights)
    step = max(1, 50_000 // b.size)
    blocks = (slice(start, start + step) for start in range(0, len(a), step))
    return np.concatenate([((a[rows, :, None] - columns) @ weights[rows, :, None])[:, :, 0] for rows in blocks])


def _pick(a: Array, positions: Array) -> Any:
    """One entry of each row."""
    if a.ndim == 2 and a.flags.c_contiguous:
        return a.take(np.arange(0, a.size, a.shape[1]) + positions)
    return a[np.arange(len(a)), positions]


def _add_at(a: Array, amounts: Any, positions: Array) -> Any:
    """A copy, with an amount added to one entry of each row."""
    a = a.copy(order="K")
    if a.flags.c_contiguous:
        a.ravel()[np.arange(0, a.size, a.shape[1]) + positions] += amounts
    else:
        a[np.arange(len(a)), positions] += amounts
    return a


def _sum_at(a: Array, labels: Array, classes: int) -> Any:
    """For each class, the sum of the rows that have its label."""
    shape = a.shape[labels.ndim :]
    width = math.prod(shape)
    places = labels[..., None] * width + np.arange(width)
    return np.bincount(places.ravel(), a.ravel(), classes * width).reshape(classes, *shape).astype(a.dtype, copy=False)


def _add_diagonal(a: Array, amounts: Any) -> Any:
    a = a.copy()
    a.reshape(-1)[:: len(a) + 1] += amounts
    return a


def _adjugate(a: Array) -> Any:
    """From the singular values, with no division, so that it is right for a singular matrix too."""
    u, values, vt = np.linalg.svd(a)
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1, values[..., None, :]).prod(axis=-1)
    sign = np.sign(np.linalg.det(u @ vt))[..., None]
    return (u @ ((sign * others)[..., None] * vt)).swapaxes(-1, -2)


def _log_of_det(a: Array) -> Any:
    """log(det(a)), even where the determinant overflows."""
    sign, size = np.linalg.slogdet(a)
    return size + np.log(sign)


def _nan_if_singular(a: Array) -> Any:
    return np.where(np.linalg.slogdet(a)[0][..., None, None] == 0, np.nan, a)


class _Factors:
    """One factorisation for all solves, the inverse and the determinant: Cholesky's where it exists, or else LU.

    `name` is for the error if there is none. A matrix with no name gives NaN instead.
    """

    def __init__(self, a: Array, name: str | None, declared: str = "") -> None:
        self.prefix, self.kind, self.pivots = "s" if a.dtype == np.float32 else "d", declared, None
        if declared in ("lower", "upper"):
            self.factor, failed = a, not a.diagonal().all()
        elif declared or (a == a.T).all():
            self.kind, (self.factor, failed) = "spd", self.lapack("potrf", a.T, lower=True)
        if not self.kind or (failed and declared in ("", "symmetric")):
            self.kind, (self.factor, self.pivots, failed) = "", self.lapack("getrf", a)
        if failed and name:
            raise np.linalg.LinAlgError(f"{name} must be {'positive definite' if self.kind == 'spd' else 'invertible'}")
        if failed:
            self.factor = np.full_like(a, np.nan)

    def lapack(self, routine: str, *arguments: Any, **options: Any) -> Any:
        function = getattr(scipy.linalg.lapack, self.prefix + routine)
        if not 500 < arguments[-1].size < 250_000:
            return function(*arguments, **options)
        with _THREADS:  # LAPACK would start threads for this much, and lose by them
            return function(*arguments, **options)

    def solve(self, b: Array, transposed: bool = False) -> Any:
        if b.ndim > 2:
            return self.solve(b.reshape(len(b), -1), transposed).reshape(b.shape)
        if self.kind == "spd":
            return self.lapack("potrs", self.factor, b, lower=True)[0]
        if self.kind:
            return self.lapack("trtrs", self.factor, b, lower=self.kind == "lower", trans=transposed)[0]
        # SciPy shifts the pivots in place during the call, so threads must not share them.
        return self.lapack("getrs", self.factor, np.array(self.pivots), b, trans=transposed)[0]

    def inv(self) -> Any:
        if self.kind != "spd":
            return self.solve(np.eye(len(self.factor), dtype=self.factor.dtype))
        if len(self.factor) < 40:
            root = self.lapack("trtri", self.factor, lower=True)[0]
            return root.T.dot(root)
        half = self.lapack("potri", self.factor, lower=True)[0]
        whole = np.add(half.T, half, order="C")
        np.fill_diagonal(whole, half.diagonal())
        return whole

    def logdet(self) -> Any:
        return np.log(np.abs(self.factor.diagonal())).sum() * (2 if self.kind == "spd" else 1)

    def log_of_det(self) -> Any:
        swaps = 0 if self.pivots is None else np.count_nonzero(self.pivots != np.arange(len(self.factor)))
        return self.logdet() + np.log(np.sign(self.factor.diagonal()).prod() * (-1) ** int(swaps))
