"""What declarations alone tell about an expression, wherever it is defined. False means "not known"."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from derive.core import functions as fn
from derive.core.expr import (
    Add,
    Build,
    Call,
    Compare,
    Constant,
    Delta,
    Dimension,
    Div,
    Entry,
    Expr,
    MatMul,
    Mul,
    Named,
    Neg,
    Number,
    Pow,
    Sum,
    Symbol,
    Transpose,
    Unspecified,
)
from derive.core.shapes import SCALAR, is_square, is_vector
from derive.core.walk import rational, remembered

_HAS_ZEROS = frozenset({"diagonal", "lower", "upper"})


def is_entrywise(expr: Expr) -> bool:
    """Whether each entry of the node comes from the same entry of its broadcast operands."""
    if isinstance(expr, Call):
        return expr.function.shape is None
    return isinstance(expr, Add | Neg | Mul | Div | Pow | Compare | Unspecified)


def inside(expr: Expr) -> Expr:
    """The expression behind any names."""
    while isinstance(expr, Named):
        expr = expr.body
    return expr


def are_transposes(left: Expr, right: Expr) -> bool:
    return left.T is right or (left is right and is_symmetric(left))


@remembered
def is_symmetric(expr: Expr) -> bool:
    if not is_square(expr.shape) or expr.shape == SCALAR:
        return expr.shape == SCALAR
    match expr:
        case Symbol(properties=properties):
            return bool(properties & {"symmetric", "spd", "diagonal"})
        case Constant():
            return True
        case Named(body=inner) | Transpose(inner) | Sum(body=inner):
            return is_symmetric(inner)
        case Call(fn.inv | fn.adjugate | fn.matrix_power, (inner, *_)):
            return is_symmetric(inner)
        case Build((i, j), body) if body.shape == SCALAR:
            return _pattern(body, {i: 0, j: 1}) == _pattern(body, {i: 1, j: 0})
        case Call(fn.diag):
            return True
        case Call(fn.outer, (left, right)):
            return left is right
        case Call(fn.kron, operands):
            return all(map(is_symmetric, operands))
        case MatMul(factors):
            cores = [_unscaled(factor) for factor in factors]
            return all(map(are_transposes, cores, reversed(cores)))
        case Add(terms) | Mul(terms):
            rest = [term for term in terms if not is_symmetric(term)]
            return all(rest.count(term) == rest.count(term.T) for term in rest)
    return is_entrywise(expr) and all(map(is_symmetric, expr.children))


def _pattern(expr: Expr, roles: dict[Expr, int], any_sign: bool = False) -> Hashable:
    """What stays of a formula by components when operands that commute are swapped, or a square's base is negated."""
    match expr:
        case Add(terms):
            signed = [(isinstance(t, Neg), _pattern(t.operand if isinstance(t, Neg) else t, roles)) for t in terms]
            signs = [False, True] if any_sign else [False]
            return Add, frozenset(frozenset(Counter((s != flip, t) for s, t in signed).items()) for flip in signs)
        case Pow(base, exponent) if (rational(exponent) or 1) % 2 == 0:
            return Pow, _pattern(base, roles, any_sign=True), exponent
        case Call(fn.norm | fn.pnorm | fn.abs_ | fn.cos | fn.cosh as function, (x, *rest), axis):
            return function, axis, _pattern(x, roles, any_sign=True), *(_pattern(other, roles) for other in rest)
        case Entry(base, indices) if is_symmetric(base) and not base.free:
            return base, frozenset(_pattern(index, roles) for index in indices)
        case Mul() | Delta() | Call(fn.dot) | Compare("==" | "!="):
            parts = Counter(_pattern(child, roles) for child in expr.children)
            return type(expr), getattr(expr, "relation", None), frozenset(parts.items())
    if not expr.free or not expr.children:
        return roles.get(expr, expr)
    own = [
        getattr(expr, field, None)
        for field in ("function", "axis", "relation", "index", "name", "order", "kind", "symbol")
    ]
    bound = expr.indices if isinstance(expr, Build) else ()
    if roles.keys() & {*bound, getattr(expr, "index", None)}:
        return object()  # an index is bound anew inside: not known
    return type(expr), *own, bound, *(_pattern(child, roles) for child in expr.children)


def _unscaled(expr: Expr) -> Expr:
    arrays = [child for child in expr.children if child.shape != SCALAR]
    scaled = isinstance(expr, Neg | Mul) or (isinstance(expr, Div) and expr.denominator.shape == SCALAR)
    return _unscaled(arrays[0]) if scaled and len(arrays) == 1 else expr


