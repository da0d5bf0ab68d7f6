"""The comparisons in a claim, which mark the regions and the sizes at which it may go wrong."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from derive import ops
from derive.check.numeric.space import unknowns_in
from derive.core import expr as e
from derive.core.expr import Compare, Expr
from derive.core.facts import is_positive
from derive.core.op import Call
from derive.core.positions import range_of
from derive.core.sizes import Size
from derive.core.walk import nodes, operands_first

_TIES = ("==", "!=")


def comparisons(*roots: Expr) -> list[Compare]:
    """Those that are written and those inside `abs`, `clip` and their kin, innermost first, one for each boundary."""
    found: dict[tuple[Expr, ...], Compare] = {}
    for node in operands_first(roots, _parts):
        for comparison in _own_comparisons(node):
            if comparison.children not in found or comparison.relation in _TIES:
                found[comparison.children] = comparison
    return list(found.values())


def equalities(*roots: Expr) -> list[Compare]:
    """The `==` and `!=` between real values. Whoever writes one speaks of the points at which it is a tie."""
    written = (node for node in nodes(*roots, enter=True) if isinstance(node, Compare))
    return [node for node in written if node.relation in _TIES and is_of_values(node)]


def substitutes_in_a_derivative(*roots: Expr) -> bool:
    """Whether `subs` may put a derivative on a seam of its formula."""
    bodies = [node.body for node in nodes(*roots, enter=True) if isinstance(node, e.Subs)]
    return any(isinstance(node, e.Derivative) for node in nodes(*bodies, enter=True))


def is_of_values(comparison: Compare) -> bool:
    """Whether it depends on more than sizes, indices and labels."""
    return any(not symbol.classes for symbol in unknowns_in(comparison))


def _parts(node: Expr) -> Sequence[Expr]:
    if isinstance(node, e.Subs):
        return [node.value]
    return [node.body] if isinstance(node, e.Named) else node.children


def _own_comparisons(node: Expr) -> Iterator[Compare]:
    match node:
        case e.Subs(body, symbol, value):
            for inner in comparisons(body):
                sides = (e.Subs(side, symbol, value) if symbol in side.variables else side for side in inner.children)
                yield Compare(inner.relation, *sides)
        case e.Delta(left, right):
            yield from _own_comparisons(Compare("==", left, right))
        case Compare(_, left, right) if range_of(left) and range_of(right):
            return  # i < j goes both ways at any size
        case Compare(_, e.Entry(e.Symbol(classes=Size() as classes)), other) if not other.variables:
            yield Compare(">", e.Dimension(classes), other)  # c[i] == 20 matters only with more than 20 classes
        case Compare(relation, left, ops.ZERO) if relation not in _TIES and is_positive(left):
            return  # exp(x) > 0 has only one side
        case Compare():
            yield node
        case Call(ops.where, (test, _, _)) if not isinstance(test, Compare):
            yield Compare(">", test, ops.ZERO)
        case Call(ops.logdet, (matrix,)):
            yield from _own_comparisons(Compare(">", ops.det(matrix), ops.ZERO))
        case Call(op) if op.kinks:
            for left, right in op.kinks(node):
                yield from _own_comparisons(Compare(">", left, right))
