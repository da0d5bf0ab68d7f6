# Written by derive from its catalog, which replaces this file only while it is unedited (digest 59aabf6e24ef5c1a).
"""Logistic regression

Symbols:
    X: matrix(N, d); y: vector(N); w: vector(d); b: scalar

Formulas:
    z = X @ w + b
    p = sigmoid(z)
    L = -mean(y * log(p) + (1 - y) * log(1 - p))
    g_w = X.T @ (p - y) / N
    g_b = mean(p - y)
    H = X.T @ diag(p * (1 - p)) @ X / N
"""

from __future__ import annotations

import math
import mmap
import os
import re
import sys
import threading
from collections import deque, namedtuple
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
import scipy.linalg
import scipy.special
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray


def _loops_L(team, d, N, X, w, b, y, L) -> None:
    t2 = _buffer()
    for part in _parts(team, N, d + 31, (3 + d, 4096, 16), [t2]):
        t1 = part.buffer()
        for block in part.blocks():
            _matrix_vector(t1[block], X[block, :], w[:])
            total = _Sum()
            for i in _lanes(block):
                total.take(_vsoftplus(t1[i] + b[()]) - y[i] * (t1[i] + b[()]))
            t2[()] += total.value
    L[()] = t2[()] * (1.0 / _real(N))


def _loops_value_and_grad(team, d, N, X, w, b, y, L, g_w, g_b) -> None:
    t2 = _buffer()
    t3 = _buffer(d)
    t4 = _buffer()
    for part in _parts(team, N, 2 * d + 61, (4 + d, 4096, 16), [t2, t3, t4]):
        t1 = part.buffer()
        p_minus_y = part.buffer()
        for block in part.blocks():
            _matrix_vector(t1[block], X[block, :], w[:])
            total = _Sum()
            for i in _lanes(block):
                total.take(_vsoftplus(t1[i] + b[()]) - y[i] * (t1[i] + b[()]))
            t2[()] += total.value
            for i in _lanes(block):
                p_minus_y[i] = _vsigmoid(t1[i] + b[()]) - y[i]
            _matrix_vector(t3[:], X[block, :].T, p_minus_y[block], add=True)
            total = _Sum()
            for i in _lanes(block):
                total.take(p_minus_y[i])
            t4[()] += total.value
    L[()] = t2[()] * (1.0 / _real(N))
    for i in _lanes(d):
        g_w[i] = 1.0 / _real(N) * t3[i]
    g_b[()] = t4[()] * (1.0 / _real(N))


def _loops_H(team, d, N, X, w, b, H) -> None:
    t7 = _buffer(d, d)
    for part in _parts(team, N, 6 * d + 31 + d * d, (4 + 2 * d, 32768, 48), [t7]):
        t1 = part.buffer()
        p = part.buffer()
        t5 = part.buffer()
        t6 = part.buffer(d)
        for block in part.blocks():
            _matrix_vector(t1[block], X[block, :], w[:])
            for i in _lanes(block):
                p[i] = _vsigmoid(t1[i] + b[()])
            for i in _lanes(block):
                t5[i] = p[i] * (1.0 - p[i])
            for i in _each(block):
                for j in _lanes(d):
                    t6[i, j] = X[i, j] * t5[i]
            _matrix_matrix(t7[:, :], X[block, :].T, t6[block, :], add=True, lower=True)
    _mirror(t7)
    for part in _parts(team, d, 4 * d, (1 + 2 * d, 4096, 16), []):
        for block in part.blocks():
            for i in _each(block):
                for j in _lanes(d):
                    H[i, j] = 1.0 / _real(N) * t7[i, j]


def _loops_hvp(team, d, N, X, w, b, w_direction, b_direction, g_w_change, g_b_change) -> None:
    t9 = _buffer(d)
    t10 = _buffer()
    for part in _parts(team, N, 3 * d + 38, (5 + d, 4096, 16), [t9, t10]):
        t1 = part.buffer()
        p = part.buffer()
        t8 = part.buffer()
        p_change = part.buffer()
        for block in part.blocks():
            _matrix_vector(t1[block], X[block, :], w[:])
            for i in _lanes(block):
                p[i] = _vsigmoid(t1[i] + b[()])
            _matrix_vector(t8[block], X[block, :], w_direction[:])
            for i in _lanes(block):
                p_change[i] = p[i] * (1.0 - p[i]) * (t8[i] + b_direction[()])
            _matrix_vector(t9[:], X[block, :].T, p_change[block], add=True)
            total = _Sum()
            for i in _lanes(block):
                total.take(p_change[i])
            t10[()] += total.value
    for i in _lanes(d):
        g_w_change[i] = 1.0 / _real(N) * t9[i]
    g_b_change[()] = t10[()] * (1.0 / _real(N))


def L(X: ArrayLike, y: ArrayLike, w: ArrayLike, b: Scalar) -> Scalar:
    """L = -mean(y * log(p) + (1 - y) * log(1 - p))

    Returns a scalar, from
        X: matrix(N, d); y: vector(N); w: vector(d); b: scalar
    """
    form = type(X) is type(y) is type(w) is np.ndarray and (
        'X y w b', X.shape, X.dtype, y.shape, y.dtype, w.shape, w.dtype, type(b),
    )
    if form not in _PASSED:
        X, y, w, b = _noted(form, {}, X=X, y=y, w=w, b=b)
    else:
        b = _PASSED[form].dtype(b)
    N = X.shape[0]
    d = X.shape[1]
    dtype = X.dtype.type
    over_rows = _over_rows
    if type(X) is np.ndarray and type(w) is np.ndarray and type(y) is np.ndarray and over_rows is _over_rows:
        L = np.empty((), dtype)
        _COMPILED[_loops_L](_TEAM.ready_for(N * d + 31 * N), d, N, X, w, b, y, L)
        L = L[()]
        return L
    def rows(X: Array, y: Array) -> tuple[Any, ...]:
        z = X @ w + b
        L = (np.logaddexp(0, z) - y * z).sum() / N
        return (L,)

    (L,) = over_rows(rows, X, y, sparse=1)
    return L


def g_w(X: ArrayLike, y: ArrayLike, w: ArrayLike, b: Scalar) -> Array:
    """g_w = X.T @ (p - y) / N, an array of shape (d,), from X: matrix(N, d); y: vector(N); w: vector(d); b: scalar."""
    return value_and_grad(X, y, w, b)[1][0]


def g_b(X: ArrayLike, y: ArrayLike, w: ArrayLike, b: Scalar) -> Scalar:
    """g_b = mean(p - y), a scalar, from X: matrix(N, d); y: vector(N); w: vector(d); b: scalar."""
    return value_and_grad(X, y, w, b)[1][1]


def H(X: ArrayLike, w: ArrayLike, b: Scalar) -> Array:
    """H = X.T @ diag(p * (1 - p)) @ X / N, an array of shape (d, d), from X: matrix(N, d); w: vector(d); b: scalar."""
    form = type(X) is type(w) is np.ndarray and ('X w b', X.shape, X.dtype, w.shape, w.dtype, type(b))
    if form not in _PASSED:
        X, w, b = _noted(form, {}, X=X, w=w, b=b)
    else:
        b = _PASSED[form].dtype(b)
    N = X.shape[0]
    d = X.shape[1]
    dtype = X.dtype.type
    over_rows = _over_rows
    if type(X) is np.ndarray and type(w) is np.ndarray and over_rows is _over_rows and (N < 256 or d < 256):
        H = np.empty((d, d), dtype)
        _COMPILED[_loops_H](_TEAM.ready_for(6 * N * d + 31 * N + N * d * d + 4 * d * d), d, N, X, w, b, H)
        return H
    def rows(X: Array) -> tuple[Any, ...]:
        z = X @ w + b
        p = scipy.special.expit(z)
        H = _gram(X, p * (1 - p)) / N
        return (H,)

    (H,) = over_rows(rows, X, sparse=1, sums=d * d)
    return H


def value_and_grad(X: ArrayLike, y: ArrayLike, w: ArrayLike, b: Scalar) -> tuple[Scalar, tuple[Array, Scalar]]:
    """The value of L, and its gradient in w, b."""
    form = type(X) is type(y) is type(w) is np.ndarray and (
        'X y w b', X.shape, X.dtype, y.shape, y.dtype, w.shape, w.dtype, type(b),
    )
    if form not in _PASSED:
        X, y, w, b = _noted(form, {}, X=X, y=y, w=w, b=b)
    else:
        b = _PASSED[form].dtype(b)
    N = X.shape[0]
    d = X.shape[1]
    dtype = X.dtype.type
    over_rows = _over_rows
    if type(X) is np.ndarray and type(w) is np.ndarray and type(y) is np.ndarray and over_rows is _over_rows:
        L = np.empty((), dtype)
        g_w = np.empty(d, dtype)
        g_b = np.empty((), dtype)
        _COMPILED[_loops_value_and_grad](_TEAM.ready_for(2 * N * d + 61 * N), d, N, X, w, b, y, L, g_w, g_b)
        L = L[()]
        g_b = g_b[()]
        return L, (g_w, g_b)
    def rows(X: Array, y: Array) -> tuple[Any, ...]:
        z = X @ w + b
        p = scipy.special.expit(z)
        L = (np.logaddexp(0, z) - y * z).sum() / N
        p_minus_y = p - y
        g_w = X.T @ p_minus_y / N
        g_b = p_minus_y.sum() / N
        return L, g_w, g_b

    L, g_w, g_b = over_rows(rows, X, y, sparse=1)
    return L, (g_w, g_b)


