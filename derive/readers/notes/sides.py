"""One side of an equation, with all of its readings."""

from __future__ import annotations

from dataclasses import dataclass, replace

from derive.core import limits
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Derivative, Expr, Named
from derive.core.walk import nodes
from derive.readers.notes.choices import Choices
from derive.readers.notes.formula_state import Context
from derive.readers.notes.names import Marks
from derive.readers.notes.reader import Reader
from derive.readers.notes.scope import Scope
from derive.readers.notes.syntax import parse

ATTEMPTS = 120  # ways through one side's doubts
READINGS = 16
TOO_MANY = "it has too many readings to try: add brackets, and give each I and 1 its size"


@dataclass(frozen=True)
class Side:
    """With no reading, `problem` says why; it is a `misfit` if every symbol is known, but the shapes do not fit."""

    readings: tuple[Expr, ...] = ()
    problem: str = ""
    misfit: bool = False
    is_listing: bool = False  # whether it only lists entries, as (y_1, \dots, y_n) does
    doubt: str = ""  # why the author may mean none of the readings


def read_side(context: Context, marks: Marks) -> Side:
    try:
        tree = parse(marks)
    except DeriveError as error:
        return Side(problem=error.message, is_listing=any(mark.kind == "DOTS" for mark in marks))
    choices, steps = Choices(), 0
    found: dict[Expr, Reader] = {}
    strain: dict[Expr, int] = {}
    failures: list[DeriveError] = []
    for _ in range(ATTEMPTS):
        reader = Reader(context, choices)
        try:
            reading = _within_limits(reader.read(tree), context.scope)
            found.setdefault(reading, reader)
            strain.setdefault(reading, choices.strain)
        except DeriveError as error:
            failures.append(error)
        steps += reader.steps
        if not (more := choices.advance()) or len(found) == READINGS or steps > limits.NODES:
            break
    if not found and any(mark.at in context.constants for mark in marks):
        return read_side(replace(context, constants={}), marks)
    if not found:
        first = failures[0]
        return Side(problem=first.message, misfit=isinstance(first, ShapeError) and not more)
    readings = sorted(found, key=strain.__getitem__)
    first_reader, *others = map(found.__getitem__, readings)
    context.free.update(
        item for item in first_reader.free.items() if all(item in other.free.items() for other in others)
    )
    return Side(tuple(readings), doubt=TOO_MANY if more else first_reader.doubt)


def _within_limits(expr: Expr, scope: Scope) -> Expr:
    """Functions of functions can make a short formula very deep, and derivatives of derivatives one of high order."""
    sizes = scope.extents
    for node in nodes(expr, enter=lambda name: name not in sizes):
        if node not in sizes:
            orders, depths = zip(*(sizes[part] for part in node.children), (0, 0), strict=True)
            order = sizes[node.body][0] if isinstance(node, Named) else max(orders) + isinstance(node, Derivative)
            sizes[node] = order, max(depths) + 1
    if sizes[expr][0] > limits.DERIVATIVE_ORDER:
        raise DeriveError(f"this derivative's order is too large: the limit is {limits.DERIVATIVE_ORDER}")
    if sizes[expr][1] > limits.NESTING:
        raise DeriveError(f"this is nested too deeply once written out: the limit is {limits.NESTING} levels")
    return expr
