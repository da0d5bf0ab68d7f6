"""The way to a result: what is wanted, what depends on what, and the passages of steps."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from derive.calculus.derivation import Passage, Result
from derive.core.expr import Derivative, Expr, Named, Symbol, Transpose
from derive.core.walk import nodes
from derive.render.block_types import Row, Text
from derive.render.document.dependency_graph import dependencies
from derive.render.document.page import Page, formula

_IN_A_HEADING = 6  # nodes: a longer question goes by its name
_SLOTS = ("first", "second", "third")


class Teller:
    def __init__(self, page: Page) -> None:
        self.page = page
        self._pictures: set[tuple[tuple[Expr, Expr], ...]] = set()
        self._topics: set[tuple[str, bool]] = set()
        self._last_topic = ""

    def heading(self, result: Result) -> None:
        question = result.written.body
        kind = _kind(question.operand if isinstance(question, Transpose) else question)
        simple = sum(1 for _ in nodes(question)) <= _IN_A_HEADING
        self.page.heading(1, kind, name=question if simple else result.written)

    def derive(self, result: Result) -> None:
        page, written = self.page, result.written
        wanted = page.show(written) if written.name in page.show.stands_for else page.definition(written).latex
        shape = formula(page.show.shape(written.shape))
        page.say(page.text("result.wanted", [_sort(written)], definition=formula(wanted), shape=shape))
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
        for defines, run in groupby(passages, _only_defines):
            if defines:
                self._helpers([name for passage in run for name in passage.about if isinstance(name, Named)])
            else:
                for passage in run:
                    self._passage(passage)

    def _sentence(self, topic: str, about: Sequence[Expr]) -> Text:
        subjects = dict(zip(_SLOTS, about, strict=False))
        alone = len(about) == 1
        cases = [f"after_{self._last_topic}", *(f"{slot}_{_sort(name)}" for slot, name in subjects.items())]
        cases += ["alone"] * alone + ["again"] * ((topic, alone) in self._topics)
        self._topics.add((topic, alone))
        self._last_topic = topic
        return self.page.text(f"topic.{topic}", cases, others=list(about[1:]), **subjects)

    def _helpers(self, names: list[Named]) -> None:
        self.page.say(self._sentence("helper", ()))
        self.page.display(self.page.definitions(names))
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
            self.page.chain(chain)

    def _scalar_chain_rule(self, opening: Text) -> None:
        """The rule for numbers, in letters of its own. It is recalled, not derived."""
        page, names = self.page, self.page.show.names
        u, v, f = (
            page.show(Symbol(names.spare(*letters))) for letters in (("u", "s", "xi"), ("v", "t", "zeta"), "fFhG")
        )
        page.say(opening, page.text("result.scalar_chain_rule", chain=formula(rf"{u} \to {v} \to {f}")))
        whole, *parts = (rf"\frac{{\mathrm{{d}}{a}}}{{\mathrm{{d}}{b}}}" for a, b in ((f, u), (f, v), (v, u)))
        page.display([Row(whole, "=", r" \, ".join(parts))])


def _only_defines(passage: Passage) -> bool:
    told = [chain.sides for chain in passage.chains]
    return passage.topic == "helper" and told == [(n, n.body) for n in passage.about if isinstance(n, Named)]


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
