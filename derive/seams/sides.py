"""Ties that all go to the same side of a seam, which gives the derivative from that side."""

from __future__ import annotations

from collections.abc import Collection

from derive import ops
from derive.calculus.differential import differential
from derive.core.expr import Compare, Entry, Expr, Mul, Neg, Transpose
from derive.core.facts import is_positive
from derive.core.walk import unfold
from derive.indices.forms import negated
from derive.seams.kinks import Pieces


def from_below(node: Expr, kink: Pieces, pivot: Expr, moving: Collection[Expr]) -> Expr:
    """The kink, with its tie decided as if the pivot were a little lower. The `moving` names depend on the pivot."""
    switch = unfold(kink.switch, lambda name: name in moving and name is not pivot)
    slope = differential(switch, {pivot: ops.UNIT})
    sign = _sign(slope)
    if sign and kink.at is (kink.below if sign > 0 else kink.above):
        return node
    if sign:
        is_above = Compare(">" if sign > 0 else ">=", kink.left, kink.right)
    else:
        is_above = Compare(">", ops.where(Compare("==", kink.left, kink.right), negated(slope), kink.switch), ops.ZERO)
    return ops.where(is_above, kink.above, kink.below)


def _sign(expr: Expr) -> int:
    """1 or -1 if every entry is known to have that sign, or else 0."""
    match expr:
        case Neg(part):
            return -_sign(part)
        case Entry(part) | Transpose(part):
            return _sign(part)
        case Mul((first, *others)):
            return _sign(first) * _sign(Mul(tuple(others)) if others else ops.UNIT)
    return int(is_positive(expr))
