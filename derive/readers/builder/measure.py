"""How large an expression is once it is written out, so that what no later stage could finish is refused at once."""

from __future__ import annotations

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from derive import ops
from derive.core import limits
from derive.core.errors import DeriveError
from derive.core.expr import Derivative, Div, Expr, Mul, Named, Pow, Symbol, Unspecified
from derive.core.op import Call
from derive.core.shapes import Shape
from derive.core.walk import rational
from derive.readers.builder.size_arithmetic import degree, limit_size
from derive.readers.builder.values import TOO_MANY_AXES

TOO_DEEP = f"this is nested too deeply: the limit is {limits.NESTING} levels"
TOO_LARGE = f"this is too large once written out: the limit is {limits.NODES:,} operations a statement"


@dataclass(frozen=True)
class _Measure:
    nodes: int
    depth: int
    order: int  # of derivatives, through definitions too
    degree: float  # the highest power that multiplying out would reach, through definitions of numbers too


_measures: WeakKeyDictionary[Expr, _Measure] = WeakKeyDictionary()


def within_limits(expr: Expr) -> Expr:
    """`expr`, unless it is past a limit. Call it on each part as it is built: it then never recurses far."""
    _measure(expr)
    return expr


def _measure(expr: Expr) -> _Measure:
    if known := _measures.get(expr):
        return known
    if isinstance(expr, Named):
        body = _measure(expr.body)
        is_number = not any(isinstance(node, Symbol) for node in expr.variables)
        measure = _Measure(nodes=1, depth=0, order=body.order, degree=body.degree if is_number else 1)
    else:
        parts = [_measure(child) for child in expr.children]
        order = expr.order if isinstance(expr, Unspecified) else int(isinstance(expr, Derivative))
        measure = _Measure(
            nodes=1 + _copies(expr) * sum(part.nodes for part in parts),
            depth=max((1 + part.depth for part in parts), default=0),
            order=order + max((part.order for part in parts), default=0),
            degree=_degree(expr, [part.degree for part in parts]),
        )
    if measure.nodes > limits.NODES:
        raise DeriveError(TOO_LARGE)
    if measure.depth > limits.NESTING:
        raise DeriveError(TOO_DEEP)
    if measure.order > limits.DERIVATIVE_ORDER:
        raise DeriveError(f"this derivative's order is too large: the limit is {limits.DERIVATIVE_ORDER}")
    if measure.degree > limits.DEGREE:
        raise DeriveError(f"these powers multiply up to an exponent that is too large: the limit is {limits.DEGREE:,}")
    _limit_shape(expr.shape)
    _measures[expr] = measure
    return measure


def _degree(expr: Expr, degrees: list[float]) -> float:
    if isinstance(expr, Pow):
        return degrees[0] * max(1, abs(float(rational(expr.exponent) or 1)))
    return sum(degrees) if isinstance(expr, Mul | Div) else max(degrees, default=1)


def _copies(expr: Expr) -> int:
    if isinstance(expr, Call) and expr.op is ops.matrix_power:
        return max(1, abs(int(rational(expr.arguments[1]) or 0)))
    return 1


def _limit_shape(shape: Shape) -> None:
    if sum(max(len(size.factors), degree(size), 1) for size in shape) > limits.AXES:
        raise DeriveError(TOO_MANY_AXES)
    for size in shape:
        limit_size(size)
