"""A SymPy Float is good to the digits that SymPy prints."""

import math

import pytest
import sympy as sp

import derive

x, y = sp.symbols("x y")


@pytest.mark.parametrize(
    "expr",
    [
        0.1 * x**3,
        math.pi * x**7,
        x**3 / 0.123456,
        x**1.001,
        1e20 / 3 * x**3,
        sp.Float(1 / 3, 5) * x**7,
        sp.expand((0.1 * x + math.e) ** 6),
    ],
)
def test_sympy_s_own_derivative_holds(expr):
    assert derive.verify(derive.grad(expr, x).result, sp.diff(expr, x))
    assert derive.verify(sp.Derivative(expr, x), sp.diff(expr, x))


@pytest.mark.parametrize(("left", "right"), [(0.3 * x, 0.3000000000001 * x), (0.1 * x + 1e-20 * y, 0.1 * x)])
def test_a_difference_in_the_printed_digits_is_refuted(left, right):
    assert derive.verify(left, right).verdict == "refuted"
