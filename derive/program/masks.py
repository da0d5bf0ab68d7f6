"""Masks: terms that are 1 where a condition holds and 0 elsewhere, however they were typed."""

from __future__ import annotations

from derive import ops
from derive.program import term_algebra as t
from derive.program.dataflow import Kind, Term, make, own_axes


def nonzero(term: Term) -> Term:
    """The condition that the term is not 0."""
    return condition_of(term) or make(Kind.COMPARE, "!=", [term, t.number(0)])


def condition_of(term: Term) -> Term | None:
    """The truth values of a comparison, of `1 - eye(n)`, or of a triangle of ones."""
    if term.kind is Kind.COMPARE:
        return term
    if term.kind is Kind.REAL:
        return condition_of(term.operands[0])
    if term.kind is Kind.TAKE:
        (whole, position), (axis,) = term.open()
        condition = condition_of(whole)
        return condition and t.take(condition, axis, position)
    if rest := t.besides(1, term):
        opposite = t.scaled(-1, rest)
        if opposite.kind is Kind.DELTA:
            return make(Kind.COMPARE, "!=", opposite.operands)
        if condition_of(opposite):
            return make(Kind.COMPARE, "==", [opposite, t.number(0)])
    if term.kind is Kind.MATRIX and (selection := selection_of(term)):
        condition, values = selection
        if all(factor.kind is Kind.ONES for factor in t.factors_of(values)):
            return condition
    return None


def selection_of(term: Term) -> tuple[Term, Term] | None:
    """The c and a of `where(c, a, 0)`, of which `tril` and `triu` are cases."""
    if term.detail is ops.where:
        condition, taken, other = term.operands
        if t.value_of(other) == 0:
            return nonzero(condition), taken
        if t.value_of(taken) == 0:
            return make(Kind.COMPARE, "==", [nonzero(condition), t.number(0)]), other
    if term.kind is Kind.MATRIX and term.detail in ("tril", "triu") and len(set(term.axes)) == len(term.axes):
        (matrix,), bound = term.open()
        axes = own_axes(term)
        condition = make(Kind.COMPARE, ">=" if term.detail == "tril" else "<=", [t.positions(axis) for axis in axes])
        return condition, matrix.renamed(dict(zip(bound, axes, strict=True)))
    return None


def selected(condition: Term, values: Term) -> Term:
    return t.apply(ops.where, condition, values, t.number(0))
