"""One link of a document, judged under every reading of its sides."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice, product

from derive import ops
from derive.check.judge import judge
from derive.check.numeric.evidence import NumericCheck
from derive.core.errors import Place
from derive.core.expr import Compare, Derivative, Expr, eye, ones, zeros
from derive.core.shapes import SCALAR, is_square
from derive.core.verdict import Verdict
from derive.core.walk import nodes, rational, rewrite
from derive.readers.notes.scope import Scope
from derive.readers.notes.sides import TOO_MANY, Side
from derive.review.findings import Hint, LinkFinding
from derive.review.repairs import missing_declaration, repairs, small_change

Pair = tuple[Expr, Expr]
PAIRS = 32  # of readings, for one link
_LIKELY_PAIRS = 4


def skipped(link: LinkFinding, reason: str) -> LinkFinding:
    return replace(link, verdict=Verdict("skipped", reason))


def is_zero(expr: Expr) -> bool:
    return rational(expr) == 0 or any(side is zeros(side.shape) for side in (expr, expr.T))


class Links:
    """Judges pairs of expressions, each once, however many layouts are tried."""

    def __init__(self) -> None:
        self._verdicts: dict[tuple[Expr, Expr, tuple[Compare, ...]], Verdict] = {}
        self._may_hold = cache(lambda left, right, assumptions: NumericCheck(left, right, assumptions).run(2))
        self._repairs = cache(repairs)
        self._change = cache(small_change)
        self._declaration = cache(missing_declaration)

    def verdict(self, left: Expr, right: Expr, assumptions: Sequence[Compare]) -> Verdict:
        key = left, right, tuple(assumptions)
        if key not in self._verdicts:
            self._verdicts[key] = judge(*key)
        return self._verdicts[key]

    def change(self, left: Expr, right: Expr, assumptions: Sequence[Compare]) -> Hint | None:
        return self._change(left, right, tuple(assumptions))

    def declaration(self, left: Expr, right: Expr, assumptions: Sequence[Compare]) -> Hint | None:
        return self._declaration(left, right, tuple(assumptions))

    def may_hold(self, left: Expr, right: Expr, assumptions: Sequence[Compare]) -> bool:
        """Whether the sides agree at a few points."""
        return left.shape == right.shape and self._may_hold(left, right, tuple(assumptions))

    def first_that_holds(self, pairs: Iterable[Pair], assumptions: Sequence[Compare]) -> Pair | None:
        for left, right in pairs:
            if self.may_hold(left, right, assumptions) and self.verdict(left, right, assumptions).holds:
                return left, right
        return None

    def reading_that_holds(self, left: Side, right: Side, scope: Scope) -> Pair | None:
        pairs = [pair for pair in _pairs(left, right)[:_LIKELY_PAIRS] if not _is_curved(pair, scope)]
        variants = (other for pair in pairs[:1] for other in islice(_variants(pair, scope, ()), _LIKELY_PAIRS))
        return self.first_that_holds(chain(pairs, variants), scope.assumptions)

    def compare(self, left: Side, right: Side, place: Place, scope: Scope, guards: Sequence[Expr] = ()) -> LinkFinding:
        """A link holds if it does under some reading, and is refuted only if it is under all."""
        pairs, assumptions = _pairs(left, right), scope.assumptions
        tried = pairs[:PAIRS]
        if _is_curved(tried[0], scope):
            reason = "derive does not take second derivatives of a function that the text does not define"
            return LinkFinding(place, Verdict("skipped", reason), is_unread=True)
        variants = (other for pair in tried[:2] for other in _variants(pair, scope, guards))
        best = self.first_that_holds(chain(tried, variants), assumptions) or tried[0]
        link = LinkFinding(place, self.verdict(*best, assumptions), *best)
        doubt = left.doubt or right.doubt or TOO_MANY * (len(pairs) > PAIRS)
        return replace(skipped(link, doubt), is_unread=True) if doubt and link.verdict.verdict == "refuted" else link

    def with_repairs(self, link: LinkFinding, assumptions: Sequence[Compare]) -> LinkFinding:
        if link.verdict.verdict != "refuted" or not link.left or not link.right:
            return link
        return replace(link, hints=self._repairs(link.left, link.right, tuple(assumptions)))


def _pairs(left: Side, right: Side) -> list[Pair]:
    """The pairs of readings whose shapes agree, or else the likeliest pair."""
    written = [pair for a, b in product(left.readings, right.readings) for pair in matched(a, b)]
    return [pair for pair in written if pair[0].shape == pair[1].shape] or written[:1]


def _is_curved(pair: Pair, scope: Scope) -> bool:
    """Whether it has a second derivative of an arbitrary function, whose stand-in is right only to first order."""
    for outer in nodes(*pair, enter=True):
        for inner in nodes(outer.of, enter=True) if isinstance(outer, Derivative) else ():
            if isinstance(inner, Derivative) and inner.of.variables & scope.coefficients.keys():
                return True
    return False


def matched(left: Expr, right: Expr) -> Iterator[Pair]:
    """A bare number beside an array stands for the array that is full of it, or for a multiple of the identity."""
    for number, array in ((left, right), (right, left)):
        if rational(number) is not None and array.shape != SCALAR and len(array.shape) == 2:
            full = [zeros(array.shape)] if rational(number) == 0 else [number * ones(array.shape)]
            full += [number * eye(array.shape[0])] if is_square(array.shape) and rational(number) else []
            yield from (((new, right) if number is left else (left, new)) for new in full)
            return
    yield left, right


def _variants(pair: Pair, scope: Scope, guards: Sequence[Expr]) -> Iterator[Pair]:
    """The link under another reading of a definition, for labels that take two values, or in the case at hand."""
    left, right = pair
    if left.shape != right.shape:
        return
    doubtful = (node for node in nodes(left, right, enter=True) if scope.alternatives.get(node))
    for old in islice(doubtful, 8):
        for new in scope.alternatives[old]:
            yield _with(left, old, new), _with(right, old, new)
    for guard in guards:
        if guard.shape in (SCALAR, left.shape):
            yield ops.where(guard, left, 0), ops.where(guard, right, 0)


def _with(expr: Expr, old: Expr, new: Expr) -> Expr:
    if old in new.variables and any(
        isinstance(node, Derivative) and node.variable is old for node in nodes(expr, enter=True)
    ):
        return expr
    return rewrite(expr, lambda node: new if node is old else node, lambda n: old in n.variables and n is not old)
