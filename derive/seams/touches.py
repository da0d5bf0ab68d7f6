"""Kinks whose switch touches 0 and never crosses it, as in maximum(x @ x - 2 * x @ y + y @ y, 0) or abs(1 - cos(x)).

Such a kink is its upper piece. A tie that goes elsewhere loses nothing of the gradient, which is 0, but the curvature.
"""

from __future__ import annotations

from derive.core import functions as fn
from derive.core.expr import Call, Compare, Expr
from derive.core.facts import is_nonnegative
from derive.core.problem import Problem
from derive.seams.formula import Formula, rewritten
from derive.seams.kinks import pieces
from derive.seams.probe import Points

_CLAMPS = (fn.abs_, fn.relu, fn.maximum)
_MOST_VARIABLES = 8  # behind a switch that is tried, so that a network's later layers are not


def with_touches_above(formula: Formula) -> Problem | None:
    """The problem with the ties of such kinks given to the upper piece, if it has any."""
    points = Points(formula)

    def touches(node: Expr) -> bool:
        if not (isinstance(node, Call) and node.function in _CLAMPS and formula.varies(node)):
            return False
        kink = pieces(node, formula.varies)
        if not kink or kink.right is not fn.ZERO or formula.order[node] < 2 or len(node.variables) > _MOST_VARIABLES:
            return False
        return not is_nonnegative(kink.left) and points.only_touches_zero(kink.left)

    def from_above(old: Expr, new: Expr) -> Expr:
        kink = pieces(new, lambda part: part is not fn.ZERO) if old in touching else None
        return fn.where(Compare(">=", kink.left, fn.ZERO), kink.above, kink.below) if kink else new

    touching = set(filter(touches, formula.nodes))
    return rewritten(formula.problem, from_above)[0] if touching else None
