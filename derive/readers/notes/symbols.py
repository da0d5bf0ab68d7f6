"""What a name in a formula stands for: something of the author's, something that everyone knows, or a guess."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from derive import ops
from derive.core.errors import DeriveError
from derive.core.expr import Dimension, Entry, Expr, eye
from derive.core.shapes import SCALAR, axes, is_matrix, is_row, is_square, is_vector
from derive.core.sizes import Size
from derive.readers.notes import calls, components, guesses, names
from derive.readers.notes.marks import spelled
from derive.readers.notes.names import Name, Use
from derive.readers.notes.scope import Meaning, Space, Unreadable, value_of
from derive.readers.notes.syntax import Node

if TYPE_CHECKING:
    from derive.readers.notes.reader import Reader, Run

Sized = Callable[[Size], Expr]


def named(reader: Reader, node: Node) -> tuple[Use, Meaning] | None:
    """The author's meaning for the name taken with no index."""
    for twin in (False, True):
        for use in names.uses(node):
            if not use.indices and (meaning := reader.lookup(use.name.twin if twin else use.name)) is not None:
                return use, meaning
    return None


def arrays(reader: Reader, node: Node) -> Iterator[tuple[Use, Expr | Space | Unreadable]]:
    """What the name may be a part of: `x_i` of a family, of the vector `x` or of the matrix `X`, likeliest first."""
    for use in names.uses(node):
        if not use.indices or not all(map(_may_index, use.indices)):
            continue
        family = replace(use.name, family=True)
        same, capitals = [use.name, use.name.twin], [use.name.capital, use.name.twin.capital]
        for name in dict.fromkeys([family, family.twin, *(capitals + same if use.name.font else same + capitals)]):
            meaning = reader.lookup(name)
            if isinstance(meaning, Space | Unreadable):
                yield replace(use, name=name), meaning
            elif (array := value_of(meaning)) and len(array.axes) >= len(use.indices):
                yield replace(use, name=name), array


def _may_index(position: names.Marks) -> bool:
    is_label = len(position) > 1 and position[0].kind == "NAME" and position[1].kind in ("SUB", "SUP")
    return bool(names.letter_of(position)) or names.is_whole_axis(position) or is_label or spelled(position).isdecimal()


def is_known(reader: Reader, node: Node) -> bool:
    found = named(reader, node)
    return (found is not None and not isinstance(found[1], Unreadable)) or any(True for _ in parts(reader, node))


def parts(reader: Reader, node: Node) -> Iterator[tuple[Use, Expr | Space | Unreadable]]:
    """The arrays that the name is a part of. `w_0` and the iterate `w_k` are other points, not entries."""
    habits = reader.scope.habits
    for use, array in arrays(reader, node):
        texts = [spelled(position) for position in use.indices]
        numbered = any(text.isdecimal() for text in texts)
        iterate = len(texts) == 1 and texts[0] in habits.stepped - habits.running and not use.name.family
        if not iterate and not (numbered and (not isinstance(array, Expr) or any(size.names for size in array.axes))):
            yield use, array


def read(reader: Reader, node: Node, run: Run) -> Expr:
    found = named(reader, node)
    if (
        found
        and found[0].name not in reader.local
        and {found[0].name.below, found[0].name.above.strip("()")} & reader.bound.keys()
    ):
        if not any(parts(reader, node)):
            raise DeriveError(
                f"derive does not read sums over a family of matrices or functions, such as {found[0].name}"
            )
    elif found:
        use, meaning = found
        reader.guessed |= any(map(reader.scope.is_unsure, value.variables)) if (value := value_of(meaning)) else False
        if value := _instead(reader, node, use, meaning):
            return value
        return calls.named(reader, use, _readable(use.name, meaning), run)
    if value := _delta(reader, node):
        return value
    if wholes := list(parts(reader, node)):
        use, array = reader.choices.pick(
            ("array", node.mark.text, node.mark.font, len(wholes)), *_unique(reader, wholes)
        )
        return calls.at_own_arguments(reader, *part_of(reader, node, use, array), run)
    return calls.builtin(reader, node, run) or _well_known(reader, node, run) or guesses.undeclared(reader, node, run)


def _readable(name: Name, meaning: Meaning) -> Meaning:
    if isinstance(meaning, Unreadable):
        raise DeriveError(f"the definition of {name} in line {meaning.place.line} could not be read")
    return meaning


def _instead(reader: Reader, node: Node, use: Use, meaning: Meaning) -> Expr | None:
    """The other meaning of a name that has one: `e^x` beside an error `e`, a scalar `ω` beside a bold one."""
    if not isinstance(meaning, Expr):
        return None
    exponent = use.operations[0].inner if use.operations else ()
    if str(use.name) == "e" and exponent and spelled(exponent) not in ("T", "top", "2"):
        return reader.scripted(ops.exp(reader.read_marks(exponent)), use.operations[1:])
    if reader.lookup(use.name) is None and not use.name.font:
        is_size = str(use.name) in reader.scope.sizes
        if reader.choices.pick(("twin", use.name), is_size, not is_size):
            other = Dimension(Size.of(str(use.name))) if is_size else reader.guess(use.name, SCALAR)
            return reader.scripted(other, use.operations)
    elif str(use.name) in reader.scope.sizes and not use.name.font and reader.choices.pick(node, False, True):
        return reader.scripted(Dimension(Size.of(str(use.name))), use.operations)
    return None


