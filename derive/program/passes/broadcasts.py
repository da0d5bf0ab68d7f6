"""Sums over an array that only broadcasts smaller ones, as X[i, k] - C[j, k] does. It need never exist as a whole."""

from __future__ import annotations

from dataclasses import replace

from derive.program import term_algebra as t
from derive.program.dataflow import Axis, Kind, Term, make
from derive.program.program import Program

_DEPTH = 8  # how far to look into weights for their symmetry


def sum_broadcasts(program: Program) -> Program:
    return program.rewritten(lambda term: _of_differences(term) or _both_ends(term) or _sum_by_steps(term))


def _of_differences(term: Term) -> Term | None:
    """The sum over j of W[i, j] * (A[i, k] - B[j, k]), as in the gradient of any function of distances."""
    operands, bound = term.open()
    if term.kind is not Kind.PRODUCT or len(operands) != 2 or len(bound) != 1:
        return None
    weights, difference = sorted(operands, key=lambda operand: len(operand.axes))
    features = [axis for axis in difference.axes if axis not in weights.axes]
    if len(features) != 1 or len(set(weights.axes)) != len(weights.axes) or bound[0] not in weights.axes:
        return None
    if len(term.axes) != 2 or not (ends := _ends(difference, features[0])):
        return None
    own, others = sorted(ends, key=lambda end: bound[0] in end.axes)
    total = make(Kind.DIFFERENCES, None, [weights, own, others], bound)
    return total if own in difference.operands else t.scaled(-1, total)


def _both_ends(term: Term) -> Term | None:
    """A point is at both ends of its pairs, and the two sums of differences are one, with the weights W + W.T."""
    if term.kind is not Kind.ADD or len(term.operands) != 2:
        return None
    (scale, first), (other_scale, second) = map(t.scale_and_rest, term.operands)
    if first.kind is not Kind.DIFFERENCES or second.kind is not Kind.DIFFERENCES:
        return None
    (weights, *ends), (summed,) = first.open()
    operands, (other_summed,) = second.open()
    other_weights, *other_ends = (operand.renamed({other_summed: summed}) for operand in operands)
    if ends != other_ends:
        return None
    if _are_equal(weights, other_weights):
        return t.scaled(scale + other_scale, first)
    both = t.add([weights, t.scaled(other_scale / scale, other_weights)])
    return t.scaled(scale, make(Kind.DIFFERENCES, None, [both, *ends], (summed,)))


def _are_equal(one: Term, other: Term, depth: int = _DEPTH) -> bool:
    """Whether two terms differ only by the symmetry of distances and of equality."""
    if one == other or one.node is not other.node or not depth:
        return one == other
    if one.kind is Kind.DISTANCES:
        return one.axes == other.axes[::-1] and one.node.children[0] is one.node.children[1] and _is_by_rows(one)
    if one.kind is Kind.COMPARE and one.detail in ("==", "!=") and one.operands == other.operands[::-1]:
        return True
    pairs = zip(one.operands, other.operands, strict=True)
    return t.is_entrywise(one.node) and all(_are_equal(*pair, depth - 1) for pair in pairs)


def _is_by_rows(distances: Term) -> bool:
    """Whether both ends have their features along the same axis."""
    (left, right), (feature,) = distances.open()
    return left.axes.index(feature) == right.axes.index(feature)


def _sum_by_steps(term: Term) -> Term | None:
    """A sum over k of f(A[i, k], B[j, k]) takes one k at a time, as no matrix product could do it."""
    operands, bound = term.open()
    if term.kind is not Kind.PRODUCT or len(bound) != 1 or len(term.axes) < 2:
        return None
    widest = [operand for operand in operands if len(operand.axes) > len(term.axes)]
    if not widest or not all(map(_is_broadcast, widest)):
        return None
    if len(operands) == 2 and operands[0] == operands[1] and (ends := _ends(operands[0], bound[0])):
        return make(Kind.DISTANCES, None, ends, bound)
    return make(Kind.LOOP, None, [t.product(operands)], bound)


def unname_broadcasts(program: Program) -> Program:
    """An array such as X[i, k] - X[j, k] loses its name, so that the sums over it need not form it."""
    names = {name: x for name, x in program.names.items() if len(x.term.axes) < 3 or not _is_broadcast(x.term)}
    return replace(program, names=names)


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
