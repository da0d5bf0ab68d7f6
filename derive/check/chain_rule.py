"""The checker's chain rule. If x stands in the formula of f, and in the definitions of the names u under f, then

    df/dx = Σ df/du · ∂u/∂x + ∂f/∂x,

where ∂ is the derivative of one formula, with all the other names in it held constant. The step checker forms the
summands as expressions, and the prover as polynomials.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from derive.core.expr import Derivative, Expr, Named, Subs, Symbol
from derive.core.walk import inputs, nodes

Summand = TypeVar("Summand")
Variable = Symbol | Named


def formula_of(of: Expr, variable: Variable) -> Expr:
    """What is differentiated: the body of a name, unless that name is the variable."""
    return of.body if isinstance(of, Named) and of is not variable else of


class ChainRule:
    """It remembers which definitions use which names, so that a long derivation is read only once."""

    def __init__(self, is_local: Callable[[Derivative], bool] = lambda _: False) -> None:
        """`is_local` tells the derivatives that act within one formula, like any other operation."""
        self._is_local = is_local
        self._applies: dict[Expr, bool] = {}
        self._users: dict[Expr, list[Named]] = {}

    def applies_to(self, of: Expr) -> bool:
        """Whether no `subs` or derivative stands under it. Those reach through names, so no name is held constant."""
        if of not in self._applies:
            for node in nodes(of, enter=lambda name: name not in self._applies):
                if node not in self._applies:
                    self._read(node)
        return self._applies[of]

    def intermediates(self, of: Expr, variable: Variable) -> list[Named]:
        """The names u of the rule."""
        if not self.applies_to(of):
            raise ValueError("the chain rule does not reach through `subs` or a derivative")
        return [user for user in self._users.get(variable, ()) if user is not of and user in of.variables]

    def summands(
        self, of: Expr, variable: Variable, through: Callable[[Named], Summand], directly: Callable[[], Summand]
    ) -> list[Summand]:
        """The summands of df/dx, given how to form df/du · ∂u/∂x for a name u, and how to form ∂f/∂x."""
        found = [through(name) for name in self.intermediates(of, variable)]
        if variable in inputs(formula_of(of, variable)):
            found.append(directly())
        return found

    def _read(self, node: Expr) -> None:
        if isinstance(node, Named):
            self._applies[node] = self._applies[node.body]
            for used in inputs(node.body):
                self._users.setdefault(used, []).append(node)
        elif isinstance(node, Subs) or (isinstance(node, Derivative) and not self._is_local(node)):
            self._applies[node] = False
        else:
            self._applies[node] = all(self._applies[child] for child in node.children)
