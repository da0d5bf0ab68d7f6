"""Each operation, computed directly on arrays of balls.

Nothing here looks at how `derive.ops` defines an operation. The prover trusts those definitions, so a wrong one shows
as a disagreement between the two. A new operation takes one line of `IMPLEMENTATIONS`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat

from derive.check.numeric import ball_functions as fn
from derive.check.numeric import balls
from derive.check.numeric.balls import NAN, ZERO, Array
from derive.check.numeric.structured import projected
from derive.core.op import Call
from derive.core.shapes import to_numpy
from derive.core.sizes import Size
from derive.core.structure import Structure

_TRANSCENDENTAL_COST = 10  # in additions


@dataclass
class Site:
    """A call at a point: what an implementation may need beside the values of the arguments."""

    call: Call
    sizes: Mapping[str, int]
    index_lengths: tuple[int, ...]  # of the call's free indices
    sign: fn.Sign
    spend: Callable[[int], None]

    def lengths(self, sizes: Sequence[Size]) -> tuple[int, ...]:
        return tuple(size.at(self.sizes) for size in sizes)

    @property
    def axes(self) -> tuple[int, ...]:
        """The axes of the first argument that the call runs along, counted from the end."""
        return tuple(place - len(self.call.argument.shape) for place in self.call.along)

    def total(self, array: Array) -> Array:
        """The sum along those axes, with `keepdims`."""
        result: Array = array.sum(axis=self.axes, keepdims=True)
        return result

    def cases(self, argument: Array, sizes: Sequence[Size]) -> Array:
        """An argument with one axis for all the values of the free indices, and then axes of these sizes."""
        return argument.reshape(-1, *self.lengths(sizes))


class Implementation(NamedTuple):
    """`compute` takes the `Site` and then the arguments. Those have an axis for each free index of the call, and then
    their shapes, with ones in front so that they broadcast. The result may have any shape with its entries in order.
    """

    compute: Callable[..., Array]
    cost: int = 1  # for each entry of the largest argument, or of the result
    saturates: bool = False  # whether a large argument makes one term drown another, as in tanh(100) - 1


# The kinds of implementation


def _transcendental(function: Callable[..., arb]) -> Implementation:
    """From a function of single balls."""
    return Implementation(lambda _, *arguments: balls.each(function, *arguments), _TRANSCENDENTAL_COST, saturates=True)


def _piecewise(function: Callable[..., arb]) -> Implementation:
    """From a function of `sign` and single balls."""
    return Implementation(lambda site, *arguments: balls.each(partial(function, site.sign), *arguments), cost=5)


def _of_exponentials(function: Callable[[Site, Array], Array]) -> Implementation:
    """From a function of exp(x)."""
    return Implementation(lambda site, x: function(site, _exp(x)), 2 * _TRANSCENDENTAL_COST, saturates=True)


def _of_matrix(function: Callable[[arb_mat], arb_mat | arb], degree: int = 3) -> Implementation:
    """From a function of one matrix, which takes about n**degree operations."""

    def compute(site: Site, stack: Array) -> Array:
        site.spend(stack.size * stack.shape[-1] ** (degree - 2))
        result_size = prod(site.lengths(site.call.shape)) // prod(site.lengths(site.call.argument.shape[:-2]))
        return _for_each_matrix(function, stack, result_size)

    return Implementation(compute)


def _for_each_matrix(function: Callable[[arb_mat], arb_mat | arb], stack: Array, result_size: int) -> Array:
    """A row of the result's entries for each matrix of the stack."""
    rows, columns = stack.shape[-2:]
    results = []
    for numbers in stack.reshape(-1, rows * columns).tolist():
        if all(map(arb.is_finite, numbers)):
            result = function(arb_mat(rows, columns, numbers))
            results.append([result] if isinstance(result, arb) else result.entries())
        else:
            results.append([NAN] * result_size)
    return np.array(results, dtype=object)


# Reductions


def _exp(x: Array) -> Array:
    return balls.each(arb.exp, x)


