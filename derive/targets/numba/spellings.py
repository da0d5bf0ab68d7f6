"""How the loops spell each entrywise function, by its name. One that is not here is left to NumPy."""

from __future__ import annotations


def _in_lanes(names: str, arguments: str = "#0") -> dict[str, str]:
    return {name: f"_v{name}({arguments})" for name in names.split()}


def _in_c(names: str) -> dict[str, str]:
    return {name: f'_libm("{name.replace("arc", "a")}", #0)' for name in names.split()}


QUICK: dict[str, str] = {  # an instruction or two
    **_in_lanes("abs sign finite"),
    **_in_lanes("maximum minimum", "#0, #1"),
    **_in_lanes("clip", "#0, #1, #2"),
    "relu": "_vmaximum(#0, 0.0)",
    "where": "_real(_select(#0, #1, #2))",
    "pi": "_real(math.pi)",
    "inf": "_real(math.inf)",
}

SPELLINGS: dict[str, str] = {
    **QUICK,
    **_in_lanes("exp expm1 log log1p sqrt tanh sigmoid softplus"),
    **_in_lanes("logaddexp", "#0, #1"),
    **_in_c("sin cos tan arcsin arccos arctan sinh cosh arcsinh arccosh arctanh erf erfc"),
    "normcdf": '_libm("erfc", -math.sqrt(0.5) * #0) / 2',
}
