"""The stages of deriving, in order: solve, present the answers, tell the way to them, find the stationary points."""

from __future__ import annotations

from collections.abc import Sequence

from derive.calculus.answers import answers, holds_derivative, outputs
from derive.calculus.calculator import structure
from derive.calculus.derivation import Chain, Derivation, Layout, Result, Stationary, Step, Update
from derive.calculus.names import letters_for
from derive.calculus.present import present
from derive.calculus.restate import has_indices
from derive.calculus.script import chain_of
from derive.calculus.solver import Solver
from derive.calculus.stationary import stationary
from derive.calculus.tell import Teller
from derive.calculus.vec_form import vec_form
from derive.core.domain import conditions, kinks
from derive.core.expr import Derivative, Expr, Named, Symbol, grad
from derive.core.problem import Problem
from derive.core.walk import inputs, nodes
from derive.indices.entries import entry


def derive(problem: Problem, layout: Layout = "numerator") -> Derivation:
    """The problem's derivation. Its steps are not checked yet."""
    letters = letters_for(problem)
    gradients = _gradients(problem, letters.taken)
    asked = list(dict.fromkeys([*problem.definitions, *gradients.values()]))
    solver = Solver(asked, letters)
    questions = list(filter(holds_derivative, asked))
    shown = present([solver.restated[named] for named in questions], {named.name for named in asked}, solver.namer)
    teller = Teller(solver, layout)
    tops = [stretch.last.question.of for named in questions for stretch in solver.solutions[named].passes]
    preparation = tuple(passage for passage in teller.preparation(tops) if passage.chains)
    results = _Results(problem, solver, teller, shown)
    told = {written: results.of(written, answer) for written, answer in zip(questions, shown, strict=True)}
    ends = dict.fromkeys([*outputs(problem), *gradients.values()])
    return Derivation(
        problem,
        layout,
        preparation,
        tuple(told.values()),
        tuple(Update(parameter, told[named]) for parameter, named in gradients.items()),
        _stationary_points(problem, gradients, solver),
        answers(problem, solver, list(gradients.values())),
        tuple(Chain((Step("end_to_end", d, solver.restated[d]),)) for d in ends if d is not solver.restated[d]),
    )


def _gradients(problem: Problem, taken: set[str]) -> dict[Symbol, Named]:
    """For each parameter, the definition of its gradient: the author's if there is one."""
    if problem.objective is None:
        return {}
    defined = {named.body: named for named in reversed(problem.definitions)}
    found = {}
    for parameter in problem.objective.parameters:
        question, name = grad(problem.objective.loss, parameter), f"grad_{parameter.name}"
        while name in taken:
            name += "_"
        taken.add(name)
        found[parameter] = defined.get(question) or Named(name, question)
    return found


def _stationary_points(problem: Problem, gradients: dict[Symbol, Named], solver: Solver) -> tuple[Stationary, ...]:
    """One for each parameter, or none: solving for the last layer of a network says little."""
    found = []
    for parameter, named in gradients.items():
        if (point := stationary(parameter, solver.restated[named], solver, problem.assumptions)) is None:
            return ()
        found.append(point)
    return tuple(found)


class _Results:
    def __init__(self, problem: Problem, solver: Solver, teller: Teller, shown: Sequence[Named]) -> None:
        self._problem, self._solver, self._teller, self._shown = problem, solver, teller, set(shown)

    def _is_ours(self, named: Named) -> bool:
        return named in self._shown or named.name not in self._problem.names

    def of(self, written: Named, answer: Named) -> Result:
        solution, letters = self._solver.solutions[written], self._solver.letters
        question = solution.question
        asked = [node for node in nodes(written.body) if isinstance(node, Derivative)]
        by_components, in_matrix_form = self._teller.result(solution, answer)
        statement = chain_of(question, [("substitute", answer.body), *self._teller.written_out(answer.body)])
        indices = letters.pick_all(question.axes)
        entries = chain_of(entry(question, indices, letters), [("components", entry(answer.body, indices, letters))])
        return Result(
            written=written,
            answer=answer,
            helpers=tuple(
                n for n in nodes(answer.body, enter=self._is_ours) if isinstance(n, Named) and self._is_ours(n)
            ),
            dependencies=_dependencies(asked),
            by_components=by_components,
            in_matrix_form=in_matrix_form,
            statement=statement[0],
            components=entries[0] if indices and entries and not has_indices(answer.body) else None,
            vec_form=vec_form(question, answer.body, self._solver),
            conditions=conditions(*(d.of for d in asked), answer.body, assumptions=self._problem.assumptions),
            kinks=tuple(dict.fromkeys(kink for derivative in asked for kink in kinks(derivative))),
            projected=tuple({v: None for d in asked if isinstance(v := d.variable, Symbol) and structure(v)}),
        )


def _dependencies(derivatives: Sequence[Derivative]) -> tuple[tuple[Expr, Expr], ...]:
    edges: dict[tuple[Expr, Expr], None] = {}
    for derivative in derivatives:
        variable = derivative.variable
        for node in nodes(derivative.of, enter=lambda name: name is not variable and variable in name.variables):  # noqa: B023
            if isinstance(node, Named) and node is not variable and variable in node.variables:
                edges.update({(used, node): None for used in inputs(node.body) if variable in used.variables})
    return tuple(edges)
