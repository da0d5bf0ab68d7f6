"""The expression tree: an expression as it is written, by matrices or by components.

Constructors check shapes and never simplify. Nodes are interned, so equal trees are one object, and comparing or
hashing costs nothing. That hash is an address: to keep output reproducible, iterate over dicts of nodes, never sets.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias, cast, dataclass_transform
from weakref import WeakValueDictionary

from derive.core.errors import ShapeError
from derive.core.shapes import ONE, SCALAR, Shape, Size, axes, broadcast, describe, is_vector, shape_with

Operand: TypeAlias = "Expr | int | Fraction"
Relation = Literal["<", "<=", ">", ">=", "==", "!="]
DerivativeKind = Literal["grad", "jacobian", "diff", "jvp", "vjp"]

_interned: WeakValueDictionary[tuple[Any, ...], Expr] = WeakValueDictionary()


@dataclass_transform(frozen_default=True, eq_default=False)
class _Node(type):
    """Makes each node class a frozen dataclass whose instances are interned."""

    __match_args__: tuple[str, ...]

    def __init__(cls, *arguments: Any) -> None:
        super().__init__(*arguments)
        dataclass(frozen=True, eq=False, repr=False)(cast(type, cls))

    def __call__(cls, *values: Any, **named: Any) -> Any:
        omitted = cls.__match_args__[len(values) :]
        values += tuple(named[name] if name in named else getattr(cls, name) for name in omitted)
        node = _interned.get((cls, *values))
        return node if node is not None else _interned.setdefault((cls, *values), super().__call__(*values))


class Expr(metaclass=_Node):
    """An expression. Its operators build nodes as written; `==` is identity."""

    _operands: ClassVar[tuple[str, ...]] = ()  # the fields that hold its children

    def __post_init__(self) -> None:
        self.shape  # noqa: B018 - computing the shape is what checks it

    @cached_property
    def shape(self) -> Shape:
        return self._shape()

    def _shape(self) -> Shape:
        return broadcast(child.shape for child in self.children)

    @cached_property
    def axes(self) -> tuple[Size, ...]:
        return axes(self.shape)

    @cached_property
    def children(self) -> tuple[Expr, ...]:
        """The operands. A definition's body and a bound index are not among them."""
        found: list[Expr] = []
        for name in self._operands:
            value = getattr(self, name)
            found += value if isinstance(value, tuple) else () if value is None else (value,)
        return tuple(found)

    def with_children(self, children: Iterable[Expr]) -> Expr:
        children = tuple(children)
        if children == self.children:
            return self
        supply = iter(children)

        def renewed(value: Any) -> Any:
            return tuple(next(supply) for _ in value) if isinstance(value, tuple) else value and next(supply)

        fields = ((name, getattr(self, name)) for name in type(self).__match_args__)
        return type(self)(*(renewed(value) if name in self._operands else value for name, value in fields))

    @cached_property
    def free(self) -> tuple[Index, ...]:
        """The free indices, in order of appearance."""
        if isinstance(self, Index):
            return (self,)
        bound = (self.index,) if isinstance(self, Sum) else self.indices if isinstance(self, Build) else ()
        return tuple({index: None for child in self.children for index in child.free if index not in bound})

    @cached_property
    def variables(self) -> frozenset[Expr]:
        """Every symbol and defined name that this depends on, through definitions too, and itself if it is one."""
        if isinstance(self, Symbol | Named):
            return frozenset({self}) | (self.body.variables if isinstance(self, Named) else frozenset())
        return frozenset().union(*(child.variables for child in self.children))

    @property
    def T(self) -> Expr:
        """The transpose. That of a scalar is itself, and two transposes cancel."""
        return self if self.shape == SCALAR else self.operand if isinstance(self, Transpose) else Transpose(self)

    def __add__(self, other: Operand) -> Expr:
        return Add((*(self.terms if isinstance(self, Add) else (self,)), wrap(other)))

    def __sub__(self, other: Operand) -> Expr:
        return self + Neg(wrap(other))

    def __mul__(self, other: Operand) -> Expr:
        return Mul((*(self.factors if isinstance(self, Mul) else (self,)), wrap(other)))

    def __matmul__(self, other: Expr) -> Expr:
        return MatMul((*(self.factors if isinstance(self, MatMul) else (self,)), other))

    def __truediv__(self, other: Operand) -> Expr:
        return Div(self, wrap(other))

    def __pow__(self, other: Operand) -> Expr:
        return Pow(self, wrap(other))

    def __neg__(self) -> Expr:
        return Neg(self)

    def __radd__(self, other: Operand) -> Expr:
        return wrap(other) + self

    def __rsub__(self, other: Operand) -> Expr:
        return wrap(other) - self

    def __rmul__(self, other: Operand) -> Expr:
        return wrap(other) * self

    def __rtruediv__(self, other: Operand) -> Expr:
        return wrap(other) / self

    def __repr__(self) -> str:
        from derive.core.spelling import spell

        return spell(self)


