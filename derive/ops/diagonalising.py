"""Matrices L, R and P that give the derivative of adj(A) with no inverse. Only a module's formulas hold them.

L A R is diagonal, and P[a, b] is the product of its entries other than a and b, over det L det R; P[a, a] is 0. Any
such three give the same derivative. A kernel takes them from the singular value decomposition, which always exists,
and the checker from the expansions below.
"""

from __future__ import annotations

from derive.core.expr import eye, ones
from derive.core.op import Op
from derive.ops.linear_algebra import det, inv
from derive.ops.rules import of_arguments

_SQUARE = "(n,n)->(n,n)"

left_factor = Op("left_factor", _SQUARE, broadcasts=False, expansion=of_arguments(inv))
right_factor = Op("right_factor", _SQUARE, broadcasts=False, expansion=of_arguments(lambda A: eye(A.shape[0])))
pair_products = Op(
    "pair_products",
    _SQUARE,
    broadcasts=False,
    expansion=of_arguments(lambda A: det(A) * (ones(A.shape) - eye(A.shape[0]))),
)
DIAGONALISING = (left_factor, right_factor, pair_products)
