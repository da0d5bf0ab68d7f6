"""`fit` for a weighted sum of squares of linear functions, whose Hessian is the same everywhere."""

from __future__ import annotations

import numpy as np

from derive.targets.support.flat import Fit, FitError, Flat
from derive.targets.support.special import Array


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
