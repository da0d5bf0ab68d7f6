"""The notation for the table's functions, marked where one could be taken for another."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from derive import ops
from derive.core.expr import wrap
from derive.core.facts import is_definite
from derive.core.op import Call
from derive.core.shapes import is_matrix, is_square
from derive.render.latex.explicit import inner_product
from derive.render.latex.pieces import Level, Piece, fenced
from derive.render.latex.products import entrywise, power
from derive.render.mathtext.lines import UNBREAKABLE, width
from derive.render.mathtext.tree import braced

if TYPE_CHECKING:
    from derive.render.latex.printer import Printer

_ENCLOSED = re.compile(r"(.*?)(\(|\\l[vV]ert) ?(#.*?) ?(\)|\\r[vV]ert)(.*)")


def call(node: Call, printer: Printer) -> Piece:
    function, arguments = node.op, node.arguments
    if pair := inner_product(node):
        printer.used.add("inner_product")
        return Piece(fenced(", ".join(map(printer, pair)), r"\langle", r"\rangle"))
    match function:
        case ops.inv | ops.matrix_power:
            return power(node.argument, arguments[1] if arguments[1:] else wrap(-1), printer)
        case ops.kron:
            return entrywise(r"\otimes", arguments, printer)
        case ops.logdet:
            determinant = ops.det(node.argument)
            size = determinant if is_definite(node.argument) else ops.abs_(determinant)
            return Piece((r"\log " if size is determinant else r"\log \, ") + printer(size), Level.OPEN)
        case ops.sqrt if width(printer(node.argument)) > UNBREAKABLE:
            return printer.piece(node.argument ** (ops.UNIT / 2))
    printer.used.add(function.name)
    texts = [printer.relation(a) if function is ops.where and not k else printer(a) for k, a in enumerate(arguments)]
    return Piece(_filled(_marked(_template(node, printer), _mark(node, printer)), texts))


def _template(node: Call, printer: Printer) -> str:
    """The function's LaTeX, or its name if the author has taken its letter."""
    letter = re.fullmatch(r"\\(\w+)(\(#0\))?", node.op.latex)
    if letter and not printer.names.is_free(letter[1]):
        return rf"\mathrm{{{node.op.name}}}{letter[2] or ''}"
    return node.op.latex or rf"\mathrm{{{node.op.name}}}({', '.join(f'#{k}' for k in range(len(node.arguments)))})"


def _mark(node: Call, printer: Printer) -> str:
    if node.axis is not None:
        printer.used.add("axis")
        return rf"\mathrm{{{'rows' if node.axis == len(node.argument.shape) - 1 else 'cols'}}}"
    if node.op is ops.norm and is_matrix(node.argument.shape):
        printer.used.add("frobenius")
        return "F"
    if node.op.is_entrywise and node.axes:
        printer.used.add("entrywise_function")
        if is_square(node.shape) and node.op.arity == 1:
            printer.used.add("entrywise_square")
            return r"\odot"
    return ""


def _marked(template: str, mark: str) -> str:
    if not mark:
        return template
    if template.endswith(")"):
        return template.replace("(", f"_{braced(mark)}(", 1)
    return f"{template[:-1]},{mark}}}" if template.endswith("_{#1}") else f"{template}_{braced(mark)}"


def _filled(template: str, arguments: Sequence[str]) -> str:
    """The template with its arguments put in, and its brackets as tall as they need."""

    def fill(text: str) -> str:
        return re.sub(r"#(\d)", lambda place: arguments[int(place[1])], text)

    parts = _ENCLOSED.fullmatch(template)
    return parts[1] + fenced(fill(parts[3]), parts[2], parts[4]) + fill(parts[5]) if parts else fill(template)
