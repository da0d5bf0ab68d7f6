"""A document as a list of statements: formulas, each with the prose beside it, and what the prose says of names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise, takewhile

from derive.core.errors import DeriveError
from derive.readers.notes import words
from derive.readers.notes.containers import Pages, Piece
from derive.readers.notes.marks import SCRIPTS, Mark, marks_of, spelled, split
from derive.readers.notes.names import Marks, bracketed
from derive.readers.notes.syntax import Node, parse

_CODES = {"NAME": "x", "SUB": "_", "SUP": "_", "COMMA": ",", "DOTS": "."}
_LISTING = re.compile(r"(x_,){1,3}\.,?x_")


@dataclass(frozen=True, eq=False)
class Formula:
    """Sides with relations between them. In `a, b \\in S`, `a` is `listed`; in `i = 1, \\dots, n`, `n` is `last`."""

    sides: tuple[Marks, ...]
    signs: Marks = ()
    listed: tuple[Marks, ...] = ()
    last: Marks = ()
    display: bool = False
    before: str = ""  # the prose of its sentence, back to the formula before
    after: str = ""
    opening: str = ""  # the prose that its sentence begins with
    section: int = 0
    sentence: int = 0
    properties: frozenset[str] = field(default=frozenset())

    @cached_property
    def trees(self) -> tuple[Node | None, ...]:
        """Each side's syntax, if it has any."""
        return tuple(map(parsed, self.sides))

    @property
    def at(self) -> int:
        return (self.sides[0] or self.signs)[0].at

    @property
    def is_mention(self) -> bool:
        return not self.signs and is_name(self.sides[0])

    @property
    def subjects(self) -> tuple[Marks, ...]:
        """The names that it is about."""
        return tuple(name for name in (*self.listed, self.sides[0]) if is_name(name))


Statement = Formula | Piece  # a piece is a comment in the .derive language


@dataclass(frozen=True)
class Outline:
    title: str
    statements: tuple[Statement, ...]
    prose: str


def parsed(marks: Sequence[Mark]) -> Node | None:
    try:
        return parse(tuple(marks))
    except DeriveError:
        return None


def is_name(marks: Sequence[Mark]) -> bool:
    return bool(marks) and marks[0].kind == "NAME" and all(mark.kind in SCRIPTS for mark in marks[1:])


def outline(pages: Pages) -> Outline:
    pieces = list(pages.pieces())
    statements: list[Statement] = []
    for _, run in groupby(
        _with_words(_with_prose(_flow(pieces, pages))), lambda s: s.sentence if isinstance(s, Formula) else -1
    ):
        sentence = list(run)
        formulas = [statement for statement in sentence if isinstance(statement, Formula)]
        statements += _described(formulas) if formulas else sentence
    title = next((piece.text for piece in pieces if piece.kind == "heading" and piece.text.strip("-*_ ")), "")
    return Outline(title, tuple(statements), " ".join(piece.text for piece in pieces if piece.kind == "prose"))


def _flow(pieces: Iterable[Piece], pages: Pages) -> Iterator[Statement | str]:
    """Prose and formulas in turn. A paragraph's end is a full stop, unless a display stands beside it."""
    pieces = list(pieces)
    for k, piece in enumerate(pieces):
        if piece.kind == "prose":
            text = piece.text.lstrip() if k and pieces[k - 1].kind == "display" else piece.text
            if k and pieces[k - 1].kind == "display" and text[:1].isupper():
                yield ". "
            text = text.rstrip() if k + 1 < len(pieces) and pieces[k + 1].kind == "display" else text
            yield re.sub(r"\n[^\S\n]*\n", " . ", text)
        elif piece.kind in ("heading", "given"):
            yield piece
        else:
            try:
                yield from _formulas(_without_listings(marks_of(piece.tokens)), piece.kind == "display")
            except DeriveError as error:
                raise DeriveError(error.message, pages.place(piece.at)) from None


def _without_listings(marks: list[Mark]) -> list[Mark]:
    """`x_1, \\dots, x_n` is `x` inside `diag`, and before `\\in` it is `x_i` with `i \\in [n]`."""
    result: list[Mark] = []
    done = 0
    for match in _LISTING.finditer("".join(_CODES.get(mark.kind, " ") for mark in marks)):
        start, end = match.span()
        name, last = marks[start], marks[end - 1]
        if name.text != marks[end - 2].text:
            continue
        result += marks[done:start]
        done = start
        if start > 1 and marks[start - 2].is_("NAME", "diag", "Diag"):
            result, done = [*result, name], end
        elif end < len(marks) and marks[end].is_("RELATION", "in"):
            i, at = Mark("NAME", "i", name.at), name.at
            count = bracketed(last) or last.inner
            result += [i, marks[end], Mark("OPEN", "[", at), *count, Mark("CLOSE", "[", at), Mark("COMMA", ",", at)]
            index = (last.inner[0], i, last.inner[-1]) if bracketed(last) else (i,)
            result, done = [*result, name, replace(last, inner=index)], end
    return result + marks[done:]


