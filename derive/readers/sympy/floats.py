"""The number that a SymPy Float stands for. It is good to the digits that SymPy prints, and no further."""

from __future__ import annotations

from decimal import Decimal
from fractions import Fraction
from typing import Any

import sympy as sp

from derive.core.expr import Expr, Number
from derive.readers.builder import operators

_DENOMINATOR = 1000
_DECIMALS = 6
_SHORT = 12  # digits
_ROUNDING_NEAR_ONE = Fraction(1, 2**51)  # what is left in 1.001 - 1
_NOT_BY_CHANCE = Fraction(1, 10**11)  # a number is seldom this close to a simple fraction


def read_float(node: Any) -> Expr:
    """3 * 0.1 is 0.3, and Python's 2 / 3 is two thirds."""
    if node < 0:
        return -read_float(-node)
    printed = Decimal(sp.sstr(node, full_prec=True))
    digits = len(printed.as_tuple().digits)
    operators.refuse_huge(value := Fraction(printed))
    error = value / 10 ** max(digits - 1, 1)
    if value and sp.Float(float(node)) == node:
        typed = Fraction(repr(float(node)))
        reach = min(max(error, _ROUNDING_NEAR_ONE), _NOT_BY_CHANCE)
        decimal, fraction = round(typed, _DECIMALS), typed.limit_denominator(_DENOMINATOR)
        if decimal and abs(decimal - typed) < reach:
            value = decimal
        elif fraction and abs(fraction - typed) < reach:
            denominator = Fraction(fraction.denominator)
            return fraction.numerator / Number(denominator, denominator * error / value)
        elif Fraction(f"{float(node):.{_SHORT}g}") != value:  # it does not print as a short decimal
            value = typed
    is_exact = value.denominator == 1 and value < 10**digits
    return Number(value) if is_exact else Number(value, error)
