"""Functions that act entry by entry. A `slope` is given the call, so that it can use the function's own value."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from math import factorial

from derive.core.condition import Condition
from derive.core.domain import nonzero
from derive.core.expr import UNIT, ZERO, Compare, Expr, Mul, wrap
from derive.core.facts import is_nonnegative, is_positive
from derive.core.op import Call, Facts, Op
from derive.core.spelling import spell_call
from derive.core.walk import rational
from derive.ops.rules import always, if_all, if_any, if_first, of_arguments, positive_argument

UNARY, BINARY, TERNARY = "()->()", "(),()->()", "(),(),()->()"


def _domain_of_log(call: Call) -> Iterable[Condition]:
    match call.argument:
        case Call(op, (inner,)) if op is abs_:
            return nonzero(inner)
    return positive_argument(call)


def _nonzero_choice(call: Call) -> Iterable[Condition]:
    """where(x == 0, 1, x) is never 0."""
    test, chosen, otherwise = call.arguments
    if test is Compare("==", otherwise, ZERO) and chosen is UNIT:
        return []
    return [Condition("nonzero", call)]


def _is_nonnegative_choice(call: Call) -> bool:
    test, chosen, otherwise = call.arguments
    return (is_nonnegative(chosen) or test is Compare(">=", chosen, ZERO)) and is_nonnegative(otherwise)


def _kink_at_zero(call: Call) -> list[tuple[Expr, Expr]]:
    return [] if is_positive(call.argument) else [(call.argument, ZERO)]


def _kink_at_tie(call: Call) -> list[tuple[Expr, Expr]]:
    first, second = call.arguments
    return [(first, second) if rational(first) is None else (second, first)]


def _increment_of_polygamma(call: Call) -> Expr:
    order = int(rational(call.arguments[1]) or 0)
    return (-factorial(order) if order % 2 else factorial(order)) / call.argument ** (order + 1)


def _next_polygamma(call: Call) -> Expr:
    x, order = call.arguments
    return polygamma(x, wrap((rational(order) or 0) + 1))


# Primitives

pi = Op("pi", "->()", latex=r"\pi", spelling=lambda _: "pi", facts=Facts(positive=always))
exp = Op("exp", UNARY, latex=r"\exp(#0)", slope=lambda y: y, facts=Facts(positive=always))
log = Op("log", UNARY, latex=r"\log(#0)", slope=of_arguments(lambda x: 1 / x), needs=_domain_of_log)
sin: Op = Op("sin", UNARY, latex=r"\sin(#0)", slope=of_arguments(lambda x: cos(x)), facts=Facts(odd=True))
cos: Op = Op("cos", UNARY, latex=r"\cos(#0)", slope=of_arguments(lambda x: -1 * sin(x)), facts=Facts(even=True))
arctan = Op(
    "arctan",
    UNARY,
    latex=r"\arctan(#0)",
    slope=of_arguments(lambda x: (1 + x**2) ** -1),
    facts=Facts(odd=True),
)
erf = Op(
    "erf",
    UNARY,
    slope=of_arguments(lambda x: 2 * pi() ** Fraction(-1, 2) * exp(-1 * x**2)),
    facts=Facts(odd=True),
)
polygamma: Op = Op(  # its order, a whole number from 1, is the second argument here and the first in the language
    "polygamma",
    BINARY,
    latex=r"\psi^{(#1)}(#0)",
    slope=_next_polygamma,
    increment=_increment_of_polygamma,
    needs=positive_argument,
    spelling=lambda call: spell_call("polygamma", *reversed(call.arguments)),
)
digamma = Op(
    "digamma",
    UNARY,
    latex=r"\psi(#0)",
    slope=of_arguments(lambda x: polygamma(x, 1)),
    increment=of_arguments(lambda x: 1 / x),
    needs=positive_argument,
)
gammaln = Op(
    "gammaln",
    UNARY,
    latex=r"\log \Gamma(#0)",
    slope=of_arguments(digamma),
    increment=of_arguments(log),
    needs=positive_argument,
)
where = Op(
    "where",
    TERNARY,
    branches=True,
    nonzero_if=_nonzero_choice,
    facts=Facts(nonnegative=_is_nonnegative_choice),
)

# Smooth functions of those

log1p = Op(
    "log1p",
    UNARY,
    expansion=of_arguments(lambda x: log(1 + x)),
    needs=lambda call: [Condition("positive", call.argument - wrap(-1))],
)
sqrt = Op(
    "sqrt",
    UNARY,
    latex=r"\sqrt{#0}",
    expansion=of_arguments(lambda x: x ** Fraction(1, 2)),
    slope=lambda y: 1 / (2 * y),
    needs=lambda call: [Condition("nonnegative", call.argument)],
    nonzero_if=positive_argument,
    facts=Facts(positive=if_first(is_positive), nonnegative=always),
)
tan = Op(
    "tan",
    UNARY,
    latex=r"\tan(#0)",
    expansion=of_arguments(lambda x: sin(x) / cos(x)),
    slope=lambda y: 1 + y**2,
)
sinh: Op = Op(
    "sinh",
    UNARY,
    latex=r"\sinh(#0)",
    expansion=of_arguments(lambda x: (exp(x) - exp(-x)) / 2),
    slope=of_arguments(lambda x: cosh(x)),
)
cosh: Op = Op(
    "cosh",
    UNARY,
    latex=r"\cosh(#0)",
    expansion=of_arguments(lambda x: (exp(x) + exp(-x)) / 2),
    slope=of_arguments(sinh),
    facts=Facts(positive=always, even=True),
)
tanh = Op(
    "tanh",
    UNARY,
    latex=r"\tanh(#0)",
    expansion=of_arguments(lambda x: 1 - 2 / (1 + exp(2 * x))),
    slope=lambda y: 1 - y**2,
    facts=Facts(below_one=True),
)
sigmoid = Op(
    "sigmoid",
    UNARY,
    latex=r"\sigma(#0)",
    expansion=of_arguments(lambda x: 1 / (1 + exp(-x))),
    slope=lambda y: y * (1 - y),
    facts=Facts(positive=always, below_one=True),
)
softplus = Op(
    "softplus",
    UNARY,
    expansion=of_arguments(lambda x: log(1 + exp(x))),
    slope=of_arguments(sigmoid),
    facts=Facts(positive=always),
)
normcdf = Op(
    "normcdf",
    UNARY,
    latex=r"\Phi(#0)",
    expansion=of_arguments(lambda x: (1 + erf(x / sqrt(2))) / 2),
    slope=of_arguments(lambda x: exp(-(x**2) / 2) / sqrt(2 * pi())),
    facts=Facts(positive=always, below_one=True),
)

# Functions with kinks

sign = Op(
    "sign",
    UNARY,
    expansion=of_arguments(lambda x: Compare(">", x, ZERO) - Compare("<", x, ZERO)),
    slope=lambda _: ZERO,
    kinks=_kink_at_zero,
)
abs_: Op = Op(
    "abs",
    UNARY,
    latex=r"\lvert #0 \rvert",
    expansion=of_arguments(lambda x: Mul((x, sign(x)))),
    slope=of_arguments(sign),
    nonzero_if=lambda call: nonzero(call.argument),
    kinks=_kink_at_zero,
    facts=Facts(nonnegative=always, even=True),
)
maximum = Op(
    "maximum",
    BINARY,
    latex=r"\max(#0, #1)",
    expansion=of_arguments(lambda a, b: where(Compare(">", b, a), b, a)),
    kinks=_kink_at_tie,
    facts=Facts(positive=if_any(is_positive), nonnegative=if_any(is_nonnegative)),
)
minimum = Op(
    "minimum",
    BINARY,
    latex=r"\min(#0, #1)",
    expansion=of_arguments(lambda a, b: where(Compare("<", b, a), b, a)),
    kinks=_kink_at_tie,
    facts=Facts(positive=if_all(is_positive)),
)
relu = Op(
    "relu",
    UNARY,
    expansion=of_arguments(lambda x: maximum(0, x)),
    slope=of_arguments(lambda x: Compare(">", x, ZERO)),
    kinks=_kink_at_zero,
    facts=Facts(nonnegative=always),
)
clip = Op(
    "clip",
    TERNARY,
    expansion=of_arguments(lambda x, low, high: minimum(high, maximum(low, x))),
    kinks=lambda call: [(call.argument, bound) for bound in call.arguments[1:]],
)
