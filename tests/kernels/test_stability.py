"""Naive formulas, where naive code fails."""

import mpmath
import numpy as np
import pytest

from tests.kernels.tools import assert_close, call, module_of

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.parametrize("plain", [False, True])]
Z = np.array([1000.0, -1000.0, 0.0])
LOG_2 = np.log(2)


def descent(body, plain, declared=""):
    return module_of(f"z: vector(n)\n{declared}\n{body}\nminimize L over z", plain).value_and_grad


@pytest.mark.parametrize(
    ("body", "value", "gradient"),
    [
        ("L = log(sum(exp(z)))", 1000, [1, 0, 0]),
        ("e = exp(z)\ns = sum(e)\nL = log(s)", 1000, [1, 0, 0]),
        ("L = log(mean(exp(z)))", 1000 - np.log(3), [1, 0, 0]),
        ("L = log(sum(exp(z[i]) for i in range(n)))", 1000, [1, 0, 0]),
        ("L = log(1 + sum(exp(z)))", 1000, [1, 0, 0]),
        ("L = sum(log(1 + exp(z)))", 1000 + LOG_2, [1, 0, 0.5]),
        ("L = sum(log(exp(z) + exp(-z)))", 2000 + LOG_2, [1, -1, 0]),
        ("L = sum(log(cosh(z)))", 2000 - 2 * LOG_2, [1, -1, 0]),
        ("L = log(sum(cosh(z))) - log(1 + sum(2**(2 * z)))", 1000 - 2000 * LOG_2, [0.5 - 2 * LOG_2, -0.5, 0]),
        ("L = sum(exp(z) / (1 + exp(z))**2)", 0.25, [0, 0, 0]),
        ("q = exp(z - log(sum(exp(z)**2)) / 2)\nL = sum(q)", 1, [0, 0, 0]),
        ("s = sum((z < -1) * exp(z))\nL = where(s > 0, log(s), 0)", -1000, [0, 1, 0]),
        ("L = -sum(log(sigmoid(z)))", 1000 + LOG_2, [0, -1, -0.5]),
    ],
)
def test_large_logits(body, value, gradient, plain):
    assert_close(descent(body, plain)(Z), (value, np.array(gradient)))


def test_many_large_logits(plain):
    got = descent("L = sum(log(1 + exp(z)))", plain)(np.tile(Z, 300))
    assert_close(got, (300 * (1000 + LOG_2), np.tile([1, 0, 0.5], 300)))


@pytest.mark.parametrize("p", ["sigmoid(z)", "1 / (1 + exp(-z))", "exp(z) / (1 + exp(z))"])
@pytest.mark.parametrize(
    "loss",
    ["-sum(y * log(p) + (1 - y) * log(1 - p))", "-y.T @ log(p) - (1 - y).T @ log(q)",
     "-sum(y[i] * log(p[i]) + (1 - y[i]) * log(1 - p[i]) for i in range(n))"],
)  # fmt: skip
def test_cross_entropy_of_a_sigmoid(p, loss, plain):
    function = descent(f"p = {p}\nq = 1 - p\nL = {loss}", plain, "y: vector(n)")
    assert_close(function(Z, np.array([0.0, 1, 1])), (2000 + LOG_2, np.array([1, -1, -0.5])))
    assert_close(function(Z, np.array([1.0, 0, 1])), (LOG_2, np.array([0, 0, -0.5])))


@pytest.mark.parametrize("p", ["softmax(z)", "exp(z) / sum(exp(z))"])
def test_cross_entropy_of_a_softmax(p, plain):
    function = descent(f"p = {p}\nL = -sum(y * log(p))", plain, "y: simplex vector(n)")
    assert_close(function(Z, np.array([0.0, 1, 0])), (2000, np.array([1, -1, 0])))


def test_a_mixture_far_from_its_means(plain):
    text = """x: vector(N)
    mu, a: vector(K)
    p = softmax(a)
    L = -sum(log(sum(p[k] * exp(-(x[i] - mu[k])**2 / 2) for k in range(K))) for i in range(N))
    minimize L over mu, a"""
    got = module_of(text, plain).value_and_grad(np.array([100.0]), np.array([0.0, -10]), np.zeros(2))
    assert_close(got, (5000 + LOG_2, np.array([-100, 0]), np.array([-0.5, 0.5])))


def test_curvature_at_large_logits(plain):
    text = "z, y: vector(n)\np = sigmoid(z)\nL = -sum(y * log(p) + (1 - y) * log(1 - p))\nH = hessian(L, z)"
    assert_close(module_of(text, plain).H(Z), np.diag([0, 0, 0.25]))


@pytest.mark.parametrize("phi", ["normcdf(z)", "(1 + erf(z / sqrt(2))) / 2"])
def test_the_tail_of_the_normal_distribution(phi, plain):
    z = np.array([-60.0, -20, 40])
    value = sum(mpmath.log(mpmath.ncdf(x)) for x in z)
    gradient = [mpmath.npdf(x) / mpmath.ncdf(x) for x in z]
    assert_close(descent(f"L = sum(log({phi}))", plain)(z), (float(value), np.array(gradient, float)))


@pytest.mark.parametrize("declared", ["spd matrix", "matrix"])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_determinant_out_of_range(declared, scale, plain):
    module = module_of(f"S: {declared}(n, n)\nD = det(S)\nL = log(D)\nminimize L over S", plain)
    value, gradient = module.value_and_grad(scale * np.eye(5))
    assert_close((value, gradient * scale), (5 * np.log(scale), np.eye(5)))


