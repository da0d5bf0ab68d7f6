"""Claims over a common set of symbols, and their mechanical mutants."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np

from derive import catalog
from derive.core import expr as e
from derive.core.errors import ShapeError
from derive.core.op import Call
from derive.core.structure import Structure
from derive.core.walk import nodes, rewrite
from derive.readers.language.statements import read_problem
from tests.reference import evaluate, random_point

SYMBOLS = """
A, B: matrix(n, n); X: matrix(m, n); S: spd matrix(n, n); C: lower matrix(n, n); Q: orthogonal matrix(n, n)
x, y: vector(n); u: vector(m); s, t: scalar; Y: simplex matrix(m, n); c: labels(m, n); f, g: function
"""


def stated(text):
    """The problem whose last statement is this claim, with or without its `assert`."""
    return read_problem(SYMBOLS + (text if "assert" in text else f"assert {text}"))


def link(text):
    problem = stated(text)
    return *problem.claims[0].sides, problem.assumptions


def true_links():
    problems = (read_problem(catalog.find(name).read_text(encoding="utf-8")) for name in ("cookbook", "identities"))
    return [pair for problem in problems for claim in problem.claims for pair in pairwise(claim.sides)]


def _variants(node):
    """A sign, a factor, a transpose, swapped operands or indices, another function, or a dropped hypothesis."""
    if isinstance(node, e.Symbol) and node.structure:
        yield lambda: replace(node, structure=Structure.NONE)
    yield from (lambda: -node, lambda: 2 * node, lambda: node.T)
    if isinstance(node, e.Entry):
        if len({*node.base.axes}) == 1:
            yield lambda: e.Entry(node.base, node.indices[::-1])
    elif len(node.children) > 1 and not isinstance(node, e.Derivative | e.Sum | e.Subs):
        yield lambda: node.with_children(node.children[::-1])
    if isinstance(node, e.MatMul):
        yield lambda: e.Mul(node.factors)


def mutants(left, right):
    every = list(nodes(left, right, enter=True))
    fixed = {part for n in every if isinstance(n, e.Entry) for part in n.indices}
    fixed |= {n.arguments[1] for n in every if isinstance(n, Call) and n.op.name == "matrix_power"}
    variables = {part for n in every if isinstance(n, e.Derivative) for part in (n.by, n.variable)}
    for node in (node for node in nodes(left, right) if node not in fixed):
        for variant in _variants(node):
            with suppress(ShapeError):
                new = variant()
                if new.shape != node.shape or new is node:
                    continue

                def rule(old, node=node, new=new):
                    return new if old is node else old

                if isinstance(new, e.Symbol):
                    yield rewrite(left, rule, enter=True), rewrite(right, rule, enter=True)
                elif node not in variables:
                    yield from ((rewrite(left, rule), right), (left, rewrite(right, rule)))


def is_false(left, right):
    """Whether float64 shows the sides far apart, at a point where they are of ordinary size and change smoothly."""
    for seed in range(2):
        sizes, values = random_point(left, right, seed=seed)
        indices = {index.name: Random(seed + k).randrange(2) for k, index in enumerate(left.free + right.free)}
        with suppress(np.linalg.LinAlgError):
            gap, nearby = (
                evaluate(left - right, sizes, {name: value * scale for name, value in values.items()}, indices)
                for scale in (1, 1 + 1e-9)
            )
            size = max(np.abs(evaluate(side, sizes, values, indices)).max() for side in (left, right))
            if size < 1e4 and np.abs(gap).max() > 0.01 * (1 + size) and np.abs(gap - nearby).max() < 1e-5:
                return True
    return False


def false_mutants(links):
    """Each false mutant of these true links once, in a seeded order."""
    pairs = list(dict.fromkeys(mutant for pair in links for mutant in mutants(*pair) if mutant != pair))
    Random(0).shuffle(pairs)
    return (pair for pair in pairs if is_false(*pair))
