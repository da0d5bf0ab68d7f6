# Written by derive from its catalog, which replaces this file only while it is unedited (digest 691a6a11e361a96f).
"""A Gaussian process

Symbols:
    X: matrix(N, d)
    y: vector(N)
    ell, sigma_f, sigma_n: positive scalar

Formulas:
    D[i, j] = norm(X[i] - X[j])**2
    Z = -D / (2 * ell**2)
    K_f = sigma_f**2 * exp(Z)
    K = K_f + sigma_n**2 * eye(N)
    alpha = solve(K, y)
    L = -y.T @ alpha / 2 - logdet(K) / 2 - N / 2 * log(2 * pi)
    Delta_K = (alpha @ alpha.T - inv(K)) / 2
    grad_sigma_n = 2 * sigma_n * trace(Delta_K)
    grad_sigma_f = 2 * trace(Delta_K @ K_f) / sigma_f
    grad_ell = sum(D * Delta_K * K_f) / ell**3

Holds where K is invertible.
"""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import itemgetter
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
import scipy.linalg
import scipy.spatial
from numpy.typing import ArrayLike, NDArray

# The formulas. `over_rows` calls `rows` on one block of rows after another, and adds up what it returns.


def _D(X: Array) -> Array:
    D = _distances(X, X)
    return D


def _K_f_and_alpha(
    y: Array, ell: Scalar, sigma_f: Scalar, sigma_n: Scalar, D: Array,
) -> tuple[Array, Array, _Factors, Array]:
    Z = -1 / (2 * ell ** 2) * D
    exp_Z = np.exp(Z)
    K_f = sigma_f ** 2 * exp_Z
    K = _add_diagonal(K_f, sigma_n ** 2)
    K_factors = _Factors(K, "K", "symmetric")
    alpha = K_factors.solve(y)
    return exp_Z, K_f, K_factors, alpha


def _L(y: Array, K_factors: _Factors, alpha: Array, N: int) -> Scalar:
    L = -y.dot(alpha) / 2 - K_factors.logdet() / 2 - N * float(np.log(2 * np.pi)) / 2
    return L


def _Delta_K(ell: Scalar, K_factors: _Factors, alpha: Array) -> tuple[Array, Scalar]:
    Delta_K = 1 / 2 * (_outer(alpha, alpha) - K_factors.inv())
    t1 = 1 / ell ** 3
    return Delta_K, t1


def _grad_sigma_n_to_grad_ell(
    sigma_f: Scalar, sigma_n: Scalar, D: Array, K_f: Array, Delta_K: Array, t1: Scalar,
) -> tuple[Scalar, Scalar, Scalar]:
    grad_sigma_n = 2 * sigma_n * np.trace(Delta_K)
    grad_sigma_f = 2 * _inner(Delta_K, K_f) / sigma_f
    grad_ell = _inner(D * Delta_K, K_f) * t1
    return grad_sigma_n, grad_sigma_f, grad_ell


def _compute_L(X: Array, y: Array, ell: Scalar, sigma_f: Scalar, sigma_n: Scalar, N: int) -> Scalar:
    D = _D(X)
    exp_Z, K_f, K_factors, alpha = _K_f_and_alpha(y, ell, sigma_f, sigma_n, D)
    L = _L(y, K_factors, alpha, N)
    return L


def _compute_value_and_grad(
    X: Array, y: Array, ell: Scalar, sigma_f: Scalar, sigma_n: Scalar, N: int,
) -> tuple[Scalar, tuple[Scalar, Scalar, Scalar]]:
    D = _D(X)
    exp_Z, K_f, K_factors, alpha = _K_f_and_alpha(y, ell, sigma_f, sigma_n, D)
    L = _L(y, K_factors, alpha, N)
    Delta_K, t1 = _Delta_K(ell, K_factors, alpha)
    grad_sigma_n, grad_sigma_f, grad_ell = _grad_sigma_n_to_grad_ell(sigma_f, sigma_n, D, K_f, Delta_K, t1)
    return L, (grad_sigma_n, grad_sigma_f, grad_ell)


def _compute_prepare(X: Array) -> Array:
    D = _D(X)
    return D


def _compute_bound_L(
    y: Array, ell: Scalar, sigma_f: Scalar, sigma_n: Scalar, D: Array, N: int,
) -> Scalar:
    exp_Z, K_f, K_factors, alpha = _K_f_and_alpha(y, ell, sigma_f, sigma_n, D)
    L = _L(y, K_factors, alpha, N)
    return L


