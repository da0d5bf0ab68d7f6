"""What is not zero almost everywhere, at every size and wherever indices meet.

A proof may divide by such a quantity if both sides are continuous, since equality extends to the points left out.
"""

from __future__ import annotations

from derive.check.prover.trusted.algebra.factoring import signs
from derive.check.prover.trusted.algebra.monomials import (
    BOUND,
    DELTA,
    NEGATIVE,
    POSITIVE,
    ZERO,
    Atom,
    Extent,
    Factor,
    Index,
    Indices,
    Term,
    fresh,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, extent, factor
from derive.check.prover.trusted.algebra.tensors import Tensor, layout_of
from derive.check.prover.trusted.atoms.bases import bases
from derive.check.prover.trusted.atoms.compound import Compound
from derive.check.prover.trusted.atoms.leaves import Declared, varies_freely
from derive.check.prover.trusted.atoms.matrices import Det, Inverse
from derive.check.prover.trusted.atoms.opaque_names import Variable, derivative, opaque_in
from derive.check.prover.trusted.atoms.roots import Pseudo, Root
from derive.check.prover.trusted.atoms.substitution import Substitution
from derive.check.prover.trusted.atoms.transcendental import Product

_DEEPEST = 3


def is_generic(poly: Poly, apart: Indices = (), depth: int = _DEEPEST) -> bool:
    """With two indices `apart`, only where those differ."""
    number, found = bases(poly)
    return bool(number) and all(n < 0 or _base_is_generic(atom, indices, apart, depth) for atom, indices, n in found)


def _base_is_generic(atom: Atom, indices: Indices, apart: Indices, depth: int) -> bool:
    if not atom.signs() & ZERO:
        return True
    if isinstance(atom, Declared):
        return varies_freely(atom.symbol) and (not atom.order or indices[-2] is indices[-1])
    if isinstance(atom, Root | Pseudo | Product):
        return is_generic(atom.body, (), depth)
    value = factor(atom, indices)
    if not isinstance(atom, Det) and depth and _has_generic_slope(value, apart, depth - 1):
        return True
    if not isinstance(atom, Det) and _has_a_constant_term(value):
        return True
    if opaque := opaque_in(value):
        highest = max(opaque, key=lambda name: name.height)
        values: dict[Atom, Poly] = {highest: highest.unfolded()}
        return is_generic(Substitution(values.get)(value), apart, depth)
    return isinstance(atom, Det) and len(atom.matrix.indices) == 2 and _is_invertible_somewhere(atom.matrix)


def _has_a_constant_term(poly: Poly) -> bool:
    """Whether it is a polynomial in free symbols and labels that is a number other than 0 where the symbols are 0."""

    def is_free(atom: Atom) -> bool:
        return isinstance(atom, Declared) and varies_freely(atom.symbol)

    terms = [term for term in poly if term]
    is_polynomial = all(n > 0 and (is_free(atom) or atom.one_hot) for term in terms for atom, _, n in term)
    return () in poly and is_polynomial and all(any(is_free(atom) for atom, _, _ in term) for term in terms)


def _has_generic_slope(poly: Poly, apart: Indices, depth: int) -> bool:
    """A piecewise analytic function that is zero on an open set has derivatives that are zero there."""
    hidden = {node for name in opaque_in(poly) for node in name.node.variables}
    for atom in poly.within():
        if isinstance(atom, Declared) and varies_freely(atom.symbol) and atom.symbol not in hidden:
            by = Variable(atom.symbol, layout_of(atom.symbol.shape))
            slope = derivative(poly, by)
            pairs = [indices for term in slope for other, indices, _ in term if other is DELTA]
            entry = {i: next((j for pair in pairs if i in pair for j in pair if j is not i), None) for i in by.indices}
            chosen = {i: j if j and j not in by.indices else fresh([i.size])[0] for i, j in entry.items()}
            terms = slope.renamed(chosen).items()
            if is_generic(Poly({term: c for term, c in terms if (DELTA, apart, 1) not in term}), apart, depth):
                return True
    return False


def _is_invertible_somewhere(matrix: Tensor) -> bool:
    """Whether a matrix of rational functions is invertible at some point, and so at almost all, for every size.

    If the terms of the highest or the lowest degree in a symbol are, then so is the whole, with that symbol scaled.
    """
    poly = matrix.poly
    coefficients = {POSITIVE if c > 0 else NEGATIVE for c in poly.values()}
    if len(coefficients) == 1 and all(_is_wide_chain(term, *matrix.indices) for term in poly):
        return True
    enclosed = {inner for atom in poly.atoms() if isinstance(atom, Compound) for inner in atom.within}
    for atom in poly.atoms():
        if isinstance(atom, Declared) and varies_freely(atom.symbol) and atom not in enclosed:
            degrees = {term: sum(exponent for other, _, exponent in term if other is atom) for term in poly}
            for extreme in sorted({min(degrees.values()), max(degrees.values())}):
                part = Poly({term: c for term, c in poly.items() if degrees[term] == extreme})
                if len(part) < len(poly) and _is_invertible_somewhere(matrix.holding(part)):
                    return True
    return False


def _is_wide_chain(term: Term, row: Index, column: Index) -> bool:
    """Whether the term is a positive multiple of the identity where matrices are identities and vectors are ones."""
    links: list[Factor] = []
    for atom, indices, exponent in term:
        symbol = atom.body.atoms()[0] if isinstance(atom, Inverse) and _is_one_symbol(atom) else atom
        is_input = isinstance(symbol, Declared) and varies_freely(symbol.symbol)
        if len(set(indices)) == len(indices) == 2 and exponent == 1 and (is_input or atom is DELTA):
            links.append((atom, indices, exponent))
        elif len(indices) > 1 or not (is_input or (not indices and atom.signs() == POSITIVE and not atom.body)):
            return False
    at, path = row, [row]
    while step := next((link for link in links if at in link[1]), None):
        links.remove(step)
        at = step[1][step[1][0] is at]
        path.append(at)
    is_simple = not links and at is column and path[1:-1] == list(dict.fromkeys(i for i in path if i.role == BOUND))
    covered = all(i in path for _, indices, _ in term for i in indices)
    return is_simple and covered and all(_is_at_least(i.size, row.size) for i in path)


def _is_one_symbol(inverse: Inverse) -> bool:
    atom = inverse.body.atoms()[0]
    return len(atom.params) == len(inverse.params) == 2 and inverse.body == factor(atom, inverse.params)


def _is_at_least(size: Extent, other: Extent) -> bool:
    gap = extent(size) - extent(other)
    number, found = bases(gap)
    if len(found) != 1:
        return not signs(gap) & NEGATIVE
    return not found[0][0].signs() & (NEGATIVE if number > 0 else POSITIVE)
