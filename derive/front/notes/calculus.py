"""Derivatives and differentials as they are written: `\\nabla`, `\\partial`, fractions of them, and `d`."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from derive.core import functions as fn
from derive.core import limits
from derive.core.errors import DeriveError
from derive.core.expr import Add, All, Derivative, Entry, Expr, Named, Subs, Symbol, Transpose, hessian, jacobian
from derive.core.facts import inside, is_entrywise
from derive.core.shapes import SCALAR, is_matrix, is_row, is_vector
from derive.core.walk import nodes, rewrite
from derive.core.walk import replace as substituted_in
from derive.front import builtins
from derive.front.notes import calls, choices, names, symbols
from derive.front.notes.marks import Mark, spelled
from derive.front.notes.scope import Function, value_of
from derive.front.notes.syntax import Node, parse
from derive.front.operations import Value

if TYPE_CHECKING:
    from derive.front.notes.reader import Reader, Run


def read(reader: Reader, run: Run) -> Expr | None:
    """The derivative or the differential that the run begins with, if it does."""
    node = run[0]
    if node.is_("NAME", "D") and len(run) > 1 and (node.mark.font == "upright" or not _has_meaning(reader, "D")):
        return _directional(reader, run.popleft(), run)
    if node.kind == "fraction":
        top, bottom = node.parts[0].factors, node.parts[1].factors
        if not (top and len(bottom) > 1 and _is_d(top[0]) and _is_d(bottom[0])):
            return None
        run.popleft()
        variables = _variables(reader, top[0], bottom)
        if not top[1:]:
            return _applied(reader, run, variables, "partial")
        with _directly(reader, top[0]):
            value = _applied(reader, deque(top[1:]), variables, "partial", whole=True)
        return calls.at_own_arguments(reader, value, node.scripts, run)
    if node.is_("OPERATOR", "nabla") or (node.is_("OPERATOR", "partial") and _script(node, "SUB")):
        return _nabla(reader, run.popleft(), run)
    if not _is_d(node) or len(run) < 2 or run[1].kind in ("INFIX", "NUMBER"):
        return None
    slash = next((k for k in range(2, min(len(run) - 2, 6)) if run[k].is_("INFIX", "/") and _is_d(run[k + 1])), None)
    if slash:
        top = tuple(run.popleft() for _ in range(slash + 1))[1:-1]
        bottom = (run.popleft(), run.popleft())
        while len(run) > 1 and _is_d(run[0]):
            bottom += (run.popleft(), run.popleft())
        return _applied(reader, deque(top), _variables(reader, node, bottom), "partial", whole=True)
    if spelled(node.scripts) not in ("", "plus") or not _is_differential(reader, node):
        return None
    run.popleft()
    of = reader.operand(run)
    with _directly(reader, node):
        return _differential(reader, of)


def _directional(reader: Reader, operator: Node, run: Run) -> Expr:
    """`D_x f[v]` is the derivative along `v`, `D^*_x f[u]` its adjoint, and `Df(x)` the Jacobian."""
    above, below = spelled(_script(operator, "SUP")), _script(operator, "SUB")
    end = next((k for k, node in enumerate(run) if k and node.is_("bracket", "[")), 0)
    if above not in ("", "star") or (above and not end):
        raise DeriveError("of the derivatives written with D, derive reads Df(x), Df(x)[v] and D^*f(x)[u]")
    written = deque(run.popleft() for _ in range(end)) if end else run
    found = symbols.named(reader, written[0]) if written[0].kind == "NAME" else None
    of = reader.product(written) if end else reader.operand(written)
    x = (
        reader.read_marks(below)
        if below
        else _implied(reader, of, found[1] if found and isinstance(found[1], Function) else None)
    )
    given = [_in_terms_of(reader, of, x), x]
    if not end:
        return _flat(builtins.call("jacobian", list(map(Value, given)), {}).expr)
    bracket = run.popleft()
    given.append(reader.read(reader.only(bracket)))
    return reader.scripted(builtins.call("vjp" if above else "jvp", list(map(Value, given)), {}).expr, bracket.scripts)


@contextmanager
def _directly(reader: Reader, operator: Node) -> Iterator[None]:
    """`\\partial^+` takes only the direct dependence: other definitions are held constant."""
    outer, reader.direct = reader.direct, spelled(_script(operator, "SUP")) == "plus"
    yield
    reader.direct = outer


def _is_d(node: Node) -> bool:
    is_letter = node.is_("NAME", "d") and node.mark.font != "bold"
    return (is_letter or node.is_("OPERATOR", "partial")) and not _script(node, "SUB")


def _is_differential(reader: Reader, d: Node) -> bool:
    """A plain `d` may as well be a size or a symbol."""
    if d.kind == "OPERATOR" or d.mark.font:
        return True
    if not _has_meaning(reader, "d"):
        return True
    sides = [any(map(_is_d, tree.walk())) for tree in reader.context.trees]
    return all(sides) and len(sides) > 1 and reader.choices.pick("differential", True, False)


def _has_meaning(reader: Reader, letter: str) -> bool:
    scope = reader.scope
    spellings = (names.Name(letter, font, family=family) for font in ("", "bold") for family in (False, True))
    return letter in scope.sizes or letter in scope.habits.sizes or any(map(reader.lookup, spellings))


def _script(node: Node, kind: str) -> tuple[Mark, ...]:
    return next((script.inner for script in node.scripts if script.kind == kind), ())


def _variables(reader: Reader, top: Node, bottom: Sequence[Node]) -> list[Expr]:
    """Those of `\\partial x \\, \\partial y^T` or `\\partial x^2`."""
    groups: list[list[Node]] = []
    for node in bottom:
        if _is_d(node) and not (groups and not groups[-1]):
            groups.append([])
        else:
            groups[-1].append(node)
    order = spelled(_script(top, "SUP")).replace("plus", "") or "1"
    if len(groups) == 1 and order in ("2", "3", "4") and groups[0] and spelled(groups[0][-1].scripts[-1:]) == order:
        *first, last = groups[0]
        groups = [[*first, replace(last, scripts=last.scripts[:-1])]] * int(order)
    if order != str(len(groups)):
        raise DeriveError("the orders above and below this derivative's bar differ")
    return [reader.product(deque(group)) for group in groups]


def _nabla(reader: Reader, node: Node, run: Run) -> Expr:
    below, above = _script(node, "SUB"), spelled(_script(node, "SUP"))
    if above not in ("", "2", "T", "top", "plus"):
        raise DeriveError("derive reads first and second derivatives with \\nabla")
    variables = []
    if below:
        tree = parse(tuple(mark for mark in below if mark.kind != "COMMA"))
        written = deque(tree.factors)
        while written:
            variables.append(reader.operand(written))
    if len(variables) > 1 + (above == "2"):
        raise DeriveError("derive reads a gradient by one variable at a time")
    with _directly(reader, node):
        value = _applied(reader, run, variables, node.mark.text, twice=above == "2")
    return value.T if above in ("T", "top") else value


def _applied(
    reader: Reader, run: Run, variables: list[Expr], style: str, whole: bool = False, twice: bool = False
) -> Expr:
    """The derivative of what follows. After a defined name it stops, as in `\\nabla f(x)^T v`, or else goes on."""
    if not run:
        raise DeriveError("a derivative has nothing to act on")
    found = symbols.named(reader, run[0]) if run[0].kind == "NAME" else None
    function = found[1] if found and isinstance(found[1], Function) else None
    is_call = bool(function) and len(run) > 1 and run[1].is_arguments
    stops = run[0].kind == "bracket" or bool(function) or (found is not None and isinstance(found[1], Named))
    is_all = len(run) == 1 + is_call
    after: tuple[Mark, ...] = ()
    point: dict[Expr, Expr] = {}
    if (whole and not is_all) or (not is_all and not reader.choices.pick("derivative's reach", stops, not stops)):
        of = reader.product(run)
    else:
        last = run[is_call]
        outside = [s for s in last.scripts[-1:] if spelled(s.inner) in ("T", "top", "minus1") or s.kind == "PRIME"]
        if outside and not whole and (function or found) and reader.choices.pick("script outside", stops, not stops):
            run[is_call], after = replace(last, scripts=last.scripts[:-1]), tuple(outside)
        if function and function.value and is_call and not run[0].scripts[1:] and not run[1].scripts:
            point = _point(reader, function, run[1], variables)
        if point and function and function.value:
            of = function.value
            run.popleft(), run.popleft()
        else:
            of = reader.operand(run)
    variables = variables or [_implied(reader, of, function)]
    value = _derivative(reader, of, variables * (2 if twice and len(variables) == 1 else 1), style)
    return reader.scripted(calls.substituted(value, point) if point else value, after)


def _point(reader: Reader, function: Function, bracket: Node, variables: list[Expr]) -> dict[Expr, Expr]:
    """Where `\\nabla f(x + v)` takes the gradient of `f`. It is empty where the call itself is differentiated."""
    given = calls.arguments(reader, function, bracket)
    point = {old: new for old, new in zip(function.at, given, strict=True) if old and new and old is not new}
    bases = [x.base if isinstance(x, Entry) else x for x in variables]
    if not point or not variables:
        return point
    if not any(x in point for x in bases):
        return {}
    through = any(x in new.variables for x in bases for new in point.values())
    return {} if through and reader.choices.pick("point", True, False) else point


def _implied(reader: Reader, of: Expr, function: Function | None) -> Expr:
    """The variable of a bare `\\nabla`."""
    own = [x for x in function.at if x and x in of.variables] if function else []
    earlier = [x for x in reversed(reader.scope.varied) if x in of.variables and isinstance(x, Symbol)]
    arrays = [x for x in nodes(of, enter=True) if isinstance(x, Symbol) and x.axes and not x.classes]
    options = own or list(dict.fromkeys([*earlier, *sorted(arrays, key=lambda x: len(x.axes))]))[:6]
    if not options or (function and not own):
        raise DeriveError("nothing tells what this \\nabla differentiates by; give it a subscript")
    return reader.choices.pick("variable", *options)


def _derivative(reader: Reader, of: Expr, variables: list[Expr], style: str) -> Expr:
    if len(variables) > limits.DERIVATIVE_ORDER:
        raise DeriveError(f"this derivative's order is too large: the limit is {limits.DERIVATIVE_ORDER}")
    plain = [x.operand if isinstance(x, Transpose) else x for x in variables]
    if len(plain) == 2 and of.shape == SCALAR and all(x.axes and isinstance(x, Symbol | Named) for x in plain):
        for x in plain:
            of = _in_terms_of(reader, of, x)
        value = _flat(hessian(of, *plain))
        return value if plain[0] is plain[1] else reader.choices.pick("mixed", value, value.T)
    for x in reversed(variables):
        of = _first(reader, of, x, style)
    return of


def _flat(derivative: Expr) -> Expr:
    if len(derivative.axes) > 2:
        raise DeriveError("this derivative has more than two axes; write it by components, or as a differential")
    return derivative


def _first(reader: Reader, of: Expr, by: Expr, style: str) -> Expr:
    has = reader.context.conventions.has
    if isinstance(by, Transpose):
        value = _of_arrays(reader, of.T if is_row(of.shape) else of, by.operand)
        return value if of.axes else value.T
    if by.shape == SCALAR and not isinstance(by, Symbol | Named | Entry):  # as by σ² or log σ
        inner = [node for node in nodes(by) if isinstance(node, Symbol | Named)]
        if len(inner) == 1 and inner[0].shape == SCALAR:
            return _of_arrays(reader, of, inner[0]) / Derivative("diff", by, inner[0])
    value = _of_arrays(reader, of, by)
    if not by.axes:
        return value
    if not of.axes:
        habit = choices.TURNED_MATRICES if is_matrix(by.shape) else choices.ROW_DERIVATIVES
        if style == "nabla":
            return value.T if is_vector(by.shape) and has(choices.ROW_GRADIENTS) else value
        return value.T if has(habit) else value
    if (
        of.shape == by.shape
        and style == "partial"
        and is_entrywise(inside(of))
        and reader.choices.pick("slopes", False, True)
    ):
        return fn.diag(value)  # many write ∂a/∂z for the slopes of a function applied to each entry
    if is_row(of.shape) or is_row(by.shape):
        return reader.choices.pick("of a row", value.T, value)
    turned = reader.choices.pick("nabla", True, False) if style == "nabla" else has(choices.TURNED_JACOBIANS)
    return value.T if turned else value


def _of_arrays(reader: Reader, of: Expr, by: Expr) -> Expr:
    """The gradient of a scalar, or else the Jacobian, by a name or by a part of one."""
    if isinstance(by, Entry) and isinstance(by.base, Transpose):
        by = Entry(by.base.operand, by.indices[::-1])
    x = by.base if isinstance(by, Entry) else by
    of = _in_terms_of(reader, of, x)
    builtins.variable(of, Value(x))
    reader.scope.varied.pop(x, None)
    reader.scope.varied[x] = None
    if reader.direct:
        return _held(of, x, lambda body, u: _by_part(reader, body, u, substituted_in(by, {x: u})))
    return _by_part(reader, of, x, by)


def _held(of: Expr, x: Expr, derivative: Callable[[Expr, Expr], Expr]) -> Expr:
    """A derivative by the places where `x` stands in the definition of `of` itself."""
    assert isinstance(x, Symbol | Named)
    named = of.base if isinstance(of, Entry) else of
    body = substituted_in(of, {named: named.body}) if isinstance(named, Named) else of
    here = Symbol(f"{x.name}_here", x.shape)
    return Subs(derivative(substituted_in(body, {x: here}), here), here, x)


def _by_part(reader: Reader, of: Expr, x: Expr, by: Expr) -> Expr:
    if by.shape == SCALAR and not (isinstance(x, Symbol) and x.properties & {"symmetric", "spd"}):
        return Derivative("diff", of, by)
    whole = _gradient(reader, of, x) if not of.axes else jacobian(of, x)
    if isinstance(by, Entry):
        return _flat(Entry(whole, (*[All()] * len(of.axes), *by.indices)))
    return _flat(whole)


def _gradient(reader: Reader, of: Expr, x: Expr) -> Expr:
    """By a structured matrix, authors project the gradient, ignore the structure, or count the distinct entries."""
    gradient = Derivative("grad", of, x)
    if not isinstance(x, Symbol) or not x.properties - {"positive"}:
        return gradient
    symmetric = bool(x.properties & {"symmetric", "spd"})
    way = reader.choices.pick("structure", "projected", "ignored", *["distinct"] * symmetric)
    if way == "distinct":
        return 2 * gradient - fn.diag(fn.diag(gradient))
    if way == "ignored":
        free = Symbol(f"{x.name}_free", x.shape)
        unconstrained = rewrite(of, lambda node: free if node is x else node, lambda named: x in named.variables)
        return Subs(Derivative("grad", unconstrained, free), free, x)
    return gradient


def _written_out(reader: Reader, of: Expr, x: Expr) -> Expr:
    """A gradient, to be differentiated by a defined name, as the latest formula that the text gave for it."""
    if (reader.direct or isinstance(x, Named)) and any(isinstance(node, Derivative) for node in nodes(of, enter=True)):
        reader.doubt = f"the derivative of a derivative by {x} depends on the formula that is meant for the first"
        forms = reader.scope.forms
        of = rewrite(
            of, lambda node: forms[node][-1] if isinstance(node, Derivative) and forms.get(node) else node, enter=True
        )
    return of


def _in_terms_of(reader: Reader, of: Expr, x: Expr) -> Expr:
    """`of` written so that it uses the name `x`, by folding `x` in or through an equal form that the text gave."""
    of = _written_out(reader, of, x)
    if x in of.variables:
        return of
    if isinstance(x, Named):

        def folded(node: Expr) -> Expr:
            return x if node is x.body else node

        def reformed(node: Expr) -> Expr:
            return next((form for form in reader.scope.forms.get(node, ()) if x in form.variables), node)

        for rule in (folded, reformed):
            if x in (new := rewrite(of, rule, enter=True)).variables:
                return new
    elif isinstance(x, Symbol) and isinstance(of.base if isinstance(of, Entry) else of, Symbol | Named):
        raise DeriveError(f"nothing says how {of} depends on {x}: define it by an equation")
    return of


def _differential(reader: Reader, of: Expr) -> Expr:
    def along(x: Expr, step: Expr) -> Expr:
        if of is x:
            return step
        if reader.direct:
            return _held(_written_out(reader, of, x), x, lambda body, here: Derivative("jvp", body, here, step))
        return Derivative("jvp", _written_out(reader, of, x), x, step)

    terms = [along(x, _step(reader, x)) for x in _varied(reader) if x in of.variables]
    if not terms:
        raise DeriveError(f"nothing tells what varies in the differential of {of}")
    return terms[0] if len(terms) == 1 else Add(tuple(terms))


def _step(reader: Reader, x: Expr) -> Symbol:
    assert isinstance(x, Symbol | Named)
    kept = x.properties - {"positive", "orthogonal", "simplex"} if isinstance(x, Symbol) else frozenset()
    properties = frozenset("symmetric" if word == "spd" else word for word in kept)
    return Symbol(reader.scope.identifier(names.Name(f"d{x.name}")), x.shape, properties)


def _varied(reader: Reader) -> list[Expr]:
    """What varies: the innermost names with a `d` in this chain, or else those that had one elsewhere."""
    written = list(dict.fromkeys(_with_d(reader)))
    inner = [x for x in written if not any(other is not x and other in x.variables for other in written)]
    elsewhere = [
        value
        for name, meaning in reader.scope.names.items()
        if isinstance(value := value_of(meaning), Symbol) and name.letter in reader.scope.habits.differentials
    ]
    options = [option for option in (inner, elsewhere) if option] or [[]]
    return reader.choices.pick("varied", *options)


def _with_d(reader: Reader) -> Iterator[Expr]:
    for node in (node for tree in reader.context.trees for node in tree.walk() if node.kind == "product"):
        for d, following in zip(node.parts, node.parts[1:], strict=False):
            name = names.lone_name(following.parts[0]) if following.kind == "bracket" else following
            found = symbols.named(reader, name) if _is_d(d) and name and name.kind == "NAME" else None
            if found and isinstance(value := value_of(found[1]), Symbol | Named):
                yield value
