"""Linear algebra and indexing."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.linalg
import scipy.spatial

from derive.targets.support.special import Array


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


def _gram(x: Any, weights: Any = None) -> Any:
    """x.T @ diag(weights) @ x, where x may be sparse."""
    product = x.T @ x if weights is None else (x.T * weights) @ x
    return product.toarray() if hasattr(product, "toarray") else product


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
    return np.asarray(a)[np.arange(len(a)), positions]


def _add_at(a: Array, amounts: Any, positions: Array) -> Any:
    """A copy, with an amount added to one entry of each row."""
    a = np.array(a)
    a[np.arange(len(a)), positions] += np.asarray(amounts, a.dtype)
    return a


def _sum_at(a: Array, labels: Array, classes: int) -> Any:
    """For each class, the sum of the rows that have its label."""
    shape = a.shape[labels.ndim :]
    width = math.prod(shape)
    places = labels[..., None] * width + np.arange(width)
    return (
        np.bincount(places.ravel(), np.asarray(a).ravel(), classes * width)
        .reshape(classes, *shape)
        .astype(a.dtype, copy=False)
    )


def _add_diagonal(a: Array, amounts: Any) -> Any:
    a = np.array(a)
    a[np.diag_indices(len(a))] += np.asarray(amounts, a.dtype)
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
        a = np.asarray(a)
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
        return getattr(scipy.linalg.lapack, self.prefix + routine)(*arguments, **options)

    def solve(self, b: Array, transposed: bool = False) -> Any:
        b = np.asarray(b)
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
        half = self.lapack("potri", self.factor, lower=True)[0]
        return half + np.tril(half, -1).T

    def logdet(self) -> Any:
        return np.log(np.abs(self.factor.diagonal())).sum() * (2 if self.kind == "spd" else 1)

    def log_of_det(self) -> Any:
        swaps = 0 if self.pivots is None else np.count_nonzero(self.pivots != np.arange(len(self.factor)))
        return self.logdet() + np.log(np.sign(self.factor.diagonal()).prod() * (-1) ** int(swaps))
