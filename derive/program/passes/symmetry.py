"""A symmetric matrix is read in the direction in which it lies in memory."""

from __future__ import annotations

from derive.program import term_algebra as t
from derive.program.dataflow import Kind, Node, Term, make
from derive.program.program import Program


def use_symmetry(program: Program) -> Program:
    symmetric: set[Node] = set()

    def aligned(term: Term) -> Term:
        if t.is_entrywise(term.node) or (term.kind is Kind.PRODUCT and not term.axes):
            operands, bound = term.open()
            matrices = sorted((x for x in operands if len(set(x.axes)) == 2), key=lambda x: x.node in symmetric)
            mirrored = [Term(x.node, matrices[0].axes[::-1]) for x in matrices if x.node in symmetric]
            operands = [Term(x.node, x.axes[::-1]) if x in mirrored else x for x in operands]
            term = make(term.kind, term.detail, operands, bound)
        if is_symmetric(term, symmetric):
            symmetric.add(term.node)
        return term

    return program.rewritten(aligned)


def is_symmetric(term: Term, symmetric: set[Node]) -> bool:
    """Whether the term is, given the nodes before it that are."""
    if len(term.axes) != 2 or term.axes[0].size != term.axes[1].size:
        return False
    operands = term.operands
    if term.kind is Kind.INPUT:
        return bool(term.detail.structure.is_symmetric)
    if term.kind is Kind.ADD_AT:
        return operands[0].node in symmetric and operands[2].kind is Kind.POSITIONS
    if term.kind is Kind.DISTANCES:
        return term.node.links[0][0] is term.node.links[1][0] and _mirrored(operands[0], term) == operands[1]
    if term.kind is Kind.MATRIX:
        return term.detail == "inv" and (operands[0].node in symmetric or operands[0].detail in ("spd", "symmetric"))
    if (term.kind in (Kind.ADD, Kind.PRODUCT, Kind.DELTA) or term.detail in ("==", "!=")) and not term.node.bound:
        rest = [operand for operand in operands if operand.node not in symmetric]
        return all(rest.count(operand) == rest.count(_mirrored(operand, term)) for operand in rest)
    return term.kind is Kind.GRAM or (
        t.is_entrywise(term.node) and all(x.node in symmetric or not x.axes for x in operands)
    )


def _mirrored(operand: Term, whole: Term) -> Term:
    return operand.renamed(dict(zip(whole.axes, whole.axes[::-1], strict=True)))
