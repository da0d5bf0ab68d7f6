"""An answer in the form in which a textbook ends, where that is not the shortest to type."""

from __future__ import annotations

from derive import ops
from derive.core.expr import Add, Build, Constant, Entry, Expr, MatMul, wrap
from derive.core.facts import is_entrywise, is_symmetric
from derive.core.op import Call
from derive.core.shapes import SCALAR, is_matrix, is_square
from derive.core.walk import nodes, rewrite
from derive.indices import polynomial as poly
from derive.indices.algebra import Algebra
from derive.indices.forms import neat_total, operations, total, transposed
from derive.indices.polynomial import Polynomial
from derive.indices.search import shorten
from derive.indices.terms import slots

_SMALL = 4  # entries along an axis


def entry_by_entry(expr: Expr, algebra: Algebra) -> Expr:
    """With each small array that is pieced together from explicit ones written out in one pair of brackets."""
    if expr.free or _is_explicit(expr):
        return expr
    sizes = [size.fixed or 0 for size in expr.shape]
    is_small = len(sizes) == 2 and all(0 < size <= _SMALL for size in sizes) and expr.axes
    if not is_small or not _is_pieced_together(expr):
        return expr.with_children(entry_by_entry(child, algebra) for child in expr.children)

    def value(row: int, column: int) -> Expr:
        place = tuple(wrap(k) for k, size in zip((row, column), sizes, strict=True) if size > 1)
        return shorten(algebra, algebra.expand(algebra.lower.terms(Entry(expr, place))), SCALAR)[-1].expr

    rows = [_joined([value(i, j) for j in range(sizes[1])], -1) for i in range(sizes[0])]
    written = _joined(rows, -2)
    return expr if any(map(_is_picked, nodes(*rows))) else written


def _joined(parts: list[Expr], axis: int) -> Expr:
    return ops.concatenate(*parts, detail=axis) if len(parts) > 1 else parts[0]


def _is_explicit(expr: Expr) -> bool:
    """Whether it is a list of numbers, or a list of such rows."""
    is_join = isinstance(expr, Call) and expr.op is ops.concatenate
    return is_join and all(not part.axes or _is_explicit(part) for part in expr.children)


def _is_pieced_together(expr: Expr) -> bool:
    """Whether it is made of lists and unit vectors, with no array that has a name."""
    if isinstance(expr, Call) and expr.op is ops.concatenate:
        return True
    if isinstance(expr, Entry):
        return isinstance(expr.base, Constant)
    arrays = [child for child in expr.children if child.axes and not isinstance(child, Constant)]
    return bool(arrays) and all(map(_is_pieced_together, arrays))


def _is_picked(node: Expr) -> bool:
    """Whether it is an entry that was not worked out."""
    return isinstance(node, Entry) and bool(node.base.children)


def symmetric_form(hessian: Expr, algebra: Algebra) -> Expr:
    """The Hessian with each term beside its transpose."""
    if not is_matrix(hessian.shape) or not is_square(hessian.shape) or isinstance(hessian, Build):
        return hessian
    paired = rewrite(hessian, lambda node: _paired(node, algebra))
    if _looks_symmetric(paired, algebra):
        return paired
    terms = algebra.expand(algebra.lower.terms(hessian))
    alone: Polynomial = {}
    halves: Polynomial = {}
    for term, coefficient in terms.items():
        mirror = _mirrored({term: coefficient}, hessian)
        if mirror == {term: coefficient}:
            alone[term] = coefficient
        elif not mirror.items() <= terms.items():
            return hessian
        elif not mirror.items() <= halves.items():
            halves[term] = coefficient
    if not halves:
        return hessian
    half = algebra.lift(halves, hessian.shape)
    form = total([*[algebra.lift(alone, hessian.shape)] * bool(alone), half, transposed(half)])
    return form if operations(form) <= 2 * operations(hessian) else hessian


def _mirrored(terms: Polynomial, matrix: Expr) -> Polynomial:
    return poly.rename(terms, slots(matrix.shape), slots(matrix.shape)[::-1])


def _are_mirrors(first: Expr, second: Expr, algebra: Algebra) -> bool:
    if first.shape != second.T.shape:
        return False
    return algebra.expand(algebra.lower.terms(first.T)) == algebra.expand(algebra.lower.terms(second))


def _paired(node: Expr, algebra: Algebra) -> Expr:
    """A sum of square matrices with its symmetric terms first, and then the others in pairs."""
    if not isinstance(node, Add) or node.free or not is_matrix(node.shape) or not is_square(node.shape):
        return node
    alone = [term for term in node.terms if _are_mirrors(term, term, algebra)]
    rest, pairs = [term for term in node.terms if term not in alone], list[Expr]()
    while rest:
        term = rest.pop(0)
        if (mirror := next((other for other in rest if _are_mirrors(term, other, algebra)), None)) is None:
            return node
        rest.remove(mirror)
        pairs += term, mirror
    return neat_total([*alone, *pairs]) if pairs else node


def _looks_symmetric(expr: Expr, algebra: Algebra) -> bool:
    """Whether a reader can tell without multiplying out."""
    if is_symmetric(expr):
        return True
    if isinstance(expr, Add):
        others = [term for term in expr.terms if not _looks_symmetric(term, algebra)]
        return all(any(_are_mirrors(a, b, algebra) for b in others if b is not a) for a in others)
    if isinstance(expr, MatMul):
        half = len(expr.factors) // 2
        middle = expr.factors[half:-half]
        outer = zip(expr.factors[:half], expr.factors[::-1], strict=False)
        return all(_are_mirrors(*pair, algebra) for pair in outer) and all(_looks_symmetric(m, algebra) for m in middle)
    return is_entrywise(expr) and all(_looks_symmetric(child, algebra) for child in expr.children)
