# Written by derive from its catalog, which replaces this file only while it is unedited (digest abd225f9a20e7096).
"""Batch normalisation

Symbols:
    X, G: matrix(N, d); gamma, beta: vector(d); epsilon: positive scalar

Formulas:
    mu = mean(X, axis=0)
    D = X - mu
    sigma = sqrt(mean(D**2, axis=0) + epsilon)
    X_hat = D / sigma
    Y = gamma * X_hat + beta
    L = sum(G * Y)
    g_gamma = sum(G * X_hat, axis=0)
    g_beta = sum(G, axis=0)
    Delta_D = gamma * (G - X_hat * g_gamma / N) / sigma
    g_X = Delta_D - mean(Delta_D, axis=0)
"""

from __future__ import annotations

import math
import mmap
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
import scipy.linalg
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray


def _loops_L(team, d, N, G, gamma, X, epsilon, beta, L) -> None:
    t3 = _buffer(d)
    t4 = _buffer(d)
    t5 = _buffer(d)
    for part in _parts(team, N, 3 * d, (1 + d, 4096, 16), [t3]):
        for block in part.blocks():
            for i in _lanes(d):
                total = _Sum()
                for j in _each(block):
                    total.take(X[j, i])
                t3[i] += total.value
    for part in _parts(team, N, 11 * d, (1 + d, 4096, 16), [t4]):
        for block in part.blocks():
            for i in _lanes(d):
                total = _Sum()
                for j in _each(block):
                    total.take((X[j, i] - 1.0 / _real(N) * t3[i]) * (X[j, i] - 1.0 / _real(N) * t3[i]))
                t4[i] += total.value
    for part in _parts(team, d, 22, (3, 4096, 16), []):
        for block in part.blocks():
            for i in _lanes(block):
                t5[i] = 1.0 / _real(_vsqrt(_real(1.0 / _real(N) * t4[i] + epsilon[()])))
    for part in _parts(team, N, 14 * d, (1 + 2 * d, 4096, 16), [L]):
        for block in part.blocks():
            total = _Sum()
            for i in _each(block):
                for j in _lanes(d):
                    total.take(G[i, j] * (gamma[j] * ((X[i, j] - 1.0 / _real(N) * t3[j]) * t5[j]) + beta[j]))
            L[()] += total.value


def _loops_g_gamma(team, d, N, G, X, epsilon, g_gamma) -> None:
    t3 = _buffer(d)
    t4 = _buffer(d)
    t5 = _buffer(d)
    for part in _parts(team, N, 3 * d, (1 + d, 4096, 16), [t3]):
        for block in part.blocks():
            for i in _lanes(d):
                total = _Sum()
                for j in _each(block):
                    total.take(X[j, i])
                t3[i] += total.value
    for part in _parts(team, N, 11 * d, (1 + d, 4096, 16), [t4]):
        for block in part.blocks():
            for i in _lanes(d):
                total = _Sum()
                for j in _each(block):
                    total.take((X[j, i] - 1.0 / _real(N) * t3[i]) * (X[j, i] - 1.0 / _real(N) * t3[i]))
                t4[i] += total.value
    for part in _parts(team, d, 22, (3, 4096, 16), []):
        for block in part.blocks():
            for i in _lanes(block):
                t5[i] = 1.0 / _real(_vsqrt(_real(1.0 / _real(N) * t4[i] + epsilon[()])))
    for part in _parts(team, N, 10 * d, (1 + 2 * d, 4096, 16), [g_gamma]):
        for block in part.blocks():
            for i in _lanes(d):
                total = _Sum()
                for j in _each(block):
                    total.take(G[j, i] * ((X[j, i] - 1.0 / _real(N) * t3[i]) * t5[i]))
                g_gamma[i] += total.value


def _loops_g_beta(team, d, N, G, g_beta) -> None:
    for part in _parts(team, N, 3 * d, (1 + d, 4096, 16), [g_beta]):
        for block in part.blocks():
            for i in _lanes(d):
                total = _Sum()
                for j in _each(block):
                    total.take(G[j, i])
                g_beta[i] += total.value


def _loops_g_X(team, d, N, gamma, X, epsilon, G, g_X) -> None:
    t3 = _buffer(d)
    t4 = _buffer(d)
    t5 = _buffer(d)
    g_gamma = _buffer(d)
    t6 = _buffer(d)
    Delta_D = _buffer(N, d)
    t7 = _buffer(d)
    t8 = _buffer(d)
    for part in _parts(team, N, 3 * d, (1 + d, 4096, 16), [t3]):
        for block in part.blocks():
            for i in _lanes(d):
                total = _Sum()
                for j in _each(block):
                    total.take(X[j, i])
                t3[i] += total.value
    for part in _parts(team, N, 11 * d, (1 + d, 4096, 16), [t4]):
        for block in part.blocks():
            for i in _lanes(d):
                total = _Sum()
                for j in _each(block):
                    total.take((X[j, i] - 1.0 / _real(N) * t3[i]) * (X[j, i] - 1.0 / _real(N) * t3[i]))
                t4[i] += total.value
    for part in _parts(team, d, 22, (3, 4096, 16), []):
        for block in part.blocks():
            for i in _lanes(block):
                t5[i] = 1.0 / _real(_vsqrt(_real(1.0 / _real(N) * t4[i] + epsilon[()])))
    for part in _parts(team, N, 10 * d, (1 + 2 * d, 4096, 16), [g_gamma]):
        for block in part.blocks():
            for i in _lanes(d):
                total = _Sum()
                for j in _each(block):
                    total.take(G[j, i] * ((X[j, i] - 1.0 / _real(N) * t3[i]) * t5[i]))
                g_gamma[i] += total.value
    for part in _parts(team, d, 5, (3, 4096, 16), []):
        for block in part.blocks():
            for i in _lanes(block):
                t6[i] = -1.0 * (1.0 / _real(N)) * g_gamma[i]
    for part in _parts(team, N, 19 * d, (1 + 3 * d, 4096, 16), [t7]):
        for block in part.blocks():
            for i in _each(block):
                for j in _lanes(d):
                    Delta_D[i, j] = gamma[j] * t5[j] * (G[i, j] + t6[j] * ((X[i, j] - 1.0 / _real(N) * t3[j]) * t5[j]))
            for i in _lanes(d):
                total = _Sum()
                for j in _each(block):
                    total.take(Delta_D[j, i])
                t7[i] += total.value
    for part in _parts(team, d, 5, (3, 4096, 16), []):
        for block in part.blocks():
            for i in _lanes(block):
                t8[i] = -1.0 * (1.0 / _real(N)) * t7[i]
    for part in _parts(team, N, 5 * d, (1 + 2 * d, 4096, 16), []):
        for block in part.blocks():
            for i in _each(block):
                for j in _lanes(d):
                    g_X[i, j] = Delta_D[i, j] + t8[j]


