"""Which values are made of exponentials, and whether those stand above or below the line."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from derive import ops
from derive.program import masks
from derive.program import term_algebra as t
from derive.program.dataflow import Kind, Node, Term

# The operations between an exponential and a value that is still seen as made of it. A probability is let go first.
_DEEPEST, _DEEPEST_PROBABILITY = 22, 12


class Degree(NamedTuple):
    """The factors above the line, less those below. Probabilities can only underflow, and so count second."""

    exponentials: Fraction = Fraction(0)
    probabilities: Fraction = Fraction(0)

    @property
    def is_bounded(self) -> bool:
        return self.exponentials == 0 and self.probabilities > 0


LEVEL = Degree()
_EXPONENTIAL, _PROBABILITY = Degree(exponentials=Fraction(1)), Degree(probabilities=Fraction(1))


class Growth(NamedTuple):
    degree: Degree
    depth: int = 0


def growth_of(term: Term, known: Mapping[Node, Growth]) -> Growth | None:
    """None for a term that is not made of exponentials. Its operands are `known`, if they are."""
    if term.detail is ops.exp and any(map(_is_normaliser, term.operands[0].operands)):
        return Growth(_PROBABILITY)
    if term.detail in (ops.exp, ops.cosh, ops.sinh, ops.expm1) or is_power_of_constant(term):
        return Growth(_EXPONENTIAL)
    if term.detail in (ops.sigmoid, ops.normcdf, "softmax") or complemented(term):
        return Growth(_PROBABILITY)
    operands = _carriers(term)
    found = [known[operand.node] for operand in operands if operand.node in known]
    if not found:
        return None
    degree = _degree(term, [growth.degree for growth in found])
    others = [operand for operand in operands if operand.node not in known]
    if term.kind is Kind.ADD and others and degree > LEVEL:
        is_difference = any(t.scale_and_rest(other)[0] < 0 for other in others)
        if degree.is_bounded or is_difference:
            return None  # as in `sigmoid(z) + y` and `exp(z) - y`
    depth = 1 + max(growth.depth for growth in found)
    return Growth(degree, depth) if depth <= (_DEEPEST_PROBABILITY if degree.is_bounded else _DEEPEST) else None


def is_power_of_constant(term: Term) -> bool:
    """Whether the term is like 2**z."""
    if term.kind is not Kind.POWER:
        return False
    base, exponent = term.operands
    return t.is_constant(base.node) and t.is_positive(base) and not t.is_constant(exponent.node)


def complemented(term: Term) -> Term | None:
    """1 - f(u) as f(-u), for the distribution functions of which that holds."""
    rest = t.besides(1, term)
    probability = rest and t.scaled(-1, rest)
    if probability and probability.detail in (ops.sigmoid, ops.normcdf):
        return t.apply(probability.detail, t.scaled(-1, probability.operands[0]))
    return None


def _is_normaliser(term: Term) -> bool:
    """Whether the term is minus the logarithm of a sum, as in exp(z - logsumexp(z))."""
    scale, rest = t.scale_and_rest(term)
    return scale < 0 and _is_log_of_sum(rest)


def _is_log_of_sum(term: Term, depth: int = 2) -> bool:
    if total := t.argument_of(ops.log, term):
        return bool(total.node.bound)
    if (
        depth and term.kind in (Kind.ADD, Kind.PRODUCT) and not term.node.bound
    ):  # a multiple, or one with its peak added
        return any(_is_log_of_sum(operand, depth - 1) for operand in term.operands)
    return bool(term.detail == "logsumexp")


def _carriers(term: Term) -> list[Term]:
    """The operands whose shifts pass through the operation."""
    if term.kind in (Kind.ADD, Kind.PRODUCT, Kind.JOIN) or term.detail == "cumsum":
        return term.operands
    if term.kind in (Kind.POWER, Kind.TAKE) or (term.kind is Kind.MATRIX and masks.selection_of(term)):
        return term.operands[:1]
    return term.operands[1:] if term.detail is ops.where else []


def _degree(term: Term, operands: list[Degree]) -> Degree:
    """A quotient in which all cancels counts as a probability, as a softmax does."""
    if term.kind is Kind.PRODUCT:
        degree = Degree(*(sum(counts, Fraction(0)) for counts in zip(*operands, strict=True)))
    elif term.kind is Kind.POWER:
        degree = Degree(*(count * t.base_and_exponent(term)[1] for count in operands[0]))
    else:
        degree = min(operands) if min(operands) < LEVEL else max(operands)
    return _PROBABILITY if degree == LEVEL else degree
