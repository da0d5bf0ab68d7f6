"""Nests in sweeps. Those of a sweep each have an axis of rows, and take one block of those rows together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from derive.core.sizes import Size
from derive.program.dataflow import Axis, Kind, Node
from derive.program.program import Program
from derive.program.row_pairs import unmarked
from derive.targets.numba.fusion import Nest

_FEWEST_ROWS = 32  # a size that is fixed below this is not worth blocks


@dataclass(frozen=True)
class Group:
    """A sweep along `size`, or with no size nests that run whole. What is `local` exists only for a block."""

    nests: tuple[Nest, ...]
    size: Size | None = None
    local: frozenset[Node] = frozenset()


def row_axes(nests: Sequence[Nest], program: Program) -> dict[Node, Axis]:
    """For each nest that is likely to be long, the axis along which it goes in blocks."""
    arrays = [node for node in program.nodes if node.kind is Kind.INPUT and node.shape]
    data = [node for node in arrays if node.detail in program.symbols - program.parameters]
    widest = max((len(node.shape) for node in arrays), default=0)
    leading = [node.shape[0] for node in sorted(data, key=lambda node: -len(node.shape))]
    leading = leading or [node.shape[0] for node in arrays if len(node.shape) == widest]
    rows: dict[Node, Axis] = {}
    by_node = {nest.node: nest for nest in nests}

    def merit(nest: Nest, axis: Axis) -> tuple[int, ...]:
        size = unmarked(axis.size)
        rank = next((k for k, other in enumerate(leading) if set(other.names) <= set(size.names)), len(leading))
        continued = sum(
            _row_in(read.axes, by_node[read.node], rows) is axis for read in nest.reads if read.node in rows
        )
        return size is not axis.size, -rank, program.volume([Axis(size)]), continued, axis in nest.term.axes

    for nest in nests:
        axes = nest.term.axes if nest.term.kind is Kind.ALONG else nest.axes  # only sums can be taken in parts
        axes = tuple(axis for axis in axes if not 0 < (axis.size.fixed or 0) < _FEWEST_ROWS)
        if axes and nest.term.kind not in (Kind.SCAN, Kind.PART):
            best = max(axes, key=partial(merit, nest))
            if len(nest.axes) > 1 or -merit(nest, best)[1] < len(leading):
                rows[nest.node] = best
    return rows


def _row_in(axes: Sequence[Axis], source: Nest, rows: Mapping[Node, Axis]) -> Axis | None:
    """Of the axes along which an array is read, the one that has its rows."""
    row = rows[source.node]
    return axes[source.term.axes.index(row)] if row in source.term.axes else None


def groups(nests: Sequence[Nest], rows: Mapping[Node, Axis], outputs: Collection[Node]) -> list[Group]:
    """A total is taken as early as it can be, and anything else as late, so that it need not be kept for long."""
    by_node = {nest.node: nest for nest in nests}
    users: dict[Node, list[tuple[Node, bool]]] = defaultdict(list)  # each with whether it must wait for another sweep
    level: dict[Node, int] = dict.fromkeys(by_node, 0)
    for nest in nests:
        for read in nest.reads:
            if read.node in by_node:
                row = rows.get(nest.node)
                waits = read.node in rows and not (
                    row and row.size is rows[read.node].size and _row_in(read.axes, by_node[read.node], rows) is row
                )
                users[read.node].append((nest.node, waits))
                level[nest.node] = max(level[nest.node], level[read.node] + waits)
    for nest in reversed(nests):
        if rows.get(nest.node) in nest.term.axes and users[nest.node]:
            level[nest.node] = min(level[user] - waits for user, waits in users[nest.node])
    members: dict[tuple[int, Size | None], list[Nest]] = defaultdict(list)
    for nest in nests:
        members[level[nest.node], rows[nest.node].size if nest.node in rows else None].append(nest)
    found = []
    for (_, size), own in sorted(members.items(), key=lambda item: (item[0][0], item[0][1] is not None)):
        inside = {nest.node for nest in own}
        blocked = [nest.node for nest in own if rows.get(nest.node) in nest.term.axes and nest.node not in outputs]
        local = [node for node in blocked if all(user in inside for user, _ in users[node])]
        found.append(Group(tuple(own), size, frozenset(local)))
    return found
