"""The flat objective of parameters that have a structure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from derive.targets.support.fitting import SafeFlat, _Assumptions
from derive.targets.support.flat import _raveled
from derive.targets.support.special import Array


class _Chart:
    """Free coordinates for a parameter, so that no step can take it out of its set.

    They are the entries that its structure leaves free; their logarithms if it is positive, or the entries of its
    Cholesky factor if it is positive definite. A tensor is a stack of such matrices.
    """

    def __init__(self, structure: str, shape: tuple[int, ...]) -> None:
        words, self.shape = structure.split(), shape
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
        return self.gradient(v, g) if self.rooted else self.gradient(x, g) * v if self.logged else 0 * v


class ChartedFlat(SafeFlat):
    """A `Flat` in free coordinates. There is a text for each parameter, with the properties that it must keep."""

    def __init__(
        self, objective: Any, sign: int, start: dict[str, Any], assumptions: _Assumptions, structures: Sequence[str]
    ) -> None:
        super().__init__(objective, sign, start, assumptions)
        self.charts = [_Chart(words, array.shape) for words, array in zip(structures, self.start, strict=True)]
        self.x0 = self.coordinates(self.start)

    def coordinates(self, arrays: Sequence[Any]) -> Array:
        return _raveled([chart.coordinates(array) for chart, array in zip(self.charts, arrays, strict=True)])

    def parts(self, *vectors: Array) -> list[tuple[Any, ...]]:
        """Each chart, with its part of each vector."""
        ends = np.cumsum([chart.free.sum() for chart in self.charts])[:-1]
        return list(zip(self.charts, *(np.split(vector, ends) for vector in vectors), strict=True))

    def arrays(self, x: Array) -> list[Any]:
        return [np.asarray(chart.point(part), self.start[0].dtype)[()] for chart, part in self.parts(x)]

    def in_coordinates(self, x: Array, gradients: Any) -> Array:
        pairs = zip(self.parts(x), _listed(gradients), strict=True)
        return self.sign * _raveled([chart.gradient(part, gradient) for (chart, part), gradient in pairs])

    def hessp(self, x: Array, v: Array) -> Array:
        parts, arrays = self.parts(x, v), self.arrays(x)
        changes = self.objective.hvp(*arrays, *(chart.direction(part, along) for chart, part, along in parts))
        if all(chart.is_plain for chart in self.charts):
            return self.in_coordinates(x, changes)
        pairs = zip(parts, _listed(self.objective.value_and_grad(*arrays)[1]), strict=True)
        bends = [chart.bend(part, gradient, along) for (chart, part, along), gradient in pairs]
        product: Array = self.in_coordinates(x, changes) + self.sign * _raveled(bends)
        return product

    def descended(self, x: Array, gradient: Array, rate: float) -> Array:
        """The step is along the parameters' own gradient, which may take one out of its set."""
        arrays = self.arrays(x)
        pairs = zip(arrays, _listed(self.objective.value_and_grad(*arrays)[1]), strict=True)
        try:
            return self.coordinates([array - self.sign * rate * slope for array, slope in pairs])
        except np.linalg.LinAlgError:
            return np.full_like(x, np.nan)


def _listed(arrays: Any) -> tuple[Any, ...]:
    return arrays if isinstance(arrays, tuple) else (arrays,)
