"""Forward plus backward for three layers: the derived backward pass beside the library's own, on one thread.

Usage: python benchmarks/layers.py [--rounds N] [LAYER ...]
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import torch

import derive


def layer_norm(xp, X, gain, bias):
    D = X - X.mean(-1)[..., None]
    return gain * D / xp.sqrt((D**2).mean(-1)[..., None] + 1e-5) + bias


def attention(xp, Q, K, V):
    softmax = torch.softmax if xp is torch else jax.nn.softmax
    return softmax(Q @ K.mT / Q.shape[-1] ** 0.5, -1) @ V


def gated_block(xp, X, W, U, V):
    silu = torch.nn.functional.silu if xp is torch else jax.nn.silu
    return (silu(X @ W) * (X @ U)) @ V


@dataclass(frozen=True)
class Layer:
    stated: str
    typed: Callable  # the same formula, for the library to differentiate
    shapes: list[tuple[int, ...]]
    built_in: Callable | None = None  # PyTorch's fused operation


LAYERS = {
    "layer_norm": Layer(
        """X: tensor(B, T, d); gain, bias: vector(d)
        D = X - mean(X, axis=-1, keepdims=True)
        Y = gain * D / sqrt(mean(D**2, axis=-1, keepdims=True) + 1e-5) + bias""",
        layer_norm,
        [(8, 256, 512), (512,), (512,)],
        lambda X, gain, bias: torch.layer_norm(X, gain.shape, gain, bias),
    ),
    "attention": Layer(
        "Q, K, V: tensor(B, H, T, h); A = softmax(Q @ K.mT / sqrt(h), axis=-1); Y = A @ V",
        attention,
        [(4, 4, 256, 64)] * 3,
        torch.nn.functional.scaled_dot_product_attention,
    ),
    "gated_block": Layer(
        "X: tensor(B, T, d); W, U: matrix(d, p); V: matrix(p, d); Y = (silu(X @ W) * (X @ U)) @ V",
        gated_block,
        [(4, 256, 128), (128, 512), (128, 512), (512, 128)],
    ),
}


def in_torch(function, arrays, weights):
    """A step of forward plus backward, and the bytes that are kept between the two, beside the inputs."""
    inputs, weights = [torch.tensor(a, requires_grad=True) for a in arrays], torch.tensor(weights)
    kept = {}

    def note(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    def step():
        return torch.autograd.grad(function(*inputs), inputs, weights)

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        step()
    return step, sum(size for place, size in kept.items() if place not in [a.data_ptr() for a in inputs])


def in_jax(function, arrays, weights):
    """The same. Each pass is compiled apart, as they are with other layers between them."""
    inputs, weights = [jnp.asarray(a) for a in arrays], jnp.asarray(weights)
    compiled = jax.jit(function)

    def step():
        return jax.block_until_ready(jax.vjp(compiled, *inputs)[1](weights))

    kept = {a.unsafe_buffer_pointer(): a.nbytes for a in jax.tree.leaves(jax.vjp(compiled, *inputs)[1])}
    return step, sum(size for place, size in kept.items() if place not in [a.unsafe_buffer_pointer() for a in inputs])


def contestants(layer):
    problem, rng = derive.parse(layer.stated), np.random.default_rng(0)
    arrays = [rng.normal(size=shape).astype(np.float32) / 4 for shape in layer.shapes]
    weights = rng.normal(size=layer.shapes[0]).astype(np.float32)
    derived, typed = problem.kernels(target="torch").Y, partial(layer.typed, torch)
    functions = {
        "PyTorch, eager, autograd": typed,
        "PyTorch, eager, derived": derived,
        "torch.compile, autograd": torch.compile(typed, fullgraph=True),
        "torch.compile, derived": torch.compile(derived, fullgraph=True),
        "PyTorch, built in": layer.built_in,
    }
    found = {name: in_torch(function, arrays, weights) for name, function in functions.items() if function}
    found["jax.jit, autodiff"] = in_jax(partial(layer.typed, jnp), arrays, weights)
    found["jax.jit, derived"] = in_jax(problem.kernels(target="jax").Y, arrays, weights)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", nargs="*", default=list(LAYERS))
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # before JAX counts the cores
    torch.set_num_threads(1)
    print("| layer | how | ms of CPU time | MiB kept |\n| --- | --- | --- | --- |")
    for title in options.layers:
        found = contestants(LAYERS[title])
        wanted = next(iter(found.values()))[0]()
        times = {name: [] for name in found}
        for name, (step, _) in found.items():
            for got, want in zip(step(), wanted, strict=True):
                assert np.abs(np.asarray(got) - want.numpy()).max() <= 1e-4 * want.abs().max(), name
        for _ in range(options.rounds):  # in turn, so that all meet the same load
            for name, (step, _) in found.items():
                start = time.process_time()
                step()
                times[name].append(time.process_time() - start)
        for name, (_, kept) in found.items():
            print(f"| {title} | {name} | {1e3 * np.median(times[name]):.1f} | {kept / 2**20:.2f} |", flush=True)


if __name__ == "__main__":
    main()
