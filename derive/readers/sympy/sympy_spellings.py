"""SymPy's spellings of the operations, and four functions of our own that results need."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p
from sympy.core.function import AppliedUndef
from sympy.core.symbol import Str
from sympy.matrices.expressions.matexpr import MatrixElement

from derive import ops
from derive.core.expr import Expr, ones
from derive.core.op import Call, Op
from derive.core.shapes import is_matrix, is_tensor
from derive.core.sizes import ONE, Size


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


class MatrixFunction(sp.MatrixExpr):  # type: ignore[misc]
    """`expm` or `logm`, given by its name, of a matrix. SymPy's own `exp(A)` counts as a scalar in a product."""

    @property
    def shape(self) -> Any:
        return self.args[1].shape

    def doit(self, **hints: Any) -> Any:
        name, matrix = self.args[0], self.args[1].doit(**hints)
        if isinstance(matrix, sp.MatrixBase):
            return matrix.exp() if name.name == ops.expm.name else matrix.log()
        return MatrixFunction(name, matrix)

    def _entry(self, i: Any, j: Any, **_: Any) -> Any:
        value = self.doit()
        return value[i, j] if isinstance(value, sp.MatrixBase) else MatrixElement(self, i, j)

    def _sympystr(self, printer: Any) -> str:
        return f"{self.args[0].name}({printer._print(self.args[1])})"

    def _latex(self, printer: Any) -> str:
        return rf"\operatorname{{{self.args[0].name}}}\left({printer._print(self.args[1])}\right)"


# An operation that is in neither of the next two tables is written by its definition.

ENTRYWISE: dict[Op, Callable[..., Any]] = {
    **{op: getattr(sp, op.name) for op in (ops.exp, ops.log, ops.sqrt, ops.sign, ops.erf, ops.gamma, ops.digamma)},
    **{op: getattr(sp, op.name) for op in (ops.sin, ops.cos, ops.tan, ops.sinh, ops.cosh, ops.tanh)},
    ops.abs_: sp.Abs,
    ops.arccos: sp.acos,
    ops.arccosh: sp.acosh,
    ops.arcsin: sp.asin,
    ops.arcsinh: sp.asinh,
    ops.arctan: sp.atan,
    ops.arctanh: sp.atanh,
    ops.erfc: sp.erfc,
    ops.expm1: expm1,
    ops.gammaln: sp.loggamma,
    ops.maximum: sp.Max,
    ops.minimum: sp.Min,
    ops.pi: lambda: sp.pi,
    ops.polygamma: lambda x, order: sp.polygamma(order, x),
    ops.stop_gradient: lambda x: x,
    ops.where: where,
}
OF_MATRICES: dict[Op, Callable[..., Any]] = {
    ops.adjugate: Adjugate,
    ops.det: sp.Determinant,
    ops.diag: sp.DiagMatrix,
    ops.inv: sp.Inverse,
    ops.kron: sp.KroneckerProduct,
    ops.matrix_power: sp.MatPow,
    ops.any_power: sp.MatPow,
    ops.sqrtm: lambda matrix: sp.MatPow(matrix, sp.S.Half),
    **{op: partial(MatrixFunction, Str(op.name)) for op in (ops.expm, ops.logm)},
    ops.trace: sp.Trace,
}
# SymPy's nodes for the primitives fail on a scalar, which is a 1×1 matrix here.
OF_ONE_BY_ONE: dict[Op, Callable[[Any], Any]] = {
    ops.adjugate: lambda _: sp.S.One,
    ops.det: lambda x: x,
    ops.inv: lambda x: 1 / x,
    ops.expm: sp.exp,
    ops.logm: sp.log,
    ops.sqrtm: sp.sqrt,
}


def as_slice(call: Call) -> list[tuple[Size, Size]] | None:
    """The start and stop of a MatrixSlice's rows and columns, if it has no step."""
    if call.op is not ops.slice_ or is_tensor(call.shape) or any(part.step != 1 for part in call.detail):
        return None
    return [(part.start, part.start + part.length) for part in call.detail]


def as_product(call: Call) -> Expr | None:
    """A matrix's sums along one axis, as its product with ones: that is what SymPy's matrix algebra can work with."""
    if call.op is not ops.sum_ or call.axis is None or not is_matrix(call.argument.shape):
        return None
    rows, columns = call.argument.shape
    return call.argument @ ones((columns, ONE)) if call.axis == 1 else (ones((ONE, rows)) @ call.argument).T


FROM_SYMPY: dict[Any, Op] = {log1p: ops.log1p} | {theirs: ours for ours, theirs in ENTRYWISE.items()}
SERIES = {sp.exp: ops.expm, sp.log: ops.logm}
OF_A_SQUARE_MATRIX: dict[Any, Callable[[Expr], Expr]] = {
    Adjugate: ops.adjugate,
    sp.Determinant: ops.det,
    sp.DiagonalMatrix: lambda matrix: ops.diag(ops.diagonal(matrix)),
    sp.DiagonalOf: ops.diagonal,
    sp.Trace: ops.trace,
}

# Functions that SymPy can rewrite, on the same real domain, in terms of another.
REWRITTEN: dict[Any, Any] = {
    **dict.fromkeys([sp.factorial, sp.binomial, sp.beta], sp.gamma),
    sp.sec: sp.cos,
    sp.csc: sp.sin,
    sp.cot: sp.sin,
    sp.Heaviside: sp.sign,
    **dict.fromkeys([sp.coth, sp.sech, sp.csch], sp.exp),
}