def _compute_bound_value_and_grad(
    y: Array, ell: Scalar, sigma_f: Scalar, sigma_n: Scalar, D: Array, N: int,
) -> tuple[Scalar, tuple[Scalar, Scalar, Scalar]]:
    exp_Z, K_f, K_factors, alpha = _K_f_and_alpha(y, ell, sigma_f, sigma_n, D)
    L = _L(y, K_factors, alpha, N)
    Delta_K, t1 = _Delta_K(ell, K_factors, alpha)
    grad_sigma_n, grad_sigma_f, grad_ell = _grad_sigma_n_to_grad_ell(sigma_f, sigma_n, D, K_f, Delta_K, t1)
    return L, (grad_sigma_n, grad_sigma_f, grad_ell)


def _compute_bound_hvp(
    y: Array, ell: Scalar, sigma_f: Scalar, sigma_n: Scalar, D: Array, sigma_n_direction: Scalar,
    sigma_f_direction: Scalar, ell_direction: Scalar,
) -> tuple[Scalar, Scalar, Scalar]:
    exp_Z, K_f, K_factors, alpha = _K_f_and_alpha(y, ell, sigma_f, sigma_n, D)
    Delta_K, t1 = _Delta_K(ell, K_factors, alpha)
    Z_change = ell * ell_direction / (ell ** 2 * ell ** 2) * D
    K_f_change = 2 * sigma_f * sigma_f_direction * exp_Z + sigma_f ** 2 * (exp_Z * Z_change)
    K_change = _add_diagonal(K_f_change, 2 * sigma_n * sigma_n_direction)
    alpha_change = -K_factors.solve(K_change.dot(alpha))
    t2 = _outer(alpha_change, alpha)
    Delta_K_change = 1 / 2 * (t2 + t2.T + K_factors.solve(K_factors.solve(K_change).T).T)
    grad_sigma_n_change = 2 * sigma_n_direction * np.trace(Delta_K) + 2 * sigma_n * np.trace(Delta_K_change)
    t3 = 2 * _sums(np.einsum("ij,ji->i", Delta_K_change, K_f) + np.einsum("ij,ji->i", Delta_K, K_f_change)) / sigma_f
    grad_sigma_f_change = t3 - 2 * _inner(Delta_K, K_f) * sigma_f_direction / (sigma_f * sigma_f)
    t4 = (D * Delta_K_change * K_f + D * Delta_K * K_f_change).sum() * t1
    grad_ell_change = t4 - 3 * _inner(D * Delta_K, K_f) * ell ** 2 * ell_direction * t1 * t1
    return grad_sigma_n_change, grad_sigma_f_change, grad_ell_change


# The functions to call


def L(X: ArrayLike, y: ArrayLike, ell: Scalar, sigma_f: Scalar, sigma_n: Scalar) -> Scalar:
    """L = -y.T @ alpha / 2 - logdet(K) / 2 - N / 2 * log(2 * pi)

    Returns a scalar.

        X: matrix(N, d)
        y: vector(N)
        ell, sigma_f, sigma_n: positive scalar

    Holds where K is invertible.
    """
    return _checked_L(X, y, ell, sigma_f, sigma_n)


def value_and_grad(
    X: ArrayLike, y: ArrayLike, ell: Scalar, sigma_f: Scalar, sigma_n: Scalar,
) -> tuple[Scalar, tuple[Scalar, Scalar, Scalar]]:
    """The value of L, and its gradient in sigma_n, sigma_f, ell.

        X: matrix(N, d)
        y: vector(N)
        ell, sigma_f, sigma_n: positive scalar

    Holds where K is invertible.
    """
    return _checked_value_and_grad(X, y, ell, sigma_f, sigma_n)


