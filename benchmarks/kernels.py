"""Times generated kernels beside jax.jit, PyTorch and torch.compile, and prints the table as Markdown.

Each library runs in a process of its own, on the same numbers, and the results are compared. The processes take
turns on each row, so that a change in the machine's state meets them all alike.
"""

import argparse
import inspect
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import threadpoolctl
from kernels_models import MODELS, OTHERS, SIZES

PEERS = ("jax.jit", "PyTorch", "torch.compile")
ROUNDS = 4
HOPELESS = 10  # a peer that is this many times slower than another is not timed again
EVERY = MODELS | OTHERS


@cache
def module_of(problem):
    import derive

    return derive.parse(problem).kernels()


def with_derive(model, data, parameters):
    module = module_of(model.problem)
    function = module.H if model.hessian else module.value_and_grad
    return partial(function, *((data | parameters)[name] for name in inspect.signature(function).parameters))


def loss_of(model, xp, data, parameters):
    """The loss as a function of the parameters and then the data, by position."""
    return lambda *values: model.loss(xp, **dict(zip((*parameters, *data), values, strict=True)))


def with_jax(model, data, parameters, asynchronous):
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", asynchronous)
    jnp, nn = jax.numpy, jax.nn
    xp = SimpleNamespace(
        **{name: getattr(jnp, name) for name in ("sum", "mean", "exp", "log", "tanh", "where", "diagonal", "identity")},
        **{name: getattr(nn, name) for name in ("relu", "sigmoid", "softmax", "logsumexp")},
        cholesky=jnp.linalg.cholesky,
        solve_lower=partial(jax.scipy.linalg.solve_triangular, lower=True),
        cross_entropy_of_logits=lambda z, y: jnp.mean(nn.softplus(z) - y * z),
        cross_entropy_of_labels=lambda z, y: -jnp.mean(jnp.take_along_axis(nn.log_softmax(z), y[:, None], 1)),
    )
    loss, which = loss_of(model, xp, data, parameters), tuple(range(len(parameters)))
    function = jax.jit(jax.hessian(loss) if model.hessian else jax.value_and_grad(loss, which))
    values = [jnp.asarray(value) for value in (parameters | data).values()]
    if model.hessian:
        return lambda: function(*values).block_until_ready()

    def run():
        result = function(*values)
        result[1][-1].block_until_ready()  # the outputs of one computation are ready together
        return result

    return run


def with_torch(model, data, parameters, compiled):
    import torch

    functional = torch.nn.functional
    shared = ("sum", "mean", "exp", "log", "tanh", "where", "diagonal", "relu", "sigmoid", "softmax", "logsumexp")
    xp = SimpleNamespace(
        **{name: getattr(torch, name) for name in shared},
        identity=partial(torch.eye, dtype=torch.float64),
        cholesky=torch.linalg.cholesky,
        solve_lower=partial(torch.linalg.solve_triangular, upper=False),
        cross_entropy_of_logits=functional.binary_cross_entropy_with_logits,
        cross_entropy_of_labels=functional.cross_entropy,
    )
    loss, count = loss_of(model, xp, data, parameters), len(parameters)
    values = [torch.from_numpy(np.asarray(value)) for value in (parameters | data).values()]
    if compiled:
        torch.compiler.reset()
    if model.hessian:
        function = torch.func.hessian(loss)
        return partial(torch.compile(function, dynamic=False) if compiled else function, *values)
    if compiled:
        function = torch.compile(torch.func.grad_and_value(loss, tuple(range(count))), dynamic=False)
        return lambda: function(*values)[::-1]
    leaves = [value.requires_grad_() for value in values[:count]]

    def run():
        value = loss(*values)
        return value.detach(), torch.autograd.grad(value, leaves)

    return run


# Either way of dispatching can be JAX's faster one.
RUNNERS = [
    ("derive", with_derive),
    ("jax.jit", partial(with_jax, asynchronous=True)),
    ("jax.jit", partial(with_jax, asynchronous=False)),
    ("PyTorch", partial(with_torch, compiled=False)),
    ("torch.compile", partial(with_torch, compiled=True)),
]
LIBRARIES = ("derive", *PEERS)


def flattened(result):
    if isinstance(result, tuple):
        return [array for part in result for array in flattened(part)]
    return [np.array(result.numpy() if hasattr(result, "numpy") else result)]


def seconds(call, budget):
    """The median time of a call, over batches of about 5 ms, after a warm-up."""

    def batch(calls):
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    calls, end = 1, time.perf_counter() + budget / 3
    while time.perf_counter() < end:
        calls = max(1, int(0.005 / batch(calls)))
    times, end = [], time.perf_counter() + budget
    while not times or time.perf_counter() < end:
        times.append(batch(calls))
    return statistics.median(times)


