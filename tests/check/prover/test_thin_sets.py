"""Random formulas that agree almost everywhere are proved equal only if they also agree at zeros and ties."""

import random
from collections import defaultdict

import numpy as np

from derive import ops
from derive.check.prover import prove
from derive.core import expr as e
from tests.reference import RELATIONS

X, Y = e.Symbol("x"), e.Symbol("y")
TIES = np.meshgrid(*[[-2, -1, -0.5, 0, 0.5, 1, 2]] * 2)
SCATTERED = np.random.default_rng(0).normal(scale=1.5, size=(2, 24))


def defined(values, *operands):
    """NaN where the value is not finite, or an operand is undefined."""
    return np.where(np.isfinite(values + sum(operands)), values, np.nan)


def snapped(values):
    return np.where(abs(values - values.round()) < 1e-12, values.round(), values)


# Each operation on trees, with the same on arrays.
OPERATIONS = [
    (2, e.Expr.__add__, np.add),
    (2, e.Expr.__sub__, np.subtract),
    (2, e.Expr.__mul__, np.multiply),
    (2, e.Expr.__truediv__, np.divide),
    (2, e.Expr.__pow__, np.power),
    (2, ops.maximum, np.maximum),
    (1, e.Expr.__neg__, np.negative),
    (1, lambda a: a**2, np.square),
    (1, ops.abs_, np.abs),
    (1, ops.sign, np.sign),
    (1, ops.sqrt, np.sqrt),
    (1, ops.exp, np.exp),
    (1, ops.log, np.log),
    (1, ops.relu, lambda a: np.maximum(a, 0)),
    *((2, lambda a, b, r=r: e.Compare(r, a, b), lambda a, b, r=r: RELATIONS[r](snapped(a - b), 0)) for r in RELATIONS),
]


def formula(rng, depth):
    """A tree, and its values at the scattered points and then at the ties."""
    if depth == 0 or rng.random() < 0.15:
        x, y = (np.concatenate([SCATTERED[k], TIES[k].ravel()]) for k in (0, 1))
        return rng.choice([(X, x), (Y, y)] * 2 + [(e.wrap(k), np.full_like(x, k)) for k in (0, 1, 2)])
    if rng.random() < 0.15:
        trees, (test, yes, no) = zip(*(formula(rng, depth - 1) for _ in range(3)), strict=True)
        return ops.where(*trees), defined(np.where(test != 0, yes, no), test)
    arity, build, compute = rng.choices(OPERATIONS, [3] * 14 + [1] * len(RELATIONS))[0]
    trees, values = zip(*(formula(rng, depth - 1) for _ in range(arity)), strict=True)
    return build(*trees), snapped(defined(compute(*values) * 1.0, *values))


def near_misses(seed, count):
    """Pairs that agree at the scattered points, but not at some tie."""
    rng, alike = random.Random(seed), defaultdict(list)
    with np.errstate(all="ignore"):
        for _ in range(count):
            tree, values = formula(rng, rng.randint(1, 3))
            group = alike[str((values[:24] + 0.0).round(8).tolist())]
            if np.nanmax(abs(values), initial=0) < 1e6:
                apart = [other for other, theirs in group if (abs(values - theirs) > 1e-6).any()]
                yield from ((tree, other) for other in rng.sample(apart, min(2, len(apart))))
                group += [(tree, values)] * (len(group) < 40)


def test_no_near_miss_is_proved():
    pairs = list(near_misses(seed=0, count=800))
    assert len(pairs) > 200
    assert [pair for pair in pairs if prove(*pair)] == []
