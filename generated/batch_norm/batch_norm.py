# Written by derive from its catalog, which replaces this file only while it is unedited (digest ef01a291f0b14544).
"""Batch normalisation

Symbols:
    X, G: matrix(N, d)
    gamma, beta: vector(d)
    epsilon: positive scalar

Formulas:
    mu = mean(X, axis=0)
    D = X - mu
    sigma = sqrt(mean(D**2, axis=0) + epsilon)
    X_hat = D / sigma
    g_gamma = sum(G * X_hat, axis=0)
    g_beta = sum(G, axis=0)
    Delta_D = gamma * (G - X_hat * g_gamma / N) / sigma
    g_X = Delta_D - mean(Delta_D, axis=0)
"""

from __future__ import annotations

import math
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from operator import itemgetter
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The formulas. `over_rows` calls `rows` on one block of rows after another, and adds up what it returns.


def _mu(X: Array, N: int) -> tuple[Array, Array]:
    mu = 1 / N * _sums(X.T)
    t1 = -mu
    return mu, t1


def _D(X: Array, t1: Array) -> Array:
    D = X + t1
    return D


def _t2(D: Array, N: int) -> Array:
    t2 = 1 / N * np.einsum("ij,ij->j", D, D)
    return t2


def _sigma(epsilon: Scalar, t2: Array) -> Array:
    sigma = np.sqrt(t2 + epsilon)
    return sigma


def _X_hat_and_g_gamma(G: Array, D: Array, sigma: Array) -> tuple[Array, Array]:
    X_hat = D / sigma
    g_gamma = np.einsum("ij,ij->j", G, X_hat)
    return X_hat, g_gamma


def _compute_g_gamma(X: Array, G: Array, epsilon: Scalar, N: int, d: int, over_rows: Any) -> Array:
    def rows(X: Array) -> tuple[Any, ...]:
        mu, t1 = _mu(X, N)
        return (t1,)

    (t1,) = over_rows(rows, X, sparse=1)

    def rows(X: Array) -> tuple[Any, ...]:
        D = _D(X, t1)
        t2 = _t2(D, N)
        return (t2,)

    (t2,) = over_rows(rows, X, width=d)
    sigma = _sigma(epsilon, t2)

    def rows(X: Array, G: Array) -> tuple[Any, ...]:
        D = _D(X, t1)
        X_hat, g_gamma = _X_hat_and_g_gamma(G, D, sigma)
        return (g_gamma,)

    (g_gamma,) = over_rows(rows, X, G, width=2 * d)
    return g_gamma


def _compute_g_beta(G: Array, over_rows: Any) -> Array:
    def rows(G: Array) -> tuple[Any, ...]:
        g_beta = _sums(G.T)
        return (g_beta,)

    (g_beta,) = over_rows(rows, G, sparse=1)
    return g_beta


def _compute_g_X(X: Array, G: Array, gamma: Array, epsilon: Scalar, N: int) -> Array:
    mu, t1 = _mu(X, N)
    D = _D(X, t1)
    t2 = _t2(D, N)
    sigma = _sigma(epsilon, t2)
    X_hat, g_gamma = _X_hat_and_g_gamma(G, D, sigma)
    Delta_D = gamma / sigma * (G + -1 / N * g_gamma * X_hat)
    g_X = Delta_D - 1 / N * _sums(Delta_D.T)
    return g_X


# The functions to call


def g_gamma(X: ArrayLike, G: ArrayLike, epsilon: Scalar) -> Array:
    """g_gamma = sum(G * X_hat, axis=0)

    Returns a 1-D array of length d.

        X, G: matrix(N, d)
        epsilon: positive scalar
    """
    return _checked_g_gamma(X, G, epsilon)


def g_beta(G: ArrayLike) -> Array:
    """g_beta = sum(G, axis=0)

    Returns a 1-D array of length d.

        G: matrix(N, d)
    """
    return _checked_g_beta(G)


def g_X(X: ArrayLike, G: ArrayLike, gamma: ArrayLike, epsilon: Scalar) -> Array:
    """g_X = Delta_D - mean(Delta_D, axis=0)

    Returns an array of shape (N, d).

        X, G: matrix(N, d)
        gamma: vector(d)
        epsilon: positive scalar
    """
    return _checked_g_X(X, G, gamma, epsilon)


# Support

Array: TypeAlias = NDArray[Any]


Scalar: TypeAlias = float | np.floating[Any]


_ONES = np.ones(4096), np.ones(4096, np.float32)


def _sums(a: Any) -> Any:
    """The sums along the last axis: as a product, they take a fraction of the time."""
    length = a.shape[-1]
    if length <= 4096:
        return a.dot(_ONES[a.dtype.itemsize == 4][:length])
    return a.sum() if a.ndim == 1 else a.dot(np.ones(length, a.dtype))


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


_IN_BLOCKS = {"over_rows": _over_rows}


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


def _dense(array: Any) -> Any:
    return array.toarray() if hasattr(array, "toarray") else array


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


_SYMBOLS = {
    "X": _Symbol("N d"),
    "G": _Symbol("N d"),
    "gamma": _Symbol("d"),
    "epsilon": _Symbol("", "positive", [_positive]),
}
_checked_g_gamma = _Checked(_compute_g_gamma, "X G epsilon", _IN_BLOCKS, sparse="X", lazy="X G")
_checked_g_beta = _Checked(_compute_g_beta, "G", _IN_BLOCKS, sparse="G", lazy="G")
_checked_g_X = _Checked(_compute_g_X, "X G gamma epsilon")
