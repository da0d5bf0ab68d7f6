"""The search for the shortest form of a polynomial: multiply out, unfold a name, fold one in, or join fractions."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import reduce

from derive.core import functions as fn
from derive.core.expr import Add, Build, Call, Compare, Expr, Index, Named
from derive.core.facts import is_symmetric
from derive.core.shapes import Shape
from derive.core.walk import nodes
from derive.indices import polynomial as poly
from derive.indices.forms import operations, own_operations
from derive.indices.letters import Letters
from derive.indices.lift import Lifter
from derive.indices.lower import Lowerer
from derive.indices.polynomial import Polynomial, monomial
from derive.indices.relations import rectified
from derive.indices.terms import Factor, Term, indices_of, is_bound, is_guard, may_be_undefined, slots, spare

_PATIENCE = 3  # forms explored in a row without finding a shorter one
_MOST_FORMS = 60
_MOST_TERMS = 24


class Algebra:
    """Lowering, lifting and shortening, with the names that an answer may use."""

    def __init__(self, letters: Letters) -> None:
        self.letters = letters
        self.lifter = Lifter(letters)
        self.lower = Lowerer(self.lifter)
        self.lift = self.lifter.lift
        self.price: dict[Expr, int] = {}  # what using a name costs, if its definition would have to be printed for it
        self._products: dict[Expr, list[tuple[Named, Term, Fraction]]] = {}  # names for products, by their first atom
        self._bodies: dict[Expr, Polynomial] = {}
        self._rectifiers: dict[Expr, Named] = {}

    def learn(self, named: Named) -> None:
        """Lets answers use this name."""
        body = self._bodies[named] = self.lower.terms(named.body)
        if len(body) > 1:
            self.lifter.remember(body, named)
        elif body and (term := next(iter(body))) and len(poly.free_indices(body)) == len(named.axes):
            if body == {(Factor(term[0].atom, slots(named.shape)),): 1}:
                if term[0].atom.children:
                    self.lower.names.setdefault(term[0].atom, named)
            elif operations(named.body) > 0:
                self._products.setdefault(max(term, key=_weight).atom, []).append((named, term, body[term]))
                self.lower.names.setdefault(self.lift(body, named.shape), named)
        if inner := rectified(named):
            self._rectifiers[Compare(">", inner, fn.ZERO)] = named
        self.lower.forget()

    def cost(self, expr: Expr) -> float:
        """The operations to type, with what repeats counted once, since it can be given a name."""
        distinct = sum(
            max(own_operations(node), 0) + self.price.get(node, 0) + 5 * isinstance(node, Build) for node in nodes(expr)
        )
        return distinct + operations(expr) / 4

    def shorten(self, start: Polynomial, shape: Shape) -> Expr:
        best = self.lift(start, shape)
        least, seen, misses = self.cost(best), {frozenset(start.items())}, 0
        frontier = [(least, 0, start, best)]
        while frontier and misses < _PATIENCE and least > 0:
            _, _, polynomial, expr = heapq.heappop(frontier)
            misses += 1
            for moved in self._moves(polynomial, expr):
                key = frozenset(moved.items())
                if key not in seen and len(seen) < _MOST_FORMS and len(moved) <= max(_MOST_TERMS, len(start)):
                    seen.add(key)
                    cost = self.cost(form := self.lift(moved, shape))
                    heapq.heappush(frontier, (cost, len(seen), moved, form))
                    if cost < least:
                        best, least, misses = form, cost, 0
        return best

    def _moves(self, polynomial: Polynomial, expr: Expr) -> Iterator[Polynomial]:
        yield self._folded(self.lower.terms(expr))
        yield self._folded(polynomial)
        if len(polynomial) > _MOST_TERMS:
            return
        yield (expanded := self.expand(polynomial))
        yield self._folded(expanded)
        yield self._joined(polynomial)
        for atom in poly.atoms(polynomial):
            if atom in self._rectifiers:
                on = Compare(">", self._rectifiers[atom], fn.ZERO)
                yield self.substitute(polynomial, {atom: self.lower(on)}.get)
            elif (body := self._inside(atom)) is not None:
                yield (unfolded := self.substitute(polynomial, {atom: body}.get))
                if isinstance(atom, Named) and len(again := self.expand(unfolded)) < len(unfolded) + len(
                    expanded
                ) - len(polynomial):
                    yield again

    def _inside(self, atom: Expr) -> Polynomial | None:
        """What an atom is made of, if it is not a function's value."""
        if isinstance(atom, Named):
            body = self._bodies.get(atom) or self.lower.terms(atom.body)
            return (
                None
                if atom in poly.atoms(body) or self.lower.names.get(next(iter(poly.atoms(body)), atom)) is atom
                else body
            )
        body = self.lower.terms(atom) if atom.children else None
        return None if body is None or atom in poly.atoms(body) else body

    def expand(self, polynomial: Polynomial, also: Callable[[Expr], bool] = lambda _: False) -> Polynomial:
        """The polynomial with its brackets multiplied out, and `also` these names."""

        def inside(atom: Expr) -> Polynomial | None:
            if isinstance(atom, Named):
                return self.lower.terms(atom.body) if also(atom) else None
            return self._inside(atom)

        while len(polynomial) <= 4 * _MOST_TERMS and (expanded := self.substitute(polynomial, inside)) != polynomial:
            polynomial = expanded
        return polynomial

    def guards_outside(self, expr: Expr) -> Polynomial:
        """The polynomial with no guard hidden in a bracket or a `where`, so that each still switches its term off."""

        def inside(atom: Expr) -> Polynomial | None:
            match atom:
                case Call(fn.where, (test, yes, no)):
                    return self.lower.terms(fn.where(test, yes, 0) + fn.where(test, 0, no))
            return (
                self._inside(atom)
                if isinstance(atom, Add) and not is_guard(atom) and any(map(is_guard, nodes(atom)))
                else None
            )

        polynomial = self.lower.terms(expr) if any(map(is_guard, nodes(expr))) else self.lower(expr)
        while (opened := self.substitute(polynomial, inside)) != polynomial:
            polynomial = opened
        return polynomial

    def substitute(self, polynomial: Polynomial, body_of: Callable[[Expr], Polynomial | None]) -> Polynomial:
        """The polynomial with some atoms replaced by polynomials over their slots, where their powers allow."""
        terms = []
        for term, coefficient in polynomial.items():
            summed = [index for index in indices_of(term) if is_bound(index)]
            opened = {index: spare(100 + k, index.size) for k, index in enumerate(summed)}
            risky = any(map(may_be_undefined, term))
            kept, parts, count = [], [], 1
            for factor in (factor.renamed(opened) for factor in term):
                body = None if risky and is_guard(factor.atom) else body_of(factor.atom)
                if body is not None:
                    body = poly.rename(body, slots(factor.atom.shape), factor.indices)
                if (
                    body is not None
                    and factor.power in (1, 2, 3)
                    and count * len(body) ** factor.power <= 4 * _MOST_TERMS
                ):
                    parts += [body] * int(factor.power)
                    count *= max(len(body), 1) ** int(factor.power)
                elif body is not None and len(body) == 1 and isinstance(factor.atom, Named):
                    parts.append(self.lower.power(body, Fraction(factor.power)))
                else:
                    kept.append(factor)
            if parts:
                whole = reduce(poly.multiply, parts, monomial(*kept, coefficient=coefficient))
                terms.append(poly.contract(whole, list(opened.values())))
            else:
                terms.append({term: coefficient})
        return poly.add(terms)

    def _joined(self, polynomial: Polynomial) -> Polynomial:
        """The polynomial over one denominator."""
        powers: dict[Factor, Fraction | int] = {}
        for factor in (factor for term in polynomial for factor in term):
            if factor.power < 0 and factor.atom.variables and not any(map(is_bound, factor.indices)):
                powers[factor._replace(power=1)] = min(factor.power, powers.get(factor._replace(power=1), 0))
        if len(polynomial) < 2 or not powers or any(map(is_guard, poly.atoms(polynomial))):
            return polynomial
        top = poly.multiply(polynomial, monomial(*(f._replace(power=-p) for f, p in powers.items())))
        names = [f.atom for f in powers if isinstance(f.atom, Named) and isinstance(f.atom.body, Add)]
        top = min(self.expand(top), self.expand(top, names.__contains__), key=len)
        return poly.multiply(self.lower.bracket(top), monomial(*(f._replace(power=p) for f, p in powers.items())))

    def _folded(self, polynomial: Polynomial) -> Polynomial:
        """The polynomial with each product that has a name called by it, where that leaves less."""
        return poly.add(poly.scaled(self._fold(term), coefficient) for term, coefficient in polynomial.items())

    def _fold(self, term: Term) -> Polynomial:
        for factor in term:
            for named, pattern, scale in self._products.get(factor.atom, ()):
                for times, folded in _divisions(term, pattern, named):
                    if sum(map(_weight, folded)) < sum(map(_weight, term)):
                        return self._folded(monomial(*folded, coefficient=scale**-times))
        return {term: Fraction(1)}


