"""Subscripts, with NumPy's meaning: entries, slices, `None`, `...` and labels."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType
from typing import NamedTuple, TypeAlias, TypeVar

from derive import ops
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import All, Entry, Expr, Index, Symbol, aligned
from derive.core.positions import affine, range_of, scalar_of
from derive.core.shapes import SCALAR, shape_with
from derive.core.sizes import ONE, Size
from derive.core.walk import rational
from derive.readers.builder.values import Value, array, polynomial_of

T = TypeVar("T")


class Slice(NamedTuple):
    start: Expr | None = None
    stop: Expr | None = None
    step: Expr | None = None


Subscript: TypeAlias = Expr | Slice | None  # None is a new axis


def with_sizes(base: Value, parts: Sequence[T | Slice | EllipsisType | None]) -> list[tuple[T | Slice | None, Size]]:
    """Each part with the size that it indexes, and with `:` for what `...` stands for and for what is left out."""
    if parts.count(...) > 1:
        raise DeriveError("... can stand only once in brackets")
    count = sum(part is not None and part is not ... for part in parts)
    sizes = _indexed_sizes(base, parts, count)
    if count > len(sizes):
        raise _too_many(base)
    full: list[T | Slice | None] = []
    for part in parts if ... in parts else [*parts, ...]:
        full += [Slice()] * (len(sizes) - count) if isinstance(part, EllipsisType) else [part]
    supply = iter(sizes)
    return [(part, ONE if part is None else next(supply)) for part in full]


def _indexed_sizes(base: Value, parts: Sequence[object], count: int) -> tuple[Size, ...]:
    """A vector, a row or a scalar takes one index or two, as a matrix(n, 1) or a vector(1) would."""
    if base.is_tensor or len(base.expr.axes) == 2:
        return base.sizes
    if base.expr.shape == SCALAR:
        return SCALAR[:count]
    if count == 2:
        return base.expr.shape
    is_one_position = len(parts) == 1 and count == 1 and not isinstance(parts[0], Slice)
    is_reoriented = base.is_column and parts in ([Slice(), None], [None, Slice()])
    return base.expr.axes if is_one_position or is_reoriented else base.sizes


def _too_many(base: Value) -> ShapeError:
    count = len(base.sizes if base.is_tensor else base.expr.axes)
    return ShapeError(f"{base}, so it takes {('no index', 'one index')[count] if count < 2 else f'{count} indices'}")


def subscripted(base: Value, subscripts: Sequence[tuple[Subscript, Size]]) -> Value:
    """`base[subscripts]`, for subscripts that `with_sizes` gave."""
    picks: list[Expr | ops.Range] = []  # one for each axis
    sizes: list[Size] = []
    for part, size in subscripts:
        if part is None:
            sizes.append(ONE)
            continue
        pick = _range(base, part, size) if isinstance(part, Slice) else checked(base, part, size)
        sizes += [pick.length] if isinstance(pick, ops.Range) else pick.axes
        if size is not ONE:
            picks.append(pick)
    return array(_picked(base.expr, picks), sizes)


def _picked(expr: Expr, picks: Sequence[Expr | ops.Range]) -> Expr:
    """Entries first, then slices, then labels."""
    picks = [scalar_of(p.start) if isinstance(p, ops.Range) and p.length is ONE else p for p in picks]
    positions = tuple(p if isinstance(p, Expr) and not p.axes else All() for p in picks)
    rest = [pick for pick, position in zip(picks, positions, strict=True) if position is All()]
    if len(rest) < len(picks):
        expr = Entry(expr, positions)
    places = [place for place, size in enumerate(expr.shape) if size is not ONE]
    for place, pick in zip(places, rest, strict=True):
        if isinstance(pick, ops.Range):
            expr = ops.sliced(expr, place, pick)
    labels = [(place, pick) for place, pick in enumerate(rest) if isinstance(pick, Expr)]
    if labels and (len(labels) > 1 or any(isinstance(pick, Expr) and not pick.axes for pick in picks)):
        raise DeriveError("whole labels stand alone in brackets, as in E[y]; for more, write Z[i, y[i]] with an index")
    for place, pick in labels:
        expr = ops.take(aligned(expr, shape_with(expr.axes)), pick, detail=place)
    return expr


def entry(base: Value, positions: Sequence[Expr]) -> Expr:
    """`base[positions]`, with one for each axis. `All` stands for `:`, and so do positions left out at the end."""
    axes = base.expr.axes
    if len(positions) > len(axes):
        raise _too_many(base)
    given = [p if p is All() else checked(base, p, size) for p, size in zip(positions, axes, strict=False)]
    if all(position is All() for position in given):
        return base.expr
    return Entry(base.expr, (*given, *[All()] * (len(axes) - len(given))))


def checked(base: Value, position: Expr, size: Size) -> Expr:
    """The position, if it can index an axis of this size. A negative number comes back counted from the start."""
    runs_over = position.classes if isinstance(position, Symbol) else range_of(position)
    if runs_over and (position.shape == SCALAR or isinstance(position, Symbol)):
        if runs_over is not size and not (isinstance(position, Index) and size.is_at_least(runs_over + 1)):
            raise ShapeError(f"{position} runs over {runs_over}, but {base} and this index runs over {size}")
        return position
    if (place := affine(position)) is None:
        raise DeriveError(f"{position} cannot be an index: use an index name, a whole number, or a label such as y[i]")
    if (number := rational(position)) is not None:
        if size.fixed and not -size.fixed <= number < size.fixed:
            raise ShapeError(f"{base}, so index {position} is out of range; indices start at 0")
        return scalar_of(place.offset + size if number < 0 else place.offset)
    if not place.fits(size):
        lowest, highest = place.bounds
        raise ShapeError(
            f"{position} runs from {lowest} to {highest}, but {base} and this index runs from 0 to {size - 1}"
        )
    return place.expr


def _range(base: Value, part: Slice, size: Size) -> ops.Range:
    step = rational(part.step) if part.step else 1
    if not step or step.denominator != 1:
        raise DeriveError("the step of a slice is a whole number other than 0")
    if step > 0:
        start = _bound(part.start, size, Size.of(0), 0)
        distance = _bound(part.stop, size, size, 0) - start
    else:
        start = _bound(part.start, size, size - 1, -1)
        distance = start - _bound(part.stop, size, Size.of(-1), -1)
    stride = abs(int(step))
    lengths = ((distance + extra).divided(Size.of(stride)) for extra in range(min(stride, 1000)))
    if (length := next(filter(None, lengths), None)) is None:
        raise ShapeError(
            f"{base}, and the length of this slice depends on {distance} modulo {stride}; "
            f"declare the size as a multiple, such as {stride} * k"
        )
    if (-length).is_at_least(0):
        raise ShapeError(f"{base}, so this slice is empty")
    return ops.Range(start, length, int(step))


def _bound(given: Expr | None, size: Size, default: Size, shift: int) -> Size:
    """As in NumPy, a negative number counts from the end, and a bound that is plainly past an end stops there."""
    if given is None:
        return default
    if (bound := polynomial_of(given)) is None:
        raise DeriveError(f"{given} cannot bound a slice: use whole numbers and sizes, as in x[1:] or A[:p, p:]")
    if bound.fixed is None and (-bound).is_at_least(0):
        raise DeriveError(f"only a number counts from the end; for {given} write {size + bound}")
    if bound.fixed is not None and bound.fixed < 0:
        bound += size
    lowest, highest = Size.of(shift), size + shift
    if bound.is_at_least(highest):
        return highest
    return lowest if lowest.is_at_least(bound) else bound
