"""A stationary point is given only if its formula is defined somewhere."""

import pytest

import derive

FIT = "L = norm(X @ w - y)**2"


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("y, w: vector(n); L = norm(w - mean(w) - y)**2", 0),
        ("X: matrix(n, n); y, w: vector(n); C = X - mean(X, axis=0)[None, :]; L = norm(C @ w - y)**2", 0),
        (f"X: matrix(m, n); y: vector(m); w: vector(n); assume m < n; {FIT}", 0),
        (f"X: matrix(10, 1000); y: vector(10); w: vector(1000); {FIT}", 0),
        (f"X: matrix(m, 20); y: vector(m); w: vector(20); assume m < 10; {FIT}", 0),
        ("y, w: vector(50); L = norm(w - sum(w) / 50 - y)**2", 0),
        ("a, b, y, w: vector(100); L = dot(a, w)**2 + dot(b, w)**2 + dot(y, w)", 0),
        (f"X: matrix(m, 20); y: vector(m); w: vector(20); {FIT}", 1),
        (f"X: matrix(1000, 10); y: vector(1000); w: vector(10); {FIT}", 1),
        (f"X: matrix(m, 784); y: vector(m); w: vector(784); {FIT}", 1),
    ],
)
def test_no_solution_inverts_a_matrix_that_is_always_singular(text, count):
    assert len(derive.parse(f"{text}; minimize L over w").derivation.optimum.points) == count