def _weight(factor: Factor) -> float:
    return 1 + operations(factor.atom) + (abs(factor.power) != 1) + len(factor.indices) / 4


def _divisions(term: Term, pattern: Term, named: Named) -> Iterator[tuple[int, list[Factor]]]:
    """Each way to write the term as a power of the name, whose body is `pattern`, times a rest."""
    lead = max(pattern, key=_weight)
    summed = [index for index in indices_of(pattern) if is_bound(index)]
    for names, found in _embeddings([f for f in pattern if f.indices or f is lead], term, {}):
        ratio = Fraction(next(f.power for f in found if f.atom is lead.atom)) / lead.power
        for times in dict.fromkeys([int(ratio), 1] if ratio.denominator == 1 and not summed else [1]):
            powers = {f._replace(power=1): f.power for f in term}
            for part in (f.renamed(names) for f in pattern):
                flipped = Factor(part.atom, part.indices[::-1])
                key = (
                    flipped
                    if part._replace(power=1) not in powers and is_symmetric(part.atom)
                    else part._replace(power=1)
                )
                powers[key] = powers.get(key, 0) - times * part.power
            rest = [f._replace(power=power) for f, power in powers.items() if power]
            ends = tuple(names[index] for index in slots(named.shape))
            inner = [names[index] for index in summed]
            private = (
                all(map(is_bound, inner)) and len({*inner}) == len(inner) and not {*inner} & {*indices_of(rest), *ends}
            )
            divides_anew = any(
                f.power < 0 and may_be_undefined(f) and all(g.atom is not f.atom or g.power > 0 for g in term)
                for f in (*rest, *pattern)
            )
            if private and not divides_anew:
                yield times, [*rest, Factor(named, ends, times)]


def _embeddings(
    pattern: list[Factor], term: Term, names: dict[Index, Index]
) -> Iterator[tuple[dict[Index, Index], list[Factor]]]:
    if not pattern:
        yield names, []
        return
    for factor in term:
        if factor.atom is pattern[0].atom:
            turns = len(factor.indices) == 2 and is_symmetric(factor.atom)
            for indices in [factor.indices, factor.indices[::-1]][: 1 + turns]:
                extended = dict(names)
                if all(
                    extended.setdefault(mine, theirs) is theirs
                    for mine, theirs in zip(pattern[0].indices, indices, strict=True)
                ):
                    for complete, found in _embeddings(pattern[1:], term, extended):
                        yield complete, [factor, *found]