def _log(x: Array) -> Array:
    return balls.each(arb.log, x)


def _mean(site: Site, x: Array) -> Array:
    return site.total(x) / prod(x.shape[axis] for axis in site.axes)


def _norm(site: Site, x: Array) -> Array:
    return balls.each(partial(fn.sqrt, site.sign), site.total(x * x))


def _pnorm(site: Site, x: Array, p: Array) -> Array:
    power = partial(fn.power, site.sign)
    magnitudes = balls.each(partial(fn.absolute, site.sign), x)
    return balls.each(power, site.total(balls.each(power, magnitudes, p)), 1 / p)


# Linear algebra


def product_work(left: Array, right: Array) -> int:
    """The operations in `left @ right`."""
    matrices: int = prod(map(max, left.shape[:-2], right.shape[:-2]))
    return 2 * matrices * prod((*left.shape[-2:], right.shape[-1]))


def _solve(site: Site, matrix: Array, right_side: Array) -> Array:
    size = matrix.shape[-1]
    site.spend(matrix.size * size + product_work(matrix, right_side))
    return _for_each_matrix(fn.inverse, matrix, size * size).reshape(matrix.shape) @ right_side


def _matrix_power(site: Site, matrix: Array, exponents: Array) -> Array:
    size, results = matrix.shape[-1], []
    for stack, ball in zip(site.cases(matrix, site.call.shape), exponents.flat, strict=True):
        if not ball.is_integer():
            results.append(balls.filled(stack.shape, NAN))
            continue
        exponent = int(ball.unique_fmpz())
        site.spend(2 * stack.size * size * exponent.bit_length())
        powers = _for_each_matrix(partial(fn.matrix_power, exponent=exponent), stack, size * size)
        results.append(powers.reshape(stack.shape))
    return np.stack(results)


def _einsum(site: Site, *arguments: Array) -> Array:
    inputs, output = site.call.detail
    operands = [site.cases(value, node.axes) for value, node in zip(arguments, site.call.arguments, strict=True)]
    length_of: dict[str, int] = {}
    for letters, operand in zip(inputs, operands, strict=True):
        length_of.update(zip(letters, operand.shape[1:], strict=True))
    site.spend(len(operands) * prod(site.index_lengths) * prod(length_of.values()))
    subscripts = ",".join(f"...{letters}" for letters in inputs) + f"->...{output}"
    result: Array = np.einsum(subscripts, *operands)
    return result


# Views


def _transpose(site: Site, x: Array) -> Array:
    order = site.call.detail
    return site.cases(x, site.call.argument.shape).transpose(0, *(1 + place for place in order))


def _along_axis(array: Array, positions: Array, axis: int) -> Array:
    """`np.take`, with NaN outside the axis."""
    taken = balls.picked(np.moveaxis(array, axis, 0), [positions.ravel()])
    return np.moveaxis(taken, 0, axis)


def _slice(site: Site, x: Array) -> Array:
    ranges = site.call.detail
    for axis, part in enumerate(ranges, start=-len(ranges)):
        start, length = site.lengths([part.start, part.length])
        x = _along_axis(x, start + part.step * np.arange(length), axis)
    return x


def _take(site: Site, array: Array, labels: Array) -> Array:
    array_node, labels_node = site.call.arguments
    pairs = zip(site.cases(array, to_numpy(array_node.shape)), site.cases(labels, labels_node.shape), strict=True)
    return np.stack([_along_axis(own_array, own_labels, site.call.detail) for own_array, own_labels in pairs])


def _onehot(site: Site, labels: Array) -> Array:
    [classes] = site.lengths(site.call.shape[-1:])
    return balls.ones_where(labels.astype(float)[..., None] == np.arange(classes))


