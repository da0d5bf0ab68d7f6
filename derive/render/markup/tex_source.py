"""Text and formulas for LaTeX."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

from derive.render.block_types import Code, Display, Formula, Graph, Text
from derive.render.markup import aligned
from derive.render.mathtext.lines import broken, width
from derive.render.mathtext.plain_math import LOWERED, RAISED, plain, plain_text
from derive.render.mathtext.repertoire import COMMAND_FOR
from derive.render.prose import printable

_ROOM = 40  # em, in a text that is 41.5 em wide
_FRAGMENT_ROOM = 32  # the article class's own text is 34.5 em wide
_BOX_LINES = 12  # a box cannot break across pages
_CODE_COLUMNS = 104
_ESCAPES = (
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: rf"\ensuremath{{{command}}}" for c, command in COMMAND_FOR.items() if c not in "…"}
    | {c: rf"\ensuremath{{{mark}{{{COMMAND_FOR.get(big, big)}}}}}" for mark, table in (("^", RAISED), ("_", LOWERED))
       for big, c in table.items() if not c.isascii() and c not in COMMAND_FOR and c != "°"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"√": r"\ensuremath{\surd}", "ℝ": r"\ensuremath{\mathbb{R}}", "ℒ": r"\ensuremath{\mathcal{L}}"}
)  # fmt: skip
_TEXT = str.maketrans(_ESCAPES)
_CODE = str.maketrans(_ESCAPES | {"'": r"\textquotesingle{}", " ": "\\ ", "[": "[", "]": "]"})
_BEYOND_PDFLATEX = re.compile(
    "[^\\x00-\\u0125\\u0128-\\u0137\\u0139-\\u013e\\u0141-\\u0148\\u014a-\\u0165\\u0168-\\u017e–—‘’“”…€]"
)
_HANGUL = re.compile("[\u1100-\u11ff\u3040-\u9fff\uac00-\ud7af]")  # with the kana and hanja that kotex covers too


def needs_xelatex(source: str) -> bool:
    return bool(_BEYOND_PDFLATEX.search(source))


def escaped(words: str) -> str:
    """The words as LaTeX text. A word too long for a line may break anywhere."""
    words = re.sub(r'(^|[\s(])"(?=\S)', r"\1“", words).replace('"', "”")
    pieces = re.split(r"(\S{30,})", words)
    return "".join(
        r"\allowbreak{}".join(c.translate(_TEXT) for c in piece) if k % 2 else piece.translate(_TEXT)
        for k, piece in enumerate(pieces)
    )


def text(spans: Text) -> str:
    return "".join(map(_span, spans))


def heading(spans: Text) -> str:
    """With math in it, it also has a plain form, which hyperref needs for a bookmark."""
    whole = text(spans)
    if not re.search(r"\$|\\ensuremath|\\allowbreak", whole):
        return whole
    words = "".join(
        plain(span.latex, unicode=False) if isinstance(span, Formula) else plain_text((span,)) for span in spans
    )
    bookmark = "".join(" " if ord(character) in _TEXT else character for character in words)
    return rf"\texorpdfstring{{{whole}}}{{{' '.join(bookmark.split())}}}"


def _span(span: str | Formula | Code) -> str:
    if isinstance(span, Formula):
        return " ".join(f"${part}$" for part in broken(span.latex, _FRAGMENT_ROOM))
    return rf"\texttt{{{escaped(span.text)}}}" if isinstance(span, Code) else escaped(span)


def listing(source: str) -> Iterator[str]:
    """Code as lines of plain text, which no content can escape from."""
    for line in source.splitlines():
        indent = " " * (len(line) - len(line.lstrip()))
        words = printable(unicodedata.normalize("NFC", line.strip()))
        words = line.strip() if line.isascii() and line.isprintable() else words
        for part in textwrap.wrap(words, _CODE_COLUMNS, initial_indent=indent, subsequent_indent=indent + "    ") or [
            ""
        ]:
            yield re.sub(r"([-,])(?=\1)", r"\1{}", part.translate(_CODE))


def _column_width(graph: Graph, room: float) -> float:
    columns = 1 + max(vertex.column for vertex in graph.vertices)
    return round(min(room / columns, max(width(vertex.latex) for vertex in graph.vertices) + 4), 1)


def filters(fragment: bool) -> dict[str, Callable[..., Any]]:
    room = _FRAGMENT_ROOM if fragment else _ROOM

    def lines(display: Display) -> list[aligned.Line]:
        return aligned.lines(display, room - 1.5 * display.boxed, width, broken)

    return {
        "text": text,
        "heading": heading,
        "lines": lines,
        "fits_a_page": lambda display: len(lines(display)) <= _BOX_LINES,
        "cells": aligned.cells,
        "listing": listing,
        "column_width": lambda graph: _column_width(graph, room),
        "needs_xelatex": needs_xelatex,
        "has_hangul": _HANGUL.search,
    }
