"""A matrix is factorised once, for all its solves, its inverse and its log-determinant."""

from __future__ import annotations

from derive.kernels.graph import Op, Term, make, own_axes
from derive.kernels.program import Program


def factorise(program: Program) -> Program:
    return program.rewritten(_from_factors)


def _from_factors(term: Term) -> Term | None:
    if term.op is not Op.SOLVE and not (term.op is Op.MATRIX and term.detail in ("inv", "logdet", "log_of_det")):
        return None
    (matrix, *right), bound = term.open()
    if len(matrix.axes) != 2:
        return None  # a stack of matrices is left to NumPy
    factors, transposed = make(Op.FACTORS, None, [matrix], matrix.axes), matrix.axes != bound
    if term.op is Op.SOLVE:
        return make(Op.SOLVE, transposed, [factors, *right], bound[:1], own_axes(term))
    return make(Op.MATRIX, term.detail, [factors], new=own_axes(term)[:: -1 if transposed else 1])
