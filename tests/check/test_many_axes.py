"""The numeric search on tensors, slices and shifted positions."""

from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from derive.check.numeric.evidence import NumericCheck
from derive.check.numeric.space import Space
from derive.check.numeric.trials import usual_trials
from derive.core import expr as e
from derive.core.sizes import Size
from derive.readers.language.statements import read_problem
from tests import tensors
from tests.check.test_evaluate import in_balls
from tests.reference import evaluate, random_point

SYMBOLS = """
x, y: vector(n); w: vector(k); z: vector(n - k + 1); A: matrix(n, n); P: spd matrix(n, n); X: tensor(n, n, n)
T: tensor(b, m, n); K: tensor(b, m, 1); U: tensor(b, n, n); c: labels(b, m, n); Y: simplex tensor(b, m, n)
S: spd tensor(b, n, n); H: symmetric tensor(b, n, n); C: lower tensor(b, n, n); Q: orthogonal tensor(b, m, n)
"""


def sides(text, symbols=SYMBOLS):
    return read_problem(f"{symbols}\nassert {text}").claims[0].sides


def verdict(left, right):
    check = NumericCheck(left, right, ())
    check.run(None)
    return check.verdict()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(tensors.SHAPES).flatmap(tensors.expressions))
def test_a_random_expression_agrees_with_numpy(expr):
    sizes, values = random_point(expr)
    assert in_balls(expr, sizes, values) == pytest.approx(evaluate(expr, sizes, values).squeeze(), abs=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "S == S.mT",
        "exp(logdet(S)) == det(S)",
        "H == H.mT",
        "tril(C) == C",
        "Q.mT @ Q @ U == U",
        "sum(Y, axis=-1) == ones(b, m)",
        "sum(x[c]) == sum(onehot(c) * x.T)",
        "grad(sum(logdet(S)), S) == inv(S)",
        "grad(sum(C * U), C) == tril(U)",
        "subs(sum(U * H), U, S) == sum(S * H)",
        "sum(x[1:]) + x[0] == sum(x)",
        "concatenate([x[:2], x[2:]]) == x",
        "x[30:][::-1][0] == x[-1]",
        "sum(z[i] * w[j] * x[i + j] for i in range(n - k + 1) for j in range(k)) == "
        "sum(w[j] * sum(z[i] * x[j + i] for i in range(n - k + 1)) for j in range(k))",
    ],
)
def test_a_true_claim_agrees_at_many_points(text):
    found = verdict(*sides(text))
    assert found.verdict == "tested"
    assert found.points > 40


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("U == U.mT", {"b": 1, "n": 2}),
        ("Q @ Q.mT @ T == T", {"b": 1, "m": 2, "n": 1}),
        ("sum(Y, axis=1) == ones(b, n)", None),
        ("x[c] * ones(b, m) == x[0] * ones(b, m)", {"b": 1, "m": 1, "n": 2}),
        ("X.transpose(1, 2, 0) == X.transpose(2, 0, 1)", {"n": 2}),
        ("sum(X @ A, axis=2) == sum(X, axis=2) @ A", {"n": 2}),
        ("A.reshape(n * n) == vec(A)", {"n": 2}),
        ("inv(P)[:2, :2] == inv(P[:2, :2])", {"n": 3}),
        ("sum(x[1:]) == sum(x[:-1])", {"n": 2}),
        ("sum(x[20:]) == sum(x[20:40])", {"n": 41}),
        ("sum(x[i + 1] * x[i] for i in range(n - 1)) == sum(x[i + 1] * x[i] for i in range(n - 2))", {"n": 3}),
        ("grad(sum(x[1:] * x[:-1]), x)[1:] == x[:-1]", {"n": 3}),
        ("sum(z) * sum(w) == sum(x)", {"n": 1, "k": 1}),
        ("sum(relu(T - 1000) * (T < 1001)) == 0", {"b": 1, "m": 1, "n": 1}),
    ],
)
def test_a_false_claim_has_a_smallest_counterexample_that_numpy_confirms(text, sizes):
    left, right = sides(text)
    example = verdict(left, right).counterexample
    assert sizes in (None, example.sizes)
    values = {name: np.array(value) for name, value in example.values.items()}
    for side, shown in ((left, example.left), (right, example.right)):
        assert np.array(shown) == pytest.approx(evaluate(side, example.sizes, values), abs=1e-6)
    assert not np.allclose(example.left, example.right)


