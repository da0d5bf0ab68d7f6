"""NumPy's functions that rearrange arrays: transposing, reshaping, joining and `einsum`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from string import ascii_letters

from derive import ops
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import aligned
from derive.core.shapes import broadcast_sizes, describe, from_numpy, padded, shape_with
from derive.core.sizes import ONE, Size, product
from derive.readers.builder.values import Argument, Value, array, size_of, whole_number, with_ndim


def axis_of(value: Value, given: Argument, added: int = 0) -> int:
    """An axis of the value, counted from 0, once it has `added` more of them."""
    axis, ndim = whole_number(given), len(value.sizes) + added
    if axis is None or not -ndim <= axis < ndim:
        choice = "a matrix has axis=0 and axis=1" if ndim <= 2 else f"its axes are 0 to {ndim - 1}, and -1 is the last"
        raise ShapeError(f"{value}, so it has no such axis; {choice}")
    return axis % ndim


def axes_of(value: Value, given: Argument, added: int = 0) -> list[int]:
    axes = [axis_of(value, one, added) for one in (given if isinstance(given, tuple) else [given])]
    if len(set(axes)) < len(axes):
        raise DeriveError("an axis stands twice in this list")
    return axes


def listed(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
    """`f(a, b)` and `f((a, b))` alike."""
    return arguments[0] if len(arguments) == 1 and isinstance(arguments[0], tuple) else tuple(arguments)


def value_of(argument: Argument) -> Value:
    """A list of values is the array of them."""
    if isinstance(argument, tuple):
        return stack(argument)
    if not isinstance(argument, Value):
        raise DeriveError(
            "text cannot be part of a formula" if isinstance(argument, str) else f"{argument} is no value"
        )
    return argument


# Permuting axes


def transposed(value: Value) -> Value:
    """`.T`."""
    if value.is_tensor:
        raise ShapeError(
            f"{value}, and .T is for a matrix; write {value.bracketed}.mT to transpose the last two axes, "
            f"or {value.bracketed}.transpose(...) with the new order"
        )
    return Value(value.expr.T)


def matrix_transposed(value: Value) -> Value:
    """`.mT`."""
    return with_ndim(value.expr.T, len(value.sizes)) if value.is_tensor else transposed(value)


def _permuted(value: Value, order: Sequence[int]) -> Value:
    return with_ndim(ops.permuted(value.expr, order), len(order)) if len(order) > 1 else value


def transpose(value: Value, *order: Argument, axes: Argument = None) -> Value:
    if not order and axes is None:
        return transposed(value)
    places = axes_of(value, listed(order) or axes)
    if len(places) != len(value.sizes):
        fix = "; to exchange two axes write swapaxes" if len(places) == 2 else ""
        raise ShapeError(f"{value}, so transpose takes the new order of all its {len(value.sizes)} axes{fix}")
    return _permuted(value, places)


def swapaxes(value: Value, axis1: Argument, axis2: Argument) -> Value:
    first, second = axis_of(value, axis1), axis_of(value, axis2)
    order = list(range(len(value.sizes)))
    order[first], order[second] = second, first
    return _permuted(value, order)


def moveaxis(value: Value, source: Argument, destination: Argument) -> Value:
    order = list(range(len(value.sizes)))
    order.insert(axis_of(value, destination), order.pop(axis_of(value, source)))
    return _permuted(value, order)


# Reshaping


def reshape(value: Value, *sizes: Argument, shape: Argument = None) -> Value:
    given = listed(sizes) or listed([shape])
    wanted = [None if whole_number(size) == -1 else size_of(value_of(size).expr) for size in given]
    if wanted.count(None) > 1:
        raise DeriveError("only one size of a reshape can be -1")
    entries, known = product(value.sizes), product(filter(None, wanted))
    rest = entries.divided(known) if None in wanted else ONE
    if rest is None:
        raise ShapeError(
            f"{value}, with {entries} entries, which {known} does not divide; declare the size as a product"
        )
    new = [size or rest for size in wanted]
    if product(new) is not entries:
        raise ShapeError(
            f"{value}, with {entries} entries, but {describe(from_numpy(new))} has {product(new)}; "
            "to split an axis, declare its size as a product, as in matrix(T, H * h)"
        )
    return with_ndim(ops.reshaped(value.expr, from_numpy(new)), len(new))


def ravel(value: Value) -> Value:
    return Value(ops.reshaped(value.expr, from_numpy([product(value.sizes)])))


def expand_dims(value: Value, axis: Argument) -> Value:
    sizes = list(value.sizes)
    for place in sorted(axes_of(value, axis, len(listed([axis])))):
        sizes.insert(place, ONE)
    return array(value.expr, sizes)


def squeeze(value: Value, axis: Argument = None) -> Value:
    ones = [place for place, size in enumerate(value.sizes) if size is ONE]
    dropped = ones if axis is None else axes_of(value, axis)
    if not set(dropped) <= set(ones):
        raise ShapeError(f"{value}, and squeeze takes out only axes of size 1")
    return array(value.expr, [size for place, size in enumerate(value.sizes) if place not in dropped])


# Joining


def _parts(name: str, parts: Argument) -> list[Value]:
    if not isinstance(parts, tuple) or not parts:
        raise DeriveError(f"{name} takes a list, as in {name}([a, b])")
    return [value_of(part) for part in parts]


def concatenate(parts: Argument, axis: Argument = None) -> Value:
    values = _parts("concatenate", parts)
    widest = max(values, key=lambda value: len(value.sizes))
    ndim = max(len(widest.sizes), 1)
    place = 0 if axis is None else axis_of(widest, axis, ndim - len(widest.sizes))
    return _joined(values, place - ndim, ndim)


def _joined(values: Sequence[Value], axis: int, ndim: int) -> Value:
    """Along an axis that counts from the end. Beside matrices, a vector is the row or the column that fits."""
    stands_up = ndim == 1 or axis == -1
    parts = [value.expr.T if value.is_bare_vector and not stands_up else value.expr for value in values]
    if len(parts) == 1:
        return with_ndim(parts[0], ndim)
    try:
        return with_ndim(ops.concatenate(*parts, detail=-2 if ndim == 1 else axis), ndim)
    except ShapeError:
        raise ShapeError(
            f"{' and '.join(map(str, values))}; to be joined along axis {ndim + axis}, their other sizes must agree"
        ) from None


def stack(parts: Argument, axis: Argument = None) -> Value:
    values = _parts("stack", parts)
    if len({value.expr.shape for value in values}) > 1:
        raise ShapeError(f"{' and '.join(map(str, values))}, but the parts of an array have one shape")
    sizes = list(values[0].sizes)
    place = 0 if axis is None else axis_of(values[0], axis, 1)
    sizes.insert(place, ONE)
    return _joined([array(value.expr, sizes) for value in values], place - len(sizes), len(sizes))


# einsum


def einsum(subscripts: Argument, *operands: Argument) -> Value:
    values = [value_of(operand) for operand in operands]
    if not isinstance(subscripts, str) or not values:
        raise DeriveError('einsum takes subscripts and then arrays, as in einsum("ij,jk->ik", A, B)')
    inputs, output = _subscripts(subscripts, values)
    sizes: dict[str, Size] = {}
    owners: dict[str, Value] = {}
    kept = []
    for letters, value in zip(inputs, values, strict=True):
        own = _sizes_under(letters, value)
        for letter, size in zip(letters, own, strict=True):
            if (common := broadcast_sizes([sizes.get(letter, ONE)], [size])) is None:
                raise ShapeError(
                    f"{owners[letter]} and {value}, so the letter {letter} is both {sizes[letter]} and {size}"
                )
            sizes[letter], owners[letter] = common[0], value
        kept.append("".join(letter for letter, size in zip(letters, own, strict=True) if size is not ONE))
    detail = ops.Subscripts(tuple(kept), "".join(letter for letter in output if sizes[letter] is not ONE))
    compact = (aligned(value.expr, shape_with(value.expr.axes)) for value in values)
    return array(ops.einsum(*compact, detail=detail), [sizes[letter] for letter in output])


def _sizes_under(letters: str, value: Value) -> tuple[Size, ...]:
    for sizes in (value.sizes, value.expr.axes, value.expr.shape):
        if len(sizes) == len(letters):
            return sizes
    if not value.expr.axes:
        return padded((), len(letters))
    raise ShapeError(f'{value}, so it takes {len(value.sizes)} letters in einsum, not "{letters}"')


def _subscripts(text: str, values: Sequence[Value]) -> tuple[list[str], str]:
    """The letters of the operands and of the result, with spare letters for `...`."""
    left, arrow, right = text.replace(" ", "").partition("->")
    groups = left.split(",")
    if not all(re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", group) for group in (*groups, right)):
        raise DeriveError('the subscripts of einsum are letters, as in "btd,btp->dp"')
    if len(groups) != len(values):
        raise DeriveError(f'"{text}" is for {len(groups)} arrays, but einsum is given {len(values)}')
    spare = "".join(letter for letter in ascii_letters if letter not in text)
    counts = [len(v.sizes) - len(g) + len("...") if "..." in g else 0 for g, v in zip(groups, values, strict=True)]
    leading = spare[: max(*counts, 0)]
    inputs = [
        group.replace("...", leading[len(leading) - count :]) for group, count in zip(groups, counts, strict=True)
    ]
    once = sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1)
    output = right.replace("...", leading) if arrow else leading + "".join(once)
    if len(set(output)) < len(output) or not set(leading) <= set(output) <= set("".join(inputs)):
        raise DeriveError(f'in "{text}", each letter of the result must stand there once, and in some operand too')
    return inputs, output
