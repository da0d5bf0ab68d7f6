"""Reading index notation: entries, comparisons of indices, sums and arrays built by a loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from types import EllipsisType
from typing import Any, cast

from derive import ops
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Build, Compare, Expr, Index, Number, Sum
from derive.core.positions import affine, is_position, range_of
from derive.core.shapes import SCALAR
from derive.core.sizes import ONE, Size
from derive.core.walk import rational
from derive.readers.builder import indexing
from derive.readers.builder.measure import within_limits
from derive.readers.builder.values import Value, size_of
from derive.readers.language.context import Context, FreeIndex, is_size
from derive.readers.language.syntax import Syntax, name_of

_RANGES = "indices start at 0, and a sum runs over range(n), range(i), range(i + 1), range(i, n) or range(i + 1, n)"
_ARITHMETIC = {"PLUS": Expr.__add__, "MINUS": Expr.__sub__, "TIMES": Expr.__mul__}
Loop = tuple[Index, Expr | None]  # an index, and the condition on it


def free_names(context: Context, root: Syntax) -> list[str]:
    """The unknown names that stand in brackets or in delta. In a claim they are free indices."""
    lists: list[Any] = list(root.find_data("subscripts"))
    lists += [call.children[1] for call in root.find_data("call") if name_of(cast(Syntax, call.children[0])) == "delta"]
    names = (name_of(part) for found in lists if found for part in found.children)
    return [name for name in names if name and name != "None" and context.lookup(name) is None]


def refuse_size_as_index(context: Context, name: str) -> None:
    if is_size(context.scope.get(name)):
        raise DeriveError(f"{name} is a size, so it cannot be an index; use another letter")


def indexed(context: Context, owner: Syntax, parts: Sequence[Syntax]) -> Value:
    """`owner[parts]`."""
    if owner.data == "attribute" and owner.children[1] == "shape":
        return _length_along(context.read(owner.children[0]), [context.source.quote(part) for part in parts])
    base = context.read(owner)
    sized = indexing.with_sizes(base, [_subscript(context, part) for part in parts])
    read = [(position(context, part, size) if isinstance(part, Syntax) else part, size) for part, size in sized]
    return indexing.subscripted(base, read)


def _subscript(context: Context, node: Syntax) -> Syntax | indexing.Slice | EllipsisType | None:
    """A position is left unread, until the size that it indexes is known."""
    if node.data == "ellipsis":
        return ...
    if node.data == "slice":
        with context.at(node):
            return indexing.Slice(*(bound and context.read(bound).expr for bound in node.children))
    return None if context.source.quote(node) in ("None", "np.newaxis") else node


def _length_along(array: Value, pattern: list[str]) -> Value:
    """`array.shape[k]`."""
    sizes = array.sizes or SCALAR
    if len(pattern) != 1 or pattern[0] not in map(str, range(-len(sizes), len(sizes))):
        raise ShapeError(f"{array}, so it has no shape[{', '.join(pattern)}]")
    return Value(ops.dimension(sizes[int(pattern[0])]))


def position(context: Context, node: Syntax, size: Size | None) -> Expr:
    """What stands in brackets. A free index that has no size yet takes `size`."""
    with context.at(node):
        if node.data in ("sum", "product", "signed"):
            return _arithmetic(context, node)
        if (name := name_of(node)) is None:
            return context.read(node).expr
        meaning = context.lookup(name)
        if isinstance(meaning, FreeIndex):
            meaning.size = meaning.size or size
            if meaning.size is None:
                context.waiting.append((meaning, context.source.place(node)))
            return Index(meaning.name, meaning.size or ONE)
        if not isinstance(meaning, Value):
            raise DeriveError(f"the index {name} is neither summed over nor on the left of the definition")
        if is_size(meaning):
            raise DeriveError(f"{name} is a size, so it cannot be an index; use another letter")
        return meaning.expr


def _arithmetic(context: Context, node: Syntax) -> Expr:
    """A position such as `i + 1`, `2 * i` or `n - 1 - i`."""

    def operand(part: Syntax) -> Expr:
        if context.is_index(part):
            return position(context, part, None)
        if part.data == "group":
            return operand(part.children[0])
        return _arithmetic(context, part) if part.data in ("sum", "product", "signed") else context.read(part).expr

    parts: list[Any] = (
        [ops.ZERO, *node.children] if node.data == "signed" else [operand(node.children[0]), *node.children[1:]]
    )
    result: Expr = parts[0]
    for sign, part in zip(parts[1::2], parts[2::2], strict=True):
        if sign.type not in _ARITHMETIC:
            raise DeriveError("an index may be shifted and multiplied by a size, as in x[2 * i + 1], but not divided")
        result = _ARITHMETIC[sign.type](result, operand(part))
    place = affine(result)
    return place.expr if place else result


def between_positions(context: Context, build: Callable[[Expr, Expr], Expr], left: Syntax, right: Syntax) -> Expr:
    """A comparison or a delta of two indices. Either tells the other its size."""
    waiting = len(context.waiting)

    def told_by(other: Expr) -> Size | None:
        unsized = isinstance(other, Index) and any(i.name == other.name and not i.size for i, _ in context.waiting)
        return None if unsized else range_of(other)

    b = position(context, right, told_by(position(context, left, None)))
    a = position(context, left, told_by(b))
    for found in (a, b):
        if not is_position(found) and not (isinstance(found, Number) and found.value.denominator == 1):
            raise DeriveError(f"{found} is not an index, so it cannot be compared with one")
    sizes = {range_of(a), range_of(b)} - {None}
    if len(sizes) > 1 and len(context.waiting) == waiting:
        raise ShapeError(f"{a} runs over {range_of(a)} but {b} runs over {range_of(b)}")
    return build(a, b)


def built(context: Context, body: Syntax, clauses: Sequence[Syntax]) -> Value:
    """`[body for i in range(n)]`."""
    expr, loops = _loops(context, body, clauses)
    if len(loops) > 1 or loops[0][1] is not None:
        raise DeriveError("an array is built one whole axis at a time: [[... for j in range(n)] for i in range(m)]")
    indices = (loops[0][0],)
    return Value(Build(indices + expr.indices, expr.body) if isinstance(expr, Build) else Build(indices, expr))


def summed(context: Context, generator: Syntax, mean: bool) -> Value:
    """`sum(body for i in range(n))`, or the mean."""
    expr, loops = _loops(context, generator.children[0], generator.children[1:])
    for index, condition in reversed(loops):
        if mean and condition is not None:
            raise DeriveError("a mean with a condition is not available; divide a sum by its number of terms")
        expr = within_limits(Sum(index, expr, condition))
    return Value(expr / ops.dimension(reduce(Size.__mul__, (index.size for index, _ in loops))) if mean else expr)


def _loops(context: Context, body: Syntax, clauses: Sequence[Syntax]) -> tuple[Expr, list[Loop]]:
    loops = []
    with context.inside(context.source, context.scope, context.local):
        for clause in clauses:
            name, over, test = clause.children
            with context.at(clause):
                index, conditions = _range(context, str(name), over)
            context.local[str(name)] = _unsized_bound(context, over) or Value(index)
            if test is not None:
                written = context.read(test)
                if written.expr.shape != SCALAR:
                    raise DeriveError(f"a condition is a scalar, but {written}", context.source.place(test))
                conditions.append(written.expr)
            loops.append((index, reduce(Expr.__mul__, conditions) if conditions else None))
        return context.read(body).expr, loops


def _range(context: Context, name: str, over: Syntax) -> tuple[Index, list[Expr]]:
    """The index of `for name in over`. It runs over a whole size, and other bounds become conditions."""
    if over.data != "call" or name_of(over.children[0]) != "range" or not over.children[1]:
        raise DeriveError(f"write for {name} in range(n), with a size")
    refuse_size_as_index(context, name)
    name = _uncaptured(context, name)
    *starts, stop = over.children[1].children
    conditions: list[Expr] = []
    if end := _index_bound(context, stop, None):
        index = Index(name, end[0].size)
        conditions.append(Compare("<=" if end[1] else "<", index, end[0]))
    else:
        index = Index(name, size_of(context.read(stop).expr))
    if len(starts) == 1 and (start := _index_bound(context, starts[0], None if end else index.size)):
        if start[0].size != index.size and not context.waiting:
            raise ShapeError(f"{start[0]} runs over {start[0].size}, but this range runs over {index.size}")
        conditions.insert(0, Compare(">" if start[1] else ">=", index, start[0]))
    elif starts and (len(starts) > 1 or rational(context.read(starts[0]).expr) != 0):
        raise DeriveError(_RANGES)
    return index, conditions


def _unsized_bound(context: Context, over: Syntax) -> FreeIndex | None:
    """The i of `for j in range(i)` while its size is unknown. For one reading j stands for it, and so tells it."""
    stop = over.children[1].children[-1]
    meaning = context.lookup(name_of(stop.children[0] if stop.data == "sum" else stop) or "")
    return meaning if isinstance(meaning, FreeIndex) and meaning.size is None else None


def _index_bound(context: Context, node: Syntax, size: Size | None) -> tuple[Index, bool] | None:
    """For a bound `i` or `i + 1`: the index, and whether 1 is added."""
    parts = node.children
    after = node.data == "sum" and len(parts) == 3 and parts[1] == "+" and context.source.quote(parts[2]) == "1"
    node = parts[0] if after else node
    index = position(context, node, size) if context.is_index(node) else None
    return (index, after) if isinstance(index, Index) else None


def _uncaptured(context: Context, name: str) -> str:
    """A name for a new index that no index in reach has, since a function's argument may bring that one in."""
    taken = set()
    for known_as, meaning in context.local.items():
        if isinstance(meaning, Value):
            taken |= {index.name for index in meaning.expr.free}
        elif meaning.size or known_as != name:
            taken.add(meaning.name)
    while name in taken:
        name += "_"
    return name
