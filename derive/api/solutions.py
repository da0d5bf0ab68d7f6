"""Closed-form solutions as plain data."""

from __future__ import annotations

from typing import Any

from derive.calculus.derivation import Derivation, Stationary
from derive.core.expr import Named, Symbol
from derive.core.shapes import is_matrix
from derive.core.spelling import spell_definitions
from derive.core.walk import nodes


def solutions(derivation: Derivation) -> list[dict[str, Any]]:
    """Those in the data alone, of an objective that is not known to lack an optimum."""
    optimum, problem = derivation.optimum, derivation.problem
    if not optimum or not problem.objective or optimum.unbounded:
        return []
    points = {unknown: point for point in optimum.points if point.is_complete for unknown, _ in point.values}
    solved = filter(points.__contains__, problem.objective.parameters)
    return [_solution(parameter, points[parameter], problem.names) for parameter in solved]


def _solution(parameter: Symbol, point: Stationary, given: frozenset[str]) -> dict[str, Any]:
    needed = nodes(dict(point.values)[parameter], enter=lambda named: named.name not in given)
    source = spell_definitions(node for node in needed if isinstance(node, Named) and node.name not in given)
    rows, columns = parameter.shape[-2:]
    if point.spectrum and is_matrix(parameter.shape) and (rows - columns).names:  # as orthonormal columns need
        source.insert(0, f"assume {rows} >= {columns}")
    return {
        "name": parameter.name,
        "source": source,
        "conditions": [str(condition) for condition in (*point.conditions, *point.provisos)],
        "kind": "optimum" if point.is_optimum else "stationary",
    }
