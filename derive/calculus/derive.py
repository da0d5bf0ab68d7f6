"""The stages of deriving, in order: solve, shorten for display, tell, and find the stationary points."""

from __future__ import annotations

from derive.calculus.answers import answers, holds_derivative, outputs
from derive.calculus.derivation import Chain, Derivation, Layout, Result, Step, Update
from derive.calculus.script import chain_of
from derive.calculus.solver import Solver
from derive.core.domain import conditions, kinks
from derive.core.expr import Derivative, Named, grad
from derive.core.problem import Problem
from derive.core.walk import definitions, nodes
from derive.indices.entries import entry


def derive(problem: Problem, layout: Layout = "numerator") -> Derivation:
    """The problem's derivation. Its steps are not checked yet."""
    asked, gradients = list(problem.definitions), []
    for parameter in problem.objective.parameters if problem.objective else ():
        question = grad(problem.objective.loss, parameter)
        named = next((d for d in asked if d.body is question), None) or Named(f"grad_{parameter.name}", question)
        asked += [named] * (named not in asked)
        gradients.append(named)
    solver = Solver(problem, asked)
    results = {}
    for written in filter(holds_derivative, asked):
        answer = solver.restated[written]
        indices = solver.letters.pick_all(written.axes)
        helpers = tuple(d for d in definitions(answer.body) if d.name not in problem.names)
        components = chain_of(
            entry(written.body, indices, solver.letters), [("components", entry(answer.body, indices, solver.letters))]
        )
        results[written] = Result(
            written,
            answer,
            helpers,
            (),
            (),
            (),
            Chain((Step("chain_rule", written.body, answer.body),)),
            components[0] if indices else None,
            None,
            conditions(answer, assumptions=problem.assumptions),
            tuple(k for d in nodes(written.body) if isinstance(d, Derivative) for k in kinks(d)),
            (),
        )
    updates = tuple(Update(g.body.by, results[g]) for g in gradients)
    ends = tuple(Chain((Step("end_to_end", d, solver.restated[d]),)) for d in outputs(problem))
    return Derivation(
        problem, layout, (), tuple(results.values()), updates, (), answers(problem, solver, gradients), ends
    )
