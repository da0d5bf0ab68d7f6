"""Small sizes stand in for fixed ones that are too large to try, such as the 1000 of `matrix(1000, 784)`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from derive import ops
from derive.check.numeric.named_numbers import LARGEST_KEPT, NamedNumbers, is_small
from derive.check.numeric.size_bounds import fixed_numbers
from derive.core import expr as e
from derive.core.errors import ShapeError
from derive.core.expr import Expr
from derive.core.op import Call
from derive.core.positions import Affine, affine, range_of, scalar_of
from derive.core.shapes import Shape
from derive.core.sizes import Size
from derive.core.walk import nodes


def with_named_sizes(roots: Sequence[Expr], numbers_too: bool) -> tuple[Expr, ...] | None:
    """The roots with names in place of the large sizes, or None if there is none or the shapes then clash.

    With `numbers_too`, a number that equals such a size is taken to mean it, as in `sum(x) / 1000`.
    """
    every = list(nodes(*roots, enter=True))
    renaming = _Renaming(every, numbers_too)
    if not renaming.changes_a_size:
        return None
    try:
        for node in every:
            renaming.add(node)
    except ShapeError:
        return None
    return tuple(renaming.new[root] for root in roots)


class _Renaming:
    def __init__(self, every: Sequence[Expr], numbers_too: bool) -> None:
        self.new: dict[Expr, Expr] = {}
        self._size = NamedNumbers(every).size
        self._large = [number for number in fixed_numbers(every) if number > LARGEST_KEPT]
        self._numbers_too = numbers_too
        self._literals = self._literal_positions(every)

    @property
    def changes_a_size(self) -> bool:
        return any(self._size(Size.of(number)).names for number in self._large)

    def add(self, node: Expr) -> None:
        """Its operands must have been added."""
        self.new[node] = self._renamed(node, [self.new[child] for child in node.children])

    def _renamed(self, node: Expr, parts: Sequence[Expr]) -> Expr:
        match node:
            case e.Symbol(sizes=sizes, classes=classes):
                return replace(node, sizes=self._shape(sizes), classes=classes and self._size(classes))
            case e.Constant(kind, sizes):
                return e.Constant(kind, self._shape(sizes))
            case e.Aligned(_, sizes):
                return e.Aligned(parts[0], self._shape(sizes))
            case e.Dimension(size):
                return e.Dimension(self._size(size))
            case e.Number(value) if self._numbers_too and value in self._large:
                return e.Dimension(self._size(Size.of(int(value))))
            case e.Index():
                return self._index(node)
            case e.Sum(index):
                return e.Sum(self._index(index), *parts)
            case e.Build(indices):
                return e.Build(tuple(map(self._index, indices)), *parts)
            case e.Named(body=body):
                return replace(node, body=self.new[body])
            case e.Subs(symbol=symbol):
                new_symbol = self._renamed(symbol, ())
                assert isinstance(new_symbol, e.Symbol)
                return e.Subs(parts[0], new_symbol, parts[1])
            case e.Entry(_, positions):
                return e.Entry(parts[0], tuple(map(self._position, positions)))
            case e.Delta():
                return node.with_children(map(self._position, node.children))
            case e.Pow(_, e.Number() as exponent) | Call(ops.matrix_power | ops.polygamma, (_, e.Number() as exponent)):
                return node.with_children((parts[0], exponent))
            case Call(ops.reshape):
                return ops.reshaped(parts[0], self._shape(node.detail))
            case Call(ops.slice_):
                ranges = (ops.Range(self._size(start), self._size(length), step) for start, length, step in node.detail)
                return ops.slice_(parts[0], detail=tuple(ranges))
        renamed = node.with_children(parts)
        if renamed.shape != self._shape(node.shape):
            raise ShapeError("the names do not keep a product or a sum of sizes")
        return renamed

    def _shape(self, shape: Shape) -> Shape:
        return tuple(map(self._size, shape))

    def _index(self, index: e.Index) -> e.Index:
        return replace(index, size=self._size(index.size))

    def _position(self, position: Expr) -> Expr:
        if isinstance(position, e.Number):
            return self._literals.get(position, position)
        if (place := affine(position)) is None:
            return self.new[position]
        steps = tuple((self._index(index), self._size(step)) for index, step in place.steps)
        return Affine(steps, self._size(place.offset)).expr

    def _literal_positions(self, every: Sequence[Expr]) -> dict[Expr, Expr]:
        """Far entries move close up, in their order, so that small sizes can hold them: x[500], x[900] to x[5], x[6].

        Beside slices or shifts, one that is near a size keeps its distance from it: x[999] to x["1000" - 1].
        """
        positions = [part for node in every if isinstance(node, e.Entry | e.Delta) for part in node.children]
        far = sorted({int(part.value) for part in positions if isinstance(part, e.Number)} - {*range(LARGEST_KEPT + 1)})
        has_slices = any(isinstance(node, Call) and node.op in (ops.slice_, ops.concatenate) for node in every)
        has_shifts = any(part.free and affine(part) and not range_of(part) for part in positions)
        moved: dict[Expr, Expr] = {}
        for close_up, number in enumerate(far, LARGEST_KEPT + 1):
            nearest = min(self._large, key=lambda size: abs(size - number), default=0)
            if (has_slices or has_shifts) and is_small(Size.of(number - nearest)):
                moved[e.wrap(number)] = scalar_of(self._size(Size.of(nearest)) + (number - nearest))
            else:
                moved[e.wrap(number)] = e.wrap(close_up)
        return moved
