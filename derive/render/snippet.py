"""A counterexample as a few lines of NumPy."""

from __future__ import annotations

from derive.core.expr import Expr
from derive.core.verdict import Counterexample


def snippet(left: Expr, right: Expr, example: Counterexample) -> str:
    values = {**example.values, "left": example.left, "right": example.right}
    return "\n".join(f"{name} = np.array({value})" for name, value in values.items())
