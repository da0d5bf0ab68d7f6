"""What two expressions range over: their symbols and sizes, and the assumptions that bear on them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from random import Random

from flint import arb

from derive import ops
from derive.check.numeric import balls
from derive.check.numeric.evaluate import Point, Setting, Work
from derive.check.numeric.size_bounds import bounds_of_arrays, bounds_of_entries, size_names, sizes_in
from derive.check.numeric.unspecified import example_terms
from derive.core import expr as e
from derive.core.expr import Compare, Expr, Symbol
from derive.core.walk import nodes, rational

_ATTEMPTS = 200  # at sizes that meet the assumptions


@dataclass(frozen=True)
class Space:
    symbols: tuple[Symbol, ...]
    functions: tuple[str, ...]
    unknowns: tuple[Symbol, ...]  # the symbols, and the weights in what stands for each function
    names: tuple[str, ...]  # of sizes
    largest_fixed: int  # size
    size_bounds: tuple[Compare, ...]
    value_bounds: tuple[Compare, ...]
    entry_bounds: tuple[Compare, ...]  # n > 7 for x[7], which need not hold where that entry is not taken
    numbers: tuple[Fraction, ...]  # that are written in the expressions, in increasing order
    rounded: tuple[e.Number, ...]  # those of them that may be a little off
    order: int  # of the highest derivative
    depth: int  # the longest chain of operations

    @staticmethod
    def of(roots: Sequence[Expr], assumptions: Iterable[Compare]) -> Space:
        bounds = _bearing_on(roots, assumptions)
        every = list(nodes(*roots, *bounds, enter=True))
        orders: dict[Expr, int] = {}
        depths: dict[Expr, int] = {}
        for node in every:
            parts = (node.body,) if isinstance(node, e.Named) else node.children
            orders[node] = isinstance(node, e.Derivative) + max((orders[part] for part in parts), default=0)
            depths[node] = 1 + max((depths[part] for part in parts), default=0)
        written = (rational(node) for node in every if isinstance(node, e.Number | e.Pow))
        return Space(
            symbols=tuple(node for node in every if isinstance(node, Symbol)),
            functions=tuple({node.name: None for node in every if isinstance(node, e.Unspecified)}),
            unknowns=tuple(unknowns_in(*roots, *bounds)),
            names=size_names(every),
            largest_fixed=max(term.coefficient for node in every for size in sizes_in(node) for term in size.monomials),
            size_bounds=(*bounds_of_arrays(every), *(bound for bound in bounds if not unknowns_in(bound))),
            value_bounds=tuple(bound for bound in bounds if unknowns_in(bound)),
            entry_bounds=bounds_of_entries(*roots, *bounds),
            numbers=tuple(sorted({abs(number) for number in written if number})),
            rounded=tuple(node for node in every if isinstance(node, e.Number) and node.error),
            order=max(orders.values()),
            depth=max(depths.values()),
        )

    def allows(self, sizes: Mapping[str, int]) -> bool:
        return _broken(self.size_bounds, sizes) is None

    def sizes_near(self, wanted: Mapping[str, int], random: Random) -> dict[str, int] | None:
        """These sizes, with those that break an assumption drawn again, from an ever wider choice."""
        sizes = dict(wanted)
        for attempt in range(_ATTEMPTS):
            if (bound := _broken(self.size_bounds + self.entry_bounds, sizes)) is None:
                return sizes
            if not (names := _mentions(bound)[0]):
                break
            choice = list(range(1, max(wanted.values()) + 2 + attempt // 10))
            if attempt > 5:
                choice += [near + step for near in (*map(int, _mentions(bound)[1]), *sizes.values()) for step in (0, 1)]
            sizes[random.choice(names)] = max(1, random.choice(choice))
        return None


def unknowns_in(*roots: Expr) -> list[Symbol]:
    """The symbols, and the weights of the unspecified functions, that the roots depend on."""
    found: dict[Symbol, None] = {}
    for node in nodes(*roots, enter=True):
        if isinstance(node, Symbol):
            found[node] = None
        elif isinstance(node, e.Unspecified):
            found.update(dict.fromkeys(example_terms(node.name, 0, ops.ZERO)))
    return list(found)


def _broken(bounds: Sequence[Compare], sizes: Mapping[str, int]) -> Compare | None:
    for bound in bounds:
        if not _holds(bound, tuple((name, sizes[name]) for name in _mentions(bound)[0])):
            return bound
    return None


@lru_cache(maxsize=1 << 12)
def _holds(bound: Compare, sizes: tuple[tuple[str, int], ...]) -> bool:
    with balls.precision(128):
        truths = Point(Setting(dict(sizes), arb(2) ** -64, Work(1_000_000)), {})(bound)
    return all(truth == 1 for truth in truths.flat)


@lru_cache(maxsize=1 << 10)
def _mentions(bound: Compare) -> tuple[tuple[str, ...], tuple[Fraction, ...]]:
    """The size names and the numbers in an assumption."""
    every = list(nodes(bound, enter=True))
    return size_names(every), tuple(node.value for node in every if isinstance(node, e.Number))


def _bearing_on(roots: Sequence[Expr], assumptions: Iterable[Compare]) -> list[Compare]:
    """The assumptions that share a symbol with the roots, or are about their sizes, directly or through one another."""
    waiting, found = list(assumptions), []
    unknowns = {assumption: unknowns_in(assumption) for assumption in waiting}
    symbols: set[Expr] = set()
    names: set[str] = set()
    news: Sequence[Expr] = roots
    while news and waiting:
        symbols.update(unknowns_in(*news))
        names.update(size_names(nodes(*news, enter=True)))
        news = joined = [
            a for a in waiting if symbols & {*unknowns[a]} or (not unknowns[a] and names & {*_mentions(a)[0]})
        ]
        waiting = [a for a in waiting if a not in joined]
        found += joined
    return found
