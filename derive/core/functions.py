"""The table of functions. To add one, add its row: every stage, and the tests, read it from here."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from derive.core.errors import ShapeError
from derive.core.expr import Call, Compare, Dimension, Expr, Function, MatMul, Mul, Symbol, eye, wrap
from derive.core.shapes import ONE, SCALAR, Shape, Size, describe, is_matrix, is_square, is_vector, shape_with
from derive.core.walk import rational

FUNCTIONS: dict[str, Function] = {}
ZERO, UNIT = wrap(0), wrap(1)


def _row(name: str, latex: str, numpy: str, **fields: Any) -> Function:
    FUNCTIONS[name] = Function(name, latex, numpy, **fields)
    return FUNCTIONS[name]


def _of(meaning: Callable[..., Expr]) -> Callable[[Call], Expr]:
    return lambda call: meaning(*call.arguments)


# Shape rules


def _need(call: Call, holds: bool, what: str) -> None:
    if not holds:
        given = " and ".join(describe(argument.shape) for argument in call.arguments)
        raise ShapeError(f"{call.function.name} needs {what}, not {given}")


def _flat(call: Call) -> Shape:
    _need(call, all(len(argument.shape) == 2 for argument in call.arguments), "a vector or a matrix")
    return call.argument.shape


def _reduced(call: Call) -> Shape:
    return SCALAR if call.axis is None else shape_with([call.argument.shape[1 - call.axis]])


def _square(call: Call) -> Shape:
    _need(call, is_square(call.argument.shape), "a square matrix")
    return call.argument.shape


def _scalar_of_square(call: Call) -> Shape:
    _square(call)
    return SCALAR


def _solution(call: Call) -> Shape:
    right = call.arguments[1].shape
    _need(call, len(right) == 2 and _square(call)[0] == right[0], "a square matrix and a right side with as many rows")
    return right


def _inner(call: Call) -> Shape:
    left, right = (argument.shape for argument in call.arguments)
    _need(call, left == right and left[1] == ONE, "two vectors of one size")
    return SCALAR


def _outer(call: Call) -> Shape:
    _need(call, all(argument.shape[1] == ONE for argument in call.arguments), "two vectors")
    return tuple(argument.shape[0] for argument in call.arguments)


def _kronecker(call: Call) -> Shape:
    return tuple(a * b for a, b in zip(_flat(call), call.arguments[1].shape, strict=True))


def _stacked(call: Call) -> Shape:
    rows, columns = _flat(call)
    return rows * columns, ONE


def _diagonal(call: Call) -> Shape:
    shape = call.argument.shape
    _need(call, is_square(shape) or is_vector(shape), "a vector or a square matrix")
    return shape[0], shape[0] if is_vector(shape) else ONE


def _triangle(call: Call) -> Shape:
    _need(call, is_matrix(call.argument.shape) or call.argument.shape == SCALAR, "a matrix")
    return call.argument.shape


def _one_hot(call: Call) -> Shape:
    labels = call.argument
    if not isinstance(labels, Symbol) or labels.classes is None:
        raise ShapeError("onehot needs a symbol declared as labels(N, K)")
    return labels.shape[0], labels.classes


# Pieces of expansions


def count(call: Call) -> Expr:
    """How many entries a reduction takes at a time."""
    shape = call.argument.shape
    sizes = [dimension(size) for size in (shape if call.axis is None else [shape[call.axis]]) if size != ONE]
    return Mul(tuple(sizes)) if len(sizes) > 1 else sizes[0] if sizes else UNIT


def dimension(size: Size) -> Expr:
    """A size as a scalar. A large fixed one stays a size, so that 2/1000 is not reduced to 1/500."""
    return Dimension(size) if size.names or size.number > 4 else wrap(size.number)


def kept(reduction: Call) -> Expr:
    """A reduction, turned so that it broadcasts against its argument."""
    return reduction.T if reduction.axis == 0 else reduction


def _power(matrix: Expr, exponent: Expr) -> Expr:
    times = int(rational(exponent) or 0)
    factors = (matrix if times > 0 else inv(matrix),) * abs(times)
    return MatMul(factors) if len(factors) > 1 else factors[0] if factors else eye(matrix.shape[0])


def _above(bound: int, relation: Any = ">") -> Callable[[Call], Compare]:
    return lambda call: Compare(relation, call.argument, wrap(bound))


# fmt: off
# Entry by entry
pi = _row("pi", r"\pi", "np.pi", arity=0, sympy="pi")
exp = _row("exp", r"\exp(#0)", "np.exp(#0)", sympy="exp", slope=lambda y: y)
log = _row("log", r"\log(#0)", "np.log(#0)", sympy="log", slope=_of(lambda x: 1 / x), domain=_above(0))
sin = _row("sin", r"\sin(#0)", "np.sin(#0)", sympy="sin")
cos = _row("cos", r"\cos(#0)", "np.cos(#0)", sympy="cos")
arctan = _row("arctan", r"\arctan(#0)", "np.arctan(#0)", sympy="atan")
erf = _row("erf", r"\mathrm{erf}(#0)", "scipy.special.erf(#0)", sympy="erf")
log1p = _row("log1p", r"\mathrm{log1p}(#0)", "np.log1p(#0)", expansion=_of(lambda x: log(1 + x)), domain=_above(-1))
sqrt = _row("sqrt", r"\sqrt{#0}", "np.sqrt(#0)", expansion=_of(lambda x: x ** Fraction(1, 2)),
            slope=lambda y: 1 / (2 * y), domain=_above(0, ">="))
tan = _row("tan", r"\tan(#0)", "np.tan(#0)", expansion=_of(lambda x: sin(x) / cos(x)), slope=lambda y: 1 + y**2)
sinh: Function = _row("sinh", r"\sinh(#0)", "np.sinh(#0)",
                      expansion=_of(lambda x: (exp(x) - exp(-x)) / 2), slope=_of(lambda x: cosh(x)))
cosh: Function = _row("cosh", r"\cosh(#0)", "np.cosh(#0)",
                      expansion=_of(lambda x: (exp(x) + exp(-x)) / 2), slope=_of(sinh))
tanh = _row("tanh", r"\tanh(#0)", "np.tanh(#0)",
            expansion=_of(lambda x: 1 - 2 / (1 + exp(2 * x))), slope=lambda y: 1 - y**2)
sigmoid = _row("sigmoid", r"\sigma(#0)", "scipy.special.expit(#0)",
               expansion=_of(lambda x: 1 / (1 + exp(-x))), slope=lambda y: y * (1 - y))
softplus = _row("softplus", r"\mathrm{softplus}(#0)", "np.logaddexp(0, #0)",
                expansion=_of(lambda x: log(1 + exp(x))), slope=_of(sigmoid))
normcdf = _row("normcdf", r"\Phi(#0)", "scipy.special.ndtr(#0)", expansion=_of(lambda x: (1 + erf(x / sqrt(2))) / 2),
               slope=_of(lambda x: exp(-(x**2) / 2) / sqrt(2 * pi())))

# Entry by entry, with kinks. Only the branch of `where` that is taken need be defined.
where = _row("where", r"\mathrm{where}(#0, #1, #2)", "np.where(#0, #1, #2)", arity=3)
sign = _row("sign", r"\mathrm{sign}(#0)", "np.sign(#0)",
            expansion=_of(lambda x: Compare(">", x, ZERO) - Compare("<", x, ZERO)), slope=lambda _: ZERO)
abs_ = _row("abs", r"\lvert #0 \rvert", "np.abs(#0)", expansion=_of(lambda x: Mul((x, sign(x)))), slope=_of(sign))
maximum = _row("maximum", r"\max(#0, #1)", "np.maximum(#0, #1)", arity=2,
               expansion=_of(lambda a, b: where(Compare(">", b, a), b, a)))
minimum = _row("minimum", r"\min(#0, #1)", "np.minimum(#0, #1)", arity=2,
               expansion=_of(lambda a, b: where(Compare("<", b, a), b, a)))
relu = _row("relu", r"\mathrm{relu}(#0)", "np.maximum(#0, 0)",
            expansion=_of(lambda x: maximum(0, x)), slope=_of(lambda x: Compare(">", x, ZERO)))
clip = _row("clip", r"\mathrm{clip}(#0, #1, #2)", "np.clip(#0, #1, #2)", arity=3,
            expansion=_of(lambda x, low, high: minimum(high, maximum(low, x))))

# Reductions, over everything or along an axis. In `numpy`, `#axis` stands for the axis or None.
sum_ = _row("sum", r"\mathrm{sum}(#0)", "np.sum(#0, axis=#axis)", shape=_reduced, takes_axis=True, linear=True)
mean = _row("mean", r"\mathrm{mean}(#0)", "np.mean(#0, axis=#axis)", shape=_reduced, takes_axis=True, linear=True,
            expansion=lambda c: sum_(c.argument, axis=c.axis) / count(c))
norm = _row("norm", r"\lVert #0 \rVert", "np.linalg.norm(#0, axis=#axis)", shape=_reduced, takes_axis=True,
            expansion=lambda c: sqrt(sum_(c.argument**2, axis=c.axis)))
pnorm = _row("pnorm", r"\lVert #0 \rVert_{#1}", "np.linalg.norm(#0, #1, axis=#axis)", arity=2, shape=_reduced,
             takes_axis=True,
             expansion=lambda c: sum_(abs_(c.argument) ** c.arguments[1], axis=c.axis) ** (1 / c.arguments[1]))
logsumexp = _row("logsumexp", r"\mathrm{logsumexp}(#0)", "scipy.special.logsumexp(#0, axis=#axis)", shape=_reduced,
                 takes_axis=True, expansion=lambda c: log(sum_(exp(c.argument), axis=c.axis)))
softmax = _row("softmax", r"\mathrm{softmax}(#0)", "scipy.special.softmax(#0, axis=#axis)", shape=_flat,
               takes_axis=True, expansion=lambda c: exp(c.argument) / kept(sum_(exp(c.argument), axis=c.axis)))
log_softmax = _row("log_softmax", r"\mathrm{logsoftmax}(#0)", "scipy.special.log_softmax(#0, axis=#axis)", shape=_flat,
                   takes_axis=True, expansion=lambda c: c.argument - kept(logsumexp(c.argument, axis=c.axis)))

# Linear algebra
inv = _row("inv", "#0^{-1}", "np.linalg.inv(#0)", shape=_square)
det = _row("det", r"\det(#0)", "np.linalg.det(#0)", shape=_scalar_of_square)
adjugate = _row("adjugate", r"\mathrm{adj}(#0)", "adjugate(#0)", shape=_square)
diag = _row("diag", r"\mathrm{diag}(#0)", "np.diag(#0)", shape=_diagonal, linear=True)
kron = _row("kron", r"#0 \otimes #1", "np.kron(#0, #1)", arity=2, shape=_kronecker, linear=True)
vec = _row("vec", r"\mathrm{vec}(#0)", "np.ravel(#0, order='F')", shape=_stacked, linear=True)
tril = _row("tril", r"\mathrm{tril}(#0)", "np.tril(#0)", shape=_triangle, linear=True)
onehot = _row("onehot", r"\mathrm{onehot}(#0)", "onehot(#0)", shape=_one_hot)
triu = _row("triu", r"\mathrm{triu}(#0)", "np.triu(#0)", shape=_triangle, linear=True,
            expansion=_of(lambda a: tril(a.T).T))
trace = _row("trace", r"\mathrm{tr}(#0)", "np.trace(#0)", shape=_scalar_of_square, linear=True,
             expansion=_of(lambda a: sum_(diag(a))))
dot = _row("dot", r"#0^\top #1", "np.dot(#0, #1)", arity=2, shape=_inner, linear=True,
           expansion=_of(lambda x, y: x.T @ y))
outer = _row("outer", r"#0 #1^\top", "np.outer(#0, #1)", arity=2, shape=_outer, linear=True,
             expansion=_of(lambda x, y: x @ y.T))
solve = _row("solve", "#0^{-1} #1", "np.linalg.solve(#0, #1)", arity=2, shape=_solution,
             expansion=_of(lambda a, b: inv(a) @ b))
logdet = _row("logdet", r"\log \lvert \det(#0) \rvert", "np.linalg.slogdet(#0)[1]", shape=_scalar_of_square,
              expansion=_of(lambda a: log(abs_(det(a)))))
matrix_power = _row("matrix_power", "#0^{#1}", "np.linalg.matrix_power(#0, #1)", arity=2, shape=_square,
                    expansion=_of(_power))
# fmt: on
