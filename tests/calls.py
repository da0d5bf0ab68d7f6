"""A call of every operation, and of each with leading axes. A new operation needs a line here."""

from derive import ops
from derive.readers.language.statements import read_problem

DECLARATIONS = """
x, y, z: positive vector(n)
A, B: positive matrix(n, n)
X: matrix(m, n)
T: tensor(b, m, n)
U: tensor(b, n, n)
c: labels(m, n)
S: spd matrix(n, n)
P: spd tensor(b, n, n)
u, v: vector(3)
assume m >= n
"""
SIZES = {"b": 2, "m": 4, "n": 3}
INSIDE_DOMAIN = {ops.arccosh: "1 + x"}  # for the functions that are not defined at x / 4, which is between 0 and 1

CALLS = [
    *(f"{op.name}({INSIDE_DOMAIN.get(op, 'x / 4')})" for op in ops.OPS.values() if op.is_entrywise and op.arity == 1),
    *["logaddexp(x, y)", "xlogy(x, y)", "leaky_relu(x - y, z)", "exp(where(x > y, z, -inf))"],
    *["pi * x", "polygamma(2, x)", "where(x > y, y, z)", "maximum(x, y)", "minimum(x, y)", "clip(x, y, z)"],
    *(
        f"{name}({argument})"
        for name in ("sum", "mean", "norm", "logsumexp", "softmax", "log_softmax")
        for argument in ("x", "X, axis=0", "X, axis=1", "T, axis=-1", "T, axis=(0, 2)")
    ),
    *(
        f"{name}({argument})"
        for name in ("max", "min", "prod", "var", "std", "cumsum", "hardmax", "prod_others")
        for argument in ("x", "X, axis=0", "T, axis=-1")
    ),
    *["max(T)", "prod(X)", "var(X, axis=1, ddof=1)", "arange(n) * x", "tril(A, -1)", "triu(X, 1)"],
    *["convolve(x, y)", "correlate(X[:, 0], x)", "cross(u, v)", "inverse_gaps(x)"],
    *(f"{name}({a})" for name in ("cholesky", "eigvalsh", "sqrtm", "logm") for a in "SP"),
    *["expm(A)", "expm(U)", "matrix_power(A, m)", "pinv(X)", "pinv(T)", "svdvals(X)", "svdvals(T)"],
    *(f"{factor}**2" for factor in ("eigh(S)[1]", "qr(X)[0]", "qr(X)[1]", "svd(A)[0]", "svd(A)[2]")),
    *["svd(X, full_matrices=False)[0]**2", "expm_frechet(A, B)", "sqrtm_frechet(S, B)", "logm_frechet(S, B)"],
    *["sum(T)", "norm(X)", "norm(x, 3)", "norm(T, 3, axis=1)", "mean(T, axis=1, keepdims=True)"],
    *(f"{name}({a})" for name in ("inv", "det", "adjugate", "logdet", "trace", "diag") for a in "AU"),
    *(f"{name}({a})" for name in ("tril", "triu") for a in "AXT"),
    *[
        "solve(A, x)",
        "solve(U, B)",
        "solve(U, x)",
        "matrix_power(A, 3)",
        "matrix_power(U, -2)",
        "matrix_power(U, 0) * U",
    ],
    *["diag(x)", "dot(x, y)", "outer(x, y)", "kron(A, X)", "kron(x, X)", "vec(X)"],
    *['einsum("bij,bjk->ik", T, U)', 'einsum("bii,i->b", U, x)', 'einsum("i,j,k->ijk", x, y, z)'],
    *["T.transpose(2, 0, 1)", "T.reshape(b * m, n)", "X.reshape(n, m)", "vec(X).reshape(m, n)", "T.reshape(-1)"],
    *["x[1:]", "x[::-1]", "X[:-1, 1:]", "T[:, :2]", "T[..., -1]", "T[:, None]"],
    *["concatenate([x, y])", "concatenate([X, A])", "concatenate([T, T], axis=-1)", "stack([A, B])", "stack([x, y])"],
    *["onehot(c) * X", "x[c]", "A[c]", "U[:, c]"],
]


def read(text):
    return read_problem(f"{DECLARATIONS}value = {text}").definitions[0].body
