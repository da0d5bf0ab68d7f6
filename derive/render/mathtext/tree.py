"""LaTeX math as a tree. Only the commands of `repertoire` are read, so whatever is written back from a tree is safe."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from math import inf
from typing import NamedTuple, TypeAlias

from derive.render.mathtext import repertoire

_TOKEN = re.compile(
    r"(\s*)(\\text(?:rm)?\s*\{(?:[^{}\\$%&#^_~`]|\\[_%&#])*\}|\\(?:begin|end)\{[a-z]+\}|\\[A-Za-z]+|\\.|\S)", re.DOTALL
)
_CHARACTERS = frozenset("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.,;!?/|*")
_PLAIN = frozenset({*_CHARACTERS, *repertoire.SHOWN, *repertoire.SPACES, *repertoire.OPERATORS})
_LENGTH, _DEPTH = 2000, 20  # of an author's formula


class Atom(NamedTuple):
    """A character, a command with its arguments, or a group (whose `head` is empty), with its scripts."""

    head: str
    arguments: tuple[Math, ...] = ()
    below: Math | None = None
    above: Math | None = None
    size: str = ""  # the \left or \bigl before a bracket
    text: str = ""  # of \text, or the name of an environment, whose arguments are its cells
    columns: int = 0  # of an environment
    spaced: bool = False  # whether the source has a space before it


Math: TypeAlias = tuple[Atom, ...]


class NotMath(ValueError):
    """Text that is malformed as math, or uses a command that is not on the list."""


@lru_cache(maxsize=4096)
def parse(source: str) -> Math:
    return _Reader(source).sequence("")


def safe(source: str) -> str | None:
    """An author's LaTeX, rewritten from its tree, or None if it may not be typeset."""
    if len(source) <= _LENGTH and source.isprintable():
        with suppress(NotMath):
            return written(_Reader(source, _DEPTH).sequence("")) or None
    return None


def written(math: Math) -> str:
    text = ""
    for atom in math:
        piece = _written(atom)
        text += " " * (atom.spaced or bool(piece[0].isalpha() and re.search(r"\\[A-Za-z]+$", text[-20:]))) + piece
    return text.lstrip() + "{}" * text.endswith("\\ ")


def table(atom: Atom) -> list[tuple[Math, ...]]:
    """The rows of an environment."""
    return [atom.arguments[k : k + atom.columns] for k in range(0, len(atom.arguments), atom.columns)]


def _written(atom: Atom) -> str:
    text = atom.size + atom.head + (f"{{{atom.text}}}" if atom.head in (r"\text", r"\begin") else "")
    if atom.columns:
        rows = (re.sub(r"^(?=[\[*])", "{}", " & ".join(map(written, row))) for row in table(atom))
        text += " " + r" \\ ".join(rows) + rf" \end{{{atom.text}}}"
    else:
        text += "".join(f"{{{written(argument)}}}" for argument in atom.arguments)
    for mark, script in (("_", atom.below), ("^", atom.above)):
        if script is not None:
            text += mark + braced(written(script))
    return text


def braced(script: str) -> str:
    return script if len(script) == 1 else f"{{{script}}}"


class _Reader:
    def __init__(self, source: str, depth: float = inf) -> None:
        self._depth = depth
        self._tokens: list[tuple[str, str]] = _TOKEN.findall(source)[::-1]

    def sequence(self, *until: str) -> Math:
        """The atoms before the next of these tokens."""
        atoms: list[Atom] = []
        unclosed = 0
        while (token := self._peek()) not in until:
            if token in ("_", "^", "'"):
                atoms.append(self._scripted(atoms.pop() if atoms else Atom("", ((),))))
                continue
            atoms.append(self._atom())
            unclosed += {r"\left": 1, r"\right": -1}.get(atoms[-1].size, 0)
            if unclosed < 0:
                break
        if unclosed:
            raise NotMath(r"\left and \right do not pair up")
        return tuple(atoms)

    def _environment(self, name: str) -> Atom:
        end, separator = rf"\end{{{name}}}", r"\\"
        rows: list[list[Math]] = []
        while separator != end:
            rows += [[]] if separator != "&" else []
            rows[-1].append(self.sequence("&", r"\\", end))
            separator = self._tokens.pop()[1]
        if (columns := max(map(len, rows))) > repertoire.ENVIRONMENTS[name]:
            raise NotMath(f"too many columns for {name}")
        cells = (cell for row in rows for cell in (*row, *[()] * (columns - len(row))))
        return Atom(r"\begin", tuple(cells), text=name, columns=columns)

    def _peek(self) -> str:
        return self._tokens[-1][1] if self._tokens else ""

    def _scripted(self, base: Atom) -> Atom:
        mark = self._tokens.pop()[1]
        script = (Atom(r"\prime"),) if mark == "'" else self._argument()
        if base.size == r"\left" or base.head in repertoire.SPACES:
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
        if not self._tokens or not self._depth:
            raise NotMath("it ends too early, or is nested too deeply")
        self._depth -= 1
        atom = self._nucleus()
        self._depth += 1
        return atom

    def _nucleus(self) -> Atom:
        space, token = self._tokens.pop()
        head, spaced = repertoire.SYNONYMS.get(token) or repertoire.COMMAND_FOR.get(token, token), bool(space)
        if head in _PLAIN:
            return Atom(head, spaced=spaced)
        if head == "{":
            group = self.sequence("}")
            self._tokens.pop()
            return Atom("", (group,), spaced=spaced)
        if head.startswith(r"\begin{") and head[7:-1] in repertoire.ENVIRONMENTS:
            return self._environment(head[7:-1])._replace(spaced=spaced)
        if head in repertoire.ARITY and not (head == r"\sqrt" and self._peek() == "["):
            return Atom(head, tuple(self._argument() for _ in range(repertoire.ARITY[head])), spaced=spaced)
        invisible = head in (r"\left", r"\right") and self._peek() == "."
        if invisible or (head in repertoire.SIZES and self._peek() in repertoire.DELIMITERS):
            return Atom(self._tokens.pop()[1], size=head, spaced=spaced)
        if head.startswith(r"\text") and head.endswith("}"):
            return Atom(r"\text", text=head[head.index("{") + 1 : -1], spaced=spaced)
        if head.isalpha():
            return Atom(r"\text", text=head, spaced=spaced)
        raise NotMath(f"{token} is not a listed math command")
