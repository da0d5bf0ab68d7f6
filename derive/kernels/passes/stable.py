"""Stable forms: no logarithm of, and no division by, a value that has already overflowed or rounded to zero."""

from __future__ import annotations

from fractions import Fraction

from derive.core import functions as fn
from derive.core.expr import Function
from derive.kernels import terms as t
from derive.kernels.graph import Axes, Op, Term, make, own_axes
from derive.kernels.program import Program

log_normcdf = Function("log_normcdf", latex="", numpy="scipy.special.log_ndtr(#0)")
_expm1 = Function("expm1", latex="", numpy="np.expm1(#0)")
logaddexp = Function("logaddexp", latex="", numpy="np.logaddexp(#0, #1)", arity=2)

_DEPTH = 5  # how far to look into an expression
_PROBABILITIES = (fn.sigmoid, fn.normcdf)  # 1 - f(u) is f(-u)


def stabilise(program: Program) -> Program:
    return program.rewritten(_stable)


def _stable(term: Term) -> Term | None:
    if inner := t.argument_of(fn.log, term):
        return _given_logarithm(inner) or ((rest := _besides(1, inner)) and t.apply(fn.log1p, rest))
    if inner := t.argument_of(fn.log1p, term):
        return _given_logarithm(t.add([t.number(1), inner]))
    if term.op is Op.ADD:
        return _cross_entropy(term) or _normal(term) or _exp_less_one(term)
    if term.op is Op.PRODUCT:
        return _quotient(*term.open())
    return None


def _besides(constant: int, term: Term) -> Term | None:
    """The u of constant + u."""
    operands = term.operands if term.op is Op.ADD else []
    rest = [operand for operand in operands if t.value_of(operand) != constant]
    return rest[0] if len(operands) == 2 and len(rest) == 1 else None


def _flat_factors(term: Term, sign: int = 1, depth: int = _DEPTH) -> list[Term]:
    """The factors of a product and of the products in it, those below the line too."""
    base, times = t.base_and_exponent(term)
    if abs(times) != 1 or not depth or len(factors := t.factors_of(base)) == 1:
        return [t.power(term, sign)]
    return [part for factor in factors for part in _flat_factors(factor, sign * int(times), depth - 1)]


def _flat(term: Term) -> Term:
    return t.product(_flat_factors(term))


# Logarithms


def _given_logarithm(term: Term, depth: int = _DEPTH) -> Term | None:
    """A better log(term) where the author takes it, and so vouches that the whole term is positive."""
    if term.op is Op.MATRIX and term.detail == "det":
        (matrix,), axes = term.open()
        return t.of_matrix("log_of_det", matrix, axes)
    if found := _logarithm(term):
        return found
    base, times = t.base_and_exponent(term)
    if times != 1 and depth:
        inner = _given_logarithm(t.apply(fn.abs_, base) if times % 2 == 0 else base, depth - 1)
        return inner and t.scaled(times, inner)
    factors = t.factors_of(_flat(term))
    logs = [_logarithm(factor) or _log_of_positive(factor) for factor in factors]
    rest = t.product(factor for factor, log in zip(factors, logs, strict=True) if not log)
    if len(factors) == 1 or not any(logs) or not depth:
        return None
    better = _given_logarithm(rest, depth - 1)
    if not better and not any(map(_logarithm, factors)):
        return None
    return t.add([*filter(None, logs), better or t.apply(fn.log, rest)])


def _logarithm(term: Term, depth: int = _DEPTH) -> Term | None:
    """The logarithm of a term that is never negative, if there is a better way to it than through the term."""
    if not depth:
        return None
    term = _flat(term)
    operands, bound = term.open()
    match term.op, term.detail:
        case Op.APPLY, fn.exp:
            return operands[0]
        case Op.APPLY, fn.sigmoid:
            return t.scaled(-1, t.apply(fn.softplus, t.scaled(-1, operands[0])))
        case Op.APPLY, fn.normcdf:
            return t.apply(log_normcdf, operands[0])
        case Op.APPLY, fn.cosh:
            twice = t.apply(logaddexp, operands[0], t.scaled(-1, operands[0]))
            return t.subtract(twice, t.apply(fn.log, t.number(2)))
        case Op.APPLY, fn.abs_ if operands[0].detail == "det":
            (matrix,), axes = operands[0].open()
            return t.of_matrix("logdet", matrix, axes)
        case Op.ALONG, "softmax":
            return make(Op.ALONG, "log_softmax", operands, bound, own_axes(term))
        case Op.TAKE, _:
            return (whole := _logarithm(operands[0], depth - 1)) and t.take(whole, bound[0], operands[1])
        case Op.POWER, _:
            return (inner := _logarithm(operands[0], depth - 1)) and t.product([operands[1], inner])
        case Op.ADD, _:
            return _log_of_sum(term, depth - 1)
        case Op.PRODUCT, _:
            return _log_of_product(operands, bound, depth - 1)
    return None


