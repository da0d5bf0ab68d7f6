"""Canonical names for bound indices, by colour refinement.

Any choice of names is sound. A canonical one is what lets equal terms meet and cancel: Σ_ij A[i, j] x[j] and
Σ_ji A[j, i] x[i] get the same names. An index's colour is a rank, refined by the factors that the index stands in.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from derive.check.prover.trusted.algebra.monomials import BOUND, Factor, Index, Term, bound_in, components, index, moved
from derive.check.prover.trusted.algebra.workspace import workspace

Colours = dict[Index, int]


def labelled(factors: Sequence[Factor], summed: Iterable[Index]) -> Term:
    """The term, with the summed indices named 0, 1, ... through its components in their sorted order."""
    free: list[Factor] = []
    sums = []
    for members, links in components(factors, summed):
        if links:
            sums.append(_labelled_component(tuple(members), frozenset(links)))
        else:
            free += members
    start = 0
    for component in sorted(sums):
        bound = bound_in(component)
        if start:
            component = tuple(moved(component, {i: index(BOUND, i.label + start, i.size) for i in bound}))
        free += component
        start += len(bound)
    return tuple(sorted(free))


def _labelled_component(factors: Term, summed: frozenset[Index]) -> Term:
    return workspace().once((factors, summed), lambda: _least(factors, dict.fromkeys(summed, 0)))


def _least(factors: Term, colours: Colours) -> Term:
    """The least naming that agrees with the colours. Where they tie, each tied index is tried first in turn."""
    colours = _refined(factors, colours)
    ranks = sorted(colours.values())
    tie = next((a for a, b in pairwise(ranks) if a == b), None)
    if tie is None:
        named = moved(factors, {i: index(BOUND, colour, i.size) for i, colour in colours.items()})
        return tuple(sorted((atom, min(atom.arrangements(indices)), power) for atom, indices, power in named))
    namings = []
    for first in (i for i, colour in colours.items() if colour == tie):
        untied = {i: 2 * colour if i is first else 2 * colour + 1 for i, colour in colours.items()}
        namings.append(_least(factors, untied))
    return min(namings)


def _refined(factors: Term, colours: Colours) -> Colours:
    """Colours split by what each index touches, until that splits no more. They come numbered from 0."""
    if len(colours) == 1:
        return dict.fromkeys(colours, 0)
    count = 0
    while True:
        workspace().spend(len(factors))
        shown: dict[Index, str] = {i: f"{colour:03}" for i, colour in colours.items()}
        touched: dict[Index, list[Any]] = {i: [] for i in colours}
        for atom, indices, exponent in factors:
            for i in indices:
                if i in colours:
                    # The factor as i sees it: itself blank, and the other bound indices by their colours.
                    views = [["" if j is i else shown.get(j, j) for j in way] for way in atom.arrangements(indices)]
                    touched[i].append((atom, exponent, *min(views)))
        signatures = {i: (colours[i], *sorted(touched[i])) for i in colours}
        ranks = {signature: rank for rank, signature in enumerate(sorted(set(signatures.values())))}
        colours = {i: ranks[signature] for i, signature in signatures.items()}
        if len(ranks) in (count, len(colours)):
            return colours
        count = len(ranks)
