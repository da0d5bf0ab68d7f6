"""The guesses that a refutation would rest on. Each function gives its doubt about a failing link, or nothing."""

from __future__ import annotations

from dataclasses import replace

from derive import ops
from derive.core.expr import Derivative, Dimension, Entry, Expr, MatMul, Sum, Symbol, Transpose, Unspecified
from derive.core.op import Call
from derive.core.shapes import is_matrix
from derive.core.walk import nodes
from derive.readers.notes import words
from derive.readers.notes.scope import symbols_of
from derive.readers.notes.sides import Side
from derive.review.documents.written_link import WrittenLink
from derive.review.findings import Hint, LinkFinding

_SPECIAL_CASE = "the text seems to state it for a special case"
_SYMMETRIC_LETTERS = ("Sigma", "Lambda", "Omega", "S", "P", "Q", "R", "C", "K", "H")


def refuted_or_suspect(link: WrittenLink) -> LinkFinding:
    """A slip, or a symmetry that is missing, shows that the link was read rightly, and leaves fewer doubts."""
    missing = link.missing_property
    is_near_miss = link.slip is not None or (missing is not None and missing.property == "symmetric")
    for doubt_about in _ALWAYS if is_near_miss else _ALWAYS + _WITHOUT_A_SLIP:
        if doubt := doubt_about(link):
            reason = f"it fails as derive reads it, but {doubt}"
            verdict = replace(link.finding.verdict, verdict="skipped", reason=reason, conditions=())
            return replace(link.finding, verdict=verdict, suspect=True, hints=(missing,) if missing else ())
    return link.finding


def _guessed(link: WrittenLink) -> list[Symbol]:
    return sorted(symbols_of(*link.pair) & link.scope.guessed, key=str)


def _restriction(link: WrittenLink) -> str:
    return _SPECIAL_CASE if link.is_opening and words.RESTRICTS.search(link.formula.sentence_so_far) else ""


def _property(link: WrittenLink) -> str:
    hint = link.missing_property
    if not hint or link.scope.guessed.isdisjoint(hint.about) or (link.slip and not _may_be_symmetric(link, hint)):
        return ""
    return f"it holds if {' and '.join(map(str, hint.about))} {'are' if hint.about[1:] else 'is'} {hint.property}"


def _may_be_symmetric(link: WrittenLink, hint: Hint) -> bool:
    """Whether the matrices stand where symmetric ones do: inverted, in a quadratic form, or under a telling letter."""
    likely: set[Expr] = {x for x in hint.about if str(x).partition("_")[0] in _SYMMETRIC_LETTERS}
    for node in link.parts:
        if isinstance(node, Call) and node.op in (ops.inv, ops.det, ops.logdet):
            likely.add(node.argument)
        elif isinstance(node, MatMul):
            triples = zip(node.factors, node.factors[1:], node.factors[2:], strict=False)
            likely.update(middle for before, middle, after in triples if before.T is after)
    return hint.property != "positive" and likely.issuperset(hint.about)


def _convention(link: WrittenLink) -> str:
    """The slip may be none, but a way of writing on which authors differ."""
    slip = link.slip
    if slip and slip.kind in ("matrix_reading", "matmul"):
        return f"it holds if {slip.about[0]} is meant as an operation on matrices"
    if slip and is_about_a_row(slip):
        return f"it holds if {slip.about[0]} lies the other way"
    if slip and (_guessed(link) or len(slip.left.axes) < 2) and _holds_turned(link):
        return "it holds in another layout than the rest of the document has"
    return ""


def is_about_a_row(slip: Hint) -> bool:
    """Whether it is only which way a row of a matrix lies."""
    part = slip.about[0] if slip.kind == "transpose" and slip.about else None
    part = part.operand if isinstance(part, Transpose) else part
    return isinstance(part, Entry) and bool(part.axes)


def _holds_turned(link: WrittenLink) -> bool:
    left, right = link.sides
    derivatives = [node for node in nodes(*link.pair) if isinstance(node, Derivative)]
    has_a_layout = any(node.kind == "jacobian" or len(node.axes) == 1 for node in derivatives)
    turned = Side(tuple(reading.T for reading in right.readings))
    return has_a_layout and bool(link.links.reading_that_holds(left, turned, link.scope))


def _other_shapes(link: WrittenLink) -> str:
    left, right = link.pair
    is_explained = link.slip is not None and link.slip.kind in ("transpose", "layout")
    return "" if left.shape == right.shape or is_explained else "the shapes of the sides may have been misread"