class Objective:
    """L as a function of its parameters. The data is checked once, and the work on it alone is done once.

        X: matrix(N, d)
        y: vector(N)

    Arrays are kept without a copy: make a new Objective if they change.
    """

    def __init__(self, X: ArrayLike, y: ArrayLike) -> None:
        known = _Checked(dict, "X y").known(X, y)
        _prepare(known, _compute_prepare, "D")
        self._value = _Checked(_compute_bound_L, "sigma_n sigma_f ell", known)
        self._value_and_grad = _Checked(_compute_bound_value_and_grad, "sigma_n sigma_f ell", known)
        self._hvp = _Checked(
            _compute_bound_hvp, "sigma_n sigma_f ell sigma_n_direction sigma_f_direction ell_direction", known,
        )

    def value(self, sigma_n: Scalar, sigma_f: Scalar, ell: Scalar) -> Scalar:
        """The value of L."""
        return self._value(sigma_n, sigma_f, ell)

    def value_and_grad(self, sigma_n: Scalar, sigma_f: Scalar, ell: Scalar) -> tuple[Scalar, tuple[Scalar, Scalar, Scalar]]:
        """The value of L, and its gradient."""
        return self._value_and_grad(sigma_n, sigma_f, ell)

    def hvp(self, sigma_n: Scalar, sigma_f: Scalar, ell: Scalar, sigma_n_direction: Scalar, sigma_f_direction: Scalar, ell_direction: Scalar) -> tuple[Scalar, Scalar, Scalar]:
        """The Hessian times a direction, without forming the Hessian."""
        return self._hvp(sigma_n, sigma_f, ell, sigma_n_direction, sigma_f_direction, ell_direction)

    def flat(self, sigma_n: Scalar, sigma_f: Scalar, ell: Scalar) -> Flat:
        """The problem over one flat vector that starts at these parameters, for `scipy.optimize.minimize`."""
        return Flat(self._value, self._value_and_grad, self._hvp, -1, [sigma_n, sigma_f, ell])

    def fit(self, sigma_n: Scalar, sigma_f: Scalar, ell: Scalar, *, rate: float | None = None, max_steps: int = 10_000) -> Fit:
        """Maximises L from these parameters, until it no longer improves.

        With a `rate`, each step is that multiple of the gradient. Without one, steps are found as it goes.
        Raises FitError if the value diverges or is not a number.
        """
        return _fit(self.flat(sigma_n, sigma_f, ell), rate, max_steps)


# Support

Array: TypeAlias = NDArray[Any]


Scalar: TypeAlias = float | np.floating[Any]


def _outer(*vectors: Array) -> Any:
    """u @ v.T, summed over one pair of vectors after another, as a single matrix product."""
    if len(vectors) > 2:
        return np.array(vectors[::2]).T.dot(np.array(vectors[1::2]))
    u, v = vectors
    return u[:, None].dot(v[None]) if len(u) * len(v) < 250_000 else u[:, None] * v  # as in _inner


def _inner(a: Array, b: Array) -> Any:
    """The sum of a * b."""
    if a.flags.f_contiguous:
        a, b = a.T, b.T
    if a.size < 200_000:
        return np.vdot(a, b)
    with _THREADS:  # BLAS would wake its threads for this, and they would then spin in the way of others
        return np.vdot(a, b)


_ONES = np.ones(4096), np.ones(4096, np.float32)


def _sums(a: Any) -> Any:
    """The sums along the last axis: as a product, they take a fraction of the time."""
    length = a.shape[-1]
    if length <= 4096:
        return a.dot(_ONES[a.dtype.itemsize == 4][:length])
    return a.sum() if a.ndim == 1 else a.dot(np.ones(length, a.dtype))


def _distances(a: Array, b: Array) -> Any:
    """The squared distances between the rows, from their differences, in which nothing cancels."""
    return scipy.spatial.distance.cdist(a, b, "sqeuclidean").astype(a.dtype, copy=False)


def _add_diagonal(a: Array, amounts: Any) -> Any:
    a = a.copy()
    a.reshape(-1)[:: len(a) + 1] += amounts
    return a


