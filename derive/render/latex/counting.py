"""Counting from 1. The language's indices and labels start at 0, so each is one less than its letter on the page.

The entry `x[i + j]` is at the place (i - 1) + (j - 1) + 1, which is i + j - 1. The number `k` in `t**k` is k - 1.
"""

from __future__ import annotations

from typing import NamedTuple

from derive.core.expr import Expr, Index
from derive.core.positions import Affine, affine, is_label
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


def one_based(expr: Expr, shift: int) -> Count:
    """`expr + shift`. A step that is a size keeps its bracket, as in (a - 1) h + b, and a number does not: 2 i - 1."""
    place, labels = _read(expr)
    assert place is not None
    terms, offset = [], place.offset + shift
    for index, step in place.steps:
        terms.append(Multiple(labels.get(index, index), step, is_lowered=bool(step.names)))
        if not step.names:
            offset -= step
    return Count(terms, offset)


def _read(expr: Expr) -> tuple[Affine | None, dict[Expr, Expr]]:
    """The affine form, in which an index stands for each label, and the label of each such index."""
    stand_ins: dict[Expr, Expr] = {
        label: Index(str(label), Size.of("classes")) for label in nodes(expr) if is_label(label)
    }
    return affine(replace(expr, stand_ins)), {index: label for label, index in stand_ins.items()}
