"""Sizes: polynomials in named whole numbers, such as n, H*h or n - k + 1."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from math import prod
from typing import NamedTuple


class Monomial(NamedTuple):
    coefficient: int
    names: tuple[str, ...]  # sorted; a name stands twice for its square


@dataclass(frozen=True, eq=False, repr=False)
class Size:
    """Make one with `Size.of` and arithmetic. Equal sizes are one object.

    Every name stands for a whole number from 1. The offset of a position is a `Size` too, and may be 0 or negative.
    """

    monomials: tuple[Monomial, ...]  # in the order in which they are written

    @staticmethod
    def of(size: Size | int | str) -> Size:
        if isinstance(size, Size):
            return size
        return _single(Monomial(size, ()) if isinstance(size, int) else Monomial(1, (size,)))

    def __add__(self, other: Size | int) -> Size:
        return _sum(self, Size.of(other))

    def __sub__(self, other: Size | int) -> Size:
        return self + -Size.of(other)

    def __neg__(self) -> Size:
        return self * -1

    def __mul__(self, other: Size | int) -> Size:
        return _product(self, Size.of(other))

    def __lt__(self, other: Size) -> bool:
        """An arbitrary order, for sorting. `is_at_least` compares values."""
        return self.monomials < other.monomials

    def __repr__(self) -> str:
        return self.written()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple({name: None for monomial in self.monomials for name in monomial.names})

    @cached_property
    def fixed(self) -> int | None:
        """The number, if there is no name in it."""
        return None if self.names else self.at({})

    @property
    def name(self) -> str | None:
        """The name, if it is a single name."""
        return self.names[0] if self.names and self is Size.of(self.names[0]) else None

    @property
    def coefficient(self) -> int:
        """The number in front of a product: 2 for 2*m*n. That of a sum is 1."""
        return self.monomials[0].coefficient if len(self.monomials) == 1 else 1

    @cached_property
    def factors(self) -> tuple[Size, ...]:
        """The number and the names of a product: 2*m*n has 2, m and n, and 1 has none. A sum is its own only factor."""
        if len(self.monomials) != 1:
            return (self,)
        [(coefficient, names)] = self.monomials
        parts: tuple[int | str, ...] = names if coefficient == 1 else (coefficient, *names)
        return tuple(map(Size.of, parts))

    def at(self, sizes: Mapping[str, int]) -> int:
        return sum(coefficient * prod(sizes[name] for name in names) for coefficient, names in self.monomials)

    def substituted(self, value_of: Callable[[str], Size | int | str]) -> Size:
        terms = (
            product([Size.of(coefficient), *(Size.of(value_of(name)) for name in names)])
            for coefficient, names in self.monomials
        )
        return sum(terms, Size.of(0))

    def is_at_least(self, other: Size | int) -> bool:
        """Whether that is so for all values of the names. False means "not known"."""
        counted_from_zero = (self - other).substituted(lambda name: Size.of(name) + 1)
        return all(coefficient > 0 for coefficient, _ in counted_from_zero.monomials)

    def divided(self, divisor: Size) -> Size | None:
        """The quotient, if the division is exact."""
        quotient, rest = Size.of(0), self
        while rest.monomials and divisor.monomials:
            top, bottom = (max(size.monomials, key=_by_degree) for size in (rest, divisor))
            if top.coefficient % bottom.coefficient or Counter(bottom.names) - Counter(top.names):
                return None
            names = Counter(top.names) - Counter(bottom.names)
            step = _collected([Monomial(top.coefficient // bottom.coefficient, tuple(sorted(names.elements())))])
            quotient, rest = quotient + step, rest - step * divisor
        return quotient if divisor.monomials else None

    def written(self, name: Callable[[str], str] = str, times: str = "*") -> str:
        """Its text, with each name and each product spelled as given."""
        text = ""
        for coefficient, names in self.monomials:
            number = [] if abs(coefficient) == 1 and names else [str(abs(coefficient))]
            text += (" + " if coefficient > 0 else " - ") + times.join([*number, *map(name, names)])
        if text.startswith(" - "):
            return "-" + text.removeprefix(" - ")
        return text.removeprefix(" + ") or "0"


def product(sizes: Iterable[Size]) -> Size:
    result = ONE
    for size in sizes:
        result *= size
    return result


@cache
def _single(monomial: Monomial) -> Size:
    return _collected([monomial])


@cache
def _sum(left: Size, right: Size) -> Size:
    return _collected(left.monomials + right.monomials)


@cache
def _product(left: Size, right: Size) -> Size:
    return _collected(
        Monomial(a.coefficient * b.coefficient, tuple(sorted(a.names + b.names)))
        for a in left.monomials
        for b in right.monomials
    )


def _by_degree(monomial: Monomial) -> tuple[int, tuple[str, ...]]:
    return len(monomial.names), monomial.names[::-1]


def _collected(monomials: Iterable[Monomial]) -> Size:
    coefficients = Counter[tuple[str, ...]]()
    for coefficient, names in monomials:
        coefficients[names] += coefficient
    kept = (Monomial(coefficient, names) for names, coefficient in coefficients.items() if coefficient)
    return _interned(tuple(sorted(kept, key=lambda term: (not term.names, term.coefficient < 0, term.names))))


_interned = cache(Size)

ONE = Size.of(1)
