"""What is known of signs: from assumptions, and from the claim's being defined."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from derive.check.prover.search.rewriting import reduced, reducer, rules_from
from derive.check.prover.trusted.algebra.factoring import signs, signs_of_number, signs_of_power, signs_of_product
from derive.check.prover.trusted.algebra.monomials import ANY_SIGN, NEGATIVE, NONZERO, POSITIVE, ZERO, Atom, Indices
from derive.check.prover.trusted.algebra.normal_form import Poly, factor
from derive.check.prover.trusted.algebra.workspace import Unprovable, workspace
from derive.check.prover.trusted.atoms.bases import Sum, bases, cases
from derive.check.prover.trusted.atoms.compound import Compound
from derive.check.prover.trusted.atoms.indicators import indicator, of_base
from derive.check.prover.trusted.atoms.roots import Pseudo, Root


@dataclass(frozen=True)
class Fact:
    """The polynomial has one of the allowed signs."""

    poly: Poly
    allowed: int
    atoms: frozenset[Atom]  # at any depth


@dataclass
class Knowledge:
    facts: dict[Hashable, Fact] = field(default_factory=dict)
    debts: list[Poly] = field(default_factory=list)  # taken as nonzero: a proof stands only once that is justified


def knowledge() -> Knowledge:
    return workspace().once(Knowledge, Knowledge)


def take_as_nonzero(poly: Poly) -> None:
    if signs(poly) & ZERO:
        knowledge().debts.append(poly)


def learn(poly: Poly, allowed: int) -> None:
    """Records that the polynomial has one of the allowed signs, for all values of the indices that are not rigid."""
    if allowed == ANY_SIGN or _may_rest_on_a_debt(poly):
        return
    # It is kept even if it is evident now, since it may not be once its names are unfolded.
    knowledge().facts.setdefault((poly.frozen(), allowed), Fact(poly, allowed, frozenset(poly.within())))
    if not signs(poly) & ~allowed:
        return
    number, found = bases(poly)
    if not allowed & ZERO:
        for atom, indices, _ in found:
            _restrict(atom, indices, NONZERO)
    known = signs_of_number(number)
    unknown = []
    for atom, indices, exponent in found:
        possible = signs_of_power(atom.signs(), exponent) & (ANY_SIGN if allowed & ZERO else NONZERO)
        if possible in (POSITIVE, NEGATIVE):
            known = signs_of_product(known, possible)
        else:
            unknown.append((atom, indices, exponent))
    if not unknown and not known & allowed:
        raise Unprovable("a condition never holds")
    if len(unknown) == 1 and unknown[0][2] % 2 == 1:
        _restrict(*unknown[0][:2], signs_of_product(known, allowed))
    elif unknown and allowed != NONZERO:
        reducer().add(rules_from(indicator(poly, ANY_SIGN ^ allowed)))


def _may_rest_on_a_debt(poly: Poly) -> bool:
    """What is learnt from a division that is not yet justified must not go on to justify it."""
    if not any(signs(debt) & ZERO for debt in knowledge().debts):
        return False
    parts = [poly, *(atom.body for atom in poly.within() if isinstance(atom, Compound))]
    factors = [f for part in parts for term in part for f in term]
    return any(exponent < 0 or (isinstance(atom, Compound) and atom.own) for atom, _, exponent in factors)


def _restrict(base: Atom, indices: Indices, allowed: int) -> None:
    if not base.signs() & ~allowed:
        return
    if not base.signs() & allowed:
        raise Unprovable("a condition never holds")
    for chosen, value, _ in cases(factor(base, indices)) if isinstance(base, Sum) else ():
        reducer().add(rules_from(reduced(chosen * indicator(value, ANY_SIGN ^ allowed))))
    if isinstance(base, Root | Pseudo):
        _restrict(*base.inner(indices), allowed | NONZERO if isinstance(base, Root) else allowed)
    elif not base.idempotent and len({i for i in indices if not i.is_constant}) == len(indices):
        base.possible_signs &= allowed
        workspace().sign_updates += 1
    else:
        reducer().add(rules_from(indicator(factor(base, indices), ANY_SIGN ^ allowed)))
        if not allowed & ZERO and not base.idempotent:
            reducer().add(rules_from(factor(*of_base(Pseudo, base, indices)) - factor(base, indices, -1)))
