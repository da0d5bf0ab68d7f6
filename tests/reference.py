"""An evaluator for tests that shares nothing with the product's stages: float64 NumPy, and finite differences."""

import inspect
import itertools
import operator
from functools import reduce

import numpy as np
import scipy.linalg
import scipy.special

from derive.core import expr as e
from derive.core.op import Call
from derive.core.shapes import is_square, is_tensor, is_vector, to_numpy
from derive.core.walk import nodes

RELATIONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


def adjugate(a):
    n = a.shape[-1]
    minors = [[np.linalg.det(np.delete(np.delete(a, j, -2), i, -1)) for j in range(n)] for i in range(n)]
    return np.moveaxis(np.array(minors), (0, 1), (-2, -1)) * (-1.0) ** np.add.outer(range(n), range(n))


def signed(columns):
    """With the first entry of each column positive."""
    return columns * np.where(columns[..., :1, :] < 0, -1, 1)


def symmetric(a):
    return (a + a.mT) / 2


def svd(a):
    _, s, vt = np.linalg.svd(a, full_matrices=False)
    v = signed(vt.mT)
    return a @ v / s[..., None, :], s, v.mT


def qr(a):
    q, r = np.linalg.qr(a)
    signs = np.sign(np.linalg.diagonal(r))
    return q * signs[..., None, :], r * signs[..., None]


def inverse_gaps(x):
    x = x.mT if x.shape[-1] == 1 else x
    gaps = x[..., None, :] - x[..., :, None]
    return np.where(np.eye(x.shape[-1]), 0, 1 / gaps)


def frechet(name, a, direction, *exponent):
    """By a step along the imaginary axis, where that loses no digits, and else by a difference."""
    if name in ("expm", "any_power"):
        return FUNCTIONS[name](a + 1e-30j * direction, *exponent).imag * 1e30
    ahead, behind, far_ahead, far_behind = (FUNCTIONS[name](a + t * direction) for t in (1e-3, -1e-3, 2e-3, -2e-3))
    return (8 * (ahead - behind) - (far_ahead - far_behind)) / 12e-3


def along_lines(function):
    """From a function of a vector that gives a vector."""
    return lambda x, axis: (
        function(x.ravel()) if axis is None else np.apply_along_axis(function, np.ravel(axis).item(), x)
    )


def hardmax(x, axis):
    largest = x == x.max(axis=axis, keepdims=True)
    return largest / largest.sum(axis=axis, keepdims=True)


def each_matrix(function):
    return np.vectorize(function, signature="(n,n)->(n,n)")