class _Factors:
    """One factorisation for all solves, the inverse and the determinant: Cholesky's where it exists, or else LU.

    `name` is for the error if there is none. A matrix with no name gives NaN instead.
    """

    def __init__(self, a: Array, name: str | None, declared: str = "") -> None:
        self.prefix, self.kind, self.pivots = "s" if a.dtype == np.float32 else "d", declared, None
        if declared in ("lower", "upper"):
            self.factor, failed = a, not a.diagonal().all()
        elif declared or (a == a.T).all():
            self.kind, (self.factor, failed) = "spd", self.lapack("potrf", a.T, lower=True)
        if not self.kind or (failed and declared in ("", "symmetric")):
            self.kind, (self.factor, self.pivots, failed) = "", self.lapack("getrf", a)
        if failed and name:
            raise np.linalg.LinAlgError(f"{name} must be {'positive definite' if self.kind == 'spd' else 'invertible'}")
        if failed:
            self.factor = np.full_like(a, np.nan)

    def lapack(self, routine: str, *arguments: Any, **options: Any) -> Any:
        function = getattr(scipy.linalg.lapack, self.prefix + routine)
        if not 500 < arguments[-1].size < 250_000:
            return function(*arguments, **options)
        with _THREADS:  # LAPACK would start threads for this much, and lose by them
            return function(*arguments, **options)

    def solve(self, b: Array, transposed: bool = False) -> Any:
        if self.kind == "spd":
            return self.lapack("potrs", self.factor, b, lower=True)[0]
        if self.kind:
            return self.lapack("trtrs", self.factor, b, lower=self.kind == "lower", trans=transposed)[0]
        # SciPy shifts the pivots in place during the call, so threads must not share them.
        return self.lapack("getrs", self.factor, np.array(self.pivots), b, trans=transposed)[0]

    def inv(self) -> Any:
        if self.kind != "spd":
            return self.solve(np.eye(len(self.factor), dtype=self.factor.dtype))
        if len(self.factor) < 40:
            root = self.lapack("trtri", self.factor, lower=True)[0]
            return root.T.dot(root)
        half = self.lapack("potri", self.factor, lower=True)[0]
        whole = np.add(half.T, half, order="C")
        np.fill_diagonal(whole, half.diagonal())
        return whole

    def logdet(self) -> Any:
        return np.log(np.abs(self.factor.diagonal())).sum() * (2 if self.kind == "spd" else 1)

    def log_of_det(self) -> Any:
        swaps = 0 if self.pivots is None else np.count_nonzero(self.pivots != np.arange(len(self.factor)))
        return self.logdet() + np.log(np.sign(self.factor.diagonal()).prod() * (-1) ** int(swaps))


class _Threads:
    """Inside `with`, BLAS is held to one thread. It gives the number that BLAS was allowed."""

    def __init__(self) -> None:
        self.holders = 0
        self.libraries: Any = None
        self.limits: list[tuple[Any, int]] = []
        self.restart()
        # Once an array this large has been freed, glibc keeps smaller ones for reuse, and saves their page faults.
        np.empty(30_000_000, np.uint8)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.restart)

    def restart(self) -> None:
        self.lock, self.pool = threading.Lock(), ThreadPoolExecutor()
        while self.holders:
            self.__exit__()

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
        with self.lock:
            if not self.holders:
                self.limits = [(library, library.get_num_threads()) for library in self.blas()]
                self.set_limits(held=True)
            self.holders += 1
            return min((limit for _, limit in self.limits), default=1)

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.set_limits(held=False)

    def set_limits(self, held: bool) -> None:
        for library, limit in self.limits:
            if limit > 1:  # a limit of 1 may be another module's hold, which is not ours to restore
                library.set_num_threads(1 if held else limit)

    def map(self, work: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        results, todo, errors = [None] * len(tasks), iter(list(enumerate(tasks))), np.geterr()

        def drain() -> None:
            with np.errstate(**errors):  # which also restores the buffer's size
                np.setbufsize(512)  # NumPy copies shorter rows than this to a buffer before it broadcasts
                for place, task in todo:
                    results[place] = work(task)

        with self as count:
            helpers = [self.pool.submit(drain) for _ in range(min(len(tasks), count) - 1)]
            try:
                drain()
            finally:
                list(todo)  # after an error, nothing more is begun
                for helper in helpers:
                    if not helper.cancel():
                        helper.result()
        return results


_THREADS = _Threads()


_T = TypeVar("_T")


class _Symbol(NamedTuple):
    sizes: str
    properties: str = ""
    checks: Sequence[Callable[..., str | None]] = ()
    classes: str = ""


def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]


