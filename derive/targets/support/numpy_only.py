"""What a plain module has in place of the definitions of the same names: the shortest, on NumPy alone."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from derive.targets.support.special import Array


def _sigmoid(z: Any) -> Any:
    return np.exp(-np.logaddexp(0, -z))


def _normcdf(z: Any) -> Any:
    return np.vectorize(math.erfc, otypes=[float])(-z / 2**0.5) / 2


def _log_normcdf(z: Any) -> Any:
    """Far to the left, where the probability underflows, its asymptotic series."""
    far = np.minimum(z, -30)
    series = 1 - far**-2.0 + 3 * far**-4.0 - 15 * far**-6.0 + 105 * far**-8.0
    tail = np.log(series / -far) - far**2 / 2 - np.log(2 * np.pi) / 2
    near = np.where(z > 0, np.log1p(-_normcdf(-np.abs(z))), np.log(_normcdf(np.maximum(z, -30))))
    return np.where(z < -30, tail, near)


def _polygamma(order: float, z: Any) -> Any:
    """Twenty steps of the recurrence lead to where the asymptotic series has all its digits. Order 0 is digamma."""
    k, far = int(order), z + 20.0
    steps = math.factorial(k) * sum((z + step) ** -(k + 1.0) for step in range(20))
    series = (math.factorial(k - 1) * far**-k if k else -np.log(far)) + math.factorial(k) / 2 * far ** -(k + 1)
    for j, bernoulli in enumerate([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6], 1):
        series = series + bernoulli * math.factorial(2 * j + k - 1) / math.factorial(2 * j) * far ** -(2 * j + k)
    return (-1) ** (k + 1) * (steps + series)


def _distances(a: Array, b: Array) -> Any:
    """The squared distances between the rows, from their differences, in which nothing cancels."""
    return sum((a[:, k, None] - b[:, k]) ** 2 for k in range(a.shape[1]))


def _differences(weights: Array, a: Array, b: Array) -> Any:
    """The sum over j of weights[i, j] * (a[i] - b[j]), from the differences, in which nothing cancels."""
    return np.column_stack([(weights * (a[:, k, None] - b[:, k])).sum(axis=1) for k in range(a.shape[1])])


def _expm(a: Array) -> Any:
    """The Taylor series of a small multiple, squared back."""
    squarings = max(0, int(np.frexp(np.abs(a).sum(axis=-1).max())[1]))
    identity = total = np.eye(a.shape[-1])
    for k in range(20, 0, -1):
        total = identity + a @ total / (k * 2.0**squarings)
    return np.linalg.matrix_power(total, 2**squarings)


def _sqrtm(a: Array) -> Any:
    """By the iteration of Denman and Beavers. It is NaN if that does not settle."""
    root, inverse_root = a, np.eye(a.shape[-1])
    for _ in range(200):
        before = root
        root, inverse_root = (root + np.linalg.inv(inverse_root)) / 2, (inverse_root + np.linalg.inv(root)) / 2
        if (np.abs(root - before).max(axis=(-2, -1)) <= 1e-9 * np.abs(root).max(axis=(-2, -1))).all():
            return (root + np.linalg.inv(inverse_root)) / 2
    return np.full_like(a, np.nan)


def _logm(a: Array) -> Any:
    """Square roots bring it near the identity, where the Mercator series is quick."""
    identity, roots = np.eye(a.shape[-1]), 0
    while np.abs(a - identity).sum(axis=-1).max() > 0.25:
        a, roots = _sqrtm(a), roots + 1
    return -(2.0**roots) * sum(np.linalg.matrix_power(identity - a, k) / k for k in range(1, 30))
