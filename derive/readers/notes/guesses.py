"""Names that nothing declares or defines, and what they can safely be taken for."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

from derive.core.errors import DeriveError
from derive.core.expr import Expr, Symbol, wrap
from derive.core.shapes import SCALAR, axes, is_matrix, is_vector
from derive.core.sizes import ONE
from derive.readers.builder import indexing
from derive.readers.builder.values import Value
from derive.readers.notes import calls, families, names
from derive.readers.notes.formula_state import Reading, Run
from derive.readers.notes.names import Name
from derive.readers.notes.scope import Scope, Space, value_of
from derive.readers.notes.syntax import Node


def undeclared(reader: Reading, node: Node, run: Run) -> Expr:
    """The whole of a family, one more point like a declared one, an unspecified function, or a scalar."""
    scope, use = reader.scope, names.whole(node)
    name = use.name
    if value := _whole_family(reader, name):
        return calls.at_own_arguments(reader, value, use.operations, run)
    is_scalar = bool(name.below) and any(str(known) == str(name) for known in scope.guessed)  # σ_n (a + b)
    if not is_scalar and (value := calls.unspecified(reader, use, run)):
        return value
    if set(names.index_letters(node)) & (scope.habits.running | reader.bound.keys()) or name.letter in reader.bound:
        if name.letter in reader.bound or name.letter in scope.habits.arrays or name.font or not name.letter.islower():
            raise _needs_shape(name.plain)
        return _undeclared_family(reader, node)
    if (
        name != name.plain
        and (like := value_of(reader.lookup(name.plain) or reader.lookup(name.plain.twin)))
        and like.axes
    ):
        return reader.scripted(_like(reader, name, like), use.operations)
    if not may_be_scalar(scope, replace(node, scripts=())):
        return reader.scripted(_fitted(reader, name), use.operations)
    return reader.scripted(reader.guess(name, SCALAR), use.operations)


def may_be_scalar(scope: Scope, node: Node) -> bool:
    """Whether this name is taken for a scalar if nothing declares it."""
    letter = node.mark.text
    is_array = node.mark.font not in ("", "upright") or letter in scope.habits.arrays or names.index_letters(node)
    return not is_array and (letter[0].islower() or letter == "C")


def _like(reader: Reading, name: Name, like: Expr) -> Expr:
    """Beside a declared `w`, `w^*` and `w_k` are other points. `w_1` may also be its entry, and `w_0` an offset."""
    scope = reader.scope
    if name.below + name.above.strip("()") in scope.habits.stepped:  # an iterate is as free as the variable itself
        return scope.symbol(name, Space(like.shape))
    numbers = [int(digit) for digit in name.below if digit.isdecimal()]
    if (
        name.below.isdecimal()
        and name == replace(name.plain, below=name.below)
        and reader.choices.pick(name, True, False)
    ):
        if len(numbers) == len(like.axes) and all(numbers):
            return indexing.entry(reader.indices, Value(like), [wrap(number - 1) for number in numbers])
        if not name.font and is_vector(like.shape):
            return reader.guess(name, SCALAR)
    scope.points.add(point := reader.guess(name, like.shape))
    return point


def _fitted(reader: Reading, name: Name) -> Expr:
    """An array that nothing declares, in each of the shapes that it may have, if the reader is looking for one."""
    if reader.fitted is None:
        raise _needs_shape(name)
    sizes = list(reversed(reader.scope.sizes.values()))[:4]
    if not sizes or len(reader.fitted.keys() | {name}) > 2:
        raise _needs_shape(name)
    shapes = list(product(sizes, sizes if name.letter[0].isupper() else [ONE]))
    reader.fitted[name] = reader.choices.pick(name, *shapes)
    return Symbol(str(name), reader.fitted[name])


def _undeclared_family(reader: Reading, node: Node) -> Expr:
    """Numbers `y_i` or `x_{ij}` that nothing declares: their indices tell their shape."""
    use = [use for use in names.uses(node) if use.indices and all(map(names.letter_of, use.indices))][-1:]
    if not use or len(use[0].indices) > 2:
        raise _needs_shape(names.whole(node).name)
    family = replace(use[0], name=replace(use[0].name, family=True))
    array = families.family_array(reader, family, Space(SCALAR), node.mark.at)
    reader.scope.guessed.add(array)
    reader.guessed = True
    return reader.scripted(*families.part_of(reader, node, family, array))


def _whole_family(reader: Reading, name: Name) -> Expr | None:
    """After `p_i`, a bare `p` or `P` is all of them; after `x_i \\in \\mathbb{R}^n`, a bare `x` is any one."""
    small = replace(name, letter=name.letter[0].lower() + name.letter[1:], family=True)
    for family in (replace(name, family=True), replace(name.twin, family=True), small, small.twin):
        array, member = value_of(reader.lookup(family)), reader.scope.members.get(family)
        is_capital = family.letter != name.letter
        may_be_one = member is not None and not is_capital and not member.classes
        if member and may_be_one and (axes(member.shape) or not array or reader.choices.pick(name, False, True)):
            return reader.scope.symbol(name, member)
        if array is not None and (not is_capital or is_matrix(array.shape)):
            return array.T if is_capital and reader.choices.pick(("stacked", name), False, True) else array
    return None


def _needs_shape(name: Name) -> DeriveError:
    example = "\\mathbb{R}^{m \\times n}" if name.letter[0].isupper() else "\\mathbb{R}^n"
    return DeriveError(f"nothing gives the shape of {name}: write it in the text, as in \\in {example}, or use --given")
