"""A claim, judged link by link, with the likely repairs of the links that fail."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from derive.check.judge import judge
from derive.check.numeric.evidence import NO_POINT
from derive.core.domain import own_conditions
from derive.core.errors import Place
from derive.core.expr import Compare, Expr, Pow
from derive.core.op import Call
from derive.core.problem import Claim, CodeLine
from derive.core.walk import nodes, rational
from derive.review.code_repairs import code_repair
from derive.review.findings import ClaimFinding, LinkFinding, weakest
from derive.review.repairs import repairs


def review_claim(claim: Claim, assumptions: Iterable[Compare] = ()) -> ClaimFinding:
    assumptions, sides = tuple(assumptions), claim.sides
    links = tuple(
        review_link(left, right, place, assumptions, claim.code)
        for place, left, right in zip(claim.signs, sides, sides[1:], strict=False)
    )
    verdict = weakest(link.verdict for link in links)
    if verdict.holds and _has_narrow_middle(sides):
        ends = review_link(sides[0], sides[-1], claim.place, assumptions)
        if ends.verdict.verdict == "refuted":
            return ClaimFinding(claim, ends.verdict, links, ends)
    needs = dict.fromkeys(need for link in links for need in link.verdict.conditions)
    return ClaimFinding(claim, replace(verdict, conditions=tuple(needs)), links)


def review_link(
    left: Expr, right: Expr, place: Place, assumptions: Sequence[Compare], code: Sequence[CodeLine] = ()
) -> LinkFinding:
    verdict = judge(left, right, assumptions)
    if verdict.holds or verdict.reason == NO_POINT:
        return LinkFinding(place, verdict, left, right)
    in_code = code_repair(left, right, assumptions, code)
    hints = (in_code,) if in_code else repairs(left, right, assumptions)
    return LinkFinding(place, verdict, left, right, hints)


def _has_narrow_middle(sides: Sequence[Expr]) -> bool:
    """Whether a middle expression may be undefined on a region where the ends are defined.

    Both links of `abs(x) == sqrt(x)**2 == x` hold, since the middle needs x >= 0, and yet the ends differ.
    """
    in_ends = set(nodes(sides[0], sides[-1], enter=True))
    # Under `where`, an end may hold log(x) and still be defined everywhere.
    ends_branch = any(isinstance(node, Call) and node.op.branches for node in in_ends)
    middle = nodes(*sides[1:-1], enter=True)
    return any(_has_a_domain(node) for node in middle if ends_branch or node not in in_ends)


def _has_a_domain(node: Expr) -> bool:
    has_any_exponent = isinstance(node, Pow) and rational(node.exponent) is None  # x**t needs x > 0 for most t
    return has_any_exponent or bool(own_conditions(node))
