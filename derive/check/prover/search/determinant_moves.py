"""The simplest form of a determinant, by a short search.

Two moves keep its value: multiplying the matrix by one whose inverse is known, and turning det(I + UV) into
det(I + VU). The matrix determinant lemma and its kin are a few such moves.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product as choices
from typing import Any

from derive.check.prover.search.rewriting import reduced, reducer, rules_from, weight
from derive.check.prover.trusted.algebra.factoring import piece_power, pieces
from derive.check.prover.trusted.algebra.monomials import DELTA, ZERO, Atom, Indices, Term
from derive.check.prover.trusted.algebra.normal_form import Poly, delta, factor, product, total
from derive.check.prover.trusted.algebra.tensors import Tensor
from derive.check.prover.trusted.atoms.bases import factored_signs
from derive.check.prover.trusted.atoms.differentiation import Substitution
from derive.check.prover.trusted.atoms.known_signs import knowledge
from derive.check.prover.trusted.atoms.leaves import Declared, declared
from derive.check.prover.trusted.atoms.matrices import Det, det, expanded_det, inverse
from derive.check.prover.trusted.atoms.matrix_factors import is_diagonal, left_factors

_FORMS_TRIED = 12
_MOST_COLUMNS = 4


def with_simplest_determinants(goal: Poly) -> Poly:
    present = _of_sums(goal.within())
    invertible = _invertible(goal) if present else []
    while present and goal:
        atom = present.pop()
        values: dict[Atom, Poly] = {atom: _simplest(atom, invertible, present)}
        goal = reduced(Substitution(values.get)(goal))
    _relate_products([atom for atom in _of_sums(goal.within()) if not atom.params])
    return goal


def _of_sums(atoms: Iterable[Atom]) -> list[Det]:
    return [atom for atom in atoms if isinstance(atom, Det) and len(atom.body) > 1]


def _invertible(goal: Poly) -> list[Det]:
    """The determinants that are known not to be zero, of matrices that the goal or the facts speak of."""
    atoms = [*goal.within(), *(atom for fact in knowledge().facts.values() for atom in sorted(fact.atoms))]
    squares = [atom for atom in atoms if isinstance(atom, Declared) and atom.is_square and len(atom.params) == 2]
    atoms += [atom for square in squares for atom in det(declared(square.symbol)).atoms()]
    return [a for a in dict.fromkeys(atoms) if isinstance(a, Det) and not a.params and not a.signs() & ZERO]


def _relate_products(atoms: Sequence[Det]) -> None:
    """Adds a rule where the product of two of the matrices is a third, which multiplying out has hidden."""
    for first, second in choices(atoms, repeat=2):
        if first.matrix.layout == second.matrix.layout:
            for way in (first.matrix, first.matrix.T):
                whole = det(way @ second.matrix)
                if any(atom in atoms for atom in whole.atoms()):
                    reducer().add(rules_from(whole - factor(first) * factor(second)))


def _simplest(start: Det, invertible: Sequence[Det], others: Sequence[Det]) -> Poly:
    """The first form found that needs only the goal's other determinants, or else the simplest one."""
    forms = [factor(start)]
    tried: list[Poly] = []
    while len(tried) < _FORMS_TRIED and (waiting := [form for form in forms if form not in tried]):
        tried.append(form := min(waiting, key=_complexity))
        for atom in _of_sums(form.atoms()):
            for value in _moves(atom, invertible):
                values: dict[Atom, Poly] = {atom: value}
                new = reduced(Substitution(values.get)(form))
                if all(left in others for left in _of_sums(new.atoms())):
                    return new
                forms += [new] * (new not in forms)
    return min(forms, key=_complexity)


def _complexity(form: Poly) -> Any:
    atoms = sorted(_of_sums(form.atoms()))
    terms = [term for atom in atoms for term in atom.body]
    return len(terms), _size(terms), sorted(map(weight, terms)), atoms


def _size(terms: Iterable[Term]) -> int:
    return sum(atom is not DELTA for term in terms for atom, _, _ in term)


def _moves(atom: Det, invertible: Sequence[Det]) -> Iterator[Poly]:
    for matrix in (atom.matrix, atom.matrix.T):
        yield from _rotations(matrix)
        for other in invertible:
            if other is not atom and other.matrix.layout == matrix.layout:
                yield from _products(matrix, other)


def _products(matrix: Tensor, other: Det) -> Iterator[Poly]:
    """The products in which something cancels."""
    for way in (other.matrix, other.matrix.T):
        for by, exponent in ((way, -1), (inverse(way), 1)):
            changed = reduced((by @ matrix).poly)
            if _size(changed) < _size(matrix.poly) + len(matrix.poly):
                yield det(matrix.holding(changed)) * factor(other, exponent=exponent)


def _rotations(matrix: Tensor) -> Iterator[Poly]:
    """det(D + UV) = det(D) det(I + V inv(D) U), for a diagonal D. If D is cI and U is square, c may be zero."""
    terms = [matrix.holding(Poly([item])) for item in matrix.poly.items()]
    diagonal = matrix.holding(total(term.poly for term in terms if is_diagonal(term)))
    entry = diagonal.at(matrix.axes[0], matrix.axes[0])
    if not entry:
        return
    is_invertible = not factored_signs(entry) & ZERO
    for left, right in left_factors(matrix.holding(matrix.poly - diagonal.poly)):
        if left.layout == matrix.layout and not set(matrix.indices) & set(entry.free()):
            yield det(matrix.holding(diagonal.poly + (right @ left).poly))
        elif is_invertible:
            turned = right @ inverse(diagonal) @ left
            yield det(diagonal) * det(turned.holding(turned.poly + delta(*turned.axes)))
    # U may also be a few columns side by side, one from each term.
    pairs = [_outer_factors(term) for term in terms if not is_diagonal(term)]
    if is_invertible and 1 < len(outer := [pair for pair in pairs if pair]) == len(pairs) <= _MOST_COLUMNS:
        inner = [[(row @ inverse(diagonal) @ column).poly for column, _ in outer] for _, row in outer]
        yield det(diagonal) * expanded_det([[x + (j == k) for k, x in enumerate(xs)] for j, xs in enumerate(inner)])


def _outer_factors(term: Tensor) -> tuple[Tensor, Tensor] | None:
    """A column and a row whose product is this term."""
    ((factors, coefficient),) = term.poly.items()
    rows, columns = term.axes
    column = product(piece_power(*power) for power in pieces(factors).items() if _mentions(power[0], rows))
    row = product(piece_power(*power) for power in pieces(factors).items() if not _mentions(power[0], rows))
    if not set(columns).isdisjoint(column.free()):
        return None
    return Tensor(column * coefficient, (term.layout[0], ())), Tensor(row, ((), term.layout[1]))


def _mentions(piece: Term, indices: Indices) -> bool:
    return any(i in indices for _, used, _ in piece for i in used)
