"""The sizes in an expression, and the bounds on them that its arrays and its positions imply."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from derive import ops
from derive.core import expr as e
from derive.core.expr import Compare, Expr, Symbol
from derive.core.op import Call
from derive.core.positions import affine, scalar_of
from derive.core.sizes import Size
from derive.core.structure import Structure
from derive.core.walk import operands_first


def sizes_in(node: Expr) -> tuple[Size, ...]:
    """The sizes that the node itself mentions."""
    match node:
        case e.Dimension(size):
            return (*node.shape, size)
        case Call(ops.slice_):
            return (*node.shape, *(part.start for part in node.detail))
    return _lengths_in(node)


def size_names(every: Iterable[Expr]) -> tuple[str, ...]:
    return tuple({name: None for node in every for size in sizes_in(node) for name in size.names})


def fixed_numbers(every: Iterable[Expr]) -> list[int]:
    """The numbers in the sizes, in increasing order: 2 and 100 for 2*n - 100."""
    sizes = {size for node in every for size in sizes_in(node)}
    return sorted({abs(term.coefficient) for size in sizes for term in size.monomials})


def bounds_of_arrays(every: Sequence[Expr]) -> tuple[Compare, ...]:
    """Without these, the nodes mean nothing: `x[2:]` needs n - 2 > 0 to have an entry, and `x[:p]` needs p <= n."""
    lengths = dict.fromkeys(length for node in every for length in _lengths_in(node))
    margins = [length - 1 for length in lengths if length.name is None]
    for node in every:
        if isinstance(node, Symbol) and Structure.ORTHOGONAL in node.structure:
            rows, columns = node.shape[-2:]
            margins.append(rows - columns)
        elif isinstance(node, Call) and node.op is ops.slice_:
            for part, size in zip(node.detail, node.argument.shape, strict=True):
                margins += [part.start, part.last, size - 1 - part.start, size - 1 - part.last]
    return _nonnegative(margins)


def ranges_that_may_be_empty(every: Sequence[Expr], roots: Sequence[Expr]) -> tuple[Size, ...]:
    """The lengths that only sums run over, as n - 1 for `range(n - 1)`. A claim is made where one is 0 too."""
    needed = {size for node in every for size in node.shape} | {i.size for root in roots for i in root.free}
    needed |= {node.classes for node in every if isinstance(node, Symbol) and node.classes}
    ranges = {node.index.size: None for node in every if isinstance(node, e.Sum)}
    return tuple(size for size in ranges if size not in needed and not size.is_at_least(1))


def bounds_of_entries(every: Sequence[Expr], roots: Sequence[Expr]) -> tuple[Compare, ...]:
    """With these, positions stay inside their axes: `x[7]` needs n > 7, and `x[i + j]` needs m + k - 1 <= n.

    Under a guard, as in `x[i + j] if i + j < n`, a position with an index is meant to leave its axis, and gives none.
    """
    entries = [node for node in every if isinstance(node, e.Entry)]
    unguarded = set(operands_first(roots, _unguarded_parts)) if entries else set()
    margins = (margin for entry in entries for margin in _margins_of_entry(entry, entry in unguarded))
    return _nonnegative(margin for margin in dict.fromkeys(margins) if not (-margin).is_at_least(1))


def _lengths_in(node: Expr) -> tuple[Size, ...]:
    """The lengths of the node's axes, and of the range that it runs over."""
    match node:
        case Symbol(classes=Size() as size) | e.Index(size=size) | e.Sum(e.Index(size=size)):
            return (*node.shape, size)
    return node.shape


def _margins_of_entry(entry: e.Entry, is_unguarded: bool) -> Iterator[Size]:
    """How far each position stays from the two ends of its axis."""
    for size, position in zip(entry.base.axes, entry.indices, strict=True):
        if isinstance(position, e.Index) and position.size is size:
            continue
        place = affine(position)
        if place is not None and (is_unguarded or not place.indices):
            lowest, highest = place.bounds
            yield lowest
            yield size - 1 - highest


def _unguarded_parts(node: Expr) -> Sequence[Expr]:
    match node:
        case e.Named(body=part) | e.Sum(condition=Expr() as part):
            return [part]
        case Call(op) if op.branches:
            return [node.argument]
    return node.children


def _nonnegative(margins: Iterable[Size]) -> tuple[Compare, ...]:
    """`margin >= 0`, for those of which that is not so at all sizes."""
    in_doubt = (margin for margin in dict.fromkeys(margins) if not margin.is_at_least(0))
    return tuple(Compare(">=", scalar_of(margin), e.ZERO) for margin in in_doubt)