def L(X: ArrayLike, G: ArrayLike, gamma: ArrayLike, beta: ArrayLike, epsilon: Scalar) -> Scalar:
    """L = sum(G * Y), a scalar, from X, G: matrix(N, d); gamma, beta: vector(d); epsilon: positive scalar."""
    form = type(X) is type(G) is type(gamma) is type(beta) is np.ndarray and (
        'X G gamma beta epsilon', X.shape, X.dtype, G.shape, G.dtype, gamma.shape, gamma.dtype,
        beta.shape, beta.dtype, type(epsilon),
    )
    if form not in _PASSED or _PASSED[form].is_broken(X, G, gamma, beta, epsilon):
        X, G, gamma, beta, epsilon = _noted(form, {}, X=X, G=G, gamma=gamma, beta=beta, epsilon=epsilon)
    else:
        epsilon = _PASSED[form].dtype(epsilon)
    G = _dense(G)
    N = X.shape[0]
    d = X.shape[1]
    dtype = X.dtype.type
    over_rows = _over_rows
    if type(G) is np.ndarray and type(gamma) is np.ndarray and type(X) is np.ndarray and type(beta) is np.ndarray and over_rows is _over_rows:
        L = np.empty((), dtype)
        _COMPILED[_loops_L](_TEAM.ready_for(28 * N * d + 22 * d), d, N, G, gamma, X, epsilon, beta, L)
        L = L[()]
        return L
    def rows(X: Array) -> tuple[Any, ...]:
        mu = X.sum(axis=0) / N
        t1 = -mu
        return (t1,)

    (t1,) = over_rows(rows, X, sparse=1)

    def rows(X: Array) -> tuple[Any, ...]:
        D = X + t1
        t2 = np.einsum("ij,ij->j", D, D) / N
        return (t2,)

    (t2,) = over_rows(rows, X, width=d)
    sigma = np.sqrt(t2 + epsilon)

    def rows(X: Array, G: Array) -> tuple[Any, ...]:
        D = X + t1
        X_hat = D / sigma
        Y = gamma * X_hat + beta
        L = np.vdot(G, Y)
        return (L,)

    (L,) = over_rows(rows, X, G, width=3 * d)
    return L


def g_gamma(X: ArrayLike, G: ArrayLike, epsilon: Scalar) -> Array:
    """g_gamma = sum(G * X_hat, axis=0), an array of shape (d,), from X, G: matrix(N, d); epsilon: positive scalar."""
    form = type(X) is type(G) is np.ndarray and ('X G epsilon', X.shape, X.dtype, G.shape, G.dtype, type(epsilon))
    if form not in _PASSED or _PASSED[form].is_broken(X, G, epsilon):
        X, G, epsilon = _noted(form, {}, X=X, G=G, epsilon=epsilon)
    else:
        epsilon = _PASSED[form].dtype(epsilon)
    G = _dense(G)
    N = X.shape[0]
    d = X.shape[1]
    dtype = X.dtype.type
    over_rows = _over_rows
    if type(G) is np.ndarray and type(X) is np.ndarray and over_rows is _over_rows:
        g_gamma = np.empty(d, dtype)
        _COMPILED[_loops_g_gamma](_TEAM.ready_for(24 * N * d + 22 * d), d, N, G, X, epsilon, g_gamma)
        return g_gamma
    def rows(X: Array) -> tuple[Any, ...]:
        mu = X.sum(axis=0) / N
        t1 = -mu
        return (t1,)

    (t1,) = over_rows(rows, X, sparse=1)

    def rows(X: Array) -> tuple[Any, ...]:
        D = X + t1
        t2 = np.einsum("ij,ij->j", D, D) / N
        return (t2,)

    (t2,) = over_rows(rows, X, width=d)
    sigma = np.sqrt(t2 + epsilon)

    def rows(X: Array, G: Array) -> tuple[Any, ...]:
        D = X + t1
        X_hat = D / sigma
        g_gamma = np.einsum("ij,ij->j", G, X_hat)
        return (g_gamma,)

    (g_gamma,) = over_rows(rows, X, G, width=2 * d)
    return g_gamma


def g_beta(G: ArrayLike) -> Array:
    """g_beta = sum(G, axis=0), an array of shape (d,), from G: matrix(N, d)."""
    form = type(G) is np.ndarray and ('G', G.shape, G.dtype)
    if form not in _PASSED:
        [G] = _noted(form, {}, G=G)
    N = G.shape[0]
    d = G.shape[1]
    dtype = G.dtype.type
    over_rows = _over_rows
    if type(G) is np.ndarray and over_rows is _over_rows:
        g_beta = np.empty(d, dtype)
        _COMPILED[_loops_g_beta](_TEAM.ready_for(3 * N * d), d, N, G, g_beta)
        return g_beta
    def rows(G: Array) -> tuple[Any, ...]:
        g_beta = G.sum(axis=0)
        return (g_beta,)

    (g_beta,) = over_rows(rows, G, sparse=1)
    return g_beta


def g_X(X: ArrayLike, G: ArrayLike, gamma: ArrayLike, epsilon: Scalar) -> Array:
    """g_X = Delta_D - mean(Delta_D, axis=0)

    Returns an array of shape (N, d), from
        X, G: matrix(N, d); gamma: vector(d); epsilon: positive scalar
    """
    form = type(X) is type(G) is type(gamma) is np.ndarray and (
        'X G gamma epsilon', X.shape, X.dtype, G.shape, G.dtype, gamma.shape, gamma.dtype, type(epsilon),
    )
    if form not in _PASSED or _PASSED[form].is_broken(X, G, gamma, epsilon):
        X, G, gamma, epsilon = _noted(form, {}, X=X, G=G, gamma=gamma, epsilon=epsilon)
    else:
        epsilon = _PASSED[form].dtype(epsilon)
    X = _dense(X)
    X = _loaded(X)
    G = _dense(G)
    G = _loaded(G)
    N = X.shape[0]
    d = X.shape[1]
    dtype = X.dtype.type
    if type(gamma) is np.ndarray and type(X) is np.ndarray and type(G) is np.ndarray:
        g_X = np.empty((N, d), dtype)
        _COMPILED[_loops_g_X](_TEAM.ready_for(48 * N * d + 32 * d), d, N, gamma, X, epsilon, G, g_X)
        return g_X
    mu = X.sum(axis=0) / N
    t1 = -mu
    D = X + t1
    t2 = np.einsum("ij,ij->j", D, D) / N
    sigma = np.sqrt(t2 + epsilon)
    X_hat = D / sigma
    g_gamma = np.einsum("ij,ij->j", G, X_hat)
    Delta_D = gamma / sigma * (G + -1 / N * g_gamma * X_hat)
    return Delta_D - Delta_D.sum(axis=0) / N


# Support
Array: TypeAlias = NDArray[Any]
Scalar: TypeAlias = float | np.floating[Any]
_SYMBOLS = {"X": "N d", "G": "N d", "gamma": "d", "beta": "d", "epsilon": ""}
_SPARSE = ["X", "G"]
_LAZY = ["X", "G"]


def _checked(known: dict[str, Any] | None = None, /, **given: Any) -> list[Any]:
    """The arguments as arrays of one precision, in their declared shapes. `known` gains that dtype and the sizes."""
    known = {} if known is None else known
    arrays = {name: _shaped(name, _array(name, value), known) for name, value in given.items()}
    typed = [array for name, array in arrays.items() if array.ndim and not isinstance(given[name], list | tuple)]
    widest = max((array.dtype.itemsize for array in typed if array.dtype.kind == "f"), default=8)
    known.setdefault("dtype", np.float32 if widest <= 4 else np.float64)
    return [_cast(name, array, known) for name, array in arrays.items()]


