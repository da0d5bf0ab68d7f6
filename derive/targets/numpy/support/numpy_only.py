"""What a plain module has in place of the definitions of the same names: the shortest, on NumPy alone."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from derive.targets.numpy.support.special import Array


def _sigmoid(z: Any) -> Any:
    return np.exp(-np.logaddexp(0, -z))


def _logsumexp(z: Array, axis: int = 0) -> Any:
    return np.logaddexp.reduce(z, axis=axis)


def _log_softmax(z: Array, axis: int = 0) -> Any:
    shifted = z - z.max(axis=axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def _softmax(z: Array, axis: int = 0) -> Any:
    return np.exp(_log_softmax(z, axis))


def _normcdf(z: Any) -> Any:
    return np.vectorize(math.erfc, otypes=[float])(-z / 2**0.5) / 2


def _log_normcdf(z: Any) -> Any:
    """Far to the left, where the probability underflows, its asymptotic series."""
    far = np.minimum(z, -30)
    series = 1 - far**-2.0 + 3 * far**-4.0 - 15 * far**-6.0 + 105 * far**-8.0
    tail = np.log(series / -far) - far**2 / 2 - np.log(2 * np.pi) / 2
    near = np.where(z > 0, np.log1p(-_normcdf(-np.abs(z))), np.log(_normcdf(np.maximum(z, -30))))
    return np.where(z < -30, tail, near)


def _pick(a: Array, positions: Array) -> Any:
    """One entry of each row."""
    return a[np.arange(len(a)), positions]


def _add_at(a: Array, amounts: Any, positions: Array) -> Any:
    """A copy, with an amount added to one entry of each row."""
    a = a.copy()
    a[np.arange(len(a)), positions] += amounts
    return a


def _gram(x: Array, weights: Any = 1) -> Any:
    """x.T @ diag(weights) @ x"""
    return (x.T * weights) @ x


def _distances(a: Array, b: Array) -> Any:
    """The squared distances between the rows, from their differences, in which nothing cancels."""
    return sum((a[:, k, None] - b[:, k]) ** 2 for k in range(a.shape[1]))


def _differences(weights: Array, a: Array, b: Array) -> Any:
    """The sum over j of weights[i, j] * (a[i] - b[j]), from the differences, in which nothing cancels."""
    return np.column_stack([(weights * (a[:, k, None] - b[:, k])).sum(axis=1) for k in range(a.shape[1])])
