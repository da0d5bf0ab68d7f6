"""The formulas that a generated module needs."""

from __future__ import annotations

from collections.abc import Sequence

from derive.calculus.calculator import project
from derive.calculus.differential import differential_of
from derive.calculus.solver import Solver
from derive.core import functions as fn
from derive.core.answers import Answers, Optimisation
from derive.core.expr import Derivative, Expr, Named, Symbol, zeros
from derive.core.problem import Objective, Problem
from derive.core.walk import definitions, inputs, nodes
from derive.indices.terms import slots


def holds_derivative(named: Named) -> bool:
    return any(isinstance(node, Derivative) for node in nodes(named.body))


def outputs(problem: Problem) -> list[Named]:
    """The definitions that become functions."""
    used = set(inputs(*(named.body for named in problem.definitions)))
    loss = problem.objective and problem.objective.loss
    return [named for named in problem.definitions if named is loss or holds_derivative(named) or named not in used]


def answers(problem: Problem, solver: Solver, gradients: Sequence[Named]) -> Answers:
    functions = tuple(solver.restated[named] for named in outputs(problem))
    if problem.objective is None:
        return Answers(problem, functions, None)
    objective = Objective(
        problem.objective.sense, solver.restated[problem.objective.loss], problem.objective.parameters
    )
    return Answers(problem, functions, _optimisation(objective, tuple(solver.restated[g] for g in gradients), solver))


def _optimisation(objective: Objective, gradients: tuple[Named, ...], solver: Solver) -> Optimisation:
    """Hessian-vector products are the differentials of the gradients. Nobody reads them, so they are not shortened."""
    algebra, directions = solver.algebra, []
    changes: dict[Expr, Expr] = {}
    for parameter in objective.parameters:
        directions.append(Symbol(solver.namer.reserve([f"{parameter.name}_direction"]), parameter.shape))
        changes[parameter] = algebra.lift(
            project(algebra.lower(directions[-1]), parameter, slots(parameter.shape)), parameter.shape
        )
    for named in definitions(*gradients):
        if (change := differential_of(named, changes)) not in (fn.ZERO, zeros(named.shape)):
            changes[named] = solver.namer.called([f"{named.name}_change"], change)
    return Optimisation(
        objective, gradients, tuple(directions), tuple(changes.get(g, zeros(g.shape)) for g in gradients)
    )
