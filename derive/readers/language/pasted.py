"""Python's definitions and imports in a problem's text. They are cut out, so that the grammar meets only its own."""

from __future__ import annotations

import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass

_PROSE_OR_COMMENT = r"""r?\"\"\".*?\"\"\"|'''.*?'''|[“”]{3}.*?[“”]{3}|"[^"\n]*"|\#[^\n]*"""
_DEFINITION = r"(?:[ \t]*@[^\W\d][^\n]*\n)*[ \t]*(?:def[ \t]+[^\W\d]\w*[ \t]*\(|class[ \t]+[^\W\d]\w*[ \t]*[(:])"
_IMPORT = (
    r"[ \t]*(?:import[ \t]+(?!as[ \t]+r?[\"'“])[^\W\d]|from[ \t]+[\w.]+[ \t]+import\b)(?:\([^()]*\)|\\\n|[^\n;#])*"
)
_START = re.compile(
    f"{_PROSE_OR_COMMENT}|^(?P<definition>{_DEFINITION})|(?:^|(?<=;))(?P<import>{_IMPORT})", re.M | re.S
)


@dataclass(frozen=True)
class Pasted:
    text: str
    line: int


def cut_out(text: str) -> tuple[str, list[Pasted]]:
    """The text with spaces in the place of its Python, and that Python."""
    pieces, pasted = [], []
    done = searched = 0
    line = 1
    while found := _START.search(text, searched):
        start, searched = found.span()
        if found.lastgroup is None:
            continue
        if found.lastgroup == "definition":
            searched = max(_end_of_definition(text, start), searched)
        line += text.count("\n", done, start)
        pasted.append(Pasted(text[start:searched], line))
        line += text.count("\n", start, searched)
        pieces += [text[done:start], re.sub(r"[^\n]", " ", text[start:searched])]
        done = searched
    return "".join([*pieces, text[done:]]), pasted


def _end_of_definition(text: str, start: int) -> int:
    """After its last line that is indented further than its first. Only that much is taken for Python."""
    ends: list[int] = []  # of the lines that were read
    is_inside = False  # a statement that goes on in the next line
    is_opened = False  # past the decorators
    indentation = _indentation(text[start : start + 200])

    def lines() -> Iterator[str]:
        nonlocal is_inside
        for found in re.compile(r"[^\n]*\n?").finditer(text, start):
            is_code = found[0].strip()[:1] not in ("", "#")
            if is_code and is_opened and not is_inside and _indentation(found[0]) <= indentation:
                return
            ends.append(found.end())
            is_inside |= is_code
            yield found[0]

    supply = lines()
    try:
        for token in tokenize.generate_tokens(lambda: next(supply, "")):
            is_opened |= token.string in ("def", "class")
            is_inside &= token.type != tokenize.NEWLINE
    except (tokenize.TokenError, SyntaxError):
        pass  # Python's parser will say what is wrong
    return ends[-1]


def _indentation(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip(" \t"))].expandtabs())
