"""Matrices L, R and P that give the derivative of adj(A) with no inverse. Only a module's formulas hold them.

L A R is diagonal, and P[a, b] is the product of its entries other than a and b, over det L det R; P[a, a] is 0. Any
such three give the same derivative. A kernel takes them from the singular value decomposition, which always exists,
and the checker from the expansions below.
"""

from __future__ import annotations

from derive.core.expr import Expr, aligned, eye, zeros
from derive.core.op import Op
from derive.core.shapes import from_numpy
from derive.core.sizes import ONE
from derive.ops.linear_algebra import det, inv
from derive.ops.rules import of_arguments

_SQUARE = "(n,n)->(n,n)"


def _identities(A: Expr) -> Expr:
    return eye(A.shape[-1]) + zeros(A.shape)


def _off_diagonal_determinants(A: Expr) -> Expr:
    return aligned(det(A), from_numpy((*A.shape[:-2], ONE, ONE))) * (1 - eye(A.shape[-1]))


left_factor = Op("left_factor", _SQUARE, expansion=of_arguments(inv))
right_factor = Op("right_factor", _SQUARE, expansion=of_arguments(_identities))
pair_products = Op("pair_products", _SQUARE, expansion=of_arguments(_off_diagonal_determinants))
DIAGONALISING = (left_factor, right_factor, pair_products)
