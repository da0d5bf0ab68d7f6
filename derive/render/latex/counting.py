"""Where counting starts. The language counts from 0, and a document from 1 unless a reader could see the difference.

From 1, the entry `x[i + j]` is at the place (i - 1) + (j - 1) + 1, which is i + j - 1.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from derive import ops
from derive.core.expr import Compare, Delta, Entry, Expr, Index, Symbol
from derive.core.op import Call
from derive.core.positions import Affine, affine, is_label, is_position
from derive.core.sizes import Size
from derive.core.walk import nodes, replace


class Multiple(NamedTuple):
    """step · counter, or step · (counter - 1) if it `is_lowered`. The counter is an index or a label."""

    counter: Expr
    step: Size
    is_lowered: bool


class Count(NamedTuple):
    terms: list[Multiple]
    offset: Size


def is_countable(expr: Expr) -> bool:
    """Whether it is a whole number that is affine in indices and labels."""
    return not expr.axes and _read(expr)[0] is not None


def first_place(written: Iterable[Expr]) -> int:
    """0 if these have labels, a recurrence, or an index that stands as a number, and else 1."""
    return 0 if any(map(_shows_the_count, nodes(*written, enter=True))) else 1


def _shows_the_count(node: Expr) -> bool:
    match node:
        case Symbol(classes=classes):
            return classes is not None
        case Call(ops.scan | ops.arange):
            return True
        case Entry() | Delta():
            return False
        case Compare() if all(map(is_countable, node.children)):
            return False
    return not is_position(node) and any(map(is_position, node.children))


def counted(expr: Expr, shift: int, first: int) -> Count:
    """`expr + shift`, in counters that start at `first`.

    From 1, a step that is a size keeps its bracket, as in (a - 1) h + b, and a number does not: 2 i - 1.
    """
    place, labels = _read(expr)
    assert place is not None
    terms, offset = [], place.offset + shift
    for index, step in place.steps:
        terms.append(Multiple(labels.get(index, index), step, is_lowered=bool(first and step.names)))
        if first and not step.names:
            offset -= step
    return Count(terms, offset)


def _read(expr: Expr) -> tuple[Affine | None, dict[Expr, Expr]]:
    """The affine form, in which an index stands for each label, and the label of each such index."""
    stand_ins: dict[Expr, Expr] = {
        label: Index(str(label), Size.of("classes")) for label in nodes(expr) if is_label(label)
    }
    return affine(replace(expr, stand_ins)), {index: label for label, index in stand_ins.items()}
