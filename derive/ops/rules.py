"""Small rules that many records share."""

from __future__ import annotations

from collections.abc import Callable

from derive.core.condition import Condition, Kind
from derive.core.expr import Expr
from derive.core.op import Call, Test


def always(_: Call) -> bool:
    return True


def if_first(fact: Callable[[Expr], bool]) -> Test:
    return lambda call: fact(call.argument)


def if_all(fact: Callable[[Expr], bool]) -> Test:
    return lambda call: all(map(fact, call.arguments))


def if_any(fact: Callable[[Expr], bool]) -> Test:
    return lambda call: any(map(fact, call.arguments))


def if_same(call: Call) -> bool:
    return call.arguments[0] is call.arguments[1]


def positive_argument(call: Call) -> list[Condition]:
    return [Condition("positive", call.argument)]


def needs(kind: Kind) -> Callable[[Call], list[Condition]]:
    return lambda call: [Condition(kind, call.argument)]


def of_arguments(formula: Callable[..., Expr]) -> Callable[[Call], Expr]:
    """A formula in the arguments, as a function of the call."""
    return lambda call: formula(*call.arguments)
