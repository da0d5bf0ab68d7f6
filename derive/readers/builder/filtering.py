"""Calls of `convolve` and `correlate`, in NumPy's modes."""

from __future__ import annotations

from derive import ops
from derive.core.errors import DeriveError, ShapeError
from derive.readers.builder.joining import value_of
from derive.readers.builder.rearranging import flip
from derive.readers.builder.values import Argument, Value


def correlate(signal: Argument, kernel: Argument, mode: Argument = "valid") -> Value:
    x, w = _vector(signal), _vector(kernel)
    if _is_full(mode):
        return Value(ops.convolve(x.expr, flip(w).expr))
    if w.expr.shape[0].is_at_least(x.expr.shape[0] + 1):
        return flip(Value(ops.correlate(w.expr, x.expr)))
    return Value(ops.correlate(x.expr, w.expr))


def convolve(signal: Argument, kernel: Argument, mode: Argument = "full") -> Value:
    x, w = _vector(signal), _vector(kernel)
    return Value(ops.convolve(x.expr, w.expr)) if _is_full(mode) else correlate(x, flip(w))


def _vector(argument: Argument) -> Value:
    value = value_of(argument)
    if not value.is_bare_vector:
        raise ShapeError(f"{value}, but this takes two vectors; for more axes write the sum, as in X[i + p, j + q]")
    return value


def _is_full(mode: Argument) -> bool:
    if mode not in ("valid", "full"):
        raise DeriveError('the mode is "valid" or "full"; for "same", slice the full result')
    return mode == "full"
