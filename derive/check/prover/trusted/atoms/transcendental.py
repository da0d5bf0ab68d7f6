"""Exponentials, logarithms, products over an index, and the powers that are made of them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from derive.check.prover.trusted.algebra.calculation import reduced
from derive.check.prover.trusted.algebra.factoring import primes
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
    Rational,
    Term,
    bound_in,
    fresh,
    index,
    pairing,
    simplest,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, constant, extent, factor, literals, product, total
from derive.check.prover.trusted.algebra.selections import rearranged
from derive.check.prover.trusted.algebra.sign_analysis import signs
from derive.check.prover.trusted.algebra.workspace import is_small, workspace
from derive.check.prover.trusted.algebra.zero import Zero, axiom
from derive.check.prover.trusted.atoms.bases import bases, by_cases, cases, prime_atom, safe_cases
from derive.check.prover.trusted.atoms.compound import Compound, Differential, closure
from derive.check.prover.trusted.atoms.indicators import OfBase, indicator, null, of_base
from derive.check.prover.trusted.atoms.known_signs import take_as_nonzero
from derive.check.prover.trusted.atoms.roots import Positive, Pseudo, Root, magnitude, power
from derive.check.prover.trusted.atoms.smooth_functions import COS, applied, pi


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
        """Where u >= 1, log(u) has the sign of u - 1."""
        excess = signs(self.body - 1)
        return self.possible_signs & (ANY_SIGN if excess & NEGATIVE else excess)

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
            base = atom.inner(indices)  # exp(c log|u|) = |u|^c
            if isinstance(atom, GuardedLog):
                return magnitude(factor(*base), coefficient, guarded=True) + null(*base)
            return magnitude(factor(*base), coefficient)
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
    """Base by base. For a positive one, the product of u[i] is exp(Σ log u[i])."""
    if is_small(i.size) and (workspace().explicit or i not in poly.free()):
        return product(poly.renamed({i: value}) for value in literals(i.size))
    if parts := rearranged(poly, i):
        return product(reduce(product_over, part.summed, part.value) for part in parts)
    number, found = bases(poly)
    if not number:
        return Poly()
    result = exp(log(constant(number)) * extent(i.size))
    if number < 0:
        result *= _product_atom(constant(-1), i)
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
    over = index(AXIS, 0, i.size)
    apart = fresh(j.size for j in outer)  # one of the others may be `over` itself
    form = closure(poly.renamed({i: over, **pairing(outer, apart)}), [(over,)])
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
    at_zero = indicator(base, ZERO) * indicator(exponent, ZERO)  # 0**0 is 1
    if not is_whole(exponent):
        sign = indicator(base, POSITIVE) + indicator(base, NEGATIVE) * applied(COS, pi() * exponent)
        return sign * exp(exponent * log(base, guarded=True)) + at_zero
    result = constant(1)
    for term, times in exponent.items():
        sizes = [atom.size for atom, _, count in term if isinstance(atom, Extension) for _ in range(int(count))]
        result *= power(size_power(base, sizes), times, guarded=True)
    return result + at_zero


def is_whole(poly: Poly) -> bool:
    """Whether it is made of sizes and whole numbers, with no division."""
    has_whole_coefficients = all(coefficient.denominator == 1 for coefficient in poly.values())
    factors = (f for term in poly for f in term)
    return has_whole_coefficients and all(isinstance(atom, Extension) and exponent > 0 for atom, _, exponent in factors)
