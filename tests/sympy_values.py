"""Symbols for the tests of the SymPy interface, and SymPy's own evaluation of expressions in them."""

import numpy as np
import sympy as sp

m, n, p = sp.symbols("m n p", positive=True, integer=True)
i, j, k = sp.symbols("i j k", integer=True)
s, t = sp.Symbol("s", positive=True), sp.Symbol("t", real=True)
f = sp.Function("f")
X, Z = (sp.MatrixSymbol(name, m, n) for name in "XZ")
A, B = (sp.MatrixSymbol(name, n, n) for name in "AB")
W, Y = sp.MatrixSymbol("W", n, p), sp.MatrixSymbol("Y", m, p)
w, v = (sp.MatrixSymbol(name, n, 1) for name in "wv")
y, r = (sp.MatrixSymbol(name, m, 1) for name in "yr")
b, c = sp.MatrixSymbol("b", 1, p), sp.MatrixSymbol("c", 1, 1)

SIZES = {m: 3, n: 2, p: 4}
_rng = np.random.default_rng(6)
VALUES = {
    symbol: sp.ImmutableMatrix(_rng.integers(-90, 90, [sp.S(size).subs(SIZES) for size in symbol.shape])) / 71
    for symbol in (X, Z, A, B, W, Y, w, v, y, r, b, c)
} | {s: sp.Rational(7, 5), t: sp.Rational(-3, 7)}


def explicit(expr, values=VALUES, sizes=SIZES):
    """The recipe that the manual gives: put in sizes and values, `doit`, and `as_explicit` for a matrix."""
    value = expr.subs(values).subs(sizes).doit()
    value = value.as_explicit() if isinstance(value, sp.MatrixExpr) else value
    value = value.replace(sp.Trace, lambda matrix: matrix.as_explicit().trace())
    value = value.replace(sp.Determinant, lambda matrix: matrix.as_explicit().det())
    return value.replace(f, sp.sin).doit()


def numbers(expr, values=VALUES, sizes=SIZES):
    """The value as an array with no axis of size 1."""
    value = explicit(expr, values, sizes)
    return np.squeeze(np.array(value.tolist() if hasattr(value, "tolist") else value, dtype=float))


def point(names, values=VALUES, sizes=SIZES):
    """The same sizes and values as `tests.reference` takes them."""
    arrays = {
        names[x]: np.squeeze(np.array(value, float)) for x, value in values.items() if x in names.originals.values()
    }
    return {size.name: value for size, value in sizes.items()}, arrays
