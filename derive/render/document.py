"""The one document that every format lays out: which sections it has, and in what order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from derive.calculus.derivation import Derivation, Result, Step, chains
from derive.core.expr import Derivative, Expr, Index, Named, Symbol
from derive.core.problem import Claim, Prose, Statement
from derive.core.verdict import STRONGEST_FIRST
from derive.core.walk import nodes
from derive.render.blocks import Document, Formula, Heading, Items, Listing, Text
from derive.render.descent import write_stationary, write_updates
from derive.render.latex import Printer
from derive.render.page import Page
from derive.render.phrases import Phrases
from derive.render.plain import plain_text
from derive.render.prose import sentence
from derive.render.statements import Statements
from derive.render.telling import Teller
from derive.review.findings import ClaimFinding

__all__ = ["Document", "described", "document"]


def document(
    derivation: Derivation,
    findings: Sequence[ClaimFinding] = (),
    kernel_source: str = "",
    lang: str = "en",
    brief: bool = False,
    templates: Path | None = None,
) -> Document:
    """The document of a checked derivation. A claim that has no finding, and an empty kernel, are left out."""
    page = _page(derivation, Phrases(lang, templates))
    author = _Author(page, derivation, findings)
    if brief and derivation.results:
        author.results_only()
    else:
        author.in_full(kernel_source)
    title = sentence(page.phrases.translated(derivation.problem.title))
    return Document(title, lang, tuple(page.blocks), page.phrases.group("words"))


def described(derivation: Derivation, steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    """For each of these steps of the derivation, its reason in plain English and its LaTeX."""
    page = _page(derivation, Phrases())
    for step in steps:
        yield plain_text(page.reason(step)), f"{page.show(step.left)} = {page.show(step.right)}"


def _page(derivation: Derivation, phrases: Phrases) -> Page:
    problem = derivation.problem
    unnamed = {result.name: result.written.body for result in derivation.results if result.name not in problem.names}
    sides = [side for chain in chains(derivation) for side in chain.sides]
    found = nodes(*problem.symbols, *problem.definitions, *sides, enter=True)
    names = [node.name for node in found if isinstance(node, Symbol | Named | Index) and node.name.isidentifier()]
    return Page(Printer([*sorted(problem.names), *names], derivation.layout, unnamed), phrases)


class _Author:
    def __init__(self, page: Page, derivation: Derivation, findings: Sequence[ClaimFinding]) -> None:
        self.page, self.derivation, self.findings = page, derivation, findings
        self.problem = derivation.problem
        self.teller = Teller(page)
        self.statements = Statements(page, self.problem, {finding.claim: finding for finding in findings})

    def results_only(self) -> None:
        for result in self.derivation.results:
            self.teller.heading(result)
            self.teller.conclude(result, brief=True)
        self._write([finding.claim for finding in self.findings if not finding.verdict.holds])

    def in_full(self, kernel_source: str) -> None:
        page, derivation = self.page, self.derivation
        before, after = self._around_results()
        opening = before[0] if before else after
        abstract = list(takewhile(lambda statement: isinstance(statement, Prose), opening))
        self.statements.write(abstract)
        del opening[: len(abstract)]
        if derivation.results:
            page.heading(1, "setting")
            self._write(opening)
            opening.clear()
        notation_at = len(page.blocks)
        if derivation.results and derivation.preparation:
            page.heading(2, "preparation")
            self.teller.tell(derivation.preparation)
        for statements, result in zip(before, derivation.results, strict=True):
            self._result(statements, result)
        self._write(after)
        self._optimisation()
        if kernel_source and derivation.results:
            page.heading(1, "kernel")
            page.say(page.text("kernel.introduction"))
            page.blocks.append(Listing(kernel_source))
        self._checks()
        if notation := self._notation():
            at = notation_at if derivation.results else len(page.blocks)
            page.blocks[at:at] = Heading(2 if derivation.results else 1, page.text("heading.notation")), Items(notation)

    def _around_results(self) -> tuple[list[list[Statement]], list[Statement]]:
        """The statements that come before each result, and those after the last."""
        known = self.statements.findings
        statements = [s for s in self.problem.statements if not isinstance(s, Claim) or s in known]
        places = {statement: k for k, statement in enumerate(statements)}
        asked = {result.written for result in self.derivation.results}
        before, done = [], 0
        for result in self.derivation.results:
            until = max(done, places.get(result.written, places.get(self.problem.objective or result.written, 0)) + 1)
            before.append([statement for statement in statements[done:until] if statement not in asked])
            done = until
        return before, [statement for statement in statements[done:] if statement not in asked]

    def _write(self, statements: Sequence[Statement]) -> None:
        """These statements. Beside results, the first claim and what leads up to it open a section."""
        claims = [k for k, statement in enumerate(statements) if isinstance(statement, Claim)]
        start = claims[0] if claims and self.derivation.results else len(statements)
        while claims and start and isinstance(statements[start - 1], Prose | Named) and self.derivation.results:
            start -= 1
        if self.page.blocks and isinstance(self.page.blocks[-1], Heading):
            start = len(statements)
        self.statements.write(statements[:start])
        if statements[start:]:
            self.page.heading(1, "claims")
            self.statements.write(statements[start:])

    def _result(self, statements: list[Statement], result: Result) -> None:
        """What stands between the last claim and a result introduces that result."""
        claimed = max((k + 1 for k, statement in enumerate(statements) if isinstance(statement, Claim)), default=0)
        self._write(statements[:claimed])
        self.teller.heading(result)
        self.statements.write(statements[claimed:])
        self.teller.derive(result)
        self.teller.conclude(result, brief=False)

    def _optimisation(self) -> None:
        objective, derivation = self.problem.objective, self.derivation
        if objective and derivation.updates:
            write_updates(self.page, objective, derivation.updates)
        if objective and derivation.stationary:
            self.page.heading(1, "stationary")
            for point in derivation.stationary:
                write_stationary(self.page, objective, point)

    def _checks(self) -> None:
        page, ends = self.page, self.derivation.end_to_end if self.derivation.results else ()
        told = chains(replace(self.derivation, end_to_end=()))
        tallies = {
            key: Counter(step.verdict.verdict for chain in part for step in chain.steps if step.verdict)
            for key, part in (("steps", told), ("ends", ends))
        } | {"claims": Counter(finding.verdict.verdict for finding in self.findings)}
        outcomes = [o for o in STRONGEST_FIRST if any(t[o] for t in tallies.values())]
        if not outcomes:
            return
        page.heading(1, "checks")
        page.say(page.text("checks.introduction"), *(page.text(f"meaning.{o}", mark=page.mark(o)) for o in outcomes))
        items = [
            page.text(f"checks.{key}", tally=[page.text(f"tally.{o}", count=tally[o]) for o in outcomes if tally[o]])
            for key, tally in tallies.items()
            if tally
        ]
        page.blocks.append(Items(tuple(items)))

    def _notation(self) -> tuple[Text, ...]:
        """The conventions, and whatever notation the finished page uses that a reader may not know."""
        page, printer = self.page, self.page.show
        sides: list[Expr] = [side for claim in self.problem.claims for side in claim.sides]
        differentiates = self.derivation.results or any(isinstance(node, Derivative) for node in nodes(*sides))
        used = {
            *printer.used,
            *["layout"] * bool(differentiates),
            *["vectors"] * any(s.axes for s in self.problem.symbols),
        }
        items = [page.text(f"notation.{key}") for key in page.phrases.group("notation") if key in used]
        rows: list[Text] = [(Formula(meaning),) for meaning in printer.rows.values()]
        return (*items, *[page.text("setting.rows", rows=rows)] * bool(rows))
