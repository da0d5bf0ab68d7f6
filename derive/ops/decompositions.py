"""Decompositions of a matrix. Each factor is a primitive, whose differential follows from the equations that they meet.

The signs of eigenvectors and singular vectors, and of R's rows, are arbitrary: a claim must hold for every choice.
`eigh` and `cholesky` are of a matrix's symmetric part. The others are of a matrix that has no more columns than rows.
"""

from __future__ import annotations

from collections.abc import Callable

from derive.core.expr import ZERO, Add, Compare, Expr, MatMul, aligned, eye
from derive.core.facts import is_definite, is_semidefinite, is_symmetric
from derive.core.op import Call, Facts, Op
from derive.core.shapes import from_numpy
from derive.core.sizes import ONE
from derive.core.spelling import spell_call
from derive.ops.entrywise import where
from derive.ops.linear_algebra import diagonal, inv, tril, triu
from derive.ops.rules import always, if_first, needs


def _part_of(name: str, place: int, *options: str) -> Callable[[Call], str]:
    return lambda call: f"{spell_call(name, call.argument, *options)}[{place}]"


def _chain(*factors: Expr) -> Expr:
    return MatMul(factors)


def for_each_column(values: Expr, matrix: Expr) -> Expr:
    """A value for each column of the matrix, so that it broadcasts against it."""
    return aligned(values, from_numpy((*matrix.shape[:-2], ONE, matrix.shape[-1])))


def _symmetric_part(matrix: Expr) -> Expr:
    return Add((matrix, matrix.T)) / 2


inverse_gaps = Op(  # of the Daleckii-Krein formula
    "inverse_gaps",
    "(n)->(n,n)",
    entries=lambda x, i, j: where(Compare("!=", i, j), 1 / (x[j] - x[i]), 0),
    needs=needs("distinct"),
)


# S = C Cᵀ


def _change_of_cholesky(C: Call, dS: Expr) -> Expr:
    """C⁻¹ dS C⁻ᵀ is C⁻¹ dC plus its transpose, and C⁻¹ dC is lower triangular."""
    whole = _chain(inv(C), _symmetric_part(dS), inv(C).T)
    return _chain(C, tril(whole) - whole * eye(C.shape[-1]) / 2)


cholesky = Op(
    "cholesky",
    "(n,n)->(n,n)",
    latex=r"\mathrm{chol}(#0)",
    differential=_change_of_cholesky,
    needs=needs("definite"),
    facts=Facts(invertible=always, positive_diagonal=True),
)


# S = U diag(λ) Uᵀ, with λ ascending


def _change_of_eigenvalues(call: Call, dS: Expr) -> Expr:
    U = eigenvectors(call.argument)
    return diagonal(_chain(U.T, dS, U))


def _change_of_eigenvectors(U: Call, dS: Expr) -> Expr:
    return _chain(U, inverse_gaps(eigvalsh(U.argument)) * _chain(U.T, _symmetric_part(dS), U))


eigvalsh: Op = Op(
    "eigvalsh",
    "(n,n)->(n)",
    latex=r"\lambda(#0)",
    differential=_change_of_eigenvalues,
    facts=Facts(positive=if_first(is_definite), nonnegative=if_first(is_semidefinite)),
)
eigenvectors: Op = Op(
    "eigenvectors",
    "(n,n)->(n,n)",
    latex=r"\mathrm{eigvecs}(#0)",
    differential=_change_of_eigenvectors,
    spelling=_part_of("eigh", 1),
    facts=Facts(orthonormal=True, invertible=always),
)


# A = U diag(s) Vᵀ, with s descending


def _in_singular_bases(A: Expr, dA: Expr) -> tuple[Expr, Expr, Expr]:
    """P = Uᵀ dA V, the singular values as a row, and 1 / (s[j]² - s[i]²)."""
    P = _chain(left_singular(A).T, dA, right_singular(A).T)
    return P, for_each_column(svdvals(A), P), inverse_gaps(svdvals(A) ** 2)


def _change_of_left_singular(U: Call, dA: Expr) -> Expr:
    P, s, gaps = _in_singular_bases(U.argument, dA)
    within = _chain(U, gaps * Add((P * s, s.T * P.T)))
    if U.shape[-2] is U.shape[-1]:
        return within
    return within + (_chain(dA, right_singular(U.argument).T) - _chain(U, P)) / s


def _change_of_right_singular(Vt: Call, dA: Expr) -> Expr:
    P, s, gaps = _in_singular_bases(Vt.argument, dA)
    return _chain((gaps * Add((s.T * P, P.T * s))).T, Vt)


svdvals: Op = Op(
    "svdvals",
    "(m,n)->(n)",
    latex=r"\sigma(#0)",
    differential=lambda call, dA: diagonal(_in_singular_bases(call.argument, dA)[0]),
    kinks=lambda call: [(call, ZERO)],
    facts=Facts(nonnegative=always),
)
left_singular: Op = Op(
    "left_singular",
    "(m,n)->(m,n)",
    latex=r"\mathrm{svd}_U(#0)",
    differential=_change_of_left_singular,
    spelling=_part_of("svd", 0, "full_matrices=False"),
    facts=Facts(orthonormal=True),
)
right_singular: Op = Op(  # Vᵀ, as NumPy gives it
    "right_singular",
    "(m,n)->(n,n)",
    latex=r"\mathrm{svd}_{V^{\top}}(#0)",
    differential=_change_of_right_singular,
    spelling=_part_of("svd", 2, "full_matrices=False"),
    facts=Facts(orthonormal=True, invertible=always),
)


# A = Q R


def _relative_change_of_r(A: Expr, dA: Expr) -> Expr:
    """dR R⁻¹. It is upper triangular, and differs from Qᵀ dA R⁻¹ by Qᵀ dQ, which is skew."""
    whole = _chain(qr_q(A).T, dA, inv(qr_r(A)))
    return triu(whole) + tril(whole, detail=-1).T


qr_q: Op = Op(
    "qr_q",
    "(m,n)->(m,n)",
    latex=r"\mathrm{qr}_Q(#0)",
    differential=lambda Q, dA: _chain(dA, inv(qr_r(Q.argument))) - _chain(Q, _relative_change_of_r(Q.argument, dA)),
    spelling=_part_of("qr", 0),
    needs=needs("full_rank"),
    facts=Facts(orthonormal=True),
)
qr_r: Op = Op(
    "qr_r",
    "(m,n)->(n,n)",
    latex=r"\mathrm{qr}_R(#0)",
    differential=lambda R, dA: _chain(_relative_change_of_r(R.argument, dA), R),
    spelling=_part_of("qr", 1),
    needs=needs("full_rank"),
    facts=Facts(invertible=always),
)


def _change_of_pseudoinverse(P: Call, dA: Expr) -> Expr:
    """Golub and Pereyra's formula, which holds as long as the rank stays the same."""
    A = P.argument
    rows, columns = (eye(size) for size in A.shape[-2:])
    return Add(
        (
            -_chain(P, dA, P),
            _chain(P, P.T, dA.T, rows - _chain(A, P)),
            _chain(columns - _chain(P, A), dA.T, P.T, P),
        )
    )


pinv = Op(
    "pinv",
    "(m,n)->(n,m)",
    latex="#0^{+}",
    differential=_change_of_pseudoinverse,
    needs=needs("full_rank"),
    facts=Facts(symmetric=if_first(is_symmetric)),
)
