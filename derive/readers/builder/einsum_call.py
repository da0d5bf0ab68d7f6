"""`einsum`, with NumPy's rules for `...`, for sizes of 1 and for a result that is left unsaid."""

from __future__ import annotations

import re
from collections.abc import Sequence
from string import ascii_letters

from derive import ops
from derive.core import limits
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import aligned
from derive.core.shapes import padded, shape_with
from derive.core.sizes import ONE, Size
from derive.readers.builder.joining import value_of
from derive.readers.builder.values import Argument, Value, array

_LETTERS = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


def einsum(subscripts: Argument, *operands: Argument) -> Value:
    values = [value_of(operand) for operand in operands]
    if not isinstance(subscripts, str) or not values:
        raise DeriveError('einsum takes subscripts and then arrays, as in einsum("ij,jk->ik", A, B)')
    if len(values) > limits.FACTORS:
        raise DeriveError(f"this product is too large: the limit is {limits.FACTORS} factors")
    inputs, output = written_out(subscripts.replace(" ", ""), [len(value.sizes) for value in values])
    sizes: dict[str, Size] = {}
    owners: dict[str, Value] = {}
    kept = []  # each operand's letters, but for those of its sizes of 1
    for letters, value in zip(inputs, values, strict=True):
        longer = [pair for pair in zip(letters, _sizes_under(letters, value), strict=True) if pair[1] is not ONE]
        for letter, size in longer:
            owner = owners.setdefault(letter, value)
            if sizes.setdefault(letter, size) is not size:
                axis = f"the letter {letter}" if letter in subscripts else "an axis of ..."
                raise ShapeError(
                    f"{owner} and {value}, so {axis} is both {sizes[letter]} and {size}; each letter names one size"
                )
        kept.append("".join(letter for letter, _ in longer))
    detail = ops.Subscripts(tuple(kept), "".join(letter for letter in output if letter in sizes))
    compact = [aligned(value.expr, shape_with(value.expr.axes)) for value in values]
    return array(ops.einsum(*compact, detail=detail), [sizes.get(letter, ONE) for letter in output])


def _sizes_under(letters: str, value: Value) -> tuple[Size, ...]:
    for sizes in (value.sizes, value.expr.axes, value.expr.shape):
        if len(sizes) == len(letters):
            return sizes
    if not value.expr.axes:
        return padded((), len(letters))
    raise ShapeError(f'{value}, so it takes {len(value.sizes)} letters in einsum, not "{letters}"')


def written_out(text: str, ndims: Sequence[int]) -> tuple[list[str], str]:
    """The letters of the operands and of the result, with spare letters for `...`."""
    left, arrow, right = text.partition("->")
    groups = left.split(",")
    if any(len(group) > len(ascii_letters) or not _LETTERS.fullmatch(group) for group in (*groups, right)):
        raise DeriveError('the subscripts of einsum are letters, as in "btd,btp->dp"')
    if len(groups) != len(ndims):
        raise DeriveError(f'"{text}" is for {len(groups)} arrays, but einsum is given {len(ndims)}')
    counts = [_axes_under_dots(group, ndim) for group, ndim in zip(groups, ndims, strict=True)]
    spare = "".join(letter for letter in ascii_letters if letter not in text)
    leading = spare[: max(counts)]
    inputs = [group.replace("...", leading[max(counts) - count :]) for group, count in zip(groups, counts, strict=True)]
    if not arrow:
        right = "..." + "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    if leading and "..." not in right:
        raise DeriveError(f'in "{text}", the axes of ... must stand in the result too; to sum them, give them letters')
    output = right.replace("...", leading)
    if len(set(output)) < len(output) or not set(output) <= set("".join(inputs)):
        raise DeriveError(f'in "{text}", each letter of the result must stand there once, and in some operand too')
    return inputs, output


def _axes_under_dots(group: str, ndim: int) -> int:
    if "..." not in group:
        return 0
    return max(ndim - len(group.replace("...", "")), 0)
