"""What is a definition, a claim, a condition or an update, and what follows from a wrong line."""

import numpy as np
import pytest

import derive
from derive.render.reading import document_json, document_report
from derive.review.documents.review import convert, review_document

SETTING = r"""$X \in \R^{m \times n}$, $A \in \R^{n \times n}$, $y \in \R^m$, $w, v \in \R^n$.
$$r = Xw - y, \quad L = \tfrac12 r^T r$$
"""
RIGHT, WRONG, SKIPPED = "holds", "refuted", "skipped"


def links(text, given=""):
    return [link for claim in review_document(SETTING + text, "notes.md", given).claims for link in claim.links]


def outcomes(text, given=""):
    return [RIGHT if link.verdict.holds else link.verdict.verdict for link in links(text, given)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (r"$$\nabla_w L = 0$$", "condition"),
        (r"$$X^T X w = X^T y$$", "condition"),
        (r"$$\nabla_w L \overset{!}{=} v$$", "condition"),
        (r"$$\nabla_w L = \lambda v$$", "condition"),
        (r"$$L \approx y^T y$$", "approximation"),
        (r"$$(m \times n)(n \times 1) = m \times 1$$", "sizes"),
        (r"$$\nabla_w L = B w$$", "condition"),
        (r"$$\nabla_w L = \mystery{w}$$", r"\newcommand"),
        (r"$$\frac{\partial r}{\partial X} = w^T$$", "by components"),
        (r"It is tempting to write $\nabla_w L = X^T y$.", "says that this is wrong"),
        (r"If the targets vanish, $$\nabla_w L = X^T X w$$", "special case"),
    ],
)
def test_what_is_no_claim_or_cannot_be_read_is_skipped_with_the_reason(text, reason):
    [link] = links(text)
    assert link.verdict.verdict == SKIPPED
    assert reason in link.verdict.reason


@pytest.mark.parametrize("sign", [r"\leftarrow", ":=", "="])
def test_an_update_is_skipped_and_changes_nothing(sign):
    update, claim = review_document(SETTING + rf"$$w {sign} w - \eta X^T r$$ $$\nabla_w L = X^T r$$", "a.md").claims
    assert (update.verdict.verdict, update.verdict.reason) == (SKIPPED, "an update rule is not a claim")
    assert claim.verdict.holds


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # the error is kept, or is mended, in the rest of the chain
        (r"$$\nabla_w L = -X^T r = X^T y - X^T X w$$", [WRONG, RIGHT]),
        (r"$$\nabla_w L = -X^T r = X^T X w - X^T y$$", [WRONG, RIGHT]),
        (r"$$\nabla_w L = X r = X (Xw - y)$$", [WRONG, SKIPPED]),
        # it is carried into later equations
        (r"$$\nabla_r L = 2r$$ $$\nabla_w L = 2 X^T r$$", [WRONG, SKIPPED]),
        (r"$$\nabla_w L = 2 X^T r$$ $$\nabla^2_w L = 2 X^T X$$", [WRONG, SKIPPED]),
        (r"$$\partial L / \partial w_j = -\sum_i r_i X_{ij}$$ $$\nabla_w L = -X^T r$$", [WRONG, SKIPPED]),
        (r"$$dL = 2 r^T X \, dw$$ $$\nabla_w L = 2 X^T r$$", [WRONG, SKIPPED]),
        (r"$$L = \tfrac12 (w^T X^T X w - y^T X w + y^T y)$$ $$\nabla_w L = X^T X w - X^T y / 2$$", [WRONG, SKIPPED]),
        # a second error is an error of its own
        (r"$$\nabla_r L = 2r$$ $$\nabla_w L = -2 X^T r$$", [WRONG, WRONG]),
        (r"$$\nabla_w L = 0$$ $$\nabla^2_w L = -X^T X$$", [SKIPPED, WRONG]),
    ],
)
def test_a_wrong_line_is_reported_once(text, expected):
    assert outcomes(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        r"$$\nabla_w L = X^T r \;\;\; (2)$$",
        r"$$\begin{aligned} \nabla_w L &= X^T r & [\text{chain}] \end{aligned} \; \blacksquare$$",
        r"$$\nabla_w \|r\|^2 + \lambda \|w\|^2 = 2 X^T r + 2 \lambda w$$",
        r"$c_i \in \{1, \dots, K\}^n$. $$\sum_{i=1}^m c_i^T w = w^T \sum_{i=1}^m c_i$$",
        r"$$L(w + v) = L(w) + r^T X v + \tfrac12 \|Xv\|^2$$",
    ],
)
def test_loose_notation_is_read_as_it_is_meant(text):
    assert outcomes(text) == [RIGHT]


def test_a_document_is_held_to_one_layout():
    numerator = r"$$\frac{\partial r}{\partial w} = X$$ $$\frac{\partial (A w)}{\partial w} = A$$"
    denominator = r"$$\frac{\partial (X A w)}{\partial w} = A^T X^T$$"
    assert outcomes(numerator) == [RIGHT, RIGHT]
    assert outcomes(denominator) == [RIGHT]
    assert outcomes(numerator + denominator) == [RIGHT, RIGHT, WRONG]


