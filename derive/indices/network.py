"""One term back to matrices: its bound indices are eliminated one at a time, each by a product or a sum.

What has no matrix form is left by components, so this always succeeds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from fractions import Fraction
from functools import partial

from derive import ops
from derive.core.expr import Add, All, Build, Dimension, Div, Entry, Expr, Index, MatMul, Neg, Number, eye, ones, wrap
from derive.core.op import Call, Op
from derive.core.shapes import SCALAR, is_square, is_tensor
from derive.core.sizes import ONE
from derive.indices import batched, kronecker, views
from derive.indices.axes import Components, Layout, entrywise_product, in_order, placed, widest_first
from derive.indices.entries import entry, summed
from derive.indices.forms import chain, neat_total, negated, operations, product, quotient, raised, transposed
from derive.indices.hazards import Hazards
from derive.indices.letters import Letters
from derive.indices.placements import is_placement
from derive.indices.terms import Factor, indices_of, is_delta, is_guard, lower_triangle, slots


def lift_term(
    coefficient: Fraction,
    factors: Sequence[Factor],
    layout: Layout,
    letters: Letters,
    hazards: Hazards,
    first: bool = True,
) -> Expr:
    """The term, summed over every index that is not in the layout, in a shape that broadcasts to the layout's.

    For a layout of `Components`, it is a scalar that has them as free indices. A `first` term avoids a leading minus
    sign if it can.
    """
    ways = []
    for strategy in _strategies(factors, letters):
        network = _Network(coefficient, list(factors), layout, letters, strategy)
        if first:
            network.absorb_sign()
        ways.append(network.lifted(hazards))
        if network.has_only_products and not any(is_placement(factor.atom) for factor in factors):
            break
    return min(ways, key=operations) if len(ways) > 1 else ways[0]


class _Strategy(Enum):
    ONE_BY_ONE = auto()  # views first, and then each index in turn
    VIEWS_LAST = auto()  # (X @ W).reshape(...), where the first would reshape W
    ALL_AT_ONCE = auto()  # one einsum for each connected group of factors


def _strategies(factors: Sequence[Factor], letters: Letters) -> list[_Strategy]:
    strategies = [_Strategy.ONE_BY_ONE]
    if any(is_placement(factor.atom) for factor in factors):
        strategies.append(_Strategy.VIEWS_LAST)
    if letters.has_tensors and sum(len(factor.indices) > 1 for factor in factors) > 2:
        strategies.append(_Strategy.ALL_AT_ONCE)
    return strategies


class _Network:
    def __init__(
        self, coefficient: Fraction, factors: list[Factor], layout: Layout, letters: Letters, strategy: _Strategy
    ) -> None:
        self.coefficient, self.factors, self.layout, self.letters = coefficient, factors, layout, letters
        self.strategy = strategy
        self.has_only_products = True
        self.is_batched = letters.has_tensors and not isinstance(layout, Components)

    def lifted(self, hazards: Hazards) -> Expr:
        self.factors = [self._distinct(factor) for factor in self.factors]
        for guard in sorted(hazards.guards(self.factors), key=lambda guard: len(guard.indices)):
            self._select(guard, hazards)
        self._remove_placements()
        while inner := self._inner():
            self._eliminate(min(inner, key=self._difficulty))
        scalars, arrays = self._take(lambda factor: not factor.indices), self.factors
        if isinstance(self.layout, Components):
            return self._scaled(scalars, self._entries(arrays, {}))
        if len(self.layout) > 2:
            return self._scaled(scalars, entrywise_product(arrays, self.layout))
        return self._scaled(scalars, self._block([self._flat(factor) for factor in arrays], *self.layout))

    def _inner(self) -> list[Index]:
        return [index for index in indices_of(self.factors) if index not in self.layout]

    def _distinct(self, factor: Factor) -> Factor:
        """A factor in which an index stands twice, as a diagonal."""
        if len(factor.indices) <= 2 or not self.is_batched or is_placement(factor.atom):
            return _diagonal(factor)
        indices = indices_of([factor])
        if len(indices) == len(factor.indices):
            return factor
        if factor.indices == (*indices, indices[-1]) and ONE not in factor.atom.shape[-2:]:
            return Factor(ops.diagonal(factor.atom), tuple(indices), factor.power)
        return batched.as_einsum([factor._replace(power=1)], indices)._replace(power=factor.power)

    def _remove_placements(self) -> None:
        """Each becomes a view as soon as it can. Until then, the indices that no placement has are eliminated."""
        while placements := [factor for factor in self.factors if is_placement(factor.atom)]:
            unplaced = [index for index in self._inner() if index not in indices_of(placements)]
            waits = self.strategy is _Strategy.VIEWS_LAST and unplaced
            if folded := None if waits else self._with_view():
                self.factors = [self._distinct(factor) for factor in folded]
            elif unplaced:
                self._eliminate(min(unplaced, key=self._difficulty))
            else:
                self.factors = [self._distinct(views.as_array(factor, self.letters)) for factor in self.factors]

    def _with_view(self) -> list[Factor] | None:
        if not self.letters.has_tensors:
            folded = kronecker.fold(self.factors, self.layout, self._block)
            if folded != self.factors:
                return folded
            if self.strategy is _Strategy.ONE_BY_ONE and self._could_be_kronecker_later():
                return None
        return views.fold(self.factors, self.layout, self.letters)

    def _could_be_kronecker_later(self) -> bool:
        placements = [factor for factor in self.factors if is_placement(factor.atom)]
        is_split = any(len(factor.indices) > 2 for factor in placements)
        return is_split and any(index not in indices_of(placements) for index in self._inner())

    def _flat(self, factor: Factor) -> Factor:
        """A factor that has many indices but few different ones, as an array over those."""
        if len(factor.indices) <= 2:
            return factor
        names = self._lettered(indices_of([factor]))
        return Factor(Build(tuple(names.values()), self._entries([factor], names)), tuple(names))

    def _take(self, wanted: Callable[[Factor], bool]) -> list[Factor]:
        taken = [factor for factor in self.factors if wanted(factor)]
        self.factors = [factor for factor in self.factors if not wanted(factor)]
        return taken

    def _difficulty(self, index: Index) -> tuple[int, int]:
        """Of an array with three indices, the one that nothing else uses goes first, so that a distance stays whole."""
        touching = [factor for factor in self.factors if index in factor.indices]
        return len(self._neighbours(index)), len(touching) * any(len(factor.indices) > 2 for factor in touching)

    def _neighbours(self, index: Index) -> list[Index]:
        return [other for other in indices_of(f for f in self.factors if index in f.indices) if other is not index]

    def absorb_sign(self) -> None:
        """Turns -(a - b) into b - a."""
        for k, factor in enumerate(self.factors):
            terms = factor.atom.terms if isinstance(factor.atom, Add) and not is_guard(factor.atom) else ()
            turnable = any(isinstance(term, Neg) for term in terms) and not isinstance(terms[0], Number)
            if self.coefficient < 0 and factor.power == 1 and turnable:
                self.coefficient = -self.coefficient
                self.factors[k] = factor._replace(atom=neat_total(map(negated, terms)))

    # Guards

    def _select(self, guard: Factor, hazards: Hazards) -> None:
        """Puts the factors that the guard has to switch off inside `where`, those with the same indices together."""
        own = set(guard.indices)
        for index in indices_of(factor for factor in self.factors if hazards.needs(guard, factor)):
            if self._is_summed_within(index, own):  # where(m, X @ w, 0) needs no copy of X
                self._eliminate(index)
        groups: dict[frozenset[Index], list[Factor]] = {}
        for factor in self.factors:
            is_nested = own <= set(factor.indices) or set(factor.indices) <= own
            if is_nested and hazards.needs(guard, factor):
                groups.setdefault(frozenset(own.union(factor.indices)), []).append(factor)
        for group in groups.values():
            self._take([guard, *group].__contains__)
            self.factors.append(self._where(guard, group))

    def _is_summed_within(self, index: Index, indices: set[Index]) -> bool:
        """Whether the index is summed, no guard has it, and its sum leaves an array over some of these indices."""
        if index in self.layout or index in indices or index not in indices_of(self.factors):
            return False
        is_guarded = any((is_guard(f.atom) or is_placement(f.atom)) and index in f.indices for f in self.factors)
        return not is_guarded and set(self._neighbours(index)) <= indices

    def _where(self, guard: Factor, factors: list[Factor]) -> Factor:
        indices = indices_of([*factors, guard])
        if len(indices) > 2 and self.is_batched:
            order = in_order(indices, *widest_first([*factors, guard]))
            selected = ops.where(entrywise_product([guard], order), entrywise_product(factors, order), 0)
            return Factor(selected, tuple(order))
        if len(indices) > 2:
            names = self._lettered(indices)
            selected = ops.where(self._entries([guard], names), self._entries(factors, names), 0)
            return Factor(Build(tuple(names.values()), selected), tuple(indices))
        layout = (*indices, None, None)[:2]
        return Factor(ops.where(_hadamard([guard], layout), _hadamard(factors, layout), 0), tuple(indices))

    # Eliminating an index

    def _eliminate(self, index: Index) -> None:
        ends = self._neighbours(index)
        group = self._take(lambda factor: index in factor.indices)
        if rows := views.picked_by_labels(group, index):
            self.factors.append(rows)
            return
        if self.is_batched and (len(ends) > 2 or any(len(factor.indices) > 2 for factor in group)):
            contracted = self._contracted(group)
            self.factors.append(contracted)
            return
        vectors = [factor for factor in group if len(factor.indices) == 1]
        sides = [[factor for factor in group if end in factor.indices] for end in ends]
        if len(ends) > 2 or any(len(factor.indices) > 2 for factor in group):
            names = self._lettered([*ends, index])
            body = summed([names[index]], self._entries(group, names))
            result = Build(tuple(names[end] for end in ends), body) if ends else body
        elif not ends:
            result = self._total(vectors, index)
        elif len(ends) == 2:
            middle = [ops.diag(_hadamard(vectors, (index, None)))] if vectors else []
            result = chain(_hadamard(sides[0], (ends[0], index)), *middle, _hadamard(sides[1], (index, ends[1])))
            if operations(transposed(result)) < operations(result):
                result, ends = transposed(result), ends[::-1]
        elif vectors:
            result = _apply(_hadamard(sides[0], (ends[0], index)), _hadamard(vectors, (index, None)))
        elif ends[0] not in self.layout and ends[0] not in indices_of(self.factors):
            result, ends = self._grand_total(group, ends[0], index), []
        else:
            reduce = self._reduction(index)
            ways = (
                reduce(_hadamard(group, (ends[0], index)), axis=1),
                reduce(_hadamard(group, (index, ends[0])), axis=0),
            )
            result = min(ways, key=operations)
        self.factors.append(Factor(result, tuple(ends)))

    def _contracted(self, group: list[Factor]) -> Factor:
        """The group of factors with many axes, summed over the indices that nothing else has."""
        if self.strategy is _Strategy.ALL_AT_ONCE:
            while more := self._take(partial(self._shares_a_sum, group)):
                group += more
        needed = (*self.layout, *indices_of(self.factors))
        summed = [index for index in indices_of(group) if index not in needed]
        ends = [index for index in indices_of(group) if index in needed]
        wanted = in_order(ends, self.layout, *widest_first(group))
        result = batched.contracted(group, summed, wanted, is_mean=bool(self._divisors(summed)))
        self.has_only_products &= isinstance(result.atom, MatMul)
        if batched.is_plain_sum(total := result.atom):
            return result._replace(atom=self._reduction(*summed)(total.argument, axis=total.axis))
        return result

    def _shares_a_sum(self, group: list[Factor], factor: Factor) -> bool:
        return any(index in factor.indices and index not in self.layout for index in indices_of(group))

    def _divisors(self, indices: Sequence[Index]) -> list[Factor]:
        """The factors that divide the term by these indices' sizes, if it has them all."""
        divisors = [Factor(Dimension(index.size), (), -1) for index in indices]
        return divisors if len(set(divisors)) == len(divisors) and set(divisors) <= set(self.factors) else []

    def _reduction(self, *indices: Index) -> Op:
        """`mean` if the term is divided by these sizes, and else `sum`."""
        if divisors := self._divisors(indices):
            self._take(divisors.__contains__)
            return ops.mean
        return ops.sum_

    def _total(self, vectors: list[Factor], index: Index) -> Expr:
        column = _hadamard(vectors, (index, None))
        match [_column(factor) for factor in vectors], [factor.power for factor in vectors]:
            case [Call(ops.diagonal, (matrix,))], [1]:
                return ops.trace(matrix)
            case [x], [2]:
                return ops.norm(x) ** 2
            case [x, y], [1, 1] if not any(isinstance(v, Call) and v.op.is_entrywise for v in (x, y)):
                return min(_apply(transposed(x), y), _apply(transposed(y), x), key=operations)
        return self._reduction(index)(column)

    def _grand_total(self, group: list[Factor], i: Index, j: Index) -> Expr:
        if len(group) == 1 and group[0].power == 2:
            return ops.norm(_column(group[0])) ** 2
        ways: list[Expr] = []
        if len(group) == 2 and group[0].power == group[1].power == 1:
            for a, b in (group, group[::-1]):
                ways += [
                    ops.trace(chain(_hadamard([a], pair), _hadamard([b], pair[::-1]))) for pair in ((i, j), (j, i))
                ]
        entrywise = min((_hadamard(group, pair) for pair in ((i, j), (j, i))), key=operations)
        best = min([*ways, ops.sum_(entrywise)], key=operations)
        return self._reduction(i, j)(entrywise) if best is ops.sum_(entrywise) else best

    # Putting together what is left

    def _block(self, factors: Sequence[Factor], row: Index | None, column: Index | None) -> Expr:
        left = [factor for factor in factors if factor.indices == (row,)]
        right = [factor for factor in factors if factor.indices == (column,)]
        matrices = [factor for factor in factors if len(factor.indices) == 2]
        if not matrices:
            parts = [_hadamard(side, layout) for side, layout in ((left, (row, None)), (right, (None, column))) if side]
            divides = any(all(factor.power < 0 for factor in side) for side in (left, right) if side)
            return _hadamard(factors, (row, column)) if divides or not parts else chain(*parts)
        assert row and column
        if any(is_delta(factor.atom) for factor in matrices):
            rest = [_diagonal(factor.renamed({column: row})) for factor in factors if not is_delta(factor.atom)]
            return ops.diag(_hadamard(rest, (row, None))) if rest else eye(row.size)
        core = _hadamard(matrices, (row, column))
        ways = [_hadamard(factors, (row, column))]
        if len(matrices) == 1 and (left or is_square(core.shape)) and not isinstance(core, Add):
            scalings = [
                [ops.diag(_hadamard(side, (i, None)))] if side else [] for side, i in ((left, row), (right, column))
            ]
            ways.insert(0, chain(*scalings[0], core, *scalings[1]))
        return min(ways, key=operations)

    def _lettered(self, indices: Sequence[Index]) -> dict[Index, Index]:
        return dict(zip(indices, self.letters.pick_all(index.size for index in indices), strict=True))

    def _entries(self, factors: Sequence[Factor], names: dict[Index, Index]) -> Expr:
        busy = [*names.values(), *filter(None, self.layout)]
        written = []
        for atom, indices, power in (factor.renamed(names) for factor in factors):
            whole = isinstance(atom, MatMul) and isinstance(
                self.layout, Components
            )  # (XᵀX)[i, j] is shorter than its sum
            written.append((Entry(atom, indices) if whole else entry(atom, indices, self.letters, busy), power))
        return quotient(written)

    def _scaled(self, scalars: list[Factor], core: Expr) -> Expr:
        size = abs(self.coefficient)
        powers = []
        for atom, _, power in scalars:
            if isinstance(atom, Number) and size.denominator % atom.value == 0:  # √2 / 2 is 1 / √2
                size, power = size * atom.value, power - 1
            powers.append((atom, power))
        if size.denominator > 1000 and 10**600 % size.denominator == 0:
            scale = quotient([(Number(size), 1), *powers])
        else:
            scale = quotient([(wrap(size.numerator), 1), (wrap(size.denominator), -1), *powers])
        if isinstance(core, Div) and core.numerator is ops.UNIT and not isinstance(scale, Div):
            result: Expr = Div(scale, core.denominator)
        elif isinstance(scale, Div) and core is not ops.UNIT and (scale.numerator is ops.UNIT or isinstance(core, Div)):
            top, bottom = core.children if isinstance(core, Div) else (core, ops.UNIT)
            result = Div(product([scale.numerator, top]), product([scale.denominator, bottom]))
        else:
            result = product([scale, core])
        return negated(result) if self.coefficient < 0 else result


