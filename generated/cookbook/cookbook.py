# Written by derive from its catalog, which replaces this file only while it is unedited (digest be87beb67599470c).
"""Identities of The Matrix Cookbook

Symbols:
    A, B, C, X: matrix(n, n)
    E, F, V, Z: matrix(m, n)
    U, U_2: matrix(n, m)
    M, N: matrix(m, m)
    G: matrix(p, m)
    H: matrix(n, p)
    H_2: matrix(n, q)
    J: matrix(p, n)
    K, K_2: matrix(m, p)
    T, T_2: matrix(p, q)
    S: symmetric matrix(n, n)
    W, W_2: symmetric matrix(m, m)
    P: spd matrix(n, n)
    R: spd matrix(m, m)
    a, b, c, x: vector(n)
    u, y: vector(m)
    d: vector(p)
    alpha, beta, sigma, t: scalar
    A_2: matrix(2, 2)
    A_3: matrix(3, 3)
    A_4: matrix(4, 4)
    S_2: symmetric matrix(2, 2)
    H_1: matrix(n, p)
    D: diagonal matrix(n, n)
    L: lower matrix(n, n)
    Z_2: matrix(s, r)
    O: matrix(q, r)
    O_2: matrix(r, s)

Formulas:
    lambda_1 = (trace(S_2) + sqrt(trace(S_2)**2 - 4 * det(S_2))) / 2
    lambda_2 = (trace(S_2) - sqrt(trace(S_2)**2 - 4 * det(S_2))) / 2
    E_t = E + t * F
    Z_t = Z + t * V
    H_t = H + t * H_1
    T_t = T + t * T_2
    A_t = A + t * B
    P_t = P + t * (B - B.T)
    Y = A + t * B + t**2 * C
    Omega = inv(X)
    phi = trace(C @ Omega @ Omega.T) + sum(sin(Omega))
    psi = tanh(E @ x) + u
    rho = exp(J @ x)
    f_2 = x.T @ X @ x + b.T @ x
    Phi = tanh(G @ Z)
    chi = trace(Phi @ A @ Phi.T) + sum(exp(Phi))
    Q = S + B
    omega = trace(A @ Q @ Q) + sum(sin(Q))
    S_L = L + L.T - diag(diag(L))
    Z_r = Z @ inv(Z.T @ Z)
    Pi = Z @ H
    Pi_plus = H.T @ inv(H @ H.T) @ inv(Z.T @ Z) @ Z.T
    Z_1 = Z + u @ a.T
    Z_plus = inv(Z.T @ Z) @ Z.T
    beta_1 = 1 + a.T @ Z_plus @ u
    v_1 = Z_plus @ u
    h_1 = Z_plus.T @ a
    w_1 = (eye(m) - Z @ Z_plus) @ u
    U_1 = U + b @ y.T
    U_plus = U.T @ inv(U @ U.T)
    beta_2 = 1 + y.T @ U_plus @ b
    v_2 = U_plus @ b
    h_2 = U_plus.T @ y
    w_2 = (eye(m) - U_plus @ U).T @ y

Holds where trace(S_2)**2 - 4 * det(S_2) >= 0; X is invertible; Z.T @ Z is invertible; H @ H.T is
invertible; U @ U.T is invertible.
"""

from __future__ import annotations

import math
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from operator import itemgetter
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike, NDArray

# The formulas. `over_rows` calls `rows` on one block of rows after another, and adds up what it returns.


def _t4_factors(t4: Array) -> _Factors:
    t4_factors = _Factors(t4, "t4", "symmetric")
    return t4_factors


def _Z_r(Z: Array, t4_factors: _Factors) -> Array:
    Z_r = t4_factors.solve(Z.T).T
    return Z_r


def _t7_factors(t7: Array) -> _Factors:
    t7_factors = _Factors(t7, "t7", "symmetric")
    return t7_factors


def _U_plus(U: Array, t7_factors: _Factors) -> Array:
    U_plus = t7_factors.solve(U).T
    return U_plus


def _v_1(u: Array, Z_r: Array) -> Array:
    v_1 = Z_r.T.dot(u)
    return v_1


def _h_2(y: Array, U_plus: Array) -> Array:
    h_2 = U_plus.T.dot(y)
    return h_2


def _compute_lambda_1(S_2: Array) -> Scalar:
    sum_S_2 = np.trace(S_2)
    lambda_1 = (sum_S_2 + np.sqrt(sum_S_2 ** 2 - 4 * np.linalg.det(S_2))) / 2
    return lambda_1


def _compute_lambda_2(S_2: Array) -> Scalar:
    sum_S_2 = np.trace(S_2)
    lambda_2 = (sum_S_2 - np.sqrt(sum_S_2 ** 2 - 4 * np.linalg.det(S_2))) / 2
    return lambda_2


def _compute_E_t(E: Array, F: Array, t: Scalar) -> Array:
    E_t = E + t * F
    return E_t


def _compute_Z_t(V: Array, Z: Array, t: Scalar) -> Array:
    Z_t = Z + t * V
    return Z_t


def _compute_H_t(H: Array, t: Scalar, H_1: Array) -> Array:
    H_t = H + t * H_1
    return H_t


def _compute_T_t(T: Array, T_2: Array, t: Scalar) -> Array:
    T_t = T + t * T_2
    return T_t


def _compute_A_t(A: Array, B: Array, t: Scalar) -> Array:
    A_t = A + t * B
    return A_t


def _compute_P_t(B: Array, P: Array, t: Scalar) -> Array:
    P_t = P + t * (B - B.T)
    return P_t


def _compute_Y(A: Array, B: Array, C: Array, t: Scalar) -> Array:
    Y = A + t * B + t ** 2 * C
    return Y


def _compute_phi(C: Array, X: Array) -> Scalar:
    X_factors = _Factors(X, "X")
    Omega = X_factors.inv()
    phi = _inner(X_factors.solve(C.T, transposed=True).T, Omega) + np.sin(Omega).sum()
    return phi


def _compute_psi(E: Array, x: Array, u: Array, over_rows: Any) -> Array:
    def rows(E: Array, x: Array) -> tuple[Any, ...]:
        E = E.T
        t1 = E.dot(x)
        return (t1,)

    (t1,) = over_rows(rows, E.T, x, sparse=1)
    psi = np.tanh(t1) + u
    return psi


def _compute_rho(J: Array, x: Array, over_rows: Any) -> Array:
    def rows(J: Array, x: Array) -> tuple[Any, ...]:
        J = J.T
        t2 = J.dot(x)
        return (t2,)

    (t2,) = over_rows(rows, J.T, x, sparse=1)
    rho = np.exp(t2)
    return rho


