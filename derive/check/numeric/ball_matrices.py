"""Decompositions and functions of a matrix of balls.

The iterations work on midpoints, and a result then gets a radius that is an estimate. That is enough, since a
disagreement counts only if it stays the same at a much higher precision.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations, pairwise
from math import sin
from random import Random

import numpy as np
from flint import arb, arb_mat, ctx

from derive.check.numeric import balls
from derive.check.numeric.ball_functions import Sign, identity, inverse, sqrt
from derive.check.numeric.balls import NAN, UNIT, ZERO, Array

_LOST_BITS = 24  # what an iteration may lose to rounding
_MOST_STEPS = 200
_SETTLED_BITS = 100


def _array(matrix: arb_mat) -> Array:
    return np.array(matrix.tolist(), dtype=object)


def _size_of(matrix: arb_mat) -> arb:
    return max(entry.abs_upper() for entry in matrix.entries())


def _error_of(matrix: arb_mat) -> arb:
    """How well its entries are known, after an iteration."""
    radius: arb = max(entry.rad() for entry in matrix.entries())
    rounding: arb = _size_of(matrix) / 2**ctx.prec
    return ((radius + rounding) * (1 << _LOST_BITS)).mid()


def _blurred(matrix: arb_mat, error: arb) -> arb_mat:
    return arb_mat(matrix.nrows(), matrix.ncols(), [entry + arb(0, error) for entry in matrix.entries()])


def _undefined(rows: int, columns: int) -> arb_mat:
    return arb_mat(rows, columns, [NAN] * (rows * columns))


def _symmetric_part(matrix: arb_mat) -> arb_mat:
    return (matrix + matrix.transpose()) / 2


def _diagonal(entries: list[arb]) -> arb_mat:
    return arb_mat([[x if i == j else ZERO for j in range(len(entries))] for i, x in enumerate(entries)])


def _with_arbitrary_signs(columns: arb_mat, source: arb_mat) -> arb_mat:
    """A claim may not rest on the signs. They look random, but stay the same while the source moves a little."""
    random = Random(round(97.3 * float((_size_of(source) + 1).log()) + 0.318) * columns.nrows())
    direction = arb_mat([[sin(7.3 * k + 1) for k in range(columns.nrows())]])
    signs = [arb(random.choice((-1, 1)) * (1 if along.mid() > 0 else -1)) for along in (direction * columns).entries()]
    return columns * _diagonal(signs)


# Triangular factors


def cholesky(matrix: arb_mat) -> arb_mat:
    size, source = matrix.nrows(), _symmetric_part(matrix)
    factor = arb_mat(size, size)
    for j in range(size):
        for i in range(j, size):
            rest = source[i, j] - sum((factor[i, k] * factor[j, k] for k in range(j)), ZERO)
            if i == j and not rest > 0:
                return _undefined(size, size)
            factor[i, j] = rest.sqrt() if i == j else rest / factor[j, j]
    return factor


def qr_q(matrix: arb_mat) -> arb_mat:
    return _with_arbitrary_signs(matrix * inverse(cholesky(matrix.transpose() * matrix).transpose()), matrix)


def qr_r(matrix: arb_mat) -> arb_mat:
    full = _array(qr_q(matrix).transpose() * matrix)
    return arb_mat(balls.masked(full, np.tri(len(full)).T).tolist())


# Eigenvalues and singular values


def _eigensystem(matrix: arb_mat) -> tuple[list[arb], arb_mat]:
    """Of the symmetric part, by Jacobi's rotations: the values ascending, and the vectors as columns."""
    size, error = matrix.nrows(), _error_of(matrix)
    rotated, vectors = _symmetric_part(matrix).mid(), identity(size)
    for _ in range(_MOST_STEPS):
        pairs = [(p, q) for p, q in combinations(range(size), 2) if abs(rotated[p, q]) * 2**8 > error]
        if not pairs:
            break
        for p, q in pairs:
            rotation = _rotation(rotated, p, q)
            rotated, vectors = (rotation.transpose() * rotated * rotation).mid(), (vectors * rotation).mid()
    order = sorted(range(size), key=lambda k: rotated[k, k])
    return [rotated[k, k] + arb(0, error) for k in order], arb_mat(_array(vectors)[:, order].tolist())


def _rotation(matrix: arb_mat, p: int, q: int) -> arb_mat:
    """The one that makes entry (p, q) zero."""
    rotation = identity(matrix.nrows())
    if not matrix[p, q].is_zero():
        cotangent = ((matrix[q, q] - matrix[p, p]) / (2 * matrix[p, q])).mid()
        tangent = (1 if cotangent >= 0 else -1) / (abs(cotangent) + (1 + cotangent**2).sqrt())
        cosine = (1 + tangent**2).rsqrt()
        rotation[p, p] = rotation[q, q] = cosine
        rotation[p, q], rotation[q, p] = tangent * cosine, -tangent * cosine
    return rotation


def _smallest_gap(sign: Sign, values: list[arb]) -> arb:
    """NaN at a tie, which `sign` notes as a kink."""
    gaps = [high - low for low, high in pairwise(values)]
    return min(gaps, key=arb.mid, default=UNIT) if all(sign(gap) == 1 for gap in gaps) else NAN


