"""Lowering, lifting, shortening and writing out by entries all keep the value."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from derive.core.errors import DeriveError
from derive.indices import polynomial
from derive.indices.algebra import Algebra
from derive.indices.entries import entry
from derive.indices.letters import Letters
from derive.indices.search import shorten
from derive.readers.language.statements import read_problem
from tests.reference import evaluate, random_point
from tests.strategies import DECLARATIONS, SHAPES, SYMBOLS, expressions

EXPRESSIONS = st.sampled_from(SHAPES).flatmap(expressions)
SIZES = {"m": 3, "n": 2}


def read(text):
    return read_problem(f"{DECLARATIONS}\nvalue = {text}").definitions[-1].body


def shortest(expr):
    algebra = Algebra(Letters(SYMBOLS))
    return shorten(algebra, algebra.lower.terms(expr), expr.shape)


@settings(max_examples=120, phases=[Phase.generate])
@given(EXPRESSIONS)
def test_every_form_on_the_way_to_the_shortest_has_the_same_value(expr):
    point = random_point(expr, sizes=SIZES)
    for form in shortest(expr):
        assert form.expr.shape == expr.shape
        assert np.allclose(evaluate(form.expr, *point), evaluate(expr, *point))


@settings(max_examples=80, phases=[Phase.generate])
@given(EXPRESSIONS)
def test_an_entry_written_out_is_that_entry(expr):
    letters, point = Letters(SYMBOLS), random_point(expr, sizes=SIZES)
    indices = letters.pick_all(expr.axes)
    written, whole = entry(expr, indices, letters), evaluate(expr, *point)
    for place in np.ndindex(whole.shape):
        at = {index.name: k for index, k in zip(indices, place, strict=True)}
        assert np.isclose(evaluate(written, *point, at), whole[place])


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("sum(X[i, j] * y[i] * x[j] for i in range(m) for j in range(n))", "y.T @ X @ x"),
        ("sum(p[i] * outer(X[i], X[i]) for i in range(m))", "X.T @ diag(p) @ X"),
        ("trace(A @ S) - trace(S @ A.T)", "0"),
        ("sum(Q, axis=1) * y", "y"),
        ("inv(A) @ A @ x", "x"),
        ("kron(A, B) @ vec(X)", "vec(B @ X @ A.T)"),
        ("X.T @ X @ w - X.T @ y", "X.T @ (X @ w - y)"),
        ("sum(delta(i, 1) for i in range(m))", "1"),
    ],
)
def test_the_shortest_form(text, short):
    assert shortest(read(text))[-1].expr is shortest(read(short))[-1].expr
    assert len(str(shortest(read(text))[-1].expr)) <= len(short)


def test_a_product_with_too_many_terms_is_refused():
    terms = Algebra(Letters(SYMBOLS)).lower.terms(read("x + w + sin(x) + cos(x)"))
    with pytest.raises(DeriveError, match="too large"):
        polynomial.product([terms] * 7)
