"""How smooth an expression is across a seam, from its values in ball arithmetic at a few very close points."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count, takewhile
from random import Random

import numpy as np
from flint import arb

from derive.check.numeric import balls, samples
from derive.check.numeric.balls import Array
from derive.check.numeric.evaluate import Point, Work
from derive.check.numeric.index_axes import padded
from derive.check.numeric.space import Space
from derive.core.expr import Add, Expr, Neg, Symbol
from derive.core.walk import nodes
from derive.seams.differentiated import Formula, parts
from derive.seams.locate import Seam

_STEP_BITS = 256
_MARGIN_BITS = 32  # by which a quantity must be below a power of the step, to count as of higher order
_COMMON = 0.71  # any ordinary number
_SIGN_TRIALS = 20
_WORK = 20_000_000
# For the scalars and for the arrays. Scalars are mostly widths, rates and weights, which are meant to be positive.
_STYLES = (
    (samples.FRACTIONS, samples.ORDINARY),
    (samples.POSITIVE, samples.POSITIVE),
    (samples.FRACTIONS, samples.FRACTIONS),
    (samples.POSITIVE, samples.near_identity),
)


def bits(order: int) -> int:
    """The precision for derivatives of this order, with room for a formula that divides by the step's third power."""
    return _STEP_BITS * (order + 5)


class Points:
    """Random points of a problem, at which nothing ties."""

    def __init__(self, formula: Formula) -> None:
        self._formula = formula

    @cached_property
    def _all(self) -> list[tuple[Point, dict[Expr, Array]]]:
        problem, random, work = self._formula.problem, Random(0), Work(_WORK)
        space = Space.of((*problem.symbols, *problem.definitions), problem.assumptions)
        sizes = space.sizes_near({name: (3, 2)[k % 2] for k, name in enumerate(space.names)}, random)
        if sizes is None:
            return []
        found = []
        for of_scalars, of_arrays in _STYLES:
            numbers = {
                symbol: samples.draw(symbol, sizes, of_arrays if symbol.axes else of_scalars, random, work)
                for symbol in space.symbols
            }
            sample = samples.Sample(sizes, numbers)
            found.append((sample.point(4 * _STEP_BITS, work), sample.values()))
        return found

    def __iter__(self) -> Iterator[tuple[Point, dict[Expr, Array]]]:
        """Each point, with the values of its symbols."""
        return iter(self._all)

    def vanishes(self, expr: Expr) -> bool:
        return _is_zero([point(expr) for point, _ in self])

    def only_touches_zero(self, switch: Expr) -> bool:
        """Whether it is 0 where the symbols are, and is never negative, as a square that was multiplied out."""
        if not self._all:
            return False
        setting, random = self._all[0][0].setting, Random(0)
        symbols = [node for node in nodes(switch, enter=True) if isinstance(node, Symbol)]

        def value(style: samples.Style) -> Array:
            numbers = {symbol: samples.draw(symbol, setting.sizes, style, random, setting.work) for symbol in symbols}
            return Point(setting, samples.Sample(setting.sizes, numbers).values())(switch)

        styles = [samples.ORDINARY, samples.scattered] * _SIGN_TRIALS
        is_negative = any(ball < 0 for style in styles for ball in value(style).flat)
        return not is_negative and _is_zero([value(samples.among(0))])

    def is_constant(self, expr: Expr) -> bool:
        values = np.concatenate([point(expr).ravel() for point, _ in self])
        return _is_zero([np.diff(values)])


