"""Text and formulas for HTML, with MathML."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from markupsafe import Markup, escape
from math_core import LatexToMathML

from derive.render.block_types import Code, Display, Formula, Graph, Text, Vertex
from derive.render.markup import aligned
from derive.render.mathtext import repertoire
from derive.render.mathtext.lines import broken, width
from derive.render.mathtext.plain_math import plain_text
from derive.render.mathtext.tree import parse

_PHONE = 17  # em: no piece of a formula is wider, so a browser can wrap it on any screen
_SIDE_BY_SIDE = 6  # em: on a phone, a wider left side stands above its right side
_LEFT_COLUMN = 12  # em: on any screen, a wider one does
_ROW_HEIGHT, _VERTEX_HEIGHT, _GAP = 44, 32, 32  # px
_INFIX = repertoire.BINARY | repertoire.RELATIONS
_converter = LatexToMathML(continue_on_error=True)


@lru_cache(maxsize=4096)
def mathml(latex: str, display: bool = False) -> Markup:
    """An inline element, even in display style, so that the pieces of a formula flow like words."""
    latex = re.sub(r"\\big[lr](?=[()])", "", latex)  # browsers leave gaps around a slightly larger bracket
    element = _converter.convert_with_local_state(latex, displaystyle=display)
    # A browser stretches a brace only so far, so the style sheet draws it.
    element = element.replace("<mo>⏟</mo>", '<mo class="brace">⏟</mo>')
    return Markup(element.replace('<math display="block">', '<math displaystyle="true">', 1))


def formula(latex: str, display: bool = True) -> Markup:
    pieces = broken(latex, _PHONE) if latex else []
    # An empty group before an operator gives it the space that it has between operands.
    infix = [parse(piece)[0].head in (_INFIX if k else repertoire.RELATIONS) for k, piece in enumerate(pieces)]
    return Markup("<wbr>").join(mathml("{}" * gap + piece, display) for gap, piece in zip(infix, pieces, strict=True))


def text(spans: Text) -> Markup:
    return Markup().join(map(_span, spans))


def _span(span: str | Formula | Code) -> Markup:
    if isinstance(span, Formula):
        return formula(span.latex, display=False)
    return Markup("<code>{}</code>").format(span.text) if isinstance(span, Code) else escape(span)


def source(display: Display) -> str:
    """The LaTeX that the copy button gives."""
    if len(display.rows) == 1:
        return display.rows[0].latex
    rows = (aligned.cells(aligned.Line(row.left, f"{row.relation} {row.right}")) for row in display.rows)
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


@dataclass(frozen=True)
class Drawing:
    """A graph in pixels: each vertex's LaTeX with the corner of its box, and each edge as a path."""

    width: int
    height: int
    box: tuple[int, int]
    vertices: list[tuple[str, int, int]]
    paths: list[str]


def drawing(graph: Graph) -> Drawing:
    box = round(18 * max(width(vertex.latex) for vertex in graph.vertices)) + 16
    reach = max(vertex.row for vertex in graph.vertices)
    top = _ROW_HEIGHT * any(edge.course != "straight" for edge in graph.edges) * 3 // 4

    def corner(vertex: Vertex) -> tuple[int, int]:
        return 1 + vertex.column * (box + _GAP), 1 + top + round((vertex.row + reach) * _ROW_HEIGHT)

    paths = []
    for edge in graph.edges:
        (x0, y0), (x1, y1) = corner(edge.source), corner(edge.target)
        if edge.course != "straight":
            side = _VERTEX_HEIGHT if edge.course == "below" else 0
            peak = max(y0, y1) + side + 2 * top if side else min(y0, y1) - 1.6 * top
            paths.append(
                f"M{x0 + box * 3 // 4} {y0 + side}Q{(x0 + x1 + box) // 2} {peak:.0f} {x1 + box // 4} {y1 + side}"
            )
        else:
            paths.append(f"M{x0 + box} {y0 + _VERTEX_HEIGHT // 2}L{x1 - 2} {y1 + _VERTEX_HEIGHT // 2}")
    corners = [(vertex.latex, *corner(vertex)) for vertex in graph.vertices]
    size = max(x for _, x, _ in corners) + box + 1, max(y for *_, y in corners) + _VERTEX_HEIGHT + 1 + top * bool(reach)
    return Drawing(*size, (box, _VERTEX_HEIGHT), corners, paths)


def filters() -> dict[str, Callable[..., Any]]:
    return {
        "text": text,
        "plain": plain_text,
        "formula": formula,
        "source": source,
        "drawing": drawing,
        "stands_alone": lambda row: width(row.left) > _LEFT_COLUMN,
        "is_wide": lambda display: any(width(row.left) > _SIDE_BY_SIDE for row in display.rows),
    }
