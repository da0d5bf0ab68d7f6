"""A symmetric matrix is read in the direction in which it lies in memory."""

from __future__ import annotations

from derive.kernels import terms as t
from derive.kernels.graph import Node, Op, Term, make
from derive.kernels.program import Program


def use_symmetry(program: Program) -> Program:
    symmetric: set[Node] = set()

    def aligned(term: Term) -> Term:
        if t.is_entrywise(term.node) or (term.op is Op.PRODUCT and not term.axes):
            operands, bound = term.open()
            matrices = sorted((x for x in operands if len(set(x.axes)) == 2), key=lambda x: x.node in symmetric)
            mirrored = [Term(x.node, matrices[0].axes[::-1]) for x in matrices if x.node in symmetric]
            operands = [Term(x.node, x.axes[::-1]) if x in mirrored else x for x in operands]
            term = make(term.op, term.detail, operands, bound)
        if is_symmetric(term, symmetric):
            symmetric.add(term.node)
        return term

    return program.rewritten(aligned)


def is_symmetric(term: Term, symmetric: set[Node]) -> bool:
    """Whether the term is, given the nodes before it that are."""
    if len(term.axes) != 2 or term.axes[0].size != term.axes[1].size:
        return False
    operands = term.operands
    if term.op is Op.INPUT:
        return bool(term.detail.properties & {"symmetric", "spd"})
    if term.op is Op.ADD_AT:
        return operands[0].node in symmetric and operands[2].op is Op.POSITIONS
    if term.op is Op.DISTANCES:
        return term.node.links[0][0] is term.node.links[1][0] and _mirrored(operands[0], term) == operands[1]
    if term.op is Op.MATRIX:
        return term.detail == "inv" and (operands[0].node in symmetric or operands[0].detail in ("spd", "symmetric"))
    if (term.op in (Op.ADD, Op.PRODUCT, Op.DELTA) or term.detail in ("==", "!=")) and not term.node.bound:
        rest = [operand for operand in operands if operand.node not in symmetric]
        return all(rest.count(operand) == rest.count(_mirrored(operand, term)) for operand in rest)
    return term.op is Op.GRAM or (
        t.is_entrywise(term.node) and all(x.node in symmetric or not x.axes for x in operands)
    )


def _mirrored(operand: Term, whole: Term) -> Term:
    return operand.renamed(dict(zip(whole.axes, whole.axes[::-1], strict=True)))