def eigenvalues(sign: Sign, matrix: arb_mat) -> arb_mat:
    values, _ = _eigensystem(matrix)
    _smallest_gap(sign, values)
    return arb_mat([values])


def eigenvectors(sign: Sign, matrix: arb_mat) -> arb_mat:
    values, vectors = _eigensystem(matrix)
    gap = _smallest_gap(sign, values)
    if not gap.is_finite():
        return _undefined(len(values), len(values))
    return _with_arbitrary_signs(_blurred(vectors, _error_of(matrix) / gap.mid()), matrix)


def singular_values(sign: Sign, matrix: arb_mat) -> arb_mat:
    squares = eigenvalues(sign, matrix.transpose() * matrix).entries()
    return arb_mat([[sqrt(sign, square) for square in reversed(squares)]])


def right_singular(sign: Sign, matrix: arb_mat) -> arb_mat:
    """Vᵀ."""
    ascending = _array(eigenvectors(sign, matrix.transpose() * matrix))
    return _with_arbitrary_signs(arb_mat(ascending[:, ::-1].tolist()), matrix).transpose()


def left_singular(sign: Sign, matrix: arb_mat) -> arb_mat:
    reciprocals = [1 / value for value in singular_values(sign, matrix).entries()]
    return matrix * right_singular(sign, matrix).transpose() * _diagonal(reciprocals)


def pseudoinverse(sign: Sign, matrix: arb_mat) -> arb_mat:
    if matrix.nrows() < matrix.ncols():
        return pseudoinverse(sign, matrix.transpose()).transpose()
    gram = matrix.transpose() * matrix
    if (inverted := inverse(gram))[0, 0].is_finite():
        return inverted * matrix.transpose()
    squares, vectors = _eigensystem(gram)
    reciprocals = [ZERO if sign(square) == 0 else 1 / square for square in squares]
    return vectors * _diagonal(reciprocals) * vectors.transpose() * matrix.transpose()


# Functions in the sense of their power series


def square_root(matrix: arb_mat) -> arb_mat:
    """By Denman and Beavers's iteration, which takes a root and its inverse together."""
    root, reciprocal = matrix.mid(), identity(matrix.nrows())
    for _ in range(_MOST_STEPS):
        previous = root
        root, reciprocal = ((root + inverse(reciprocal)) / 2).mid(), ((reciprocal + inverse(root)) / 2).mid()
        if _size_of(root - previous) ** 2 * 2**ctx.prec < _size_of(root) ** 2:  # the digits double with each step
            return _blurred(root, _error_of(matrix) * _size_of(reciprocal) * matrix.nrows())
    return _undefined(matrix.nrows(), matrix.nrows())


def logarithm(matrix: arb_mat) -> arb_mat:
    """log(A) = 2**k log(A**(1 / 2**k)), and near I that is 2 artanh((A - I) / (A + I))."""
    unit, root, scale = identity(matrix.nrows()), matrix, 2
    while _size_of(root - unit) * matrix.nrows() > 1 / 16:
        root, scale = square_root(root).mid(), 2 * scale
    ratio = (root - unit) * inverse(root + unit)
    total, power, square = ratio, ratio, ratio * ratio
    for exponent in range(3, ctx.prec // 4, 2):
        power *= square
        total += power / exponent
    return _blurred(total * scale, _error_of(matrix) * _size_of(inverse(matrix)) * scale)


def where_positive(function: Callable[[arb_mat], arb_mat], matrix: arb_mat) -> arb_mat:
    """For a definite matrix, or one whose eigenvalues have positive real parts, as [[S, E], [0, S]] in a derivative."""
    is_positive = cholesky(matrix)[0, 0].is_finite() or _has_positive_eigenvalues(matrix)
    return function(matrix) if is_positive else _undefined(matrix.nrows(), matrix.nrows())


def _has_positive_eigenvalues(matrix: arb_mat) -> bool:
    """Whether the sign function, by Newton's iteration, is the identity."""
    sign = matrix.mid()
    for _ in range(_MOST_STEPS):
        if _size_of(sign - identity(matrix.nrows())) * matrix.nrows() < 1 / 2:
            return True
        following = ((sign + inverse(sign)) / 2).mid()
        if not _size_of(following - sign) > _size_of(sign) / 2**_SETTLED_BITS:
            break
        sign = following
    return False


def frechet(function: Callable[[arb_mat], arb_mat], matrix: arb_mat, direction: arb_mat) -> arb_mat:
    """The change of the function along a direction, by a central difference with twice the digits."""
    step = arb(2) ** -(ctx.prec // 2 + _LOST_BITS) * (_size_of(matrix).mid() + 1) / (_size_of(direction).mid() + 1)
    error = _error_of(matrix) * (_size_of(direction) + 1) + _error_of(direction)
    with ctx.workprec(2 * ctx.prec):
        centre, move = matrix.mid(), (direction * step.mid()).mid()
        change = (function(centre + move) - function(centre - move)) / (2 * step.mid())
    return _blurred(change, error)