def _compute_f_2(X: Array, b: Array, x: Array) -> Scalar:
    f_2 = X.T.dot(x).dot(x) + b.dot(x)
    return f_2


def _compute_chi(A: Array, Z: Array, G: Array, n: int, p: int, over_rows: Any) -> Scalar:
    def rows(Z: Array, G: Array) -> tuple[Any, ...]:
        G = G.T
        t3 = _matmul(G, Z)
        return (t3,)

    (t3,) = over_rows(rows, Z, G.T, sparse=1, sums=n * p)
    Phi = np.tanh(t3)
    chi = _inner(_gram(Phi), A) + np.exp(Phi).sum()
    return chi


def _compute_omega(A: Array, B: Array, S: Array) -> Scalar:
    Q = S + B
    omega = _inner(_matmul(A, Q), Q.T) + np.sin(Q).sum()
    return omega


def _compute_S_L(L: Array) -> Array:
    S_L = _add_diagonal(L + L.T, -np.diagonal(L))
    return S_L


def _compute_Z_r(Z: Array, n: int, over_rows: Any) -> Array:
    def rows(Z: Array) -> tuple[Any, ...]:
        t4 = _gram(Z)
        return (t4,)

    (t4,) = over_rows(rows, Z, sparse=1, sums=n * n)
    t4_factors = _t4_factors(t4)

    def rows(Z: Array) -> tuple[Any, ...]:
        Z_r = _Z_r(Z, t4_factors)
        return (Z_r,)

    (Z_r,) = over_rows(rows, Z, stacked=1, width=n)
    return Z_r


def _compute_Pi(Z: Array, H: Array, m: int, p: int, over_rows: Any) -> Array:
    def rows(Z: Array, H: Array) -> tuple[Any, ...]:
        Z = Z.T
        Pi = _matmul(Z, H)
        return (Pi,)

    (Pi,) = over_rows(rows, Z.T, H, sparse=1, sums=m * p)
    return Pi


def _compute_Pi_plus(Z: Array, H: Array, n: int, p: int, over_rows: Any) -> Array:
    t5 = _Factors(_gram(H.T), "a matrix", "symmetric")

    def rows(Z: Array) -> tuple[Any, ...]:
        t4 = _gram(Z)
        return (t4,)

    (t4,) = over_rows(rows, Z, sparse=1, sums=n * n)
    t4_factors = _t4_factors(t4)
    t6 = t4_factors.solve(t5.solve(H)).T

    def rows(Z: Array) -> tuple[Any, ...]:
        Pi_plus = _matmul(t6, Z.T)
        return (Pi_plus.T,)

    (Pi_plus,) = over_rows(rows, Z, stacked=1, sparse=1, width=p)
    Pi_plus = Pi_plus.T
    return Pi_plus


def _compute_Z_1(Z: Array, a: Array, u: Array) -> Array:
    Z_1 = Z + _outer(u, a)
    return Z_1


def _compute_beta_1(Z: Array, a: Array, u: Array, n: int, over_rows: Any) -> Scalar:
    def rows(Z: Array) -> tuple[Any, ...]:
        t4 = _gram(Z)
        return (t4,)

    (t4,) = over_rows(rows, Z, sparse=1, sums=n * n)
    t4_factors = _t4_factors(t4)

    def rows(Z: Array, u: Array) -> tuple[Any, ...]:
        Z_r = _Z_r(Z, t4_factors)
        v_1 = _v_1(u, Z_r)
        return (v_1,)

    (v_1,) = over_rows(rows, Z, u, width=n)
    beta_1 = 1 + a.dot(v_1)
    return beta_1


def _compute_v_1(Z: Array, u: Array, n: int, over_rows: Any) -> Array:
    def rows(Z: Array) -> tuple[Any, ...]:
        t4 = _gram(Z)
        return (t4,)

    (t4,) = over_rows(rows, Z, sparse=1, sums=n * n)
    t4_factors = _t4_factors(t4)

    def rows(Z: Array, u: Array) -> tuple[Any, ...]:
        Z_r = _Z_r(Z, t4_factors)
        v_1 = _v_1(u, Z_r)
        return (v_1,)

    (v_1,) = over_rows(rows, Z, u, width=n)
    return v_1


def _compute_h_1(Z: Array, a: Array, n: int, over_rows: Any) -> Array:
    def rows(Z: Array) -> tuple[Any, ...]:
        t4 = _gram(Z)
        return (t4,)

    (t4,) = over_rows(rows, Z, sparse=1, sums=n * n)
    t4_factors = _t4_factors(t4)

    def rows(Z: Array) -> tuple[Any, ...]:
        Z_r = _Z_r(Z, t4_factors)
        h_1 = Z_r.dot(a)
        return (h_1,)

    (h_1,) = over_rows(rows, Z, stacked=1, width=n)
    return h_1


def _compute_w_1(Z: Array, u: Array, n: int, over_rows: Any) -> Array:
    def rows(Z: Array) -> tuple[Any, ...]:
        t4 = _gram(Z)
        return (t4,)

    (t4,) = over_rows(rows, Z, sparse=1, sums=n * n)
    t4_factors = _t4_factors(t4)

    def rows(Z: Array, u: Array) -> tuple[Any, ...]:
        Z_r = _Z_r(Z, t4_factors)
        v_1 = _v_1(u, Z_r)
        return (v_1,)

    (v_1,) = over_rows(rows, Z, u, width=n)

    def rows(Z: Array, u: Array) -> tuple[Any, ...]:
        w_1 = u - Z.dot(v_1)
        return (w_1,)

    (w_1,) = over_rows(rows, Z, u, stacked=1, sparse=1)
    return w_1


def _compute_U_1(U: Array, b: Array, y: Array) -> Array:
    U_1 = U + _outer(b, y)
    return U_1


def _compute_beta_2(U: Array, b: Array, y: Array, n: int, over_rows: Any) -> Scalar:
    def rows(U: Array) -> tuple[Any, ...]:
        U = U.T
        t7 = _gram(U.T)
        return (t7,)

    (t7,) = over_rows(rows, U.T, sparse=1, sums=n * n)
    t7_factors = _t7_factors(t7)

    def rows(U: Array, y: Array) -> tuple[Any, ...]:
        U = U.T
        U_plus = _U_plus(U, t7_factors)
        h_2 = _h_2(y, U_plus)
        return (h_2,)

    (h_2,) = over_rows(rows, U.T, y, width=n)
    beta_2 = 1 + h_2.dot(b)
    return beta_2


