"""`subs`, by a name that stands in for the symbol.

The stand-in is defined as the value. It takes the symbol's place in the body and in twins of the body's definitions,
so a derivative by the symbol becomes one by that name, and nothing that is known of the symbol applies to it.
"""

from __future__ import annotations

from derive.check.prover.trusted.algebra.workspace import Unprovable, workspace
from derive.core.expr import Derivative, Expr, Named, Subs, Symbol
from derive.core.structure import Structure
from derive.core.walk import nodes, rewrite


class StandIns:
    def __init__(self) -> None:
        self._structures: dict[str, Structure] = {}  # by the name of the stand-in, which its twins share

    def without_subs(self, node: Subs) -> Expr:
        return rewrite(node, lambda part: self._substituted(part) if isinstance(part, Subs) else part, enter=True)

    def _substituted(self, node: Subs) -> Expr:
        if node.value.free:
            raise Unprovable("a substituted value with a free index")
        # A derivative inside is taken before the value is put in, so it must not reach the value's own variables.
        inside = [part.variable for part in nodes(node.body, enter=True) if isinstance(part, Derivative)]
        values = {variable: variable for variable in inside if variable in node.value.variables}
        new: dict[Expr, Expr] = {
            variable: self._stand_in(variable, value) for variable, value in {**values, node.symbol: node.value}.items()
        }
        return rewrite(node.body, lambda part: new.get(part, part), enter=True)

    def _stand_in(self, variable: Symbol | Named, value: Expr) -> Named:
        name = f"{variable.name} {workspace().serial()}"
        self._structures[name] = variable.structure if isinstance(variable, Symbol) else self.structure(variable)
        return Named(name, value)

    def structure(self, variable: Symbol | Named) -> Structure:
        """The structure that a derivative by a stand-in is projected onto."""
        return self._structures.get(variable.name, Structure.NONE)

    def hide_a_variable(self, *roots: Expr) -> bool:
        """A derivative by a name, from outside a `subs`, would miss that name's twin inside it."""
        return bool(self._structures) and any(
            isinstance(node, Subs) and derivative.variable in node.body.variables
            for derivative in nodes(*roots, enter=True)
            if isinstance(derivative, Derivative) and isinstance(derivative.variable, Named)
            for node in nodes(derivative.of, enter=True)
        )
