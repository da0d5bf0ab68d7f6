"""Arrays that need not exist: an identity or one-hot rows in a sum."""

from __future__ import annotations

from derive.program import term_algebra as t
from derive.program.dataflow import Axis, Kind, Term, make
from derive.program.program import Program


def scatter(program: Program) -> Program:
    return program.rewritten(lambda term: _added_in_place(term) or _by_class(term))


def sum_by_class(program: Program) -> Program:
    """The part of `scatter` for a target that writes nothing in place, and takes no sparse input."""
    return program.rewritten(lambda term: _by_class(term, takes_sparse=False))


def _added_in_place(term: Term) -> Term | None:
    """`A + diag(v)` and `P - onehot(y)` change one entry in each row of a copy."""
    if term.kind is not Kind.ADD or len(term.axes) != 2:
        return None
    operands = term.operands
    if not any(map(_one_in_each_row, operands)):
        return None
    if _one_in_each_row(operands[0]):
        operands[:2] = operands[1::-1]  # no other change of order leaves the rounding as it is
    dense: list[Term] = []
    for operand in operands:
        if found := _one_in_each_row(operand):
            amounts, places, column = found
            dense = [
                make(Kind.ADD_AT, None, [t.spread(t.add(dense), term.axes), amounts, places], (column,), (column,))
            ]
        else:
            dense.append(operand)
    return t.add(dense)


def _one_in_each_row(term: Term) -> tuple[Term, Term, Axis] | None:
    """The entries, their positions and the axis of those, for a matrix that is zero elsewhere."""
    factors = [part for factor in t.factors_of(term) for part in t.factors_of(factor)]
    for k, factor in enumerate(factors):
        if factor.kind is Kind.DELTA and len(set(factor.axes)) == 2:
            places, columns = sorted(factor.operands, key=lambda operand: operand.kind is Kind.POSITIONS)
            if t.ranges_over(columns, places):
                others = [t.take(other, columns.axes[0], places) for other in factors[:k] + factors[k + 1 :]]
                return t.product(others), places, columns.axes[0]
    return None


def _by_class(term: Term, takes_sparse: bool = True) -> Term | None:
    """`onehot(y).T @ A` adds each row to the total of its class. An input, which may be sparse, is left to `@`."""
    operands, bound = term.open()
    if term.kind is not Kind.PRODUCT or len(operands) != 2 or not bound:
        return None
    for marks, values in operands, operands[::-1]:
        if marks.kind is not Kind.DELTA:
            continue
        labels, classes = sorted(marks.operands, key=lambda operand: operand.kind is Kind.POSITIONS)
        if not t.ranges_over(classes, labels) or classes.axes[0] in (*values.axes, *bound):
            continue
        may_be_sparse = takes_sparse and values.kind is Kind.INPUT and len(values.axes) == 2
        is_plain = all(len(set(x.axes)) == len(x.axes) for x in operands) and not may_be_sparse
        if is_plain and set(labels.axes) == set(bound) <= set(values.axes):
            return t.sum_at(values, labels, classes.axes[0])
    return None