def _compute_v_2(U: Array, b: Array, n: int, over_rows: Any) -> Array:
    def rows(U: Array) -> tuple[Any, ...]:
        U = U.T
        t7 = _gram(U.T)
        return (t7,)

    (t7,) = over_rows(rows, U.T, sparse=1, sums=n * n)
    t7_factors = _t7_factors(t7)

    def rows(U: Array) -> tuple[Any, ...]:
        U = U.T
        U_plus = _U_plus(U, t7_factors)
        v_2 = U_plus.dot(b)
        return (v_2,)

    (v_2,) = over_rows(rows, U.T, stacked=1, width=n)
    return v_2


def _compute_h_2(U: Array, y: Array, n: int, over_rows: Any) -> Array:
    def rows(U: Array) -> tuple[Any, ...]:
        U = U.T
        t7 = _gram(U.T)
        return (t7,)

    (t7,) = over_rows(rows, U.T, sparse=1, sums=n * n)
    t7_factors = _t7_factors(t7)

    def rows(U: Array, y: Array) -> tuple[Any, ...]:
        U = U.T
        U_plus = _U_plus(U, t7_factors)
        h_2 = _h_2(y, U_plus)
        return (h_2,)

    (h_2,) = over_rows(rows, U.T, y, width=n)
    return h_2


def _compute_w_2(U: Array, y: Array, n: int, over_rows: Any) -> Array:
    def rows(U: Array) -> tuple[Any, ...]:
        U = U.T
        t7 = _gram(U.T)
        return (t7,)

    (t7,) = over_rows(rows, U.T, sparse=1, sums=n * n)
    t7_factors = _t7_factors(t7)

    def rows(U: Array, y: Array) -> tuple[Any, ...]:
        U = U.T
        U_plus = _U_plus(U, t7_factors)
        h_2 = _h_2(y, U_plus)
        return (h_2,)

    (h_2,) = over_rows(rows, U.T, y, width=n)

    def rows(U: Array, y: Array) -> tuple[Any, ...]:
        U = U.T
        w_2 = y - U.T.dot(h_2)
        return (w_2,)

    (w_2,) = over_rows(rows, U.T, y, stacked=1, sparse=1)
    return w_2


# The functions to call


def lambda_1(S_2: ArrayLike) -> Scalar:
    """lambda_1 = (trace(S_2) + sqrt(trace(S_2)**2 - 4 * det(S_2))) / 2

    Returns a scalar.

        S_2: symmetric matrix(2, 2)

    Holds where trace(S_2)**2 - 4 * det(S_2) >= 0.
    """
    return _checked_lambda_1(S_2)


def lambda_2(S_2: ArrayLike) -> Scalar:
    """lambda_2 = (trace(S_2) - sqrt(trace(S_2)**2 - 4 * det(S_2))) / 2

    Returns a scalar.

        S_2: symmetric matrix(2, 2)

    Holds where trace(S_2)**2 - 4 * det(S_2) >= 0.
    """
    return _checked_lambda_2(S_2)


def E_t(E: ArrayLike, F: ArrayLike, t: Scalar) -> Array:
    """E_t = E + t * F

    Returns an array of shape (m, n).

        E, F: matrix(m, n)
        t: scalar
    """
    return _checked_E_t(E, F, t)


def Z_t(V: ArrayLike, Z: ArrayLike, t: Scalar) -> Array:
    """Z_t = Z + t * V

    Returns an array of shape (m, n).

        V, Z: matrix(m, n)
        t: scalar
    """
    return _checked_Z_t(V, Z, t)


def H_t(H: ArrayLike, t: Scalar, H_1: ArrayLike) -> Array:
    """H_t = H + t * H_1

    Returns an array of shape (n, p).

        H: matrix(n, p)
        t: scalar
        H_1: matrix(n, p)
    """
    return _checked_H_t(H, t, H_1)


def T_t(T: ArrayLike, T_2: ArrayLike, t: Scalar) -> Array:
    """T_t = T + t * T_2

    Returns an array of shape (p, q).

        T, T_2: matrix(p, q)
        t: scalar
    """
    return _checked_T_t(T, T_2, t)


def A_t(A: ArrayLike, B: ArrayLike, t: Scalar) -> Array:
    """A_t = A + t * B

    Returns an array of shape (n, n).

        A, B: matrix(n, n)
        t: scalar
    """
    return _checked_A_t(A, B, t)


def P_t(B: ArrayLike, P: ArrayLike, t: Scalar) -> Array:
    """P_t = P + t * (B - B.T)

    Returns an array of shape (n, n).

        B: matrix(n, n)
        P: spd matrix(n, n)
        t: scalar
    """
    return _checked_P_t(B, P, t)


def Y(A: ArrayLike, B: ArrayLike, C: ArrayLike, t: Scalar) -> Array:
    """Y = A + t * B + t**2 * C

    Returns an array of shape (n, n).

        A, B, C: matrix(n, n)
        t: scalar
    """
    return _checked_Y(A, B, C, t)


def phi(C: ArrayLike, X: ArrayLike) -> Scalar:
    """phi = trace(C @ Omega @ Omega.T) + sum(sin(Omega))

    Returns a scalar.

        C, X: matrix(n, n)

    Holds where X is invertible.
    """
    return _checked_phi(C, X)


def psi(E: ArrayLike, x: ArrayLike, u: ArrayLike) -> Array:
    """psi = tanh(E @ x) + u

    Returns a 1-D array of length m.

        E: matrix(m, n)
        x: vector(n)
        u: vector(m)
    """
    return _checked_psi(E, x, u)


def rho(J: ArrayLike, x: ArrayLike) -> Array:
    """rho = exp(J @ x)

    Returns a 1-D array of length p.

        J: matrix(p, n)
        x: vector(n)
    """
    return _checked_rho(J, x)


def f_2(X: ArrayLike, b: ArrayLike, x: ArrayLike) -> Scalar:
    """f_2 = x.T @ X @ x + b.T @ x

    Returns a scalar.

        X: matrix(n, n)
        b, x: vector(n)
    """
    return _checked_f_2(X, b, x)


def chi(A: ArrayLike, Z: ArrayLike, G: ArrayLike) -> Scalar:
    """chi = trace(Phi @ A @ Phi.T) + sum(exp(Phi))

    Returns a scalar.

        A: matrix(n, n)
        Z: matrix(m, n)
        G: matrix(p, m)
    """
    return _checked_chi(A, Z, G)


def omega(A: ArrayLike, B: ArrayLike, S: ArrayLike) -> Scalar:
    """omega = trace(A @ Q @ Q) + sum(sin(Q))

    Returns a scalar.

        A, B: matrix(n, n)
        S: symmetric matrix(n, n)
    """
    return _checked_omega(A, B, S)


