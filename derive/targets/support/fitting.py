"""`fit`, for any objective without constraints."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Mapping
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from derive.targets.support.arguments import _NotGiven
from derive.targets.support.flat import Fit, FitError, Flat, _raveled
from derive.targets.support.minimising import _AT_A_KINK, _AT_A_MINIMUM, _Point, _Search
from derive.targets.support.special import Array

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


def _fit_within_assumptions(flat: SafeFlat, rate: float | None, max_steps: int) -> Fit:
    """At first no step crosses an assumption's boundary, beyond which the objective may mean nothing."""

    def inside(x: Array) -> tuple[float, Array]:
        value, gradient = flat.value_and_grad(x)
        return (math.inf, np.zeros_like(x)) if value < math.inf and flat.broken(x) else (value, gradient)

    if rate is None and not flat.broken(flat.x0):
        _, result = _followed(flat, _Search(inside, flat.curvature, flat.x0).steps(), max_steps)
        if result.reason == _AT_A_MINIMUM:
            return result
    return _fit(flat, rate, max_steps)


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
