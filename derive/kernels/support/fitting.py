"""The objective over one flat vector, and the gradient method."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from derive.kernels.support.arguments import _SYMBOLS, _Checked
from derive.kernels.support.special import Array


class _Chart:
    """Free coordinates for a parameter, so that no step can take it out of its set.

    They are the entries that its structure leaves free; their logarithms if it is positive, or the entries of its
    Cholesky factor if it is positive definite.
    """

    def __init__(self, name: str, start: Any) -> None:
        words, self.shape = _SYMBOLS[name].properties.split(), np.shape(start)
        is_matrix = len(self.shape) == 2
        self.rooted = is_matrix and "spd" in words and "diagonal" not in words
        self.logged = not self.rooted and ("positive" in words or "spd" in words)
        self.mirrored = is_matrix and "symmetric" in words and not self.rooted
        self.free = np.ones(self.shape, bool)
        if is_matrix and ({"lower", "diagonal"} & set(words) or self.rooted or self.mirrored):
            self.free = np.tril(self.free)
        if is_matrix and {"upper", "diagonal"} & set(words):
            self.free = np.triu(self.free)
        entries = np.asarray(np.linalg.cholesky(start) if self.rooted else start, float)[self.free]
        self.start = np.log(entries) if self.logged else entries

    def filled(self, entries: Array) -> Any:
        a = np.zeros(self.shape)
        a[self.free] = entries
        return a + np.tril(a, -1).T if self.mirrored else a

    def gathered(self, a: Any) -> Any:
        return np.asarray(a + np.tril(a.T, -1) if self.mirrored else a)[self.free]

    def point(self, x: Array) -> Any:
        a = self.filled(np.exp(x) if self.logged else x)
        return a @ a.T if self.rooted else a[()]

    def direction(self, x: Array, v: Array) -> Any:
        a = self.filled(np.exp(x) * v if self.logged else v)
        return a @ self.filled(x).T + self.filled(x) @ a.T if self.rooted else a[()]

    def gradient(self, x: Array, g: Any) -> Any:
        return self.gathered(2 * g @ self.filled(x) if self.rooted else g) * (np.exp(x) if self.logged else 1)

    def bend(self, x: Array, g: Any, v: Array) -> Any:
        """What the coordinates themselves add to the Hessian times v."""
        return self.gradient(v, g) if self.rooted else self.gradient(x, g) * v if self.logged else 0


class Flat:
    """A function to minimise, of one flat float64 vector: the objective, or its negative if that is to be maximised.

    result = scipy.optimize.minimize(flat.value_and_grad, flat.x0, jac=True, hessp=flat.hessp, method="Newton-CG")
    parameters = flat.unpack(result.x)
    """

    def __init__(
        self, value: _Checked[Any], descent: _Checked[Any], hvp: _Checked[Any], sign: int, start: Sequence[Any]
    ) -> None:
        self._value, self._descent, self._hvp, self.sign = value, descent, hvp, sign
        descent(*start)  # for its errors
        known = descent.known(*start)
        self._dtype, self.start = known["dtype"], [known[name] for name in descent.names]
        self._charts = [_Chart(name, known[name]) for name in descent.names]
        self._ends = np.cumsum([len(chart.start) for chart in self._charts])[:-1]
        self.x0 = np.concatenate([chart.start for chart in self._charts])

    def _parts(self, *vectors: Array) -> list[tuple[Any, ...]]:
        return list(zip(self._charts, *(np.split(vector, self._ends) for vector in vectors), strict=True))

    def listed(self, arrays: Any) -> Any:
        return arrays if len(self._charts) > 1 else [arrays]

    def packed(self, arrays: Sequence[Any]) -> Any:
        typed = [np.asarray(array, self._dtype)[()] for array in arrays]
        return tuple(typed) if len(typed) > 1 else typed[0]

    def unpack(self, x: Array) -> Any:
        """The parameter, or a tuple of the parameters."""
        return self.packed([chart.point(part) for chart, part in self._parts(x)])

    def at(self, parameters: Any) -> tuple[float, Any]:
        """The value to minimise and the objective's gradients: an infinite value where there is none."""
        try:
            with np.errstate(all="ignore"):
                value, gradients = self._descent(*self.listed(parameters))
        except ValueError:  # the shapes have passed, so a parameter has left its set by rounding or by a fixed step
            return math.inf, None
        gradients = self.listed(gradients)
        is_finite = value == value and all(np.isfinite(gradient).all() for gradient in gradients)
        return (self.sign * float(value), gradients) if is_finite else (math.inf, None)

    def value(self, x: Array) -> float:
        return self.sign * float(self._value(*self.listed(self.unpack(x))))

    def value_and_grad(self, x: Array) -> tuple[float, Array]:
        with np.errstate(over="ignore"):
            value, gradients = self.at(self.unpack(x))
        if gradients is None:
            return value, np.zeros_like(x)
        parts = [chart.gradient(part, g) for (chart, part), g in zip(self._parts(x), gradients, strict=True)]
        return value, self.sign * np.concatenate(parts, dtype=float)

    def hessp(self, x: Array, v: Array) -> Array:
        """The Hessian at x, times v."""
        parts, parameters = self._parts(x, v), self.listed(self.unpack(x))
        changes = self.listed(self._hvp(*parameters, *(chart.direction(p, d) for chart, p, d in parts)))
        result = [chart.gradient(p, change) for (chart, p, _), change in zip(parts, changes, strict=True)]
        if any(chart.rooted or chart.logged for chart in self._charts):
            gradients = self.listed(self._descent(*parameters)[1])
            result = [r + chart.bend(p, g, d) for r, (chart, p, d), g in zip(result, parts, gradients, strict=True)]
        return self.sign * np.concatenate(result, dtype=float)


