"""Entrywise functions and reductions that neither overflow nor lose their digits."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import scipy.special
from numpy.typing import ArrayLike, NDArray  # noqa: F401 - the signatures of a module's functions use it

Array: TypeAlias = NDArray[Any]
Scalar: TypeAlias = float | np.floating[Any]


def _sigmoid(z: Any) -> Any:
    if z.size < 500:
        return scipy.special.expit(z)  # one call, but a slow loop
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-z))


def _softplus(z: Array) -> Any:
    if z.item(z.argmax()) < 15:
        return np.log1p(np.exp(z))
    if z.size < 200:
        return np.logaddexp(0, z)  # one call, but a slow loop
    return np.log1p(np.exp(-np.abs(z))) + _relu(z)


def _logaddexp(a: Any, b: Any) -> Any:
    if a.size < 200:
        return np.logaddexp(a, b)  # one call, but a slow loop
    with np.errstate(invalid="ignore"):  # two equal infinities differ by NaN, which fmin passes over
        return np.maximum(a, b) + np.log1p(np.exp(np.fmin(-np.abs(a - b), 0)))


def _polygamma(order: float, z: Any) -> Any:
    """SciPy's own is always in float64."""
    return scipy.special.polygamma(order, z).astype(z.dtype, copy=False)


def _clip(z: Any, low: Any, high: Any) -> Any:
    return z.clip(low, high) if z.size > 1000 else np.minimum(np.maximum(z, low), high)


def _relu(z: Any) -> Any:
    return z.clip(0.0, np.inf) if z.size > 2000 else np.maximum(z, 0.0)


def _where(condition: Any, a: Any, b: Any) -> Any:
    """np.where branches at each entry, and the processor often guesses wrong. This picks by the numbers' bits."""
    if condition.size < 2000:
        return np.where(condition, a, b)
    real = np.result_type(a, b)
    a, b = (np.asarray(side, real).view(f"i{real.itemsize}") for side in (a, b))
    return ((a ^ b) * condition.astype(bool, copy=False) ^ b).view(real)


def _masked(condition: Any, a: Any) -> Any:
    """np.where(condition, a, 0), as fast as a product. A product of the bits lets no NaN through."""
    if a.size < 1000 and condition.size < 1000:
        return np.where(condition, a, 0.0)
    return (a.view(f"i{a.itemsize}") * condition.astype(bool, copy=False)).view(a.dtype)


def _applied(function: Any, z: Any) -> Any:
    """The caller's function, which may return its own argument, or one number for all entries."""
    return function(z) + np.zeros_like(z)


def _short_first(z: Array) -> Array:
    """NumPy reduces fastest along the longer side of a matrix, so that side is made the contiguous one."""
    return np.asfortranarray(z) if z.ndim == 2 and z.shape[1] < min(z.shape[0], 64) else z


def _peak(z: Array, axis: int = 0) -> Any:
    return np.maximum.reduce(z, axis=axis)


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
            return _where(mask != 0, scores, -np.inf).max(axis=1)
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
        return _masked(u != 0, _masked(is_kept, np.exp(a[:, None] + b) * weights * v).sum(axis=1) * u)


def _shifted(z: Array, axis: int = 0) -> Any:
    """Logits with the same softmax, whose exponentials can be summed. Moderate ones serve as they are."""
    sizes = np.abs(z)
    if sizes.item(sizes.argmax()) < (16 if z.itemsize == 8 else 7):  # no probability then rounds to 1
        return z
    z = _short_first(z)
    return z - np.maximum.reduce(z, axis=axis, keepdims=True)


def _softmax(z: Array, axis: int = 0) -> Any:
    weights = np.exp(_short_first(_shifted(z, axis)))
    weights *= 1 / weights.sum(axis=axis, keepdims=True)
    return weights


def _log_softmax(z: Array, axis: int = 0) -> Any:
    shifted = _short_first(_shifted(z, axis))
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def _logsumexp(z: Array, axis: int = 0) -> Any:
    z = _short_first(z)
    peak = np.nan_to_num(z.max(axis=axis, keepdims=True))
    return peak.squeeze(axis) + np.log(np.exp(z - peak).sum(axis=axis))


def _prod_others(a: Array) -> Any:
    """For each entry, the product of the others along the last axis, with no division."""
    before, after = np.ones_like(a), np.ones_like(a)
    before[..., 1:] = a[..., :-1].cumprod(axis=-1)
    after[..., :-1] = a[..., :0:-1].cumprod(axis=-1)[..., ::-1]
    return before * after
