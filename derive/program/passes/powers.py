"""A small whole power is a few multiplications. NumPy's general power can take a hundred times as long."""

from __future__ import annotations

from derive.program import term_algebra as t
from derive.program.dataflow import Kind, Term, make
from derive.program.program import Program

_HIGHEST = 16  # each multiplication rounds once more


def multiply_out_powers(program: Program) -> Program:
    def multiplied(term: Term) -> Term | None:
        if term.kind is Kind.PRODUCT:
            return _divided_twice(term)
        base, times = t.base_and_exponent(term)
        return _by_squaring(base, int(times)) if base.axes and times in range(3, _HIGHEST + 1) else None

    return program.rewritten(multiplied)


def _divided_twice(term: Term) -> Term | None:
    """a / (b**2)**2, from the quotient rule, is (a / b**2) / b**2. The fourth power would overflow far sooner."""
    factors = t.factors_of(term)
    for k, factor in enumerate(factors):
        divisor, sign = t.base_and_exponent(factor)
        root, times = t.base_and_exponent(divisor)
        if sign == -1 and times == 2 and root.kind in (Kind.POWER, Kind.PRODUCT) and len(factors) > 1:
            reciprocal = t.power(root, -1)
            return t.product([t.product([*factors[:k], *factors[k + 1 :], reciprocal]), reciprocal])
    return None


def _by_squaring(base: Term, times: int) -> Term:
    if times == 1:
        return base
    square = make(Kind.POWER, None, [_by_squaring(base, times // 2), t.number(2)])  # t.power would join the exponents
    return t.product([square, base]) if times % 2 else square
