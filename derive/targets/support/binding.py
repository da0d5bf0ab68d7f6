"""The data of an Objective, and the work that is done on it once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from derive.targets.support.arguments import _Checked, _parameters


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
