"""Common subexpressions that interning alone does not find."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from derive import ops
from derive.program import term_algebra as t
from derive.program.dataflow import Axes, Kind, Renewal, Term, make, own_axes
from derive.program.program import Program

_FAMILY = ("softmax", "log_softmax", "logsumexp")


def unordered(kind: Kind, operands: list[Term], bound: Axes = ()) -> Term:
    """A term that is the same for any order of the operands. It serves as a key: its own order is arbitrary."""

    def place(operand: Term) -> tuple[int, list[tuple[int, int]]]:
        """Where one node stands twice, what it is joined to tells the two apart."""
        joined = [(id(x.node), k) for x in operands for k, axis in enumerate(x.axes) if axis in operand.axes]
        return id(operand.node), sorted(joined)

    operands = sorted(operands, key=place if len(operands) < 8 else lambda operand: (id(operand.node), []))
    return make(kind, None, operands, tuple({a: None for operand in operands for a in operand.axes if a in bound}))


def share_sums(program: Program) -> Program:
    """Sums that differ only in sign, as `a - b` and `b - a` do, are computed once."""
    first = Renewal()

    def shared(term: Term) -> Term | None:
        if term.kind is not Kind.ADD:
            return None
        operands = term.operands
        keys = {1: _as_rounded(operands), -1: _as_rounded([t.scaled(-1, x) for x in operands])}
        for sign, key in keys.items():
            if key.node in first:
                return t.scaled(sign, first(key))
        first.record(keys[1], term)
        return None

    return program.rewritten(shared)


def _as_rounded(operands: list[Term]) -> Term:
    """A key for a sum. Only its first two terms can change places with no change in the rounding."""
    return make(Kind.ADD, None, [unordered(Kind.ADD, operands[:2]), *operands[2:]])


def share_exponentials(program: Program) -> Program:
    """The softmax of an array, its logarithm and the logsumexp all come from one exponential."""
    wanted: dict[Hashable, set[str]] = defaultdict(set)

    def key(term: Term) -> Hashable:
        (operand,), (axis,) = term.open()
        return operand.node, operand.axes.index(axis)

    for node in program.nodes:
        if node.kind is Kind.ALONG and node.detail in _FAMILY:
            wanted[key(node.term)].add(node.detail)
    families = iter(
        [wanted[key(node.term)] for node in program.nodes if node.kind is Kind.ALONG and node.detail in _FAMILY]
    )

    def shared(term: Term) -> Term | None:
        if term.kind is not Kind.ALONG or term.detail not in _FAMILY or len(next(families)) == 1:
            return None
        (logits,), (axis,) = term.open()
        shifted = t.subtract(logits, t.along("max", logits, axis))
        weights = t.apply(ops.exp, shifted)
        total = t.product([weights], [axis])
        results = {
            "logsumexp": t.add([t.along("max", logits, axis), t.apply(ops.log, total)]),
            "log_softmax": t.subtract(shifted, t.apply(ops.log, total)),
            "softmax": t.product([weights, t.power(total, -1)]),
        }
        return results[term.detail].renamed(dict(zip([axis], own_axes(term), strict=False)))

    return program.rewritten(shared)
