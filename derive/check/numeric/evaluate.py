"""The value of a written tree at a point. Derivatives are differences, so no rule of calculus is used here.

A node's value has one axis for each of its free indices, and then the axes of its shape.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import islice
from math import prod

import numpy as np
from flint import arb

from derive import ops
from derive.check.numeric import balls
from derive.check.numeric.arrays import arranged, choose, padded, projected
from derive.check.numeric.balls import NAN, UNIT, ZERO, Array
from derive.core import expr as e
from derive.core.expr import Expr, Index
from derive.core.op import Call, Op
from derive.core.positions import is_position
from derive.core.shapes import is_tensor
from derive.core.sizes import Size

_NODE_WORK = 40  # visiting a node costs about as much as this many operations on entries
_SATURATION, _HUGE, _TINY = arb(20), arb(2.0**100), arb(2.0**-100)
_ARITHMETIC = {e.Add: operator.add, e.Mul: operator.mul, e.Div: operator.truediv}
_OF_MATRICES = {"inv": balls.inverse, "det": balls.determinant, "adjugate": balls.adjugate, **balls.SERIES}
_OF_BALLS: dict[Op, Callable[..., arb]] = {
    ops.pi: arb.pi,
    ops.exp: arb.exp,
    ops.log: arb.log,
    ops.sin: arb.sin,
    ops.cos: arb.cos,
    ops.arctan: arb.atan,
    ops.erf: arb.erf,
    ops.gammaln: arb.lgamma,
    ops.digamma: arb.digamma,
    ops.polygamma: lambda x, k: (k + 1).zeta(x) * (k + 1).gamma() * (1 if int(k.unique_fmpz()) % 2 else -1),
}
_DIRECT = {ops.sum_, ops.diag, ops.diagonal, ops.tril, ops.vec, ops.kron, ops.onehot}
_SIGNS = {"<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1), "==": (0,), "!=": (-1, 1)}


class OutOfWork(Exception):
    """The work limit is reached."""


@dataclass
class Work:
    """Counts operations on entries down, so that a limit is the same on every machine."""

    left: int

    def spend(self, amount: int) -> None:
        if amount > self.left:
            raise OutOfWork
        self.left -= amount


@dataclass
class Setting:
    """What a point shares with the nearby points at which its differences are taken."""

    sizes: Mapping[str, int]
    step: arb
    work: Work
    on_a_kink: bool = False  # whether a tie between values has been met, so that a slope may depend on the side


class Coefficient(e.Symbol):
    """A weight in what stands for an unspecified function. It is 1 at a point that gives it no value."""


def example_terms(name: str, order: int, x: Expr) -> dict[Coefficient, Expr]:
    """The derivatives of a wave, an exponential, a line and a constant, each under its weight."""
    rate = e.Number(1 + Fraction(int.from_bytes(name.encode()) % 101, 100))
    if order == 0:
        terms = [ops.sin(rate * x + 1), ops.exp(x / 3), x, ops.UNIT]
    else:
        wave = ops.sin(rate * x + 1 + order * ops.pi() / 2) * rate**order
        terms = [wave, ops.exp(x / 3) / 3**order, e.wrap(int(order == 1)), ops.ZERO]
    return {Coefficient(f"weight {k} of {name}"): term for k, term in enumerate(terms)}


def example_function(name: str, order: int, x: Expr) -> Expr:
    """A derivative of what stands for an unspecified function."""
    return e.Add(tuple(weight * term for weight, term in example_terms(name, order, x).items()))


@lru_cache(maxsize=1 << 14)
def meaning(node: Expr) -> Expr | None:
    """The simpler expression that a node stands for, if it is not a primitive."""
    match node:
        case e.Named(body=body):
            return body
        case Call(op) if op not in _DIRECT or (op is not ops.sum_ and is_tensor(node.argument.shape)):
            return node.definition
        case e.Unspecified(name, order, argument):
            return example_function(name, order, argument)
        case e.Delta(left, right):
            return e.Compare("==", left, right)
    return None


class Point:
    """Values for the symbols, and all that has been computed from them."""

    def __init__(self, setting: Setting, values: Mapping[Expr, Array]) -> None:
        self.setting = setting
        self._known: dict[Expr, Array] = dict(values)
        self._shifts: dict[Expr, Array] = {}  # what is added to the values of defined names
        self._origin: tuple[Point, Expr] | None = None  # the point that differs from this one in one variable only
        self._moderate_count = 0  # of the first known values, which need no second look
        self._jacobians: dict[tuple[Expr, Expr], Array] = {}

    def __call__(self, root: Expr) -> Array:
        known, todo = self._known, [root]
        while todo:
            node = todo[-1]
            if node in known:
                todo.pop()
            elif self._origin and self._origin[1] not in node.variables:
                known[node] = self._origin[0](node)
            elif missing := [part for part in _needs(node) if part not in known]:
                todo += missing
            else:
                known[node] = self._compute(node)
        return known[root]

    def over(self, node: Expr, indices: Sequence[Index]) -> Array:
        """The value with an axis for each of these indices, of length 1 for those that it does not have."""
        return arranged(self(node), node.free, indices)

    def lengths(self, sizes: Sequence[Size]) -> tuple[int, ...]:
        return tuple(size.at(self.setting.sizes) for size in sizes)

    def is_moderate(self) -> bool:
        """Whether all that is computed so far is far from the magnitudes at which one term drowns another."""
        for node in list(islice(self._known, self._moderate_count, None)):
            saturates = isinstance(node, Call) and node.op in _OF_BALLS and node.arguments
            if saturates and any(abs(ball) > _SATURATION for ball in self(node.children[0]).flat):
                return False
            if any(ball.abs_lower() > _HUGE or 0 < abs(ball) < _TINY for ball in self._known[node].flat):
                return False
            self._moderate_count += 1
        return self._origin is None or self._origin[0].is_moderate()

    def _with(self, variable: Expr, value: Array) -> Point:
        """The point at which a symbol has this value, or at which this is added to a defined name."""
        is_name = isinstance(variable, e.Named)
        point = Point(self.setting, {} if is_name else {variable: value})
        point._shifts = self._shifts | {variable: self._shifts.get(variable, 0) + value} if is_name else self._shifts
        point._origin = self, variable
        return point

    def _compute(self, node: Expr) -> Array:
        full = self.lengths(_extent(node))
        self.setting.work.spend(_NODE_WORK + prod(full) * len(node.children))
        if (simpler := meaning(node)) is not None:
            value = self.over(simpler, node.free)
            value = value + self._shifts[node] if node in self._shifts else value
        else:
            value = self._primitive(node, full)
        return value if value.shape == full else np.broadcast_to(value, full)

    def _primitive(self, node: Expr, full: tuple[int, ...]) -> Array:
        match node:
            case e.Add() | e.Mul() | e.Div():
                return reduce(_ARITHMETIC[type(node)], self._operands(node))
            case e.MatMul():
                return reduce(self._product, self._operands(node))
            case e.Neg(operand):
                return -self(operand)
            case e.Transpose(operand):
                return self(operand).swapaxes(-1, -2)
            case e.Aligned(operand):
                return self(operand).reshape(full)
            case e.Number(value):
                return balls.filled(full, arb(value.numerator) / value.denominator)
            case Call():
                return self._call(node, full, *self._operands(node))
            case Coefficient():
                return balls.filled(full, UNIT)
            case e.Pow():
                return balls.each(self._power, *self._operands(node))
            case e.Compare(relation, left, right):
                a, b = self._operands(node)
                if all(is_position(side) or isinstance(side, e.Number) for side in (left, right)):
                    return balls.ones_where(np.isin(np.sign((a - b).astype(float)), _SIGNS[relation]))
                truths = {sign: UNIT if sign in _SIGNS[relation] else ZERO for sign in (-1, 0, 1)} | {None: NAN}
                return balls.each(lambda gap: truths[self._sign(gap)], a - b)
            case e.Dimension(size):
                return balls.filled(full, arb(size.at(self.setting.sizes)))
            case e.Constant(kind):
                self.setting.work.spend(prod(full))
                return balls.ones_where(np.eye(full[0]) if kind == "eye" else np.full(full, kind == "ones"))
            case Index():
                self.setting.work.spend(prod(full))
                return balls.balls(np.arange(full[0]).reshape(full))
            case e.Entry(base, indices):
                return self._pick(self(base), base.free, base.axes, indices, node).reshape(full)
            case e.Sum(index, body, condition):
                terms = self._spread(body, (*node.free, index))
                if condition is not None:
                    passes = padded(self.over(condition, (*node.free, index)), len(node.free) + 1, terms.ndim)
                    terms = balls.each(choose, passes, terms, balls.filled((), ZERO))
                return terms.sum(axis=len(node.free))  # type: ignore[no-any-return]
            case e.Build(indices, body):
                return self._spread(body, (*node.free, *indices)).reshape(full)
            case e.Subs(body, symbol, value):
                values = self(value)
                bodies = [self._with(symbol, one)(body) for one in values.reshape(-1, *values.shape[-2:])]
                stack = np.stack(bodies).reshape(values.shape[:-2] + bodies[0].shape)
                return arranged(stack, value.free + body.free, node.free)
            case e.Derivative():
                return self._derivative(node).reshape(full)
        raise TypeError(f"{node} has no value")

    def _operands(self, node: Expr) -> list[Array]:
        rank = len(node.free) + len(node.shape)
        return [padded(self.over(child, node.free), len(node.free), rank) for child in node.children]

    def _spread(self, node: Expr, indices: Sequence[Index]) -> Array:
        """The value at every value of these indices."""
        full = self.lengths((*(index.size for index in indices), *node.shape))
        self.setting.work.spend(prod(full))
        return np.broadcast_to(self.over(node, indices), full)

    def _product(self, left: Array, right: Array) -> Array:
        self.setting.work.spend(2 * max(left.size * right.shape[-1], right.size * left.shape[-2]))
        return left @ right

    def _sign(self, ball: arb) -> int | None:
        """A small ball around zero is a tie, as in `exp(x) - exp(x)`, unless rounding may have swallowed a term."""
        if ball > ZERO:
            return 1
        if ball < ZERO:
            return -1
        self.setting.on_a_kink = True
        return 0 if ball.is_zero() or (ball.rad() < self.setting.step.sqrt() and self.is_moderate()) else None

    def _power(self, base: arb, exponent: arb) -> arb:
        if not base.is_finite():
            return NAN
        if exponent.is_integer() and exponent > ZERO and base.contains(ZERO) and not base.is_zero():
            return arb(0, base.abs_upper() ** exponent)  # FLINT would give up on a ball around zero
        return (base if exponent.is_integer() or self._sign(base) != 0 else ZERO) ** exponent

    def _call(self, call: Call, full: tuple[int, ...], *arguments: Array) -> Array:
        function = call.op
        if function in _OF_BALLS:
            self.setting.work.spend(10 * prod(full))
            method = _OF_BALLS[function]
            return balls.each(method, *arguments) if arguments else balls.filled(full, method())
        first = arguments[0]
        match function:
            case ops.where:
                return balls.each(choose, *arguments)
            case ops.sum_:
                self.setting.work.spend(first.size)
                axes = (
                    tuple(range(len(call.free), first.ndim))
                    if call.axis is None
                    else tuple(len(call.free) + k for k in call.along)
                )
                return first.sum(axis=axes, keepdims=True).reshape(full)  # type: ignore[no-any-return]
            case Op(name) if name in _OF_MATRICES:
                self.setting.work.spend(first.size * first.shape[-1] ** (1 if function in (ops.inv, ops.det) else 2))
                return balls.for_each_matrix(_OF_MATRICES[name], first, full[-2:])
            case ops.diag:
                return np.where(np.eye(full[-1]), first, balls.filled((), ZERO))
            case ops.diagonal:
                return first.diagonal(axis1=-2, axis2=-1)[..., None]
            case ops.tril:
                return np.where(np.tri(full[-2], full[-1]), first, balls.filled((), ZERO))
            case ops.vec:
                return first.swapaxes(-1, -2).reshape(full)
            case ops.kron:
                return (first[..., :, None, :, None] * arguments[1][..., None, :, None, :]).reshape(full)
            case ops.onehot:
                return balls.ones_where(first.astype(float) == np.arange(full[-1]))
        raise TypeError(f"{function.name} has no meaning in the table")

    def _pick(
        self, array: Array, free: Sequence[Index], axes: Sequence[Size], positions: Sequence[Expr], node: Expr
    ) -> Array:
        """The entries at these positions of an array that has these free indices and axes, over the node's indices."""
        wanted = list(node.free)
        named = list(positions)
        for k, position in enumerate(positions):
            if isinstance(position, e.All):
                wanted.append(Index(f":{k}", axes[k]))
                named[k] = wanted[-1]
        grids = [self.over(position, wanted).astype(float).astype(int) for position in (*free, *named)]
        squeezed = array.reshape(array.shape[: len(free)] + self.lengths(axes))
        if any(grid.max() >= squeezed.shape[axis] for axis, grid in enumerate(grids)):
            return balls.filled((*self.lengths([index.size for index in wanted]), 1, 1), NAN)
        picked = squeezed[tuple(grids)] if grids else squeezed.reshape((1,) * (len(wanted) + 2))
        return np.broadcast_to(picked, (*self.lengths([index.size for index in wanted]), 1, 1))

    def _difference(self, of: Expr, variable: Expr, direction: Array) -> Array:
        step = self.setting.step
        slope = self._slope(of, variable, direction, step)
        if not self.setting.on_a_kink:
            return slope
        close = step.root(4)

        def if_smooth(ahead: arb, behind: arb) -> arb:
            return ahead if behind.is_finite() and not abs(ahead - behind) > close * (1 + abs(ahead)) else NAN

        return balls.each(if_smooth, slope, self._slope(of, variable, direction, -step))

    def _slope(self, of: Expr, variable: Expr, direction: Array, step: arb) -> Array:
        change = projected(variable, direction) * step
        moved = self._with(variable, change if isinstance(variable, e.Named) else self(variable) + change)
        self.setting.work.spend(3 * (direction.size + self(of).size))
        return (moved(of) - self(of)) / step  # type: ignore[no-any-return]

    def _jacobian(self, of: Expr, variable: Expr) -> Array:
        """The axes of `of`'s free indices, then one for its entries and one for the variable's."""
        if (of, variable) not in self._jacobians:
            shape, value = self.lengths(variable.shape), self(of)
            self.setting.work.spend(prod(shape) * (prod(shape) + value.size))
            units = balls.ones_where(np.eye(prod(shape))).reshape(-1, *shape)
            columns = np.stack([self._difference(of, variable, unit) for unit in units], axis=-1)
            self._jacobians[of, variable] = columns.reshape(*value.shape[: len(of.free)], -1, len(units))
        return self._jacobians[of, variable]

    def _derivative(self, node: e.Derivative) -> Array:
        of, by, along = node.of, node.by, node.along
        if along is not None and node.kind == "jvp" and not along.free:
            return self._difference(of, by, self(along))
        jacobian = self._jacobian(of, node.variable)
        if isinstance(by, e.Entry):
            return self._pick(jacobian, of.free, of.axes + by.base.axes, (e.All(),) * len(of.axes) + by.indices, node)
        if along is None:
            return jacobian
        jacobian, weights = arranged(jacobian, of.free, node.free), self.over(along, node.free)
        weights = weights.reshape(*weights.shape[: len(node.free)], -1, 1)
        return self._product(jacobian if node.kind == "jvp" else jacobian.swapaxes(-1, -2), weights)


@lru_cache(maxsize=1 << 14)
def _needs(node: Expr) -> tuple[Expr, ...]:
    """What is evaluated before the node, at the same point."""
    if isinstance(node, e.Derivative | e.Subs | e.Entry):
        return (node.value,) if isinstance(node, e.Subs) else node.children[:1]
    return node.children if (simpler := meaning(node)) is None else (simpler,)


@lru_cache(maxsize=1 << 14)
def _extent(node: Expr) -> tuple[Size, ...]:
    return (*(index.size for index in node.free), *node.shape)
