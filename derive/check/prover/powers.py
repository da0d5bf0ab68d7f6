"""Powers, roots and signs.

Each acts on the irreducible factors of its argument, its *bases*. A root is that of a magnitude, so it has a value
everywhere. A `guarded` argument stands where it need not be defined: there, only the pseudo-reciprocal divides by it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from math import floor
from typing import TypeAlias, TypeVar

from derive.check.prover.compound import Compound, Differential, closure
from derive.check.prover.factoring import factorised, primes, signs, signs_of_number, signs_of_power, signs_of_product
from derive.check.prover.polynomial import Poly, constant, factor, normal, product, total
from derive.check.prover.rules import reduced
from derive.check.prover.terms import (
    ANY_SIGN,
    BOUND,
    LITERAL,
    NEGATIVE,
    NONNEGATIVE,
    NONZERO,
    PARAMETER,
    POSITIVE,
    ZERO,
    Atom,
    Factor,
    Indices,
    Permutation,
    Rational,
    bound_in,
    fresh,
    is_free,
    numbered,
    pairing,
    permuted,
    simplest,
    sizes_of,
)
from derive.check.prover.workspace import Unprovable, workspace

Case: TypeAlias = tuple[Poly, Poly, Indices]  # an indicator, the value where it is 1, and indices to sum over
Kind = TypeVar("Kind", bound="OfBase")


class Sum(Compound):
    """An irreducible polynomial as a base. In a term it has a negative exponent."""

    mirrors: tuple[Permutation, ...] = ()

    def signs(self) -> int:
        return self.learnt & workspace().once((signs, self, workspace().facts_learnt), lambda: signs(self.body))

    def expansion(self, indices: Indices, exponent: Rational) -> Poly | None:
        if exponent > 0:
            return workspace().once((self, exponent), lambda: product([self.body] * int(exponent)))
        return super().expansion(indices, exponent)

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return power(body, exponent)

    def derivative(self, d: Differential) -> Poly:
        return d(self.body)

    def relations(self) -> Iterable[Poly]:
        reciprocal = factor(self, exponent=-1)
        yield reciprocal * self.body - 1
        yield from (reciprocal + factor(self, permuted(self.params, mirror), -1) for mirror in self.mirrors)


class OfBase(Compound):
    """A function of one base. If it is not `even`, `mirrored` is its value at the negated base."""

    even = False
    zero_at_zero = True

    def __init__(self, params: Indices, body: Poly, base: Atom, places: Indices) -> None:
        super().__init__(params, body)
        self.base, self.places = base, places
        plain = params == places
        self.mirrors = base.mirrors if isinstance(base, Sum) else ()
        self.symmetries = base.symmetries + self.mirrors * self.even if plain else ()
        self.zero_with = of_base(Null, base, places)[0] if self.zero_at_zero else None

    def inner(self, indices: Indices) -> tuple[Atom, Indices]:
        """The base, where this atom has these indices."""
        at = pairing(self.params, indices)
        return self.base, tuple(at.get(i, i) for i in self.places)

    def is_stale(self) -> bool:
        return not self.base.signs() & ZERO

    def mirrored(self) -> Poly:
        return -factor(self)

    def relations(self) -> Iterable[Poly]:
        return [factor(self, permuted(self.params, way)) - self.mirrored() for way in self.mirrors if not self.even]


class Null(OfBase):
    """1 where the base is zero."""

    idempotent = even = True
    zero_at_zero = False
    learnt = NONNEGATIVE

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return indicator(body, ZERO)

    def derivative(self, d: Differential) -> Poly:
        return Poly()

    def relations(self) -> Iterable[Poly]:
        yield factor(self) * self.body


class Step(OfBase):
    """1 where the base is positive."""

    idempotent = True
    learnt = NONNEGATIVE

    def is_stale(self) -> bool:
        return self.base.signs() & NONZERO != NONZERO

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return indicator(body, POSITIVE)

    def derivative(self, d: Differential) -> Poly:
        return Poly()

    def mirrored(self) -> Poly:
        return 1 - factor(self) - null(self.base, self.places)


class Pseudo(OfBase):
    """The reciprocal of the base, and 0 where that is zero."""

    def signs(self) -> int:
        return self.learnt & self.base.signs()

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return power(body, -exponent, guarded=exponent > 0)

    def derivative(self, d: Differential) -> Poly:
        return -factor(self, exponent=2) * d(self.body)

    def relations(self) -> Iterable[Poly]:
        return [factor(self) * self.body - 1 + null(self.base, self.places), *super().relations()]


class Root(OfBase):
    """The magnitude of the base. In a term it has an exponent between 0 and 1."""

    even = True

    def signs(self) -> int:
        return self.learnt & signs_of_power(self.base.signs(), 2)

    def is_stale(self) -> bool:
        return False

    def expansion(self, indices: Indices, exponent: Rational) -> Poly | None:
        if exponent < 1:
            return super().expansion(indices, exponent)
        # The base is left as a factor, so that it can cancel before it is multiplied out.
        powers = (self.base, self.places, 1), (self, self.params, simplest(exponent - 1))
        return Poly({(*term, *powers): c for term, c in _orientation(self.base, self.places).items()})

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return magnitude(body, exponent, guarded=True)

    def derivative(self, d: Differential) -> Poly:
        # The magnitude is left as a factor, to join the lower power that the product rule puts beside it.
        relative = _whole_power(self.base, self.places, -1, guarded=True) * d(self.body)
        return Poly({(*term, (self, self.params, 1)): c for term, c in relative.items()})


class Positive(Compound):
    """An atom that is positive by nature, and so takes any exponent."""

    learnt = POSITIVE


def of_base(kind: type[Kind], base: Atom, indices: Indices) -> tuple[Kind, Indices]:
    """The atom of this kind for a base, and its arguments."""
    forms = []
    for way in base.arrangements(indices):
        arguments = tuple({i: None for i in way if i.role != LITERAL})
        params = numbered(PARAMETER, sizes_of(arguments))
        forms.append((tuple(pairing(arguments, params).get(i, i) for i in way), params, arguments))
    places, params, arguments = min(forms)

    def made() -> Kind:
        if kind.zero_at_zero:
            of_base(Null, base, places)  # made first, so that it ranks lower
        return kind(params, factor(base, places), base, places)

    return workspace().once((kind, base, places), made), arguments


def sum_atom(poly: Poly) -> tuple[Rational, Sum, Indices]:
    """The polynomial as a number times an atom. A constant is the atom's body as it stands."""
    form = closure(poly)
    scale, body = (1, poly) if poly.number() else (form.scale, form.body)
    atom = workspace().once((Sum, body.frozen()), lambda: Sum(form.params, body))
    atom.symmetries, atom.mirrors = form.symmetries, form.mirrors
    return scale, atom, form.arguments


