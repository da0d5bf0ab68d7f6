import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from derive.readers.language.statements import read_problem
from derive.render.report import hint_text
from derive.review.claims import review_claim
from derive.review.edits import edits
from tests import tensors
from tests.check.test_evaluate import in_balls
from tests.claims import stated
from tests.reference import evaluate, random_point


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


TENSORS = "T: tensor(b, m, n); U, V: tensor(b, n, n); W: tensor(n, n, n); assert "


@pytest.mark.parametrize(
    ("text", "kind", "repaired"),
    [
        ("grad(sum(logdet(U)), U) == inv(U)", "transpose", "inv(U).mT"),
        ("grad(sum(V * (U @ U)), U) == V @ U.mT + U @ V", "transpose", "V @ U.mT + U.mT @ V"),
        ("inv(U @ V) == inv(U) @ inv(V)", "order", "inv(V) @ inv(U)"),
        ("(U @ V).mT == V.mT * U.mT", "matmul", "V.mT @ U.mT"),
        ("grad(mean(T**2), T) == 2 * T / n", "factor", "1 / (b * m) * (2 * T / n)"),
        ("grad(sum(logsumexp(T, axis=-1)), T) == softmax(T, axis=1)", "axis", "softmax(T, axis=-1)"),
        ("grad(sum(logsumexp(X, axis=1)), X) == softmax(X, axis=0)", "axis", "softmax(X, axis=1)"),
        (
            "grad(sum(logsumexp(T, axis=-1)), T) == exp(T) / sum(exp(T), axis=1, keepdims=True)",
            "axis",
            "exp(T) / sum(exp(T), axis=-1, keepdims=True)",
        ),
        (
            "softmax(W, axis=-1) == exp(W) / sum(exp(W), axis=-1)",
            "keepdims",
            "exp(W) / sum(exp(W), axis=-1, keepdims=True)",
        ),
        ("n * mean(T, axis=-1, keepdims=True) == sum(T, axis=-1)", "keepdims", "sum(T, axis=-1, keepdims=True)"),
        ('einsum("ijk->jki", W) == W.transpose(2, 0, 1)', "axis", "W.transpose(1, 2, 0)"),
        ("grad(sum(x[1:]**2), x)[1:] == x[1:]", "factor", "2 * x[1:]"),
    ],
)
def test_a_slip_with_axes_gets_its_repair(text, kind, repaired):
    hint = reviewed(TENSORS + text).links[0].hints[0]
    assert (hint.kind, str(hint.right)) == (kind, repaired)
    assert hint_text(hint).endswith(repaired)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sampled_from(tensors.SHAPES).flatmap(tensors.expressions))
def test_an_edit_is_an_expression_that_can_be_typed(side):
    sizes, values = random_point(side)
    for edit in edits(side):
        typed = read_problem(f"{tensors.DECLARATIONS}value = {edit.changed}").definitions[0].body
        assert in_balls(edit.changed, sizes, values) == pytest.approx(evaluate(typed, sizes, values).squeeze())


def test_a_stack_of_matrices_may_lack_a_property():
    hints = reviewed(TENSORS + "(U @ V).mT == V @ U").links[0].hints
    assert "it holds if U and V are symmetric" in map(hint_text, hints)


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
