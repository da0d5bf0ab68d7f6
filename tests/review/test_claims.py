import pytest

from derive.render.report import hint_text
from derive.review.claims import review_claim
from tests.claims import stated


def reviewed(text):
    problem = stated(text)
    return review_claim(problem.claims[0], problem.assumptions)


def test_a_chain_has_the_verdict_of_its_weakest_link():
    finding = reviewed("assert ((A + B).T == A.T + B.T\n == A + B\n == B + A)")
    assert [link.verdict.verdict for link in finding.links] == ["proved", "refuted", "proved"]
    assert [link.place.line - finding.claim.place.line for link in finding.links] == [0, 1, 2]
    assert finding.verdict.verdict == "refuted"


@pytest.mark.parametrize("middle", ["sqrt(x)**2", "exp(log(x))", "(x**t)**(1 / t)"])
def test_the_ends_are_compared_where_the_middle_is_not_defined(middle):
    finding = reviewed(f"abs(x) == {middle} == x")
    assert all(link.verdict.holds for link in finding.links)
    assert finding.verdict.verdict == finding.ends.verdict.verdict == "refuted"


def test_a_narrow_middle_alone_refutes_nothing():
    finding = reviewed("x == exp(log(x)) == x + 0")
    assert finding.verdict.holds
    assert list(map(str, finding.verdict.conditions)) == ["x > 0"]


@pytest.mark.parametrize(
    ("text", "kind", "repaired"),
    [
        ("grad(norm(u - X @ x)**2, x) == 2 * X.T @ (u - X @ x)", "sign", "-2 * X.T @ (u - X @ x)"),
        ("(x - y)**2 == x**2 + 2 * x * y + y**2", "sign", "x**2 - 2 * x * y + y**2"),
        ("grad(x.T @ x, x) == x", "factor", "2 * x"),
        ("grad(mean(X @ x), x) == X.T @ ones(m)", "factor", "1 / m * X.T @ ones(m)"),
        ("grad(y.T @ x + t * x.T @ x, x) == y + t * x", "factor", "y + 2 * (t * x)"),
        ("grad(logdet(A), A) == inv(A)", "transpose", "inv(A).T"),
        ("grad(y.T @ x, x) == y.T", "transpose", "y"),
        ("grad(y.T @ A @ x, x) == A @ y", "transpose", "A.T @ y"),
        ("jacobian(X @ x, x) == X.T", "layout", "X"),
        ("inv(A @ B) == inv(A) @ inv(B)", "order", "inv(B) @ inv(A)"),
        ("(A @ B).T == B.T * A.T", "matmul", "B.T @ A.T"),
        ("inv(A * B) == inv(B) * inv(A)", "matmul", "inv(B) @ inv(A)"),
        ("det(A**-1) == 1 / det(A)", "matrix_reading", "1 / det(A)"),
        ("exp(trace(A)) == det(exp(A))", "matrix_reading", "det(expm(A))"),
    ],
)
def test_a_slip_gets_its_repair(text, kind, repaired):
    hint = reviewed(text).links[0].hints[0]
    assert (hint.kind, str(hint.right)) == (kind, repaired)


def test_the_side_that_was_worked_out_is_repaired():
    hint = reviewed("x == grad(x.T @ x, x)").links[0].hints[0]
    assert str(hint.left) == "2 * x"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("grad(x.T @ A @ x + trace(B), x) == 2 * A @ x", "it holds if A is symmetric"),
        ("(A @ B).T == B @ A", "it holds if A and B are symmetric"),
        ("norm(t * x) == t * norm(x)", "it holds if t is positive"),
        ("exp(logdet(A)) == det(A)", "it holds if A is positive definite"),
        ("grad(sum(A * sin(A)), A) == A", "the derivative is: grad(sum(A * sin(A)), A) == "),
        ("diff(x.T @ x, x[i]) == y[i]", "the derivative is: diff(x.T @ x, x[i]) == "),
    ],
)
def test_advice(text, advice):
    assert any(hint_text(hint).startswith(advice) for hint in reviewed(text).links[0].hints)


@pytest.mark.parametrize("text", ["trace(A @ B) == trace(A) * trace(B)", "A @ B == B @ A", "abs(x) == -x * y"])
def test_no_repair_is_offered_that_fails_or_says_nothing(text):
    assert not reviewed(text).links[0].hints
