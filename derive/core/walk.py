"""Traversals of expressions. Each visits a shared node once, and none recurses, however deep the definitions go."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace as with_fields
from fractions import Fraction
from functools import wraps
from typing import TypeVar, cast

from derive.core.expr import Add, Div, Expr, Mul, Named, Neg, Number, Pow, Symbol

T = TypeVar("T")
_REMEMBERED = 1 << 17  # results, so that a long-running process does not grow without bound


def operands_first(roots: Sequence[T], operands: Callable[[T], Sequence[T]]) -> Iterator[T]:
    """Every node of a graph, after its operands."""
    seen: set[T] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, done = stack.pop()
        if done:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack += [(operand, False) for operand in reversed(operands(node))]


def nodes(*roots: Expr, enter: bool | Callable[[Named], bool] = False) -> Iterator[Expr]:
    """Every node, operands first. `enter` says which definitions to look inside."""

    def operands(node: Expr) -> Sequence[Expr]:
        if isinstance(node, Named) and (enter(node) if callable(enter) else enter):
            return (*node.children, node.body)
        return node.children

    return operands_first(roots, operands)


def remembered(function: Callable[..., T]) -> Callable[..., T]:
    """Memoises a function of an expression, and more, that calls itself on the bodies of definitions.

    It is applied to the earliest definitions first, so that a long chain of them never makes a deep recursion.
    """
    known: dict[tuple[Hashable, ...], T] = {}

    @wraps(function)
    def call(expr: Expr, *more: Hashable) -> T:
        if (result := known.get((expr, *more))) is not None:
            return result
        if len(known) > _REMEMBERED:
            known.clear()
        earlier = nodes(expr.body, enter=lambda name: (name, *more) not in known) if isinstance(expr, Named) else ()
        for node in (*(node for node in earlier if isinstance(node, Named) and (node, *more) not in known), expr):
            result = known[node, *more] = function(node, *more)
        return cast(T, result)

    return call


def definitions(*roots: Expr) -> list[Named]:
    """The definitions that the roots need, each after those that it uses."""
    return [node for node in nodes(*roots, enter=True) if isinstance(node, Named)]


def inputs(*roots: Expr) -> list[Symbol | Named]:
    """The symbols and defined names that stand in the roots themselves."""
    return [node for node in nodes(*roots) if isinstance(node, Symbol | Named)]


def rewrite_all(
    roots: Iterable[Expr], rule: Callable[[Expr], Expr], enter: bool | Callable[[Named], bool] = False
) -> dict[Expr, Expr]:
    """What each node becomes when `rule` is applied to it, after it has been applied to its operands."""
    new: dict[Expr, Expr] = {}
    for node in nodes(*roots, enter=enter):
        if isinstance(node, Named) and (enter(node) if callable(enter) else enter):
            new[node] = rule(with_fields(node, body=new[node.body]))
        else:
            new[node] = rule(node.with_children(new[child] for child in node.children))
    return new


def rewrite(root: Expr, rule: Callable[[Expr], Expr], enter: bool | Callable[[Named], bool] = False) -> Expr:
    return rewrite_all([root], rule, enter)[root]


def replace(root: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    """`root` with these nodes replaced, all at once. It does not look inside definitions, or rename bound indices."""
    new: dict[Expr, Expr] = {}
    for node in nodes(root):
        new[node] = replacements.get(node) or node.with_children(new[child] for child in node.children)
    return new[root]


def unfold(root: Expr, which: Callable[[Named], bool] = lambda _: True) -> Expr:
    """`root` with these definitions written out. No derivative by one of them may be left in it."""
    return rewrite(root, lambda node: node.body if isinstance(node, Named) and which(node) else node, enter=which)


def rational(expr: Expr) -> Fraction | None:
    """The value of an expression made of numbers alone, if it is a rational one."""
    if isinstance(expr, Number):
        return expr.value
    if not isinstance(expr, Neg | Add | Mul | Div | Pow):
        return None
    values = []
    for child in expr.children:
        if (value := rational(child)) is None:
            return None
        values.append(value)
    match expr, values:
        case Neg(), [value]:
            return -value
        case Div(), [top, bottom]:
            return top / bottom if bottom else None
        case Pow(), [base, power]:
            return base ** int(power) if power.denominator == 1 and (base or power >= 0) else None
    total = values[0]
    for value in values[1:]:
        total = total + value if isinstance(expr, Add) else total * value
    return total
