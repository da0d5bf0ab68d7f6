"""The largest of a polynomial's values, as some of its indices run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import reduce

from derive.check.prover.trusted.algebra.calculation import reduced
from derive.check.prover.trusted.algebra.definedness import conditions_of
from derive.check.prover.trusted.algebra.monomials import (
    AXIS,
    NEGATIVE,
    NONNEGATIVE,
    POSITIVE,
    ZERO,
    Factor,
    Index,
    Indices,
    Rational,
    fresh,
    numbered,
    pairing,
    sizes_of,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, factor, product
from derive.check.prover.trusted.algebra.selections import rearranged
from derive.check.prover.trusted.algebra.sign_analysis import signs
from derive.check.prover.trusted.algebra.workspace import workspace
from derive.check.prover.trusted.atoms.bases import bases
from derive.check.prover.trusted.atoms.compound import Compound, Differential, closure
from derive.check.prover.trusted.atoms.indicators import indicator
from derive.check.prover.trusted.atoms.known_signs import learn
from derive.check.prover.trusted.atoms.leaves import Declared
from derive.check.prover.trusted.atoms.roots import power


class Maximum(Compound):
    def __init__(self, params: Indices, body: Poly, over: Indices) -> None:
        super().__init__(params, body)
        self.over = over

    def signs(self) -> int:
        return self.possible_signs & signs(self.body)

    def is_attained(self) -> Poly:
        """1 at the values of `over` at which the body is largest."""
        return indicator(factor(self) - self.body, ZERO)

    def remade(self, body: Poly, exponent: Rational) -> Poly:
        return power(maximum(body, self.over), exponent)

    def derivative(self, d: Differential) -> Poly:
        """The mean change of the largest entries. Where the maximum has a derivative, they all change alike."""
        count = self.is_attained().summed(self.over)
        return self.is_attained().times(d(self.body), self.over) * power(count, -1)

    def seams(self) -> list[Poly]:
        return [Poly()]  # No one polynomial says where the largest entries tie, so it may be anywhere.

    def has_few_ties(self, is_generic: Callable[[Poly, Indices], bool]) -> bool:
        """Whether two entries differ almost everywhere."""
        if len(self.over) > 1:
            return _is_an_input_array(self.body, self.over)
        others = fresh(sizes_of(self.over))
        return is_generic(self.body - self.body.renamed(pairing(self.over, others)), self.over + others)


def _is_an_input_array(poly: Poly, indices: Indices) -> bool:
    match list(poly):
        case [[(Declared(symbol=symbol), places, _)]]:
            return not symbol.structure and not symbol.classes and sorted(places) == sorted(indices)
    return False


def maximum(poly: Poly, over: Collection[Index]) -> Poly:
    """max(a + c x) is a + c max(x), if a and c are the same all along and c is not negative."""
    poly = reduced(poly)
    varying = Poly({term: c for term, c in poly.items() if any(_mentions(f, over) for f in term)})
    if not varying:
        return poly
    for i in over:
        if parts := rearranged(poly, i):
            others = [j for j in over if j is not i]
            return reduce(_larger, (maximum(part.value, [*others, *part.summed]) for part in parts))
    number, powers = bases(varying)
    scales = [f for f in powers if not _mentions(f, over) and not f[0].signs() & NEGATIVE]
    if scales:
        rest = product(factor(*f) for f in powers if f not in scales) * number
        return poly - varying + product(factor(*f) for f in scales) * maximum(rest, over)
    return poly - varying + _maximum_atom(varying, [i for i in varying.free() if i in over])


def _larger(a: Poly, b: Poly) -> Poly:
    return a + indicator(b - a, POSITIVE) * (b - a)


def _mentions(part: Factor, over: Collection[Index]) -> bool:
    _, indices, _ = part
    return any(i in over for i in indices)


def _maximum_atom(poly: Poly, running: Sequence[Index]) -> Poly:
    running = sorted(running, key=lambda i: repr(i.size))
    outer = [i for i in poly.free() if i not in running]
    over, apart = numbered(AXIS, sizes_of(running)), fresh(sizes_of(outer))  # one of the others may be in `over`
    orders = [order for order in dict.fromkeys([over, over[::-1]]) if sizes_of(order) == sizes_of(over)]
    form = closure(poly.renamed(pairing([*running, *outer], over + apart)), orders)
    body = form.body if form.scale > 0 else -form.body

    def made() -> Maximum:
        atom = Maximum(form.params[len(over) :], body, over)
        if not conditions_of(body):
            learn(factor(atom) - body, NONNEGATIVE)
            learn(atom.is_attained().summed(over), POSITIVE)
        return atom

    atom = workspace().once((Maximum, over, body.frozen()), made)
    arguments = tuple(outer[apart.index(i)] for i in form.arguments[len(over) :])
    return factor(atom, arguments) * max(form.scale, -form.scale)
