"""An author's prose. It stays text, but for `$…$` and `$$…$$` of listed commands, `code`, lists and headings."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

from derive.render.block_types import Block, Code, Display, Formula, Heading, Items, Paragraph, Row, Text
from derive.render.mathtext.tree import safe

# As in Pandoc, no space stands inside either dollar sign and no digit follows, so that prices stay prices.
_INLINE = re.compile(r"(\\\$|\$[^\s$](?:[^$]*[^\s$\\])?\$(?!\d)|`[^`]+`)")
_DISPLAY = re.compile(r"\$\$([^$]+)\$\$")
_HEADING = re.compile(r"\s*#+ +(\S.*)")
_BULLET = re.compile(r"^[ \t]*[-*•] +", re.MULTILINE)
_INVISIBLE = frozenset({"Cc", "Cf", "Cs", "Co", "Cn"})


def printable(text: str) -> str:
    """The text on one line, without the characters that steer a terminal or hide in a page."""
    text = re.sub(r"\s+", " ", text)
    return text if text.isprintable() else "".join(c for c in text if unicodedata.category(c) not in _INVISIBLE)


def sentence(source: str) -> Text:
    parts = _INLINE.split(printable(unicodedata.normalize("NFC", source)))
    return tuple(_marked(part) if k % 2 else part for k, part in enumerate(parts) if part)


def _marked(part: str) -> str | Formula | Code:
    if part[0] == "`":
        return Code(part[1:-1])
    if part[0] == "\\":
        return "$"
    math = safe(part[1:-1])
    return part if math is None else Formula(math)


def paragraphs(source: str) -> Iterator[Block]:
    for paragraph in re.split(r"\n\s*\n", source):
        if heading := _HEADING.match(paragraph):
            yield Heading(2, sentence(heading[1].strip()))
            paragraph = paragraph[heading.end() :]
        for k, part in enumerate(_DISPLAY.split(paragraph)):
            if k % 2 and (math := safe(printable(part))):
                yield Display((Row(math, "", ""),))
            elif k % 2:
                yield Paragraph((printable(f"$${part}$$"),))
            else:
                first, *items = (sentence(piece.strip()) for piece in _BULLET.split(part))
                yield from [Paragraph(first)] * bool(first) + [Items(tuple(items))] * bool(items)
