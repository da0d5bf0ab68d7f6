"""Terms: products of indexed factors, summed over their bound indices."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

from derive.core import functions as fn
from derive.core.domain import own_conditions
from derive.core.expr import Add, Call, Compare, Constant, Expr, Index, Named, Neg, eye, ones
from derive.core.facts import inside
from derive.core.shapes import ONE, Shape, Size
from derive.core.spelling import spell


class Factor(NamedTuple):
    """One entry of an atom, to a power. An atom is any expression with no free index; δ is an entry of `eye`."""

    atom: Expr
    indices: tuple[Index, ...] = ()
    power: Fraction | int = 1

    def renamed(self, new: Mapping[Index, Index]) -> Factor:
        return Factor(self.atom, tuple(new.get(index, index) for index in self.indices), self.power)


Term = tuple[Factor, ...]


# An index's first character tells its kind, and no author's index starts with one of them.
@cache
def bound(number: int, size: Size) -> Index:
    return Index(f"#{number:03}", size)


@cache
def slot(number: int, size: Size) -> Index:
    """The index of an expression's own axis: 0 for its rows, 1 for its columns."""
    return Index(f"${number}", size)


@cache
def spare(number: int, size: Size) -> Index:
    return Index(f"%{number:03}", size)


def slots(shape: Shape) -> tuple[Index, ...]:
    return tuple(slot(k, size) for k, size in enumerate(shape) if size != ONE)


def is_bound(index: Index) -> bool:
    return index.name[0] == "#"


def indices_of(factors: Iterable[Factor]) -> list[Index]:
    return list({index: None for factor in factors for index in factor.indices})


def is_delta(atom: Expr) -> bool:
    return isinstance(atom, Constant) and atom.kind == "eye"


def off_diagonal(size: Size) -> Expr:
    return Add((fn.UNIT, Neg(eye(size))))


def lower_triangle(shape: Shape) -> Expr:
    return fn.tril(ones(shape))


@lru_cache(maxsize=1 << 14)
def is_guard(atom: Expr) -> bool:
    """Whether the atom is 0 or 1, and its 0 cancels even a factor that is not defined there, as `where` does."""
    atom = inside(atom)
    if isinstance(atom, Call):
        return atom.function is fn.tril and atom.argument is ones(atom.shape)
    return isinstance(atom, Compare) or (
        isinstance(atom, Add) and len(atom.axes) == 2 and atom is off_diagonal(atom.shape[0])
    )


def may_be_undefined(factor: Factor) -> bool:
    return _has_domain(factor.atom if factor.power == int(factor.power) > 0 else factor.atom ** Fraction(factor.power))


@lru_cache(maxsize=1 << 14)
def _has_domain(expr: Expr) -> bool:
    parts = (expr.body,) if isinstance(expr, Named) else expr.children
    if isinstance(expr, Call) and expr.function is fn.where:
        parts = parts[:1]
    return bool(own_conditions(expr)) or any(map(_has_domain, parts))


@lru_cache(maxsize=1 << 14)
def rank(atom: Expr) -> tuple[int, str]:
    """The order in which atoms are written: simple ones first."""
    return len(atom.children) > 0, spell(atom)
