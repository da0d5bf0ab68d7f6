"""The page that is being written: sentences from phrases, displays from chains, and no name left undefined."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeAlias

from derive.calculus.derivation import Chain, Step
from derive.core.domain import Condition
from derive.core.expr import Build, Entry, Expr, Named, Symbol
from derive.core.shapes import is_row
from derive.core.verdict import Outcome
from derive.core.walk import nodes
from derive.render.blocks import Block, Display, Formula, Heading, Paragraph, Row, Text
from derive.render.braces import with_shapes
from derive.render.latex import Printer
from derive.render.phrases import Phrases

Slot: TypeAlias = Expr | Text | int | list[Expr] | list[Text]

_LISTED = 8  # a longer list of names keeps its ends


class Page:
    def __init__(self, printer: Printer, phrases: Phrases) -> None:
        self.show, self.phrases = printer, phrases
        self.blocks: list[Block] = []
        self.defined = dict.fromkeys(printer.stands_for, 0)  # each name, with the block in which the reader met it

    def text(self, key: str, cases: Collection[str] = (), **slots: Slot) -> Text:
        """A phrase with its slots filled. The layout is always among its cases, and "many" if a list is plural."""
        counts = [
            len(slot) if isinstance(slot, list) else slot for slot in slots.values() if isinstance(slot, list | int)
        ]
        cases = [*cases, self.show.layout, *["many"] * any(count != 1 for count in counts[:1])]
        return self.phrases(key, {name: self._spans(slot) for name, slot in slots.items()}, cases)

    def _spans(self, slot: Slot) -> Text:
        if isinstance(slot, list):
            if len(slot) > _LISTED and isinstance(slot[0], Expr):
                return self.phrases.listed([*map(self._spans, slot[:3]), (Formula(r"\ldots"),), self._spans(slot[-1])])
            return self.phrases.listed([self._spans(item) for item in slot])
        return (
            (Formula(self.show(slot)),) if isinstance(slot, Expr) else (str(slot),) if isinstance(slot, int) else slot
        )

    def say(self, *sentences: Text) -> None:
        """A paragraph of these sentences, if there are any."""
        if text := in_a_row(sentences):
            self.blocks.append(Paragraph(text))

    def heading(self, level: int, key: str, **slots: Slot) -> None:
        self.blocks.append(Heading(level, self.text(f"heading.{key}", (), **slots)))

    def display(self, rows: Iterable[Row], boxed: bool = False) -> None:
        if rows := tuple(rows):
            self.blocks.append(Display(rows, boxed))

    def space(self, expr: Expr) -> str:
        """The set in which the expression's values lie."""
        sizes = self.show.shape(expr.shape if is_row(expr.shape) else expr.axes)
        return r"\mathbb{R}" + (f"^{{{sizes}}}" if sizes else "")

    def definition(self, named: Named) -> Row:
        self.meet(named)
        left, right = named, named.body
        if isinstance(right, Build) and len(right.indices) == len(named.axes):
            return Row(self.show(Entry(named, right.indices)), "=", self.show(right.body), self._shape(named))
        return Row(self.show(left), "=", self.show(right), self._shape(named))

    def meet(self, named: Named) -> None:
        self.defined[named.name] = len(self.blocks)

    def _shape(self, expr: Expr) -> Text:
        return (Formula(self.show.shape(expr.shape)),) if expr.axes else ()

    def new_names(self, *exprs: Expr) -> list[Named]:
        """The names in these that the reader has not met yet, each after those that it needs."""

        def is_new(named: Named) -> bool:
            is_variable = isinstance(named.body, Symbol | Named) and named.body.name == named.name  # see is_direct
            return named.name not in self.defined and not is_variable

        return list({n.name: n for n in nodes(*exprs, enter=is_new) if isinstance(n, Named) and is_new(n)}.values())

    def define(self, key: str, names: Sequence[Named]) -> None:
        if names:
            self.say(self.text(key))
            self.display(map(self.definition, names))

    def steps(self, chain: Chain) -> list[Row]:
        """The chain's rows. A step that changes nothing in print is left out."""
        lines = [self.show(side) for side in chain.sides]
        steps = [step for step, pair in zip(chain.steps, pairwise(lines), strict=True) if pair[0] != pair[1]]
        rows = [
            Row("", "=", self.show(s.right), self.remark(s), s.verdict.verdict if s.verdict else None) for s in steps
        ]
        if rows and chain.shapes:
            left, right = with_shapes(chain.sides[0], steps[0].right, self.show)
            return [replace(rows[0], left=left, right=right), *rows[1:]]
        return [replace(rows[0], left=lines[0]), *rows[1:]] if rows else []

    def remark(self, step: Step) -> Text:
        return in_a_row([self.reason(step), self.mark(step.verdict.verdict) if step.verdict else ()])

    def reason(self, step: Step) -> Text:
        about = [name for name in step.about if self.show.shown(name) is name]
        if step.about and not about:  # results, which are printed as the gradients that they are
            return self.text("rule.substitute")
        if step.rule == "delta":
            pairs = zip(map(self.show, about[::2]), map(self.show, about[1::2]), strict=True)
            named: list[Text] = [(Formula(f"{left} = {right}"),) for left, right in pairs]
        else:
            named = [self._spans(name) for name in about]
        cases = ["rows"] * any(len(name.axes) > 1 for name in about) + ["unnamed"] * (not 0 < len(named) <= 3)
        return self.text(f"rule.{step.rule}", cases, names=named)

    def mark(self, outcome: Outcome) -> Text:
        return self.text(f"mark.{outcome}")

    def conditions(self, conditions: Sequence[Condition]) -> Text:
        """The sentence that lists what a formula needs, if it needs anything."""
        needs = [
            self.text(f"condition.{c.kind}", ["array"] * bool(c.subject.axes), subject=c.subject) for c in conditions
        ]
        return self.text("condition.sentence", conditions=list(dict.fromkeys(needs))) if needs else ()


def in_a_row(sentences: Iterable[Text]) -> Text:
    return tuple(span for sentence in sentences if sentence for span in (" ", *sentence))[1:]
