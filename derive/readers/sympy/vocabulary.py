"""SymPy's names for the table's functions, and three functions of our own that results need."""

from __future__ import annotations

from typing import Any

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from derive import ops
from derive.core.op import Op


class where(sp.Function):  # type: ignore[misc]
    """`taken` where `test` is not 0, else `otherwise`. `.rewrite(Piecewise)` gives SymPy's own form.

    Results hold no Piecewise, because SymPy moves one out of a Sum or a Lambda, and its bound variable with it.
    """

    @classmethod
    def eval(cls, test: Any, taken: Any, otherwise: Any) -> Any:
        return None if test.is_zero is None else otherwise if test.is_zero else taken

    def _eval_rewrite_as_Piecewise(self, test: Any, taken: Any, otherwise: Any, **_: Any) -> Any:
        return sp.Piecewise((taken, sp.Ne(test, 0)), (otherwise, True))


class Prime(sp.Function):  # type: ignore[misc]
    """A derivative of an undefined function, given as a Lambda, at a point. `.rewrite(Subs)` gives SymPy's own form.

    Results hold no Subs, because at an entry of a matrix it evaluates to 0.
    """

    is_commutative = True  # a Lambda is not, and MatMul takes only commutative scalars

    @classmethod
    def eval(cls, function: Any, order: Any, point: Any) -> Any:
        (x,) = function.variables
        return None if function.has(AppliedUndef) else function.expr.diff(x, order).subs(x, point)

    def _eval_rewrite_as_Subs(self, function: Any, order: Any, point: Any, **_: Any) -> Any:
        (x,) = function.variables
        return sp.Subs(function.expr.diff(x, order), x, point)

    def _sympystr(self, printer: Any) -> str:
        function, order, point = self.args
        return function.expr.name + "'" * order + f"({printer._print(point)})"  # type: ignore[no-any-return]

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        function, order, point = self.args
        primed = printer._print(sp.Symbol(function.expr.name)) + "'" * order
        return rf"{primed}\left({printer._print(point)}\right)" + (f"^{{{exp}}}" if exp else "")


_SPELLED_OTHERWISE = {"abs": "Abs", "maximum": "Max", "minimum": "Min", "arctan": "atan", "gammaln": "loggamma"}

# Entrywise functions that are not here are written out by their expansions.
TO_SYMPY: dict[Op, Any] = {
    function: getattr(sp, name)
    for function in ops.OPS.values()
    if function.is_entrywise
    and function is not ops.polygamma
    and hasattr(sp, name := _SPELLED_OTHERWISE.get(function.name, function.name))
} | {ops.where: where}
FROM_SYMPY: dict[Any, Op] = {log1p: ops.log1p} | {theirs: ours for ours, theirs in TO_SYMPY.items()}

# Functions that SymPy can rewrite, on the same real domain, in terms of another.
REWRITTEN: dict[Any, Any] = {
    sp.erfc: sp.erf,
    sp.asin: sp.atan,
    sp.acos: sp.asin,
    sp.sec: sp.cos,
    sp.csc: sp.sin,
    sp.cot: sp.sin,
    sp.Heaviside: sp.sign,
    **dict.fromkeys([sp.asinh, sp.acosh, sp.atanh], sp.log),
    **dict.fromkeys([sp.coth, sp.sech, sp.csch, expm1], sp.exp),
}


class Adjugate(sp.MatrixExpr):  # type: ignore[misc]
    """The adjugate. It is det(A) A⁻¹, which `.rewrite(Inverse)` gives, but is defined at a singular matrix too."""

    @property
    def shape(self) -> Any:
        return self.args[0].shape

    def doit(self, **hints: Any) -> Any:
        matrix = self.args[0].doit(**hints) if hints.get("deep", True) else self.args[0]
        return matrix.adjugate() if isinstance(matrix, sp.MatrixBase) else Adjugate(matrix)

    def _entry(self, i: Any, j: Any, **_: Any) -> Any:
        if self._is_shape_symbolic():
            return MatrixElement(self, i, j)
        return self.args[0].as_explicit().adjugate()[i, j]

    def _eval_rewrite_as_Inverse(self, matrix: Any, **_: Any) -> Any:
        return sp.MatMul(sp.Determinant(matrix), sp.Inverse(matrix))

    def _latex(self, printer: Any) -> str:
        return rf"\operatorname{{adj}}\left({printer._print(self.args[0])}\right)"
