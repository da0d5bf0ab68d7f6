"""The support functions choose a method by size. Each method must give what NumPy's or SciPy's own function gives."""

import warnings

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st

from derive.targets.support import linear, special
from tests.kernels.tools import assert_close

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, lambda a: np.repeat(a, 2, axis=1)[::-1, ::2]]
EDGES = [0.0, -0.0, np.inf, -np.inf, np.nan, 1000, -1000, 1e-30, 14.9, 15.1]
layouts, seeds = st.sampled_from(LAYOUTS), st.integers(0, 99)
precisions = st.sampled_from([(np.float64, 1e-12), (np.float32, 1e-4)])


@pytest.fixture(scope="module", params=[0, 20_000, 1_000_000])
def any_blas(request):
    """Every processor tests the ways of every other."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(linear._THREADS, "uncopied", lambda: request.param)
        yield


def normal(seed, *shape, dtype=float):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


@pytest.mark.usefixtures("any_blas")
@settings(max_examples=60)
@given(st.permutations([0, 1, 2]), st.integers(1, 6000), st.integers(1, 90), st.integers(1, 12), layouts, precisions)
def test_products(order, long, middle, short, layout, precision):
    (m, k, n), (dtype, tolerance) = np.array([long, middle, short])[order], precision
    a, b = layout(normal(0, m, k, dtype=dtype)), layout(normal(1, k, n, dtype=dtype))
    for left, right in (a, b), (scipy.sparse.csr_array(a), b), (a, scipy.sparse.csr_array(b)):
        got = linear._matmul(left, right)
        assert type(got) is np.ndarray and got.dtype == dtype
        assert_close(got, a.astype(float) @ b, tolerance)


@pytest.mark.usefixtures("any_blas")
@settings(max_examples=30)
@given(st.integers(1, 2000), st.integers(1, 130), st.sampled_from([None, abs, np.positive]), layouts, precisions)
def test_gram_matrices(rows, columns, weigh, layout, precision):
    x = layout(normal(0, rows, columns, dtype=precision[0]))
    weights = weigh and weigh(normal(1, rows, dtype=precision[0]))
    got = linear._gram(x, weights)
    assert got.dtype == x.dtype
    assert_close(got, (x.T.astype(float) * (weights if weigh else 1)) @ x, precision[1])


@given(st.integers(1, 5), st.integers(1, 5), layouts, seeds)
def test_one_entry_of_each_row(rows, columns, layout, seed):
    a, amounts = layout(normal(seed, rows, columns)), normal(seed, rows)
    labels, before = np.random.default_rng(seed).integers(columns, size=rows), a.copy()
    marks = np.eye(columns)[labels]
    assert np.array_equal(linear._pick(a, labels), (a * marks).sum(axis=1))
    assert np.array_equal(linear._add_at(a, amounts, labels), before + marks * amounts[:, None])
    assert np.array_equal(a, before)


@pytest.mark.parametrize("length", [1, 600, 5000])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_sums_and_outer_products(length, layout):
    a, b = layout(normal(0, 450, length)), normal(1, 450, length)
    assert_close(linear._sums(a), a.sum(axis=1))
    assert_close(linear._sums(a[0]), a[0].sum())
    assert_close(linear._inner(a, b), (a * b).sum())
    assert_close(linear._outer(a[:, 0], b[0]), np.outer(a[:, 0], b[0]))
    assert_close(linear._outer(a[:, 0], b[0], b[:, 0], a[0]), np.outer(a[:, 0], b[0]) + np.outer(b[:, 0], a[0]))


@pytest.mark.parametrize("size", [1, 39, 40])
def test_the_inverse_from_a_cholesky_factor(size):
    a = normal(0, size, size) @ normal(0, size, size).T + np.eye(size)
    inverse = linear._Factors(a, "a", "spd").inv()
    assert np.array_equal(inverse, inverse.T)
    assert_close(inverse @ a, np.eye(size))


@pytest.mark.parametrize("length", [20, 3000])
@pytest.mark.parametrize("edges", [[], EDGES[:2], EDGES[5:], EDGES])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("own", "theirs"),
    [
        (special._sigmoid, scipy.special.expit),
        (special._softplus, lambda z: np.logaddexp(0, z)),
        (special._relu, lambda z: np.maximum(z, 0)),
        (lambda z: special._clip(z, -1.0, 0.5), lambda z: np.clip(z, -1, 0.5)),
        (lambda z: special._clip(z, 1.0, z[::-1]), lambda z: np.minimum(np.maximum(z, 1), z[::-1])),
        (lambda z: special._logaddexp(z, z), lambda z: np.logaddexp(z, z)),
        (lambda z: special._logaddexp(z, np.roll(z, 1)), lambda z: np.logaddexp(z, np.roll(z, 1))),
        (lambda z: special._where(z > 0, z[::-1], 2.0), lambda z: np.where(z > 0, z[::-1], 2)),
        (lambda z: special._where(z, z[:2, None], -z), lambda z: np.where(z, z[:2, None], -z)),
    ],
)
def test_entrywise_functions(own, theirs, dtype, edges, length):
    z = np.concatenate([edges, 3 * normal(0, length)]).astype(dtype)
    with np.errstate(all="ignore"):
        want = theirs(z)
    with warnings.catch_warnings(action="ignore" if np.isnan(z).any() else "error"):
        got = own(z)
    assert got.dtype == dtype
    np.testing.assert_allclose(got, want, rtol=10 * np.finfo(dtype).eps, atol=1e-7 if dtype is np.float32 else 1e-15)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("scale", [1, 6.9, 15.9, 16.1, 1000])
def test_the_softmax_family(scale, axis, dtype):
    z = (scale * np.sign(normal(0, 3, 3)) * np.random.default_rng(0).uniform(0.99, 1, (3, 3))).astype(dtype)
    before, logs = z.copy(), special._log_softmax(z, axis)
    assert (logs <= 0).all()
    assert_close(logs, scipy.special.log_softmax(z.astype(float), axis), 20 * np.finfo(dtype).eps)
    assert_close(special._softmax(z, axis), scipy.special.softmax(z.astype(float), axis), 20 * np.finfo(dtype).eps)
    assert np.array_equal(z, before)
