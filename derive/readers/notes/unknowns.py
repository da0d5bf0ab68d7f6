"""Functions that the text never defines, such as "the loss".

At one point, a smooth function's value and slopes can be anything. So `c + <G, x>`, with arbitrary `c` and `G`, stands
for every function of `x` in a claim about first derivatives there. At another point it has other coefficients.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from derive import ops
from derive.core.errors import DeriveError
from derive.core.expr import Expr, Named, Symbol
from derive.core.shapes import SCALAR, Shape
from derive.readers.notes import names
from derive.readers.notes.formula_state import Reading
from derive.readers.notes.names import Name
from derive.readers.notes.scope import Scope
from derive.readers.notes.syntax import Node

_DENSITIES = ("p", "q", "P", "Pr", "N")  # which are positive


def arbitrary(scope: Scope, name: Name, shape: Shape, arguments: Sequence[Expr]) -> Expr:
    """Any function of the arguments, with values of this shape."""
    if any(argument.free for argument in arguments):
        raise DeriveError(f"nothing defines the function {name}")
    key = name, shape, tuple(arguments)
    if key not in scope.arbitrary:
        number = sum(known == name for known, _, _ in scope.arbitrary)
        text = scope.identifier(replace(name, above=f"at{number}"))

        def coefficient(suffix: str, of_shape: Shape) -> Symbol:
            symbol = Symbol(f"{text}_{suffix}", of_shape)
            scope.coefficients[symbol] = name
            return symbol

        value: Expr = coefficient("value", shape)
        for k, x in enumerate(arguments):
            if SCALAR in (shape, x.shape):
                slope = coefficient(f"slope{k}", shape if x.shape == SCALAR else x.shape)
                value += slope * x if x.shape == SCALAR else ops.sum_(slope * x)
            elif len(value.axes) == len(x.axes) == 1:
                column = x if x.shape[0] is x.axes[0] else x.T
                change = coefficient(f"slope{k}", (*value.axes, *x.axes)) @ column
                value += change if change.shape == shape else change.T
            else:
                raise DeriveError(f"nothing says how {name} depends on {x}: define it by an equation")
        scope.arbitrary[key] = Named(text, ops.exp(value) if name.letter in _DENSITIES else value)
    return scope.arbitrary[key]


def as_differentiated(reader: Reading, node: Node, value: Expr) -> Expr:
    """A symbol whose derivative the chain takes is a function of the last of the names that it is differentiated by."""
    name = names.unindexed(node)
    if not isinstance(value, Symbol) or name in reader.resolving or name not in reader.context.differentiated:
        return value
    known = reader.context.variables
    if name not in known:
        known[name] = _variables(reader, name, node.mark.at)
    named = [x for x in known[name] if value not in x.variables]
    last = [x for x in named if not any(x is not other and x in other.variables for other in named)]
    return arbitrary(reader.scope, name, value.shape, last) if last else value


def _variables(reader: Reading, name: Name, at: int) -> list[Expr]:
    """The arrays that the text differentiates the name by, nearby."""
    found: dict[Expr, None] = {}
    reader.resolving.add(name)
    for written in reader.scope.habits.variables_of(name, at):
        with suppress(DeriveError):
            found[reader.whole_array(written)] = None
    reader.resolving.remove(name)
    return [x for x in found if isinstance(x, Symbol | Named)]
