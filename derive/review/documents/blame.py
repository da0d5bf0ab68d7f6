"""Whose fault a failing link is. It is refuted only if it is a claim and no plausible reading saves it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from derive import ops
from derive.core.expr import Derivative, Dimension, Entry, Expr, MatMul, Named, Subs, Symbol, Transpose, Unspecified
from derive.core.facts import inside
from derive.core.op import Call
from derive.core.walk import nodes
from derive.readers.notes import words
from derive.readers.notes.scope import symbols_of
from derive.readers.notes.sides import Side
from derive.review.documents import slips
from derive.review.documents.conditions import is_zero
from derive.review.documents.links import Links
from derive.review.documents.read_formula import Chain
from derive.review.findings import Hint, LinkFinding

_SYMMETRIC_LETTERS = ("Sigma", "Lambda", "Omega", "S", "P", "Q", "R", "C", "K", "H")
A_CONDITION = "this is a condition, not an identity"


def why_no_claim(chain: Chain, link: LinkFinding, run: Sequence[int]) -> str:
    """Why the link was never meant to hold for all values, if so. `run` has the sides before it."""
    assert link.left and link.right
    formula, left, right = chain.formula, link.left, link.right
    before = symbols_of(left, *(reading for k in run for reading in chain.sides[k].readings[:1]))
    if is_disowned(chain):
        return "the text itself says that this is wrong"
    if not before and not right.variables and any(isinstance(node, Dimension) for node in nodes(left, right)):
        return "this is about sizes, not values"
    if is_zero(left) or is_zero(right):
        return A_CONDITION
    if not chain.begins_at(run[-1]):
        return ""
    if not right.variables and not has_derivative(left):
        return A_CONDITION
    is_unanchored = not _is_anchored(left) and not _is_anchored(right)
    if is_unanchored or (_is_anchored(left) and symbols_of(right) - before):
        is_supposed = not formula.display or words.SUPPOSES.search(formula.before)
        if symbols_of(left) != symbols_of(right) or is_supposed:
            return A_CONDITION
    return ""


def is_disowned(chain: Chain) -> bool:
    return bool(words.DISOWNS.search(chain.formula.before + chain.formula.after))


def why_unknown(chain: Chain, link: LinkFinding) -> str:
    """What the link fails for that may be anything here, though the author has something definite in mind."""
    assert link.left and link.right
    scope = chain.scope
    left, right = symbols_of(link.left), symbols_of(link.right)
    if functions := sorted({str(scope.coefficients[x]) for x in left ^ right if x in scope.coefficients}):
        return f"it fails for an arbitrary function {functions[0]}, which the text does not define"
    own, other = (
        {node.name for node in nodes(side, enter=True) if isinstance(node, Unspecified)}
        for side in (link.left, link.right)
    )
    if own != other:
        return f"it fails for an arbitrary function {min(own ^ other)}, which the text does not define"
    if stray := sorted(x.name for x in (right ^ left if right - left else ()) if x in scope.guessed):
        return f"it fails for an arbitrary {stray[0]}, which the text neither declares nor defines"
    return ""


def slip_in(links: Links, chain: Chain, link: LinkFinding, left: int, right: int) -> Hint | None:
    """A small change to one side that makes the link hold."""
    if link.left and link.right and (hint := links.change(link.left, link.right, chain.scope.assumptions)):
        return hint
    for own, other in ((right, left), (left, right)):
        for kind in (
            (slips.transposes, slips.signs, slips.numbers) if chain.sides[own].readings else (slips.transposes,)
        ):
            if not chain.sides[other].readings:
                continue
            for slip, side in slips.mended(chain.context, kind(chain.formula.sides[own])):
                sides = (chain.sides[other], side) if own == right else (side, chain.sides[other])
                if pair := links.reading_that_holds(*sides, chain.scope):
                    return Hint(slip.kind, *pair, slips.subject(chain.context, slip))
    return None


def is_transposed(chain: Chain, k: int) -> bool:
    """Whether a side whose shapes do not fit would fit with one transpose more or less."""
    return any(slips.mended(chain.context, slips.transposes(chain.formula.sides[k])))


def doubt_about(links: Links, chain: Chain, link: LinkFinding, slip: Hint | None, sides: tuple[int, int]) -> str:
    """The guess that a refutation would rest on, if any. A slip that explains the failure outweighs most."""
    assert link.left and link.right
    scope, formula, is_first = chain.scope, chain.formula, chain.begins_at(sides[0])
    symbols = sorted(symbols_of(link.left, link.right), key=str)
    guessed = [x for x in symbols if x in scope.guessed]
    prose = f"{formula.opening} {formula.lead}"
    if is_first and words.RESTRICTS.search(prose):
        return "the text seems to state it for a special case"
    hint = links.declaration(link.left, link.right, scope.assumptions)
    if hint and any(x in scope.guessed for x in hint.about) and (not slip or _may_be_symmetric(hint, link)):
        return f"it holds if {' and '.join(map(str, hint.about))} {'are' if hint.about[1:] else 'is'} {hint.property}"
    if slip and slip.kind in ("matrix_reading", "matmul"):
        return f"it holds if {slip.about[0]} is meant as an operation on matrices"
    if slip and is_a_row(slip):
        return f"it holds if {slip.about[0]} lies the other way"
    if slip and _is_layout(links, chain, sides) and (guessed or len(slip.left.axes) < 2):
        return "it holds in another layout than the rest of the document has"
    if hint and hint.property == "symmetric":  # then the shapes were read rightly
        return ""
    if slip and (link.left.shape == link.right.shape or slip.kind in ("transpose", "layout")):
        return ""
    if is_first and words.AT_A_POINT.search(prose + formula.after):
        return "the text seems to state it for a special case"
    if doubts := [scope.doubts[x.name] for x in symbols if x.name in scope.doubts]:
        return doubts[0]
    if numbered := _numbered(link):
        return f"{numbered[0]} may have just the entries that are named"
    indexed = _only_indexed(link)
    if arrays := [x for x in guessed if (x.axes and x not in indexed) or link.left.shape != link.right.shape]:
        return f"nothing gives the shape of {arrays[0]}"
    if link.left.shape != link.right.shape:
        return "the shapes of the sides differ as derive reads them"
    is_unspecified = any(isinstance(node, Unspecified) for node in nodes(link.left, link.right, enter=True))
    if not link.right.variables or is_unspecified or any(x in scope.coefficients for x in symbols):
        return "the text may have a particular function or point in mind"
    if len(guessed) == len(symbols) and symbols_of(link.left) != symbols_of(link.right):
        return "nothing says what its symbols are"
    used = link.left.variables | link.right.variables
    for name, origin in scope.origins.items():
        if origin.section != formula.section and scope.value(name) in used and guessed:
            return f"{name} was defined in another section, and may mean something else here"
    return ""


def _numbered(link: LinkFinding) -> list[Expr]:
    """The arrays of any size of which it names single entries, as in `x_1 + x_2`."""
    assert link.left and link.right
    entries = (node for node in nodes(link.left, link.right, enter=True) if isinstance(node, Entry))
    return [x.base for x in entries if not x.free and not x.axes and any(size.names for size in x.base.axes)]


def _only_indexed(link: LinkFinding) -> set[Expr]:
    """The arrays that stand only as numbers with indices, which leaves no doubt about their shapes."""
    assert link.left and link.right
    every = list(nodes(link.left, link.right, enter=True))
    entries = [node for node in every if isinstance(node, Entry) and not node.axes]
    whole = {child for node in set(every).difference(entries) for child in node.children}
    return {entry.base for entry in entries} - whole


def is_a_row(slip: Hint) -> bool:
    """Whether the only fault is which way a row of a matrix lies, on which authors differ."""
    part = slip.about[0] if slip.kind == "transpose" and slip.about else None
    return isinstance(part.operand if isinstance(part, Transpose) else part, Entry) and bool(part and part.axes)


def _may_be_symmetric(hint: Hint, link: LinkFinding) -> bool:
    """Whether the matrices stand where symmetric ones do: inverted, in a quadratic form, or under a telling letter."""
    assert link.left and link.right
    likely: set[Expr] = {x for x in hint.about if str(x).partition("_")[0] in _SYMMETRIC_LETTERS}
    for node in nodes(link.left, link.right, enter=True):
        if isinstance(node, Call) and node.op in (ops.inv, ops.det, ops.logdet):
            likely.add(node.argument)
        elif isinstance(node, MatMul):
            triples = zip(node.factors, node.factors[1:], node.factors[2:], strict=False)
            likely.update(middle for before, middle, after in triples if before.T is after)
    return hint.property != "positive" and likely.issuperset(hint.about)


def _is_layout(links: Links, chain: Chain, sides: tuple[int, int]) -> bool:
    """Whether the only fault is which way round a derivative lies."""
    left, right = (chain.sides[k] for k in sides)
    derivatives = [node for node in nodes(left.readings[0], right.readings[0]) if isinstance(node, Derivative)]
    has_a_layout = any(node.kind == "jacobian" or len(node.axes) == 1 for node in derivatives)
    turned = Side(tuple(reading.T for reading in right.readings))
    return has_a_layout and bool(links.reading_that_holds(left, turned, chain.scope))


def suspected(link: LinkFinding, doubt: str) -> LinkFinding:
    verdict = replace(
        link.verdict, verdict="skipped", reason=f"it fails as derive reads it, but {doubt}", conditions=()
    )
    return replace(link, verdict=verdict, suspect=True)


def has_derivative(expr: Expr) -> bool:
    return any(isinstance(node, Derivative | Subs) for node in nodes(inside(expr)))


def _is_anchored(expr: Expr) -> bool:
    """Whether this is something that one computes, a defined name or a derivative, and so no side of a condition."""
    while isinstance(expr, Entry | Transpose):
        expr = expr.children[0]
    return isinstance(expr, Named) or has_derivative(expr)


def is_constraint(link: LinkFinding) -> bool:
    """Whether it is like `\\|x\\| = 1`, on which a later line may rest."""
    assert link.left and link.right
    return not link.right.variables and not has_derivative(link.left) and not isinstance(link.left, Symbol | Named)
