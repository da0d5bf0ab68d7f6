# Written by derive from its catalog, which replaces this file only while it is unedited (digest aba3da5b10574496).
"""Least squares

Symbols:
    X: matrix(m, n); y: vector(m); omega: vector(n)

Formulas:
    r = y - X @ omega
    L = norm(r)**2 / m
    g = -2 / m * X.T @ r
    L_tilde = norm(r)**2 / (2 * m)
    g_tilde = -X.T @ r / m
"""

from __future__ import annotations

import sys
from collections import namedtuple
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray


def L(X: ArrayLike, y: ArrayLike, omega: ArrayLike) -> Scalar:
    """L = norm(r)**2 / m, a scalar, from X: matrix(m, n); y: vector(m); omega: vector(n)."""
    X, y, omega = _checked(X=X, y=y, omega=omega)
    r = y - X @ omega
    return _computed(r @ r / len(y))


def g(X: ArrayLike, y: ArrayLike, omega: ArrayLike) -> Array:
    """g = -2 / m * X.T @ r, an array of shape (n,), from X: matrix(m, n); y: vector(m); omega: vector(n)."""
    X, y, omega = _checked(X=X, y=y, omega=omega)
    r = y - X @ omega
    return _computed(-2 / len(y) * (X.T @ r))


def L_tilde(X: ArrayLike, y: ArrayLike, omega: ArrayLike) -> Scalar:
    """L_tilde = norm(r)**2 / (2 * m), a scalar, from X: matrix(m, n); y: vector(m); omega: vector(n)."""
    X, y, omega = _checked(X=X, y=y, omega=omega)
    r = y - X @ omega
    return _computed(r @ r / (2 * len(y)))


def g_tilde(X: ArrayLike, y: ArrayLike, omega: ArrayLike) -> Array:
    """g_tilde = -X.T @ r / m, an array of shape (n,), from X: matrix(m, n); y: vector(m); omega: vector(n)."""
    X, y, omega = _checked(X=X, y=y, omega=omega)
    r = y - X @ omega
    return _computed(-1 / len(y) * (X.T @ r))


def value_and_grad(X: ArrayLike, y: ArrayLike, omega: ArrayLike) -> tuple[Scalar, Array]:
    """The value of L, and its gradient in omega."""
    X, y, omega = _checked(X=X, y=y, omega=omega)
    r = y - X @ omega
    L = r @ r / len(y)
    g = -2 / len(y) * (X.T @ r)
    return _computed(L, g)


class Objective:
    """L as a function of omega. Make a new Objective if the data changes."""

    def __init__(self, X: ArrayLike, y: ArrayLike) -> None:
        self._known = {}
        self._data = _checked(self._known, X=X, y=y)

    def value(self, omega: ArrayLike) -> Scalar:
        return L(*self._data, *_checked(dict(self._known), omega=omega))

    def value_and_grad(self, omega: ArrayLike) -> tuple[Scalar, Array]:
        return value_and_grad(*self._data, *_checked(dict(self._known), omega=omega))

    def hvp(self, omega: ArrayLike, omega_direction: ArrayLike) -> Array:
        X, y = self._data
        omega, omega_direction = _checked(dict(self._known), omega=omega, omega_direction=omega_direction)
        r_change = -(X @ omega_direction)
        return _computed(-2 / len(y) * (X.T @ r_change))

    def hessian(self, omega: ArrayLike) -> Array:
        """The Hessian over all the parameters, with their entries in order, each array's row by row."""
        flat = Flat(self, 1, {"omega": omega})
        return np.array([flat.hessp(flat.x0, unit) for unit in np.eye(len(flat.x0))], self._known["dtype"])

    def flat(self, omega: ArrayLike) -> Flat:
        return Flat(self, 1, {"omega": omega})

    def fit(self, omega: ArrayLike, *, rate: float | None = None, max_steps: int = 10_000) -> Fit:
        """Minimises L from here, in float64. With a `rate`, each step is that multiple of the gradient."""
        wide = Objective(*(array.astype(float, copy=False) for array in self._data))
        return _fit_squares(wide.flat(omega), rate, max_steps)


