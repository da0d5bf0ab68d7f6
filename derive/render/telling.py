"""A result and the passages that lead to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from derive.calculus.derivation import Chain, Passage, Result, Step
from derive.core.expr import Build, Compare, Derivative, Entry, Expr, Named, Symbol, Transpose
from derive.core.walk import inputs, nodes
from derive.render.blocks import Formula, Row, Text
from derive.render.graph import dependencies
from derive.render.lines import width
from derive.render.page import Page
from derive.review.findings import weakest

_ONE_LINE = 26  # em: two short forms of an answer stand side by side
_IN_SIGHT = 8  # blocks: a name that was introduced further back is recalled under a result
_SLOTS = ("first", "second", "third")


class Teller:
    def __init__(self, page: Page) -> None:
        self.page = page
        self._pictures: set[tuple[tuple[Expr, Expr], ...]] = set()
        self._start: int | None = None  # the first block that tells
        self._finished: set[str] = set()
        self._topics: set[str] = set()
        self._said: set[Text] = set()

    def heading(self, result: Result) -> None:
        question = result.written.body
        kind = _kind(question.operand if isinstance(question, Transpose) else question)
        simple = sum(1 for _ in nodes(question)) <= 6
        self.page.heading(1, kind, name=question if simple else result.written)

    def derive(self, result: Result) -> None:
        page, written = self.page, result.written
        wanted = page.show(written) if written.name in page.show.stands_for else page.definition(written).latex
        shape = (Formula(page.show.shape(written.shape)),)
        page.say(page.text("result.wanted", [_sort(written)], definition=(Formula(wanted),), shape=shape))
        if len(result.dependencies) > 1 and result.dependencies not in self._pictures:
            self._pictures.add(result.dependencies)
            page.say(page.text("result.dependencies", first=result.dependencies[0][0]))
            page.blocks.append(dependencies(result.dependencies, page.show))
            page.define("result.where", page.new_names(*(name for pair in result.dependencies for name in pair)))
        for key, passages in (("components", result.by_components), ("matrices", result.in_matrix_form)):
            if passages:
                page.heading(2, key)
                self.tell(passages)
        page.heading(2, "result")

    def tell(self, passages: Sequence[Passage]) -> None:
        self._start = self._start or len(self.page.blocks)
        for defines, run in groupby(passages, _only_defines):
            if defines:
                self._helpers([name for passage in run for name in passage.about if isinstance(name, Named)])
            else:
                for passage in run:
                    self._passage(passage)

    def _sentence(self, topic: str, about: Sequence[Expr]) -> Text:
        subjects = dict(zip(_SLOTS, about, strict=False))
        cases = [f"{slot}_{_sort(name)}" for slot, name in subjects.items()] + ["again"] * (topic in self._topics)
        self._topics.add(topic)
        return self.page.text(f"topic.{topic}", cases, others=list(about[1:]), **subjects)

    def _helpers(self, names: list[Named]) -> None:
        self.page.say(self._sentence("helper", ()))
        self.page.display(map(self.page.definition, names))
        self.page.define("result.where", self.page.new_names(*(name.body for name in names)))

    def _passage(self, passage: Passage) -> None:
        if passage.topic != "helper":
            self.page.define("result.recall", self.page.new_names(*passage.about))
        sentence = self._sentence(passage.topic, passage.about)
        if passage.topic == "scalar_chain_rule":
            self._scalar_chain_rule(sentence)
        else:
            self.page.say(sentence)
        for chain in passage.chains:
            self._chain(chain)

    def _scalar_chain_rule(self, opening: Text) -> None:
        """The rule for numbers, in letters of its own. It is recalled, not derived."""
        page, names = self.page, self.page.show.names
        u, v, f = (
            page.show(Symbol(names.spare(*letters))) for letters in (("u", "s", "xi"), ("v", "t", "zeta"), "fFhG")
        )
        page.say(opening, page.text("result.scalar_chain_rule", chain=(Formula(rf"{u} \to {v} \to {f}"),)))
        whole, *parts = (rf"\frac{{\mathrm{{d}}{a}}}{{\mathrm{{d}}{b}}}" for a, b in ((f, u), (f, v), (v, u)))
        page.display([Row(whole, "=", r" \, ".join(parts))])

    def _chain(self, chain: Chain) -> None:
        page, first = self.page, chain.sides[0]
        if (
            isinstance(name := first.base if isinstance(first, Entry) else first, Named)
            and name.name not in page.defined
        ):
            page.meet(name)
        page.display(page.steps(chain))
        page.define("result.where", page.new_names(*chain.sides))

    def _summary(self, chain: Chain) -> list[Row]:
        """The question, its first answer and its last, with the weakest verdict on the way."""
        page, verdicts = self.page, [step.verdict for step in chain.steps if step.verdict]
        whole = Step("end_to_end", chain.sides[0], chain.sides[-1], (), weakest(verdicts) if verdicts else None)
        question, answers = page.show(whole.left), [*dict.fromkeys(map(page.show, (chain.sides[1], whole.right)))]
        answers = [" = ".join(answers)] if sum(map(width, (question, *answers))) < _ONE_LINE else answers
        rows = [Row("" if k else question, "=", answer) for k, answer in enumerate(answers)]
        return [*rows[:-1], replace(rows[-1], remark=page.remark(whole))]

    def conclude(self, result: Result, brief: bool) -> None:
        page, statement = self.page, result.statement
        page.meet(result.written)
        by_entries = isinstance(result.answer.body, Build) and result.components
        shown = by_entries or statement
        page.display(self._summary(shown), boxed=True)
        distant = range(self._start or 0, len(page.blocks) - _IN_SIGHT) if not brief else ()
        recalled = [
            name
            for name in inputs(shown.sides[1], shown.sides[-1])
            if isinstance(name, Named) and page.defined.get(name.name) in distant and name.name not in self._finished
        ]
        self._finished.add(result.name)
        page.define("result.where", list({n.name: n for n in (*page.new_names(*shown.sides), *recalled)}.values()))
        for key, chain in (
            ("components", None if by_entries or brief else result.components),
            ("vec", result.vec_form),
        ):
            if chain and page.steps(chain):
                page.say(page.text(f"result.{key}"))
                self._chain(chain)
        kinks: list[Text] = [
            (Formula(page.show.relation(Compare("==", kink.left, kink.right))),) for kink in result.kinks
        ]
        remarks = [
            page.conditions(result.conditions),
            page.text("result.kinks", places=page.phrases.listed(_few(kinks), "or")) if kinks else (),
            *(page.text("result.projected", sorted(symbol.properties), symbol=symbol) for symbol in result.projected),
        ]
        page.say(*(remark for remark in remarks if remark not in self._said))
        self._said.update(remarks[1:])


def _only_defines(passage: Passage) -> bool:
    told = [chain.sides for chain in passage.chains]
    return passage.topic == "helper" and told == [(n, n.body) for n in passage.about if isinstance(n, Named)]


def _few(places: list[Text]) -> list[Text]:
    places = list(dict.fromkeys(places))
    return places if len(places) < 6 else [*places[:2], (Formula(r"\ldots"),), places[-1]]


def _sort(expr: Expr) -> str:
    return ("scalar", "vector", "matrix")[min(2, len(expr.axes))]


def _kind(question: Expr) -> str:
    match question:
        case Derivative("jacobian", Derivative("grad")):
            return "hessian"
        case Derivative("jvp", Derivative("grad")):
            return "hvp"
        case Derivative(kind, _, by) if by.axes or kind in ("jvp", "vjp"):
            return kind
        case Derivative():
            return "diff"
    return "other"