class _Checked(Generic[_T]):
    """A function of these `names` that checks them, and passes `function` what it asks for of them, of their sizes
    and of what is `known`. Types and shapes that have once passed as they are pass again at the cost of a look-up.
    """

    def __init__(
        self,
        function: Callable[..., _T],
        names: str,
        known: dict[str, Any] | None = None,
        sparse: str = "",
        lazy: str = "",
        factorised: str = "",
    ) -> None:
        self.function, self.names, self.given = function, names.split(), known or {}
        self.sparse, self.lazy, self.factorised = sparse.split(), lazy.split(), factorised.split()
        self.symbols = {name: _SYMBOLS[name] for name in self.names if name in _SYMBOLS}
        self.passed: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *values: Any) -> _T:
        key: tuple[Any, ...] = ()
        for value in values:
            key += (value.shape, value.dtype) if type(value) is np.ndarray else (type(value),)
        if (passed := self.passed.get(key)) is None:
            return self.first_call(key, values)
        arrange, known, scalars, checks = passed
        for k, check in checks:
            if check(values[k]):
                return self.first_call(key, values)  # for its message
        arguments = [*values, *known]
        for k, dtype in scalars:
            arguments[k] = dtype(arguments[k])
        return self.function(*arrange(arguments))

    def first_call(self, key: tuple[Any, ...], values: tuple[Any, ...]) -> _T:
        known, wanted = self.known(*values), _parameters(self.function)
        if missing := [name for name in wanted if known[name] is None]:
            raise TypeError(f"{missing[0]} is needed for this, and was not given")
        given = dict(zip(self.names, values, strict=True))
        scalars = [
            name
            for name, value in given.items()
            if np.isscalar(value) and name in self.symbols and not known[name].shape
        ]
        same = [name for name, value in given.items() if known[name] is value and type(value) is np.ndarray]
        if wanted and len(self.passed) < 1000 and len(same) + len(scalars) == len(values):
            place = {name: k for k, name in enumerate(self.names)}
            order = [place.get(name, len(values) + k) for k, name in enumerate(wanted)]
            self.passed[key] = (
                itemgetter(*order) if len(order) > 1 else itemgetter(slice(order[0], order[0] + 1)),
                tuple(None if name in given else known[name] for name in wanted),
                [(place[name], known["dtype"]) for name in scalars],
                [(place[name], check) for name in given for check in _checks(name, known, name in self.factorised)],
            )
        return self.function(*[known[name] for name in wanted])

    def known(self, *values: Any) -> dict[str, Any]:
        """The arguments as arrays of one precision, and the sizes that they have."""
        known = {**self.given, **dict(zip(self.names, values, strict=True))}
        for name in self.symbols:
            known[name] = _array(name, known[name], name in self.sparse, name in self.lazy)
        given = dict(zip(self.names, values, strict=True))
        floats = [known[n].dtype for n in self.symbols if known[n].ndim and not isinstance(given[n], list | tuple)]
        floats = [dtype for dtype in floats if dtype.kind == "f"]
        known.setdefault("dtype", np.float32 if floats and all(dtype.itemsize <= 4 for dtype in floats) else np.float64)
        for name, symbol in self.symbols.items():
            known[name] = _shaped(name, known[name], symbol.sizes.split(), known)
        for name, symbol in self.symbols.items():
            array = known[name] if symbol.classes else known[name].astype(known["dtype"], copy=False)
            _check_properties(name, array, known, name in self.factorised)
            known[name] = array.astype(np.intp, copy=False) if symbol.classes else array if array.ndim else array[()]
        for name, symbol in _SYMBOLS.items():  # labels that were bound before their number of classes was known
            if name in self.given and symbol.classes in known.keys() - self.given.keys():
                _check_properties(name, known[name], known, False)
        return known


def _prepare(known: dict[str, Any], function: Callable[..., Any], names: str) -> None:
    """Adds the results of `function` to what is known."""
    results = function(*[known[name] for name in _parameters(function)])
    known.update(zip(names.split(), results if " " in names else [results], strict=True))


def _array(name: str, value: Any, may_be_sparse: bool, may_be_lazy: bool) -> Any:
    if hasattr(value, "to_dask_array"):
        value = value.to_dask_array(lengths=True)
    if hasattr(value, "dask"):
        if not may_be_lazy:
            raise TypeError(f"{name} cannot be a Dask array: this formula does not split by the rows of {name}")
        return value.compute_chunk_sizes() if math.isnan(value.size) else value
    if hasattr(value, "toarray"):
        from scipy.sparse import csr_array

        return csr_array(value) if may_be_sparse else value.toarray()
    try:
        array = np.asarray(value.filled(np.nan) if np.ma.is_masked(value) else value)
        if array.dtype.kind in "biufO" and value is not None:
            return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError):
        pass
    raise TypeError(f"{name} must be an array of real numbers, not {value!r:.60}")


