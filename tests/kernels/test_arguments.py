"""What a function accepts, and what it says of the rest."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from tests.kernels.tools import (
    GAUSSIAN,
    LEAST_SQUARES,
    LINEAR,
    LOGISTIC,
    SOFTMAX,
    assert_close,
    call,
    leaves,
    module_of,
    peak_bytes,
    regression,
)

X, y, w = regression(6, 3)


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.asfortranarray, lambda a: a.astype(int), lambda a: a.astype(np.uint8), lambda a: a > 0,
     lambda a: a.reshape(len(a), -1),
     lambda a: pd.DataFrame(a) if a.ndim == 2 else pd.Series(a, index=range(9, 9 - len(a), -1)),
     lambda a: pd.DataFrame(a).convert_dtypes(), np.ma.asarray],
)  # fmt: skip
def test_other_kinds_of_arrays(convert):
    arguments = [(a > 0).astype(float) for a in (X, y, w)]
    function = module_of(LEAST_SQUARES).value_and_grad
    for _ in range(2):
        got = function(*map(convert, arguments))
        assert_close(got, function(*arguments))
        assert all(leaf.dtype == np.float64 for leaf in got)


def test_float32_stays_float32():
    module, singles = module_of(LOGISTIC), [a.astype(np.float32) for a in regression(40_000)]
    results = module.value_and_grad(*singles, 0.5), module.Objective(*singles[:2]).value_and_grad(singles[2], 0.5)
    assert all(leaf.dtype == np.float32 for leaf in leaves(results))
    assert module.L(singles[0], singles[1].astype(int), singles[2], 0).dtype == np.float32
    assert module.L(*singles[:2], singles[2].astype(float), 0).dtype == np.float64


def test_a_memory_mapped_array_is_read_where_it_lies(tmp_path):
    X, y, w = regression(100_000, 20)
    np.save(tmp_path / "X.npy", X)
    mapped, function = np.load(tmp_path / "X.npy", mmap_mode="r"), module_of(LEAST_SQUARES).value_and_grad
    assert_close(function(mapped, y, w), function(X, y, w))
    assert peak_bytes(function, mapped, y, w) < X.nbytes / 4


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csc_matrix, scipy.sparse.coo_matrix])
def test_sparse_data(kind):
    sparse = kind(np.where(X > 0, X, 0))
    for text, arguments in (
        (LOGISTIC, (y, w, 0.5)),
        (SOFTMAX, (y, np.ones((3, 2)), np.arange(2))),
        (GAUSSIAN, (w, np.eye(3))),
    ):
        module = module_of(text)
        assert_close(module.value_and_grad(sparse, *arguments), module.value_and_grad(sparse.toarray(), *arguments))
    assert_close(module_of(LOGISTIC).H(sparse, w, 0.5), module_of(LOGISTIC).H(sparse.toarray(), w, 0.5))
    assert_close(module_of(LEAST_SQUARES).H(sparse), module_of(LEAST_SQUARES).H(sparse.toarray()))


def test_the_square_of_sparse_data_stays_sparse():
    text = "X: matrix(N, d)\nV: matrix(d, r)\nL = norm(sum((X @ V)**2 - X**2 @ V**2, axis=1) - 1)**2\nminimize L over V"
    identity, V = scipy.sparse.identity(100_000, format="csr"), np.ones((100_000, 2))
    assert_close(module_of(text).Objective(identity).value_and_grad(V), (100_000, 0 * V))


def test_sparse_data_stays_sparse():
    n, module = 100_000, module_of(LOGISTIC)
    identity, ones = scipy.sparse.identity(n, format="csr"), np.ones(n)
    assert peak_bytes(module.value_and_grad, identity, ones, ones, 0) < 100 * n
    assert_close(module.Objective(identity, ones).value_and_grad(0 * ones, 0)[1][0], -ones / 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, y[:5], w), r"y must be a vector\(N = 6\), but has shape \(5,\)"),
        ((X, y[:1], w), r"y must be a vector\(N = 6\)"),
        ((X, 1.0, w), r"y must be a vector"),
        ((X.T, y, w), r"y must be a vector\(N = 3\)"),
        ((X, y, np.ones((3, 2))), r"w must be a vector\(d = 3\), but has shape \(3, 2\)"),
        ((y, y, w), r"X must be a matrix\(N, d\), but has shape \(6,\)"),
        ((X[:0], y[:0], w), "X must not be empty"),
        ((X, y, w + 1j), "w must be an array of real numbers"),
        ((scipy.sparse.csr_array(X + 1j), y, w), "X must be an array of real numbers"),
        ((X, da.from_array(y + 1j), w), "y must be an array of real numbers"),
        ((X, da.ma.masked_equal(da.from_array(y), 1), w), "y cannot be a masked Dask array"),
        ((X, None, w), "y must be an array of real numbers"),
        (([[1, 2], [3]], y, w), "X must be an array of real numbers"),
        ((X, list("abcdef"), w), "y must be an array of real numbers"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        module_of(LEAST_SQUARES).value_and_grad(*arguments)


@pytest.mark.parametrize(
    ("declared", "good", "bad", "message"),
    [
        ("symmetric matrix(n, n)", [[1, 2], [2 + 1e-12, 1]], [[1, 2], [3, 1]], "symmetric"),
        ("spd matrix(n, n)", [[2, 1], [1, 2]], [[1, 2], [2, 1]], "positive definite"),
        ("spd matrix(n, n)", [[2, 1], [1, 2]], [[2, 1], [0, 2]], "symmetric"),
        ("lower matrix(n, n)", [[1, 0], [2, 1]], [[1, 2], [0, 1]], "lower"),
        ("upper matrix(n, n)", [[1, 2], [0, 1]], [[1, 0], [2, 1]], "upper"),
        ("diagonal matrix(n, n)", [[1, 0], [0, 0]], [[0, 1], [0, 0]], "diagonal"),
        ("positive lower matrix(n, n)", [[1, 0], [2, 1]], [[1, 0], [-2, 1]], "positive"),
        ("positive lower matrix(n, n)", [[1, 0], [2, 1]], [[1, 0], [0, 1]], "positive on and below"),
        ("positive upper matrix(n, n)", [[1, 2], [0, 1]], [[1, 0], [0, 1]], "positive on and above"),
        ("positive diagonal matrix(n, n)", [[1, 0], [0, 1]], [[1, 0], [0, 0]], "positive on its diagonal"),
        ("orthogonal matrix(m, n)", [[0.6], [0.8]], [[1], [1]], "orthonormal"),
        ("simplex matrix(m, n)", [[0.5, 0.5], [1, 0]], [[0.5, 1], [0.5, 0]], "sum to 1"),
        ("simplex vector(n)", [0.5, 0.5], [2, -1], "non-negative"),
        ("positive vector(n)", [1, 2], [1, 0], "positive"),
        ("positive scalar", 1, -1, "positive"),
    ],
)
def test_a_declared_property_is_checked_on_every_call(declared, good, bad, message):
    function = module_of(f"A: {declared}\ns = sum(exp(A))").s
    for _ in range(2):
        function(np.array(good, float)[()])
        with pytest.raises(ValueError, match=f"A must .*{message}"):
            function(np.array(bad, float)[()])


def test_a_factorisation_reports_what_is_not_definite():
    with pytest.raises(ValueError, match="S must be positive definite"):
        module_of(GAUSSIAN).value_and_grad(X, w, -np.eye(3))


@pytest.mark.parametrize("label", [-1, 2, 0.5])
def test_a_label_out_of_range(label):
    module, parameters, labels = module_of(SOFTMAX), (np.ones((3, 2)), np.ones(2)), np.array([0, 1, 0, 1, 0, label])
    for _ in range(2):
        with pytest.raises(ValueError, match="y must hold whole numbers from 0 to 1"):
            module.value_and_grad(X, labels, *parameters)
        module.value_and_grad(X, np.zeros_like(labels), *parameters)
    with pytest.raises(ValueError, match="y must hold whole numbers from 0"):
        module.Objective(X, labels).value(*parameters)


ROWWISE = [
    LEAST_SQUARES,
    LOGISTIC,
    SOFTMAX,
    GAUSSIAN,
    LINEAR + "L = sum(where(y > 0, exp(X @ w), maximum(X @ w, 0))) + logsumexp(X @ w)\nminimize L over w",
    LINEAR + "L = log(sum(exp(X @ w) * (y + 1))) + sum(gammaln(y + 1))\nminimize L over w",
    "X: matrix(N, d)\nS: matrix(d, d)\nL = norm(tanh(X @ S) - X)**2\nminimize L over S",
    "X: matrix(N, d)\nS: matrix(d, d)\nL = sum(exp(-norm(X[i] - S[j])**2) for i in range(N) for j in range(d))"
    "\nminimize L over S",
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ROWWISE)
def test_dask_arrays_give_what_numpy_s_give(text):
    module = module_of(text)
    known = {"X": X, "y": y, "w": w, "mu": w, "S": np.eye(3) + 0.1, "W": X[:2].T, "b": w[:2] if text is SOFTMAX else 1}
    lazy = known | {"X": da.from_array(X, (4, 3)), "y": da.from_array(y, 5)}
    want = call(module.value_and_grad, known)
    for got in call(module.value_and_grad, lazy), call(call(module.Objective, lazy).value_and_grad, known):
        assert all(isinstance(leaf, np.ndarray | np.floating) for leaf in leaves(got))
        assert_close(got, want)


def test_a_dask_array_is_not_loaded_as_a_whole():
    X, y = da.ones((400_000, 20), chunks=(10_000, 20)), da.ones(400_000, chunks=10_000)
    with dask.config.set(scheduler="synchronous"):
        assert peak_bytes(module_of(LOGISTIC).value_and_grad, X, y, np.ones(20), 0) < X.nbytes / 4


@pytest.mark.parametrize(("values", "good", "bad"), [("0, 1", [0, 1], [1, -1]), ("-1, 1", [1, -1], [0, 1])])
def test_values_from_a_set_are_checked(values, good, bad):
    function = module_of(f"y: vector(n)\nassume y in {{{values}}}\ns = sum(exp(y))").s
    assert function(good) == pytest.approx(np.exp(good).sum())
    with pytest.raises(ValueError, match="y must hold only"):
        function(bad)


def test_float32_that_is_symmetric_only_to_its_own_precision_can_be_fitted():
    skewed = np.array([[2, 1], [1 + 1e-6, 2]], "f4")
    module = module_of("T, S: spd matrix(n, n)\nL = norm(S - 2 * T)**2\nminimize L over S")
    assert_close(module.Objective(skewed).fit(skewed).parameters, 2 * skewed, 1e-5)
