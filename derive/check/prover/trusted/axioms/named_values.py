"""What a defined name equals, and what the facts about a name say of its definition."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

from derive.check.prover.trusted.algebra.calculation import Calculation, reduced
from derive.check.prover.trusted.algebra.monomials import Atom, Indices, Rational, pairing
from derive.check.prover.trusted.algebra.normal_form import Poly, factor
from derive.check.prover.trusted.algebra.workspace import SIDE_CONDITION_STEPS, workspace
from derive.check.prover.trusted.algebra.zero import Zero, axiom
from derive.check.prover.trusted.atoms.bases import Sum
from derive.check.prover.trusted.atoms.known_signs import Fact, knowledge, learn
from derive.check.prover.trusted.atoms.opaque_names import Defined, Opaque
from derive.check.prover.trusted.atoms.roots import power
from derive.check.prover.trusted.atoms.substitution import rewritten


@axiom
def definition(name: Opaque, beside: Collection[Opaque] = ()) -> Poly:
    """A name, or a derivative of one, equals what it unfolds to."""
    return factor(name) - name.unfolded(beside)


class Quotient(NamedTuple):
    """shift + scale / denominator[indices]"""

    shift: Rational
    scale: Rational
    denominator: Sum
    indices: Indices


def as_quotient(name: Defined) -> Quotient | None:
    """The name's value, if it has that form, as a sigmoid and a tanh have."""
    value = reduced(name.value)
    shift = value.get((), 0)
    match list((value - shift).items()):
        case [([(Sum() as atom, indices, -1)], scale)] if sorted(indices) == sorted(name.params):
            return Quotient(shift, scale, atom, indices)
    return None


@axiom
def denominator_by_name(name: Defined) -> Poly:
    """If y = a + b/u, then u = b/(y - a)."""
    if (found := as_quotient(name)) is None:
        return Poly()
    value = power(factor(name) - found.shift, -1) * found.scale
    return factor(found.denominator) - value.renamed(pairing(found.indices, found.denominator.params))


def rewrite_facts(equations: Mapping[Atom, Zero]) -> None:
    """Learns what the facts about these atoms say of their values: from y > 0 and y = 1 - x, that 1 - x > 0."""

    def rewrite(fact: Fact) -> None:
        learn(rewritten(Calculation(fact.poly), equations.get).value, fact.allowed)

    for fact in list(knowledge().facts.values()):
        if not fact.atoms.isdisjoint(equations):
            workspace().attempt(SIDE_CONDITION_STEPS, partial(rewrite, fact))


def unfold_facts() -> None:
    """Learns what the facts say of the declared symbols."""
    done: set[Atom] = set()
    while True:
        facts = knowledge().facts.values()
        names = [atom for fact in facts for atom in fact.atoms - done if isinstance(atom, Opaque)]
        if not names:
            return
        highest = max(names, key=lambda name: (name.height, name))
        done.add(highest)
        rewrite_facts({highest: definition(highest)})
