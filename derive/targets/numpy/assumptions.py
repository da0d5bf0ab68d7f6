"""The assumptions about parameters, as formulas with which `fit` checks where it ends."""

from __future__ import annotations

from derive import ops
from derive.core.answers import Answers
from derive.core.expr import Compare, Derivative, Expr, Subs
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
