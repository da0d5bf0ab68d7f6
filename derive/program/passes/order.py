"""The order of products: each becomes a tree of the cheapest pairs, in which an inverse is a solve."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import combinations, pairwise

from derive.program import term_algebra as t
from derive.program.dataflow import Axes, Axis, Kind, Node, Renewal, Term, axes_of, make, own_axes
from derive.program.passes.share import unordered
from derive.program.program import Program

_MOST_SEARCHED = 6  # factors among which every order is tried
_MEMORY = 8  # writing an entry costs about as much as this many multiplications in a matrix product

Group = tuple[int, ...]  # some of a product's factors


def order_products(program: Program) -> Program:
    """A partial product that several products could use is cheaper for each, by their number."""
    users: Counter[Node] = Counter()
    products = [_Product(node.term, program) for node in program.nodes if node.kind is Kind.PRODUCT]
    for product in products:
        users.update({product.key(group).node for group in product.groups()})
    plans, built = iter([product.plan(users) for product in products]), Renewal()

    def ordered(term: Term) -> Term | None:
        return _Product(term, program).built(next(plans), built) if term.kind is Kind.PRODUCT else None

    return program.rewritten(ordered)


class _Product:
    def __init__(self, term: Term, program: Program) -> None:
        factors, self._bound = term.open()
        self._volume = program.volume
        self._factors = [factor for factor in factors if set(factor.axes) & set(self._bound)]
        self._all = tuple(range(len(self._factors)))
        # What no sum touches is multiplied in last.
        self._last = [factor for factor in factors if factor.axes and factor not in self._factors]
        self._scalars = [factor for factor in factors if not factor.axes]

    def groups(self) -> Iterator[Group]:
        if len(self._all) <= _MOST_SEARCHED:
            for count in range(2, len(self._all) + 1):
                yield from combinations(self._all, count)

    def _summed(self, group: Group) -> Axes:
        """The bound axes that no factor outside the group has."""
        outside = axes_of(factor for k, factor in enumerate(self._factors) if k not in group)
        return tuple(axis for axis in self._axes(group) if axis in self._bound and axis not in outside)

    def _axes(self, group: Group) -> Axes:
        return axes_of(self._factors[k] for k in group)

    def _kept(self, group: Group) -> Axes:
        summed = self._summed(group)
        return tuple(axis for axis in self._axes(group) if axis not in summed)

    def key(self, group: Group) -> Term:
        summed = self._summed(group)
        return unordered(Kind.PRODUCT, [_turned(self._factors[k], summed) for k in group], summed)

    def _cost(self, left: Group, right: Group) -> float:
        both = tuple(sorted(left + right))
        work, result = self._volume(self._kept(left) + self._kept(right)), self._volume(self._kept(both))
        inverses = sum(len(side) == 1 and self._factors[side[0]].detail == "inv" for side in (left, right))
        is_solve = inverses == 1 and len(set(self._kept(left)) & set(self._kept(right)) & set(self._summed(both))) == 1
        return work * (1 if not inverses else 2 if is_solve else 100) + _MEMORY * result

    def plan(self, users: Counter[Node]) -> dict[Group, tuple[Group, Group]]:
        """The two halves of each group that is worth forming."""
        halves: dict[Group, tuple[Group, Group]] = {}
        units: list[Group] = [(k,) for k in self._all]
        while len(units) > _MOST_SEARCHED:
            left, right = min(pairwise(units), key=lambda pair: self._cost(*pair))
            units[units.index(left) : units.index(right) + 1] = [left + right]
            halves[left + right] = left, right

        @cache
        def cost(parts: tuple[Group, ...]) -> float:
            group = sum(parts, ())
            if len(parts) == 1:
                return 0
            sharers = max(1, users[self.key(group).node])
            if self._gram(group):
                return self._volume(self._axes(group)) / 2 / sharers
            choices = []
            for count in reversed(range(1, len(parts))):
                for others in combinations(parts[1:], count - 1):
                    left = (parts[0], *others)
                    right = tuple(part for part in parts if part not in left)
                    pair = sum(left, ()), sum(right, ())
                    choices.append((cost(left) + cost(right) + self._cost(*pair) / sharers, pair))
            least, halves[group] = min(choices, key=lambda choice: choice[0])
            return least

        if units:
            cost(tuple(units))
        return halves

    def _gram(self, group: Group) -> tuple[Term, Term, list[Term]] | None:
        """The two X and the weights, if the group is X.T @ diag(weights) @ X."""
        summed, factors = self._summed(group), [self._factors[k] for k in group]
        weights = [factor for factor in factors if factor.axes == summed]
        sides = [factor for factor in factors if factor.axes != summed]
        if len(summed) != 1 or len(sides) != 2 or len(self._kept(group)) != 2:
            return None
        left, right = sides
        alike = left.node is right.node and len(set(left.axes)) == 2 and left.detail != "inv"
        if alike and any(a is b is summed[0] for a, b in zip(left.axes, right.axes, strict=True)):
            return left, right, weights
        return None

    def built(self, halves: dict[Group, tuple[Group, Group]], known: Renewal) -> Term:
        def formed(group: Group) -> Term:
            key, summed = self.key(group), self._summed(group)
            if len(group) == 1:
                return t.product([self._factors[group[0]]], summed)
            if key.node not in known:
                if gram := self._gram(group):
                    left, right, weights = gram
                    new = make(Kind.GRAM, None, [left, right, *([t.product(weights)] if weights else [])], summed)
                else:
                    left, right = map(formed, halves[group])
                    new = _pair(left, right, [axis for axis in summed if axis in axes_of([left, right])])
                known.record(key, new)
            return known(key)

        arrays = [*([formed(self._all)] if self._all else []), *self._last]
        if len(arrays) > 1 and not self._bound and (key := unordered(Kind.PRODUCT, arrays)):
            if key.node not in known:
                known.record(key, t.product(arrays))
            arrays = [known(key)]
        return t.product([*self._scalars, *arrays])


def _turned(factor: Term, summed: Axes) -> Term:
    """A symmetric matrix with its summed axis second, so that `x @ S` and `S @ x` are one product."""
    matrix = factor.node.children[0] if factor.detail == "inv" else factor.node
    symmetric = matrix.kind is Kind.INPUT and matrix.detail.structure.is_symmetric
    if symmetric and len(factor.axes) == 2 and factor.axes[0] in summed and factor.axes[1] not in summed:
        return Term(factor.node, factor.axes[::-1])
    return factor


def _pair(left: Term, right: Term, over: list[Axis]) -> Term:
    for inverse, other in (left, right), (right, left):
        if inverse.detail == "inv" and len(set(inverse.axes)) == len(inverse.axes) and len(over) == 1:
            row, column = own_axes(inverse)
            kept = row if over[0] is column else column
            if over[0] in (row, column) and kept not in other.axes:
                (matrix,), (first, second) = inverse.open()
                # Entry (row, column) of the inverse pairs `column` with the rows of the matrix.
                joined, solved = (first, second) if kept is row else (second, first)
                return make(Kind.SOLVE, None, [matrix, other.renamed({over[0]: joined})], (joined, solved), (kept,))
    return t.power(left, 2) if left == right and not over else t.product([left, right], over)