def _size(size: str, known: dict[str, Any]) -> int | None:
    factors = [int(factor) if factor.isdigit() else known.get(factor) for factor in size.split("*")]
    return None if None in factors else math.prod(factors)  # type: ignore[arg-type]


def _shaped(name: str, array: Any, sizes: list[str], known: dict[str, Any]) -> Any:
    """The array with these sizes, which become known. A column or a row serves as a vector."""
    shape, before = array.shape, dict(known)
    if (len(sizes) == 1 and array.ndim == 2 and 1 in shape) or (not sizes and array.size == 1):
        array = array.reshape((-1,) * len(sizes))
    for size, length in zip(sizes, array.shape, strict=False):
        if size.isidentifier():
            known.setdefault(size, length)
    fits = array.ndim == len(sizes) and all(
        _size(s, known) in (n, None) for s, n in zip(sizes, array.shape, strict=True)
    )
    if not fits:
        words = [f"{size} = {before[size]}" if size in before else size for size in sizes]
        expected = f"a {'vector' if len(sizes) == 1 else 'matrix'}({', '.join(words)})" if sizes else "a scalar"
        raise ValueError(f"{name} must be {expected}, but has shape {shape}")
    if 0 in shape:
        raise ValueError(f"{name} must not be empty, but has shape {shape}")
    return array


def _checks(name: str, known: dict[str, Any], is_factorised: bool) -> Sequence[Callable[[Any], str | None]]:
    """A factorisation finds out whether a matrix is definite, so that check, the last, can be left to it."""
    _, _, checks, classes = _SYMBOLS[name]
    if classes:
        return [partial(checks[0], _size(classes, known))]
    return checks[:-1] if is_factorised else checks


def _check_properties(name: str, array: Any, known: dict[str, Any], is_factorised: bool) -> None:
    for check in _checks(name, known, is_factorised):
        if expected := check(array):
            raise ValueError(f"{name} must {expected}")


def _positive(a: Any) -> str | None:
    return None if (a if isinstance(a, float | int) else a.min()) > 0 else "be positive"


class _Chart:
    """Free coordinates for a parameter, so that no step can take it out of its set.

    They are the entries that its structure leaves free; their logarithms if it is positive, or the entries of its
    Cholesky factor if it is positive definite.
    """

    def __init__(self, name: str, start: Any) -> None:
        words, self.shape = _SYMBOLS[name].properties.split(), np.shape(start)
        is_matrix = len(self.shape) == 2
        self.rooted = is_matrix and "spd" in words and "diagonal" not in words
        self.logged = not self.rooted and ("positive" in words or "spd" in words)
        self.mirrored = is_matrix and "symmetric" in words and not self.rooted
        self.free = np.ones(self.shape, bool)
        if is_matrix and ({"lower", "diagonal"} & set(words) or self.rooted or self.mirrored):
            self.free = np.tril(self.free)
        if is_matrix and {"upper", "diagonal"} & set(words):
            self.free = np.triu(self.free)
        entries = np.asarray(np.linalg.cholesky(start) if self.rooted else start, float)[self.free]
        self.start = np.log(entries) if self.logged else entries

    def filled(self, entries: Array) -> Any:
        a = np.zeros(self.shape)
        a[self.free] = entries
        return a + np.tril(a, -1).T if self.mirrored else a

    def gathered(self, a: Any) -> Any:
        return np.asarray(a + np.tril(a.T, -1) if self.mirrored else a)[self.free]

    def point(self, x: Array) -> Any:
        a = self.filled(np.exp(x) if self.logged else x)
        return a @ a.T if self.rooted else a[()]

    def direction(self, x: Array, v: Array) -> Any:
        a = self.filled(np.exp(x) * v if self.logged else v)
        return a @ self.filled(x).T + self.filled(x) @ a.T if self.rooted else a[()]

    def gradient(self, x: Array, g: Any) -> Any:
        return self.gathered(2 * g @ self.filled(x) if self.rooted else g) * (np.exp(x) if self.logged else 1)

    def bend(self, x: Array, g: Any, v: Array) -> Any:
        """What the coordinates themselves add to the Hessian times v."""
        return self.gradient(v, g) if self.rooted else self.gradient(x, g) * v if self.logged else 0


