"""SymPy keeps a - b/c as a + (-1)*b*c**-1. Here sums, products and powers get back the form that people write."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from derive import ops
from derive.core.expr import Add, Div, Expr, MatMul, Mul, Neg, wrap
from derive.core.shapes import SCALAR
from derive.core.walk import rational
from derive.readers.builder import operators
from derive.readers.builder.values import Value


def total(terms: Sequence[Expr]) -> Expr:
    """SymPy has forgotten the written order, so the subtracted terms come last."""
    ordered = sorted(terms, key=lambda term: isinstance(term, Neg))
    return Add(tuple(ordered)) if len(ordered) > 1 else ordered[0]


def power(base: Expr, exponent: Expr) -> Expr:
    times = rational(exponent)
    if times is not None and times < 0:
        return 1 / power(base, wrap(-times))
    if times in (1, Fraction(1, 2)):
        return base if times == 1 else ops.sqrt(base)
    return operators.power(Value(base, ndim=2), Value(exponent, ndim=2), caret=False).expr


def product(factors: Sequence[Expr]) -> Expr:
    """The product as it is written by hand: a sign, then scalars times a chain of matrices, over a denominator."""
    negative, top, bottom, chain = False, [], [], []
    for factor in factors:
        if isinstance(factor, Neg):
            negative, factor = not negative, factor.operand
        if factor.shape != SCALAR:
            chain.append(factor)
        elif isinstance(factor, Div):
            top.append(factor.numerator)
            bottom.append(factor.denominator)
        else:
            top.append(factor)
    top += [MatMul(tuple(chain))] if len(chain) > 1 else chain
    result = _times(top) / _times(bottom) if bottom else _times(top)
    return Neg(result) if negative else result


def _times(factors: Sequence[Expr]) -> Expr:
    kept = tuple(factor for factor in factors if factor is not ops.UNIT) or (ops.UNIT,)
    return Mul(kept) if len(kept) > 1 else kept[0]
