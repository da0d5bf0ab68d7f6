"""Shifted indices, against Python's own loops."""

import itertools
import random
from contextlib import suppress

import numpy as np
import pytest

import derive
from derive.core.spelling import spell
from tests.reference import evaluate, random_point

GIVEN = "x, y: vector(n); w: vector(k); u: vector(2 * k); X: matrix(n, m); z: vector(m * k); assume n > k\n"
SIZES = {"n": 6, "k": 3, "m": 4}


def value_and_names(text):
    problem = derive.parse(GIVEN + text).stated
    sizes, values = random_point(*problem.symbols, sizes=SIZES)
    return evaluate(problem.definitions[-1], sizes, values), {"np": np} | sizes | values


@pytest.mark.parametrize(
    "text",
    [
        "sum((x[i + 1] - x[i]**2)**2 for i in range(n - 1))",
        "sum(x[i] * y[i - 1] for i in range(1, n))",
        "sum(x[i] * y[i - 1] for i in range(n) if i > 0)",
        "sum(x[i] * y[i - 1] for i in range(n) if i != 0)",
        "sum(x[i + 2] for i in range(n) if i + 2 < n)",
        "sum(x[i] * y[n - 1 - i] for i in range(n))",
        "sum(x[i] * w[i] for i in range(k))",
        "sum(x[i] for i in range(k, n))",
        "sum(u[i] * u[i + 1] for i in range(0, 2 * k, 2))",
        "sum(x[i] * y[i - 1] for i in range(n - 1, 0, -1))",
        "sum(x[i + j] * y[j] for i in range(n) for j in range(n - i))",
        "sum(x[i + j] * y[i] for i in range(n) for j in range(-i, 1))",
        "sum(z[a * k + b] * w[b] * X[0, a] for a in range(m) for b in range(k))",
        "[sum(w[j] * x[i - j] for j in range(k) if 0 <= i - j < n) for i in range(n + k - 1)]",
        "[sum(x[j] for j in range(i, i + k)) for i in range(n - k + 1)]",
        "[x[i] - x[i - 1] for i in range(1, n)]",
        "np.mean([x[i] for i in range(1, n)])",
        "x[n - 1] + x[n - 2] + x[k]",
        "x[:k] + x[n - k:]",
    ],
)
def test_loops_have_pythons_value(text):
    got, names = value_and_names(f"r = {text}")
    np.testing.assert_allclose(got, eval(text, names))


