"""Unfolding definitions: the latest first, and only those that keep the two sides apart."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import partial

from derive.check.prover.search.rewriting import reduced
from derive.check.prover.trusted.algebra.monomials import Atom, pairing
from derive.check.prover.trusted.algebra.normal_form import Poly, factor
from derive.check.prover.trusted.algebra.workspace import SIDE_CONDITION_STEPS, workspace
from derive.check.prover.trusted.atoms.bases import Sum
from derive.check.prover.trusted.atoms.differentiation import Substitution
from derive.check.prover.trusted.atoms.known_signs import knowledge, learn
from derive.check.prover.trusted.atoms.opaque_names import Defined, Opaque, opaque_in
from derive.check.prover.trusted.atoms.roots import power


def stages(left: Poly, right: Poly) -> Iterator[Poly]:
    """The difference of the sides, with more and more definitions unfolded."""
    goal = reduced(Substitution()(left - right))
    sides: list[set[Atom]] = [set(opaque_in(left)), set(opaque_in(right))]
    yield goal
    while present := opaque_in(goal):
        values: dict[Atom, Poly] = {atom: atom.unfolded(present) for atom in _next_to_unfold(present, *sides)}
        for side in sides:
            side |= {new for atom in side.intersection(values) for new in opaque_in(values[atom])}
        _carry_facts(values)
        goal = reduced(Substitution(values.get)(goal))
        if folds := _folds(goal):
            goal = reduced(Substitution(folds.get)(goal))
            for side in sides:
                side.update(name for value in folds.values() for name in opaque_in(value))
        yield goal


def _folds(goal: Poly) -> dict[Atom, Poly]:
    """Each denominator B in terms of a name in the goal that is a + b/B, as a sigmoid or a tanh is.

    Its slope is then a polynomial in that name, and what lies under the name need not be unfolded.
    """
    denominators = [atom for atom in goal.atoms() if isinstance(atom, Sum)]
    folds: dict[Atom, Poly] = {}
    for name in goal.atoms() if denominators else ():
        if isinstance(name, Defined):
            shift = (body := reduced(name.value)).get((), 0)
            match list((body - shift).items()):
                case [([(atom, indices, -1)], scale)] if atom in denominators and {*indices} == {*name.params}:
                    value = power(factor(name) - shift, -1) * scale
                    folds[atom] = value.renamed(pairing(indices, atom.params))
    return folds


def _next_to_unfold(present: Collection[Opaque], left: set[Atom], right: set[Atom]) -> list[Opaque]:
    """The latest atoms that only one side has. A name that both have comes first if it would bring one of them in."""
    lopsided = [atom for atom in present if (atom in left) != (atom in right)] or present
    late = max(atom.late for atom in lopsided)
    chosen = [atom for atom in lopsided if atom.late == late]
    above = [atom for atom in present if isinstance(atom, Defined) and atom.late > late]
    return [atom for atom in above if not set(chosen).isdisjoint(opaque_in(atom.value))] or chosen


def _carry_facts(values: Mapping[Atom, Poly]) -> None:
    """Learns what the facts about these atoms say of their values."""

    def carry(poly: Poly, allowed: int) -> None:
        learn(Substitution(values.get)(poly), allowed)

    for fact in list(knowledge().facts.values()):
        if not fact.atoms.isdisjoint(values):
            workspace().attempt(SIDE_CONDITION_STEPS, partial(carry, fact.poly, fact.allowed))


def unfold_facts() -> None:
    """Learns what the facts say of the declared symbols."""
    done: set[Atom] = set()
    while waiting := [a for f in knowledge().facts.values() for a in f.atoms - done if isinstance(a, Opaque)]:
        done.add(latest := max(waiting, key=lambda atom: (atom.late, atom)))
        _carry_facts({latest: latest.unfolded()})
