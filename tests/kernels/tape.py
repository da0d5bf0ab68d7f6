"""A small reverse mode on scalars, in an arithmetic of any precision. It shares no code with derive.

A problem's lines are run as Python, on NumPy arrays of `Number`s. What is not taken is never reached from the result.
"""

import builtins
from dataclasses import dataclass
from itertools import count
from random import Random

import mpmath
import numpy as np

mp = mpmath.MPContext()
mp.prec = 400
_HUGE = mp.mpf(10) ** 30  # the exponential of more would take too long


@dataclass
class Arithmetic:
    """Each result is off by up to `error` of itself, at random, so that no formula is exact by luck."""

    error: float = 0.0
    smallest: float = 0.0
    largest: float = np.inf
    random: Random | None = None

    def rounded(self, value):
        if not self.error:
            return value
        if abs(value) > self.largest:
            return value * mp.inf
        if abs(value) < self.smallest:
            return mp.zero
        return value + value * (self.error * self.random.uniform(-1, 1))


class Number:
    """A value, and for each operand the function that takes this number's adjoint to that operand's."""

    _order = count()

    def __init__(self, value, arithmetic, *operands):
        self.value, self.arithmetic, self.operands, self.order = value, arithmetic, operands, next(self._order)

    def result(self, value, *operands):
        return Number(self.arithmetic.rounded(value), self.arithmetic, *operands)

    def lifted(self, other):
        return other if isinstance(other, Number) else Number(mp.mpf(float(other)), self.arithmetic)

    def __neg__(self):
        return Number(-self.value, self.arithmetic, (self, lambda g: -g))

    def __pow__(self, times):
        return self if times == 1 else self.result(self.value**times, (self, lambda g: g * times * self ** (times - 1)))


def _operator(name, operation, reflected=True):
    def method(self, other):
        return NotImplemented if isinstance(other, np.ndarray) else operation(self, self.lifted(other))

    setattr(Number, f"__{name}__", method)
    if reflected:
        setattr(Number, f"__r{name}__", lambda self, other: operation(self.lifted(other), self))


def _add(a, b):
    operands = (a, lambda g: g), (b, lambda g: g)
    is_exact = a.value == 0 or b.value == 0
    return Number(a.value + b.value, a.arithmetic, *operands) if is_exact else a.result(a.value + b.value, *operands)


def _divide(a, b):
    quotient = a.result(
        a.value / b.value if b.value else mp.nan, (a, lambda g: g / b), (b, lambda g: -g * quotient / b)
    )
    return quotient


_operator("add", _add)
_operator("sub", lambda a, b: a + -b)
_operator("mul", lambda a, b: a.result(a.value * b.value, (a, lambda g: g * b), (b, lambda g: g * a)))
_operator("truediv", _divide)
_operator("gt", lambda a, b: a.value > b.value, reflected=False)
_operator("ge", lambda a, b: a.value >= b.value, reflected=False)
_operator("lt", lambda a, b: a.value < b.value, reflected=False)
_operator("le", lambda a, b: a.value <= b.value, reflected=False)


def reached(result):
    """The numbers that the result is made of, the latest first."""
    found, todo = {result}, [result]
    while todo:
        new = {operand for operand, _ in todo.pop().operands} - found
        found |= new
        todo += new
    return sorted(found, key=lambda number: -number.order)


def gradients(result, arrays):
    """They are `Number`s too, and so can be differentiated again."""
    adjoints = {result: result.lifted(1)}
    for number in reached(result):
        for operand, pull in number.operands:
            share = pull(adjoints[number])
            share = share.result(share.value, (share, lambda g: g))  # the shares might be added in any order
            adjoints[operand] = adjoints[operand] + share if operand in adjoints else share
    return [np.frompyfunc(lambda x: adjoints.get(x) or result.lifted(0), 1, 1)(array) for array in arrays]


def numbers(array, arithmetic):
    return np.frompyfunc(lambda x: Number(mp.mpf(float(x)), arithmetic), 1, 1)(array)


def _inverse(matrix):
    rows = np.hstack([matrix, np.eye(len(matrix))])
    for k in range(len(rows)):
        pivot = rows[k] / rows[k, k]
        rows = rows - np.outer(rows[:, k], pivot)
        rows[k] = pivot
    return rows[:, len(rows) :]


def functions(arithmetic):
    """The language's functions, as they are defined. A tie at a kink goes to the constant."""
    zero = Number(mp.zero, arithmetic)

    def entrywise(value, pull):
        def one(x):
            x = zero.lifted(x)
            y = x.result(value(x.value), (x, lambda g: pull(g, x, y)))
            return y

        return np.frompyfunc(one, 1, 1)

    def total(terms, axis=None, keepdims=False):
        if isinstance(terms, np.ndarray):
            return np.sum(terms, axis=axis, keepdims=keepdims)
        return builtins.sum(terms, zero)

    def mean(terms, axis=None, keepdims=False):
        return np.mean(terms if isinstance(terms, np.ndarray) else np.array(list(terms)), axis, keepdims=keepdims)

    def where(condition, a, b):
        return np.frompyfunc(lambda c, x, y: zero.lifted(x if c else y), 3, 1)(condition, a, b)

    def softmax(z, axis=None):
        weights = exp(z)
        return weights / total(weights, axis, keepdims=True)

    def absolute(x):
        return where(x > 0, x, where(x < 0, -x, where(x >= 0, 0, x)))

    exp = entrywise(lambda x: mp.zero if x < -_HUGE else mp.inf if x > _HUGE else mp.exp(x), lambda g, x, y: g * y)
    log = entrywise(lambda x: mp.log(x) if x > 0 else mp.nan, lambda g, x, y: g / x)
    sqrt = entrywise(lambda x: mp.sqrt(x) if x >= 0 else mp.nan, lambda g, x, y: g / (2 * y))
    return {
        "exp": exp,
        "log": log,
        "sqrt": sqrt,
        "tanh": entrywise(mp.tanh, lambda g, x, y: g * (1 - y**2)),
        "sigmoid": lambda z: 1 / (1 + exp(-z)),
        "softplus": lambda z: log(1 + exp(z)),
        "abs": absolute,
        "relu": lambda x: where(x <= 0, 0, x),
        "minimum": lambda x, cap: where(x >= cap, cap, x),
        "where": where,
        "sum": total,
        "mean": mean,
        "norm": lambda x, axis=None: sqrt(total(x**2, axis)),
        "softmax": softmax,
        "logsumexp": lambda z, axis=None: log(total(exp(z), axis)),
        "dot": np.dot,
        "inv": _inverse,
        "tril": lambda a: where(np.tri(*a.shape[-2:]), a, 0),
        "eye": np.eye,
    }


def run(lines, known, arithmetic):
    """The value of the last of the lines `name = formula`."""
    scope = functions(arithmetic) | known
    for line in lines:
        name, formula = line.split(" = ", 1)
        value = eval(formula, scope)
        scope[name] = np.array(value) if isinstance(value, list) else value
    return value
