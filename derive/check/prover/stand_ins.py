"""`subs`, by a name that stands in for the symbol.

The stand-in is defined as the value. It takes the symbol's place in the body and in twins of the body's definitions,
so a derivative by the symbol becomes one by that name, and nothing that is known of the symbol applies to it.
"""

from __future__ import annotations

from derive.check.prover.workspace import Unprovable, workspace
from derive.core.expr import Derivative, Expr, Named, Subs, Symbol
from derive.core.walk import nodes, rewrite


class StandIns:
    def __init__(self) -> None:
        self._symbols: dict[str, Symbol] = {}  # by the name of the stand-in
        self._by_names: list[Derivative] = []

    def without_subs(self, node: Subs) -> Expr:
        return rewrite(node, lambda part: self._substituted(part) if isinstance(part, Subs) else part, enter=True)

    def _substituted(self, node: Subs) -> Expr:
        if node.value.free:
            raise Unprovable("a substituted value with a free index")
        stand_in = workspace().once(
            (StandIns, node.symbol, node.value), lambda: Named(f"{node.symbol.name} {workspace().serial()}", node.value)
        )
        self._symbols[stand_in.name] = node.symbol
        return rewrite(node.body, lambda part: stand_in if part is node.symbol else part, enter=True)

    def structure(self, variable: Symbol | Named) -> frozenset[str]:
        """The structure that a derivative by a stand-in is projected onto."""
        symbol = self._symbols.get(variable.name) if isinstance(variable, Named) else None
        return symbol.properties if symbol else frozenset()

    def note(self, derivative: Derivative) -> None:
        if isinstance(derivative.variable, Named):
            self._by_names.append(derivative)

    def hide_no_variable(self) -> bool:
        """A derivative by a name would miss that name's twin inside a `subs`."""
        return not self._symbols or not any(
            isinstance(node, Subs) and derivative.variable in node.variables
            for derivative in self._by_names
            for node in nodes(derivative.of, enter=True)
        )
