"""LaTeX math as a tree. Only the commands of `symbols` are read, so whatever is written back from a tree is safe."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from derive.render import symbols

_TOKEN = re.compile(r"(\s*)(\\text(?:rm)?\s*\{(?:[^{}\\$%&#^_~]|\\[_%&#])*\}|\\[A-Za-z]+|\\.|\S)", re.DOTALL)
_CHARACTERS = frozenset("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.,;!?/|*")
_PLAIN = frozenset({*_CHARACTERS, *symbols.SHOWN, *symbols.SPACES, *symbols.OPERATORS})
_AUTHORS_LENGTH, _AUTHORS_GROUPS = 2000, 100  # of one formula in prose; they bound the depth of its tree


class Atom(NamedTuple):
    """A character, a command with its arguments, or a group (whose `head` is empty), with its scripts."""

    head: str
    arguments: tuple[Math, ...] = ()
    below: Math | None = None
    above: Math | None = None
    size: str = ""  # the \left or \bigl before a bracket
    text: str = ""  # of \text
    spaced: bool = False  # whether the source has a space before it


Math: TypeAlias = tuple[Atom, ...]


class NotMath(ValueError):
    """Text that is malformed as math, or uses a command that is not on the list."""


@lru_cache(maxsize=4096)
def parse(source: str) -> Math:
    return _Reader(source).sequence(until="")


def safe(source: str) -> str | None:
    """An author's LaTeX, rewritten from its tree, or None if it may not be typeset."""
    if len(source) <= _AUTHORS_LENGTH and sum(map(source.count, ("{", *symbols.ARITY))) <= 2 * _AUTHORS_GROUPS:
        with suppress(NotMath):
            return written(parse(source)) or None
    return None


def written(math: Math) -> str:
    text = ""
    for atom in math:
        piece = _written(atom)
        text += " " * (atom.spaced or bool(piece[0].isalpha() and re.search(r"\\[A-Za-z]+$", text[-20:]))) + piece
    return text.lstrip() + "{}" * text.endswith("\\ ")


def _written(atom: Atom) -> str:
    text = atom.size + atom.head + (f"{{{atom.text}}}" if atom.head == r"\text" else "")
    text += "".join(f"{{{written(argument)}}}" for argument in atom.arguments)
    for mark, script in (("_", atom.below), ("^", atom.above)):
        if script is not None:
            text += mark + braced(written(script))
    return text


def braced(script: str) -> str:
    return script if len(script) == 1 else f"{{{script}}}"


class _Reader:
    def __init__(self, source: str) -> None:
        self._tokens: list[tuple[str, str]] = _TOKEN.findall(source)[::-1]

    def sequence(self, until: str) -> Math:
        atoms: list[Atom] = []
        unclosed = 0
        while (token := self._peek()) != until:
            if token in ("_", "^", "'"):
                atoms.append(self._scripted(atoms.pop() if atoms else Atom("", ((),))))
                continue
            atoms.append(self._atom())
            unclosed += {r"\left": 1, r"\right": -1}.get(atoms[-1].size, 0)
            if unclosed < 0:
                break
        if unclosed:
            raise NotMath(r"\left and \right do not pair up")
        del self._tokens[-1:]
        return tuple(atoms)

    def _peek(self) -> str:
        return self._tokens[-1][1] if self._tokens else ""

    def _scripted(self, base: Atom) -> Atom:
        mark = self._tokens.pop()[1]
        script = (Atom(r"\prime"),) if mark == "'" else self._argument()
        if base.size == r"\left" or base.head in symbols.SPACES:
            raise NotMath("a script has nothing to stand on")
        if mark == "_" and base.below is None:
            return base._replace(below=script)
        if mark != "_" and all(atom.head == r"\prime" for atom in base.above or ()):
            return base._replace(above=(base.above or ()) + script)
        raise NotMath("a double script")

    def _argument(self) -> Math:
        atom = self._atom()
        if atom.size:
            raise NotMath("a sized bracket is no argument")
        return (atom._replace(spaced=False),) if atom.head else atom.arguments[0]

    def _atom(self) -> Atom:
        if not self._tokens:
            raise NotMath("it ends too early")
        space, token = self._tokens.pop()
        head, spaced = symbols.SYNONYMS.get(token) or symbols.COMMAND_FOR.get(token, token), bool(space)
        if head in _PLAIN:
            return Atom(head, spaced=spaced)
        if head == "{":
            return Atom("", (self.sequence(until="}"),), spaced=spaced)
        if head in symbols.ARITY and not (head == r"\sqrt" and self._peek() == "["):
            return Atom(head, tuple(self._argument() for _ in range(symbols.ARITY[head])), spaced=spaced)
        if head in symbols.SIZES and self._peek() in symbols.DELIMITERS:
            return Atom(self._tokens.pop()[1], size=head, spaced=spaced)
        if head.startswith(r"\text") and head.endswith("}"):
            return Atom(r"\text", text=head[head.index("{") + 1 : -1], spaced=spaced)
        if head.isalpha():
            return Atom(r"\text", text=head, spaced=spaced)
        raise NotMath(f"{token} is not a listed math command")
