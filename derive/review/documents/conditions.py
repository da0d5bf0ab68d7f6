"""The argument after "set the gradient to zero": each equation must follow, and the closed form must satisfy it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from derive import ops
from derive.core.expr import Add, Derivative, Expr, Neg, Pow, Subs, Symbol, jacobian, wrap, zeros
from derive.core.shapes import SCALAR, is_vector
from derive.core.walk import rational, rewrite
from derive.readers.notes.names import Slot
from derive.readers.notes.scope import Scope, symbols_of, value_of
from derive.readers.notes.sides import Side
from derive.readers.notes.statements import Formula
from derive.review.documents import slips
from derive.review.documents.links import Links, Pair, matched, skipped
from derive.review.documents.read_formula import Chain
from derive.review.findings import LinkFinding

_REACH = 8  # sentences
_MULTIPLES = (1, -1, 2, -2, Fraction(1, 2), Fraction(-1, 2))
_MOST_TERMS = 4


@dataclass(frozen=True)
class Condition:
    """That `residual` is zero, as an equation for `unknown`."""

    residual: Expr
    unknown: Symbol
    formula: Formula
    line: int
    wrong_line: int = 0  # where the argument went astray, if it has


class Conditions:
    def __init__(self, links: Links) -> None:
        self.links = links
        self._current: Condition | None = None
        self._astray: Condition | None = None  # what the author goes on from after a wrong step

    def note(self, chain: Chain, link: LinkFinding) -> None:
        """Begins an argument, if the link sets something to zero that depends on what was last differentiated by."""
        assert link.left and link.right
        if link.left.shape != link.right.shape:
            return
        residual = _at_the_variables(chain.scope, _difference(link.left, link.right))
        unknowns = [x for x in reversed(chain.scope.varied) if isinstance(x, Symbol) and x in residual.variables]
        if unknowns:
            self._current, self._astray = Condition(residual, unknowns[0], chain.formula, link.place.line), None

    def follow(self, chain: Chain, left: int, right: int) -> LinkFinding | None:
        """The verdict on an equation that goes on from the condition, or None if it does not seem to."""
        condition, formula, place = self._current, chain.formula, chain.places[right]
        if not condition or condition.formula.section != formula.section:
            return None
        if formula.sentence - condition.formula.sentence > _REACH:
            return None
        sides = chain.sides[left], chain.sides[right]
        if not any(_is_about(condition, *pair) for pair in _equations(chain.scope, *sides)):
            return None
        if self._astray and self._consequence(self._astray, chain.scope, *sides):
            link = LinkFinding(place, self.links.verdict(ops.ZERO, ops.ZERO, ()))
            return skipped(link, f"it follows from line {self._astray.line}, which is wrong")
        if pair := self._consequence(condition, chain.scope, *sides):
            self._current = replace(condition, formula=formula)
            verdict = self.links.verdict(*pair, chain.scope.assumptions)
            return LinkFinding(place, replace(verdict, reason=f"it follows from line {condition.line}"), *pair)
        return self._slip(chain, condition, left, right)

    def _consequence(self, condition: Condition, scope: Scope, left: Side, right: Side) -> Pair | None:
        equations = [pair for pair in _equations(scope, left, right) if _is_about(condition, *pair)]
        pairs = (pair for equation in equations for pair in _ways_to_follow(condition, *equation))
        return self.links.first_that_holds(pairs, scope.assumptions)

    def _slip(self, chain: Chain, condition: Condition, left: int, right: int) -> LinkFinding | None:
        """A refutation, if the equation would follow but for a slip."""
        for own, other in ((right, left), (left, right)):
            marks = chain.formula.sides[own]
            for kind in (slips.signs, slips.numbers, slips.transposes):
                for slip, side in slips.mended(chain.context, kind(marks)):
                    if self._consequence(condition, chain.scope, chain.sides[other], side):
                        return self._refuted(chain, condition, left, right, slip)
        return None

    def _refuted(
        self, chain: Chain, condition: Condition, left: int, right: int, slip: slips.Slip
    ) -> LinkFinding | None:
        place = chain.places[right]
        equation = next(
            pair
            for pair in _equations(chain.scope, chain.sides[left], chain.sides[right])
            if _is_about(condition, *pair)
        )
        for pair in list(_ways_to_follow(condition, *equation))[-1:]:
            verdict = self.links.verdict(*pair, chain.scope.assumptions)
            if verdict.verdict == "refuted":
                self._astray = replace(condition, residual=_difference(*equation), line=place.line)
                reason = f"it does not follow from line {condition.line}, and would with another {slip.kind}"
                return LinkFinding(place, replace(verdict, reason=reason), *pair)
        return None


def _equations(scope: Scope, left: Side, right: Side) -> Iterator[Pair]:
    for a in left.readings[:2]:
        for b in right.readings[:2]:
            for pair in matched(a, b):
                if pair[0].shape == pair[1].shape:
                    yield _at_the_variables(scope, pair[0]), _at_the_variables(scope, pair[1])


def _at_the_variables(scope: Scope, expr: Expr) -> Expr:
    """With `w` for the estimate `w^*`, since authors switch between the two."""
    plain: dict[Expr, Expr] = {}
    for slot, estimate in scope.assumed.items():
        variable = value_of(scope.get(slot.name.plain)) or scope.assumed.get(Slot(slot.name.plain))
        if slot.name.is_estimate and variable in scope.varied and variable and variable.shape == estimate.shape:
            plain[estimate] = variable
    return rewrite(expr, lambda node: plain.get(node, node), enter=lambda named: bool(named.variables & plain.keys()))


def _difference(left: Expr, right: Expr) -> Expr:
    if is_zero(left) or is_zero(right):
        return right if is_zero(left) else left
    return left - right


def is_zero(expr: Expr) -> bool:
    return rational(expr) == 0 or zeros(expr.shape) in (expr, expr.T) or expr.T is zeros(expr.T.shape)


def _is_about(condition: Condition, left: Expr, right: Expr) -> bool:
    used = symbols_of(left, right)
    return condition.unknown in used and used <= symbols_of(condition.residual)


def _ways_to_follow(condition: Condition, left: Expr, right: Expr) -> Iterator[Pair]:
    """Identities, any of which shows that the equation says what the condition says. The most general comes last."""
    x, residual = condition.unknown, condition.residual
    zero = zeros(residual.shape) if residual.axes else ops.ZERO
    for side, value in ((left, right), (right, left)):
        is_square = isinstance(side, Pow) and side.base is x and rational(side.exponent) == 2
        if (side is x or is_square) and x not in value.variables and not value.free:
            yield Subs(residual, x, ops.sqrt(value) if is_square else value), zero
            return
    difference = _difference(left, right)
    difference = difference.T if difference.shape != residual.shape else difference
    if difference.shape != residual.shape or set(difference.free) != set(residual.free):
        return
    for multiple in _MULTIPLES:
        yield difference, residual if multiple == 1 else wrap(multiple) * residual
    if residual.axes:  # they are parallel
        yield difference * ops.sum_(residual * residual), residual * ops.sum_(difference * residual)
    else:  # one term tells the factor between them
        for term in _terms(residual)[:_MOST_TERMS] if len(_terms(residual)) > 1 else ():
            yield difference * term, residual * _terms(difference)[0]
    if not residual.free and (x.shape == residual.shape == SCALAR):
        root = x - difference / Derivative("diff", difference, x)  # exact if the equation is linear
        yield Subs(residual, x, root), zero
    elif not residual.free and is_vector(x.shape) and x.shape == residual.shape:
        yield Subs(residual, x, x - ops.solve(jacobian(difference, x), difference)), zero


def _terms(expr: Expr) -> list[Expr]:
    if isinstance(expr, Neg):
        return [Neg(term) for term in _terms(expr.operand)]
    return [term for part in expr.terms for term in _terms(part)] if isinstance(expr, Add) else [expr]