def bases(poly: Poly) -> tuple[Rational, list[Factor]]:
    """The polynomial as a number times powers of bases."""
    number, found, sums = factorised(reduced(poly))
    for part, times in sums if number else ():
        (term, scale), *others = part.items() or [((), 0)]
        if others or bound_in(term):
            scale, atom, arguments = sum_atom(part)
            term = ((atom, arguments, 1),)
        number *= scale**times
        found = [*found, *((atom, indices, exponent * times) for atom, indices, exponent in term)]
    powers: dict[tuple[Atom, Indices], Rational] = {}
    for atom, indices, exponent in found:
        powers[atom, indices] = powers.get((atom, indices), 0) + exponent
    return number, [(*base, simplest(exponent)) for base, exponent in powers.items() if exponent]


def factored_signs(poly: Poly) -> int:
    number, found = bases(poly)
    result = signs_of_number(number)
    for atom, _, exponent in found:
        result = signs_of_product(result, signs_of_power(atom.signs(), exponent))
    return result & signs(poly)


# Case distinctions


def cases(poly: Poly) -> list[Case]:
    """The polynomial split by one of its indicators, or by the class that a label picks. Empty if it has none."""
    for atom, indices, _ in (f for term in poly for f in term if f[0].idempotent):
        if is_free((atom, indices, 1)):
            chosen = factor(atom, indices)
            otherwise = Poly({term: c for term, c in poly.items() if (atom, indices, 1) not in term})
            return [(chosen, _given(poly, atom, indices), ()), (1 - chosen, otherwise, ())]
        if atom.one_hot and indices[0].role != BOUND and not workspace().writes_out(indices[1].size):
            at = (indices[0], *fresh([indices[1].size]))
            return [(factor(atom, at), _given(poly, atom, at), at[1:])]
    return []


def _given(poly: Poly, atom: Atom, indices: Indices) -> Poly:
    """The value where this indicator is 1."""
    terms = (factor(atom, indices) * poly).items()
    return total(normal([f for f in term if f != (atom, indices, 1)], bound_in(term)) * c for term, c in terms)


def by_cases(split: Iterable[Case], function: Callable[[Poly], Poly]) -> Poly:
    """`function` must have a value for each case everywhere, not only where that case holds."""
    return total(chosen.times(function(value), summed) for chosen, value, summed in split)


def safe_cases(base: Atom, indices: Indices) -> list[Case]:
    """The cases of a base, if dividing by each of them is as good as dividing by the base."""
    split = cases(factor(base, indices)) if isinstance(base, Sum) else []
    return split if all(summed or not factored_signs(value) & ZERO for _, value, summed in split) else []


# Powers


