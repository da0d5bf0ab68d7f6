"""Functions that were written out. 1 / (1 + exp(-z)) is a sigmoid, with a short derivative and a stable value."""

from __future__ import annotations

from collections.abc import Collection

from derive.core import functions as fn
from derive.core.domain import is_position
from derive.core.expr import Add, Call, Div, Entry, Expr, Mul, Named, Neg, Pow, Transpose
from derive.core.facts import is_definite, is_positive
from derive.core.walk import rational, rewrite
from derive.indices.forms import negated, product


def recognise(expr: Expr, sealed: Collection[Expr]) -> Expr:
    """`expr` with such functions called by name. It looks through every definition but the `sealed` ones."""
    return rewrite(expr, _Recogniser(sealed))


class _Recogniser:
    def __init__(self, sealed: Collection[Expr]) -> None:
        self._sealed = sealed

    def _seen(self, expr: Expr) -> Expr:
        while isinstance(expr, Named) and expr not in self._sealed:
            expr = expr.body
        return expr

    def _exponent(self, expr: Expr) -> Expr | None:
        """The u of exp(u)."""
        seen = self._seen(expr)
        return seen.argument if isinstance(seen, Call) and seen.function is fn.exp else None

    def _one_plus_exp(self, expr: Expr) -> Expr | None:
        match self._seen(expr):
            case Add((fn.UNIT, other)) | Add((other, fn.UNIT)):
                return self._exponent(other)
        return None

    def _sum_of_exp(self, expr: Expr, kept: bool) -> Call | None:
        """logsumexp(u) for sum(exp(u)). With `kept`, the sum must broadcast back along its axis."""
        seen = self._seen(expr)
        turned = isinstance(seen, Transpose)
        match self._seen(seen.T) if turned else seen:
            case Call(fn.sum_, (terms,), axis) if turned == (kept and axis == 0) and (u := self._exponent(terms)):
                return fn.logsumexp(u, axis=axis) if 0 < len(u.axes) <= 2 else None
        return None

    def __call__(self, node: Expr) -> Expr:
        match node:
            case Div(top, bottom):
                return self._quotient(top, bottom) or node
            case Pow(base, exponent) if rational(exponent) == -1:
                return self._quotient(fn.UNIT, base) or node
            case Call(fn.log1p, (x,)) if u := self._exponent(x):
                return fn.softplus(u)
            case Call(fn.log, (x,)):
                return self._logarithm(x) or node
            case Call(fn.det, (Call(fn.matrix_power, (x, power)),)):
                return fn.det(x) ** power
            case Call(fn.det, (Call(fn.inv, (x,)),)):
                return 1 / fn.det(x)
            case Call(fn.exp, (x,)):
                match self._seen(x):
                    case Call(fn.log_softmax, (u,), axis):
                        return fn.softmax(u, axis=axis)
                    case Add((u, Neg(shift))):
                        axes = [None] if len(u.axes) == 1 else [0, 1] if len(u.axes) == 2 else []
                        found = (a for a in axes if self._seen(shift) is fn.kept(fn.logsumexp(u, axis=a)))
                        return next((fn.softmax(u, axis=a) for a in found), node)
        return node

    def _quotient(self, top: Expr, bottom: Expr) -> Expr | None:
        factors = top.factors if isinstance(top, Mul) else (top,)
        if u := self._one_plus_exp(bottom):
            own = next((factor for factor in factors if self._exponent(factor) is u), None)
            rest = list(factors)
            if own:
                rest.remove(own)
            return product([*rest, fn.sigmoid(u if own else negated(u))])
        if (whole := self._sum_of_exp(bottom, kept=True)) and self._exponent(top) is whole.argument:
            return fn.softmax(whole.argument, axis=whole.axis) if whole.axis is not None or len(top.axes) == 1 else None
        return None

    def _logarithm(self, x: Expr) -> Expr | None:
        if u := self._one_plus_exp(x):
            return fn.softplus(u)
        if whole := self._sum_of_exp(x, kept=False):
            return whole
        match x:
            case Call(fn.exp, (u,)):
                return u
            case Entry(base, indices) if any(isinstance(i, Entry) and is_position(i) for i in indices) and is_positive(
                base
            ):
                return Entry(fn.log(base), indices)  # the logarithm of each class, of which the label picks one
            case Div(top, bottom) if self._exponent(top) and is_positive(bottom):
                return self(fn.log(top)) - self(fn.log(bottom))
        match self._seen(x):
            case Call(fn.det, (matrix,)) if is_definite(matrix):
                return fn.logdet(matrix)
            case Call(fn.abs_, (Call(fn.det, (matrix,)),)):
                return fn.logdet(matrix)
        return None
