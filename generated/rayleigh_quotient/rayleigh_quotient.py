# Written by derive from its catalog, which replaces this file only while it is unedited (digest 187c5f7a10e6ec81).
"""The Rayleigh quotient

Symbols:
    A: symmetric matrix(n, n)
    x: vector(n)

Formulas:
    s = x.T @ x
    rho = x.T @ A @ x / s
    g = 2 / s * (A @ x - rho * x)

Holds where s != 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The formulas. `over_rows` calls `rows` on one block of rows after another, and adds up what it returns.


def _s_and_rho(A: Array, x: Array) -> tuple[Array, Scalar, Scalar, Scalar]:
    t1 = A.T.dot(x)
    t2 = t1.dot(x)
    s = x.dot(x)
    rho = t2 / s
    return t1, t2, s, rho


def _compute_rho(A: Array, x: Array) -> Scalar:
    t1, t2, s, rho = _s_and_rho(A, x)
    return rho


def _compute_value_and_grad(A: Array, x: Array) -> tuple[Scalar, Array]:
    t1, t2, s, rho = _s_and_rho(A, x)
    g = 2 / s * (t1 - rho * x)
    return rho, g


def _compute_hvp(A: Array, x: Array, x_direction: Array) -> Array:
    t1, t2, s, rho = _s_and_rho(A, x)
    t3 = x_direction.dot(x)
    s_change = t3 + t3
    t4 = -2 * s_change / (s * s) * (t1 - rho * x)
    t5 = (x_direction.dot(t1) + t1.dot(x_direction)) / s
    rho_change = t5 - t2 * s_change / (s * s)
    t6 = A.dot(x_direction) - (rho_change * x + rho * x_direction)
    g_change = t4 + 2 / s * t6
    return g_change


# The functions to call


def rho(A: ArrayLike, x: ArrayLike) -> Scalar:
    """rho = x.T @ A @ x / s

    Returns a scalar.

        A: symmetric matrix(n, n)
        x: vector(n)

    Holds where s != 0.
    """
    return _checked_rho(A, x)


def g(A: ArrayLike, x: ArrayLike) -> Array:
    """g = 2 / s * (A @ x - rho * x)

    Returns a 1-D array of length n.

        A: symmetric matrix(n, n)
        x: vector(n)

    Holds where s != 0.
    """
    return _checked_value_and_grad(A, x)[1]


def value_and_grad(A: ArrayLike, x: ArrayLike) -> tuple[Scalar, Array]:
    """The value of rho, and its gradient in x.

        A: symmetric matrix(n, n)
        x: vector(n)

    Holds where s != 0.
    """
    return _checked_value_and_grad(A, x)


class Objective:
    """rho as a function of its parameters. The data is checked once, and the work on it alone is done once.

        A: symmetric matrix(n, n)

    Arrays are kept without a copy: make a new Objective if they change.
    """

    def __init__(self, A: ArrayLike) -> None:
        known = _Checked(dict, "A", sparse="A").known(A)
        self._value = _Checked(_compute_rho, "x", known)
        self._value_and_grad = _Checked(_compute_value_and_grad, "x", known)
        self._hvp = _Checked(_compute_hvp, "x x_direction", known)

    def value(self, x: ArrayLike) -> Scalar:
        """The value of rho."""
        return self._value(x)

    def value_and_grad(self, x: ArrayLike) -> tuple[Scalar, Array]:
        """The value of rho, and its gradient."""
        return self._value_and_grad(x)

    def hvp(self, x: ArrayLike, x_direction: ArrayLike) -> Array:
        """The Hessian times a direction, without forming the Hessian."""
        return self._hvp(x, x_direction)

    def flat(self, x: ArrayLike) -> Flat:
        """The problem over one flat vector that starts at these parameters, for `scipy.optimize.minimize`."""
        return Flat(self._value, self._value_and_grad, self._hvp, -1, [x])

    def fit(self, x: ArrayLike, *, rate: float | None = None, max_steps: int = 10_000) -> Fit:
        """Maximises rho from these parameters, until it no longer improves.

        With a `rate`, each step is that multiple of the gradient. Without one, steps are found as it goes.
        Raises FitError if the value diverges or is not a number.
        """
        return _fit(self.flat(x), rate, max_steps)


# Support

Array: TypeAlias = NDArray[Any]


Scalar: TypeAlias = float | np.floating[Any]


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


def _symmetric(a: Any) -> str | None:
    if type(a) is np.ndarray and a.size < 10_000 and a.tobytes() == a.tobytes("F"):
        return None
    slack = 1e-5 if a.dtype == np.float32 else 1e-8
    return None if not (a != a.T).sum() or abs(a - a.T).max() <= slack * abs(a).max() else "be symmetric"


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
    "A": _Symbol("n n", "symmetric", [_symmetric]),
    "x": _Symbol("n"),
    "x_direction": _Symbol("n"),
}
_checked_rho = _Checked(_compute_rho, "A x", sparse="A")
_checked_value_and_grad = _Checked(_compute_value_and_grad, "A x", sparse="A")
