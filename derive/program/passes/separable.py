"""Sums over pairs whose exponent is a[i] + b[j], as over the risk sets of a Cox model.

The stable form has an exponential for each pair. But exp(a[i] + b[j]) = exp(a[i]) exp(b[j]) needs one for each row and
column, and a matrix-vector product. Only the values show whether that is safe, so these sums are left to choose.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product as choices

from derive import ops
from derive.program import masks
from derive.program import term_algebra as t
from derive.program.dataflow import Axis, Kind, Term, axes_of, make
from derive.program.passes.exponentials import MINUS_INFINITY
from derive.program.program import Program

_DEPTH = 6  # how far to look into a factor for its exponential
_MOST_TERMS = 4

Monomial = list[Term]  # its factors


def separate_exponentials(program: Program) -> Program:
    return program.rewritten(lambda term: _peak(term) if t.is_peak(term.node) else _sum(term))


def _peak(term: Term) -> Term | None:
    """The largest of where(mask[i, j], b[j], -∞) in each row."""
    (scores,), (column,) = term.open()
    conditions = []
    while len(scores.axes) == 2 and scores.detail is ops.where and scores.operands[2] == MINUS_INFINITY:
        condition, scores, _ = scores.operands
        conditions.append(t.real(condition))
    mask = t.product(conditions)
    if len(term.axes) != 1 or scores.axes != (column,) or len(set(mask.axes)) != 2:
        return None
    return make(Kind.EXP_PEAK, None, [mask, scores], (column,))


def _sum(term: Term) -> Term | None:
    if term.kind is not Kind.PRODUCT or len(term.axes) != 1 or len(term.node.bound) != 1:
        return None
    factors, (column,) = term.open()
    sums = []
    for monomial in _multiplied_out(factors, _DEPTH):
        if not (total := _separated(monomial, term.axes[0], column)):
            return None
        sums.append(total)
    return t.add(sums)


def _multiplied_out(factors: Iterable[Term], depth: int) -> list[Monomial]:
    return [[x for part in parts for x in part] for parts in choices(*(_monomials(x, depth) for x in factors))]


def _monomials(term: Term, depth: int) -> list[Monomial]:
    """The term as a sum of products, in each of which an exponential of pairs is a factor. Or else as it is."""
    if len(set(term.axes)) < 2 or not depth:
        return [[term]]
    if selection := masks.selection_of(term):
        condition, values = selection
        found = _multiplied_out([t.real(condition), values], depth - 1)
    elif term.kind is Kind.PRODUCT and not term.node.bound:
        found = _multiplied_out(term.operands, depth - 1)
    elif term.kind is Kind.ADD:
        found = [monomial for part in term.operands for monomial in _monomials(part, depth - 1)]
    else:
        return [[term]]
    has_exponentials = all(any(map(_exponents, monomial)) for monomial in found)
    return found if has_exponentials and len(found) <= _MOST_TERMS else [[term]]


def _exponents(term: Term) -> list[Term]:
    """The a[i] and b[j] of exp(a[i] + b[j]), or nothing."""
    exponent = t.argument_of(ops.exp, term)
    parts = exponent.operands if exponent and exponent.kind is Kind.ADD else []
    is_separable = len(parts) == len(axes_of(parts)) == 2 and all(len(part.axes) == 1 for part in parts)
    return parts if is_separable else []


def _separated(factors: Monomial, row: Axis, column: Axis) -> Term | None:
    exponentials = [factor for factor in factors if _exponents(factor)]
    others = [factor for factor in factors if factor not in exponentials]
    of_pairs = [factor for factor in others if len(set(factor.axes)) == 2]
    conditions = dict.fromkeys(filter(masks.condition_of, of_pairs))  # one that stands twice counts once
    weights = [*conditions, *(factor for factor in of_pairs if factor not in conditions)]
    if len(exponentials) != 1 or not weights:
        return None
    a, b = sorted(_exponents(exponentials[0]), key=lambda part: column in part.axes)
    u = t.spread(t.product(x for x in others if column not in x.axes), [row])
    v = t.spread(t.product(x for x in others if set(x.axes) == {column}), [column])
    return make(Kind.EXP_SUM, None, [t.product(weights), u, a, v, b], (column,))
