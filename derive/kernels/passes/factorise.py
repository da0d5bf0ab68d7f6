"""A matrix is factorised once, for all its solves, its inverse and its log-determinant."""

from __future__ import annotations

from derive.kernels.graph import Node, Op, Term, make, own_axes
from derive.kernels.passes.symmetry import is_symmetric
from derive.kernels.program import Program


def factorise(program: Program) -> Program:
    symmetric: set[Node] = set()

    def factorised(term: Term) -> Term:
        term = _from_factors(term, symmetric) or term
        if is_symmetric(term, symmetric):
            symmetric.add(term.node)
        return term

    return program.rewritten(factorised)


def _from_factors(term: Term, symmetric: set[Node]) -> Term | None:
    if term.op is not Op.SOLVE and not (term.op is Op.MATRIX and term.detail in ("inv", "logdet", "log_of_det")):
        return None
    (matrix, *right), bound = term.open()
    if len(matrix.axes) != 2 or any(len(side.axes) > 2 for side in right):
        return None  # a stack of matrices, or of right sides, is left to NumPy
    declared = sorted(matrix.detail.properties & {"spd", "lower", "upper"}) if matrix.op is Op.INPUT else []
    kind = declared[0] if declared else "symmetric" if matrix.node in symmetric else None
    factors = make(Op.FACTORS, kind, [matrix], matrix.axes)
    transposed = matrix.axes != bound and matrix.node not in symmetric
    if term.op is Op.SOLVE:
        return make(Op.SOLVE, transposed, [factors, *right], bound[:1], own_axes(term))
    return make(Op.MATRIX, term.detail, [factors], new=own_axes(term)[:: -1 if transposed else 1])
