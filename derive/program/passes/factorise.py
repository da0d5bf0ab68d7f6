"""A matrix is factorised once, for all its solves, its inverse and its log-determinant."""

from __future__ import annotations

from derive.core.structure import Structure
from derive.program.dataflow import Kind, Node, Term, make, own_axes
from derive.program.passes.symmetry import is_symmetric
from derive.program.program import Program


def factorise(program: Program) -> Program:
    symmetric: set[Node] = set()

    def factorised(term: Term) -> Term:
        term = _from_factors(term, symmetric) or term
        if is_symmetric(term, symmetric):
            symmetric.add(term.node)
        return term

    return program.rewritten(factorised)


def _from_factors(term: Term, symmetric: set[Node]) -> Term | None:
    if term.kind is not Kind.SOLVE and not (
        term.kind is Kind.MATRIX and term.detail in ("inv", "logdet", "log_of_det")
    ):
        return None
    (matrix, *right), bound = term.open()
    if len(matrix.axes) != 2 or any(len(side.axes) > 2 for side in right):
        return None  # a stack of matrices, or of right sides, is left to NumPy
    structure = matrix.detail.structure if matrix.kind is Kind.INPUT else Structure.NONE
    declared = (structure & (Structure.SPD | Structure.LOWER | Structure.UPPER)).words
    kind = declared[0] if declared else "symmetric" if matrix.node in symmetric else None
    factors = make(Kind.FACTORS, kind, [matrix], matrix.axes)
    transposed = matrix.axes != bound and matrix.node not in symmetric
    if term.kind is Kind.SOLVE:
        return make(Kind.SOLVE, transposed, [factors, *right], bound[:1], own_axes(term))
    return make(Kind.MATRIX, term.detail, [factors], new=own_axes(term)[:: -1 if transposed else 1])