def S_L(L: ArrayLike) -> Array:
    """S_L = L + L.T - diag(diag(L))

    Returns an array of shape (n, n).

        L: lower matrix(n, n)
    """
    return _checked_S_L(L)


def Z_r(Z: ArrayLike) -> Array:
    """Z_r = Z @ inv(Z.T @ Z)

    Returns an array of shape (m, n).

        Z: matrix(m, n)

    Holds where Z.T @ Z is invertible.
    """
    return _checked_Z_r(Z)


def Pi(Z: ArrayLike, H: ArrayLike) -> Array:
    """Pi = Z @ H

    Returns an array of shape (m, p).

        Z: matrix(m, n)
        H: matrix(n, p)
    """
    return _checked_Pi(Z, H)


def Pi_plus(Z: ArrayLike, H: ArrayLike) -> Array:
    """Pi_plus = H.T @ inv(H @ H.T) @ inv(Z.T @ Z) @ Z.T

    Returns an array of shape (p, m).

        Z: matrix(m, n)
        H: matrix(n, p)

    Holds where H @ H.T is invertible; Z.T @ Z is invertible.
    """
    return _checked_Pi_plus(Z, H)


def Z_1(Z: ArrayLike, a: ArrayLike, u: ArrayLike) -> Array:
    """Z_1 = Z + u @ a.T

    Returns an array of shape (m, n).

        Z: matrix(m, n)
        a: vector(n)
        u: vector(m)
    """
    return _checked_Z_1(Z, a, u)


def beta_1(Z: ArrayLike, a: ArrayLike, u: ArrayLike) -> Scalar:
    """beta_1 = 1 + a.T @ Z_plus @ u

    Returns a scalar.

        Z: matrix(m, n)
        a: vector(n)
        u: vector(m)

    Holds where Z.T @ Z is invertible.
    """
    return _checked_beta_1(Z, a, u)


def v_1(Z: ArrayLike, u: ArrayLike) -> Array:
    """v_1 = Z_plus @ u

    Returns a 1-D array of length n.

        Z: matrix(m, n)
        u: vector(m)

    Holds where Z.T @ Z is invertible.
    """
    return _checked_v_1(Z, u)


def h_1(Z: ArrayLike, a: ArrayLike) -> Array:
    """h_1 = Z_plus.T @ a

    Returns a 1-D array of length m.

        Z: matrix(m, n)
        a: vector(n)

    Holds where Z.T @ Z is invertible.
    """
    return _checked_h_1(Z, a)


def w_1(Z: ArrayLike, u: ArrayLike) -> Array:
    """w_1 = (eye(m) - Z @ Z_plus) @ u

    Returns a 1-D array of length m.

        Z: matrix(m, n)
        u: vector(m)

    Holds where Z.T @ Z is invertible.
    """
    return _checked_w_1(Z, u)


def U_1(U: ArrayLike, b: ArrayLike, y: ArrayLike) -> Array:
    """U_1 = U + b @ y.T

    Returns an array of shape (n, m).

        U: matrix(n, m)
        b: vector(n)
        y: vector(m)
    """
    return _checked_U_1(U, b, y)


def beta_2(U: ArrayLike, b: ArrayLike, y: ArrayLike) -> Scalar:
    """beta_2 = 1 + y.T @ U_plus @ b

    Returns a scalar.

        U: matrix(n, m)
        b: vector(n)
        y: vector(m)

    Holds where U @ U.T is invertible.
    """
    return _checked_beta_2(U, b, y)


def v_2(U: ArrayLike, b: ArrayLike) -> Array:
    """v_2 = U_plus @ b

    Returns a 1-D array of length m.

        U: matrix(n, m)
        b: vector(n)

    Holds where U @ U.T is invertible.
    """
    return _checked_v_2(U, b)


def h_2(U: ArrayLike, y: ArrayLike) -> Array:
    """h_2 = U_plus.T @ y

    Returns a 1-D array of length n.

        U: matrix(n, m)
        y: vector(m)

    Holds where U @ U.T is invertible.
    """
    return _checked_h_2(U, y)


def w_2(U: ArrayLike, y: ArrayLike) -> Array:
    """w_2 = (eye(m) - U_plus @ U).T @ y

    Returns a 1-D array of length m.

        U: matrix(n, m)
        y: vector(m)

    Holds where U @ U.T is invertible.
    """
    return _checked_w_2(U, y)


# Support

Array: TypeAlias = NDArray[Any]


Scalar: TypeAlias = float | np.floating[Any]


def _matmul(a: Any, b: Any) -> Any:
    """a @ b. A long product with a short side is up to twice as fast in slices that BLAS need not copy."""
    if a.size * b.shape[1] < 50_000 and type(b) is np.ndarray:
        return a.dot(b)  # the cheapest to call
    (m, k), n = a.shape, b.shape[1]
    step = _THREADS.uncopied() // (min(m, k) * n)
    if not (type(a) is type(b) is np.ndarray and step >= 2 * min(m, k, n) and max(m, k) < 64 * step):
        return a.dot(b) if m < k and type(b) is np.ndarray else a @ b  # `@` keeps the GIL if its result is small
    end = max(m, k) // step * step
    if m < k:
        total = a[:, end:].dot(b[end:])
        if end:
            total += (a[:, :end].reshape(m, -1, step).swapaxes(0, 1) @ b[:end].reshape(-1, step, n)).sum(axis=0)
        return total
    b, result = np.ascontiguousarray(b), np.empty((m, n), np.result_type(a, b))
    if end:
        np.matmul(a[:end].reshape(-1, step, k), b, out=result[:end].reshape(-1, step, n))
    np.matmul(a[end:], b, out=result[end:])
    return result


def _outer(*vectors: Array) -> Any:
    """u @ v.T, summed over one pair of vectors after another, as a single matrix product."""
    if len(vectors) > 2:
        return np.array(vectors[::2]).T.dot(np.array(vectors[1::2]))
    u, v = vectors
    return u[:, None].dot(v[None]) if len(u) * len(v) < 250_000 else u[:, None] * v  # as in _inner


def _inner(a: Array, b: Array) -> Any:
    """The sum of a * b."""
    if a.flags.f_contiguous:
        a, b = a.T, b.T
    if a.size < 200_000:
        return np.vdot(a, b)
    with _THREADS:  # BLAS would wake its threads for this, and they would then spin in the way of others
        return np.vdot(a, b)