def wrap(value: Operand) -> Expr:
    """An expression for a Python number: -1/2 is `Neg(Div(1, 2))`."""
    if isinstance(value, Expr):
        return value
    if value < 0:
        return Neg(wrap(-value))
    whole = Number(Fraction(value.numerator))
    return whole if value.denominator == 1 else Div(whole, Number(Fraction(value.denominator)))


# Leaves


class Number(Expr):
    """A whole number or a decimal, never negative. One that was rounded may be off by its `error`."""

    value: Fraction
    error: Fraction = Fraction(0)


class Dimension(Expr):
    """A size used as a scalar."""

    size: Size


class Constant(Expr):
    kind: Literal["eye", "ones", "zeros"]
    sizes: Shape

    def _shape(self) -> Shape:
        return self.sizes


class Symbol(Expr):
    """A declared symbol. A vector of labels has `classes`; `display` is the LaTeX given with `as`."""

    name: str
    sizes: Shape = SCALAR
    properties: frozenset[str] = frozenset()
    classes: Size | None = None
    display: str | None = None

    def _shape(self) -> Shape:
        return self.sizes


class Named(Expr):
    """A definition: one opaque node, until a stage asks for its `body`.

    `column` marks a vector that was defined with `keepdims` or `[:, None]`. It matters only to how it is spelled.
    """

    name: str
    body: Expr
    display: str | None = None
    column: bool = False

    def _shape(self) -> Shape:
        self.variables  # noqa: B018 - cached now, so that a long chain of definitions never recurses
        if self.body.free:
            raise ShapeError(f"the index {self.body.free[0].name} is neither summed nor on the left of {self.name}")
        return self.body.shape


# Arithmetic. All but MatMul and Transpose act entry by entry, and broadcast.


class Add(Expr):
    """A sum. `a - b` is `Add((a, Neg(b)))`."""

    terms: tuple[Expr, ...]
    _operands = ("terms",)


class Neg(Expr):
    operand: Expr
    _operands = ("operand",)


class Mul(Expr):
    factors: tuple[Expr, ...]
    _operands = ("factors",)


class Div(Expr):
    numerator: Expr
    denominator: Expr
    _operands = ("numerator", "denominator")


class Pow(Expr):
    base: Expr
    exponent: Expr
    _operands = ("base", "exponent")


class Compare(Expr):
    """1 where the relation holds and 0 elsewhere, between values or between indices."""

    relation: Relation
    left: Expr
    right: Expr
    _operands = ("left", "right")


class MatMul(Expr):
    factors: tuple[Expr, ...]
    _operands = ("factors",)

    def _shape(self) -> Shape:
        for left, right in zip(self.factors, self.factors[1:], strict=False):
            if len(left.shape) > 2 or len(right.shape) > 2 or left.shape[1] != right.shape[0]:
                raise ShapeError(f"cannot multiply {describe(left.shape)} by {describe(right.shape)}")
        return self.factors[0].shape[0], self.factors[-1].shape[1]


class Transpose(Expr):
    operand: Expr
    _operands = ("operand",)

    def _shape(self) -> Shape:
        if len(self.operand.shape) > 2:
            raise ShapeError(f"{describe(self.operand.shape)} has no transpose; index it instead")
        return self.operand.shape[::-1]


# Functions


@dataclass(frozen=True, eq=False)
class Function:
    """One row of the table in `functions`. In `latex` and `numpy`, `#0` and `#1` stand for the arguments.

    Its meaning is `sympy` (the name of a scalar SymPy function), or `expansion` (the call in simpler operations).
    The few with neither are the primitives of linear algebra, which each stage knows by name.
    """

    name: str
    latex: str
    numpy: str
    arity: int = 1
    shape: Callable[[Call], Shape] | None = None  # None: entry by entry
    sympy: str | None = None
    expansion: Callable[[Call], Expr] | None = None
    slope: Callable[[Call], Expr] | None = None  # the derivative as textbooks spell it, where SymPy's is longer
    domain: Callable[[Call], Compare] | None = None
    takes_axis: bool = False
    linear: bool = field(default=False, kw_only=True)  # in each argument
    differential: Callable[[Call, Expr], Expr] | None = field(default=None, kw_only=True)  # for a change of argument

    def __call__(self, *arguments: Operand, axis: int | None = None) -> Call:
        return Call(self, tuple(map(wrap, arguments)), axis)


