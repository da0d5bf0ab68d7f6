"""Written names. A script may be part of a name (`W_1`, `P^-`), an index (`x_i`, `x^{(i)}`) or an operation (`A^T`)."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from derive.readers.notes import vocabulary
from derive.readers.notes.marks import SCRIPTS, Mark, spelled, split
from derive.readers.notes.syntax import Node

Marks = tuple[Mark, ...]


@dataclass(frozen=True)
class Name:
    """A `family` is a name that was introduced with indices, as `L_i`, which leaves `L` free for something else."""

    letter: str
    font: str = ""
    below: str = ""
    above: str = ""
    family: bool = False

    def __str__(self) -> str:
        """As the language spells it."""
        return "_".join(filter(None, (self.letter, self.below, re.sub(r"\W", "", self.above))))

    @property
    def twin(self) -> Name:
        """Authors drop the bold for an entry, and often elsewhere."""
        return replace(self, font={"": "bold", "bold": ""}.get(self.font, self.font))

    @property
    def capital(self) -> Name:
        return replace(self, letter=self.letter[0].upper() + self.letter[1:], family=False)

    @property
    def plain(self) -> Name:
        return Name(self.letter.partition("_")[0], self.font)


@dataclass(frozen=True)
class Use:
    """One way to take a name's scripts."""

    name: Name
    indices: tuple[Marks, ...]
    operations: Marks


def positions(script: Mark) -> list[Marks]:
    """The indices in a subscript: `ij`, `i,j`, `i y_i` and `i,:` are two each."""
    found: list[Marks] = []
    for item in split(script.inner, "COMMA")[0]:
        if all(mark.kind in ("NAME", "NUMBER", *SCRIPTS) or is_whole_axis((mark,)) for mark in item):
            starts = [k for k, mark in enumerate(item) if mark.kind not in SCRIPTS]
            found += [tuple(item[a:b]) for a, b in zip(starts, [*starts[1:], len(item)], strict=False)]
        else:
            found.append(tuple(item))
    return found


def is_whole_axis(position: Marks) -> bool:
    return len(position) == 1 and (position[0].is_("RELATION", ":") or position[0].is_("INFIX", "cdot", "star"))


def letter_of(position: Sequence[Mark]) -> str:
    """The name of the index, if this is one small letter, perhaps primed."""
    if not position or position[0].kind != "NAME" or any(mark.kind != "PRIME" for mark in position[1:]):
        return ""
    text = position[0].text
    is_letter = text[0].islower() and (len(text) == 1 or text in vocabulary.LETTERS.values())
    return text + "p" * len(position[1:]) if is_letter else ""


def bracketed(script: Mark) -> Marks:
    """The `i` of `^{(i)}` or `^{[i]}`."""
    inner = script.inner
    is_bracket = (
        len(inner) > 2 and inner[0].is_("OPEN", "(", "[") and len(split(inner, "CLOSE")[0][0]) == len(inner) - 1
    )
    return inner[1:-1] if script.kind == "SUP" and is_bracket else ()


def is_label(script: Mark) -> bool:
    """Whether a superscript can only be part of a name: `*`, `-`, `(1)`, `old`."""
    inner = script.inner
    if len(inner) == 1 and inner[0].kind in ("INFIX", "SIGN"):
        return True
    is_word = len(inner) == 1 and inner[0].kind == "NAME" and inner[0].text not in vocabulary.LETTERS.values()
    return bool(bracketed(script)) or (is_word and len(inner[0].text) > 1 and inner[0].text not in ("top", "dagger"))


def uses(node: Node) -> Iterator[Use]:
    """The ways to take the scripts, from the longest name to the shortest."""
    below = next((script for script in node.scripts if script.kind == "SUB"), None)
    above = next((script for script in node.scripts if script.kind != "SUB"), None)
    is_all = below is not None and spelled(below.inner[:2]) == "1to"  # x_{1:N} is every x_i
    parts = positions(below) if below and not is_all else []
    others = tuple(script for script in node.scripts if script is not below and script is not above)
    ways: list[tuple[str, tuple[Marks, ...], Marks]] = []
    if above:
        label = spelled(above.inner or [above])
        ways.append((f"({label})" if bracketed(above) else label, (), others))
        if bracketed(above):
            ways.append(("", (bracketed(above),), others))
    if not above or not is_label(above):
        ways.append(("", (), (above, *others) if above else others))
    font = "" if node.mark.font == "upright" else node.mark.font
    for label, first, operations in ways:
        for cut in range(min(len(parts), 20), -1, -1):
            name = Name(node.mark.text, font, "".join(map(spelled, parts[:cut])), label, is_all)
            yield Use(name, (*first, *parts[cut:]), operations)


def whole(node: Node) -> Use:
    """The name with every script that cannot be an operation."""
    labelled = any(script.kind == "SUP" and is_label(script) for script in node.scripts[:2])
    return next(use for use in uses(node) if labelled or not use.name.above)


def lone_name(tree: Node | None) -> Node | None:
    """The name, with its scripts, that is all of this sum."""
    factors = tree.factors if tree else ()
    return factors[0] if len(factors) == 1 and factors[0].kind == "NAME" else None


def index_letters(node: Node) -> list[str]:
    """The letters that stand in this factor's scripts as an index would."""
    found = []
    for script in node.scripts:
        for position in positions(script) if script.kind == "SUB" else [bracketed(script)]:
            inner = [part for mark in position[1:] if mark.kind == "SUB" for part in positions(mark)]
            found += [letter for part in inner or [position] if (letter := letter_of(part))]
    return found
