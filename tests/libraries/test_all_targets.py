"""Every target, on the catalog and on random problems, against the reference evaluator."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import derive
from derive import catalog
from derive.core.expr import grad
from derive.targets import TARGETS
from tests import course, tensors
from tests.kernels.tools import assert_close
from tests.libraries.formulas import FORMULAS, point_for
from tests.libraries.tools import DIFFERENTIATING, assert_layer_is_right, module_of, problem_of, value_of
from tests.reference import evaluate, random_point


@pytest.mark.parametrize("name", catalog.names())
@pytest.mark.parametrize("target", TARGETS)
def test_the_catalog(name, target):
    problem = derive.load(name)
    module, stated = problem.kernels(target=target), problem.stated
    written = {named.name: named for named in stated.definitions}
    sizes, values = random_point(*stated.symbols, *stated.definitions)
    for output in problem.derivation.answers.outputs:
        got = value_of(target, getattr(module, output.name), sizes | values)
        assert_close(got, evaluate(written[output.name], sizes, values), 1e-4)
    if stated.objective:
        loss, parameters = stated.objective.loss, stated.objective.parameters
        want = tuple(evaluate(result, sizes, values) for result in (loss, *(grad(loss, p) for p in parameters)))
        assert_close(value_of(target, module.value_and_grad, sizes | values), want, 1e-5)


@pytest.mark.parametrize("target", TARGETS)
@settings(max_examples=30)
@given(st.one_of(tensors.problems(), course.problems()))
def test_a_random_problem(target, text):
    stated, module = problem_of(text).stated, module_of(text, target)
    sizes, values = random_point(*stated.symbols, sizes=course.SIZES if text.startswith(course.DECLARATIONS) else None)
    *_, function, result = stated.definitions
    assert_close(value_of(target, module.result, sizes | values), evaluate(result, sizes, values), 1e-3)
    if target in DIFFERENTIATING and "stop_gradient" not in text:  # which a difference would see through
        assert_layer_is_right(target, module.f, function, stated.symbols, sizes, values)


@pytest.mark.parametrize("text", FORMULAS.values(), ids=FORMULAS)
@pytest.mark.parametrize("target", DIFFERENTIATING)
def test_every_operation_has_its_backward_pass(text, target):
    stated, layer = problem_of(text).stated, module_of(text, target).value
    assert_layer_is_right(target, layer, stated.definitions[-1], stated.symbols, *point_for(text))
