"""Terms: products of indexed factors, summed over their bound indices."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

from derive.core import functions as fn
from derive.core.domain import conditions, own_conditions
from derive.core.expr import Add, Call, Compare, Constant, Expr, Index, Named, Neg, Pow, Symbol, eye, ones
from derive.core.facts import inside, is_positive
from derive.core.shapes import ONE, Shape, Size
from derive.core.spelling import spell
from derive.core.walk import rational, remembered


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


def is_spare(index: Index) -> bool:
    return index.name[0] == "%"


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


def may_be_undefined(factor: Factor, guard: Factor | None = None) -> bool:
    """Whether entries of the factor may be NaN or infinite. A guard with indices cannot mend a scalar that is."""
    whole = factor.atom if factor.power == int(factor.power) > 0 else factor.atom ** Fraction(factor.power)
    return _has_domain(whole, bool(guard and guard.indices), False)


def mask(named: Named, is_hidden: bool) -> Symbol:
    """A symbol to stand for a name, of which nothing is known but whether it may be undefined."""
    is_partial = is_hidden or _has_domain(named, bool(named.axes), False)
    return Symbol(named.name, named.shape, frozenset({"partial"} if is_partial else ()))


def may_be_singular(expr: Expr) -> bool:
    """Whether the expression or its derivative may be NaN or infinite somewhere."""
    return _has_domain(expr, False, True)


def _is_root(expr: Expr) -> bool:
    if isinstance(expr, Pow):
        return (rational(expr.exponent) or Fraction(1, 2)).denominator > 1
    return isinstance(expr, Call) and expr.function in (fn.sqrt, fn.norm, fn.pnorm)


@remembered
def _has_domain(expr: Expr, arrays_only: bool, derivatives: bool) -> bool:
    if arrays_only and not expr.axes and not expr.free:
        return False
    if isinstance(expr, Symbol):
        return "partial" in expr.properties
    parts = (expr.body,) if isinstance(expr, Named) else expr.children
    if isinstance(expr, Call) and expr.function is fn.where:
        test = parts[0]  # it can keep a branch defined only in the variables that it looks at
        unseen = (b for b in parts[1:] if any(not c.subject.variables <= test.variables for c in conditions(b)))
        parts = (test, *unseen)
    elif (
        isinstance(expr, Pow)
        and isinstance(expr.base, Call)
        and expr.base.function is fn.norm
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
