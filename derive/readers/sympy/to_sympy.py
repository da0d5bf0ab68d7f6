"""Expressions as SymPy objects in the caller's own symbols, with every defined name written out.

An operation that SymPy has no node for is written by its definition.

SymPy's operators rewrite their operands, and some of its nodes fail once numbers are put in. So results are made with
constructors, of the nodes that evaluate; and each bound variable is a new Dummy, because SymPy's substitutions capture.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.tensor.array import ArrayComprehension

from derive import ops
from derive.core import expr as e
from derive.core.components import at as entry_at
from derive.core.components import built, summed
from derive.core.expr import Expr
from derive.core.facts import is_entrywise
from derive.core.op import Call
from derive.core.positions import range_of
from derive.core.shapes import SCALAR, Shape, is_matrix, is_row, is_tensor, is_vector
from derive.core.sizes import ONE, Size
from derive.readers.sympy.symbol_names import Names
from derive.readers.sympy.sympy_spellings import (
    ENTRYWISE,
    OF_MATRICES,
    OF_ONE_BY_ONE,
    Prime,
    as_product,
    as_slice,
    where,
)

Values = Mapping[Expr, Any]  # what stands for each free index

_SELF_TRANSPOSING = (sp.Transpose, sp.Inverse, sp.OneMatrix, sp.Identity, sp.ImmutableMatrix)


class Writer:
    def __init__(self, names: Names) -> None:
        self._names, self._originals = names, names.originals
        self._written: dict[tuple[Any, ...], Any] = {}
        self._sources: dict[Expr, Expr] = {}

    def write(self, expr: Expr, as_matrix: bool = False, at: Values | None = None) -> Any:
        """A scalar (or 1×1 matrix), a matrix expression, or for three or more axes an ArrayComprehension."""
        at = at or {index: self.index(index) for index in expr.free}
        if is_tensor(expr.shape):
            places = self._places(len(expr.shape), at)
            entry = self._entry(expr, _on_axes(places, expr.shape), at)
            return ArrayComprehension(entry, *self._limits(places, expr.shape))
        return self.matrix(expr, at) if expr.axes or as_matrix else self.scalar(expr, at)

    def index(self, index: e.Index) -> Any:
        return sp.Symbol(index.name, integer=True)

    def scalar(self, expr: Expr, at: Values) -> Any:
        return self._once(self._scalar, expr, at)

    def matrix(self, expr: Expr, at: Values) -> Any:
        """The expression as a matrix, which for a scalar is 1×1."""
        return self._once(self._matrix, expr, at)

    def _once(self, write: Callable[[Expr, Values], Any], expr: Expr, at: Values) -> Any:
        if (key := (write, expr, *map(at.get, expr.free))) not in self._written:
            self._written[key] = write(expr, at)
        return self._written[key]

    def _size(self, size: Size) -> Any:
        terms = [sp.Mul(number, *(self._originals[name] for name in names)) for number, names in size.monomials]
        return sp.Add(*terms)

    def _original(self, expr: Expr) -> Any:
        """The caller's symbol, or the explicit matrix for which a name was made."""
        if isinstance(expr, e.Symbol):
            return self._originals[expr.name]
        original = self._originals.get(expr.name) if isinstance(expr, e.Named) else None
        return original if isinstance(original, sp.MatrixBase) else None

    # Scalars

    def _scalar(self, expr: Expr, at: Values) -> Any:
        match expr:
            case e.Symbol():
                original = self._original(expr)
                return MatrixElement(original, 0, 0) if original.is_Matrix else original
            case e.Number(value):
                return sp.Rational(value.numerator, value.denominator)
            case e.Dimension(size):
                return self._size(size)
            case e.Constant(kind):
                return sp.S(int(kind != "zeros"))
            case e.Index():
                return at[expr]
            case e.Named(body=inner) | e.Transpose(inner):
                return self.scalar(inner, at)
            case e.MatMul():
                return MatrixElement(self.matrix(expr, at), 0, 0)
            case Call(op, (operand,)) if op in OF_ONE_BY_ONE and operand.shape == SCALAR:
                return OF_ONE_BY_ONE[op](self.scalar(operand, at))
            case Call() if _has_node(expr):
                return self._node(expr, at)
        return self._entry(expr, [], at)

    def _places(self, count: int, at: Values, *others: Any) -> list[Any]:
        """New indices, whose letters differ from those in sight."""
        places: list[Any] = []
        for _ in range(count):
            busy = [str(getattr(place, "name", "")) for place in (*at.values(), *others, *places)]
            places.append(sp.Dummy(self._names.spare("ijklpq", busy), integer=True))
        return places

    def _limits(self, places: Sequence[Any], sizes: Sequence[Size]) -> list[Any]:
        return [(place, 0, self._size(size) - 1) for place, size in zip(places, sizes, strict=True)]

    def _entry(self, expr: Expr, places: Sequence[Any], at: Values) -> Any:
        """The entry at these places, one for each axis."""
        match expr:
            case e.Entry(base, indices):
                supply = iter(places)
                inner = [next(supply) if isinstance(i, e.All) else self.scalar(i, at) for i in indices]
                return self._entry(base, inner, at)
            case e.Build(indices, body):
                return self._entry(body, places[len(indices) :], {**at, **dict(zip(indices, places, strict=False))})
            case e.Sum(index, body, condition):
                inner_at = {**at, index: (place := self._places(1, at, *places)[0])}
                term = self._entry(body, places, inner_at)
                if condition is not None:
                    term = where(self.scalar(condition, inner_at), term, 0)
                return sp.Sum(term, *self._limits([place], [index.size]))
            case e.Delta(left, right):
                delta = sp.KroneckerDelta(self.scalar(left, at), self.scalar(right, at))
                # SymPy sums a bare delta by putting one position for the other, even outside its axis.
                return delta if _have_one_range(left, right) else where(delta, 1, 0)
            case Call(ops.prod, (factors,)) if not places:
                inner = self._places(len(factors.axes), at)
                return sp.Product(self._entry(factors, inner, at), *self._limits(inner, factors.axes))
            case e.Aligned(operand):
                return self._entry(operand, places, at)
            case e.Transpose(operand):
                *leading, row, column = _in_shape(places, expr.shape)
                return self._entry(operand, _on_axes([*leading, column, row], operand.shape), at)
            case Call(op) if not op.is_entrywise and not _has_node(expr) and expr.definition:
                return self._entry(expr.definition, places, at)
            case e.Named(body=body) if is_tensor(expr.shape):
                return self._entry(body, places, at)
            case e.MatMul((*first, last)) if is_tensor(expr.shape):
                return self._entry(_product_by_entries(reduce(Expr.__matmul__, first), last), places, at)
            case e.Constant(kind) if is_tensor(expr.shape):
                return sp.S(int(kind == "ones"))
        full = _in_shape(places, expr.shape)
        if is_entrywise(expr):
            return self._apply(expr, [self._broadcast_entry(child, full, at) for child in expr.children])
        return MatrixElement(self.matrix(expr, at), *full) if places else self.scalar(expr, at)

    def _broadcast_entry(self, operand: Expr, full: Sequence[Any], at: Values) -> Any:
        if operand.shape == SCALAR:
            return self.scalar(operand, at)
        return self._entry(operand, _on_axes(full[-len(operand.shape) :], operand.shape), at)

    def _apply(self, node: Expr, operands: Sequence[Any]) -> Any:
        """An entrywise operation, on SymPy scalars."""
        match node:
            case e.Add() | e.Mul() | e.Pow():
                return getattr(sp, type(node).__name__)(*operands)
            case e.Neg():
                return -operands[0]
            case e.Div():
                return operands[0] / operands[1]
            case e.Compare(relation):
                return _indicator(relation, *operands)
            case e.Unspecified(name, order):
                function, x = self._originals[name], sp.Dummy("x")
                return Prime(sp.Lambda(x, function(x)), order, *operands) if order else function(*operands)
        assert isinstance(node, Call)
        if node.op in ENTRYWISE:
            return ENTRYWISE[node.op](*operands)
        assert node.op.expansion
        stand_ins = [e.Symbol(f"operand {k}") for k in range(len(operands))]
        meaning = node.op.expansion(node.op(*stand_ins))
        return self._formula(meaning, dict(zip(stand_ins, operands, strict=True)), {})

    def _formula(self, expr: Expr, known: dict[Expr, Any], at: Values) -> Any:
        """An entrywise expression, given a scalar for each of the operands that it is a function of."""
        if expr not in known:
            if is_entrywise(expr):
                known[expr] = self._apply(expr, [self._formula(child, known, at) for child in expr.children])
            else:
                known[expr] = self.scalar(expr, at)
        return known[expr]

    # Matrices

    def _matrix(self, expr: Expr, at: Values) -> Any:
        if (original := self._original(expr)) is not None and original.is_Matrix:
            return original
        match expr:
            case e.Named(body=body):
                return self.matrix(body, at)
            case e.MatMul(factors):
                return _product([self.matrix(factor, at) for factor in factors])
            case _ if expr.shape == SCALAR:
                return _product([self.scalar(expr, at), sp.Identity(1)])
            case e.Constant(kind, (rows, columns)):
                build = {"ones": sp.OneMatrix, "zeros": sp.ZeroMatrix, "eye": lambda n, _: sp.Identity(n)}[kind]
                return build(self._size(rows), self._size(columns))
            case e.Transpose(operand):
                matrix = self.matrix(operand, at)
                return matrix.T if isinstance(matrix, _SELF_TRANSPOSING) else sp.Transpose(matrix)
            case e.Entry(e.Constant("eye", (size, _)), (e.Number(k), _) | (_, e.Number(k))) if size.fixed:
                return sp.ImmutableMatrix(size.fixed, 1, lambda row, _: int(row == int(k)))
            case e.Entry(base, (e.All(), column)) if is_matrix(base.shape):
                place = self.scalar(column, at)
                return sp.MatrixSlice(self.matrix(base, at), slice(None), (place, place + 1))
            case e.Entry(base, (row, e.All())) if is_matrix(base.shape):
                return self.matrix(e.Entry(base.T, (e.All(), row)), at)
            case e.Neg(operand):
                return _product([sp.S.NegativeOne, self.matrix(operand, at)])
            case e.Add(terms):
                spread = [self._spread(term, expr.shape, at) for term in terms]
                return sp.MatAdd(*sorted(spread, key=sp.default_sort_key))  # SymPy's order, so that `==` works
            case e.Mul(factors):
                return self._hadamard(factors, expr.shape, at)
            case e.Div(top, bottom) if top.shape != SCALAR:
                return self._hadamard([top, 1 / bottom], expr.shape, at)
            case Call() if _has_node(expr):
                return self._node(expr, at)
            case Call(ops.concatenate):
                return self._blocks(ops.blocks(expr) or _as_blocks(expr), at)
            case Call() if bounds := as_slice(expr):
                slices = [(self._size(start), self._size(stop)) for start, stop in bounds]
                return sp.MatrixSlice(self.matrix(expr.argument, at), *slices)
            case Call(op) if not op.is_entrywise and (meaning := as_product(expr) or expr.definition):
                return self.matrix(meaning, at)
        if (source := self._source(expr)) is not expr:
            entry = sp.Dummy("d", real=True)
            return self.matrix(source, at).applyfunc(sp.Lambda(entry, self._formula(expr, {source: entry}, at)))
        return self._by_entries(expr, at)

    def _blocks(self, rows: Sequence[Sequence[Expr]], at: Values) -> Any:
        if all(block.shape == SCALAR for row in rows for block in row):
            return sp.ImmutableMatrix([[self.scalar(block, at) for block in row] for row in rows])
        return sp.BlockMatrix([[self.matrix(block, at) for block in row] for row in rows])

    def _by_entries(self, expr: Expr, at: Values) -> Any:
        places = tuple(self._places(2, at))
        entry = self._entry(expr, _on_axes(places, expr.shape), at)
        return sp.FunctionMatrix(*map(self._size, expr.shape), sp.Lambda(places, entry))

    def _source(self, expr: Expr) -> Expr:
        """The innermost array of which this one is an entrywise function. That may be the array itself."""
        if expr not in self._sources:
            arrays = [child for child in expr.children if child.shape != SCALAR] if is_entrywise(expr) else []
            sources = list(dict.fromkeys(map(self._source, arrays)))
            self._sources[expr] = sources[0] if len(sources) == 1 else expr
        return self._sources[expr]

    def _spread(self, expr: Expr, shape: Shape, at: Values) -> Any:
        """A broadcast operand at its full shape."""
        rows, columns = map(self._size, shape)
        if expr.shape == shape:
            return self.matrix(expr, at)
        if expr.shape == SCALAR:
            return _product([self.scalar(expr, at), sp.OneMatrix(rows, columns)])
        if is_vector(expr.shape):
            return _product([self.matrix(expr, at), sp.OneMatrix(1, columns)])
        return _product([sp.OneMatrix(rows, 1), self.matrix(expr, at)])

    def _hadamard(self, factors: Sequence[Expr], shape: Shape, at: Values) -> Any:
        """An entrywise product. A broadcast column scales the rows, and a broadcast row the columns."""
        scalars = [self.scalar(factor, at) for factor in factors if factor.shape == SCALAR]
        whole = [self.matrix(factor, at) for factor in factors if factor.shape == shape]
        broadcast = [factor for factor in factors if factor.shape not in (shape, SCALAR)]
        left = [sp.DiagMatrix(self.matrix(factor, at)) for factor in broadcast if is_vector(factor.shape)]
        right = [sp.DiagMatrix(self.matrix(factor.T, at)) for factor in broadcast if is_row(factor.shape)]
        whole = whole or [self.matrix(e.ones(shape), at)]
        middle = sp.HadamardProduct(*whole) if len(whole) > 1 else whole[0]
        return _product([*scalars, *left, middle, *right])

    def _node(self, call: Call, at: Values) -> Any:
        assert call.op.gufunc
        inputs = zip(call.arguments, call.op.gufunc.inputs, strict=True)
        return OF_MATRICES[call.op](*(self.matrix(x, at) if axes else self.scalar(x, at) for x, axes in inputs))