def _formulas(marks: list[Mark], display: bool) -> Iterator[Formula | str]:
    stretches, cuts = split(_closed_up(marks), "TEXT", "GAP")
    for stretch, cut in zip(stretches, [*cuts, None], strict=True):
        remark = bracketed(Mark("SUP", "^", 0, inner=tuple(stretch)))
        if split(remark, "RELATION", "TEXT")[1]:
            yield from _formulas(list(remark), display=False)
        else:
            yield from _listed([item for item in split(stretch, "COMMA")[0] if item], display)
        if cut and cut.kind == "TEXT":
            yield cut.text if len(cut.text) == 1 and cut.text != "." else f" {cut.text} "


def _closed_up(marks: list[Mark]) -> list[Mark]:
    """The marks without the gaps (new rows, columns and wide spaces) that a formula goes on across."""
    runs = [list(run) for _, run in groupby(marks, lambda mark: mark.kind == "GAP")]
    result: list[Mark] = []
    for k, run in enumerate(runs):
        if run[0].kind != "GAP":
            result += run
        elif result and k + 1 < len(runs) and not _goes_on(runs[k - 1], run, *runs[k + 1 : k + 4]):
            result.append(run[0])
    return result


def _goes_on(before: list[Mark], gap: list[Mark], after: list[Mark], *then: list[Mark]) -> bool:
    if before[-1].kind in ("RELATION", "SIGN", "INFIX") or after[0].kind in ("RELATION", "INFIX"):
        return True
    if before[-1].kind in ("COMMA", "TEXT"):
        return False
    piece = split(after, "TEXT", "COMMA")[0][0]
    is_aligned = len(then) == 2 and then[1][0].kind == "RELATION" and all(mark.text == "&" for mark in then[0])
    is_equation = is_aligned or bool(split(piece, "RELATION")[1])
    if after[0].kind == "SIGN":
        return not (is_equation and gap[-1].text == "row" and split(before, "RELATION")[1])
    is_remark = after[0].is_("OPEN", "(", "[") and gap[0].text != "row" and all(m.kind != "SIGN" for m in piece)
    return not is_equation and not is_remark and parsed(piece) is not None and (len(piece) > 1 or gap[0].text == "row")


def _listed(items: list[list[Mark]], display: bool) -> Iterator[Formula]:
    """The formulas of a list with commas."""
    names: list[Marks] = []
    items = items[::-1]
    while items:
        item = items.pop()
        if is_name(item) and items:
            names.append(tuple(item))
            continue
        sides, signs = split(item, "RELATION")
        last: list[Mark] = []
        if signs and (dots := [k for k, later in enumerate(items[:-4:-1]) if later[0].kind == "DOTS"]):
            last = [items.pop() for _ in range(dots[0] + 1)][-1][1:] or (items.pop() if items else [])
        yield Formula(tuple(map(tuple, sides)), tuple(signs), tuple(names), tuple(last), display)
        names = []


def _with_prose(flow: Iterable[Statement | str]) -> list[Statement]:
    """Gives each formula its prose, its sentence and its section, and joins chains that go on after a remark."""
    found: list[Statement] = []
    prose: list[str] = []
    section = sentence = 0
    opening = ""
    chain = -1  # the latest equation
    for item in [*flow, None]:
        if isinstance(item, str):
            prose.append(item)
            continue
        sentences = words.SENTENCE_END.split("".join(prose))
        prose = []
        if found and isinstance(previous := found[-1], Formula) and previous.sentence == sentence:
            found[-1] = replace(previous, after=previous.after + sentences[0])
        sentence += len(sentences) > 1 or isinstance(item, Piece)
        if isinstance(item, Piece):
            section, opening = section + (item.kind == "heading"), ""
            found += [item] * (item.kind == "given")
        elif item and not item.sides[0] and chain >= 0 and isinstance(start := found[chain], Formula):
            if start.section == section and item.display:
                found[chain] = replace(start, sides=start.sides + item.sides[1:], signs=start.signs + item.signs)
        elif item:
            before = next((text for text in sentences[:-3:-1] if text.strip()), "") if item.display else sentences[-1]
            chain = len(found) if item.signs and item.display else chain
            opening = before if len(sentences) > 1 or not opening else opening
            found.append(replace(item, before=before, opening=opening, section=section, sentence=sentence))
    return found


def _with_words(statements: list[Statement]) -> list[Statement]:
    """Makes one name of the `MSE` in `MSE(w) = ...`, where some letter of it never stands for anything alone."""
    formulas = [statement for statement in statements if isinstance(statement, Formula)]
    heads = {"".join(mark.text for mark in word) for f in formulas if f.signs and (word := _leading_word(f.sides[0]))}
    gradients = {head for head in heads if _is_d_word(head)}
    heads -= gradients
    sides = [side for formula in formulas for side in (*formula.listed, *formula.sides)] if heads else []
    alone = {mark.text for side in sides for mark in _with_names(side, heads)}
    found = {head for head in heads if not alone.issuperset(head)}
    if any(map(_names_a_gradient, formulas)):
        found |= {word for word in gradients if word[0] == "d"}
    return [
        replace(s, sides=tuple(_with_names(side, found) for side in s.sides)) if found and isinstance(s, Formula) else s
        for s in statements
    ]