@pytest.mark.parametrize(
    ("text", "python"),
    [
        ("r[i] = x[i + 1] - x[i]", "np.diff(x)"),
        ("r[i] = x[i] - x[i + 2]", "x[:-2] - x[2:]"),
        ("r[i] = sum(w[j] * x[i + j] for j in range(k))", "np.correlate(x, w)"),
        ("r[i] = w @ x[i:i + k]", "np.correlate(x, w)"),
        ("r[i] = X.T[:, i:i + k] @ w", "[X.T[:, i:i + k] @ w for i in range(n - k + 1)]"),
        ("r[i, j] = x[i + j] * w[j]", "np.lib.stride_tricks.sliding_window_view(x, k) * w"),
        ("r[i] = u[2 * i] * u[2 * i + 1]", "u[::2] * u[1::2]"),
        ("r[i] = x[n - 1 - i]", "x[::-1]"),
        ("r[a] = sum(z[k * a + b] for b in range(k))", "z.reshape(m, k).sum(1)"),
        ("r[i] = x[i] - where(i > 0, x[i - 1], 0)", "np.diff(x, prepend=0)"),
        ("r[i] = where(i == 0, 0, x[i - 1])", "np.r_[0, x]"),
        ("r[i] = sum(x[j] * y[i - j] for j in range(i + 1))", "np.convolve(x, y)[:n]"),
        ("r[i] = sum(x[j + 1] - x[j] for j in range(i))", "x - x[0]"),
        ("r[i] = x[i] + w[i + 1]", "x[:k - 1] + w[1:]"),
        ("r[i, j] = X[i, j] * (i - j >= 1) + delta(i + 1, j)", None),
        ("f(a) = x[a]\nr[i] = f(i + 1) - f(i)", "np.diff(x)"),
    ],
)
def test_a_free_index_takes_the_largest_range_that_fits(text, python):
    got, names = value_and_names(text)
    np.testing.assert_allclose(got, eval(python or "np.tril(X, -1) + np.eye(n, m, 1)", names))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("r = sum(x[i + 1] for i in range(n))", "i + 1 can leave its range (it is n when i = n - 1)"),
        ("r[i] = x[i] - x[i - 1]", "(it is -1 when i = 0)"),
        ("r[i] = (i > 0) * x[i - 1]", "add the condition i - 1 >= 0"),
        ("r = sum(x[i - 2] for i in range(n) if i > 0)", "i - 2 can leave its range: x is a vector(n)"),
        ("r = sum(x[i - 2] for i in range(1, n))", "(it is -1 when i = 1)"),
        ("r[i] = where(i > 0, x[i], x[i - 1])", "can leave its range"),
        ("r = sum(x[i + j] for i in range(n) for j in range(k))", "when i = n - 1 and j = k - 1"),
        ("r = sum(x[i + 1] for i in range(m))", "assume n >= m + 1"),
        ("r = sum(x[i] for i in range(m))", "assume m <= n"),
        ("r[i] = x[i] * w[i]", "i runs over n, but w is a vector(k)"),
        ("r[i] = x[i + 1] * X[0, i]", "limited by both m and n - 1"),
        ("r[i] = x[2 * i]", "modulo 2"),
        ("r[i, j] = x[i + j]", "nothing tells what i runs over"),
        ("r[i] = x[i / 2]", "not divided"),
        ("r[i] = x[i * i]", "may be shifted"),
        ("r[i] = x[i] + x[-i]", "-i can leave its range"),
        ("r[i] = x[i] * sum(x[:i])", "cannot depend on an index"),
        ("r = x[n]", "-1 is the last"),
        ("r = sum(x[i] for i in range(T))", "T: size"),
    ],
)
def test_refused(text, words):
    with pytest.raises(derive.DeriveError) as caught:
        derive.parse(GIVEN + text)
    assert words in caught.value.message


def test_a_size_that_no_array_has():
    problem = derive.parse("T: size\nt: scalar\nr = sum(t for i in range(T)) / T").stated
    assert spell(problem.definitions[0].body) == "sum(t for i in range(T)) / T"


class Strict(list):
    def __getitem__(self, place):
        assert 0 <= place < len(self)
        return super().__getitem__(place)


def test_a_random_sum_that_is_read_stays_in_range_and_has_pythons_value():
    pick, read = random.Random(0).choice, 0
    for _ in range(400):
        outer = pick(["n", "n - 1", "k", "1, n", "k, n", "n - k", "1, n + 1"])
        inner = pick(["k", "i", "i + 1", "i, n", "i + 1, n", "n - i", "i, i + k", "1, i", "i - 1, k", "2"])
        place = pick(["j", "i + j", "i - j", "j - i", "j + 1", "j - 1", "n - 1 - j", "2 * j - i", "i - j + k - 1"])
        test = pick(["", "", " if j > 0", " if j != i", f" if {place} < n", f" if 0 <= {place} < n", " if i >= j"])
        text = f"sum(x[{place}] for i in range({outer}) for j in range({inner}){test})"
        with suppress(derive.ShapeError):
            expr = derive.parse(f"{GIVEN}r = {text}").stated.definitions[0]
            read += 1
            for k, n in itertools.combinations(range(1, 6), 2):
                x = 10.0 ** np.arange(n)
                assert evaluate(expr, {"n": n, "k": k}, {"x": x}) == eval(text, {"n": n, "k": k, "x": Strict(x)}), text
    assert read > 100