# Support
Array: TypeAlias = NDArray[Any]
Scalar: TypeAlias = float | np.floating[Any]
_SYMBOLS = {"X": "m n", "y": "m", "omega": "n", "omega_direction": "n"}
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
    sizes, shape = _SYMBOLS[name].split(), array.shape
    if (len(sizes) == 1 and array.ndim == 2 and 1 in shape) or (not sizes and array.size == 1):
        array = array.reshape((-1,) * len(sizes))  # a column or a row serves as a vector
    lengths = {size: length for size, length in zip(sizes, array.shape, strict=False) if not size.isdigit()} | known
    if array.shape != tuple(int(size) if size.isdigit() else lengths.get(size) for size in sizes):
        kind = {0: "scalar", 1: "vector", 2: "matrix"}.get(len(sizes), "tensor")
        wanted = ", ".join(f"{size} = {known[size]}" if size in known else size for size in sizes)
        raise ValueError(f"{name} must be a {kind}{f'({wanted})' if sizes else ''}, but has shape {shape}")
    if 0 in shape:
        raise ValueError(f"{name} must not be empty, but has shape {shape}")
    known.update(lengths)
    return array


def _cast(name: str, array: Any, known: dict[str, Any]) -> Any:
    return array.astype(known["dtype"], copy=False) if array.ndim else known["dtype"](array)


def _computed(*results: Any) -> Any:
    """Dask's lazy results are worked out together, in one pass over the data."""
    if any(hasattr(result, "dask") for result in results):
        results = sys.modules["dask"].compute(*results)
    return results if len(results) > 1 else results[0]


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


def _fit_squares(flat: Flat, rate: float | None, max_steps: int) -> Fit:
    """Gradient descent, or with no rate Newton's method, whose later steps mend the rounding of the first."""
    if rate is not None and not rate > 0:
        raise ValueError(f"the rate must be positive, not {rate}")
    x, (value, gradient) = flat.x0, flat.value_and_grad(flat.x0)
    if not np.isfinite(value + gradient).all():
        raise FitError("the objective or its gradient is not finite at the starting point")
    history, reason = [value], f"the limit of {max_steps} steps was reached"
    for _ in range(max_steps):
        step = -rate * gradient if rate else _newton_step(flat, x, gradient)
        if rate and step @ flat.hessp(x, step) > -2 * step @ gradient:
            raise FitError(f"the objective diverges at rate {rate}: give a smaller rate, or none")
        value, next_gradient = flat.value_and_grad(x + step)
        if not value < history[-1]:
            reason = "no step helps, although the gradient is not small"
            rounding = abs(flat.value(x + 2e-15 * np.abs(x)) - history[-1]) + 1e-20 * abs(history[0])
            if -gradient @ _newton_step(flat, x, gradient) <= 1e-9 * abs(history[-1]) + rounding:
                reason = "the gradient is negligible"
            elif rate:
                reason = f"steps at rate {rate} no longer help, although this is no optimum"
            break
        x, gradient = x + step, next_gradient
        history.append(value)
    result = Fit(flat.unpack(x), [flat.sign * value for value in history], reason, reason.endswith("negligible"))
    result.gradient_norm = float(np.linalg.norm(gradient))
    return result


def _newton_step(flat: Flat, x: Array, gradient: Array) -> Array:
    """By conjugate gradients. Measuring the curvature along each direction keeps the digits that a Hessian loses."""
    random, scale = np.random.default_rng(0), np.ones(len(x))
    for _ in range(8):  # Ruiz's method finds units in which the Hessian's rows are alike within a factor of 9
        rows = np.linalg.norm([scale * flat.hessp(x, scale * z) for z in random.normal(size=(6, len(x)))], axis=0)
        scale /= 3 ** np.trunc(np.emath.logn(9, np.where(rows > 0, rows / (np.median(rows) or 1), 1)))
    noise = [flat.value_and_grad(x + 1e-15 * z * x)[1] - gradient for z in random.normal(size=(4, len(x)))]
    directions, products = np.zeros((2, min(len(x), 2 + 2_000_000 // len(x)), len(x)))
    step, residual = np.zeros(len(x)), -gradient
    for k in range(min(len(x), 1000)):
        direction = scale**2 * residual
        for _ in range(2):  # the second pass removes the rounding of the first
            direction -= (products[:k] @ direction) @ directions[:k]
        product = flat.hessp(x, direction)
        slope, curvature = direction @ residual, direction @ product
        is_solved = np.linalg.norm(scale * residual) <= 1e-10 * np.linalg.norm(scale * gradient)
        is_flat = curvature <= 1e-26 * np.median(rows) * np.sum((direction / scale) ** 2)
        if is_solved or (is_flat and abs(slope) <= 30 * np.abs(noise @ direction).max()):
            break
        if not curvature > 0:
            raise FitError("the objective diverges: it falls without end along some direction")
        step, residual = step + slope / curvature * direction, residual - slope / curvature * product
        directions[k % len(directions)], products[k % len(directions)] = direction, product / curvature
    return step
