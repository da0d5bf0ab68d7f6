"""A sum against the delta of two affine positions needs no delta.

Σ_a δ(a, i + j) x[a]       is  x[i + j]                    a view
Σ_i δ(a, i + 1) x[i]       is  x, written to [1:]          a sum at those positions
Σ_j δ(a, i + j) w[j]       is  w[a - i], or 0 outside w    a view of a padded copy
"""

from __future__ import annotations

from collections.abc import Callable

from derive.core.sizes import ONE
from derive.program import term_algebra as t
from derive.program.dataflow import Axis, Kind, Term, make
from derive.program.strides import Position, is_backwards

Product = Callable[[list[Term], list[Axis]], Term]  # of some factors, summed over some axes


def without_delta(delta: Term, others: list[Term], over: list[Axis], product: Product, is_final: bool) -> Term | None:
    """The product of the delta and the others, summed `over` these axes. None if the delta is to stay.

    The third form waits until the product `is_final`: a sum over i around it would give the second, at less cost.
    """
    left, right = map(Position.of, delta.operands)
    if left is None or right is None:
        return None
    zero = left - right
    others = [t.spread(t.number(1), delta.axes), *others]
    summed = [axis for axis in zero.steps if axis in over]
    for axis in summed:
        step = zero.steps[axis]
        solution = Position({axis: ONE}) - zero * step
        if step.fixed in (1, -1) and solution.fits(axis.size):
            taken = [t.take(factor, axis, solution.term()) for factor in others]
            return product(taken, [other for other in over if other is not axis])
    if not summed or len(zero.steps) == 1:
        return None
    if len(summed) == len(zero.steps):
        last = summed[0]
        return t.product([_scattered(zero, others, [axis for axis in over if axis is not last], product)], [last])
    if len(zero.steps) - len(summed) > 1 and not is_final:
        return None
    return _scattered(zero, others, over, product)


def _scattered(zero: Position, factors: list[Term], over: list[Axis], product: Product) -> Term:
    """The equation is free = summed. The terms are added up at the summed side, and looked up at the free one."""
    free = Position({axis: step for axis, step in zero.steps.items() if axis not in over})
    if all(map(is_backwards, free.steps.values())):
        zero, free = zero * -1, free * -1
    summed = free - zero
    factors = [part for factor in factors for part in t.factors_of(factor)]
    inside = [factor for factor in factors if set(factor.axes) & set(over)]
    outside = [factor for factor in factors if factor not in inside]
    remaining = [axis for axis in over if axis not in summed.steps]
    if list(free.steps.values()) == [ONE]:
        [axis] = free.steps
        places = summed.guarded(axis.size)
        terms = product([t.take(factor, axis, places) for factor in inside], remaining)
        return t.product([*outside, t.sum_at(terms, places, axis)])
    lowest, highest = summed.bounds
    start, axis = Position({}, lowest), Axis(highest - lowest + 1)
    totals = t.sum_at(product(inside, remaining), (summed - start).term(), axis)
    looked_up = make(Kind.TAKE, None, [totals, (free - start).guarded(axis.size)], (axis,))
    return t.product([*outside, looked_up])
