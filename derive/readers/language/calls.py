"""Reading calls: of the user's functions, of functions that are only declared, and of the built-in ones."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

from derive import ops
from derive.core.errors import DeriveError
from derive.core.expr import Delta, Unspecified
from derive.core.problem import UnspecifiedFunction
from derive.readers.builder import builtins, operators
from derive.readers.builder.values import Argument, Value
from derive.readers.language import components, hints
from derive.readers.language.context import Context, FreeIndex, UserFunction
from derive.readers.language.syntax import Syntax, name_of, unquote

_MODULE = re.compile(r"(np|numpy|jnp|math|scipy|linalg|special)(\.(linalg|special))?")
_IN_CALL = " (where "
_WORDS = {"True": True, "False": False, "None": None}


def is_module(context: Context, node: Syntax) -> bool:
    """Whether this is a prefix such as `np.linalg`, and not a name of the user's."""
    found = _MODULE.fullmatch(context.source.quote(node))
    return found is not None and context.lookup(found[1]) is None


def called(context: Context, callee: Syntax, parts: Sequence[Syntax]) -> Value:
    """`callee(parts)`."""
    if callee.data == "attribute":
        owner, method = callee.children
        if method in ("max", "min"):
            raise DeriveError(
                f"NumPy's {method} reduces along an axis, which is not available; write {method}imum(a, b) "
                "to compare entries"
            )
        if method in ("T", "mT"):
            raise DeriveError("an operator is missing after .T: @ for a matrix product, or * for an entrywise one")
        return _builtin(context, str(method), parts if is_module(context, owner) else [owner, *parts])
    written = (name_of(callee) or "").replace("″", "''")
    name = written.rstrip("'’′")
    meaning, order = context.lookup(name), len(written) - len(name)
    if isinstance(meaning, UnspecifiedFunction):
        if len(parts) != 1:
            raise DeriveError(f"{name} takes one argument")
        return operators.entrywise(partial(Unspecified, name, order), [context.read(parts[0])])
    if not name or isinstance(meaning, Value | FreeIndex):
        text = context.source.quote(callee)
        raise DeriveError(
            f"{text} is not a function: write {text} * (...) or {text} @ (...) to multiply, or {text}[i] to index"
        )
    if order:
        raise DeriveError(
            f"a prime marks the derivative only of a function declared as {name}: function; use diff or grad"
        )
    return _expanded(context, name, meaning, callee, parts) if meaning else _builtin(context, name, parts)


def _expanded(context: Context, name: str, function: UserFunction, callee: Syntax, parts: Sequence[Syntax]) -> Value:
    if len(parts) != len(function.parameters):
        given = f"{len(parts)} argument{'s' * (len(parts) != 1)}"
        raise DeriveError(f"{name} is defined as {name}({', '.join(function.parameters)}), but is given {given}")
    arguments = [_argument(context, part) for part in parts]
    line = context.source.place(callee).line
    try:
        with context.inside(function.source, function.scope, dict(zip(function.parameters, arguments, strict=True))):
            return context.read(function.body)
    except DeriveError as error:
        error.message = f"{error.message.partition(_IN_CALL)[0]}{_IN_CALL}{name} is called on line {line})"
        raise


def _argument(context: Context, node: Syntax) -> Value | FreeIndex:
    """An index is passed on as it is, so that the function's body can tell its size."""
    return context.local[str(node.children[0])] if context.is_index(node) else context.read(node)


def _builtin(context: Context, name: str, parts: Sequence[Syntax]) -> Value:
    if name in builtins.UNAVAILABLE:
        raise DeriveError(builtins.UNAVAILABLE[name])
    if name not in builtins.NAMES:
        functions = [known for known, meaning in context.scope.items() if not isinstance(meaning, Value)]
        hint = hints.nearest(name, [*sorted(builtins.NAMES), *functions]) or f"define it first, as in {name}(x) = ..."
        raise DeriveError(f"there is no function {name}; {hint}")
    if name in ("sum", "mean") and len(parts) == 1 and parts[0].data in ("generator", "comprehension"):
        return components.summed(context, parts[0], mean=name == "mean")
    if name == "delta":
        if len(parts) != 2:
            raise DeriveError("delta takes two indices, as in delta(i, j)")
        return Value(components.between_positions(context, Delta, *parts))
    keywords = [(str(part.children[0]), part.children[1]) for part in parts if part.data == "keyword"]
    if len(dict(keywords)) < len(keywords):
        raise DeriveError(f"{name} is given the same argument twice")
    arguments = [_built_in_argument(context, part) for part in parts if part.data != "keyword"]
    return builtins.call(name, arguments, {keyword: _built_in_argument(context, node) for keyword, node in keywords})


def _built_in_argument(context: Context, node: Syntax) -> Argument:
    if node.data == "string":
        return unquote(str(node.children[0]))
    if node.data in ("tuple", "list"):
        return tuple(_built_in_argument(context, part) for part in node.children if part)
    if node.data == "attribute" and node.children[1] == "shape":
        return tuple(Value(ops.dimension(size)) for size in context.read(node.children[0]).sizes)
    name = name_of(node) or ""
    return _WORDS[name] if name in _WORDS and context.lookup(name) is None else context.read(node)
