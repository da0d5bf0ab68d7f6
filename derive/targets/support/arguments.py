"""The checks of a function's arguments."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from derive.targets.support.shape_checks import _require_sizes, _shaped, _size

_T = TypeVar("_T")


class _Symbol(NamedTuple):
    sizes: str
    properties: str = ""
    checks: Sequence[Callable[..., str | None]] = ()
    classes: str = ""


_SYMBOLS: dict[str, _Symbol] = {}  # a module has its own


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


def _transposed(a: Any) -> Any:
    """Unlike `.mT`, this takes vectors, sparse matrices and Dask arrays."""
    return a.swapaxes(-2, -1) if a.ndim > 2 else a.T


# Each of these says what was expected of an array that lacks its property.


def _labels(count: int | None, a: Any) -> str | None:
    if type(a) is np.ndarray and a.dtype == np.int64 and count:
        holds = 0 <= a.item(a.view(np.uint64).argmax()) < count  # a negative number is a huge one in this view
    else:
        holds = a.min() >= 0 and a.max() < (count or math.inf) and (a.dtype.kind != "f" or (a == a // 1).all())
    return None if holds else f"hold whole numbers from 0 {f'to {count - 1}' if count else 'up'}"


def _binary(a: Any) -> str | None:
    return None if np.all((a == 0) | (a == 1)) else "hold only 0 and 1"


def _bipolar(a: Any) -> str | None:
    return None if np.all(abs(a) == 1) else "hold only -1 and 1"


def _positive(a: Any) -> str | None:
    return None if (a if isinstance(a, float | int) else a.min()) > 0 else "be positive"


def _positive_lower(a: Any) -> str | None:
    return "be positive on and below its diagonal" if _positive(a[..., np.tri(*a.shape[-2:]) > 0]) else None


def _positive_upper(a: Any) -> str | None:
    return "be positive on and above its diagonal" if _positive_lower(_transposed(a)) else None


def _positive_diagonal(a: Any) -> str | None:
    return "be positive on its diagonal" if _positive(a.diagonal(0, -2, -1)) else None


def _simplex(a: Any) -> str | None:
    for start in range(0, len(a), step := 8192 if type(a) is np.ndarray and a.ndim > 1 else len(a)):
        part = a[start : start + step]
        if not (part.min() >= 0 and abs(part @ np.ones(a.shape[-1], a.dtype) - 1).max() <= 1e-5):
            return f"be non-negative{', with rows that' if a.ndim > 1 else ' and'} sum to 1"
    return None


def _orthogonal(a: Any) -> str | None:
    product = np.atleast_2d(_transposed(a) @ a)
    return None if abs(product - np.eye(product.shape[-1])).max() <= 1e-5 else "have orthonormal columns"


def _lower(a: Any) -> str | None:
    return "have only zeros above its diagonal (be lower triangular)" if np.triu(a, 1).any() else None


def _upper(a: Any) -> str | None:
    return "have only zeros below its diagonal (be upper triangular)" if np.tril(a, -1).any() else None


def _diagonal(a: Any) -> str | None:
    return "be diagonal" if np.count_nonzero(a) > np.count_nonzero(a.diagonal(0, -2, -1)) else None


def _symmetric(a: Any) -> str | None:
    if type(a) is np.ndarray and a.ndim == 2 and a.size < 10_000 and a.tobytes() == a.tobytes("F"):
        return None
    slack = 1e-5 if a.dtype == np.float32 else 1e-8
    each = (-2, -1) if a.ndim > 2 else None
    if not (a != _transposed(a)).sum() or np.all(abs(a - _transposed(a)).max(each) <= slack * abs(a).max(each)):
        return None
    return "be symmetric"


def _definite(a: Any) -> str | None:
    try:
        np.linalg.cholesky(a)
    except np.linalg.LinAlgError:
        return "be positive definite"
    return None
