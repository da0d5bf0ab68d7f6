"""An expression to a polynomial over its slots and its free indices.

A bracketed sum stays one atom, so that what the author grouped stays grouped. Only a sum that holds a direction of
differentiation, or that has no matrix form, is multiplied out.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache, reduce

from derive.core import functions as fn
from derive.core.domain import is_position
from derive.core.expr import (
    Add,
    All,
    Build,
    Call,
    Compare,
    Constant,
    Delta,
    Div,
    Entry,
    Expr,
    Function,
    Index,
    MatMul,
    Mul,
    Neg,
    Number,
    Pow,
    Sum,
    Symbol,
    Transpose,
    Unspecified,
    eye,
)
from derive.core.facts import is_entrywise, is_positive
from derive.core.shapes import ONE, SCALAR, Shape, Size, is_vector
from derive.core.walk import rational
from derive.indices import polynomial as poly
from derive.indices.forms import operations, transposed
from derive.indices.lift import Lifter
from derive.indices.polynomial import Polynomial, monomial
from derive.indices.relations import opposite, pairing
from derive.indices.terms import (
    Factor,
    is_bound,
    is_guard,
    lower_triangle,
    off_diagonal,
    slot,
    slots,
    spare,
)

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def direction(shape: Shape) -> Symbol:
    """The small change of a variable that a differential is linear in."""
    return Symbol("∂", shape, frozenset({"direction"}))


@lru_cache(maxsize=1 << 14)
def _has_direction(expr: Expr) -> bool:
    return "direction" in expr.properties if isinstance(expr, Symbol) else any(map(_has_direction, expr.children))


def _needs_picking(test: Compare) -> bool:
    """Whether a test of positions would be a product with one-hot rows, as k != y[i] would, and so no guard."""
    indices = [side for side in test.children if isinstance(side, Index)]
    if len(indices) == 2 or (indices and test.relation == "=="):
        return False
    return bool(test.free) and all(index.size != ONE for index in test.free)


class Lowerer:
    def __init__(self, lifter: Lifter, keeps_guards_whole: bool = False) -> None:
        self.lifter, self._keeps_guards_whole = lifter, keeps_guards_whole
        self.names: dict[Expr, Expr] = {}  # atoms that have a name
        self._lowered: dict[Expr, Polynomial] = {}
        self._tidy: dict[Expr, Expr] = {}

    def forget(self) -> None:
        """To be called when a name is added, which earlier results could not use."""
        self._lowered.clear()

    def terms(self, expr: Expr) -> Polynomial:
        """The polynomial, with an outermost sum as its terms."""
        if isinstance(expr, Add):
            if self._keeps_guards_whole and is_guard(expr):
                return self._atom(expr)
            return poly.add(map(self.terms, expr.terms))
        return poly.scaled(self.terms(expr.operand), -1) if isinstance(expr, Neg) else self(expr)

    def at(self, expr: Expr, indices: Sequence[Index]) -> Polynomial:
        return poly.rename(self(expr), slots(expr.shape), indices)

    def __call__(self, expr: Expr) -> Polynomial:
        if expr in self.names:
            return self._atom(expr)
        if expr not in self._lowered:
            self._lowered[expr] = self._lower(expr)
        return self._lowered[expr]

    def _atom(self, atom: Expr, indices: Sequence[Index] | None = None, power: Fraction | int = 1) -> Polynomial:
        return monomial(
            Factor(self.names.get(atom, atom), slots(atom.shape) if indices is None else tuple(indices), power)
        )

    def _lower(self, expr: Expr) -> Polynomial:
        own = slots(expr.shape)
        match expr:
            case Constant(kind) if kind != "eye" or not own:
                return {} if kind == "zeros" else monomial()
            case Neg(operand):
                return poly.scaled(self(operand), -1)
            case Add():
                whole = self.terms(expr)
                return whole if _has_direction(expr) or len(poly.free_indices(whole)) > 2 else self.bracket(whole)
            case Mul(factors):
                return poly.product([self(factor) for factor in factors])
            case Div(top, bottom):
                return poly.multiply(self(top), self.power(self(bottom), Fraction(-1)))
            case Pow(Call(fn.norm, (x,), axis), exponent) if rational(exponent) == 2:
                return self(fn.sum_(x**2, axis=axis))
            case Pow(base, exponent) if (power := rational(exponent)) is not None:
                return self.power(self(base), power)
            case Transpose(operand):
                return self.at(operand, own[::-1])
            case MatMul((*first, last)):
                left = first[0] if len(first) == 1 else MatMul(tuple(first))
                joint = [spare(0, last.shape[0])] * (last.shape[0] != ONE)
                rows, columns = slots((expr.shape[0], ONE)), slots((ONE, expr.shape[1]))
                return poly.multiply(self.at(left, (*rows, *joint)), self.at(last, (*joint, *columns)), joint)
            case Entry(base, indices):
                supply = iter(own)
                return self._indexed(
                    self(base), slots(base.shape), [next(supply) if isinstance(i, All) else i for i in indices]
                )
            case Delta(left, right):
                return self._between("==", left, right)
            case Compare(relation, left, right) if is_position(left) or is_position(right):
                if self._keeps_guards_whole and _needs_picking(expr):
                    return self._atom(Compare("!=", Build(expr.free, expr), fn.ZERO), expr.free)
                return self._between(relation, left, right)
            case Compare(relation, left, right) if not left.variables and right.variables:
                return self(Compare(_MIRRORED[relation], right, left))  # type: ignore[arg-type]
            case Compare(relation, Neg(left), fn.ZERO):
                return self(Compare(_MIRRORED[relation], left, fn.ZERO))  # type: ignore[arg-type]
            case Sum(index, body, condition):
                return poly.multiply(self._test(condition or fn.UNIT), self(body), [index])
            case Build(indices, body):
                return poly.rename(self(body), (*(i for i in indices if i.size != ONE), *slots(body.shape)), own)
            case Call() if (lowered := self._call(expr)) is not None:
                return lowered
        return self._opaque(expr)

    # Powers and brackets

    def bracket(self, whole: Polynomial) -> Polynomial:
        """A sum as one factor."""
        if len(whole) <= 1:
            return whole
        if not (known := self.lifter.recall(whole)):
            free = poly.free_indices(whole)
            atom = self.lifter.over(whole, free)
            if len(free) == 2 and operations(transposed(atom)) < operations(atom):
                atom, free = transposed(atom), free[::-1]
            if not isinstance(atom, Add | Build) and len(again := self(atom)) == 1:  # it had a common factor
                return poly.rename(again, slots(atom.shape), free)
            self.lifter.remember(poly.rename(whole, free, slots(atom.shape)), atom)
            known = Factor(atom, tuple(free)), Fraction(1)
        return monomial(known[0], coefficient=known[1])

    def power(self, base: Polynomial, power: Fraction) -> Polynomial:
        if power == 0 or power == 1:
            return base if power else monomial()
        if not base:
            return {} if power > 0 else self._atom(fn.ZERO ** Fraction(power))
        [(term, coefficient)] = self.bracket(base).items()
        whole = power.denominator == 1
        # A sum takes the power as a whole, and so does what may be negative under a root.
        outer = [f for f in term if not any(map(is_bound, f.indices)) and (whole or is_positive(f.atom))]
        top, bottom = (Number(Fraction(part)) for part in abs(coefficient).as_integer_ratio())
        parts = [f._replace(power=f.power * power) for f in (*outer, Factor(top), Factor(bottom, (), -1))]
        rest = monomial(*(f for f in term if f not in outer), coefficient=-1 if coefficient < 0 and not whole else 1)
        if rest != monomial():
            atom = self.lifter.over(rest, free := poly.free_indices(rest))
            parts.append(Factor(self.names.get(atom, atom), tuple(free), power))
        return monomial(*parts, coefficient=-1 if coefficient < 0 and whole and power % 2 else 1)

    # Indices

    def _indexed(self, body: Polynomial, indices: Sequence[Index], positions: Sequence[Expr]) -> Polynomial:
        """The polynomial at these positions. A number or a label picks its entry by a unit vector."""
        new = [
            p if isinstance(p, Index) else spare(k, i.size)
            for k, (i, p) in enumerate(zip(indices, positions, strict=True))
        ]
        body = poly.rename(body, indices, new)
        for index, position in zip(new, positions, strict=True):
            if index is not position:
                unit = (
                    Entry(fn.onehot(position.base), (*position.indices, All())) if isinstance(position, Entry) else None
                )
                picker = (
                    self.at(unit, [index]) if unit else self._atom(Entry(eye(index.size), (position, All())), [index])
                )
                body = poly.multiply(body, picker, [index])
        return body

    def _between(self, relation: str, left: Expr, right: Expr) -> Polynomial:
        if isinstance(left, Number) and isinstance(right, Number):
            return monomial(coefficient=int(left is right))
        size = next(p.size if isinstance(p, Index) else p.base.classes for p in (left, right) if is_position(p))  # type: ignore[attr-defined]
        if size == ONE:
            return monomial(coefficient=int("=" in relation and relation != "!="))
        i, j = slots((size, size))
        masks = [Factor(eye(size), (i, j))] if relation == "==" else []
        masks += [Factor(off_diagonal(size), (i, j))] * (relation in ("!=", "<", ">"))
        masks += [Factor(lower_triangle((size, size)), (i, j) if ">" in relation else (j, i))] * (relation[0] in "<>")
        return self._indexed(monomial(*masks), (i, j), (left, right))

    def _test(self, condition: Expr) -> Polynomial:
        """1 where the condition holds, as a product of guards."""
        lowered = self(condition)
        if all(
            c == 1 and all(is_guard(f.atom) or f.atom is eye(f.atom.shape[0]) for f in t) for t, c in lowered.items()
        ):
            return lowered if len(lowered) <= 1 else self(Compare("!=", condition, fn.ZERO))
        return lowered if isinstance(condition, Compare) else self(Compare("!=", condition, fn.ZERO))

    # Functions

    def _call(self, call: Call) -> Polynomial | None:
        own = slots(call.shape)
        match call:
            case Call(fn.sum_, (x,), axis):
                inner = slots(x.shape)
                if axis is None:
                    return poly.contract(self(x), inner)
                return poly.rename(poly.contract(self(x), [inner[axis]]), [inner[1 - axis]], own)
            case Call(fn.diag | fn.tril | fn.inv | fn.det, (x,)) if x.shape == SCALAR:
                return self(1 / x if call.function is fn.inv else x)
            case Call(fn.diag, (x,)):
                return (
                    self.at(x, own * 2)
                    if is_vector(call.shape)
                    else poly.multiply(self(x), self._atom(eye(x.shape[0])))
                )
            case Call(fn.tril, (x,)):
                return poly.multiply(self(x), self._atom(lower_triangle(x.shape)))
            case Call(fn.vec, (x,)):
                return self._paired([x], [(x.shape[1], x.shape[0])], [[1, 0]])
            case Call(fn.kron, (a, b)):
                return self._paired([a, b], [(a.shape[0], b.shape[0]), (a.shape[1], b.shape[1])], [[0, 2], [1, 3]])
            case Call(fn.inv, (Transpose(x),)):
                return self(fn.inv(x).T)
            case Call(fn.inv, (Call(fn.inv, (x,)),)):
                return self(x)
            case Call(fn.inv, (Mul((scale, x)),)) if scale.shape == SCALAR:
                return self(fn.inv(x) / scale)
            case Call(fn.where, (test, yes, no)) if _has_direction(call) or fn.ZERO in (yes, no):
                otherwise = self(opposite(test)) if isinstance(test, Compare) else self(Compare("==", test, fn.ZERO))
                return poly.add([poly.multiply(self._test(test), self(yes)), poly.multiply(otherwise, self(no))])
            case Call(fn.sqrt | fn.solve | fn.matrix_power as function) | Call(Function(linear=True) as function) if (
                function.expansion
            ):
                return self(function.expansion(call))
        return None

    def _paired(self, operands: list[Expr], axes: list[tuple[Size, Size]], places: list[list[int]]) -> Polynomial:
        """The product of the operands, with their indices joined in pairs: `places` says where each one goes."""
        parts: list[Index | None] = []
        ties, inner = [], []
        for k, (major, minor) in enumerate(axes):
            whole = slot(k, major * minor)
            if ONE in (major, minor):
                parts += [None if size == ONE else whole for size in (major, minor)]
            else:
                inner += (pair := [spare(2 * k, major), spare(2 * k + 1, minor)])
                parts += pair
                ties.append(Factor(pairing(major, minor), (whole, *pair)))
        factors = [self.at(x, [i for k in place if (i := parts[k])]) for x, place in zip(operands, places, strict=True)]
        return poly.multiply(reduce(poly.multiply, factors), monomial(*ties), inner)

    def _tidied(self, expr: Expr) -> Expr:
        """A function's value with its arguments in normal form, so that equal values are one atom."""
        if not isinstance(expr, Call | Compare | Unspecified | Pow):
            return expr
        if expr not in self._tidy:
            tidy = expr.with_children(
                self.lifter.lift(self.terms(x), x.shape) if x.children else x for x in expr.children
            )
            self._tidy[expr] = self._tidy.setdefault(tidy, tidy)
        return self._tidy[expr]

    def _opaque(self, expr: Expr) -> Polynomial:
        """One atom. If the expression has free indices, the atom is the array of its values."""
        if not expr.free:
            return self._atom(self._tidied(expr))
        free = tuple(index for index in expr.free if index.size != ONE)
        indices = (*free, *slots(expr.shape))
        if is_entrywise(expr) and len(indices) <= 2:
            layout = (*indices, None, None)[:2]
            atom = expr.with_children(self.lifter.broadcastable(self.terms(child), layout) for child in expr.children)
            return self._atom(
                atom, [index for index, size in zip(layout, atom.shape, strict=True) if index and size != ONE]
            )
        if isinstance(expr, Call) and expr.function.takes_axis and len(free) == len(expr.argument.axes) == 1:
            rows = self.lifter.over(self.terms(expr.argument), (*free, *slots(expr.argument.shape)))
            if not any(argument.free for argument in expr.arguments[1:]):
                return self._atom(expr.function(rows, *expr.arguments[1:], axis=1), indices)
        return self._atom(self.lifter.letters.rename(Build(free, expr), {}), indices)
