"""Derivatives by an entry or by a Matrix of symbols, IndexedBase, blocks, powers and functions of a matrix."""

import numpy as np
import pytest
import sympy as sp

import derive
from tests.sympy_values import SIZES, VALUES, A, B, W, X, i, j, k, m, n, numbers, s, t, w, y


def test_by_one_entry():
    result = derive.grad(sp.Trace(X.T * X * A), X[i, j]).result
    assert np.allclose(numbers(result.subs({i: 2, j: 1})), numbers(X * (A + A.T))[2, 1])


def test_an_entry_by_an_entry():
    result = derive.grad((X * W)[i, k], X[j, 1]).result
    assert np.allclose(numbers(result.subs({i: 2, j: 2, k: 3})), numbers(W)[1, 3])
    assert numbers(result.subs({i: 2, j: 0, k: 3})) == 0


def test_a_matrix_by_an_entry():
    result = derive.jacobian(A * A, A[i, j]).result
    unit, value = np.array([[0, 1], [0, 0]]), numbers(A)
    assert np.allclose(numbers(result.subs({i: 0, j: 1})), unit @ value + value @ unit)


def test_by_a_matrix_of_symbols():
    by, f, vector = sp.Matrix([s, t]), s**2 * sp.sin(t), sp.Matrix([s * sp.cos(t), s * t, sp.exp(t)])
    assert sp.simplify(derive.grad(f, by).result - sp.Matrix([f]).jacobian(by).T).is_zero_matrix
    assert sp.simplify(derive.jacobian(vector, by).result - vector.jacobian(by)).is_zero_matrix
    assert sp.simplify(derive.hessian(f, by).result - sp.hessian(f, [s, t])).is_zero_matrix


@pytest.mark.parametrize("first", [0, 1])
def test_indexed_bases(first):
    a, x = sp.IndexedBase("a"), sp.IndexedBase("x")
    inner = sp.Sum(a[i, k] * x[k], (k, first, n - 1 + first))
    loss = sp.Sum(inner**2, (i, first, m - 1 + first))
    result = derive.grad(loss, x[j]).result
    expected = loss.subs(SIZES).doit().diff(x[1])
    assert sp.expand(result.subs(SIZES).subs(j, 1).doit() - expected) == 0


def test_an_indexed_base_needs_its_sizes():
    x = sp.IndexedBase("x")
    with pytest.raises(derive.DeriveError, match="shape="):
        derive.grad(x[i] ** 2, x[j])


def test_blocks():
    joined = sp.BlockMatrix([[A, w], [X, y]])
    assert np.allclose(numbers(derive.grad(sp.Trace(joined.T * joined), X).result), 2 * numbers(X))


def test_a_symbolic_power():
    result = derive.grad(sp.Trace(A**m), A).result
    assert np.allclose(numbers(result), 3 * np.linalg.matrix_power(numbers(A), 2).T)


def test_the_exponential_of_a_matrix():
    result = derive.jacobian(sp.exp(t * B), t).result
    matrix = sp.ImmutableMatrix([[1, 1], [0, 2]])
    assert np.allclose(numbers(result, VALUES | {B: matrix, t: 1}), np.array(matrix * matrix.exp(), dtype=float))


@pytest.mark.parametrize("f", [sp.gamma(s), sp.factorial(s), sp.beta(s, 2 * s), sp.asinh(s), sp.erfc(s)])
def test_special_functions(f):
    assert np.isclose(numbers(derive.grad(f, s).result), numbers(f.diff(s)))


def test_a_name_keeps_its_superscript():
    layer = sp.MatrixSymbol("W^(1)", n, n)
    assert "^{(1)}" in derive.grad(sp.Trace(layer * layer), layer).latex()
