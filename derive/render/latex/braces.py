"""The shapes of a product's factors, under braces."""

from __future__ import annotations

from derive.core.expr import Add, Div, Expr, MatMul, Mul, Neg
from derive.render.latex.pieces import Level, Piece, at
from derive.render.latex.printer import Printer
from derive.render.latex.product_notation import factor
from derive.render.mathtext.lines import UNBREAKABLE, width


def with_shapes(left: Expr, right: Expr, printer: Printer) -> tuple[str, str]:
    """Both sides of an equation. A side with no matrix product in it has nothing to show but its own shape."""
    if not _has_product(right, printer):
        return printer(_braced(left, printer.piece(left), printer) if left.axes else left), printer(right)
    return printer(_braced(left, printer.piece(left), printer)), printer(_by_factors(right, printer))


def _is_linear(expr: Expr) -> bool:
    scaled = isinstance(expr, Neg | Mul | Div) and sum(bool(child.axes) for child in expr.children) <= 1
    return isinstance(expr, Add) or (scaled and not (isinstance(expr, Div) and expr.denominator.axes))


def _is_coefficient(part: Expr, whole: Expr) -> bool:
    return bool(whole.axes) and not part.axes


def _has_product(expr: Expr, printer: Printer) -> bool:
    expr = printer.shown(expr)
    parts = (child for child in expr.children if not _is_coefficient(child, expr))
    return isinstance(expr, MatMul) or (_is_linear(expr) and any(_has_product(part, printer) for part in parts))


def _by_factors(expr: Expr, printer: Printer) -> Expr:
    expr = printer.shown(expr)
    if isinstance(expr, MatMul):
        return MatMul(tuple(_factor(node, printer) for node in expr.factors))
    if _has_product(expr, printer):
        return expr.with_children(c if _is_coefficient(c, expr) else _by_factors(c, printer) for c in expr.children)
    if isinstance(expr, Neg):
        return Neg(_by_factors(expr.operand, printer))
    return _braced(expr, printer.piece(expr), printer) if expr.axes else expr


def _factor(node: Expr, printer: Printer) -> Expr:
    if isinstance(printer.shown(node), MatMul):
        return _by_factors(node, printer)
    return _braced(node, Piece(at(Level.OPEN, factor(node, printer))), printer)


def _braced(expr: Expr, piece: Piece, printer: Printer) -> Expr:
    if width(piece.text) > UNBREAKABLE:
        return expr
    text = piece.text if piece.level > Level.SUM else at(Level.ATOM, piece)
    brace = rf"\underbrace{{{text}}}_{{{printer.shape(expr.shape)}}}"
    # Bare, TeX takes a brace for an operator, and a sign after it for a unary one.
    return printer.stand_in(Piece(f"{{{brace}}}", Level.POWER, piece.negative), expr.shape)
