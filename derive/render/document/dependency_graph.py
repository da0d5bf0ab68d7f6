"""What depends on what: a line for a chain, and a drawn graph otherwise."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise

from derive.core.expr import Expr
from derive.render.block_types import Display, Edge, Graph, Row, Vertex

# A larger graph keeps its ends, and dots stand for the rest.
_FIRST_COLUMNS, _LAST_COLUMNS, _ROWS = 5, 3, 5


def dependencies(edges: Sequence[tuple[Expr, Expr]], show: Callable[[Expr], str]) -> Display | Graph:
    """The picture of these (used, user) pairs."""
    places = _places(_columns(edges), show)
    heights = Counter(column for _, column, _ in dict.fromkeys(places.values()))
    vertices = {
        (latex, column, rank): Vertex(number, latex, column, rank - (heights[column] - 1) / 2)
        for number, (latex, column, rank) in enumerate(dict.fromkeys(places.values()))
    }
    pairs = dict.fromkeys((vertices[places[used]], vertices[places[user]]) for used, user in edges)
    drawn = [(source, target) for source, target in pairs if source != target]
    if set(drawn) == set(pairwise(vertices.values())):
        return Display((Row(r" \longrightarrow ".join(vertex.latex for vertex in vertices.values()), "", ""),))
    return Graph(tuple(vertices.values()), tuple(Edge(*pair) for pair in drawn))


def _columns(edges: Sequence[tuple[Expr, Expr]]) -> list[list[Expr]]:
    """Each name stands one column after the last name that it uses."""
    order = TopologicalSorter[Expr]()
    for used, user in edges:
        order.add(user, used)
    order.prepare()
    columns = []
    while order.is_active():
        columns.append(list(order.get_ready()))
        order.done(*columns[-1])
    return columns


def _places(columns: list[list[Expr]], show: Callable[[Expr], str]) -> dict[Expr, tuple[str, int, int]]:
    """The label, column and rank of the vertex that stands for each name."""
    hidden = range(_FIRST_COLUMNS, len(columns) - _LAST_COLUMNS)
    places = {}
    for column, names in enumerate(columns):
        shown = column if column < hidden.start or len(hidden) < 2 else max(hidden.start, column - len(hidden) + 1)
        for rank, name in enumerate(names):
            if column in hidden and len(hidden) > 1:
                places[name] = r"\cdots", shown, 0
            elif len(names) > _ROWS and rank >= _ROWS - 1:
                places[name] = r"\vdots", shown, _ROWS - 1
            else:
                places[name] = show(name), shown, rank
    return places
