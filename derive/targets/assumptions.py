"""What `fit` keeps to: the assumptions about parameters, which it checks where it ends, and the constraints."""

from __future__ import annotations

from collections.abc import Sequence

from derive import ops
from derive.core.answers import Answers
from derive.core.expr import Compare, Derivative, Expr, Subs, Symbol
from derive.core.walk import definitions, nodes, replace


def breaches(answers: Answers) -> dict[Compare, Expr | None]:
    """For each assumption about a parameter, the number of entries that break it, or None if that needs deriving."""
    if not answers.optimisation:
        return {}
    parameters = answers.optimisation.objective.parameters
    derived = {named.name: named for named in definitions(*answers.outputs)}
    restated: dict[Expr, Expr] = {n: derived[n.name] for n in answers.problem.definitions if n.name in derived}
    found: dict[Compare, Expr | None] = {}
    for assumption in answers.problem.assumptions:
        if not assumption.variables.isdisjoint(parameters):
            holds = replace(assumption, restated)
            is_derived = not any(isinstance(node, Derivative | Subs) for node in nodes(holds, enter=True))
            found[assumption] = ops.sum_(1 - holds) if is_derived else None
    return found


def constraint_kind(constraint: Compare, parameters: Sequence[Symbol]) -> str:
    """As SciPy calls it. A "bound" compares the entries of a parameter without structure to data."""
    if constraint.relation == "==":
        return "eq"
    varying = [side for side in constraint.children if not side.variables.isdisjoint(parameters)]
    is_bound = len(varying) == 1 and isinstance(varying[0], Symbol) and not varying[0].structure
    return "bound" if is_bound else "ineq"
