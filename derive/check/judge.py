"""Two expressions to a verdict. A proof must also pass a few points; without one, the search is long."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from derive.check.link import Link, Result
from derive.check.prover import prove
from derive.check.search import Search, Witness
from derive.check.shrink import counterexample, smallest
from derive.check.stand_ins import with_named_sizes
from derive.core.domain import conditions
from derive.core.errors import InternalError
from derive.core.expr import Compare, Expr
from derive.core.shapes import describe
from derive.core.verdict import Verdict

_GUARD_POINTS = 4
_LARGEST_TRIED = 8  # the largest fixed size that is tried before small stand-ins are
NO_POINT = "no point was found at which both sides are defined and the assumptions hold"
_TOO_LARGE = "evaluating the sides is past the work limit"


def judge(left: Expr, right: Expr, assumptions: Iterable[Compare] = (), keeps_domain: bool = False) -> Verdict:
    """Whether the sides are equal, for all sizes and all values at which both are defined and differentiable.

    With `keeps_domain`, the right side must also be defined wherever the left is.
    """
    assumptions = tuple(assumptions)
    if left.shape != right.shape:
        return Verdict("refuted", f"the left side is {describe(left.shape)}, and the right {describe(right.shape)}")
    proved = prove(left, right, assumptions)
    numbers = Numbers(left, right, assumptions, keeps_domain)
    numbers.run(_GUARD_POINTS if proved else None)
    verdict = numbers.verdict()
    if proved and verdict.counterexample:
        raise InternalError(f"{left} == {right} was proved, but it fails at {verdict.counterexample}")
    if proved and verdict.verdict != "refuted" and verdict.reason != NO_POINT:
        verdict = Verdict("proved")
    return replace(verdict, conditions=conditions(left, right, assumptions=assumptions))


class Numbers:
    """What evaluation shows of two sides of one shape.

    Small sizes stand in for large fixed ones. They can show agreement, but only the sides' own sizes can refute.
    """

    def __init__(self, left: Expr, right: Expr, assumptions: tuple[Compare, ...], keeps_domain: bool = False) -> None:
        self._own = Search(Link(left, right, assumptions, keeps_domain))
        is_large = self._own.space.largest_fixed > _LARGEST_TRIED
        self._searches = [*(_with_stand_ins(self._own.link, assumptions) if is_large else ()), self._own]
        self._agreeing: Search | None = None

    def run(self, points: int | None) -> bool:
        """Goes on to this many points, or to the end. Tells whether the sides are equal at all of them, and at some."""
        self._agreeing = None
        for search in self._searches:
            search.run(points)
            if search.agreements and not search.witness:
                self._agreeing = search
                break
        return self._agreeing is not None

    @property
    def differ(self) -> bool:
        return self._agreeing is None and any(search.witness for search in self._searches)

    def verdict(self) -> Verdict:
        if search := self._agreeing:
            note = "" if search is self._own else "with small sizes in place of the large fixed ones"
            tried = tuple(map(dict, dict.fromkeys(tuple(sample.sizes.items()) for sample in search.agreements)))
            return Verdict("tested", note, sizes_tried=tried, points=len(search.agreements))
        if witness := self._own.witness:
            if witness.reading.result is Result.NARROWER:
                return Verdict("refuted", "the right side is not defined everywhere that the left side is")
            return _refutation(self._own.link, smallest(self._own.link, witness))
        if self.differ:
            return Verdict("undecided", f"{_TOO_LARGE}; with small sizes in place of the fixed ones, the sides differ")
        return Verdict("undecided", _TOO_LARGE if self._own.cut_short else NO_POINT)


def _with_stand_ins(link: Link, assumptions: tuple[Compare, ...]) -> Iterator[Search]:
    roots = (link.left, link.right, *assumptions)
    for left, right, *bounds in dict.fromkeys(filter(None, (with_named_sizes(roots, too) for too in (False, True)))):
        if left.shape == right.shape:
            yield Search(Link(left, right, bounds, link.keeps_domain))  # type: ignore[arg-type]


def _refutation(link: Link, witness: Witness) -> Verdict:
    gap = witness.reading.gap
    amount = f"{float(gap):.4g}" if 1e-300 < gap < 1e300 else gap.str(4, radius=False)
    return Verdict("refuted", f"the sides differ by {amount}", counterexample=counterexample(link, witness))