IMPLEMENTATIONS: dict[str, Implementation] = {
    # Entry by entry
    "pi": Implementation(lambda _: balls.filled((), arb.pi())),
    "exp": _transcendental(arb.exp),
    "log": _transcendental(arb.log),
    "log1p": _transcendental(arb.log1p),
    "sin": _transcendental(arb.sin),
    "cos": _transcendental(arb.cos),
    "tan": _transcendental(arb.tan),
    "arctan": _transcendental(arb.atan),
    "sinh": _transcendental(arb.sinh),
    "cosh": _transcendental(arb.cosh),
    "tanh": _transcendental(arb.tanh),
    "sigmoid": _transcendental(lambda x: 1 / (1 + (-x).exp())),
    "softplus": _transcendental(lambda x: x.exp().log1p()),
    "erf": _transcendental(arb.erf),
    "normcdf": _transcendental(fn.normcdf),
    "gammaln": _transcendental(arb.lgamma),
    "digamma": _transcendental(fn.digamma),
    "polygamma": _transcendental(fn.polygamma),
    "sqrt": _piecewise(fn.sqrt),
    "sign": _piecewise(fn.signum),
    "abs": _piecewise(fn.absolute),
    "maximum": _piecewise(fn.maximum),
    "minimum": _piecewise(fn.minimum),
    "relu": _piecewise(lambda sign, x: fn.maximum(sign, ZERO, x)),
    "clip": _piecewise(fn.clip),
    "where": Implementation(lambda _, *arguments: balls.each(balls.choose, *arguments)),
    "nan_if_any": _piecewise(lambda _, x: ZERO if x.is_zero() else NAN),
    # Along axes
    "sum": Implementation(Site.total),
    "mean": Implementation(_mean),
    "norm": Implementation(_norm, cost=3),
    "pnorm": Implementation(_pnorm, cost=2 * _TRANSCENDENTAL_COST),
    "logsumexp": _of_exponentials(lambda site, weights: _log(site.total(weights))),
    "softmax": _of_exponentials(lambda site, weights: weights / site.total(weights)),
    "log_softmax": _of_exponentials(lambda site, weights: _log(weights / site.total(weights))),
    # Functions of a matrix
    "inv": _of_matrix(fn.inverse),
    "det": _of_matrix(arb_mat.det),
    "logdet": _of_matrix(lambda matrix: abs(matrix.det()).log()),
    "adjugate": _of_matrix(fn.adjugate, degree=4),
    "left_factor": _of_matrix(fn.inverse),
    "right_factor": _of_matrix(lambda matrix: fn.identity(matrix.nrows()), degree=2),
    "pair_products": _of_matrix(fn.pair_products),
    "solve": Implementation(_solve),
    "matrix_power": Implementation(_matrix_power),
    # The language lacks these three, but a repair may say that a claim meant them.
    "expm": _of_matrix(arb_mat.exp, degree=4),
    "cosm": _of_matrix(lambda matrix: fn.exp_of_imaginary(matrix).real, degree=4),
    "sinm": _of_matrix(lambda matrix: fn.exp_of_imaginary(matrix).imag, degree=4),
    # Linear and bilinear maps
    "trace": Implementation(lambda _, A: A.diagonal(axis1=-2, axis2=-1).sum(axis=-1, keepdims=True)),
    "diagonal": Implementation(lambda _, A: A.diagonal(axis1=-2, axis2=-1)),
    "diag": Implementation(lambda _, x: balls.masked(x, np.eye(x.shape[-2]))),
    "tril": Implementation(lambda _, A: projected(A, Structure.LOWER)),
    "triu": Implementation(lambda _, A: projected(A, Structure.UPPER)),
    "dot": Implementation(lambda _, x, y: x.mT @ y),
    "outer": Implementation(lambda _, x, y: x * y.mT),
    "kron": Implementation(lambda _, A, B: A[..., :, None, :, None] * B[..., None, :, None, :]),
    "einsum": Implementation(_einsum),
    # Views
    "vec": Implementation(lambda _, A: A.mT),
    "reshape": Implementation(lambda _, x: x),
    "transpose": Implementation(_transpose),
    "slice": Implementation(_slice),
    "concatenate": Implementation(lambda site, *parts: np.concatenate(parts, axis=site.call.detail)),
    "take": Implementation(_take),
    "onehot": Implementation(_onehot),
}
