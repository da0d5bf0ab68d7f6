"""Runs a module's functions on NumPy's arrays, for its trial. Each is compiled as a whole, which is quicker."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

_UNOPTIMISED = {"xla_backend_optimization_level": 0}


def value(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    function, arrays = _of_arrays(function, arguments)
    return _run(lambda own: function(**own), arrays)


def value_and_gradients(
    function: Callable[..., Any], arguments: Mapping[str, Any], weights: Any, by: Sequence[str]
) -> Any:
    """By the function's backward pass."""
    function, arrays = _of_arrays(function, arguments)

    def both(own: dict[str, Any]) -> Any:
        result, pull_back = jax.vjp(lambda arguments: function(**arguments), own)
        [gradients] = pull_back(weights)
        return result, [gradients[name] for name in by]

    return _run(both, arrays)


def _of_arrays(function: Callable[..., Any], arguments: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The function with its sizes and callables given, and the arguments that are left."""
    given: dict[str, Any] = {name: size for name, size in arguments.items() if isinstance(size, int)}
    given |= {name: partial(_on_host, own) for name, own in arguments.items() if callable(own)}
    return partial(function, **given), {name: array for name, array in arguments.items() if name not in given}


def _on_host(function: Callable[[Any], Any], z: Any) -> Any:
    return jax.pure_callback(lambda own: np.asarray(function(np.asarray(own))), z, z)


def _run(function: Callable[[Any], Any], arrays: dict[str, Any]) -> Any:
    with jax.enable_x64(True), jax.default_device("cpu"):
        return jax.tree.map(np.asarray, jax.jit(function, compiler_options=_UNOPTIMISED)(arrays))
