"""The pseudoinverse, by Penrose's conditions, which hold at any rank."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import permutations

from derive.check.prover.trusted.algebra.calculation import reduced
from derive.check.prover.trusted.algebra.monomials import Indices, Rational, quotient
from derive.check.prover.trusted.algebra.normal_form import Poly, delta, factor
from derive.check.prover.trusted.algebra.tensors import Layout, Tensor
from derive.check.prover.trusted.algebra.workspace import Unprovable, workspace
from derive.check.prover.trusted.algebra.zero import Zero, axioms
from derive.check.prover.trusted.atoms.compound import Compound, Differential, closure
from derive.check.prover.trusted.atoms.matrix_factors import is_diagonal
from derive.check.prover.trusted.atoms.roots import power


class Pseudoinverse(Compound):
    is_erratic = True

    def __init__(self, params: Indices, body: Poly, layout: Layout) -> None:
        super().__init__(params, body)
        self.matrix, self.own = Tensor(body, layout), 2

    @property
    def array(self) -> Tensor:
        return Tensor(factor(self), self.matrix.layout[::-1])

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return power(pseudoinverse(self.matrix.holding(body)).poly, exponent)

    def derivative(self, d: Differential) -> Poly:
        """Golub and Pereyra's formula, which holds as long as the rank stays the same."""
        A, P, dA = self.matrix, self.array, self.matrix.holding(d(self.body))
        return (
            (P @ P.T @ dA.T @ _complement(A @ P)).poly + (_complement(P @ A) @ dA.T @ P.T @ P).poly - (P @ dA @ P).poly
        )

    def seams(self) -> list[Poly]:
        return [Poly()]  # No polynomial says where the rank drops, so it may be anywhere.

    def relations(self) -> Iterable[Zero]:
        return self.penrose_conditions()

    @axioms
    def penrose_conditions(self) -> Iterator[Poly]:
        """A P A = A, P A P = P, and A P and P A are symmetric; and what those give together."""
        for first, second in permutations((self.matrix, self.array)):
            projection = first @ second
            yield projection.poly - projection.T.poly
            yield (projection @ first).poly - first.poly
            yield (projection.T @ first).poly - first.poly
            yield (second @ projection.T).poly - second.poly


def _complement(projection: Tensor) -> Tensor:
    return projection.holding(delta(*projection.axes) - projection.poly)


def pseudoinverse(matrix: Tensor) -> Tensor:
    matrix = matrix.holding(reduced(matrix.poly))
    rows, columns = matrix.layout
    if not rows or not columns or not matrix.poly:
        squared_norm = matrix.poly.times(matrix.poly, matrix.indices)
        return matrix.T.holding(matrix.T.poly * power(squared_norm, -1, guarded=True))
    if len(matrix.indices) > 2:
        raise Unprovable("a pseudoinverse over a product of sizes")
    if repr(rows) > repr(columns):
        return pseudoinverse(matrix.T).T
    if rows == columns and is_diagonal(matrix):
        entries = matrix.at(matrix.axes[0], matrix.axes[0])
        return matrix.holding(power(entries, -1, guarded=True) * delta(*matrix.axes))
    is_square = rows == columns
    form = closure(matrix.poly, [matrix.indices, matrix.indices[::-1]] if is_square else [matrix.indices])
    params = matrix.T.indices + form.params[2:]
    key = Pseudoinverse, matrix.layout, form.body.frozen()
    atom = workspace().once(key, lambda: Pseudoinverse(params, form.body, matrix.layout))
    atom.symmetries = form.symmetries
    arguments = form.arguments if is_square else matrix.T.indices + form.arguments[2:]
    return matrix.T.holding(factor(atom, arguments) * quotient(1, form.scale))
