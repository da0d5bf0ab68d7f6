"""The models of the kernel benchmark: each as a problem, as data, and as a loss for JAX and PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

ROWS = ((100, 10), (10_000, 100), (300_000, 100))  # the large data matrix has 240 MB


@dataclass(frozen=True)
class Model:
    """`data(rng, *shape)` gives the data and the parameters by name. `loss(xp, ...)` takes them by name too."""

    problem: str
    data: Callable
    loss: Callable
    shapes: tuple = ROWS
    hessian: bool = False


def features(rng, n, d):
    return rng.standard_normal((n, d))


def regression(targets, **constants):
    def data(rng, n, d):
        return {"X": features(rng, n, d), "y": targets(rng, n), **constants}, {"w": rng.normal(size=d) / d**0.5}

    return data


def reals(rng, n):
    return rng.normal(size=n)


def bits(rng, n):
    return rng.integers(2, size=n).astype(float)


def signs(rng, n):
    return 2 * bits(rng, n) - 1


def counts(rng, n):
    return rng.poisson(2, size=n).astype(float)


LINEAR = "X: matrix(N, d)\ny: vector(N)\nw: vector(d)\n"

least_squares = Model(
    LINEAR + "L = norm(y - X @ w)**2 / N\nminimize L over w",
    regression(reals),
    lambda xp, X, y, w: xp.mean((y - X @ w) ** 2),
)
logistic = Model(
    LINEAR + "p = sigmoid(X @ w)\nL = -mean(y * log(p) + (1 - y) * log(1 - p))\nminimize L over w",
    regression(bits),
    lambda xp, X, y, w: xp.cross_entropy_of_logits(X @ w, y),
)
poisson = Model(
    LINEAR + "z = X @ w\nL = mean(exp(z) - y * z)\nminimize L over w",
    regression(counts),
    lambda xp, X, y, w: xp.mean(xp.exp(z := X @ w) - y * z),
)
huber = Model(
    LINEAR + "r = X @ w - y\nL = mean(where(abs(r) <= 1, r**2 / 2, abs(r) - 1/2))\nminimize L over w",
    regression(reals),
    lambda xp, X, y, w: xp.mean(xp.where(abs(r := X @ w - y) <= 1, r**2 / 2, abs(r) - 0.5)),
)
squared_hinge = Model(
    LINEAR + "L = norm(w)**2 / 2 + sum(relu(1 - y * (X @ w))**2)\nminimize L over w",
    regression(signs),
    lambda xp, X, y, w: w @ w / 2 + xp.sum(xp.relu(1 - y * (X @ w)) ** 2),
)
softmax = Model(
    """X: matrix(N, d)
    y: labels(N, K)
    W: matrix(d, K)
    P = softmax(X @ W, axis=1)
    L = -sum(log(P[i, y[i]]) for i in range(N)) / N
    minimize L over W""",
    lambda rng, n, d: ({"X": features(rng, n, d), "y": rng.integers(10, size=n)}, {"W": features(rng, d, 10) / d**0.5}),
    lambda xp, X, y, W: xp.cross_entropy_of_labels(X @ W, y),
)


def network_data(rng, n, d, h=32, k=4):
    parameters = {"W1": features(rng, d, h) / d**0.5, "b1": reals(rng, h), "W2": features(rng, h, k) / h**0.5}
    return {"X": features(rng, n, d), "Y": features(rng, n, k)}, parameters | {"b2": reals(rng, k)}


network = Model(
    """X: matrix(N, d)
    Y: matrix(N, K)
    W1: matrix(d, h)
    b1: vector(h)
    W2: matrix(h, K)
    b2: vector(K)
    A = tanh(X @ W1 + b1)
    L = norm(A @ W2 + b2 - Y)**2 / (2 * N)
    minimize L over W1, b1, W2, b2""",
    network_data,
    lambda xp, X, Y, W1, b1, W2, b2: xp.sum((xp.tanh(X @ W1 + b1) @ W2 + b2 - Y) ** 2) / (2 * len(X)),
)


def gaussian_loss(xp, X, mu, Sigma):
    root = xp.cholesky(Sigma)
    return xp.sum(xp.log(xp.diagonal(root))) + xp.sum(xp.solve_lower(root, (X - mu).T) ** 2) / (2 * len(X))


gaussian = Model(
    """X: matrix(N, d)
    mu: vector(d)
    Sigma: spd matrix(d, d)
    L = logdet(Sigma) / 2 + sum((X[i] - mu).T @ inv(Sigma) @ (X[i] - mu) for i in range(N)) / (2 * N)
    minimize L over mu, Sigma""",
    lambda rng, n, d: ({"X": features(rng, n, d)}, {"mu": reals(rng, d), "Sigma": np.cov(features(rng, d, 4 * d))}),
    gaussian_loss,
)


def process_loss(xp, X, y, ell, noise):
    squares = xp.sum(X**2, 1)
    distances = squares[:, None] + squares - 2 * X @ X.T
    root = xp.cholesky(xp.exp(-distances / (2 * ell**2)) + noise**2 * xp.identity(len(X)))
    return xp.sum(xp.solve_lower(root, y[:, None]) ** 2) / 2 + xp.sum(xp.log(xp.diagonal(root)))


gaussian_process = Model(
    """X: matrix(N, d)
    y: vector(N)
    ell, noise: positive scalar
    D[i, j] = norm(X[i] - X[j])**2
    K = exp(-D / (2 * ell**2)) + noise**2 * eye(N)
    L = y.T @ solve(K, y) / 2 + logdet(K) / 2
    minimize L over ell, noise""",
    lambda rng, n, d: ({"X": features(rng, n, d), "y": reals(rng, n)}, {"ell": 1.5, "noise": 0.5}),
    process_loss,
    ((100, 4), (600, 4), (2_500, 4)),  # the large one holds several matrices of 50 MB
)


def factorisation_data(rng, m, n, r=8):
    data = {"R": features(rng, m, n), "M": (rng.random((m, n)) < 0.3).astype(float)}
    return data, {"U": features(rng, m, r), "V": features(rng, n, r)}


factorisation = Model(
    """R, M: matrix(m, n)
    U: matrix(m, r)
    V: matrix(n, r)
    L = sum(M * (U @ V.T - R)**2) / 2 + (norm(U)**2 + norm(V)**2) / 20
    minimize L over U, V""",
    factorisation_data,
    lambda xp, R, M, U, V: xp.sum(M * (U @ V.T - R) ** 2) / 2 + (xp.sum(U**2) + xp.sum(V**2)) / 20,
    ((100, 20), (2_000, 300), (15_000, 1_000)),
)


def hessian_of(model):
    return replace(model, problem=model.problem + "\nH = hessian(L, w)", hessian=True)


MODELS = {
    "least squares": least_squares,
    "logistic": logistic,
    "Huber": huber,
    "softmax": softmax,
    "two-layer network": network,
    "Gaussian": gaussian,
    "Gaussian process": gaussian_process,
    "factorisation": factorisation,
    "logistic Hessian": hessian_of(logistic),
    "Poisson Hessian": hessian_of(poisson),
}


def autoencoder_loss(xp, X, W, b):
    return xp.sum((xp.sigmoid(X @ W + b) @ W.T - X) ** 2) / 2


def mixture_loss(xp, X, M, a):
    return -xp.sum(xp.logsumexp(a - xp.sum((X[:, None] - M) ** 2, 2) / 2, 1))


def attention_loss(xp, X, Y, Wq, Wk, Wv):
    return xp.sum((xp.softmax((X @ Wq) @ (X @ Wk).T / Wq.shape[1] ** 0.5, 1) @ (X @ Wv) - Y) ** 2) / 2


def gelu_loss(xp, X, Y, W1, b1, W2, b2):
    Z = X @ W1 + b1
    return xp.sum((Z * (1 + xp.tanh(0.8 * (Z + 0.045 * Z**3))) / 2 @ W2 + b2 - Y) ** 2) / (2 * len(X))


def batch_norm_loss(xp, G, X, gamma, beta):
    centred = X - xp.mean(X, 0)
    return xp.sum(G * (gamma * centred / (xp.mean(centred**2, 0) + 1e-5) ** 0.5 + beta))


OTHER_SHAPES = ((30, 3), (2_000, 30), (20_000, 1_000))

# Other models and shapes than those above, to show how far the result carries.
OTHERS = {
    "squared hinge": replace(squared_hinge, shapes=OTHER_SHAPES),
    "Poisson": replace(poisson, shapes=((1_000, 5), (100_000, 5), (4_000_000, 5))),
    "autoencoder": Model(
        """X: matrix(N, d)
        W: matrix(d, h)
        b: vector(h)
        L = norm(sigmoid(X @ W + b) @ W.T - X)**2 / 2
        minimize L over W, b""",
        lambda rng, n, d: ({"X": features(rng, n, d)}, {"W": features(rng, d, 16) / d**0.5, "b": reals(rng, 16)}),
        autoencoder_loss,
        OTHER_SHAPES,
    ),
    "mixture": Model(
        """X: matrix(N, d)
        M: matrix(K, d)
        a: vector(K)
        Z[i, k] = a[k] - norm(X[i] - M[k])**2 / 2
        L = -sum(logsumexp(Z, axis=1))
        minimize L over M, a""",
        lambda rng, n, d: ({"X": features(rng, n, d)}, {"M": features(rng, 8, d), "a": reals(rng, 8)}),
        mixture_loss,
        ((100, 4), (10_000, 16), (500_000, 16)),
    ),
    "GELU network": replace(
        network,
        problem=network.problem.replace(
            "A = tanh(X @ W1 + b1)", "Z = X @ W1 + b1\n    A = Z * (1 + tanh(0.8 * (Z + 0.045 * Z**3))) / 2"
        ),
        loss=gelu_loss,
    ),
    "batch norm": Model(
        """G, X: matrix(N, d)
        gamma, beta: vector(d)
        C = X - mean(X, axis=0)
        L = sum(G * (gamma * C / sqrt(mean(C**2, axis=0) + 1e-5) + beta))
        minimize L over X, gamma, beta""",
        lambda rng, n, d: (
            {"G": features(rng, n, d)},
            {"X": features(rng, n, d), "gamma": reals(rng, d), "beta": reals(rng, d)},
        ),
        batch_norm_loss,
        ((100, 10), (2_000, 100), (100_000, 100)),
    ),
    "attention": Model(
        """X, Y: matrix(T, d)
        Wq, Wk, Wv: matrix(d, d)
        A = softmax((X @ Wq) @ (X @ Wk).T / sqrt(d), axis=1)
        L = norm(A @ (X @ Wv) - Y)**2 / 2
        minimize L over Wq, Wk, Wv""",
        lambda rng, n, d: (
            {"X": features(rng, n, d), "Y": features(rng, n, d)},
            {name: features(rng, d, d) / d**0.5 for name in ("Wq", "Wk", "Wv")},
        ),
        attention_loss,
        ((100, 8), (600, 32), (3_000, 32)),
    ),
}
