"""What the language reads, against NumPy and against its own plain spelling."""

import numpy as np
import pytest
import scipy.special

import derive
from derive.core.problem import Prose
from derive.core.spelling import spell_definition
from derive.readers.language.statements import ProblemBuilder
from tests.reference import evaluate, random_point

GIVEN = (
    "A, B: matrix(n, n); X: matrix(m, n); x, w: vector(n); y: vector(m); t, T: scalar; c: labels(m, n); f: function\n"
)


def stated(text):
    return derive.parse(GIVEN + text).stated


def meaning(text):
    return stated(text).definitions[-1].body


def assert_value(text, python):
    problem = stated(text)
    sizes, values = random_point(*problem.symbols)
    expected = eval(python, {"np": np, "scipy": scipy, **sizes, **values})
    got = evaluate(problem.definitions[-1], sizes, values)
    assert np.shape(got) == np.squeeze(expected).shape
    np.testing.assert_allclose(got, np.squeeze(expected), atol=1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        "-t**2 + 2**-t * 2**3**2 - t / T * t - (t - T)",
        "X @ A + w - x + 1 - X",
        "w + x + X - 2 * w",
        "X * y[:, None] / (1 + w[None, :]**2)",
        "y[:, None] + w",
        "x[:, None] - x + A",
        "A * B + np.exp(A) + A**-1",
        "x @ w + x @ A @ w",
        "y @ X",
        "x.dot(w) + np.dot(y, X @ w) + np.dot(A, B)",
        "X.sum(axis=0) + X.mean(0) + X.mean() + np.sum(X.T, axis=-1)",
        "X / np.linalg.norm(X, axis=1, keepdims=True) - X.mean(axis=0, keepdims=True)",
        "scipy.special.softmax(X, axis=1) + scipy.special.logsumexp(X, axis=0) + scipy.special.expit(X)",
        "np.linalg.norm(x, 1) + np.linalg.norm(X, 'fro') + np.linalg.norm(x, ord=3)",
        "np.where((x > 0) & (w > 0), x, w) + np.clip(x, -0.5, 0.5) + np.maximum(x, 0)",
        "np.diag(np.diag(A, 1), -1) + np.diag(np.diag(A, -2), 2) + np.tril(A, -1)",
        "np.max(A, 0) + A.min(axis=1) + np.var(A, axis=0, ddof=1) * np.prod(x) + np.cumsum(x)",
        "np.convolve(x, w)[::2] + np.correlate(x, w, 'full')[::2] * np.convolve(x, w, 'valid')",
        "np.linalg.solve(A, x) + np.linalg.matrix_power(A, -2) @ x + np.diag(A)",
        "np.outer(y, x) + np.ones((m, n)) + np.zeros_like(X) + np.square(X)",
        "np.log2(1 + t**2) + np.log10(1 + t**2) + np.pi + np.e",
        "len(y) + X.shape[1] / X.size + x.shape[-1]",
        "X[0, 1] + X[1] @ A[:, 0] + A[1][0]",
        "sum(X[i, c[i]] * y[i] for i in range(m))",
        "sum(A[i, j] for i in range(n) for j in range(n) if j != i)",
        "sum(A[i, j] for i in range(n) for j in range(i))",
        "sum(A[i, j] for i in range(n) for j in range(i + 1))",
        "sum(A[i, j] for i in range(n) for j in range(i, n))",
        "sum(A[i, j] for i in range(0, n) for j in range(i + 1, n))",
        "np.mean([x[i] * y[j] for i in range(n) for j in range(m)])",
        "1_000 + 1e-3 + 2. * .5",
    ],
)
def test_numpy_text_has_numpys_value(formula):
    assert_value(f"z = {formula}", formula)


@pytest.mark.parametrize(
    ("text", "python"),
    [
        ("z[i] = sum(x[j] for j in range(i + 1))", "np.cumsum(x)"),
        ("z[i] = sum(x[i] for i in range(i))", "np.cumsum(x) - x"),
        ("z[i] = A @ X[i]", "X @ A.T"),
        ("z[j, i] = delta(i, j) * t + A[i, j]", "t * np.eye(n) + A.T"),
        ("k(i, j) = X[i] @ X[j]\nz[i, j] = k(i, j)", "X @ X.T"),
        ("k(a) = sum(x[a] * w[i] for i in range(n))\nz[i] = k(i)", "x * w.sum()"),
        ("k(u) = sum(u * w[i] for i in range(n))\nz[i] = k(x[i])", "x * w.sum()"),
        ("k(u) = f'(u) + t\nh(t) = k(t)\nz = h(x)", "np.cos(x) + t"),
        ("s = sum(X, axis=1, keepdims=True)\nz = X / s", "X / X.sum(1, keepdims=True)"),
        ("pi = 3\nsum = np.sum(x)\nlambda = pi * sum\nz = lambda", "3 * x.sum()"),
    ],
)
def test_definitions_and_functions(text, python):
    assert_value(text, python)


