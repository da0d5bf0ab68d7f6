"""Support code for both libraries. In a module, `xp` is the library, and its own `support` replaces what differs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as xp


def _check_shapes(**arguments: tuple[Any, str]) -> None:
    """Each array comes with its declared shape. One size has one length in all of them."""
    lengths: dict[str, int] = {}
    for name, (array, declared) in arguments.items():
        sizes = declared.split(", ") if declared else []
        if array.ndim != len(sizes):
            raise ValueError(f"{name} must have the shape ({declared}), not {tuple(array.shape)}")
        for size, length in zip(sizes, array.shape, strict=True):
            wanted = int(size) if size.isdigit() else lengths.setdefault(size, length)
            if length != wanted:
                raise ValueError(f"{name} must have the shape ({declared}), where {size} is {wanted}, not {length}")


def _require(holds: bool, condition: str) -> None:
    if not holds:
        raise ValueError(f"the sizes must satisfy {condition}")


def _cast(a: Any, dtype: Any) -> Any:
    return a.astype(dtype)


def _positions(count: int, beside: Any) -> Any:
    return xp.arange(count)


def _widened(function: Callable[..., Any], *arrays: Any) -> Any:
    """The function in float32 at least, with its results in the precision of the arrays."""
    dtype = arrays[0].dtype
    result = function(*(_cast(a, xp.promote_types(dtype, xp.float32)) for a in arrays))
    return tuple(_cast(part, dtype) for part in result) if isinstance(result, tuple) else _cast(result, dtype)


def _applied(function: Callable[[Any], Any], z: Any) -> Any:
    """The caller's function, which may return one number for all entries."""
    return function(z) + xp.zeros_like(z)


def _finite(peak: Any) -> Any:
    """A whole number to subtract from exponents. A sum that keeps no term has a peak of minus infinity."""
    limit = xp.finfo(peak.dtype).max / 4
    return xp.trunc(xp.clip(peak, -limit, limit))


def _nan_if_any(count: Any) -> Any:
    """0, or NaN if some entries are at a special case at which the derivative could not be worked out."""
    return xp.where(count == 0, count, math.nan)


def _scan(
    step: Callable[..., Any], starts: Sequence[Any], scanned: Sequence[Any], length: int, reverse: bool = False
) -> list[Any]:
    """The sequence of each state, with its start first, or last in `reverse`."""
    slices, states = [list(array) for array in scanned], [starts]
    for time in reversed(range(length)) if reverse else range(length):
        states.append(step(*states[-1], *(own[time] for own in slices)))
    if reverse:
        states.reverse()
    return [xp.stack(sequence) for sequence in zip(*states, strict=True)]


def _prod_others(a: Any) -> Any:
    """For each entry, the product of the others along the last axis, with no division."""

    def before(line: Any) -> Any:
        return xp.cumprod(xp.concatenate([xp.ones_like(line[..., :1]), line[..., :-1]], -1), -1)

    return before(a) * xp.flip(before(xp.flip(a, (-1,))), (-1,))


def _merged(a: Any, axis: int, count: int) -> Any:
    """With `count` axes from this one made into one."""
    return a.reshape(*a.shape[:axis], math.prod(a.shape[axis : axis + count]), *a.shape[axis + count :])


def _split(a: Any, axis: int, shape: tuple[int, ...]) -> Any:
    return a.reshape(*a.shape[:axis], *shape, *a.shape[axis + 1 :])


def _picked(a: Any, positions: Any) -> Any:
    """The entries at these positions of the axis that follows theirs. The axes in front broadcast."""
    index = positions.reshape(*positions.shape, *[1] * (a.ndim - positions.ndim))
    return _take_along(a, index, positions.ndim).squeeze(positions.ndim)


def _pick(a: Any, positions: Any) -> Any:
    """One entry of each row."""
    return a[_positions(len(a), a), positions]


def _take_along(a: Any, index: Any, axis: int) -> Any:
    return xp.take_along_axis(a, index, axis)


def _sum_at(a: Any, labels: Any, classes: int) -> Any:
    """For each class, the sum of the rows that have its label. A long sum would stall in half precision."""
    rows = a.reshape(math.prod(labels.shape), *a.shape[labels.ndim :])
    return _widened(lambda wide: _segment_sum(wide, labels.reshape(-1), classes), rows)


def _segment_sum(rows: Any, labels: Any, classes: int) -> Any:
    total: Any = xp.zeros((classes, *rows.shape[1:]), rows.dtype)
    return total.at[labels].add(rows)


def _places(a: Any, start: int, shape: tuple[int, ...], steps: tuple[int, ...], length: int) -> Any:
    """The positions start + i * steps[0] + j * steps[1] + ..., with `length` for all that leave an axis so long."""
    places = start + steps[0] * _positions(shape[0], a)
    for count, step in zip(shape[1:], steps[1:], strict=True):
        places = places[..., None] + step * _positions(count, a)
    return xp.where((places >= 0) & (places < length), places, length)


def _padded(a: Any, axis: int, before: int, after: int) -> Any:
    return xp.pad(a, [(before, after) if k == axis else (0, 0) for k in range(a.ndim)])


def _moved(a: Any, source: Any, destination: Any) -> Any:
    return xp.moveaxis(a, source, destination)


def _windows(a: Any, axis: int, start: int, shape: tuple[int, ...], steps: tuple[int, ...]) -> Any:
    """a[start + i * steps[0] + j * steps[1] + ...] along the axis. Outside it, entries are 0."""
    places = _places(a, start, shape, steps, a.shape[axis])
    return _padded(a, axis, 0, 1)[(*[slice(None)] * axis, places)]


def _overlap_add(a: Any, axis: int, start: int, length: int, steps: tuple[int, ...]) -> Any:
    """The reverse of `_windows`: adds each entry at its position in an axis of this length, if it has one."""
    count = len(steps)
    if steps == (1,) and 0 <= start <= length - a.shape[axis]:
        return _padded(a, axis, start, length - a.shape[axis] - start)
    places = _places(a, start, a.shape[axis : axis + count], steps, length)
    in_front = _moved(a, tuple(range(axis, axis + count)), tuple(range(count)))
    return _moved(_sum_at(in_front, places, length + 1)[:length], 0, axis)
