"""Exact proofs that two expressions are equal, for all sizes.

Both sides are lowered to polynomials in index notation, and their difference is brought to zero. From the bottom up:

- `workspace`, `terms`, `labelling`, `polynomial`: the work limit, and the normal form;
- `rules`: subtracting multiples of polynomials that are known to be zero;
- `factoring`, `bases`, `compound`: irreducible factors, and atoms that are functions of a polynomial;
- `indicators`, `powers`, `transcendental`, `matrices`, `products`: those functions;
- `knowledge`, `generic`: signs, and what is not zero almost everywhere;
- `calculus`, `definitions`: derivatives, and names that stay opaque;
- `tensors`, `leaves`, `positions`, `stand_ins`, `survey`, `lowering`: from the written tree;
- `unfolding`, `thin_sets`, `tactics`, `completion`, `comparisons`, `determinants`, `trigonometry`, `layers`, `proof`:
  the search.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from derive.check.prover.search.layers import peeled
from derive.check.prover.search.strategy import Proof
from derive.check.prover.trusted.algebra.workspace import Exhausted, Unprovable, Workspace
from derive.core.expr import Compare, Expr

STEPS = 600_000
_STEPS_FOR_A_LAYER = 4_000


def prove(
    left: Expr, right: Expr, assumptions: Iterable[Compare] = (), steps: int = STEPS, off_seams: bool = False
) -> bool:
    """Whether the sides are shown to be equal wherever both are defined and differentiable. False means "not shown".

    With `off_seams`, nothing is claimed where the formula of what is differentiated has a tie.
    """
    if left.shape != right.shape:
        return False
    assumptions = tuple(assumptions)
    is_evident = partial(_within, _STEPS_FOR_A_LAYER, assumptions, off_seams)
    shallower = peeled(left, right, is_evident) or peeled(right, left, is_evident)
    is_shown = partial(_within, steps, assumptions, off_seams)
    return bool(shallower and is_shown(*shallower)) or is_shown(left, right)


def _within(steps: int, assumptions: Sequence[Compare], off_seams: bool, left: Expr, right: Expr) -> bool:
    """If that fails and there are small fixed sizes, it tries again with those written out."""
    for explicit in (False, True):
        space = Workspace(steps, explicit)
        with space.entered(), suppress(Unprovable, Exhausted, RecursionError):
            if left is right or Proof(left, right, assumptions, off_seams).succeeds():
                return True
        if not space.saw_small_size:
            break
    return False
