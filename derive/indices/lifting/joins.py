"""A sum of terms that each fill their own range of an axis, as the join of those parts."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from derive import ops
from derive.core.expr import All, Entry, Expr, Index, zeros
from derive.core.positions import affine
from derive.core.shapes import from_numpy
from derive.core.sizes import ONE, Size
from derive.indices import polynomial as poly
from derive.indices.lifting.axes import Layout
from derive.indices.placements import Placement, typical
from derive.indices.polynomial import Polynomial
from derive.indices.terms import Factor, Term, is_bound, is_delta, spare

_FIRST_SPARE = 300


def joined(polynomial: Polynomial, layout: Layout, lift: Callable[[Polynomial, Layout], Expr]) -> Iterator[Expr]:
    """Σᵢ [p = i] a[i] + Σⱼ [p = j + m] b[j] is concatenate([a, b])[p], for the first axis p on which that works."""
    for place, whole in enumerate(layout):
        if whole and (parts := _by_range(polynomial, whole, _FIRST_SPARE + place)):
            pieces, end = list[Expr](), Size.of(0)
            for (start, inner), part in parts:
                pieces += _gap(start - end, layout, place)
                pieces.append(lift(part, [inner if index is whole else index for index in layout]))
                end = start + (inner.size if inner else ONE)
            pieces += _gap(whole.size - end, layout, place)
            yield ops.concatenate(*pieces, detail=place - len(layout)) if len(pieces) > 1 else pieces[0]
            return


def _gap(length: Size, layout: Layout, place: int) -> list[Expr]:
    sizes = [length if k == place else index.size if index else ONE for k, index in enumerate(layout)]
    return [] if length.fixed == 0 else [zeros(from_numpy(sizes))]


_Range = tuple[Size, Index | None]  # its start, and an index along it unless it has one entry


def _by_range(polynomial: Polynomial, whole: Index, number: int) -> list[tuple[_Range, Polynomial]] | None:
    """What fills each range, in order, if every term has one range and no two overlap."""
    parts: dict[_Range, list[Polynomial]] = {}
    for term, coefficient in polynomial.items():
        if (found := _part(term, whole, number)) is None:
            return None
        parts.setdefault(found[0], []).append(poly.monomial(*found[1], coefficient=coefficient))
    ranges = sorted(parts, key=lambda own: typical(own[0]))
    ends = [start + (inner.size if inner else ONE) for start, inner in ranges]
    starts = [*(start for start, _ in ranges[1:]), whole.size]
    if not all(start.is_at_least(end) for start, end in zip(starts, ends, strict=True)):
        return None
    return [(own, poly.add(parts[own])) for own in ranges]


def _part(term: Term, whole: Index, number: int) -> tuple[_Range, list[Factor]] | None:
    """The range that the term fills, and its factors along that range."""
    touching = [factor for factor in term if whole in factor.indices]
    if len(touching) != 1:
        return None
    rest = [factor for factor in term if factor is not touching[0]]
    match touching[0].atom, Placement.of(touching[0]):
        case Entry(basis, (position, All())), _ if is_delta(basis) and (place := affine(position)):
            return (place.offset, None), rest
        case _, Placement(own, position) if own is whole and [step for _, step in position.steps] == [ONE]:
            [index] = position.indices
            inner = spare(number, index.size)
            kept = [factor.renamed({index: inner}) for factor in rest]
            return ((position.offset, inner), kept) if is_bound(index) and position.fits(whole.size) else None
    return None
