"""Runs a module's functions on NumPy's arrays, for its trial."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch


def value(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    return _in_numpy(function(**{name: _in_torch(argument) for name, argument in arguments.items()}))


def value_and_gradients(
    function: Callable[..., Any], arguments: Mapping[str, Any], weights: Any, by: Sequence[str]
) -> Any:
    """By the function's backward pass, even where the caller has turned gradients off."""
    with torch.inference_mode(False), torch.enable_grad():
        tensors = {name: _in_torch(argument) for name, argument in arguments.items()}
        inputs = [tensors[name].requires_grad_() for name in by]
        result = function(**tensors)
        return _in_numpy((result, torch.autograd.grad(result, inputs, _in_torch(weights))))


def _in_torch(argument: Any) -> Any:
    if callable(argument):
        return lambda z: _in_torch(argument(_in_numpy(z)))
    return argument if isinstance(argument, int) else torch.from_numpy(np.array(argument))


def _in_numpy(result: Any) -> Any:
    return tuple(map(_in_numpy, result)) if isinstance(result, tuple) else result.detach().cpu().numpy()
