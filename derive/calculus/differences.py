"""A difference as it was typed. X[i] - X[j] is exact for nearby points, and nothing made by multiplying it out is."""

from __future__ import annotations

from collections.abc import Callable, Container

from derive import ops
from derive.core.expr import Add, Aligned, All, Build, Entry, Expr, Named, Neg, aligned
from derive.core.facts import is_nonnegative, is_positive
from derive.core.sizes import ONE
from derive.core.walk import nodes


def may_cancel(expr: Expr, varies: Callable[[Expr], bool]) -> bool:
    """Whether this is a sum, or an array of sums, whose terms may be far larger than it is.

    The complement of a probability or of a label is not one: a short derivative needs to multiply it out.
    """
    match expr:
        case Build(body=inner) | Neg(inner) | Aligned(inner):
            return may_cancel(inner, varies)
        case Add((ops.UNIT, Neg(share))) if is_positive(expr) or not varies(share):
            return False
        case Add(terms):
            return bool(expr.variables) and not all(map(is_nonnegative, terms))
    return False


def with_named_differences(
    body: Expr, varies: Callable[[Expr], bool], name: Callable[[Expr], Named], spared: Container[Expr] = ()
) -> Expr:
    """The body, with a name for each sum inside it that may cancel. One with free indices becomes an array's entry."""
    whole = body.body if isinstance(body, Build) else body
    new: dict[Expr, Expr] = {}
    for node in nodes(body):
        new[node] = node.with_children(new[child] for child in node.children)
        if isinstance(node, Add) and node is not whole and node not in spared and may_cancel(node, varies):
            new[node] = _by_name(new[node], name)
    return new[body]


def _by_name(difference: Expr, name: Callable[[Expr], Named]) -> Expr:
    if not difference.free:
        return name(difference)
    if any(index.size == ONE for index in difference.free):
        return difference
    entry = Entry(name(Build(difference.free, difference)), (*difference.free, *[All()] * len(difference.axes)))
    return aligned(entry, difference.shape)
