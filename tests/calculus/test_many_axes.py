"""Answers with many axes: they agree with finite differences, and are in batched matrix form."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from derive.core.spelling import spell
from derive.explain.results import derive
from derive.indices.algebra import Algebra
from derive.indices.entries import entry
from derive.indices.letters import Letters
from derive.indices.search import shorten
from derive.readers.language.statements import read_problem
from tests import tensors
from tests.reference import evaluate, random_point

SIZES = {"b": 2, "h": 2, "m": 3, "n": 2}
EXPRESSIONS = st.sampled_from(tensors.SHAPES).flatmap(tensors.expressions)


@settings(max_examples=80, phases=[Phase.generate])
@given(EXPRESSIONS)
def test_every_form_on_the_way_to_the_shortest_has_the_same_value(expr):
    point, algebra = random_point(expr, sizes=SIZES), Algebra(Letters(tensors.SYMBOLS, has_tensors=True))
    for form in shorten(algebra, algebra.lower.terms(expr), expr.shape):
        assert form.expr.shape == expr.shape
        assert np.allclose(evaluate(form.expr, *point), evaluate(expr, *point))


@settings(max_examples=50, phases=[Phase.generate])
@given(EXPRESSIONS)
def test_an_entry_written_out_is_that_entry(expr):
    letters, point = Letters(tensors.SYMBOLS), random_point(expr, sizes=SIZES)
    indices = letters.pick_all(expr.axes)
    written = entry(expr, indices, letters)
    whole = evaluate(expr, *point).reshape([size.at(SIZES) for size in expr.axes])
    for place in np.ndindex(whole.shape):
        at = {index.name: k for index, k in zip(indices, place, strict=True)}
        assert np.isclose(evaluate(written, *point, at), whole[place])


LAYER = "X, G: tensor(B, T, d); W: matrix(d, d); gain: vector(d); eps: positive scalar\n"
HEADS = "Q, K, V, G: tensor(B, H, T, h); S = Q @ K.mT / sqrt(h); A = softmax(S, axis=-1); O = A @ V\n"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (LAYER + "r = vjp(X @ W, W, G)", "sum(X.mT @ G, axis=0)"),
        (LAYER + "r = vjp(X @ W, X, G)", "G @ W.T"),
        (LAYER + "r = vjp(X + gain, gain, G)", "sum(G, axis=(0, 1))"),
        (LAYER + "r = vjp(X - mean(X, axis=-1, keepdims=True), X, G)", "G - mean(G, axis=-1, keepdims=True)"),
        (LAYER + "r = vjp(X.transpose(2, 0, 1), X, G.transpose(2, 0, 1))", "G"),
        (HEADS + "r = vjp(O, V, G)", "A.mT @ G"),
        (HEADS + "r = vjp(O, S, G)", "A * (G @ V.mT - sum(G * O, axis=-1, keepdims=True))"),
        ("S: spd tensor(K, d, d); r = grad(sum(logdet(S)), S)", "inv(S)"),
        ("X: matrix(T, H * h); G: tensor(T, H, h); r = vjp(X.reshape(T, H, h), X, G)", "G.reshape(T, H*h)"),
        (
            "E: tensor(I, J, K); A: matrix(I, R); B: matrix(J, R); C: matrix(K, R)\n"
            'r = vjp(einsum("ir,jr,kr->ijk", A, B, C), A, E)',
            'einsum("ijk,jr,kr->ir", E, B, C)',
        ),
        ("y: labels(N, K); E: matrix(K, d); X: matrix(N, d); r = grad(sum(E[y] * X), X)", "E[y]"),
        ("x: vector(n); g: vector(n - 1); r = vjp(x[1:], x, g)", "concatenate([zeros(1), g])"),
        ("x, g: vector(n); r = vjp(x[::-1], x, g)", "g[::-1]"),
        (
            "X: matrix(N, p); Z: matrix(N, q); G: matrix(N, p + q); r = vjp(concatenate([X, Z], axis=1), Z, G)",
            "G[:, p:]",
        ),
    ],
)
def test_the_answer(text, answer):
    [result] = derive(read_problem(text)).results
    assert spell(result.answer.body) == answer


def test_a_distance_by_broadcasting_has_derivative_zero_from_a_point_to_itself():
    problem = read_problem("X: matrix(n, d); D = norm(X[:, None, :] - X[None], axis=-1); r = grad(sum(D), X)")
    [result] = derive(problem).results
    point = random_point(result.written)
    assert np.allclose(evaluate(result.answer, *point), evaluate(result.written, *point), atol=1e-6)
