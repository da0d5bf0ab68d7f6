"""The derivative of the adjugate without an inverse, so that a determinant has its Hessian at a singular matrix too.

If L A R = diag(σ) with det L = det R = 1, then adj(A + dA) = R adj(diag(σ) + M) L, where M = L dA R. To first order in
M, the adjugate in the middle changes by diag(P diag(M)) - P ∘ M, where P[a, b] = ∏ σ[c] over c other than a and b.
"""

from __future__ import annotations

from dataclasses import replace as with_fields

from derive import ops
from derive.core.domain import conditions
from derive.core.expr import Expr, Symbol
from derive.core.facts import inside, is_definite
from derive.core.op import Call, Op
from derive.core.problem import Problem
from derive.core.shapes import is_matrix
from derive.core.walk import nodes
from derive.indices.forms import chain
from derive.ops.diagonalising import left_factor, pair_products, right_factor
from derive.seams.formula import Formula, rewritten

_BEYOND = Symbol("beyond")  # marks a derivative of L, R or P, which have none of their own


def _opaque(function: Op) -> Op:
    """A twin that deriving cannot write out."""
    return with_fields(function, expansion=None, differential=lambda _, change: _BEYOND * change)


_left, _right, _pairs = map(_opaque, (left_factor, right_factor, pair_products))


def _adjugate_change(call: Call, change: Expr) -> Expr:
    left, right, pairs = _left(call.argument), _right(call.argument), _pairs(call.argument)
    middle = chain(left, change, right)
    return chain(right, ops.diag(pairs @ ops.diagonal(middle)) - pairs * middle, left)


_adjugate = with_fields(ops.adjugate, differential=_adjugate_change)
_det = with_fields(ops.det, differential=lambda call, change: ops.trace(chain(_adjugate(call.argument), change)))
_TWINS: dict[Op, Op] = {ops.det: _det, ops.adjugate: _adjugate}
_USUAL = {_det: ops.det, _adjugate: ops.adjugate, _left: left_factor, _right: right_factor, _pairs: pair_products}
_FIRST_WITH_INVERSE = {ops.det: 2, ops.adjugate: 1}  # derivative


def without_inverses(formula: Formula) -> Problem | None:
    """The problem with twins of det and adjugate, wherever a derivative would invert what may be singular."""
    calls = [
        node
        for node in formula.nodes
        if isinstance(node, Call) and node.op in _TWINS and formula.varies(node) and is_matrix(node.argument.shape)
        if formula.order[node] >= _FIRST_WITH_INVERSE[node.op] and not is_definite(node.argument)
    ]
    if not calls:
        return None
    needed = conditions(*formula.nodes)
    regular = {inside(condition.subject) for condition in needed if condition.kind != "nonnegative"}
    doubtful = {call for call in calls if regular.isdisjoint([call, inside(call.argument)])}

    def twinned(old: Expr, new: Expr) -> Expr:
        return _TWINS[new.op](new.argument) if old in doubtful and isinstance(new, Call) else new

    return rewritten(formula.problem, twinned)[0] if doubtful else None


def is_improved(result: Expr) -> bool:
    """Whether a result that was derived with the twins has the adjugate's first derivative, and no higher one."""
    calls = (node for node in nodes(result, enter=True) if isinstance(node, Call))
    return _BEYOND not in result.variables and any(call.op is _pairs for call in calls)


def untwinned(node: Expr) -> Expr:
    return _USUAL[node.op](node.argument) if isinstance(node, Call) and node.op in _USUAL else node
