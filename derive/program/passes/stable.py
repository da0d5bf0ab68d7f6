"""Stable forms: no logarithm of, and no division by, a value that has already overflowed or rounded to zero."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction

from derive import ops
from derive.program import masks
from derive.program import term_algebra as t
from derive.program.dataflow import Kind, Term, make
from derive.program.passes.exponentials import Exponentials
from derive.program.program import Program

_DEPTH = 5  # how far to look into an expression


def stabilise(program: Program) -> Program:
    exponentials = Exponentials(program)
    return program.rewritten(lambda term: _stable(term, exponentials))


def _stable(term: Term, exponentials: Exponentials) -> Term | None:
    exponentials.see(term)
    if inner := t.argument_of(ops.log, term):
        return _logarithm(inner, exponentials)
    if inner := t.argument_of(ops.log1p, term):
        return _log1p(inner, exponentials)
    if term.kind is Kind.ADD:
        return (
            _cross_entropy(term, exponentials)
            or _normal(term)
            or _exp_less_one(term)
            or _peak_first(term, exponentials)
            or _without_diagonal(term)
        )
    if term.kind is Kind.PRODUCT:
        return exponentials.quotient(term)
    if term.kind is Kind.COMPARE and t.value_of(term.operands[1]) == 0:
        return make(Kind.COMPARE, term.detail, [exponentials.with_same_sign(term.operands[0]), t.number(0)])
    return None


def _flat_factors(term: Term, sign: int = 1, depth: int = _DEPTH) -> list[Term]:
    """The factors of a product and of the products in it, those below the line too."""
    base, times = t.base_and_exponent(term)
    if abs(times) != 1 or not depth or len(factors := t.factors_of(base)) == 1:
        return [t.power(term, sign)]
    return [part for factor in factors for part in _flat_factors(factor, sign * int(times), depth - 1)]


def _flat(term: Term) -> Term:
    return t.product(_flat_factors(term))


# Logarithms


def _logarithm(term: Term, exponentials: Exponentials) -> Term:
    shift, mantissa = exponentials.logarithm(term) or (t.number(0), term)
    if mantissa == term and (rest := t.besides(1, term)):
        return t.apply(ops.log1p, rest)
    return t.add([shift, _log_of_determinant(mantissa) or t.log(mantissa)])


def _log1p(term: Term, exponentials: Exponentials) -> Term | None:
    total = t.add([t.number(1), term])
    exponentials.see(total)
    if not (found := exponentials.logarithm(total)):
        return None
    shift, mantissa = found
    if t.value_of(mantissa) == 1:
        return shift
    is_small = make(Kind.COMPARE, "<", [term, t.number(1)])
    return t.apply(ops.where, is_small, t.apply(ops.log1p, term), t.add([shift, t.log(mantissa)]))


def _log_of_determinant(term: Term, depth: int = _DEPTH) -> Term | None:
    """The logarithm of a product of powers of determinants. The author vouches only that the whole is positive."""
    if term.kind is Kind.MATRIX and term.detail == "det":
        (matrix,), axes = term.open()
        return t.of_matrix("log_of_det", matrix, axes)
    if (size := t.argument_of(ops.abs_, term)) and size.detail == "det":
        (matrix,), axes = size.open()
        return t.of_matrix("logdet", matrix, axes)
    if not depth:
        return None
    base, times = t.base_and_exponent(term)
    if times != 1:
        inner = _log_of_determinant(t.apply(ops.abs_, base) if times % 2 == 0 else base, depth - 1)
        return inner and t.scaled(times, inner)
    factors = _flat_factors(term)
    signed = t.product(factor for factor in factors if not _is_unsigned(factor))
    parts = [*filter(_is_unsigned, factors), signed]
    logs = [_log_of_determinant(part, depth - 1) for part in parts if part != term]
    if not any(logs) or term in parts:
        return None
    return t.add(log or t.log(part) for log, part in zip(logs, parts, strict=True))


def _is_unsigned(term: Term) -> bool:
    base, times = t.base_and_exponent(term)
    if times != 1:
        return times.denominator == 2 or times % 2 == 0 or _is_unsigned(base)
    return t.is_positive(term) or term.detail is ops.abs_


# Other forms


def _peak_first(term: Term, exponentials: Exponentials) -> Term | None:
    """z - (peak + log(mantissa)) is (z - peak) - log(mantissa), in which a large z rounds nothing away."""
    operands = term.operands
    for total, other in (operands, operands[::-1]) if len(operands) == 2 else ():
        sign, total = t.scale_and_rest(total)
        if abs(sign) == 1 and total.kind is Kind.ADD and exponentials.is_peak(total.operands[0]):
            peak, *rest = (t.scaled(sign, part) for part in total.operands)
            return t.add([t.add([other, peak]), *rest])
    return None


def _without_diagonal(term: Term) -> Term | None:
    """Row sums less column sums, as in the gradient of f(z[i] - z[j]). The diagonal would only drown the rest."""
    operands = term.operands
    if len(operands) != 2 or len(term.axes) != 1:
        return None
    (scale, rows), (other_scale, columns) = map(t.scale_and_rest, operands)
    if scale != -other_scale or not all(x.kind is Kind.PRODUCT and len(x.node.bound) == 1 for x in (rows, columns)):
        return None
    (row,), (by_row, (column,)), (by_column, (summed,)) = term.axes, rows.open(), columns.open()
    if Counter(by_row) != Counter(factor.renamed({summed: row, row: column}) for factor in by_column):
        return None
    are_different = make(Kind.COMPARE, "!=", [t.positions(row), t.positions(column)])
    matrix = masks.selected(are_different, t.product(by_row))
    column_sums = t.product([matrix], [row]).renamed({column: row})
    return t.scaled(scale, t.subtract(t.product([matrix], [column]), column_sums))


def _exp_less_one(term: Term) -> Term | None:
    for sign in (1, -1):
        if (rest := t.besides(-sign, term)) and (u := t.argument_of(ops.exp, t.scaled(sign, rest))):
            return t.scaled(sign, t.apply(ops.expm1, u))
    return None


def _normal(term: Term) -> Term | None:
    """1 + erf(u) is 2 normcdf(√2 u), which keeps its digits in the lower tail."""
    if rest := t.besides(1, term):
        sign, rest = t.scale_and_rest(rest)
        if abs(sign) == 1 and (u := t.argument_of(ops.erf, rest)):
            root, factors = t.power(t.number(2), Fraction(1, 2)), t.factors_of(u)
            kept = [factor for factor in factors if factor != t.power(root, -1)]
            z = t.product(kept if len(kept) == len(factors) - 1 else [root, u])
            return t.scaled(2, t.apply(ops.normcdf, t.scaled(sign, z)))
    return None


def _cross_entropy(term: Term, exponentials: Exponentials) -> Term | None:
    """a softplus(-z) + (1 - a) softplus(z), with one exponential in place of two."""
    parts = [_weighted_softplus(operand) for operand in term.operands]
    if len(parts) != 2 or not parts[0] or not parts[1]:
        return None
    for (scale, weight, minus_z), (other_scale, complement, z) in (parts[0], parts[1]), (parts[1], parts[0]):
        if scale == other_scale and minus_z == t.scaled(-1, z) and t.besides(1, complement) == t.scaled(-1, weight):
            if any(exponentials.has_seen(t.apply(ops.sigmoid, u)) for u in (z, minus_z)):
                # The logarithm of a sigmoid, as typed, keeps no digits of a loss near 0 either.
                return t.scaled(scale, t.subtract(t.apply(ops.softplus, z), t.product([weight, z])))
            miss = t.subtract(t.real(make(Kind.COMPARE, ">", [z, t.number(0)])), weight)
            tail = t.apply(ops.softplus, t.scaled(-1, t.apply(ops.abs_, z)))
            return t.scaled(scale, t.add([tail, t.product([miss, z])]))
    return None


def _weighted_softplus(term: Term) -> tuple[Fraction, Term, Term] | None:
    """The c, a and u of c a softplus(u), c being a number."""
    scale, rest = t.scale_and_rest(_flat(term))
    factors = t.factors_of(rest)
    for k, factor in enumerate(factors):
        if u := t.argument_of(ops.softplus, factor):
            return scale, t.product(factors[:k] + factors[k + 1 :]), u
    return None
