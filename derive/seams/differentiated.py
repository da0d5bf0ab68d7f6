"""The part of a problem that is differentiated, as a graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace as with_fields
from typing import cast

from derive.core.expr import Compare, Derivative, Expr, Named, Subs
from derive.core.problem import Objective, Problem, Statement
from derive.core.walk import nodes


def parts(node: Expr) -> tuple[Expr, ...]:
    return (node.body,) if isinstance(node, Named) else node.children


class Formula:
    """`nodes` are those that are differentiated and hold no derivative themselves, operands first."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        every = list(nodes(*problem.definitions, enter=True))
        derivatives = [node for node in every if isinstance(node, Derivative)]
        parameters = problem.objective.parameters if problem.objective else ()
        self.sealed = frozenset[Expr]([*(derivative.variable for derivative in derivatives), *parameters])
        self.depth: dict[Expr, int] = {}  # how many derivatives deep each node is
        worked_out: set[Expr] = set()
        for node in every:
            self.depth[node] = isinstance(node, Derivative) + max((self.depth[p] for p in parts(node)), default=0)
            if isinstance(node, Derivative | Subs) or not worked_out.isdisjoint(parts(node)):
                worked_out.add(node)
        self.order: dict[Expr, int] = defaultdict(int)  # the highest derivative that is taken of each node
        if problem.objective:
            self.order[problem.objective.loss] = 2
        for node in reversed(every):
            for part in parts(node):
                self.order[part] = max(self.order[part], self.order[node] + isinstance(node, Derivative))
        self.nodes = [node for node in every if self.order[node] and node not in worked_out]
        self.users: dict[Expr, list[Expr]] = defaultdict(list)
        for node in every:
            for part in parts(node):
                self.users[part].append(node)

    def varies(self, expr: Expr) -> bool:
        return not self.sealed.isdisjoint(expr.variables)

    def downstream(self, *sources: Expr) -> Iterator[Expr]:
        """The nodes that are computed from these."""
        reached = set(sources)
        for node in self.nodes:
            if node not in reached and not reached.isdisjoint(parts(node)):
                reached.add(node)
                yield node


def rewritten(problem: Problem, rule: Callable[[Expr, Expr], Expr]) -> tuple[Problem, dict[Expr, Expr]]:
    """The problem with each node of its definitions replaced, and what each became.

    The rule is given the node as it was, and with its operands replaced.
    """
    new: dict[Expr, Expr] = {}
    constraints = problem.objective.constraints if problem.objective else ()
    for node in nodes(*problem.definitions, *constraints, enter=True):
        new[node] = rule(node, with_parts(node, new))

    def renewed(statement: Statement) -> Statement:
        if isinstance(statement, Objective):
            compared = tuple(cast(Compare, with_parts(constraint, new)) for constraint in constraints)
            return with_fields(statement, loss=cast(Named, new[statement.loss]), constraints=compared)
        return cast(Named, new[statement]) if isinstance(statement, Named) else statement

    return with_fields(problem, statements=tuple(map(renewed, problem.statements))), new


def with_parts(node: Expr, new: dict[Expr, Expr]) -> Expr:
    if isinstance(node, Named):
        return with_fields(node, body=new.get(node.body, node.body))
    return node.with_children(new.get(child, child) for child in node.children)
