"""Relations that shorten a term: each looks at one factor and its neighbours, and returns the new factors or None.

A bound index that drops out of a term leaves its size as a factor, so a relation that does a sum divides by that size.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import permutations

from derive.core import functions as fn
from derive.core.expr import All, Call, Compare, Entry, Expr, Index, Mul, Number, Symbol, eye
from derive.core.facts import inside, is_definite, is_symmetric
from derive.core.shapes import Size
from derive.indices.terms import Factor, is_bound, is_delta, is_guard, off_diagonal

Factors = list[Factor]
NOTHING = [Factor(fn.ZERO)]
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


def opposite(guard: Expr) -> Compare:
    test = inside(guard)
    if isinstance(test, Compare):
        return Compare(OPPOSITE[test.relation], test.left, test.right)  # type: ignore[arg-type]
    return Compare("==", guard, fn.ZERO)


def pairing(major: Size, minor: Size) -> Expr:
    """The atom whose entry (p, i, k) is 1 where p is position (i, k) of a Kronecker axis."""
    return Symbol("pairing", (major * minor, major, minor), frozenset({"pairing"}))


def is_pairing(atom: Expr) -> bool:
    return isinstance(atom, Symbol) and "pairing" in atom.properties


def _private(index: Index, others: Factors) -> bool:
    return is_bound(index) and all(index not in other.indices for other in others)


def _done(index: Index) -> Factor:
    return Factor(fn.dimension(index.size), (), -1)


def _without(factors: Factors, *gone: Factor) -> Factors:
    return [factor for factor in factors if factor not in gone]


def _delta(factor: Factor, others: Factors) -> Factors | None:
    if not is_delta(factor.atom):
        return None
    i, j = sorted(factor.indices, key=lambda index: (is_bound(index), index.name))
    if i is j:
        return others
    if is_bound(j):
        return [*(other.renamed({j: i}) for other in others), _done(j)]
    if factor.power != 1 or any(j in other.indices for other in others):
        return [Factor(factor.atom, (i, j)), *(other.renamed({j: i}) for other in others)]
    return None


def _guard(factor: Factor, others: Factors) -> Factors | None:
    if not is_guard(factor.atom) or factor.power < 0:
        return None
    if factor.power != 1:
        return [factor._replace(power=1), *others]
    test = inside(factor.atom)
    if not isinstance(test, Compare):
        if factor.indices[0] is not factor.indices[1]:
            return None
        return NOTHING if test is off_diagonal(factor.indices[0].size) else others
    for other in others:
        if other.indices == factor.indices and other.power > 0:
            if inside(other.atom) is opposite(test):
                return NOTHING
            if test.relation == ">" and test.right is fn.ZERO and test.left in (rectified(other.atom), other.atom):
                return others if rectified(other.atom) else None
    return None


def rectified(atom: Expr) -> Expr | None:
    """The u of an atom that is max(0, u)."""
    match inside(atom):
        case Call(fn.relu, (u,)) | Call(fn.maximum, (fn.ZERO, u)) | Call(fn.maximum, (u, fn.ZERO)):
            return u
    return None


def _sums_to_one(factor: Factor, others: Factors) -> Factors | None:
    match inside(factor.atom):
        case Call(fn.softmax, _, axis):
            position = axis or 0
        case Call(fn.onehot):
            position = -1
        case Symbol(properties=properties) if "simplex" in properties:
            position = -1
        case _:
            return None
    if factor.power != 1 or not factor.indices or len(set(factor.indices)) < len(factor.indices):
        return None
    return [*others, _done(factor.indices[position])] if _private(factor.indices[position], others) else None


def _one_hot(factor: Factor, others: Factors) -> Factors | None:
    match inside(factor.atom):
        case Call(fn.onehot) if factor.power > 1:
            return [factor._replace(power=1), *others]
        case Call(fn.sum_, (Mul((a, b)),), 1) if factor.power < 0:  # beside onehot(y)[i, k], P[i, k] is P[i, y[i]]
            for picker, picked in permutations(others, 2):
                is_picker = isinstance(picker.atom, Call) and picker.atom.function is fn.onehot
                meet = picker.indices == picked.indices and picker.indices[:1] == factor.indices and picked.power > 0
                if is_picker and meet and {picker.atom, picked.atom} == {a, b}:
                    return [factor, factor._replace(power=picked.power), *_without(others, picked)]
    return None


def _unit_vector(factor: Factor, others: Factors) -> Factors | None:
    match factor.atom:
        case Entry(basis, (Number(), All())) if is_delta(basis) and factor.power > 0:
            if factor.power != 1:
                return [factor._replace(power=1), *others]
            same_place = (other.atom for other in others if other.indices == factor.indices and other.power > 0)
            if any(isinstance(atom, Entry) and atom.base is basis for atom in same_place):
                return NOTHING
            return [*others, _done(factor.indices[0])] if _private(factor.indices[0], others) else None
    return None


def _inverse(factor: Factor, others: Factors) -> Factors | None:
    """A⁻¹ A = I, adj(A) A = det(A) I and QᵀQ = I."""
    extra: Factors = []
    match inside(factor.atom):
        case Call(fn.inv | fn.adjugate as function, (matrix,)):
            extra += [Factor(fn.det(matrix))] * (function is fn.adjugate)
            meetings = [(1, 0), (0, 1), *([(0, 0), (1, 1)] if is_symmetric(matrix) else [])]
        case Symbol(properties=properties) as matrix if "orthogonal" in properties and len(factor.indices) == 2:
            meetings = [(0, 0), *([(1, 1)] if matrix.shape[0] == matrix.shape[1] else [])]
            if factor.power == 2 and _private(factor.indices[0], others) and len(set(factor.indices)) == 2:
                return [*others, _done(factor.indices[0])]
        case _:
            return None
    if not factor.indices:
        return None
    for other in others:
        if inside(other.atom) is inside(matrix) and other.power == factor.power == 1:
            rest = _without(others, other)
            for mine, theirs in meetings:
                joint, ends = factor.indices[mine], (factor.indices[1 - mine], other.indices[1 - theirs])
                if joint is other.indices[theirs] and _private(joint, rest) and joint not in ends:
                    return [Factor(eye(ends[0].size), ends), *extra, *rest, _done(joint)]
    return None


def _adjugate(factor: Factor, others: Factors) -> Factors | None:
    """adj(A) = det(A) A⁻¹, where A has to be invertible anyway."""
    match factor.atom:
        case Call(fn.adjugate, (matrix,)):
            determinant = next(
                (other for other in others if inside(other.atom) is fn.det(matrix)), Factor(fn.det(matrix))
            )
            if determinant.power < 0 or is_definite(matrix):
                return [factor._replace(atom=fn.inv(matrix)), Factor(determinant.atom, (), factor.power), *others]
    return None


def _magnitude(factor: Factor, others: Factors) -> Factors | None:
    """|u| sign(u) = u, and |u|² = u²."""
    match factor.atom:
        case Call(fn.abs_, (u,)) if factor.power == int(factor.power):
            signs = [other for other in others if other == Factor(fn.sign(u), factor.indices)]
            if len(signs) == factor.power % 2:
                return [factor._replace(atom=u), *_without(others, *signs)]
        case Call(fn.sign, (u,)) if factor.power > 1:
            if any(other.atom in (u, fn.abs_(u)) and other.indices == factor.indices for other in others):
                return [factor._replace(power=factor.power - 2), *others]
    return None


def _tangent(factor: Factor, others: Factors) -> Factors | None:
    """sin / cos = tan, and sinh / cosh = tanh."""
    match factor.atom:
        case Call(fn.sin | fn.sinh as function, (u,)):
            below, ratio = (fn.cos, fn.tan) if function is fn.sin else (fn.cosh, fn.tanh)
            if (divisor := Factor(below(u), factor.indices, -factor.power)) in others and factor.power == 1:
                return [factor._replace(atom=ratio(u)), *_without(others, divisor)]
    return None


def _pairings(factor: Factor, others: Factors) -> Factors | None:
    if not is_pairing(factor.atom):
        return None
    whole, *parts = factor.indices
    if factor.power != 1:
        return [factor._replace(power=1), *others]
    if _private(whole, others):
        return [*others, _done(whole)]
    for other in others:
        if other.atom is factor.atom and other.indices[0] is whole:
            same = [Factor(eye(i.size), (i, j)) for i, j in zip(parts, other.indices[1:], strict=True)]
            return [factor, *same, *_without(others, other)]
    return None


RELATIONS: tuple[Callable[[Factor, Factors], Factors | None], ...] = (
    _delta,
    _guard,
    _sums_to_one,
    _one_hot,
    _unit_vector,
    _inverse,
    _adjugate,
    _magnitude,
    _tangent,
    _pairings,
)
