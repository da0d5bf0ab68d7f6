"""What this target does to a program after the passes that all targets share."""

from __future__ import annotations

from derive.program import passes
from derive.program import term_algebra as t
from derive.program.dataflow import Axis, Kind, Term, make, own_axes
from derive.program.program import Program

_MANY = 4  # right sides for each row of the matrix


def optimise(program: Program) -> Program:
    return multiply_by_inverses(passes.optimise(program))


def multiply_by_inverses(program: Program) -> Program:
    """The gradient of a log-determinant is an inverse. With many right sides, a product by it is one that can fuse."""
    determined = {node.children[0] for node in program.nodes if node.kind is Kind.MATRIX and node.detail == "logdet"}

    def multiplied(term: Term) -> Term | None:
        if term.kind is not Kind.SOLVE:
            return None
        (factors, right), (summed, *_) = term.open()
        (new,) = own_axes(term)
        columns = [axis for axis in right.axes if axis is not summed]
        if factors.kind is not Kind.FACTORS or factors.node not in determined:
            return None
        if program.volume(columns) < _MANY * program.volume([summed]):
            return None
        row, column = Axis(new.size), Axis(new.size)
        inverse = make(Kind.MATRIX, "inv", [factors], new=(row, column))
        places = {row: summed, column: new} if term.detail else {row: new, column: summed}
        return t.product([inverse.renamed(places), right], [summed])

    return program.rewritten(multiplied)
