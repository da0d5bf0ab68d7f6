"""Every row of the table: its meaning and its slope agree with its NumPy spelling, and it works in every stage."""

import numpy as np
import pytest
import sympy

from derive.api.problem import parse
from derive.core import functions as fn
from derive.core.expr import Derivative, Symbol, ones, wrap
from derive.core.scalars import slope
from derive.core.shapes import ONE, Size
from derive.core.spelling import spell
from tests.reference import called, evaluate, random_point

N = Size.of("n")
DECLARATIONS = "x, y, z: positive vector(n)\nA, B: positive matrix(n, n)\nc: labels(n, n)\n"
x, y, z, A, B, c = parse(DECLARATIONS).stated.symbols
SPECIAL = {"pi": (), "onehot": (c,), "matrix_power": (A, wrap(3)), "pnorm": (x, wrap(3)), "solve": (A, x)}
SPECIAL |= {"dot": (x, y), "outer": (x, y), "softmax": (x,), "log_softmax": (x,)}


def example(function):
    usual = (x, y, z) if function.shape is None else (A, B)
    return function(*SPECIAL.get(function.name, usual[: function.arity]))


def rows(condition):
    functions = [function for function in fn.FUNCTIONS.values() if condition(function)]
    return pytest.mark.parametrize("function", functions, ids=lambda function: function.name)


@rows(lambda function: function.expansion)
def test_the_expansion_has_the_value_of_the_numpy_spelling(function):
    calls = [example(function)]
    calls += [function(A, *calls[0].arguments[1:], axis=axis) for axis in (0, 1) if function.takes_axis]
    for call in calls:
        point = random_point(call)
        assert np.allclose(evaluate(function.expansion(call), *point), evaluate(call, *point))


@rows(lambda function: function.sympy and function.arity == 1)
def test_the_sympy_function_has_the_value_of_the_numpy_spelling(function):
    t = Symbol("t")
    assert float(getattr(sympy, function.sympy)(0.7)) == pytest.approx(evaluate(function(t), {}, {"t": 0.7}))


@rows(lambda function: function.arity == 1 and (function.slope or function.sympy))
def test_the_slope_is_the_derivative(function):
    call = function(x)
    point = random_point(call)
    numeric = evaluate(Derivative("jvp", call, x, ones((N, ONE))), *point)
    assert np.allclose(evaluate(slope(call), *point), numeric, atol=1e-6)


@rows(lambda function: function.arity and function is not fn.onehot)
def test_it_is_derived_checked_printed_and_computed(function):
    call = example(function)
    variable = call.arguments[function is fn.where]
    problem = parse(f"{DECLARATIONS}L = sum(sin({spell(call)}))\ng = grad(L, {variable.name})")
    sizes, values = random_point(*problem.stated.symbols, sizes={"n": 3})
    got = called(problem.kernels().g, sizes | values)
    assert np.allclose(got, evaluate(problem.stated.definitions[-1], sizes, values), atol=1e-5)
    assert r"\nabla" in problem.latex()
