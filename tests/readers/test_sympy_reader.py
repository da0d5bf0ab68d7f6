"""What is read has the value that SymPy gives it, and what is not read is refused by name."""

import numpy as np
import pytest
import sympy as sp
from sympy import Determinant, HadamardPower, HadamardProduct, KroneckerDelta, OneMatrix, Q, Sum, Trace
from sympy.codegen.cfunctions import log1p
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.core.errors import DeriveError
from derive.core.spelling import spell_definition
from derive.core.walk import definitions
from derive.readers.sympy.given_expressions import Statements
from derive.readers.sympy.symbol_names import identifier
from derive.readers.sympy.sympy_spellings import REWRITTEN
from tests.reference import evaluate
from tests.sympy_values import A, B, W, X, Y, Z, b, c, f, i, j, k, m, n, numbers, p, point, r, s, t, v, w, y

over_n, over_m = (0, n - 1), (0, m - 1)

READ = [
    (y - X * w).T * (y - X * w) / (2 * m),
    -X.T * X * w / s + t * v,
    w * (w.T * v) ** -1 * v.T,
    sp.sqrt(w.T * w) * c,
    (w.T * w) ** t,
    A**3 - A**-2 + A.I.T + sp.Identity(n) + sp.ZeroMatrix(n, n),
    Trace(A * B) + 1 + sp.log(Determinant(A) ** 2) * sp.pi / sp.E,
    Trace(c) * sp.Float(0.25) - Determinant(c),
    HadamardProduct(X, Z, X) + HadamardPower(X, -2) + HadamardPower(s, Z),
    HadamardPower(HadamardPower(w, 2), v),
    sp.KroneckerProduct(A, X, w) * sp.KroneckerProduct(v, w),
    X * W + OneMatrix(m, 1) * b,
    sp.DiagMatrix(w) * A * sp.DiagMatrix(v.T),
    sp.Adjoint(X) * y,
    X.applyfunc(lambda u: 1 / (1 + sp.exp(-u))),
    b.applyfunc(lambda u: sp.Max(u, t, 0) - sp.Min(u, 0) + sp.Abs(u) * sp.sign(u) + f(u)),
    X.applyfunc(lambda u: sp.Piecewise((u**2, (u > 0) & (u < 1)), (t, (u < -1) | (u > 1)), (-u, True))),
    w.applyfunc(lambda u: s),
    X.applyfunc(lambda u: sp.Heaviside(1 - u, 0) + sp.Heaviside(u + t, 1) + sp.Heaviside(u, 0.25)),
    w.applyfunc(lambda u: Trace(u * A * B)),
    w.applyfunc(lambda u: Sum(sp.exp(u - y[i, 0]), (i, *over_m))),
    Sum((y[i, 0] - Sum(X[i, j] * w[j, 0], (j, *over_n))) ** 2, (i, *over_m)),
    Sum(X[i - 1, j - 1] * y[i - 1, 0], (i, 1, m), (j, 1, n)),
    Sum(A[i, j] * KroneckerDelta(i, j), (i, *over_n), (j, *over_n)),
    Sum(sp.Piecewise((A[i, j], sp.Ne(i, j)), (0, True)), (i, *over_n), (j, *over_n)),
    Sum(t, (i, 1, m)) + Sum(b[0, k] * c[0, 0], (k, 0, p - 1)) + X[1, 0],
    Sum(X[i, :].T * Y[i, :], (i, *over_m)),
    X[:, 1] + y,
    (w.T * A * B * v)[0, 0] + (b * W.T * w)[0, 0],
    MatrixElement(A.I, 0, 1),
    sp.FunctionMatrix(m, n, sp.Lambda((i, j), y[i, 0] * w[j, 0])),
    sp.FunctionMatrix(1, n, sp.Lambda((i, j), X[0, j] * c[i, 0])),
    Sum((y[i + 1, 0] - y[i, 0] ** 2) ** 2, (i, 0, m - 2)),
    Sum((y[i, 0] - y[i - 1, 0]) * r[m - 1 - i, 0], (i, 1, m - 1)) + w[n - 1, 0],
    Sum(y[i + j, 0] * w[j, 0], (j, *over_n), (i, 0, m - n)),
    X[1:, :].T * Z[: m - 1, :] + X[0:2, :].T * X[0:2, :],
    sp.loggamma(s) + sp.digamma(s) * sp.polygamma(2, s),
    f(s * t).diff(t, 2) + f(t).diff(t).subs(t, s**2),
]


@pytest.mark.parametrize("expr", READ, ids=range(len(READ)))
def test_value_is_sympys(expr):
    statements = Statements([expr])
    assert np.allclose(evaluate(statements.expressions[0], *point(statements.names)), numbers(expr))