# Each takes its arguments in their whole shapes, in which a vector is a column.
FUNCTIONS = {
    **{name: getattr(np, name) for name in ["exp", "log", "log1p", "sqrt", "sign", "abs"]},
    **{name: getattr(np, name) for name in ["sin", "cos", "tan", "arctan", "sinh", "cosh", "tanh"]},
    **{name: getattr(np, name) for name in ["where", "maximum", "minimum", "clip", "kron", "outer"]},
    **{name: getattr(np.linalg, name) for name in ["inv", "det", "solve", "trace", "diagonal"]},
    **{name: getattr(scipy.special, name) for name in ["erf", "gamma", "gammaln", "digamma"]},
    **{name: getattr(np, name) for name in ["arcsin", "arccos", "arcsinh", "arccosh", "arctanh", "expm1", "logaddexp"]},
    **{name: getattr(scipy.special, name) for name in ["erfc", "logit", "xlogy"]},
    "pi": lambda: np.pi,
    "inf": lambda: np.inf,
    "gelu": lambda x: x * scipy.special.ndtr(x),
    "silu": lambda x: x * scipy.special.expit(x),
    "leaky_relu": lambda x, leak: np.where(x > 0, x, leak * x),
    "convolve": lambda x, w: np.convolve(x.ravel(), w.ravel(), "full"),
    "correlate": lambda x, w: np.correlate(x.ravel(), w.ravel(), "valid"),
    "cross": lambda *vectors: np.cross(*(x.mT if x.shape[-1] == 1 else x for x in vectors)),
    "inverse_gaps": inverse_gaps,
    "cholesky": lambda a: np.linalg.cholesky(symmetric(a)),
    "eigvalsh": lambda a: np.linalg.eigvalsh(symmetric(a)),
    "eigenvectors": lambda a: signed(np.linalg.eigh(symmetric(a))[1]),
    "left_singular": lambda a: svd(a)[0],
    "svdvals": np.linalg.svdvals,
    "right_singular": lambda a: svd(a)[2],
    "qr_q": lambda a: qr(a)[0],
    "qr_r": lambda a: qr(a)[1],
    "pinv": np.linalg.pinv,
    **{name: each_matrix(getattr(scipy.linalg, name)) for name in ("expm", "logm", "sqrtm")},
    "any_power": lambda a, k: np.linalg.matrix_power(a, int(k.item())),
    "sigmoid": scipy.special.expit,
    "normcdf": scipy.special.ndtr,
    "softplus": lambda x: np.logaddexp(0, x),
    "relu": lambda x: np.maximum(x, 0),
    "polygamma": lambda x, k: scipy.special.polygamma(int(k.item()), x),
    "adjugate": adjugate,
    "diag": np.diagflat,
    "dot": np.vdot,
    "vec": lambda a: a.ravel(order="F"),
    "logdet": lambda a: np.linalg.slogdet(a)[1],
    "matrix_power": lambda a, k: np.linalg.matrix_power(a, int(k.item())),
}
ALONG_AXES = {
    "sum": np.sum,
    **{name: getattr(np, name) for name in ("mean", "max", "min", "prod")},
    "hardmax": hardmax,
    "cumsum": along_lines(np.cumsum),
    "prod_others": along_lines(lambda x: np.array([np.delete(x, k).prod() for k in range(len(x))])),
    "norm": np.linalg.vector_norm,
    "pnorm": lambda x, p, axis: np.linalg.vector_norm(x, ord=p.item(), axis=axis),
    **{name: getattr(scipy.special, name) for name in ("logsumexp", "softmax", "log_softmax")},
}


def declared(symbol):
    return set(symbol.structure.words) if isinstance(symbol, e.Symbol) else set()


def project(symbol, a):
    words = declared(symbol)
    if words & {"symmetric", "spd"}:
        return (a + a.mT) / 2
    keep = {"diagonal": lambda a: np.triu(np.tril(a)), "lower": np.tril, "upper": np.triu}
    return next((keep[word](a) for word in keep if word in words), a)


def sample(symbol, sizes, rng):
    """A random value with the symbol's declared properties."""
    words, shape = declared(symbol), [size.at(sizes) for size in to_numpy(symbol.shape)]
    if symbol.classes:
        return rng.integers(symbol.classes.at(sizes), size=shape or 1)
    a = rng.normal(size=[size.at(sizes) for size in symbol.shape]) * 0.7
    if words & {"binary", "bipolar"}:
        a = np.where(a > 0, 1.0, 0.0 if "binary" in words else -1.0)
    if words & {"positive", "simplex"}:
        a = np.abs(a) + 0.3
    if "simplex" in words:
        a /= a.sum(axis=0 if is_vector(symbol.shape) else -1, keepdims=True)
    if "spd" in words:
        a = a @ a.mT + np.eye(a.shape[-1])
    if "orthogonal" in words:
        a = np.linalg.qr(a)[0]
    if is_square(symbol.shape) and words & {"lower", "upper", "diagonal"}:
        a += np.sign(a) * np.eye(a.shape[-1])
    return project(symbol, a).reshape(shape if is_tensor(symbol.shape) else [size.at(sizes) for size in symbol.axes])


