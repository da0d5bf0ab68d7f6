"""Expressions as SymPy objects in the caller's own symbols, with every definition written out.

SymPy's operators rewrite their operands, and some of its nodes fail once numbers are put in. So results are made with
constructors, of the nodes that evaluate; and each bound variable is a new Dummy, because SymPy's substitutions capture.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.tensor.array import ArrayComprehension

from derive import ops
from derive.core import expr as e
from derive.core.expr import Expr
from derive.core.facts import is_entrywise
from derive.core.op import Call
from derive.core.shapes import SCALAR, Shape, is_matrix, is_row, is_vector
from derive.core.sizes import ONE, Size
from derive.readers.sympy.names import Names
from derive.readers.sympy.vocabulary import TO_SYMPY, Adjugate, Prime, where

Values = Mapping[Expr, Any]  # what stands for each free index

_AS_MATRICES = (ops.inv, ops.det, ops.adjugate, ops.diag, ops.diagonal, ops.kron, ops.vec, ops.tril, ops.trace)
_SELF_TRANSPOSING = (sp.Transpose, sp.Inverse, sp.OneMatrix, sp.Identity, sp.ImmutableMatrix)


class Writer:
    def __init__(self, names: Names) -> None:
        self._names, self._originals = names, names.originals
        self._written: dict[tuple[Any, ...], Any] = {}
        self._sources: dict[Expr, Expr] = {}

    def write(self, expr: Expr, as_matrix: bool = False) -> Any:
        """A scalar (or 1×1 matrix), a matrix expression, or for three or more axes an ArrayComprehension."""
        at: Values = {index: self.index(index) for index in expr.free}
        if len(expr.shape) == 2:
            return self.matrix(expr, at) if expr.axes or as_matrix else self.scalar(expr, at)
        places = self._places(len(expr.shape), at)
        return ArrayComprehension(self._entry(expr, places, at), *self._limits(places, expr.shape))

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
        return sp.Add(
            *(number * sp.Mul(*(self._originals[name] for name in names)) for number, names in size.monomials)
        )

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
            case Call(ops.det | ops.trace as function, (matrix,)) if matrix.shape != SCALAR:
                return (sp.Determinant if function is ops.det else sp.Trace)(self.matrix(matrix, at))
            case Call(function, arguments) if function in _AS_MATRICES:
                operands = [self.scalar(argument, at) for argument in arguments]  # linear algebra on 1×1 matrices
                return prod(operands) ** {ops.inv: -1, ops.adjugate: 0}.get(function, 1)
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
            case Call(ops.sum_, (terms,), axis):
                sizes = terms.axes if axis is None else [terms.shape[k] for k in expr.along]
                over = self._places(len(sizes), at, *places)
                term = self._entry(terms, [*places, *over] if axis == 1 else [*over, *places], at)
                return sp.Sum(term, *self._limits(over, sizes)) if over else term
            case Call(function) if not function.is_entrywise and function not in _AS_MATRICES and expr.definition:
                return self._entry(expr.definition, places, at)
            case e.Delta(left, right):
                return sp.KroneckerDelta(self.scalar(left, at), self.scalar(right, at))
            case e.Named(body=body) if len(expr.shape) > 2:
                return self._entry(body, places, at)
        supply = iter(places)
        full = [sp.S.Zero if size == ONE else next(supply) for size in expr.shape]
        if is_entrywise(expr):
            operands = [
                self._entry(child, [p for p, size in zip(full, child.shape, strict=False) if size != ONE], at)
                if child.shape != SCALAR
                else self.scalar(child, at)
                for child in expr.children
            ]
            return self._apply(expr, operands)
        if isinstance(expr, e.Transpose):
            return self._entry(expr.operand, places[::-1], at)
        return MatrixElement(self.matrix(expr, at), *full) if places else self.scalar(expr, at)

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
        if node.op in TO_SYMPY:
            return TO_SYMPY[node.op](*operands) if operands else TO_SYMPY[node.op]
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
            case Call(function) if not function.is_entrywise:
                return self._linear_algebra(expr, at)
        if (source := self._source(expr)) is not expr:
            entry = sp.Dummy("d", real=True)
            return self.matrix(source, at).applyfunc(sp.Lambda(entry, self._formula(expr, {source: entry}, at)))
        return self._by_entries(expr, at)

    def _by_entries(self, expr: Expr, at: Values) -> Any:
        places = tuple(self._places(2, at))
        entry = self._entry(expr, [p for p, size in zip(places, expr.shape, strict=True) if size != ONE], at)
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
        middle = sp.HadamardProduct(*whole) if len(whole) > 1 else whole[0] if whole else self.matrix(e.ones(shape), at)
        return _product([*scalars, *left, middle, *right])

    def _linear_algebra(self, call: Call, at: Values) -> Any:
        function, operand = call.op, call.argument
        rows, columns = operand.shape
        direct = {ops.inv: sp.Inverse, ops.adjugate: Adjugate, ops.kron: sp.KroneckerProduct}
        if function in direct:
            return direct[function](*(self.matrix(argument, at) for argument in call.arguments))
        if function is ops.matrix_power:
            return sp.MatPow(self.matrix(operand, at), self.scalar(call.arguments[1], at))
        if function is ops.diag and is_matrix(call.shape):
            return sp.DiagMatrix(self.matrix(operand, at))
        i, j, k = e.Index("a row", rows), e.Index("a column", columns), e.Index("an entry", rows * columns)
        if function is ops.triu:
            meaning = ops.tril(operand.T).T
        elif function not in (*_AS_MATRICES, ops.sum_) and call.definition:
            meaning = call.definition
        elif function is ops.sum_:
            meaning = operand @ e.ones((columns, ONE)) if call.axis == 1 else (e.ones((ONE, rows)) @ operand).T
        elif function is ops.diagonal:  # SymPy's DiagonalOf fails on an explicit matrix
            meaning = ops.sum_(operand * e.eye(rows), axis=1)
        elif function is ops.tril:
            meaning = operand * e.Build((i, j), e.Compare(">=", i, j))
        elif is_matrix(operand.shape):  # vec: the sum over j of the j-th unit vector ⊗ the j-th column
            unit = e.Entry(e.eye(columns), (j, e.All()))
            meaning = e.Build((k,), e.Sum(j, e.Entry(ops.kron(unit, operand @ unit), (k,))))
        else:
            meaning = operand if is_vector(operand.shape) else operand.T
        return self.matrix(meaning, at)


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