class Flat:
    """A function to minimise, of one flat float64 vector: the objective, or its negative if that is to be maximised.

    result = scipy.optimize.minimize(flat.value_and_grad, flat.x0, jac=True, hessp=flat.hessp, method="Newton-CG")
    parameters = flat.unpack(result.x)
    """

    def __init__(
        self, value: _Checked[Any], descent: _Checked[Any], hvp: _Checked[Any], sign: int, start: Sequence[Any]
    ) -> None:
        self._value, self._descent, self._hvp, self.sign = value, descent, hvp, sign
        descent(*start)  # for its errors
        known = descent.known(*start)
        self._dtype, self.start = known["dtype"], [known[name] for name in descent.names]
        self._charts = [_Chart(name, known[name]) for name in descent.names]
        self._ends = np.cumsum([len(chart.start) for chart in self._charts])[:-1]
        self.x0 = np.concatenate([chart.start for chart in self._charts])

    def _parts(self, *vectors: Array) -> list[tuple[Any, ...]]:
        return list(zip(self._charts, *(np.split(vector, self._ends) for vector in vectors), strict=True))

    def listed(self, arrays: Any) -> Any:
        return arrays if len(self._charts) > 1 else [arrays]

    def packed(self, arrays: Sequence[Any]) -> Any:
        typed = [np.asarray(array, self._dtype)[()] for array in arrays]
        return tuple(typed) if len(typed) > 1 else typed[0]

    def unpack(self, x: Array) -> Any:
        """The parameter, or a tuple of the parameters."""
        return self.packed([chart.point(part) for chart, part in self._parts(x)])

    def at(self, parameters: Any) -> tuple[float, Any]:
        """The value to minimise and the objective's gradients: an infinite value where there is none."""
        try:
            with np.errstate(all="ignore"):
                value, gradients = self._descent(*self.listed(parameters))
        except ValueError:  # the shapes have passed, so a parameter has left its set by rounding or by a fixed step
            return math.inf, None
        gradients = self.listed(gradients)
        is_finite = value == value and all(np.isfinite(gradient).all() for gradient in gradients)
        return (self.sign * float(value), gradients) if is_finite else (math.inf, None)

    def value(self, x: Array) -> float:
        return self.sign * float(self._value(*self.listed(self.unpack(x))))

    def value_and_grad(self, x: Array) -> tuple[float, Array]:
        with np.errstate(over="ignore"):
            value, gradients = self.at(self.unpack(x))
        if gradients is None:
            return value, np.zeros_like(x)
        parts = [chart.gradient(part, g) for (chart, part), g in zip(self._parts(x), gradients, strict=True)]
        return value, self.sign * np.concatenate(parts, dtype=float)

    def hessp(self, x: Array, v: Array) -> Array:
        """The Hessian at x, times v."""
        parts, parameters = self._parts(x, v), self.listed(self.unpack(x))
        changes = self.listed(self._hvp(*parameters, *(chart.direction(p, d) for chart, p, d in parts)))
        result = [chart.gradient(p, change) for (chart, p, _), change in zip(parts, changes, strict=True)]
        if any(chart.rooted or chart.logged for chart in self._charts):
            gradients = self.listed(self._descent(*parameters)[1])
            result = [r + chart.bend(p, g, d) for r, (chart, p, d), g in zip(result, parts, gradients, strict=True)]
        return self.sign * np.concatenate(result, dtype=float)


class Fit(NamedTuple):
    """The parameter or a tuple of them, the objective's value at the start and after each step, and why it stopped."""

    parameters: Any
    history: list[float]
    reason: str
    converged: bool


class FitError(ArithmeticError):
    """The objective diverged, or was not a number."""


def _fit(flat: Flat, rate: float | None, max_steps: int) -> Fit:
    if rate is not None and not rate > 0:
        raise ValueError(f"the rate must be positive, not {rate}")
    parameters = flat.packed(flat.start)
    history = [flat.at(parameters)[0]]
    if not math.isfinite(history[0]):
        raise FitError("the objective or its gradient is not finite at the starting point")
    farthest = 1e30 * (1 + _largest(flat.start))
    steps = _found_steps(flat) if rate is None else _fixed_steps(flat, rate)
    with np.errstate(all="ignore"):
        while len(history) <= max_steps and (step := next(steps, None)):
            value, parameters = step
            history.append(value)
            if value < -1e30 * (1 + abs(history[0])) or _largest(flat.listed(parameters)) > farthest:
                raise FitError(f"the objective diverges: it is {flat.sign * value:.3g} after {len(history) - 1} steps")
    converged = len(history) <= max_steps
    reason = "the objective no longer improves" if converged else f"the limit of {max_steps} steps was reached"
    return Fit(parameters, [flat.sign * value for value in history], reason, converged)