class Objective:
    """L as a function of w, b. Make a new Objective if the data changes."""

    def __init__(self, X: ArrayLike, y: ArrayLike) -> None:
        self._known = {}
        X, y = _checked(self._known, X=X, y=y)
        self._data = [X, y]

    def value(self, w: ArrayLike, b: Scalar) -> Scalar:
        X, y = self._data
        form = type(w) is np.ndarray and ('w b dict(self._known)', w.shape, w.dtype, type(b), *self._known.items())
        if form not in _PASSED:
            w, b = _noted(form, dict(self._known), w=w, b=b)
        else:
            b = _PASSED[form].dtype(b)
        N = X.shape[0]
        d = X.shape[1]
        dtype = self._known["dtype"]
        over_rows = _over_rows
        if type(X) is np.ndarray and type(w) is np.ndarray and type(y) is np.ndarray and over_rows is _over_rows:
            L = np.empty((), dtype)
            _COMPILED[_loops_L](_TEAM.ready_for(N * d + 31 * N), d, N, X, w, b, y, L)
            L = L[()]
            return L
        def rows(X: Array, y: Array) -> tuple[Any, ...]:
            z = X @ w + b
            L = (np.logaddexp(0, z) - y * z).sum() / N
            return (L,)

        (L,) = over_rows(rows, X, y, sparse=1)
        return L

    def value_and_grad(self, w: ArrayLike, b: Scalar) -> tuple[Scalar, tuple[Array, Scalar]]:
        X, y = self._data
        form = type(w) is np.ndarray and ('w b dict(self._known)', w.shape, w.dtype, type(b), *self._known.items())
        if form not in _PASSED:
            w, b = _noted(form, dict(self._known), w=w, b=b)
        else:
            b = _PASSED[form].dtype(b)
        N = X.shape[0]
        d = X.shape[1]
        dtype = self._known["dtype"]
        over_rows = _over_rows
        if type(X) is np.ndarray and type(w) is np.ndarray and type(y) is np.ndarray and over_rows is _over_rows:
            L = np.empty((), dtype)
            g_w = np.empty(d, dtype)
            g_b = np.empty((), dtype)
            _COMPILED[_loops_value_and_grad](_TEAM.ready_for(2 * N * d + 61 * N), d, N, X, w, b, y, L, g_w, g_b)
            L = L[()]
            g_b = g_b[()]
            return L, (g_w, g_b)
        def rows(X: Array, y: Array) -> tuple[Any, ...]:
            z = X @ w + b
            p = scipy.special.expit(z)
            L = (np.logaddexp(0, z) - y * z).sum() / N
            p_minus_y = p - y
            g_w = X.T @ p_minus_y / N
            g_b = p_minus_y.sum() / N
            return L, g_w, g_b

        L, g_w, g_b = over_rows(rows, X, y, sparse=1)
        return L, (g_w, g_b)

    def hvp(self, w: ArrayLike, b: Scalar, w_direction: ArrayLike, b_direction: Scalar) -> tuple[Array, Scalar]:
        X, y = self._data
        form = type(w) is type(w_direction) is np.ndarray and (
            'w b w_direction b_direction dict(self._known)', w.shape, w.dtype, type(b),
            w_direction.shape, w_direction.dtype, type(b_direction), *self._known.items(),
        )
        if form not in _PASSED:
            w, b, w_direction, b_direction = _noted(
                form, dict(self._known), w=w, b=b, w_direction=w_direction, b_direction=b_direction,
            )
        else:
            b = _PASSED[form].dtype(b)
            b_direction = _PASSED[form].dtype(b_direction)
        N = X.shape[0]
        d = X.shape[1]
        dtype = self._known["dtype"]
        over_rows = _over_rows
        if type(X) is np.ndarray and type(w) is np.ndarray and type(w_direction) is np.ndarray and over_rows is _over_rows:
            g_w_change = np.empty(d, dtype)
            g_b_change = np.empty((), dtype)
            _COMPILED[_loops_hvp](
                _TEAM.ready_for(3 * N * d + 38 * N), d, N, X, w, b, w_direction, b_direction, g_w_change, g_b_change,
            )
            g_b_change = g_b_change[()]
            return g_w_change, g_b_change
        def rows(X: Array) -> tuple[Any, ...]:
            z = X @ w + b
            p = scipy.special.expit(z)
            z_change = X @ w_direction + b_direction
            p_change = p * (1 - p) * z_change
            g_w_change = X.T @ p_change / N
            g_b_change = p_change.sum() / N
            return g_w_change, g_b_change

        g_w_change, g_b_change = over_rows(rows, X, sparse=1)
        return g_w_change, g_b_change

    def hessian(self, w: ArrayLike, b: Scalar) -> Array:
        """The Hessian over all the parameters, with their entries in order, each array's row by row."""
        flat = Flat(self, 1, {"w": w, "b": b})
        return np.array([flat.hessp(flat.x0, unit) for unit in np.eye(len(flat.x0))], self._known["dtype"])

    def flat(self, w: ArrayLike, b: Scalar) -> SafeFlat:
        return SafeFlat(self, 1, {"w": w, "b": b}, {})

    def fit(self, w: ArrayLike, b: Scalar, *, rate: float | None = None, max_steps: int = 10_000) -> Fit:
        """Minimises L from here, in float64. With a `rate`, each step is that multiple of the gradient."""
        X, y = self._data
        wide = self if self._known["dtype"] is np.float64 else Objective(X.astype(float), y.astype(float))
        return _fit(wide.flat(w, b), rate, max_steps)


# Support
Array: TypeAlias = NDArray[Any]
Scalar: TypeAlias = float | np.floating[Any]


def _gram(x: Any, weights: Any = None) -> Any:
    """x.T @ diag(weights) @ x, where x may be sparse."""
    product = x.T @ x if weights is None else (x.T * weights) @ x
    return product.toarray() if hasattr(product, "toarray") else product


_SYMBOLS = {"X": "N d", "y": "N", "w": "d", "b": "", "w_direction": "d", "b_direction": ""}
_SPARSE = ["X"]
_LAZY = ["X", "y"]


def _checked(known: dict[str, Any] | None = None, /, **given: Any) -> list[Any]:
    """The arguments as arrays of one precision, in their declared shapes. `known` gains that dtype and the sizes."""
    known = {} if known is None else known
    arrays = {name: _shaped(name, _array(name, value), known) for name, value in given.items()}
    typed = [array for name, array in arrays.items() if array.ndim and not isinstance(given[name], list | tuple)]
    widest = max((array.dtype.itemsize for array in typed if array.dtype.kind == "f"), default=8)
    known.setdefault("dtype", np.float32 if widest <= 4 else np.float64)
    return [_cast(name, array, known) for name, array in arrays.items()]


def _array(name: str, value: Any) -> Any:
    """A NumPy array, or a sparse or Dask one where the formulas can use it as it is."""
    if hasattr(value, "rechunk") and np.ma.isMaskedArray(value._meta):
        raise TypeError(f"{name} cannot be a masked Dask array: fill it, or leave those rows out")
    try:
        if hasattr(value, "rechunk") and name in _LAZY:
            array = value.compute_chunk_sizes() if np.isnan(value.size) else value
        elif hasattr(value, "toarray"):
            array = sys.modules["scipy.sparse"].csr_array(value) if name in _SPARSE else value.toarray()
        else:
            array = np.asarray(value.astype(float).filled(np.nan) if np.ma.is_masked(value) else value)
        if array.dtype.kind in "biufO" and value is not None:
            return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError):
        pass
    raise TypeError(f"{name} must be an array of real numbers, not {value!r:.60}")


def _shaped(name: str, array: Any, known: dict[str, Any]) -> Any:
    """The array with its declared sizes, which become known. A column or a row serves as a vector."""
    sizes, shape, before = _SYMBOLS[name].split(), array.shape, dict(known)
    if (len(sizes) == 1 and array.ndim == 2 and 1 in shape) or (not sizes and array.size == 1):
        array = array.reshape((-1,) * len(sizes))
    fits = array.ndim == len(sizes)
    for size, length in sorted(zip(sizes, array.shape, strict=False), key=lambda pair: not pair[0].isidentifier()):
        fits = fits and (known.get(size) or _size(size, known)) in (length, None)
        known[size] = length
    if not fits:
        raise ValueError(f"{name} must be {_described(sizes, before)}, but has shape {shape}")
    if 0 in shape:
        raise ValueError(f"{name} must not be empty, but has shape {shape}")
    try:
        _solve_sizes(known)
    except ValueError as misfit:
        raise ValueError(f"{name} is {_described(sizes, {})} and has shape {shape}: {misfit}") from None
    return array


