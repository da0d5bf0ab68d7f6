"""How NumPy spells each function, by its name. `#0` and `#1` stand for the arguments, and `#axis` for the axis.

An entrywise operation that is not here is computed from its expansion. Names that start with `_` are in `support`.
"""

from __future__ import annotations

from typing import NamedTuple

from derive.core.op import Op


class Spelling(NamedTuple):
    usual: str
    on_arrays: str = ""  # a faster one, whose first argument must be an array
    without_scipy: str = ""  # for a plain module


def _in_numpy(names: str, arguments: str = "#0", module: str = "np") -> dict[str, Spelling]:
    return {name: Spelling(f"{module}.{name}({arguments})") for name in names.split()}


def _in_support(names: str) -> dict[str, Spelling]:
    return {name: Spelling(f"_{name}(#0)") for name in names.split()}


def _in_math(name: str) -> str:
    return f"np.vectorize(math.{name}, otypes=[float])(#0)"


SPELLINGS: dict[str, Spelling] = {
    # Entry by entry
    **_in_numpy("exp log log1p expm1 sqrt sin cos tan arctan sinh cosh tanh sign abs"),
    **_in_numpy("maximum minimum", "#0, #1"),
    "pi": Spelling("np.pi"),
    "relu": Spelling("np.maximum(#0, 0)", "_relu(#0)"),
    "clip": Spelling("np.clip(#0, #1, #2)", "_clip(#0, #1, #2)"),
    "where": Spelling("np.where(#0, #1, #2)", "_where(#0, #1, #2)"),
    "softplus": Spelling("np.logaddexp(0, #0)", "_softplus(#0)"),
    "logaddexp": Spelling("np.logaddexp(#0, #1)", "_logaddexp(#0, #1)"),
    "sigmoid": Spelling("scipy.special.expit(#0)", "_sigmoid(#0)", "_sigmoid(#0)"),
    "normcdf": Spelling("scipy.special.ndtr(#0)", without_scipy="_normcdf(#0)"),
    "log_normcdf": Spelling("scipy.special.log_ndtr(#0)", without_scipy="_log_normcdf(#0)"),
    "erf": Spelling("scipy.special.erf(#0)", without_scipy=_in_math("erf")),
    "gamma": Spelling("scipy.special.gamma(#0)", without_scipy=_in_math("gamma")),
    "gammaln": Spelling("scipy.special.gammaln(#0)", without_scipy=_in_math("lgamma")),
    "digamma": Spelling("scipy.special.digamma(#0)", without_scipy="_polygamma(0, #0)"),
    "polygamma": Spelling("scipy.special.polygamma(#1, #0)", "_polygamma(#1, #0)", "_polygamma(#1, #0)"),
    **_in_support("nan_if_any finite"),
    # Of a matrix, or of each in a stack
    **_in_numpy("tril triu"),
    **_in_numpy("inv det cholesky", module="np.linalg"),
    "logdet": Spelling("np.linalg.slogdet(#0)[1]"),
    **_in_support("log_of_det adjugate left_factor right_factor pair_products"),
    # Only for a line of code that stands alone. A program has these as sums, products and views.
    **_in_numpy("sum mean", "#0, axis=#axis"),
    **_in_numpy("logsumexp softmax log_softmax", "#0, axis=#axis", "scipy.special"),
    **_in_numpy("trace"),
    **_in_numpy("kron", "#0, #1"),
    **_in_numpy("solve matrix_power", "#0, #1", "np.linalg"),
    **_in_numpy("expm sinm cosm", module="scipy.linalg"),
    "norm": Spelling("np.linalg.norm(#0, axis=#axis)"),
    "diagonal": Spelling("np.diag(#0)"),
    "vec": Spelling("np.ravel(#0, order='F')"),
}


def template(name: str, plain: bool = False, on_array: bool = False) -> str:
    spelling = SPELLINGS[name]
    if plain:
        return spelling.without_scipy or spelling.usual
    return (on_array and spelling.on_arrays) or spelling.usual


def is_missing(function: Op) -> bool:
    return function.name not in SPELLINGS
