"""Random well-shaped expressions over a fixed set of symbols, and problems made of them."""

from hypothesis import strategies as st

from derive import ops
from derive.core import expr as e
from derive.core.shapes import SCALAR, is_matrix, is_square, is_vector
from derive.core.sizes import ONE, Size
from derive.core.spelling import spell
from derive.readers.language.statements import read_problem

DECLARATIONS = """
X, Y: matrix(m, n)
A: matrix(n, n)
B: matrix(m, m)
S: spd matrix(n, n)
C: lower matrix(n, n)
Q: simplex matrix(m, n)
x, w: vector(n)
y: vector(m)
p: positive vector(m)
c: labels(m, n)
t: scalar
a: positive scalar
"""
SYMBOLS = {symbol.name: symbol for symbol in read_problem(DECLARATIONS).symbols}
M, N = Size.of("m"), Size.of("n")
SHAPES = [SCALAR, (M, ONE), (N, ONE), (M, N), (N, N)]
SMOOTH = [ops.exp, ops.sin, ops.tanh, ops.sigmoid, ops.softplus, ops.arctan, ops.erf, ops.normcdf, ops.cos]
KINKED = [ops.relu, ops.abs_]


@st.composite
def expressions(draw, shape, depth=3, names=(), kinks=True):
    """An expression of this shape that is defined everywhere. It may use `names` too."""

    def of(shape):
        return draw(expressions(shape, depth - 1, names, kinks))

    def choose(options):
        return draw(st.sampled_from(options))

    known = [s for s in (*names, *names, *SYMBOLS.values()) if not getattr(s, "classes", None)]
    leaves = [s for s in known if s.shape == shape] + [s.T for s in known if s.T.shape == shape != s.shape]
    if depth <= 0 or choose(range(8)) == 7:
        return choose(leaves)

    def broadcast():
        return of(choose([shape, shape, SCALAR, *([(shape[0], ONE), (ONE, shape[1])] if is_matrix(shape) else [])]))

    def through(size):
        return of((shape[0], size)) @ of((size, shape[1]))

    def index(size):
        return e.Index("ijkl"[depth % 4] + size.names[0], size)

    def guarded():
        u = of(shape)
        return ops.where(e.Compare(">", u, ops.ZERO), choose([ops.log1p, ops.sqrt])(u + 1), of(shape))

    def by_rows(size):
        i = index(size)
        term = ops.tanh(e.Entry(of((size, ONE)), (i,)) * of(shape))
        return e.Sum(i, term * e.Entry(of((size, shape[0])), (i, e.All())) if is_vector(shape) else term)

    def pairs():
        i, j, v = e.Index("i", M), e.Index("j", M), of((M, N))
        distance = ops.norm(e.Entry(v, (i, e.All())) - e.Entry(v, (j, e.All()))) ** 2
        return e.Sum(i, e.Sum(j, 1 / (1 + distance), e.Compare(choose(["!=", "<"]), j, i)))

    ways = [
        lambda: of(shape) + broadcast(),
        lambda: broadcast() - of(shape),
        lambda: of(shape) * broadcast(),
        lambda: through(choose([M, N])),
        lambda: through(choose([M, N])),
        lambda: choose(SMOOTH)(of(shape)),
        lambda: of(shape) ** choose([2, 3]),
        lambda: of(shape) / (1 + broadcast() ** 2),
        lambda: choose([ops.log, ops.sqrt])(1 + of(shape) ** 2),
        lambda: choose([2, 3]) * of(shape) / choose([2, e.Dimension(M), SYMBOLS["a"]]),
        lambda: by_rows(choose([M, N])),
    ]
    if kinks:
        ways += [lambda: choose(KINKED)(of(shape)), lambda: ops.maximum(of(shape), broadcast()), guarded]
    if shape == SCALAR:
        i = index(M)
        ways += [
            lambda: choose([ops.sum_, ops.mean, ops.logsumexp])(of(choose(SHAPES[1:]))),
            lambda: ops.norm(of(choose(SHAPES[1:]))) ** 2,
            lambda: choose([ops.trace, ops.det])(of((N, N))),
            lambda: ops.logdet(_definite(of((M, N)))),
            lambda: e.Sum(i, e.Entry(of((M, N)), (i, e.Entry(SYMBOLS["c"], (i,))))),
            lambda: e.Entry(of((M, N)), (ops.ZERO, ops.UNIT)),
            lambda: ops.vec(of((M, N))).T @ ops.kron(of((N, N)), of((M, M))) @ ops.vec(of((M, N))),
            pairs,
        ]
    elif is_vector(shape):
        ways += [
            lambda: choose([ops.sum_, ops.mean, ops.logsumexp])(of((shape[0], choose([M, N]))), axis=1),
            lambda: ops.sum_(of((choose([M, N]), shape[0])), axis=0),
            lambda: choose([ops.softmax, ops.log_softmax])(of(shape)),
            lambda: ops.diagonal(of((shape[0], shape[0]))),
            lambda: ops.solve(_definite(of((M, shape[0]))), of(shape)),
        ]
    elif is_matrix(shape):
        ways += [
            lambda: ops.softmax(of(shape), axis=choose([0, 1])),
            lambda: ops.outer(of((shape[0], ONE)), of((shape[1], ONE))),
            lambda: choose([ops.tril, ops.triu])(of(shape)),
            lambda: of(shape[::-1]).T,
        ]
        if is_square(shape):
            ways += [
                lambda: ops.diag(of((shape[0], ONE))),
                lambda: ops.inv(_definite(of((M, shape[0])))),
                lambda: ops.matrix_power(of(shape), 2),
                lambda: of(shape) - e.eye(shape[0]),
            ]
    return choose(ways)()


def _definite(matrix):
    return matrix.T @ matrix + e.eye(matrix.shape[1])


@st.composite
def problems(draw, depth=2):
    """The text of a problem: up to two definitions, a function of them, and one of its derivatives, named `result`."""
    kind = draw(st.sampled_from(["grad", "grad", "grad", "jacobian", "hessian", "jvp", "vjp", "hvp", "diff"]))
    kinks, names = kind not in ("hessian", "hvp"), []
    for name in ("u", "v")[: draw(st.integers(0, 2))]:
        names.append(e.Named(name, draw(expressions(draw(st.sampled_from(SHAPES)), depth, tuple(names), kinks))))
    shape = SCALAR if kind in ("grad", "hessian", "hvp") else draw(st.sampled_from(SHAPES))
    f = e.Named("f", draw(expressions(shape, depth, tuple(names), kinks)))
    free = [v for v in (*SYMBOLS.values(), *names) if v in f.variables and v.name not in "Qc"]
    x = draw(st.sampled_from(free or [SYMBOLS["x"]]))
    arguments = [f, e.Entry(x, (ops.ZERO, ops.UNIT)[: len(x.axes)]) if kind == "diff" and x.axes else x]
    if kind in ("jvp", "vjp", "hvp"):
        arguments.append(draw(expressions((f if kind == "vjp" else x).shape, 0)))
    lines = [f"{named.name} = {spell(named.body)}" for named in (*names, f)]
    return "\n".join([DECLARATIONS, *lines, f"result = {kind}({', '.join(map(spell, arguments))})", ""])
