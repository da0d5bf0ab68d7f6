"""Calls of built-in functions: their arguments, checked, become nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import cast

from derive.core import functions as fn
from derive.core import limits
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import (
    Constant,
    Derivative,
    DerivativeKind,
    Dimension,
    Entry,
    Expr,
    Function,
    Mul,
    Named,
    Subs,
    Symbol,
    eye,
    grad,
    hessian,
    ones,
    zeros,
)
from derive.core.shapes import ONE, SCALAR, Size, is_matrix, is_row, shape_with
from derive.core.walk import rational
from derive.front import operations
from derive.front.operations import Value

Options = Mapping[str, Value | str | bool | None]

ALIASES = {
    "tr": "trace",
    "ln": "log",
    "atan": "arctan",
    "expit": "sigmoid",
    "ndtr": "normcdf",
    "absolute": "abs",
    "identity": "eye",
    "max": "maximum",
    "min": "minimum",
    "adj": "adjugate",
    "gradient": "grad",
}
UNAVAILABLE = {
    "flatten": "flatten would stack rows; write vec(A) to stack columns, or vec(A.T) to stack rows",
    "ravel": "ravel would stack rows; write vec(A) to stack columns, or vec(A.T) to stack rows",
    "reshape": "there is no reshape; write vec(A) to stack columns, or v[:, None] for a column",
    "pinv": "there is no pinv; for a matrix with independent columns write inv(A.T @ A) @ A.T",
    "slogdet": "write logdet(A) for the logarithm of the absolute determinant",
    "einsum": "there is no einsum; write the sum out, as in C[i, j] = sum(A[i, k] * B[k, j] for k in range(n))",
    "var": "there is no var; write mean((x - mean(x))**2)",
    "std": "there is no std; write sqrt(mean((x - mean(x))**2))",
    **dict.fromkeys(["range", "arange"], "a range stands only after in, as in sum(Z[i, y[i]] for i in range(N))"),
    **dict.fromkeys(["matrix", "vector", "scalar"], "a symbol is declared with a colon, as in X: matrix(m, n)"),
    "prod": "there is no prod; for positive entries write exp(sum(log(x)))",
}
_USAGE = {
    "grad": ["f", "x"],
    "jacobian": ["f", "x"],
    "hessian": ["f", "x"],
    "diff": ["f", "t"],
    "jvp": ["f", "x", "v"],
    "vjp": ["f", "x", "u"],
    "hvp": ["f", "x", "v"],
    "subs": ["f", "x", "value"],
}


def _dot(a: Value, b: Value) -> Value:
    inner = a.expr.shape == b.expr.shape and a.expr.shape[1:] == (ONE,)
    return Value(fn.dot(a.expr, b.expr)) if inner else operations.matmul(a, b)


def _length(array: Value) -> Value:
    if array.expr.shape == SCALAR:
        raise ShapeError(f"{array}, so it has no length")
    return Value(fn.dimension(array.expr.shape[0]))


_SHORTHANDS: dict[str, tuple[int, Callable[..., Value]]] = {
    "transpose": (1, lambda a: Value(a.expr.T)),
    "square": (1, lambda a: replace(a, expr=a.expr**2)),
    "matmul": (2, operations.matmul),
    "multiply": (2, lambda a, b: operations.entrywise(Expr.__mul__, [a, b], "*")),
    "power": (2, lambda a, b: operations.power(a, b, caret=False)),
    "divide": (2, operations.divide),
    "dot": (2, _dot),
    "len": (1, _length),
    "log2": (1, lambda a: replace(a, expr=fn.log(a.expr) / fn.log(2))),
    "log10": (1, lambda a: replace(a, expr=fn.log(a.expr) / fn.log(10))),
    "ones_like": (1, lambda a: replace(a, expr=ones(a.expr.shape))),
    "zeros_like": (1, lambda a: replace(a, expr=zeros(a.expr.shape))),
    "matrix_power": (2, lambda a, k: Value(operations.matrix_power(a.expr, k.expr))),
}
NAMES = frozenset({*fn.FUNCTIONS, *ALIASES, *_USAGE, *_SHORTHANDS, "eye", "ones", "zeros", "delta"} - {"pnorm"})


def call(name: str, arguments: Sequence[Value], options: Options) -> Value:
    name = ALIASES.get(name, name)
    function = fn.FUNCTIONS.get(name)
    if function and function.takes_axis:
        return _reduce(function, arguments, options)
    if options:
        raise DeriveError(f"{name} takes no argument {next(iter(options))}")
    if name in ("eye", "ones", "zeros"):
        return Value(_constant(name, [size_of(argument.expr) for argument in arguments]))
    if name in _USAGE:
        return Value(_calculus(name, arguments))
    arity = _SHORTHANDS[name][0] if name in _SHORTHANDS else fn.FUNCTIONS[name].arity
    if len(arguments) != arity:
        smooth = "; the largest entry is not available, but logsumexp is its smooth form" if name == "maximum" else ""
        raise DeriveError(f"{name} takes {arity} argument{'s' * (arity != 1)}, not {len(arguments)}{smooth}")
    if name in _SHORTHANDS:
        return _SHORTHANDS[name][1](*arguments)
    assert function
    if function.shape is None:
        return operations.entrywise(function, arguments)
    return Value(
        function(*(a.expr.T if name in ("outer", "diag") and is_row(a.expr.shape) else a.expr for a in arguments))
    )


def size_of(expr: Expr) -> Size:
    if isinstance(expr, Dimension):
        return expr.size
    if isinstance(expr, Mul):
        return reduce(Size.__mul__, map(size_of, expr.factors))
    number = rational(expr)
    if number is None or number.denominator != 1 or number < 1:
        raise DeriveError(f"{expr} is not a size: a size is a whole number from 1, or a name from a declaration")
    if number > limits.FIXED_SIZE:
        raise DeriveError(f"this size is too large: the limit is {limits.FIXED_SIZE:,}; give it a name instead")
    return Size(int(number))


def _constant(kind: str, sizes: list[Size]) -> Expr:
    if kind == "eye" and len(set(sizes)) == 1 and len(sizes) <= 2:
        return eye(sizes[0])
    if kind == "eye" or not sizes:
        raise DeriveError(f"{kind} takes a size, as in {kind}(n)")
    return Constant("ones" if kind == "ones" else "zeros", tuple(sizes) if len(sizes) == 2 else shape_with(sizes))


def _reduce(function: Function, arguments: Sequence[Value], given: Options) -> Value:
    name = function.name
    positional = ["ord", "axis"] if function is fn.norm else ["axis"]
    if not 1 <= len(arguments) <= 1 + len(positional):
        raise DeriveError(f"{name} takes one vector or matrix, as in {name}(x) or {name}(A, axis=1)")
    options = {**dict(zip(positional, arguments[1:], strict=False)), **given}
    if len(options) < len(arguments) - 1 + len(given):
        raise DeriveError(f"{name} is given the same argument twice")
    if not isinstance(options.get("keepdims", False), bool):
        raise DeriveError("keepdims is True or False")
    for option in options:
        if option not in (*positional, "keepdims"):
            raise DeriveError(f"{name} takes no argument {option}; it has {', '.join(positional)} and keepdims")
    operand = arguments[0]
    axis = _axis(operand, options.get("axis"))
    keeps_shape = function in (fn.softmax, fn.log_softmax)
    if keeps_shape and axis is None and is_matrix(operand.expr.shape):
        raise ShapeError(f"{operand}: say which way, with {name}(..., axis=1) for each row or axis=0 for each column")
    result = _norm(operand, options.get("ord"), axis) if function is fn.norm else function(operand.expr, axis=axis)
    if options.get("keepdims") and not keeps_shape:
        return Value(result.T) if axis == 0 else Value(result, column=axis == 1)
    return Value(result)


def _axis(operand: Value, given: Value | str | bool | None) -> int | None:
    if given is None:
        return None
    count = len(operand.expr.axes)
    axis = rational(given.expr) if isinstance(given, Value) else None
    if count == 1 and (
        axis in (1, -1) if is_row(operand.expr.shape) else axis == 0 or (axis == -1 and not operand.column)
    ):
        return None
    if count != 2 or axis not in (-2, -1, 0, 1):
        raise ShapeError(f"{operand}, so it has no such axis; a matrix has axis=0 and axis=1")
    return int(axis or 0) % 2


def _norm(operand: Value, order: Value | str | bool | None, axis: int | None) -> Expr:
    if order is None or order == "fro":
        return fn.norm(operand.expr, axis=axis)
    if not isinstance(order, Value):
        raise DeriveError('the order of a norm is a positive scalar, or "fro"')
    if len(operand.expr.axes) > 1 and axis is None:
        raise ShapeError(
            f'{operand}, and its operator norms are not available: write norm(A, "fro") for the Frobenius norm, '
            "or sum(abs(A)) for the sum of magnitudes"
        )
    p = rational(order.expr)
    if order.expr.shape != SCALAR or (p is not None and not 0 < p <= limits.EXPONENT):
        raise DeriveError(f"the p of a norm is a positive scalar, at most {limits.EXPONENT}")
    return fn.norm(operand.expr, axis=axis) if p == 2 else fn.pnorm(operand.expr, order.expr, axis=axis)


def _calculus(name: str, arguments: Sequence[Value]) -> Expr:
    if len(arguments) != len(_USAGE[name]) and (name, len(arguments)) != ("hessian", 3):
        raise DeriveError(f"{name} takes {len(_USAGE[name])} arguments, as in {name}({', '.join(_USAGE[name])})")
    f, x, *rest = arguments
    if name == "subs":
        if not isinstance(x.expr, Symbol) or x.expr.classes:
            raise DeriveError(f"subs needs a declared scalar, vector or matrix to replace, and {x.text} is not one")
        value = zeros(x.expr.shape) if rest[0].expr is fn.ZERO else _shaped_like(rest[0], x)
        return Subs(f.expr, x.expr, value)
    if name in ("grad", "hessian", "hvp") and f.expr.shape != SCALAR:
        raise ShapeError(f"{name} needs a scalar, but {f}; use jacobian, or sum it first")
    if name == "diff" and x.expr.shape != SCALAR:
        raise ShapeError(f"diff is by a scalar or one entry, but {x}; use grad or jacobian")
    if name == "grad" and isinstance(x.expr, Entry) and x.expr.shape != SCALAR:
        return Entry(grad(f.expr, variable(f.expr, Value(x.expr.base))), x.expr.indices)
    if isinstance(x.expr, Entry) and x.expr.shape == SCALAR and name in ("diff", "grad", "jacobian"):
        variable(f.expr, Value(x.expr.base))
        return Derivative("diff", f.expr, x.expr)
    by = variable(f.expr, x)
    if name == "hessian":
        return hessian(f.expr, by, variable(f.expr, rest[0]) if rest else by)
    along = _shaped_like(rest[0], f if name == "vjp" else x) if rest else None
    if name == "hvp":
        return Derivative("jvp", grad(f.expr, by), by, along)
    return Derivative(cast(DerivativeKind, name), f.expr, by, along)


def variable(of: Expr, given: Value) -> Symbol | Named:
    """What `of` may be differentiated by."""
    x = given.expr
    if isinstance(x, Dimension):
        raise DeriveError(f"cannot differentiate by {x}, which is a size")
    if not isinstance(x, Symbol | Named):
        raise DeriveError(
            f"cannot differentiate by {given.text or x}: give it a name first, and use that name in the formula"
        )
    if isinstance(x, Named) and x not in of.variables:
        raise DeriveError(
            f"{of} never uses the name {x.name}, so it has no derivative by {x.name}; write it in terms of {x.name}"
        )
    if isinstance(x, Symbol) and x.classes:
        raise DeriveError(f"cannot differentiate by {x.name}, which is declared labels: its entries are whole numbers")
    if isinstance(x, Symbol) and (bound := x.properties & {"orthogonal", "simplex"}):
        raise DeriveError(
            f"cannot differentiate by {x.name}, which is declared {min(bound)}: its entries cannot vary freely"
        )
    return x


def _shaped_like(value: Value, model: Value) -> Expr:
    if value.expr.shape != model.expr.shape:
        raise ShapeError(f"{value}, but it needs the same shape as {model.text}: {model}")
    return value.expr