@pytest.mark.parametrize(
    ("plain", "spellings"),
    [
        ("A.T", ["A'", "A^T", "Aᵀ", "A’", "A′", "A^⊤", "A^{T}", r"A^\top", "A.transpose()", "A'''"]),
        ("inv(A)", ["A^-1", "A⁻¹", "A^(-1)", "A^{-1}", "A^−1", "np.linalg.inv(A)"]),
        ("inv(A).T", ["A^-1^T", "A^-T", "A⁻¹ᵀ", "A⁻ᵀ", "A^-1'", "A^{-T}"]),
        ("matrix_power(A, 2)", ["A^2", "A²"]),
        ("A**2", ["A.^2", "np.power(A, 2)"]),
        ("X**2", ["X^2", "X²"]),
        ("-(t**(2**t))", ["-t^2^t", "−t^2**t"]),
        ("norm(x)**2", ["||x||^2", "‖x‖²", "‖x‖₂²", "||x||_2^2", "norm(x, 2)**2"]),
        ("norm(X)**2", ["||X||_F²", "||X||_{F}^2", "norm(X, “fro”)^2"]),
        ("max(abs(x))", ["norm(x, inf)", "np.linalg.norm(x, ord=np.inf)"]),
        ("max(abs(X), axis=1)", ["norm(X, inf, axis=1)"]),
        ("norm(x / norm(x))", ["||x / ||x|| ||"]),
        ("A * B", ["A ⊙ B", "A .* B", "A.*B"]),
        ("1/2 * trace(A)", ["½ * tr(A)"]),
        ("maximum(x, 0)", ["max(x, 0)"]),
        ("x - w", ["x − w", "x – w", "(x  # why\n - w)", "x \\ \n - w", "x\u00a0-\u200b w"]),
    ],
)
def test_paper_spellings_are_the_same_tree(plain, spellings):
    assert {meaning(f"z = {spelling}") for spelling in spellings} == {meaning(f"z = {plain}")}


CLEAN = '"""Title\n\nProse."""\nω: vector(n)  # weights\nŷ = ω\nassert ŷ == ω, "same"\n'


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\u2028"),
        CLEAN.replace("\n", "\n\t  ").rstrip(),
        CLEAN.replace(" = ", "\u00a0=\u00a0").replace("ŷ", "y\u0302", 1),
        CLEAN.replace('"""Title', "“““Title").replace('"""', "”””").replace('"same"', "“same”"),
    ],
)
def test_a_file_as_editors_save_it(saved):
    clean, problem = derive.parse(CLEAN).stated, derive.parse(saved).stated
    assert (problem.title, problem.statements[0]) == ("Title", Prose("Prose."))
    assert problem.definitions == clean.definitions
    assert [(c.sides, c.label, c.place.line) for c in problem.claims] == [(clean.claims[0].sides, "same", 6)]


def test_a_column_is_a_vector_and_one_by_one_is_a_scalar():
    v, u, r, s = derive.parse("v: vector(n); u: matrix(n, 1); r: matrix(1, n); s: matrix(1, 1)").stated.symbols
    assert (u.shape, r.shape, s.axes) == (v.shape, v.shape[::-1], ())


def test_a_claim_has_a_place_for_each_sign_and_a_shaped_zero():
    (claim,) = stated("assert (X - X ==\n 0\n == 0 * X), 'label'").claims
    assert [sign.line for sign in claim.signs] == [2, 4]
    assert claim.sides[1].shape == claim.sides[0].shape
    assert claim.label == "label"


def test_a_free_index_may_be_met_before_its_size_is_told():
    (claim,) = stated("assert where(i == j, 1, 0) * delta(j, k) == A[i, k]").claims
    assert {index.name: str(index.size) for index in claim.sides[0].free} == dict.fromkeys("ijk", "n")


def test_a_loop_in_a_claim_may_be_bounded_by_a_free_index_of_its_own_name():
    (claim,) = stated("assert sum(x[i] for i in range(i)) == 0").claims
    assert [str(index.size) for index in claim.sides[0].free] == ["n"]


def test_a_caret_on_a_derivative_with_four_axes_acts_on_each_entry():
    assert meaning("z = jacobian(A @ A, A)^2") is meaning("z = jacobian(A @ A, A)**2")


def test_assumptions_of_different_shapes():
    assumed = stated("assume x > 0 and y > 0, 0 < t < 1").assumptions
    assert list(map(str, assumed)) == ["x > 0", "y > 0", "0 < t", "t < 1"]


def test_a_function_from_an_earlier_text_is_blamed_in_that_text():
    builder = ProblemBuilder()
    builder.read("X: matrix(m, n); y: vector(m)\n\n\nh(v) = X @ v", "first")
    with pytest.raises(derive.ShapeError, match=r"^first:4:10: .*X is a matrix\(m, n\).*h is called on line 1"):
        builder.read("z = h(y)", "second")


def test_a_long_sum_keeps_its_terms_in_order():
    terms = " - ".join(f"{k} * x" for k in range(2, 200))
    assert spell_definition(stated(f"z = {terms}").definitions[0]) == f"z = {terms}"


def test_an_objective_may_be_the_value_of_a_function():
    objective = stated("L(v) = sum(X @ v)\nminimize L(w) over (w)").objective
    assert (spell_definition(objective.loss), objective.parameters[0].name) == ("L = sum(X @ w)", "w")
