"""What evaluation alone shows of two sides."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from derive.check.link import Link, Result
from derive.check.search import Search, Witness
from derive.check.shrink import counterexample, smallest
from derive.check.stand_ins import LARGEST_KEPT, with_named_sizes
from derive.core.expr import Compare, Expr
from derive.core.verdict import Verdict

NO_POINT = "no point was found at which both sides are defined and the assumptions hold"
_TOO_LARGE = "evaluating the sides is past the work limit"
_LARGEST_TRIED = 8  # the largest fixed size at which a claim gets the whole search


class Numbers:
    """The search over two sides of one shape.

    Small sizes stand in for large fixed ones. They can show agreement, but only the sides' own sizes can refute.
    A `quick` search does not fall back on those.
    """

    def __init__(
        self, left: Expr, right: Expr, assumptions: Iterable[Compare], keeps_domain: bool = False, quick: bool = False
    ) -> None:
        assumptions = tuple(assumptions)
        self._own = Search(Link(left, right, assumptions, keeps_domain))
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

    def verdict(self) -> Verdict:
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
        return Verdict("undecided", _TOO_LARGE if any(search.cut_short for search in self._searches) else NO_POINT)


def _with_stand_ins(link: Link, assumptions: tuple[Compare, ...]) -> Iterator[Search]:
    roots = (link.left, link.right, *assumptions)
    for left, right, *bounds in dict.fromkeys(filter(None, (with_named_sizes(roots, too) for too in (False, True)))):
        if left.shape == right.shape:
            yield Search(Link(left, right, bounds, link.keeps_domain))  # type: ignore[arg-type]


def _refutation(link: Link, witness: Witness) -> Verdict:
    gap = witness.reading.gap
    amount = f"{float(gap):.4g}" if 1e-300 < gap < 1e300 else gap.str(4, radius=False)
    return Verdict("refuted", f"the sides differ by {amount}", counterexample=counterexample(link, witness))
