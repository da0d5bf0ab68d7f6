"""Random well-shaped expressions with up to four axes, with views among them, and problems made of them."""

from hypothesis import strategies as st

from derive import ops
from derive.core import expr as e
from derive.core.shapes import SCALAR, axes, from_numpy, is_square
from derive.core.sizes import ONE, Size
from derive.core.spelling import spell
from derive.readers.language.statements import read_problem

DECLARATIONS = """
T: tensor(b, m, n)
U: tensor(b, n, n)
V: tensor(b, h, m, n)
K: tensor(b, m, 1)
S: spd tensor(b, n, n)
C: lower tensor(b, n, n)
X: matrix(m, n)
A: matrix(n, n)
E: matrix(b, h)
x: vector(n)
y: vector(m)
z: vector(b)
u: vector(h)
c: labels(m, n)
t: scalar
"""
SYMBOLS = {symbol.name: symbol for symbol in read_problem(DECLARATIONS).symbols}
B, H, M, N = map(Size.of, "bhmn")
SHAPES = [SCALAR, (N, ONE), (M, N), (B, M), (B, M, N), (B, N, N), (B, M, ONE), (B, ONE, N), (B, H, M, N)]
SMOOTH = [ops.tanh, ops.sin, ops.sigmoid, ops.softplus]


def _leaves(shape, names):
    """Names and symbols with these axes in some order, or else a product of vectors."""
    known = [s for s in (*names, *names, *SYMBOLS.values()) if not getattr(s, "classes", None)]
    found = []
    for symbol in known:
        if sorted(symbol.axes) == sorted(axes(shape)):
            order = _order(symbol.axes, axes(shape))
            compact = e.aligned(symbol, from_numpy(symbol.axes))
            found.append(e.aligned(ops.permuted(compact, order) if len(order) > 1 else compact, shape))
    if found:
        return found
    vectors = {SYMBOLS[name].axes[0]: SYMBOLS[name] for name in "xyzu"}
    places = [k for k, size in enumerate(shape) if size is not ONE]
    parts = [e.aligned(vectors[shape[k]], from_numpy([shape[k], *[ONE] * (len(shape) - k - 1)])) for k in places]
    parts = [part.T if k == len(shape) - 1 else part for k, part in zip(places, parts, strict=True)]
    return [e.Mul(tuple(parts))]


def _order(old, new):
    unused = dict(enumerate(old))
    order = []
    for size in new:
        order.append(next(k for k, own in unused.items() if own is size))
        del unused[order[-1]]
    return order


