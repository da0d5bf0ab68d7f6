"""Reduction by relations: subtracting multiples of polynomials that are known to be zero.

Inverses, denominators, orthogonality, sums to one and assumptions all work this way. The matcher needs no trust: a
bad match subtracts a useless zero.
"""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import floor
from typing import TypeAlias

from derive.check.prover.trusted.algebra.monomials import (
    BOUND,
    Atom,
    Factor,
    Index,
    Indices,
    Rational,
    Term,
    bound_in,
    quotient,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, splice
from derive.check.prover.trusted.algebra.workspace import Unprovable, workspace
from derive.check.prover.trusted.algebra.zero import HasRelations

Weight: TypeAlias = tuple[tuple[tuple[Atom, bool], Rational], ...]
Match: TypeAlias = dict[Index, Index]


def weight(term: Term) -> Weight:
    """The term's atoms, highest first. It ignores indices, so symmetries cannot make rewriting loop."""
    amounts: dict[tuple[Atom, bool], Rational] = {}
    for atom, _, exponent in term:
        amounts[atom, exponent < 0] = amounts.get((atom, exponent < 0), 0) + max(exponent, -exponent)
    return tuple(sorted(amounts.items(), reverse=True))


def rank(term: Term) -> tuple[Weight, Term]:
    return weight(term), term


@dataclass(frozen=True)
class Rule:
    """A polynomial that is zero, and one of its heaviest terms, highest atom first."""

    zero: Poly
    lead: Term

    def instances(self, term: Term) -> Iterator[Poly]:
        """Multiples of the polynomial in which the lead becomes this term."""
        for match, rest in _embeddings(self.lead, list(term), {}):
            inner = [image for i, image in match.items() if i.role == BOUND]
            outer = {i: image for i, image in match.items() if i.role != BOUND}
            elsewhere = {*outer.values(), *(i for _, indices, _ in rest for i in indices)}
            if len(set(inner)) == len(inner) and elsewhere.isdisjoint(inner):
                yield splice(rest, [i for i in bound_in(term) if i not in inner], self.zero, outer)


def rules_from(zero: Poly) -> list[Rule]:
    if zero.number():
        raise Unprovable("the conditions contradict each other")
    heaviest = max(map(weight, zero), default=None)
    variables = {i for i in zero.free() if not i.is_constant}
    leads = [term for term in zero if weight(term) == heaviest]
    return [Rule(zero, lead[::-1]) for lead in leads if variables <= {i for _, indices, _ in lead for i in indices}]


def own_rules(atom: Atom) -> list[Rule]:
    if not isinstance(atom, HasRelations):
        return []
    return workspace().once((Rule, atom), lambda: [rule for zero in atom.relations() for rule in rules_from(zero.poly)])


def extended(match: Match, pattern: Indices, indices: Indices) -> Match | None:
    """The match that also takes the pattern's indices to these, if there is one."""
    match = dict(match)
    for i, image in zip(pattern, indices, strict=True):
        if match.setdefault(i, image) is not image or i.size != image.size or (i.is_constant and i is not image):
            return None
    return match


def _embeddings(pattern: Sequence[Factor], factors: list[Factor], match: Match) -> Iterator[tuple[Match, list[Factor]]]:
    """The ways to find the pattern among the factors, each with the factors that are left."""
    if not pattern:
        yield match, factors
        return
    workspace().spend(1 + len(factors) // 4)
    wanted, places, needed = pattern[0]
    for position, (atom, indices, exponent) in enumerate(factors):
        if atom is wanted and (0 < needed <= exponent or floor(exponent) <= needed < 0):
            left = [(atom, indices, exponent - needed)] if exponent != needed else []
            for way in atom.arrangements(indices):
                longer = extended(match, places, way)
                if longer is not None and all(longer[i].role == BOUND for i in places if i.role == BOUND):
                    yield from _embeddings(pattern[1:], [*factors[:position], *left, *factors[position + 1 :]], longer)


class Reducer:
    """The atoms' own rules, and others that are added. A `thorough` one uses every instance, not just the first."""

    def __init__(self, added: Iterable[Rule] = (), thorough: bool = False) -> None:
        self.thorough = thorough
        self.added: list[Rule] = []
        self._by_atom: dict[Atom, list[Rule]] = {}
        self._instances: dict[Term, list[Poly]] = {}
        self.add(added)

    def add(self, rules: Iterable[Rule]) -> None:
        for rule in rules:
            if rule not in (known := self.rules_of(rule.lead[0][0])):
                self.added.append(rule)
                known.append(rule)
                self._instances.clear()

    def rules_of(self, atom: Atom) -> list[Rule]:
        if atom not in self._by_atom:
            self._by_atom[atom] = list(own_rules(atom))
        return self._by_atom[atom]

    def reduced(self, poly: Poly) -> Poly:
        """An equal polynomial with the lightest terms that the rules lead to."""
        if not any(self.instances(term) for term in poly):
            return poly
        echelon = _Echelon(self)
        result = Poly(poly)
        waiting = sorted(result, key=rank)
        while waiting:
            term = waiting.pop()
            if term in result and (row := echelon.row_for(term)):
                workspace().spend(len(row))
                for new in row:
                    if new not in result:
                        insort(waiting, new, key=rank)
                result.include(row, quotient(-result[term], row[term]))
        return result

    def instances(self, term: Term) -> list[Poly]:
        """Zero polynomials in which no term is heavier than this one."""
        if term not in self._instances:
            self._instances[term] = list(self._find_instances(term))
        return self._instances[term]

    def _find_instances(self, term: Term) -> Iterator[Poly]:
        atoms = {atom: None for atom, _, _ in reversed(term)}
        candidates = [rule for atom in atoms for rule in self.rules_of(atom)]
        workspace().spend(len(candidates))
        rules = [rule for rule in candidates if all(f[0] in atoms for f in rule.lead)]
        for row in (row for rule in rules for row in rule.instances(term)):
            others = max((weight(other) for other in row if other != term), default=())
            if term in row and others <= weight(term):
                yield row
                if others < weight(term) and not self.thorough:
                    return


class _Echelon:
    """Gaussian elimination over the instances met so far. It settles ties of weight, where rewriting would loop."""

    def __init__(self, reducer: Reducer) -> None:
        self.reducer = reducer
        self.rows: dict[Term, Poly] = {}
        self.seen: set[Term] = set()

    def row_for(self, term: Term) -> Poly | None:
        """A zero polynomial whose highest term is this one."""
        waiting = [term]
        while waiting:
            if (tied := waiting.pop()) not in self.seen:
                self.seen.add(tied)
                for row in self.reducer.instances(tied):
                    waiting += [other for other in row if weight(other) == weight(term)]
                    self._insert(Poly(row))
        return self.rows.get(term)

    def _insert(self, row: Poly) -> None:
        while row:
            workspace().spend(len(row))
            pivot = self.rows.setdefault(lead := max(row, key=rank), row)
            if pivot is row:
                return
            row.include(pivot, quotient(-row[lead], pivot[lead]))


def reducer() -> Reducer:
    """The rules that hold throughout this proof."""
    return workspace().once(Reducer, Reducer)


def reduced(poly: Poly) -> Poly:
    return reducer().reduced(poly)
