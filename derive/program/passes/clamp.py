"""A polynomial that goes on as a straight line outside an interval needs no branch.

With m = clip(u, -c, c), `where(abs(u) <= c, f(u), g(u))` is f(m) + slope * abs(u - m), if g is a line on each side and
meets f at both ends. Huber's loss and its gradient are of this kind.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from functools import partial
from math import prod
from random import Random

from derive import ops
from derive.program import term_algebra as t
from derive.program.dataflow import Kind, Term, with_operands
from derive.program.program import Program

_DEPTH = 8  # how far to look into a branch
_PRIME = 2**127 - 1  # polynomials that agree at a random point modulo this are equal, but for odds of about 1e-30


def clamp(program: Program) -> Program:
    return program.rewritten(_clamped)


def _clamped(term: Term) -> Term | None:
    if term.detail is not ops.where:
        return None
    condition, inner, outer = term.operands
    if condition.detail not in ("<", "<=", ">", ">="):
        return None
    if not outer.axes:
        return None  # a NaN takes this branch, and must give its value
    size, limit = condition.operands
    if (">" in condition.detail) != (limit.detail is ops.abs_):
        inner, outer = outer, inner
    if limit.detail is ops.abs_:
        size, limit = limit, size
    if not (u := t.argument_of(ops.abs_, size)) or not u.axes or limit.axes or not t.is_positive(limit):
        return None
    sign = t.apply(ops.sign, u)
    if not all(_is_polynomial(branch, (u, size, sign)) for branch in (inner, outer)):
        return None
    slope = _slope(outer, {u: sign, size: t.number(1)})
    if not slope or not all(_meet(inner, outer, u, limit, side) for side in (1, -1)):
        return None
    m = t.apply(ops.clip, u, t.scaled(-1, limit), limit)
    # m / c is the sign of u wherever u - m is not 0. A product of two arrays sums faster than abs(u - m).
    beyond = [t.product([_divided(slope, limit), m, t.subtract(u, m)])] if t.value_of(slope) != 0 else []
    return t.add([_replaced(inner, {u: m, sign: sign}), *beyond])


def _divided(term: Term, divisor: Term) -> Term:
    factors = t.factors_of(term)
    if divisor not in factors:
        return t.product([term, t.power(divisor, -1)])
    factors.remove(divisor)
    return t.product(factors)


def _is_polynomial(term: Term, variables: Container[Term], depth: int = _DEPTH) -> bool:
    """Its coefficients must be defined everywhere, since each branch will be computed where it is not taken."""
    if term in variables or (not term.axes and (term.kind in (Kind.NUMBER, Kind.INPUT) or t.is_positive(term))):
        return True
    base, times = t.base_and_exponent(term)
    is_arithmetic = term.kind in (Kind.ADD, Kind.PRODUCT) and not term.node.bound
    parts = term.operands if is_arithmetic else [base] if times > 1 and times.denominator == 1 else []
    return depth > 0 and bool(parts) and all(_is_polynomial(part, variables, depth - 1) for part in parts)


def _slope(term: Term, slopes: dict[Term, Term]) -> Term | None:
    """That of a line, from those of its variables. A curve has none."""
    if term in slopes or not term.axes or term.kind is Kind.APPLY:
        return slopes.get(term, t.number(0))
    operands = term.operands
    found = [_slope(operand, slopes) for operand in operands]
    rising = {k: slope for k, slope in enumerate(found) if slope and t.value_of(slope) != 0}
    if None in found or (term.kind is not Kind.ADD and len(rising) > (term.kind is Kind.PRODUCT)):
        return None
    if term.kind is Kind.ADD or not rising:
        return t.add(rising.values())
    return t.product(rising.get(k, operand) for k, operand in enumerate(operands))


def _meet(inner: Term, outer: Term, u: Term, limit: Term, side: int) -> bool:
    """Whether the two are equal where u is side * limit."""
    known: defaultdict[Term, int] = defaultdict(partial(Random(0).randrange, _PRIME))

    def residue(term: Term) -> int:
        base, times = t.base_and_exponent(term)
        if term in known:
            return known[term]
        if (value := t.value_of(term)) is not None:
            return value.numerator * pow(value.denominator, _PRIME - 2, _PRIME)
        if times != 1 and times.denominator == 1:
            return pow(residue(base), int(times) % (_PRIME - 1), _PRIME)
        if term.kind in (Kind.ADD, Kind.PRODUCT) and not term.node.bound:
            residues = map(residue, term.operands)
            return (sum(residues) if term.kind is Kind.ADD else prod(residues)) % _PRIME
        return known[term]  # a new unknown

    edge = residue(limit)
    known |= {u: side * edge, t.apply(ops.abs_, u): edge, t.apply(ops.sign, u): side}
    return (residue(inner) - residue(outer)) % _PRIME == 0


def _replaced(term: Term, new: dict[Term, Term]) -> Term:
    if term in new or not term.axes:
        return new.get(term, term)
    return with_operands(term, lambda operand: _replaced(operand, new))
