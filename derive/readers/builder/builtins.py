"""Calls of built-in functions: their arguments, checked, become nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from inspect import signature

from derive import ops
from derive.core import limits
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import (
    Expr,
    eye,
    ones,
    zeros,
)
from derive.core.op import Op
from derive.core.shapes import describe, from_numpy, is_row
from derive.core.sizes import ONE, Size
from derive.readers.builder import derivative_calls, joining, operators, rearranging, reducing
from derive.readers.builder.einsum_call import einsum
from derive.readers.builder.joining import value_of
from derive.readers.builder.size_arithmetic import size_of
from derive.readers.builder.values import Argument, Value, array, listed, whole_number, with_ndim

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
    **{name: f"there is no {name}: matrix functions are not available" for name in ("expm", "logm", "sqrtm")},
    "view": "write reshape, as in X.reshape(T, H, h)",
    "unsqueeze": "write None for a new axis, as in X[:, None, :]",
    "cat": "write concatenate([X, Y], axis=1)",
    "bmm": "write @, which multiplies each pair of matrices",
    "tensordot": 'write einsum, as in einsum("btd,btp->dp", X, R)',
    "prod": "there is no prod; for positive entries write exp(sum(log(x)))",
}


_BY_EINSUM = 'for a tensor write einsum, as in einsum("bi,bj->bij", X, Y), or index it, as in X[b]'


def _dot(a: Value, b: Value) -> Value:
    if b.is_tensor:
        raise ShapeError(f"{b}, for which dot is no matrix product; write @ or einsum")
    is_inner = not a.is_tensor and a.expr.shape == b.expr.shape and a.expr.shape[1] is ONE
    return Value(ops.dot(a.expr, b.expr)) if is_inner else operators.matmul(a, b)


def _length(value: Value) -> Value:
    if not value.sizes:
        raise ShapeError(f"{value}, so it has no length")
    return Value(ops.dimension(value.sizes[0]))


def _outer(a: Value, b: Value) -> Value:
    return applied(ops.outer, *(Value(value.expr.T) if is_row(value.expr.shape) else value for value in (a, b)))


def _solve(matrix: Value, right: Value) -> Value:
    if matrix.is_tensor and right.sizes == matrix.sizes[:-1] and right.sizes[-2] is not right.sizes[-1]:
        raise ShapeError(f"{matrix} and {right}; for a vector with each matrix, write {right.bracketed}[..., None]")
    solution = applied(ops.solve, matrix, right)
    if solution.is_tensor and right.is_bare_vector:
        return array(solution.expr, solution.sizes[:-1])
    return replace(solution, may_be_column=right.is_column)


def _triangle(op: Op, matrix: Value) -> Value:
    if len(matrix.expr.axes) == 1 and not matrix.is_tensor:
        raise ShapeError(f"{op.name} needs a matrix, not {describe(matrix.expr.shape)}")
    return applied(op, matrix)


def _polygamma(order: Value, x: Value) -> Value:
    times = whole_number(order)
    if times is None or not 0 <= times <= limits.DERIVATIVE_ORDER:
        raise DeriveError(f"polygamma takes its order first, a whole number from 0 to {limits.DERIVATIVE_ORDER}")
    return replace(x, expr=ops.polygamma(x.expr, times) if times else ops.digamma(x.expr))


# Each with its number of arguments.
_SHORTHANDS: dict[str, tuple[int, Callable[..., Value]]] = {
    "array": (1, lambda a: a),
    "matrix_transpose": (1, rearranging.matrix_transposed),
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
# These take their arguments as NumPy does, keywords included.
_REARRANGING: dict[str, Callable[..., Value]] = {
    "transpose": rearranging.transpose,
    "swapaxes": rearranging.swapaxes,
    "moveaxis": rearranging.moveaxis,
    "flip": rearranging.flip,
    "reshape": rearranging.reshape,
    "ravel": rearranging.ravel,
    "expand_dims": rearranging.expand_dims,
    "squeeze": rearranging.squeeze,
    "concatenate": joining.concatenate,
    "stack": joining.stack,
    "hstack": joining.hstack,
    "vstack": joining.vstack,
    "block": joining.block,
    "einsum": einsum,
}
_USAGE = {"transpose": "X.transpose(1, 0, 2)", "reshape": "X.reshape(T, H, h)", "einsum": 'einsum("ij,jk->ik", A, B)'}
# An operation with a signature is called by its name, unless the language spells it as another.
_OPS = {name: op for name, op in ops.OPS.items() if op.gufunc and op not in (ops.pnorm, ops.diagonal)}
NAMES = frozenset(
    {*_OPS, *ALIASES, *derivative_calls.PARAMETERS, *_SHORTHANDS, *_REARRANGING, "eye", "ones", "zeros", "delta"}
)


def call(name: str, arguments: Sequence[Argument], keywords: Mapping[str, Argument]) -> Value:
    name = ALIASES.get(name, name)
    if name in _OPS and _OPS[name].takes_axis:
        return reducing.along_axes(_OPS[name], arguments, keywords)
    if name in _REARRANGING:
        return _rearranged(name, arguments, keywords)
    if keywords:
        raise DeriveError(f"{name} takes no argument {next(iter(keywords))}")
    if name in ("eye", "ones", "zeros"):
        return _constant(name, [size_of(value_of(size).expr) for size in listed(arguments)])
    values = [value_of(argument) for argument in arguments]
    if name in derivative_calls.PARAMETERS:
        return derivative_calls.call(name, values)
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
        raise DeriveError(f"write {_USAGE.get(name) or _usage(name, function)}") from None
    if "value" in bound.arguments:
        bound.arguments["value"] = value_of(bound.arguments["value"])
    return function(*bound.args, **bound.kwargs)


def _usage(name: str, function: Callable[..., Value]) -> str:
    words = {"value": "X", "parts": "[a, b]", "axis": "axis=0"}
    return f"{name}({', '.join(words.get(parameter, parameter) for parameter in signature(function).parameters)})"


def applied(op: Op, *values: Value) -> Value:
    """An operation that has a signature, with NumPy's broadcasting."""
    if op.is_entrywise:
        return operators.entrywise(op, values)
    try:
        call = op(*(value.expr for value in values))
    except ShapeError as error:
        if any(value.is_tensor for value in values):
            error.message += "; it acts on the last two axes" if op.broadcasts else f"; {_BY_EINSUM}"
        raise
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