def _misreading(link: WrittenLink) -> str:
    """Signs that derive has not read what the author wrote."""
    for node in link.parts:
        if isinstance(node, Sum) and node.index not in node.body.free and node.body.variables & link.scope.guessed:
            return f"a sum over {node.index.name} has no such index in its terms"
    is_differential = any(isinstance(node, Derivative) and node.kind == "jvp" for node in link.parts)
    if is_differential and any(str(node) == "d" for node in link.parts if isinstance(node, Symbol | Dimension)):
        return "a d was taken for a number"
    plain = (
        slot.name
        for slot, array in link.scope.assumed.items()
        if array in link.parts and is_matrix(array.shape) and not slot.indices
    )
    return next((f"{name} was taken for a matrix" for name in plain if name.letter.islower() and not name.font), "")


def _rescaled(link: WrittenLink) -> str:
    """`∇L = ∇(...)` restates `L`, which an author may have negated or scaled since it was defined."""
    is_restated = all(isinstance(side, Derivative) for side in link.pair)
    return "the text may have rescaled what it differentiates" if is_restated and _is_far(link) else ""


def _is_far(link: WrittenLink) -> bool:
    subject = link.pair[0].children[0]
    origins = (origin for name, origin in link.scope.origins.items() if link.scope.value(name) is subject)
    return any(link.formula.sentence - origin.sentence > 1 for origin in origins)


def _point(link: WrittenLink) -> str:
    is_at_a_point = link.is_opening and words.AT_A_POINT.search(link.formula.sentence_so_far + link.formula.after)
    return _SPECIAL_CASE if is_at_a_point else ""


def _constraint(link: WrittenLink) -> str:
    noted = link.scope.doubts
    return next((noted[x.name] for x in sorted(symbols_of(*link.pair), key=str) if x.name in noted), "")


def _numbered_entries(link: WrittenLink) -> str:
    """`x_1 + x_2` may be the sum of all the entries."""
    for node in link.parts:
        if isinstance(node, Entry) and not (node.free or node.axes) and any(size.names for size in node.base.axes):
            return f"{node.base} may have just the entries that are named"
    return ""


def _shape(link: WrittenLink) -> str:
    """Only an array that always stands with all its indices leaves no doubt about its shape."""
    entries = {node for node in link.parts if isinstance(node, Entry) and not node.axes}
    whole = {*link.pair, *(child for node in link.parts if node not in entries for child in node.children)}
    return next((f"nothing gives the shape of {x}" for x in _guessed(link) if x.axes and x in whole), "")


def _particular(link: WrittenLink) -> str:
    left, right = link.pair
    is_arbitrary = any(isinstance(node, Unspecified) or node in link.scope.coefficients for node in link.parts)
    if is_arbitrary or not right.variables:
        return "the text may have a particular function or point in mind"
    counted = {size for node in link.parts for size in ((node.index.size,) if isinstance(node, Sum) else node.shape)}
    if loose := [node for node in link.parts if isinstance(node, Dimension) and node.size not in counted]:
        return f"nothing says what {loose[0]} counts"
    is_all_guessed = symbols_of(left, right) <= link.scope.guessed
    return "nothing says what its symbols are" if is_all_guessed and symbols_of(left) != symbols_of(right) else ""


def _chain_rule(link: WrittenLink) -> str:
    """Authors write `∂` both for the whole derivative and for that along one path."""
    left, right = ([node for node in nodes(side) if isinstance(node, Derivative)] for side in link.pair)
    is_by_paths = bool(left) and len(right) > 2 and bool(_guessed(link))
    return "it is not plain what each derivative holds fixed" if is_by_paths else ""


def _differential(link: WrittenLink) -> str:
    has_one = any(isinstance(node, Derivative) and node.kind == "jvp" for node in link.parts)
    return "it is not plain what varies, or how far a d reaches" if has_one and len(link.sides[0].readings) > 2 else ""


def _distant_definition(link: WrittenLink) -> str:
    for name, origin in link.scope.origins.items() if _guessed(link) else ():
        if origin.section != link.formula.section and link.scope.value(name) in link.parts:
            return f"{name} was defined in another section, and may mean something else here"
    return ""


_ALWAYS = (_restriction, _property, _convention, _other_shapes, _misreading, _rescaled)
_WITHOUT_A_SLIP = (
    _point,
    _constraint,
    _numbered_entries,
    _shape,
    _particular,
    _chain_rule,
    _differential,
    _distant_definition,
)
