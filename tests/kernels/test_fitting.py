"""`Objective`: `fit` and the flat interface."""

import pickle
import sys

import numpy as np
import pytest
import scipy.optimize
from sklearn import datasets, linear_model, preprocessing

from tests.kernels.tools import (
    GAUSSIAN,
    LEAST_SQUARES,
    LINEAR,
    LOGISTIC,
    RIDGE,
    SOFTMAX,
    assert_close,
    module_of,
    regression,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SEVERAL_OUTPUTS = (
    "X: matrix(N, n)\nY: matrix(N, m)\nW: matrix(n, m)\nb: vector(m)\nL = norm(X @ W + b - Y)**2\nminimize L over W, b"
)


def standardised(load):
    X, y = load(return_X_y=True)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def by_fit(objective, start):
    result = objective.fit(*start)
    assert result.converged
    return result.parameters


def by_scipy(method):
    def solve(objective, start):
        flat = objective.flat(*start)
        extra = {"hessp": flat.hessp} if method == "Newton-CG" else {}
        result = scipy.optimize.minimize(flat.value_and_grad, flat.x0, jac=True, method=method, tol=1e-13, **extra)
        return flat.unpack(result.x)

    return solve


every_way = pytest.mark.parametrize("solve", [by_fit, by_scipy("L-BFGS-B"), by_scipy("Newton-CG")])


def test_fit_reaches_lstsq_on_diabetes():
    X, y = datasets.load_diabetes(return_X_y=True)
    result = module_of(LEAST_SQUARES).Objective(X, y).fit(np.zeros(10))
    np.testing.assert_allclose(result.parameters, np.linalg.lstsq(X, y, rcond=None)[0], rtol=1e-4)
    assert result.history == sorted(result.history, reverse=True)


def test_fit_reaches_lstsq_on_linnerud():
    X, Y = datasets.load_linnerud(return_X_y=True)
    W, b = module_of(SEVERAL_OUTPUTS).Objective(X, Y).fit(np.zeros((3, 3)), np.zeros(3)).parameters
    want = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), Y, rcond=None)[0]
    np.testing.assert_allclose(np.vstack([W, b]), want, rtol=1e-4)


@every_way
def test_ridge_matches_scikit_learn(solve):
    X, y = datasets.load_diabetes(return_X_y=True)
    want = linear_model.Ridge(alpha=0.1).fit(X, y)
    assert_close(solve(module_of(RIDGE).Objective(X, y, 0.1), (np.zeros(10), 0)), (want.coef_, want.intercept_), 1e-4)


@every_way
def test_logistic_regression_matches_scikit_learn(solve):
    X, y = standardised(datasets.load_breast_cancer)
    want = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_close(
        solve(module_of(LOGISTIC).Objective(X, y), (np.zeros(30), 0)), (want.coef_[0], want.intercept_[0]), 1e-4
    )


@every_way
def test_softmax_regression_matches_scikit_learn(solve):
    X, y = standardised(datasets.load_iris)
    want = linear_model.LogisticRegression(solver="newton-cg", tol=1e-10).fit(X, y)
    got = solve(module_of(SOFTMAX).Objective(X, y), (np.zeros((4, 3)), np.zeros(3)))
    assert_close(got, (want.coef_.T, want.intercept_), 1e-4)


@every_way
def test_a_covariance_stays_definite_on_its_way_to_the_maximum(solve):
    X, _ = datasets.load_iris(return_X_y=True)
    got = solve(module_of(GAUSSIAN).Objective(X), (np.zeros(4), np.eye(4)))
    assert_close(got, (X.mean(axis=0), np.cov(X.T, bias=True)), 1e-4)


@pytest.mark.parametrize(
    ("declared", "nearest"),
    [
        ("matrix", lambda a: a),
        ("symmetric matrix", lambda a: (a + a.T) / 2),
        ("spd matrix", lambda a: (a + a.T) / 2),
        ("lower matrix", np.tril),
        ("upper matrix", np.triu),
        ("positive diagonal matrix", lambda a: np.diag(np.diag(a))),
        ("positive symmetric matrix", lambda a: (a + a.T) / 2),
    ],
)
def test_structured_parameters(declared, nearest):
    rng = np.random.default_rng(0)
    target = rng.uniform(0.1, 1, (3, 3)) + 2 * np.eye(3)
    objective = module_of(f"T: matrix(n, n)\nA: {declared}(n, n)\nL = norm(A - T)**2\nminimize L over A").Objective(
        target
    )
    start = nearest(np.eye(3) + 0.5)
    assert_close(objective.fit(start).parameters, nearest(target), 1e-5)
    assert_close(objective.fit(start, rate=0.3).parameters, nearest(target), 1e-5)
    flat = objective.flat(start)
    x, v = flat.x0, rng.normal(size=len(flat.x0))
    assert_close(flat.unpack(x), start)
    (above, ahead), (below, behind) = flat.value_and_grad(x + 1e-6 * v), flat.value_and_grad(x - 1e-6 * v)
    assert_close(flat.value_and_grad(x)[1] @ v, (above - below) / 2e-6, 1e-6)
    assert_close(flat.hessp(x, v), (ahead - behind) / 2e-6, 1e-6)
    assert flat.value(x) == objective.value(flat.unpack(x))


