# Written by derive from its catalog, which replaces this file only while it is unedited (digest b7bb6334ec337b3c).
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
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from operator import itemgetter
from types import SimpleNamespace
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


def _Delta_K(K_factors: _Factors, alpha: Array) -> Array:
    Delta_K = 1 / 2 * (_outer(alpha, alpha) - K_factors.inv())
    return Delta_K


def _grad_sigma_n_to_grad_ell(
    ell: Scalar, sigma_f: Scalar, sigma_n: Scalar, D: Array, K_f: Array, Delta_K: Array,
) -> tuple[Scalar, Scalar, Scalar]:
    grad_sigma_n = 2 * sigma_n * np.trace(Delta_K)
    grad_sigma_f = 2 * _inner(Delta_K, K_f) / sigma_f
    grad_ell = _inner(D * Delta_K, K_f) / ell ** 3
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
    Delta_K = _Delta_K(K_factors, alpha)
    grad_sigma_n, grad_sigma_f, grad_ell = _grad_sigma_n_to_grad_ell(ell, sigma_f, sigma_n, D, K_f, Delta_K)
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
    Delta_K = _Delta_K(K_factors, alpha)
    grad_sigma_n, grad_sigma_f, grad_ell = _grad_sigma_n_to_grad_ell(ell, sigma_f, sigma_n, D, K_f, Delta_K)
    return L, (grad_sigma_n, grad_sigma_f, grad_ell)


