"""A claim as polynomials, and the one test of whether it is proved."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from derive.check.prover.trusted.algebra.calculation import Rewriter
from derive.check.prover.trusted.algebra.tensors import broadcast
from derive.check.prover.trusted.algebra.workspace import SIDE_CONDITION_STEPS, Unprovable, workspace
from derive.check.prover.trusted.algebra.zero import Zero
from derive.check.prover.trusted.thin_sets import ThinSets
from derive.check.prover.trusted.translation.infinities import without_infinity
from derive.check.prover.trusted.translation.lowering import Lowering
from derive.core.expr import Compare, Expr


class Claim:
    """That `left` equals `right`. It lives in the current workspace, where the `rewriter` will simplify all forms."""

    def __init__(
        self, left: Expr, right: Expr, assumptions: Sequence[Compare], off_seams: bool, rewriter: Rewriter
    ) -> None:
        workspace().once(Rewriter, lambda: rewriter)
        left, right, *stated = without_infinity([left, right, *assumptions])
        assumptions = [assumption for assumption in stated if isinstance(assumption, Compare)]
        self._sides = left, right
        self._lower = Lowering(left, right, assumptions)
        self.thin_sets = ThinSets(self._lower, left, right, off_seams)
        for assumption in assumptions:
            workspace().attempt(SIDE_CONDITION_STEPS, partial(self._assume, assumption))
        (self.left, self.right), _ = broadcast([self._lower(side) for side in self._sides])

    def _assume(self, assumption: Compare) -> None:
        with suppress(Unprovable):
            if not assumption.free:
                self._lower.assume(assumption)

    def is_proved_by(self, zero: Zero | None) -> bool:
        """Whether this is the difference of the sides, and all that was taken for granted on the way is justified."""
        return (
            zero is not None
            and zero.proves(self.left - self.right)
            and self.thin_sets.seams_are_avoided()
            and self.thin_sets.obligations_are_met()
            and not self._lower.stand_ins.hide_a_variable(*self._sides)
        )