def random_point(*roots, seed=0, sizes=None):
    """Sizes, all different unless given, and values for everything that the roots need."""
    rng = np.random.default_rng(seed)
    every = list(nodes(*roots, enter=True))
    symbols = [node for node in every if isinstance(node, e.Symbol)]
    used = [size for node in every for size in node.shape]
    used += [node.size for node in every if isinstance(node, e.Dimension | e.Index)]
    used += [node.index.size for node in every if isinstance(node, e.Sum)] + [s.classes for s in symbols if s.classes]
    names = list(dict.fromkeys(name for size in used for name in size.names))
    choices = (
        dict(zip(names, itertools.cycle(order))) | (sizes or {}) for order in itertools.permutations((4, 3, 2, 5))
    )
    sizes = next((choice for choice in choices if all(size.at(choice) > 0 for size in used)), sizes)
    return sizes, {symbol.name: sample(symbol, sizes, rng) for symbol in symbols}


def evaluate(expr, sizes, values, indices=None):
    """The value as a kernel returns it: a vector or a row has one axis."""
    point = Point(sizes, values, {})
    return point(expr, indices or {}) if is_tensor(expr.shape) else point.squeezed(expr, indices or {})


def called(kernel, known):
    """The kernel's value, given those of the known sizes and values that it asks for."""
    return kernel(**{name: known[name] for name in inspect.signature(kernel).parameters})


