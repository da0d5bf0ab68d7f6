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
"""
SIZES = {"b": 2, "m": 4, "n": 3}

CALLS = [
    *(f"{op.name}({', '.join('xyz'[: op.arity])})" for op in ops.OPS.values() if op.is_entrywise and op.arity == 1),
    *["pi * x", "polygamma(2, x)", "where(x > y, y, z)", "maximum(x, y)", "minimum(x, y)", "clip(x, y, z)"],
    *(
        f"{name}({argument})"
        for name in ("sum", "mean", "norm", "logsumexp", "softmax", "log_softmax")
        for argument in ("x", "X, axis=0", "X, axis=1", "T, axis=-1", "T, axis=(0, 2)")
    ),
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
