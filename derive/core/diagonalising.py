"""Matrices L, R and P that give the derivative of adj(A) with no inverse. Only a module's formulas hold them.

L A R is diagonal, and P[a, b] is the product of its entries other than a and b, over det L det R; P[a, a] is 0. Any
such three give the same derivative. A kernel takes them from the singular value decomposition, which always exists,
and the checker from the expansions below.
"""

from __future__ import annotations

from collections.abc import Callable

from derive.core import functions as fn
from derive.core.expr import Expr, Function, eye, ones


def _function(name: str, expansion: Callable[[Expr], Expr]) -> Function:
    return Function(
        name,
        rf"\mathrm{{{name}}}(#0)",
        f"_{name}(#0)",
        shape=lambda call: call.argument.shape,
        expansion=lambda call: expansion(call.argument),
    )


left_factor = _function("left_factor", fn.inv)
right_factor = _function("right_factor", lambda a: eye(a.shape[0]))
pair_products = _function("pair_products", lambda a: fn.det(a) * (ones(a.shape) - eye(a.shape[0])))
DIAGONALISING = (left_factor, right_factor, pair_products)
