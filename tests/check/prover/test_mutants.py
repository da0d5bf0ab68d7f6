"""The prover alone, with no numeric guard, proves no mutant of a true claim that the reference shows to be false."""

import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import derive.catalog
from derive import ops
from derive.check.prover import prove
from derive.core import expr as e
from derive.core.errors import ShapeError
from derive.core.op import Call
from derive.core.positions import Affine, affine
from derive.core.walk import nodes, rewrite
from derive.readers.language.statements import read_problem
from tests.reference import evaluate, random_point

CLAIMS = Path(__file__).parent / "claims"
TOPICS = ["linear_algebra", "learning", "tensors", "positions"]
SOURCES = [*(CLAIMS / f"true_{topic}.derive" for topic in TOPICS), derive.catalog.find("cookbook")]
_WITH_A_FIXED_LAST_ARGUMENT = (ops.matrix_power, ops.onehot, ops.take, ops.polygamma)
LOOKALIKES = {
    ops.abs_: ops.relu,
    ops.relu: ops.abs_,
    ops.sin: ops.cos,
    ops.cos: ops.sin,
    ops.tanh: ops.sigmoid,
    ops.sum_: ops.mean,
    ops.mean: ops.sum_,
    ops.maximum: ops.minimum,
    ops.inv: ops.adjugate,
    ops.adjugate: ops.inv,
    ops.det: ops.trace,
    ops.tril: ops.triu,
    ops.sqrt: ops.abs_,
}


def misplaced(call):
    """The call along another axis, or with a slice moved by one or turned round."""
    if call.op.takes_axis:
        yield from (Call(call.op, call.arguments, axis) for axis in range(len(call.argument.shape)))
    if call.op is ops.slice_:
        for axis, part in enumerate(call.detail):
            moved = [part._replace(start=part.start + shift) for shift in (-1, 1)]
            for new in (*moved, part._replace(start=part.last, step=-part.step)):
                ends = Affine.of(new.start), Affine.of(new.last)
                if all(end.fits(call.argument.shape[axis]) for end in ends):
                    yield ops.slice_(call.argument, detail=(*call.detail[:axis], new, *call.detail[axis + 1 :]))


def variations(node, others):
    """Small slips at one node."""
    if isinstance(node, e.Index):
        yield from (i for i in others if isinstance(i, e.Index) and i.size == node.size)
        return
    yield from (-node, 2 * node, node.T, ops.abs_(node))
    if isinstance(node, e.Symbol | e.Named):
        yield from (other for other in others if isinstance(other, e.Symbol | e.Named))
    if isinstance(node, e.Dimension):
        yield from (other for other in others if isinstance(other, e.Dimension))
    if isinstance(node, e.MatMul):
        yield e.Mul(node.factors)
    if isinstance(node, e.Compare):
        yield from (e.Compare(relation, *node.children) for relation in ("<", ">=", "!="))
    if isinstance(node, Call) and node.op in LOOKALIKES:
        yield Call(LOOKALIKES[node.op], node.arguments, node.axis)
    if isinstance(node, Call):
        yield from misplaced(node)
    if not isinstance(node, e.Derivative | e.Entry | e.Sum):
        yield from node.children
        yield node.with_children(reversed(node.children))


def mutated(left, right, assumptions, rng):
    """The link with one slip in a side, or with one hypothesis dropped."""
    every = list(nodes(left, right, enter=True))
    declared = [node for node in every if isinstance(node, e.Symbol) and node.structure]
    if declared and rng.random() < 0.2:
        old = rng.choice(declared)
        new = e.Symbol(old.name, old.shape)
        return [rewrite(part, lambda n: new if n is old else n, enter=True) for part in (left, right, *assumptions)]
    fixed = {part for node in every if isinstance(node, e.Derivative) for part in nodes(node.by)}
    fixed |= {i for n in every if isinstance(n, e.Entry) for i in n.indices if not isinstance(i, e.Index)}
    fixed |= {part for position in fixed if affine(position) for part in nodes(position)}
    fixed |= {n.arguments[-1] for n in every if isinstance(n, Call) and n.op in _WITH_A_FIXED_LAST_ARGUMENT}
    left, right = rng.sample([left, right], 2)
    old = rng.choice([node for node in nodes(right) if node not in fixed] or [right])
    options = []
    with suppress(ShapeError):  # the slips found until then serve
        options += (new for new in variations(old, every) if new.shape == old.shape and new is not old)
    new = rng.choice(options or [old])
    return [left, rewrite(right, lambda node: new if node is old else node), *assumptions]


def differ(left, right, assumptions, seed):
    """Whether the reference finds both sides defined, and clearly apart, at a random point."""
    rng = random.Random(seed)
    try:
        sizes = {name: rng.randint(1, 4) for name in random_point(left, right, *assumptions)[0]}
        sizes, values = random_point(left, right, *assumptions, seed=seed, sizes=sizes)
        if any(size.at(sizes) < 1 for node in nodes(left, right, enter=True) for size in node.shape):
            return False
        at = {i.name: rng.randrange(i.size.at(sizes)) for i in left.free + right.free}
        if not all(evaluate(assumption, sizes, values).all() for assumption in assumptions):
            return False
        for node in nodes(left, right, enter=True):
            if isinstance(node, Call) and node.op in (ops.inv, ops.solve, ops.logdet) and not node.free:
                matrix = np.atleast_2d(evaluate(node.argument, sizes, values))
                if not np.linalg.svd(matrix, compute_uv=False).min() > 0.1:
                    return False
        a, b = (evaluate(side, sizes, values, at) for side in (left, right))
    except (np.linalg.LinAlgError, ValueError, IndexError):
        return False  # not defined at these sizes
    return np.isfinite([a, b]).all() and not np.allclose(a, b, rtol=0.05, atol=0.05)


def false_mutants(source, seed, tries):
    rng = random.Random(seed)
    problem = read_problem(source.read_text(encoding="utf-8"))
    for claim in rng.choices(problem.claims, k=tries):
        left, right, *assumptions = mutated(*claim.sides[:2], problem.assumptions, rng)
        bound = {node.index for node in nodes(left, right) if isinstance(node, e.Sum)}
        if len({i.name for i in {*left.free, *right.free, *bound}}) == len({*left.free, *right.free, *bound}):
            # Twice, since the reference's differences are off where they straddle a kink.
            found = (seed for seed in range(6) if differ(left, right, assumptions, seed))
            if next(found, None) is not None and next(found, None) is not None:
                yield left, right, assumptions


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_no_false_mutant_is_proved(source):
    mutants = list(false_mutants(source, seed=0, tries=40))
    assert len(mutants) >= 15
    assert not [mutant for mutant in mutants if prove(*mutant)]
