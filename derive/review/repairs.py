"""What is probably wrong with a refuted link. A repair is offered only once it has passed the whole numeric search."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain, combinations, count, islice, product
from math import prod
from typing import Any

from derive import ops
from derive.check.numeric.evidence import NumericCheck
from derive.check.numeric.sieve import Sieve
from derive.core.expr import (
    Add,
    All,
    Build,
    Compare,
    Derivative,
    Dimension,
    Entry,
    Expr,
    Mul,
    Named,
    Neg,
    Subs,
    Symbol,
    Unspecified,
    wrap,
)
from derive.core.facts import inside
from derive.core.problem import Problem, Statement, UnspecifiedFunction
from derive.core.shapes import is_matrix, is_square
from derive.core.sizes import Size
from derive.core.structure import Structure
from derive.core.walk import nodes, rewrite_all
from derive.review.edits import Edit, edits, matrix_reading, with_child
from derive.review.findings import Hint, HintKind

_MOST_NODES = 600  # in a link that is worth guessing about
_MOST_SYMBOLS = 8  # that are each tried without a property
_MOST_TRIED = 4  # guesses that pass the sieve
_MOST_DERIVATIVES = 3  # in a side whose value is worked out
_SIMPLE = 100  # the largest numerator or denominator of a forgotten factor


def repairs(left: Expr, right: Expr, assumptions: Sequence[Compare]) -> tuple[Hint, ...]:
    """At most one change to the sides, one missing declaration, and the value of a derivative."""
    if sum(1 for _ in nodes(left, right, enter=True)) > _MOST_NODES:
        return ()
    guesses = chain(islice(_edited(left, right, assumptions), _MOST_TRIED), _read_as_matrices(left, right))
    change = next((hint for hint in guesses if _holds(hint.left, hint.right, assumptions)), None)
    derivative = _derivative(left, assumptions) or _derivative(right, assumptions)
    if change and derivative and str(derivative.right) in (str(change.left), str(change.right)):
        derivative = None
    return tuple(filter(None, [change, _declaration(left, right, assumptions), derivative]))


def _holds(left: Expr, right: Expr, assumptions: Sequence[Compare]) -> bool:
    return left.shape == right.shape and NumericCheck(left, right, assumptions).run(None)


def _edited(left: Expr, right: Expr, assumptions: Sequence[Compare]) -> Iterator[Hint]:
    sieve = Sieve(left, right, assumptions)
    # A slip is likelier in what was worked out than in the question.
    for turned in (True, False) if _asks(right) and not _asks(left) else (False, True):
        fixed, side = (right, left) if turned else (left, right)
        scaled_whole, scaled_terms = (_scaled(fixed, side, sieve, parts) for parts in ([side], _terms(side)))
        for kind, about, new in chain(scaled_whole, edits(side), scaled_terms):
            if new is not fixed and sieve.passes(fixed, new):
                if kind == "transpose" and not about and _is_jacobian(fixed):
                    kind, about = "layout", (fixed,)
                yield Hint(kind, *((new, fixed) if turned else (fixed, new)), about)


def _asks(side: Expr) -> bool:
    return isinstance(inside(side), Derivative)


def _is_jacobian(side: Expr) -> bool:
    return isinstance(question := inside(side), Derivative) and question.kind == "jacobian"


def _terms(side: Expr) -> Sequence[Expr]:
    return side.terms if isinstance(side, Add) else ()


def _scaled(fixed: Expr, side: Expr, sieve: Sieve, parts: Sequence[Expr]) -> Iterator[Edit]:
    """The side with a number or a size as a further factor of one of these parts: itself, or its terms."""
    for k, part in enumerate(parts if fixed.shape == side.shape else ()):
        wanted = fixed if part is side else fixed - side + part
        if factor := _factor(sieve.ratios(wanted, part)):
            bare = part.operand if isinstance(part, Neg) and part is not side else part
            new: Expr = Mul((factor, bare)) if bare is part else Neg(Mul((factor, bare)))
            yield Edit("factor", (factor,), new if part is side else with_child(side, k, new))


def _factor(ratios: Sequence[tuple[Mapping[str, int], Fraction]]) -> Expr | None:
    """The simplest product of a number and up to two sizes that has these values, unless it is 0, 1 or -1."""
    names = list(ratios[0][0]) if ratios else []
    for chosen in chain.from_iterable(combinations(names, many) for many in range(3)):
        for powers in product((1, -1, 2, -2), repeat=len(chosen)):
            pairs = list(zip(chosen, powers, strict=True))
            numbers = {ratio / prod(Fraction(sizes[name]) ** power for name, power in pairs) for sizes, ratio in ratios}
            if len(numbers) == 1:
                return _fraction(numbers.pop(), pairs)
    return None


def _fraction(number: Fraction, powers: Sequence[tuple[str, int]]) -> Expr | None:
    if not number or (abs(number) == 1 and not powers) or min(abs(number.numerator), number.denominator) > _SIMPLE:
        return None

    def times(whole: int, sign: int) -> Expr:
        sizes = [Dimension(Size.of(name)) for name, power in powers for _ in range(power * sign)]
        factors = (wrap(whole), *sizes) if whole != 1 or not sizes else tuple(sizes)
        return Mul(factors) if len(factors) > 1 else factors[0]

    top, bottom = times(number.numerator, 1), times(number.denominator, -1)
    return top if bottom is ops.UNIT else top / bottom


def _read_as_matrices(left: Expr, right: Expr) -> Iterator[Hint]:
    if changed := [node for node in nodes(left, right, enter=True) if matrix_reading(node) is not node]:
        new = rewrite_all((left, right), matrix_reading, enter=True)
        kind: HintKind = "matmul" if all(isinstance(node, Mul) for node in changed) else "matrix_reading"
        yield Hint(kind, new[left], new[right], (changed[0],))


def _declaration(left: Expr, right: Expr, assumptions: Sequence[Compare]) -> Hint | None:
    """The fewest symbols that need the first property with which the link holds."""
    every = list(nodes(left, right, enter=True))
    plain = [node for node in every if isinstance(node, Symbol) and not node.structure and not node.classes]
    square = [symbol for symbol in plain if is_matrix(symbol.shape) and is_square(symbol.shape)]

    def holds(word: str, symbols: Sequence[Symbol]) -> bool:
        declared: dict[Expr, Symbol] = {symbol: replace(symbol, structure=Structure.of([word])) for symbol in symbols}

        def rule(node: Expr) -> Expr:
            if isinstance(node, Subs):
                return replace(node, symbol=declared.get(node.symbol, node.symbol))
            return declared.get(node, node)

        new: dict[Expr, Any] = rewrite_all((left, right, *assumptions), rule, enter=True)
        return bool(symbols) and _holds(new[left], new[right], [new[bound] for bound in assumptions])

    for word, symbols in (("symmetric", square), ("positive", plain), ("spd", square)):
        if len(symbols) <= _MOST_SYMBOLS and holds(word, symbols):
            for symbol in reversed(symbols):
                if holds(word, fewer := [other for other in symbols if other is not symbol]):
                    symbols = fewer
            return Hint("property", left, right, tuple(symbols), word)
    return None


def _derivative(side: Expr, assumptions: Sequence[Compare]) -> Hint | None:
    if not isinstance(question := inside(side), Derivative):
        return None
    from derive.explain.results import derive

    every = list(nodes(question, enter=True))
    if sum(isinstance(node, Derivative) for node in every) > _MOST_DERIVATIVES:
        return None
    taken = {node.name for node in every if isinstance(node, Symbol | Named | Unspecified)}
    name = next(name for k in count() if (name := f"G{k or ''}") not in taken)
    asked = Named(name, Build(question.free, question) if question.free else question)
    statements: tuple[Statement, ...] = (
        *(node for node in every if isinstance(node, Symbol)),
        *{UnspecifiedFunction(node.name): None for node in every if isinstance(node, Unspecified)},
        *(node for node in every if isinstance(node, Named)),
        asked,
    )
    result = derive(Problem("", "", statements)).results[-1]
    value = result.answer.body
    if question.free:
        value = Entry(value, question.free + (All(),) * len(question.axes))
        value = value if value.shape == side.shape else value.T
    return Hint("derivative", side, value, (side, *result.helpers)) if _holds(side, value, assumptions) else None
