"""A claim, judged link by link, with the likely repairs of those that fail."""

from __future__ import annotations

from collections.abc import Iterable

from derive.check.judge import judge
from derive.core.expr import Compare
from derive.core.problem import Claim
from derive.review.findings import ClaimFinding, LinkFinding, weakest


def review_claim(claim: Claim, assumptions: Iterable[Compare] = ()) -> ClaimFinding:
    assumptions = tuple(assumptions)
    links = tuple(
        LinkFinding(place, judge(left, right, assumptions), left, right)
        for place, left, right in zip(claim.signs, claim.sides, claim.sides[1:], strict=False)
    )
    return ClaimFinding(claim, weakest(link.verdict for link in links), links)
