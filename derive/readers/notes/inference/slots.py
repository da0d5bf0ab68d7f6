"""What has a shape to infer: a name, or the members of a family, such as `x_i`."""

from __future__ import annotations

from dataclasses import replace

from derive.core.expr import Expr
from derive.readers.notes import names
from derive.readers.notes.names import Name, Slot, Use
from derive.readers.notes.scope import Scope, value_of
from derive.readers.notes.syntax import Node

USUAL_INDICES = {"i", "j", "k"}


def use_of(scope: Scope, node: Node) -> Use:
    """How the scripts are taken: as in a name of the author's, or else as indices where they look like them."""
    uses = names.uses(node)
    for use in uses:
        if not use.indices and scope.get(use.name) is not None:
            return use
    whole = names.whole(node)
    for use in reversed(uses):
        are_indices = [_is_index(scope, position) for position in use.indices]
        is_indexed = any(are_indices) and (all(are_indices) or _is_entry(scope, use))
        if is_indexed and use.operations == whole.operations:
            return replace(use, name=replace(use.name, family=True))
    return whole


def slot_of(use: Use) -> Slot:
    return Slot(use.name, len(use.indices))


def _is_entry(scope: Scope, use: Use) -> bool:
    """Whether the letters are as many as the axes of an array that the author has."""
    arrays = (scope.value(name) for name in kin(slot_of(use)))
    return all(map(names.letter_of, use.indices)) and any(x and len(x.axes) == len(use.indices) for x in arrays)


def _is_index(scope: Scope, position: names.Marks) -> bool:
    letter, habits = names.letter_of(position), scope.habits
    if not letter:
        return names.is_whole_axis(position) or names.is_label_position(position)
    return letter in habits.running or letter.rstrip("p") in USUAL_INDICES - habits.stepped


def stated(scope: Scope, slot: Slot) -> Expr | None:
    """The array that the author has declared or defined under just this name."""
    array = value_of(scope.get(slot.name))
    return array if array is not None and len(array.axes) >= slot.indices else None


def held(scope: Scope, slot: Slot) -> Expr | None:
    """The array that it has stood for so far."""
    return stated(scope, slot) or scope.assumed.get(slot)


def kin(slot: Slot) -> list[Name]:
    """The names whose array this may be, if it has as many axes: `x_i` may be part of `x`, of bold `x` or of `X`."""
    single = replace(slot.name, family=False)
    family = replace(single, family=True)
    found = [single, single.twin, family, family.twin]
    if slot.indices:
        found += [single.capital, single.twin.capital]
    elif single.letter[0].isupper():
        small = replace(family, letter=single.letter.lower())
        found += [small, small.twin]
    return list(dict.fromkeys(found))
