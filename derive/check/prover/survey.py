"""What the prover reads off the written tree, without lowering it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache

from derive.core import functions as fn
from derive.core.domain import is_position
from derive.core.expr import Call, Compare, Derivative, Expr, Named, Pow, Subs, Sum, Symbol
from derive.core.walk import definitions, inputs, nodes, rational

_remember = lru_cache(maxsize=64)


def evaluated(*roots: Expr, enter: Callable[[Named], bool] = lambda _: True) -> Iterator[Expr]:
    """The nodes, expansions included, that are evaluated whatever `where` and `if` decide, and at the same point."""
    seen: set[Expr] = set()
    waiting = list(roots)
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            yield node
            match node:
                case Named(body=body):
                    waiting += [body] * enter(node)
                case Call(fn.where, (part, _, _)) | Sum(condition=Expr() as part) | Subs(value=part):
                    waiting.append(part)
                case Call(function) if function.expansion:
                    waiting.append(function.expansion(node))
                case _:
                    waiting += node.children


@_remember
def evaluated_names(root: Named) -> tuple[Named, ...]:
    return tuple(node for node in evaluated(root) if isinstance(node, Named))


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


def has_jumps(*roots: Expr) -> bool:
    """Whether a value may be discontinuous, other than at the kinks of what is differentiated."""
    return any(_jumps(node) for node in nodes(*roots, enter=True))


def _jumps(node: Expr) -> bool:
    match node:
        case Compare(_, left, right):
            return not (is_position(left) or is_position(right)) and bool(node.variables)
        case Call(fn.where, (condition, _, _)) | Sum(condition=Expr() as condition):
            return any(isinstance(part, Symbol | Named) and not _is_labels(part) for part in nodes(condition))
        case Call(function) if function.expansion and function not in _CONTINUOUS:
            return any(_jumps(part) for part in nodes(function.expansion(node)) if part not in nodes(node))
    return False


def _is_labels(node: Expr) -> bool:
    return isinstance(node, Symbol) and node.classes is not None


_CONTINUOUS = (fn.abs_, fn.maximum, fn.minimum)


def edges(derivative: Derivative) -> Iterator[Compare | Pow]:
    """The comparisons and the powers at whose boundary what is differentiated is not smooth."""
    variable = derivative.variable
    for node in evaluated(derivative.of, enter=lambda name: name is not variable and variable in name.variables):
        if isinstance(node, Compare) and variable in node.variables:
            yield node
        elif isinstance(node, Pow) and variable in node.base.variables:
            exponent = rational(node.exponent)
            if exponent is None or exponent.denominator > 1:
                yield node
