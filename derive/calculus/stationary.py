"""Stationary points, where the gradient is linear in its parameter: the normal equations and their kin."""

from __future__ import annotations

from collections.abc import Sequence

from derive import ops
from derive.calculus.derivation import Chain, Stationary, Step
from derive.calculus.solver import Solver
from derive.core.domain import conditions
from derive.core.expr import Compare, Expr, Named, Subs, Symbol, eye, zeros
from derive.core.shapes import SCALAR, Shape, is_tensor
from derive.core.sizes import ONE, Size
from derive.core.walk import definitions
from derive.indices import polynomial as poly
from derive.indices.algebra import Algebra
from derive.indices.forms import chain
from derive.indices.polynomial import Polynomial, monomial
from derive.indices.search import shorten
from derive.indices.terms import Factor, slot, slots, spare

_MOST_DEFINITIONS = 12  # between the parameter and the gradient; a longer way has no solution worth printing


def stationary(parameter: Symbol, gradient: Named, solver: Solver, assumptions: Sequence[Compare]) -> Stationary | None:
    if (
        is_tensor(parameter.shape)
        or parameter.structure
        or sum(parameter in d.variables for d in definitions(gradient)) > _MOST_DEFINITIONS
    ):
        return None
    algebra = Algebra(solver.letters)  # it knows no names, so it cannot fold the parameter out of sight
    whole = algebra.lower.terms(gradient.body)
    while (
        more := algebra.substitute(whole, lambda a: algebra.inside(a) if parameter in a.variables else None)
    ) != whole:
        if len(whole := more) > 32:
            return None
    if not (parts := _split(whole, parameter)) or not (system := _one_sided(parts[0], parameter)):
        return None
    (matrix, on_left), right = system, poly.scaled(parts[1], -1)
    common = _common_scalar(matrix)
    size = parameter.shape[0 if on_left else 1]
    a, b = (
        _short(algebra, poly.multiply(p, common), shape)
        for p, shape in ((matrix, (size, size)), (right, parameter.shape))
    )
    if not right or _has_rank_one(matrix, size):
        return None
    scalar = _multiple_of_identity(algebra, a)
    if scalar is not None:
        left, value = scalar * parameter if scalar is not ops.UNIT else parameter, b / scalar
    elif on_left:
        left, value = chain(a, parameter), chain(ops.inv(a), b)
    else:
        left, value = chain(parameter, a), chain(b, ops.inv(a))
    if scalar is not None or (len(algebra.lower.terms(a)) == 1 and not solver.letters.has_tensors):
        value = _short(algebra, algebra.lower.terms(value), value.shape)
    zero = zeros(parameter.shape) if parameter.axes else ops.ZERO
    check = Chain((Step("stationary", Subs(gradient.body, parameter, value), zero, (parameter,)),))
    needs = conditions(value, assumptions=assumptions)
    return Stationary(parameter, (left, b), value, needs, check)


def _has_rank_one(matrix: Polynomial, size: Size) -> bool:
    """Whether it is an outer product, which has no inverse."""
    row, column = slot(0, size), slot(1, size)
    joined = any(len(factor.indices) > 1 for term in matrix for factor in term if {row, column} & {*factor.indices})
    return len(matrix) == 1 and size != ONE and not joined


def _short(algebra: Algebra, polynomial: Polynomial, shape: Shape) -> Expr:
    return shorten(algebra, polynomial, shape)[-1].expr


def _split(gradient: Polynomial, parameter: Symbol) -> tuple[Polynomial, Polynomial] | None:
    """A and c of A·parameter + c, with A over the slots and spare indices; None if the gradient is not of that form."""
    marks = [spare(k, size) for k, size in enumerate(parameter.shape)]
    linear, constant = [], {}
    for term, coefficient in gradient.items():
        match [factor for factor in term if parameter in factor.atom.variables]:
            case []:
                constant[term] = coefficient
            case [Factor(atom, indices, 1) as picked] if atom is parameter:
                own = [mark for mark in marks if mark.size in parameter.axes]
                deltas = [Factor(eye(i.size), (i, j)) for i, j in zip(indices, own, strict=True)]
                linear.append(monomial(*(f for f in term if f is not picked), *deltas, coefficient=coefficient))
            case _:
                return None
    return (poly.add(linear), constant) if poly.add(linear) else None


def _one_sided(operator: Polynomial, parameter: Symbol) -> tuple[Polynomial, bool] | None:
    """The matrix by which the operator multiplies, and whether from the left; None if it acts on both sides."""
    for acting, idle in ((0, 1), (1, 0)):
        size, other = parameter.shape[acting], parameter.shape[idle]
        kept = (slot(idle, other), spare(idle, other))
        identity = Factor(eye(other), kept)
        if other not in parameter.axes or all(identity in term for term in operator):
            rest = poly.add(monomial(*(f for f in t if f != identity), coefficient=c) for t, c in operator.items())
            if kept[0] not in poly.free_indices(rest) and (size in parameter.axes or not parameter.axes):
                ends = (slot(acting, size), spare(acting, size))
                return poly.rename(
                    rest, ends if acting == 0 else ends[::-1], (slot(0, size), slot(1, size))
                ), acting == 0
    return None


def _common_scalar(matrix: Polynomial) -> Polynomial:
    """What to multiply the system by, so that its first term has no sign, number or size in front."""
    term, coefficient = next(iter(matrix.items()))
    sizes = [
        f._replace(power=-f.power)
        for f in term
        if not f.indices and not f.atom.variables and (f.power < 0 or len(matrix) == 1)
    ]
    return monomial(*sizes, coefficient=1 / coefficient)


def _multiple_of_identity(algebra: Algebra, matrix: Expr) -> Expr | None:
    if matrix.shape == SCALAR:
        return matrix
    polynomial, identity = (
        algebra.expand(algebra.lower.terms(matrix)),
        Factor(eye(matrix.shape[0]), slots(matrix.shape)),
    )
    scalar = poly.add(monomial(*(f for f in t if f != identity), coefficient=c) for t, c in polynomial.items())
    return (
        algebra.lift(scalar, SCALAR)
        if all(identity in term for term in polynomial) and not poly.free_indices(scalar)
        else None
    )
