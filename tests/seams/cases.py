"""Smooth functions whose formulas have a seam at the given point, each with a plain formula for mpmath."""

from dataclasses import dataclass, field

import mpmath as mp
import numpy as np

import derive
from derive.seams.mend import with_seams
from derive.targets.numpy.module import module_source
from tests.kernels.tools import answers_of, imported


@dataclass
class Case:
    """`text` defines L from the parameter x. The reference takes the entries of x, and is never called at a seam."""

    text: str
    at: object
    reference: object
    data: dict = field(default_factory=dict)
    order: int = 2

    def expected(self):
        """The gradient and the Hessian, as the limits of those at a point beside the seam."""
        start, shape = np.ravel(self.at), np.shape(self.at)
        units = np.eye(len(start), dtype=int)
        with mp.workdps(200):
            near = [mp.mpf(float(value)) + mp.sqrt(k + 2) / 10**25 for k, value in enumerate(start)]

            def derivative(orders):
                return float(mp.diff(self.reference, near, tuple(map(int, orders)), h=mp.mpf(10) ** -45))

            gradient = np.reshape([derivative(unit) for unit in units], shape)
            return gradient, np.reshape([derivative(a + b) for a in units for b in units], shape * 2)

    def computed(self, in_full=False):
        """For each way to a derivative: its name, what the module gives, and what is right.

        Only `in_full` is the whole Hessian asked for, and each step of the derivation checked. Both take long.
        """
        text = f"{self.text}; minimize L over x"
        if in_full:
            module = derive.parse(f"{text}; H = hessian(L, x)").kernels()
        else:
            module = imported(module_source(with_seams(answers_of(text)), False))
        gradient, hessian = self.expected()
        x = np.array(self.at, float)
        direction = np.arange(1.0, x.size + 1).reshape(x.shape)
        objective = module.Objective(**self.data)
        yield "gradient", module.value_and_grad(x=x, **self.data)[1], gradient
        yield "Objective", objective.value_and_grad(x)[1], gradient
        if self.order > 1:
            yield "hvp", objective.hvp(x, direction), np.tensordot(hessian, direction, x.ndim)
        if in_full:
            known = self.data | {"x": x}
            names = module.H.__code__.co_varnames[: module.H.__code__.co_argcount]
            yield "Hessian", module.H(*(known.get(name, len(np.atleast_1d(x))) for name in names)), hessian


def entrywise(formula, at, reference, order=2):
    """The sum of a function of each entry, at the seam and at a point away from it."""
    return Case(f"x: vector(n); L = sum({formula})", [at, 0.7], lambda a, b: reference(a) + reference(b), order=order)


def radial(formula, reference, order=2):
    """A function of the length r of x, at 0."""
    text = f"x: vector(n); r = norm(x); L = {formula}"
    return Case(text, [0, 0], lambda a, b: reference(mp.hypot(a, b)), order=order)


def softplus(z):
    return mp.log(1 + mp.exp(z))


def matern(r):
    return (1 + mp.sqrt(5) * r + 5 * r**2 / 3) * mp.exp(-mp.sqrt(5) * r)


def determinant(*entries):
    return mp.det(mp.matrix([entries[:3], entries[3:6], entries[6:]]))


def rotated(a, b, c):
    """An entry-weighted sum of the rotation whose generator is the skew part of a strictly lower matrix."""
    return mp.expm(mp.matrix([[0, -a, -b], [a, 0, -c], [b, c, 0]]))


