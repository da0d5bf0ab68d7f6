"""The passes, each from a Program to a Program with the same values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from derive.program.dataflow import Kind, Term, make
from derive.program.passes.broadcasts import sum_broadcasts, unname_broadcasts
from derive.program.passes.clamp import clamp
from derive.program.passes.factorise import factorise
from derive.program.passes.order import order_products
from derive.program.passes.powers import multiply_out_powers
from derive.program.passes.scales import gather_scales
from derive.program.passes.scatter import scatter
from derive.program.passes.select import compare_masks, select
from derive.program.passes.separable import separate_exponentials
from derive.program.passes.share import share_exponentials, share_sums
from derive.program.passes.sparsity import use_structure
from derive.program.passes.stable import stabilise
from derive.program.passes.symmetry import use_symmetry
from derive.program.program import Program

Pass = Callable[[Program], Program]

PLAIN_PASSES = (
    compare_masks,
    stabilise,
    share_sums,
    unname_broadcasts,
    use_structure,
    select,
    order_products,
    scatter,
    sum_broadcasts,
)
PASSES = (
    compare_masks,
    stabilise,
    separate_exponentials,
    share_sums,
    share_exponentials,
    clamp,
    unname_broadcasts,
    use_structure,
    select,
    order_products,
    scatter,
    sum_broadcasts,
    multiply_out_powers,
    factorise,
    use_symmetry,
    gather_scales,
)


def optimise(program: Program, plain: bool = False) -> Program:
    """A plain program leaves out the passes that buy speed with SciPy or with longer formulas."""
    return with_passes(program, PLAIN_PASSES if plain else PASSES)


def with_passes(program: Program, passes: Sequence[Pass]) -> Program:
    """The program, and the steps of its loops, after these passes."""
    program = program.rewritten(lambda term: _with_optimised_step(term, passes))
    for improve in passes:
        program = improve(program)
    return program


def _with_optimised_step(term: Term, passes: Sequence[Pass]) -> Term | None:
    if term.kind is not Kind.SCAN:
        return None
    return make(Kind.SCAN, replace(term.detail, step=with_passes(term.detail.step, passes)), *term.open())
