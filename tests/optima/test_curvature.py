"""What the rules of composition call convex or concave must lie below or above its chords."""

import itertools

import numpy as np
import pytest

import derive
from derive.indices.algebra import Algebra
from derive.indices.letters import Letters
from derive.optima.curvature import CONCAVE, CONVEX, Composition
from tests.reference import evaluate

DECLARED = "x: positive vector(n); a: vector(n); w: positive vector(n); A: matrix(n, n); S: spd matrix(n, n)\n"
INNER = ["x", "A @ x - a", "x * w", "a * x", "exp(x)", "log(x)", "1 / x", "x**2", "sqrt(x)", "abs(x - w)", "-x**3"]
OUTER = [
    *(
        "sum(u)",
        "a @ u",
        "w @ u",
        "u @ u",
        "u @ S @ u",
        "u @ A @ u",
        "(w * u) @ S @ u",
        "u @ A.T @ A @ u",
        "u @ A @ A @ u",
    ),
    *("sum(u)**2", "(a @ u) * (w @ u)", "sum(w * u**2)", "sum(a * u**2)", "sum(u**3)", "norm(u)", "logsumexp(u)"),
    *(
        "sum(log(sigmoid(u)))",
        "sum(log(1 - sigmoid(u)))",
        "sum(x * log(x / w) + u)",
        "sum(a * x * log(x))",
        "log(w @ exp(u))",
    ),
    *(
        "sum(maximum(u, a))",
        "sum(minimum(u, a))",
        "sum(1 / exp(u))",
        "logdet(S + diag(exp(u)))",
        "(a @ S @ a) * sum(u)",
    ),
]


@pytest.mark.parametrize("coordinates", ["plain", "logarithm"])
def test_a_curvature_holds_along_chords(coordinates):
    rng, claims = np.random.default_rng(0), 0
    for inner, outer in itertools.product(INNER, OUTER):
        problem = derive.parse(f"{DECLARED}u = {inner}; f = {outer}").stated
        function = problem.definitions[-1]
        curvature = Composition(Algebra(Letters()), {problem.symbols[0]: coordinates}, []).of(function)
        claims += bool(curvature)
        for _ in range(8 * bool(curvature)):
            a, A, root = rng.normal(size=3), *rng.normal(size=(2, 3, 3))
            data = {"a": a, "w": np.exp(rng.normal(size=3)), "A": A, "S": root @ root.T + 0.01 * np.eye(3)}
            ends = np.exp(rng.uniform(-1.5, 1, size=(2, 3)))
            middle = ends.mean(0) if coordinates == "plain" else np.sqrt(ends.prod(0))
            first, second, between = (evaluate(function, {"n": 3}, data | {"x": x}).item() for x in (*ends, middle))
            gap = ((first + second) / 2 - between) / (1 + abs(between))
            assert gap > -1e-9 or CONVEX not in curvature, (inner, outer)
            assert gap < 1e-9 or CONCAVE not in curvature, (inner, outer)
    assert claims > len(INNER) * len(OUTER) / 5