def test_the_logarithm_of_a_negative_determinant_is_not_a_number(plain):
    with pytest.warns(RuntimeWarning):
        assert np.isnan(module_of("A: matrix(n, n)\nL = log(det(A))", plain).L(np.array([[0.0, 1], [2, 0]])))


def test_a_squared_norm_at_zero(plain):
    assert_close(descent("s = norm(z)\nL = s**2", plain)(np.zeros(3)), (0, np.zeros(3)))


def test_the_gradient_of_a_singular_determinant(plain):
    gradient = module_of("A: matrix(n, n)\ng = grad(det(A), A)", plain).g
    assert_close(gradient(np.array([[1.0, 2], [3, 6]])), np.array([[6, -3], [-2, 1]]))
    assert_close(gradient(np.ones((3, 3))), np.zeros((3, 3)))
    assert_close(gradient(np.zeros((1, 1))), np.ones((1, 1)))


def test_a_branch_that_is_not_taken_gives_no_warning(plain):
    function = descent("s = z * log(z)\nL = sum(where(z > 0, s, 0))", plain)
    assert_close(function(np.array([1.0, 0, -1])), (0, np.array([1, 0, 0])))


def test_a_singular_matrix_in_a_branch_that_is_not_taken(plain):
    module = module_of("A: matrix(n, n)\nx: vector(n)\nr = where(abs(det(A)) > 0, solve(A, x), x)", plain)
    assert_close(module.r(np.zeros((2, 2)), np.ones(2)), np.ones(2))
    assert_close(module.r(2 * np.eye(2), np.ones(2)), np.ones(2) / 2)


def test_a_sum_that_leaves_out_a_large_diagonal(plain):
    module = module_of("A: matrix(n, n)\ns = sum(exp(A[i, j]) for i in range(n) for j in range(n) if j != i)", plain)
    assert_close(module.s(100 * np.eye(3)), 6)


def test_distances_between_close_points_far_from_the_origin(plain):
    module = module_of("X: matrix(N, d)\nD[i, j] = norm(X[i] - X[j])**2", plain)
    assert_close(module.D(1e9 + np.array([[0.0, 0], [3, 4]])), np.array([[0, 25], [25, 0]]))


@pytest.mark.parametrize(
    "total",
    [
        "sum(exp(z[j]) for j in range(n) if t[j] >= t[i])",
        "sum(exp(z[j]) for j in range(i, n))",
        "sum(where(t >= t[i], exp(z), 0))",
        "((t[None, :] >= t[:, None]) @ exp(z))[i]",
        "(triu(ones(n, n)) @ exp(z))[i]",
    ],
)
def test_a_log_sum_over_a_risk_set(total, plain):
    function = descent(f"L = sum(log({total}) - z[i] for i in range(n))", plain, "t: vector(n)")
    times = [np.arange(3.0)] * ("t" in total.replace("triu", ""))
    assert_close(function(np.array([3000.0, -1000, -1000]), *times), (LOG_2, np.array([0, -0.5, 0.5])))


@pytest.mark.parametrize("gap", [40, 1000])
@pytest.mark.parametrize("loss", ["sum(log(1 - p))", "sum(log1p(-p))", "log(1 - p[0])", "sum(log(q))"])
def test_the_complement_of_a_softmax(loss, gap, plain):
    function = descent(f"p = exp(z) / sum(exp(z))\nq = 1 - p\nL = {loss}", plain)
    assert_close(function(np.array([gap, 0.0, 0])), (LOG_2 - gap, np.array([-1, 0.5, 0.5])))


@pytest.mark.parametrize("missing", [np.nan, np.inf])
@pytest.mark.parametrize("copies", [1, 1000])
def test_a_missing_target_under_a_mask(missing, copies, plain):
    function = descent("L = sum(where(m > 0, softplus(z - y)**2, 0))", plain, "y, m: vector(n)")
    got = function(*np.tile([[1.0, 1], [1, missing], [1, 0]], copies))
    assert_close(got, (copies * LOG_2**2, np.tile([LOG_2, 0], copies)))


def test_an_overflow_beyond_a_cap(plain):
    assert_close(descent("L = sum(minimum(exp(z), 2))", plain)(Z), (3, np.array([0, 0, 1])))


def test_a_nan_takes_the_other_branch(plain):
    module = module_of("z: vector(n)\nr = where(abs(z) <= 2, z**2, 4)", plain)
    assert_close(module.r(np.array([1, np.nan])), np.array([1, 4]))


def test_an_overflow_that_is_taken_still_warns(plain):
    with pytest.warns(RuntimeWarning, match="overflow"):
        module_of("z: vector(n)\nL = sum(exp(z))", plain).L(Z)


@pytest.mark.parametrize("formula", ["-A + eye(n) + B", "-A - (-eye(n)) + B", "A - A.T + x @ x.T"])
def test_a_sum_keeps_its_order(formula, plain):
    module = module_of(f"A, B: matrix(n, n)\nx: vector(n)\nr = {formula}", plain)
    known = {"A": np.eye(2), "B": np.full((2, 2), 1e-20), "x": np.full(2, 1e-10)}
    assert_close(1e20 * call(module.r, known), np.ones((2, 2)))
