"""A result and the passages that lead to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from derive.calculus.derivation import Chain, Passage, Result
from derive.core.expr import Build, Compare, Derivative, Entry, Expr, Named, Symbol, Transpose
from derive.core.walk import inputs, nodes
from derive.render.blocks import Formula, Row, Text
from derive.render.graph import dependencies
from derive.render.page import Page, Slot

_SLOTS = ("first", "second", "third")


class Teller:
    def __init__(self, page: Page) -> None:
        self.page = page
        self._pictures: set[tuple[tuple[Expr, Expr], ...]] = set()
        self._topics: set[str] = set()
        self._said: set[Text] = set()

    def heading(self, result: Result) -> None:
        question = result.written.body
        kind = _kind(question.operand if isinstance(question, Transpose) else question)
        simple = sum(1 for _ in nodes(question)) <= 6
        self.page.heading(1, kind, name=question if simple else result.written)

    def derive(self, result: Result) -> None:
        page, written = self.page, result.written
        if written.name not in page.show.stands_for:
            page.say(page.text("result.wanted"))
            page.display([page.definition(written)])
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
        page = self.page
        for passage in passages:
            about = list(passage.about)
            slots: dict[str, Slot] = {"others": about[1:], "all": about, **dict(zip(_SLOTS, about, strict=False))}
            cases = [f"{slot}_{_sort(name)}" for slot, name in zip(_SLOTS, about, strict=False)]
            cases += ["alone"] * (len(about) < 2) + ["again"] * (passage.topic in self._topics)
            self._topics.add(passage.topic)
            if passage.topic == "helper":
                page.defined.update(name.name for name in about if isinstance(name, Named))
            page.define("result.recall", page.new_names(*about))
            sentence = page.text(f"topic.{passage.topic}", cases, **slots)
            if passage.topic == "scalar_chain_rule":
                self._scalar_chain_rule(sentence)
            else:
                page.say(sentence)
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
        page.display([Row(whole, "=", " ".join(parts))])

    def _chain(self, chain: Chain) -> None:
        page, first = self.page, chain.sides[0]
        if isinstance(name := first.base if isinstance(first, Entry) else first, Named):
            page.defined.add(name.name)
        page.display(page.steps(chain))
        page.define("result.where", page.new_names(*chain.sides))

    def conclude(self, result: Result, brief: bool) -> None:
        page, statement = self.page, result.statement
        page.defined.add(result.name)
        by_entries = isinstance(result.answer.body, Build) and result.components
        shown = by_entries or statement
        page.display(page.steps(shown) or [replace(page.definition(result.answer), remark=())], boxed=True)
        helpers = {helper.name for helper in result.helpers} if not brief else set()
        recalled = [name for name in inputs(shown.sides[-1]) if isinstance(name, Named) and name.name in helpers]
        page.define("result.where", list({n.name: n for n in (*page.new_names(*shown.sides), *recalled)}.values()))
        for key, chain in (
            ("components", None if by_entries or brief else result.components),
            ("vec", result.vec_form),
        ):
            if chain and page.steps(chain):
                page.say(page.text(f"result.{key}"))
                self._chain(chain)
        kinks = [(Formula(page.show.relation(Compare("==", kink.left, kink.right))),) for kink in result.kinks]
        remarks = [
            page.conditions(result.conditions),
            page.text("result.kinks", places=_few(kinks)) if kinks else (),
            *(page.text("result.projected", sorted(symbol.properties), symbol=symbol) for symbol in result.projected),
        ]
        page.say(*(remark for remark in remarks if remark not in self._said))
        self._said.update(remarks[1:])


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
