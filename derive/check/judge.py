"""Two expressions to a verdict. A proof must also pass a few points; without one, the search is long."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from derive.check.link import Link, Result
from derive.check.prover import prove
from derive.check.search import Search
from derive.check.shrink import counterexample, smallest
from derive.check.stand_ins import with_named_sizes
from derive.core.domain import conditions
from derive.core.errors import InternalError
from derive.core.expr import Compare, Expr
from derive.core.shapes import describe
from derive.core.verdict import Verdict

_GUARD_POINTS = 4
_NO_POINT = "no point was found at which both sides are defined and the assumptions hold"
_TOO_LARGE = "evaluating the sides is past the work limit"


def judge(left: Expr, right: Expr, assumptions: Iterable[Compare] = ()) -> Verdict:
    """Whether the sides are equal, for all sizes and all values at which both are defined and differentiable."""
    assumptions = tuple(assumptions)
    if left.shape != right.shape:
        return Verdict("refuted", f"the left side is {describe(left.shape)}, and the right {describe(right.shape)}")
    proved = prove(left, right, assumptions)
    numbers = Numbers(left, right, assumptions)
    numbers.run(_GUARD_POINTS if proved else None)
    return replace(numbers.verdict(proved), conditions=conditions(left, right, assumptions=assumptions))


def seems_true(left: Expr, right: Expr, assumptions: Iterable[Compare] = ()) -> bool:
    """Whether the sides agree at a few points: a quick way to discard guesses before they are judged."""
    return left.shape == right.shape and Numbers(left, right, tuple(assumptions)).run(2)


@dataclass
class Numbers:
    """What evaluation shows of two sides of one shape: at their own sizes, or failing that at smaller ones."""

    left: Expr
    right: Expr
    assumptions: tuple[Compare, ...]
    keeps_domain: bool = False

    def __post_init__(self) -> None:
        self._own = Search(Link(self.left, self.right, self.assumptions, self.keeps_domain))
        self._smaller: list[Search] | None = None
        self._agreeing: Search | None = None

    def run(self, points: int | None) -> bool:
        """Goes on to this many points, or to the end. Tells whether the sides are equal at all of them, and at some."""
        if self._smaller is None:
            self._smaller = list(self._with_stand_ins())
        self._agreeing = None
        for search in (*self._smaller, self._own):
            search.run(points)
            if search.agreements and not search.witness:
                self._agreeing = search
                break
        return self._agreeing is not None

    def _with_stand_ins(self) -> Iterator[Search]:
        if self._own.space.largest_fixed <= _LARGEST_TRIED:
            return
        for numbers_too in (True, False):
            if named := with_named_sizes((self.left, self.right, *self.assumptions), numbers_too):
                left, right, *assumptions = named
                if left.shape == right.shape:
                    yield Search(Link(left, right, assumptions, self.keeps_domain))  # type: ignore[arg-type]

    def verdict(self, proved: bool) -> Verdict:
        own, agreeing = self._own, self._agreeing
        if own.witness:
            refutation = _refutation(own)
            if proved and refutation.counterexample:
                raise InternalError(f"{self.left} == {self.right} was proved, but fails at {refutation.counterexample}")
            return refutation
        if proved and (agreeing or own.cut_short):
            return Verdict("proved")
        if agreeing:
            note = "" if agreeing is own else "with small sizes in place of the large fixed ones"
            tried = tuple(dict(sizes) for sizes in dict.fromkeys(tuple(s.items()) for s in agreeing.agreements))
            return Verdict("tested", note, sizes_tried=tried, points=len(agreeing.agreements))
        if any(search.witness for search in self._smaller or ()):
            return Verdict("undecided", f"{_TOO_LARGE}; with small sizes in place of the fixed ones, the sides differ")
        return Verdict("undecided", _TOO_LARGE if own.cut_short else _NO_POINT)


def _refutation(search: Search) -> Verdict:
    assert search.witness
    if search.witness.reading.result is Result.NARROWER:
        return Verdict("refuted", "the right side is not defined everywhere that the left side is")
    witness = smallest(search.link, search.witness)
    gap = witness.reading.gap.str(3, radius=False)
    return Verdict("refuted", f"the sides differ by {_short(gap)}", counterexample=counterexample(search.link, witness))


def _short(digits: str) -> str:
    mantissa, e, exponent = digits.partition("e")
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + e + exponent


_LARGEST_TRIED = 8
