import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from derive import ops
from derive.core.expr import Symbol, jacobian
from derive.core.spelling import spell
from derive.core.walk import nodes
from derive.readers.language.statements import read_problem
from derive.render.latex import Printer, latex
from derive.render.latex.explicit import explicit
from derive.render.latex.lettering import Names
from derive.render.mathtext.lines import broken, width
from derive.render.mathtext.plain_math import plain, with_braces
from derive.render.mathtext.tree import parse
from derive.review.documents.review import review_document
from tests.reference import evaluate, random_point
from tests.strategies import DECLARATIONS, SHAPES, SYMBOLS, expressions

any_expression = st.sampled_from(SHAPES).flatmap(expressions)


def read(source):
    return read_problem(f"{DECLARATIONS}\nF = {source}").definitions[-1].body


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("omega", r"\omega"),
        ("ω", r"\omega"),
        ("Y_hat", r"\hat{Y}"),
        ("Ŷ", r"\hat{Y}"),
        ("yhat", r"\hat{y}"),
        ("L_tilde", r"\tilde{L}"),
        ("W1", "W_1"),
        ("W_Q", "W_Q"),
        ("sigma_f", r"\sigma_f"),
        ("P_new", r"P_{\mathrm{new}}"),
        ("Z1_dot", r"\dot{Z}_1"),
        ("Delta_Y_hat", r"\Delta_{\hat{Y}}"),
        ("delta_z3", r"\delta_{z_3}"),
        ("w_star", r"w^{\star}"),
        ("learning_rate", r"\mathsf{learning\_rate}"),
        ("가중치", r"\text{가중치}"),
    ],
)
def test_names_follow_convention(name, shown):
    assert Names(["Y_hat", "z3"] if "elta" in name else []).of(name).latex() == shown


def test_two_names_never_look_alike():
    names = Names(["W1", "W_1", "omega", "ω", "theta"])
    assert len({names.of(name).latex() for name in names.known}) == 5
    assert names.spare("theta", "phi") == "phi"


@given(st.text(st.characters(categories=["Ll", "Lu", "Lo", "Nd", "Pc", "Mn"]), min_size=1).filter(str.isidentifier))
def test_any_name_is_well_formed(name):
    assert parse(Names([name]).of(name).latex(bold=True))


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("2 / m * X.T @ (X @ w - y)", r"\frac{2}{m} X^{\top} (X \mathbf{w} - \mathbf{y})"),
        ("-2 * X.T @ y / m", r"-\frac{2}{m} X^{\top} \mathbf{y}"),
        ("norm(y)**2 / (2 * m)", r"\frac{1}{2 m} \lVert \mathbf{y} \rVert^2"),
        ("1 * x + -w + (-x + w)", r"\mathbf{x} - \mathbf{w} - \mathbf{x} + \mathbf{w}"),
        ("x - (w - x)", r"\mathbf{x} - (\mathbf{w} - \mathbf{x})"),
        ("X + w", r"X + \mathbf{1}_m \mathbf{w}^{\top}"),
        ("X * y[:, None]", r"\mathrm{diag}(\mathbf{y}) X"),
        ("X / w", r"X \, \mathrm{diag}(\mathbf{w})^{-1}"),
        ("1 - y", r"\mathbf{1}_m - \mathbf{y}"),
        ("mean(X, axis=0)", r"\frac{1}{m} X^{\top} \mathbf{1}_m"),
        ("sum(X * Y)", r"\langle X, Y \rangle"),
        ("(A @ A) * A", r"(A A) \odot A"),
        ("A**2 + A^2", r"A^{\odot 2} + A^2"),
        ("exp(A) + abs(A)", r"\exp_{\odot}(A) + \lvert A \rvert_{\odot}"),
        ("inv(A).T @ inv(inv(A))", r"A^{-\top} (A^{-1})^{-1}"),
        ("(x.T @ w) * A", r"(\mathbf{x}^{\top} \mathbf{w}) A"),
        ("softmax(X, axis=1)", r"\mathrm{softmax}_{\mathrm{rows}}(X)"),
        ("logdet(S)", r"\log \det(S)"),
        ("x[0] * X[1, 2]", "x_1 X_{2,3}"),
        ("sum(x[i] for i in range(n))**2", r"\left( \sum_{i=1}^n x_i \right)^2"),
        (
            "sum(norm(Q[i] - X[i] - x) for i in range(m))",
            r"\sum_{i=1}^m \, \lVert \mathbf{q}_i - X_{i,:}^{\top} - \mathbf{x} \rVert",
        ),
        ("grad(x.T @ w, x) * w", r"\bigl( \nabla_{\mathbf{x}} (\mathbf{x}^{\top} \mathbf{w}) \bigr) \odot \mathbf{w}"),
        ("hessian(norm(x)**2, x)", r"\nabla^2_{\mathbf{x}} \lVert \mathbf{x} \rVert^2"),
        ("diff(diff(t, t), a)", r"\frac{\partial^2 t}{\partial t \, \partial a}"),
        ("hessian(det(A), A)[0, 0, 0, 1]", r"\frac{\partial^2}{\partial A_{1,1} \, \partial A_{1,2}} \det(A)"),
        ("eye(n)[0]", r"\mathbf{e}_1"),
        ("1e-9 * t", "10^{-9} t"),
    ],
)
def test_latex(source, shown):
    assert latex(read(source)) == shown