def _diagonal(factor: Factor) -> Factor:
    if len(factor.indices) == 2 and factor.indices[0] is factor.indices[1]:
        return Factor(ops.diagonal(_column(factor)), factor.indices[:1], factor.power)
    return factor


def _column(factor: Factor) -> Expr:
    """The atom as a vector or a matrix."""
    if is_tensor(factor.atom.shape):
        return placed(factor._replace(indices=slots(factor.atom.shape)), slots(factor.atom.shape))
    return transposed(factor.atom) if factor.atom.shape[0] == ONE else factor.atom


def _hadamard(factors: Sequence[Factor], layout: Layout) -> Expr:
    """The entrywise product of factors whose indices are all in the layout, with the fewest transposes."""
    if all(not factor.indices or factor.indices[0] is layout[0] for factor in factors):
        return _product_in(factors, layout)
    return min(_product_in(factors, layout), transposed(_product_in(factors, layout[::-1])), key=operations)


def _product_in(factors: Sequence[Factor], layout: Layout) -> Expr:
    powers: dict[tuple[Expr, bool], Fraction | int] = {}
    triangles = []
    for factor in factors:
        atom = _column(factor)
        turned = bool(factor.indices) and factor.indices[0] is not layout[0]
        if len(factors) > 1 and len(factor.indices) == 2 and atom is lower_triangle(atom.shape):
            triangles.append(ops.triu if turned else ops.tril)
        else:
            power = factor.power
            if turned and len(factor.indices) == 1:  # sqrt(v).T, not sqrt(v.T)
                atom, power = raised(atom, max(power, -power)), 1 if power > 0 else -1
            key = transposed(atom) if turned else atom, power > 0
            powers[key] = powers.get(key, 0) + power
    pairs = [(base, power) for (base, _), power in powers.items()]
    result = quotient(sorted(pairs, key=lambda pair: (is_guard(pair[0]), isinstance(pair[0], Add))))
    for triangle in triangles:
        shape = tuple(index.size if index else ONE for index in layout)
        result = triangle(result if result.shape == shape else product([result, ones(shape)]))
    return result


def _apply(matrix: Expr, vector: Expr) -> Expr:
    """`matrix @ vector`, or the column or entry that a unit vector picks."""
    match vector:
        case Entry(basis, (position, All())) if is_delta(basis) and not position.variables:
            base = transposed(matrix) if matrix.shape[0] == ONE else matrix
            if isinstance(base, Entry) and base.shape[1] == ONE and base.shape != SCALAR:
                return Entry(base.base, tuple(position if isinstance(i, All) else i for i in base.indices))
            if matrix.shape[0] == ONE:
                return Entry(base, (position,))
            return min(Entry(matrix, (All(), position)), Entry(transposed(matrix), (position, All())), key=operations)
    return chain(matrix, vector)
