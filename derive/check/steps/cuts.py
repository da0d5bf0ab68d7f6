"""A step cut loose from its problem: distant definitions become free inputs, so that it claims more and costs less."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from derive.core.expr import Compare, Derivative, Expr, Index, Named, Subs, Symbol
from derive.core.facts import is_definite, is_positive, is_symmetric
from derive.core.sizes import ONE, Size
from derive.core.structure import Structure
from derive.core.walk import inputs, nodes

_LABELS = ("name", "display", "ndim", "of")  # the fields of a symbol, a name or an index that carry no meaning


@dataclass(frozen=True)
class Cut:
    """Two sides and the names set free in them. Sides that are equal for all values of those names are equal."""

    left: Expr
    right: Expr
    assumptions: tuple[Compare, ...]
    freed: tuple[Named, ...]

    @staticmethod
    def at(depth: int, left: Expr, right: Expr, assumptions: Sequence[Compare]) -> Cut:
        """Keeps the definitions fewer than `depth` names away, and those through which a derivative or `subs` acts."""
        distances = dict.fromkeys(inputs(left, right), 0)
        acting = _acting(left, right)
        kept: dict[Named, None] = {}

        def is_needed(name: Named) -> bool:
            return distances[name] < depth or _must_stay(name) or not acting.isdisjoint(name.variables)

        while more := [name for name in distances if isinstance(name, Named) and name not in kept and is_needed(name)]:
            for name in more:
                kept[name] = None
                acting |= _acting(name.body)
                step = 0 if _must_stay(name) else 1
                for used in inputs(name.body):
                    distances.setdefault(used, distances[name] + step)
        freed = tuple(name for name in distances if isinstance(name, Named) and name not in kept)
        usable = [a for a in assumptions if not freed or all(used in distances for used in inputs(a))]
        return Cut(left, right, tuple(usable), freed)

    def _nodes(self) -> list[Expr]:
        freed = set(self.freed)
        return list(nodes(self.left, self.right, *self.assumptions, enter=lambda name: name not in freed))

    def sides(self) -> tuple[Expr, Expr, tuple[Compare, ...]]:
        """The left side, the right side and the assumptions, with a symbol for each freed name."""
        new: dict[Any, Any] = {
            name: Symbol(f"{name.name} ({k})", name.shape, _structure(name)) for k, name in enumerate(self.freed)
        }
        for node in self._nodes():
            if isinstance(node, Named):
                new[node] = new.get(node) or replace(node, body=new[node.body])
            else:
                new[node] = node.with_children(new[child] for child in node.children)
        return new[self.left], new[self.right], tuple(new[bound] for bound in self.assumptions)

    @cached_property
    def form(self) -> tuple[Hashable, tuple[str, ...]]:
        """The cut with its nodes and sizes numbered in place of named, and the names of those sizes.

        The steps for two layers of a network have the same form, so only one of them is checked.
        """
        numbers: dict[Expr, int] = {}
        sizes: dict[str, int] = {}
        rows: list[Hashable] = []
        freed = set(self.freed)

        def encoded(value: Any) -> Hashable:
            if isinstance(value, Expr):
                return numbers[value] if value in numbers else entered(value)
            if isinstance(value, Size):
                return value.substituted(lambda name: str(sizes.setdefault(name, len(sizes))))
            return tuple(map(encoded, value)) if isinstance(value, tuple) else value

        def entered(node: Expr) -> int:
            if node in freed:
                rows.append((encoded(node.shape), _structure(node)))
            else:
                ignored = _LABELS if isinstance(node, Symbol | Named | Index) else ()
                fields = (getattr(node, field) for field in type(node).__match_args__ if field not in ignored)
                rows.append((type(node), *map(encoded, fields)))
            numbers[node] = len(numbers)
            return numbers[node]

        for node in self._nodes():
            encoded(node)
        return (tuple(rows), encoded((self.left, self.right, self.assumptions))), tuple(sizes)


def _acting(*roots: Expr) -> set[Expr]:
    """The variables that are differentiated by, or substituted for."""
    found: set[Expr] = set()
    for node in nodes(*roots):
        if isinstance(node, Subs):
            found.add(node.symbol)
        elif isinstance(node, Derivative):
            found.add(node.variable)
    return found


def _must_stay(name: Named) -> bool:
    """Another name for an input; a constant; or a value with a size such as m*n, which its definition takes apart."""
    has_product = any(len(size.factors) > 1 for size in name.shape)
    return isinstance(name.body, Symbol | Named) or len(name.variables) == 1 or has_product


def _structure(name: Expr) -> Structure:
    """What a symbol that stands for this name may be declared as."""
    words = ["positive"] if is_positive(name) else []
    if ONE not in name.shape[-2:] and is_symmetric(name):
        words.append("spd" if is_definite(name) else "symmetric")
    return Structure.of(words)
