"""Chains of steps as they are being written, and the reason that a rewriting gives."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from derive.calculus.derivation import Chain, Rule, Step
from derive.core import functions as fn
from derive.core.expr import Call, Expr, Named, Symbol, Transpose
from derive.core.facts import inside, is_symmetric
from derive.core.spelling import spell
from derive.core.walk import inputs, nodes

Link = tuple[Rule, Expr] | tuple[Rule, Expr, Sequence[Expr]]


def chain_of(start: Expr, links: Iterable[Link], shapes: bool = False) -> tuple[Chain, ...]:
    """The chain through these links, without any that repeats an earlier line. Empty if nothing is left."""
    steps: list[Step] = []
    lines = [_look(start)]
    for rule, right, *about in links:
        if (look := _look(right)) in lines:
            del steps[lines.index(look) :], lines[lines.index(look) + 1 :]
            if steps:
                steps[-1] = Step(steps[-1].rule, steps[-1].left, right, steps[-1].about)
        else:
            steps.append(Step(rule, steps[-1].right if steps else start, right, tuple(about[0]) if about else ()))
            lines.append(look)
    return (Chain(tuple(steps), shapes),) if steps else ()


def _look(expr: Expr) -> str:
    return spell(expr)


def rewriting(before: Expr, after: Expr) -> Link:
    """A link to `after`, with the most telling reason that the change shows."""
    old, new = inputs(before), inputs(after)
    symmetric = [v for v in old if v.axes and is_symmetric(v)]
    if turned := [v for v in symmetric if Transpose(v) in nodes(before)]:
        return "symmetric", after, turned
    if shares := [
        v for v in old if _sums_to_one(v) and _count(after, v) < _count(before, v) and _sums(after) < _sums(before)
    ]:
        return "sums_to_one", after, shares[:1]
    if folded := [v for v in new if isinstance(v, Named) and v not in before.variables]:
        return "use_name", after, folded
    if unfolded := [
        v for v in old if isinstance(v, Named) and v not in new and any(u not in old for u in v.variables & {*new})
    ]:
        return "definition", after, unfolded
    return "simplify", after


def _sums_to_one(variable: Expr) -> bool:
    meaning = inside(variable)
    if isinstance(meaning, Symbol):
        return "simplex" in meaning.properties or meaning.classes is not None
    return isinstance(meaning, Call) and meaning.function in (fn.softmax, fn.onehot)


def _count(expr: Expr, variable: Expr) -> int:
    return sum(node.children.count(variable) for node in nodes(expr))


def _sums(expr: Expr) -> int:
    return spell(expr).count("sum(")