def power(poly: Poly, exponent: Rational, guarded: bool = False) -> Poly:
    """A power. If the exponent is not whole, the polynomial is not negative."""
    if exponent.denominator > 1:
        return magnitude(poly, exponent, guarded)
    if exponent >= 0:
        return product([poly] * int(exponent))
    number, found = bases(poly)
    if not number:
        return _zero_power(exponent, guarded)
    parts = [_whole_power(atom, indices, simplest(times * exponent), guarded) for atom, indices, times in found]
    return product(sorted(parts, key=len)) * Fraction(number) ** int(exponent)


def magnitude(poly: Poly, exponent: Rational, guarded: bool = False) -> Poly:
    """A power of the absolute value, other than the zeroth."""
    number, found = bases(poly)
    if not number:
        return _zero_power(exponent, guarded)
    parts = [_magnitude_power(atom, indices, simplest(times * exponent), guarded) for atom, indices, times in found]
    for prime, times in primes(number):
        whole, part = divmod(times * exponent, 1)
        workspace().spend(abs(whole))
        parts.append(factor(*of_base(Root, prime_atom(prime), ()), simplest(part)) * Fraction(prime) ** whole)
    return product(sorted(parts, key=len))


def prime_atom(prime: int) -> Sum:
    return sum_atom(constant(prime))[1]


def _zero_power(exponent: Rational, guarded: bool) -> Poly:
    if exponent < 0 and not guarded:
        raise Unprovable("a division by zero")
    return Poly()


def _whole_power(base: Atom, indices: Indices, exponent: Rational, guarded: bool) -> Poly:
    if isinstance(base, Root):
        return _magnitude_power(base, indices, exponent, guarded)
    if exponent >= 0 or base.idempotent:
        return factor(base, indices, exponent) if exponent else constant(1)
    if isinstance(base, Pseudo):
        return factor(*base.inner(indices), -exponent)
    if isinstance(base, Sum) and (number := base.body.number()):
        return constant(Fraction(number) ** int(exponent))
    if split := safe_cases(base, indices):
        return by_cases(split, lambda value: power(value, exponent, guarded=True))
    if guarded and base.signs() & ZERO:
        return factor(*of_base(Pseudo, base, indices), -exponent)
    return factor(base, indices, exponent)


def _magnitude_power(base: Atom, indices: Indices, exponent: Rational, guarded: bool) -> Poly:
    if base.idempotent or isinstance(base, Positive):
        return factor(base, indices, exponent)
    if isinstance(base, Root):
        return _magnitude_power(*base.inner(indices), exponent, guarded)
    if isinstance(base, Pseudo):
        return _magnitude_power(*base.inner(indices), -exponent, guarded=True)
    if split := safe_cases(base, indices):
        return by_cases(split, lambda value: magnitude(value, exponent, guarded=True))
    whole = floor(exponent)
    result = _whole_power(base, indices, whole, guarded) * (_orientation(base, indices) if whole % 2 else 1)
    return result * factor(*of_base(Root, base, indices), exponent - whole) if exponent != whole else result


# Signs


def indicator(poly: Poly, wanted: int) -> Poly:
    """1 where the polynomial has one of the wanted signs, and 0 elsewhere."""
    possible = signs(poly)
    if possible & wanted in (0, possible):
        return constant(int(bool(possible & wanted)))
    s = sign(poly)
    where = {POSITIVE: (s * s + s) * Fraction(1, 2), NEGATIVE: (s * s - s) * Fraction(1, 2), ZERO: 1 - s * s}
    return total(value for one, value in where.items() if one & wanted) * 1


def sign(poly: Poly) -> Poly:
    number, found = bases(poly)
    result = constant((number > 0) - (number < 0))
    for atom, indices, exponent in found:
        s = _base_sign(atom, indices)
        result *= s * s if exponent % 2 == 0 else s
    return result


def null(base: Atom, indices: Indices) -> Poly:
    return factor(*of_base(Null, base, indices)) if base.signs() & ZERO else Poly()


def _base_sign(base: Atom, indices: Indices) -> Poly:
    possible = base.signs()
    if possible in (POSITIVE, NEGATIVE):
        return constant(1 if possible == POSITIVE else -1)
    if base.idempotent:
        return factor(base, indices)
    if isinstance(base, Root | Pseudo):
        s = _base_sign(*base.inner(indices))
        return s * s if isinstance(base, Root) else s
    if isinstance(base, Sum) and (split := cases(factor(base, indices))):
        return by_cases(split, sign)
    zero = null(base, indices)
    if possible | ZERO != ANY_SIGN:
        return (1 - zero) * (1 if possible & POSITIVE else -1)
    return factor(*of_base(Step, base, indices)) * 2 + zero - 1


def _orientation(base: Atom, indices: Indices) -> Poly:
    """The sign of the base, where that is not zero."""
    possible = base.signs()
    if possible | ZERO != ANY_SIGN:
        return constant(1 if possible & POSITIVE else -1)
    return _base_sign(base, indices) - null(base, indices)
