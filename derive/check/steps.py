"""Checks a derivation's steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

from derive.check.judge import judge
from derive.core.expr import Compare, Expr
from derive.core.verdict import Verdict


class StepChecker:
    def __init__(self, assumptions: Iterable[Compare] = ()) -> None:
        self._assumptions = tuple(assumptions)

    def __call__(self, sides: Sequence[Expr]) -> list[Verdict]:
        return [judge(left, right, self._assumptions) for left, right in pairwise(sides)]