@pytest.mark.parametrize("function", [*REWRITTEN, log1p, sp.tan, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.acosh, sp.erf])
def test_scalar_functions(function):
    expr = function(s, s / 2) if function in (sp.beta, sp.binomial) else function(s if function is sp.acosh else t)
    statements = Statements([expr])
    assert np.isclose(evaluate(statements.expressions[0], *point(statements.names)), numbers(expr))


@pytest.mark.parametrize(("first", "last"), [(i + 1, m - 1), (i, m - 1), (0, i), (0, i - 1), (1, m - 1), (0, 1)])
def test_sum_over_part_of_an_axis(first, last):
    statements = Statements([Sum(y[i, 0] * r[j, 0], (j, first, last), (i, *over_m))])
    sizes, values = point(statements.names)
    ends = [[sp.S(end).subs({i: row, m: 3}) for end in (first, last + 1)] for row in range(3)]
    expected = sum(values["y"][row] * values["r"][start:stop].sum() for row, (start, stop) in enumerate(ends))
    assert np.isclose(evaluate(statements.expressions[0], sizes, values), expected)


def test_a_convolution_and_a_free_shifted_index():
    statements = Statements([Sum(y[i - j, 0] * r[j, 0], (j, 0, i), (i, *over_m)), y[k + 1, 0] - y[k, 0]])
    total, difference = statements.expressions
    sizes, values = point(statements.names)
    assert np.isclose(evaluate(total, sizes, values), np.convolve(values["y"], values["r"])[:3].sum())
    assert (str(difference), str(difference.free[0].size)) == ("y[k + 1] - y[k]", "m - 1")


x3 = sp.MatrixSymbol("x", 3, 1)


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        (sp.log(w.T * w), "log(w.T @ w)"),
        (-w.T * v / (2 * m), "-w.T @ v / (2 * m)"),
        (t * sp.Float(0.1), "0.1 * t"),
        (t * (2 / 3), "2 * t / 3"),
        (t * 0.6666, "0.6666 * t"),
        (sp.DiagonalOf(A), "diag(A)"),
        (sp.DiagonalMatrix(A), "diag(diag(A))"),
        (sp.DotProduct(w, v.T), "dot(w, v)"),
        (x3[-1, 0], "x[2]"),
        (X[i, j] * KroneckerDelta(j, k), "delta(j, k) * X[i, j]"),
        (sp.Derivative(Trace(A), A), "grad(trace(A), A)"),
        (sp.Function("exp")(t) * sp.Function("Trace")(t), "Trace(t) * exp(t)"),
    ],
)
def test_spelling(expr, text):
    assert str(Statements([expr]).expressions[0]) == text


def test_explicit_matrix_gets_a_name():
    given = sp.Matrix([[1, 0, t], [-2, 3, 0]])
    statements = Statements([given * x3])
    assert str(statements.expressions[0]) == "C @ x"
    assert [Statements([part]).expressions[0].shape[0].fixed for part in (given[0, :], given[:, 2])] == [1, 2]
    assert np.allclose(evaluate(statements.expressions[0], {}, {"x": np.array([1, 2, 3]), "t": 5}), [16, 4])


@pytest.mark.parametrize(
    ("expr", "words"),
    [
        (w.applyfunc(sp.floor), "floor is not supported"),
        (sp.Integral(t, (t, 0, 1)), "Integral is not supported"),
        (sp.IndexedBase("a")[0], "nothing tells the sizes"),
        (sp.I * t, "ImaginaryUnit"),
        (sp.oo, "Infinity"),
        (sp.Eq(A, B), "Equality"),
        (sp.Function("g")(s, t), "g is not supported"),
        (sp.Symbol("z", imaginary=True), "only real values"),
        (sp.sqrt(A), "spd"),
        (A ** sp.Rational(1, 3), "MatPow needs"),
        (A**100, "too large"),
        (t**100000, "too large"),
        (X * y, "cannot multiply X, which is m×n, by y, which is m×1"),
        (w + y, "MatAdd needs operands of one shape"),
        (X + y, "MatAdd needs operands of one shape"),
        (HadamardProduct(X, y), "HadamardProduct needs operands of one shape"),
        (Trace(X), "Trace needs a square matrix"),
        (sp.MatrixSymbol("M", 2**n, n), r"2\*\*n is not a size"),
        (Sum(w[i, 0], (i, 1, n)), "when i = n.: w is a vector.n., where indices start at 0"),
        (Sum(w[i, 0], (i, *over_m)), "i runs over m, but w is a vector.n."),
        (Sum(w[i, 0] * y[i, 0], (i, *over_n)), "runs over"),
        (Sum(w[i, 0] * w[i + 1, 0], (i, *over_n)), r"i \+ 1 can leave its range"),
        (w[i**2, 0], "is not a size or an index"),
        (X[0:n, :], "assume m >= n"),
        (sp.polygamma(t, s), "a whole number"),
        (sp.Piecewise((t, t > 0)), "has to end with"),
        (sp.Derivative(A * w, w), "derive.jacobian"),
        (t + sp.Symbol("t"), "two different things are called t"),
        ("__import__('os').getcwd()", "derive.parse reads text"),
        (np.eye(2), "ndarray"),
    ],
)
def test_refused(expr, words):
    with pytest.raises(DeriveError, match=words):
        Statements([expr])


