"""Exponentials, logarithms, products over an index, and the other functions of one scalar."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from math import floor

from derive.check.prover.trusted.algebra.calculation import reduced
from derive.check.prover.trusted.algebra.factoring import primes, signs
from derive.check.prover.trusted.algebra.monomials import (
    ANY_SIGN,
    AXIS,
    NEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Atom,
    Extension,
    Extent,
    Index,
    Indices,
    Permutation,
    Rational,
    Term,
    bound_in,
    fresh,
    index,
    permuted,
    simplest,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, constant, extent, factor, literals, product, total
from derive.check.prover.trusted.algebra.workspace import is_small, workspace
from derive.check.prover.trusted.algebra.zero import Zero, axiom
from derive.check.prover.trusted.atoms.bases import bases, by_cases, cases, prime_atom, safe_cases
from derive.check.prover.trusted.atoms.compound import Compound, Differential, closure
from derive.check.prover.trusted.atoms.indicators import OfBase, indicator, null, of_base
from derive.check.prover.trusted.atoms.known_signs import take_as_nonzero
from derive.check.prover.trusted.atoms.roots import Positive, Pseudo, Root, magnitude, power


class Exp(Positive):
    """The exponential of one term."""

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return exp(body * exponent)

    def derivative(self, d: Differential) -> Poly:
        return factor(self) * d(self.body)


class Log(OfBase):
    """The logarithm of the magnitude of a base that is not zero."""

    even = True
    zero_at_zero = has_seam = False

    def may_be_undefined(self) -> bool:
        return bool(self.base.signs() & ZERO)

    def signs(self) -> int:
        beyond_one = signs(self.body - 1)
        return self.possible_signs & (ANY_SIGN if beyond_one & NEGATIVE else beyond_one)

    def is_stale(self) -> bool:
        return False

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return power(log(body), exponent)

    def derivative(self, d: Differential) -> Poly:
        return factor(self.base, self.places, -1) * d(self.body)


class GuardedLog(OfBase):
    """The logarithm of the magnitude of the base, and 0 where that is zero."""

    even = True

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return power(log(body, guarded=True), exponent)

    def derivative(self, d: Differential) -> Poly:
        return power(self.body, -1, guarded=True) * d(self.body)


def exp(poly: Poly) -> Poly:
    return product(_exp_of_term(term, coefficient) for term, coefficient in reduced(poly).items())


def _exp_of_term(term: Term, coefficient: Rational) -> Poly:
    poly = Poly({term: coefficient})
    if split := cases(poly):
        return by_cases(split, exp)
    match term:
        case [(Log() | GuardedLog() as atom, indices, 1)] if not bound_in(term):
            base, guarded = atom.inner(indices), isinstance(atom, GuardedLog)
            return magnitude(factor(*base), coefficient, guarded) + (null(*base) if guarded else 0)
    form = closure(poly)
    made = workspace().once((Exp, form.body.frozen()), lambda: Exp(form.params, form.body))
    made.symmetries = form.symmetries
    return factor(made, form.arguments, simplest(form.scale))


def log(poly: Poly, guarded: bool = False) -> Poly:
    """The logarithm of the magnitude. Where it is `guarded`, that of zero is 0."""
    number, found = bases(poly)
    if not number:
        return power(Poly(), -1, guarded)
    result = total(factor(*of_base(Log, prime_atom(prime), ())) * times for prime, times in primes(number))
    result += total(_log_of_base(atom, indices, guarded) * times for atom, indices, times in found)
    return result * indicator(poly, NONZERO) if guarded else result


def _log_of_base(base: Atom, indices: Indices, guarded: bool) -> Poly:
    at = dict(zip(base.params, indices, strict=False))
    if base.idempotent:
        return Poly()
    if isinstance(base, Exp):
        return base.body.renamed(at)
    if isinstance(base, Root | Pseudo):
        return _log_of_base(*base.inner(indices), guarded) * (1 if isinstance(base, Root) else -1)
    if isinstance(base, Product):
        return log(base.body, guarded).summed([base.over]).renamed(at)
    if split := safe_cases(base, indices):
        return by_cases(split, lambda value: log(value, guarded=True))
    return factor(*of_base(GuardedLog if guarded and base.signs() & ZERO else Log, base, indices))


class Product(Compound):
    """The product, over the index `over`, of a body that is not known to be positive."""

    def __init__(self, params: Indices, body: Poly, over: Index) -> None:
        super().__init__(params, body)
        self.over = over

    def signs(self) -> int:
        each = signs(self.body)
        return self.possible_signs & (each | POSITIVE if each & NEGATIVE else each)

    def is_stale(self) -> bool:
        return signs(self.body) == POSITIVE

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return power(product_over(body, self.over), exponent)

    def derivative(self, d: Differential) -> Poly:
        take_as_nonzero(factor(self))
        return factor(self) * power(self.body, -1).times(d(self.body), [self.over])

    def relations(self) -> Iterable[Zero]:
        if self.body.number() == -1:
            yield self.power_of_minus_one_squared()

    @axiom
    def power_of_minus_one_squared(self) -> Poly:
        """((-1)ⁿ)² = 1"""
        return factor(self, exponent=2) - 1


def product_over(poly: Poly, i: Index) -> Poly:
    if is_small(i.size) and (workspace().explicit or i not in poly.free()):
        return product(poly.renamed({i: value}) for value in literals(i.size))
    number, found = bases(poly)
    if not number:
        return Poly()
    result = exp(log(constant(number)) * extent(i.size)) * (_product_atom(constant(-1), i) if number < 0 else 1)
    for atom, indices, exponent in found:
        if atom.signs() == POSITIVE:
            result *= exp(_log_of_base(atom, indices, guarded=False).summed([i]) * exponent)
        elif exponent.denominator > 1:
            result *= _product_atom(factor(atom, indices, exponent), i)
        else:
            result *= power(_product_atom(factor(atom, indices), i), exponent)
    return result


def _product_atom(poly: Poly, i: Index) -> Poly:
    outer = [j for j in poly.free() if j is not i]
    apart, over = fresh(j.size for j in outer), index(AXIS, 0, i.size)
    form = closure(poly.renamed({i: over, **dict(zip(outer, apart, strict=True))}), [(over,)])
    body = form.body * form.scale
    atom = workspace().once((Product, over, body.frozen()), lambda: Product(form.params[1:], body, over))
    return factor(atom, tuple(outer[apart.index(j)] for j in form.arguments[1:]))


def size_power(poly: Poly, sizes: Iterable[Extent]) -> Poly:
    """The polynomial to the power of a product of sizes."""
    for i in fresh(sorted(sizes, key=repr)):
        poly = product_over(poly, i)
    return poly


def real_power(base: Poly, exponent: Poly) -> Poly:
    """A power whose exponent is not a number. A negative base has a whole exponent t, and so the sign cos(πt)."""
    if signs(base) == POSITIVE:
        return exp(exponent * log(base))
    at_zero = indicator(base, ZERO) * indicator(exponent, ZERO)
    if not is_whole(exponent):
        turn = indicator(base, POSITIVE) + indicator(base, NEGATIVE) * applied(COS, pi() * exponent)
        return turn * exp(exponent * log(base, guarded=True)) + at_zero
    result = constant(1)
    for term, times in exponent.items():
        sizes = [atom.size for atom, _, count in term if isinstance(atom, Extension) for _ in range(int(count))]
        result *= power(size_power(base, sizes), times, guarded=True)
    return result + at_zero


def is_whole(poly: Poly) -> bool:
    """Whether it is made of sizes and whole numbers, with no division."""
    return all(c.denominator == 1 and all(isinstance(a, Extension) and n > 0 for a, _, n in t) for t, c in poly.items())


@dataclass(frozen=True)
class Smooth:
    """A function that is smooth everywhere. `parity` is 1 if it is even and -1 if it is odd."""

    name: str
    slope: Callable[[Poly], Poly]
    parity: int = 0
    at_zero: Rational | None = None


class Applied(Compound):
    def __init__(self, params: Indices, body: Poly, function: Smooth, mirrors: tuple[Permutation, ...]) -> None:
        super().__init__(params, body)
        self.function, self.mirrors = function, mirrors

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return power(applied(self.function, body), exponent)

    def derivative(self, d: Differential) -> Poly:
        return self.function.slope(self.body) * d(self.body)

    def relations(self) -> Iterable[Zero]:
        if self.function.parity < 0:
            yield from map(self.function_is_odd, self.mirrors)
        if self.function is SIN:
            yield self.pythagoras()

    @axiom
    def function_is_odd(self, mirror: Permutation) -> Poly:
        """f(-u) = -f(u)"""
        return factor(self) + factor(self, permuted(self.params, mirror))

    @axiom
    def pythagoras(self) -> Poly:
        """sin(u)² + cos(u)² = 1"""
        return factor(self, exponent=2) + power(applied(COS, self.body), 2) - 1


SIN: Smooth = Smooth("sin", lambda x: applied(COS, x), parity=-1, at_zero=0)
COS: Smooth = Smooth("cos", lambda x: -applied(SIN, x), parity=1, at_zero=1)


def pi() -> Poly:
    atom = workspace().once(pi, lambda: Atom(()))
    atom.possible_signs = POSITIVE
    return factor(atom)


def applied(function: Smooth, poly: Poly) -> Poly:
    poly = reduced(poly)
    if split := cases(poly):
        return by_cases(split, lambda value: applied(function, value))
    if function in (SIN, COS) and (quarters := floor(2 * poly.get(next(iter(pi())), 0))):
        rest = poly - pi() * Fraction(quarters, 2)
        quarters += function is COS
        return applied(COS if quarters % 2 else SIN, rest) * (-1 if quarters % 4 > 1 else 1)
    if not poly:
        return _applied_atom(function, (), poly, (), ()) if function.at_zero is None else constant(function.at_zero)
    form = closure(poly)
    body = form.body * (max(form.scale, -form.scale) if function.parity else form.scale)
    if function is SIN:
        _applied_atom(COS, form.params, body, form.symmetries, form.mirrors)  # so that the sine ranks higher
    value = _applied_atom(function, form.params, body, form.symmetries, form.mirrors)
    return value.renamed(dict(zip(form.params, form.arguments, strict=True))) * (
        -1 if function.parity < 0 and form.scale < 0 else 1
    )


def _applied_atom(
    function: Smooth, params: Indices, body: Poly, symmetries: tuple[Permutation, ...], mirrors: tuple[Permutation, ...]
) -> Poly:
    atom = workspace().once((function.name, body.frozen()), lambda: Applied(params, body, function, mirrors))
    atom.symmetries = symmetries + (mirrors if function.parity > 0 else ())
    return factor(atom)
