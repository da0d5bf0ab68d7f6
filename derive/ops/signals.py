"""Operations along a sequence: its positions, running sums, convolutions; and the cross product."""

from __future__ import annotations

from derive.core.components import at, built, summed
from derive.core.expr import ZERO, Compare, Delta, Expr, wrap
from derive.core.facts import is_positive
from derive.core.op import Call, Facts, Op, Part
from derive.core.shapes import Shape, from_numpy
from derive.core.sizes import ONE, Size
from derive.core.spelling import spell_call, spell_flat
from derive.ops.entrywise import where
from derive.ops.rules import always, if_all, if_first
from derive.ops.views import sum_of_positions

arange = Op(  # 0, 1, 2, ...; the detail is how many
    "arange",
    lambda call: from_numpy([call.detail]),
    expansion=lambda call: built(call.shape, lambda i, _: i),
    spelling=lambda call: spell_call("arange", str(call.detail)),
    facts=Facts(nonnegative=always),
)


def _running_sum(call: Call) -> Expr:
    """Along the one axis of a vector, or along `axis`."""
    terms = call.argument
    place = next((place for place in call.along if terms.shape[place] is not ONE), None)
    if place is None:
        return terms

    def entry(*position: Expr) -> Expr:
        def term(j: Expr) -> Expr:
            earlier = at(terms, [*position[:place], j, *position[place + 1 :]])
            return where(Compare("<=", j, position[place]), earlier, 0)

        return summed([terms.shape[place]], term)

    return built(call.shape, entry)


cumsum = Op(
    "cumsum",
    "(n)->(n)",
    takes_axis=True,
    linear=True,
    expansion=_running_sum,
    facts=Facts(positive=if_first(is_positive)),
)


# Convolutions of two vectors. NumPy's other modes are these two, with the second vector flipped.


def _lengths(call: Call) -> tuple[Size, Size]:
    call.needing(all(vector.shape[1:] == (ONE,) for vector in call.arguments), "two vectors")
    signal, kernel = call.arguments
    return signal.shape[0], kernel.shape[0]


def _valid_shape(call: Call) -> Shape:
    n, k = _lengths(call)
    return n - k + 1, ONE


def _full_shape(call: Call) -> Shape:
    n, k = _lengths(call)
    return n + k - 1, ONE


def _correlation(call: Call) -> Expr:
    x, w = (Part(vector, 1, ()) for vector in call.arguments)
    return built(call.shape, lambda i, _: summed(w.sizes, lambda j: x[sum_of_positions(i, j)] * w[j]))


def _convolution(call: Call) -> Expr:
    x, w = (Part(vector, 1, ()) for vector in call.arguments)

    def entry(p: Expr, _: Expr) -> Expr:
        return summed(x.sizes + w.sizes, lambda i, j: Delta(p, sum_of_positions(i, j)) * x[i] * w[j])

    return built(call.shape, entry)


def _spell_with_mode(call: Call, mode: str) -> str:
    return spell_call(call.op.name, *(spell_flat(vector, atom=False) for vector in call.arguments), f'"{mode}"')


correlate = Op(
    "correlate",
    _valid_shape,
    latex=r"#0 \star #1",
    linear=True,
    expansion=_correlation,
    spelling=lambda call: _spell_with_mode(call, "valid"),
    facts=Facts(positive=if_all(is_positive)),
)
convolve = Op(
    "convolve",
    _full_shape,
    latex=r"#0 \ast #1",
    linear=True,
    expansion=_convolution,
    spelling=lambda call: _spell_with_mode(call, "full"),
    facts=Facts(positive=if_all(is_positive), commutative=True),
)


def _cross_entry(a: Part, b: Part, i: Expr) -> Expr:
    """Σ ε[i, j, k] a[j] b[k]."""
    total: Expr = ZERO
    for own in range(3):
        j, k = wrap((own + 1) % 3), wrap((own + 2) % 3)
        term = Delta(i, wrap(own)) * (a[j] * b[k] - a[k] * b[j])
        total = term if total is ZERO else total + term
    return total


cross = Op("cross", "(3),(3)->(3)", latex=r"#0 \times #1", linear=True, entries=_cross_entry)
