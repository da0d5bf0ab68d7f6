"""The notation for an operation, from its record, and marked where it could be taken for another."""

from __future__ import annotations

import re

from derive import ops
from derive.core.expr import Compare, Expr, jacobian, wrap
from derive.core.facts import is_definite
from derive.core.op import Axis, Call
from derive.core.shapes import is_square, is_tensor
from derive.core.sizes import ONE
from derive.render.latex.explicit import bracketed, inner_product, is_along_all
from derive.render.latex.pieces import Level, Piece, at, fenced, raised
from derive.render.latex.product_notation import entrywise, power
from derive.render.latex.typesetter import Typesetter
from derive.render.latex.view_notation import named_axes, numbered_axes, reshape
from derive.render.mathtext.lines import UNBREAKABLE, width
from derive.render.mathtext.repertoire import GREEK
from derive.render.mathtext.tree import braced

# What stands before the brackets around the arguments, the opening one, the inside, the closing one, and the rest.
_ENCLOSED = re.compile(r"(.*?)(\(|\\l[vV]ert) ?(#0.*?) ?(\)|\\r[vV]ert)(.*)")
_ARGUMENT = re.compile(r"(?<!\\)#(\d)")
_IN_AN_EXPONENT = 5  # em


def call(node: Call, printer: Typesetter) -> Piece:
    if pair := inner_product(node):
        printer.used.add("inner_product")
        return Piece(fenced(", ".join(map(printer, pair)), r"\langle", r"\rangle"))
    match node.op:
        case ops.inv:
            return power(node.argument, wrap(-1), printer)
        case ops.matrix_power | ops.any_power:
            return power(node.argument, node.arguments[1], printer)
        case ops.sqrtm:
            printer.used.add("sqrtm")
            return power(node.argument, ops.UNIT / 2, printer)
        case ops.expm if width(printer(node.argument)) < _IN_AN_EXPONENT:
            printer.used.add("expm")
            return raised(Piece(r"\mathrm{e}"), printer(node.argument))
        case ops.frechet:
            return _frechet(node, printer)
        case ops.frechet_jacobian:
            return printer.piece(jacobian(node.detail(*node.arguments), printer.as_variable(node.argument)))
        case ops.where:
            return _cases(node, printer)
        case ops.kron:
            return entrywise(r"\otimes", node.arguments, printer)
        case ops.logdet if is_definite(node.argument):
            return Piece(rf"\log {printer(ops.det(node.argument))}", Level.OPEN)
        case ops.logdet:
            return Piece(rf"\log \, {printer(ops.abs_(ops.det(node.argument)))}", Level.OPEN)
        case ops.sqrt if width(printer(node.argument)) > UNBREAKABLE:
            return printer.piece(node.argument ** (ops.UNIT / 2))
        case ops.var | ops.std if node.detail and node.definition:  # the divisor is not the count, so it must be seen
            return printer.piece(node.definition)
    template = _template(node, printer)
    return _filled(_marked(template, _mark(node, template, printer)), node, printer)


def _cases(node: Call, printer: Typesetter) -> Piece:
    """One line for each branch, or brackets if that is too wide."""
    lines: list[str] = []
    rest: Expr = node
    while isinstance(rest, Call) and rest.op is ops.where:
        test, yes, rest = rest.arguments
        holds = printer.relation(test if isinstance(test, Compare) else Compare("!=", test, ops.ZERO))
        lines.append(f"{printer(yes)} & {holds}")
    lines.append(rf"{printer(rest)} & \text{{{printer.otherwise}}}")
    # After a line break, TeX would take a square bracket for the break's option.
    cells = r" \\ ".join(f"{{}}{line}" if line.startswith("[") else line for line in lines)
    cases = rf"\begin{{cases}} {cells} \end{{cases}}"
    return Piece(cases, Level.OPEN) if width(cases) <= UNBREAKABLE else printer.piece(bracketed(*node.arguments))


