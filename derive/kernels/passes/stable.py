"""Stable forms: no logarithm of, and no division by, a value that has already overflowed or rounded to zero."""

from __future__ import annotations

from fractions import Fraction

from derive.core import functions as fn
from derive.core.expr import Function
from derive.kernels import terms as t
from derive.kernels.graph import Op, Term, make, own_axes
from derive.kernels.program import Program

log_normcdf = Function("log_normcdf", latex="", numpy="scipy.special.log_ndtr(#0)")
expm1 = Function("expm1", latex="", numpy="np.expm1(#0)")

_DEPTH = 6  # how far to look inside a logarithm


def stabilise(program: Program) -> Program:
    return program.rewritten(_stable)


def _stable(term: Term) -> Term | None:
    if (inner := t.argument_of(fn.log, term)) is not None:
        return _logarithm(inner) or _log_of_one_plus(inner)
    if (inner := t.argument_of(fn.log1p, term)) is not None:
        return _logarithm(t.add([t.number(1), inner]))
    if term.op is Op.ADD:
        return _cross_entropy(term) or _normal(term) or _exp_less_one(term)
    if term.op is Op.PRODUCT and not term.node.bound:
        return _quotient(term)
    return None


def _besides(constant: int, term: Term) -> Term | None:
    """The u of constant + u."""
    operands = term.operands if term.op is Op.ADD else []
    rest = [operand for operand in operands if t.value_of(operand) != constant]
    return rest[0] if len(operands) == 2 and len(rest) == 1 else None


def _log_of_one_plus(term: Term) -> Term | None:
    return (rest := _besides(1, term)) and t.apply(fn.log1p, rest)


def _exp_less_one(term: Term) -> Term | None:
    for sign in (1, -1):
        if (rest := _besides(-sign, term)) and (u := t.argument_of(fn.exp, t.scaled(sign, rest))):
            return t.scaled(sign, t.apply(expm1, u))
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


def _logarithm(term: Term, depth: int = _DEPTH) -> Term | None:
    """The logarithm of a term that is known to be positive, if there is a better way to it than through the term."""
    if not depth:
        return None
    operands, bound = term.open()
    match term.op, term.detail:
        case Op.APPLY, fn.exp:
            return operands[0]
        case Op.APPLY, fn.sigmoid:
            return t.scaled(-1, t.apply(fn.softplus, t.scaled(-1, operands[0])))
        case Op.APPLY, fn.normcdf:
            return t.apply(log_normcdf, operands[0])
        case Op.APPLY, fn.cosh:
            return t.add([t.apply(fn.softplus, t.scaled(2, operands[0])), t.scaled(-1, operands[0]), _log_of(2, -1)])
        case Op.APPLY, fn.abs_ if operands[0].detail == "det":
            (matrix,), axes = operands[0].open()
            return t.of_matrix("logdet", matrix, axes)
        case Op.MATRIX, "det" if depth == _DEPTH:
            return t.of_matrix("log_of_det", operands[0], bound)
        case Op.ALONG, "softmax":
            return make(Op.ALONG, "log_softmax", operands, bound, own_axes(term))
        case Op.TAKE, _:
            return (whole := _logarithm(operands[0], depth - 1)) and t.take(whole, bound[0], operands[1])
        case Op.POWER, _:
            # A root is defined only where its base is positive, so it hides no sign.
            is_root = t.base_and_exponent(term)[1].denominator > 1
            inner = _logarithm(operands[0], _DEPTH if is_root and operands[0].detail == "det" else depth - 1)
            return inner and t.product([operands[1], inner])
        case Op.ADD, _:
            return _log_of_sum(term, depth - 1)
        case Op.PRODUCT, _:
            return _log_of_product(operands, bound, depth - 1)
    return None


def _log_of(value: int, sign: int) -> Term:
    return t.scaled(sign, t.apply(fn.log, t.number(value)))