def _array(name: str, value: Any) -> Any:
    """A NumPy array, or a sparse or Dask one where the formulas can use it as it is."""
    if hasattr(value, "rechunk") and np.ma.isMaskedArray(value._meta):
        raise TypeError(f"{name} cannot be a masked Dask array: fill it, or leave those rows out")
    try:
        if hasattr(value, "rechunk") and name in _LAZY:
            array = value.compute_chunk_sizes() if np.isnan(value.size) else value
        elif hasattr(value, "toarray"):
            array = sys.modules["scipy.sparse"].csr_array(value) if name in _SPARSE else value.toarray()
        else:
            array = np.asarray(value.astype(float).filled(np.nan) if np.ma.is_masked(value) else value)
        if array.dtype.kind in "biufO" and value is not None:
            return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError):
        pass
    raise TypeError(f"{name} must be an array of real numbers, not {value!r:.60}")


def _shaped(name: str, array: Any, known: dict[str, Any]) -> Any:
    """The array with its declared sizes, which become known. A column or a row serves as a vector."""
    sizes, shape, before = _SYMBOLS[name].split(), array.shape, dict(known)
    if (len(sizes) == 1 and array.ndim == 2 and 1 in shape) or (not sizes and array.size == 1):
        array = array.reshape((-1,) * len(sizes))
    fits = array.ndim == len(sizes)
    for size, length in sorted(zip(sizes, array.shape, strict=False), key=lambda pair: not pair[0].isidentifier()):
        fits = fits and (known.get(size) or _size(size, known)) in (length, None)
        known[size] = length
    if not fits:
        raise ValueError(f"{name} must be {_described(sizes, before)}, but has shape {shape}")
    if 0 in shape:
        raise ValueError(f"{name} must not be empty, but has shape {shape}")
    try:
        _solve_sizes(known)
    except ValueError as misfit:
        raise ValueError(f"{name} is {_described(sizes, {})} and has shape {shape}: {misfit}") from None
    return array


