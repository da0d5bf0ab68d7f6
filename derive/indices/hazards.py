"""Which factors of a term a guard has to select with `where`, since a product with its 0 would not remove them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from derive import ops
from derive.core.domain import own_conditions
from derive.core.expr import Compare, Div, Expr, MatMul, Named, Pow, Sum, Symbol
from derive.core.op import Call
from derive.core.walk import nodes, operands_first, rational
from derive.indices.relations import rectified
from derive.indices.terms import Factor, is_guard, may_be_singular, may_be_undefined

_CAPS = (ops.where, ops.maximum, ops.minimum, ops.clip, ops.relu)
_UNBOUNDED = (ops.exp, ops.log, ops.sinh, ops.cosh)  # infinite at some floating-point number
_BOUNDED = (ops.sigmoid, ops.softmax, ops.tanh)


class Hazards:
    """A factor outside its domain is always a hazard. In floating point, so is one made from a `hidden` symbol."""

    def __init__(self, hidden: Iterable[Expr] = ()) -> None:
        self._hidden = frozenset(hidden)

    def is_hidden(self, expr: Expr) -> bool:
        return not self._hidden.isdisjoint(expr.variables)

    def may_leak(self, expr: Expr) -> bool:
        """Whether the expression or its derivative may be NaN or infinite in an entry that is not used."""
        return may_be_singular(expr) or self.is_hidden(expr)

    def needs(self, guard: Factor, factor: Factor) -> bool:
        """Whether the factor may be NaN or infinite where the guard is 0."""
        if rectified(factor.atom) and factor.power > 0 and factor.atom in guard.atom.children:
            return False
        if may_be_undefined(factor, guard):
            return True
        if is_guard(factor.atom) or (guard.indices and not factor.indices):
            return False
        if set(factor.indices) <= set(guard.indices):
            return self.is_hidden(factor.atom)
        # Selecting whole rows costs a copy. A guard that is computed from them is not there to hide them.
        unread = (self._hidden & factor.atom.variables) - guard.atom.variables
        return bool(guard.atom.variables and unread)

    def guards(self, factors: Sequence[Factor]) -> list[Factor]:
        """Those among the factors, and one for each max(0, u), beside which a term drops its [u > 0]."""
        cut_off = (f for f in factors if f.power > 0 and rectified(f.atom) and self.is_hidden(f.atom))
        implied = [Factor(Compare("!=", factor.atom, ops.ZERO), factor.indices) for factor in cut_off]
        return list(dict.fromkeys([*(factor for factor in factors if is_guard(factor.atom)), *implied]))


def hidden_symbols(roots: Sequence[Expr]) -> Iterator[Symbol]:
    """The symbols that may be missing under a mask, or that may lead to an overflow beyond a cap."""
    every = list(nodes(*roots, enter=True))
    capped = [part for node in every if isinstance(node, Call) and node.op in _CAPS for part in node.arguments]
    overflowing = filter(_may_overflow, operands_first(capped, _passes_on_infinity))
    for variables in (*map(_masked, every), *(node.variables for node in overflowing)):
        yield from (variable for variable in variables if isinstance(variable, Symbol))


def _masked(node: Expr) -> frozenset[Expr]:
    """The variables of which the node ignores some entries."""
    match node:
        case Call(ops.where, (_, yes, no)):
            return yes.variables ^ no.variables
        case Sum(body=kept, condition=Expr()) | Call(ops.tril | ops.triu, (kept,)):
            return kept.variables
    return frozenset()


def _passes_on_infinity(node: Expr) -> Sequence[Expr]:
    """The operands whose overflow would be the node's. A matrix product makes NaN of it, which no cap removes."""
    match node:
        case Named(body=operand) | Div(operand):
            return [operand]
        case Compare() | MatMul():
            return []
        case Call(function) if function in _BOUNDED:
            return []
    return node.children


def _may_overflow(node: Expr) -> bool:
    if isinstance(node, Pow) and rational(node.exponent) != 1:
        return True
    return bool(own_conditions(node)) or (isinstance(node, Call) and node.op in _UNBOUNDED)
