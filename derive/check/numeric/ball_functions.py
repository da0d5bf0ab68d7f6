"""Functions of single balls and of matrices of balls that FLINT lacks, or has in a form that does not suit.

Those with a kink are given `sign`, which decides whether a ball around zero is a tie.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeAlias

from flint import acb, acb_mat, arb, arb_mat

from derive.check.numeric.balls import NAN, ZERO

Sign: TypeAlias = Callable[[arb], Literal[-1, 0, 1] | None]  # None if the ball is too wide to tell, or is NaN


# Smooth functions


def normcdf(x: arb) -> arb:
    return (-x / arb(2).sqrt()).erfc() / 2


def digamma(x: arb) -> arb:
    return x.digamma() if x > ZERO else NAN


def polygamma(x: arb, order: arb) -> arb:
    """(-1)^(k + 1) k! ζ(k + 1, x), with Hurwitz's zeta function."""
    if not x > ZERO:
        return NAN
    return (-1) ** (order + 1) * (order + 1).gamma() * (order + 1).zeta(x)


# Functions with a kink, or with an end to their domain


def signum(sign: Sign, x: arb) -> arb:
    side = sign(x)
    return NAN if side is None else arb(side)


def absolute(sign: Sign, x: arb) -> arb:
    return x * signum(sign, x)


def maximum(sign: Sign, a: arb, b: arb) -> arb:
    side = 0 if a == b and not a.is_finite() else sign(b - a)
    if side is None:
        return NAN
    return b if side > 0 else a


def minimum(sign: Sign, a: arb, b: arb) -> arb:
    return -maximum(sign, -a, -b)


def clip(sign: Sign, x: arb, low: arb, high: arb) -> arb:
    return minimum(sign, high, maximum(sign, low, x))


def sqrt(sign: Sign, x: arb) -> arb:
    return ZERO if x.is_finite() and sign(x) == 0 else x.sqrt()


def power(sign: Sign, base: arb, exponent: arb) -> arb:
    if not base.is_finite():
        return NAN
    if not exponent.is_integer():
        return ZERO**exponent if sign(base) == 0 else base**exponent
    if exponent > ZERO and base.contains(ZERO) and not base.is_zero():
        return arb(0, base.abs_upper() ** exponent)  # FLINT would give up on a ball around zero
    return base**exponent


# Functions of a matrix


def identity(size: int) -> arb_mat:
    return arb_mat(size, size, [int(i == j) for i in range(size) for j in range(size)])


def inverse(matrix: arb_mat) -> arb_mat:
    """All NaN if the matrix may be singular."""
    return matrix.inv(nonstop=True)


def adjugate(matrix: arb_mat) -> arb_mat:
    """By the Cayley-Hamilton theorem, which needs no inverse: ±adj(A) = A^(n-1) + c[n-1] A^(n-2) + ... + c[1] I."""
    size = matrix.nrows()
    total, unit = arb_mat(size, size), identity(size)
    for coefficient in reversed(matrix.charpoly().coeffs()[1:]):
        total = total * matrix + unit * coefficient
    return total if size % 2 else -total


def matrix_power(matrix: arb_mat, exponent: int) -> arb_mat:
    return matrix**exponent if exponent >= 0 else inverse(matrix) ** -exponent


def pair_products(matrix: arb_mat) -> arb_mat:
    """P of `ops.diagonalising`, for L = inv(A) and R = I: det(A) off the diagonal, and 0 on it."""
    size, determinant = matrix.nrows(), matrix.det()
    return arb_mat(size, size, [ZERO if i == j else determinant for i in range(size) for j in range(size)])


def exp_of_imaginary(matrix: arb_mat) -> acb_mat:
    """expm(i A) = cosm(A) + i sinm(A)."""
    return (acb_mat(matrix) * acb(0, 1)).exp()
