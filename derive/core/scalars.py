"""The derivatives of the table's scalar functions, which come from SymPy."""

from __future__ import annotations

from fractions import Fraction
from functools import cache
from typing import Any

from derive.core.expr import Add, Call, Expr, Function, Mul, Symbol, wrap
from derive.core.functions import FUNCTIONS
from derive.core.walk import replace

_ARGUMENT = Symbol("argument")


def slope(call: Call) -> Expr | None:
    """The derivative of a function of one scalar at the call's argument, or None if it is known by its expansion."""
    if call.function.slope:
        return call.function.slope(call)
    return replace(_sympy_slope(call.function), {_ARGUMENT: call.argument}) if call.function.sympy else None


@cache
def _sympy_slope(function: Function) -> Expr:
    import sympy  # slow to import, and many problems never need it

    x = sympy.Symbol("x", real=True)
    return _tree(getattr(sympy, str(function.sympy))(x).diff(x))


def _tree(value: Any) -> Expr:
    if value.is_Symbol:
        return _ARGUMENT
    if value.is_Rational:
        return wrap(Fraction(value.p, value.q))
    operands = tuple(map(_tree, value.args))
    if value.is_Add or value.is_Mul:
        return Add(operands) if value.is_Add else Mul(operands)
    if value.is_Pow:
        return operands[0] ** operands[1]
    name = type(value).__name__.lower()
    return next(f for f in FUNCTIONS.values() if name in (f.sympy, f.name))(*operands)
