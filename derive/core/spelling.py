"""Expressions in the plain spelling of the `.derive` language, which parses back to the same value."""

from __future__ import annotations

from decimal import Context, Decimal
from enum import IntEnum
from fractions import Fraction

from derive.core import functions as fn
from derive.core.expr import (
    Add,
    All,
    Build,
    Call,
    Compare,
    Constant,
    Delta,
    Derivative,
    Dimension,
    Div,
    Entry,
    Expr,
    Index,
    MatMul,
    Mul,
    Named,
    Neg,
    Number,
    Pow,
    Subs,
    Sum,
    Symbol,
    Transpose,
    Unspecified,
    eye,
    ones,
)
from derive.core.facts import is_entrywise
from derive.core.limits import DIGITS
from derive.core.shapes import ONE, SCALAR, is_matrix, is_row, is_square, is_vector
from derive.core.walk import nodes, remembered, replace


class Level(IntEnum):
    """How tightly an expression binds, as in Python."""

    COMPARISON = 0
    SUM = 1
    PRODUCT = 2
    SIGN = 3
    POWER = 4
    ATOM = 5


def spell(expr: Expr) -> str:
    return _spelled(expr)[0]


def spell_definition(named: Named) -> str:
    if not isinstance(named.body, Build):
        return f"{named.name} = {spell(named.body)}"
    indices, body = named.body.indices, named.body.body
    for index in indices:  # a reader learns what an index runs over from what it indexes
        if not any(isinstance(node, Entry | Compare) and index in node.children for node in nodes(body)):
            delta = next((node for node in nodes(body) if isinstance(node, Delta) and index in node.children), None)
            if delta and index in body.free:
                body = replace(body, {delta: Entry(eye(index.size), delta.children)})
            else:
                body = body * Entry(ones((index.size, ONE)), (index,))
    return f"{named.name}[{', '.join(index.name for index in indices)}] = {spell(body)}"


def spell_type(symbol: Symbol) -> str:
    """What follows the colon in the symbol's declaration."""
    rows, columns = symbol.shape
    if symbol.classes:
        return f"labels({rows}, {symbol.classes})"
    kind = "scalar" if symbol.shape == SCALAR else f"vector({rows})" if columns == ONE else f"matrix({rows}, {columns})"
    return " ".join([*sorted(symbol.properties), kind])


def spell_number(value: Fraction) -> str:
    """A decimal, with an exponent where that is shorter."""
    exact = Context(prec=4 * DIGITS)
    number = exact.divide(Decimal(value.numerator), Decimal(value.denominator)).normalize(exact)
    plain, scientific = f"{number:f}", f"{number:e}".replace("e+", "e")
    return scientific if len(scientific) + 2 < len(plain) else plain


def _at(level: Level, spelled: tuple[str, Level]) -> str:
    return spelled[0] if spelled[1] >= level else f"({spelled[0]})"


def _atom(expr: Expr) -> str:
    return f"({spell(expr)})" if isinstance(expr, Number) else _at(Level.ATOM, _spelled(expr))


@remembered
def _stands_up(expr: Expr) -> bool:
    """Whether this vector, as spelled, already broadcasts like `v[:, None]`."""
    if not is_vector(expr.shape):
        return False
    if isinstance(expr, Named):
        return expr.column or _stands_up(expr.body)
    return is_entrywise(expr) and any(map(_stands_up, expr.children))


def _operands(node: Expr) -> list[tuple[str, Level]]:
    return [_operand(child, node) for child in node.children]


def _operand(expr: Expr, node: Expr) -> tuple[str, Level]:
    """An operand of an entrywise node, marked so that it broadcasts as it should."""
    if is_vector(expr.shape) and (is_matrix(node.shape) or _stands_up(node)) and not _stands_up(expr):
        return f"{_atom(expr)}[:, None]", Level.ATOM
    if isinstance(expr, Transpose) and is_row(expr.shape) and is_matrix(node.shape) and not _stands_up(expr.operand):
        first, second, *_ = (child.shape for child in node.children if child.shape != SCALAR)
        meets_matrix = is_matrix(first) or (is_matrix(second) and expr in node.children and len(node.children) == 2)
        if meets_matrix and not is_square(node.shape):
            return _spelled(expr.operand)
    return _spelled(expr)


