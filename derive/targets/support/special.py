"""Entrywise functions and reductions that neither overflow nor lose their digits."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import scipy.special
from numpy.typing import ArrayLike, NDArray  # noqa: F401 - the signatures of a module's functions use it

Array: TypeAlias = NDArray[Any]
Scalar: TypeAlias = float | np.floating[Any]


def _polygamma(order: float, z: Any) -> Any:
    """SciPy's own is always in float64."""
    return scipy.special.polygamma(order, z).astype(z.dtype, copy=False)


def _applied(function: Any, z: Any) -> Any:
    """The caller's function, which may return its own argument, or one number for all entries."""
    return function(z) + np.zeros_like(z)


def _finite(peak: Any) -> Any:
    """A sum that keeps no term has a peak of minus infinity, which could not be subtracted from itself.

    The result is a whole number, so that subtracting it from a larger score rounds nothing away.
    """
    limit = 1e37 if peak.itemsize == 4 else 1e307
    return np.trunc(np.minimum(np.maximum(peak, -limit), limit))


def _common_shift(scores: Array) -> Any:
    """A whole number whose removal is exact and leaves every exponential moderate, or None if there is none."""
    low, high, limit = scores.min(), scores.max(), 30 if scores.itemsize == 4 else 200
    shift = np.trunc(min(max(low, 0 * low), high))
    return shift if shift - limit < low and high < shift + limit else None


def _exp_peak(mask: Array, scores: Array) -> Any:
    """For each row of the mask, the largest score that it keeps. The logarithm of a sum is near enough to that."""
    with np.errstate(all="ignore"):
        if (shift := _common_shift(scores)) is None:
            return np.where(mask != 0, scores, -np.inf).max(axis=1)
        return shift + np.rint(np.log(mask.dot(np.exp(scores - shift))))


def _exp_sum(weights: Array, u: Array, a: Array, v: Array, b: Array) -> Any:
    """The sum over j of weights[i, j] * u[i] * v[j] * exp(a[i] + b[j]), of which a factor 0 leaves a term out.

    With moderate exponents this is a matrix-vector product. Otherwise each pair needs its own exponential.
    """
    with np.errstate(all="ignore"):
        if (shift := _common_shift(b)) is not None:
            scales = np.exp(a + shift)
            sums = weights.dot(v * np.exp(b - shift)) * scales * u
            if scales.min() >= np.finfo(scales.dtype).tiny and np.isfinite(sums).all():
                return sums
        is_kept = (weights != 0) & (v != 0)
        sums = np.where(is_kept, np.exp(a[:, None] + b) * weights * v, 0).sum(axis=1)
        return np.where(u != 0, sums * u, 0)


def _softmax(z: Array, axis: int = 0) -> Any:
    weights = np.exp(z - z.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


def _log_softmax(z: Array, axis: int = 0) -> Any:
    shifted = z - z.max(axis=axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def _logsumexp(z: Array, axis: int = 0) -> Any:
    peak = np.nan_to_num(z.max(axis=axis, keepdims=True))
    return peak.squeeze(axis) + np.log(np.exp(z - peak).sum(axis=axis))


def _prod_others(a: Array) -> Any:
    """For each entry, the product of the others along the last axis, with no division."""
    before, after = np.ones_like(a), np.ones_like(a)
    before[..., 1:] = a[..., :-1].cumprod(axis=-1)
    after[..., :-1] = a[..., :0:-1].cumprod(axis=-1)[..., ::-1]
    return before * after
