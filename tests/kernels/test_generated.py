"""The committed modules, against finite differences of the problems as they are stated."""

from pathlib import Path

import pytest

from derive import catalog
from derive.core.expr import grad
from derive.readers.language.statements import read_problem
from tests import reference
from tests.kernels.tools import assert_close, call, imported

GENERATED = Path(__file__).parents[2] / "generated"
PROBLEMS = [read_problem(path.read_text(encoding="utf-8"), str(path)) for path in map(catalog.find, catalog.names())]
PROBLEMS = [problem for problem in PROBLEMS if problem.objective]


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.name)
@pytest.mark.parametrize("shape", ["different", "others", "ones"])
def test_gradients_and_curvatures(problem, shape):
    module = imported((GENERATED / problem.name / f"{problem.name}.py").read_text(encoding="utf-8"))
    loss, parameters = problem.objective.loss, problem.objective.parameters
    sizes, _ = reference.random_point(loss)
    others = {name: 2 * size if problem.assumptions else 7 - size for name, size in sizes.items()}  # n >= k stays so
    sizes = {"different": sizes, "others": others, "ones": dict.fromkeys(sizes, 1)}[shape]
    sizes, values = reference.random_point(loss, sizes=sizes)
    known = sizes | values | {f"{name}_": value for name, value in values.items()}
    want = (
        reference.evaluate(loss, sizes, values),
        *(reference.evaluate(grad(loss, p), sizes, values) for p in parameters),
    )
    objective = call(module.Objective, known)
    assert_close(call(module.value_and_grad, known), want, 1e-5)
    assert_close(call(objective.value_and_grad, known), want, 1e-5)
    flat = call(objective.flat, known)
    direction = 1 + flat.x0**2
    ahead, behind = (flat.value_and_grad(flat.x0 + step * direction)[1] for step in (1e-6, -1e-6))
    assert_close(flat.hessp(flat.x0, direction), (ahead - behind) / 2e-6, 1e-5)
