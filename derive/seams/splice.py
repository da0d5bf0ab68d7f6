"""One set of answers out of two that were derived apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace as with_fields
from itertools import count
from typing import cast

from derive.core.answers import Answers, Optimisation
from derive.core.expr import Expr, Named
from derive.core.walk import definitions, nodes, rewrite_all
from derive.seams.differentiated import Formula, with_parts


def results(answers: Answers) -> list[Expr]:
    """Every formula that a module computes."""
    found: list[Expr] = list(answers.outputs)
    if optimisation := answers.optimisation:
        found += (optimisation.objective.loss, *optimisation.gradients, *optimisation.curvatures)
        found += (formula for c in optimisation.constraints for formula in (c.residual, c.slope))
    return found


def orders(answers: Answers, formula: Formula) -> list[int]:
    """How many derivatives deep each of the results is."""
    depth = {named.name: formula.depth[named] for named in formula.problem.definitions}
    found = [depth[output.name] for output in answers.outputs]
    if optimisation := answers.optimisation:
        loss, parameters = depth[optimisation.objective.loss.name], len(optimisation.gradients)
        found += [loss, *[loss + 1] * parameters, *[loss + 2] * parameters, *[0, 1] * len(optimisation.constraints)]
    return found


def counterparts(answers: Answers, others: Answers) -> list[Expr]:
    """The results of the others, in the places of those of the answers."""
    by_name = {named.name: named for named in others.outputs}
    return results(with_fields(others, outputs=tuple(by_name.get(o.name, o) for o in answers.outputs)))


def with_results(answers: Answers, chosen: Sequence[Expr], rule: Callable[[Expr], Expr] = lambda node: node) -> Answers:
    """The answers with these results, rewritten by the rule. Different definitions of one name get different names."""
    plain = rewrite_all(chosen, rule, enter=True)
    chosen = [plain[result] for result in chosen]
    new = _with_distinct_names(chosen, answers.problem.names)
    supply = (cast(Named, new[result]) for result in chosen)
    outputs = tuple(next(supply) for _ in answers.outputs)
    if (old := answers.optimisation) is None:
        return with_fields(answers, outputs=outputs)
    objective = with_fields(old.objective, loss=next(supply))
    gradients = tuple(next(supply) for _ in old.gradients)
    curvatures = tuple(next(supply) for _ in old.curvatures)
    constraints = tuple(with_fields(c, residual=next(supply), slope=next(supply)) for c in old.constraints)
    optimisation = Optimisation(objective, gradients, old.directions, curvatures, constraints)
    return with_fields(answers, outputs=outputs, optimisation=optimisation)


def _with_distinct_names(roots: Sequence[Expr], reserved: frozenset[str]) -> dict[Expr, Expr]:
    every = definitions(*roots)
    owners: dict[str, Named] = {}
    for named in (*(root for root in roots if isinstance(root, Named)), *every):
        owners.setdefault(named.name, named)
    taken = {*reserved, *owners}
    new: dict[Expr, Expr] = {}
    for node in nodes(*roots, enter=True):
        new[node] = with_parts(node, new)
        if isinstance(node, Named) and owners[node.name] is not node:
            name = next(name for k in count(2) if (name := f"{node.name}_{k}") not in taken)
            taken.add(name)
            new[node] = with_fields(cast(Named, new[node]), name=name)
    return new