def _compute_bound_hvp(
    y: Array, ell: Scalar, sigma_f: Scalar, sigma_n: Scalar, D: Array, sigma_n_direction: Scalar,
    sigma_f_direction: Scalar, ell_direction: Scalar,
) -> tuple[Scalar, Scalar, Scalar]:
    exp_Z, K_f, K_factors, alpha = _K_f_and_alpha(y, ell, sigma_f, sigma_n, D)
    Delta_K = _Delta_K(K_factors, alpha)
    t1 = 4 * ell * ell_direction / (2 * ell ** 2) * D
    Z_change = t1 / (2 * ell ** 2)
    K_f_change = 2 * sigma_f * sigma_f_direction * exp_Z + sigma_f ** 2 * (exp_Z * Z_change)
    K_change = _add_diagonal(K_f_change, 2 * sigma_n * sigma_n_direction)
    alpha_change = -K_factors.solve(K_change.dot(alpha))
    t2 = _outer(alpha_change, alpha)
    Delta_K_change = 1 / 2 * (t2 + t2.T + K_factors.solve(K_factors.solve(K_change).T).T)
    grad_sigma_n_change = 2 * sigma_n_direction * np.trace(Delta_K) + 2 * sigma_n * np.trace(Delta_K_change)
    t3 = 2 * _sums(np.einsum("ij,ji->i", Delta_K_change, K_f) + np.einsum("ij,ji->i", Delta_K, K_f_change)) / sigma_f
    grad_sigma_f_change = t3 - 2 * _inner(Delta_K, K_f) * sigma_f_direction / sigma_f ** 2
    t4 = -3 * _inner(D * Delta_K, K_f) * ell ** 2 * ell_direction / ell ** 6
    grad_ell_change = (D * Delta_K_change * K_f + D * Delta_K * K_f_change).sum() / ell ** 3 + t4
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

    Make a new Objective if the data changes: only the arrays that are worked on in advance are copied.
    """

    def __init__(self, X: ArrayLike, y: ArrayLike) -> None:
        check = _Checked(_nothing, "X y")
        data = _Data(check.known(X, y))
        data.copy("X")
        data.prepare(_compute_prepare, "D")
        self._value = _Bound(_compute_bound_L, "sigma_n sigma_f ell", data)
        self._value_and_grad = _Bound(_compute_bound_value_and_grad, "sigma_n sigma_f ell", data)
        self._hvp = _Bound(
            _compute_bound_hvp, "sigma_n sigma_f ell sigma_n_direction sigma_f_direction ell_direction", data,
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

    def hessian(self, sigma_n: Scalar, sigma_f: Scalar, ell: Scalar) -> Array:
        """The Hessian over all the parameters, with their entries in order, each array's row by row."""
        return _hessian(self._hvp, [sigma_n, sigma_f, ell])

    def flat(self, sigma_n: Scalar, sigma_f: Scalar, ell: Scalar) -> Flat:
        """The problem over one flat vector that starts at these parameters, for `scipy.optimize.minimize`."""
        return Flat(self._value, self._value_and_grad, self._hvp, -1, [sigma_n, sigma_f, ell])

    def fit(self, sigma_n: Scalar, sigma_f: Scalar, ell: Scalar, *, rate: float | None = None, max_steps: int = 10_000) -> Fit:
        """Maximises L from these parameters, in float64. The result says whether it `converged`.

        With a `rate`, each step is that multiple of the gradient. Without one, steps are found as it goes.
        Raises FitError if the value diverges or is not a number, or if the search ends where an assumption is broken.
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
        if b.ndim > 2:
            return self.solve(b.reshape(len(b), -1), transposed).reshape(b.shape)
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


@cache
def _monomials(size: str) -> list[tuple[int, list[str]]]:
    """The coefficient and the names of each term."""
    found = []
    for sign, term in re.findall(r"(-?)([^+-]+)", size):
        factors = term.split("*")
        coefficient = math.prod(int(factor) for factor in factors if factor.isdigit())
        found.append((-coefficient if sign else coefficient, [factor for factor in factors if not factor.isdigit()]))
    return found


def _size(size: str, known: dict[str, Any]) -> int | None:
    """Its value, if that of each name in it is known."""
    total = 0
    for coefficient, names in _monomials(size):
        if any(known.get(name) is None for name in names):
            return None
        total += coefficient * math.prod(known[name] for name in names)
    return total


def _spaced(size: str) -> str:
    return re.sub(r"(?<=.)([+-])", r" \1 ", size)


def _require_sizes(sizes: Sequence[str], known: dict[str, Any]) -> None:
    for size in sizes:
        value = known.setdefault(size, None)
        if value is not None:
            if not isinstance(value, int | np.integer) or value < 1:
                raise ValueError(f"{_spaced(size)} must be a whole number from 1, not {value!r:.60}")
            known[size] = int(value)
    _solve_sizes(known)


def _solve_sizes(known: dict[str, Any]) -> None:
    """Finds each name that is the one unknown in a length, and refuses sizes that do not fit."""
    for size, length in list(known.items()):
        if size.isidentifier():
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


def _shaped(name: str, array: Any, sizes: list[str], known: dict[str, Any]) -> Any:
    """The array with these sizes, which become known. A column or a row serves as a vector."""
    shape, before = array.shape, dict(known)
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


def _described(sizes: list[str], known: dict[str, Any]) -> str:
    """Such as "a matrix(N = 4, d)"."""
    values = {size: known.get(size) or _size(size, known) for size in sizes if not size.isdigit()}
    words = [_spaced(size) if values.get(size) is None else f"{_spaced(size)} = {values[size]}" for size in sizes]
    kind = {1: "vector", 2: "matrix"}.get(len(sizes), "tensor")
    return f"a {kind}({', '.join(words)})" if sizes else "a scalar"


_T = TypeVar("_T")


class _Symbol(NamedTuple):
    sizes: str
    properties: str = ""
    checks: Sequence[Callable[..., str | None]] = ()
    classes: str = ""


def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]


def _nothing() -> None:
    """What to check arguments for when they are only to become known."""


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
        optional: str = "",
        sizes: str = "",
    ) -> None:
        self.function, self.names, self.given = function, names.split(), known or {}
        self.sparse, self.lazy, self.factorised = sparse.split(), lazy.split(), factorised.split()
        self.wanted, self.optional, self.sizes = _parameters(function), optional.split(), sizes.split()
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
        known, wanted = self.known(*values), self.wanted
        if missing := [name for name in wanted if known.get(name) is None]:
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
        given = dict(zip(self.names, values, strict=True))
        known = self.given | given
        _require_sizes(self.sizes, known)
        symbols = {n: symbol for n, symbol in self.symbols.items() if given[n] is not None or n not in self.optional}
        for name in symbols:
            known[name] = _array(name, known[name], name in self.sparse, name in self.lazy)
        floats = [known[n].dtype for n in symbols if known[n].ndim and not isinstance(given[n], list | tuple)]
        floats = [dtype for dtype in floats if dtype.kind == "f"]
        known.setdefault("dtype", np.float32 if floats and all(dtype.itemsize <= 4 for dtype in floats) else np.float64)
        for name, symbol in symbols.items():
            known[name] = _shaped(name, known[name], symbol.sizes.split(), known)
        for name, symbol in symbols.items():
            array = known[name] if symbol.classes else known[name].astype(known["dtype"], copy=False)
            _check_properties(name, array, known, name in self.factorised)
            known[name] = array.astype(np.intp, copy=False) if symbol.classes else array if array.ndim else array[()]
        for name, symbol in _SYMBOLS.items():  # labels that were bound before their number of classes was known
            if symbol.classes and self.given.get(name) is not None and _size(symbol.classes, self.given) is None:
                _check_properties(name, known[name], known, False)
        return known


def _array(name: str, value: Any, may_be_sparse: bool, may_be_lazy: bool) -> Any:
    if hasattr(value, "to_dask_array"):
        value = value.to_dask_array(lengths=True)
    if hasattr(value, "dask"):
        if not may_be_lazy:
            raise TypeError(f"{name} cannot be a Dask array: this formula does not split by the rows of {name}")
        if isinstance(value._meta, np.ma.MaskedArray):
            raise TypeError(f"{name} cannot be a masked Dask array: fill it, or leave those rows out")
        _check_real(name, value.dtype)
        return value.compute_chunk_sizes() if math.isnan(value.size) else value
    if hasattr(value, "toarray"):
        from scipy.sparse import csr_array

        _check_real(name, value.dtype)
        return csr_array(value) if may_be_sparse else value.toarray()
    try:
        array = np.asarray(value.filled(np.nan) if np.ma.is_masked(value) else value)
        if array.dtype.kind in "biufO" and value is not None:
            return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError):
        pass
    raise TypeError(f"{name} must be an array of real numbers, not {value!r:.60}")


def _check_real(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biufO":
        raise TypeError(f"{name} must be an array of real numbers, not of {dtype}")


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


class _Data:
    """What is `known` before the parameters are: the checked arrays, their sizes, and what is prepared from them."""

    def __init__(self, known: dict[str, Any]) -> None:
        self.known = known
        self.preparation: tuple[Callable[..., Any], str] | None = None
        self.is_widened = False  # whether it holds float64, although results are float32
        self.assumptions: dict[str, _Bound | None] = {}  # for each, the number of entries that break it

    def prepare(self, function: Callable[..., Any], names: str) -> None:
        """Adds the results of `function` to what is known."""
        results = function(*[self.known[name] for name in _parameters(function)])
        self.known.update(zip(names.split(), results if " " in names else [results], strict=True))
        self.preparation = function, names

    def copy(self, names: str) -> None:
        """Keeps these arrays as they are now, since a later change would not reach what is worked out from them."""
        for name in names.split():
            array = self.known[name]
            if not isinstance(getattr(array, "base", None), np.memmap):
                self.known[name] = array.copy("K") if isinstance(array, np.ndarray) else array.copy()

    def in_float64(self) -> _Data:
        wide = _Data({name: _float64(value) for name, value in self.known.items()})
        if self.preparation and self.known["dtype"] is np.float32:
            wide.prepare(*self.preparation)
        wide.assumptions = {text: count and count.on(wide) for text, count in self.assumptions.items()}
        return wide


class _Bound(_Checked[Any]):
    """A checked function of the parameters alone."""

    def __init__(self, function: Callable[..., Any], names: str, data: _Data, factorised: str = "") -> None:
        super().__init__(function, names, data.known, factorised=factorised)
        self.routine, self.data = function, data
        if data.is_widened:
            self.function = partial(_computed_in_float64, function)

    def on(self, data: _Data) -> _Bound:
        return _Bound(self.routine, " ".join(self.names), data, " ".join(self.factorised))


def _float64(value: Any) -> Any:
    if value is np.float32:
        return np.float64
    return value.astype(np.float64) if getattr(value, "dtype", None) == np.float32 else value


def _float32(result: Any) -> Any:
    return tuple(map(_float32, result)) if isinstance(result, tuple) else np.asarray(result, np.float32)[()]


def _computed_in_float64(function: Callable[..., Any], *arguments: Sequence[Any]) -> Any:
    return _float32(function(*map(_float64, arguments)))


_AT_A_MINIMUM = "the gradient is negligible"


_AT_A_KINK = "no step from this kink helps"


_LEVELS_OFF = "the objective levels off, with no optimum"


class _Point(NamedTuple):
    """Outside the function's domain, the value is infinite."""

    x: Array
    value: float
    gradient: Array