Y = [0.5, 2.0, 3.0]
TIES = {
    "cross-entropy": entrywise("maximum(x, 0) - x / 4 + log(1 + exp(-abs(x)))", 0, lambda z: softplus(z) - z / 4),
    "a scaled argument": entrywise("relu(2 * x) + log1p(exp(-abs(2 * x)))", 0, lambda z: softplus(2 * z)),
    "x on both sides": entrywise("exp(maximum(x, 2 * x) + minimum(2 * x, x))", 0, lambda z: mp.exp(3 * z)),
    "a switch that only touches 0": entrywise("abs(1 - cos(x))", 0, lambda z: 1 - mp.cos(z)),
    "a touch from below": entrywise("abs(cos(x) - 1)", 0, lambda z: 1 - mp.cos(z)),
    "two relus": entrywise("exp(relu(x) - relu(-x))", 0, mp.exp),
    "sign and abs": entrywise("exp(sign(x) * abs(x))", 0, mp.exp),
    "squared abs": entrywise("abs(x)**2", 0, lambda z: z**2),
    "x abs sign": entrywise("x * abs(x) * sign(x)", 0, lambda z: z**2),
    "ELU": entrywise("maximum(0, x) + minimum(0, exp(x) - 1)", 0, lambda z: z if z > 0 else mp.expm1(z), order=1),
    "log-cosh": entrywise("abs(x) + log1p(exp(-2 * abs(x)))", 0, lambda z: mp.log(mp.cosh(z))),
    "symlog": entrywise("sign(x) * log1p(abs(x))", 0, lambda z: mp.sign(z) * mp.log1p(abs(z)), order=1),
    "Huber below": entrywise("minimum(abs(x), 1)**2 / 2 + relu(abs(x) - 1)", -1, lambda z: z**2 / 2, order=1),
    "Huber at 0": entrywise("minimum(abs(x), 1)**2 / 2 + relu(abs(x) - 1)", 0, lambda z: z**2 / 2),
    "clamped square": entrywise("maximum(x**2, 0)", 0, lambda z: z**2),
    "larger and smaller": Case(
        "x: vector(2); L = (maximum(x[0], x[1]) + minimum(x[0], x[1]))**2", [1, 1], lambda a, b: (a + b) ** 2
    ),
    "logaddexp": Case(
        "x: vector(2); a = x[0]; b = x[1]; L = maximum(a, b) + log1p(exp(-abs(a - b)))",
        [1, 1],
        lambda a, b: a + softplus(b - a),
    ),
    "shifted log-sum": Case(
        "x: vector(2); a = x[0]; b = x[1]; m = maximum(a, b); L = m + log(exp(a - m) + exp(b - m))",
        [1, 1],
        lambda a, b: a + softplus(b - a),
    ),
    "sums apart": Case(
        "X: matrix(N, d); x: vector(d); z = X @ x; L = sum(relu(z)) + sum(log1p(exp(-abs(z))))",
        [0, 0],
        lambda a, b: softplus(a + 2 * b) + softplus(3 * a - b),
        {"X": [[1.0, 2], [3, -1]]},
    ),
    "signed margins": Case(
        "y, x: vector(n); L = sum(maximum(0, -y * x) + log1p(exp(-abs(y * x))))",
        [0, 0],
        lambda a, b: softplus(-a) + softplus(b),
        {"y": [1.0, -1]},
    ),
    "softplus by a minimum": entrywise("x - minimum(x, 0) + log1p(exp(-abs(x)))", 0, softplus),
    "sigmoid by its sign": entrywise(
        "1 / 2 + sign(x) * (1 / (1 + exp(-abs(x))) - 1 / 2)", 0, lambda z: 1 / (1 + mp.exp(-z))
    ),
    "two masks": entrywise("(x > 0) * sin(x) + (x < 0) * sin(x)", 0, mp.sin),
    "clip and its tails": entrywise("(clip(x, -1, 1) + relu(x - 1) - relu(-1 - x))**2", -1, lambda z: z**2),
    "Fair loss": entrywise("abs(x) - log(1 + abs(x))", 0, lambda z: abs(z) - mp.log1p(abs(z))),
    "rescaled value": entrywise(
        "sign(x) * (sqrt(abs(x) + 1) - 1) + x / 100", 0, lambda z: mp.sign(z) * (mp.sqrt(abs(z) + 1) - 1) + z / 100, 1
    ),
    "CELU": Case(
        "a: positive scalar; x: vector(n); L = sum(relu(x) + minimum(0, a * (exp(x / a) - 1)))",
        [0],
        lambda z: z,
        {"a": 2.0},
        order=1,
    ),
    "ELU with a scale of 1": Case(
        "a: scalar; x: vector(n); L = sum(maximum(x, 0) + a * (exp(minimum(x, 0)) - 1))",
        [0],
        lambda z: z,
        {"a": 1.0},
        order=1,
    ),
    "pairwise ranking": Case(
        """x: vector(n); L = sum(maximum(x[j] - x[i], 0) + log(1 + exp(-abs(x[i] - x[j])))
        for i in range(n) for j in range(i))""",
        [1, 1],
        lambda a, b: softplus(a - b),
    ),
    "cross-entropy by components": Case(
        """X: matrix(N, d); y: vector(N); x: vector(d); z[i] = dot(X[i], x)
        L = mean(relu(z[i]) - y[i] * z[i] + softplus(-abs(z[i])) for i in range(N)) + sum(x**2)""",
        [0, 0],
        lambda a, b: (softplus(a + 2 * b) - a - 2 * b + softplus(3 * a - b)) / 2 + a**2 + b**2,
        {"X": [[1.0, 2], [3, -1]], "y": [1, 0]},
    ),
    "a squared norm of kinks": Case("x: vector(n); L = norm(relu(x) + relu(-x))**2", [0, 1], lambda a, b: a**2 + b**2),
    "power of abs": Case("p: scalar; x: vector(n); L = sum(abs(x)**p)", [0], lambda z: z**2, {"p": 2.0}),
}
SPECIAL_CASES = {
    "sinc": entrywise("where(x == 0, 1, sin(x) / x)", 0, mp.sinc),
    "expm1": entrywise("where(x != 0, (exp(x) - 1) / x, 1)", 0, lambda z: mp.expm1(z) / z),
    "safe divisor": entrywise("where(x == 0, 1, x / (1 - exp(-where(x == 0, 1, x))))", 0, lambda z: -z / mp.expm1(-z)),
    "logarithm at 1": entrywise("where(x == 1, 1, log(x) / (x - 1))", 1, lambda z: mp.log(z) / (z - 1)),
    "squared x log x": entrywise(
        "where(x == 0, 0, (x * log(abs(x)))**2 + x)", 0, lambda z: (z * mp.log(z)) ** 2 + z, 1
    ),
    "Box-Cox": Case(
        "y: positive vector(N); x: scalar; L = sum(where(x == 0, log(y), (y**x - 1) / x)**2)",
        0,
        lambda t: sum(((y**t - 1) / t) ** 2 for y in Y),
        {"y": Y},
    ),
    "Yeo-Johnson": Case(
        """y: vector(N); x: scalar
        power(u, t) = where(t == 0, log1p(u), ((u + 1)**t - 1) / t)
        L = sum(where(y >= 0, power(y, x), -power(-y, 2 - x)))""",
        2,
        lambda t: (4**t - 1) / t - (3 ** (2 - t) - 1) / (2 - t),
        {"y": [3.0, -2]},
    ),
    "Yeo-Johnson with named branches": Case(
        """y: vector(N); x: scalar; a = where(x == 0, log1p(y), ((y + 1)**x - 1) / x)
        b = where(x == 2, log1p(-y), ((1 - y)**(2 - x) - 1) / (2 - x)); L = sum(where(y >= 0, a, -b))""",
        0,
        lambda t: (4**t - 1) / t - (3 ** (2 - t) - 1) / (2 - t),
        {"y": [3.0, -2]},
    ),
    "a number as the test": entrywise("where(x, sin(x) / x, 1)", 0, mp.sinc),
    "a special case of a tie": entrywise(
        "where(sign(x) * abs(x) != 0, (exp(sign(x) * abs(x)) - 1) / (sign(x) * abs(x)), 1)",
        0,
        lambda z: mp.expm1(z) / z,
    ),
    "a negated argument": entrywise("where(-x != 0, (exp(-x) - 1) / -x, 1)", 0, lambda z: -mp.expm1(-z) / z),
    "generalised Pareto": Case(
        "y: positive vector(N); x: scalar; L = sum(where(x == 0, y, (1 + 1 / x) * log(1 + x * y)))",
        0,
        lambda t: sum((1 + 1 / t) * mp.log(1 + t * y) for y in Y),
        {"y": Y},
    ),
    "extreme value": Case(
        """y: vector(N); x: vector(2); z = y - x[1]; t = where(x[0] == 0, exp(-z), (1 + x[0] * z)**(-1 / x[0]))
        L = sum(t - (x[0] + 1) * log(t))""",
        [0, 1],
        lambda s, m: sum((t := (1 + s * (y - m)) ** (-1 / s)) - (s + 1) * mp.log(t) for y in Y),
        {"y": Y},
    ),
    "tilted mean": Case(
        "y: vector(N); x: scalar; L = where(x == 0, mean(y), log(mean(exp(x * y))) / x)",
        0,
        lambda t: mp.log(sum(mp.exp(t * y) for y in Y) / 3) / t,
        {"y": Y},
    ),
    "Langevin": entrywise("where(x == 0, 0, 1 / tanh(x) - 1 / x)", 0, lambda z: mp.coth(z) - 1 / z),
    "versine": entrywise("where(abs(x) > 0, (1 - cos(x)) / x**2, 1 / 2)", 0, lambda z: (1 - mp.cos(z)) / z**2),
    "masks for a special case": entrywise("arctan(x) / (x + (x == 0)) + (x == 0)", 0, lambda z: mp.atan(z) / z),
    "logarithmic mean": Case(
        "x: positive vector(2); a = x[0]; b = x[1]; L = where(a == b, a, (a - b) / (log(a) - log(b)))",
        [2, 2],
        lambda a, b: (a - b) / mp.log(a / b),
    ),
    "power mean": Case(
        "y: positive vector(N); x: scalar; L = where(x == 0, exp(mean(log(y))), mean(y**x)**(1 / x))",
        0,
        lambda t: (sum(y**t for y in Y) / 3) ** (1 / t),
        {"y": Y},
    ),
    "Renyi entropy": Case(
        "y: vector(N); x: scalar; p = softmax(y); L = where(x == 1, -sum(p * log(p)), log(sum(p**x)) / (1 - x))",
        1,
        lambda t: mp.log(sum(mp.exp(t * y) for y in Y) / sum(map(mp.exp, Y)) ** t) / (1 - t),
        {"y": Y},
    ),
    "Box-Cox for each column": Case(
        """Z: positive matrix(N, d); x: vector(d); T[i, j] = where(x[j] == 0, log(Z[i, j]), (Z[i, j]**x[j] - 1) / x[j])
        L = sum(T**2)""",
        [0, 1],
        lambda s, t: ((2**s - 1) / s) ** 2 + ((3**t - 1) / t) ** 2,
        {"Z": [[2.0, 3]]},
    ),
    "annuity": Case(
        "m: scalar; x: scalar; L = where(x == 0, m, (1 - (1 + x)**(-m)) / x)",
        0,
        lambda r: (1 - (1 + r) ** -10) / r,
        {"m": 10.0},
    ),
}
ROOTS = {
    "cosine": radial("cos(r)", mp.cos),
    "a clamped distance": Case(
        "y, x: vector(n); r = sqrt(maximum(dot(x, x) + dot(y, y) - 2 * dot(x, y), 0)); L = cos(r)",
        [1, 2],
        lambda a, b: mp.cos(mp.hypot(a - 1, b - 2)),
        {"y": [1.0, 2]},
    ),
    "a Gaussian process with equal inputs": Case(
        """y: vector(N); x: matrix(N, d); r[i, j] = norm(x[i] - x[j]); K = (1 + r) * exp(-r) + eye(N)
        L = y.T @ solve(K, y) + logdet(K)""",
        [[1], [1]],
        lambda a, b: (10 - 4 * (k := (1 + abs(a - b)) * mp.exp(-abs(a - b)))) / (4 - k**2) + mp.log(4 - k**2),
        {"y": [1.0, 2]},
    ),
    "a masked length": Case(
        "m, x: vector(n); L = cos(norm(where(m > 0, x, 0)))", [0, 3], lambda a, b: mp.cos(a), {"m": [1.0, 0]}
    ),
    "cube": radial("r**3", lambda r: r**3),
    "Matern 3/2": radial("(1 + sqrt(3) * r) * exp(-sqrt(3) * r)", lambda r: (1 + 3**0.5 * r) * mp.exp(-(3**0.5) * r)),
    "Matern 5/2": radial("(1 + sqrt(5) * r + 5 * r**2 / 3) * exp(-sqrt(5) * r)", matern),
    "guarded": radial("where(r > 0, sin(r) / r, 1)", mp.sinc),
    "thin plate": radial("where(r == 0, 0, r**2 * log(r))", lambda r: r**2 * mp.log(r), order=1),
    "by a square root": Case("x: vector(n); L = cos(sqrt(dot(x, x)))", [0, 0], lambda a, b: mp.cos(mp.hypot(a, b))),
    "equal rows": Case(
        """x: matrix(N, d); r[i, j] = sqrt(5 * sum((x[i] - x[j])**2)); L = sum((1 + r + r**2 / 3) * exp(-r))""",
        [[1, 2], [1, 2]],
        lambda a, b, c, d: 2 * matern(mp.hypot(a - c, b - d)),
    ),
    "Rodrigues": Case(
        """x: vector(3); A, B, C, M: matrix(3, 3); K = x[0] * A + x[1] * B + x[2] * C; t = norm(x)
        L = sum(M * where(t == 0, eye(3), eye(3) + sin(t) / t * K + (1 - cos(t)) / t**2 * K @ K))""",
        [0, 0, 0],
        lambda *x: (turn := rotated(*x))[0, 0] + 2 * turn[0, 1] + 3 * turn[2, 1],
        {
            "A": [[0, -1, 0], [1, 0, 0], [0, 0, 0]],
            "B": [[0, 0, -1], [0, 0, 0], [1, 0, 0]],
            "C": [[0, 0, 0], [0, 0, -1], [0, 1, 0]],
            "M": [[1, 2, 0], [0, 0, 0], [0, 3, 0]],
        },
    ),
    "exponential map of a ball": Case(
        "y, x: vector(n); r = norm(x); L = dot(y, where(r == 0, x, tanh(r) * x / r))**2 + dot(y, x)",
        [0, 0],
        lambda a, b: ((a + 2 * b) * mp.tanh(r := mp.hypot(a, b)) / r) ** 2 + a + 2 * b,
        {"y": [1.0, 2]},
    ),
    "Matern with a metric": Case(
        "S: spd matrix(n, n); y, x: vector(n); d = x - y; r = sqrt(3 * d.T @ solve(S, d)); L = (1 + r) * exp(-r)",
        [1, 2],
        lambda a, b: (1 + (r := mp.sqrt(3 * ((a - 1) ** 2 / 2 + (b - 2) ** 2)))) * mp.exp(-r),
        {"S": [[2.0, 0], [0, 1]], "y": [1.0, 2]},
    ),
    "Wendland on rows": Case(
        "x: matrix(N, d); r = norm(x, axis=1); L = sum(relu(1 - r)**4 * (4 * r + 1))",
        [[0, 0], [0.3, 0.4]],
        lambda a, b, c, d: sum((1 - r) ** 4 * (4 * r + 1) for r in (mp.hypot(a, b), mp.hypot(c, d))),
    ),
    "length scales with a repeated row": Case(
        """X: matrix(N, d); x: positive vector(d)
        L = sum(exp(-sqrt(sum((X[i] - X[j])**2 / x))) for i in range(N) for j in range(N))""",
        [1, 2],
        lambda a, b: 4 * mp.exp(-mp.sqrt(1 / a + 4 / b)),
        {"X": [[0.0, 0], [0, 0], [1, 2]]},
    ),
}
DETERMINANTS = {
    "rank 2": Case("x: matrix(n, n); L = det(x)", np.arange(1, 10).reshape(3, 3) / 10, determinant),
    "rank 1": Case("x: matrix(n, n); L = (det(x) - 1)**2", np.ones((3, 3)), lambda *x: (determinant(*x) - 1) ** 2),
    "adjugate": Case(
        "x: matrix(n, n); L = trace(adjugate(x))",
        np.ones((3, 3)),
        lambda a, b, c, d, e, f, g, h, i: e * i - f * h + a * i - c * g + a * e - b * d,
        order=1,
    ),
    "Gram determinant": Case(
        "x: matrix(m, n); L = det(x.T @ x)",
        [[1, 2], [2, 4], [3, 6]],
        lambda *x: mp.det((A := mp.matrix([x[:2], x[2:4], x[4:]])).T * A),
    ),
}
STACK = np.array([[[0, 0], [0.3, 0.4]], [[0.5, 0], [0, 0]]])
TENSORS = {
    "batched lengths": Case(
        "x: tensor(B, T, d); r = norm(x, axis=-1); L = sum(cos(r))",
        STACK,
        lambda *x: sum(mp.cos(mp.hypot(*x[k : k + 2])) for k in range(0, 8, 2)),
    ),
    "lengths with keepdims": Case(
        "x: tensor(B, T, d); r = norm(x, axis=-1, keepdims=True); L = sum((1 + x) * where(r == 0, 1, sin(r) / r))",
        STACK,
        lambda *x: sum((2 + x[k] + x[k + 1]) * mp.sinc(mp.hypot(*x[k : k + 2])) for k in range(0, 8, 2)),
    ),
    "a root of a sum with keepdims": Case(
        "x: tensor(B, T, d); r = sqrt(sum(x**2, axis=1, keepdims=True)); L = sum((1 + r) * exp(-r))",
        STACK,
        lambda *x: sum((1 + (r := mp.hypot(x[k], x[k + 2]))) * mp.exp(-r) for k in (0, 1, 4, 5)),
    ),
    "cross-entropy on a tensor": Case(
        "x: tensor(B, T, d); L = sum(maximum(x, 0) - x / 4 + log1p(exp(-abs(x))))",
        STACK,
        lambda *x: sum(softplus(z) - z / 4 for z in x),
    ),
    "a tie that is broadcast": Case(
        """Y: tensor(B, T, d); x: vector(B); z = x[:, None, None]
        L = sum(Y * (relu(z) + log1p(exp(-abs(z)))))""",
        [0, 1],
        lambda a, b: 0.7 * softplus(a) + 0.5 * softplus(b),
        {"Y": STACK},
    ),
    "Box-Cox for each matrix": Case(
        """Y: positive tensor(B, T, d); x: vector(B); t = x[:, None, None]
        L = sum(where(t == 0, log(Y), (Y**t - 1) / t))""",
        [0, 1],
        lambda s, t: (2**s - 1) / s + (3**t - 1) / t,
        {"Y": [[[2.0]], [[3.0]]]},
    ),
    "total variation of slices": Case(
        "x: vector(n); L = sum(abs(x[1:] - x[:-1])**2)", [1, 1, 2], lambda a, b, c: (a - b) ** 2 + (b - c) ** 2
    ),
    "a tie typed with slices": Case(
        "x: vector(n); L = sum(maximum(x[1:], x[:-1]) + log1p(exp(-abs(x[1:] - x[:-1]))))",
        [1, 1, 2],
        lambda a, b, c: a + softplus(b - a) + b + softplus(c - b),
    ),
    "slices of kinks": Case(
        "x: vector(n); L = sum(relu(x)[1:] + log1p(exp(-abs(x[1:]))))",
        [1, 0, 2],
        lambda a, b, c: softplus(b) + softplus(c),
    ),
    "a stack of singular matrices": Case(
        "x: tensor(B, n, n); L = sum((det(x) - 1)**2)",
        STACK,
        lambda *x: sum((x[k] * x[k + 3] - x[k + 1] * x[k + 2] - 1) ** 2 for k in (0, 4)),
    ),
}
CASES = TIES | SPECIAL_CASES | ROOTS | DETERMINANTS | TENSORS
IN_FULL = ["squared abs", "sinc", "cosine", "rank 2", "Gram determinant"]
