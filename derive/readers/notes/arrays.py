"""Vectors and matrices that are written out, entry by entry or block by block."""

from __future__ import annotations

from derive.core.errors import DeriveError
from derive.core.expr import Expr, zeros
from derive.core.shapes import SCALAR, is_vector
from derive.core.sizes import ONE, Size
from derive.core.walk import rational
from derive.readers.builder import joining
from derive.readers.builder.values import Value
from derive.readers.notes.formula_state import Reading
from derive.readers.notes.syntax import Node

_MOST_CELLS = 64


def written_out(reader: Reading, bracket: Node) -> Expr:
    """A matrix environment, or a list such as `(a, b)`, which authors use for a row and for a column alike."""
    is_list = bracket.mark.text != "matrix"
    rows = [bracket.parts] if is_list else [_cells(row) for row in bracket.parts]
    if sum(map(len, rows)) > _MOST_CELLS:
        raise DeriveError(f"this matrix is too large to be read entry by entry: the limit is {_MOST_CELLS} entries")
    cells = [[reader.read(cell) for cell in row] for row in rows]
    if is_list and all(is_vector(cell.shape) or not cell.axes for cell in cells[0]) and _stands(reader, bracket):
        cells = [[cell] for cell in cells[0]]
    if len({len(row) for row in cells}) > 1:
        raise DeriveError("the rows of this matrix differ in length")
    blocks = tuple(tuple(Value(_filled(cells, i, j), ndim=2) for j in range(len(row))) for i, row in enumerate(cells))
    return joining.block(blocks).expr


def _cells(row: Node) -> tuple[Node, ...]:
    factors = row.factors
    return factors[0].parts if len(factors) == 1 and factors[0].is_("bracket", "row") else (row,)


def _stands(reader: Reading, bracket: Node) -> bool:
    return not bracket.scripts and reader.choices.pick("list", False, True)


def _filled(cells: list[list[Expr]], i: int, j: int) -> Expr:
    """A 0 among blocks is a block of zeros."""
    if rational(cells[i][j]) != 0:
        return cells[i][j]
    shape = _widest([cell.shape[0] for cell in cells[i]]), _widest([row[j].shape[1] for row in cells])
    return cells[i][j] if shape == SCALAR else zeros(shape)


def _widest(sizes: list[Size]) -> Size:
    return next((size for size in sizes if size is not ONE), ONE)