def _gram(x: Any, weights: Any = None) -> Any:
    """x.T @ diag(weights) @ x. The product of a matrix with itself takes half the work."""
    if not isinstance(x, np.ndarray):
        return (x.T @ (x if weights is None else x.multiply(weights[:, None]))).toarray()
    size = x.shape[1]
    if 4000 <= x.size < 2_000_000 and size <= 256 and _THREADS.uncopied():
        result, weighted = np.empty((size, size), x.dtype), x if weights is None else x * weights[:, None]
        for k in range(0, size, 32):  # strips of one triangle are thin products
            result[k:, k : k + 32] = strip = _matmul(x[:, k:].T, weighted[:, k : k + 32])
            result[k : k + 32, k:] = strip.T
        return result
    if weights is not None:
        if x.size < 4000 or not weights.min() >= 0:
            return (x.T * weights).dot(x)
        x = x * np.sqrt(weights)[:, None]
    return x.T.dot(x)


def _add_diagonal(a: Array, amounts: Any) -> Any:
    a = a.copy()
    a.reshape(-1)[:: len(a) + 1] += amounts
    return a


class _Factors:
    """One factorisation for all solves, the inverse and the determinant: Cholesky's where it exists, or else LU.

    `name` is for the error if there is none. A matrix with no name gives NaN instead.
    """

    def __init__(self, a: Array, name: str | None, declared: str = "") -> None:
        self.prefix, self.kind, self.pivots = "s" if a.dtype == np.float32 else "d", declared, None
        if declared in ("lower", "upper"):
            self.factor, failed = a, not a.diagonal().all()
        elif declared or (a == a.T).all():
            self.kind, (self.factor, failed) = "spd", self.lapack("potrf", a.T, lower=True)
        if not self.kind or (failed and declared in ("", "symmetric")):
            self.kind, (self.factor, self.pivots, failed) = "", self.lapack("getrf", a)
        if failed and name:
            raise np.linalg.LinAlgError(f"{name} must be {'positive definite' if self.kind == 'spd' else 'invertible'}")
        if failed:
            self.factor = np.full_like(a, np.nan)

    def lapack(self, routine: str, *arguments: Any, **options: Any) -> Any:
        function = getattr(scipy.linalg.lapack, self.prefix + routine)
        if not 500 < arguments[-1].size < 250_000:
            return function(*arguments, **options)
        with _THREADS:  # LAPACK would start threads for this much, and lose by them
            return function(*arguments, **options)

    def solve(self, b: Array, transposed: bool = False) -> Any:
        if b.ndim > 2:
            return self.solve(b.reshape(len(b), -1), transposed).reshape(b.shape)
        if self.kind == "spd":
            return self.lapack("potrs", self.factor, b, lower=True)[0]
        if self.kind:
            return self.lapack("trtrs", self.factor, b, lower=self.kind == "lower", trans=transposed)[0]
        # SciPy shifts the pivots in place during the call, so threads must not share them.
        return self.lapack("getrs", self.factor, np.array(self.pivots), b, trans=transposed)[0]

    def inv(self) -> Any:
        if self.kind != "spd":
            return self.solve(np.eye(len(self.factor), dtype=self.factor.dtype))
        if len(self.factor) < 40:
            root = self.lapack("trtri", self.factor, lower=True)[0]
            return root.T.dot(root)
        half = self.lapack("potri", self.factor, lower=True)[0]
        whole = np.add(half.T, half, order="C")
        np.fill_diagonal(whole, half.diagonal())
        return whole

    def logdet(self) -> Any:
        return np.log(np.abs(self.factor.diagonal())).sum() * (2 if self.kind == "spd" else 1)

    def log_of_det(self) -> Any:
        swaps = 0 if self.pivots is None else np.count_nonzero(self.pivots != np.arange(len(self.factor)))
        return self.logdet() + np.log(np.sign(self.factor.diagonal()).prod() * (-1) ** int(swaps))


