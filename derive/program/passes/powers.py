"""A small whole power is a few multiplications. NumPy's general power can take a hundred times as long."""

from __future__ import annotations

from derive.program import term_algebra as t
from derive.program.dataflow import Kind, Term, make
from derive.program.program import Program

_HIGHEST = 16  # each multiplication rounds once more


def multiply_out_powers(program: Program) -> Program:
    def multiplied(term: Term) -> Term | None:
        base, times = t.base_and_exponent(term)
        return _by_squaring(base, int(times)) if base.axes and times in range(3, _HIGHEST + 1) else None

    return program.rewritten(multiplied)


def _by_squaring(base: Term, times: int) -> Term:
    if times == 1:
        return base
    square = make(Kind.POWER, None, [_by_squaring(base, times // 2), t.number(2)])  # t.power would join the exponents
    return t.product([square, base]) if times % 2 else square
