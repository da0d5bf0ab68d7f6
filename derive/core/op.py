"""The record that defines an operation, and the node that applies one. The records themselves are in `derive.ops`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, TypeAlias

from derive.core.components import at, dummies, stacked
from derive.core.condition import Condition
from derive.core.errors import ShapeError
from derive.core.expr import ZERO, All, Expr, Operand, aligned, wrap
from derive.core.shapes import SCALAR, Shape, describe, from_numpy, is_vector
from derive.core.signature import Fit, Signature, split
from derive.core.sizes import ONE, Size

Axis: TypeAlias = int | tuple[int, ...] | None  # places in the argument's shape, from 0; None for all of them
Test: TypeAlias = "Callable[[Call], bool]"


def _unknown(_: Call) -> bool:
    return False


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What is known of an operation's value, wherever it is defined. The prover trusts these."""

    positive: Test = _unknown
    nonnegative: Test = _unknown
    symmetric: Test = _unknown
    definite: Test = _unknown
    semidefinite: Test = _unknown
    invertible: Test = _unknown
    orthonormal: bool = False  # its columns
    positive_diagonal: bool = False
    below_one: bool = False
    even: bool = False  # f(-x) = f(x)
    odd: bool = False  # f(-x) = -f(x)
    commutative: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """An operation. It is defined by its `entries` or by an `expansion`, unless it is a primitive.

    `signature` is that of a NumPy gufunc. A view, whose shape depends on its call's `detail`, has a function instead.
    """

    name: str
    signature: str | Callable[[Call], Shape]
    _: KW_ONLY
    latex: str = ""  # with #0 and #1 for the arguments; without it, the name is set upright
    entries: Callable[..., Expr] | None = None  # an entry of the result, given the arguments and then its position
    expansion: Callable[[Call], Expr] | None = None  # the call in simpler operations
    slope: Callable[[Call], Expr] | None = None  # the derivative of an entrywise function by its first argument
    increment: Callable[[Call], Expr] | None = None  # f(x + 1) - f(x), for x > 0
    partials: Callable[[Call], Sequence[Expr]] | None = None  # or its derivatives by each argument
    differential: Callable[[Call, Expr], Expr] | None = None  # of any other, for a change of its first argument
    linear: bool = False  # in each argument
    takes_axis: bool = False  # the first argument's "(n)" runs along the call's `axis`
    broadcasts: bool = True  # whether it takes leading axes
    branches: bool = False  # only the first argument is always evaluated
    needs: Callable[[Call], Iterable[Condition]] | None = None  # for it to be defined
    nonzero_if: Callable[[Call], Iterable[Condition]] | None = None  # simpler conditions for it not to be 0
    kinks: Callable[[Call], Iterable[tuple[Expr, Expr]]] | None = None  # it is not smooth where such a pair is equal
    spelling: Callable[[Call], str] | None = None  # in the language, where that is not `name(arguments)`
    statement: Callable[[Call], str] | None = None  # the lines that define a name for it, if not `name = ...`
    facts: Facts = Facts()

    def __call__(self, *arguments: Operand, axis: Axis = None, detail: Hashable = None) -> Call:
        if isinstance(axis, tuple) and len(axis) == 1:
            axis = axis[0]
        return Call(self, tuple(map(wrap, arguments)), axis, detail)

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def gufunc(self) -> Signature | None:
        return Signature.parse(self.signature) if isinstance(self.signature, str) else None

    @cached_property
    def is_entrywise(self) -> bool:
        return self.gufunc is not None and self.gufunc.is_entrywise

    @property
    def is_reduction(self) -> bool:
        return self.takes_axis and self.gufunc is not None and not self.gufunc.output

    @property
    def is_primitive(self) -> bool:
        return not self.entries and not self.expansion

    @property
    def arity(self) -> int | None:
        """The number of arguments. A view takes as many as its shape rule allows."""
        return len(self.gufunc.inputs) if self.gufunc else None


class Call(Expr):
    """An operation applied to its arguments. `detail` is what else it needs, such as the subscripts of an einsum."""

    op: Op
    arguments: tuple[Expr, ...]
    axis: Axis = None
    detail: Any = None
    _operands = ("arguments",)

    def _shape(self) -> Shape:
        if callable(self.op.signature):
            return self.op.signature(self)
        if self.op.is_entrywise:
            return super()._shape()
        if self.op.is_reduction:
            rest = [size for place, size in enumerate(self.argument.shape) if place not in self.along]
            return from_numpy(rest)
        return self.argument.shape if self.op.takes_axis else self._fit.shape

    @property
    def argument(self) -> Expr:
        return self.arguments[0]

    @property
    def along(self) -> tuple[int, ...]:
        """The places in the argument's shape that `axis` stands for."""
        if self.axis is None:
            return tuple(range(len(self.argument.shape)))
        return self.axis if isinstance(self.axis, tuple) else (self.axis,)

    @property
    def kept(self) -> Expr:
        """A reduction with `keepdims`: it broadcasts against its argument."""
        sizes = [ONE if place in self.along else size for place, size in enumerate(self.argument.shape)]
        return aligned(self, from_numpy(sizes))

    def with_arguments(self, *arguments: Expr) -> Call:
        return Call(self.op, arguments, self.axis, self.detail)

    def needing(self, holds: bool, wanted: str) -> None:
        """Refuses the call, unless its arguments are what is wanted."""
        if not holds:
            given = " and ".join(describe(argument.shape) for argument in self.arguments)
            raise ShapeError(f"{self.op.name} needs {wanted}, not {given}")

    @cached_property
    def definition(self) -> Expr | None:
        """An equal expression in simpler terms, on which every stage falls back. The numeric check never uses it.

        A primitive has one only for its leading axes: `inv(S)` of a stack is `[inv(S[k]) for k in range(K)]`.
        """
        if self.op.expansion:
            return self.op.expansion(self)
        if self.op.gufunc is None or self.op.is_entrywise or self.op.takes_axis:
            return None
        leading = dummies(self._fit.leading)
        parts = [Part(x, len(names), leading) for x, names in zip(self.arguments, self.op.gufunc.inputs, strict=True)]
        if self.op.entries:
            position = dummies(self._fit.result)
            return stacked(leading + position, self.op.entries(*parts, *position), self.shape)
        if leading:
            return stacked(leading, self.with_arguments(*(part.whole for part in parts)), self.shape)
        return None

    @cached_property
    def _fit(self) -> Fit:
        assert self.op.gufunc
        fit = self.op.gufunc.fit([argument.shape for argument in self.arguments])
        self.needing(fit is not None and (self.op.broadcasts or not fit.leading), self.op.gufunc.wanted)
        assert fit
        return fit


class Part:
    """An argument at one position of the leading axes, as `Op.entries` sees it: `A[i, j]` and `A.sizes`."""

    def __init__(self, array: Expr, rank: int, leading: Sequence[Expr]) -> None:
        self._array, self._leading = array, tuple(leading)
        self.sizes: tuple[Size, ...] = split(array.shape, rank)[1]

    def __getitem__(self, position: Expr | tuple[Expr, ...]) -> Expr:
        positions = position if isinstance(position, tuple) else (position,)
        if self._array.shape == SCALAR:
            return self._array
        if len(positions) == 1 and is_vector(self._array.shape):
            return at(self._array, (*positions, ZERO))
        return at(self._array, self._leading + positions)

    @property
    def whole(self) -> Expr:
        return aligned(self[(All(),) * len(self.sizes)], from_numpy(self.sizes))