def _largest(arrays: Sequence[Any]) -> float:
    return max(float(np.abs(array).max()) for array in arrays)


def _fixed_steps(flat: Flat, rate: float) -> Iterator[tuple[float, Any]]:
    """Steps up to the best one. At a kink the value may rise for a while and then fall again."""
    parameters = flat.packed(flat.start)
    first, gradients = flat.at(parameters)
    best, since = first, list[tuple[float, Any]]()
    while len(since) < 50:
        moved = [p - flat.sign * rate * g for p, g in zip(flat.listed(parameters), gradients, strict=True)]
        value, gradients = flat.at(parameters := flat.packed(moved))
        since.append((value, parameters))
        if value < best:
            yield from since
            best, since = value, []
        if value == math.inf:
            break
    rises = [value - best for value, _ in since]
    is_growing = rises == sorted(rises) and rises[-1] > 2 * rises[0]
    if rises[-1] == math.inf or ((is_growing or best == first) and rises[-1] > 1e-5 * (abs(first) + 1e-20)):
        raise FitError(f"the objective diverges at rate {rate}: give a smaller rate, or none")


def _found_steps(flat: Flat) -> Iterator[tuple[float, Any]]:
    """The gradient, turned by the curvature seen in the last steps (L-BFGS)."""
    x, reach, memory = flat.x0, 1.0, min(100, 10 + 5_000_000 // len(flat.x0))
    value, gradient = flat.value_and_grad(x)
    seen: list[tuple[Array, Array]] = []
    best, idle = value, 0
    while gradient.any() and idle < 200:
        step = _turned(gradient, seen) if seen else reach * gradient / np.abs(gradient).max()
        found = _searched(flat, x, value, gradient, step, 30 if seen else 200)
        if not found and seen:
            seen = []
            continue
        if not found and idle:
            return
        # On a kink the gradient need not lead down. A little way off it, the curvature shows what does.
        step, value, new_gradient = found or (1e-9 * step, *flat.value_and_grad(x - 1e-9 * step))
        change, reach = gradient - new_gradient, 4 * np.abs(step).max()
        seen = [*seen[-memory:], (step, change)] if step @ change > 1e-10 * (step @ gradient) else []
        x, gradient, idle = x - step, new_gradient, idle + 1
        if value < best:
            best, idle = value, 0
            yield value, flat.unpack(x)


def _searched(flat: Flat, x: Array, value: float, gradient: Array, step: Array, trials: int) -> Any:
    """A multiple of the step at which the value has fallen and the slope has eased, with that value and gradient."""
    slope, low, high, length, found = max(float(gradient @ step), 0.0), 0.0, math.inf, 1.0, None
    for _ in range(trials):
        new_value, new_gradient = flat.value_and_grad(moved := x - length * step)
        if new_value < value - 1e-4 * length * slope:
            low, found = length, (length * step, new_value, new_gradient)
        else:
            high = length
        is_lost_in_rounding = value - length * slope == value or (moved == x).all()
        if is_lost_in_rounding or (low == length and new_gradient @ step < slope / 2):
            break
        length = min(2 * length, (low + high) / 2)
    return found


def _turned(gradient: Array, seen: list[tuple[Array, Array]]) -> Any:
    weights = []
    for step, change in reversed(seen):
        weights.append(step @ gradient / (step @ change))
        gradient = gradient - weights[-1] * change
    step, change = seen[-1]
    direction = gradient * (step @ change) / (change @ change)
    for (step, change), weight in zip(seen, reversed(weights), strict=True):
        direction = direction + (weight - change @ direction / (step @ change)) * step
    return direction


_SYMBOLS = {
    "X": _Symbol("N d"),
    "y": _Symbol("N"),
    "ell": _Symbol("", "positive", [_positive]),
    "sigma_f": _Symbol("", "positive", [_positive]),
    "sigma_n": _Symbol("", "positive", [_positive]),
    "sigma_n_direction": _Symbol(""),
    "sigma_f_direction": _Symbol(""),
    "ell_direction": _Symbol(""),
}
_checked_L = _Checked(_compute_L, "X y ell sigma_f sigma_n")
_checked_value_and_grad = _Checked(_compute_value_and_grad, "X y ell sigma_f sigma_n")