class Probe:
    """Paths across a seam, one from each of the points. `near` are the nodes that will be asked about."""

    def __init__(self, seam: Seam, near: Sequence[Expr], points: Points, order: int) -> None:
        self._paths = [_Path(seam, near, point, symbols) for point, symbols in points]
        self._order = order
        reach = (order + 3) // 2
        self._steps = range(2 * reach + 1) if seam.path == "ray" else range(-reach, reach + 1)

    def ties(self, switch: Expr) -> bool:
        """Whether this is 0 at the seam."""
        values = (path.at(0)(switch) for path in self._paths)
        return _is_zero([next((value for value in values if balls.is_finite(value).any()), np.array([]))])

    def is_defined(self, expr: Expr) -> bool:
        return any(balls.is_finite(path.at(0)(expr)).any() for path in self._paths)

    def smoothness(self, expr: Expr) -> int:
        """How many derivatives it has at the seam, or its limit has if it is not defined there. -1 is a jump.

        High differences of equally spaced values take out a polynomial, and leave what is not smooth.
        """
        orders = []
        for values, defined in self._samples(expr, expr):
            orders.append(self._negligible_to(np.diff(values, len(values) - 2, axis=0)[:, defined]))
            if orders[-1] < 1:
                break
        return min(orders, default=-1)

    def agreement(self, expr: Expr, other: Expr) -> int:
        """How many derivatives the other shares with it at the seam. -1 is not even the value."""
        gaps = self._samples(expr, Add((expr, Neg(other))))
        return min((self._negligible_to(values[:, defined]) for values, defined in gaps), default=-1)

    def _samples(self, expr: Expr, measured: Expr) -> Iterator[tuple[Array, Array]]:
        """The measured values along each path, and the entries at which `expr` is defined all along it."""
        steps = self._steps if self.is_defined(expr) else [2 * step + 1 for step in self._steps]
        for path in self._paths:
            defined = np.logical_and.reduce([balls.is_finite(path.at(step)(expr)) for step in steps])
            if defined.any():
                yield np.stack([path.at(step)(measured) for step in steps]), defined

    def _negligible_to(self, values: Array) -> int:
        """The highest power of the step beside which all the values are negligible."""

        def is_negligible(power: int) -> bool:
            bound = arb(2) ** -(_STEP_BITS * power + _MARGIN_BITS)
            return power <= self._order and all(abs(value) < bound for value in values.flat)

        return max(takewhile(is_negligible, count()), default=-1)


class _Path:
    """Points at which the seam's pivot is whole steps from its value, each entry at a speed of its own."""

    def __init__(self, seam: Seam, near: Sequence[Expr], start: Point, symbols: dict[Expr, Array]) -> None:
        self._seam, self._near, self._start, self._symbols = seam, near, start, symbols
        self._points: dict[int, Point] = {}

    @cached_property
    def _fixed(self) -> dict[Expr, Array]:
        moved = set(self._near)
        others = (part for node in self._near for part in parts(node) if part not in moved and part.variables)
        fixed = self._symbols | {part: self._start(part) for part in others}
        if self._seam.is_between_pairs:
            fixed[self._seam.value] = balls.filled(self._start(self._seam.value).shape, arb(_COMMON))
        return fixed

    def _value(self) -> Array:
        """That of the pivot at the seam. Pairs can all meet only if all their entries are one number."""
        pivot = self._seam.pivot
        if self._seam.is_between_pairs:
            return balls.filled((), arb(_COMMON))
        return padded(self._start.over(self._seam.value, pivot.free), len(pivot.free), self._start(pivot).ndim)

    def at(self, step: int) -> Point:
        if step not in self._points:
            pivot, random = self._seam.pivot, Random(0)
            shape = self._start(pivot).shape
            speeds = balls.balls(np.array([random.uniform(1, 2) for _ in np.ndindex(shape)]).reshape(shape))
            distance = (step * arb(2) ** -_STEP_BITS) ** (2 if self._seam.path == "square" else 1)
            self._points[step] = Point(self._start.setting, self._fixed | {pivot: self._value() + speeds * distance})
        return self._points[step]


def _is_zero(arrays: Sequence[Array]) -> bool:
    """Whether every entry that is defined is 0, and there is one."""
    defined = [ball for array in arrays for ball in array.flat if ball.is_finite()]
    return bool(defined) and all(abs(ball) < arb(2) ** (-4 * _STEP_BITS) for ball in defined)
