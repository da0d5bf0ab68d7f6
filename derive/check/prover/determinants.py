"""The simplest form of a determinant, by a short search.

Two moves keep its value: multiplying the matrix by one whose inverse is known, and turning det(I + UV) into
det(I + VU). The matrix determinant lemma and its kin are a few such moves.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from derive.check.prover.calculus import Substitution
from derive.check.prover.factoring import signs
from derive.check.prover.matrices import Det, det, inverse, left_factors
from derive.check.prover.polynomial import Poly, delta, factor
from derive.check.prover.powers import power
from derive.check.prover.rules import reduced, weight
from derive.check.prover.tensors import Tensor
from derive.check.prover.terms import DELTA, ZERO, Atom
from derive.check.prover.transcendental import size_power

_FORMS_TRIED = 12


def with_simplest_determinants(goal: Poly, invertible: Sequence[Det]) -> Poly:
    def simplest(atom: Atom) -> Poly | None:
        return _simplest(atom, invertible) if isinstance(atom, Det) and len(atom.body) > 1 else None

    return Substitution(simplest)(goal)


def _simplest(start: Det, invertible: Sequence[Det]) -> Poly:
    forms = [factor(start)]
    tried: list[Poly] = []
    while len(tried) < _FORMS_TRIED and (waiting := [form for form in forms if form not in tried]):
        tried.append(form := min(waiting, key=_complexity))
        for atom in form.atoms():
            for value in _moves(atom, invertible) if isinstance(atom, Det) and len(atom.body) > 1 else ():
                new = reduced(Substitution({atom: value}.get)(form))
                forms += [new] * (new not in forms)
    return min(forms, key=_complexity)


def _complexity(form: Poly) -> Any:
    bodies = [atom.body for atom in form.atoms() if isinstance(atom, Det) and len(atom.body) > 1]
    terms = [term for body in bodies for term in body]
    return len(terms), sum(map(_size, bodies)), sorted(map(weight, terms)), sorted(form.atoms())


def _moves(atom: Det, invertible: Sequence[Det]) -> Iterator[Poly]:
    for matrix in (atom.matrix, atom.matrix.T):
        yield from _rotations(matrix)
        for other in invertible:
            if other is not atom and other.matrix.layout == matrix.layout:
                for way in (other.matrix, other.matrix.T):
                    for by, exponent in ((way, -1), (inverse(way), 1)):
                        changed = matrix.holding(reduced((by @ matrix).poly))
                        if len(changed.poly) <= len(matrix.poly) and _size(changed.poly) < _size(matrix.poly) + len(
                            matrix.poly
                        ):
                            yield det(changed) * factor(other, exponent=exponent)


def _size(poly: Poly) -> int:
    return sum(atom is not DELTA for term in poly for atom, _, _ in term)


def _rotations(matrix: Tensor) -> Iterator[Poly]:
    """det(cI + UV) = c**(n - m) det(cI + VU), where c is not zero or the sizes are equal."""
    rows, columns = matrix.axes
    identity = delta(rows, columns)
    scalar = {
        term: c
        for term, c in matrix.poly.items()
        if all(a is DELTA or not {*i} & {*rows, *columns} for a, i, _ in term)
    }
    scale = matrix.holding(Poly(scalar)).at(rows, rows)
    if not scale or scale * identity != scalar:
        return
    for left, right in left_factors(matrix.holding(matrix.poly - Poly(scalar))):
        turned = right @ left
        value = det(turned.holding(turned.poly + scale * delta(*turned.axes)))
        if turned.layout == matrix.layout:
            yield value
        elif not signs(scale) & ZERO:
            yield value * size_power(scale, matrix.layout[0]) * power(size_power(scale, turned.layout[0]), -1)
