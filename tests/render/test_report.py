import json
from dataclasses import replace

import numpy as np
import pytest

from derive.check.judge import judge
from derive.core.verdict import Verdict
from derive.render.report import claim_text, report, report_json
from derive.render.snippet import snippet
from derive.review.claims import review_claim
from derive.review.findings import ClaimFinding, LinkFinding
from tests.claims import link, stated


@pytest.fixture(scope="module")
def findings():
    problem = stated('assert inv(A) @ A == eye(n), "inverse"\nassert A @ B == A @ B == B @ A\nassert inv(A - A) == A')
    return [review_claim(claim) for claim in problem.claims]


def test_a_line_for_each_claim_and_a_summary(findings):
    lines = [line for line in report(findings).splitlines() if not line.startswith(" ")]
    assert lines == [
        "proved    <text>:4  inverse  (where A is invertible)",
        "refuted   <text>:5  A @ B == A @ B == B @ A",
        "undecided <text>:6  inv(A - A) == A",
        "3 claims: 1 proved, 1 undecided, 1 refuted",
    ]
    assert "link 2 of 2, on line 5, is refuted" in report(findings)


def test_json(findings):
    first, second, third = json.loads(json.dumps(report_json(findings), allow_nan=False))["claims"]
    assert (first["file"], first["line"], first["label"], first["verdict"]) == ("<text>", 4, "inverse", "proved")
    assert first["conditions"] == ["A is invertible"]
    assert [part["verdict"] for part in second["links"]] == ["proved", "refuted"]
    a, b = (np.array(second["links"][1]["counterexample"]["values"][name]) for name in "AB")
    assert (a @ b != b @ a).any()
    assert "no point" in third["reason"]


def test_tested_says_which_sizes_and_how_many_points(findings):
    verdict = Verdict("tested", sizes_tried=({"m": 2, "n": 7}, {"m": 2, "n": 1}), points=9)
    assert claim_text(ClaimFinding(findings[0].claim, verdict)).endswith("(at 9 points, m = 2, n from 1 to 7)")


def test_a_skipped_line_gives_its_reason_and_no_control_character(findings):
    claim, verdict = replace(findings[0].claim, sides=(), label="a\x1b[2J\nb"), Verdict("skipped", "not readable")
    finding = ClaimFinding(claim, verdict, (LinkFinding(claim.place, verdict),))
    assert claim_text(finding) == "skipped   <text>:4  a [2J b  (not readable)"


@pytest.mark.parametrize(
    "text",
    [
        "r = X @ x - u; assert grad(r.T @ r, x) == X.T @ r",
        "(x.T @ y) * A + t * eye(n) == outer(x, y) @ inv(S)",
        "softmax(X, axis=1) / sum(exp(X), axis=0) == sigmoid(X) - mean(X, axis=1)[:, None]",
        "sum(A[i, j] * x[j] for j in range(n) if j != i) + delta(i, 0) == A[i] @ x + norm(A[:, i], 3)",
        "vec(diag(x) @ A) == kron(diag(A), where(x > 0, x, -(x + y)**2))",
        "lambda, left: scalar; assert lambda / (left * m) == -(lambda - left)**-2",
        "T: tensor(b, m, n); assert softmax(T, axis=-1).mT @ X == T.mT @ (T - mean(T, axis=-1, keepdims=True))",
        "T: tensor(b, m, n); assert sum(T, axis=(0, 1)) == sum(T.transpose(2, 0, 1).reshape(n, -1)**2, axis=1)",
        "U: tensor(b, n, n); assert det(U) * trace(U) == det(U * ones(b, n, n))",
        "sum(f(x)) == sum(onehot(c)) + trace(adjugate(A))",
    ],
)
def test_a_counterexample_runs_as_numpy(text):
    left, right, _ = link(text)
    example, scope = judge(left, right).counterexample, {}
    exec(snippet(left, right, example), scope)
    assert np.ravel(scope["left"]) == pytest.approx(np.ravel(example.left))
    assert np.ravel(scope["right"]) == pytest.approx(np.ravel(example.right))