@lru_cache(1)
def prepared(runner, name, size):
    model = EVERY[name]
    return RUNNERS[runner][1](model, *model.data(np.random.default_rng(0), *model.shapes[SIZES.index(size)]))


def results_of(runner, row):
    return flattened(prepared(runner, *row)())


def time_of(runner, row, budget):
    time.sleep(0.15)  # until the last library's threads have stopped spinning
    return seconds(prepared(runner, *row), budget)


def measure(processes, row, budget):
    """Each library's best time."""
    ours, *others = (process.submit(results_of, k, row).result() for k, process in enumerate(processes))
    for (library, _), theirs in zip(RUNNERS[1:], others, strict=True):
        compare(ours, theirs, f"{row}, {library}")
    best = dict.fromkeys(LIBRARIES, np.inf)
    for turn in range(ROUNDS):
        for k, (library, _) in enumerate(RUNNERS):
            if turn == 0 or library not in PEERS or best[library] < HOPELESS * min(best[peer] for peer in PEERS):
                best[library] = min(best[library], processes[k].submit(time_of, k, row, budget).result())
    return best


def compare(ours, theirs, label):
    for own, other in zip(ours, theirs, strict=True):
        if not np.abs(own - other).max() <= 1e-8 * max(1, np.abs(other).max()):
            sys.exit(f"the results differ: {label}")


def shown(time):
    scale, unit = (1e6, "µs") if time < 1e-3 else (1e3, "ms") if time < 1 else (1, "s")
    return f"{time * scale:.3g} {unit}"


def table(rows, budget):
    """Prints the rows, and returns for each how many times faster it is than its fastest peer."""
    processes = [ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for _ in RUNNERS]
    print(f"| model | shape | {' | '.join(LIBRARIES)} | speed-up |\n| --- | --- |{' ---: |' * 5}")
    ratios = {}
    for name, size in rows:
        times = measure(processes, (name, size), budget)
        ratios[name, size] = min(times[peer] for peer in PEERS) / times["derive"]
        shape = " × ".join(f"{length:,}" for length in EVERY[name].shapes[SIZES.index(size)])
        print(f"| {name} | {shape} | {' | '.join(map(shown, times.values()))} | {ratios[name, size]:.2f} |", flush=True)
    for process in processes:
        process.shutdown()
    mean, least, most = statistics.geometric_mean(ratios.values()), min(ratios.values()), max(ratios.values())
    print(f"\nGeometric mean of {len(rows)} rows: {mean:.2f}, from {least:.2f} to {most:.2f}.\n")
    return ratios


def chart(ratios, path):
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(name for name, _ in ratios))
    figure = Figure(figsize=(7, 1.2 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    for size, marker in zip(SIZES, "os^", strict=True):
        points = [(ratio, names.index(name)) for (name, own), ratio in ratios.items() if own == size]
        axes.scatter(*np.reshape(points, (-1, 2)).T, marker=marker, label=size, zorder=2)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="times faster than the fastest of jax.jit, PyTorch and torch.compile")
    axes.set_xticks([0.5, 1, 2, 4, 8, 16], ["0.5", "1", "2", "4", "8", "16"])
    axes.set_yticks(range(len(names)), names)
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=130)


def time_objective(budget):
    """Least squares with the data bound: what that costs once, and what each call costs then."""
    model = MODELS["least squares"]
    module = module_of(model.problem)
    print(
        "| shape | Objective(X, y) | its value_and_grad | the module's value_and_grad |\n| --- | ---: | ---: | ---: |"
    )
    for shape in model.shapes:
        data, parameters = model.data(np.random.default_rng(0), *shape)
        calls = (
            partial(module.Objective, **data),
            partial(module.Objective(**data).value_and_grad, **parameters),
            partial(module.value_and_grad, **data, **parameters),
        )
        print(f"| {shape[0]:,} × {shape[1]} | {' | '.join(shown(seconds(call, budget)) for call in calls)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--others", action="store_true", help="the second set of models and shapes instead")
    parser.add_argument("--only", default="", help="only the rows whose model and size hold this text")
    parser.add_argument("--seconds", type=float, default=0.12, help="how long to time a cell in each round")
    parser.add_argument("--chart", type=Path, help="a picture to write")
    options = parser.parse_args()
    rows = [
        (n, size) for n in (OTHERS if options.others else MODELS) for size in SIZES if options.only in f"{n} {size}"
    ]
    for library in threadpoolctl.threadpool_info():
        print(f"NumPy runs on {library['internal_api']} {library['version']}, for {library.get('architecture')}.\n")
    ratios = table(rows, options.seconds)
    if options.chart:
        chart(ratios, options.chart)
    if not options.others and not options.only:
        time_objective(options.seconds)


if __name__ == "__main__":
    main()
