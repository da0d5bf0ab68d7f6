import random

import pytest

from derive.render.markup.html import mathml
from derive.render.mathtext import repertoire
from derive.render.mathtext.plain_math import plain
from derive.render.mathtext.tree import safe
from derive.render.pdf import compiled


@pytest.mark.parametrize(
    "source",
    [
        r"\input{x}",
        r"\def\a{b}",
        r"\href{a}{b}",
        r"\text{\input{x}}",
        r"\begin{document}",
        r"\begin{cases} a & b & c \end{cases}",
        "x^^5cinput",
        "x % y",
        "a & b",
        r"a \\ b",
        "x$",
        "{x",
        "x}",
        "x^2^3",
        "x^2'",
        r"\left( x",
        r"\frac{1}",
        "{" * 500 + "}" * 500,
        r"\hat" * 400 + " x",
        "\\",
        " ",
    ],
)
def test_what_is_not_listed_math_is_refused(source):
    assert safe(source) is None


@pytest.mark.parametrize(
    ("source", "written"),
    [
        (r"\mathcal L", r"\mathcal{L}"),
        (r"\frac12", r"\frac{1}{2}"),
        (r"\operatorname{tr}", r"\mathrm{tr}"),
        ("ωx ≤ f'", r"\omega x \leq f^{\prime}"),
        (r"\begin{pmatrix}a&b\\c\end{pmatrix}", r"\begin{pmatrix} a & b \\ c &  \end{pmatrix}"),
    ],
)
def test_listed_math_is_rewritten(source, written):
    assert safe(source) == written


def accepted():
    """Each listed command, and whatever is accepted of random strings of them."""
    single = [*repertoire.SHOWN, *repertoire.OPERATORS, *(f"a{space} b" for space in repertoire.SPACES)]
    single += [command + "{A}" * count for command, count in repertoire.ARITY.items()]
    single += [rf"\left{d} x \right{d} \big{d}" for d in sorted(repertoire.DELIMITERS)]
    tokens = [*sorted(single), *sorted(repertoire.ARITY), *list("{}^_'x1 &[") * 30, r"\\", r"\left(", r"\right."]
    tokens += [r"\begin{bmatrix}", r"\end{bmatrix}", r"\text{a b}"] * 8
    rng = random.Random(0)
    soup = [" ".join(rng.choices(tokens, k=rng.randint(1, 7))) for _ in range(3000)]
    assert all(map(safe, single))
    return list(filter(None, map(safe, [*sorted(single), *soup])))


def test_whatever_is_accepted_renders_everywhere(need, katex_errors):
    need("pdflatex")
    formulas = accepted()
    assert [f for f in formulas if safe(f) != f] == []
    assert all(plain(formula, unicode=False).isascii() for formula in formulas)
    assert katex_errors(formulas) == []
    assert [f for f in formulas if not mathml(f).startswith("<math")] == []
    body = "\n\n".join(f"${formula}$" for formula in formulas)
    assert compiled(rf"\documentclass{{article}}\usepackage{{amsmath,amssymb}}\begin{{document}}{body}\end{{document}}")
