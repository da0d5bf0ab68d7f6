"""A branch of `where` is kept defined where it is not taken, for a library that may differentiate the program.

It sends a gradient of 0 into that branch, and 0 times the slope of 1 / x at 0 is NaN.
"""

from __future__ import annotations

from fractions import Fraction

from derive import ops
from derive.program import guards
from derive.program import term_algebra as t
from derive.program.dataflow import Kind, Term, make
from derive.program.program import Program

_DEPTH = 5  # how far to look into a branch
_WITH_A_DOMAIN = (ops.log, ops.log1p, ops.logit, ops.arcsin, ops.arccos, ops.arctanh, ops.gammaln, ops.digamma)
_IN_EVERY_DOMAIN = Fraction(1, 2)


def keep_branches_defined(program: Program) -> Program:
    return program.rewritten(_with_defined_branches)


def _with_defined_branches(term: Term) -> Term | None:
    if term.detail is not ops.where:
        return None
    condition, first, second = term.operands
    branches = _defined(first, condition, True, _DEPTH), _defined(second, condition, False, _DEPTH)
    return None if branches == (first, second) else t.apply(ops.where, condition, *branches)


def _defined(term: Term, condition: Term, is_first: bool, depth: int) -> Term:
    """The term, with a harmless argument for each function that may fail where the branch is not taken."""
    if not depth or not t.is_entrywise(term.node) or not set(condition.axes) <= set(term.axes):
        return term
    if t.is_constant(term.node) or not t.is_real(term.node):
        return term
    operands = [_defined(operand, condition, is_first, depth - 1) for operand in term.operands]
    may_fail = term.detail in _WITH_A_DOMAIN or (term.kind is Kind.POWER and guards.may_fail(term.node))
    if may_fail:
        choices = [operands[0], t.number(_IN_EVERY_DOMAIN)]
        operands[0] = t.apply(ops.where, condition, *(choices if is_first else choices[::-1]))
    return term if operands == term.operands else make(term.kind, term.detail, operands)