@remembered
def is_positive(expr: Expr) -> bool:
    """Whether every entry is above zero."""
    match expr:
        case Number(value):
            return value > 0
        case Symbol(properties=properties):
            return ("positive" in properties and not properties & _HAS_ZEROS) or (
                expr.shape == SCALAR and "spd" in properties
            )
        case (
            Dimension()
            | Constant("ones")
            | Call(fn.pi | fn.exp | fn.sigmoid | fn.softplus | fn.softmax | fn.cosh | fn.normcdf)
        ):
            return True
        case Add((Number(value), Neg(inner))) if value >= 1 and _is_below_one(inner):
            return True
        case Add(terms):
            return all(map(is_nonnegative, terms)) and any(map(is_positive, terms))
        case (
            Mul(operands)
            | MatMul(operands)
            | Call(fn.sum_ | fn.mean | fn.sqrt | fn.minimum | fn.dot | fn.outer, operands)
        ):
            return all(map(is_positive, operands))
        case Call(fn.maximum, operands):
            return any(map(is_positive, operands))
        case Div(top, bottom):
            return is_positive(top) and is_nonnegative(bottom)
        case (
            Named(body=inner)
            | Transpose(inner)
            | Pow(inner)
            | Entry(inner)
            | Build(body=inner)
            | Sum(body=inner, condition=None)
        ):
            return is_positive(inner)
        case Call(fn.det | fn.trace, (matrix,)):
            return is_definite(matrix)
        case Call(fn.diag, (matrix,)) if is_vector(expr.shape):
            return is_definite(matrix)
    return False


def _is_below_one(expr: Expr) -> bool:
    expr = inside(expr.base if isinstance(expr, Entry) else expr)
    return isinstance(expr, Call) and expr.function in (fn.sigmoid, fn.normcdf, fn.tanh)


@remembered
def is_nonnegative(expr: Expr) -> bool:
    if is_positive(expr):
        return True
    match expr:
        case Number() | Constant() | Compare() | Delta():
            return True
        case Call(fn.abs_ | fn.relu | fn.norm | fn.pnorm | fn.sqrt | fn.onehot):
            return True
        case Symbol(properties=properties):
            return bool(properties & {"positive", "simplex"})
        case Pow(base, exponent):
            power = rational(exponent)
            return is_nonnegative(base) or (power is not None and (power.denominator > 1 or power % 2 == 0))
        case Mul((left, right)) | Call(fn.dot, (left, right)) if left is right:
            return True
        case MatMul() if expr.shape == SCALAR and is_semidefinite(expr):
            return True
        case Call(fn.maximum, operands):
            return any(map(is_nonnegative, operands))
        case Call(fn.where, (Compare(">=", tested, fn.ZERO), yes, no)) if yes is tested:
            return is_nonnegative(no)
        case Call(fn.where, (_, *branches)):
            return all(map(is_nonnegative, branches))
        case Named(body=inner) | Transpose(inner) | Entry(inner) | Build(body=inner) | Sum(body=inner):
            return is_nonnegative(inner)
    keeps_sign = isinstance(expr, Add | Mul | Div | MatMul) or (isinstance(expr, Call) and expr.function.linear)
    return keeps_sign and all(map(is_nonnegative, expr.children))


@remembered
def is_definite(expr: Expr) -> bool:
    """Whether a matrix is symmetric and positive definite."""
    if expr.shape == SCALAR:
        return is_positive(expr)
    match expr:
        case Symbol(properties=properties):
            return "spd" in properties or {"positive", "diagonal"} <= properties
        case Constant("eye"):
            return True
        case Named(body=inner) | Transpose(inner):
            return is_definite(inner)
        case Call(fn.inv, (inner,)):
            return is_semidefinite(inner)
        case Call(fn.diag, (inner,)) if is_vector(inner.shape):
            return is_positive(inner)
        case Add(terms):
            return all(t.shape == expr.shape and is_semidefinite(t) for t in terms) and any(map(is_definite, terms))
        case Mul(operands) | Call(fn.kron, operands):
            return all(map(is_definite, operands))
        case Div(top, bottom):
            return bottom.shape == SCALAR and is_positive(bottom) and is_definite(top)
    return False


@remembered
def is_semidefinite(expr: Expr) -> bool:
    """Whether a matrix is symmetric with no negative eigenvalue."""
    match expr:
        case MatMul(factors):
            cores, middle = factors[: len(factors) // 2], factors[len(factors) // 2 : (len(factors) + 1) // 2]
            return all(map(are_transposes, cores, reversed(factors))) and all(map(is_semidefinite, middle))
        case _ if expr.shape == SCALAR:
            return is_nonnegative(expr)
        case Named(body=inner) | Transpose(inner) | Sum(body=inner):
            return is_semidefinite(inner)
        case Call(fn.outer, (left, right)):
            return left is right
        case Call(fn.diag, (inner,)) if is_vector(inner.shape):
            return is_nonnegative(inner)
        case Add(operands) | Mul(operands):
            return all(map(is_semidefinite, operands))
        case Div(top, bottom):
            return bottom.shape == SCALAR and is_nonnegative(bottom) and is_semidefinite(top)
    return is_definite(expr)
