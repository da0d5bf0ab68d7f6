"""The search for a proof: a quick test at each stage of unfolding, then the dearer tactics at a few of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from derive.check.prover.search.comparisons import relate_comparisons, with_logarithms_compared
from derive.check.prover.search.completion import vanishes_by_completion
from derive.check.prover.search.determinant_moves import with_simplest_determinants
from derive.check.prover.search.rewriting import reduced
from derive.check.prover.search.tactics import vanishes, vanishes_multiplied
from derive.check.prover.search.trigonometry import with_angles_expanded
from derive.check.prover.search.unfolding import stages, unfold_facts
from derive.check.prover.trusted.algebra.normal_form import Poly
from derive.check.prover.trusted.algebra.tensors import broadcast
from derive.check.prover.trusted.algebra.workspace import SIDE_CONDITION_STEPS, Unprovable, workspace
from derive.check.prover.trusted.thin_sets import ThinSets
from derive.check.prover.trusted.translation.lowering import Lowering
from derive.core.expr import Compare, Expr

_QUICK_TEST_STEPS = 5_000
_UNFOLDING_STEPS = 300_000
_TACTICS: Sequence[tuple[Callable[[Poly], bool], int]] = (
    (vanishes_multiplied, 150_000),
    (vanishes_by_completion, 40_000),
)


class Proof:
    def __init__(self, left: Expr, right: Expr, assumptions: Sequence[Compare], off_seams: bool = False) -> None:
        self._sides = left, right
        self._lower = Lowering(left, right, assumptions)
        self._thin_sets = ThinSets(self._lower, left, right, off_seams)
        self._stages: list[Poly] = []
        for assumption in assumptions:
            workspace().attempt(SIDE_CONDITION_STEPS, partial(self._assume, assumption))

    def _assume(self, assumption: Compare) -> None:
        with suppress(Unprovable):
            if not assumption.free:
                self._lower.assume(assumption)

    def succeeds(self) -> bool:
        (left, right), _ = broadcast([self._lower(side) for side in self._sides])
        return (
            (workspace().attempt(_UNFOLDING_STEPS, partial(self._by_unfolding, left, right)) or self._by_tactics())
            and self._thin_sets.seams_are_avoided()
            and self._thin_sets.debts_are_paid()
            and not self._lower.stand_ins.hide_a_variable(*self._sides)
        )

    def _by_unfolding(self, left: Poly, right: Poly) -> bool:
        for goal in stages(left, right):
            self._stages.append(goal)
            if workspace().attempt(_QUICK_TEST_STEPS, partial(vanishes, goal)):
                return True
        return False

    def _by_tactics(self) -> bool:
        """The last stage knows most, and the first is the smallest."""
        space = workspace()
        space.attempt(SIDE_CONDITION_STEPS, unfold_facts)
        order = [len(self._stages) - 1, 0, len(self._stages) - 2, len(self._stages) - 3]
        goals = [self._stages[k] for k in dict.fromkeys(order) if 0 <= k < len(self._stages)]
        return any(
            space.attempt(steps, partial(self._by, tactic, goal)) for tactic, steps in _TACTICS for goal in goals
        )

    def _by(self, tactic: Callable[[Poly], bool], goal: Poly) -> bool:
        return tactic(workspace().once((Proof, goal.frozen()), partial(self._sharpened, goal)))

    def _sharpened(self, goal: Poly) -> Poly:
        """The goal, after the rewritings that are too dear to do at every stage."""
        goal = with_logarithms_compared(self._thin_sets.left_out(goal))
        relate_comparisons(goal)
        return reduced(with_simplest_determinants(with_angles_expanded(goal)))
