"""What `name = value` is: a definition, a claim, an update or a particular value."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum

from derive.core.errors import Place
from derive.core.expr import Derivative, Expr, Named, Symbol
from derive.core.walk import inputs, rational
from derive.readers.notes import names, words
from derive.readers.notes.choices import Conventions
from derive.readers.notes.definitions import Target
from derive.readers.notes.formula_state import Context
from derive.readers.notes.marks import spelled
from derive.readers.notes.outline import Formula
from derive.readers.notes.scope import Function, symbols_of, value_of
from derive.readers.notes.sides import Side, read_side
from derive.review.documents.chains import NOT_CLAIMS, Chains
from derive.review.findings import LinkFinding


class Role(Enum):
    """The value is why the equation is skipped, if it is."""

    DEFINITION = ""
    CLAIM = "a claim"
    UPDATE = NOT_CLAIMS["←"]
    SET = "this names a set, and is not a claim"
    EXAMPLE = "this gives a particular value, and is not a claim"


class Roles:
    """The first equation for a name defines it, and later ones are claims, unless the text begins anew."""

    def __init__(self, chains: Chains, conventions: Conventions) -> None:
        self.chains, self.scope, self.conventions = chains, chains.scope, conventions
        self.defined: dict[str, Formula] = {}  # where each name was last defined
        self.declared: dict[str, int] = {}  # the offset at which each symbol was last declared again

    def of(self, formula: Formula, target: Target, sides: list[Side], place: Place, guards: Sequence[Expr]) -> Role:
        left, right = sides[:2]
        known, value = value_of(target.meaning), next(iter(right.readings), None)
        if _is_update(formula, target, right):
            return Role.UPDATE
        if formula.sides[1][:1] and formula.sides[1][0].is_("OPEN", "{") and not value and not right.misfit:
            return Role.SET
        if value and rational(value) is not None and not isinstance(known, Named) and not target.arguments:
            for old in read_side(Context(self.scope, self.conventions, ()), formula.sides[0]).readings[:1]:
                self.chains.believe(old, value, f"it holds only for the value in line {place.line}")
            self.chains.example = formula.sentence
            return Role.EXAMPLE
        if known is None or not left.readings:
            return Role.DEFINITION
        if _is_at_a_point(target):
            return Role.CLAIM
        if isinstance(known, Symbol) and target.exact:
            return self._of_symbol(known, right, place)
        is_anew = not target.exact or self._is_announced(formula, known)
        if value is None:
            return Role.DEFINITION if is_anew and not right.misfit else Role.CLAIM
        link = self.chains.links.compare(left, right, place, self.scope, guards)
        if link.verdict.holds:
            return Role.CLAIM
        return Role.DEFINITION if is_anew or self._is_another(formula, known, value, link) else Role.CLAIM

    def _is_announced(self, formula: Formula, known: Expr) -> bool:
        """Whether the text says that it defines the name, or has declared again what the name depends on."""
        earlier = self.defined.get(str(known))
        prose = (
            formula.before
            if earlier and earlier.sentence == formula.sentence
            else f"{formula.opening} {formula.before}"
        )
        is_stale = earlier is not None and any(self.declared.get(str(x), -1) > earlier.at for x in known.variables)
        return formula.signs[0].text == ":=" or bool(words.DEFINES.search(prose)) or is_stale

    def _is_another(self, formula: Formula, known: Expr, value: Expr, link: LinkFinding) -> bool:
        """Whether a value that differs from the known one is another quantity, rather than a slip."""
        old, new = symbols_of(known), symbols_of(value)
        if fresh := new - old:
            return formula.display or bool(new & old) or not fresh <= self.scope.used
        earlier = self.defined.get(str(known))
        if earlier is None or earlier.section == formula.section or not new:
            return False
        is_finished = any(isinstance(form, Derivative) and form.of is known for form in self.scope.forms)
        return (new != old or is_finished) and not self.chains.has_repair(link) and not _is_rewritten(known, value)

    def _of_symbol(self, symbol: Symbol, right: Side, place: Place) -> Role:
        """An equation for a declared symbol defines it, unless it solves for it in terms of what it is used with."""
        value = next(iter(right.readings), None)
        if value is None:
            if symbol not in self.scope.varied and not right.is_listing:
                self.chains.doubts[symbol] = f"it may rest on line {place.line}, which could not be read"
            return Role.DEFINITION
        users = (known for meaning in self.scope.names.values() if (known := value_of(meaning)))
        solves = symbol in self.scope.varied and any(symbols_of(symbol, value) <= known.variables for known in users)
        return Role.CLAIM if symbol in value.variables or solves else Role.DEFINITION


def _is_rewritten(known: Expr, value: Expr) -> bool:
    """Whether the value uses a name that the known one does not, as a rewriting in terms of a new helper does."""
    return any(isinstance(x, Named) and x not in known.variables for x in inputs(value))


def _is_update(formula: Formula, target: Target, right: Side) -> bool:
    """`\\theta := \\theta - ...`, or `x_{k+1} = x_k - ...`."""
    head, known = target.node, value_of(target.meaning)
    nodes = formula.trees[1].walk() if formula.trees[1] else ()
    same = [node for node in nodes if node.is_("NAME", head.mark.text) and node.mark.font == head.mark.font]
    if spelled(head.scripts).endswith(("plus1", "new", "next")):
        return bool(same)
    if isinstance(known, Symbol):
        return target.exact and any(known in inputs(reading) for reading in right.readings[:1])
    return known is not None and not target.arguments and not head.scripts and any(not node.scripts for node in same)


def _is_at_a_point(target: Target) -> bool:
    """`f(x^*)` is a value of the known `f`."""
    written = tuple(names.whole(node).name for node in target.parameters)
    is_decorated = any(node.scripts or "_" in node.mark.text for node in target.parameters)
    return isinstance(target.meaning, Function) and is_decorated and target.meaning.parameters != written
