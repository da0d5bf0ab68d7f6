"""Arrays of balls with a declared structure. That of a matrix is on the last two axes."""

from __future__ import annotations

import numpy as np

from derive.check.numeric import balls
from derive.check.numeric.balls import Array
from derive.core.expr import Symbol
from derive.core.shapes import is_vector
from derive.core.structure import Structure


def with_structure(symbol: Symbol, numbers: Array) -> Array:
    """A value that the symbol may have, made from free numbers. For `spd` they are L in L @ L.T."""
    structure = symbol.structure
    if structure & (Structure.BINARY | Structure.BIPOLAR):
        numbers = balls.balls(np.where(numbers > 0, 1, 0 if Structure.BINARY in structure else -1))
    if Structure.SPD in structure:
        factor = projected(numbers, Structure.LOWER)
        return factor @ factor.mT
    if Structure.SYMMETRIC in structure:
        return np.where(np.tri(numbers.shape[-1]), numbers, numbers.mT)
    if Structure.SIMPLEX in structure:
        totals: Array = numbers.sum(axis=0 if is_vector(symbol.shape) else -1, keepdims=True)
        return numbers / totals
    if Structure.ORTHOGONAL in structure:
        numbers = _gram_schmidt(numbers)
    return projected(numbers, structure)


def projected(matrix: Array, structure: Structure) -> Array:
    """The nearest matrix in the structure's subspace."""
    if not structure:
        return matrix
    rows, columns = matrix.shape[-2:]
    match structure.subspace:
        case Structure.SYMMETRIC:
            doubled: Array = matrix + matrix.mT
            return doubled / 2
        case Structure.DIAGONAL:
            return balls.masked(matrix, np.eye(rows, columns))
        case Structure.LOWER:
            return balls.masked(matrix, np.tri(rows, columns))
        case Structure.UPPER:
            return balls.masked(matrix, np.tri(columns, rows).T)
    return matrix


def _gram_schmidt(matrix: Array) -> Array:
    basis = matrix.copy()
    for k in range(basis.shape[-1]):
        earlier, column = basis[..., :k], basis[..., k : k + 1]
        if k > 0:
            column = column - earlier @ (earlier.mT @ column)
        length = balls.each(lambda square: square.sqrt(), column.mT @ column)
        basis[..., k : k + 1] = column / length
    return basis