def _frechet(node: Call, printer: Typesetter) -> Piece:
    """D expm(A)[E], and for a power D(Aʳ)[E]."""
    printer.used.update(["directional", "frechet"])
    matrix, direction, *exponent = node.arguments
    function = node.detail(matrix, *exponent)
    text = fenced(printer(function)) if exponent else rf" \, {_filled(_template(function, printer), function, printer)}"
    return Piece(rf"\mathrm{{D}}{text}{fenced(printer(direction), '[', ']')}", Level.PRODUCT)


def by_rows(reduction: Call, printer: Typesetter) -> Piece:
    """A reduction that gives a column for each matrix of a stack."""
    printer.used.add("axis")
    if reduction.detail and reduction.definition:
        return reshape(reduction.kept, printer)
    return _filled(_marked(_template(reduction, printer), r"\mathrm{rows}"), reduction, printer)


def _template(node: Call, printer: Typesetter) -> str:
    """The record's LaTeX, or the operation's name if there is none or the author has taken its letter."""
    printer.used.add(node.op.name)
    template = node.op.latex
    name = r"\mathrm{" + node.op.name.replace("_", r"\_") + "}"
    letters = [command for command in re.findall(r"\\[A-Za-z]+", template) if command in GREEK]
    taken = [letter for letter in letters if not printer.names.is_free(letter[1:])]
    if template and not taken:
        return template
    if taken and template.startswith(taken[0]):
        return name + template.removeprefix(taken[0])
    return f"{name}({', '.join(f'#{k}' for k in range(len(node.arguments)))})"


def _mark(node: Call, template: str, printer: Typesetter) -> str:
    """The subscript that says along which axes it acts, or that it acts on each entry."""
    if node.op in (ops.tril, ops.triu) and node.detail:
        printer.used.add("diagonal_offset")
        return str(node.detail)
    if node.op.takes_axis and not is_along_all(node):
        return _axis_mark(node, template, printer)
    if node.op is ops.norm and len(node.argument.axes) > 1:
        printer.used.add("frobenius")
        return "F"
    if node.op.is_entrywise and node.axes:
        printer.used.add("entrywise_function")
        if is_square(node.shape) and node.shape[-1] is not ONE and node.op.arity == 1:
            printer.used.add("entrywise_square")
            return r"\odot"
    return ""


def _axis_mark(node: Call, template: str, printer: Typesetter) -> str:
    shape = node.argument.shape
    words: dict[Axis, str] = {len(shape) - 1: "rows", len(shape) - 2: "cols"}
    if is_tensor(shape) and node.op.is_reduction:  # its result is no stack of columns, as "rows" would say
        printer.used.add("reduction")
    elif word := words.get(node.axis):
        printer.used.add("axis")
        return rf"\mathrm{{{word}}}"
    if template.endswith(")"):
        return named_axes(shape, node.along, printer)
    return numbered_axes(node.along, printer)  # under a norm's bars, a size p would be read as the norm's order


def _marked(template: str, mark: str) -> str:
    if not mark:
        return template
    if template.endswith(")"):
        return template.replace("(#0", f"_{braced(mark)}(#0", 1)
    if template.endswith("_{#1}"):
        return f"{template[:-1]},{mark}}}"
    return f"{template}_{braced(mark)}"


def _filled(template: str, node: Call, printer: Typesetter) -> Piece:
    """The template with its arguments put in, and its brackets as tall as they need."""

    def fill(text: str, level: Level = Level.SUM) -> str:
        return _ARGUMENT.sub(lambda found: _argument(node, int(found[1]), level, printer), text)

    if parts := _ENCLOSED.fullmatch(template):
        before, opening, inside, closing, after = parts.groups()
        is_composite = " " in before.strip()  # log Γ(x), whose square needs brackets
        text = fill(before) + fenced(fill(inside), opening, closing) + fill(after)
        return Piece(text, Level.POWER if is_composite or "^" in after else Level.ATOM)
    if "#0" not in template or "{#0}" in template:
        return Piece(fill(template))
    return Piece(fill(template, Level.ATOM), Level.ENTRYWISE if " " in template else Level.POWER)


def _argument(node: Call, number: int, level: Level, printer: Typesetter) -> str:
    argument = node.arguments[number]
    return printer(argument) if level is Level.SUM else at(level, printer.piece(argument))
