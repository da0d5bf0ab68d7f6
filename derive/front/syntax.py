"""`.derive` text to a syntax tree, with syntax errors put in the user's terms."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken
from lark.lark import PostLex

from derive.core import limits
from derive.core.errors import DeriveError, Place

Syntax = Tree[Token]

_PYTHON_HINTS = {
    "import": "a .derive file needs no import: every function is built in",
    "from": "a .derive file needs no import: every function is built in",
    "for": "there are no for loops: define by components, as in r[i] = y[i] - X[i] @ w, or write sum(... for i in range(m))",
    "while": "there are no while loops: state the loss, and `minimize` it",
    "def": "def is not needed: define a function on one line, as in f(x) = x**2",
    "return": "return is not needed: name the value, as in L = ...",
    "if": "there are no if statements: use where(condition, a, b)",
    "print": "print is not needed: name the value, as in g = grad(L, w)",
}


class Source:
    """Text, and the places in it."""

    def __init__(self, text: str, file: str) -> None:
        self.text = unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
        self.file = file
        self.lines = self.text.split("\n")

    def at(self, line: int, column: int, width: int = 1) -> Place:
        return Place(self.file, line, column, width, self.lines[line - 1])

    def place(self, node: Syntax | Token) -> Place:
        span = node if isinstance(node, Token) else node.meta
        return self.at(span.line or 1, span.column or 1, (span.end_pos or 0) - (span.start_pos or 0))

    def quote(self, first: Syntax, last: Syntax | None = None, room: int = 40) -> str:
        start, end = first.meta.start_pos, (last or first).meta.end_pos
        text = " ".join(self.text[start : min(end, start + 10 * room)].split())
        return text if len(text) <= room else text[: room - 3] + "..."


class _Misplaced(Exception):
    def __init__(self, message: str, token: Token) -> None:
        self.message, self.token = message, token


class _Brackets(PostLex):
    """Lets a line go on while a bracket is open."""

    always_accept = ("_END",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        opened: list[Token] = []
        try:
            for token in stream:
                if token.type in ("LPAR", "LSQB"):
                    opened.append(token)
                    if len(opened) > limits.NESTING:
                        raise _Misplaced(f"brackets are nested more than {limits.NESTING} deep", token)
                elif token.type in ("RPAR", "RSQB"):
                    if not opened:
                        raise _Misplaced(f"this {token} closes no bracket", token)
                    opened.pop()
                if token.type != "_END" or not opened:
                    yield token
        except UnexpectedToken as error:
            # What looks like a new statement inside a bracket means that the bracket was left open.
            if not opened or error.token.line == opened[-1].line or error.token.type not in ("NAME", "SENSE", "ASSERT"):
                raise
        if opened:
            raise _Misplaced(f"this {opened[-1]} is never closed", opened[-1])


@cache
def _parser() -> Lark:
    grammar = files(__package__).joinpath("language.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start="file", postlex=_Brackets(), propagate_positions=True)


def parse(source: Source) -> list[Syntax]:
    """The statements of the text."""
    if len(source.text) > limits.FILE_BYTES:
        raise DeriveError(f"the text is too large: the limit is {limits.FILE_BYTES:,} bytes", Place(source.file))
    try:
        return [statement for statement in _parser().parse(source.text + "\n").children if isinstance(statement, Tree)]
    except _Misplaced as error:
        raise DeriveError(error.message, source.place(error.token)) from None
    except UnexpectedInput as error:
        found = str(error.token) if isinstance(error, UnexpectedToken) else source.text[error.pos_in_stream or 0]
        place = source.at(min(max(error.line, 1), len(source.lines)), max(error.column, 1), len(found))
        raise DeriveError(_explain(found, place, isinstance(error, UnexpectedCharacters)), place) from None


def _explain(found: str, place: Place, unreadable: bool) -> str:
    before = place.text[: place.column - 1].rstrip()
    first_word = re.match(r"\s*(\w*)", place.text)[1]  # type: ignore[index]
    last_word = re.search(r"[\w.]*$", before)[0]  # type: ignore[index]
    begun = bool(re.search(r"[=:]", before)) or first_word in ("assert", "assume")
    if first_word in _PYTHON_HINTS and not re.match(r"\s*\w+\s*[=:,]", place.text):
        return _PYTHON_HINTS[first_word]
    if found == "=":
        return (
            "a claim is written with ==, not ="
            if first_word == "assert"
            else "a definition has one name on the left of one ="
        )
    if found == "==" and not begun:
        return "a definition is written with =, and a claim starts with assert"
    if found in ("\n", ";", ""):
        if re.fullmatch(r"(min|max)imi[sz]e", first_word) and "over" not in before.split():
            return f"name the parameters: {first_word} L over w, b"
        return "the line ends too early; put brackets around a formula to go on over several lines"
    if found in ")]":
        return f"this {found} is out of place: a value is missing before it, or it closes no bracket"
    if found in ("if", "else"):
        return "write where(condition, a, b) to choose between two values"
    if re.match(r"\w|\|\||‖", found) and re.search(r"[\w)\]'’′‖|]$", before) and begun:
        if re.fullmatch(r"[0-9.]+", last_word):
            return f"an operator is missing: write {last_word} * {found}"
        return f"an operator is missing before {found}: @ for a matrix product, or * for a scalar or entrywise one"
    if found[0] in "\"“”'‘’":
        return "this quote is never closed" if unreadable else "a label follows a comma at the end of a claim"
    if found in ("·", "⋅", "×"):
        return f"{found} could be either product: write @ for a matrix product, or * for a scalar or entrywise one"
    if found == "|":
        return "write abs(x), det(A) or norm(x) in place of single bars"
    if found in ("\\", "$", "{"):
        return f"{found} looks like LaTeX, but formulas are written as in NumPy, such as norm(y - X @ w)**2 / m"
    if not begun and not unreadable:
        return "expected a declaration (x: vector(n)), a definition (r = ...), assert, assume, minimize or maximize"
    return f"{found if found.isprintable() else ascii(found)} is not expected here"