@pytest.mark.parametrize(("load", "alpha"), [(datasets.load_breast_cancer, 0.1), (datasets.load_digits, 0.3)])
def test_fit_finds_its_way_along_the_kinks_of_the_lasso(load, alpha):
    X, y = map(preprocessing.scale, load(return_X_y=True))
    text = LINEAR + "a: scalar\nL = norm(y - X @ w)**2 / (2 * N) + a * norm(w, 1)\nminimize L over w"
    objective = module_of(text).Objective(X, y, alpha)
    want = linear_model.Lasso(alpha, fit_intercept=False, tol=1e-10).fit(X, y).coef_
    assert objective.fit(np.zeros(X.shape[1])).history[-1] == pytest.approx(objective.value(want), rel=1e-3)


def test_fit_needs_no_scaling_of_the_features():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    assert module_of(LOGISTIC).Objective(X, y).fit(np.zeros(30), 0, max_steps=400).converged


def test_a_given_rate_is_plain_gradient_descent():
    X, y, w = regression(20)
    result = module_of(LEAST_SQUARES).Objective(X, y).fit(w, rate=0.1, max_steps=1)
    assert_close(result.parameters, w - 0.1 * 2 / 20 * X.T @ (X @ w - y))
    assert (len(result.history), result.converged) == (2, False)
    assert "limit" in result.reason


def test_divergence_and_nan_are_errors():
    (X, y, w), module = regression(20), module_of(LEAST_SQUARES)
    with pytest.raises(module.FitError, match="diverges at rate 10"):
        module.Objective(X, y).fit(w, rate=10)
    with pytest.raises(module.FitError, match="not finite"):
        module.Objective(X, y * np.nan).fit(w)
    for loss in "sum(X @ w)", "-norm(X @ w)**2", "-sum(exp(X @ w))", "-log(1 + norm(X @ w)**2)":
        unbounded = module_of(f"{LINEAR}L = {loss}\nminimize L over w")
        with pytest.raises(unbounded.FitError, match="diverges"):
            unbounded.Objective(X).fit(w)


def test_fit_stays_inside_a_barrier():
    module = module_of("x: scalar\nL = 100 * x - log(x)\nminimize L over x")
    assert_close(module.Objective().fit(0.5).parameters, 0.01, 1e-6)


@pytest.mark.parametrize("rows", [4, 100])
@pytest.mark.parametrize("loss", ["mean((X @ w - log(y))**2)", "mean(exp(X @ w) - y * (X @ w) + y * log(y))"])
def test_a_change_to_data_that_was_worked_on_is_not_seen(loss, rows):
    X, y, w = regression(rows)
    y += 1
    module = module_of(f"{LINEAR}L = {loss}\nminimize L over w")
    objective, want = module.Objective(X, y), module.L(X, y, w)
    y += 1
    assert_close(objective.value(w), want)


def test_a_fit_can_be_pickled_without_its_module():
    result = module_of(LEAST_SQUARES).Objective(np.eye(2), [1, 2]).fit([0, 0])
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
    assert_close(loaded.parameters, [1, 2])
    assert (loaded.history, loaded.reason, loaded.converged) == result[1:]


def test_work_on_the_data_alone_is_done_once():
    calls = []
    module = module_of(LINEAR + "f: function\nL = sum(softplus(f(X) @ w))\nminimize L over w")
    X, _, w = regression(10)
    objective = module.Objective(X, lambda a: calls.append(a) or np.sin(a))
    assert_close(objective.value(w), np.logaddexp(0, np.sin(X) @ w).sum())
    objective.value_and_grad(w)
    objective.hvp(w, w)
    assert len(calls) == 1


def test_an_objective_can_be_pickled(monkeypatch):
    module, (X, y, w) = module_of(LEAST_SQUARES), regression(100)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    objective = module.Objective(X, y)
    assert objective.value(w) == pickle.loads(pickle.dumps(objective)).value(w)
