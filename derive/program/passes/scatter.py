"""Arrays that need not exist: an identity or one-hot rows in a sum, and the terms of a sum with three axes."""

from __future__ import annotations

from derive.program import terms as t
from derive.program.graph import Axis, Kind, Term, make
from derive.program.program import Program


def scatter(program: Program) -> Program:
    return program.rewritten(lambda term: _added_in_place(term) or _by_class(term) or _sum_by_steps(term))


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


def _by_class(term: Term) -> Term | None:
    """`onehot(y).T @ A` adds each row to the total of its class. An input, which may be sparse, is left to `@`."""
    operands, bound = term.open()
    if term.kind is not Kind.PRODUCT or len(operands) != 2 or len(bound) != 1:
        return None
    for marks, values in operands, operands[::-1]:
        if marks.kind is Kind.DELTA and (found := _one_in_each_row(marks)):
            _, labels, classes = found
            is_plain = len(set(values.axes)) == len(values.axes) <= (1 if values.kind is Kind.INPUT else 2)
            if is_plain and labels.axes == bound and bound[0] in values.axes and classes not in values.axes:
                return make(Kind.SUM_AT, None, [values, labels], bound, (classes,))
    return None


def _sum_by_steps(term: Term) -> Term | None:
    """A sum over k of f(A[i, k], B[j, k]) takes one k at a time."""
    operands, bound = term.open()
    if term.kind is not Kind.PRODUCT or len(bound) != 1 or len(term.axes) < 2:
        return None
    if not any(len(operand.axes) > 2 and _is_broadcast(operand) for operand in operands):
        return None
    if len(operands) == 2 and operands[0] == operands[1] and (ends := _ends(operands[0], bound[0])):
        return make(Kind.DISTANCES, None, ends, bound)
    return make(Kind.LOOP, None, [t.product(operands)], bound) if _spans(operands, term) else None


def _spans(operands: list[Term], term: Term) -> bool:
    """Whether an operand has all the axes, so that no matrix product could do the work."""
    return any(len(operand.axes) > len(term.axes) for operand in operands)


def _is_broadcast(term: Term) -> bool:
    """Whether an array is made entry by entry from ones with fewer axes."""
    todo = [term.node]
    while todo:
        node = todo.pop()
        if not t.is_entrywise(node):
            return False
        todo += {child: None for child in node.children if len(child.shape) == len(term.axes)}
    return True


def _ends(difference: Term, axis: Axis) -> list[Term] | None:
    """The A and B of A[i, k] - B[j, k]."""
    parts = [t.scale_and_rest(operand) for operand in difference.operands] if difference.kind is Kind.ADD else []
    ends = [end for _, end in parts]
    fits = len(difference.axes) == 3 and all(len(set(end.axes)) == 2 and axis in end.axes for end in ends)
    return ends if fits and sorted(scale for scale, _ in parts) == [-1, 1] else None