def test_definitions_in_any_order_and_only_those_in_use():
    u = sp.MatrixSymbol("u", m, 1)
    statements = Statements([r.T * r], where={r: y - u, v: w, u: X * w})
    assert list(map(spell_definition, statements.problem("P").definitions)) == ["u = X @ w", "r = y - u"]


def test_definition_sees_the_bound_variable():
    statements = Statements([sp.Subs(s, t, 3) + s], where={s: t**2})
    assert evaluate(statements.expressions[0], {}, {"t": 2}) == 13


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"where": {r: y, y: 2 * r}}, "circle"),
        ({"where": {r: w}}, r"r is a vector\(m\), but its definition w is a vector\(n\)"),
        ({"where": {"r": y}}, "takes a dict from symbols"),
        ({"where": {r: "y"}}, "derive.parse"),
        ({"assume": Q.symmetric(X)}, "square"),
        ({"assume": Q.symmetric(A * B)}, "needs a MatrixSymbol"),
        ({"assume": Q.symmetric(A) | Q.diagonal(A)}, "cannot use"),
        ({"assume": Q.unitary(A)}, "cannot use Q.unitary"),
        ({"assume": "A is symmetric"}, "cannot use"),
    ],
)
def test_refused_options(options, words):
    with pytest.raises(DeriveError, match=words):
        Statements([r.T * r], **options)


@pytest.mark.parametrize(
    ("assume", "properties"),
    [
        (Q.positive_definite(A) & Q.symmetric(A), {"spd"}),
        ([Q.lower_triangular(A), Q.positive(A)], {"lower", "positive"}),
        (Q.lower_triangular(A) & Q.upper_triangular(A), {"diagonal"}),
        (Q.diagonal(A) & Q.positive_definite(A), {"diagonal", "positive"}),
        (Q.orthogonal(A) & Q.real_elements(A), {"orthogonal"}),
    ],
)
def test_structure(assume, properties):
    assert Statements([A], assume=assume).expressions[0].structure.words == sorted(properties)


def test_signs_and_inequalities():
    a = sp.Symbol("a", nonnegative=True)
    statements = Statements([s, a, t, X], assume=[t > s, Q.ge(m, n), Q.invertible(A), Q.positive(a + t)])
    assert statements.expressions[0].structure.words == ["positive"]
    assert list(map(str, statements.assumptions)) == ["t > s", "m >= n", "det(A) != 0", "t + a > 0", "a >= 0"]


def test_shared_subexpressions_are_read_once_and_named():
    h = w
    for _ in range(40):  # 2**40 nodes when written out
        h = sp.MatAdd(h, sp.MatMul(A, h).applyfunc(sp.tanh))
    statements = Statements([h])
    assert len(definitions(*statements.expressions)) <= 40
    sizes, values = point(statements.names)
    expected = values["w"]
    for _ in range(40):
        expected = expected + np.tanh(values["A"] @ expected)
    assert np.allclose(evaluate(statements.expressions[0], sizes, values), expected)


@pytest.mark.parametrize(
    ("name", "spelled"),
    [
        ("ω", "ω"),
        ("lambda", "lambda"),
        (r"\omega", "omega"),
        ("x_{1}", "x_1"),
        (r"\hat{y}", "y_hat"),
        (r"\mathbf{W}^{(2)}", "W_2"),
        ("x'", "x_prime"),
        ("learning rate", "learning_rate"),
        ("2", "s2"),
        ("", "s"),
        ("__class__", "class"),
    ],
)
def test_any_name_becomes_an_identifier(name, spelled):
    assert identifier(name) == spelled


def test_latex_names_are_shown_as_given():
    symbols = map(sp.Symbol, ["x_{t+1}", r"\mathcal{L}", r"\mathbf{w}", "omega"])
    assert [s.display for s in Statements([*symbols]).expressions] == ["x_{t+1}", r"\mathcal{L}", None, None]


def test_names_stay_apart():
    symbols = [sp.Symbol("x_{1}"), sp.Symbol("x_1"), sp.Dummy("a"), sp.Dummy("a")]
    assert list(map(str, Statements(symbols).expressions)) == ["x_1_2", "x_1", "a", "a_2"]