def _logarithms(terms: list[Term], depth: int) -> list[Term]:
    """The logarithms of them all, if all have one and one at least gains by it."""
    found = [_logarithm(term, depth) for term in terms]
    logs = [log for own, term in zip(found, terms, strict=True) if (log := own or _log_of_positive(term))]
    return logs if any(found) and len(logs) == len(terms) else []


def _log_of_sum(term: Term, depth: int) -> Term | None:
    if (rest := _besides(1, term)) and (taken := _flat(t.scaled(-1, rest))).detail in _PROBABILITIES:
        return _logarithm(t.apply(taken.detail, t.scaled(-1, taken.operands[0])))
    total, *others = _logarithms(term.operands, depth) or [None]  # type: ignore[list-item]
    for other in others:
        total = t.apply(logaddexp, *sorted([total, other], key=lambda log: -len(log.axes)))
    return total


def _log_of_product(factors: list[Term], bound: Axes, depth: int) -> Term | None:
    if not (logs := _logarithms(factors, depth)):
        return None
    total = t.add(logs)
    for axis in bound:
        total = t.along("logsumexp", total, axis)
    return total


def _log_of_positive(term: Term) -> Term | None:
    return t.apply(fn.log, term) if t.is_positive(term) else None


# Other forms


def _quotient(operands: list[Term], over: Axes) -> Term | None:
    """Where factors that underflow stand both above and below the line, they meet as logarithms."""
    factors = [part for operand in operands for part in _flat_factors(operand)]
    below = [t.base_and_exponent(factor)[1] < 0 for factor in factors]
    if not any(is_below and _logarithm(factor) for factor, is_below in zip(factors, below, strict=True)):
        return None
    for identity in [factor for factor in factors if t.is_identity(factor)]:  # what a diag joins stands on one axis
        factors = [x if t.is_identity(x) else x.renamed({identity.axes[1]: identity.axes[0]}) for x in factors]
    logs = {k: log for k, factor in enumerate(factors) if (log := _logarithm(factor))}
    if all(below[k] for k in logs):
        for k, factor in enumerate(factors):
            if factor.op is Op.ADD and all(_logarithm(t.scale_and_rest(part)[1]) for part in factor.operands):
                parts = [[part, *factors[:k], *factors[k + 1 :]] for part in factor.operands]
                return t.add(_quotient(part, over) or t.product(part, over) for part in parts)
        return None
    exponent = _cancelled(list(logs.values()))
    if over and len(exponent.axes) > max(len(factor.axes) for factor in factors):
        return None  # they would meet in an array larger than any of them
    ratio = t.number(1) if t.value_of(exponent) == 0 else t.apply(fn.exp, exponent)
    return t.product([ratio, *(factor for k, factor in enumerate(factors) if k not in logs)], over)


def _cancelled(terms: list[Term]) -> Term:
    """The sum, with like terms collected."""
    scales: dict[Term, Fraction] = {}
    for scale, rest in map(t.scale_and_rest, map(_flat, terms)):
        scales[rest] = scales.get(rest, 0) + scale
    return t.add(t.scaled(scale, rest) for rest, scale in scales.items() if scale)


def _exp_less_one(term: Term) -> Term | None:
    for sign in (1, -1):
        if (rest := _besides(-sign, term)) and (u := t.argument_of(fn.exp, t.scaled(sign, rest))):
            return t.scaled(sign, t.apply(_expm1, u))
    return None


def _normal(term: Term) -> Term | None:
    """1 + erf(u) is 2 normcdf(√2 u), which keeps its digits in the lower tail."""
    if rest := _besides(1, term):
        sign, rest = t.scale_and_rest(rest)
        if abs(sign) == 1 and (u := t.argument_of(fn.erf, rest)):
            root, factors = t.power(t.number(2), Fraction(1, 2)), t.factors_of(u)
            kept = [factor for factor in factors if factor != t.power(root, -1)]
            z = t.product(kept if len(kept) == len(factors) - 1 else [root, u])
            return t.scaled(2, t.apply(fn.normcdf, t.scaled(sign, z)))
    return None


def _cross_entropy(term: Term) -> Term | None:
    """a softplus(-z) + (1 - a) softplus(z) is softplus(z) - a z, with one exponential in place of two."""
    parts = [_weighted_softplus(operand) for operand in term.operands]
    if len(parts) != 2 or not parts[0] or not parts[1]:
        return None
    for (scale, weight, minus_z), (other_scale, complement, z) in (parts[0], parts[1]), (parts[1], parts[0]):
        if scale == other_scale and minus_z == t.scaled(-1, z) and _besides(1, complement) == t.scaled(-1, weight):
            return t.scaled(scale, t.subtract(t.apply(fn.softplus, z), t.product([weight, z])))
    return None


def _weighted_softplus(term: Term) -> tuple[Fraction, Term, Term] | None:
    """The c, a and u of c a softplus(u), c being a number."""
    scale, rest = t.scale_and_rest(_flat(term))
    factors = t.factors_of(rest)
    for k, factor in enumerate(factors):
        if u := t.argument_of(fn.softplus, factor):
            return scale, t.product(factors[:k] + factors[k + 1 :]), u
    return None
