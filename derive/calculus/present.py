"""The answers as they are shown: a short helper that is used once is written out, and what repeats gets a name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace as with_fields

from derive.calculus.names import Namer
from derive.core import functions as fn
from derive.core.expr import Build, Call, Expr, Named, Transpose
from derive.core.walk import inputs, nodes
from derive.indices.forms import operations

_INLINE = 3  # operations in a helper that is not worth its own line if it is used once
_SAVING = 2  # operations that a new name must save


def present(answers: Sequence[Named], authors: Collection[str], namer: Namer) -> list[Named]:
    """The answers, in order, with the same values. Names in `authors` stay as they are."""
    shown = set(answers)

    def is_open(named: Named) -> bool:
        return named in shown or named.name not in authors

    def uses_in(roots: Sequence[Named]) -> Counter[Expr]:
        parts = (
            (node.body,) if isinstance(node, Named) and is_open(node) else node.children
            for node in nodes(*roots, enter=is_open)
        )
        return Counter(part for children in parts for part in children)

    uses = uses_in(answers)
    new: dict[Expr, Expr] = {}
    names = {node.body: node for node in uses if isinstance(node, Named) and node not in shown and is_open(node)}
    in_helpers = set(inputs(*names))
    bodies = {answer.body for answer in answers}
    for node in nodes(*answers, enter=is_open):
        if isinstance(node, Named) and is_open(node):
            body = (
                node.body.with_children(new[child] for child in node.body.children)
                if node.body.children
                else new[node.body]
            )
            passing = node not in shown and _is_passing(body, uses[node]) and node not in in_helpers
            new[node] = body if passing else with_fields(node, body=body)
            if node.body in names and not passing:
                new[node.body] = new[node]
            continue
        new[node] = written = node.with_children(new[child] for child in node.children)
        if node not in names and node not in bodies and not node.free and (role := _role(node, written, uses[node])):
            new[node] = namer.by_role(role, written)
    return [named for answer in answers if isinstance(named := new[answer], Named)]


def _is_passing(body: Expr, uses: int) -> bool:
    if isinstance(body, Build) or (isinstance(body, Call) and body.function is fn.softmax):
        return False
    return (
        operations(body) <= _INLINE
        if uses == 1
        else isinstance(body, Call) and body.function is fn.inv and operations(body) == 1
    )


def _role(node: Expr, written: Expr, uses: int) -> str | None:
    """What to call a part that deserves a name."""
    if isinstance(node, Build):
        return "array"
    if not node.variables:
        return None
    if isinstance(node, Call) and node.function is fn.softmax and uses > 1:
        return "shares"
    saving = (uses - 1) * operations(written)
    return (
        "repeat"
        if saving >= _SAVING and operations(written) > 1 + isinstance(node, MatMul) and not isinstance(node, Transpose)
        else None
    )
