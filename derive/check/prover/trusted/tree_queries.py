"""What the prover reads off the written tree, without lowering it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from derive import ops
from derive.core.expr import Compare, Derivative, Expr, Named, Pow, Subs, Sum, Symbol
from derive.core.op import Call
from derive.core.walk import definitions, inputs, nodes, rational, remembered

_remember = lru_cache(maxsize=64)
_JOINING = (ops.kron, ops.vec)
_CONTINUOUS = (ops.abs_, ops.maximum, ops.minimum)  # although their expansions compare


def _reached(roots: Sequence[Expr], parts: Callable[[Expr], Sequence[Expr]]) -> Iterator[Expr]:
    seen: set[Expr] = set()
    waiting = list(roots)
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            yield node
            waiting += parts(node)


def evaluated(root: Expr, enter: Callable[[Named], bool] = lambda _: True) -> Iterator[Expr]:
    """The nodes, expansions included, that are evaluated whatever `where` and `if` decide, and at the same point."""

    def parts(node: Expr) -> Sequence[Expr]:
        match node:
            case Named(body=body):
                return [body] if enter(node) else []
            case Call(ops.where, (part, _, _)) | Sum(condition=Expr() as part) | Subs(value=part):
                return [part]
            case Call(definition=Expr() as definition):
                return [definition]
        return node.children

    return _reached([root], parts)


@_remember
def evaluated_names(root: Named) -> frozenset[Named]:
    return frozenset(node for node in evaluated(root) if isinstance(node, Named))


def users(root: Named, variable: Symbol | Named) -> list[Named]:
    """The definitions under `root` that the variable stands in. None are given if one holds a derivative or `subs`."""
    return _users(root).get(variable, [])


@_remember
def _users(root: Named) -> dict[Expr, list[Named]]:
    found: dict[Expr, list[Named]] = {}
    if not any(isinstance(node, Derivative | Subs) for node in nodes(root, enter=True)):
        for name in definitions(root):
            for used in inputs(name.body):
                found.setdefault(used, []).append(name)
    return found


@remembered
def has_kronecker_axes(name: Named) -> bool:
    """Whether the layout of its axes may come from `kron` or `vec`."""
    parts = nodes(name.body) if name.axes else ()
    return any(
        has_kronecker_axes(part) if isinstance(part, Named) else isinstance(part, Call) and part.op in _JOINING
        for part in parts
    )


def has_jumps(*roots: Expr) -> bool:
    """Whether a value may be discontinuous, other than at the kinks of what is differentiated."""

    def parts(node: Expr) -> Sequence[Expr]:
        if isinstance(node, Call) and node.definition and node.op not in _CONTINUOUS:
            return [node.definition]
        return [node.body] if isinstance(node, Named) else node.children

    for node in _reached(roots, parts):
        match node:
            case Compare() as test if _is_real(test):
                return True
            case Call(ops.where, (test, _, _)) | Sum(condition=Expr() as test) if _is_real(test):
                return True
    return False


def has_seams(*roots: Expr) -> bool:
    """Whether a comparison of values or a root stands anywhere. Without one, all is smooth where it is defined."""

    def parts(node: Expr) -> Sequence[Expr]:
        if isinstance(node, Call) and node.definition:
            return [node.definition]
        return [node.body] if isinstance(node, Named) else node.children

    return has_jumps(*roots) or any(
        _is_real(node) and (isinstance(node, Compare) or (isinstance(node, Pow) and _may_be_a_root(node)))
        for node in _reached(roots, parts)
    )


def _may_be_a_root(power: Pow) -> bool:
    exponent = rational(power.exponent)
    return exponent is None or exponent.denominator > 1


def _is_real(node: Expr) -> bool:
    """Whether it depends on more than indices, sizes and labels."""
    return any(isinstance(variable, Symbol) and not variable.classes for variable in node.variables)


def edges(derivative: Derivative) -> Iterator[Compare | Pow]:
    """The comparisons and the powers at whose boundary what is differentiated is not smooth."""
    variable = derivative.variable
    for node in evaluated(derivative.of, enter=lambda name: name is not variable and variable in name.variables):
        match node:
            case Compare() if variable in node.variables:
                yield node
            case Pow(base) if variable in base.variables and _may_be_a_root(node):
                yield node