@st.composite
def expressions(draw, shape, depth=2, names=(), kinks=True):
    """An expression of this shape that is defined everywhere. It may use `names` too."""

    def of(shape):
        return draw(expressions(from_numpy(shape), depth - 1, names, kinks))

    def choose(options):
        return draw(st.sampled_from(options))

    if depth <= 0 or choose(range(8)) == 7:
        return choose(_leaves(shape, names))
    *leading, rows, columns = shape
    places = [k for k, size in enumerate(shape) if size is not ONE]

    def broadcast():
        return of([choose([size, size, ONE]) for size in shape])

    def product():
        inner = choose([M, N])
        return of((*leading, rows, inner)) @ of((*choose([leading, []]), inner, columns))

    def reduction():
        wider = list(shape)
        ones = [k for k, size in enumerate(shape) if size is ONE]
        if ones:
            place = choose(ones)
            wider[place] = choose([M, N])
        else:
            place = choose(range(len(shape) + 1))
            wider.insert(place, choose([H, N]))
        terms = of(wider)
        axis = place if len(terms.axes) > 1 else None
        return e.aligned(choose([ops.sum_, ops.mean, ops.logsumexp])(terms, axis=axis), shape)

    def einsum():
        letters = "ijkl"[: len(places)]
        cut = choose(range(len(places) + 1))
        left, right = of((*axes(shape)[:cut], N)), of((N, *axes(shape)[cut:]))
        subscripts = ops.Subscripts((letters[:cut] + "s", "s" + letters[cut:]), letters)
        return e.aligned(ops.einsum(left, right, detail=subscripts), shape)

    def permuted():
        order = draw(st.permutations(range(len(shape))))
        return ops.permuted(of([shape[order.index(k)] for k in range(len(shape))]), order)

    def shifted():
        place = choose(places)
        first, rest = ops.Range(Size.of(0), ONE), ops.Range(ONE, shape[place] - 1)
        parts = ops.sliced(of(shape), place, rest), ops.sliced(of(shape), place, first)
        return ops.concatenate(*parts, detail=place - len(shape))

    def flipped():
        place = choose(places)
        return ops.sliced(of(shape), place, ops.Range(shape[place] - 1, shape[place], -1))

    def merged():
        flat = from_numpy((*leading, rows * columns))
        return ops.reshaped(choose(SMOOTH)(ops.reshaped(of(shape), flat)), shape)

    def definite():
        half = of((*leading, M, N))
        return half.T @ half + e.eye(N)

    ways = [
        lambda: of(shape) + broadcast(),
        lambda: broadcast() - of(shape),
        lambda: of(shape) * broadcast(),
        lambda: of(shape) / (1 + broadcast() ** 2),
        lambda: choose(SMOOTH)(of(shape)),
        lambda: of(shape) ** 2,
        product,
        product,
    ]
    if kinks:
        ways.append(lambda: ops.relu(of(shape)))
    if len(places) < 4:
        ways += [reduction, reduction, *([einsum] if places else [])]
    if places:
        ways += [permuted, shifted, flipped]
        ways.append(lambda: ops.softmax(of(shape), axis=choose(places) if len(places) > 1 else None))
    else:
        ways += [lambda: ops.sum_(of(choose(SHAPES[1:]))), lambda: ops.norm(of(choose(SHAPES[1:]))) ** 2]
    if ONE not in (rows, columns):
        ways += [merged, lambda: choose([ops.tril, ops.triu])(of(shape))]
    if rows is M and len(shape) == 2:
        ways.append(lambda: ops.take(of((N, columns)), SYMBOLS["c"], detail=0))
    if rows is N and is_square(shape):
        ways.append(lambda: ops.inv(definite()))
    if shape in ((B, ONE), (B, M)):
        ways.append(lambda: choose([ops.trace, ops.det])(of((*axes(shape), N, N))))
    if shape == (B, ONE):
        ways.append(lambda: ops.logdet(SYMBOLS["S"] + of((B, ONE, ONE)) ** 2 * e.eye(N)))
    return choose(ways)()


@st.composite
def problems(draw, depth=2):
    """The text of a problem: up to two definitions, a function of them, and one of its derivatives, named `result`."""
    kind = draw(st.sampled_from(["grad", "grad", "vjp", "vjp", "jvp", "hvp"]))
    kinks, names = kind != "hvp", []
    for name in ("P", "Q")[: draw(st.integers(0, 2))]:
        names.append(e.Named(name, draw(expressions(draw(st.sampled_from(SHAPES)), depth, tuple(names), kinks))))
    f = draw(expressions(draw(st.sampled_from(SHAPES)), depth, tuple(names), kinks))
    f = e.Named("f", ops.sum_(ops.softplus(f)) if kind in ("grad", "hvp") else f)
    x = draw(st.sampled_from([v for v in (*SYMBOLS.values(), *names) if v in f.variables and v.name != "c"]))
    arguments = [f, x] if kind == "grad" else [f, x, draw(expressions((f if kind == "vjp" else x).shape, 0))]
    lines = [f"{named.name} = {spell(named.body)}" for named in (*names, f)]
    return "\n".join([DECLARATIONS, *lines, f"result = {kind}({', '.join(map(spell, arguments))})", ""])
