# Written by derive from its catalog, which replaces this file only while it is unedited (digest 63062c0e974a1e2d).
"""A two-layer network

Symbols:
    X: matrix(N, d); Y: matrix(N, K); W1: matrix(d, h); b1: vector(h); W2: matrix(h, K); b2: vector(K)

Formulas:
    Z = X @ W1 + b1
    A = tanh(Z)
    Y_hat = A @ W2 + b2
    L = norm(Y_hat - Y)**2 / (2 * N)
    Delta_Y_hat = (Y_hat - Y) / N
    grad_W2 = A.T @ Delta_Y_hat
    grad_b2 = sum(Delta_Y_hat, axis=0)
    Delta_Z = (Delta_Y_hat @ W2.T) * (1 - A**2)
    grad_W1 = X.T @ Delta_Z
    grad_b1 = sum(Delta_Z, axis=0)
"""

from __future__ import annotations

import math
import sys
from collections import deque, namedtuple
from collections.abc import Callable, Generator, Iterator, Mapping
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray


def L(X: ArrayLike, Y: ArrayLike, W1: ArrayLike, b1: ArrayLike, W2: ArrayLike, b2: ArrayLike) -> Scalar:
    """L = norm(Y_hat - Y)**2 / (2 * N)

    Returns a scalar, from
        X: matrix(N, d); Y: matrix(N, K); W1: matrix(d, h); b1: vector(h); W2: matrix(h, K); b2: vector(K)
    """
    X, Y, W1, b1, W2, b2 = _checked(X=X, Y=Y, W1=W1, b1=b1, W2=W2, b2=b2)
    N = X.shape[0]
    Z = X @ W1 + b1
    A = np.tanh(Z)
    Y_hat = A @ W2 + b2
    Y_hat_minus_Y = Y_hat - Y
    return _computed(np.vdot(Y_hat_minus_Y, Y_hat_minus_Y) / (2 * N))


def value_and_grad(
    X: ArrayLike, Y: ArrayLike, W1: ArrayLike, b1: ArrayLike, W2: ArrayLike, b2: ArrayLike,
) -> tuple[Scalar, tuple[Array, Array, Array, Array]]:
    """The value of L, and its gradient in W2, b2, W1, b1."""
    X, Y, W1, b1, W2, b2 = _checked(X=X, Y=Y, W1=W1, b1=b1, W2=W2, b2=b2)
    N = X.shape[0]
    Z = X @ W1 + b1
    A = np.tanh(Z)
    Y_hat = A @ W2 + b2
    Y_hat_minus_Y = Y_hat - Y
    L = np.vdot(Y_hat_minus_Y, Y_hat_minus_Y) / (2 * N)
    Delta_Y_hat = Y_hat_minus_Y / N
    t1 = 1 - A**2
    grad_W2 = A.T @ Delta_Y_hat
    grad_b2 = Delta_Y_hat.sum(axis=0)
    Delta_Z = (Delta_Y_hat @ W2.T) * t1
    grad_W1 = X.T @ Delta_Z
    grad_b1 = Delta_Z.sum(axis=0)
    return _computed(L, (grad_W2, grad_b2, grad_W1, grad_b1))


