"""The operations that are made of pieces, and the roots: all that can put a seam in a formula."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from derive import ops
from derive.core.expr import Compare, Expr, Pow, wrap
from derive.core.op import Call
from derive.core.positions import is_position
from derive.core.walk import rational
from derive.ops.undefined import UNDEFINED

Varies: TypeAlias = Callable[[Expr], bool]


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
        return self.left if self.right is ops.ZERO else self.left - self.right

    @property
    def is_special_case(self) -> bool:
        return self.below is self.above

    @property
    def takes_a_side(self) -> bool:
        """Whether a tie goes to one of the two sides, as that of relu does and that of abs does not."""
        return self.at in (self.below, self.above)


def pieces(node: Expr, varies: Varies) -> Pieces | None:
    match node:
        case Call(ops.abs_, (x,)):
            return Pieces(x, ops.ZERO, -x, ops.ZERO, x)
        case Call(ops.relu, (x,)):
            return Pieces(x, ops.ZERO, ops.ZERO, ops.ZERO, x)
        case Call(ops.sign, (x,)):
            return Pieces(x, ops.ZERO, wrap(-1), ops.ZERO, ops.UNIT)
        case Call(ops.maximum | ops.minimum, (a, b)):
            if not varies(a):
                a, b = b, a
            tie = UNDEFINED if varies(b) else b  # which of two variables is the constant depends on the derivative
            return Pieces(a, b, b, tie, a) if node.op is ops.maximum else Pieces(a, b, a, tie, b)
        case Compare(relation, left, right) if not is_position(left) and not is_position(right):
            holds = ("<", "<=", "!="), ("<=", ">=", "=="), (">", ">=", "!=")
            below, at, above = (wrap(int(relation in relations)) for relations in holds)
            return Pieces(left, right, below, at, above)
    return None


def is_norm(node: Expr) -> bool:
    return isinstance(node, Call) and node.op is ops.norm


def is_squared_norm(node: Expr) -> bool:
    return isinstance(node, Pow) and is_norm(node.base) and rational(node.exponent) == 2


def radicand(node: Expr) -> Expr | None:
    """What the node is a root of."""
    match node:
        case Call(ops.sqrt, (x,)):
            return x
        case Call(ops.norm, (x,), axis):
            return ops.sum_(x**2, axis=axis)
        case Pow(base, exponent) if (power := rational(exponent)) and power.denominator > 1:
            return base
    return None


def in_simple_pieces(node: Expr) -> Expr:
    """The node in operations that have one switch each."""
    if isinstance(node, Call) and node.op in (ops.clip, ops.pnorm) and node.definition:
        return node.definition
    return node
