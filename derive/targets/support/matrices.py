"""Decompositions and functions of a matrix, or of each matrix in a stack."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from derive.targets.support.special import Array


def _signs(leading: Array) -> Any:
    """What makes these entries positive. LAPACK's own choice of signs differs between machines."""
    return np.where(leading < 0, -1, 1).astype(leading.dtype)


def _eigh(a: Array) -> tuple[Any, Any]:
    """The first entry of each eigenvector is positive."""
    values, vectors = np.linalg.eigh(a)
    return values, vectors * _signs(vectors[..., :1, :])


def _svd(a: Array) -> tuple[Any, Any, Any]:
    """The first entry of each row of Vt is positive."""
    u, values, vt = np.linalg.svd(a, full_matrices=False)
    signs = _signs(vt[..., :1])
    return u * signs.mT, values, signs * vt


def _qr(a: Array) -> tuple[Any, Any]:
    """The diagonal of R is positive."""
    q, r = np.linalg.qr(a)
    signs = _signs(np.linalg.diagonal(r))[..., None]
    return q * signs.mT, signs * r


def _for_each(function: Callable[..., Any], *stacks: Array) -> Any:
    """A function of square matrices, over stacks that broadcast. It is NaN where it has no real value."""
    stacks = np.broadcast_arrays(*stacks)
    result = np.full(stacks[0].shape, np.nan, stacks[0].dtype)
    for index in np.ndindex(result.shape[:-2]):
        matrices = [stack[index] for stack in stacks]
        if np.isfinite(matrices).all():
            value = function(*matrices)
            if np.abs(value.imag).max() <= 1e-6 * np.abs(value).max():
                result[index] = value.real
    return result


def _logm(a: Array) -> Any:
    return _for_each(scipy.linalg.logm, a)


def _sqrtm(a: Array) -> Any:
    return _for_each(scipy.linalg.sqrtm, a)


def _expm_frechet(a: Array, direction: Array) -> Any:
    return _for_each(partial(scipy.linalg.expm_frechet, compute_expm=False), a, direction)


def _sqrtm_frechet(a: Array, direction: Array) -> Any:
    """The change X of the root R solves R X + X R = direction."""
    root = _sqrtm(a)
    return _for_each(scipy.linalg.solve_sylvester, root, root, direction)


def _matrix_power(a: Array, exponents: Any) -> Any:
    """The exponents broadcast against the stack. A negative one counts as 0: it arises only in 0 * A**(0 - 1)."""
    whole = np.maximum(exponents, 0).astype(int)
    return np.vectorize(np.linalg.matrix_power, signature="(n,n),()->(n,n)")(a, whole)
