"""The distance from a point to itself is 0 wherever the point is, so its root has derivative 0 there, not 0/0."""

from __future__ import annotations

from functools import lru_cache
from itertools import combinations

from derive import ops
from derive.calculus.flats import off_flats
from derive.core.expr import Add, Compare, Div, Entry, Expr, Index, Mul, Named, Neg, Pow, Sum, aligned
from derive.core.op import Call
from derive.core.shapes import from_numpy
from derive.core.sizes import ONE
from derive.core.walk import rational, replace
from derive.indices.entries import entry
from derive.indices.letters import Letters
from derive.indices.terms import layout_of, off_diagonal, slots


def apart(distance: Expr, change: Expr) -> Expr:
    """The change of a root or a norm, kept only where the two points of `distance` are different ones."""
    change = off_flats(distance, change)
    own = slots(distance.shape)
    pairs = [(i, j) for indices in (own, distance.free) for i, j in combinations(indices, 2) if i.size is j.size]
    for i, j in pairs:
        if not _is_zero_where_equal(_entry(distance, own), i, j):
            continue
        if i not in own:
            return ops.where(Compare("!=", i, j), change, 0)
        shape = from_numpy(index.size if index and index in (i, j) else ONE for index in layout_of(distance.shape))
        return ops.where(aligned(off_diagonal(i.size), shape), change, 0)
    return change


def _entry(array: Expr, positions: tuple[Expr, ...]) -> Expr:
    return entry(array, positions, Letters())


@lru_cache(maxsize=1 << 12)
def _is_zero_where_equal(scalar: Expr, i: Index, j: Index) -> bool:
    """Whether a formula by components is 0 where i = j, as (x[i] - x[j])**2 is."""
    if i not in scalar.free or j not in scalar.free:
        return False
    match scalar:
        case Add((a, Neg(b))) if replace(a, {i: j}) is replace(b, {i: j}):
            return True
        case Add(terms):
            return all(_is_zero_where_equal(term, i, j) for term in terms)
        case Mul(factors):
            return any(_is_zero_where_equal(factor, i, j) for factor in factors)
        case Pow(base, power):
            return (rational(power) or 0) > 0 and _is_zero_where_equal(base, i, j)
        case Neg(inner) | Div(inner) | Sum(body=inner) | Call(ops.sqrt | ops.abs_, (inner,)):
            return _is_zero_where_equal(inner, i, j)
        case Call(ops.norm, (array,)):
            return _is_zero_where_equal(_entry(ops.sum_(array**2), ()), i, j)
        case Entry(Named(body=body), positions):
            return _is_zero_where_equal(_entry(body, positions), i, j)
    return False
