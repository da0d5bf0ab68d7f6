"""Terms: products of indexed factors, summed over their bound indices."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

from derive import ops
from derive.core.domain import conditions, own_conditions
from derive.core.expr import Add, Build, Compare, Constant, Expr, Index, Named, Neg, Pow, Symbol, eye, ones
from derive.core.facts import inside, is_positive, is_symmetric
from derive.core.op import Call
from derive.core.shapes import Shape
from derive.core.sizes import ONE, Size
from derive.core.spelling import spell
from derive.core.walk import rational, remembered


class Factor(NamedTuple):
    """One entry of an atom, to a power. An atom is any expression with no free index; δ is an entry of `eye`."""

    atom: Expr
    indices: tuple[Index, ...] = ()
    power: Fraction | int = 1

    @property
    def is_symmetric(self) -> bool:
        """Whether its last two indices may change places."""
        return len(self.indices) > 1 and ONE not in self.atom.shape[-2:] and is_symmetric(self.atom)

    @property
    def turned(self) -> Factor:
        """With its last two indices exchanged."""
        *leading, row, column = self.indices
        return self._replace(indices=(*leading, column, row))

    def renamed(self, new: Mapping[Index, Index]) -> Factor:
        return Factor(self.atom, tuple(new.get(index, index) for index in self.indices), self.power)


Term = tuple[Factor, ...]


class Bound(Index):
    """An index that its term is summed over."""


class Slot(Index):
    """The index of an expression's own axis."""


class Spare(Index):
    """An index in passing, which is free for now."""


# The names only set the order in which indices sort: bound ones, slots, spare ones, and then the author's.
@cache
def bound(number: int, size: Size) -> Index:
    return Bound(f"#{number:03}", size)


@cache
def slot(number: int, size: Size) -> Index:
    """0 is for the rows and 1 for the columns. Leading axes count down from -1, so that they broadcast."""
    return Slot(f"${number + 500}", size)


@cache
def spare(number: int, size: Size) -> Index:
    return Spare(f"%{number:03}", size)


def slots(shape: Shape) -> tuple[Index, ...]:
    return tuple(index for index in layout_of(shape) if index)


def layout_of(shape: Shape) -> tuple[Index | None, ...]:
    """The slot of each size, or None where that is 1."""
    return tuple(None if size is ONE else slot(k, size) for k, size in enumerate(shape, 2 - len(shape)))


def is_bound(index: Index) -> bool:
    return isinstance(index, Bound)


def is_spare(index: Index) -> bool:
    return isinstance(index, Spare)


def indices_of(factors: Iterable[Factor]) -> list[Index]:
    return list({index: None for factor in factors for index in factor.indices})


def is_delta(atom: Expr) -> bool:
    return isinstance(atom, Constant) and atom.kind == "eye"


def off_diagonal(size: Size) -> Expr:
    return Add((ops.UNIT, Neg(eye(size))))


def lower_triangle(shape: Shape) -> Expr:
    return ops.tril(ones(shape))


@lru_cache(maxsize=1 << 14)
def is_guard(atom: Expr) -> bool:
    """Whether the atom is 0 or 1, and its 0 cancels even a factor that is not defined there, as `where` does."""
    atom = inside(atom)
    if isinstance(atom, Call):
        return atom.op in (ops.tril, ops.triu) and atom.argument is ones(atom.shape)
    return isinstance(atom, Compare) or (
        isinstance(atom, Add) and len(atom.axes) == 2 and atom is off_diagonal(atom.shape[0])
    )


def may_be_undefined(factor: Factor, guard: Factor | None = None) -> bool:
    """Whether entries of the factor may be NaN or infinite. A guard with indices cannot mend a scalar that is."""
    whole = factor.atom if factor.power == int(factor.power) > 0 else factor.atom ** Fraction(factor.power)
    return _has_domain(whole, bool(guard and guard.indices), False)


class Partial(Symbol):
    """A symbol that stands for something of which some entries may be undefined."""


def mask(named: Named, is_hidden: bool) -> Symbol:
    """A symbol to stand for a name, of which nothing is known but whether it may be undefined."""
    is_partial = is_hidden or _has_domain(named, bool(named.axes), False)
    return (Partial if is_partial else Symbol)(named.name, named.shape)


def may_be_singular(expr: Expr) -> bool:
    """Whether the expression or its derivative may be NaN or infinite somewhere."""
    return _has_domain(expr, False, True)


def _is_root(expr: Expr) -> bool:
    if isinstance(expr, Pow):
        return (rational(expr.exponent) or Fraction(1, 2)).denominator > 1
    return isinstance(expr, Call) and expr.op in (ops.sqrt, ops.norm, ops.pnorm)


@remembered
def _has_domain(expr: Expr, arrays_only: bool, derivatives: bool) -> bool:
    if arrays_only and not expr.axes and not expr.free:
        return False
    if isinstance(expr, Symbol):
        return isinstance(expr, Partial)
    parts = (expr.body,) if isinstance(expr, Named) else expr.children
    if isinstance(expr, Call) and expr.op is ops.where:
        test = parts[0]  # it can keep a branch defined only in the variables that it looks at
        unseen = (b for b in parts[1:] if any(not c.subject.variables <= test.variables for c in conditions(b)))
        parts = (test, *unseen)
    elif (
        isinstance(expr, Pow)
        and isinstance(expr.base, Call)
        and expr.base.op is ops.norm
        and rational(expr.exponent) == 2
    ):
        parts = expr.base.children
    own = [c.subject for c in own_conditions(expr) if c.kind != "invertible"]
    if isinstance(expr, Pow) and rational(expr.exponent) is None and not is_positive(expr.base):
        own.append(expr)  # the exponent may be negative, or a fraction
    own += [expr] * (derivatives and _is_root(expr) and not is_positive(expr))
    return any(s.axes or s.free or not arrays_only for s in own) or any(
        _has_domain(p, arrays_only, derivatives) for p in parts
    )


@lru_cache(maxsize=1 << 14)
def rank(atom: Expr) -> tuple[int, str]:
    """The order in which atoms are written: symbols, then names, then the rest."""
    return 2 if atom.children else int(isinstance(atom, Named)), spell(atom)


def in_stack(atom: Expr) -> tuple[tuple[Index, ...], Expr]:
    """The k and the f(A[k]) of [f(A[k]) for k in range(K)]. Any other atom has no such indices."""
    return (atom.indices, atom.body) if isinstance(atom, Build) else ((), atom)
