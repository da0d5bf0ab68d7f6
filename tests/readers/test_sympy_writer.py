"""What is written evaluates in SymPy to the reference's value, and reads back to that value."""

import numpy as np
import pytest

from derive.ops import OPS
from derive.readers.language.statements import read_problem
from derive.readers.sympy.given_expressions import Statements
from derive.readers.sympy.sympy_spellings import Adjugate
from derive.readers.sympy.to_sympy import Writer
from tests.reference import evaluate
from tests.sympy_values import VALUES, A, f, n, numbers, point, sp, t

DECLARED = """
X, Z: matrix(m, n); A, B: matrix(n, n); W: matrix(n, p); Y: matrix(m, p); b: matrix(1, p)
w, v: vector(n); y, r: vector(m); c, s, t: scalar; f: function
""".replace("; ", "\n")
INSIDE_DOMAIN = {"arccosh": "2 + X**2"}
ENTRYWISE = [
    f"{name}({', '.join([INSIDE_DOMAIN.get(name, 'X**2 / 2'), 'Z**2', 's'][: function.arity])})"
    for name, function in OPS.items()
    if function.is_entrywise and function.arity and name != "polygamma"
]
WRITTEN = [
    *ENTRYWISE,
    "2 / m * X.T @ (X @ w - y)",
    "c * t - w @ v / pi",
    "(w @ A @ v) * w / norm(v)",
    "X @ W + b - y[:, None] + s",
    "y[:, None] * X * w / r[:, None] / v",
    "y[:, None] * w.T + 1 / X + s / (X + Z)",
    "X / Z + (X**2) ** Z + s**X - (X > Z) * (w > 0)",
    "where(abs(r - y) <= 1, (r - y)**2, t) + f''(y) * f(t)",
    "sum(where(X @ where(w > 0, w, w / 8) > 0, y, r) * sum(where(X > Z, log(X - Z), 1), axis=1))",
    "sum(y[i] * r[j] for i in range(m) for j in range(m) if j != i) * (X >= X) + sum(y[i] for i in range(m) if i > 0)",
    "f'(w @ v) * v + f''(trace(A + v.T)) * f'(w[0])",
    "sum(X, axis=0) + mean(X.T, axis=1) * sum(X * Z) + norm(X, axis=0) * norm(w, 3)",
    "softmax(X @ W, axis=1) + log_softmax(Y, axis=0) * logsumexp(y)",
    "diag(softmax(w)) - outer(softmax(w), v)",
    "diag(A @ B) + solve(A, w) + diag(A @ w) @ v * dot(w, v)",
    "adjugate(A @ B).T * det(A) + inv(A + eye(n)) * logdet(B) + matrix_power(A, -2) * trace(B)",
    "tril(A) + triu(B) + zeros(n, n) + ones(n, n)",
    "kron(A, X) @ vec(B) + kron(vec(w.T), vec(y))",
    "X[1] + A[:, 0] * X[0, 1]",
    "sum(outer(X[i], X[i]) * y[i] for i in range(m))",
    "sum(y[i] * r[j] for i in range(m) for j in range(m) if j < i)",
    "[[sum(A[i, k] * B[k, j] for k in range(n)) + delta(i, j) for j in range(n)] for i in range(n)] @ A",
    "[y[i] * A.T for i in range(m)]",
    "2 * [[X * delta(i, j) for j in range(n)] for i in range(n)]",
    "sum([y[i] * A for i in range(m)][k, 0] for k in range(m))",
    "polygamma(1, X**2) + polygamma(2, s)",
    "y[1:] - r[:-1] + y[::-1][1:] * y[-1]",
    "X[1:].T @ Z[:-1]",
    "concatenate([X, Y], axis=1)",
    "block([[A, w], [v.T, t]])",
    "X.reshape(n, m) + X.ravel()[0]",
    "[sum(w[j] * y[i + j] for j in range(n)) for i in range(m - n + 1)]",
    "einsum('ij,ik,jl->kl', X, Y, A)",
    "X[:, :, None] * Y[:, None, :] + W",
    "(X[:, :, None] * Y[:, None, :]).mT @ A + ones(m, p, n)",
    "sum((X[:, :, None] * Y[:, None, :]).transpose(2, 0, 1), axis=(0, 2))",
    "mean(X[:, :, None] * W, axis=1, keepdims=True)",
    "logdet(y[:, None, None] * A + B) + trace(y[:, None, None] * A)",
    "inv(y[:, None, None] * A + B) @ w",
    "inv(w @ w) + det(t) + trace(s) + sum(t)",
]


@pytest.mark.parametrize("text", WRITTEN)
def test_value_is_kept_there_and_back(text):
    expr = read_problem(f"{DECLARED}\nE = {text}").definitions[0]
    names = Statements([*VALUES, f(t)]).names
    expected = evaluate(expr, *point(names))
    written = Writer(names).write(expr)
    assert np.allclose(numbers(written), np.squeeze(expected))
    again = Statements([written])
    assert again.expressions[0].shape == expr.shape
    assert np.allclose(evaluate(again.expressions[0], *point(again.names)), expected)


def test_adjugate_is_defined_at_a_singular_matrix():
    singular = sp.ImmutableMatrix([[1, 2], [2, 4]])
    assert Adjugate(A).T.subs(n, 2).subs(A.subs(n, 2), singular).doit() == sp.Matrix([[4, -2], [-2, 1]])
    assert Adjugate(A).rewrite(sp.Inverse) == sp.Determinant(A) * A.I
