"""log(1 - p) of a softmax p, in a form that keeps its digits, and whose derivatives do.

At most one probability is near 1. Its complement is the sum of the others, and theirs lose nothing by subtraction.
"""

from __future__ import annotations

from collections.abc import Collection
from fractions import Fraction

from derive import ops
from derive.core.expr import Add, Compare, Entry, Expr, Named, Neg, wrap
from derive.core.op import Call
from derive.core.walk import rewrite

_LARGE = wrap(Fraction(3, 4))  # no rounding lets two probabilities exceed this


def with_stable_complements(expr: Expr, sealed: Collection[Expr]) -> Expr:
    """It looks through every definition but the `sealed` ones."""

    def seen(node: Expr) -> Expr:
        while isinstance(node, Named) and node not in sealed:
            node = node.body
        return node

    def log_of_complement(probability: Expr) -> Expr | None:
        match seen(probability):
            case Entry(base, indices) if whole := log_of_complement(base):
                return Entry(whole, indices)
            case Call(ops.softmax, _, axis):
                is_large = Compare(">", probability, _LARGE)
                small = ops.where(is_large, 0, probability)
                return ops.where(is_large, ops.log(ops.sum_(small, axis=axis).kept), ops.log1p(-small))
        return None

    def visit(node: Expr) -> Expr:
        if not isinstance(node, Call) or node.op not in (ops.log, ops.log1p):
            return node
        match node.op, seen(node.argument):
            case (ops.log, Add((ops.UNIT, Neg(probability)))) | (ops.log1p, Neg(probability)):
                return log_of_complement(probability) or node
        return node

    return rewrite(expr, visit)