def _leading_word(side: Marks) -> Marks:
    word = tuple(takewhile(lambda mark: mark.kind == "NAME" and len(mark.text) == 1 and not mark.font, side))
    is_head = not side[len(word) :] or side[len(word)].kind == "SUB" or side[len(word)].is_("OPEN", "(")
    is_typed_as_one = len(word) > 1 and word[-1].at - word[0].at == len(word) - 1
    return word if is_head and is_typed_as_one else ()


def _is_d_word(word: str) -> bool:
    return len(word) == 2 and word[0] in "dD"


def _names_a_gradient(formula: Formula) -> bool:
    """Whether this is `dW = ...` with no differential on the right, so that `dW` is a name, as in a program."""
    word = "".join(mark.text for mark in _leading_word(formula.sides[0])) if formula.signs else ""
    if not _is_d_word(word) or formula.signs[0].text not in ("=", ":=") or spelled(formula.sides[1]) == "0":
        return False
    return not any(a.is_("NAME", "d") and b.kind in ("NAME", "OPEN") for a, b in pairwise(formula.sides[1]))


def _with_names(side: Marks, found: Collection[str]) -> Marks:
    result: list[Mark] = []
    for mark in side:
        result.append(mark)
        for length in range(min(len(result), 12), 1, -1) if mark.kind == "NAME" else ():
            if (word := "".join(part.text for part in result[-length:])) in found and len(word) == length:
                result[-length:] = [replace(result[-length], text=word)]
                break
    return tuple(result)


def _described(sentence: list[Formula]) -> list[Formula]:
    """One sentence's formulas, with the shapes and properties that its words give. What it says of a name is first."""
    sentence = _with_shapes(sentence)
    said: list[frozenset[str]] = [frozenset()] * len(sentence)
    for k, formula in enumerate(sentence):
        first, last = k == 0, k + 1 == len(sentence)
        before = formula.before if first else words.CLAUSE_END.split(formula.before)[-1]
        ends = [match.start() for match in words.CLAUSE_END.finditer(formula.after)]
        after = formula.after if last or not ends else formula.after[: ends[-1]]
        if first and len(clauses := re.split("[,;:]", before)) > 1 and not before.rstrip().endswith((",", ":")):
            before = clauses[-1]
        said[k] = (
            formula.properties
            | words.properties(before)
            | words.properties(("not " if words.denies(before) else "") + after)
        )
    for k in reversed(range(len(sentence) - 1)):
        if sentence[k].after.strip() and words.JOINS_NAMES.fullmatch(sentence[k].after):  # "A and B are symmetric"
            said[k] |= words.properties(sentence[k + 1].after.partition(",")[0])
    for k in range(1, len(sentence)):
        if words.JOINS_NAMES.fullmatch(sentence[k].before) and re.search(r"(ces|rs|zen)\s*$", sentence[k - 1].before):
            said[k] |= said[k - 1]  # "symmetric matrices A and B"
    described = [replace(formula, properties=found) for formula, found in zip(sentence, said, strict=True)]
    remarks = [formula for formula in described if formula.is_mention and formula.properties]
    declarations = [f for f in described if f.signs and f.signs[0].text in ("in", "succ") and f.subjects]
    glosses = [f for f in described[1:] if f.signs and f.subjects and words.WHERE.search(f.before)]
    return list(dict.fromkeys([*declarations, *remarks, *glosses, *(f for f in described if f.signs)]))


def _with_shapes(sentence: list[Formula]) -> list[Formula]:
    """Makes "an $m \\times n$ matrix $A$" and "$x$ and $y$ are $n$-vectors" into declarations."""
    sentence = list(sentence)
    for k, size in enumerate(sentence):
        if size.signs or not (
            any(m.is_("INFIX", "times") for m in size.sides[0]) or words.OF_ONE_AXIS.match(size.after)
        ):
            continue
        follows = len(size.after.split()) <= 5 and not re.search(r"[,;)|]|\b(and|of|with)\b", size.after)
        step = 1 if follows and k + 1 < len(sentence) and sentence[k + 1].is_mention else -1
        space = (Mark("NAME", "R", size.at, "blackboard"), Mark("SUP", "^", size.at, inner=size.sides[0]))
        said = words.properties(size.before) | words.properties(
            size.after if step > 0 else words.CLAUSE_END.split(size.after)[0]
        )
        j = k + step
        while 0 <= j < len(sentence) and (name := sentence[j]).is_mention:
            sentence[j] = replace(
                name, sides=(name.sides[0], space), signs=(Mark("RELATION", "in", size.at),), properties=said
            )
            if not words.JOINS_NAMES.fullmatch(name.after if step > 0 else name.before):
                break
            j += step
    return sentence
