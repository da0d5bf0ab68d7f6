"""Reads a function, runs it for real on seeded arrays, and compares the two."""

import inspect

import numpy as np
import pytest

import derive
from derive.core.expr import Symbol
from tests.reference import evaluate

SIZES = {"b": 2, "m": 5, "n": 4, "k": 3}
DECLARED = """
A, B: matrix(m, n); C: matrix(n, k); S: matrix(n, n); P: spd matrix(n, n); T: tensor(b, m, n); R: tensor(b, n, n)
H: matrix(m, 2 * k); x, z: vector(n); u: vector(m); p: positive vector(n); c: matrix(m, 1); r: matrix(1, n)
s: scalar; y: labels(m, n); words: labels(b, m, n)
assume m >= n, n >= 3
"""


def arrays():
    rng = np.random.default_rng(0)
    b, m, n, k = SIZES.values()
    shapes = {"A": (m, n), "B": (m, n), "C": (n, k), "S": (n, n), "T": (b, m, n), "R": (b, n, n), "H": (m, 2 * k)}
    shapes |= {"x": (n,), "z": (n,), "u": (m,), "c": (m, 1), "r": (1, n)}
    found = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    return found | {
        "P": found["S"] @ found["S"].T + np.eye(n),
        "p": rng.uniform(0.1, 0.9, n),
        "s": 0.7,
        "y": rng.integers(n, size=m),
        "words": rng.integers(n, size=(b, m)),
    }


def converter(library):
    if library == "torch":
        torch = pytest.importorskip("torch")
        torch.set_default_dtype(torch.float64)
        return torch.tensor
    if library == "jax":
        jax = pytest.importorskip("jax")
        jax.config.update("jax_enable_x64", True)
        return jax.numpy.array
    return np.array


def compare(source, library):
    """`source` defines f, whose parameters are among the declared names. Its shape must be the same too."""
    convert = converter(library)
    namespace = {}
    exec(source, namespace)
    names = list(inspect.signature(namespace["f"]).parameters)
    given = {name: x if name == "s" else convert(x) for name, x in arrays().items()}
    want = np.asarray(namespace["f"](*(given[name] for name in names)), float)

    shape_of = "def shape_of(result):\n    return sum(size * 10**place for place, size in enumerate(np.shape(result)))"
    text = f"{source}\n{shape_of}\n{DECLARED}\nresult = f({', '.join(names)})\ncode = shape_of(result)"
    stated = derive.parse(text).stated
    values = {symbol.name: np.reshape(arrays()[symbol.name], _dims(symbol)) for symbol in stated.symbols}
    got = {named.name: evaluate(named, SIZES, values) for named in stated.definitions[-2:]}
    assert got["code"] == sum(size * 10**place for place, size in enumerate(want.shape))
    np.testing.assert_allclose(np.reshape(got["result"], want.shape), want, atol=1e-10)


def _dims(symbol: Symbol):
    return [size.at(SIZES) for size in symbol.axes]