class Fit(NamedTuple):
    """The parameter or a tuple of them, the objective's value at the start and after each step, and why it stopped."""

    parameters: Any
    history: list[float]
    reason: str
    converged: bool


class FitError(ArithmeticError):
    """The objective diverged, or was not a number."""


def _fit(flat: Flat, rate: float | None, max_steps: int) -> Fit:
    if rate is not None and not rate > 0:
        raise ValueError(f"the rate must be positive, not {rate}")
    parameters = flat.packed(flat.start)
    history = [flat.at(parameters)[0]]
    if not math.isfinite(history[0]):
        raise FitError("the objective or its gradient is not finite at the starting point")
    farthest = 1e30 * (1 + _largest(flat.start))
    steps = _found_steps(flat) if rate is None else _fixed_steps(flat, rate)
    with np.errstate(all="ignore"):
        while len(history) <= max_steps and (step := next(steps, None)):
            value, parameters = step
            history.append(value)
            if value < -1e30 * (1 + abs(history[0])) or _largest(flat.listed(parameters)) > farthest:
                raise FitError(f"the objective diverges: it is {flat.sign * value:.3g} after {len(history) - 1} steps")
    converged = len(history) <= max_steps
    reason = "the objective no longer improves" if converged else f"the limit of {max_steps} steps was reached"
    return Fit(parameters, [flat.sign * value for value in history], reason, converged)


def _largest(arrays: Sequence[Any]) -> float:
    return max(float(np.abs(array).max()) for array in arrays)


def _fixed_steps(flat: Flat, rate: float) -> Iterator[tuple[float, Any]]:
    """Steps up to the best one. At a kink the value may rise for a while and then fall again."""
    parameters = flat.packed(flat.start)
    first, gradients = flat.at(parameters)
    best, since = first, list[tuple[float, Any]]()
    while len(since) < 50:
        moved = [p - flat.sign * rate * g for p, g in zip(flat.listed(parameters), gradients, strict=True)]
        value, gradients = flat.at(parameters := flat.packed(moved))
        since.append((value, parameters))
        if value < best:
            yield from since
            best, since = value, []
        if value == math.inf:
            break
    rises = [value - best for value, _ in since]
    is_growing = rises == sorted(rises) and rises[-1] > 2 * rises[0]
    if rises[-1] == math.inf or ((is_growing or best == first) and rises[-1] > 1e-5 * (abs(first) + 1e-20)):
        raise FitError(f"the objective diverges at rate {rate}: give a smaller rate, or none")


def _found_steps(flat: Flat) -> Iterator[tuple[float, Any]]:
    """The gradient, turned by the curvature seen in the last steps (L-BFGS)."""
    x, reach, memory = flat.x0, 1.0, min(100, 10 + 5_000_000 // len(flat.x0))
    value, gradient = flat.value_and_grad(x)
    seen: list[tuple[Array, Array]] = []
    best, idle = value, 0
    while gradient.any() and idle < 200:
        step = _turned(gradient, seen) if seen else reach * gradient / np.abs(gradient).max()
        found = _searched(flat, x, value, gradient, step, 30 if seen else 200)
        if not found and seen:
            seen = []
            continue
        if not found and idle:
            return
        # On a kink the gradient need not lead down. A little way off it, the curvature shows what does.
        step, value, new_gradient = found or (1e-9 * step, *flat.value_and_grad(x - 1e-9 * step))
        change, reach = gradient - new_gradient, 4 * np.abs(step).max()
        seen = [*seen[-memory:], (step, change)] if step @ change > 1e-10 * (step @ gradient) else []
        x, gradient, idle = x - step, new_gradient, idle + 1
        if value < best:
            best, idle = value, 0
            yield value, flat.unpack(x)


def _searched(flat: Flat, x: Array, value: float, gradient: Array, step: Array, trials: int) -> Any:
    """A multiple of the step at which the value has fallen and the slope has eased, with that value and gradient."""
    slope, low, high, length, found = max(float(gradient @ step), 0.0), 0.0, math.inf, 1.0, None
    for _ in range(trials):
        new_value, new_gradient = flat.value_and_grad(moved := x - length * step)
        if new_value < value - 1e-4 * length * slope:
            low, found = length, (length * step, new_value, new_gradient)
        else:
            high = length
        is_lost_in_rounding = value - length * slope == value or (moved == x).all()
        if is_lost_in_rounding or (low == length and new_gradient @ step < slope / 2):
            break
        length = min(2 * length, (low + high) / 2)
    return found


def _turned(gradient: Array, seen: list[tuple[Array, Array]]) -> Any:
    weights = []
    for step, change in reversed(seen):
        weights.append(step @ gradient / (step @ change))
        gradient = gradient - weights[-1] * change
    step, change = seen[-1]
    direction = gradient * (step @ change) / (change @ change)
    for (step, change), weight in zip(seen, reversed(weights), strict=True):
        direction = direction + (weight - change @ direction / (step @ change)) * step
    return direction
