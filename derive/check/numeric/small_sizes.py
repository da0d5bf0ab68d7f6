"""Fixed sizes that are too large to try, such as the 1000 of `matrix(1000, 784)`, become named sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from derive import ops
from derive.check.numeric.size_bounds import sizes_in
from derive.core import expr as e
from derive.core.errors import ShapeError
from derive.core.expr import Expr
from derive.core.op import Call
from derive.core.sizes import Size
from derive.core.walk import nodes

LARGEST_KEPT = 4


def with_named_sizes(roots: Sequence[Expr], numbers_too: bool) -> tuple[Expr, ...] | None:
    """The roots with each large size named by its digits, or None if there is none or the shapes then clash.

    With `numbers_too`, a number that equals such a size is taken to mean it, as in `sum(x) / 1000`.
    """
    every = list(nodes(*roots, enter=True))
    named = _names(every)
    if not any(size.names for size in named.values()):
        return None

    def size(old: Size) -> Size:
        return named[old.coefficient] * (old.divided(Size.of(old.coefficient)) or old)

    def index(old: e.Index) -> e.Index:
        return replace(old, size=size(old.size))

    # Far entries move close up, in their order, so that small sizes can hold them.
    picked = (part for node in every if isinstance(node, e.Entry | e.Delta) for part in node.children)
    far = sorted({part.value for part in picked if isinstance(part, e.Number) and part.value > LARGEST_KEPT})

    def position(old: Expr) -> Expr:
        if not isinstance(old, e.Number):
            return new[old]
        return e.wrap(LARGEST_KEPT + 1 + far.index(old.value)) if old.value in far else old

    new: dict[Expr, Expr] = {}
    try:
        for node in every:
            parts = [new[child] for child in node.children]
            match node:
                case e.Symbol(sizes=sizes, classes=classes):
                    new[node] = replace(node, sizes=tuple(map(size, sizes)), classes=classes and size(classes))
                case e.Constant(sizes=sizes):
                    new[node] = replace(node, sizes=tuple(map(size, sizes)))
                case e.Dimension(old):
                    new[node] = e.Dimension(size(old))
                case e.Number(value) if numbers_too and value > LARGEST_KEPT and value in named:
                    new[node] = e.Dimension(named[int(value)])
                case e.Index():
                    new[node] = index(node)
                case e.Sum():
                    new[node] = e.Sum(index(node.index), *parts)
                case e.Build(indices):
                    new[node] = e.Build(tuple(map(index, indices)), *parts)
                case e.Named(body=body):
                    new[node] = replace(node, body=new[body])
                case e.Subs(symbol=symbol):
                    new[node] = replace(node, body=parts[0], symbol=new[symbol], value=parts[1])  # type: ignore[arg-type]
                case e.Entry() | e.Delta():
                    new[node] = node.with_children(map(position, node.children))
                case e.Pow(base, e.Number() as exponent) | Call(ops.matrix_power, (base, exponent)):
                    new[node] = node.with_children((new[base], exponent))
                case _:
                    new[node] = node.with_children(parts)
    except ShapeError:
        return None
    return tuple(new[root] for root in roots)


def _names(every: Sequence[Expr]) -> dict[int, Size]:
    """What each fixed size becomes. The size of a `kron` or a `vec` stays the product of its operands' sizes."""
    named: dict[int, Size] = {}

    def name(number: int) -> Size:
        return named.setdefault(number, Size.of(str(number) if number > LARGEST_KEPT else number))

    for node in every:
        if isinstance(node, Call) and node.op in (ops.kron, ops.vec):
            shapes = [argument.shape for argument in node.arguments]
            for a, b in zip(*shapes, strict=True) if node.op is ops.kron else shapes:
                named.setdefault(a.coefficient * b.coefficient, name(a.coefficient) * name(b.coefficient))
    for node in every:
        for size in sizes_in(node):
            name(size.coefficient)
    return named
