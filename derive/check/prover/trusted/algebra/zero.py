"""The type of polynomials that are known to be zero.

As with HOL Light's theorems, a value of this type is its own evidence. Only a function marked `@axiom` makes one from
nothing, and the others are sums and multiples of those.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, Protocol, runtime_checkable

from derive.check.prover.trusted.algebra.normal_form import Poly

Arguments = ParamSpec("Arguments")

AXIOMS: set[str] = set()  # their names, so that a test can ask for a trial of each


class Zero:
    """`poly` is zero at all values of its free indices, wherever the claim and the polynomial are defined."""

    __slots__ = ("_poly",)
    _poly: Poly

    def __init__(self) -> None:
        self._poly = Poly()

    @property
    def poly(self) -> Poly:
        return self._poly


@runtime_checkable
class HasRelations(Protocol):
    """An atom that is rewritten by axioms."""

    def relations(self) -> Iterable[Zero]:
        """The instances of those axioms, over the atom's parameters."""


def _asserted(poly: Poly) -> Zero:
    zero = Zero()
    zero._poly = poly
    return zero


def axiom(statement: Callable[Arguments, Poly]) -> Callable[Arguments, Zero]:
    """Marks a function whose result is taken to be zero without proof."""
    AXIOMS.add(statement.__name__)

    @wraps(statement)
    def instance(*arguments: Arguments.args, **named: Arguments.kwargs) -> Zero:
        return _asserted(statement(*arguments, **named))

    return instance
