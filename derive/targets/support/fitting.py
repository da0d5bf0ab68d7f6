"""The objective over one flat vector, and `fit`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from derive.targets.support.arguments import _SYMBOLS
from derive.targets.support.binding import _Bound
from derive.targets.support.minimising import _AT_A_KINK, _AT_A_MINIMUM, _Search
from derive.targets.support.special import Array


class _Chart:
    """Free coordinates for a parameter, so that no step can take it out of its set.

    They are the entries that its structure leaves free; their logarithms if it is positive, or the entries of its
    Cholesky factor if it is positive definite. A tensor is a stack of such matrices.
    """

    def __init__(self, name: str, start: Any) -> None:
        words, self.shape = _SYMBOLS[name].properties.split(), np.shape(start)
        is_matrix = len(self.shape) >= 2
        self.rooted = is_matrix and "spd" in words and "diagonal" not in words
        self.logged = not self.rooted and ("positive" in words or "spd" in words)
        self.mirrored = is_matrix and "symmetric" in words and not self.rooted
        self.free = np.ones(self.shape, bool)
        if is_matrix and ({"lower", "diagonal"} & set(words) or self.rooted or self.mirrored):
            self.free = np.tril(self.free)
        if is_matrix and {"upper", "diagonal"} & set(words):
            self.free = np.triu(self.free)
        self.is_plain = not (self.rooted or self.logged)

    def coordinates(self, a: Any) -> Any:
        entries = np.asarray(np.linalg.cholesky(a) if self.rooted else a, float)[self.free]
        return np.log(entries) if self.logged else entries

    def exact(self, a: Any) -> Any:
        """In float64, without the asymmetry that float32 is allowed."""
        a = np.asarray(a, float)
        return (a + a.mT) / 2 if self.rooted or self.mirrored else a

    def filled(self, entries: Array) -> Any:
        a = np.zeros(self.shape)
        a[self.free] = entries
        return a + np.tril(a, -1).mT if self.mirrored else a

    def gathered(self, a: Any) -> Any:
        return np.asarray(a + np.tril(a.mT, -1) if self.mirrored else a)[self.free]

    def point(self, x: Array) -> Any:
        a = self.filled(np.exp(x) if self.logged else x)
        return a @ a.mT if self.rooted else a[()]

    def direction(self, x: Array, v: Array) -> Any:
        a = self.filled(np.exp(x) * v if self.logged else v)
        return a @ self.filled(x).mT + self.filled(x) @ a.mT if self.rooted else a[()]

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

    def __init__(self, value: _Bound, descent: _Bound, hvp: _Bound, sign: int, start: Sequence[Any]) -> None:
        self._value, self._descent, self._hvp, self.sign = value, descent, hvp, sign
        self.assumptions = descent.data.assumptions
        descent(*start)  # for its errors
        known = descent.known(*start)
        self._dtype, self.start = known["dtype"], [known[name] for name in descent.names]
        self._charts = [_Chart(name, known[name]) for name in descent.names]
        self._ends = np.cumsum([chart.free.sum() for chart in self._charts])[:-1]
        self.x0 = self.coordinates(self.packed(self.start))

    def in_float64(self) -> Flat:
        if self._dtype is np.float64:
            return self
        data = self._descent.data.in_float64()
        start = [chart.exact(array) for chart, array in zip(self._charts, self.start, strict=True)]
        return Flat(self._value.on(data), self._descent.on(data), self._hvp.on(data), self.sign, start)

    def broken(self, parameters: Any) -> list[str]:
        """The assumptions that do not hold for these parameters."""
        broken = []
        for text, count in self.assumptions.items():
            if count is None:
                raise FitError(f"fit cannot check `assume {text}`: give its derivative a name, and use that")
            if count(*self.listed(parameters)):
                broken.append(text)
        return broken

    def _parts(self, *vectors: Array) -> list[tuple[Any, ...]]:
        return list(zip(self._charts, *(np.split(vector, self._ends) for vector in vectors), strict=True))

    def listed(self, arrays: Any) -> Any:
        return arrays if len(self._charts) > 1 else [arrays]

    def packed(self, arrays: Sequence[Any]) -> Any:
        typed = [np.asarray(array, self._dtype)[()] for array in arrays]
        return tuple(typed) if len(typed) > 1 else typed[0]

    def coordinates(self, parameters: Any) -> Any:
        pairs = zip(self._charts, self.listed(parameters), strict=True)
        return np.concatenate([chart.coordinates(array) for chart, array in pairs])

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
        if not all(chart.is_plain for chart in self._charts):
            gradients = self.listed(self._descent(*parameters)[1])
            result = [r + chart.bend(p, g, d) for r, (chart, p, d), g in zip(result, parts, gradients, strict=True)]
        return self.sign * np.concatenate(result, dtype=float)

    def curvature(self, x: Array, v: Array) -> Any:
        """`hessp`, or a difference of gradients if that needs a derivative that was not given."""
        if all(self._hvp.given.get(name, 0) is not None for name in self._hvp.wanted):
            return self.hessp(x, v)
        length = 1e-6 * (1 + np.abs(x).max()) / np.abs(v).max()
        return (self.value_and_grad(x + length * v)[1] - self.value_and_grad(x - length * v)[1]) / (2 * length)


def _hessian(hvp: _Bound, parameters: Sequence[Any]) -> Array:
    """One product for each entry of each parameter."""
    known = hvp.known(*parameters, *parameters)
    arrays = [known[name] for name in hvp.names[: len(parameters)]]
    ends = np.cumsum([array.size for array in arrays])
    rows = []
    for unit in np.eye(ends[-1], dtype=known["dtype"]):
        directions = [part.reshape(array.shape) for part, array in zip(np.split(unit, ends[:-1]), arrays, strict=True)]
        products = hvp(*arrays, *directions)
        rows.append(np.concatenate([np.ravel(product) for product in (products if len(arrays) > 1 else [products])]))
    hessian: Array = (np.array(rows) + np.transpose(rows)) / 2
    return hessian


class _Outcome(NamedTuple):
    parameters: Any
    history: list[float]
    reason: str
    converged: bool


class Fit(_Outcome):
    """The parameter or a tuple of them, the objective's value at the start and after each step, and why it stopped.

    `gradient_norm` is the length of the gradient there, less the part that constraints hold back.
    """

    gradient_norm: float

    def __reduce__(self) -> Any:
        """As a namespace, which can be loaded where this module cannot be imported."""
        return SimpleNamespace, (), self._asdict() | vars(self)


def _fit_result(outcome: _Outcome, gradients: Sequence[Any]) -> Fit:
    result = Fit(*outcome)
    result.gradient_norm = math.hypot(*(float(np.linalg.norm(gradient)) for gradient in gradients))
    return result


class FitError(ArithmeticError):
    """The objective diverged or was not a number, or its optimum breaks an assumption."""


def _fit(flat: Flat, rate: float | None, max_steps: int) -> Fit:
    if rate is not None and not rate > 0:
        raise ValueError(f"the rate must be positive, not {rate}")
    flat = flat.in_float64()
    start = flat.packed(flat.start)
    if flat.at(start)[0] == math.inf:
        raise FitError("the objective or its gradient is not finite at the starting point")
    with np.errstate(all="ignore"):
        # First, without a step across an assumption's boundary, beyond which the objective may mean nothing.
        if rate is None and flat.assumptions and not flat.broken(start):
            result = _searched(flat, max_steps, stays_inside=True)
            if result.reason == _AT_A_MINIMUM:
                return _fit_result(result, flat.at(result.parameters)[1])
        result = _searched(flat, max_steps) if rate is None else _descended(flat, rate, max_steps)
        if not (broken := flat.broken(result.parameters)):
            return _fit_result(result, flat.at(result.parameters)[1])
    raise FitError(f"the search ends where `assume {broken[0]}` does not hold, and fit does not follow such a boundary")


def _searched(flat: Flat, max_steps: int, stays_inside: bool = False) -> _Outcome:
    def inside(x: Array) -> tuple[float, Array]:
        value, gradient = flat.value_and_grad(x)
        if value < math.inf and flat.broken(flat.unpack(x)):
            return math.inf, np.zeros_like(x)
        return value, gradient

    search = _Search(inside if stays_inside else flat.value_and_grad, flat.curvature, flat.x0)
    steps = ((point.value, flat.unpack(point.x)) for point in search.steps())
    result = _followed(flat, steps, max_steps)
    if not search.reason:
        return result
    return result._replace(reason=search.reason, converged=search.reason in (_AT_A_MINIMUM, _AT_A_KINK))


def _descended(flat: Flat, rate: float, max_steps: int) -> _Outcome:
    """Gradient descent. It has converged if the search cannot do noticeably better from where it ends."""
    result = _followed(flat, _fixed_steps(flat, rate), max_steps)
    if len(result.history) > max_steps:
        return result
    first, last = flat.sign * result.history[0], flat.sign * result.history[-1]
    noticeable = max(1e-9 * abs(last), 1e-20 * min(abs(first), 1))
    search = _Search(flat.value_and_grad, flat.curvature, flat.coordinates(result.parameters))
    is_beaten = any(point.value < last - noticeable for point in islice(search.steps(), max_steps))
    if is_beaten or search.reason not in (_AT_A_MINIMUM, _AT_A_KINK):
        return result._replace(reason=f"steps at rate {rate} no longer help, although this is no optimum")
    return result._replace(reason=search.reason, converged=True)


def _followed(flat: Flat, steps: Iterator[tuple[float, Any]], max_steps: int) -> _Outcome:
    """Where the steps lead, as an outcome that has not converged."""
    parameters = flat.packed(flat.start)
    history = [flat.at(parameters)[0]]
    farthest = 1e30 * (1 + _largest(flat.start))
    for value, parameters in islice(steps, max_steps):
        history.append(value)
        if value < -1e30 * (1 + abs(history[0])) or _largest(flat.listed(parameters)) > farthest:
            raise FitError(f"the objective diverges: it is {flat.sign * value:.3g} after {len(history) - 1} steps")
    history = [flat.sign * value for value in history]
    return _Outcome(parameters, history, f"the limit of {max_steps} steps was reached", False)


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
