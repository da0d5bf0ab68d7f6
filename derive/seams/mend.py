"""Answers that are right at the seams too.

The usual rules give a derivative almost everywhere. Where a part of the problem is smooth across a seam and those rules
miss its derivative there, that part is written anew, and the results that need it are derived from the new problem.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from functools import reduce

from derive.calculus.derive import derive
from derive.calculus.distances import apart
from derive.check import balls
from derive.check.evaluate import OutOfWork
from derive.core import functions as fn
from derive.core.answers import Answers
from derive.core.expr import Compare, Expr, Function, Named, Sum
from derive.core.problem import Problem
from derive.core.walk import replace, unfold
from derive.seams import determinants
from derive.seams.formula import Formula, rewritten
from derive.seams.kinks import UNDEFINED, in_simple_pieces, with_square_apart
from derive.seams.locate import Seam, seams
from derive.seams.probe import Points, bits
from derive.seams.regions import Crossing, Repairs
from derive.seams.splice import counterparts, orders, results, with_results
from derive.seams.touches import without_touches

# The seams share a number of nodes to look at, so that the work stays linear in a network's depth.
_NODES, _LEAST_REACH = 600, 20

nan_if_any = Function(
    "nan_if_any",
    r"\mathrm{nan}(#0)",
    "_nan_if_any(#0)",
    expansion=lambda call: fn.where(call.argument, UNDEFINED, 0),
    differential=lambda _, change: fn.ZERO,
)


@dataclass
class _Mended:
    """The new problem, the orders of derivative that need it, and the seams at which some stay unknown."""

    problem: Problem
    orders: list[int] = field(default_factory=list)
    unknown: list[tuple[Seam, int]] = field(default_factory=list)


def with_seams(answers: Answers) -> Answers:
    formula = Formula(answers.problem)
    if not formula.nodes:
        return answers
    with balls.precision(bits(max(2, *formula.order.values()))):
        mended = _mended(formula)
    depths = orders(answers, formula)
    if mended.orders:
        lowest = min(mended.orders) if min(mended.orders) > 1 else 0  # a value shares its work with its gradient
        both = zip(results(answers), counterparts(answers, derive(mended.problem).answers), depths, strict=True)
        answers = with_results(answers, [new if depth >= lowest else old for old, new, depth in both])
    if problem := determinants.without_inverses(Formula(mended.problem) if mended.orders else formula):
        pairs = zip(results(answers), counterparts(answers, derive(problem).answers), strict=True)
        chosen = [new if determinants.is_improved(new) else old for old, new in pairs]
        answers = with_results(answers, chosen, determinants.untwinned)
    for seam, order in mended.unknown:
        marked = [_nan_at(seam, r) if depth >= order else r for r, depth in zip(results(answers), depths, strict=True)]
        answers = with_results(answers, marked)
    return answers


def _mended(stated: Formula) -> _Mended:
    problem, _ = rewritten(stated.problem, lambda _, node: in_simple_pieces(node))
    problem, _ = rewritten(problem, lambda _, node: with_square_apart(node, stated.varies))
    untouched = without_touches(Formula(problem))
    mended = _Mended(untouched, [2]) if untouched else _Mended(problem)
    formula = Formula(mended.problem)
    points = Points(formula)
    tried: set[Seam] = set()
    reach = max(_LEAST_REACH, _NODES // (1 + len(list(seams(formula)))))
    waiting = seams(formula)
    while seam := next((seam for seam in waiting if seam not in tried), None):
        tried.add(seam)
        try:
            repairs = Crossing(seam, formula, points, reach).repairs()
        except OutOfWork:
            break
        mended.orders += repairs.orders
        mended.unknown += ((seam, order) for order in repairs.unknown)
        if repairs.formulas:
            mended.problem, new = _repaired(mended.problem, repairs)
            formula = Formula(mended.problem)
            tried -= {seam for seam, _ in mended.unknown}  # this repair may have served them too
            mended.unknown.clear()
            tried |= {_renewed(seam, new) for seam in tried}
            waiting = seams(formula)
    return mended


def _repaired(problem: Problem, repairs: Repairs) -> tuple[Problem, dict[Expr, Expr]]:
    def repaired(old: Expr, new: Expr) -> Expr:
        return replace(repairs.formulas[old], {old: new}) if old in repairs.formulas else new

    return rewritten(problem, repaired)


def _renewed(seam: Seam, new: dict[Expr, Expr]) -> Seam:
    def renewed(expr: Expr) -> Expr:
        return replace(expr, new)

    return Seam(renewed(seam.pivot), renewed(seam.value), seam.path, seam.radial and renewed(seam.radial))


def _nan_at(seam: Seam, result: Expr) -> Expr:
    """The result, or NaN with a warning if an entry is at the seam."""
    offset = unfold(seam.offset)
    if not offset.variables <= result.variables:
        return result
    hits = apart(offset, Compare("==", offset, fn.ZERO))
    count = reduce(lambda body, index: Sum(index, body), hits.free, fn.sum_(hits) if hits.axes else hits)
    if isinstance(result, Named):
        return with_fields(result, body=result.body + nan_if_any(count))
    return result + nan_if_any(count)