def test_denominator_layout_transposes_the_jacobian():
    matrix, fraction = jacobian(SYMBOLS["y"], SYMBOLS["x"]), r"\frac{\partial \mathbf{y}}{\partial \mathbf{x}}"
    assert latex(matrix) == latex(matrix.T, "denominator") == fraction
    assert latex(matrix.T) == latex(matrix, "denominator") == rf"\left( {fraction} \right)^{{\top}}"


@pytest.mark.parametrize("function", ops.OPS.values(), ids=lambda function: function.name)
def test_every_function_is_in_listed_commands(function):
    assert plain(re.sub(r"#\d", "{x}", function.latex), unicode=False).isascii()


def test_a_function_gives_way_to_a_name():
    assert latex(ops.sigmoid(Symbol("z"))) == r"\sigma(z)"
    assert latex(ops.sigmoid(Symbol("sigma"))) == r"\mathrm{sigmoid}(\sigma)"


@settings(max_examples=150)
@given(any_expression)
def test_making_broadcasts_explicit_keeps_the_value(expr):
    sizes, values = random_point(expr)
    for node in nodes(expr):
        if not node.free and (shown := explicit(node)) is not node:
            assert shown.shape == node.shape
            with np.errstate(all="ignore"):
                np.testing.assert_allclose(evaluate(shown, sizes, values), evaluate(node, sizes, values), 1e-8, 1e-10)


@settings(max_examples=150)
@given(any_expression)
def test_any_expression_prints_cleanly_and_breaks_without_loss(expr):
    text = latex(expr)
    assert not re.search(r"[+-] -|(?<![\w.^{])1 \\cdot", text)
    assert plain(text, unicode=False).isascii()
    lines = broken(text, 28)
    assert max(map(width, lines)) <= 30
    assert "".join(map(plain, lines)).count("(") >= text.count("(")
    assert re.sub(r"\\(left|right|[bB]igg[lr])|[\s{}]", "", "".join(lines)) == re.sub(
        r"\\(left|right)|[\s{}]", "", text
    )


def test_what_is_printed_reads_back_as_the_same_value():
    verdicts = Counter()

    @settings(max_examples=120)
    @given(st.sampled_from(SHAPES).flatmap(lambda shape: expressions(shape, depth=2)))
    def read_back(expr):
        notes = f"$$ G = {Printer(SYMBOLS)(expr)} $$"
        for finding in review_document(notes, "notes.md", given=f"{DECLARATIONS}G = {spell(expr)}").claims:
            assert finding.verdict.verdict != "refuted"
            verdicts[finding.verdict.holds] += 1

    read_back()
    assert verdicts[True] > 2 * verdicts[False]


def test_a_broken_evaluation_bar_is_still_well_formed():
    lines = broken(latex(read("subs(X @ w + y * y + Y @ x * t, w, x)")), 8)
    assert len(lines) > 1
    assert all(map(parse, lines))


def test_lines_break_before_the_loosest_operator():
    assert broken(r"a (b + c) + d (e + f) - g (h + k)", 7) == ["a (b + c)", "+ d (e + f)", "- g (h + k)"]


@pytest.mark.parametrize(
    ("source", "unicode", "ascii"),
    [
        ("2 / m * X.T @ (X @ w - y)", "(2/m) Xᵀ(Xw − y)", "(2/m) X^T (X w - y)"),
        ("(t + 1) / (t * a)", "(t + 1)/(ta)", "(t + 1)/(t a)"),
        ("t / (a / t)", "t/(a/t)", "t/(a/t)"),
        ("(t / a)**2", "(t/a)²", "(t/a)^2"),
        ("sum(x[i]**2 for i in range(n))", "∑ᵢ xᵢ²", "sum_i x_i^2"),
        ("sqrt(t + 1) * inv(A)", "√(t + 1)A⁻¹", "sqrt(t + 1) A^(-1)"),
        ("x * w", "x ⊙ w", "x .* w"),
    ],
)
def test_terminal(source, unicode, ascii):
    assert (plain(latex(read(source))), plain(latex(read(source)), unicode=False)) == (unicode, ascii)


def test_terminal_puts_shapes_under_factors():
    line, under = with_braces(r"\underbrace{X^{\top}}_{n \times m} \underbrace{y}_{m \times 1}")
    assert (line.split(), under) == (["Xᵀ", "y"], "╰n×m╯ ╰m×1╯")