class _Threads:
    """Inside `with`, BLAS is held to one thread. It gives the number that BLAS was allowed.

    Some libraries take a limit only from one thread, and others keep one for each. So the thread that sets a limit also
    restores it, and other callers wait for their turn.
    """

    def __init__(self) -> None:
        self.libraries: Any = None
        self.held: list[tuple[Any, int]] = []
        self.local = threading.local()  # `depth` counts the `with` blocks that this thread is in
        self.lock, self.process = threading.Lock(), os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def blas(self) -> Any:
        if self.libraries is None:
            from threadpoolctl import ThreadpoolController

            self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        return self.libraries

    def uncopied(self) -> int:
        """The most multiplications for which BLAS does not first copy the operands: OpenBLAS can, with AVX-512."""
        kinds = {getattr(library, "architecture", None) for library in self.blas()}
        return 1_000_000 if kinds & {"SkylakeX", "Cooperlake", "SapphireRapids"} else 0

    def __enter__(self) -> int:
        if depth := getattr(self.local, "depth", 0):
            self.local.depth = depth + 1
            return 1
        if self.process != os.getpid():  # a thread that had its turn during the fork does not exist here
            self.lock, self.process = threading.Lock(), os.getpid()
            self.restore()
        libraries = self.blas()
        self.lock.acquire()
        limits = [library.get_num_threads() for library in libraries]
        # A limit of 1 may be another module's hold, which is not ours to restore.
        self.held = [(library, limit) for library, limit in zip(libraries, limits, strict=True) if limit > 1]
        self.local.depth, self.local.has_turn = 1, bool(self.held)
        for library, _ in self.held:
            library.set_num_threads(1)
        if not self.held:
            self.lock.release()
        return min(limits, default=1)

    def __exit__(self, *_: object) -> None:
        self.local.depth -= 1
        if not self.local.depth and self.local.has_turn:
            self.restore()
            self.lock.release()

    def restore(self) -> None:
        for library, limit in self.held:
            library.set_num_threads(limit)
            if hasattr(library, "clear_controlling_thread"):  # or no other thread could set a limit again
                library.clear_controlling_thread()
        self.held = []

    def map(self, work: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        results, todo, handling = [None] * len(tasks), iter(list(enumerate(tasks))), np.geterr()
        errors: list[BaseException] = []

        def drain() -> None:
            try:
                with np.errstate(**handling):  # which also restores the buffer's size
                    np.setbufsize(512)  # NumPy copies shorter rows than this to a buffer before it broadcasts
                    for place, task in todo:
                        results[place] = work(task)
            except BaseException as error:
                errors.append(error)
                list(todo)  # nothing more is begun

        def assist() -> None:
            self.local.depth = 1
            for library, _ in self.held:
                library.set_num_threads(1)  # for a library that keeps a limit for each thread
            drain()

        with self as count:
            helpers = []
            with suppress(RuntimeError):  # Python may start no threads once it is shutting down
                for _ in range(min(len(tasks), count) - 1):
                    helper = threading.Thread(target=assist)
                    helper.start()
                    helpers.append(helper)
            drain()
            for helper in helpers:
                helper.join()
        if errors:
            raise errors[0]
        return results


_THREADS = _Threads()


@cache
def _monomials(size: str) -> list[tuple[int, list[str]]]:
    """The coefficient and the names of each term."""
    found = []
    for sign, term in re.findall(r"(-?)([^+-]+)", size):
        factors = term.split("*")
        coefficient = math.prod(int(factor) for factor in factors if factor.isdigit())
        found.append((-coefficient if sign else coefficient, [factor for factor in factors if not factor.isdigit()]))
    return found


def _size(size: str, known: dict[str, Any]) -> int | None:
    """Its value, if that of each name in it is known."""
    total = 0
    for coefficient, names in _monomials(size):
        if any(known.get(name) is None for name in names):
            return None
        total += coefficient * math.prod(known[name] for name in names)
    return total


def _spaced(size: str) -> str:
    return re.sub(r"(?<=.)([+-])", r" \1 ", size)


def _require_sizes(sizes: Sequence[str], known: dict[str, Any]) -> None:
    for size in sizes:
        value = known.setdefault(size, None)
        if value is not None:
            if not isinstance(value, int | np.integer) or value < 1:
                raise ValueError(f"{_spaced(size)} must be a whole number from 1, not {value!r:.60}")
            known[size] = int(value)
    _solve_sizes(known)


def _solve_sizes(known: dict[str, Any]) -> None:
    """Finds each name that is the one unknown in a length, and refuses sizes that do not fit."""
    for size, length in list(known.items()):
        if size.isidentifier():
            continue
        monomials = _monomials(size)
        unknown = {name for _, names in monomials for name in names if known.get(name) is None}
        given = {name: known[name] for _, names in monomials for name in names if name not in unknown}
        values = " and ".join(f"{name} = {value}" for name, value in given.items())
        if not unknown:
            value: Any = _size(size, given)
            if value < 1 or length not in (value, None):
                raise ValueError(f"{_spaced(size)} must be {length or 'at least 1'}, but {values or 'is not'}")
        elif length and len(unknown) == 1:
            [name] = unknown
            at_zero, at_one = (_size(size, given | {name: k}) or 0 for k in (0, 1))
            if at_zero == at_one or any(names.count(name) > 1 for _, names in monomials):
                continue
            known[name], remainder = divmod(length - at_zero, at_one - at_zero)
            if remainder or known[name] < 1:
                where = f", with {values}" if values else ""
                raise ValueError(f"{_spaced(size)} must be {length}, but no whole {name} from 1 gives that{where}")
            _solve_sizes(known)  # the new name may reveal others


def _shaped(name: str, array: Any, sizes: list[str], known: dict[str, Any]) -> Any:
    """The array with these sizes, which become known. A column or a row serves as a vector."""
    shape, before = array.shape, dict(known)
    if (len(sizes) == 1 and array.ndim == 2 and 1 in shape) or (not sizes and array.size == 1):
        array = array.reshape((-1,) * len(sizes))
    fits = array.ndim == len(sizes)
    for size, length in sorted(zip(sizes, array.shape, strict=False), key=lambda pair: not pair[0].isidentifier()):
        fits = fits and (known.get(size) or _size(size, known)) in (length, None)
        known[size] = length
    if not fits:
        raise ValueError(f"{name} must be {_described(sizes, before)}, but has shape {shape}")
    if 0 in shape:
        raise ValueError(f"{name} must not be empty, but has shape {shape}")
    try:
        _solve_sizes(known)
    except ValueError as misfit:
        raise ValueError(f"{name} is {_described(sizes, {})} and has shape {shape}: {misfit}") from None
    return array


def _described(sizes: list[str], known: dict[str, Any]) -> str:
    """Such as "a matrix(N = 4, d)"."""
    values = {size: known.get(size) or _size(size, known) for size in sizes if not size.isdigit()}
    words = [_spaced(size) if values.get(size) is None else f"{_spaced(size)} = {values[size]}" for size in sizes]
    kind = {1: "vector", 2: "matrix"}.get(len(sizes), "tensor")
    return f"a {kind}({', '.join(words)})" if sizes else "a scalar"


_T = TypeVar("_T")


class _Symbol(NamedTuple):
    sizes: str
    properties: str = ""
    checks: Sequence[Callable[..., str | None]] = ()
    classes: str = ""


def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]


class _Checked(Generic[_T]):
    """A function of these `names` that checks them, and passes `function` what it asks for of them, of their sizes
    and of what is `known`. Types and shapes that have once passed as they are pass again at the cost of a look-up.
    """

    def __init__(
        self,
        function: Callable[..., _T],
        names: str,
        known: dict[str, Any] | None = None,
        sparse: str = "",
        lazy: str = "",
        factorised: str = "",
        optional: str = "",
        sizes: str = "",
    ) -> None:
        self.function, self.names, self.given = function, names.split(), known or {}
        self.sparse, self.lazy, self.factorised = sparse.split(), lazy.split(), factorised.split()
        self.wanted, self.optional, self.sizes = _parameters(function), optional.split(), sizes.split()
        self.symbols = {name: _SYMBOLS[name] for name in self.names if name in _SYMBOLS}
        self.passed: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *values: Any) -> _T:
        key: tuple[Any, ...] = ()
        for value in values:
            key += (value.shape, value.dtype) if type(value) is np.ndarray else (type(value),)
        if (passed := self.passed.get(key)) is None:
            return self.first_call(key, values)
        arrange, known, scalars, checks = passed
        for k, check in checks:
            if check(values[k]):
                return self.first_call(key, values)  # for its message
        arguments = [*values, *known]
        for k, dtype in scalars:
            arguments[k] = dtype(arguments[k])
        return self.function(*arrange(arguments))

    def first_call(self, key: tuple[Any, ...], values: tuple[Any, ...]) -> _T:
        known, wanted = self.known(*values), self.wanted
        if missing := [name for name in wanted if known.get(name) is None]:
            raise TypeError(f"{missing[0]} is needed for this, and was not given")
        given = dict(zip(self.names, values, strict=True))
        scalars = [
            name
            for name, value in given.items()
            if np.isscalar(value) and name in self.symbols and not known[name].shape
        ]
        same = [name for name, value in given.items() if known[name] is value and type(value) is np.ndarray]
        if wanted and len(self.passed) < 1000 and len(same) + len(scalars) == len(values):
            place = {name: k for k, name in enumerate(self.names)}
            order = [place.get(name, len(values) + k) for k, name in enumerate(wanted)]
            self.passed[key] = (
                itemgetter(*order) if len(order) > 1 else itemgetter(slice(order[0], order[0] + 1)),
                tuple(None if name in given else known[name] for name in wanted),
                [(place[name], known["dtype"]) for name in scalars],
                [(place[name], check) for name in given for check in _checks(name, known, name in self.factorised)],
            )
        return self.function(*[known[name] for name in wanted])

    def known(self, *values: Any) -> dict[str, Any]:
        """The arguments as arrays of one precision, and the sizes that they have."""
        given = dict(zip(self.names, values, strict=True))
        known = self.given | given
        _require_sizes(self.sizes, known)
        symbols = {n: symbol for n, symbol in self.symbols.items() if given[n] is not None or n not in self.optional}
        for name in symbols:
            known[name] = _array(name, known[name], name in self.sparse, name in self.lazy)
        floats = [known[n].dtype for n in symbols if known[n].ndim and not isinstance(given[n], list | tuple)]
        floats = [dtype for dtype in floats if dtype.kind == "f"]
        known.setdefault("dtype", np.float32 if floats and all(dtype.itemsize <= 4 for dtype in floats) else np.float64)
        for name, symbol in symbols.items():
            known[name] = _shaped(name, known[name], symbol.sizes.split(), known)
        for name, symbol in symbols.items():
            array = known[name] if symbol.classes else known[name].astype(known["dtype"], copy=False)
            _check_properties(name, array, known, name in self.factorised)
            known[name] = array.astype(np.intp, copy=False) if symbol.classes else array if array.ndim else array[()]
        for name, symbol in _SYMBOLS.items():  # labels that were bound before their number of classes was known
            if symbol.classes and self.given.get(name) is not None and _size(symbol.classes, self.given) is None:
                _check_properties(name, known[name], known, False)
        return known