class Point:
    def __init__(self, sizes, values, shifts):
        self.sizes, self.values, self.shifts, self.known = sizes, values, shifts, {}

    def dims(self, sizes):
        return [size.at(self.sizes) for size in sizes]

    def squeezed(self, expr, at):
        return self(expr, at).reshape(self.dims(expr.axes))

    def __call__(self, expr, at):
        key = (expr, *(at[index.name] for index in expr.free))
        if key not in self.known:
            with np.errstate(all="ignore"):
                value = np.asarray(self.compute(expr, at), float).reshape(self.dims(expr.shape))
            self.known[key] = value + self.shifts.get(expr, 0)
        return self.known[key]

    def compute(self, expr, at):
        match expr:
            case e.Number(value):
                return float(value)
            case e.Dimension(size):
                return size.at(self.sizes)
            case e.Constant(kind, shape):
                return np.eye(*self.dims(shape)) if kind == "eye" else np.full(self.dims(shape), kind == "ones")
            case e.Symbol(name):
                return self.values[name]
            case e.Index(name):
                return at[name]
            case e.Aligned(operand):
                return self(operand, at)
            case e.Named(body=body):
                return self(body, {})
            case Call():
                return self.call(expr, at)
            case e.Unspecified(_, order, argument):
                return np.sin(self(argument, at) + order * np.pi / 2)
            case e.Entry(base, indices):
                where = tuple(slice(None) if isinstance(i, e.All) else int(self(i, at).item()) for i in indices)
                array = self.squeezed(base, at)
                if all(isinstance(k, slice) or 0 <= k < length for k, length in zip(where, array.shape, strict=True)):
                    return array[where]
                return np.full(self.dims(expr.shape), np.nan)
            case e.Sum(index, body, condition):
                points = [at | {index.name: k} for k in range(index.size.at(self.sizes))]
                terms = [self(body, p) for p in points if condition is None or self(condition, p).item()]
                return sum(terms, np.zeros(self.dims(expr.shape)))
            case e.Build(indices, body):
                ranges = itertools.product(*map(range, self.dims(i.size for i in indices)))
                return [self(body, at | dict(zip((i.name for i in indices), ks, strict=True))) for ks in ranges]
            case e.Subs(body, symbol, value):
                shifts = {node: shift for node, shift in self.shifts.items() if node is not symbol}
                return Point(self.sizes, self.values | {symbol.name: self(value, at)}, shifts)(body, at)
            case e.Derivative():
                return self.derivative(expr, at)
        operands = [self(child, at) for child in expr.children]
        if isinstance(expr, e.Compare | e.Delta):
            return RELATIONS[getattr(expr, "relation", "==")](*operands)
        if isinstance(expr, e.Neg | e.Transpose):
            return -operands[0] if isinstance(expr, e.Neg) else operands[0].mT
        binary = {e.Add: np.add, e.Mul: np.multiply, e.Div: np.divide, e.Pow: np.power, e.MatMul: operator.matmul}
        return reduce(binary[type(expr)], operands)

    def call(self, expr, at):
        name, detail = expr.op.name, expr.detail
        arguments = [self(argument, at) for argument in expr.arguments]
        match name:
            case "onehot":
                return np.eye(expr.argument.classes.at(self.sizes))[arguments[0].astype(int)]
            case "tril" | "triu":
                return getattr(np, name)(arguments[0], detail or 0)
            case "var" | "std":
                return getattr(np, name)(arguments[0], axis=expr.axis, ddof=detail or 0)
            case "arange":
                return np.arange(detail.at(self.sizes))
            case "stop_gradient":
                return Point(self.sizes, self.values, {})(expr.argument, at)
            case "frechet":
                return frechet(detail.name, *arguments)
            case "frechet_jacobian":
                units = np.eye(arguments[0].size).reshape(-1, *arguments[0].shape)
                return np.stack([frechet(detail.name, arguments[0], unit, *arguments[1:]) for unit in units], axis=-1)
            case "scan":
                return self.sequence(*detail, arguments)
            case "take":
                return np.take(arguments[0], self.squeezed(expr.arguments[1], at).astype(int), axis=detail)
            case "einsum":
                return np.einsum(str(detail), *(self.squeezed(argument, at) for argument in expr.arguments))
            case "transpose":
                return arguments[0].transpose(detail)
            case "reshape":
                return arguments[0]
            case "slice":
                places = [
                    start.at(self.sizes) + step * np.arange(length.at(self.sizes)) for start, length, step in detail
                ]
                return arguments[0][np.ix_(*places)]
            case "concatenate":
                return np.concatenate([np.array(a, ndmin=len(expr.shape)) for a in arguments], axis=detail)
        return ALONG_AXES[name](*arguments, axis=expr.axis) if name in ALONG_AXES else FUNCTIONS[name](*arguments)

    def sequence(self, loop, which, arguments):
        symbols = (*loop.states, *loop.scanned, *loop.constants)
        given = {symbol.name: value for symbol, value in zip(symbols, arguments, strict=True)}
        count, result = loop.time.size.at(self.sizes), [arguments[which]]
        for t in reversed(range(count)) if loop.is_backward else range(count):
            step = Point(self.sizes, given | {x.name: given[x.name].reshape(count, -1)[t] for x in loop.scanned}, {})
            given |= {x.name: step(formula, {}) for x, formula in zip(loop.states, loop.steps, strict=True)}
            result.append(given[loop.states[which].name])
        return result[::-1] if loop.is_backward else result

    def along(self, expr, direction, at, step=2e-3):
        x = expr.variable
        direction = project(x, direction)

        def moved(t):
            return Point(self.sizes, self.values, self.shifts | {x: self.shifts.get(x, 0) + t * direction})(expr.of, at)

        return (8 * (moved(step) - moved(-step)) - (moved(2 * step) - moved(-2 * step))) / (12 * step)

    def derivative(self, expr, at):
        if expr.kind == "jvp":
            return self.along(expr, self(expr.along, at), at)
        x = expr.variable
        units = np.eye(np.prod(self.dims(x.shape))).reshape(-1, *self.dims(x.shape))
        if isinstance(expr.by, e.Entry):
            where = [int(self(index, at).item()) for index in expr.by.indices]
            return self.along(expr, units[np.ravel_multi_index(where, self.dims(x.axes))], at)
        full = np.stack([self.along(expr, unit, at).ravel() for unit in units], axis=-1)
        return self(expr.along, at).ravel() @ full if expr.kind == "vjp" else full