@pytest.mark.parametrize("gradient", [r"\tfrac12 (A + A^T)", "A^T", r"A + A^T - \mathrm{diag}(A)"])
def test_each_convention_for_a_symmetric_variable_is_right(gradient):
    text = r"$S \in \mathbb{R}^{n \times n}$ is symmetric. $$\nabla_S \mathrm{tr}(A S) = %s$$"
    assert outcomes(text % gradient) == [RIGHT]
    assert outcomes(text % f"2 ({gradient})") == [WRONG]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (r"Let $B \in \mathbb{R}^{n \times n}$ be symmetric.", RIGHT),
        (r"Take a positive definite $B \in \mathbb{R}^{n \times n}$.", RIGHT),
        (r"Sei $B \in \mathbb{R}^{n \times n}$ symmetrisch.", RIGHT),
        (r"$B \in \mathbb{R}^{n \times n}$는 대칭 행렬이다.", RIGHT),
        (r"Let $B$ and $C$ be symmetric $n \times n$ matrices.", RIGHT),
        (r"Let $B \in \mathbb{S}^n$.", RIGHT),
        (r"Let $B \in \mathbb{R}^{n \times n}$ with $B = B^T$.", RIGHT),
        (r"Let $B \in \mathbb{R}^{n \times n}$.", WRONG),
        (r"Let $B \in \mathbb{R}^{n \times n}$, not necessarily symmetric.", WRONG),
        (r"Let $B \in \mathbb{R}^{n \times n}$ and a symmetric $C \in \mathbb{R}^{n \times n}$ be given.", WRONG),
        (r"Let $C \in \mathbb{R}^{n \times n}$ be symmetric and $B \in \mathbb{R}^{n \times n}$ arbitrary.", WRONG),
    ],
)
def test_properties_come_from_the_words_beside_a_name(words, expected):
    assert outcomes(words + r" Then $$\nabla_w (w^T B w) = 2 B w$$") == [expected]


@pytest.mark.parametrize(
    "anew",
    [
        r"Now define $$L = r^T r$$",
        r"$$L := r^T r$$",
        r"$$L = r^T r + \lambda v^T v$$",
        r"Again $w \in \mathbb{R}^n$. $$L = r^T r$$",
    ],
)
def test_a_name_may_be_defined_anew(anew):
    assert outcomes(anew + r" $$\nabla_w L = 2 X^T r$$") == [RIGHT]


def test_a_second_equation_for_a_name_is_otherwise_a_claim():
    assert outcomes("$$L = r^T r$$") == [WRONG]


def test_what_the_text_leaves_out_can_be_given():
    claim = r"$$\nabla_w (w^T B w) = 2 B w$$"
    assert outcomes(claim) == [SKIPPED]
    assert outcomes(claim, "B: symmetric matrix(n, n)") == [RIGHT]
    assert outcomes("<!-- derive: B = X.T @ X -->\n" + claim) == [RIGHT]
    assert outcomes("<!-- derive: B: matrix(n, n) -->\n" + claim) == [WRONG]
    assert outcomes(claim.replace("B", "A"), "A: symmetric matrix(n, n)") == [RIGHT]


def test_a_mistake_in_a_comment_is_placed_in_the_document():
    with pytest.raises(derive.DeriveError, match=r"notes\.md:3:17: .*matrx"):
        links("<!-- derive: B: matrx(n, n) -->")


def test_a_document_with_nothing_to_check_does_not_pass():
    finding = review_document(SETTING, "notes.md")
    assert not finding.passes
    assert "nothing could be checked in notes.md" in document_report(finding)


def test_the_report_shows_the_reading_the_wrong_line_and_the_counts():
    finding = review_document(SETTING + r"$$F = \lambda L$$ $$\nabla_w L = -X^T r = 0$$", "notes.md")
    report = " ".join(document_report(finding).split())
    for part in ("line 1 X: matrix(m, n)", "line 2 r = X @ w - y", "assumed lambda: scalar", "notes.md:3", "sign"):
        assert part in report
    assert report.endswith("1 of 2 links checked: 1 skipped, 1 refuted")
    assert {"name": "y", "line": 1, "reading": "y: vector(m)", "assumed": False} in document_json(finding)["symbols"]


def test_kernels_are_built_from_a_converted_document():
    kernels = derive.parse(convert(SETTING + r"$$\nabla_w L = X^T r$$", "notes.md")).kernels()
    X, y, w = np.arange(6.0).reshape(3, 2), np.ones(3), np.array([1.0, -2.0])
    np.testing.assert_allclose(kernels.grad_L_w(X=X, y=y, w=w), X.T @ (X @ w - y))


def test_a_gradient_may_be_named_as_in_a_program():
    text = r"Write $dr = \partial L / \partial r$ and $dw = \nabla_w L$. Then "
    assert outcomes(text + r"$$dr = r, \qquad dw = X^T dr, \qquad dw = -X^T r$$") == [RIGHT, RIGHT, "refuted"]


def test_a_sigma_with_a_subscript_is_a_factor():
    assert outcomes(r"With $F = \sigma_1^2 L$, $$\frac{\partial F}{\partial \sigma_1} = \sigma_1 (r^T r)$$") == [RIGHT]
