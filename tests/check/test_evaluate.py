import numpy as np
import pytest

from derive.check.numeric import balls
from derive.check.numeric.evaluate import OutOfWork, Point, Setting, Work
from derive.core.expr import Symbol
from derive.core.walk import nodes
from tests.claims import link
from tests.reference import evaluate, random_point


def in_balls(expr, sizes, values, work=10**7):
    with balls.precision(700):
        symbols = [node for node in nodes(expr, enter=True) if isinstance(node, Symbol)]
        known = {s: balls.balls(np.reshape(values[s.name], [size.at(sizes) for size in s.shape])) for s in symbols}
        point = Point(Setting(sizes, balls.UNIT / 2**200, Work(work)), known)
        return point(expr).astype(float).reshape(point.lengths([*(index.size for index in expr.free), *expr.axes]))


@pytest.mark.parametrize(
    "text",
    [
        "X @ (A - 2 * B.T) / m + x**3 - u[:, None]",
        "solve(S, A) + adjugate(A) * det(B) - logdet(A) * matrix_power(S, -2)",
        "kron(X, A) @ vec(B) + kron(u, y)",
        "diag(diag(A)) + tril(A) - triu(B) + outer(x, y) * trace(A) * dot(x, y)",
        "softmax(X, axis=0) + log_softmax(X, axis=1) + logsumexp(X, axis=0) + mean(X) + norm(x, 3)",
        "sum(X, axis=1) + norm(X, axis=1) + onehot(c) @ x",
        "where(x > 0, log(x), 0) + ones(n) + zeros(n)",
        "sum(A[i, j] * B[j] / (x[i] - x[j]) for i in range(n) for j in range(n) if j != i)",
        "X[i, c[i]] + A[:, j][k] * delta(j, k) + (j < k) + A[1, 0]",
        "A[i] + [x[k] * y[i] for k in range(n)]",
        "grad(logdet(S) + sum(A * S), S) + grad(sum(sin(A @ C)), C)",
        "jacobian(tanh(X @ A), A)",
        "hessian(logsumexp(X @ x), x) + diff(inv(S) @ A, A[i, j])",
        "jacobian(x.T @ y, x) + vjp(sin(A @ x), x, B[i]).T + jvp(x**2, x, A[j]).T",
        "diff(exp(x[i] * t), x[i]) + hvp(sum(x**4), x, y)[i]",
        "r = A @ x; assert grad(r.T @ (r + x), r) + subs(sin(r), x, B[i])",
    ],
)
def test_values_agree_with_numpy(text):
    expr = link(f"{text} == 0")[0]
    sizes, values = random_point(expr)
    got = in_balls(expr, sizes, values)
    for at in np.ndindex(got.shape[: len(expr.free)]):
        indices = {index.name: k for index, k in zip(expr.free, at, strict=True)}
        assert got[at] == pytest.approx(evaluate(expr, sizes, values, indices), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("text", ["inv(A - A)", "x / (x - x)", "0 * log(-S[0, 0])", "subs(grad(norm(x), x), x, 0)"])
def test_what_is_undefined_has_no_value(text):
    expr = link(f"{text} == 0")[0]
    assert np.isnan(in_balls(expr, *random_point(expr))).all()


def test_work_is_counted_before_it_is_done():
    with pytest.raises(OutOfWork):
        in_balls(link("eye(n) == 0")[0], {"n": 10**6}, {})