def test_a_counterexample_keeps_the_numpy_shape_of_a_tensor():
    example = verdict(*sides("K == sum(T, axis=-1, keepdims=True)")).counterexample
    assert [np.shape(value) for value in (example.values["K"], example.values["T"], example.left)] == [(1, 1, 1)] * 3


@pytest.mark.parametrize("shift", [1, -1])
def test_a_position_outside_its_axis_has_no_entry_but_may_be_guarded(shift):
    x, _ = sides("x == y")
    i = e.Index("i", Size.of("n"))
    term = e.Entry(x, (i + shift,))
    got = in_balls(term, {"n": 3}, {"x": [1, 2, 4]})
    assert got == pytest.approx([2, 4, np.nan] if shift == 1 else [np.nan, 1, 2], nan_ok=True)
    guard = e.Compare("<", i + 1, e.Dimension(i.size)) if shift == 1 else e.Compare(">", i, e.ZERO)
    rest, whole = sides("sum(x) - x[0] == sum(x)" if shift == 1 else "sum(x) - x[-1] == sum(x)")
    assert verdict(e.Sum(i, term, guard), rest).verdict == "tested"
    assert verdict(e.Sum(i, term, guard), whole).verdict == "refuted"


def test_the_sizes_tried_leave_every_array_an_entry():
    tried = verdict(*sides("sum(z) + sum(x[2:-1]) + sum(y[k:]) == sum(y[k:]) + sum(z) + sum(x[2:][:-1])")).sizes_tried
    assert len(tried) > 5
    assert all(sizes["n"] >= max(4, sizes["k"] + 1) for sizes in tried)


def test_tensors_stay_small_while_each_size_is_the_largest_once():
    [tensor] = read_problem("W: tensor(a, b, c, d, g)").symbols
    space, random = Space.of([tensor], ()), Random(0)
    tried = [trial.sizes_in(space, random) for trial in usual_trials(space, random)]
    assert max(np.prod(list(sizes.values())) for sizes in tried) <= 9 * 2**4
    assert all(any(sizes[name] == 6 for sizes in tried) for name in space.names)


LARGE = """
x: vector(1000000); y: vector(999999); u: vector(600000); v: vector(400000); w: vector(50); z: vector(999951)
T: tensor(32, 100, 512); W: matrix(512, 512); G: tensor(32, 8, 100, 64); R: matrix(3200, 512); U: tensor(n, 100, 512)
"""


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("grad(sum(x[1:] * y), y)", "x[1:]"),
        ("grad(sum(x[1:] * y), x)[1:]", "y"),
        ("sum(x[:-1]) + x[-1]", "sum(x)"),
        ("sum(x[::-1][:-2])", "sum(x) - x[0] - x[1]"),
        ("sum(x[::2]) + sum(x[1::2])", "sum(x)"),
        ("sum(x[i + 1] * y[i] for i in range(999999))", "y.T @ x[1:]"),
        ("concatenate([u, v]).T @ x", "u.T @ x[:600000] + v.T @ x[600000:]"),
        (
            "sum(z[i] * w[j] * x[i + j] for i in range(999951) for j in range(50))",
            "sum(z[i] * x[j + i] * w[j] for j in range(50) for i in range(999951))",
        ),
        (
            "grad(sum(T.reshape(32, 100, 8, 64).transpose(0, 2, 1, 3) * G), T)",
            "G.transpose(0, 2, 1, 3).reshape(32, 100, 512)",
        ),
        ("(T @ W).reshape(3200, 512) * R", "(T.reshape(3200, 512) @ W) * R"),
        ("(U @ W).reshape(-1, 512)", "U.reshape(-1, 512) @ W"),
        ("mean(T, axis=-1, keepdims=True) * T", "sum(T, axis=-1)[..., None] * T / 512"),
    ],
)
def test_small_sizes_stand_in_for_large_ones_that_depend_on_each_other(left, right):
    check = NumericCheck(*sides(f"{left} == {right}", LARGE), (), quick=True)
    assert check.run(10)
    assert "in place of" in check.verdict().reason
    assert not NumericCheck(*sides(f"{left} == 2 * ({right})", LARGE), (), quick=True).run(10)