class _BFGS:
    """An estimate of the inverse Hessian, as root @ root.T. Near a kink, the matrix itself would run out of digits."""

    def __init__(self, scale: Array) -> None:
        self.root = np.diag(scale)

    def update(self, step: Array, change: Array) -> None:
        """Learns that this step, a multiple of the last that it gave, changed the gradient by this much."""
        curvature = step @ change
        unit = self.last / np.linalg.norm(self.last)
        self.root += np.outer(step, unit / np.sqrt(curvature) - change @ self.root / curvature)

    def step(self, gradient: Array) -> Any:
        self.last = -gradient @ self.root
        return self.root @ self.last


class _LimitedBFGS:
    """The same estimate from the last few steps alone (L-BFGS): cheaper, and quicker to find its scale."""

    def __init__(self, scale: Array) -> None:
        self.diagonal = scale**2
        self.pairs: deque[tuple[Array, Array]] = deque(maxlen=min(100, 10 + 5_000_000 // len(scale)))

    def update(self, step: Array, change: Array) -> None:
        self.pairs.append((step, change))
        self.diagonal *= (step @ change) / (change**2 @ self.diagonal)

    def step(self, gradient: Array) -> Any:
        """By the two-loop recursion."""
        weights = []
        for step, change in reversed(self.pairs):
            weights.append(step @ gradient / (step @ change))
            gradient = gradient - weights[-1] * change
        direction = self.diagonal * gradient
        for (step, change), weight in zip(self.pairs, reversed(weights), strict=True):
            direction += (weight - change @ direction / (step @ change)) * step
        return -direction


class _Search:
    """`steps()` gives one point after another. When it ends, `reason` says why."""

    def __init__(
        self, function: Callable[[Array], tuple[float, Array]], hessp: Callable[[Array, Array], Array], x: Array
    ) -> None:
        self.function, self.hessp = function, hessp
        self.start = self.point = self.at(x)
        self.scale = np.ones(len(x))  # in these units, each parameter has a curvature near 1
        self.unit = min(abs(self.start.value) or 1, 1)  # what to compare a gain with when the value nears 0
        self.floor = 1e-30 * self.unit  # a smaller gain than this is none
        self.random = np.random.default_rng(0)
        self.reason = ""

    def at(self, x: Array) -> _Point:
        return _Point(x, *self.function(x))

    def length(self, step: Array) -> Any:
        return np.linalg.norm(step / self.scale)

    def steps(self) -> Iterator[_Point]:
        yield from islice(self.quasi_newton_steps(_LimitedBFGS, self.scale, self.point), 100)
        yield from islice(self.newton_steps(), 30)
        kind = _BFGS if len(self.scale) <= 1000 else _LimitedBFGS
        while not self.reason:
            before = self.point.value
            yield from islice(self.quasi_newton_steps(kind, self.scale, self.point), 1000 + 10 * len(self.scale))
            yield from islice(self.newton_steps(), 30)
            if self.reason or self.has_gained(before):
                continue
            # BFGS soon shrinks steps that are too long, but steps that are too short for a narrow valley stay so.
            yield from islice(self.quasi_newton_steps(kind, 1e6 * self.scale, self.nudged()), 1000)
            if not self.has_gained(before):
                self.reason = self.why_stalled()
        # A loss that only tends to 0, as on separable classes, has a negligible gradient too.
        twice_as_far = self.at(2 * self.point.x - self.start.x)
        if 0 <= twice_as_far.value < self.point.value / 2:
            self.reason = _LEVELS_OFF

    def has_gained(self, before: float) -> bool:
        return before - self.point.value > 1e-10 * abs(before) + 1e-12 * self.unit

    def nudged(self) -> _Point:
        """A point near the best one, and off its kinks."""
        x, value, _ = self.point
        return self.at(x + 1e-2 * math.sqrt(abs(value)) * self.scale * self.random.normal(size=len(x)))

    def line_search(self, start: _Point, step: Array, trials: int) -> _Point | None:
        """A point along the step at which the value has fallen and the slope has eased (the weak Wolfe conditions)."""
        fall = max(-float(start.gradient @ step), 0.0)
        low, high, length, found = 0.0, math.inf, 1.0, None
        for _ in range(trials):
            point = self.at(start.x + length * step)
            if point.value < start.value - 1e-4 * length * fall:
                low, found = length, point
                if -point.gradient @ step < fall / 2:
                    break
            else:
                high = length
            if start.value - length * fall == start.value or (point.x == start.x).all():
                break  # the rest is lost in rounding
            length = min(2 * length, (low + high) / 2)
        return found

    def quasi_newton_steps(self, kind: type[_BFGS | _LimitedBFGS], scale: Array, point: _Point) -> Iterator[_Point]:
        estimate, reach, idle = None, 1.0, 0
        while point.gradient.any() and idle < 200 and not 0 < abs(point.value) < self.floor:
            if estimate is None:
                estimate = kind(scale)
                step = estimate.step(point.gradient)
                step *= reach / np.abs(step / self.scale).max()
                found = self.line_search(point, step, 200)
                if not found and idle:
                    return
                # On a kink the gradient need not lead down. A little way off it, the curvature shows what does.
                found = found or self.at(point.x + 1e-9 * step)
            elif not (found := self.line_search(point, estimate.step(point.gradient), 100)):
                estimate = None
                continue
            step, change = found.x - point.x, found.gradient - point.gradient
            if step @ change > -1e-10 * (step @ point.gradient) > 0:
                estimate.update(step, change)
            else:
                estimate = None
            point, reach, idle = found, 4 * np.abs(step / self.scale).max(), idle + 1
            if point.value < self.point.value:
                self.point, idle = point, 0
                yield point

    def newton_steps(self) -> Iterator[_Point]:
        while True:
            self.rescale()
            point, (step, gain) = self.point, self.newton_step()
            rounding = (1e-15 * self.length(point.x)) ** 2
            if gain <= max(1e-20 * abs(point.value), rounding, self.floor):
                if not (found := self.off_a_plateau()):
                    self.reason = _LEVELS_OFF if self.runs_away(step) else _AT_A_MINIMUM
            elif not (found := self.line_search(point, step, 30)):
                # Values can be too coarse to show a gain that slopes still show.
                whole = self.at(point.x + step)
                if whole.value <= point.value + 1e-9 * abs(point.value) and abs(whole.gradient @ step) < gain / 2:
                    found = whole._replace(value=min(whole.value, point.value))
            if not found:
                return
            self.point = found
            yield found

    def rescale(self) -> None:
        """Brings the length of each row of the scaled Hessian near 1, as random products measure it (Ruiz's method)."""
        x, value, gradient = self.point
        for _ in range(8):
            probes = (self.scale * self.random.normal(size=len(x)) for _ in range(6))
            lengths = self.scale * np.sqrt(sum(self.hessp(x, probe) ** 2 for probe in probes) / 6)
            is_curved = (lengths > 0) & (lengths < math.inf)
            logs = np.log(np.where(is_curved, lengths, 1))
            typical = np.median(logs)
            logs[np.abs(logs - typical) < 1.5] = typical  # so small a difference may be the probes' own scatter
            self.scale = self.scale * np.exp(-logs / 2)
            if np.abs(logs).max() < 1:
                break
        if not is_curved.all():  # between kinks, slope**2 / value stands for the curvature
            nearby = x * self.random.uniform(0.5, 1.5, size=(4, len(x)))
            slopes = np.max([np.abs(gradient), *(np.abs(self.at(other).gradient) for other in nearby)], axis=0)
            scale = math.sqrt(abs(value) + self.floor) / slopes
            self.scale = np.where(~is_curved & (scale > 0) & (scale < math.inf), scale, self.scale)

    def newton_step(self) -> tuple[Array, float]:
        """The Newton step by conjugate gradients, and the fall that its slope promises (the Newton decrement).

        Each direction is made conjugate to all those before it, and its curvature is measured along it. That keeps
        digits which a Hessian matrix loses when columns of the data are nearly parallel.
        """
        x, value, gradient = self.point
        # How far rounding moves the gradient shows which of its slopes mean something.
        jitters = 1 + 1e-15 * self.random.normal(size=(4, len(x)))
        noise = np.array([self.at(x * jitter).gradient - gradient for jitter in jitters])
        kept = min(len(x), 2 + 2_000_000 // len(x))
        directions, products = np.zeros((2, kept, len(x)))
        step, gain, residual = np.zeros(len(x)), 0.0, -gradient
        for k in range(min(len(x), 1000)):
            # A rough step will do to go on with, but a verdict needs the flattest directions too.
            tolerance = 1e-3 if gain > 1e-9 * abs(value) + self.floor else 1e-10
            if np.linalg.norm(self.scale * residual) <= tolerance * np.linalg.norm(self.scale * gradient):
                break
            direction = self.scale**2 * residual
            for _ in range(2):  # the second pass removes the rounding of the first
                direction -= (products[:k] @ direction) @ directions[:k]
            direction /= self.length(direction)
            product = self.hessp(x, direction)
            slope, curvature = float(direction @ residual), float(direction @ product)
            is_noise = abs(slope) <= 30 * np.abs(noise @ direction).max()
            if is_noise and not curvature > 1e-8:
                break  # the function may be constant along this direction
            if not 0 < abs(curvature) < math.inf:
                return step + direction * math.copysign(math.sqrt(abs(value) + self.floor), slope), math.inf
            step += slope / abs(curvature) * direction
            gain += slope * slope / abs(curvature)
            if curvature < 0:
                break
            residual = residual - slope / curvature * product
            directions[k % kept], products[k % kept] = direction, product / curvature
        # If the directions were cut short, the scaled gradient still bounds the gain: no curvature exceeds len(x).
        downhill = -self.scale * (self.scale * gradient) / len(x)
        least_gain = float(-downhill @ gradient)
        return (step, gain) if gain >= least_gain / 100 else (downhill, least_gain)

    def off_a_plateau(self) -> _Point | None:
        """A lower point far down a slope that is next to nothing here, as that of exp(x) is at -100."""
        x, value, gradient = self.point
        low, high, noticeable = 0.0, 4000.0, 1e-9 * abs(value) + self.floor
        for _ in range(10):
            length = (low + high) / 2
            point = self.at(x - length * self.scale**2 * gradient)
            if point.value < value - noticeable:
                return point
            low, high = (length, high) if point.value <= value + noticeable else (low, length)
            if low == 2000:  # it is level all the way
                break
        return None

    def runs_away(self, step: Array) -> bool:
        """Whether a step that gains next to nothing is long, and far beyond it the function has still not turned up."""
        if self.length(step) <= 1e-6 * self.length(self.point.x):
            return False
        far = self.at(self.point.x + 100 * step)
        return bool(far.value < math.inf and far.gradient @ step <= 0)

    def why_stalled(self) -> str:
        x, value, gradient = self.point
        step, gain = self.newton_step()
        if gain <= 1e-12 * abs(value):
            return _LEVELS_OFF if self.runs_away(step) else _AT_A_MINIMUM
        # At a kink the slope jumps within a step that changes neither the value nor the parameters noticeably.
        fall = -gradient @ step
        for_value = (1e-9 * abs(value) + 1e3 * self.floor) / fall
        for_parameters = 1e-10 * self.length(x) / self.length(step)
        beyond = self.at(x + max(for_value, for_parameters) * step)
        if beyond.value < math.inf and -beyond.gradient @ step < fall / 2:
            return _AT_A_KINK
        return "no step helps, although the gradient is not small"


class _Chart:
    """Free coordinates for a parameter, so that no step can take it out of its set.

    They are the entries that its structure leaves free; their logarithms if it is positive, or the entries of its
    Cholesky factor if it is positive definite. A tensor is a stack of such matrices.
    """

    def __init__(self, name: str, start: Any) -> None:
        words, self.shape = _SYMBOLS[name].properties.split(), np.shape(start)
        is_matrix = len(self.shape) >= 2
        self.rooted = is_matrix and "spd" in words and "diagonal" not in words
        self.logged = not self.rooted and ("positive" in words or "spd" in words)
        self.mirrored = is_matrix and "symmetric" in words and not self.rooted
        self.free = np.ones(self.shape, bool)
        if is_matrix and ({"lower", "diagonal"} & set(words) or self.rooted or self.mirrored):
            self.free = np.tril(self.free)
        if is_matrix and {"upper", "diagonal"} & set(words):
            self.free = np.triu(self.free)
        self.is_plain = not (self.rooted or self.logged)

    def coordinates(self, a: Any) -> Any:
        entries = np.asarray(np.linalg.cholesky(a) if self.rooted else a, float)[self.free]
        return np.log(entries) if self.logged else entries

    def exact(self, a: Any) -> Any:
        """In float64, without the asymmetry that float32 is allowed."""
        a = np.asarray(a, float)
        return (a + a.mT) / 2 if self.rooted or self.mirrored else a

    def filled(self, entries: Array) -> Any:
        a = np.zeros(self.shape)
        a[self.free] = entries
        return a + np.tril(a, -1).mT if self.mirrored else a

    def gathered(self, a: Any) -> Any:
        return np.asarray(a + np.tril(a.mT, -1) if self.mirrored else a)[self.free]

    def point(self, x: Array) -> Any:
        a = self.filled(np.exp(x) if self.logged else x)
        return a @ a.mT if self.rooted else a[()]

    def direction(self, x: Array, v: Array) -> Any:
        a = self.filled(np.exp(x) * v if self.logged else v)
        return a @ self.filled(x).mT + self.filled(x) @ a.mT if self.rooted else a[()]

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

    def __init__(self, value: _Bound, descent: _Bound, hvp: _Bound, sign: int, start: Sequence[Any]) -> None:
        self._value, self._descent, self._hvp, self.sign = value, descent, hvp, sign
        self.assumptions = descent.data.assumptions
        descent(*start)  # for its errors
        known = descent.known(*start)
        self._dtype, self.start = known["dtype"], [known[name] for name in descent.names]
        self._charts = [_Chart(name, known[name]) for name in descent.names]
        self._ends = np.cumsum([chart.free.sum() for chart in self._charts])[:-1]
        self.x0 = self.coordinates(self.packed(self.start))

    def in_float64(self) -> Flat:
        if self._dtype is np.float64:
            return self
        data = self._descent.data.in_float64()
        start = [chart.exact(array) for chart, array in zip(self._charts, self.start, strict=True)]
        return Flat(self._value.on(data), self._descent.on(data), self._hvp.on(data), self.sign, start)

    def broken(self, parameters: Any) -> list[str]:
        """The assumptions that do not hold for these parameters."""
        broken = []
        for text, count in self.assumptions.items():
            if count is None:
                raise FitError(f"fit cannot check `assume {text}`: give its derivative a name, and use that")
            if count(*self.listed(parameters)):
                broken.append(text)
        return broken

    def _parts(self, *vectors: Array) -> list[tuple[Any, ...]]:
        return list(zip(self._charts, *(np.split(vector, self._ends) for vector in vectors), strict=True))

    def listed(self, arrays: Any) -> Any:
        return arrays if len(self._charts) > 1 else [arrays]

    def packed(self, arrays: Sequence[Any]) -> Any:
        typed = [np.asarray(array, self._dtype)[()] for array in arrays]
        return tuple(typed) if len(typed) > 1 else typed[0]

    def coordinates(self, parameters: Any) -> Any:
        pairs = zip(self._charts, self.listed(parameters), strict=True)
        return np.concatenate([chart.coordinates(array) for chart, array in pairs])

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
        if not all(chart.is_plain for chart in self._charts):
            gradients = self.listed(self._descent(*parameters)[1])
            result = [r + chart.bend(p, g, d) for r, (chart, p, d), g in zip(result, parts, gradients, strict=True)]
        return self.sign * np.concatenate(result, dtype=float)

    def curvature(self, x: Array, v: Array) -> Any:
        """`hessp`, or a difference of gradients if that needs a derivative that was not given."""
        if all(self._hvp.given.get(name, 0) is not None for name in self._hvp.wanted):
            return self.hessp(x, v)
        length = 1e-6 * (1 + np.abs(x).max()) / np.abs(v).max()
        return (self.value_and_grad(x + length * v)[1] - self.value_and_grad(x - length * v)[1]) / (2 * length)


def _hessian(hvp: _Bound, parameters: Sequence[Any]) -> Array:
    """One product for each entry of each parameter."""
    known = hvp.known(*parameters, *parameters)
    arrays = [known[name] for name in hvp.names[: len(parameters)]]
    ends = np.cumsum([array.size for array in arrays])
    rows = []
    for unit in np.eye(ends[-1], dtype=known["dtype"]):
        directions = [part.reshape(array.shape) for part, array in zip(np.split(unit, ends[:-1]), arrays, strict=True)]
        products = hvp(*arrays, *directions)
        rows.append(np.concatenate([np.ravel(product) for product in (products if len(arrays) > 1 else [products])]))
    hessian: Array = (np.array(rows) + np.transpose(rows)) / 2
    return hessian


class _Outcome(NamedTuple):
    parameters: Any
    history: list[float]
    reason: str
    converged: bool


class Fit(_Outcome):
    """The parameter or a tuple of them, the objective's value at the start and after each step, and why it stopped.

    `gradient_norm` is the length of the gradient there, less the part that constraints hold back.
    """

    gradient_norm: float

    def __reduce__(self) -> Any:
        """As a namespace, which can be loaded where this module cannot be imported."""
        return SimpleNamespace, (), self._asdict() | vars(self)


def _fit_result(outcome: _Outcome, gradients: Sequence[Any]) -> Fit:
    result = Fit(*outcome)
    result.gradient_norm = math.hypot(*(float(np.linalg.norm(gradient)) for gradient in gradients))
    return result


class FitError(ArithmeticError):
    """The objective diverged or was not a number, or its optimum breaks an assumption."""


def _fit(flat: Flat, rate: float | None, max_steps: int) -> Fit:
    if rate is not None and not rate > 0:
        raise ValueError(f"the rate must be positive, not {rate}")
    flat = flat.in_float64()
    start = flat.packed(flat.start)
    if flat.at(start)[0] == math.inf:
        raise FitError("the objective or its gradient is not finite at the starting point")
    with np.errstate(all="ignore"):
        # First, without a step across an assumption's boundary, beyond which the objective may mean nothing.
        if rate is None and flat.assumptions and not flat.broken(start):
            result = _searched(flat, max_steps, stays_inside=True)
            if result.reason == _AT_A_MINIMUM:
                return _fit_result(result, flat.at(result.parameters)[1])
        result = _searched(flat, max_steps) if rate is None else _descended(flat, rate, max_steps)
        if not (broken := flat.broken(result.parameters)):
            return _fit_result(result, flat.at(result.parameters)[1])
    raise FitError(f"the search ends where `assume {broken[0]}` does not hold, and fit does not follow such a boundary")


def _searched(flat: Flat, max_steps: int, stays_inside: bool = False) -> _Outcome:
    def inside(x: Array) -> tuple[float, Array]:
        value, gradient = flat.value_and_grad(x)
        if value < math.inf and flat.broken(flat.unpack(x)):
            return math.inf, np.zeros_like(x)
        return value, gradient

    search = _Search(inside if stays_inside else flat.value_and_grad, flat.curvature, flat.x0)
    steps = ((point.value, flat.unpack(point.x)) for point in search.steps())
    result = _followed(flat, steps, max_steps)
    if not search.reason:
        return result
    return result._replace(reason=search.reason, converged=search.reason in (_AT_A_MINIMUM, _AT_A_KINK))


def _descended(flat: Flat, rate: float, max_steps: int) -> _Outcome:
    """Gradient descent. It has converged if the search cannot do noticeably better from where it ends."""
    result = _followed(flat, _fixed_steps(flat, rate), max_steps)
    if len(result.history) > max_steps:
        return result
    first, last = flat.sign * result.history[0], flat.sign * result.history[-1]
    noticeable = max(1e-9 * abs(last), 1e-20 * min(abs(first), 1))
    search = _Search(flat.value_and_grad, flat.curvature, flat.coordinates(result.parameters))
    is_beaten = any(point.value < last - noticeable for point in islice(search.steps(), max_steps))
    if is_beaten or search.reason not in (_AT_A_MINIMUM, _AT_A_KINK):
        return result._replace(reason=f"steps at rate {rate} no longer help, although this is no optimum")
    return result._replace(reason=search.reason, converged=True)


def _followed(flat: Flat, steps: Iterator[tuple[float, Any]], max_steps: int) -> _Outcome:
    """Where the steps lead, as an outcome that has not converged."""
    parameters = flat.packed(flat.start)
    history = [flat.at(parameters)[0]]
    farthest = 1e30 * (1 + _largest(flat.start))
    for value, parameters in islice(steps, max_steps):
        history.append(value)
        if value < -1e30 * (1 + abs(history[0])) or _largest(flat.listed(parameters)) > farthest:
            raise FitError(f"the objective diverges: it is {flat.sign * value:.3g} after {len(history) - 1} steps")
    history = [flat.sign * value for value in history]
    return _Outcome(parameters, history, f"the limit of {max_steps} steps was reached", False)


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
