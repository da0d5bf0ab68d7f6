"""NumPy's habits in a textbook's terms: broadcasting and sums along axes become products with ones and diagonals."""

from __future__ import annotations

from collections.abc import Sequence

from derive import ops
from derive.core.expr import Add, Derivative, Div, Entry, Expr, MatMul, Mul, Neg, Pow, Transpose, ones
from derive.core.facts import is_entrywise
from derive.core.op import Axis, Call
from derive.core.shapes import SCALAR, Shape, is_matrix, is_row, is_vector
from derive.core.sizes import ONE
from derive.core.walk import rational


def explicit(node: Expr) -> Expr:
    """An equal expression that a textbook would print in place of this one node, or else the node itself."""
    match node:
        case Call(ops.dot | ops.outer | ops.solve | ops.mean | ops.log1p as function) if function.expansion:
            return function.expansion(node)
        case Call(ops.sum_, (operand,), axis) if not inner_product(node):
            return _summed(operand, axis)
        case Call(ops.logsumexp, (operand,), None) if is_matrix(operand.shape):
            return ops.logsumexp(ops.vec(operand))
        case Entry(Derivative("jacobian") as array, indices) if len(array.axes) > 2 and not node.axes:
            return _partial(array, indices)
        case Call(ops.sqrt, (operand,)) if is_matrix(operand.shape):
            return Pow(operand, ops.UNIT / 2)
        case Transpose(Call(ops.sum_, (operand,), 0)):
            return MatMul((ones((operand.shape[0], ONE)).T, operand))
        case Transpose(Call(ops.mean, (operand,), 0) as mean):
            return Div(ops.sum_(operand, axis=0).T, ops.count(mean))
        case Transpose(operand) if operand.shape == SCALAR:
            return operand
    if not is_entrywise(node) or node.shape == SCALAR:
        return node
    if is_row(node.shape) and any(isinstance(child, Transpose) for child in node.children) and not _is_linear(node):
        return Transpose(_upright(node))
    match node:
        case Add(terms):
            return Add(tuple(_stretched(term, node.shape) for term in terms))
        case Mul(factors) if any(factor.shape not in (SCALAR, node.shape) for factor in factors):
            return _scaled(factors, node.shape)
        case Div(top, bottom) if bottom.shape not in (SCALAR, node.shape) and top.shape == node.shape:
            scale = ops.inv(ops.diag(_upright(bottom)))
            return MatMul((scale, top) if is_vector(bottom.shape) else (top, scale))
        case Div(top, bottom) if top.shape == SCALAR:
            return Div(_stretched(top, node.shape), bottom)
    return node.with_children(c if c.shape == SCALAR else _stretched(c, node.shape) for c in node.children)


def inner_product(node: Expr) -> tuple[Expr, Expr] | None:
    """A and B, if this is the sum of all entries of A ⊙ B."""
    match node:
        case Call(ops.sum_, (Mul((first, *others)) as product,), None) if product.shape != SCALAR:
            if others and all(factor.shape == product.shape for factor in product.children):
                return first, _product(others)
    return None


def _partial(array: Expr, indices: tuple[Expr, ...]) -> Expr:
    """An entry of a derivative, as the derivative of an entry by an entry."""
    if not (isinstance(array, Derivative) and array.kind in ("grad", "jacobian") and array.by.axes):
        return Entry(array, indices) if indices else array
    own = len(array.of.axes)
    return Derivative("diff", _partial(array.of, indices[:own]), Entry(array.by, indices[own:]))


def _is_linear(node: Expr) -> bool:
    arrays = [child for child in node.children if child.shape != SCALAR]
    return isinstance(node, Add | Neg) or (isinstance(node, Mul | Div) and arrays == [node.children[0]])


def _product(factors: Sequence[Expr]) -> Expr:
    return factors[0] if len(factors) == 1 else Mul(tuple(factors))


def _summed(operand: Expr, axis: Axis) -> Expr:
    if len(operand.shape) > 2:
        return ops.sum_(operand, axis=axis)
    rows, columns = (ones((size, ONE)) for size in operand.shape)
    if axis is not None:
        return MatMul((operand, columns) if axis else (operand.T, rows))
    factors = [rows.T] * bool(rows.axes) + [operand] + [columns] * bool(columns.axes)
    return MatMul(tuple(factors)) if len(factors) > 1 else operand


def _upright(vector: Expr) -> Expr:
    """A row as a column, with the transpose taken inside where that cancels another."""
    if not is_row(vector.shape):
        return vector
    return vector.with_children(map(_upright, vector.children)) if is_entrywise(vector) else vector.T


def _stretched(operand: Expr, shape: Shape) -> Expr:
    if operand.shape == shape or len(shape) > 2 or rational(operand) == 0:
        return operand
    if isinstance(operand, Neg):
        return Neg(_stretched(operand.operand, shape))
    if operand.shape == SCALAR:
        return ones(shape) if operand is ops.UNIT else Mul((operand, ones(shape)))
    if is_row(operand.shape):
        return MatMul((ones((shape[0], ONE)), operand))
    return MatMul((operand, ones((shape[1], ONE)).T))


def _scaled(factors: Sequence[Expr], shape: Shape) -> Expr:
    """A product that broadcasts: vectors scale the rows from the left, and rows scale the columns from the right."""
    scalars, columns, rows, whole = (
        [factor for factor in factors if factor.shape == kind]
        for kind in (SCALAR, (shape[0], ONE), (ONE, shape[1]), shape)
    )
    if whole:
        left, right = ([ops.diag(_upright(_product(part)))] if part else [] for part in (columns, rows))
        return _product([*scalars, MatMul((*left, _product(whole), *right))])
    return _product([*scalars, MatMul((_product(columns), _product(rows)))])
