"""Products are gathered into one, and identities, diagonals, one-hot rows and Kronecker products drop out of them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from derive import ops
from derive.program import term_algebra as t
from derive.program.dataflow import Axis, Kind, Node, Term, axes_of, own_axes
from derive.program.passes.shifted_deltas import without_delta
from derive.program.program import Program
from derive.program.strides import Position, merged_axes

_MOST_FACTORS = 40
_MOST_SPLITS = 3  # sums multiplied out in one product, each of which multiplies its length


def use_structure(program: Program) -> Program:
    rules = _Rules(program, is_final=False)
    program = program.rewritten(rules.simplified, rules.named)
    rules = _Rules(program, is_final=True)
    return program.rewritten(lambda term: rules.simplified(term) if _sums_a_delta(term) else None, rules.named)


def _sums_a_delta(term: Term) -> bool:
    factors, bound = term.open()
    deltas = (factor for factor in factors if factor.kind is Kind.DELTA)
    return term.kind is Kind.PRODUCT and not set(bound).isdisjoint(axes_of(deltas))


class _Rules:
    def __init__(self, program: Program, is_final: bool) -> None:
        """`is_final` says that each product has been gathered into those that use it, as far as it will be."""
        self._program, self._is_final = program, is_final
        self.named: set[Node] = set()

    def simplified(self, term: Term) -> Term | None:
        operands, bound = term.open()
        if term.kind is Kind.PRODUCT:
            return self._product(operands, list(bound))
        if term.kind is Kind.TAKE:
            return self._taken(operands[0], bound[0], operands[1])
        if term.kind is Kind.MATRIX and (entries := _diagonal(operands[0], *bound)):
            return _of_diagonal(term, entries, bound[0])
        return None

    def _taken(self, term: Term, axis: Axis, places: Term) -> Term:
        """Entries of a sum are sums of entries, which are fewer to add. A view is free, but must not hide a delta."""
        if term.node not in self.named and places.kind is not Kind.POSITIONS:
            is_view = places.kind is Kind.AFFINE and bool(places.axes)
            if is_view and _holds_delta(term):
                combine = t.add if term.kind is Kind.ADD else t.product
                return t.spread(combine(self._taken(part, axis, places) for part in term.operands), places.axes)
            if term.kind is Kind.ADD and not is_view:
                return t.spread(t.add(t.take(part, axis, places) for part in term.operands), places.axes)
        return t.take(term, axis, places)

    def _volume(self, term: Term) -> int:
        return self._program.volume(term.axes)

    def _is_wasteful(self, term: Term) -> bool:
        """Whether the array is far larger than what it is made of."""
        if term.kind in (Kind.DELTA, Kind.ONES):
            return True
        if term.kind is not Kind.PRODUCT or not term.axes:
            return False
        parts = [part for part in term.operands if part.axes]
        if len(parts) == 1 and not term.node.bound:
            return self._is_wasteful(parts[0])
        if any(part.kind in (Kind.DELTA, Kind.ONES) for part in parts):
            return True
        return _is_outer(term, parts) or self._volume(term) > 4 * max(map(self._volume, parts))

    def _product(self, factors: Sequence[Term], over: list[Axis], splits: int = _MOST_SPLITS) -> Term:
        factors, over = self._gathered(factors, over)
        for k, factor in enumerate(factors):
            others = [*factors[:k], *factors[k + 1 :]]
            if factor.kind is Kind.DELTA:
                for own, other in (factor.operands, factor.operands[::-1]):
                    if own == other:
                        return self._product([t.spread(t.number(1), own.axes), *others], over, splits)
                    if t.ranges_over(own, other) and (axis := own.axes[0]) in over and axis not in other.axes:
                        taken = [t.spread(t.number(1), other.axes), *(self._taken(x, axis, other) for x in others)]
                        return self._product(taken, [a for a in over if a is not axis], splits)
                if shifted := without_delta(
                    factor, others, over, partial(self._product, splits=splits), self._is_final
                ):
                    return shifted
            if over and (unmerged := self._unmerged(factor, others, over)):
                return unmerged
            if factor.kind is Kind.ADD and splits and self._is_worth_splitting(factor, others, over):
                parts = [[*factors[:k], t.spread(x, factor.axes), *factors[k + 1 :]] for x in factor.operands]
                return t.add(self._product(part, over, splits - 1) for part in parts)
        return t.product(factors, over)

    def _gathered(self, factors: Sequence[Term], over: list[Axis]) -> tuple[list[Term], list[Axis]]:
        """The factors, with the products among them written out, and all the axes to sum over."""
        done: list[Term] = []
        todo, over, is_sum = list(factors)[::-1], list(over), bool(over)
        while todo:
            factor = todo.pop()
            base, times = t.base_and_exponent(factor)
            if len(done) + len(todo) > _MOST_FACTORS:
                done.append(factor)
            elif factor.kind is Kind.PRODUCT and self._is_better_open(factor, is_sum):
                parts, bound = factor.open()
                if bound and not (is_sum and factor.axes):
                    # A sum stays whole, but its scale joins the others.
                    scale = [part for part in parts if not part.axes]
                    done += [*scale, t.product([part for part in parts if part.axes], bound)]
                else:
                    todo += parts[::-1]
                    over += bound
            elif times == 2 and set(factor.axes) & set(over) and factor.node not in self.named:
                done += [base, base]
            elif times == -1 and len(parts := t.factors_of(base)) > 1 and not base.axes and base.node not in self.named:
                done += [t.power(part, -1) for part in parts]
            else:
                done.append(factor)
        return done, over

    def _is_better_open(self, product: Term, is_in_sum: bool) -> bool:
        """A product that has a name is kept for its other users, unless little of it is needed here."""
        is_diagonal = len(set(product.axes)) < len(product.axes) and bool(product.node.bound)
        return product.node not in self.named or is_diagonal or (is_in_sum and self._is_wasteful(product))

    def _is_worth_splitting(self, total: Term, others: list[Term], over: list[Axis]) -> bool:
        """Whether a sum such as `eye - u @ v.T` would be the one large array in its product."""
        parts = total.operands
        if len(set(total.axes)) < len(total.axes):
            return total.node not in self.named  # only its diagonal is needed
        if set(total.axes) <= set(over) and not axes_of(others) and total.node not in self.named and _are_dots(parts):
            return True
        if len(total.axes) < 2 or not set(total.axes) & set(over) or sum(map(_is_exact, parts)) > 1:
            return False
        if all(map(self._is_wasteful, parts)):
            return not any(set(total.axes) <= set(other.axes) for other in others)
        if any(self._volume(other) >= self._volume(total) for other in others):
            return False
        if all(self._is_wasteful(part) or len(part.axes) < len(total.axes) for part in parts):
            return any(map(self._is_wasteful, parts))
        return total.node not in self.named and any(map(_has_identity, parts))

    def _unmerged(self, merged: Term, others: list[Term], over: list[Axis]) -> Term | None:
        """The product with a merged axis taken apart, so that `kron(A, B) @ x` never forms the Kronecker product."""
        if not (found := merged_axes(merged)):
            return None
        inner, pair = found
        whole, core = merged.axes[-1], inner
        while found := merged_axes(core):
            core = found[0]
        if not self._is_wasteful(core) or whole in merged.axes[:-1] or any(x.axes.count(whole) > 1 for x in others):
            return None
        factors = [inner, *(t.take(other, whole, Position.flat(pair).term()) for other in others)]
        if whole in over:
            return self._product(factors, [*(axis for axis in over if axis is not whole), *pair])
        return t.merge(self._product(factors, over), pair, whole)


def _is_outer(product: Term, factors: list[Term]) -> bool:
    """Whether no chain of factors joins the first axis to the last."""
    joined = {product.axes[0]}
    for _ in factors:
        joined.update(*(factor.axes for factor in factors if joined & set(factor.axes)))
    return product.axes[-1] not in joined


def _are_dots(parts: list[Term]) -> bool:
    """Whether each part sums as one dot product. A difference is left whole, so that it cancels entry by entry."""
    scales, rests = zip(*map(t.scale_and_rest, parts), strict=True)
    counts = {sum(t.base_and_exponent(x)[1] for x in t.factors_of(rest) if x.axes) for rest in rests}
    return counts == {2} and len({scale > 0 for scale in scales}) == 1


def _is_exact(part: Term) -> bool:
    """Whether this only repeats an array. The difference of two such parts is exact, and must be taken first."""
    arrays = [x for x in t.factors_of(part) if x.kind is not Kind.ONES and not t.is_constant(x.node)]
    return len(arrays) == 1 and arrays[0].kind is not Kind.DELTA and not arrays[0].node.bound


def _has_identity(term: Term) -> bool:
    return any(map(t.is_identity, t.factors_of(term)))


def _holds_delta(term: Term, depth: int = 3) -> bool:
    """Whether the term is a sum or an entrywise product, in which a delta stands."""
    if term.kind not in (Kind.ADD, Kind.PRODUCT) or term.node.bound or not depth:
        return False
    return any(part.kind is Kind.DELTA or _holds_delta(part, depth - 1) for part in term.operands)


def _diagonal(matrix: Term, row: Axis, column: Axis) -> Term | None:
    """The diagonal of a matrix that has nothing else."""
    factors = t.factors_of(matrix)
    rest = [factor for factor in factors if factor not in (t.delta(row, column), t.delta(column, row))]
    return t.spread(t.product(rest).renamed({column: row}), [row]) if len(rest) < len(factors) else None


def _of_diagonal(call: Term, entries: Term, axis: Axis) -> Term | None:
    if call.detail == "inv":
        row, column = own_axes(call)
        return t.product([t.power(entries.renamed({axis: row}), -1), t.delta(row, column)])
    if call.detail == "logdet":
        return t.product([t.apply(ops.log, t.apply(ops.abs_, entries))], [axis])
    return None
