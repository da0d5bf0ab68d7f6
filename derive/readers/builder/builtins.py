"""Calls of built-in functions: their arguments, checked, become nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import cast

from derive import ops
from derive.core import limits
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import (
    Derivative,
    DerivativeKind,
    Dimension,
    Entry,
    Expr,
    Named,
    Subs,
    Symbol,
    eye,
    grad,
    hessian,
    ones,
    zeros,
)
from derive.core.op import Op
from derive.core.shapes import SCALAR, describe, from_numpy, is_row
from derive.core.sizes import ONE, Size
from derive.readers.builder import arrays, operators, reducing
from derive.readers.builder.values import Argument, Value, array, size_of, whole_number, with_ndim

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
    "flatten": "ravel",
    "permute": "transpose",
    "lgamma": "gammaln",
    "psi": "digamma",
}
UNAVAILABLE = {
    "pinv": "there is no pinv; for a matrix with independent columns write inv(A.T @ A) @ A.T",
    "slogdet": "write logdet(A) for the logarithm of the absolute determinant",
    "var": "there is no var; write mean((x - mean(x))**2)",
    "std": "there is no std; write sqrt(mean((x - mean(x))**2))",
    **dict.fromkeys(["range", "arange"], "a range stands only after in, as in sum(Z[i, y[i]] for i in range(N))"),
    **dict.fromkeys(
        ["tensor", "matrix", "vector", "scalar"], "a symbol is declared with a colon, as in X: matrix(m, n)"
    ),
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
    if b.is_tensor:
        raise ShapeError(f"{b}, for which dot is no matrix product; write @ or einsum")
    inner = a.expr.shape == b.expr.shape and a.expr.shape[1:] == (ONE,)
    return Value(ops.dot(a.expr, b.expr)) if inner else operators.matmul(a, b)


def _length(value: Value) -> Value:
    if not value.sizes:
        raise ShapeError(f"{value}, so it has no length")
    return Value(ops.dimension(value.sizes[0]))


def _outer(a: Value, b: Value) -> Value:
    return Value(ops.outer(*(value.expr.T if is_row(value.expr.shape) else value.expr for value in (a, b))))


def _solve(matrix: Value, right: Value) -> Value:
    solution = applied(ops.solve, matrix, right)
    return array(solution.expr, solution.sizes[:-1]) if solution.is_tensor and right.is_bare_vector else solution


def _triangle(op: Op, matrix: Value) -> Value:
    if len(matrix.expr.axes) == 1 and not matrix.is_tensor:
        raise ShapeError(f"{op.name} needs a matrix, not {describe(matrix.expr.shape)}")
    return applied(op, matrix)


def _polygamma(order: Value, x: Value) -> Value:
    times = whole_number(order)
    if times is None or not 0 <= times <= limits.DERIVATIVE_ORDER:
        raise DeriveError(f"polygamma takes its order first, a whole number from 0 to {limits.DERIVATIVE_ORDER}")
    return replace(x, expr=ops.polygamma(x.expr, times) if times else ops.digamma(x.expr))


_SHORTHANDS: dict[str, tuple[int, Callable[..., Value]]] = {
    "array": (1, lambda a: a),
    "matrix_transpose": (1, arrays.matrix_transposed),
    "diag": (1, lambda a: applied(ops.diagonal, a) if a.is_tensor else Value(operators.diag(a.expr))),
    "outer": (2, _outer),
    "solve": (2, _solve),
    "tril": (1, partial(_triangle, ops.tril)),
    "triu": (1, partial(_triangle, ops.triu)),
    "onehot": (1, lambda labels: Value(ops.onehot(labels.expr))),
    "polygamma": (2, _polygamma),
    "square": (1, lambda a: replace(a, expr=a.expr**2)),
    "matmul": (2, operators.matmul),
    "multiply": (2, lambda a, b: operators.entrywise(Expr.__mul__, [a, b], "*")),
    "power": (2, lambda a, b: operators.power(a, b, caret=False)),
    "divide": (2, operators.divide),
    "dot": (2, _dot),
    "len": (1, _length),
    "log2": (1, lambda a: replace(a, expr=ops.log(a.expr) / ops.log(2))),
    "log10": (1, lambda a: replace(a, expr=ops.log(a.expr) / ops.log(10))),
    "ones_like": (1, lambda a: replace(a, expr=ones(a.expr.shape))),
    "zeros_like": (1, lambda a: replace(a, expr=zeros(a.expr.shape))),
    "matrix_power": (2, lambda a, k: replace(a, expr=operators.matrix_power(a.expr, k.expr))),
}
_REARRANGING: dict[str, Callable[..., Value]] = {
    function.__name__: function
    for function in (
        *(arrays.transpose, arrays.swapaxes, arrays.moveaxis),
        *(arrays.reshape, arrays.ravel, arrays.expand_dims, arrays.squeeze),
        *(arrays.concatenate, arrays.stack, arrays.einsum),
    )
}
# An operation with a signature is called by its name, unless the language spells it as another.
_OPS = {name: op for name, op in ops.OPS.items() if op.gufunc and op not in (ops.pnorm, ops.diagonal)}
NAMES = frozenset({*_OPS, *ALIASES, *_USAGE, *_SHORTHANDS, *_REARRANGING, "eye", "ones", "zeros", "delta"})


def call(name: str, arguments: Sequence[Argument], keywords: Mapping[str, Argument]) -> Value:
    name = ALIASES.get(name, name)
    if name in _OPS and _OPS[name].takes_axis:
        return reducing.along_axes(_OPS[name], arguments, keywords)
    if name in _REARRANGING:
        return _rearranged(name, arguments, keywords)
    if keywords:
        raise DeriveError(f"{name} takes no argument {next(iter(keywords))}")
    if name in ("eye", "ones", "zeros"):
        return _constant(name, [size_of(arrays.value_of(size).expr) for size in arrays.listed(arguments)])
    values = [arrays.value_of(argument) for argument in arguments]
    if name in _USAGE:
        return _calculus(name, values)
    arity = _SHORTHANDS[name][0] if name in _SHORTHANDS else _OPS[name].arity
    if len(values) != arity:
        smooth = "; the largest entry is not available, but logsumexp is its smooth form" if name == "maximum" else ""
        raise DeriveError(f"{name} takes {arity} argument{'s' * (arity != 1)}, not {len(values)}{smooth}")
    return _SHORTHANDS[name][1](*values) if name in _SHORTHANDS else applied(_OPS[name], *values)


def _rearranged(name: str, arguments: Sequence[Argument], keywords: Mapping[str, Argument]) -> Value:
    function = _REARRANGING[name]
    try:
        bound = signature(function).bind(*arguments, **keywords)
    except TypeError:
        raise DeriveError(f"write {name}({', '.join(signature(function).parameters)})") from None
    if "value" in bound.arguments:
        bound.arguments["value"] = arrays.value_of(bound.arguments["value"])
    return function(*bound.args, **bound.kwargs)


def applied(op: Op, *values: Value) -> Value:
    """An operation that has a signature, with NumPy's broadcasting."""
    if op.is_entrywise:
        return operators.entrywise(op, values)
    call = op(*(value.expr for value in values))
    if not op.gufunc or not any(value.is_tensor for value in values):
        return Value(call)
    fit = op.gufunc.fit([value.sizes if value.is_tensor else value.expr.shape for value in values])
    return array(call, fit.leading + fit.result) if fit else Value(call)


