"""Text and aligned formulas for a terminal."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from derive.render.block_types import Display, Formula, Graph, Text
from derive.render.markup import aligned
from derive.render.mathtext.lines import broken
from derive.render.mathtext.plain_math import atom_columns, columns, plain, plain_text, with_braces

_STYLES = {"bold": "1", "dim": "2", "proved": "32", "tested": "33", "undecided": "33", "refuted": "31"}
_GLUE = "\N{NO-BREAK SPACE}"
_INDENT = "    "


@dataclass(frozen=True)
class Terminal:
    """What the screen can show. The default suits a pipe."""

    width: int = 100
    unicode: bool = True
    colour: bool = False

    def filters(self) -> dict[str, Callable[..., Any]]:
        return {name: getattr(self, name) for name in ("text", "styled", "wrapped", "rule", "display", "graph")}

    def text(self, spans: Text) -> str:
        return "".join(
            self._math(span.latex).replace(" ", _GLUE)
            if isinstance(span, Formula)
            else plain_text((span,), self.unicode)
            for span in spans
        )

    def styled(self, text: str, style: str | None) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and style in _STYLES and text else text

    def wrapped(self, text: str, indent: str = "") -> str:
        """The text in lines, of which all but the first start with `indent`. A short formula is never split."""
        lines, room = [""], min(self.width, 100) - len(indent)
        for word in (w for long in text.split(" ") for w in (long.split(_GLUE) if len(long) > room / 2 else [long])):
            if lines[-1] and _visible(lines[-1]) + 1 + _visible(word) > room:
                lines.append("")
            lines[-1] += " " * bool(lines[-1]) + word
        return f"\n{indent}".join(lines).replace(_GLUE, " ")

    def rule(self, text: str, heavy: bool = False) -> str:
        return ("─═" if self.unicode else "-=")[heavy] * min(self.width, columns(text))

    def _math(self, latex: str) -> str:
        return plain(latex, self.unicode)

    def display(self, display: Display) -> str:
        room = self.width - len(_INDENT) - 4 * display.boxed
        cut = partial(broken, measure=partial(atom_columns, unicode=self.unicode))
        lines = aligned.lines(display, room, lambda latex: columns(self._math(latex)), partial(self._broken, cut))
        rows = list(self._rows(lines, room))
        if display.boxed:
            inner = max(map(_visible, rows))
            a, b, c, d, across, down = "┌┐└┘─│" if self.unicode else "++++-|"
            sides = [f"{down} {_padded(row, inner)} {down}" for row in rows]
            rows = [a + across * (inner + 2) + b, *sides, c + across * (inner + 2) + d]
        return "\n".join(_INDENT + row for row in rows)

    def _broken(self, cut: Callable[[str, float], list[str]], latex: str, room: float) -> list[str]:
        return [latex] if columns(self._math(latex)) <= room else cut(latex, room)

    def _rows(self, lines: list[aligned.Line], room: int) -> Iterator[str]:
        """Reasons stand in a column of their own. One that does not fit beside its formula goes below it."""
        lefts = [with_braces(line.left, self.unicode) for line in lines]
        margin = max(columns(left) for left, _ in lefts)
        formulas, braces = [], []
        for line, (left, under_left) in zip(lines, lefts, strict=True):
            right, under_right = with_braces("{}" * line.continued + line.right, self.unicode)
            indent, start = " " * (margin - columns(left)), margin + bool(margin) + 2 * line.continued
            formulas.append(_padded(indent + left, start) + right)
            braces.append((_padded(indent + under_left, start) + under_right).rstrip())
        remarks = [plain_text(line.remark, self.unicode) for line in lines]
        column = max(0, min(max(map(columns, formulas)) + 3, room - max(map(columns, remarks))))
        for line, formula, under, remark in zip(lines, formulas, braces, remarks, strict=True):
            shown = self.styled(remark, "refuted" if line.outcome == "refuted" else "dim")
            beside = _padded(formula + "   ", column)
            fits = columns(beside) + columns(remark) <= room
            yield beside + shown if remark and fits else formula
            yield from filter(None, [self.styled(under, "dim"), " " * column + shown if remark and not fits else ""])

    def graph(self, graph: Graph) -> str:
        """A line for each run of arrows that does not fork."""
        users: dict[str, list[str]] = {}
        for edge in sorted(graph.edges, key=lambda edge: edge.source.number):
            users.setdefault(edge.source.latex, []).append(edge.target.latex)
        lines = []
        while users:
            run = [[next(iter(users))]]
            while len(run[-1]) == 1 and run[-1][0] in users:
                run.append(users.pop(run[-1][0]))
            lines.append(_INDENT + self._math(r" \to ".join(map(", ".join, run))))
        return "\n".join(lines)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _visible(text))


def _visible(text: str) -> int:
    return columns(re.sub("\x1b\\[\\d+m", "", text))
