"""One pass over a document: each statement in turn declares, defines or claims something."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from derive.core.errors import Place
from derive.core.expr import Compare, Constant, Entry, Expr, MatMul, Named, Sum, Symbol, Transpose
from derive.core.positions import is_position
from derive.core.problem import Claim
from derive.core.verdict import Verdict
from derive.core.walk import rational
from derive.readers.notes import declarations, definitions, guesses, names, symbols
from derive.readers.notes.choices import ROW_VECTORS, Choices, Conventions
from derive.readers.notes.containers import Pages
from derive.readers.notes.definitions import Target
from derive.readers.notes.formula_state import Context
from derive.readers.notes.given import add_given
from derive.readers.notes.habits import Habits, range_of
from derive.readers.notes.outline import Formula, Statement
from derive.readers.notes.reader import Reader
from derive.readers.notes.scope import Scope, symbols_of, value_of
from derive.readers.notes.sides import Side, read_side
from derive.readers.notes.syntax import Node
from derive.review.claims import review_claim
from derive.review.documents.chains import EQUALITIES, NOT_CLAIMS, Chains
from derive.review.documents.links import Links
from derive.review.documents.roles import Role, Roles
from derive.review.findings import ClaimFinding, LinkFinding, weakest

_LOOKAHEAD = 12  # formulas, for a name that is used first and explained after
_GUARDS = ("=", "!=", "<", "<=", ">", ">=")


class Pass:
    """Reads and judges the statements in order, under one layout."""

    def __init__(self, pages: Pages, habits: Habits, conventions: Conventions, links: Links) -> None:
        self.pages, self.conventions, self.links = pages, conventions, links
        self.scope = Scope(habits)
        self.chains = Chains(links, self.scope)
        self.claims: list[tuple[int, ClaimFinding]] = []  # each with its offset
        self._statements: Sequence[Statement] = ()
        self._done: set[int] = set()
        self._roles = Roles(self.chains, conventions)

    def run(self, statements: Sequence[Statement], given: str) -> None:
        self._statements = statements
        self._given(given, "--given", -1)
        for k in range(len(statements)):
            self._take(k, range(k + 1, min(k + _LOOKAHEAD, len(statements))))

    def _given(self, text: str, file: str, at: int) -> None:
        for claim in add_given(self.scope, text, file, at) if text.strip() else ():
            self.claims.append((at, review_claim(claim, self.scope.assumptions)))

    def _take(self, k: int, window: range) -> None:
        if k in self._done:
            return
        self._done.add(k)
        statement = self._statements[k]
        if not isinstance(statement, Formula):
            place = self.pages.place(statement.at)
            self._given("\n" * (place.line - 1) + " " * (place.column - 1) + statement.text, place.file, statement.at)
        elif declarations.is_declaration(statement):
            for again in declarations.declare(self.scope, statement, ROW_VECTORS in self.conventions.layout.habits):
                self._roles.declared[str(again)] = statement.at
        elif any(sign.text in (*EQUALITIES, *NOT_CLAIMS) for sign in statement.signs) and not self._is_about_indices(
            statement
        ):
            self._look_ahead(statement, window)
            self._equation(statement, k)

    def _context(self, formula: Formula) -> Context:
        return Context(self.scope, self.conventions, [tree for tree in formula.trees if tree])

    def _is_about_indices(self, formula: Formula) -> bool:
        """`i = 1, \\dots, n` and `i = j` only say which entries are meant."""
        letter = names.letter_of(formula.sides[0])
        is_index = letter in self.scope.habits.running | {"i", "j"} and len(formula.sides[1]) <= 2
        return bool(range_of(formula)[0]) or (is_index and self.scope.get(names.Name(letter)) is None)

    def _look_ahead(self, formula: Formula, window: range) -> None:
        """Takes first the statements that explain the names which this one uses."""
        reader = Reader(self._context(formula), Choices())
        head = _heads(formula)
        used = (node for tree in reader.context.trees for node in tree.walk() if node.kind == "NAME")
        unknown = [
            n for n in used if n not in head and n.mark.text not in self.scope.sizes and not symbols.is_known(reader, n)
        ]
        for j in window if unknown else ():
            later = self._statements[j]
            if j in self._done or not isinstance(later, Formula) or later.section != formula.section:
                continue
            # A scalar reads well unexplained, and a later equation for it is more likely a solution than a definition.
            is_gloss = later.sentence <= formula.sentence + (not later.display) or declarations.is_declaration(later)
            wanted = [node for node in unknown if is_gloss or not guesses.may_be_scalar(self.scope, node)]
            if any(
                _explains(name, node) and not symbols.is_known(reader, node)
                for name in _heads(later)
                for node in wanted
            ):
                self._take(j, window)

    def _equation(self, formula: Formula, k: int) -> None:
        context = self._context(formula)
        places = [self.pages.place(at) for at in (formula.at, *(sign.at for sign in formula.signs))]
        target = definitions.target_of(context, *formula.trees[:2]) if formula.signs[0].text in EQUALITIES else None
        if target:
            definitions.declare_implied(context, target, formula.trees[1])
        is_new = target is not None and not isinstance(value_of(target.meaning), Symbol | Named)
        sides = [Side() if is_new and not j else read_side(context, marks) for j, marks in enumerate(formula.sides)]
        if len(sides) == 2 and self._states_property(sides, formula.at):
            return
        guards = self._guards(formula, k, context)
        links: list[LinkFinding] = []
        start = 0
        if target and (role := self._roles.of(formula, target, sides, places[1], guards)) != Role.CLAIM:
            reason = role.value
            if role == Role.DEFINITION or (role in (Role.UPDATE, Role.SET) and self._is_free(target)):
                problem = self._define(formula, context, target, sides[1], places[1])
                reason = reason or problem
            links += [LinkFinding(places[1], Verdict("skipped", reason))] * bool(reason)
            start, sides[0] = 1, Side(problem=reason)
        if len(sides) > start + 1 and self._names_its_value(formula, context, sides, places[-1]):
            formula = replace(formula, signs=formula.signs[:-1])
        links += self.chains.judge(formula, sides, places, guards, start)
        if links:
            read = [link for link in links if link.left and link.right]
            chain = [side for link in read[:1] if (side := link.left)] + [side for link in read if (side := link.right)]
            claim = Claim(tuple(chain), replace(links[0].place, column=1), tuple(link.place for link in read))
            verdict = weakest(link.verdict for link in links)
            equations = tuple(link for link in links if link.verdict.reason not in (Role.UPDATE.value, Role.SET.value))
            self.claims.append((formula.at, ClaimFinding(claim, verdict, equations)))

    def _is_free(self, target: Target) -> bool:
        """Whether the name can take a meaning from what is no definition, as the next iterate `x_{k+1}` can."""
        return not isinstance(known := value_of(target.meaning), Symbol) and (not known or bool(target.node.scripts))

    def _define(self, formula: Formula, context: Context, target: Target, side: Side, place: Place) -> str:
        if side.misfit:
            self.conventions.has(ROW_VECTORS)
            self.chains.failures += 1
        problem = definitions.define(context, target, formula.trees[1], side, place)
        self._roles.defined[str(value_of(self.scope.history[-1][1]))] = formula
        return problem and f"this definition could not be read: {problem}"

    def _names_its_value(self, formula: Formula, context: Context, sides: list[Side], place: Place) -> bool:
        """In `\\partial L / \\partial z =: \\delta`, the new name comes last."""
        target = definitions.target_of(context, formula.trees[-1], formula.trees[-2])
        if not target or target.meaning is not None or target.arguments or not sides[-2].readings:
            return False
        last = next(iter(sides[-1].readings), None)
        if formula.signs[-1].text not in EQUALITIES or (
            last and not symbols_of(last) & self.scope.guessed - self.scope.used
        ):
            return False
        is_computed = formula.signs[-1].text == ":=" or len(sides) > 2 or last is None
        return is_computed and not definitions.define(context, target, None, sides[-2], place)

    def _states_property(self, sides: list[Side], at: int) -> bool:
        """`A = A^T`, `Q^T Q = I` and `\\sum_k y_k = 1` say what a declared symbol is."""
        if not sides[0].readings or not sides[1].readings:
            return False
        match sides[0].readings[0], sides[1].readings[0]:
            case (Symbol() as x, Transpose(y)) | (Transpose(y), Symbol() as x) if x is y:
                word = "symmetric"
            case MatMul((Transpose(Symbol() as x), y)), Constant("eye") if x is y:
                word = "orthogonal"
            case Sum(_, Entry(Symbol() as x)), one if rational(one) == 1:
                word = "simplex"
            case _:
                return False
        return declarations.impose(self.scope, x, word, at)

    def _guards(self, formula: Formula, k: int, context: Context) -> list[Expr]:
        """The cases that the text names nearby, such as `i \\ne j` or `z > 0`."""
        found: list[Expr] = []
        for other in self._statements[max(0, k - 3) : k + 4]:
            if isinstance(other, Formula) and other is not formula and 0 <= formula.sentence - other.sentence <= 2:
                is_relation = len(other.signs) == 1 and other.signs[0].text in _GUARDS
                if is_relation and (other.signs[0].text != "=" or all(map(names.letter_of, other.sides))):
                    marks = (*other.sides[0], other.signs[0], *other.sides[1])
                    found += read_side(replace(context, free=dict(context.free)), marks).readings[:1]
        return [
            guard
            for guard in found
            if isinstance(guard, Compare) and (guard.relation != "==" or is_position(guard.left))
        ]


def _heads(formula: Formula) -> Sequence[Node]:
    """The names that a formula may declare or define."""
    factors = formula.trees[0].factors if formula.trees[0] else ()
    if [factor.kind for factor in factors] in (["NAME"], ["NAME", "bracket"]) and not formula.listed:
        return factors[:1]
    return declarations.subjects(formula)


def _explains(head: Node, use: Node) -> bool:
    """`R_{nn} = ...` explains `R` and `R_{ij}`, but `W_1` does not explain `W_2`."""
    is_indexed = names.index_letters(head) or (names.index_letters(use) and not head.scripts)
    return head.mark.text.lower() == use.mark.text.lower() and bool(
        is_indexed or names.whole(head).name == names.whole(use).name
    )
