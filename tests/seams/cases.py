"""Smooth functions whose formulas have a seam at the given point, each with a plain formula for mpmath."""

from dataclasses import dataclass, field

import mpmath as mp
import numpy as np

import derive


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

    def computed(self):
        """For each way to a derivative: its name, what the module gives, and what is right."""
        module = derive.parse(f"{self.text}; minimize L over x; H = hessian(L, x)").kernels()
        gradient, hessian = self.expected()
        x = np.array(self.at, float)
        direction = np.arange(1.0, x.size + 1).reshape(x.shape)
        objective = module.Objective(**self.data)
        yield "gradient", module.value_and_grad(x=x, **self.data)[1], gradient
        yield "Objective", objective.value_and_grad(x)[1], gradient
        if self.order > 1:
            yield "hvp", objective.hvp(x, direction), np.tensordot(hessian, direction, x.ndim)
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
}
ROOTS = {
    "cosine": radial("cos(r)", mp.cos),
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
}
CASES = TIES | SPECIAL_CASES | ROOTS | DETERMINANTS
