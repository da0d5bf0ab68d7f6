"""A claim about the gradient of a deep composition, taken one layer at a time.

Multiplying out the slopes of all layers takes work that is exponential in their number. But if x acts on L only
through u, and the other side is vjp(u, x, t) for some part t of it, what is left to show is that grad(L, u) is t.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

from derive.check.prover.trusted.tree_queries import evaluated, evaluated_names, users
from derive.core.expr import Derivative, Expr, Named, grad
from derive.core.facts import inside
from derive.core.walk import inputs

_LAYERS_AT_ONCE = 3
_GUESSES = 6


def peeled(left: Expr, right: Expr, is_evident: Callable[[Expr, Expr], bool]) -> tuple[Expr, Expr] | None:
    """A shallower claim that implies this one, if `left` is a gradient and at least one layer comes off."""
    gradient, found = inside(left), None
    if not isinstance(gradient, Derivative) or gradient.kind != "grad" or not isinstance(loss := gradient.of, Named):
        return None
    path = [gradient.variable]
    while len(through := users(loss, path[-1])) == 1 and through[0] in evaluated_names(loss):
        path.append(through[0])
    for x, u in pairwise(path[:-_LAYERS_AT_ONCE]):
        t = next((t for t in _guesses(right, u) if is_evident(Derivative("vjp", u, x, t), right)), None)
        if t is None:
            break
        found, right = (grad(loss, u), t), t
    return found


def _guesses(side: Expr, u: Expr) -> list[Expr]:
    """The largest parts of the side, or of the names that stand in it, that may be the gradient by u.

    The smallest of them comes first: a part that still holds the slope of a relu would also fit, and lead nowhere.
    """
    near = inputs(side)
    parts = [part for part in evaluated(side, enter=near.__contains__) if part.shape == u.shape and not part.free]
    return sorted(parts, key=lambda part: -len(part.variables))[:_GUESSES][::-1]