def _has_node(call: Call) -> bool:
    """Whether SymPy has a node for the call. Its nodes take no stack of matrices, and no scalar for a matrix."""
    shapes = [argument.shape for argument in call.arguments]
    return call.op in OF_MATRICES and not any(map(is_tensor, shapes)) and shapes[0] != SCALAR


def _as_blocks(join: Call) -> list[tuple[Expr, ...]]:
    return [join.arguments] if join.detail == -1 else [(part,) for part in join.arguments]


def _have_one_range(left: Expr, right: Expr) -> bool:
    ranges = {range_of(position) for position in (left, right) if position.free}
    return len(ranges) <= 1 and None not in ranges


def _product_by_entries(left: Expr, right: Expr) -> Expr:
    def entry(*position: Expr) -> Expr:
        *leading, i, j = position
        return summed(left.shape[-1:], lambda k: entry_at(left, [*leading, i, k]) * entry_at(right, [*leading, k, j]))

    return built((left @ right).shape, entry)


def _in_shape(places: Sequence[Any], shape: Shape) -> list[Any]:
    """From a place for each axis, a place for each size: 0 where the size is 1."""
    supply = iter(places)
    return [sp.S.Zero if size is ONE else next(supply) for size in shape]


def _on_axes(places: Sequence[Any], shape: Shape) -> list[Any]:
    return [place for place, size in zip(places, shape, strict=True) if size is not ONE]


def _indicator(relation: str, left: Any, right: Any) -> Any:
    """1 where the relation holds and 0 elsewhere."""
    if relation in ("==", "!="):
        unequal = _indicator("<", left, right) + _indicator(">", left, right)
        return unequal if relation == "!=" else 1 - unequal
    return sp.Heaviside(left - right if ">" in relation else right - left, int("=" in relation))


def _product(factors: Sequence[Any]) -> Any:
    """One flat MatMul, with its scalars in front."""
    flat = [part for factor in factors for part in (factor.args if isinstance(factor, sp.MatMul) else [factor])]
    scalar = sp.Mul(*(part for part in flat if not part.is_Matrix))
    parts = [*([] if scalar == 1 else [scalar]), *(part for part in flat if part.is_Matrix)]
    return sp.MatMul(*parts) if len(parts) > 1 else parts[0]