class Objective:
    """L as a function of W2, b2, W1, b1. Make a new Objective if the data changes."""

    def __init__(self, X: ArrayLike, Y: ArrayLike) -> None:
        self._known = {}
        self._data = _checked(self._known, X=X, Y=Y)

    def value(self, W2: ArrayLike, b2: ArrayLike, W1: ArrayLike, b1: ArrayLike) -> Scalar:
        X, Y = self._data
        W2, b2, W1, b1 = _checked(dict(self._known), W2=W2, b2=b2, W1=W1, b1=b1)
        return L(X, Y, W1, b1, W2, b2)

    def value_and_grad(
        self, W2: ArrayLike, b2: ArrayLike, W1: ArrayLike, b1: ArrayLike,
    ) -> tuple[Scalar, tuple[Array, Array, Array, Array]]:
        X, Y = self._data
        W2, b2, W1, b1 = _checked(dict(self._known), W2=W2, b2=b2, W1=W1, b1=b1)
        return value_and_grad(X, Y, W1, b1, W2, b2)

    def hvp(
        self, W2: ArrayLike, b2: ArrayLike, W1: ArrayLike, b1: ArrayLike, W2_direction: ArrayLike,
        b2_direction: ArrayLike, W1_direction: ArrayLike, b1_direction: ArrayLike,
    ) -> tuple[Array, Array, Array, Array]:
        X, Y = self._data
        W2, b2, W1, b1, W2_direction, b2_direction, W1_direction, b1_direction = _checked(
            dict(self._known), W2=W2, b2=b2, W1=W1, b1=b1, W2_direction=W2_direction, b2_direction=b2_direction,
            W1_direction=W1_direction, b1_direction=b1_direction,
        )
        N = X.shape[0]
        Z = X @ W1 + b1
        A = np.tanh(Z)
        Y_hat = A @ W2 + b2
        Y_hat_minus_Y = Y_hat - Y
        Delta_Y_hat = Y_hat_minus_Y / N
        t1 = 1 - A**2
        Z_change = X @ W1_direction + b1_direction
        A_change = t1 * Z_change
        Y_hat_change = A_change @ W2 + A @ W2_direction + b2_direction
        Delta_Y_hat_change = Y_hat_change / N
        grad_W2_change = A_change.T @ Delta_Y_hat + A.T @ Delta_Y_hat_change
        grad_b2_change = Delta_Y_hat_change.sum(axis=0)
        t2 = (Delta_Y_hat_change @ W2.T + Delta_Y_hat @ W2_direction.T) * t1
        Delta_Z_change = t2 - 2 * (((Delta_Y_hat @ W2.T) * A) * A_change)
        grad_W1_change = X.T @ Delta_Z_change
        grad_b1_change = Delta_Z_change.sum(axis=0)
        return _computed(grad_W2_change, grad_b2_change, grad_W1_change, grad_b1_change)

    def hessian(self, W2: ArrayLike, b2: ArrayLike, W1: ArrayLike, b1: ArrayLike) -> Array:
        """The Hessian over all the parameters, with their entries in order, each array's row by row."""
        flat = Flat(self, 1, {"W2": W2, "b2": b2, "W1": W1, "b1": b1})
        return np.array([flat.hessp(flat.x0, unit) for unit in np.eye(len(flat.x0))], self._known["dtype"])

    def flat(self, W2: ArrayLike, b2: ArrayLike, W1: ArrayLike, b1: ArrayLike) -> SafeFlat:
        return SafeFlat(self, 1, {"W2": W2, "b2": b2, "W1": W1, "b1": b1}, {})

    def fit(
        self, W2: ArrayLike, b2: ArrayLike, W1: ArrayLike, b1: ArrayLike, *, rate: float | None = None,
        max_steps: int = 10_000,
    ) -> Fit:
        """Minimises L from here, in float64. With a `rate`, each step is that multiple of the gradient."""
        wide = Objective(*(array.astype(float, copy=False) for array in self._data))
        return _fit(wide.flat(W2, b2, W1, b1), rate, max_steps)


# Support
Array: TypeAlias = NDArray[Any]
Scalar: TypeAlias = float | np.floating[Any]
_SYMBOLS = {
    "X": "N d", "Y": "N K", "W1": "d h", "b1": "h", "W2": "h K", "b2": "K", "W2_direction": "h K",
    "b2_direction": "K", "W1_direction": "d h", "b1_direction": "h",
}
_SPARSE = ["X"]
_LAZY = ["X", "Y"]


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


class _NotGiven(TypeError):
    """An optional argument of the Objective is needed."""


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