def _cast(name: str, array: Any, known: dict[str, Any]) -> Any:
    """The array in the known precision, once it is seen to have its declared properties."""
    if name in _CLASSES:
        is_whole = array.min() >= 0 and (array.dtype.kind != "f" or (array == array // 1).all())
        known[f"largest {name}"] = array.max() if is_whole else math.inf
    for labels, classes in _CLASSES.items():  # their number may be known only from a later argument
        count = _size(classes, known)
        if not known.get(f"largest {labels}", 0) < (count or math.inf):
            raise ValueError(f"{labels} must hold whole numbers from 0 {f'to {count - 1}' if count else 'up'}")
    if array.dtype != np.float32:  # which keeps its wider tolerances
        array = array.astype(np.intp if name in _CLASSES else known["dtype"], copy=False)
    for check in _PROPERTIES.get(name, ()):
        if expected := check(array):
            raise ValueError(f"{name} must {expected}")
    dtype = np.intp if name in _CLASSES else known["dtype"]
    return array.astype(dtype, copy=False) if array.ndim else dtype(array)


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


class _NotGiven(TypeError):
    """An optional argument of the Objective is needed."""


def _size(size: str, known: dict[str, Any]) -> int | None:
    """Its value, if that of each name in it is known."""
    total = 0
    for coefficient, names in _monomials(size):
        if any(known.get(name) is None for name in names):
            return None
        total += coefficient * math.prod(known[name] for name in names)
    return total


_PROPERTIES = {}
_CLASSES = {}


@cache
def _monomials(size: str) -> list[tuple[int, list[str]]]:
    """The coefficient and the names of each term."""
    found = []
    for sign, term in re.findall(r"(-?)([^+-]+)", size):
        factors = term.split("*")
        coefficient = math.prod(int(factor) for factor in factors if factor.isdigit())
        found.append((-coefficient if sign else coefficient, [factor for factor in factors if not factor.isdigit()]))
    return found


def _spaced(size: str) -> str:
    return re.sub(r"(?<=.)([+-])", r" \1 ", size)


def _solve_sizes(known: dict[str, Any]) -> None:
    """Finds each name that is the one unknown in a length, and refuses sizes that do not fit."""
    for size, length in list(known.items()):
        if size.isidentifier() or " " in size:
            continue
        monomials = _monomials(size)
        unknown = {name for _, names in monomials for name in names if known.get(name) is None}
        given = {name: known[name] for _, names in monomials for name in names if name not in unknown}
        values = " and ".join(f"{name} = {value}" for name, value in given.items())
        if not unknown:
            value: Any = _size(size, given)
            if value < 1 or length not in (value, None):
                raise ValueError(f"{_spaced(size)} must be {length or 'at least 1'}, but {values or 'is not'}")
        elif length and len(unknown) == 1:
            [name] = unknown
            at_zero, at_one = (_size(size, given | {name: k}) or 0 for k in (0, 1))
            if at_zero == at_one or any(names.count(name) > 1 for _, names in monomials):
                continue
            known[name], remainder = divmod(length - at_zero, at_one - at_zero)
            if remainder or known[name] < 1:
                where = f", with {values}" if values else ""
                raise ValueError(f"{_spaced(size)} must be {length}, but no whole {name} from 1 gives that{where}")
            _solve_sizes(known)  # the new name may reveal others


def _described(sizes: list[str], known: dict[str, Any]) -> str:
    """Such as "a matrix(N = 4, d)"."""
    values = {size: known.get(size) or _size(size, known) for size in sizes if not size.isdigit()}
    words = [_spaced(size) if values.get(size) is None else f"{_spaced(size)} = {values[size]}" for size in sizes]
    kind = {1: "vector", 2: "matrix"}.get(len(sizes), "tensor")
    return f"a {kind}({', '.join(words)})" if sizes else "a scalar"


class Flat:
    """What `scipy.optimize` is to minimise, from `x0`: the objective or its negative, over one float64 vector."""

    def __init__(self, objective: Any, sign: int, start: dict[str, Any]) -> None:
        self.objective, self.sign, self.start = objective, sign, _checked(dict(objective._known), **start)
        self.x0 = _raveled(self.start)

    def arrays(self, x: Array) -> list[Any]:
        parts = np.split(x, np.cumsum([array.size for array in self.start])[:-1])
        return [part.reshape(a.shape).astype(a.dtype)[()] for part, a in zip(parts, self.start, strict=True)]

    def unpack(self, x: Array) -> Any:
        return tuple(self.arrays(x)) if len(self.start) > 1 else self.arrays(x)[0]

    def value(self, x: Array) -> float:
        return self.sign * float(self.objective.value(*self.arrays(x)))

    def value_and_grad(self, x: Array) -> tuple[float, Array]:
        value, gradient = self.objective.value_and_grad(*self.arrays(x))
        return self.sign * float(value), self.sign * _raveled(gradient)

    def hessp(self, x: Array, v: Array) -> Array:
        return self.sign * _raveled(self.objective.hvp(*self.arrays(x), *self.arrays(v)))


def _raveled(arrays: Any) -> Array:
    return np.concatenate(arrays if isinstance(arrays, list | tuple) else [arrays], axis=None, dtype=float)


class Fit(namedtuple("Fit", "parameters history reason converged")):
    """Where `fit` ended, the value at the start and after each step, and why it stopped."""

    gradient_norm: float  # less the part that constraints hold back

    def __reduce__(self) -> Any:
        return SimpleNamespace, (), self._asdict() | vars(self)  # which loads without this module


class FitError(ArithmeticError):
    """The objective diverged or was not a number, or its optimum breaks an assumption."""


_AT_A_MINIMUM = "the gradient is negligible"
_AT_A_KINK = "no step from this kink helps"
_LEVELS_OFF = "the objective levels off, with no optimum"


class _Point(NamedTuple):
    """Outside the function's domain, the value is infinite."""

    x: Array
    value: float
    gradient: Array


class _BFGS:
    """An estimate of the inverse Hessian, as root @ root.T. Near a kink, the matrix itself would run out of digits."""

    def __init__(self, scale: Array) -> None:
        self.root = np.diag(scale)

    def update(self, step: Array, change: Array) -> None:
        """Learns that this step, a multiple of the last that it gave, changed the gradient by this much."""
        curvature = step @ change
        unit = self.last / np.linalg.norm(self.last)
        self.root += np.outer(step, unit / np.sqrt(curvature) - change @ self.root / curvature)

    def step(self, gradient: Array) -> Any:
        self.last = -gradient @ self.root
        return self.root @ self.last


class _LimitedBFGS:
    """The same estimate from the last few steps alone (L-BFGS): cheaper, and quicker to find its scale."""

    def __init__(self, scale: Array) -> None:
        self.diagonal = scale**2
        self.pairs: deque[tuple[Array, Array]] = deque(maxlen=min(100, 10 + 5_000_000 // len(scale)))

    def update(self, step: Array, change: Array) -> None:
        self.pairs.append((step, change))
        self.diagonal *= (step @ change) / (change**2 @ self.diagonal)

    def step(self, gradient: Array) -> Any:
        """By the two-loop recursion."""
        weights = []
        for step, change in reversed(self.pairs):
            weights.append(step @ gradient / (step @ change))
            gradient = gradient - weights[-1] * change
        direction = self.diagonal * gradient
        for (step, change), weight in zip(self.pairs, reversed(weights), strict=True):
            direction += (weight - change @ direction / (step @ change)) * step
        return -direction


class _Search:
    """`steps()` gives one point after another. When it ends, `reason` says why."""

    def __init__(
        self, function: Callable[[Array], tuple[float, Array]], hessp: Callable[[Array, Array], Array], x: Array
    ) -> None:
        self.function, self.hessp = function, hessp
        self.start = self.point = self.at(x)
        self.scale = np.ones(len(x))  # in these units, each parameter has a curvature near 1
        self.unit = min(abs(self.start.value) or 1, 1)  # what to compare a gain with when the value nears 0
        self.floor = 1e-30 * self.unit  # a smaller gain than this is none
        self.random = np.random.default_rng(0)
        self.reason = ""

    def at(self, x: Array) -> _Point:
        return _Point(x, *self.function(x))

    def length(self, step: Array) -> Any:
        return np.linalg.norm(step / self.scale)

    def steps(self) -> Generator[_Point, None, str]:
        yield from islice(self.quasi_newton_steps(_LimitedBFGS, self.scale, self.point), 100)
        yield from islice(self.newton_steps(), 30)
        kind = _BFGS if len(self.scale) <= 1000 else _LimitedBFGS
        while not self.reason:
            before = self.point.value
            yield from islice(self.quasi_newton_steps(kind, self.scale, self.point), 1000 + 10 * len(self.scale))
            yield from islice(self.newton_steps(), 30)
            if self.reason or self.has_gained(before):
                continue
            # BFGS soon shrinks steps that are too long, but steps that are too short for a narrow valley stay so.
            yield from islice(self.quasi_newton_steps(kind, 1e6 * self.scale, self.nudged()), 1000)
            if not self.has_gained(before):
                self.reason = self.why_stalled()
        # A loss that only tends to 0, as on separable classes, has a negligible gradient too.
        twice_as_far = self.at(2 * self.point.x - self.start.x)
        if 0 <= twice_as_far.value < self.point.value / 2:
            self.reason = _LEVELS_OFF
        return self.reason

    def has_gained(self, before: float) -> bool:
        return before - self.point.value > 1e-10 * abs(before) + 1e-12 * self.unit

    def nudged(self) -> _Point:
        """A point near the best one, and off its kinks."""
        x, value, _ = self.point
        return self.at(x + 1e-2 * math.sqrt(abs(value)) * self.scale * self.random.normal(size=len(x)))

    def line_search(self, start: _Point, step: Array, trials: int) -> _Point | None:
        """A point along the step at which the value has fallen and the slope has eased (the weak Wolfe conditions)."""
        fall = max(-float(start.gradient @ step), 0.0)
        low, high, length, found = 0.0, math.inf, 1.0, None
        for _ in range(trials):
            point = self.at(start.x + length * step)
            if point.value < start.value - 1e-4 * length * fall:
                low, found = length, point
                if -point.gradient @ step < fall / 2:
                    break
            else:
                high = length
            if start.value - length * fall == start.value or (point.x == start.x).all():
                break  # the rest is lost in rounding
            length = min(2 * length, (low + high) / 2)
        return found

    def quasi_newton_steps(self, kind: type[_BFGS | _LimitedBFGS], scale: Array, point: _Point) -> Iterator[_Point]:
        estimate, reach, idle = None, 1.0, 0
        while point.gradient.any() and idle < 200 and not 0 < abs(point.value) < self.floor:
            if estimate is None:
                estimate = kind(scale)
                step = estimate.step(point.gradient)
                step *= reach / np.abs(step / self.scale).max()
                found = self.line_search(point, step, 200)
                if not found and idle:
                    return
                # On a kink the gradient need not lead down. A little way off it, the curvature shows what does.
                found = found or self.at(point.x + 1e-9 * step)
            elif not (found := self.line_search(point, estimate.step(point.gradient), 100)):
                estimate = None
                continue
            step, change = found.x - point.x, found.gradient - point.gradient
            if step @ change > -1e-10 * (step @ point.gradient) > 0:
                estimate.update(step, change)
            else:
                estimate = None
            point, reach, idle = found, 4 * np.abs(step / self.scale).max(), idle + 1
            if point.value < self.point.value:
                self.point, idle = point, 0
                yield point

    def newton_steps(self) -> Iterator[_Point]:
        while True:
            self.rescale()
            point, (step, gain) = self.point, self.newton_step()
            rounding = (1e-15 * self.length(point.x)) ** 2
            if gain <= max(1e-20 * abs(point.value), rounding, self.floor):
                if not (found := self.off_a_plateau()):
                    self.reason = _LEVELS_OFF if self.runs_away(step) else _AT_A_MINIMUM
            elif not (found := self.line_search(point, step, 30)):
                # Values can be too coarse to show a gain that slopes still show.
                whole = self.at(point.x + step)
                if whole.value <= point.value + 1e-9 * abs(point.value) and abs(whole.gradient @ step) < gain / 2:
                    found = whole._replace(value=min(whole.value, point.value))
            if not found:
                return
            self.point = found
            yield found

    def rescale(self) -> None:
        """Brings the length of each row of the scaled Hessian near 1, as random products measure it (Ruiz's method)."""
        x, value, gradient = self.point
        for _ in range(8):
            probes = (self.scale * self.random.normal(size=len(x)) for _ in range(6))
            lengths = self.scale * np.sqrt(sum(self.hessp(x, probe) ** 2 for probe in probes) / 6)
            is_curved = (lengths > 0) & (lengths < math.inf)
            logs = np.log(np.where(is_curved, lengths, 1))
            typical = np.median(logs)
            logs[np.abs(logs - typical) < 1.5] = typical  # so small a difference may be the probes' own scatter
            self.scale = self.scale * np.exp(-logs / 2)
            if np.abs(logs).max() < 1:
                break
        if not is_curved.all():  # between kinks, slope**2 / value stands for the curvature
            nearby = x * self.random.uniform(0.5, 1.5, size=(4, len(x)))
            slopes = np.max([np.abs(gradient), *(np.abs(self.at(other).gradient) for other in nearby)], axis=0)
            scale = math.sqrt(abs(value) + self.floor) / slopes
            self.scale = np.where(~is_curved & (scale > 0) & (scale < math.inf), scale, self.scale)

    def newton_step(self) -> tuple[Array, float]:
        """The Newton step by conjugate gradients, and the fall that its slope promises (the Newton decrement).

        Each direction is made conjugate to all those before it, and its curvature is measured along it. That keeps
        digits which a Hessian matrix loses when columns of the data are nearly parallel.
        """
        x, value, gradient = self.point
        # How far rounding moves the gradient shows which of its slopes mean something.
        jitters = 1 + 1e-15 * self.random.normal(size=(4, len(x)))
        noise = np.array([self.at(x * jitter).gradient - gradient for jitter in jitters])
        kept = min(len(x), 2 + 2_000_000 // len(x))
        directions, products = np.zeros((2, kept, len(x)))
        step, gain, residual = np.zeros(len(x)), 0.0, -gradient
        for k in range(min(len(x), 1000)):
            # A rough step will do to go on with, but a verdict needs the flattest directions too.
            tolerance = 1e-3 if gain > 1e-9 * abs(value) + self.floor else 1e-10
            if np.linalg.norm(self.scale * residual) <= tolerance * np.linalg.norm(self.scale * gradient):
                break
            direction = self.scale**2 * residual
            for _ in range(2):  # the second pass removes the rounding of the first
                direction -= (products[:k] @ direction) @ directions[:k]
            direction /= self.length(direction)
            product = self.hessp(x, direction)
            slope, curvature = float(direction @ residual), float(direction @ product)
            is_noise = abs(slope) <= 30 * np.abs(noise @ direction).max()
            if is_noise and not curvature > 1e-8:
                break  # the function may be constant along this direction
            if not 0 < abs(curvature) < math.inf:
                return step + direction * math.copysign(math.sqrt(abs(value) + self.floor), slope), math.inf
            step += slope / abs(curvature) * direction
            gain += slope * slope / abs(curvature)
            if curvature < 0:
                break
            residual = residual - slope / curvature * product
            directions[k % kept], products[k % kept] = direction, product / curvature
        # If the directions were cut short, the scaled gradient still bounds the gain: no curvature exceeds len(x).
        downhill = -self.scale * (self.scale * gradient) / len(x)
        least_gain = float(-downhill @ gradient)
        return (step, gain) if gain >= least_gain / 100 else (downhill, least_gain)

    def off_a_plateau(self) -> _Point | None:
        """A lower point far down a slope that is next to nothing here, as that of exp(x) is at -100."""
        x, value, gradient = self.point
        low, high, noticeable = 0.0, 4000.0, 1e-9 * abs(value) + self.floor
        for _ in range(10):
            length = (low + high) / 2
            point = self.at(x - length * self.scale**2 * gradient)
            if point.value < value - noticeable:
                return point
            low, high = (length, high) if point.value <= value + noticeable else (low, length)
            if low == 2000:  # it is level all the way
                break
        return None

    def runs_away(self, step: Array) -> bool:
        """Whether a step that gains next to nothing is long, and far beyond it the function has still not turned up."""
        if self.length(step) <= 1e-6 * self.length(self.point.x):
            return False
        far = self.at(self.point.x + 100 * step)
        return bool(far.value < math.inf and far.gradient @ step <= 0)

    def why_stalled(self) -> str:
        x, value, gradient = self.point
        step, gain = self.newton_step()
        if gain <= 1e-12 * abs(value):
            return _LEVELS_OFF if self.runs_away(step) else _AT_A_MINIMUM
        # At a kink the slope jumps within a step that changes neither the value nor the parameters noticeably.
        fall = -gradient @ step
        for_value = (1e-9 * abs(value) + 1e3 * self.floor) / fall
        for_parameters = 1e-10 * self.length(x) / self.length(step)
        beyond = self.at(x + max(for_value, for_parameters) * step)
        if beyond.value < math.inf and -beyond.gradient @ step < fall / 2:
            return _AT_A_KINK
        return "no step helps, although the gradient is not small"


_Assumptions: TypeAlias = Mapping[str, Callable[..., Any] | None]  # what counts the entries that break each
_Steps: TypeAlias = Generator[_Point, None, str]  # which end with a reason


class SafeFlat(Flat):
    """A `Flat` that is infinite outside the objective's domain."""

    def __init__(self, objective: Any, sign: int, start: dict[str, Any], assumptions: _Assumptions) -> None:
        super().__init__(objective, sign, start)
        self.assumptions = assumptions
        objective.value_and_grad(*start.values())  # for its errors

    def value_and_grad(self, x: Array) -> tuple[float, Array]:
        with np.errstate(all="ignore"):
            try:
                value, gradients = self.objective.value_and_grad(*self.arrays(x))
            except ValueError:  # the shapes have passed, so a parameter has left its set
                return math.inf, np.zeros_like(x)
            gradient = self.in_coordinates(x, gradients)
        if math.isnan(value) or not np.isfinite(gradient).all():
            return math.inf, np.zeros_like(x)
        return self.sign * float(value), gradient

    def in_coordinates(self, x: Array, gradients: Any) -> Array:
        return self.sign * _raveled(gradients)

    def curvature(self, x: Array, v: Array) -> Any:
        """`hessp`, or a difference of gradients if that needs a derivative that was not given."""
        try:
            return self.hessp(x, v)
        except _NotGiven:
            length = 1e-6 * (1 + np.abs(x).max()) / np.abs(v).max()
            return (self.value_and_grad(x + length * v)[1] - self.value_and_grad(x - length * v)[1]) / (2 * length)

    def descended(self, x: Array, gradient: Array, rate: float) -> Array:
        return x - rate * gradient

    def broken(self, x: Array) -> str | None:
        """An assumption that does not hold here."""
        for text, count in self.assumptions.items():
            if count is None:
                raise FitError(f"fit cannot check `assume {text}`: give its derivative a name, and use that")
            if count(*self.arrays(x)):
                return text
        return None


def _fit(flat: SafeFlat, rate: float | None, max_steps: int) -> Fit:
    if rate is not None and not rate > 0:
        raise ValueError(f"the rate must be positive, not {rate}")
    steps = _descent(flat, rate) if rate else _Search(flat.value_and_grad, flat.curvature, flat.x0).steps()
    x, result = _followed(flat, steps, max_steps)
    if broken := flat.broken(x):
        raise FitError(
            f"the search ends where `assume {broken}` does not hold, and fit does not follow such a boundary"
        )
    return result


@np.errstate(all="ignore")
def _followed(flat: SafeFlat, steps: _Steps, max_steps: int) -> tuple[Array, Fit]:
    """Where the steps lead."""
    x, history = flat.x0, [flat.value_and_grad(flat.x0)[0]]
    if history[0] == math.inf:
        raise FitError("the objective or its gradient is not finite at the starting point")
    lowest, farthest = -1e30 * (1 + abs(history[0])), 1e30 * (1 + np.abs(_raveled(flat.start)).max())
    reason = f"the limit of {max_steps} steps was reached"
    try:
        for count in range(1, max_steps + 1):
            x, value, _ = next(steps)
            history.append(value)
            if value < lowest or np.abs(_raveled(flat.arrays(x))).max() > farthest:
                raise FitError(f"the objective diverges: it is {flat.sign * value:.3g} after {count} steps")
    except StopIteration as end:
        reason = end.value
    history = [flat.sign * value for value in history]
    result = Fit(flat.unpack(x), history, reason, reason in (_AT_A_MINIMUM, _AT_A_KINK))
    result.gradient_norm = float(np.linalg.norm(_raveled(flat.objective.value_and_grad(*flat.arrays(x))[1])))
    return x, result


def _descent(flat: SafeFlat, rate: float) -> _Steps:
    """Gradient descent, up to its best step. At a kink the value may rise for a while and then fall again."""
    first = best = point = _Point(flat.x0, *flat.value_and_grad(flat.x0))
    since: list[_Point] = []
    while len(since) < 50 and point.value < math.inf:
        x = flat.descended(point.x, point.gradient, rate)
        since.append(point := _Point(x, *flat.value_and_grad(x)))
        if point.value < best.value:
            yield from since
            best, since = point, []
    rises = [point.value - best.value for point in since]
    is_growing = rises == sorted(rises) and rises[-1] > 2 * rises[0]
    if rises[-1] == math.inf or ((is_growing or best is first) and rises[-1] > 1e-5 * (abs(first.value) + 1e-20)):
        raise FitError(f"the objective diverges at rate {rate}: give a smaller rate, or none")
    # It has converged if the search cannot do noticeably better from here.
    noticeable = max(1e-9 * abs(best.value), 1e-20 * min(abs(first.value), 1))
    search = _Search(flat.value_and_grad, flat.curvature, best.x)
    is_beaten = any(point.value < best.value - noticeable for point in islice(search.steps(), 10_000))
    if is_beaten or search.reason not in (_AT_A_MINIMUM, _AT_A_KINK):
        return f"steps at rate {rate} no longer help, although this is no optimum"
    return search.reason


_MOST_FORMS = 1000


class _Passed(NamedTuple):
    dtype: Any
    checks: list[tuple[int, Callable[[Any], Any]]]  # of the entries, each with the place of its argument

    def is_broken(self, *arguments: Any) -> bool:
        for place, check in self.checks:
            value = arguments[place]
            if check(value if type(value) is np.ndarray else self.dtype(value)):
                return True
        return False


_PASSED: dict[Any, _Passed] = {}


def _noted(form: Any, known: dict[str, Any], /, **given: Any) -> list[Any]:
    """Checks the arguments in full, and notes their form if it needed no change."""
    checked = _checked(known, **given)
    pairs = zip(given.values(), checked, strict=True)
    if form and all(new is old if new.ndim else isinstance(old, int | float | np.number) for old, new in pairs):
        checks: list[tuple[int, Callable[[Any], Any]]] = []
        for place, name in enumerate(given):
            checks += ((place, _quick(check)) for check in _PROPERTIES.get(name, ()))
            if name in _CLASSES:
                checks.append((place, partial(_has_no_class, _size(_CLASSES[name], known) or 2**63)))
        if len(_PASSED) < _MOST_FORMS:
            _PASSED[form] = _Passed(known["dtype"], checks)
    return checked


def _has_no_class(count: int, labels: Any) -> bool:
    """A negative label is a huge one when it is read without its sign."""
    return not 0 <= labels.item(labels.view(np.uintp).argmax()) < count


def _unless(is_sure: Callable[[Any], bool], check: Callable[[Any], Any], a: Any) -> Any:
    return None if a.ndim == 2 and a.size < 20_000 and is_sure(a) else check(a)


_SHORTCUTS: dict[str, Callable[[Any], bool]] = {  # for a small matrix; each holds only where its check passes
    "_symmetric": lambda a: a.tobytes() == a.tobytes("F") and not math.isnan(a.item(a.argmax())),
    "_definite": lambda a: a.dtype == np.float64 and not scipy.linalg.lapack.dpotrf(a.T)[1],
}


def _quick(check: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return partial(_unless, _SHORTCUTS[check.__name__], check) if check.__name__ in _SHORTCUTS else check


class _Threads:
    """Inside `with`, BLAS is held to one thread. It gives the number that BLAS was allowed.

    Some libraries take a limit only from one thread, and others keep one for each. So the thread that sets a limit also
    restores it, and other callers wait for their turn.
    """

    def __init__(self) -> None:
        self.libraries: Any = None
        self.held: list[tuple[Any, int]] = []
        self.local = threading.local()  # `depth` counts the `with` blocks that this thread is in
        self.lock, self.process = threading.Lock(), os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def blas(self) -> Any:
        if self.libraries is None:
            from threadpoolctl import ThreadpoolController

            self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        return self.libraries

    def uncopied(self) -> int:
        """The most multiplications for which BLAS does not first copy the operands: OpenBLAS can, with AVX-512."""
        kinds = {getattr(library, "architecture", None) for library in self.blas()}
        return 1_000_000 if kinds & {"SkylakeX", "Cooperlake", "SapphireRapids"} else 0

    def __enter__(self) -> int:
        if depth := getattr(self.local, "depth", 0):
            self.local.depth = depth + 1
            return 1
        if self.process != os.getpid():  # a thread that had its turn during the fork does not exist here
            self.lock, self.process = threading.Lock(), os.getpid()
            self.restore()
        libraries = self.blas()
        self.lock.acquire()
        limits = [library.get_num_threads() for library in libraries]
        # A limit of 1 may be another module's hold, which is not ours to restore.
        self.held = [(library, limit) for library, limit in zip(libraries, limits, strict=True) if limit > 1]
        self.local.depth, self.local.has_turn = 1, bool(self.held)
        for library, _ in self.held:
            library.set_num_threads(1)
        if not self.held:
            self.lock.release()
        return min(limits, default=1)

    def __exit__(self, *_: object) -> None:
        self.local.depth -= 1
        if not self.local.depth and self.local.has_turn:
            self.restore()
            self.lock.release()

    def restore(self) -> None:
        for library, limit in self.held:
            library.set_num_threads(limit)
            if hasattr(library, "clear_controlling_thread"):  # or no other thread could set a limit again
                library.clear_controlling_thread()
        self.held = []

    def map(self, work: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        results, todo, handling = [None] * len(tasks), iter(list(enumerate(tasks))), np.geterr()
        errors: list[BaseException] = []

        def drain() -> None:
            try:
                with np.errstate(**handling):  # which also restores the buffer's size
                    np.setbufsize(512)  # NumPy copies shorter rows than this to a buffer before it broadcasts
                    for place, task in todo:
                        results[place] = work(task)
            except BaseException as error:
                errors.append(error)
                list(todo)  # nothing more is begun

        def assist() -> None:
            self.local.depth = 1
            for library, _ in self.held:
                library.set_num_threads(1)  # for a library that keeps a limit for each thread
            drain()

        with self as count:
            helpers = []
            with suppress(RuntimeError):  # Python may start no threads once it is shutting down
                for _ in range(min(len(tasks), count) - 1):
                    helper = threading.Thread(target=assist)
                    helper.start()
                    helpers.append(helper)
            drain()
            for helper in helpers:
                helper.join()
        if errors:
            raise errors[0]
        return results


_THREADS = _Threads()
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


_I1 = ir.IntType(1)
_I8 = ir.IntType(8)
_I32 = ir.IntType(32)
_I64 = ir.IntType(64)
_F32 = ir.FloatType()
_F64 = ir.DoubleType()


class _Trace:
    """A function that is being written. It reads what it needs of its caller's values from a frame."""

    def __init__(self, builder: Any, real: Any, register: int, frame: Any = None) -> None:
        self.builder, self.real, self.register, self.frame = builder, real, register, frame
        self.lanes = register // (64 if real == _F64 else 32)  # numbers in a register
        self.width = 1  # entries that the innermost loop takes at once
        self.mask: Any = None  # which of those exist, if not all do
        self.captured: dict[_Value, Any] = {}
        self.allocated: list[_Value] = []
        self.panel: Any = None  # room on the stack that its matrix products share

    def capture(self, value: _Value) -> Any:
        if value not in self.captured:
            with self.builder.goto_entry_block():
                slot = self.builder.gep(self.frame, [_I64(len(self.captured))])
                self.captured[value] = self.builder.load(self.builder.bitcast(slot, value.type.as_pointer()))
        return self.captured[value]


_TRACES: list[_Trace] = []  # the innermost is the last. Numba compiles one function at a time.


def _emit(instruction: str, *operands: Any, **options: Any) -> Any:
    codes = [operand.code if isinstance(operand, _Value) else operand for operand in operands]
    return _Value(getattr(_TRACES[-1].builder, instruction)(*codes, **options))


def _external(name: str, returns: Any, *operands: _Value) -> Any:
    """Calls a function of LLVM or of the C library."""
    module = _TRACES[-1].builder.module
    signature = ir.FunctionType(returns, [operand.type for operand in operands])
    function = module.globals.get(name) or ir.Function(module, signature, name)
    return _emit("call", function, [operand.code for operand in operands])


def _vector_type(element: Any, width: int) -> Any:
    return ir.VectorType(element, width) if width > 1 else element


class _Value:
    """A number, a truth value or an address, or a vector of them. Consecutive whole numbers know their `first`."""

    def __init__(self, code: Any) -> None:
        self.written, self.trace, self.type = code, _TRACES[-1], code.type
        is_vector = isinstance(self.type, ir.VectorType)
        self.element = self.type.element if is_vector else self.type
        self.width: int = self.type.count if is_vector else 1
        self.is_real = self.element in (_F32, _F64)
        self.first: Any = None

    @property
    def code(self) -> Any:
        is_at_hand = self.trace is _TRACES[-1] or isinstance(self.written, ir.Constant)
        return self.written if is_at_hand else _TRACES[-1].capture(self)

    @property
    def suffix(self) -> str:
        """Its type, as the names of LLVM's functions have it."""
        return f"{f'v{self.width}' if self.width > 1 else ''}{self.element.intrinsic_name}"

    def to(self, element: Any) -> Any:
        wanted = _vector_type(element, self.width)
        if element == self.element:
            return self
        if element == _I1:
            return self != 0
        if self.is_real:
            return _emit({_F64: "fpext", _F32: "fptrunc"}.get(element, "fptosi"), self, wanted)
        if element in (_F32, _F64):
            return _emit("uitofp" if self.element == _I1 else "sitofp", self, wanted)
        return _emit("zext", self, wanted)

    def spread(self, width: int) -> Any:
        if width == self.width:
            return self
        return _emit("insert_element", ir.VectorType(self.type, 1)(None), self, _I32(0)).picked([0] * width)

    def picked(self, places: Any, other: Any = None) -> Any:
        """These lanes of this vector, which the other continues."""
        order = ir.VectorType(_I32, len(places))(list(places))
        return _emit("shuffle_vector", self, self if other is None else other, order)

    def _arithmetic(self, whole: str, real: str, other: Any) -> Any:
        left, right = _alike(self, other)
        return _emit(real if left.is_real else whole, left, right)

    def _compared(self, relation: str, other: Any) -> Any:
        left, right = _alike(self, other)
        real = "fcmp_unordered" if relation == "!=" else "fcmp_ordered"
        return _emit(real if left.is_real else "icmp_signed", relation, left, right)

    def __add__(self, other: Any) -> Any:
        total, other = self._arithmetic("add", "fadd", other), _value(other)
        for run, shift in (self, other), (other, self):
            if run.first is not None and shift.width == 1 and not shift.is_real:
                total.first = run.first + shift
        return total

    def __neg__(self) -> Any:
        return _emit("fneg" if self.is_real else "neg", self)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __mul__(self, other: Any) -> Any:
        return self._arithmetic("mul", "fmul", other)

    def __truediv__(self, other: Any) -> Any:
        return _real(self)._arithmetic("", "fdiv", other)

    def __rtruediv__(self, other: Any) -> Any:
        return _real(other) / self

    def __floordiv__(self, other: Any) -> Any:
        return self._arithmetic("sdiv", "", other)

    def __pow__(self, times: int) -> Any:
        if times == 1:
            return self
        half = (self * self) ** (times // 2)
        return half * self if times % 2 else half

    def __and__(self, other: Any) -> Any:
        return self._arithmetic("and_", "", other)

    def __lshift__(self, other: Any) -> Any:
        return self._arithmetic("shl", "", other)

    def __rshift__(self, other: Any) -> Any:
        return self._arithmetic("lshr", "", other)

    def __lt__(self, other: Any) -> Any:
        return self._compared("<", other)

    def __le__(self, other: Any) -> Any:
        return self._compared("<=", other)

    def __gt__(self, other: Any) -> Any:
        return self._compared(">", other)

    def __ge__(self, other: Any) -> Any:
        return self._compared(">=", other)

    def __eq__(self, other: Any) -> Any:
        return self._compared("==", other)

    def __ne__(self, other: Any) -> Any:
        return self._compared("!=", other)

    __radd__, __rmul__, __hash__ = __add__, __mul__, object.__hash__


def _value(number: Any) -> Any:
    if isinstance(number, _Value):
        return number
    if isinstance(number, int):
        return _Value(_I64(int(number)))
    return _Value(_F64(number)).to(_TRACES[-1].real)


def _real(number: Any) -> Any:
    return _value(number).to(_TRACES[-1].real)


def _alike(*numbers: Any) -> list[Any]:
    """The numbers with one type and one width. Python's whole numbers take the type of the others."""
    values = [_value(number) for number in numbers]
    if any(value.is_real for value in values):
        values = [_real(value) for value in values]
    else:
        element = next((number.element for number in numbers if isinstance(number, _Value)), _I64)
        values = [_Value(element(number)) if isinstance(number, int) else number for number in numbers]
    width = max(value.width for value in values)
    return [value.spread(width) for value in values]


def _select(condition: Any, yes: Any, no: Any) -> Any:
    condition, (yes, no) = _value(condition).to(_I1), _alike(yes, no)
    width = max(condition.width, yes.width)
    return _emit("select", condition.spread(width), yes.spread(width), no.spread(width))


def _llvm(name: str, *numbers: Any) -> Any:
    """One of LLVM's functions whose operands and result have one type."""
    values = _alike(*numbers)
    return _external(f"llvm.{name}.{values[0].suffix}", values[0].type, *values)


def _multiply_add(a: Any, b: Any, c: Any) -> Any:
    return _llvm("fmuladd", a, b, c)


_LN2_HEAD = 0.693359375  # so few bits that its multiples are exact
_LN2_TAIL = -2.1219444005469057e-4


def _format() -> Any:
    return np.finfo(np.float64 if _TRACES[-1].real == _F64 else np.float32)


def _bits(x: Any) -> Any:
    return _emit("bitcast", x, _vector_type(_I64 if x.element == _F64 else _I32, x.width))


def _from_bits(bits: Any) -> Any:
    return _emit("bitcast", bits, _vector_type(_TRACES[-1].real, bits.width))


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """Lowest power first. The even and the odd powers go side by side, each by Horner's rule."""
    square, halves = x * x, []
    for half in coefficients[::2], coefficients[1::2]:
        total = half[-1]
        for coefficient in half[-2::-1]:
            total = _multiply_add(total, square, coefficient)
        halves.append(total)
    return _multiply_add(halves[1], x, halves[0])


def _vabs(x: Any) -> Any:
    return _llvm("fabs", _real(x))


def _vsqrt(x: Any) -> Any:
    return _llvm("sqrt", _real(x))


def _vmaximum(a: Any, b: Any) -> Any:
    a, b = _alike(a, b)
    return _select(b != b, b, _select(a < b, b, a))


def _vminimum(a: Any, b: Any) -> Any:
    a, b = _alike(a, b)
    return _select(b != b, b, _select(a > b, b, a))


def _nearest_whole(x: Any, factor: float) -> tuple[Any, Any]:
    """The whole number k nearest to x * factor, and 2**k. Adding a large number leaves k in the last bits."""
    form = _format()
    large = 1.5 * 2.0**form.nmant + form.maxexp - 1
    shifted = _multiply_add(x, factor, large)
    return shifted - large, _from_bits(_bits(shifted) << int(form.nmant))


def _reduced_expm1(x: Any, k: Any) -> Any:
    """exp(r) - 1 by its series, where r = x - k log(2) is at most log(2) / 2."""
    r = _multiply_add(k, -_LN2_TAIL, _multiply_add(k, -_LN2_HEAD, x))
    degree = 13 if _format().bits == 64 else 7
    return _multiply_add(r * r, _polynomial(r, [1 / math.factorial(n) for n in range(2, degree + 1)]), r)


def _vexp(x: Any) -> Any:
    """2**k comes as two factors, so that the result underflows and overflows where it should."""
    form = _format()
    lowest = float(form.minexp - form.nmant - 1) * math.log(2)
    is_nothing = _real(x) < lowest  # a product that underflows is slow on many processors
    x = _select(is_nothing, 0.0, _vminimum(x, float(form.maxexp)))
    k, _ = _nearest_whole(x, 1 / math.log(2))
    half, first = _nearest_whole(k, 0.5)
    _, second = _nearest_whole(k - half, 1.0)
    return _select(is_nothing, 0.0, _multiply_add(_reduced_expm1(x, k), first, first) * second)


def _series_log1p(f: Any, largest: float) -> Any:
    """log(1 + f) = 2 artanh(s) with s = f / (2 + f), by as many terms as the largest s needs."""
    s = f / (f + 2.0)
    terms = math.ceil(math.log(_format().eps) / math.log(largest**2)) - 1
    square = s * s
    tail = _multiply_add(square, _polynomial(square, [2 / (2 * n + 3) for n in range(terms)]), -f)
    return _multiply_add(s, tail, f)


def _vsigmoid(x: Any) -> Any:
    small = _vexp(-_vabs(x))
    return _select(_real(x) < 0, small, 1.0) / (small + 1.0)


def _vsoftplus(x: Any) -> Any:
    return _vmaximum(x, 0.0) + _series_log1p(_vexp(-_vabs(x)), 1 / 3)


class _Cell:
    """A variable that a loop or a branch can change."""

    def __init__(self, start: Any) -> None:
        start, builder = _value(start), _TRACES[-1].builder
        with builder.goto_entry_block():
            self.address = builder.alloca(start.type)
        self.set(start)

    def get(self) -> Any:
        return _emit("load", self.address)

    def set(self, value: Any) -> None:
        _emit("store", _value(value), self.address)


def _when(condition: _Value) -> Any:
    return _TRACES[-1].builder.if_then(condition.code)


@contextmanager
def _while(condition: Callable[[], _Value]) -> Iterator[None]:
    builder = _TRACES[-1].builder
    head, body, end = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    builder.cbranch(condition().code, body, end)
    builder.position_at_end(body)
    yield
    builder.branch(head)
    builder.position_at_end(end)


def _ends(span: Any) -> tuple[Any, Any]:
    """A span is a slice, or a length."""
    return (span.start, span.stop) if isinstance(span, slice) else (0, span)


def _each(span: Any, step: Any = 1) -> Iterator[Any]:
    start, stop = _ends(span)
    counter = _Cell(start)
    with _while(lambda: counter.get() < stop):
        place = counter.get()
        yield place
        counter.set(_emit("add", place, _value(step), flags=["nsw"]))


@contextmanager
def _in_lanes(first: Any, width: int, stop: Any = None) -> Iterator[Any]:
    """Gives this many positions from the first. Those from `stop` on are masked."""
    trace, offsets = _TRACES[-1], _Value(ir.VectorType(_I64, width)(list(range(width))))
    places = offsets + first
    places.first = _value(first)
    trace.width, trace.mask = width, None if stop is None else offsets < stop - first
    yield places
    trace.width, trace.mask = 1, None


def _lanes(span: Any, registers: int = 2) -> Iterator[Any]:
    """The positions of the span, as vectors: some registers full at a time, and what is left one register at a time."""
    (start, stop), lanes = _ends(span), _TRACES[-1].lanes
    rest = start + (_value(stop - start) & -registers * lanes)
    for first in _each(slice(start, rest), registers * lanes):
        with _in_lanes(first, registers * lanes) as places:
            yield places
    for first in _each(slice(rest, stop), lanes):
        with _in_lanes(first, lanes, stop) as places:
            yield places


class _Sum:
    """A running total. Begun inside a loop over lanes it has a value for each, and otherwise one for them all."""

    neutral = 0.0

    def __init__(self) -> None:
        trace = _TRACES[-1]
        self.is_across = trace.width == 1
        self.cell = _Cell(_real(self.neutral).spread(trace.lanes if self.is_across else trace.width))

    def combined(self, a: Any, b: Any) -> Any:
        return a + b

    def folded(self, vector: Any, width: int) -> Any:
        while vector.width > width:
            if vector.width == 2:
                halves = [_emit("extract_element", vector, _I32(k)) for k in (0, 1)]
            else:
                halves = [vector.picked(range(k, k + vector.width // 2)) for k in (0, vector.width // 2)]
            vector = self.combined(*halves)
        return vector

    def take(self, term: Any) -> None:
        trace, total = _TRACES[-1], self.cell.get()
        term = _real(term).spread(trace.width)
        if self.is_across and trace.mask is not None:
            term = _select(trace.mask, term, self.neutral)
        self.cell.set(self.combined(total, self.folded(term, total.width)))

    @property
    def value(self) -> Any:
        return self.folded(self.cell.get(), 1) if self.is_across else self.cell.get()


_MOST_ON_STACK = 4096  # bytes of one array
_LEAST_IN_HUGE_PAGES = 4_000_000
_CACHE_LINE = 64


class _View:
    """Strides count bytes. Along an axis where the stride is known to be one entry, a vector is one load or store."""

    def __init__(self, address: _Value, shape: Sequence[Any], strides: Sequence[Any] | None = None) -> None:
        self.address, self.shape, self.element = address, tuple(shape), address.type.pointee
        self.strides = tuple(strides or (math.prod(shape[k + 1 :]) * _bytes(self.element) for k in range(len(shape))))

    @property
    def T(self) -> _View:
        return _View(self.address, self.shape[::-1], self.strides[::-1])

    def is_contiguous(self, axis: int) -> bool:
        return isinstance(self.strides[axis], int) and self.strides[axis] == _bytes(self.element)

    def shifted(self, places: Sequence[Any]) -> Any:
        """The address of an entry."""
        offset = sum(place * stride for place, stride in zip(places, self.strides, strict=False))
        moved = _emit("gep", _emit("bitcast", self.address, _I8.as_pointer()), [_value(offset).code])
        return _emit("bitcast", moved, self.address.type)

    def __getitem__(self, key: Any) -> Any:
        places = _places(key)
        if any(isinstance(place, slice) for place in places):
            return self.sliced(places)
        if all(_value(place).width == 1 for place in places):
            entry = _emit("load", self.shifted(places))
        else:
            entry = self.vector(places)
        return _real(entry) if entry.is_real else entry.to(_I1) if self.element == _I8 else entry

    def __setitem__(self, key: Any, entry: Any) -> None:
        places, entry = _places(key), _value(entry).to(self.element)
        if all(_value(place).width == 1 for place in places):
            _emit("store", entry, self.shifted(places))
        else:
            self.vector(places, entry.spread(_TRACES[-1].width))

    def prefetch(self, *places: Any) -> None:
        """Asks for an entry ahead of its use. The entry need not exist."""
        address = _emit("bitcast", self.shifted(places), _I8.as_pointer())
        for_reading, to_second_cache, as_data = (_Value(_I32(option)) for option in (0, 2, 1))
        _external("llvm.prefetch.p0", ir.VoidType(), address, for_reading, to_second_cache, as_data)

    def sliced(self, places: Sequence[Any]) -> _View:
        starts, shape, strides = [], [], []
        for place, length, stride in zip(places, self.shape, self.strides, strict=True):
            if isinstance(place, slice):
                is_whole = place.start is None
                shape.append(length if is_whole else place.stop - place.start)
                strides.append(stride)
                place = 0 if is_whole else place.start
            starts.append(place)
        return _View(self.shifted(starts), shape, strides)

    def vector(self, places: Sequence[Any], stored: Any = None) -> Any:
        """Loads the lanes that the mask keeps, or stores them."""
        trace, places = _TRACES[-1], [_value(place) for place in places]
        zeros = _Value(_vector_type(self.element, trace.width)(None))
        moving = [axis for axis, place in enumerate(places) if place.width > 1]
        if len(moving) == 1 and self.is_contiguous(moving[0]) and places[moving[0]].first is not None:
            start = self.shifted([place.first if place.width > 1 else place for place in places])
            address = _emit("bitcast", start, zeros.type.as_pointer())
            names = f"load.{zeros.suffix}.p0", f"store.{zeros.suffix}.p0"
        else:
            offsets = sum(place * stride for place, stride in zip(places, self.strides, strict=True))
            numbers = _emit("ptrtoint", self.address, _I64) + offsets
            address = _emit("inttoptr", numbers, _vector_type(self.address.type, trace.width))
            names = f"gather.{zeros.suffix}.v{trace.width}p0", f"scatter.{zeros.suffix}.v{trace.width}p0"
        mask = _Value(_I1(1)).spread(trace.width) if trace.mask is None else trace.mask
        if stored is None:
            return _external(f"llvm.masked.{names[0]}", zeros.type, address, _Value(_I32(1)), mask, zeros)
        return _external(f"llvm.masked.{names[1]}", ir.VoidType(), stored, address, _Value(_I32(1)), mask)


def _places(key: Any) -> list[Any]:
    """A position that has been stored comes back as a real number."""
    places = key if isinstance(key, tuple) else (key,)
    return [place.to(_I64) if isinstance(place, _Value) else place for place in places]


def _bytes(element: Any) -> int:
    return 1 if element == _I8 else 8 if element in (_F64, _I64) else 4


def _on_stack(*shape: int) -> _View:
    trace = _TRACES[-1]
    with trace.builder.goto_entry_block():
        address = trace.builder.alloca(trace.real, math.prod(shape))
    address.align = _CACHE_LINE
    return _View(_Value(address), shape)


def _buffer(*shape: Any) -> _View:
    """An array that lasts until the function returns. It must not be made inside a loop."""
    if not shape:
        return _on_stack()
    trace, bytes_type = _TRACES[-1], _I8.as_pointer()
    size = _value(math.prod(shape) * _bytes(trace.real) + _CACHE_LINE)
    is_small, heap = size <= _MOST_ON_STACK, _Cell(_Value(bytes_type(None)))
    with _when(size > _MOST_ON_STACK):
        heap.set(_external("malloc", bytes_type, size))
    if sys.platform == "linux":  # as NumPy does: the first use of each small page is slow
        with _when(size > _LEAST_IN_HUGE_PAGES):
            page = _emit("ptrtoint", heap.get(), _I64) & -mmap.PAGESIZE
            _external("madvise", _I32, page, size, _Value(_I32(mmap.MADV_HUGEPAGE)))
    trace.allocated.append(heap.get())
    stack = _emit("alloca", _I8, _select(is_small, size, 0))
    start = _emit("ptrtoint", _select(is_small, stack, heap.get()), _I64)
    with _when(start == 0):
        _leave(failed=1)
    return _View(_emit("inttoptr", (start + _CACHE_LINE - 1) & -_CACHE_LINE, trace.real.as_pointer()), shape)


def _leave(failed: int) -> None:
    """Frees the function's arrays, and returns whether memory ran out."""
    for address in _TRACES[-1].allocated:
        _external("free", ir.VoidType(), address)
    _emit("ret", _I64(failed))


_PANEL = 256  # rows of the right factor that are copied side by side, to stay in the first cache


def _zero_cells(count: int, width: int) -> list[_Cell]:
    return [_Cell(_real(0).spread(width)) for _ in range(count)]


def _matrix_matrix(out: _View, a: _View, b: _View, add: bool = False, lower: bool = False) -> None:
    """a @ b, by tiles that stay in registers. With `lower`, tiles above the diagonal are left out."""
    trace, (rows, depth), columns = _TRACES[-1], a.shape, b.shape[1]
    registers = 4 if trace.register == 512 else 2  # there are then 32, and otherwise 16
    panel = trace.panel = trace.panel or _on_stack(_PANEL, registers * trace.lanes)
    for start in _each(depth, _PANEL):
        length = _llvm("smin", depth - start, _PANEL)
        for j in _lanes(columns, registers):
            height, mask = 8 if j.width == trace.lanes else 6, trace.mask
            for k in _each(length):
                entries, trace.mask = b[start + k, j], None
                panel[k, j - j.first] = entries
                trace.mask = mask
            for top in _each(slice(j.first if lower else 0, rows), height):
                tile = [_llvm("smin", top + i, rows - 1) for i in range(height)]  # the last row may stand several times
                totals, trace.mask = _zero_cells(height, j.width), None
                for k in _each(length):
                    right = panel[k, j - j.first]
                    if add and a.is_contiguous(0):  # a sum over blocks goes on to the next
                        a.prefetch(top, depth + start + k)
                    for i, total in zip(tile, totals, strict=True):
                        total.set(_multiply_add(a[i, start + k], right, total.get()))
                trace.mask = mask
                with _when(_value(1) > 0 if add else start > 0):
                    for i, total in zip(tile, totals, strict=True):
                        total.set(total.get() + out[i, j])
                for i, total in zip(tile, totals, strict=True):
                    out[i, j] = total.get()


def _mirror(matrix: _View) -> None:
    """Copies the lower triangle to the upper one."""
    for i in _each(matrix.shape[0]):
        for j in _each(i):
            matrix[j, i] = matrix[i, j]


def _matrix_vector(out: _View, a: _View, x: _View, add: bool = False) -> None:
    """a @ x, in the order in which a lies in memory."""
    if a.is_contiguous(0) and not a.is_contiguous(1):
        _by_columns(out, a, x, add)
    else:
        _by_rows(out, a, x, add)


def _by_rows(out: _View, a: _View, x: _View, add: bool) -> None:
    (rows, depth), lanes = a.shape, _TRACES[-1].lanes
    height = min(lanes, 8)
    for top in _each(rows, height):
        tile, totals = [_llvm("smin", top + i, rows - 1) for i in range(height)], _zero_cells(height, lanes)
        for k in _lanes(depth, 1):
            right = x[k]
            for i, total in zip(tile, totals, strict=True):
                total.set(_multiply_add(a[i, k], right, total.get()))
        sums = _sum_of_each([total.get() for total in totals])
        with _when(top + height <= rows), _in_lanes(top, height) as i:
            out[i] = out[i] + sums if add else sums
        with _when(top + height > rows), _in_lanes(top, height, rows) as i:
            out[i] = out[i] + sums if add else sums


def _sum_of_each(vectors: Sequence[Any]) -> Any:
    """One vector with the sum of each in its lanes. Each round adds neighbouring lanes."""
    count = len(vectors)
    while len(vectors) > 1:
        even, odd = range(0, 2 * vectors[0].width, 2), range(1, 2 * vectors[0].width, 2)
        vectors = [a.picked(even, b) + a.picked(odd, b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    (sums,) = vectors
    while sums.width > count:
        sums = sums.picked(range(0, sums.width, 2)) + sums.picked(range(1, sums.width, 2))
    return sums


def _by_columns(out: _View, a: _View, x: _View, add: bool) -> None:
    rows, depth = a.shape
    for i in _lanes(rows, 4):
        totals = _zero_cells(4 * _TRACES[-1].lanes // i.width * 2, i.width)  # so that no sum waits for the last
        rest = _value(depth) & -len(totals)
        for first in _each(rest, len(totals)):
            for k, total in enumerate(totals):
                total.set(_multiply_add(a[i, first + k], x[first + k], total.get()))
                for lane in range(0, i.width if add else 0, 8):  # a sum over blocks goes on to the next
                    a.prefetch(i.first + lane, depth + first + k)
        for k in _each(slice(rest, depth)):
            totals[0].set(_multiply_add(a[i, k], x[k], totals[0].get()))
        out[i] = sum((total.get() for total in totals[1:]), totals[0].get() + out[i] if add else totals[0].get())


_LOOPS: dict[str, Callable[..., None]] = {}
_OUTLINE = ir.FunctionType(_I64, [_I64.as_pointer(), _I64])  # from a frame and a number to whether memory ran out


class _Outlined:
    """A function of a frame and a number. What is written within `body` goes there, and can read outer values."""

    def __init__(self) -> None:
        module = _TRACES[-1].builder.module
        self.function = ir.Function(module, _OUTLINE, module.get_unique_name("loops"))
        self.function.linkage = "internal"
        self.function.attributes.add("noinline")
        self.function.attributes.add("optsize")  # the loops are vectors already, and are quicker to compile as they are

    @contextmanager
    def body(self) -> Iterator[_Value]:
        caller, (frame, number) = _TRACES[-1], self.function.args
        builder = ir.IRBuilder(self.function.append_basic_block())
        builder.branch(start := self.function.append_basic_block())
        builder.position_at_end(start)
        _TRACES.append(_Trace(builder, caller.real, caller.register, frame))
        yield _Value(number)
        _leave(failed=0)
        captured = _TRACES.pop().captured
        self.frame = cgutils.alloca_once(caller.builder, _I64, len(captured) + 1)
        for slot, value in enumerate(captured):
            _emit("store", value, _emit("bitcast", _emit("gep", self.frame, [_I64(slot)]), value.type.as_pointer()))

    def __call__(self, number: Any) -> Any:
        return _emit("call", self.function, [self.frame, number.code])


def _argument(context: Any, kind: Any, code: Any) -> Any:
    """A size as a value, and anything else as an array."""
    builder = _TRACES[-1].builder
    if isinstance(kind, numba.types.Integer):
        return _Value(context.cast(builder, code, kind, numba.int64))
    if not isinstance(kind, numba.types.Array):
        scalar = _on_stack()
        scalar[()] = _Value(code)
        return scalar
    array = context.make_array(kind)(context, builder, code)
    address = _Value(array.data)
    shape = [_Value(length) for length in cgutils.unpack_tuple(builder, array.shape)]
    if kind.layout == "C":
        return _View(address, shape)
    if kind.layout == "F":
        return _View(address, shape[::-1]).T
    return _View(address, shape, [_Value(stride) for stride in cgutils.unpack_tuple(builder, array.strides)])


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _traced(_: Any, name: Any, arguments: Any) -> Any:
    """Writes the loops of this name, in the precision of their last array, which is a result."""

    def write(context: Any, builder: Any, _: Any, codes: Any) -> Any:
        features = context.codegen().magic_tuple()[2].split(",")
        register = 512 if "+avx512f" in features else 256 if "+avx" in features else 128
        reals = [kind.dtype for kind in arguments if isinstance(getattr(kind, "dtype", None), numba.types.Float)]
        _TRACES[:] = [_Trace(builder, _F32 if reals[-1:] == [numba.float32] else _F64, register)]
        given = zip(arguments, cgutils.unpack_tuple(builder, codes[1]), strict=True)
        values = [_argument(context, kind, code) for kind, code in given]
        with (loops := _Outlined()).body():
            _LOOPS[name.literal_value](*values)
        with builder.if_then((loops(_Value(_I64(0))) != 0).code):
            context.call_conv.return_user_exc(builder, MemoryError, ("no memory is left for the loops' arrays",))
        return context.get_dummy_value()

    return numba.void(name, arguments), write


class _Compiled(dict[Callable[..., None], Any]):
    """Each function's machine code, made when it is first wanted. A module that is a file keeps it on disk."""

    def __missing__(self, loops: Callable[..., None]) -> Any:
        name = loops.__name__
        _LOOPS[name] = loops

        def run(*arguments: Any) -> None:
            _traced(name, arguments)

        run.__name__ = run.__qualname__ = name
        is_file = "__file__" in globals() and __name__ in sys.modules
        return self.setdefault(loops, numba.njit(run, nogil=True, cache=is_file, no_cfunc_wrapper=True))


_COMPILED = _Compiled()
_SHARED_WORK = 300_000  # operations, about 10 µs, from which a second thread gains
_MOST_PARTS = 64
_PATIENCE = 2_000  # looks for more work, about a millisecond, before a helper goes to sleep


class _Board:
    """Where the thread that holds it offers parts. It takes them itself too, and so never waits for a late helper."""

    FIELDS = ("is_held", "function", "frame", "left", "done", "failed")

    def __init__(self, address: _Value) -> None:
        start = _emit("inttoptr", address, _I64.as_pointer())
        self.fields = {name: _emit("gep", start, [_I64(k)]) for k, name in enumerate(self.FIELDS)}

    def __getitem__(self, name: str) -> Any:
        return _emit("load_atomic", self.fields[name], "acquire", 8)

    def __setitem__(self, name: str, value: Any) -> None:
        _emit("store_atomic", _value(value), self.fields[name], "release", 8)

    def add(self, name: str, amount: Any) -> None:
        _emit("atomic_rmw", "add", self.fields[name], _value(amount), "acq_rel")

    def swapped(self, name: str, old: Any, new: Any) -> Any:
        """Whether the field had the old value, in which case it now has the new one."""
        return _emit("extract_value", _emit("cmpxchg", self.fields[name], _value(old), _value(new), "seq_cst"), 1)

    def take_part(self) -> None:
        left = self["left"]
        with _when(left > 0), _when(self.swapped("left", left, left - 1)):
            function = _emit("inttoptr", self["function"], _OUTLINE.as_pointer())
            frame = _emit("inttoptr", self["frame"], _I64.as_pointer())
            self.add("failed", _emit("call", function, [frame.code, (left - 1).code]))
            self.add("done", 1)

    def run(self, work: _Outlined, parts: Any) -> Any:
        """Has each part done, and gives the number that failed."""
        is_held, failed = _Cell(_value(0) > 0), _Cell(0)
        with _when(parts > 1):
            is_held.set(self.swapped("is_held", 0, 1))
        with _when(is_held.get()):
            self["function"], self["frame"] = (_emit("ptrtoint", own, _I64) for own in (work.function, work.frame))
            self["done"] = self["failed"] = 0
            self["left"] = parts
            with _while(lambda: self["left"] > 0):
                self.take_part()
            with _while(lambda: self["done"] < parts):
                _give_way()
            failed.set(self["failed"])
            self["is_held"] = 0
        for part in _each(_select(is_held.get(), 0, parts)):
            failed.set(failed.get() + work(part))
        return failed.get()


def _give_way() -> None:
    _external("SwitchToThread" if os.name == "nt" else "sched_yield", _I32)


def _assist(address: _Value, patience: _Value) -> None:
    board, idle = _Board(address), _Cell(0)
    with _while(lambda: idle.get() < patience):
        _give_way()
        idle.set(_select(board["is_held"], 0, idle.get() + 1))
        with _while(lambda: board["left"] > 0):
            board.take_part()


class _Team:
    """The threads that help with large sweeps. With the caller they are NUMBA_NUM_THREADS, by default one a core."""

    def __init__(self) -> None:
        self.board = np.zeros(len(_Board.FIELDS), np.int64)
        self.address = self.board.ctypes.data
        self.process: int | None = None

    def ready_for(self, work: int) -> Any:
        """The board's address. If there is enough work, the helpers are watching it."""
        if work >= _SHARED_WORK:
            if self.process != os.getpid():
                self.start()
            for k, helper in enumerate(self.helpers):
                if helper is None or helper.done():
                    with suppress(RuntimeError):  # Python takes no more work once it is shutting down
                        self.helpers[k] = self.pool.submit(self.assist)
        return self.address

    def start(self) -> None:
        if self.process is not None:  # after a fork, whoever held the board does not exist
            self.board[:] = 0
        _COMPILED[_assist](self.address, 0)  # compiled here, where an error can be seen
        self.pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)
        self.helpers: list[Future[None] | None] = [None] * (numba.config.NUMBA_NUM_THREADS - 1)
        self.process = os.getpid()

    def assist(self) -> None:
        _COMPILED[_assist](self.address, _PATIENCE)


_TEAM = _Team()


class _Part:
    def __init__(self, rows: slice, step: Any) -> None:
        self.rows, self.step = rows, step
        self.buffers: list[tuple[_View, _View]] = []

    def buffer(self, *shape: Any) -> _View:
        """An array with this shape for each row of a block. Its rows have the numbers that they have in the data."""
        memory = _buffer(self.step, *shape)
        self.buffers.append((_View(memory.address, memory.shape), memory))
        return self.buffers[-1][0]

    def blocks(self) -> Iterator[slice]:
        for start in _each(self.rows, self.step):
            for view, memory in self.buffers:
                view.address = memory.shifted([-start])
            yield slice(start, _llvm("smin", start + self.step, self.rows.stop))


def _parts(team: _Value, rows: Any, work: Any, block: tuple[Any, int, int], totals: Sequence[_View]) -> Iterator[_Part]:
    """Each row takes this much `work`. A `block` is given by the entries in a row, its own, and a factor of its rows.

    Each part adds to zeroed totals of its own, which are then summed in order. The parts depend on the sizes alone, so
    the rounding does not depend on the threads.
    """
    (width, entries, factor), rows = block, _value(rows)
    sizes = [math.prod(total.shape) for total in totals]
    most = _llvm("smin", _vsqrt(4 * (rows * work // _SHARED_WORK)).to(_I64), rows // min(factor, 16))
    most = _llvm("smin", most, rows * work // (32 * sum(sizes) + 1))
    parts = _value(1)
    for power in (2**k for k in range(1, _MOST_PARTS.bit_length())):
        parts = _select(most >= power, power, parts)
    step = _llvm("smin", _llvm("smax", _value(entries) // (width * factor), 1) * factor, rows)
    copies = [_buffer(parts - 1, size + 16) for size in sizes]  # the gap keeps two parts off one cache line
    flat = [_View(total.address, [size]) for total, size in zip(totals, sizes, strict=True)]
    with (sweep := _Outlined()).body() as part:
        for total, whole, copy in zip(totals, flat, copies, strict=True):
            total.address = _select(part == 0, whole.address, copy.shifted([part - 1]))
            for k in _lanes(whole.shape[0], 1):
                _View(total.address, whole.shape)[k] = 0.0
        yield _Part(slice(rows * part // parts, rows * (part + 1) // parts), step)
    with _when(_Board(team).run(sweep, parts) > 0):
        _leave(failed=1)
    for total, whole, copy in zip(totals, flat, copies, strict=True):
        total.address = whole.address
        for part in _each(parts - 1):
            for k in _lanes(whole.shape[0], 1):
                whole[k] += copy[part, k]
