"""Pieces of LaTeX that know how tightly they bind, and the ways to put them together with no needless bracket."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from derive.render.mathtext.repertoire import GREEK
from derive.render.mathtext.tree import braced


class Level(IntEnum):
    SUM = 0
    ENTRYWISE = 1  # A ⊙ B
    OPEN = 2  # it ends in a ∑ or a ∇, which would take in a factor that followed
    PRODUCT = 3
    POWER = 4  # it can be a factor, but cannot take a superscript
    ATOM = 5


class Piece(NamedTuple):
    """`text` stands after a minus sign if the piece is `negative`, so that a sum can use that sign as its own."""

    text: str
    level: Level = Level.ATOM
    negative: bool = False

    def __str__(self) -> str:
        return "-" * self.negative + self.text


ONE = Piece("1")
TOP = r"\top"
_TALL = re.compile(r"\\frac|\\sum|\\underbrace| \\\\ ")
_WORD = r"\\(?:mathsf|mathrm|mathtt|text)\{"
_STARTS_WITH_WORD = re.compile(_WORD)
_ENDS_WITH_WORD = re.compile(rf"(?<![_^,]\{{){_WORD}[^{{}}]*\}}$")
_ENDS_WITH_D = re.compile(r"(^| )d$")
_GREEK = "|".join(map(re.escape, GREEK))
_STARTS_WITH_LETTER = re.compile(rf"[A-Za-z]|\\mathbf\{{\D|\\(mathsf|boldsymbol|hat|tilde|bar)\b|({_GREEK})(?![a-z])")


def fenced(body: str, opening: str = "(", closing: str = ")") -> str:
    gap = " " * opening[-1].isalpha()
    if _TALL.search(body):
        return rf"\left{opening} {body} \right{closing}"
    if opening == "(" and (body.startswith(("(", r"\bigl(")) or body.endswith(")")):
        return rf"\bigl( {body} \bigr)"
    return f"{opening}{gap}{body}{gap}{closing}"


def at(level: Level, piece: Piece) -> str:
    """The piece as an operand that has to bind at least this tightly."""
    return piece.text if piece.level >= level and not piece.negative else fenced(str(piece))


def negated(piece: Piece) -> Piece:
    if piece.negative or piece.level is Level.SUM:
        return Piece(fenced(str(piece)), Level.ATOM, True)
    return piece._replace(negative=True)


def added(terms: Sequence[Piece]) -> Piece:
    if len(terms) <= 1:
        return terms[0] if terms else Piece("0")
    first, *others = map(str, terms)
    return Piece(first + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in others), Level.SUM)


def raised(base: Piece, exponent: str) -> Piece:
    return Piece(f"{at(Level.ATOM, base)}^{braced(exponent)}", Level.POWER)


def joined(operator: str, operands: Sequence[Piece]) -> Piece:
    """An entrywise or a Kronecker product. Matrix products in it are bracketed, since few know which binds first."""
    first, *others = operands
    texts = [at(Level.POWER, operand) for operand in (first._replace(negative=False), *others)]
    return Piece(f" {operator} ".join(texts), Level.ENTRYWISE, first.negative)


def juxtaposed(factors: Sequence[Piece], last: Level = Level.OPEN) -> Piece:
    """A product, with the first factor's sign in front. `last` is how loosely the last factor may bind."""
    negative = factors[0].negative
    factors = [f for f in (factors[0]._replace(negative=False), *factors[1:]) if f != ONE] or [ONE]
    if len(factors) == 1:
        return negated(factors[0]) if negative else factors[0]
    texts = [at(Level.PRODUCT, factor) for factor in factors[:-1]] + [at(last, factors[-1])]
    text = texts[0] + "".join(_between(*pair) + pair[1] for pair in pairwise(texts))
    return Piece(
        text, min(Level.PRODUCT, factors[-1].level) if texts[-1] == factors[-1].text else Level.PRODUCT, negative
    )


def _between(left: str, right: str) -> str:
    if _ENDS_WITH_D.search(left) and _STARTS_WITH_LETTER.match(right):  # d times r is no differential
        return r" \cdot "
    if right[0].isdigit() or left == "0" or (left.isdigit() and right.startswith((r"\frac", r"\mathbf{1}"))):
        return r" \cdot "
    if (left.startswith(r"\frac") and right.startswith(r"\frac")) or left.startswith((r"\mathrm{d}", r"{\underbrace")):
        return r" \, "
    return r" \, " if _STARTS_WITH_WORD.match(right) or _ENDS_WITH_WORD.search(left[-40:]) else " "
