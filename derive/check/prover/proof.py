"""The search for a proof: quick tests while definitions unfold, then the dearer tactics."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial

from derive.check.prover.calculus import Substitution
from derive.check.prover.completion import vanishes_by_completion
from derive.check.prover.definitions import Defined, Opaque, opaque_in
from derive.check.prover.determinants import with_simplest_determinants
from derive.check.prover.factoring import signs
from derive.check.prover.generic import is_generic
from derive.check.prover.knowledge import knowledge, learn
from derive.check.prover.lowering import SIGNS, Lowering
from derive.check.prover.matrices import Adjugate, Det
from derive.check.prover.polynomial import Poly, factor
from derive.check.prover.powers import Null, Pseudo, Step, bases, factored_signs
from derive.check.prover.rules import reduced
from derive.check.prover.survey import edges, has_jumps
from derive.check.prover.tactics import (
    entries,
    multiplied_through,
    relate_comparisons,
    vanishes,
    with_angles_expanded,
    with_logarithms_compared,
)
from derive.check.prover.tensors import broadcast
from derive.check.prover.terms import NONZERO, ZERO, Atom
from derive.check.prover.transcendental import GuardedLog
from derive.check.prover.workspace import Unprovable, workspace
from derive.core.expr import Compare, Expr, Pow

# Steps allowed for each part of the search. A step takes a few microseconds.
_QUICK_TEST = 5_000
_UNFOLDING = 300_000
_SIDE_CONDITION = 20_000
_TACTIC = 150_000
_COMPLETION = 40_000


class Proof:
    def __init__(self, left: Expr, right: Expr, assumptions: Sequence[Compare]) -> None:
        self.sides = left, right
        self.lower = Lowering(left.free + right.free)
        for assumption in assumptions:
            if not assumption.free:
                workspace().attempt(_SIDE_CONDITION, partial(self._assume, assumption))
        self.lowered, _ = broadcast([self.lower(left), self.lower(right)])

    def _assume(self, assumption: Compare) -> None:
        with suppress(Unprovable):
            learn(self.lower.difference(assumption.left, assumption.right), SIGNS[assumption.relation])

    def succeeds(self) -> bool:
        found = self._search()
        return (
            found
            and all(map(self._is_justified, knowledge().debts))
            and self.lower.positions.numbers_are_in_range()
            and self.lower.stand_ins.hide_no_variable()
        )

    def _search(self) -> bool:
        space, stages = workspace(), list[Poly]()

        def unfold() -> bool:
            for goal in self._stages():
                stages.append(goal)
                if not goal or space.attempt(_QUICK_TEST, partial(vanishes, goal)):
                    return True
            return False

        if space.attempt(_UNFOLDING, unfold):
            return True
        tried = [stages[-1], stages[0], *stages[-2:0:-1]][: len(stages)][:4] if stages else []
        for attempt in (self._by_tactics, self._by_completion):
            if any(attempt(goal) for goal in tried):
                return True
        return False

    # Unfolding

    def _stages(self) -> Iterator[Poly]:
        """The difference of the sides, with more and more definitions unfolded."""
        goal = reduced(Substitution()(self.lowered[0] - self.lowered[1]))
        sides = [set(opaque_in(side)) for side in self.lowered]
        yield goal
        while present := opaque_in(goal):
            values = {atom: atom.unfolded(present) for atom in _next_to_unfold(present, *sides)}
            for side in sides:
                side |= {new for atom in side.intersection(values) for new in opaque_in(values[atom])}
            goal = reduced(self._substitution(values)(goal))
            yield goal

    def _substitution(self, values: dict[Opaque, Poly]) -> Substitution:
        """Also learns what the facts say of the values."""
        meaning: Callable[[Atom], Poly | None] = values.get  # type: ignore[assignment]
        for poly, allowed in list(knowledge().facts.values()):
            if not values.keys().isdisjoint(opaque_in(poly)):
                workspace().attempt(_SIDE_CONDITION, lambda: learn(Substitution(meaning)(poly), allowed))  # noqa: B023
        return Substitution(meaning)

    def _unfold_facts(self) -> None:
        done: set[Opaque] = set()
        while waiting := [
            atom for poly, _ in knowledge().facts.values() for atom in opaque_in(poly) if atom not in done
        ]:
            done.add(latest := max(waiting, key=lambda atom: atom.late))
            self._substitution({latest: latest.unfolded()})

    # Tactics

    def _by_tactics(self, goal: Poly) -> bool:
        return bool(workspace().attempt(_TACTIC, lambda: all(map(self._vanishes, entries(self._sharpened(goal))))))

    def _vanishes(self, goal: Poly, depth: int = 3) -> bool:
        goal = reduced(Substitution()(goal))
        if vanishes(goal):
            return True
        return depth > 0 and any(self._vanishes(other, depth - 1) for other in multiplied_through(goal))

    def _by_completion(self, goal: Poly) -> bool:
        return bool(workspace().attempt(_COMPLETION, lambda: vanishes_by_completion(self._sharpened(goal))))

    def _sharpened(self, goal: Poly) -> Poly:
        return workspace().once((Proof, goal.frozen()), lambda: self._sharpen(goal))

    def _sharpen(self, goal: Poly) -> Poly:
        workspace().once(Proof, lambda: workspace().attempt(_SIDE_CONDITION, self._unfold_facts))
        while True:
            self._leave_out_thin_sets(goal)
            previous, goal = goal, reduced(Substitution()(goal))
            if goal == previous:
                break
        goal = with_logarithms_compared(goal)
        relate_comparisons(goal)
        goal = with_angles_expanded(goal)
        if any(isinstance(atom, Det) for atom in goal.within()):
            facts = [atom for poly, _ in knowledge().facts.values() for atom in poly.atoms()]
            known = [a for a in dict.fromkeys([*goal.within(), *facts]) if isinstance(a, Det) and not a.params]
            goal = with_simplest_determinants(goal, [atom for atom in known if not atom.signs() & ZERO])
        return reduced(goal)

    # Almost everywhere

    @cached_property
    def _is_written_without_jumps(self) -> bool:
        return not has_jumps(*self.sides)

    def _is_continuous(self) -> bool:
        return self._is_written_without_jumps and not self.lower.may_jump

    def _leave_out_thin_sets(self, goal: Poly) -> None:
        """Takes as nonzero what is so almost everywhere: at a kink always, and elsewhere if the sides are continuous."""
        atoms = goal.within()
        candidates = [atom.scale() for atom in atoms if isinstance(atom, Adjugate)]
        candidates += [atom.body for atom in atoms if isinstance(atom, Null | Pseudo | GuardedLog)]
        if candidates and not self._is_continuous():
            candidates = workspace().once(edges, lambda: list(self._kinks()))
        for poly in candidates:
            if signs(poly) & ZERO:
                workspace().attempt(_SIDE_CONDITION, partial(self._leave_out, poly))

    def _leave_out(self, poly: Poly) -> None:
        for atom, indices, _ in bases(poly)[1]:
            if workspace().once((is_generic, atom, indices), partial(is_generic, factor(atom, indices))):
                learn(factor(atom, indices), NONZERO)

    def _kinks(self) -> Iterator[Poly]:
        for derivative in list(self.lower.derivatives):
            for edge in edges(derivative):
                with suppress(Unprovable):
                    poly = self.lower(edge.base if isinstance(edge, Pow) else edge).poly
                    if isinstance(edge, Pow):
                        yield poly
                    else:
                        yield from _boundaries(poly)

    def _is_justified(self, debt: Poly) -> bool:
        """Whether what was taken as nonzero is so, or is so almost everywhere while the sides are continuous."""
        if self._is_continuous() and is_generic(debt):
            return True
        self._unfold_facts()
        while factored_signs(debt) & ZERO:
            if not (present := opaque_in(debt)):
                return False
            debt = Substitution({atom: atom.unfolded() for atom in present}.get)(debt)
        return True


def _boundaries(indicator: Poly) -> Iterator[Poly]:
    for atom, indices in {f[:2]: None for term in indicator for f in term}:
        if isinstance(atom, Step | Null):
            yield factor(*atom.inner(indices))


def _next_to_unfold(present: Collection[Opaque], left: set[Opaque], right: set[Opaque]) -> list[Opaque]:
    """The latest atoms that only one side has. A name that both have comes first if it would bring one of them in."""
    lopsided = [atom for atom in present if (atom in left) != (atom in right)] or present
    late = max(atom.late for atom in lopsided)
    chosen = [atom for atom in lopsided if atom.late == late]
    above = [atom for atom in present if isinstance(atom, Defined) and atom.late > late]
    return [atom for atom in above if not set(chosen).isdisjoint(opaque_in(atom.value))] or chosen
