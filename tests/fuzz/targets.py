"""What the fuzzers try. Each target takes bytes, and raises only if it finds a fault."""

import re
from contextlib import contextmanager, suppress
from functools import cache

import derive
from derive.core.spelling import spell_definition
from derive.readers.language.statements import ProblemBuilder

DECLARATIONS = """\
A, B: matrix(n, n); S: spd matrix(n, n); X: matrix(m, n); F: matrix(2, 3); c: labels(m, n)
x, w: vector(n); y: vector(m); u: vector(1); s, t: scalar; f: function; U: tensor(m, n, n)
"""
_LEAVES = "A B S U X F c x w y u s t m n i j a b p 0 1 2 -1 0.5 pi ½ None x[i] y[j] A[i,j] X[i] c[i] X.shape[0]".split()  # noqa: SIM905
_FORMS = [
    *(f"_ {operator} _" for operator in ["+", "-", "*", "/", "@", "**", "^", ">", "==", "!=", "and", ".*"]),
    *["(_)", "-_", "_.T", "_'", "_²", "_⁻¹", "_^-T", "||_||", "‖_‖₁", "_[_]", "_[_, _]", "_[:, _]", "_[_, :]"],
    *["_[:, None]", "_[None, :]", "_.sum(axis=_)", "_.dot(_)", "_.size", "(_, _)", "h(_)", "k(_, _)", "f'(_)"],
    *(f"{name}(_)" for name in ["exp", "log", "abs", "sum", "mean", "norm", "softmax", "trace", "inv", "det", "diag"]),
    *(f"{name}(_)" for name in ["vec", "tril", "eye", "ones", "onehot", "logdet", "len", "sqrt", "ones_like"]),
    *(f"{name}(_, _)" for name in ["kron", "outer", "solve", "dot", "maximum", "norm", "delta", "matrix_power"]),
    *(f"{name}(_, _)" for name in ["grad", "jacobian", "hessian", "diff", "zeros", "sum"]),
    *(f"{name}(_, _, _)" for name in ["where", "clip", "jvp", "vjp", "hvp", "subs", "hessian"]),
    *(f"{name}(_, axis=_, keepdims=True)" for name in ["sum", "norm", "logsumexp", "softmax"]),
    *["sum(_ for i in range(_))", "sum(_ for j in range(_, _) if _)", "[_ for i in range(_)]"],
    *["mean(_ for i in range(m) for j in range(n))", "sum(_ for j in range(i + 1))"],
    *["_[_:_]", "_[::_]", "_[..., None]", "_[None]", "_.mT", "x[i + _]", "_.reshape(_, -1)", "_.transpose(_, _, _)"],
    *["[_, _]", "concatenate([_, _], axis=_)", "block([[_, _], [_, _]])", "einsum('...i,i', _, _)", "flip(_)"],
    *(f"{name}(_)" for name in ["max", "prod", "var", "cumsum", "expm", "sqrtm", "cholesky", "pinv", "eigvalsh"]),
    *["svdvals(_)", "eigh(_)[_]", "qr(_)[_]", "convolve(_, _)", "correlate(_, _)", "tril(_, _)", "stop_gradient(_)"],
]
_STATEMENTS = [
    *["a = _", "b = _", "a[i] = _", "b[i, j] = _", "h(p) = _", "k(p, i) = _", "assert _ == _", "assert _ == _ == _"],
    *["assume _", "minimize _ over x", "a: vector(_)", "b: labels(_, _)", "a, b = eigh(_)"],
    *["a[0] = _\nfor i in range(m):\n a[i + 1] = a[i] * _", "b[m] = _\nfor i in reversed(range(m)):\n b[_] = _"],
]


def statements(data):
    """Statements that the grammar mostly accepts, with one choice for each byte."""
    choices = iter(data)

    def filled(form, depth):
        return re.sub(r"(?<![a-z])_", lambda _: expression(depth), form)

    def expression(depth):
        choice = next(choices, 0)
        if choice % 2 == 0 or depth > 6:
            return _LEAVES[choice // 2 % len(_LEAVES)]
        return filled(_FORMS[choice // 2 % len(_FORMS)], depth + 1)

    return [filled(_STATEMENTS[choice % len(_STATEMENTS)], 0) for choice in choices]


@contextmanager
def placed_refusals():
    try:
        yield
    except derive.DeriveError as error:
        assert error.place is not None, error
        assert error.place.column <= len(error.place.text) + 1, error
        assert str(error).startswith("<text>:"), error


@cache
def _declared():
    builder = ProblemBuilder()
    builder.read(DECLARATIONS, "<text>")
    return builder


def _extended(builder, text):
    new = ProblemBuilder()
    new.scope, new.statements = dict(builder.scope), list(builder.statements)
    new.read(text, "<text>")
    return new


def problem_of(data, then=()):
    """The problem made of those statements that can be read."""
    builder = _declared()
    for statement in [*statements(data), *then]:
        with placed_refusals():
            builder = _extended(builder, statement)
    return builder.problem("fuzzed")


def grammar(data):
    with placed_refusals():
        derive.parse(data.decode("utf-8", "ignore"))


def elaborator(data):
    """What is read can be spelled, and the spelling reads back with the same shapes."""
    problem = problem_of(data)
    if problem.symbols == _declared().problem("").symbols:
        again = _extended(_declared(), "\n".join(map(spell_definition, problem.definitions)))
        assert [d.axes for d in again.problem("").definitions] == [d.axes for d in problem.definitions]


def stages(data):
    """Whatever is read is derived, checked and written, or refused."""
    questions = ["L = sum(a)", "L = sum(b)", "minimize L over x, A, t"]  # the second is refused if the first is read
    problem = derive.Problem(problem_of(data, questions))
    with suppress(derive.DeriveError):
        problem.kernels()
        problem.html()


def notes(data):
    from tests.fuzz.written import reviewed

    for file in ("notes.md", "notes.tex"):
        reviewed(data.decode("utf-8", "ignore"), file)


def written(data):
    from tests.fuzz.written import document_of, reviewed

    reviewed(document_of(data), "notes.md")


TARGETS = {target.__name__: target for target in (grammar, elaborator, stages, notes, written)}
