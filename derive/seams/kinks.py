"""The operations that are made of pieces, and the roots: all that can put a seam in a formula."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from derive.core import functions as fn
from derive.core.domain import is_position
from derive.core.expr import Add, Call, Compare, Expr, Neg, Pow, wrap
from derive.core.facts import inside
from derive.core.walk import nodes, rational

Varies: TypeAlias = Callable[[Expr], bool]

UNDEFINED = fn.ZERO / fn.ZERO


def difference(left: Expr, right: Expr) -> Expr:
    """left - right, with `left` kept whole even if it is a sum, since a probe may be moving that very node."""
    return left if right is fn.ZERO else Add((left, Neg(right)))


@dataclass(frozen=True)
class Pieces:
    """What a derivative follows where `left` is below `right`, at it, and above it."""

    left: Expr
    right: Expr
    below: Expr
    at: Expr
    above: Expr

    @property
    def switch(self) -> Expr:
        return difference(self.left, self.right)

    @property
    def is_special_case(self) -> bool:
        return self.below is self.above

    @property
    def takes_a_side(self) -> bool:
        """Whether a tie goes to one of the two sides, as that of relu does and that of abs does not."""
        return self.at in (self.below, self.above)


def pieces(node: Expr, varies: Varies) -> Pieces | None:
    match node:
        case Call(fn.abs_, (x,)):
            return Pieces(x, fn.ZERO, -x, fn.ZERO, x)
        case Call(fn.relu, (x,)):
            return Pieces(x, fn.ZERO, fn.ZERO, fn.ZERO, x)
        case Call(fn.sign, (x,)):
            return Pieces(x, fn.ZERO, wrap(-1), fn.ZERO, fn.UNIT)
        case Call(fn.maximum | fn.minimum, (a, b)):
            if not varies(a):
                a, b = b, a
            tie = UNDEFINED if varies(b) else b  # which of two variables is the constant depends on the derivative
            return Pieces(a, b, b, tie, a) if node.function is fn.maximum else Pieces(a, b, a, tie, b)
        case Compare(relation, left, right) if not is_position(left) and not is_position(right):
            holds = ("<", "<=", "!="), ("<=", ">=", "=="), (">", ">=", "!=")
            below, at, above = (wrap(int(relation in relations)) for relations in holds)
            return Pieces(left, right, below, at, above)
    return None


def is_norm(node: Expr) -> bool:
    return isinstance(node, Call) and node.function is fn.norm


def is_squared_norm(node: Expr) -> bool:
    return isinstance(node, Pow) and is_norm(node.base) and rational(node.exponent) == 2


def radicand(node: Expr) -> Expr | None:
    """What the node is a root of."""
    match node:
        case Call(fn.sqrt, (x,)):
            return x
        case Call(fn.norm, (x,), axis):
            return fn.sum_(x**2, axis=axis)
        case Pow(base, exponent) if (power := rational(exponent)) and power.denominator > 1:
            return base
    return None


def in_simple_pieces(node: Expr) -> Expr:
    """The node in operations that have one switch each, and show it."""
    if isinstance(node, Call) and node.function in (fn.clip, fn.pnorm) and node.function.expansion:
        return node.function.expansion(node)
    if isinstance(node, Call) and node.function is fn.where:
        test, yes, no = node.arguments
        if not any(isinstance(part, Compare) for part in nodes(test, enter=True)):
            return fn.where(Compare("!=", test, fn.ZERO), yes, no)
    return node


def with_square_apart(node: Expr, varies: Varies) -> Expr:
    """A power of a length, with the one exponent apart at which it has a Hessian at 0 that is not 0."""
    if not isinstance(node, Pow) or not node.exponent.variables or varies(node.exponent):
        return node
    base = inside(node.base)
    is_length = isinstance(base, Call) and base.function in (fn.abs_, fn.norm)
    return fn.where(Compare("==", node.exponent, wrap(2)), base**2, node) if is_length else node
