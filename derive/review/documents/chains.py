"""A document's chains of equalities, judged in order, with what their failures lead the author to believe."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from derive.core.expr import Derivative, Expr, Named
from derive.core.verdict import Verdict
from derive.readers.notes import words
from derive.readers.notes.scope import symbols_of
from derive.review.documents import blame
from derive.review.documents.beliefs import Belief, restated
from derive.review.documents.conditions import Conditions, is_zero
from derive.review.documents.links import Links, skipped
from derive.review.documents.properties import for_positive_values
from derive.review.documents.read_formula import EQUALITIES, Chain
from derive.review.findings import Hint, LinkFinding

NOT_CLAIMS = {
    "≈": "an approximation is not a claim of equality",
    "←": "an update rule is not a claim",
    "!": blame.A_CONDITION,
}
_RECENT_BELIEFS = 6


class Chains:
    def __init__(self, links: Links) -> None:
        self.links = links
        self.conditions = Conditions(links)
        self.failures = 0  # links that were read and do not hold, whatever was then made of them
        self.agreements = 0  # those that hold as they were first read
        self._beliefs: list[Belief] = []
        self._supposing = -1  # the latest sentence with an "if"
        self._misfits: dict[tuple[Expr, ...], int] = {}  # the line in which each factor first lay the wrong way

    def believe(self, belief: Belief) -> None:
        self._beliefs.append(belief)

    def judge(self, chain: Chain, start: int = 0) -> Iterator[LinkFinding]:
        """One finding for each sign from the one at `start`, but for inequalities. Sides are known by their numbers."""
        run = [k for k in range(start + 1) if chain.sides[k].readings]  # the readable sides since the last break
        trusted = run[-1] if run else None  # the last of them that the first one was shown to equal
        is_broken = False
        for right, sign in enumerate(chain.formula.signs[start:], start + 1):
            is_read = bool(chain.sides[right].readings)
            if sign.text not in EQUALITIES:
                if sign.text == "!" and run and is_read:
                    self.conditions.note(chain, self._compared(chain, run[-1], right))
                run, trusted, is_broken = [right] * is_read, right if is_read else None, False
                if sign.text in NOT_CLAIMS:
                    yield LinkFinding(chain.places[right], Verdict("skipped", NOT_CLAIMS[sign.text]))
                continue
            if not run or not is_read:
                link = self._unread(chain, run[-1] if run else right - 1, right)
            else:
                link = self._compared(chain, run[-1], right)
                if not link.verdict.holds and trusted is not None and trusted != run[-1]:
                    again = self._compared(chain, trusted, right)
                    link, is_broken = (again, False) if again.verdict.holds else (link, is_broken)
                self.agreements += link.verdict.holds
                if link.verdict.verdict == "refuted" and is_broken and run[-1] != right - 1:
                    link = skipped(link, "it follows from a line that is wrong")
                elif link.verdict.verdict in ("refuted", "undecided"):
                    link = self._failed(chain, link, run, right)
            is_broken |= link.verdict.verdict == "refuted" or bool(link.left and not link.verdict.holds)
            if is_read:
                self._learn(chain, link, run, is_broken)
                trusted = trusted if is_broken and trusted is not None else right
                run.append(right)
            yield link

    def _compared(self, chain: Chain, left: int, right: int) -> LinkFinding:
        return self.links.compare(chain.sides[left], chain.sides[right], chain.places[right], chain.scope, chain.guards)

    def _elsewhere(self, chain: Chain, others: Iterator[Chain], left: int, right: int) -> LinkFinding | None:
        """The link in another setting, if it holds there."""
        for other in others:
            sides = other.sides[left], other.sides[right]
            if sides != (chain.sides[left], chain.sides[right]) and self.links.reading_that_holds(*sides, other.scope):
                chain.scope.guessed |= other.scope.guessed - chain.scope.declared
                return self._compared(other, left, right)
        return None

    def _unread(self, chain: Chain, left: int, right: int) -> LinkFinding:
        """A link with a side that has no reading. Shapes that do not fit are an error only if a slip explains it."""
        culprit = left if chain.sides[right].readings else right
        side = chain.sides[culprit]
        link = LinkFinding(chain.places[right], Verdict("skipped", side.problem), is_unread=True)
        if blame.is_disowned(chain) or not all(chain.formula.trees[k] for k in (right - 1, right)):
            return link
        self.failures += side.misfit
        slip = blame.slip_in(self.links, chain, link, left, right) if side.misfit else None
        if slip and not blame.is_a_row(slip):
            return self._misfit(replace(link, place=chain.places[culprit]), slip)
        if holding := self._elsewhere(chain, _settings(chain, alone=True), right - 1, right):
            return holding
        return replace(link, suspect=side.misfit)

    def _misfit(self, link: LinkFinding, slip: Hint) -> LinkFinding:
        link = replace(link, is_unread=False)
        if slip.about in self._misfits:
            return skipped(link, f"it follows from line {self._misfits[slip.about]}, whose shapes do not fit")
        self._misfits[slip.about] = link.place.line
        return replace(link, verdict=Verdict("refuted", link.verdict.reason), hints=(slip,))

    def _failed(self, chain: Chain, link: LinkFinding, run: Sequence[int], right: int) -> LinkFinding:
        assert link.left and link.right
        self.failures += not is_zero(link.left) and not is_zero(link.right)
        left, formula = run[-1], chain.formula
        is_first = chain.begins_at(left)
        if is_first and (step := self.conditions.follow(chain, left, right)):
            return step
        if reason := blame.why_no_claim(chain, link, run):
            return self._elsewhere(chain, _settings(chain), left, right) or self._no_claim(chain, link, reason)
        if link.verdict.verdict == "undecided":
            return self._elsewhere(chain, _settings(chain), left, right) or skipped(link, link.verdict.reason)
        belief, granted = self._explaining(chain, link) or (None, link)
        if belief and belief.is_granted_in(formula):
            return replace(granted, verdict=replace(granted.verdict, reason=belief.reason))
        if belief and not belief.is_a_case:
            self.believe(belief)
            return skipped(link, belief.reason)
        if holding := self._elsewhere(chain, _settings(chain), left, right):
            return holding
        if self._supposing == formula.sentence:
            return skipped(link, "it may rest on the condition that its sentence begins with")
        if reason := blame.why_unknown(chain, link):
            if is_first:
                self.believe(Belief(link.left, link.right, f"given line {link.place.line}", section=formula.section))
            return replace(skipped(link, reason), is_unread=not is_first)
        slip = blame.slip_in(self.links, chain, link, left, right)
        if not slip and (holding := for_positive_values(self.links, chain.scope, link)):
            return holding
        if belief and not slip:
            return skipped(link, f"it holds only {belief.reason}")
        if doubt := blame.doubt_about(self.links, chain, link, slip, (left, right)):
            missing = self.links.declaration(link.left, link.right, chain.scope.assumptions)
            return replace(blame.suspected(link, doubt), hints=(missing,) if missing else ())
        return link

    def _no_claim(self, chain: Chain, link: LinkFinding, reason: str) -> LinkFinding:
        assert link.left and link.right
        line = link.place.line
        if symbols_of(link.left) & chain.scope.coefficients.keys() and blame.has_derivative(link.left):
            self.believe(Belief(link.left, link.right, f"given line {line}", section=chain.formula.section))
        else:
            self.believe(Belief(link.left, link.right, f"it holds only under the condition in line {line}"))
        if reason == blame.A_CONDITION:
            self.conditions.note(chain, link)
        if blame.is_constraint(link):
            chain.scope.doubts |= {
                x.name: f"it may rest on the constraint in line {line}" for x in symbols_of(link.left)
            }
        if words.RESTRICTS.search(chain.formula.before):
            self._supposing = chain.formula.sentence
        return skipped(link, reason)

    def _explaining(self, chain: Chain, link: LinkFinding) -> tuple[Belief, LinkFinding] | None:
        """The latest belief under which the link holds, and the link as it then stands."""
        assert link.left and link.right
        variables, assumptions = link.left.variables | link.right.variables, chain.scope.assumptions
        beliefs = [belief for belief in self._beliefs[-10 * _RECENT_BELIEFS :] if belief.subject.variables & variables]
        for belief in list(dict.fromkeys(reversed(beliefs)))[:_RECENT_BELIEFS]:
            granted = (pair for pair in belief.granted(link.left, link.right) if pair != (link.left, link.right))
            if pair := self.links.first_that_holds(granted, assumptions):
                return belief, LinkFinding(link.place, self.links.verdict(*pair, assumptions), *pair)
        return None

    def _learn(self, chain: Chain, link: LinkFinding, run: Sequence[int], is_broken: bool) -> None:
        if not run or not link.left or not link.right:
            return
        first = chain.sides[run[0]].readings
        head = link.left if len(run) == 1 else next((x for x in first if x.shape == link.right.shape), None)
        chain.scope.used.update(link.left.variables | link.right.variables)
        if head and link.verdict.holds and not is_broken:
            for subject, value in restated(head, link.right):
                if isinstance(subject, Named | Derivative) and not value.free:
                    chain.scope.forms.setdefault(subject, []).append(value)
        elif head and (link.verdict.verdict == "refuted" or link.suspect):
            fault = "suspect" if link.suspect else "wrong"
            self.believe(Belief(head, link.right, f"it follows from line {link.place.line}, which is {fault}"))
        elif head and is_broken and self._beliefs:
            self.believe(replace(self._beliefs[-1], subject=head, value=link.right))


def _settings(chain: Chain, alone: bool = False) -> Iterator[Chain]:
    """Each is made only if those before it did not serve."""
    yield chain.with_other_shapes
    yield chain.in_its_section
    if alone:
        yield chain.of_any_loss
        yield chain.alone