def _spelled(expr: Expr) -> tuple[str, Level]:
    match expr:
        case Add((first, *rest)):
            text = _at(Level.SUM, _operand(first, expr))
            for term in rest:
                sign, term = (" - ", term.operand) if isinstance(term, Neg) else (" + ", term)
                text += sign + _at(Level.PRODUCT, _operand(term, expr))
            return text, Level.SUM
        case Neg(operand):
            text, level = _spelled(operand)
            bare = level >= Level.PRODUCT and not text.startswith("-")
            return f"-{text}" if bare else f"-({text})", min(level, Level.SIGN) if bare else Level.SIGN
        case Mul(factors):
            first_text, *others = _operands(expr)
            pieces = [_at(Level.PRODUCT, first_text), *(_at(Level.POWER, other) for other in others)]
            if isinstance(factors[0], MatMul) and factors[0].axes and any(factor.axes for factor in factors[1:]):
                pieces[0] = _at(Level.POWER, first_text)
            # A scalar times a chain needs no bracket: `c * A @ B` has the same value.
            if isinstance(factors[-1], MatMul) and all(factor.shape == SCALAR for factor in factors[:-1]):
                pieces[-1] = others[-1][0]
            return " * ".join(pieces), Level.PRODUCT
        case Div():
            top, bottom = _operands(expr)
            return f"{_at(Level.PRODUCT, top)} / {_at(Level.POWER, bottom)}", Level.PRODUCT
        case Pow():
            base, exponent = _operands(expr)
            return f"{_at(Level.ATOM, base)}**{_at(Level.SIGN, exponent)}", Level.POWER
        case Compare(relation):
            left, right = (_at(Level.SUM, operand) for operand in _operands(expr))
            return f"{left} {relation} {right}", Level.COMPARISON
        case MatMul(factors):
            # A Hadamard product on the left needs no bracket for the parser, but does for the reader.
            arrays = sum(child.shape != SCALAR for child in factors[0].children)
            lead = Level.POWER if isinstance(factors[0], Mul | Div) and arrays > 1 else Level.PRODUCT
            pieces = [_at(Level.POWER if k else lead, _spelled(factor)) for k, factor in enumerate(factors)]
            return " @ ".join(pieces), Level.PRODUCT
        case Dimension(size):
            return str(size), Level.PRODUCT if "*" in str(size) else Level.ATOM
    return _spelled_atom(expr), Level.ATOM


def _call(name: str, *arguments: Expr | str | None) -> str:
    return f"{name}({', '.join(a if isinstance(a, str) else spell(a) for a in arguments if a is not None)})"


def _spelled_atom(expr: Expr) -> str:
    match expr:
        case Number(value):
            return spell_number(value)
        case Symbol(name) | Named(name) | Index(name):
            return name
        case All():
            return ":"
        case Constant("eye", sizes):
            return _call("eye", str(sizes[0]))
        case Constant(kind, sizes):
            return _call(kind, *map(str, sizes[:1] if sizes[1] == ONE else sizes))
        case Transpose(operand):
            return f"{_atom(operand)}.T"
        case Call(fn.pi):
            return "pi"
        case Call(function, _) if function.shape is None:
            return _call(function.name, *(text for text, _ in _operands(expr)))
        case Call(function, arguments, axis):
            return _call(
                "norm" if function is fn.pnorm else function.name, *arguments, None if axis is None else f"axis={axis}"
            )
        case Unspecified(name, order, argument):
            return _call(name + "'" * order, argument)
        case Entry(base, indices):
            given = list(indices)
            while len(given) > 1 and isinstance(given[-1], All):
                given.pop()
            return f"{_atom(base)}[{', '.join(map(spell, given))}]"
        case Delta(left, right):
            return _call("delta", left, right)
        case Sum():
            clauses = ""
            while isinstance(expr, Sum):
                clauses += _clause(expr.index) + (f" if {spell(expr.condition)}" if expr.condition else "")
                expr = expr.body
            return f"sum({spell(expr)}{clauses})"
        case Build(indices, body):
            text = spell(body)
            for index in reversed(indices):
                text = f"[{text}{_clause(index)}]"
            return text
        case Derivative("jacobian" | "jvp" as kind, Derivative("grad", of, by), then_by, along) if by is then_by:
            return _call("hessian" if kind == "jacobian" else "hvp", of, by, along)
        case Derivative(kind, of, by, along):
            return _call(kind, of, by, along)
        case Subs(body, symbol, value):
            return _call("subs", body, symbol, value)
    raise TypeError(type(expr))


def _clause(index: Index) -> str:
    return f" for {index.name} in range({index.size})"
