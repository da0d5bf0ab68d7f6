"""What is known of signs: from assumptions, and from the claim's being defined."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from derive.check.prover.trusted.algebra.calculation import reduced, rewriter
from derive.check.prover.trusted.algebra.monomials import ANY_SIGN, NEGATIVE, NONZERO, POSITIVE, ZERO, Atom, Indices
from derive.check.prover.trusted.algebra.normal_form import Poly, delta, factor
from derive.check.prover.trusted.algebra.sign_analysis import signs, signs_of_number, signs_of_power, signs_of_product
from derive.check.prover.trusted.algebra.workspace import Unprovable, workspace
from derive.check.prover.trusted.algebra.zero import axiom, axioms
from derive.check.prover.trusted.atoms.bases import Sum, bases, cases
from derive.check.prover.trusted.atoms.compound import Compound
from derive.check.prover.trusted.atoms.indicators import indicator, null, of_base
from derive.check.prover.trusted.atoms.roots import Pseudo, Root


@dataclass(frozen=True)
class Fact:
    """The polynomial has one of the allowed signs."""

    poly: Poly
    allowed: int
    atoms: frozenset[Atom]  # at any depth


@dataclass(frozen=True)
class _BaseFact:
    """The base has one of the allowed signs, at these indices."""

    base: Atom
    indices: Indices
    allowed: int


@dataclass
class Knowledge:
    facts: dict[Hashable, Fact] = field(default_factory=dict)
    obligations: list[Poly] = field(default_factory=list)  # taken as nonzero, which the proof has yet to justify
    needs_distinct_values: bool = False  # whether an eigenvector or a singular vector was differentiated


def knowledge() -> Knowledge:
    return workspace().once(Knowledge, Knowledge)


def take_as_nonzero(poly: Poly) -> None:
    if signs(poly) & ZERO:
        knowledge().obligations.append(poly)


def learn(poly: Poly, allowed: int) -> None:
    """Records that the polynomial has one of the allowed signs, for all values of the indices that are not rigid."""
    if allowed == ANY_SIGN or _may_rest_on_an_obligation(poly):
        return
    # Even an evident fact is recorded. With y = x - 1, y > 0 is evident once learnt, but x - 1 > 0 has yet to follow.
    fact = knowledge().facts.setdefault((poly.frozen(), allowed), Fact(poly, allowed, frozenset(poly.within())))
    if not signs(poly) & ~allowed:
        return
    number, powers = bases(poly)
    if not allowed & ZERO:
        for atom, indices, _ in powers:
            _restrict(atom, indices, NONZERO)
    sign_of_the_known = signs_of_number(number)
    unknown = []
    for atom, indices, exponent in powers:
        possible = signs_of_power(atom.signs(), exponent) & (ANY_SIGN if allowed & ZERO else NONZERO)
        if possible in (POSITIVE, NEGATIVE):
            sign_of_the_known = signs_of_product(sign_of_the_known, possible)
        else:
            unknown.append((atom, indices, exponent))
    match unknown:
        case []:
            if not sign_of_the_known & allowed:
                raise Unprovable("a condition never holds")
        case [(atom, indices, exponent)] if exponent % 2 == 1:
            _restrict(atom, indices, signs_of_product(sign_of_the_known, allowed))
        case _ if allowed != NONZERO:
            rewriter().add(_excluded_signs(fact))


def learn_nonzero_off_the_diagonal(poly: Poly, pair: Indices) -> None:
    """Records that the polynomial is not zero where the two indices differ."""
    _, powers = bases(poly)
    for atom, indices, _ in powers:
        if set(pair) <= set(indices):
            rewriter().add(_nonzero_off_the_diagonal(pair, atom, indices))


@axiom
def _nonzero_off_the_diagonal(pair: Indices, base: Atom, indices: Indices) -> Poly:
    """[x[i] = x[j]] [i ≠ j] = 0, where no two entries tie."""
    i, j = pair
    return null(base, indices) * (1 - delta((i,), (j,)))


def _may_rest_on_an_obligation(poly: Poly) -> bool:
    """What is learnt from a division that is not yet justified must not go on to justify it."""
    if not any(signs(obligation) & ZERO for obligation in knowledge().obligations):
        return False
    compounds = [atom for atom in poly.within() if isinstance(atom, Compound)]
    parts = [poly, *(atom.body for atom in compounds)]
    has_a_denominator = any(exponent < 0 for part in parts for term in part for _, _, exponent in term)
    return has_a_denominator or any(atom.own for atom in compounds)  # an inverse is a division too


def _restrict(base: Atom, indices: Indices, allowed: int) -> None:
    """Records the signs of one base: on the atom itself if they hold at all its indices, and otherwise as rules."""
    if not base.signs() & ~allowed:
        return
    if not base.signs() & allowed:
        raise Unprovable("a condition never holds")
    fact = _BaseFact(base, indices, allowed)
    for zero in _excluded_signs_by_case(fact):
        rewriter().add(zero)
    is_at_all_indices = len({i for i in indices if not i.is_constant}) == len(indices)
    if isinstance(base, Root):
        _restrict(*base.inner(indices), allowed | NONZERO)
    elif isinstance(base, Pseudo):
        _restrict(*base.inner(indices), allowed)
    elif is_at_all_indices and not base.idempotent:
        base.possible_signs &= allowed
        workspace().sign_updates += 1
    else:
        rewriter().add(_excluded_signs(Fact(factor(base, indices), allowed, base.within)))
        if not allowed & ZERO and not base.idempotent:
            rewriter().add(_pseudo_reciprocal_of_nonzero(fact))


@axiom
def _excluded_signs(fact: Fact) -> Poly:
    """If u > 0, then [u <= 0] = 0."""
    return indicator(fact.poly, ANY_SIGN ^ fact.allowed)


@axioms
def _excluded_signs_by_case(fact: _BaseFact) -> Iterator[Poly]:
    """If c u + (1 - c) v > 0 for an indicator c, then c [u <= 0] = 0."""
    if isinstance(fact.base, Sum):
        for case in cases(factor(fact.base, fact.indices)):
            yield reduced(case.indicator * indicator(case.value, ANY_SIGN ^ fact.allowed))


@axiom
def _pseudo_reciprocal_of_nonzero(fact: _BaseFact) -> Poly:
    """If u is not zero, then u⁺ = 1/u."""
    return factor(*of_base(Pseudo, fact.base, fact.indices)) - factor(fact.base, fact.indices, -1)
