"""Constraints in one form, whether they were typed or come with a parameter's declaration."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from derive import ops
from derive.core.expr import Compare, Expr, Subs, Symbol, eye
from derive.core.problem import Objective, Problem, Statement
from derive.core.structure import Structure
from derive.core.walk import rewrite_all


def relaxed(problem: Problem) -> Problem:
    """The problem with each simplex or orthogonal parameter free to vary, and held by constraints instead.

    Claims are still about the symbols as they were declared.
    """
    objective = problem.objective
    tied = [parameter for parameter in objective.parameters if parameter.structure.constraints] if objective else []
    if not objective or not tied:
        return problem
    free = {symbol: replace(symbol, structure=symbol.structure & ~symbol.structure.constraints) for symbol in tied}

    def freed(node: Expr) -> Expr:
        if isinstance(node, Subs):
            return replace(node, symbol=free.get(node.symbol, node.symbol))
        return free.get(node, node) if isinstance(node, Symbol) else node

    formulas = [statement for statement in problem.statements if isinstance(statement, Expr)]
    new = rewrite_all([*formulas, *objective.constraints], freed, enter=True)
    declared = [constraint for symbol in tied for constraint in _declared(free[symbol], symbol.structure)]
    typed = [cast(Compare, new[constraint]) for constraint in objective.constraints]

    def renewed(statement: Statement) -> Statement:
        if isinstance(statement, Objective):
            parameters = tuple(free.get(parameter, parameter) for parameter in statement.parameters)
            constraints = tuple(dict.fromkeys([*declared, *typed]))
            return replace(statement, loss=new[statement.loss], parameters=parameters, constraints=constraints)  # type: ignore[arg-type]
        return cast(Statement, new[statement]) if isinstance(statement, Expr) else statement

    return replace(problem, statements=tuple(map(renewed, problem.statements)))


def _declared(parameter: Symbol, structure: Structure) -> Iterator[Compare]:
    if Structure.ORTHOGONAL in structure:
        yield Compare("==", parameter.T @ parameter, eye(parameter.shape[-1]))
    if Structure.SIMPLEX in structure:
        last_axis = len(parameter.shape) - 1 if len(parameter.axes) > 1 else None
        yield Compare("==", ops.sum_(parameter, axis=last_axis), ops.UNIT)
        if Structure.POSITIVE not in structure:
            yield Compare(">=", parameter, ops.ZERO)


def residual(constraint: Compare) -> Expr:
    """What is 0 where an equality holds, and is not negative where an inequality does."""
    larger, smaller = reversed(constraint.children) if constraint.relation == "<=" else constraint.children
    if smaller is ops.ZERO:
        return larger
    return -smaller if larger is ops.ZERO else larger - smaller
