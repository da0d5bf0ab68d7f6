"""What a module has to compute: the derived formulas, with no derivative or `subs` left in them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from derive.core.expr import Compare, Expr, Named, Symbol
from derive.core.problem import Objective, Problem


@dataclass(frozen=True)
class Constraint:
    """The `residual` is 0 where an equality holds, and not negative where an inequality does."""

    written: Compare
    residual: Named
    slope: Expr  # of the residual, along all the directions


@dataclass(frozen=True)
class Optimisation:
    """The objective with, for each parameter, its gradient and its part of the Hessian times all the directions."""

    objective: Objective
    gradients: tuple[Named, ...]
    directions: tuple[Symbol, ...]
    curvatures: tuple[Expr, ...]
    constraints: tuple[Constraint, ...] = ()


@dataclass(frozen=True)
class Layer:
    """A function with its backward pass: for each real input, the gradient of sum(weights * value).

    It is derived apart from the module's other formulas, as `answers`, so its helpers' names are its own.
    """

    value: Named
    inputs: tuple[Symbol, ...]
    weights: Symbol
    gradients: Mapping[Symbol, Named]
    answers: Answers


@dataclass(frozen=True)
class Answers:
    """Among all the definitions that these formulas reach, one name means one node.

    A definition keeps its author's name but may be restated: in matrix form, where it has one, and in terms of
    helper definitions. `outputs` become the module's functions.
    """

    problem: Problem
    outputs: tuple[Named, ...]
    optimisation: Optimisation | None
    layers: tuple[Layer, ...] = ()  # only for a target whose library differentiates
