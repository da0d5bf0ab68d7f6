"""Exact proofs that two expressions are equal, for all sizes.

Both sides are lowered to polynomials in index notation, and their difference is brought to zero. From the bottom up:

- `workspace`, `terms`, `labelling`, `polynomial`: the work limit, and the normal form;
- `rules`, `completion`: subtracting multiples of polynomials that are known to be zero;
- `factoring`, `compound`, `powers`, `transcendental`, `matrices`: functions, as atoms;
- `knowledge`, `generic`: signs, and what is not zero almost everywhere;
- `calculus`, `definitions`: derivatives, and names that stay opaque;
- `tensors`, `leaves`, `positions`, `stand_ins`, `survey`, `lowering`: from the written tree;
- `tactics`, `determinants`, `proof`: the search.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from derive.check.prover.proof import Proof
from derive.check.prover.workspace import Exhausted, Unprovable, Workspace
from derive.core.expr import Compare, Expr

STEPS = 600_000


def prove(left: Expr, right: Expr, assumptions: Iterable[Compare] = ()) -> bool:
    """Whether the sides are shown to be equal wherever both are defined and differentiable. False means "not shown"."""
    if left is right or left.shape != right.shape:
        return left is right
    assumptions = tuple(assumptions)
    for explicit in (False, True):
        space = Workspace(STEPS, explicit)
        with space.entered(), suppress(Unprovable, Exhausted, RecursionError):
            if Proof(left, right, assumptions).succeeds():
                return True
        if not space.saw_small_size:
            break
    return False
