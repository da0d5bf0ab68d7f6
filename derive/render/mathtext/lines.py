"""How wide a formula is, and where to break it."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from unicodedata import east_asian_width

from derive.render.mathtext import symbols
from derive.render.mathtext.tree import Atom, Math, parse, table, written

# Widths in em, a little above Computer Modern's, so that an estimate errs on the safe side.
_WIDTHS = (
    dict.fromkeys("ijlt.,;!|[]", 0.4)
    | dict.fromkeys("()", 0.4)
    | dict.fromkeys("mwMW", 1.0)
    | dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZ", 0.86)
    | dict.fromkeys([r"\top", r"\nabla", *(letter for letter in symbols.GREEK if letter[1].isupper())], 0.84)
    | dict.fromkeys(symbols.BINARY, 1.23)
    | dict.fromkeys(symbols.RELATIONS, 1.4)
    | dict.fromkeys(symbols.LARGE, 1.75)
    | {operator: 0.5 * len(operator) - 0.3 for operator in symbols.OPERATORS}
    | {r"\longrightarrow": 2.2}
    | symbols.SPACES
)
_SCRIPT = 0.72
UNBREAKABLE = 20  # em: what cannot break across lines, such as a fraction, is never made wider


@lru_cache(maxsize=4096)
def width(latex: str) -> float:
    """The estimated width in em, in display style."""
    return _width(parse(latex))


def _width(math: Math | None, script: bool = False) -> float:
    return sum(_atom_width(atom, script) for atom in math or ())


def _atom_width(atom: Atom, script: bool = False) -> float:
    head = atom.head
    if atom.columns:
        own = 0.6 + sum(1 + max(_width(cell, script) for cell in column) for column in zip(*table(atom), strict=True))
    elif atom.arguments:
        own = max(_width(argument, script) for argument in atom.arguments)
        own *= 0.9 if head in symbols.WORDS else 1.08 if head in symbols.FONTS else 1
        own += 0.3 if head in symbols.FRACTIONS else 1 if head in (r"\sqrt", r"\binom") else 0
    elif head == r"\text":
        own = sum(1 if east_asian_width(character) == "W" else 0.58 for character in atom.text)
    else:
        own = 0.85 if atom.size else _WIDTHS.get(head, 0.57)
        own = min(own, 0.9) if script and head not in symbols.OPERATORS else own
    if atom.below is None and atom.above is None:
        return own
    scripts = _SCRIPT * max(_width(atom.below, True), _width(atom.above, True)) + 0.05
    return max(own, scripts + 0.2) if head in symbols.LARGE or head == r"\underbrace" else own + scripts


def broken(latex: str, room: float, measure: Callable[[Atom], float] = _atom_width) -> list[str]:
    """The formula in lines of at most `room`, broken before the loosest operator that leaves a line well filled."""
    atoms = parse(latex)
    widths = [measure(atom) for atom in atoms]
    if sum(widths) <= room:
        return [latex]
    costs, cuts = _costs(atoms), [0]
    end, filled = 0, 0.0
    while end < len(atoms):
        filled += widths[end] + 0.1 * bool(atoms[end].size)
        if filled > room and (cut := _best_cut(costs, widths, cuts[-1], end, room)):
            cuts.append(cut)
            end, filled = cut, _WIDTHS[r"\cdot"]
        else:
            end += 1
    spans = pairwise([*cuts, len(atoms)])
    return [written(_line(atoms[start:stop])) for start, stop in spans]


def _costs(atoms: Math) -> list[float | None]:
    """What a break before each atom costs, or None where it would split a symbol or a call."""
    costs: list[float | None] = [None]
    depth = 0
    for before, atom in pairwise(atoms):
        depth += (before.head in symbols.OPENING) - (before.head in symbols.CLOSING)
        if any(before.head in kind for kind in (symbols.OPENING, symbols.BINARY, symbols.RELATIONS, symbols.LARGE)):
            costs.append(None)
        elif atom.head in symbols.RELATIONS or before.head == ",":
            costs.append(depth - 0.2)
        elif atom.head in symbols.BINARY:
            costs.append(depth + 0.6 * (atom.head not in "+-"))
        else:
            factor = atom.spaced and atom.head not in symbols.CLOSING and atom.head not in symbols.SPACES
            glued = before.head in symbols.OPERATORS or before.head == r"\nabla" or atom.size == r"\right"
            costs.append(depth + 1.2 if factor and not glued else None)
    return costs


def _best_cut(costs: list[float | None], widths: list[float], start: int, end: int, room: float) -> int | None:
    scores, filled = {}, 0.0
    for cut in range(start + 1, end + 1):
        filled += widths[cut - 1]
        if (cost := costs[cut]) is not None:
            scores[cut] = cost + 3 * (1 - filled / room) ** 2
    return min(scores, key=scores.__getitem__, default=None)


def _line(atoms: Math) -> Math:
    """One line of a broken formula. A bracket whose partner is on another line gets a fixed size."""
    line, unclosed = list(atoms), []
    for k, atom in enumerate(atoms):
        if atom.size == r"\left":
            unclosed.append(k)
        elif atom.size == r"\right" and not unclosed:
            line[k] = atom._replace(size=r"\biggr")
        elif atom.size == r"\right":
            unclosed.pop()
    for k in unclosed:
        line[k] = line[k]._replace(size=r"\biggl")
    return tuple(line)
