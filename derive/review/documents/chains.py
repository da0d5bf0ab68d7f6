"""A chain of equalities: which of its links are claims, and which failures are the author's errors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from derive.core.errors import Place
from derive.core.expr import Derivative, Dimension, Entry, Expr, Named, Subs, Symbol, Transpose, Unspecified, zeros
from derive.core.facts import inside
from derive.core.verdict import Verdict
from derive.core.walk import nodes, rational
from derive.readers.notes import words
from derive.readers.notes.outline import Formula
from derive.readers.notes.scope import Scope, symbols_of
from derive.readers.notes.sides import Side
from derive.review.documents.beliefs import Belief, restated
from derive.review.documents.links import Links, skipped
from derive.review.findings import LinkFinding

NOT_CLAIMS = {
    "≈": "an approximation is not a claim of equality",
    "←": "an update rule is not a claim",
    "!": "this is a condition, not an identity",
}
EQUALITIES = ("=", ":=")
_RECENT_BELIEFS = 6


class Chains:
    """Judges a document's chains in order, and remembers what their failures lead the author to believe."""

    def __init__(self, links: Links, scope: Scope) -> None:
        self.links, self.scope = links, scope
        self.failures = 0  # links that were read and do not hold, whatever was then made of them
        self.doubts: dict[Expr, str] = {}  # symbols that are bound by something that derive cannot use
        self.example = -1  # the latest sentence that gives something a particular value
        self._beliefs: list[Belief] = []
        self._supposing = -1  # the latest sentence with an "if"
        self._misfits: dict[str, int] = {}

    def judge(
        self, formula: Formula, sides: Sequence[Side], places: Sequence[Place], guards: Sequence[Expr], start: int = 0
    ) -> Iterator[LinkFinding]:
        """The links from the one at `start`. `places` has that of the first side, then those of the signs."""
        run = [side for side in sides[: start + 1] if side.readings]  # the readable sides since the last break
        trusted = run[-1] if run else None  # the last of them that the first one was shown to equal
        is_broken = False
        for k in range(start, len(formula.signs)):
            sign, left, right, place = formula.signs[k].text, sides[k], sides[k + 1], places[k + 1]
            link = LinkFinding(place, Verdict("skipped"))
            if sign not in EQUALITIES:
                run, trusted, is_broken = [right] if right.readings else [], right if right.readings else None, False
                if sign in NOT_CLAIMS:
                    yield skipped(link, NOT_CLAIMS[sign])
                continue
            if not right.readings or not run:
                culprit = right if not right.readings else left
                is_new = (culprit is right and not left.misfit) or k == 0
                link = self._unread(
                    replace(link, place=places[0]) if culprit is left else link, culprit, formula, is_new
                )
            else:
                link = self.links.compare(run[-1], right, place, self.scope, guards)
                if not link.verdict.holds and trusted and trusted is not run[-1]:
                    again = self.links.compare(trusted, right, place, self.scope, guards)
                    link = again if again.verdict.holds else link
                    is_broken &= not again.verdict.holds
                if link.verdict.verdict == "refuted":
                    link = self._failed(link, formula, run, after_gap=not left.readings and is_broken)
                elif link.verdict.verdict == "undecided" and (reason := self._not_an_identity(link, formula, run)):
                    link = skipped(link, reason)
            is_broken |= link.verdict.verdict == "refuted" or bool(link.left and not link.verdict.holds)
            if right.readings:
                self._learn(link, run, is_broken)
                trusted = trusted if is_broken and trusted else right
                run.append(right)
            yield link

    def believe(self, subject: Expr, value: Expr, reason: str) -> None:
        self._beliefs.append(Belief(subject, value, reason))

    def _learn(self, link: LinkFinding, run: list[Side], is_broken: bool) -> None:
        if not run or not link.left or not link.right:
            return
        head = link.left if len(run) == 1 else next((x for x in run[0].readings if x.shape == link.right.shape), None)
        self.scope.used.update(link.left.variables | link.right.variables)
        if head and link.verdict.holds and not is_broken:
            for subject, value in restated(head, link.right):
                if isinstance(subject, Named | Derivative) and not value.free:
                    self.scope.forms.setdefault(subject, []).append(value)
        elif head and is_broken and (link.verdict.verdict == "refuted" or self._beliefs):
            is_new = link.verdict.verdict == "refuted"
            reason = f"it follows from line {link.place.line}, which is wrong" if is_new else self._beliefs[-1].reason
            if not (self._beliefs and (self._beliefs[-1].subject, self._beliefs[-1].value) == (head, link.right)):
                self.believe(head, link.right, reason)

    def _unread(self, link: LinkFinding, side: Side, formula: Formula, is_new: bool) -> LinkFinding:
        """Shapes that do not fit are an error, reported where they first stand."""
        if not side.misfit or words.DISOWNS.search(formula.before + formula.after):
            return skipped(link, side.problem)
        self.failures += 1
        if not is_new or side.problem in self._misfits:
            line = self._misfits.get(side.problem) or [*self._misfits.values(), link.place.line][-2:][0]
            return skipped(link, f"it follows from line {line}, whose shapes do not fit")
        self._misfits[side.problem] = link.place.line
        return replace(link, verdict=Verdict("refuted", side.problem))

    def _failed(self, link: LinkFinding, formula: Formula, run: list[Side], after_gap: bool) -> LinkFinding:
        assert link.left and link.right
        self.failures += 1
        if after_gap:
            return skipped(link, "it follows from a line that is wrong")
        if reason := self._not_an_identity(link, formula, run):
            self.believe(link.left, link.right, f"it holds only under the condition in line {link.place.line}")
            if words.RESTRICTS.search(formula.before):
                self._supposing = formula.sentence
            if not formula.display:
                self.example = formula.sentence
            return skipped(link, reason)
        variables = link.left.variables | link.right.variables
        beliefs = [belief for belief in self._beliefs[-10 * _RECENT_BELIEFS :] if belief.subject.variables & variables]
        for belief in beliefs[: -_RECENT_BELIEFS - 1 : -1]:
            granted = (pair for pair in belief.granted(link.left, link.right) if pair != (link.left, link.right))
            if self.links.first_that_holds(granted, self.scope.assumptions):
                self._beliefs.append(belief)
                return skipped(link, belief.reason)
        if self._supposing == formula.sentence:
            return skipped(link, "it may rest on the condition that its sentence begins with")
        doubts = [reason for symbol, reason in self.doubts.items() if symbol in variables]
        if doubts and not self.has_repair(link):
            return skipped(link, doubts[-1])
        prose = f"{formula.opening} {formula.before}"
        supposed = words.AT_A_POINT.search(prose + formula.after) or words.RESTRICTS.search(prose)
        if (supposed or self.example == formula.sentence) and len(run) == 1 and not self.has_repair(link):
            return skipped(link, "it does not hold in general, and the text seems to state it for a special case")
        return link

    def has_repair(self, link: LinkFinding) -> bool:
        """Whether a slip of the pen would explain the failure."""
        return any(
            hint.kind not in ("derivative", "property")
            for hint in self.links.with_repairs(link, self.scope.assumptions).hints
        )

    def _not_an_identity(self, link: LinkFinding, formula: Formula, run: list[Side]) -> str:
        """Why a link that fails was never meant to hold for all values, if so."""
        assert link.left and link.right
        left, right = link.left, link.right
        before = symbols_of(*(reading for side in run for reading in side.readings[:1]), left)
        if words.DISOWNS.search(formula.before + formula.after):
            return "the text itself says that this is wrong"
        if not before and not right.variables and any(isinstance(node, Dimension) for node in nodes(left, right)):
            return "this is about sizes, not values"
        if any(_is_zero(side) for side in (left, right)):
            return "this is a condition, not an identity"
        stray = sorted(symbols_of(right) - before, key=str)
        if len(run) == 1 and (stray or not _is_anchored(left)) and not (_is_anchored(right) and not _is_anchored(left)):
            supposed = not formula.display or words.SUPPOSES.search(formula.before)
            if symbols_of(left) != symbols_of(right) or supposed:
                self._note_constraint(link)
                return "this is a condition, not an identity"
        if len(run) == 1 and not right.variables and not _has_derivative(left):
            self._note_constraint(link)
            return "this is a condition, not an identity"
        guessed = sorted((before | symbols_of(right)) & self.scope.guessed, key=str)
        unsure = [
            x
            for x in guessed
            if x in stray or x in self.scope.points or (left.shape != right.shape and self.scope.is_unsure(x))
        ]
        if unsure:
            return f"it fails for an arbitrary {unsure[0]}, which the text neither declares nor defines"
        unknown = [node for node in nodes(left, enter=True) if isinstance(node, Unspecified)]
        if unknown and not any(isinstance(node, Unspecified | Derivative) for node in nodes(right, enter=True)):
            return f"it fails for an arbitrary function {unknown[0].name}, which the text does not define"
        return ""

    def _note_constraint(self, link: LinkFinding) -> None:
        """After `\\|x\\| = 1`, a line that fails may rest on that."""
        if link.left and link.right and not link.right.variables and not _has_derivative(link.left):
            for symbol in () if isinstance(link.left, Symbol | Named) else symbols_of(link.left):
                self.doubts[symbol] = f"it may rest on the constraint in line {link.place.line}"


def _is_zero(expr: Expr) -> bool:
    return rational(expr) == 0 or any(
        node is zeros(node.shape) for node in (expr, *expr.children[: isinstance(expr, Transpose)])
    )


def _has_derivative(expr: Expr) -> bool:
    return any(isinstance(node, Derivative | Subs) for node in nodes(inside(expr)))


def _is_anchored(expr: Expr) -> bool:
    """Whether this is something that one computes, a defined name or a derivative, and so no side of a condition."""
    while isinstance(expr, Entry | Transpose):
        expr = expr.children[0]
    return isinstance(expr, Named) or _has_derivative(expr)
