"""Positions: what stands in brackets. A position is an entry of labels, or is affine in the indices.

An affine position, such as `i + j`, `n - 1 - i` or `a * h + b`, is an ordinary expression in the tree.
`affine` reads one as its steps and its offset, for the stages that reason about where it points.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from derive.core.expr import Add, Dimension, Entry, Expr, Index, Mul, Neg, Number, Symbol, wrap
from derive.core.sizes import ONE, Size

_NOUGHT = Size.of(0)


@dataclass(frozen=True)
class Affine:
    """offset + Σ step · index."""

    steps: tuple[tuple[Index, Size], ...] = ()
    offset: Size = _NOUGHT

    @staticmethod
    def of(value: Affine | Index | Size | int) -> Affine:
        if isinstance(value, Affine):
            return value
        if isinstance(value, Index):
            return Affine() if value.size is ONE else Affine(((value, ONE),))
        return Affine((), Size.of(value))

    def __add__(self, other: Affine | Index | Size | int) -> Affine:
        other = Affine.of(other)
        steps = dict(self.steps)
        for index, step in other.steps:
            steps[index] = steps.get(index, _NOUGHT) + step
        kept = tuple((index, step) for index, step in steps.items() if step is not _NOUGHT)
        return Affine(kept, self.offset + other.offset)

    def __sub__(self, other: Affine | Index | Size | int) -> Affine:
        return self + Affine.of(other) * -1

    def __mul__(self, factor: Size | int) -> Affine:
        return Affine() + Affine(tuple((index, step * factor) for index, step in self.steps), self.offset * factor)

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(index for index, _ in self.steps)

    def substituted(self, values: Mapping[Index, Affine | Index]) -> Affine:
        parts = (Affine.of(values.get(index, index)) * step for index, step in self.steps)
        return sum(parts, Affine((), self.offset))

    @property
    def bounds(self) -> tuple[Size, Size]:
        """Its lowest and highest values, as each index runs over its size."""
        lowest = highest = self.offset
        for index, step in self.steps:
            if (-step).is_at_least(0):
                lowest += step * (index.size - 1)
            else:
                highest += step * (index.size - 1)
        return lowest, highest

    def fits(self, size: Size) -> bool:
        """Whether it is known to stay within an axis of this size."""
        lowest, highest = self.bounds
        return lowest.is_at_least(0) and size.is_at_least(highest + 1)

    @property
    def expr(self) -> Expr:
        """As one would type it: `i + 1`, `n - 1 - i`."""
        forwards, backwards = list[Expr](), list[Expr]()
        for index, step in self.steps:
            is_backwards = (-step).is_at_least(0)
            length = -step if is_backwards else step
            term = index if length is ONE else Mul((scalar_of(length), index))
            if is_backwards:
                backwards.append(Neg(term))
            else:
                forwards.append(term)
        return _total([*forwards, *_terms_of(self.offset), *backwards])


def scalar_of(size: Size) -> Expr:
    """A size as arithmetic on its names and numbers."""
    return _total(_terms_of(size))


def _terms_of(size: Size) -> list[Expr]:
    terms: list[Expr] = []
    for coefficient, names in size.monomials:
        factors: list[Expr] = [Dimension(Size.of(name)) for name in names]
        if abs(coefficient) != 1 or not names:
            factors.insert(0, wrap(abs(coefficient)))
        term = Mul(tuple(factors)) if len(factors) > 1 else factors[0]
        terms.append(term if coefficient > 0 else Neg(term))
    return terms


def _total(terms: list[Expr]) -> Expr:
    if len(terms) > 1:
        return Add(tuple(terms))
    return terms[0] if terms else wrap(0)


@lru_cache(maxsize=1 << 12)
def affine(expr: Expr) -> Affine | None:
    """The expression as an affine position, if it is one. Whole numbers and sizes are those without an index."""
    match expr:
        case Index():
            return Affine.of(expr)
        case Dimension(size):
            return Affine.of(size)
        case Number(value) if value.denominator == 1:
            return Affine.of(int(value))
        case Neg() | Add() | Mul() if not expr.variables:
            parts = [part for child in expr.children if (part := affine(child))]
            return _combined(expr, parts) if len(parts) == len(expr.children) else None
    return None


def _combined(node: Neg | Add | Mul, parts: list[Affine]) -> Affine | None:
    if isinstance(node, Neg):
        return parts[0] * -1
    if isinstance(node, Add):
        return sum(parts, Affine())
    result, *factors = sorted(parts, key=lambda part: not part.steps)
    for factor in factors:
        if factor.steps:
            return None
        result *= factor.offset
    return result


def is_label(expr: Expr) -> bool:
    """Whether this is an entry of a symbol that is declared as labels."""
    return isinstance(expr, Entry) and isinstance(expr.base, Symbol) and expr.base.classes is not None


def is_position(expr: Expr) -> bool:
    """Whether this is a position that varies: a label, or an affine one with an index in it."""
    return is_label(expr) or (bool(expr.free) and affine(expr) is not None)


def range_of(position: Expr) -> Size | None:
    """The size that a bare index or a label runs over."""
    if isinstance(position, Entry) and isinstance(position.base, Symbol):
        return position.base.classes
    return position.size if isinstance(position, Index) else None
