"""A Jacobian or Hessian with three or four axes as one matrix, with each matrix stacked by `vec`."""

from __future__ import annotations

from derive.calculus.derivation import Chain, Step
from derive.calculus.restate import has_indices
from derive.calculus.script import small_change
from derive.calculus.solver import Solver
from derive.core import functions as fn
from derive.core.expr import Derivative, Expr, Index, MatMul
from derive.core.shapes import ONE, Shape, is_vector
from derive.indices import polynomial as poly
from derive.indices.relations import pairing
from derive.indices.terms import Factor, slot, spare


def vec_form(question: Expr, answer: Expr, solver: Solver) -> Chain | None:
    """vec(dF) = J vec(dX), if J can be written with Kronecker products."""
    if len(question.shape) <= 2 or not isinstance(question, Derivative) or question.kind != "jacobian":
        return None
    algebra, sides = solver.algebra, (question.of.shape, question.by.shape)
    if any(len(shape) > 2 for shape in sides):
        return None
    (rows, ties), (columns, more_ties) = (_stacking(k, shape) for k, shape in enumerate(sides))
    inner = [index for tie in (*ties, *more_ties) for index in tie.indices[1:]]
    entries = algebra.expand(algebra.lower.at(answer, (*rows, *columns)), lambda name: len(name.shape) > 2)
    stacked = poly.multiply(entries, poly.monomial(*ties, *more_ties), inner)
    matrix = algebra.lift(stacked, tuple(a * b for a, b in sides))
    if has_indices(matrix):
        return None
    change = small_change(question.variable)
    sides_of_change = Derivative("jvp", question.of, question.by, change), change
    left, right = (side if is_vector(side.shape) else fn.vec(side) for side in sides_of_change)
    return Chain((Step("vec", left, MatMul((matrix, right))),))


def _stacking(axis: int, shape: Shape) -> tuple[list[Index], list[Factor]]:
    """The indices of one side of the derivative, and the factor that joins them into the stacked matrix's axis."""
    whole = slot(axis, shape[0] * shape[1])
    if ONE in shape:
        return [whole], []
    row, column = (spare(2 * axis + k, size) for k, size in enumerate(shape))
    return [row, column], [Factor(pairing(column.size, row.size), (whole, column, row))]
