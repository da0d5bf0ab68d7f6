"""Expressions as sizes and positions, within the limits on how long those may be."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from derive.core import limits
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Add, Dimension, Expr, Mul, Neg
from derive.core.positions import Affine, affine
from derive.core.shapes import SCALAR
from derive.core.sizes import ONE, Size
from derive.core.walk import nodes, rational

_TOO_LONG = f"this size is too long, multiplied out: the limit is {limits.FACTORS} terms of {limits.AXES} names each"


def affine_of(expr: Expr) -> Affine | None:
    """The expression as arithmetic on indices, sizes and whole numbers, if it is an affine position."""
    if (number := rational(expr)) is not None:
        return Affine.of(int(number)) if number.denominator == 1 else None
    if expr.variables or expr.shape != SCALAR:
        return None
    _limit_expansion(expr)
    return affine(expr)


def size_of(expr: Expr) -> Size:
    position = affine_of(expr)
    if position is None or position.steps or (-position.offset).is_at_least(0):
        raise DeriveError(f"{expr} is not a size: a size is a whole number from 1, or a name from a declaration")
    limit_size(position.offset)
    return position.offset


def entry_count(sizes: Sequence[Size]) -> Size:
    """The product of the sizes."""
    count = ONE
    for size in sizes:
        count *= size
        limit_size(count)
    return count


def quotient_rounded_up(size: Size, divisor: Size) -> Size | None:
    """None where that is no polynomial, as for n / 2."""
    if divisor.fixed:
        constant = size.at(dict.fromkeys(size.names, 0))
        return (size + -constant % divisor.fixed).divided(divisor)
    return size.divided(divisor) or (size + divisor - 1).divided(divisor)


def number_of_steps(distance: Size, step: int) -> Size:
    """The length of `range(0, distance, step)`, if it is not empty."""
    forwards = distance if step > 0 else -distance
    length = quotient_rounded_up(forwards, Size.of(abs(step)))
    if length is None:
        raise ShapeError(
            f"the number of steps depends on {forwards} modulo {abs(step)}; "
            f"declare the size as a multiple, such as {abs(step)} * k"
        )
    return length


def limit_size(size: Size) -> None:
    if any(abs(number) > limits.FIXED_SIZE for number, _ in size.monomials):
        raise DeriveError(f"this size is too large: the limit is {limits.FIXED_SIZE:,}; give it a name instead")
    if len(size.monomials) > limits.FACTORS or degree(size) > limits.AXES:
        raise DeriveError(_TOO_LONG)


def degree(size: Size) -> int:
    return max((len(names) for _, names in size.monomials), default=0)


def _limit_expansion(expr: Expr) -> None:
    """Refuses a product of sums of sizes before it is multiplied out."""
    terms: dict[Expr, int] = {}
    degrees: dict[Expr, int] = {}
    for node in nodes(expr):
        terms[node], degrees[node] = 1, 0
        if isinstance(node, Dimension):
            terms[node], degrees[node] = len(node.size.monomials), degree(node.size)
        elif isinstance(node, Mul):
            terms[node] = prod(terms[factor] for factor in node.factors)
            degrees[node] = sum(degrees[factor] for factor in node.factors)
        elif isinstance(node, Add | Neg):
            terms[node] = sum(terms[term] for term in node.children)
            degrees[node] = max(degrees[term] for term in node.children)
        if terms[node] > limits.FACTORS or degrees[node] > limits.AXES:
            raise DeriveError(_TOO_LONG)
