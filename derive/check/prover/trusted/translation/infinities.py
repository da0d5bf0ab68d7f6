"""Taking `inf` out of a claim. Under an exponential it is a mask, and elsewhere it is the limit of a large number."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from derive import ops
from derive.check.prover.trusted.algebra.workspace import Unprovable
from derive.check.prover.trusted.tree_queries import tests_in
from derive.core import expr as e
from derive.core import facts
from derive.core.expr import Derivative, Expr, Named, Symbol
from derive.core.op import Call
from derive.core.structure import Structure
from derive.core.walk import nodes, remembered, rewrite, rewrite_all

_LARGE = Symbol("a large number", structure=Structure.POSITIVE)
_OF_EXPONENTIALS = (ops.softmax, ops.logsumexp, ops.log_softmax, ops.logaddexp, ops.sigmoid)


def without_infinity(roots: Sequence[Expr]) -> Sequence[Expr]:
    """Roots without `inf`. If a claim holds for them, it does for these."""
    if not any(map(_holds_infinity, roots)):
        return roots
    variables = {node.variable for node in nodes(*roots, enter=True) if isinstance(node, Derivative)}
    if not any(map(_may_be_infinite, variables)):
        roots = _rewritten(roots, _with_masks)
    # What holds for every large number holds in the limit, unless a side jumps there, as exp(-inf) > 0 does.
    if any(_holds_infinity(test) for test in tests_in(*roots)):
        raise Unprovable("a comparison that depends on inf")
    return _rewritten(roots, lambda node: _LARGE if node is ops.inf() else node)


def _rewritten(roots: Sequence[Expr], rule: Callable[[Expr], Expr]) -> list[Expr]:
    new = rewrite_all(roots, rule, enter=True)
    return [new[root] for root in roots]


@remembered
def _holds_infinity(root: Expr) -> bool:
    parts = [root.body] if isinstance(root, Named) else root.children
    if ops.is_sequence(root) and any(map(_holds_infinity, root.detail.loop.steps)):
        raise Unprovable("inf in a recurrence")
    return root is ops.inf() or any(map(_holds_infinity, parts))


def _may_be_infinite(node: Expr) -> bool:
    node = facts.inside(node)
    if isinstance(node, e.Add | e.Neg | e.Mul | e.Div | e.Entry | e.Build | e.Aligned) or (
        isinstance(node, Call) and node.op is ops.where
    ):
        return any(map(_may_be_infinite, node.children))
    return node is ops.inf()


def _with_masks(node: Expr) -> Expr:
    if isinstance(node, Call) and any(map(_may_be_infinite, node.arguments)):
        if node.op is ops.exp:
            return _exponential(node.argument)
        if node.op in _OF_EXPONENTIALS and node.definition:
            return rewrite(node.definition, _with_masks)
    return node


def _exponential(node: Expr, divisor: Expr = e.UNIT) -> Expr:
    """exp(node / divisor), with 0 for exp(-inf). The divisor is a positive scalar."""
    match facts.inside(node) if _may_be_infinite(node) else None:
        case e.Neg(Call(ops.inf)):
            return e.ZERO
        case e.Add(terms):
            return e.Mul(tuple(_exponential(term, divisor) for term in terms))
        case Call(ops.where, (test, yes, no)):
            return ops.where(test, _exponential(yes, divisor), _exponential(no, divisor))
        case e.Div(top, bottom) if not bottom.axes and not bottom.free and facts.is_positive(bottom):
            if not _holds_infinity(bottom):
                return _exponential(top, divisor * bottom)
        case e.Entry() | e.Build() | e.Aligned() as view:
            array, *positions = view.children
            return view.with_children([_exponential(array, divisor), *positions])
    return ops.exp(node / divisor)