def _constant(kind: str, sizes: list[Size]) -> Value:
    if kind == "eye" and len(set(sizes)) == 1 and len(sizes) <= 2:
        return Value(eye(sizes[0]))
    if kind == "eye" or not sizes:
        raise DeriveError(f"{kind} takes a size, as in {kind}(n)")
    constant = (ones if kind == "ones" else zeros)(from_numpy(sizes))
    return with_ndim(constant, len(sizes)) if len(sizes) > 2 else Value(constant)


def _calculus(name: str, arguments: Sequence[Value]) -> Value:
    """A gradient has the axes of its variable, and a directional derivative those of its function."""
    result = _derivative(name, arguments)
    model = arguments[1] if name in ("grad", "vjp", "hvp") else arguments[0]
    return with_ndim(result, model.ndim if model.is_tensor and result.shape == model.expr.shape else 0)


def _derivative(name: str, arguments: Sequence[Value]) -> Expr:
    if len(arguments) != len(_USAGE[name]) and (name, len(arguments)) != ("hessian", 3):
        raise DeriveError(f"{name} takes {len(_USAGE[name])} arguments, as in {name}({', '.join(_USAGE[name])})")
    f, x, *rest = arguments
    if name == "subs":
        if not isinstance(x.expr, Symbol) or x.expr.classes:
            raise DeriveError(f"subs needs a declared scalar, vector or matrix to replace, and {x.text} is not one")
        value = zeros(x.expr.shape) if rest[0].expr is ops.ZERO else _shaped_like(rest[0], x)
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
    if isinstance(x, Symbol) and (bound := x.structure.constraints):
        raise DeriveError(
            f"cannot differentiate by {x.name}, which is declared {bound.words[0]}: its entries cannot vary freely"
        )
    return x


def _shaped_like(value: Value, model: Value) -> Expr:
    if value.expr.shape != model.expr.shape:
        raise ShapeError(f"{value}, but it needs the same shape as {model.text}: {model}")
    return value.expr
