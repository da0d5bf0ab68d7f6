"""Expressions in the plain spelling of the `.derive` language, which parses back to the same value."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from decimal import Context, Decimal
from enum import IntEnum
from fractions import Fraction

from derive.core.expr import (
    ZERO,
    Add,
    Aligned,
    All,
    Build,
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
from derive.core.op import Call
from derive.core.positions import range_of
from derive.core.shapes import SCALAR, is_matrix, is_row, is_square, is_tensor, is_vector, to_numpy
from derive.core.sizes import ONE, Size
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


def spell_definitions(names: Iterable[Named]) -> list[str]:
    """The sequences of one loop share one statement."""
    return list(dict.fromkeys(map(spell_definition, names)))


def spell_definition(named: Named) -> str:
    if isinstance(named.body, Call) and named.body.op.statement:
        return named.body.op.statement(named.body)
    if not isinstance(named.body, Build):
        return f"{named.name} = {spell(named.body)}"
    indices, body = named.body.indices, named.body.body
    if any(_is_shifted(index, body) for index in indices):
        return f"{named.name} = {spell(named.body)}"
    for index in indices:  # a reader learns what an index runs over from what it indexes
        if not any(isinstance(node, Entry | Compare) and index in node.children for node in nodes(body)):
            delta = next((node for node in nodes(body) if isinstance(node, Delta) and index in node.children), None)
            if delta and index in body.free:
                body = replace(body, {delta: Entry(eye(index.size), delta.children)})
            else:
                body = body * Entry(ones((index.size, ONE)), (index,))
    return f"{named.name}[{', '.join(index.name for index in indices)}] = {spell(body)}"


def _is_shifted(index: Index, body: Expr) -> bool:
    """Whether it stands anywhere but bare on an axis of its own size, so that a reader could not tell its range."""
    for node in nodes(body):
        if isinstance(node, Entry):
            pairs = zip(node.indices, node.base.axes, strict=True)
            if any(position is index and size is not index.size for position, size in pairs):
                return True
        elif isinstance(node, Compare | Delta) and index in node.children:
            if any(side.free and range_of(side) is not index.size for side in node.children):
                return True
        elif index in node.children:
            return True
    return False


def spell_type(symbol: Symbol) -> str:
    """What follows the colon in the symbol's declaration."""
    sizes = [str(size) for size in to_numpy(symbol.shape)]
    if symbol.classes:
        return spell_call("labels", *sizes or ["1"], str(symbol.classes))
    kind = spell_call(("vector", "matrix", "tensor")[min(len(sizes), 3) - 1], *sizes) if sizes else "scalar"
    return " ".join([*symbol.structure.words, kind])


def spell_number(value: Fraction) -> str:
    """A decimal, with an exponent where that is shorter."""
    exact = Context(prec=4 * DIGITS)
    number = exact.divide(Decimal(value.numerator), Decimal(value.denominator)).normalize(exact)
    plain, scientific = f"{number:f}", f"{number:e}".replace("e+", "e")
    return scientific if len(scientific) + 2 < len(plain) else plain


def _at(level: Level, spelled: tuple[str, Level]) -> str:
    return spelled[0] if spelled[1] >= level else f"({spelled[0]})"


def spell_atom(expr: Expr) -> str:
    """In brackets, unless a suffix such as `.T` or `[i]` can follow as it is."""
    return f"({spell(expr)})" if isinstance(expr, Number) else _at(Level.ATOM, _spelled(expr))


@remembered
def _stands_up(expr: Expr) -> bool:
    """Whether this vector, as spelled, already broadcasts like `v[:, None]`."""
    if not is_vector(expr.shape):
        return False
    if isinstance(expr, Named):
        return expr.ndim >= 2 or _stands_up(expr.body)
    return is_entrywise(expr) and any(map(_stands_up, expr.children))


def spelled_sizes(expr: Expr) -> tuple[Size, ...]:
    """The NumPy shape that the spelling has when it is read back."""
    return expr.shape if _stands_up(expr) else to_numpy(expr.shape)


def spell_flat(expr: Expr, atom: bool = True) -> str:
    """With a vector marked, if need be, so that NumPy gives it one axis."""
    if _stands_up(expr):
        return f"{spell_atom(expr)}[:, 0]"
    return spell_atom(expr) if atom else spell(expr)


def spell_column(expr: Expr) -> str:
    return _as_column(expr)[0]


def _as_column(expr: Expr) -> tuple[str, Level]:
    """With a vector marked so that NumPy takes it for a column."""
    if is_vector(expr.shape) and not _stands_up(expr):
        return f"{spell_atom(expr)}[:, None]", Level.ATOM
    return _spelled(expr)


def _operands(node: Expr) -> list[tuple[str, Level]]:
    return [_operand(child, node) for child in node.children]


def _operand(expr: Expr, node: Expr) -> tuple[str, Level]:
    """An operand of an entrywise node, marked so that it broadcasts as it should."""
    if isinstance(expr, Named) and 2 < expr.ndim <= len(node.shape):
        return expr.name, Level.ATOM
    if is_vector(expr.shape) and (not is_vector(node.shape) or _stands_up(node)):
        return _as_column(expr)
    is_turned_vector = isinstance(expr, Transpose) and is_row(expr.shape) and not _stands_up(expr.operand)
    return _spelled(expr.T if is_turned_vector and _goes_along_rows(node) else expr)


