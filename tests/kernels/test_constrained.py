"""`fit` under constraints, and the joint Hessian, against NumPy's and SciPy's own answers."""

import pickle
from functools import cache

import numpy as np
import pytest
import scipy.optimize
import scipy.special
from numpy.testing import assert_allclose

import derive

rng = np.random.default_rng(0)
A, b, C, c = rng.normal(size=(12, 5)), rng.normal(size=12), rng.normal(size=(2, 5)), rng.normal(size=2)
S = A.T @ A
SQUARES = "A: matrix(m, n); b: vector(m); C: matrix(p, n); c: vector(p); x: vector(n); L = norm(A @ x - b)**2\n"


@cache
def kernels(text):
    return derive.parse(text).kernels()


def fitted(text, data, *start):
    result = kernels(text).Objective(*data).fit(*start)
    assert result.converged, result.reason
    return result.parameters


@pytest.mark.parametrize("units", [np.ones(5), np.logspace(-4, 4, 5)])
@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_least_squares_on_a_plane_in_any_units(units, size):
    best = np.linalg.solve(np.block([[S, C.T], [C, np.zeros((2, 2))]]), np.r_[A.T @ b, c])[:5]
    data = size * A * units, size * b, C * units, c
    assert_allclose(fitted(SQUARES + "minimize L over x subject to C @ x == c", data, np.zeros(5)) * units, best, 1e-6)


def test_bounds_are_met_exactly():
    found = fitted(SQUARES + "minimize L over x subject to x >= 0", (A, b), -np.ones(5))
    assert_allclose(found, scipy.optimize.nnls(A, b)[0], 1e-6)
    boxed = fitted(SQUARES + "minimize L over x\n  subject to -0.1 <= x <= 0.2", (A, b), np.zeros(5))
    assert_allclose(boxed, scipy.optimize.lsq_linear(A, b, (-0.1, 0.2), "bvls").x, 1e-6)


@pytest.mark.parametrize("start", [np.zeros(5), np.ones(5)])
def test_the_top_eigenvector(start):
    text = "S: spd matrix(n, n); u: vector(n); J = u @ S @ u; maximize J over u subject to u @ u == 1"
    assert_allclose(abs(fitted(text, [S], start) @ np.linalg.eigh(S)[1][:, -1]), 1)


def test_orthogonal_columns_stay_so():
    text = "S: spd matrix(n, n); Q: orthogonal matrix(n, k); J = trace(Q.T @ S @ Q); maximize J over Q"
    Q, top = fitted(text, [S], np.eye(5, 2)), np.linalg.eigh(S)[1][:, -2:]
    assert_allclose(Q @ Q.T, top @ top.T, atol=1e-6)


@pytest.mark.parametrize("counts", [[1, 3], [1000, 1, 20, 5], [1e-3, 1e3, 1]])
def test_shares(counts):
    text = "k: positive vector(K); p: simplex vector(K); L = k @ log(p); maximize L over p"
    assert_allclose(fitted(text, [counts], np.ones(len(counts)) / len(counts)), counts / np.sum(counts), 1e-5, 1e-9)


def test_rows_on_the_simplex():
    text = "a: matrix(m, K); P: simplex matrix(m, K); L = sum(a * P - P * log(P)); maximize L over P"
    assert_allclose(fitted(text, [A], np.ones((12, 5)) / 5), scipy.special.softmax(A, axis=1), 1e-5)


def test_a_linear_program():
    text = "w: vector(n); A: matrix(m, n); x: vector(n); L = w @ x; minimize L over x subject to A @ x <= 1"
    best = scipy.optimize.linprog(C[0], np.r_[A, -A], np.ones(24), bounds=(None, None)).x
    assert_allclose(fitted(text, [C[0], np.r_[A, -A]], np.zeros(5)), best, 1e-7)


def test_a_margin_with_two_parameters():
    text = """X: matrix(N, d); y: vector(N); w: vector(d); t: scalar; L = w @ w / 2
        minimize L over w, t subject to y * (X @ w + t) >= 1"""
    w, t = fitted(text, ([[0, 0], [2, 0], [3, 1], [-1, 4]], [-1, 1, 1, -1]), np.zeros(2), 0)
    assert_allclose([*w, t], [1, 0, -1], atol=1e-8)


def test_a_positive_parameter_with_a_budget():
    text = "a: positive vector(n); x: positive vector(n); L = sum(a / x); minimize L over x subject to sum(x) <= 2"
    assert_allclose(fitted(text, [np.float32([1, 4, 9])], np.ones(3)), [1 / 3, 2 / 3, 1], 1e-6)


def test_constraints_that_cannot_be_met():
    module = kernels("x: vector(n); L = x @ x; minimize L over x subject to sum(x) == 1, x <= 0")
    with pytest.raises(module.FitError, match="no point was found"):
        module.Objective().fit(np.ones(3))


def test_the_flat_problem_serves_scipy():
    objective = kernels(SQUARES + "minimize L over x subject to C @ x == c").Objective(A, b, C, c)
    flat = objective.flat(np.zeros(5))
    found = scipy.optimize.minimize(
        flat.value_and_grad, flat.x0, jac=True, bounds=flat.bounds, constraints=flat.constraints
    )
    assert_allclose(found.x, objective.fit(np.zeros(5)).parameters, atol=1e-3)


def test_the_joint_hessian_and_the_size_of_the_gradient():
    text = (
        "A: matrix(m, n); b: vector(m); x: vector(n); t: scalar; L = norm(A @ x + t - b)**2 / 2; minimize L over x, t"
    )
    objective, design = kernels(text).Objective(A, b), np.c_[A, np.ones(12)]
    assert_allclose(objective.hessian([0] * 5, 0), design.T @ design)
    early = objective.fit(np.zeros(5), 0, rate=0.01, max_steps=1)
    assert_allclose(early.gradient_norm, np.linalg.norm(design.T @ (design @ np.r_[early.parameters] - b)))
    assert pickle.loads(pickle.dumps(early)).gradient_norm == early.gradient_norm


@pytest.mark.parametrize(
    ("constraint", "message"),
    [("x > 0", "write >="), ("x", "a constraint has"), ("x != 0", "a constraint has"), ("b >= 0", "no parameter")],
)
def test_what_is_no_constraint(constraint, message):
    with pytest.raises(derive.DeriveError, match=message):
        derive.parse(f"{SQUARES}minimize L over x subject to {constraint}")


def test_a_start_at_a_saddle_is_left():
    text = "S: spd matrix(n, n); u: vector(n); J = u @ S @ u; maximize J over u subject to u @ u == 1"
    assert_allclose(abs(fitted(text, [np.diag([1.0, 2, 3])], [1, 0, 0])), [0, 0, 1], atol=1e-6)


def test_a_share_of_zero_from_a_start_on_the_edge():
    text = "k: vector(K); p: simplex vector(K); L = k @ log(p); maximize L over p"
    with np.errstate(all="ignore"):
        assert_allclose(fitted(text, [[0, 3, 1]], [1, 0, 0]), [0, 0.75, 0.25], atol=1e-6)


def test_transport_with_a_redundant_constraint():
    text = """C: matrix(m, m); P: matrix(m, m); L = sum(C * P)
        minimize L over P subject to sum(P, axis=1) == 1, sum(P, axis=0) == 1, P >= 0"""
    assert_allclose(
        fitted(text, [A[:5]], np.zeros((5, 5))), np.eye(5)[scipy.optimize.linear_sum_assignment(A[:5])[1]], atol=1e-8
    )
