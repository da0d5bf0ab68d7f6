"""An evaluator for tests that shares nothing with the product's stages: float64 NumPy, and finite differences."""

import inspect
import itertools
import operator
from functools import reduce

import numpy as np
import scipy.special

from derive.core import expr as e
from derive.core.shapes import is_square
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
    n = len(a)
    minors = [[np.linalg.det(np.delete(np.delete(a, j, 0), i, 1)) for j in range(n)] for i in range(n)]
    return np.array(minors) * (-1.0) ** np.add.outer(range(n), range(n))


def project(symbol, a):
    properties = getattr(symbol, "properties", frozenset())
    if properties & {"symmetric", "spd"}:
        return (a + a.T) / 2
    keep = {"diagonal": lambda a: np.diag(np.diag(a)), "lower": np.tril, "upper": np.triu}
    return next((keep[word](a) for word in keep if word in properties), a)


def sample(symbol, sizes, rng):
    """A random value with the symbol's declared properties."""
    if symbol.classes:
        return rng.integers(symbol.classes.at(sizes), size=symbol.shape[0].at(sizes))
    a = rng.normal(size=[size.at(sizes) for size in symbol.shape]) * 0.7
    if symbol.properties & {"positive", "simplex"}:
        a = np.abs(a) + 0.3
    if "simplex" in symbol.properties:
        a /= a.sum(axis=1 if symbol.shape[1].at(sizes) > 1 or len(symbol.axes) == 2 else 0, keepdims=True)
    if "spd" in symbol.properties:
        a = a @ a.T + np.eye(len(a))
    if "orthogonal" in symbol.properties:
        a = np.linalg.qr(a)[0]
    if is_square(symbol.shape) and symbol.properties & {"lower", "upper", "diagonal"}:
        a += np.diag(np.sign(np.diag(a)))
    return project(symbol, a).reshape([size.at(sizes) for size in symbol.axes])


def random_point(*roots, seed=0, sizes=None):
    """Sizes, all different unless given, and values for everything that the roots need."""
    rng = np.random.default_rng(seed)
    every = list(nodes(*roots, enter=True))
    symbols = [node for node in every if isinstance(node, e.Symbol)]
    used = [size for node in every for size in node.shape]
    used += [node.size for node in every if isinstance(node, e.Dimension | e.Index)]
    used += [node.index.size for node in every if isinstance(node, e.Sum)] + [s.classes for s in symbols if s.classes]
    names = list(dict.fromkeys(name for size in used for name in size.names))
    sizes = {name: (4, 3, 2, 5)[k % 4] for k, name in enumerate(names)} | (sizes or {})
    return sizes, {symbol.name: sample(symbol, sizes, rng) for symbol in symbols}


def evaluate(expr, sizes, values, indices=None):
    """The value as a kernel returns it: a vector or a row has one axis."""
    point = Point(sizes, values, {})
    return point.squeezed(expr, indices or {})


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
            case e.Named(body=body):
                return self(body, {})
            case e.Call():
                return self.call(expr, at)
            case e.Unspecified(_, order, argument):
                return np.sin(self(argument, at) + order * np.pi / 2)
            case e.Entry(base, indices):
                where = tuple(slice(None) if isinstance(i, e.All) else int(self(i, at).item()) for i in indices)
                return self.squeezed(base, at)[where]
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
            return -operands[0] if isinstance(expr, e.Neg) else operands[0].T
        binary = {e.Add: np.add, e.Mul: np.multiply, e.Div: np.divide, e.Pow: np.power, e.MatMul: operator.matmul}
        return reduce(binary[type(expr)], operands)

    def call(self, expr, at):
        """Runs the NumPy spelling of the table, so that it is independent of the expansions."""
        name = expr.function.name
        flat = name in ("diag", "dot", "outer", "norm", "pnorm", "onehot") and expr.argument.axes
        arguments = [self.squeezed(a, at) if flat else self(a, at) for a in expr.arguments]
        if name == "onehot":
            return np.eye(expr.argument.classes.at(self.sizes))[arguments[0].astype(int)]
        if name in ("matrix_power", "pnorm"):
            arguments[1] = int(arguments[1].item()) if name == "matrix_power" else arguments[1].item()
        code = expr.function.numpy.replace("#axis", str(expr.axis)).replace("#", "_")
        return eval(
            code, {"np": np, "scipy": scipy, "adjugate": adjugate} | {f"_{k}": a for k, a in enumerate(arguments)}
        )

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