def _goes_along_rows(node: Expr) -> bool:
    """Whether a bare vector among the node's operands would be read as a row, with no doubt."""
    if is_row(node.shape):
        return False
    first, second, *_ = (child.shape for child in node.children if child.shape != SCALAR)
    met = second if is_row(first) and (len(node.children) == 2 or is_tensor(second)) else first
    return is_tensor(met) or (is_matrix(met) and not is_square(met))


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
            spelled = map(_as_column if is_tensor(expr.shape) else _spelled, factors)
            pieces = [_at(Level.POWER if k else lead, factor) for k, factor in enumerate(spelled)]
            return " @ ".join(pieces), Level.PRODUCT
        case Aligned(MatMul((*matrices, vector))) if is_product_with_vector(expr):
            product = _spelled(MatMul(tuple(matrices)) if len(matrices) > 1 else matrices[0])
            return f"{_at(Level.PRODUCT, product)} @ {spell_flat(vector)}", Level.PRODUCT
        case Dimension(size) if len(size.monomials) > 1:
            return str(size), Level.SUM
        case Dimension(size):
            return str(size), Level.PRODUCT if len(size.factors) > 1 else Level.ATOM
    return _spelled_atom(expr), Level.ATOM


def spell_call(name: str, *arguments: Expr | str | None) -> str:
    return f"{name}({', '.join(a if isinstance(a, str) else spell(a) for a in arguments if a is not None)})"


def _spelled_atom(expr: Expr) -> str:
    match expr:
        case Number(value):
            return spell_number(value)
        case Named(name, ndim=ndim) if ndim > len(expr.shape):
            return f"{name}[{', '.join('0' * (ndim - len(expr.shape)))}]"
        case Symbol(name) | Named(name) | Index(name):
            return name
        case All():
            return ":"
        case Constant("eye", sizes):
            return spell_call("eye", str(sizes[0]))
        case Constant(kind, sizes):
            return spell_call(kind, *map(str, to_numpy(sizes) or [ONE]))
        case Transpose(operand):
            return spell_atom(operand) + (".mT" if is_tensor(expr.shape) else ".T")
        case Aligned(reduction) if keeps_dimensions(expr):
            return spell(reduction).removesuffix(")") + ", keepdims=True)"
        case Aligned(operand, shape):
            return f"{spell_atom(operand)}[{_subscripts(spelled_sizes(operand), to_numpy(shape))}]"
        case Call(op) if op.spelling:
            return op.spelling(expr)
        case Call(op) if op.is_entrywise:
            return spell_call(op.name, *(text for text, _ in _operands(expr)))
        case Call(op, arguments):
            return spell_call(op.name, *arguments, spell_axis(expr))
        case Unspecified(name, order, argument):
            return spell_call(name + "'" * order, argument)
        case Entry(base, indices):
            supply = iter(indices)
            given = (
                [ZERO if size is ONE else next(supply) for size in base.shape] if is_tensor(base.shape) else [*supply]
            )
            while len(given) > 1 and isinstance(given[-1], All):
                given.pop()
            return f"{spell_atom(base)}[{', '.join(map(spell, given))}]"
        case Delta(left, right):
            return spell_call("delta", left, right)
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
            return spell_call("hessian" if kind == "jacobian" else "hvp", of, by, along)
        case Derivative(kind, of, by, along):
            return spell_call(kind, of, by, along)
        case Subs(body, symbol, value):
            return spell_call("subs", body, symbol, value)
    raise TypeError(type(expr))


def keeps_dimensions(expr: Aligned) -> bool:
    """Whether it is a reduction with `keepdims=True`."""
    call = expr.operand
    if not isinstance(call, Call) or not call.op.is_reduction:
        return False
    return call.kept is expr and len(expr.shape) == len(call.argument.shape)


def is_product_with_vector(expr: Aligned) -> bool:
    """Whether it is NumPy's `X @ v` for a tensor X, which has no last axis of size 1."""
    product = expr.operand
    if not isinstance(product, MatMul) or not is_vector(product.factors[-1].shape):
        return False
    return expr.shape == product.shape[:-1]


def spell_axis(call: Call) -> str | None:
    """The call's `axis=`. The last of a tensor is -1."""
    if is_tensor(call.argument.shape) and call.axis == len(call.argument.shape) - 1:
        return "axis=-1"
    if call.axis is None and call.op.takes_axis and not call.op.is_reduction and len(call.axes) > 1:
        return f"axis={call.along}"
    return None if call.axis is None else f"axis={call.axis}"


def _subscripts(old: Sequence[Size], new: Sequence[Size]) -> str:
    """What turns an array of one NumPy shape into another with the same axes: `:, None, :` or `..., 0`."""
    old, new, parts = list(old), list(new), []
    while old or new:
        if old[:1] == new[:1]:
            parts.append(":")
            del old[0], new[0]
        elif old[:1] == [ONE]:
            parts.append("0")
            del old[0]
        else:
            parts.append("None")
            del new[0]
    changed = "".join(f", {part}" for part in parts[2:] if part != ":")
    is_at_end = parts[:2] == [":", ":"] and ", ".join(parts).endswith(changed)
    return f"...{changed}" if is_at_end else ", ".join(parts)


def _clause(index: Index) -> str:
    return f" for {index.name} in range({index.size})"


Expr.__repr__ = spell  # type: ignore[method-assign, assignment]  # in messages, an expression prints as it is typed
