"""A claim about the gradient of a deep composition, taken one layer at a time.

Multiplying out the slopes of all layers takes work that is exponential in their number. But if x acts on L only
through u, the chain rule has one summand: grad(L, x) is vjp(u, x, grad(L, u)). So if the other side is vjp(u, x, t)
for some t, what is left to show is that grad(L, u) is t.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import pairwise

from derive.check.chain_rule import ChainRule, Variable
from derive.check.prover.trusted.tree_queries import evaluated_names
from derive.core.expr import Derivative, Expr, Named, grad
from derive.core.facts import inside

_LAYERS_AT_ONCE = 3  # so many are left for the proof of the shallower claim


def peeled(
    left: Expr, right: Expr, guesses: Callable[[Expr, Expr], Iterable[Expr]], is_shown: Callable[[Expr, Expr], bool]
) -> tuple[Expr, Expr] | None:
    """A shallower claim that implies this one, if `left` is a gradient and at least one layer comes off.

    `guesses(right, u)` proposes values of t, and `is_shown` checks them.
    """
    gradient = inside(left)
    if not isinstance(gradient, Derivative) or gradient.kind != "grad" or not isinstance(gradient.of, Named):
        return None
    shallower = None
    for x, u in pairwise(_layers(gradient.of, gradient.variable)[:-_LAYERS_AT_ONCE]):
        t = next((t for t in guesses(right, u) if is_shown(Derivative("vjp", u, x, t), right)), None)
        if t is None:
            break
        shallower = grad(gradient.of, u), t
        right = t
    return shallower


def _layers(loss: Named, variable: Variable) -> list[Variable]:
    """The variable, then the one name through which it acts on the loss, and so on. Each is sure to be evaluated."""
    chain_rule, layers = ChainRule(), [variable]
    while layers[-1] is not loss and chain_rule.applies_to(loss):
        users = chain_rule.summands(loss, layers[-1], through=lambda name: name, directly=lambda: loss)
        if len(users) != 1 or users[0] not in evaluated_names(loss):
            break
        layers.append(users[0])
    return layers