def _log_of_sum(term: Term, depth: int) -> Term | None:
    if rest := _besides(1, term):
        factors = t.factors_of(t.scaled(-1, rest))
        rest = t.product(part for factor in factors for part in t.factors_of(factor))
        if rest.op is Op.APPLY and rest.detail in (fn.sigmoid, fn.normcdf):
            return _logarithm(t.apply(rest.detail, t.scaled(-1, rest.operands[0])))
    operands = term.operands
    found = [_logarithm(operand, depth) for operand in operands]
    logs = [log or _log_of_positive(operand) for log, operand in zip(found, operands, strict=True)]
    if not any(found) or not all(logs):
        return None
    total, *others = filter(None, logs)
    for other in others:
        total = t.apply(_logaddexp, total, other)
    return total


_logaddexp = Function("logaddexp", latex="", numpy="np.logaddexp(#0, #1)", arity=2)


def _log_of_positive(term: Term) -> Term | None:
    return t.apply(fn.log, term) if _is_positive(term) else None


def _is_positive(term: Term, depth: int = _DEPTH) -> bool:
    match term.op:
        case Op.NUMBER:
            return bool(term.detail > 0)
        case Op.INPUT:
            return "positive" in term.detail.properties and not term.detail.properties & {"lower", "upper", "diagonal"}
        case Op.POWER if t.base_and_exponent(term)[1].denominator > 1:
            return True
        case Op.POWER | Op.PRODUCT | Op.ADD if depth:
            return all(_is_positive(x, depth - 1) for x in term.operands[: 1 if term.op is Op.POWER else None])
    return term.op in (Op.SIZE, Op.ONES) or term.detail is fn.pi


def _log_of_product(factors: list[Term], bound: tuple, depth: int) -> Term | None:  # type: ignore[type-arg]
    logs = [_logarithm(factor, depth) for factor in factors]
    rest = [factor for factor, log in zip(factors, logs, strict=True) if not log]
    if len(rest) == 1 and rest[0].detail == "det" and not bound and len(factors) > 1:
        return t.add([*filter(None, logs), *filter(None, [_logarithm(rest[0])])])
    dets = [factor for factor in rest if factor.detail == "det"]
    if len(dets) == 1 and not bound and all(factor in dets or _is_positive(factor) for factor in rest):
        logs, rest = [*logs, _logarithm(dets[0])], [factor for factor in rest if factor not in dets]
    # Under a sum, a factor of unknown sign cannot go into the exponent.
    if not any(logs) or (bound and not all(map(_is_positive, rest))):
        return None
    total = t.add([*filter(None, logs), *([t.apply(fn.log, t.product(rest))] if rest else [])])
    for axis in bound:
        total = t.along("logsumexp", total, axis)
    return total


def _flat_factors(term: Term, sign: int = 1, depth: int = _DEPTH) -> list[Term]:
    """The factors of a product and of the products in it, those below the line too."""
    base, times = t.base_and_exponent(term)
    if abs(times) != 1 or not depth or len(factors := t.factors_of(base)) == 1:
        return [t.power(term, sign)]
    return [part for factor in factors for part in _flat_factors(factor, sign * int(times), depth - 1)]


def _quotient(term: Term) -> Term | None:
    """Where factors that underflow stand both above and below the line, they meet as logarithms."""
    factors = _flat_factors(term)
    if not any(t.base_and_exponent(factor)[1] < 0 and _logarithm(factor) for factor in factors):
        return None
    logs = {k: log for k, factor in enumerate(factors) if (log := _logarithm(factor, _DEPTH - 1))}
    if not any(t.base_and_exponent(factors[k])[1] > 0 for k in logs):
        return None
    return t.product([t.apply(fn.exp, t.add(logs.values())), *(f for k, f in enumerate(factors) if k not in logs)])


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
    scale, rest = t.scale_and_rest(t.product(_flat_factors(term)))
    factors = t.factors_of(rest)
    for k, factor in enumerate(factors):
        if u := t.argument_of(fn.softplus, factor):
            return scale, t.product(factors[:k] + factors[k + 1 :]), u
    return None
