"""The passes, each from a Program to a Program with the same values."""

from __future__ import annotations

from derive.kernels.passes.broadcasts import sum_broadcasts, unname_broadcasts
from derive.kernels.passes.clamp import clamp
from derive.kernels.passes.factorise import factorise
from derive.kernels.passes.order import order_products
from derive.kernels.passes.powers import multiply_out_powers
from derive.kernels.passes.scales import gather_scales
from derive.kernels.passes.scatter import scatter
from derive.kernels.passes.select import compare_masks, select
from derive.kernels.passes.share import share_exponentials, share_sums
from derive.kernels.passes.stable import stabilise
from derive.kernels.passes.structure import use_structure
from derive.kernels.passes.symmetry import use_symmetry
from derive.kernels.program import Program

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
    for improve in PLAIN_PASSES if plain else PASSES:
        program = improve(program)
    return program
