"""New rules from old: where two leads overlap, the two ways of reducing the overlap must agree.

This is Buchberger's completion, on networks of indices. It finds the likes of the Woodbury identity and of partial
fractions from nothing but "a matrix times its inverse is the identity".
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

from derive.check.prover.search.rewriting import Match, Reducer, Rule, extended, own_rules, reducer, rules_from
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
from derive.check.prover.trusted.algebra.normal_form import Poly, normal, splice
from derive.check.prover.trusted.algebra.workspace import workspace
from derive.check.prover.trusted.atoms.bases import Sum
from derive.check.prover.trusted.atoms.compound import Compound
from derive.check.prover.trusted.atoms.matrices import MatrixValued


def vanishes_by_completion(goal: Poly) -> bool:
    atoms = goal.within()
    rules = [rule for atom in atoms if all(map(_holds_at_all_indices, atom.within)) for rule in own_rules(atom)]
    rules += [rule for rule in reducer().added if all(atom in atoms for atom, _, _ in rule.lead)]
    system = Reducer(reducer().added, thorough=True)
    waiting: list[tuple[int, int, Poly]] = []
    for position, rule in enumerate(rules):
        _queue(waiting, rule, rules[: position + 1])
    goal = system.reduced(goal)
    while goal and waiting:
        if new := rules_from(_tidied(system.reduced(heappop(waiting)[2]))):
            system.add(new)
            goal = system.reduced(goal)
            for rule in new:
                rules.append(rule)
                _queue(waiting, rule, rules)
    return not goal


def _holds_at_all_indices(atom: Atom) -> bool:
    """A derived rule may lose the factor that shows a denominator not to be zero, so that must be known everywhere."""
    if isinstance(atom, Sum):
        return not atom.params or not atom.signs() & ZERO
    return not isinstance(atom, MatrixValued) or atom.own == len(atom.params)


def _queue(waiting: list[tuple[int, int, Poly]], rule: Rule, others: Sequence[Rule]) -> None:
    """Adds the zeros that come of this rule and each other one, to be taken smallest first."""
    workspace().spend(len(others))
    zeros = [zero for other in others for zero in _conflicts(rule, other)]
    for atom, indices, exponent in filter(is_free, rule.lead):
        if not atom.signs() & ZERO and not atom.idempotent and not (isinstance(atom, Compound) and exponent < 0):
            zeros.append(splice([(atom, indices, -exponent)], (), rule.zero, {}))
    for zero in filter(None, zeros):
        heappush(waiting, (max(map(len, zero)), workspace().serial(), zero))


def _tidied(zero: Poly) -> Poly:
    free = [i for i in zero.free() if not i.is_constant]
    return zero.renamed(pairing(free, numbered(PARAMETER, sizes_of(free))))


def _conflicts(first: Rule, second: Rule) -> Iterator[Poly]:
    if not {atom for atom, _, _ in first.lead} & {atom for atom, _, _ in second.lead}:
        return
    for term in dict.fromkeys(_overlaps(first.lead, second.lead)):
        rows = [row for rule in (first, second) for row in rule.instances(term) if term in row]
        yield from (row * quotient(rows[0][term], row[term]) - rows[0] for row in rows[1:])


def _overlaps(first: Term, second: Term) -> Iterator[Term]:
    """The smallest terms that hold both leads, sharing a factor."""
    for match, unshared, extra in _partial_matches(second, list(first), {}):
        loose = list({i: None for _, indices, _ in extra for i in indices if i not in match and not i.is_constant})
        match |= pairing(loose, fresh(sizes_of(loose)))
        added = moved(extra, match)
        inner = [match[i] for i in bound_in(second)]
        shares = any(f[0] is not DELTA and f not in unshared for f in first)
        if shares and not bound_in(added) and not any(i in inner for _, indices, _ in unshared for i in indices):
            yield from normal([*first, *added], list(dict.fromkeys([*bound_in(first), *inner])))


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
        for way in atom.arrangements(indices) if atom is wanted and needed * exponent > 0 else ():
            if (longer := extended(match, places, way)) is not None and _keeps_apart(longer):
                excess = [(atom, places, needed - exponent)] * (needed * needed > exponent * exponent)
                for full, unshared, extra in _partial_matches(pattern[1:], without(factors, position), longer):
                    yield full, unshared, excess + extra
    for full, unshared, extra in _partial_matches(pattern[1:], factors, match):
        yield full, unshared, [pattern[0], *extra]


def _keeps_apart(match: Match) -> bool:
    images = list(match.values())
    return all(images.count(image) == 1 and not image.is_constant for i, image in match.items() if i.role == BOUND)
