"""The parts of a formula that are smooth across one seam, and for each a formula whose derivatives are right there."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice

from derive import ops
from derive.core.expr import Compare, Expr, Named
from derive.core.op import Call
from derive.core.walk import nodes
from derive.indices.forms import spread
from derive.ops.undefined import UNDEFINED
from derive.seams.formula import Formula, parts, with_parts
from derive.seams.kinks import is_norm, is_squared_norm, pieces, radicand
from derive.seams.locate import Seam
from derive.seams.probe import Points, Probe
from derive.seams.sides import from_below
from derive.seams.taylor import NoSeries, taylor

_NEAR = 120  # nodes after a seam that are looked at, so that the work stays linear in a network's depth


@dataclass
class Repairs:
    """What stands for some nodes, and the lowest derivative that needs it. `unknown` is the lowest that stays wrong."""

    formulas: dict[Expr, Expr] = field(default_factory=dict)
    orders: list[int] = field(default_factory=list)
    unknown: list[int] = field(default_factory=list)


class Crossing:
    """The formula around one seam."""

    def __init__(self, seam: Seam, formula: Formula, points: Points) -> None:
        self._seam, self._formula, self._points = seam, formula, points
        self._near = list(islice(formula.downstream(seam.pivot), _NEAR))
        self._moving = set(self._near)
        self._order = max(2, formula.order[seam.pivot])
        self._probe = Probe(seam, self._near, points, self._order)
        self._tied = [node for node in self._near[1:] if self._is_tied(node)]

    def _is_tied(self, node: Expr) -> bool:
        """Whether the node is a kink or a root that is at its own seam here."""
        kink = pieces(node, self._formula.varies)
        switch = kink.switch if kink else radicand(node)
        return switch is not None and self._probe.ties(switch)

    def repairs(self) -> Repairs:
        """Outer parts come first, since their repair serves all that is inside."""
        found, smoothness = Repairs(), self._smoothness()
        covered: set[Expr] = set()
        for node in reversed(smoothness):
            users = self._formula.users[node]
            if users and all(user in covered or self._passes_over(user, node) for user in users):
                covered.add(node)
                continue
            roughest = min((smoothness[part] for part in parts(node) if part in smoothness), default=0)
            if smoothness[node] > max(roughest, 0):
                self._repair(node, min(smoothness[node], self._formula.order[node]), smoothness[node], found)
                covered.add(node)
        return found

    def _passes_over(self, user: Expr, node: Expr) -> bool:
        """Whether the user is a special case that leaves the node out at the seam, as an earlier repair does."""
        match user:
            case Call(ops.where, (Compare("==") as test, special, usual)):
                return node is usual and node is not special and test in self._tied
        return False

    def _smoothness(self) -> dict[Expr, int]:
        """That of each tied node, and of each node that has a rough operand."""
        found: dict[Expr, int] = {}
        for node in self._near:
            has_rough_part = any(found.get(part, self._order) < self._order for part in parts(node))
            if node in self._tied or (has_rough_part and not is_squared_norm(node)):
                found[node] = self._probe.smoothness(node)
        return found

    def _repair(self, region: Expr, wanted: int, smoothness: int, found: Repairs) -> None:
        right = self._right_to(region, smoothness)
        is_short_on_ray = self._seam.path == "ray" and wanted < self._formula.order[region]
        if right >= wanted or is_short_on_ray:
            return
        ways = [self._from_one_side, self._by_taylor]
        if wanted < self._formula.order[region]:
            ways.reverse()  # a higher derivative has a kink, at which the polynomial takes no side
        for way in ways:
            if formula := way(region, wanted):
                found.formulas[region] = formula
                found.orders.append(right + 1)
                return
        # A bare root gives NaN by itself, where a kink gives a number.
        followed = self._probe.agreement(region, self._followed(region, root=ops.ZERO))
        has_kink = any(node in self._tied and not radicand(node) for node in self._inside(region))
        if has_kink and followed < wanted and self._probe.is_defined(region):
            found.unknown.append(max(followed + 1, 1))

    def _right_to(self, region: Expr, smoothness: int) -> int:
        """How many derivatives the usual rules get right. They take the gradient of a norm at 0 to be 0."""
        right = self._probe.agreement(region, self._followed(region))
        roots = [node for node in self._inside(region) if node in self._tied and radicand(node)]
        if right < 1 < smoothness and roots and all(map(is_norm, roots)):
            return min(1, self._probe.agreement(region, self._followed(region, root=ops.ZERO)))
        return right

    def _inside(self, expr: Expr) -> list[Expr]:
        return list(nodes(expr, enter=lambda name: name in self._moving and name is not self._seam.pivot))

    def _followed(self, expr: Expr, root: Expr = UNDEFINED) -> Expr:
        """What the usual rules differentiate at the seam: each kink is the piece that its tie goes to."""
        new: dict[Expr, Expr] = {}
        moved = {self._seam.pivot}
        for node in self._inside(expr):
            if node in moved or moved.isdisjoint(parts(node)):
                continue
            moved.add(node)
            kink = pieces(node, self._formula.varies)
            if self._is_tied(node):
                new[node] = spread(new.get(kink.at, kink.at) if kink else root, node.shape)
            elif not is_squared_norm(node):
                new[node] = with_parts(node, new)
        return new.get(expr, expr)

    def _from_one_side(self, region: Expr, order: int) -> Expr | None:
        if self._seam.radial:
            return None
        new: dict[Expr, Expr] = {}
        for node in self._inside(region):
            if node not in self._tied and new.keys().isdisjoint(parts(node)):
                continue
            if node in self._formula.sealed:
                return None
            renewed = new[node.body] if isinstance(node, Named) else with_parts(node, new)
            if node in self._tied:
                kink = pieces(renewed, self._formula.varies)
                if kink is None or kink.is_special_case:
                    return None
                renewed = from_below(renewed, kink, self._seam.pivot, self._moving)
            new[node] = renewed
        return new[region] if self._probe.agreement(region, self._followed(new[region])) >= order else None

    def _by_taylor(self, region: Expr, order: int) -> Expr | None:
        try:
            polynomial, offset = taylor(region, self._seam, order, self._formula, self._points.vanishes)
        except NoSeries:
            return None
        if self._probe.agreement(region, self._followed(polynomial)) < order:
            return None
        return ops.where(Compare("==", offset, ops.ZERO), polynomial, region)
