"""What stands for a function that is only declared: a·sin(r·x + 1) + b·exp(x/3) + c·x + d, with weights a to d."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache

from derive import ops
from derive.core import expr as e
from derive.core.expr import Expr
from derive.core.walk import nodes


class Coefficient(e.Symbol):
    """One of the weights. It is 1 at a point that gives it no value."""


def example_terms(name: str, order: int, x: Expr) -> dict[Coefficient, Expr]:
    """Each weight, with this derivative of its term. The rate r comes from the name, so that functions differ."""
    rate = e.Number(1 + Fraction(int.from_bytes(name.encode()) % 101, 100))
    if order == 0:
        terms = [ops.sin(rate * x + 1), ops.exp(x / 3), x, ops.UNIT]
    else:
        wave = ops.sin(rate * x + 1 + order * ops.pi() / 2) * rate**order
        terms = [wave, ops.exp(x / 3) / 3**order, e.wrap(int(order == 1)), ops.ZERO]
    return {Coefficient(f"weight {k} of {name}"): term for k, term in enumerate(terms)}


@lru_cache(maxsize=1 << 10)
def example_function(name: str, order: int, x: Expr) -> Expr:
    """A derivative of what stands for an unspecified function."""
    return e.Add(tuple(weight * term for weight, term in example_terms(name, order, x).items()))


def with_steps(every: Iterable[Expr]) -> Iterator[Expr]:
    """These nodes, and those in the steps of their recurrences but for the symbols, which a loop binds."""
    for node in every:
        yield node
        if ops.is_sequence(node):
            yield from with_steps(part for part in nodes(*node.detail.loop.steps) if not isinstance(part, e.Symbol))


@lru_cache(maxsize=1 << 8)
def weights_in(sequence: Expr) -> tuple[Coefficient, ...]:
    """Those of the unspecified functions in a recurrence's steps."""
    functions = (node for node in with_steps([sequence]) if isinstance(node, e.Unspecified))
    return tuple({weight: None for node in functions for weight in example_terms(node.name, 0, e.ZERO)})