def _array(name: str, value: Any, may_be_sparse: bool, may_be_lazy: bool) -> Any:
    if hasattr(value, "to_dask_array"):
        value = value.to_dask_array(lengths=True)
    if hasattr(value, "dask"):
        if not may_be_lazy:
            raise TypeError(f"{name} cannot be a Dask array: this formula does not split by the rows of {name}")
        if isinstance(value._meta, np.ma.MaskedArray):
            raise TypeError(f"{name} cannot be a masked Dask array: fill it, or leave those rows out")
        _check_real(name, value.dtype)
        return value.compute_chunk_sizes() if math.isnan(value.size) else value
    if hasattr(value, "toarray"):
        from scipy.sparse import csr_array

        _check_real(name, value.dtype)
        return csr_array(value) if may_be_sparse else value.toarray()
    try:
        array = np.asarray(value.filled(np.nan) if np.ma.is_masked(value) else value)
        if array.dtype.kind in "biufO" and value is not None:
            return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError):
        pass
    raise TypeError(f"{name} must be an array of real numbers, not {value!r:.60}")


def _check_real(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biufO":
        raise TypeError(f"{name} must be an array of real numbers, not of {dtype}")


def _checks(name: str, known: dict[str, Any], is_factorised: bool) -> Sequence[Callable[[Any], str | None]]:
    """A factorisation finds out whether a matrix is definite, so that check, the last, can be left to it."""
    _, _, checks, classes = _SYMBOLS[name]
    if classes:
        return [partial(checks[0], _size(classes, known))]
    return checks[:-1] if is_factorised else checks


def _check_properties(name: str, array: Any, known: dict[str, Any], is_factorised: bool) -> None:
    for check in _checks(name, known, is_factorised):
        if expected := check(array):
            raise ValueError(f"{name} must {expected}")


def _transposed(a: Any) -> Any:
    """Unlike `.mT`, this takes vectors, sparse matrices and Dask arrays."""
    return a.swapaxes(-2, -1) if a.ndim > 2 else a.T


def _lower(a: Any) -> str | None:
    return "have only zeros above its diagonal (be lower triangular)" if np.triu(a, 1).any() else None


def _symmetric(a: Any) -> str | None:
    if type(a) is np.ndarray and a.ndim == 2 and a.size < 10_000 and a.tobytes() == a.tobytes("F"):
        return None
    slack = 1e-5 if a.dtype == np.float32 else 1e-8
    each = (-2, -1) if a.ndim > 2 else None
    if not (a != _transposed(a)).sum() or np.all(abs(a - _transposed(a)).max(each) <= slack * abs(a).max(each)):
        return None
    return "be symmetric"


def _definite(a: Any) -> str | None:
    try:
        np.linalg.cholesky(a)
    except np.linalg.LinAlgError:
        return "be positive definite"
    return None


_BLOCK = 500_000  # entries that stay in cache


_LARGE_BLOCK = 1_250_000  # where a few of these hold everything, threads wait less for each other


_MOST_ROWS = 65_536  # in a block: on narrow data, the temporaries with one entry a row are most of the memory


_WHOLE = 300_000  # entries, below which blocks cost more than they gain


_WHOLE_FOR_BLAS = 2_500_000  # the same, where nearly all the work is a matrix times a vector, which BLAS shares out


_Rows: TypeAlias = Callable[..., tuple[Any, ...]]


def _over_rows(
    rows: _Rows, *arrays: Any, stacked: int = 0, sparse: int = 0, width: int = 0, sums: int = 0
) -> Sequence[Any]:
    """The sums of what `rows` returns for each block of the arrays. Its last `stacked` results are joined instead.

    It can take its first `sparse` arrays as sparse ones, makes `width` more entries a row, and returns `sums` entries.
    """
    for array in arrays:
        if type(array) is not np.ndarray or array.size + len(array) * width > _WHOLE:
            break
    else:
        return rows(*arrays)
    count, entries = arrays[0].shape[0], width + sum(math.prod(array.shape[1:]) for array in arrays)
    is_for_blas = not width and not sums and entries > 20
    if count * entries < (_WHOLE_FOR_BLAS if is_for_blas else _WHOLE):
        step = count
    else:
        block = _BLOCK if count * entries > 8 * _LARGE_BLOCK else _LARGE_BLOCK
        step = max(128, 8 * sums // entries, min(block // entries, count // 2 + 1, _MOST_ROWS))
    work = partial(_in_blocks, rows, stacked, sparse, step)
    if any(hasattr(array, "dask") for array in arrays):
        return _on_workers(partial(work, map), arrays, stacked)
    return work(_THREADS.map, *arrays)


_IN_BLOCKS = {"over_rows": _over_rows}


def _in_blocks(rows: _Rows, stacked: int, sparse: int, step: int, each: Any, *arrays: Any) -> Sequence[Any]:
    count = arrays[0].shape[0]
    if count <= step or any(hasattr(array, "toarray") for array in arrays[:sparse]):
        return rows(*arrays[:sparse], *map(_dense, arrays[sparse:]))

    def run(starts: range) -> Sequence[Any]:
        return _added((rows(*[_dense(a[start : start + step]) for a in arrays]) for start in starts), stacked)

    # The runs do not depend on the number of threads, and so neither does the rounding.
    step = -(-count // (2 * -(-count // (2 * step))))  # an even number of blocks, of one size
    starts = range(0, count, step)
    length = -(-len(starts) // 32)
    return _added(each(run, [starts[k : k + length] for k in range(0, len(starts), length)]), stacked)


def _dense(array: Any) -> Any:
    return array.toarray() if hasattr(array, "toarray") else array


def _added(results: Iterable[Sequence[Any]], stacked: int) -> Sequence[Any]:
    totals: list[Any] = []
    pieces = []
    for result in results:
        sums = result[: len(result) - stacked]
        totals = [total + part for total, part in zip(totals, sums, strict=True)] if totals else list(sums)
        pieces.append(result[len(sums) :])
    return [*totals, *map(np.concatenate, zip(*pieces, strict=True))]


def _on_workers(work: Callable[..., Sequence[Any]], arrays: Sequence[Any], stacked: int) -> Sequence[Any]:
    """Each chunk of the Dask arrays is worked on where it lies, and only sums come back."""
    cloudpickle, dask, da = map(import_module, ("cloudpickle", "dask", "dask.array"))
    if __name__ in sys.modules:  # so that workers need no copy of this file
        cloudpickle.register_pickle_by_value(sys.modules[__name__])
    heights = next(array for array in arrays if hasattr(array, "dask")).chunks[0]
    chunks = [da.asarray(array).rechunk((heights, *array.shape[1:])).to_delayed().ravel() for array in arrays]
    parts = [dask.delayed(work)(*pieces) for *pieces, height in zip(*chunks, heights, strict=True) if height]
    joined = []
    if stacked:
        parts = list(dask.persist(*parts))
        for k in range(-stacked, 0):
            shapes = dask.compute(*[part[k].shape for part in parts])
            dtype = parts[0][k].dtype.compute()
            joined.append(da.concatenate([da.from_delayed(p[k], s, dtype) for p, s in zip(parts, shapes, strict=True)]))
        parts = [part[:-stacked] for part in parts]
    while len(parts) > 1:
        parts = [dask.delayed(_added)(parts[k : k + 8], 0) for k in range(0, len(parts), 8)]
    return [*parts[0].compute(), *joined]


_SYMBOLS = {
    "A": _Symbol("n n"),
    "B": _Symbol("n n"),
    "C": _Symbol("n n"),
    "X": _Symbol("n n"),
    "E": _Symbol("m n"),
    "F": _Symbol("m n"),
    "V": _Symbol("m n"),
    "Z": _Symbol("m n"),
    "U": _Symbol("n m"),
    "G": _Symbol("p m"),
    "H": _Symbol("n p"),
    "J": _Symbol("p n"),
    "T": _Symbol("p q"),
    "T_2": _Symbol("p q"),
    "S": _Symbol("n n", "symmetric", [_symmetric]),
    "P": _Symbol("n n", "spd", [_symmetric, _definite]),
    "a": _Symbol("n"),
    "b": _Symbol("n"),
    "x": _Symbol("n"),
    "u": _Symbol("m"),
    "y": _Symbol("m"),
    "t": _Symbol(""),
    "S_2": _Symbol("2 2", "symmetric", [_symmetric]),
    "H_1": _Symbol("n p"),
    "L": _Symbol("n n", "lower", [_lower]),
}
_checked_lambda_1 = _Checked(_compute_lambda_1, "S_2")
_checked_lambda_2 = _Checked(_compute_lambda_2, "S_2")
_checked_E_t = _Checked(_compute_E_t, "E F t")
_checked_Z_t = _Checked(_compute_Z_t, "V Z t")
_checked_H_t = _Checked(_compute_H_t, "H t H_1")
_checked_T_t = _Checked(_compute_T_t, "T T_2 t")
_checked_A_t = _Checked(_compute_A_t, "A B t")
_checked_P_t = _Checked(_compute_P_t, "B P t")
_checked_Y = _Checked(_compute_Y, "A B C t")
_checked_phi = _Checked(_compute_phi, "C X")
_checked_psi = _Checked(_compute_psi, "E x u", _IN_BLOCKS, sparse="E", lazy="E x")
_checked_rho = _Checked(_compute_rho, "J x", _IN_BLOCKS, sparse="J", lazy="J x")
_checked_f_2 = _Checked(_compute_f_2, "X b x", sparse="X")
_checked_chi = _Checked(_compute_chi, "A Z G", _IN_BLOCKS, sparse="Z", lazy="Z G")
_checked_omega = _Checked(_compute_omega, "A B S", sparse="A")
_checked_S_L = _Checked(_compute_S_L, "L")
_checked_Z_r = _Checked(_compute_Z_r, "Z", _IN_BLOCKS, sparse="Z", lazy="Z")
_checked_Pi = _Checked(_compute_Pi, "Z H", _IN_BLOCKS, sparse="Z", lazy="Z H")
_checked_Pi_plus = _Checked(_compute_Pi_plus, "Z H", _IN_BLOCKS, sparse="Z", lazy="Z")
_checked_Z_1 = _Checked(_compute_Z_1, "Z a u")
_checked_beta_1 = _Checked(_compute_beta_1, "Z a u", _IN_BLOCKS, sparse="Z", lazy="Z u")
_checked_v_1 = _Checked(_compute_v_1, "Z u", _IN_BLOCKS, sparse="Z", lazy="Z u")
_checked_h_1 = _Checked(_compute_h_1, "Z a", _IN_BLOCKS, sparse="Z", lazy="Z")
_checked_w_1 = _Checked(_compute_w_1, "Z u", _IN_BLOCKS, sparse="Z", lazy="Z u")
_checked_U_1 = _Checked(_compute_U_1, "U b y")
_checked_beta_2 = _Checked(_compute_beta_2, "U b y", _IN_BLOCKS, sparse="U", lazy="U y")
_checked_v_2 = _Checked(_compute_v_2, "U b", _IN_BLOCKS, sparse="U", lazy="U")
_checked_h_2 = _Checked(_compute_h_2, "U y", _IN_BLOCKS, sparse="U", lazy="U y")
_checked_w_2 = _Checked(_compute_w_2, "U y", _IN_BLOCKS, sparse="U", lazy="U y")
