"""An expression as a reader holds it: with its words for a message, and with the shape that NumPy would give it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from derive.core import limits
from derive.core.errors import DeriveError
from derive.core.expr import Expr, aligned
from derive.core.positions import affine
from derive.core.shapes import SCALAR, describe, from_numpy, is_vector, padded, to_numpy
from derive.core.sizes import Size
from derive.core.walk import rational


@dataclass(frozen=True)
class Value:
    """`ndim` is set where NumPy has more axes than the shape shows: `v[:, None]` has 2, and `A[None]` has 3."""

    expr: Expr
    text: str = ""
    ndim: int = 0

    def __str__(self) -> str:
        return f"{self.name} is {describe(self.sizes if self.is_tensor else self.expr.shape)}"

    @property
    def name(self) -> str:
        return self.text or str(self.expr)

    @property
    def bracketed(self) -> str:
        """Its name, ready for a suffix such as `.T`."""
        return self.name if self.name.isidentifier() else f"({self.name})"

    @property
    def sizes(self) -> tuple[Size, ...]:
        """Its shape in NumPy."""
        return padded(self.expr.shape, self.ndim) if self.ndim else to_numpy(self.expr.shape)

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
    is_hidden = ndim > len(to_numpy(expr.shape)) and expr.shape != SCALAR
    return Value(expr, ndim=ndim if is_hidden else 0)


def array(expr: Expr, sizes: Sequence[Size]) -> Value:
    """The expression's entries as the NumPy array of these sizes, which are its axes and some ones."""
    return with_ndim(aligned(expr, from_numpy(sizes)), len(sizes))


def whole_number(argument: Argument) -> int | None:
    number = rational(argument.expr) if isinstance(argument, Value) else None
    return int(number) if number is not None and number.denominator == 1 else None


def polynomial_of(expr: Expr) -> Size | None:
    """The expression as arithmetic on sizes and whole numbers, if it is that."""
    if (number := rational(expr)) is not None:
        return Size.of(int(number)) if number.denominator == 1 else None
    position = affine(expr)
    return position.offset if position and not expr.free else None


def size_of(expr: Expr) -> Size:
    size = polynomial_of(expr)
    if size is None or (-size).is_at_least(0):
        raise DeriveError(f"{expr} is not a size: a size is a whole number from 1, or a name from a declaration")
    if any(abs(number) > limits.FIXED_SIZE for number, _ in size.monomials):
        raise DeriveError(f"this size is too large: the limit is {limits.FIXED_SIZE:,}; give it a name instead")
    return size
