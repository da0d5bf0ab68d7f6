"""What evaluation alone shows of two sides."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from derive.check.numeric.falsify import Search, Witness
from derive.check.numeric.link import Link, Result
from derive.check.numeric.shrink import counterexample, smallest
from derive.check.numeric.size_bounds import sizes_in
from derive.check.numeric.small_sizes import LARGEST_KEPT, with_named_sizes
from derive.check.numeric.space import Space
from derive.core.domain import conditions
from derive.core.expr import Compare, Dimension, Expr
from derive.core.sizes import Size
from derive.core.verdict import Verdict
from derive.core.walk import nodes

NO_POINT = "no point was found at which both sides are defined and the assumptions hold"
_TOO_LARGE = "evaluating the sides is past the work limit"
_LARGEST_TRIED = 8  # the largest fixed size at which a claim gets the whole search
_LARGEST_AT_ONE_POINT = 24  # the same, for a single point
_LARGEST_AFFORDABLE = 100  # at which one inverse is within the work limit


class Numbers:
    """The search over two sides of one shape.

    Small sizes stand in for large fixed ones. They can show agreement, but only the sides' own sizes can refute.
    A `quick` search does not fall back on those.
    """

    def __init__(
        self, left: Expr, right: Expr, assumptions: Iterable[Compare], is_step: bool = False, quick: bool = False
    ) -> None:
        assumptions = tuple(assumptions)
        self._own = Search(Link(left, right, assumptions, is_step))
        is_large = self._own.space.largest_fixed > (LARGEST_KEPT if quick else _LARGEST_TRIED)
        stand_ins = list(_with_stand_ins(self._own.link, assumptions)) if is_large else []
        self._searches = stand_ins if quick and stand_ins else [*stand_ins, self._own]
        self._agreeing: Search | None = None

    def run(self, points: int | None) -> bool:
        """Goes on to this many points, or to the end. Tells whether the sides are equal at all of them, and at some."""
        self._agreeing = None
        for search in self._searches:
            search.run(points)
            if search.agreements and not search.witness:
                if points is None:
                    self._own.run(1)
                self._agreeing = None if self._own.witness else search
                break
        return self._agreeing is not None

    @property
    def refute(self) -> bool:
        return self._own.witness is not None

    @property
    def allow_a_proof(self) -> bool:
        """Whether the sides agreed at some point, or else were only too large to evaluate."""
        if self.refute:
            return False
        if any(search.agreements or search.witness for search in self._searches):
            return True
        return self._is_too_large

    @property
    def _is_too_large(self) -> bool:
        searches = self._searches
        return any(search.cut_short for search in searches) and not any(search.has_failed for search in searches)

    def verdict(self) -> Verdict:
        if (search := self._agreeing) and search.out_of_reach:
            sizes = ", ".join(f"{name} = {size}" for name, size in search.out_of_reach.items())
            return Verdict("undecided", f"{_TOO_LARGE} at {sizes}, which a comparison marks")
        if search := self._agreeing:
            note = "" if search is self._own else "with small sizes in place of the large fixed ones"
            tried = dict.fromkeys(tuple(sample.sizes.items()) for sample in search.agreements)
            return Verdict("tested", note, sizes_tried=tuple(map(dict, tried)), points=len(search.agreements))
        if witness := self._own.witness:
            if witness.reading.result is Result.NARROWER:
                return Verdict("refuted", "the right side is not defined everywhere that the left side is")
            return _refutation(self._own.link, smallest(self._own.link, witness))
        if any(search.witness for search in self._searches):
            return Verdict("undecided", f"{_TOO_LARGE}; with small sizes in place of the fixed ones, the sides differ")
        return Verdict("undecided", _TOO_LARGE if self._is_too_large else NO_POINT)


def has_a_point(expr: Expr, assumptions: Sequence[Compare]) -> bool:
    """Whether it is defined somewhere, or is too large to tell."""
    if not conditions(expr):
        return True
    space = Space.of([expr], assumptions)
    if space.largest_fixed <= _LARGEST_AT_ONE_POINT:
        return _may_be_defined(expr, *assumptions)
    if not _may_be_defined(*_with_ordered_stand_ins(expr, *assumptions)):
        return False
    # A written number may be tied to a size, as in eye(100) - 0.01, which stand-ins cannot show.
    is_affordable = not space.names and space.largest_fixed <= _LARGEST_AFFORDABLE
    may_be_tied = any(number.denominator > 1 or number > LARGEST_KEPT for number in space.numbers)
    return not (is_affordable and may_be_tied) or _may_be_defined(expr, *assumptions)


def _may_be_defined(expr: Expr, *assumptions: Expr) -> bool:
    search = Search(Link(expr, expr, assumptions))  # type: ignore[arg-type]
    search.run(1)
    return bool(search.agreements) or (search.cut_short and not search.has_failed)


def _with_ordered_stand_ins(*roots: Expr) -> Sequence[Expr]:
    """The stand-ins keep the order of the fixed sizes, on which the rank of a matrix depends."""
    fixed = {size.coefficient for node in nodes(*roots, enter=True) for size in sizes_in(node)}
    ladder = [Dimension(Size.of(number)) for number in sorted({LARGEST_KEPT, *fixed}) if number >= LARGEST_KEPT]
    order = [Compare("<", low, high) for low, high in pairwise(ladder)]
    return with_named_sizes((*roots, *order), numbers_too=True) or roots


def _with_stand_ins(link: Link, assumptions: tuple[Compare, ...]) -> Iterator[Search]:
    roots = (link.left, link.right, *assumptions)
    for left, right, *bounds in dict.fromkeys(filter(None, (with_named_sizes(roots, too) for too in (False, True)))):
        if left.shape == right.shape:
            yield Search(Link(left, right, bounds, link.is_step))  # type: ignore[arg-type]


def _refutation(link: Link, witness: Witness) -> Verdict:
    gap = witness.reading.gap
    amount = f"{float(gap):.4g}" if 1e-300 < gap < 1e300 else gap.str(4, radius=False)
    return Verdict("refuted", f"the sides differ by {amount}", counterexample=counterexample(link, witness))