def _unique(
    reader: Reader, parts: list[tuple[Use, Expr | Space | Unreadable]]
) -> list[tuple[Use, Expr | Space | Unreadable]]:
    """The candidates worth trying. Beside a family `x^{(i)}`, `x_j` may be an entry of any one member."""
    use, first = parts[0]
    member = reader.scope.members.get(use.name)
    if (
        member
        and is_vector(member.shape)
        and len(use.indices) == 1
        and names.letter_of(use.indices[0]) not in ("i", "n")
    ):
        single = replace(use.name, family=False)
        return [
            parts[0],
            (replace(use, name=single), value_of(reader.lookup(single)) or reader.scope.symbol(single, member)),
        ]
    return parts[:1] if use.name.family or isinstance(first, Unreadable) else parts[:3]


def part_of(reader: Reader, node: Node, use: Use, found: Expr | Space | Unreadable) -> tuple[Expr, names.Marks]:
    """The entry or the row, and the scripts that are still to be applied to it."""
    array = _readable(use.name, found)
    if isinstance(array, Space):
        array = family_array(reader, use, array, node.mark.at)
    assert isinstance(array, Expr)
    first = spelled(use.operations[0].inner) if use.operations else ""
    if is_matrix(array.shape) and len(use.indices) == 2 and not any(map(names.is_whole_axis, use.indices)):
        inverse = first == "minus1" and is_square(array.shape) and reader.choices.pick("inverse entry", True, False)
        if inverse or first in ("T", "top"):
            return components.entry(reader, reader.scripted(array, use.operations[:1]), use.indices), use.operations[1:]
    part = components.entry(reader, array, use.indices, rows_only=use.name.family)
    member = reader.scope.members.get(use.name)
    may_lie = (
        isinstance(part, Entry)
        and part.axes
        and node.mark.text[0].isupper()
        and part.indices[0].free
        and not use.indices[1:]
    )
    lies = is_row(member.shape) if member else may_lie and reader.choices.pick("row of a matrix", False, True)
    return part.T if lies else part, use.operations


def family_array(reader: Reader, use: Use, member: Space, at: int) -> Expr:
    """The array of all the members, which is made when a first use tells how many there are."""
    scope = reader.scope
    count = len(use.indices) if not axes(member.shape) else 1
    sizes = tuple(components.size_of(reader, names.letter_of(p) or "i", at) for p in use.indices[:count])[:2]
    array = scope.stacked(use.name, sizes[0], member.shape) if not member.classes else None
    scope.bind(use.name, array := array or scope.symbol(use.name, member, sizes), at)
    return array


def _delta(reader: Reader, node: Node) -> Expr | None:
    parts = names.positions(node.scripts[0]) if node.is_("NAME", "delta") and node.scripts else []
    if len(parts) != 2 or not all(map(_may_index, parts)) or spelled(parts[0]).isdecimal():
        return None
    is_taken = any(not isinstance(array, Expr) or use.name.letter == "delta" for use, array in arrays(reader, node))
    if is_taken and reader.choices.pick("delta", True, False):
        return None
    return reader.scripted(components.delta(reader, *parts), node.scripts[1:])


def _well_known(reader: Reader, node: Node, run: Run) -> Expr | None:
    letter, scripts = node.mark.text, node.scripts
    if letter in ("I", "Id", "ind"):
        parts = names.positions(scripts[0]) if scripts and scripts[0].kind == "SUB" else []
        if len(parts) == 2 and all(names.letter_of(part) and spelled(part) not in reader.scope.sizes for part in parts):
            return components.delta(reader, *parts)
        return reader.indicator(node, run) or reader.constant(node, eye)
    if letter == "e" and scripts and scripts[0].kind == "SUB":
        place = scripts[0].inner
        index = names.letter_of(place)
        size = (
            components.size_of(reader, index, node.mark.at)
            if index
            else reader.choices.pick(node, *sizes_nearby(reader))
        )
        return reader.scripted(components.entry(reader, eye(size), [place], rows_only=True), scripts[1:])
    if letter == "e" and scripts and node.mark.font != "bold" and spelled(scripts[0].inner) not in ("T", "top"):
        return reader.scripted(ops.exp(reader.read_marks(scripts[0].inner)), scripts[1:])
    use = names.whole(node)
    if str(use.name) == "pi":
        return reader.scripted(ops.pi(), use.operations)
    word = spelled([node.mark, *(script for script in scripts if script not in use.operations)])
    if not node.mark.font and (word in reader.scope.sizes or word in reader.scope.habits.sizes):
        return reader.scripted(Dimension(Size.of(word)), use.operations)
    return None


def sizes_nearby(reader: Reader) -> list[Size]:
    """The sizes that an identity or a vector of ones may have: those of the formula's names first."""
    nodes = (node for tree in reader.context.trees for node in tree.walk() if node.kind == "NAME")
    found: list[Size] = []
    for node in nodes:
        meaning = named(reader, node)
        value = value_of(meaning[1]) if meaning else None
        found += (
            value.axes
            if value
            else [reader.scope.sizes[node.mark.text]]
            if node.mark.text in reader.scope.sizes
            else []
        )
    return list(dict.fromkeys([*found, *reversed(reader.scope.sizes.values())]))[:6] or [Size.of("n")]
