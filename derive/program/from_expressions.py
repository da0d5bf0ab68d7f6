"""From the expression tree to a Program, as written: every improvement is left to the passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache

from derive import ops
from derive.core import expr as e
from derive.core.op import Call, Op
from derive.core.shapes import SCALAR, Shape, is_matrix
from derive.core.sizes import ONE, Size
from derive.core.structure import Structure
from derive.core.walk import nodes, rational
from derive.ops.diagonalising import DIAGONALISING
from derive.program import term_algebra as t
from derive.program.dataflow import Axes, Axis, Kind, Term, make
from derive.program.program import Program, Value

Places = Sequence[Axis | None]  # one for each size of a shape; None where that size is 1

_ROWS, _FEATURES, _FEW = 20_000, 100, 10
_ALONG = (ops.logsumexp, ops.softmax, ops.log_softmax)
_OF_MATRIX = (ops.inv, ops.det, ops.logdet, ops.adjugate, ops.tril, ops.triu, *DIAGONALISING)


def lower(
    results: Sequence[e.Expr],
    symbols: Sequence[e.Symbol],
    parameters: Sequence[e.Symbol] = (),
    expands: Callable[[Op], bool] = lambda _: False,
) -> Program:
    """`expands` says which entrywise functions are to be computed from their expansions."""
    lowering = _Lowering(expands)
    every = list(nodes(*results, enter=True))
    for node in every:  # in this order, so that a long chain of definitions never recurses
        lowering.term(node)
    names = {node.name: lowering.value(node) for node in every if isinstance(node, e.Named)}
    values = {result: lowering.value(result) for result in results}
    return Program(values, names, _Guesses(symbols, parameters), frozenset(parameters), frozenset(symbols))


class _Guesses(dict[str, int]):
    """The first size of a data matrix counts many rows, its second some features, and any other size a few things."""

    def __init__(self, symbols: Sequence[e.Symbol], parameters: Sequence[e.Symbol]) -> None:
        matrices = sorted((s for s in symbols if is_matrix(s.shape)), key=lambda symbol: symbol in parameters)
        oblong = [symbol.shape for symbol in matrices if symbol.shape[0] != symbol.shape[1]]
        square = [symbol.shape[0] for symbol in matrices if symbol.shape[0] == symbol.shape[1]]
        self.update({name: _FEATURES for size in square for name in size.names})
        for rows, columns in oblong[:1]:
            self.update(dict.fromkeys(columns.names, _FEW if rows in square else _FEATURES))
            self.update(dict.fromkeys(rows.names, _FEATURES if rows in square else _ROWS))

    def __missing__(self, name: str) -> int:
        return _FEW


@cache
def _slot(place: int | e.Index, size: Size) -> Axis:
    """The axis that always stands for this index, or for this place in a shape."""
    return Axis(size)


def _slots(shape: Shape) -> list[Axis | None]:
    return [None if size == ONE else _slot(k, size) for k, size in enumerate(shape)]


def _fresh(shape: Shape) -> list[Axis | None]:
    return [None if size == ONE else Axis(size) for size in shape]


def _present(places: Places) -> Axes:
    return tuple(axis for axis in places if axis)


class _Lowering:
    """Gives each expression a term along the slots of its shape and of its free indices, or along some of them."""

    def __init__(self, expands: Callable[[Op], bool]) -> None:
        self._expands = expands
        self._known: dict[e.Expr, Term] = {}

    def value(self, expr: e.Expr) -> Value:
        order = _present(_slots(expr.shape))
        return Value(t.spread(self.real(expr), order), order)

    def term(self, expr: e.Expr) -> Term:
        if expr not in self._known:
            term = self._lowered(expr, _slots(expr.shape))
            # A diagonal gets a node, so that a pass can compute it without the rest of its matrix.
            is_diagonal = len(set(term.axes)) < len(term.axes)
            self._known[expr] = make(Kind.PRODUCT, None, [t.real(term)]) if is_diagonal else term
        return self._known[expr]

    def real(self, expr: e.Expr) -> Term:
        return t.real(self.term(expr))

    def at(self, expr: e.Expr, places: Places) -> Term:
        return self._moved(self.real(expr), expr, _present(places))

    @staticmethod
    def _moved(term: Term, expr: e.Expr, axes: Sequence[Axis]) -> Term:
        return term.renamed(dict(zip(_present(_slots(expr.shape)), axes, strict=True)))

    def _lowered(self, expr: e.Expr, slots: Places) -> Term:
        axes = _present(slots)
        match expr:
            case e.Number(value):
                return t.number(value)
            case e.Dimension(size):
                return t.size_of(size)
            case e.Constant(kind):
                return t.delta(*axes) if kind == "eye" and axes else t.number(kind != "zeros")
            case e.Symbol(structure=structure):
                term = make(Kind.INPUT, expr, new=axes)
                if Structure.DIAGONAL in structure and len(axes) == 2:
                    return t.product([term.renamed({axes[1]: axes[0]}), t.delta(*axes)])
                return term
            case e.Named(body=body):
                return self.term(body)
            case e.Index(size=size):
                return t.number(0) if size == ONE else t.positions(_slot(expr, size))
            case e.All():
                return t.number(0)
            case e.Transpose(operand):
                return self._moved(self.term(operand), operand, axes[::-1])
            case e.Aligned(operand):
                return self._moved(self.term(operand), operand, axes)
            case e.MatMul(factors):
                inner = _fresh(tuple(factor.shape[1] for factor in factors[:-1]))
                joints = [slots[0], *inner, slots[1]]
                return t.product([self.at(f, joints[k : k + 2]) for k, f in enumerate(factors)], _present(inner))
            case e.Entry():
                return self._entry(expr, axes)
            case e.Sum(index, body, condition):
                term = self.real(body)
                if condition is not None:
                    term = t.apply(ops.where, self.term(condition), term, t.number(0))
                return t.product([term], [] if index.size == ONE else [_slot(index, index.size)])
            case e.Build(indices, body):
                own = [_slot(index, index.size) for index in indices if index.size != ONE]
                return self.real(body).renamed(dict(zip([*own, *_present(_slots(body.shape))], axes, strict=True)))
            case Call(function) if not function.is_entrywise:
                return self._call(expr, slots)
            case Call(function) if function.expansion and self._expands(function):
                return self.term(function.expansion(expr))
        return self._entrywise(expr)

    def _entrywise(self, expr: e.Expr) -> Term:
        raw = [self.term(child) for child in expr.children]
        operands = [t.real(term) for term in raw]
        match expr:
            case e.Add():
                return t.add(operands)
            case e.Neg():
                return t.scaled(-1, operands[0])
            case e.Mul():
                return t.product(operands)
            case e.Div():
                return t.product([operands[0], t.power(operands[1], -1)])
            case e.Pow(_, exponent):
                return t.power(operands[0], operands[1] if (times := rational(exponent)) is None else times)
            case e.Compare(relation):
                return make(Kind.COMPARE, relation, raw)
            case e.Delta():
                return t.number(1) if raw[0] == raw[1] else make(Kind.DELTA, None, raw)
            case e.Unspecified(name, order):
                return make(Kind.CALLBACK, (name, order), operands)
            case Call(ops.sqrt):
                return t.power(operands[0], Fraction(1, 2))
            case Call(ops.where):
                return t.apply(ops.where, raw[0], *operands[1:])
            case Call(function):
                return t.apply(function, *operands)
        raise TypeError(f"no kernel computes a {type(expr).__name__}")

    def _entry(self, entry: e.Entry, axes: Axes) -> Term:
        own = [Axis(size) for size in entry.base.axes]
        term, kept = self._moved(self.term(entry.base), entry.base, own), iter(axes)
        for axis, index in zip(own, entry.indices, strict=True):
            term = t.take(term, axis, t.positions(next(kept)) if isinstance(index, e.All) else self.term(index))
        return term

    def _call(self, call: Call, slots: Places) -> Term:
        function, argument, axes = call.op, call.argument, _present(slots)
        own = _fresh(argument.shape)
        inner, term = _present(own), self.at(argument, own)
        reduced = _present([own[place] for place in call.along])
        others = [axis for axis in inner if axis not in reduced]
        if function is ops.sum_:
            return t.product([term], reduced).renamed(dict(zip(others, axes, strict=True)))
        if function in _ALONG:
            result = _normalised(function.name, term, reduced)
            return result.renamed(dict(zip(others if function is ops.logsumexp else inner, axes, strict=True)))
        if function in _OF_MATRIX:
            return t.of_matrix(function.name, term, inner, axes) if inner else self.real(_of_scalar(call))
        if function in (ops.diag, ops.diagonal):
            diagonal = term.renamed(dict.fromkeys(inner, axes[0])) if axes else term
            return t.product([diagonal, t.delta(*axes)]) if function is ops.diag and axes else diagonal
        if function is ops.onehot:
            labels = self._moved(self.term(argument), argument, _present(slots[:1]))
            return make(Kind.DELTA, None, [labels, t.positions(slots[1])]) if slots[1] else t.number(1)
        if function is ops.vec:
            return _merged(term, own[::-1], slots[0])
        if function is ops.kron:
            second = _fresh(call.arguments[1].shape)
            term = t.product([term, self.at(call.arguments[1], second)])
            return _merged(_merged(term, [own[0], second[0]], slots[0]), [own[1], second[1]], slots[1])
        assert call.definition, f"{function.name} needs a definition"
        return self.real(call.definition)


def _normalised(name: str, term: Term, axes: Axes) -> Term:
    """One of the softmax family, over any number of axes."""
    if len(axes) == 1:
        return t.along(name, term, axes[0])
    total = term
    for axis in axes:
        total = t.along("logsumexp", total, axis)
    if name == "logsumexp":
        return total
    return t.apply(ops.exp, t.subtract(term, total)) if name == "softmax" else t.subtract(term, total)


def _of_scalar(call: Call) -> e.Expr:
    """A function of a matrix with one entry."""
    x = call.argument
    assert x.shape == SCALAR
    return {ops.inv: 1 / x, ops.logdet: ops.log(ops.abs_(x)), ops.adjugate: ops.UNIT}.get(call.op, x)


def _merged(term: Term, parts: Places, whole: Axis | None) -> Term:
    pair = _present(parts)
    if whole is None:
        return term
    return t.merge(term, pair, whole) if len(pair) == 2 else term.renamed({pair[0]: whole})
