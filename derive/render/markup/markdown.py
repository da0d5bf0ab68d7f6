"""Text and formulas for Markdown, as GitHub renders it or as a notebook does."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from derive.render.block_types import Code, Display, Formula, Text
from derive.render.markup import aligned
from derive.render.mathtext.lines import broken, width
from derive.render.mathtext.plain_math import plain
from derive.render.mathtext.repertoire import GREEK

_ROOM = 32  # em: with a reason beside it, this fills GitHub's column
_SPECIAL = re.compile(r"[\\`*_\[\]<>&#|~$]|(?<=\{)[{%]")
_STARTS_A_BLOCK = re.compile(r"^(\d*)(?=(?<=\d)[.)](?: |$)|(?<!\d)[-+=])")
_TOKEN = "|".join(["[A-Za-z0-9]", *map(re.escape, [*GREEK, r"\top", r"\star", r"\prime"])])
_ONE_TOKEN = re.compile(rf"((?<!\\)[_^]|\\(?:math(?:bf|rm|sf|bb|cal)|boldsymbol|hat|tilde|bar|sqrt))\{{({_TOKEN})\}}")
_FRACTION = re.compile(rf"(\\frac)\{{({_TOKEN})\}}\{{({_TOKEN})\}}")
_IN_TEXT = str.maketrans(dict.fromkeys("\\{}$%&#^_~", " "))


def text(spans: Text, notebook: bool) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\", "".join(_span(span, notebook) for span in spans))


def _span(span: str | Formula | Code, notebook: bool) -> str:
    if isinstance(span, Formula):
        # Between backticks, GitHub leaves underscores alone and lets a word follow without a space.
        return f"${_without_tags(span.latex)}$" if notebook else f"$`{_sparing(_without_tags(span.latex))}`$"
    return f"`{span.text}`" if isinstance(span, Code) else _SPECIAL.sub(r"\\\g<0>", span)


def _without_tags(latex: str) -> str:
    """A space after `<` means nothing to TeX, and keeps a renderer without math from seeing HTML."""
    return re.sub(r"<(?! )", "< ", latex)


def _sparing(latex: str) -> str:
    """Without the braces around one token, since GitHub renders only so many on a page."""
    latex = _FRACTION.sub(r"\1 \2 \3 ", latex)
    return re.sub(r"(?<!\\) +(?=[ _^}]|$)", "", _ONE_TOKEN.sub(_unbraced, latex))


def _unbraced(found: re.Match[str]) -> str:
    before, token = found.groups()
    return before + " " * (before[-1].isalpha() and token.isalnum()) + token + " " * token.startswith("\\")


def remark(spans: Text) -> str:
    """A reason, as math. Its own formulas stay inside the text, so that they are not read as part of the step."""
    inner = "".join(
        rf"\({_sparing(span.latex)}\)" if isinstance(span, Formula) else str(span).translate(_IN_TEXT) for span in spans
    )
    return rf"\text{{{inner}}}"


def lines(display: Display) -> list[aligned.Line]:
    return aligned.lines(display, _ROOM, width, broken)


def label(latex: str) -> str:
    """A vertex's name for Mermaid, with its entity codes for all that it might read as syntax."""
    return re.sub(r"[^\w\u0080-\uffff]", lambda found: f"#{ord(found[0])};", plain(latex))


def fence(source: str) -> str:
    return "`" * max(3, *(len(run) + 1 for run in re.findall("`*", source)))


def filters(notebook: bool) -> dict[str, Callable[..., Any]]:
    return {
        "text": partial(text, notebook=notebook),
        "remark": remark,
        "lines": lines,
        "cells": lambda line: _sparing(_without_tags(aligned.cells(line))),
        "label": label,
        "fence": fence,
    }
