"""`fit` under constraints: SciPy's solvers in well-scaled units, judged by the Karush-Kuhn-Tucker conditions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from derive.targets.support.charts import ChartedFlat
from derive.targets.support.fitting import _Assumptions
from derive.targets.support.flat import Fit, FitError, _raveled
from derive.targets.support.minimising import _Search
from derive.targets.support.special import Array

_AT_A_KKT_POINT = "the constraints hold, and the gradient along them is negligible"
_MOST_ROUNDS = 20


class _Constraint(NamedTuple):
    """The residual is 0 for the kind "eq", and not negative for "ineq" or "bound". Its slope is along a direction."""

    text: str
    kind: str
    residual: Callable[..., Any]
    slope: Callable[..., Any]


class ConstrainedFlat(ChartedFlat):
    """A `Flat` with the `bounds` and `constraints` that `scipy.optimize.minimize` takes."""

    def __init__(
        self,
        objective: Any,
        sign: int,
        start: dict[str, Any],
        assumptions: _Assumptions,
        structures: Sequence[str],
        rules: Sequence[_Constraint],
    ) -> None:
        super().__init__(objective, sign, start, assumptions, structures)
        self.rules = rules
        self.lower, self.upper = np.full(len(self.x0), -math.inf), np.full(len(self.x0), math.inf)
        for rule in rules:
            if rule.kind == "bound":
                self._tighten(rule)
        self.bounds = list(zip(self.lower, self.upper, strict=True))
        self.constraints = [
            {"type": kind, "fun": partial(self.residuals, kind), "jac": partial(self.jacobian, kind)}
            for kind in ("eq", "ineq")
            if any(rule.kind == kind for rule in rules)
        ]

    def _tighten(self, bound: _Constraint) -> None:
        """Each residual of a bound is x[i] - lower or upper - x[i], so its slope along 1, 2, 3, ... tells which."""
        numbers = self._slopes([bound], self.x0, np.arange(1.0, len(self.x0) + 1)).astype(int)
        at_zero = [0 * array if chart.is_plain else array for chart, array in zip(self.charts, self.start, strict=True)]
        offsets = np.ravel(bound.residual(*at_zero))
        np.maximum.at(self.lower, numbers[numbers > 0] - 1, 0 - offsets[numbers > 0])
        np.minimum.at(self.upper, -numbers[numbers < 0] - 1, offsets[numbers < 0])

    def off_the_edge(self, x: Array, margin: Any) -> Array:
        """The point, moved in from its bounds if the objective is not defined on them, as p * log(p) is not at 0."""
        is_on_a_bound = ((x <= self.lower) | (x >= self.upper)).any()
        if not is_on_a_bound or self.value_and_grad(x)[0] < math.inf:
            return x
        margin = np.minimum(margin, (self.upper - self.lower) / 2)
        return np.clip(x, self.lower + margin, self.upper - margin)

    def residuals(self, kind: str, x: Array) -> Array:
        parameters = self.arrays(x)
        return _raveled([[], *(rule.residual(*parameters) for rule in self.rules if rule.kind == kind)])

    def jacobian(self, kind: str, x: Array) -> Array:
        rules = [rule for rule in self.rules if rule.kind == kind]
        if not rules:
            return np.zeros((0, len(x)))
        return np.transpose([self._slopes(rules, x, direction) for direction in np.eye(len(x))])

    def _slopes(self, rules: Sequence[_Constraint], x: Array, direction: Array) -> Array:
        parameters = self.arrays(x)
        directions = [chart.direction(part, along) for chart, part, along in self.parts(x, direction)]
        return _raveled([rule.slope(*parameters, *directions) for rule in rules])


class _Round:
    """The problem near one point, in units in which the curvatures and the normals of the constraints are near 1."""

    def __init__(self, flat: ConstrainedFlat, x: Array) -> None:
        self.flat, self.x = flat, x
        search = _Search(flat.value_and_grad, flat.curvature, x)
        search.rescale()
        _, self.value, gradient = search.point
        self.unit = max(abs(self.value), float(np.sum((search.scale * gradient) ** 2))) or 1.0
        self.rounding = float(np.sum((1e-14 * x / search.scale) ** 2))  # a gain that the last digits of x would undo
        self.scale = search.scale * math.sqrt(self.unit)
        jacobians = {kind: flat.jacobian(kind, x) for kind in ("eq", "ineq")}
        self._measure(jacobians)
        if (reach := self._farthest()) > 1:  # a unit step should reach the constraints
            self.scale, self.unit = self.scale * reach, self.unit * reach**2
            self._measure(jacobians)
        self.gradient = self.scale * gradient / self.unit

    def _measure(self, jacobians: dict[str, Array]) -> None:
        """The unit normal of each constraint, and the distance to it."""
        self.lengths, self.normals, self.distances = {}, {}, {}
        for kind, jacobian in jacobians.items():
            residuals = self.flat.residuals(kind, self.x)
            lengths = np.linalg.norm(jacobian * self.scale, axis=1)
            lengths = np.where(lengths > 0, lengths, np.where(residuals, np.abs(residuals), 1))
            self.lengths[kind], self.distances[kind] = lengths, residuals / lengths
            self.normals[kind] = jacobian * self.scale / lengths[:, None]

    def _farthest(self) -> float:
        return float(np.r_[0, np.abs(self.distances["eq"]), -self.distances["ineq"]].max())

    @property
    def is_feasible(self) -> bool:
        return bool(self._farthest() <= 1e-9 * (np.linalg.norm(self.x / self.scale) + 1e-3))

    def is_stationary(self, tolerance: float) -> bool:
        """Whether a Newton step along the constraints would gain less than this share of the value."""
        return bool(np.sum(self.slope() ** 2) <= max(tolerance, self.rounding / self.unit))

    def nudged(self) -> _Round:
        step = 1e-2 * np.random.default_rng(0).normal(size=len(self.x))
        return _Round(self.flat, self._point(step * np.minimum(1, np.linalg.norm(self.x / self.scale) or 1)))

    def slope(self) -> Array:
        """What is left of the gradient when the constraints that are met with equality have taken their share."""
        from scipy.optimize import lsq_linear

        flat = self.flat
        at_lower, at_upper = (np.abs(self.x - end) <= 1e-9 * self.scale for end in (flat.lower, flat.upper))
        is_active = self.distances["ineq"] <= 1e-9
        both_ways, one_way = self.normals["eq"], self.normals["ineq"]
        if not flat.constraints:
            is_blocked = np.where(self.gradient > 0, at_lower, at_upper)
            return np.where(is_blocked, 0, self.gradient)
        axes = np.eye(len(self.x))
        normals = np.vstack([both_ways, one_way[is_active], axes[at_lower], -axes[at_upper]])
        if not len(normals):
            return self.gradient
        least = np.where(np.arange(len(normals)) < len(both_ways), -math.inf, 0)
        left: Array = -lsq_linear(normals.T, self.gradient, (least, math.inf), "bvls", tol=1e-14).fun
        return left

    def _independent_equalities(self) -> Array:
        """SLSQP fails on equalities that repeat each other, as those above and below the diagonal of Q.T @ Q do."""
        from scipy.linalg import qr

        triangle, order = qr(self.normals["eq"].T, mode="r", pivoting=True)
        independent: Array = order[: np.count_nonzero(np.abs(np.diag(triangle)) > 1e-10)]
        return independent

    def _constraint(self, kind: str) -> dict[str, Any]:
        rows = self._independent_equalities() if kind == "eq" else slice(None)
        lengths = self.lengths[kind]
        return {
            "type": kind,
            "fun": lambda y: (self.flat.residuals(kind, self._point(y)) / lengths)[rows],
            "jac": lambda y: (self.flat.jacobian(kind, self._point(y)) * self.scale / lengths[:, None])[rows],
        }

    def _point(self, y: Array) -> Array:
        flat = self.flat
        x = np.clip(self.x + self.scale * y, flat.lower, flat.upper)
        for limit in (flat.lower, flat.upper):  # the change of units rounds
            x = np.where(np.abs(x - limit) <= 1e-14 * self.scale, limit, x)
        return flat.off_the_edge(x, 1e-14 * self.scale)

    def _objective(self, y: Array) -> tuple[float, Array]:
        value, gradient = self.flat.value_and_grad(self._point(y))
        return min((value - self.value) / self.unit, 1e30), self.scale * gradient / self.unit

    def steps(self, most: int) -> list[Array]:
        from scipy.optimize import Bounds, minimize

        flat, points = self.flat, []
        constraints = [self._constraint(constraint["type"]) for constraint in flat.constraints]  # type: ignore[arg-type]
        end = minimize(
            self._objective,
            np.zeros_like(self.x),
            jac=True,
            method="SLSQP" if constraints else "L-BFGS-B",
            bounds=Bounds((flat.lower - self.x) / self.scale, (flat.upper - self.x) / self.scale),
            constraints=constraints,
            tol=1e-15,
            callback=lambda y: points.append(self._point(y)),
            options={"maxiter": min(most, 200 + 10 * len(self.x))},
        )
        return [*points[: most - 1], self._point(end.x)]


def _rounds(here: _Round, history: list[float], max_steps: int) -> tuple[_Round, str]:
    """Solves again in new units until a round ends at a stationary point. The values are added to `history`."""
    flat = here.flat
    for _ in range(_MOST_ROUNDS):
        if len(history) > max_steps:
            return here, f"the limit of {max_steps} steps was reached"
        x = here.x
        for point in here.steps(max_steps + 1 - len(history)):
            if (value := flat.value_and_grad(point)[0]) < math.inf:
                x = point
                history.append(value)
        if history[-1] < -1e30 * (1 + abs(history[0])) or np.abs(x).max() > 1e30 * (1 + np.abs(flat.x0).max()):
            raise FitError(f"the objective diverges: it is {flat.sign * history[-1]:.3g}")
        is_stalled = np.linalg.norm((x - here.x) / here.scale) <= 1e-12
        here = _Round(flat, x)
        if here.is_feasible and here.is_stationary(1e-12 if is_stalled else 1e-15):
            return here, _AT_A_KKT_POINT
        if is_stalled:  # a constraint may have no normal here, as u @ u == 1 has none at 0
            moved = here.nudged()
            if moved.value == math.inf or here.is_feasible:
                break
            here = moved
    return here, "no step helps, although the gradient is not small"


def _fit_constrained(flat: ConstrainedFlat, max_steps: int) -> Fit:
    if (flat.lower > flat.upper).any():
        raise FitError("no point meets the constraints: a lower bound is above an upper one")
    start = np.clip(flat.x0, flat.lower, flat.upper)
    start = flat.off_the_edge(start, 1e-3 * (np.abs(start).max() or 1))
    history = [flat.value_and_grad(start)[0]]
    if history[0] == math.inf:
        raise FitError("the objective or its gradient is not finite at the starting point")
    with np.errstate(all="ignore"):
        end, reason = _rounds(_Round(flat, start), history, max_steps)
        # A saddle meets the conditions too, as every eigenvector does, but a search from beside it leaves it.
        if end.is_feasible and (beside := end.nudged()).value < math.inf:
            longer = list(history)
            other, its_reason = _rounds(beside, longer, max_steps)
            is_better = other.value < end.value - 1e-7 * end.unit or its_reason == _AT_A_KKT_POINT != reason
            if other.is_feasible and is_better:
                end, reason, history = other, its_reason, longer
        if not end.is_feasible:
            texts = ", ".join(rule.text for rule in flat.rules)
            raise FitError(f"no point was found that meets the constraints ({texts}): {reason}")
        slope = end.slope() * end.unit / end.scale
    if broken := flat.broken(end.x):
        raise FitError(f"the search ends where `assume {broken}` does not hold: make that a constraint")
    history = [flat.sign * value for value in history]
    result = Fit(flat.unpack(end.x), history, reason, reason == _AT_A_KKT_POINT)
    result.gradient_norm = float(np.linalg.norm(slope))
    return result