def _cast(name: str, array: Any, known: dict[str, Any]) -> Any:
    """The array in the known precision, once it is seen to have its declared properties."""
    if name in _CLASSES:
        is_whole = array.min() >= 0 and (array.dtype.kind != "f" or (array == array // 1).all())
        known[f"largest {name}"] = array.max() if is_whole else math.inf
    for labels, classes in _CLASSES.items():  # their number may be known only from a later argument
        count = _size(classes, known)
        if not known.get(f"largest {labels}", 0) < (count or math.inf):
            raise ValueError(f"{labels} must hold whole numbers from 0 {f'to {count - 1}' if count else 'up'}")
    if array.dtype != np.float32:  # which keeps its wider tolerances
        array = array.astype(np.intp if name in _CLASSES else known["dtype"], copy=False)
    for check in _PROPERTIES.get(name, ()):
        if expected := check(array):
            raise ValueError(f"{name} must {expected}")
    dtype = np.intp if name in _CLASSES else known["dtype"]
    return array.astype(dtype, copy=False) if array.ndim else dtype(array)


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def _loaded(array: Any) -> Any:
    return array.compute() if hasattr(array, "dask") else array


def _size(size: str, known: dict[str, Any]) -> int | None:
    """Its value, if that of each name in it is known."""
    total = 0
    for coefficient, names in _monomials(size):
        if any(known.get(name) is None for name in names):
            return None
        total += coefficient * math.prod(known[name] for name in names)
    return total


def _positive(a: Any) -> str | None:
    """On a few entries, `min` takes several times as long."""
    least = a if not a.ndim else a.item(a.argmin()) if type(a) is np.ndarray and a.size < 1000 else a.min()
    return None if least > 0 else "be positive"


_PROPERTIES = {"epsilon": [_positive]}
_CLASSES = {}


@cache
def _monomials(size: str) -> list[tuple[int, list[str]]]:
    """The coefficient and the names of each term."""
    found = []
    for sign, term in re.findall(r"(-?)([^+-]+)", size):
        factors = term.split("*")
        coefficient = math.prod(int(factor) for factor in factors if factor.isdigit())
        found.append((-coefficient if sign else coefficient, [factor for factor in factors if not factor.isdigit()]))
    return found


def _spaced(size: str) -> str:
    return re.sub(r"(?<=.)([+-])", r" \1 ", size)


def _solve_sizes(known: dict[str, Any]) -> None:
    """Finds each name that is the one unknown in a length, and refuses sizes that do not fit."""
    for size, length in list(known.items()):
        if size.isidentifier() or " " in size:
            continue
        monomials = _monomials(size)
        unknown = {name for _, names in monomials for name in names if known.get(name) is None}
        given = {name: known[name] for _, names in monomials for name in names if name not in unknown}
        values = " and ".join(f"{name} = {value}" for name, value in given.items())
        if not unknown:
            value: Any = _size(size, given)
            if value < 1 or length not in (value, None):
                raise ValueError(f"{_spaced(size)} must be {length or 'at least 1'}, but {values or 'is not'}")
        elif length and len(unknown) == 1:
            [name] = unknown
            at_zero, at_one = (_size(size, given | {name: k}) or 0 for k in (0, 1))
            if at_zero == at_one or any(names.count(name) > 1 for _, names in monomials):
                continue
            known[name], remainder = divmod(length - at_zero, at_one - at_zero)
            if remainder or known[name] < 1:
                where = f", with {values}" if values else ""
                raise ValueError(f"{_spaced(size)} must be {length}, but no whole {name} from 1 gives that{where}")
            _solve_sizes(known)  # the new name may reveal others


def _described(sizes: list[str], known: dict[str, Any]) -> str:
    """Such as "a matrix(N = 4, d)"."""
    values = {size: known.get(size) or _size(size, known) for size in sizes if not size.isdigit()}
    words = [_spaced(size) if values.get(size) is None else f"{_spaced(size)} = {values[size]}" for size in sizes]
    kind = {1: "vector", 2: "matrix"}.get(len(sizes), "tensor")
    return f"a {kind}({', '.join(words)})" if sizes else "a scalar"


_MOST_FORMS = 1000


class _Passed(NamedTuple):
    dtype: Any
    checks: list[tuple[int, Callable[[Any], Any]]]  # of the entries, each with the place of its argument

    def is_broken(self, *arguments: Any) -> bool:
        for place, check in self.checks:
            value = arguments[place]
            if check(value if type(value) is np.ndarray else self.dtype(value)):
                return True
        return False


_PASSED: dict[Any, _Passed] = {}


def _noted(form: Any, known: dict[str, Any], /, **given: Any) -> list[Any]:
    """Checks the arguments in full, and notes their form if it needed no change."""
    checked = _checked(known, **given)
    pairs = zip(given.values(), checked, strict=True)
    if form and all(new is old if new.ndim else isinstance(old, int | float | np.number) for old, new in pairs):
        checks: list[tuple[int, Callable[[Any], Any]]] = []
        for place, name in enumerate(given):
            checks += ((place, _quick(check)) for check in _PROPERTIES.get(name, ()))
            if name in _CLASSES:
                checks.append((place, partial(_has_no_class, _size(_CLASSES[name], known) or 2**63)))
        if len(_PASSED) < _MOST_FORMS:
            _PASSED[form] = _Passed(known["dtype"], checks)
    return checked


def _has_no_class(count: int, labels: Any) -> bool:
    """A negative label is a huge one when it is read without its sign."""
    return not 0 <= labels.item(labels.view(np.uintp).argmax()) < count


def _unless(is_sure: Callable[[Any], bool], check: Callable[[Any], Any], a: Any) -> Any:
    return None if a.ndim == 2 and a.size < 20_000 and is_sure(a) else check(a)


_SHORTCUTS: dict[str, Callable[[Any], bool]] = {  # for a small matrix; each holds only where its check passes
    "_symmetric": lambda a: a.tobytes() == a.tobytes("F") and not math.isnan(a.item(a.argmax())),
    "_definite": lambda a: a.dtype == np.float64 and not scipy.linalg.lapack.dpotrf(a.T)[1],
}


def _quick(check: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return partial(_unless, _SHORTCUTS[check.__name__], check) if check.__name__ in _SHORTCUTS else check


class _Threads:
    """Inside `with`, BLAS is held to one thread. It gives the number that BLAS was allowed.

    Some libraries take a limit only from one thread, and others keep one for each. So the thread that sets a limit also
    restores it, and other callers wait for their turn.
    """

    def __init__(self) -> None:
        self.libraries: Any = None
        self.held: list[tuple[Any, int]] = []
        self.local = threading.local()  # `depth` counts the `with` blocks that this thread is in
        self.lock, self.process = threading.Lock(), os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def blas(self) -> Any:
        if self.libraries is None:
            from threadpoolctl import ThreadpoolController

            self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        return self.libraries

    def uncopied(self) -> int:
        """The most multiplications for which BLAS does not first copy the operands: OpenBLAS can, with AVX-512."""
        kinds = {getattr(library, "architecture", None) for library in self.blas()}
        return 1_000_000 if kinds & {"SkylakeX", "Cooperlake", "SapphireRapids"} else 0

    def __enter__(self) -> int:
        if depth := getattr(self.local, "depth", 0):
            self.local.depth = depth + 1
            return 1
        if self.process != os.getpid():  # a thread that had its turn during the fork does not exist here
            self.lock, self.process = threading.Lock(), os.getpid()
            self.restore()
        libraries = self.blas()
        self.lock.acquire()
        limits = [library.get_num_threads() for library in libraries]
        # A limit of 1 may be another module's hold, which is not ours to restore.
        self.held = [(library, limit) for library, limit in zip(libraries, limits, strict=True) if limit > 1]
        self.local.depth, self.local.has_turn = 1, bool(self.held)
        for library, _ in self.held:
            library.set_num_threads(1)
        if not self.held:
            self.lock.release()
        return min(limits, default=1)

    def __exit__(self, *_: object) -> None:
        self.local.depth -= 1
        if not self.local.depth and self.local.has_turn:
            self.restore()
            self.lock.release()

    def restore(self) -> None:
        for library, limit in self.held:
            library.set_num_threads(limit)
            if hasattr(library, "clear_controlling_thread"):  # or no other thread could set a limit again
                library.clear_controlling_thread()
        self.held = []

    def map(self, work: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        results, todo, handling = [None] * len(tasks), iter(list(enumerate(tasks))), np.geterr()
        errors: list[BaseException] = []

        def drain() -> None:
            try:
                with np.errstate(**handling):  # which also restores the buffer's size
                    np.setbufsize(512)  # NumPy copies shorter rows than this to a buffer before it broadcasts
                    for place, task in todo:
                        results[place] = work(task)
            except BaseException as error:
                errors.append(error)
                list(todo)  # nothing more is begun

        def assist() -> None:
            self.local.depth = 1
            for library, _ in self.held:
                library.set_num_threads(1)  # for a library that keeps a limit for each thread
            drain()

        with self as count:
            helpers = []
            with suppress(RuntimeError):  # Python may start no threads once it is shutting down
                for _ in range(min(len(tasks), count) - 1):
                    helper = threading.Thread(target=assist)
                    helper.start()
                    helpers.append(helper)
            drain()
            for helper in helpers:
                helper.join()
        if errors:
            raise errors[0]
        return results


_THREADS = _Threads()
_BLOCK = 500_000  # entries that stay in cache
_LARGE_BLOCK = 1_250_000  # where a few of these hold everything, threads wait less for each other
_MOST_ROWS = 65_536  # in a block: on narrow data, the temporaries with one entry a row are most of the memory
_WHOLE = 300_000  # entries, below which blocks cost more than they gain
_WHOLE_FOR_BLAS = 2_500_000  # the same, where nearly all the work is a matrix times a vector, which BLAS shares out
_Rows: TypeAlias = Callable[..., tuple[Any, ...]]


def _over_rows(
    rows: _Rows, *arrays: Any, stacked: int = 0, sparse: int = 0, width: int = 0, sums: int = 0
) -> Sequence[Any]:
    """The sums of what `rows` returns for each block of the arrays. Its last `stacked` results are joined instead.

    It can take its first `sparse` arrays as sparse ones, makes `width` more entries a row, and returns `sums` entries.
    """
    for array in arrays:
        if type(array) is not np.ndarray or array.size + len(array) * width > _WHOLE:
            break
    else:
        return rows(*arrays)
    count, entries = arrays[0].shape[0], width + sum(math.prod(array.shape[1:]) for array in arrays)
    is_for_blas = not width and not sums and entries > 20
    if count * entries < (_WHOLE_FOR_BLAS if is_for_blas else _WHOLE):
        step = count
    else:
        block = _BLOCK if count * entries > 8 * _LARGE_BLOCK else _LARGE_BLOCK
        step = max(128, 8 * sums // entries, min(block // entries, count // 2 + 1, _MOST_ROWS))
    work = partial(_in_blocks, rows, stacked, sparse, step)
    if any(hasattr(array, "dask") for array in arrays):
        return _on_workers(partial(work, map), arrays, stacked)
    return work(_THREADS.map, *arrays)


def _in_blocks(rows: _Rows, stacked: int, sparse: int, step: int, each: Any, *arrays: Any) -> Sequence[Any]:
    count = arrays[0].shape[0]
    if count <= step or any(hasattr(array, "toarray") for array in arrays[:sparse]):
        return rows(*arrays[:sparse], *map(_dense, arrays[sparse:]))

    def run(starts: range) -> Sequence[Any]:
        return _added((rows(*[_dense(a[start : start + step]) for a in arrays]) for start in starts), stacked)

    # The runs do not depend on the number of threads, and so neither does the rounding.
    step = -(-count // (2 * -(-count // (2 * step))))  # an even number of blocks, of one size
    starts = range(0, count, step)
    length = -(-len(starts) // 32)
    return _added(each(run, [starts[k : k + length] for k in range(0, len(starts), length)]), stacked)


def _added(results: Iterable[Sequence[Any]], stacked: int) -> Sequence[Any]:
    totals: list[Any] = []
    pieces = []
    for result in results:
        sums = result[: len(result) - stacked]
        totals = [total + part for total, part in zip(totals, sums, strict=True)] if totals else list(sums)
        pieces.append(result[len(sums) :])
    return [*totals, *map(np.concatenate, zip(*pieces, strict=True))]


def _on_workers(work: Callable[..., Sequence[Any]], arrays: Sequence[Any], stacked: int) -> Sequence[Any]:
    """Each chunk of the Dask arrays is worked on where it lies, and only sums come back."""
    cloudpickle, dask, da = map(import_module, ("cloudpickle", "dask", "dask.array"))
    if __name__ in sys.modules:  # so that workers need no copy of this file
        cloudpickle.register_pickle_by_value(sys.modules[__name__])
    heights = next(array for array in arrays if hasattr(array, "dask")).chunks[0]
    chunks = [da.asarray(array).rechunk((heights, *array.shape[1:])).to_delayed().ravel() for array in arrays]
    parts = [dask.delayed(work)(*pieces) for *pieces, height in zip(*chunks, heights, strict=True) if height]
    joined = []
    if stacked:
        parts = list(dask.persist(*parts))
        for k in range(-stacked, 0):
            shapes = dask.compute(*[part[k].shape for part in parts])
            dtype = parts[0][k].dtype.compute()
            joined.append(da.concatenate([da.from_delayed(p[k], s, dtype) for p, s in zip(parts, shapes, strict=True)]))
        parts = [part[:-stacked] for part in parts]
    while len(parts) > 1:
        parts = [dask.delayed(_added)(parts[k : k + 8], 0) for k in range(0, len(parts), 8)]
    return [*parts[0].compute(), *joined]


_I1 = ir.IntType(1)
_I8 = ir.IntType(8)
_I32 = ir.IntType(32)
_I64 = ir.IntType(64)
_F32 = ir.FloatType()
_F64 = ir.DoubleType()


class _Trace:
    """A function that is being written. It reads what it needs of its caller's values from a frame."""

    def __init__(self, builder: Any, real: Any, register: int, frame: Any = None) -> None:
        self.builder, self.real, self.register, self.frame = builder, real, register, frame
        self.lanes = register // (64 if real == _F64 else 32)  # numbers in a register
        self.width = 1  # entries that the innermost loop takes at once
        self.mask: Any = None  # which of those exist, if not all do
        self.captured: dict[_Value, Any] = {}
        self.allocated: list[_Value] = []
        self.panel: Any = None  # room on the stack that its matrix products share

    def capture(self, value: _Value) -> Any:
        if value not in self.captured:
            with self.builder.goto_entry_block():
                slot = self.builder.gep(self.frame, [_I64(len(self.captured))])
                self.captured[value] = self.builder.load(self.builder.bitcast(slot, value.type.as_pointer()))
        return self.captured[value]


_TRACES: list[_Trace] = []  # the innermost is the last. Numba compiles one function at a time.


def _emit(instruction: str, *operands: Any, **options: Any) -> Any:
    codes = [operand.code if isinstance(operand, _Value) else operand for operand in operands]
    return _Value(getattr(_TRACES[-1].builder, instruction)(*codes, **options))


def _external(name: str, returns: Any, *operands: _Value) -> Any:
    """Calls a function of LLVM or of the C library."""
    module = _TRACES[-1].builder.module
    signature = ir.FunctionType(returns, [operand.type for operand in operands])
    function = module.globals.get(name) or ir.Function(module, signature, name)
    return _emit("call", function, [operand.code for operand in operands])


def _vector_type(element: Any, width: int) -> Any:
    return ir.VectorType(element, width) if width > 1 else element


class _Value:
    """A number, a truth value or an address, or a vector of them. Consecutive whole numbers know their `first`."""

    def __init__(self, code: Any) -> None:
        self.written, self.trace, self.type = code, _TRACES[-1], code.type
        is_vector = isinstance(self.type, ir.VectorType)
        self.element = self.type.element if is_vector else self.type
        self.width: int = self.type.count if is_vector else 1
        self.is_real = self.element in (_F32, _F64)
        self.first: Any = None

    @property
    def code(self) -> Any:
        is_at_hand = self.trace is _TRACES[-1] or isinstance(self.written, ir.Constant)
        return self.written if is_at_hand else _TRACES[-1].capture(self)

    @property
    def suffix(self) -> str:
        """Its type, as the names of LLVM's functions have it."""
        return f"{f'v{self.width}' if self.width > 1 else ''}{self.element.intrinsic_name}"

    def to(self, element: Any) -> Any:
        wanted = _vector_type(element, self.width)
        if element == self.element:
            return self
        if element == _I1:
            return self != 0
        if self.is_real:
            return _emit({_F64: "fpext", _F32: "fptrunc"}.get(element, "fptosi"), self, wanted)
        if element in (_F32, _F64):
            return _emit("uitofp" if self.element == _I1 else "sitofp", self, wanted)
        return _emit("zext", self, wanted)

    def spread(self, width: int) -> Any:
        if width == self.width:
            return self
        return _emit("insert_element", ir.VectorType(self.type, 1)(None), self, _I32(0)).picked([0] * width)

    def picked(self, places: Any, other: Any = None) -> Any:
        """These lanes of this vector, which the other continues."""
        order = ir.VectorType(_I32, len(places))(list(places))
        return _emit("shuffle_vector", self, self if other is None else other, order)

    def _arithmetic(self, whole: str, real: str, other: Any) -> Any:
        left, right = _alike(self, other)
        return _emit(real if left.is_real else whole, left, right)

    def _compared(self, relation: str, other: Any) -> Any:
        left, right = _alike(self, other)
        real = "fcmp_unordered" if relation == "!=" else "fcmp_ordered"
        return _emit(real if left.is_real else "icmp_signed", relation, left, right)

    def __add__(self, other: Any) -> Any:
        total, other = self._arithmetic("add", "fadd", other), _value(other)
        for run, shift in (self, other), (other, self):
            if run.first is not None and shift.width == 1 and not shift.is_real:
                total.first = run.first + shift
        return total

    def __neg__(self) -> Any:
        return _emit("fneg" if self.is_real else "neg", self)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __mul__(self, other: Any) -> Any:
        return self._arithmetic("mul", "fmul", other)

    def __truediv__(self, other: Any) -> Any:
        return _real(self)._arithmetic("", "fdiv", other)

    def __rtruediv__(self, other: Any) -> Any:
        return _real(other) / self

    def __floordiv__(self, other: Any) -> Any:
        return self._arithmetic("sdiv", "", other)

    def __pow__(self, times: int) -> Any:
        if times == 1:
            return self
        half = (self * self) ** (times // 2)
        return half * self if times % 2 else half

    def __and__(self, other: Any) -> Any:
        return self._arithmetic("and_", "", other)

    def __lshift__(self, other: Any) -> Any:
        return self._arithmetic("shl", "", other)

    def __rshift__(self, other: Any) -> Any:
        return self._arithmetic("lshr", "", other)

    def __lt__(self, other: Any) -> Any:
        return self._compared("<", other)

    def __le__(self, other: Any) -> Any:
        return self._compared("<=", other)

    def __gt__(self, other: Any) -> Any:
        return self._compared(">", other)

    def __ge__(self, other: Any) -> Any:
        return self._compared(">=", other)

    def __eq__(self, other: Any) -> Any:
        return self._compared("==", other)

    def __ne__(self, other: Any) -> Any:
        return self._compared("!=", other)

    __radd__, __rmul__, __hash__ = __add__, __mul__, object.__hash__


def _value(number: Any) -> Any:
    if isinstance(number, _Value):
        return number
    if isinstance(number, int):
        return _Value(_I64(int(number)))
    return _Value(_F64(number)).to(_TRACES[-1].real)


def _real(number: Any) -> Any:
    return _value(number).to(_TRACES[-1].real)


def _alike(*numbers: Any) -> list[Any]:
    """The numbers with one type and one width. Python's whole numbers take the type of the others."""
    values = [_value(number) for number in numbers]
    if any(value.is_real for value in values):
        values = [_real(value) for value in values]
    else:
        element = next((number.element for number in numbers if isinstance(number, _Value)), _I64)
        values = [_Value(element(number)) if isinstance(number, int) else number for number in numbers]
    width = max(value.width for value in values)
    return [value.spread(width) for value in values]


def _select(condition: Any, yes: Any, no: Any) -> Any:
    condition, (yes, no) = _value(condition).to(_I1), _alike(yes, no)
    width = max(condition.width, yes.width)
    return _emit("select", condition.spread(width), yes.spread(width), no.spread(width))


def _llvm(name: str, *numbers: Any) -> Any:
    """One of LLVM's functions whose operands and result have one type."""
    values = _alike(*numbers)
    return _external(f"llvm.{name}.{values[0].suffix}", values[0].type, *values)


def _vsqrt(x: Any) -> Any:
    return _llvm("sqrt", _real(x))


class _Cell:
    """A variable that a loop or a branch can change."""

    def __init__(self, start: Any) -> None:
        start, builder = _value(start), _TRACES[-1].builder
        with builder.goto_entry_block():
            self.address = builder.alloca(start.type)
        self.set(start)

    def get(self) -> Any:
        return _emit("load", self.address)

    def set(self, value: Any) -> None:
        _emit("store", _value(value), self.address)


def _when(condition: _Value) -> Any:
    return _TRACES[-1].builder.if_then(condition.code)


@contextmanager
def _while(condition: Callable[[], _Value]) -> Iterator[None]:
    builder = _TRACES[-1].builder
    head, body, end = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    builder.cbranch(condition().code, body, end)
    builder.position_at_end(body)
    yield
    builder.branch(head)
    builder.position_at_end(end)


def _ends(span: Any) -> tuple[Any, Any]:
    """A span is a slice, or a length."""
    return (span.start, span.stop) if isinstance(span, slice) else (0, span)


def _each(span: Any, step: Any = 1) -> Iterator[Any]:
    start, stop = _ends(span)
    counter = _Cell(start)
    with _while(lambda: counter.get() < stop):
        place = counter.get()
        yield place
        counter.set(_emit("add", place, _value(step), flags=["nsw"]))


@contextmanager
def _in_lanes(first: Any, width: int, stop: Any = None) -> Iterator[Any]:
    """Gives this many positions from the first. Those from `stop` on are masked."""
    trace, offsets = _TRACES[-1], _Value(ir.VectorType(_I64, width)(list(range(width))))
    places = offsets + first
    places.first = _value(first)
    trace.width, trace.mask = width, None if stop is None else offsets < stop - first
    yield places
    trace.width, trace.mask = 1, None


def _lanes(span: Any, registers: int = 2) -> Iterator[Any]:
    """The positions of the span, as vectors: some registers full at a time, and what is left one register at a time."""
    (start, stop), lanes = _ends(span), _TRACES[-1].lanes
    rest = start + (_value(stop - start) & -registers * lanes)
    for first in _each(slice(start, rest), registers * lanes):
        with _in_lanes(first, registers * lanes) as places:
            yield places
    for first in _each(slice(rest, stop), lanes):
        with _in_lanes(first, lanes, stop) as places:
            yield places


class _Sum:
    """A running total. Begun inside a loop over lanes it has a value for each, and otherwise one for them all."""

    neutral = 0.0

    def __init__(self) -> None:
        trace = _TRACES[-1]
        self.is_across = trace.width == 1
        self.cell = _Cell(_real(self.neutral).spread(trace.lanes if self.is_across else trace.width))

    def combined(self, a: Any, b: Any) -> Any:
        return a + b

    def folded(self, vector: Any, width: int) -> Any:
        while vector.width > width:
            if vector.width == 2:
                halves = [_emit("extract_element", vector, _I32(k)) for k in (0, 1)]
            else:
                halves = [vector.picked(range(k, k + vector.width // 2)) for k in (0, vector.width // 2)]
            vector = self.combined(*halves)
        return vector

    def take(self, term: Any) -> None:
        trace, total = _TRACES[-1], self.cell.get()
        term = _real(term).spread(trace.width)
        if self.is_across and trace.mask is not None:
            term = _select(trace.mask, term, self.neutral)
        self.cell.set(self.combined(total, self.folded(term, total.width)))

    @property
    def value(self) -> Any:
        return self.folded(self.cell.get(), 1) if self.is_across else self.cell.get()


_MOST_ON_STACK = 4096  # bytes of one array
_LEAST_IN_HUGE_PAGES = 4_000_000
_CACHE_LINE = 64


class _View:
    """Strides count bytes. Along an axis where the stride is known to be one entry, a vector is one load or store."""

    def __init__(self, address: _Value, shape: Sequence[Any], strides: Sequence[Any] | None = None) -> None:
        self.address, self.shape, self.element = address, tuple(shape), address.type.pointee
        self.strides = tuple(strides or (math.prod(shape[k + 1 :]) * _bytes(self.element) for k in range(len(shape))))

    @property
    def T(self) -> _View:
        return _View(self.address, self.shape[::-1], self.strides[::-1])

    def is_contiguous(self, axis: int) -> bool:
        return isinstance(self.strides[axis], int) and self.strides[axis] == _bytes(self.element)

    def shifted(self, places: Sequence[Any]) -> Any:
        """The address of an entry."""
        offset = sum(place * stride for place, stride in zip(places, self.strides, strict=False))
        moved = _emit("gep", _emit("bitcast", self.address, _I8.as_pointer()), [_value(offset).code])
        return _emit("bitcast", moved, self.address.type)

    def __getitem__(self, key: Any) -> Any:
        places = _places(key)
        if any(isinstance(place, slice) for place in places):
            return self.sliced(places)
        if all(_value(place).width == 1 for place in places):
            entry = _emit("load", self.shifted(places))
        else:
            entry = self.vector(places)
        return _real(entry) if entry.is_real else entry.to(_I1) if self.element == _I8 else entry

    def __setitem__(self, key: Any, entry: Any) -> None:
        places, entry = _places(key), _value(entry).to(self.element)
        if all(_value(place).width == 1 for place in places):
            _emit("store", entry, self.shifted(places))
        else:
            self.vector(places, entry.spread(_TRACES[-1].width))

    def prefetch(self, *places: Any) -> None:
        """Asks for an entry ahead of its use. The entry need not exist."""
        address = _emit("bitcast", self.shifted(places), _I8.as_pointer())
        for_reading, to_second_cache, as_data = (_Value(_I32(option)) for option in (0, 2, 1))
        _external("llvm.prefetch.p0", ir.VoidType(), address, for_reading, to_second_cache, as_data)

    def sliced(self, places: Sequence[Any]) -> _View:
        starts, shape, strides = [], [], []
        for place, length, stride in zip(places, self.shape, self.strides, strict=True):
            if isinstance(place, slice):
                is_whole = place.start is None
                shape.append(length if is_whole else place.stop - place.start)
                strides.append(stride)
                place = 0 if is_whole else place.start
            starts.append(place)
        return _View(self.shifted(starts), shape, strides)

    def vector(self, places: Sequence[Any], stored: Any = None) -> Any:
        """Loads the lanes that the mask keeps, or stores them."""
        trace, places = _TRACES[-1], [_value(place) for place in places]
        zeros = _Value(_vector_type(self.element, trace.width)(None))
        moving = [axis for axis, place in enumerate(places) if place.width > 1]
        if len(moving) == 1 and self.is_contiguous(moving[0]) and places[moving[0]].first is not None:
            start = self.shifted([place.first if place.width > 1 else place for place in places])
            address = _emit("bitcast", start, zeros.type.as_pointer())
            names = f"load.{zeros.suffix}.p0", f"store.{zeros.suffix}.p0"
        else:
            offsets = sum(place * stride for place, stride in zip(places, self.strides, strict=True))
            numbers = _emit("ptrtoint", self.address, _I64) + offsets
            address = _emit("inttoptr", numbers, _vector_type(self.address.type, trace.width))
            names = f"gather.{zeros.suffix}.v{trace.width}p0", f"scatter.{zeros.suffix}.v{trace.width}p0"
        mask = _Value(_I1(1)).spread(trace.width) if trace.mask is None else trace.mask
        if stored is None:
            return _external(f"llvm.masked.{names[0]}", zeros.type, address, _Value(_I32(1)), mask, zeros)
        return _external(f"llvm.masked.{names[1]}", ir.VoidType(), stored, address, _Value(_I32(1)), mask)


def _places(key: Any) -> list[Any]:
    """A position that has been stored comes back as a real number."""
    places = key if isinstance(key, tuple) else (key,)
    return [place.to(_I64) if isinstance(place, _Value) else place for place in places]


def _bytes(element: Any) -> int:
    return 1 if element == _I8 else 8 if element in (_F64, _I64) else 4


def _on_stack(*shape: int) -> _View:
    trace = _TRACES[-1]
    with trace.builder.goto_entry_block():
        address = trace.builder.alloca(trace.real, math.prod(shape))
    address.align = _CACHE_LINE
    return _View(_Value(address), shape)


def _buffer(*shape: Any) -> _View:
    """An array that lasts until the function returns. It must not be made inside a loop."""
    if not shape:
        return _on_stack()
    trace, bytes_type = _TRACES[-1], _I8.as_pointer()
    size = _value(math.prod(shape) * _bytes(trace.real) + _CACHE_LINE)
    is_small, heap = size <= _MOST_ON_STACK, _Cell(_Value(bytes_type(None)))
    with _when(size > _MOST_ON_STACK):
        heap.set(_external("malloc", bytes_type, size))
    if sys.platform == "linux":  # as NumPy does: the first use of each small page is slow
        with _when(size > _LEAST_IN_HUGE_PAGES):
            page = _emit("ptrtoint", heap.get(), _I64) & -mmap.PAGESIZE
            _external("madvise", _I32, page, size, _Value(_I32(mmap.MADV_HUGEPAGE)))
    trace.allocated.append(heap.get())
    stack = _emit("alloca", _I8, _select(is_small, size, 0))
    start = _emit("ptrtoint", _select(is_small, stack, heap.get()), _I64)
    with _when(start == 0):
        _leave(failed=1)
    return _View(_emit("inttoptr", (start + _CACHE_LINE - 1) & -_CACHE_LINE, trace.real.as_pointer()), shape)


def _leave(failed: int) -> None:
    """Frees the function's arrays, and returns whether memory ran out."""
    for address in _TRACES[-1].allocated:
        _external("free", ir.VoidType(), address)
    _emit("ret", _I64(failed))


_LOOPS: dict[str, Callable[..., None]] = {}
_OUTLINE = ir.FunctionType(_I64, [_I64.as_pointer(), _I64])  # from a frame and a number to whether memory ran out


class _Outlined:
    """A function of a frame and a number. What is written within `body` goes there, and can read outer values."""

    def __init__(self) -> None:
        module = _TRACES[-1].builder.module
        self.function = ir.Function(module, _OUTLINE, module.get_unique_name("loops"))
        self.function.linkage = "internal"
        self.function.attributes.add("noinline")
        self.function.attributes.add("optsize")  # the loops are vectors already, and are quicker to compile as they are

    @contextmanager
    def body(self) -> Iterator[_Value]:
        caller, (frame, number) = _TRACES[-1], self.function.args
        builder = ir.IRBuilder(self.function.append_basic_block())
        builder.branch(start := self.function.append_basic_block())
        builder.position_at_end(start)
        _TRACES.append(_Trace(builder, caller.real, caller.register, frame))
        yield _Value(number)
        _leave(failed=0)
        captured = _TRACES.pop().captured
        self.frame = cgutils.alloca_once(caller.builder, _I64, len(captured) + 1)
        for slot, value in enumerate(captured):
            _emit("store", value, _emit("bitcast", _emit("gep", self.frame, [_I64(slot)]), value.type.as_pointer()))

    def __call__(self, number: Any) -> Any:
        return _emit("call", self.function, [self.frame, number.code])


def _argument(context: Any, kind: Any, code: Any) -> Any:
    """A size as a value, and anything else as an array."""
    builder = _TRACES[-1].builder
    if isinstance(kind, numba.types.Integer):
        return _Value(context.cast(builder, code, kind, numba.int64))
    if not isinstance(kind, numba.types.Array):
        scalar = _on_stack()
        scalar[()] = _Value(code)
        return scalar
    array = context.make_array(kind)(context, builder, code)
    address = _Value(array.data)
    shape = [_Value(length) for length in cgutils.unpack_tuple(builder, array.shape)]
    if kind.layout == "C":
        return _View(address, shape)
    if kind.layout == "F":
        return _View(address, shape[::-1]).T
    return _View(address, shape, [_Value(stride) for stride in cgutils.unpack_tuple(builder, array.strides)])


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _traced(_: Any, name: Any, arguments: Any) -> Any:
    """Writes the loops of this name, in the precision of their last array, which is a result."""

    def write(context: Any, builder: Any, _: Any, codes: Any) -> Any:
        features = context.codegen().magic_tuple()[2].split(",")
        register = 512 if "+avx512f" in features else 256 if "+avx" in features else 128
        reals = [kind.dtype for kind in arguments if isinstance(getattr(kind, "dtype", None), numba.types.Float)]
        _TRACES[:] = [_Trace(builder, _F32 if reals[-1:] == [numba.float32] else _F64, register)]
        given = zip(arguments, cgutils.unpack_tuple(builder, codes[1]), strict=True)
        values = [_argument(context, kind, code) for kind, code in given]
        with (loops := _Outlined()).body():
            _LOOPS[name.literal_value](*values)
        with builder.if_then((loops(_Value(_I64(0))) != 0).code):
            context.call_conv.return_user_exc(builder, MemoryError, ("no memory is left for the loops' arrays",))
        return context.get_dummy_value()

    return numba.void(name, arguments), write


class _Compiled(dict[Callable[..., None], Any]):
    """Each function's machine code, made when it is first wanted. A module that is a file keeps it on disk."""

    def __missing__(self, loops: Callable[..., None]) -> Any:
        name = loops.__name__
        _LOOPS[name] = loops

        def run(*arguments: Any) -> None:
            _traced(name, arguments)

        run.__name__ = run.__qualname__ = name
        is_file = "__file__" in globals() and __name__ in sys.modules
        return self.setdefault(loops, numba.njit(run, nogil=True, cache=is_file, no_cfunc_wrapper=True))


_COMPILED = _Compiled()
_SHARED_WORK = 300_000  # operations, about 10 µs, from which a second thread gains
_MOST_PARTS = 64
_PATIENCE = 2_000  # looks for more work, about a millisecond, before a helper goes to sleep


class _Board:
    """Where the thread that holds it offers parts. It takes them itself too, and so never waits for a late helper."""

    FIELDS = ("is_held", "function", "frame", "left", "done", "failed")

    def __init__(self, address: _Value) -> None:
        start = _emit("inttoptr", address, _I64.as_pointer())
        self.fields = {name: _emit("gep", start, [_I64(k)]) for k, name in enumerate(self.FIELDS)}

    def __getitem__(self, name: str) -> Any:
        return _emit("load_atomic", self.fields[name], "acquire", 8)

    def __setitem__(self, name: str, value: Any) -> None:
        _emit("store_atomic", _value(value), self.fields[name], "release", 8)

    def add(self, name: str, amount: Any) -> None:
        _emit("atomic_rmw", "add", self.fields[name], _value(amount), "acq_rel")

    def swapped(self, name: str, old: Any, new: Any) -> Any:
        """Whether the field had the old value, in which case it now has the new one."""
        return _emit("extract_value", _emit("cmpxchg", self.fields[name], _value(old), _value(new), "seq_cst"), 1)

    def take_part(self) -> None:
        left = self["left"]
        with _when(left > 0), _when(self.swapped("left", left, left - 1)):
            function = _emit("inttoptr", self["function"], _OUTLINE.as_pointer())
            frame = _emit("inttoptr", self["frame"], _I64.as_pointer())
            self.add("failed", _emit("call", function, [frame.code, (left - 1).code]))
            self.add("done", 1)

    def run(self, work: _Outlined, parts: Any) -> Any:
        """Has each part done, and gives the number that failed."""
        is_held, failed = _Cell(_value(0) > 0), _Cell(0)
        with _when(parts > 1):
            is_held.set(self.swapped("is_held", 0, 1))
        with _when(is_held.get()):
            self["function"], self["frame"] = (_emit("ptrtoint", own, _I64) for own in (work.function, work.frame))
            self["done"] = self["failed"] = 0
            self["left"] = parts
            with _while(lambda: self["left"] > 0):
                self.take_part()
            with _while(lambda: self["done"] < parts):
                _give_way()
            failed.set(self["failed"])
            self["is_held"] = 0
        for part in _each(_select(is_held.get(), 0, parts)):
            failed.set(failed.get() + work(part))
        return failed.get()


def _give_way() -> None:
    _external("SwitchToThread" if os.name == "nt" else "sched_yield", _I32)


def _assist(address: _Value, patience: _Value) -> None:
    board, idle = _Board(address), _Cell(0)
    with _while(lambda: idle.get() < patience):
        _give_way()
        idle.set(_select(board["is_held"], 0, idle.get() + 1))
        with _while(lambda: board["left"] > 0):
            board.take_part()


class _Team:
    """The threads that help with large sweeps. With the caller they are NUMBA_NUM_THREADS, by default one a core."""

    def __init__(self) -> None:
        self.board = np.zeros(len(_Board.FIELDS), np.int64)
        self.address = self.board.ctypes.data
        self.process: int | None = None

    def ready_for(self, work: int) -> Any:
        """The board's address. If there is enough work, the helpers are watching it."""
        if work >= _SHARED_WORK:
            if self.process != os.getpid():
                self.start()
            for k, helper in enumerate(self.helpers):
                if helper is None or helper.done():
                    with suppress(RuntimeError):  # Python takes no more work once it is shutting down
                        self.helpers[k] = self.pool.submit(self.assist)
        return self.address

    def start(self) -> None:
        if self.process is not None:  # after a fork, whoever held the board does not exist
            self.board[:] = 0
        _COMPILED[_assist](self.address, 0)  # compiled here, where an error can be seen
        self.pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)
        self.helpers: list[Future[None] | None] = [None] * (numba.config.NUMBA_NUM_THREADS - 1)
        self.process = os.getpid()

    def assist(self) -> None:
        _COMPILED[_assist](self.address, _PATIENCE)


_TEAM = _Team()


class _Part:
    def __init__(self, rows: slice, step: Any) -> None:
        self.rows, self.step = rows, step
        self.buffers: list[tuple[_View, _View]] = []

    def buffer(self, *shape: Any) -> _View:
        """An array with this shape for each row of a block. Its rows have the numbers that they have in the data."""
        memory = _buffer(self.step, *shape)
        self.buffers.append((_View(memory.address, memory.shape), memory))
        return self.buffers[-1][0]

    def blocks(self) -> Iterator[slice]:
        for start in _each(self.rows, self.step):
            for view, memory in self.buffers:
                view.address = memory.shifted([-start])
            yield slice(start, _llvm("smin", start + self.step, self.rows.stop))


def _parts(team: _Value, rows: Any, work: Any, block: tuple[Any, int, int], totals: Sequence[_View]) -> Iterator[_Part]:
    """Each row takes this much `work`. A `block` is given by the entries in a row, its own, and a factor of its rows.

    Each part adds to zeroed totals of its own, which are then summed in order. The parts depend on the sizes alone, so
    the rounding does not depend on the threads.
    """
    (width, entries, factor), rows = block, _value(rows)
    sizes = [math.prod(total.shape) for total in totals]
    most = _llvm("smin", _vsqrt(4 * (rows * work // _SHARED_WORK)).to(_I64), rows // min(factor, 16))
    most = _llvm("smin", most, rows * work // (32 * sum(sizes) + 1))
    parts = _value(1)
    for power in (2**k for k in range(1, _MOST_PARTS.bit_length())):
        parts = _select(most >= power, power, parts)
    step = _llvm("smin", _llvm("smax", _value(entries) // (width * factor), 1) * factor, rows)
    copies = [_buffer(parts - 1, size + 16) for size in sizes]  # the gap keeps two parts off one cache line
    flat = [_View(total.address, [size]) for total, size in zip(totals, sizes, strict=True)]
    with (sweep := _Outlined()).body() as part:
        for total, whole, copy in zip(totals, flat, copies, strict=True):
            total.address = _select(part == 0, whole.address, copy.shifted([part - 1]))
            for k in _lanes(whole.shape[0], 1):
                _View(total.address, whole.shape)[k] = 0.0
        yield _Part(slice(rows * part // parts, rows * (part + 1) // parts), step)
    with _when(_Board(team).run(sweep, parts) > 0):
        _leave(failed=1)
    for total, whole, copy in zip(totals, flat, copies, strict=True):
        total.address = whole.address
        for part in _each(parts - 1):
            for k in _lanes(whole.shape[0], 1):
                whole[k] += copy[part, k]
