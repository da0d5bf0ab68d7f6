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


def _softplus(z: Any) -> Any:
    if z.size < 200:
        return np.logaddexp(0, z)  # one call, but a slow loop
    return np.log1p(np.exp(-np.abs(z))) + np.maximum(z, 0)


def _applied(function: Any, z: Any) -> Any:
    """The caller's function, which may return its own argument, or one number for all entries."""
    return function(z) + np.zeros_like(z)


def _short_first(z: Array) -> Array:
    """NumPy reduces fastest along the longer side of a matrix, so that side is made the contiguous one."""
    return np.asfortranarray(z) if z.ndim == 2 and z.shape[1] < min(z.shape[0], 64) else z


def _peak(z: Array, axis: int = 0) -> Any:
    return np.maximum.reduce(z, axis=axis)


def _shifted(z: Array, axis: int) -> Any:
    z = _short_first(z)
    return z - np.maximum.reduce(z, axis=axis, keepdims=True)


def _softmax(z: Array, axis: int = 0) -> Any:
    weights = _shifted(z, axis)
    np.exp(weights, out=weights)
    weights *= 1 / weights.sum(axis=axis, keepdims=True)
    return weights


def _log_softmax(z: Array, axis: int = 0) -> Any:
    shifted = _shifted(z, axis)
    shifted -= np.log(np.exp(shifted).sum(axis=axis, keepdims=True))
    return shifted


def _logsumexp(z: Array, axis: int = 0) -> Any:
    z = _short_first(z)
    peak = np.nan_to_num(z.max(axis=axis, keepdims=True))
    return peak.squeeze(axis) + np.log(np.exp(z - peak).sum(axis=axis))
