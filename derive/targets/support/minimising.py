"""The search for a minimum: quasi-Newton steps, which pass kinks, and Newton steps, which finish and judge."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from derive.targets.support.special import Array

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
