"""An expression as a reader holds it: with its words for a message, and with the shape that NumPy would give it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from derive.core import limits
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import Expr, aligned
from derive.core.shapes import SCALAR, describe, from_numpy, is_vector, padded, to_numpy
from derive.core.sizes import Size
from derive.core.walk import rational

TOO_MANY_AXES = f"this has too many axes: the limit is {limits.AXES}, counting each size in a kron or vec"


@dataclass(frozen=True)
class Value:
    """`ndim` is set where NumPy has more axes than the shape shows: `v[:, None]` has 2, and `A[None]` has 3.

    `A @ v[:, None]` is a vector in the language and a column in NumPy, so it `may_be_column`.
    """

    expr: Expr
    text: str = ""
    ndim: int = 0
    may_be_column: bool = False

    def __str__(self) -> str:
        return f"{self.name} is {describe(self.sizes if self.is_tensor else self.expr.shape)}"

    @property
    def name(self) -> str:
        return self.text or str(self.expr)

    @property
    def bracketed(self) -> str:
        """Its name, ready for a suffix such as `.T`."""
        outside, depth = "", 0
        for character in self.name:
            depth += (character in "([") - (character in ")]")
            if depth == 0 and character not in ")]":
                outside += character
        is_atom = all(part.isidentifier() for part in outside.split("."))
        return self.name if is_atom else f"({self.name})"

    @property
    def sizes(self) -> tuple[Size, ...]:
        """Its shape in NumPy."""
        return padded(self.expr.shape, self.ndim) if self.ndim else to_numpy(self.expr.shape)

    def place_in_shape(self, axis: int) -> int:
        """Where an axis, as NumPy counts it, is in the expression's shape, which has no sizes of 1 in front."""
        return axis - max(len(self.sizes) - len(self.expr.shape), 0)

    @property
    def is_bare_vector(self) -> bool:
        return len(self.sizes) == 1

    @property
    def is_column(self) -> bool:
        return is_vector(self.expr.shape) and self.ndim == 2

    @property
    def is_tensor(self) -> bool:
        return len(self.sizes) > 2


Argument: TypeAlias = "Value | str | bool | tuple[Argument, ...] | None"  # of a call; a list comes as a tuple


def with_ndim(expr: Expr, ndim: int) -> Value:
    """The value, which has at least this many axes in NumPy. A scalar has none, however it was made."""
    if ndim > limits.AXES:
        raise DeriveError(TOO_MANY_AXES)
    is_hidden = ndim > len(to_numpy(expr.shape)) and expr.shape != SCALAR
    return Value(expr, ndim=ndim if is_hidden else 0)


def array(expr: Expr, sizes: Sequence[Size]) -> Value:
    """The expression's entries as the NumPy array of these sizes, which are its axes and some ones."""
    return with_ndim(aligned(expr, from_numpy(sizes)), len(sizes))


def listed(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
    """`f(a, b)` and `f((a, b))` alike."""
    if len(arguments) == 1 and isinstance(arguments[0], tuple):
        return arguments[0]
    return tuple(arguments)


def axis_of(value: Value, given: Argument, added: int = 0) -> int:
    """An axis of the value, counted from 0, once it has `added` more of them."""
    axis, ndim = whole_number(given), len(value.sizes) + added
    if axis is None:
        raise DeriveError("an axis is a whole number, as in axis=0 or axis=-1")
    if not -ndim <= axis < ndim:
        choice = "a matrix has axis=0 and axis=1" if ndim <= 2 else f"its axes are 0 to {ndim - 1}, and -1 is the last"
        raise ShapeError(f"{value}, so it has no such axis; {choice}")
    return axis % ndim


def axes_of(value: Value, given: Argument, added: int = 0) -> list[int]:
    axes = [axis_of(value, one, added) for one in listed([given])]
    if len(set(axes)) < len(axes):
        raise DeriveError("an axis stands twice in this list")
    return axes


def whole_number(argument: Argument) -> int | None:
    number = rational(argument.expr) if isinstance(argument, Value) else None
    return int(number) if number is not None and number.denominator == 1 else None
