"""The atoms of declared symbols, with their structure, and the order of indices."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction

from derive.check.prover.trusted.algebra.monomials import (
    LITERAL,
    NONNEGATIVE,
    PARAMETER,
    POSITIVE,
    Atom,
    Index,
    Indices,
    Rational,
    fresh,
    numbered,
    sizes_of,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, constant, delta, factor
from derive.check.prover.trusted.algebra.tensors import Layout, Tensor, layout_of
from derive.check.prover.trusted.algebra.workspace import Unprovable, workspace
from derive.check.prover.trusted.algebra.zero import Zero, axiom
from derive.core.expr import Symbol
from derive.core.shapes import is_tensor
from derive.core.structure import Structure

_ORDERS = {Structure.LOWER: (0, 1), Structure.UPPER: (1, 0)}


def varies_freely(symbol: Symbol) -> bool:
    return not symbol.structure.constraints and not symbol.classes


def against_order(atom: Atom, indices: Indices) -> bool:
    """Whether these are numbers at which a triangular atom is zero."""
    if not atom.order:
        return False
    high, low = (indices[k] for k in atom.order)
    return high.role == low.role == LITERAL and high.label < low.label


class After(Atom):
    """1 where the first index is greater than the second. Indices of two sizes never meet, so they have no `order`."""

    idempotent = True
    possible_signs = NONNEGATIVE

    def __init__(self, params: Indices) -> None:
        super().__init__(params)
        self.order = (0, 1) if params[0].size == params[1].size else None

    def expansion(self, indices: Indices, exponent: Rational) -> Poly | None:
        high, low = indices
        if high.role == low.role == LITERAL:
            return constant(int(high.label > low.label))
        return Poly() if high is low or (high.role == LITERAL and high.label == 0) else None

    def relations(self) -> Iterable[Zero]:
        if self.order:
            yield self.trichotomy()

    @axiom
    def trichotomy(self) -> Poly:
        """[i > j] + [j > i] + [i = j] = 1"""
        i, j = self.params
        return after(i, j) + after(j, i) + delta((i,), (j,)) - 1


def after(high: Index, low: Index) -> Poly:
    sizes = high.size, low.size
    atom = workspace().once((After, sizes), lambda: After(numbered(PARAMETER, sizes)))
    return factor(atom, (high, low))


class Declared(Atom):
    """An entry of a symbol. A diagonal matrix has one index."""

    def __init__(self, params: Indices, body: None, symbol: Symbol) -> None:
        super().__init__(params)
        self.symbol = symbol
        structure = symbol.structure
        self.is_square = len(params) == 2 and params[0].size == params[1].size
        if self.is_square:
            self.symmetries = ((1, 0),) if structure.is_symmetric else ()
            self.order = _ORDERS.get(structure.subspace)
        if Structure.POSITIVE in structure or (Structure.SPD in structure and not params):
            self.possible_signs = NONNEGATIVE if self.order else POSITIVE
        elif Structure.SIMPLEX in structure:
            self.possible_signs = NONNEGATIVE

    def expansion(self, indices: Indices, exponent: Rational) -> Poly | None:
        return Poly() if against_order(self, indices) else None

    def relations(self) -> Iterable[Zero]:
        if Structure.SIMPLEX in self.symbol.structure:
            yield self.simplex_sums_to_one()
        if Structure.ORTHOGONAL in self.symbol.structure:
            rows = self.params[: len(layout_of(self.symbol.shape)[0])]
            columns = self.params[len(rows) :]
            for summed, kept in [(rows, columns), (columns, rows)][: 1 + self.is_square]:
                yield self.orthonormality(summed, kept)

    @axiom
    def simplex_sums_to_one(self) -> Poly:
        return factor(self).summed(self.params[-1:]) - 1

    @axiom
    def orthonormality(self, summed: Indices, kept: Indices) -> Poly:
        """QᵀQ = I, or QQᵀ = I"""
        entry, others = factor(self), fresh(sizes_of(kept))
        return entry.times(entry.renamed(dict(zip(kept, others, strict=True))), summed) - delta(kept, others)


class OneHot(Atom):
    idempotent = one_hot = True
    possible_signs = NONNEGATIVE

    def relations(self) -> Iterable[Zero]:
        yield self.one_hot_sums_to_one()

    @axiom
    def one_hot_sums_to_one(self) -> Poly:
        return factor(self).summed(self.params[1:]) - 1


def declared(symbol: Symbol) -> Tensor:
    layout = layout_of(symbol.shape)
    structure = symbol.structure & ~Structure.POSITIVE
    if structure and (is_tensor(symbol.shape) or any(len(axis) > 1 for axis in layout)):
        raise Unprovable("structure on a product of sizes")
    if len(structure) > 1 and structure & ~(Structure.SYMMETRIC | Structure.SPD | Structure.SIMPLEX):
        raise Unprovable("two structures at once")
    indices = Tensor(Poly(), layout).indices
    mask = constant(1)
    if Structure.DIAGONAL in symbol.structure and indices:
        indices, mask = indices[:1], delta(indices[:1], indices[1:])
    atom = workspace().once(symbol, lambda: Declared(numbered(PARAMETER, sizes_of(indices)), None, symbol))
    return Tensor(factor(atom, indices) * mask, layout)


def one_hot(labels: Symbol) -> Tensor:
    assert labels.classes
    layout: Layout = layout_of((labels.shape[0], labels.classes))
    if any(len(axis) != 1 for axis in layout):
        raise Unprovable("labels over a size of 1, or a product of sizes")
    indices = Tensor(Poly(), layout).indices
    atom = workspace().once((OneHot, labels), lambda: OneHot(numbered(PARAMETER, sizes_of(indices))))
    return Tensor(factor(atom, indices), layout)


def projected(poly: Poly, indices: Indices, structure: Structure) -> Poly:
    """The part that has this structure, of a matrix with these indices."""
    if not indices or not structure.subspace:
        return poly
    i, j = indices
    if structure.is_symmetric:
        return (poly + poly.renamed({i: j, j: i})) * Fraction(1, 2)
    if Structure.DIAGONAL in structure:
        return poly * delta((i,), (j,))
    return poly * (1 - (after(j, i) if Structure.LOWER in structure else after(i, j)))
