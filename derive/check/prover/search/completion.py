"""New rules from old: where two leads overlap, the two ways of reducing the overlap must agree.

This is Buchberger's completion, on networks of indices. It finds the likes of the Woodbury identity and of partial
fractions from nothing but "a matrix times its inverse is the identity".
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

from derive.check.prover.search.rewriting import Match, Rule, RuleSet, extended, own_rules, proof_rules, rules_from
from derive.check.prover.trusted.algebra.calculation import Calculation, reduced_zero
from derive.check.prover.trusted.algebra.monomials import (
    BOUND,
    DELTA,
    PARAMETER,
    ZERO,
    Atom,
    Factor,
    Term,
    bound_in,
    fresh,
    is_free,
    moved,
    numbered,
    pairing,
    quotient,
    sizes_of,
    without,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, normal
from derive.check.prover.trusted.algebra.workspace import workspace
from derive.check.prover.trusted.algebra.zero import Zero
from derive.check.prover.trusted.atoms.bases import Sum
from derive.check.prover.trusted.atoms.compound import Compound
from derive.check.prover.trusted.atoms.inverses import MatrixValued


def by_completion(goal: Poly) -> Zero | None:
    atoms = goal.within()
    rules = [rule for atom in atoms if all(map(_is_defined_at_all_indices, atom.within)) for rule in own_rules(atom)]
    rules += [rule for rule in proof_rules().added if all(atom in atoms for atom, _, _ in rule.lead)]
    system = RuleSet(proof_rules().added, thorough=True)
    consequences = _Consequences()
    for position, rule in enumerate(rules):
        consequences.add(rule, rules[: position + 1])
    calculation = Calculation(goal).reduced(system)
    while calculation.value and consequences:
        zero = reduced_zero(consequences.pop_smallest(), system)
        if new_rules := rules_from(_with_numbered_indices(zero)):
            system.add_rules(new_rules)
            calculation = calculation.reduced(system)
            for rule in new_rules:
                rules.append(rule)
                consequences.add(rule, rules)
    return None if calculation.value else calculation.equation()


def _is_defined_at_all_indices(atom: Atom) -> bool:
    """Otherwise a rule that is derived from its relations could seldom be used, for want of its conditions."""
    if isinstance(atom, Sum):
        return not atom.params or not atom.signs() & ZERO
    return not isinstance(atom, MatrixValued) or atom.own == len(atom.params)


class _Consequences:
    """The zeros that are waiting to become rules."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Zero]] = []

    def __bool__(self) -> bool:
        return bool(self._heap)

    def pop_smallest(self) -> Zero:
        return heappop(self._heap)[-1]

    def add(self, rule: Rule, others: Sequence[Rule]) -> None:
        """Adds the rule's critical pairs with the others, and its quotients by the factors of its lead."""
        workspace().spend(len(others))
        zeros = [zero for other in others for zero in _critical_pairs(rule, other)]
        for atom, indices, exponent in filter(is_free, rule.lead):
            is_denominator = isinstance(atom, Compound) and exponent < 0
            if not atom.signs() & ZERO and not atom.idempotent and not is_denominator:
                zeros.append(rule.zero.multiple([(atom, indices, -exponent)], {}))
        for zero in filter(None, zeros):
            longest_term = max(map(len, zero.poly))
            heappush(self._heap, (longest_term, workspace().serial(), zero))


def _with_numbered_indices(zero: Zero) -> Zero:
    """So that a rule which is found twice is seen to be the same."""
    variables = [i for i in zero.poly.free() if not i.is_constant]
    renaming = pairing(variables, numbered(PARAMETER, sizes_of(variables)))
    return zero if all(old is new for old, new in renaming.items()) else zero.multiple((), renaming)


def _critical_pairs(first: Rule, second: Rule) -> Iterator[Zero]:
    """The differences between two ways of rewriting one term: Buchberger's S-polynomials."""
    if not {atom for atom, _, _ in first.lead} & {atom for atom, _, _ in second.lead}:
        return
    for term in dict.fromkeys(_overlaps(first.lead, second.lead)):
        rows = [row for rule in (first, second) for row in rule.instances(term) if term in row.poly]
        for row in rows[1:]:
            yield Zero().plus(row, quotient(rows[0].poly[term], row.poly[term])).plus(rows[0], -1)


def _overlaps(first: Term, second: Term) -> Iterator[Term]:
    """The smallest terms that hold both leads, sharing a factor."""
    for match, only_first, only_second in _partial_matches(second, list(first), {}):
        unmatched = {i: None for _, indices, _ in only_second for i in indices if i not in match and not i.is_constant}
        match |= pairing(unmatched, fresh(sizes_of(unmatched)))
        added = moved(only_second, match)
        summed = [match[i] for i in bound_in(second)]
        shares_a_factor = any(factor[0] is not DELTA and factor not in only_first for factor in first)
        keeps_sums_whole = not bound_in(added) and not any(i in summed for _, indices, _ in only_first for i in indices)
        if shares_a_factor and keeps_sums_whole:
            yield from normal([*first, *added], list(dict.fromkeys([*bound_in(first), *summed])))


def _partial_matches(
    pattern: Sequence[Factor], factors: list[Factor], match: Match
) -> Iterator[tuple[Match, list[Factor], list[Factor]]]:
    """Matches of part of the pattern, each with the factors, and the rest of the pattern, that are left over."""
    workspace().spend(1)
    if not pattern:
        yield dict(match), factors, []
        return
    wanted, places, needed = pattern[0]
    for position, (atom, indices, exponent) in enumerate(factors):
        if atom is not wanted or needed * exponent <= 0:
            continue
        missing_power = [(atom, places, needed - exponent)] if needed**2 > exponent**2 else []
        for arrangement in atom.arrangements(indices):
            longer = extended(match, places, arrangement)
            if longer is not None and _keeps_bound_indices_apart(longer):
                for full, unused, unmatched in _partial_matches(pattern[1:], without(factors, position), longer):
                    yield full, unused, missing_power + unmatched
    for full, unused, unmatched in _partial_matches(pattern[1:], factors, match):
        yield full, unused, [pattern[0], *unmatched]


def _keeps_bound_indices_apart(match: Match) -> bool:
    images = list(match.values())
    return all(images.count(image) == 1 and not image.is_constant for i, image in match.items() if i.role == BOUND)
