"""Leaving out the points at which something is zero, where the claim allows it.

It does at a kink of what is differentiated, since the claim is made only where the sides are differentiable. And if
both sides are continuous, it does on any thin set, since equality around such a set extends to it.

Neither holds at a given point. `subs(diff(where(t == 0, 1, (exp(t) - 1) / t), t), t, 0)` is 1/2, although the rule for
`where` gives 0. So a claim that can sit on the seam of a derivative has to show that it does not.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial

from derive.check.numeric.marked_comparisons import equalities
from derive.check.prover.search.rewriting import reduced, reducer, rules_from
from derive.check.prover.search.unfolding import unfold_facts
from derive.check.prover.trusted.algebra.factoring import signs
from derive.check.prover.trusted.algebra.monomials import NONZERO, ZERO, Atom, Indices, sizes_of
from derive.check.prover.trusted.algebra.normal_form import Poly, delta, factor
from derive.check.prover.trusted.algebra.workspace import SIDE_CONDITION_STEPS, workspace
from derive.check.prover.trusted.atoms.bases import bases, factored_signs
from derive.check.prover.trusted.atoms.differentiation import Substitution
from derive.check.prover.trusted.atoms.indicators import Null, Step, null
from derive.check.prover.trusted.atoms.known_signs import knowledge, learn
from derive.check.prover.trusted.atoms.matrices import Adjugate
from derive.check.prover.trusted.atoms.opaque_names import Seam, opaque_in, seams
from derive.check.prover.trusted.atoms.roots import Pseudo
from derive.check.prover.trusted.atoms.transcendental import GuardedLog
from derive.check.prover.trusted.generic import is_generic
from derive.check.prover.trusted.translation.lowering import Lowering
from derive.check.prover.trusted.tree_queries import edges, has_jumps, has_seams
from derive.core.expr import Expr, Pow, Symbol


class ThinSets:
    def __init__(self, lower: Lowering, left: Expr, right: Expr, off_seams: bool) -> None:
        self._lower, self._sides, self._off_seams = lower, (left, right), off_seams
        self._needs_continuity = False
        self._tried: set[tuple[Atom, Indices]] = set()

    def left_out(self, goal: Poly) -> Poly:
        """The goal, where nothing is zero that may be taken not to be."""
        while True:
            tried = len(self._tried)
            for poly in self._candidates(goal):
                if signs(poly) & ZERO:
                    workspace().attempt(SIDE_CONDITION_STEPS, partial(self._leave_out, poly))
            if len(self._tried) > tried:
                workspace().attempt(SIDE_CONDITION_STEPS, unfold_facts)
            previous, goal = goal, reduced(Substitution()(goal))
            if goal == previous:
                return goal

    def debts_are_paid(self) -> bool:
        """Whether all that was taken as nonzero is so, or may be taken so."""
        for debt in knowledge().debts:
            if not _is_nonzero(debt):
                self._needs_continuity = True
                if not is_generic(debt):
                    return False
        # This comes last, since each definition that is unfolded may bring a condition.
        return not self._needs_continuity or self._is_continuous()

    def seams_are_avoided(self) -> bool:
        """Whether the claim is off the seams of its derivatives, but for a thin set of which it does not speak."""
        if self._off_seams or not seams() or not has_seams(*self._sides):
            return True
        return all(workspace().attempt(SIDE_CONDITION_STEPS, partial(self._avoids, seam)) for seam in list(seams()))

    def _avoids(self, seam: Seam) -> bool:
        if seam.variable in self._singled_out:
            return _is_nonzero(seam.base)
        # A symbol moves freely, so its seams are thin. A name, as `subs` makes too, may stand for 0 or relu(x).
        return isinstance(seam.variable, Symbol) or is_generic(seam.base) or _is_nonzero(seam.base)

    @cached_property
    def _singled_out(self) -> set[Expr]:
        """The variables at one of whose values the claim speaks expressly, as with `t == 0`."""
        written = () if self._off_seams else equalities(*self._sides)
        return {variable for equality in written for variable in equality.variables}

    @cached_property
    def _is_written_without_jumps(self) -> bool:
        return not has_jumps(*self._sides)

    def _is_continuous(self) -> bool:
        """A condition such as sqrt(x**2 * y) can give the domain a thin part, to which nothing extends."""
        is_open = not any(factored_signs(poly) & ZERO for poly in self._lower.closed_conditions)
        return self._is_written_without_jumps and not self._lower.may_jump and is_open

    def _candidates(self, goal: Poly) -> list[Poly]:
        atoms = goal.within()
        wanted = [atom.scale() for atom in atoms if isinstance(atom, Adjugate)]
        wanted += [atom.body for atom in atoms if isinstance(atom, Null | Pseudo | GuardedLog)]
        if wanted and not self._is_continuous():
            return self._kinks
        self._needs_continuity |= bool(wanted)
        return wanted

    @cached_property
    def _kinks(self) -> list[Poly]:
        """The bases that are zero at the kinks."""
        derivatives = [node for node in self._lower.derivatives if node.variable not in self._singled_out]
        found = (edge for derivative in derivatives for edge in edges(derivative))
        return [
            poly
            for edge in found
            for poly in ([self._lower(edge.base).poly] if isinstance(edge, Pow) else _compared(self._lower(edge).poly))
        ]

    def _leave_out(self, poly: Poly) -> None:
        for atom, indices, _ in bases(poly)[1]:
            if (atom, indices) in self._tried:
                continue
            self._tried.add((atom, indices))
            base, pair = factor(atom, indices), tuple(sorted(set(indices)))
            if is_generic(base):
                learn(base, NONZERO)
            elif len(pair) == 2 and len(set(sizes_of(pair))) == 1 and is_generic(base, apart=pair):
                reducer().add(rules_from(null(atom, indices) * (1 - delta(pair[:1], pair[1:]))))


def _compared(indicator: Poly) -> Iterator[Poly]:
    for atom, indices in {f[:2]: None for term in indicator for f in term}:
        if isinstance(atom, Step | Null):
            yield factor(*atom.inner(indices))


def _is_nonzero(poly: Poly) -> bool:
    unfold_facts()
    while factored_signs(poly) & ZERO:
        values: dict[Atom, Poly] = {atom: atom.unfolded() for atom in opaque_in(poly)}
        if not values:
            return False
        poly = Substitution(values.get)(poly)
    return True
