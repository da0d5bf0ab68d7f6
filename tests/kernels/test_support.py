"""Each support function must give what NumPy's or SciPy's own function gives."""

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st

from derive.targets.support import linear, special
from tests.kernels.tools import assert_close

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, lambda a: np.repeat(a, 2, axis=1)[::-1, ::2]]
layouts, seeds = st.sampled_from(LAYOUTS), st.integers(0, 99)
precisions = st.sampled_from([(np.float64, 1e-12), (np.float32, 1e-4)])


def normal(seed, *shape, dtype=float):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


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


@pytest.mark.parametrize("size", [1, 39, 40])
def test_the_inverse_from_a_cholesky_factor(size):
    a = normal(0, size, size) @ normal(0, size, size).T + np.eye(size)
    inverse = linear._Factors(a, "a", "spd").inv()
    assert np.array_equal(inverse, inverse.T)
    assert_close(inverse @ a, np.eye(size))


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
