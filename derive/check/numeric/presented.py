"""A sample at which two sides differ, as the plain numbers that a user is shown."""

from __future__ import annotations

import operator
from fractions import Fraction
from functools import reduce
from math import isfinite
from typing import Any

from flint import arb

from derive.check.numeric import balls
from derive.check.numeric.balls import Array
from derive.check.numeric.falsify import Witness
from derive.check.numeric.link import Link
from derive.check.numeric.samples import Sample
from derive.check.numeric.unspecified import example_terms
from derive.core.expr import UNIT, ZERO, Expr, Number, Symbol
from derive.core.shapes import Shape, is_tensor
from derive.core.sizes import ONE
from derive.core.verdict import Counterexample


def counterexample(link: Link, witness: Witness) -> Counterexample:
    sample, reading = witness.sample, witness.reading
    noise = reading.gap / 2**100  # what a difference leaves of a derivative that is 0
    with balls.precision(link.accuracy):
        values = sample.values()
    return Counterexample(
        sizes=dict(sample.sizes),
        values={s.name: _plain(values[s], s.shape, arb(0)) for s in link.space.symbols},
        left=_plain(reading.left[reading.at], link.left.shape, noise),
        right=_plain(reading.right[reading.at], link.right.shape, noise),
        indices={index.name: value for index, value in zip(link.free, reading.at, strict=True)},
        functions={name: _function(name, sample) for name in link.space.functions},
    )


def _function(name: str, sample: Sample) -> str:
    """What stands for an unspecified function, as a formula in x."""
    terms: list[Expr] = []
    for weight, term in example_terms(name, 0, Symbol("x")).items():
        if value := sample.numbers[weight].item():
            number = Number(Fraction(repr(abs(value))))
            factors = [factor for factor in (number, term) if factor is not UNIT]
            scaled = reduce(operator.mul, factors) if factors else UNIT
            terms.append(-scaled if value < 0 else scaled)
    return str(reduce(operator.add, terms) if terms else ZERO)


def _plain(array: Array, shape: Shape, noise: arb) -> Any:
    """Nested lists, with a tensor's NumPy shape. A vector or a row is a flat list, and a scalar a number."""
    kept = [length for length, size in zip(array.shape, shape, strict=True) if is_tensor(shape) or size is not ONE]
    return balls.each(lambda ball: _number(ball, noise), array).reshape(kept).tolist()


def _number(ball: arb, noise: arb) -> int | float | str:
    """A Python number, or its digits if it is out of a float's range."""
    if not abs(ball) > noise:
        return 0
    value = float(ball)
    if not (value and isfinite(value)):
        return str(ball.str(6, radius=False))
    return int(value) if value.is_integer() and abs(value) < 2**53 else value