class Call(Expr):
    """A function of the table. `axis` is set only for a matrix argument; a reduction along it gives a vector."""

    function: Function
    arguments: tuple[Expr, ...]
    axis: int | None = None
    _operands = ("arguments",)

    def _shape(self) -> Shape:
        return self.function.shape(self) if self.function.shape else super()._shape()

    @property
    def argument(self) -> Expr:
        return self.arguments[0]


class Unspecified(Expr):
    """The derivative of this `order` of a function that is only declared, applied entry by entry."""

    name: str
    order: int
    argument: Expr
    _operands = ("argument",)


# Components


class Index(Expr):
    name: str
    size: Size


class All(Expr):
    """The `:` of `A[:, j]`."""


class Entry(Expr):
    """`base[indices]`, with one for each axis: an Index, a Number, an entry of labels, or All.

    A row comes as a vector.
    """

    base: Expr
    indices: tuple[Expr, ...]
    _operands = ("base", "indices")

    def _shape(self) -> Shape:
        if len(self.indices) != len(self.base.axes):
            raise ShapeError(
                f"{describe(self.base.shape)} takes {len(self.base.axes)} indices, not {len(self.indices)}"
            )
        return shape_with(
            size for size, index in zip(self.base.axes, self.indices, strict=True) if isinstance(index, All)
        )


class Delta(Expr):
    """The Kronecker delta of two indices."""

    left: Expr
    right: Expr
    _operands = ("left", "right")


class Sum(Expr):
    """A sum over an index. Terms that fail the `condition` need not be defined."""

    index: Index
    body: Expr
    condition: Expr | None = None
    _operands = ("body", "condition")

    def _shape(self) -> Shape:
        return self.body.shape


class Build(Expr):
    """The array whose entry at `indices` is `body`. The body's own axes, if any, come last."""

    indices: tuple[Index, ...]
    body: Expr
    _operands = ("body",)

    def _shape(self) -> Shape:
        return shape_with((*(index.size for index in self.indices), *self.body.axes))


# Calculus


class Derivative(Expr):
    """A derivative of `of` by a Symbol or a Named, or for "diff" by one Entry of those. "jvp" and "vjp" have `along`.

    By a defined name, it is the response to a change added to that name's value. By a structured symbol, it is
    projected onto that structure, and so is the direction of a "jvp". `hessian` and `hvp` are derivatives of a "grad".
    """

    kind: DerivativeKind
    of: Expr
    by: Expr
    along: Expr | None = None
    _operands = ("of", "by", "along")

    def _shape(self) -> Shape:
        if self.kind in ("grad", "vjp"):
            return self.by.shape
        if self.kind != "jacobian" or self.by.shape == SCALAR:
            return self.of.shape
        if self.of.shape == SCALAR and is_vector(self.by.shape):
            return ONE, self.by.shape[0]
        return shape_with(self.of.axes + self.by.axes)

    @property
    def variable(self) -> Symbol | Named:
        variable = self.by.base if isinstance(self.by, Entry) else self.by
        assert isinstance(variable, Symbol | Named)
        return variable


class Subs(Expr):
    """`body`, and every definition that it uses, where the symbol has this value."""

    body: Expr
    symbol: Symbol
    value: Expr
    _operands = ("body", "value")

    def _shape(self) -> Shape:
        return self.body.shape


def grad(of: Expr, by: Expr) -> Derivative:
    return Derivative("grad", of, by)


def jacobian(of: Expr, by: Expr) -> Derivative:
    return Derivative("jacobian", of, by)


def hessian(of: Expr, by: Expr, then_by: Expr | None = None) -> Derivative:
    return (grad if by.shape == SCALAR else jacobian)(grad(of, by), then_by or by)


def eye(size: Size) -> Constant:
    return Constant("eye", (size, size))


def ones(shape: Shape) -> Constant:
    return Constant("ones", shape)


def zeros(shape: Shape) -> Constant:
    return Constant("zeros", shape)
