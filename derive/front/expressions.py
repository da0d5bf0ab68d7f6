"""The syntax of an expression to a shape-checked tree: names are looked up, and indices get their sizes."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import partial, reduce
from typing import Any, TypeVar

from lark import Token

from derive.core import functions as fn
from derive.core import limits
from derive.core.domain import is_position
from derive.core.errors import DeriveError, ShapeError
from derive.core.expr import (
    All,
    Build,
    Compare,
    Delta,
    Dimension,
    Expr,
    Index,
    Neg,
    Number,
    Sum,
    Unspecified,
    wrap,
)
from derive.core.problem import UnspecifiedFunction
from derive.core.shapes import SCALAR, Size, is_vector
from derive.core.walk import rational
from derive.front import builtins, operations
from derive.front.operations import Value
from derive.front.syntax import Source, Syntax

_MODULES = frozenset({"np", "numpy", "scipy", "linalg", "special", "math"})
_RELATIONS = {"≤": "<=", "≥": ">=", "≠": "!="}
_WORDS = {"True": True, "False": False, "None": None}
T = TypeVar("T")


@dataclass(frozen=True)
class UserFunction:
    parameters: tuple[str, ...]
    body: Syntax
    scope: Mapping[str, Meaning]


Meaning = Value | UserFunction | UnspecifiedFunction


def unquote(token: str) -> str:
    text = token.removeprefix("r")
    width = 3 if len(text) >= 6 and all(c in "\"'“”" for c in text[:3]) else 1
    return text[width:-width]


class Reader:
    """Reads the expressions of one statement.

    `free` maps the statement's free indices to their sizes, which are learnt from what they index. Where it is
    `open`, as in a claim, any unknown name in brackets is one.
    """

    def __init__(
        self, source: Source, scope: Mapping[str, Meaning], free: Sequence[str] = (), open: bool = False
    ) -> None:
        self.source = source
        self.scope = scope
        self.local: dict[str, Meaning] = {}
        self.free: dict[str, Size | None] = dict.fromkeys(free)
        self.open = open
        self._waiting: list[Syntax] = []  # indices that were met before anything told their size
        self._depth = self._nodes = 0

    def settled(self, read: Callable[[], T]) -> T:
        """Runs `read` again for as long as that tells the size of more indices."""
        while True:
            known, self._waiting = dict(self.free), []
            result = read()
            if not self._waiting:
                return result
            if self.free == known:
                name = self._waiting[0].children[0]
                raise DeriveError(
                    f"nothing tells what {name} runs over: use it as an index", self.source.place(self._waiting[0])
                )

    @contextmanager
    def at(self, node: Syntax | Token) -> Iterator[None]:
        """Places the errors that have no place yet."""
        try:
            yield
        except DeriveError as error:
            error.place = error.place or self.source.place(node)
            raise

    def read(self, node: Syntax) -> Value:
        with self.at(node):
            self._depth += 1
            self._nodes += 1
            if self._depth > 2 * limits.NESTING:
                raise DeriveError(f"this is nested too deeply: the limit is {limits.NESTING} levels")
            if self._nodes > limits.NODES:
                raise DeriveError(
                    f"this is too large once written out: the limit is {limits.NODES:,} operations a statement"
                )
            value: Value = getattr(self, f"_{node.data}")(*node.children)
            self._depth -= 1
        return replace(value, text=self.source.quote(node))

    def lookup(self, name: str) -> Meaning | None:
        if name in self.local:
            return self.local[name]
        if size := self.free.get(name):
            return Value(Index(name, size))
        return None if name in self.free else self.scope.get(name)

    # Leaves

    def _name(self, token: Token) -> Value:
        name = str(token)
        meaning = self.lookup(name)
        if isinstance(meaning, Value):
            if isinstance(meaning.expr, Index):
                raise DeriveError(
                    f"{name} is an index: it can stand in brackets, in delta, or in a comparison with another"
                )
            return meaning
        if meaning is None and name in ("pi", "π"):
            return Value(fn.pi())
        if meaning is not None or name in builtins.NAMES:
            raise DeriveError(
                f"{name} is a function, as in {name}(x)" + "; or declare it, to use it as a symbol" * (not meaning)
            )
        hints = {
            "e": "write exp(x) for e^x",
            "I": "write eye(n) for the identity",
            "inf": "only finite values are available",
        }
        values = [known for known, meaning in self.scope.items() if isinstance(meaning, Value)]
        hint = hints.get(name) or _nearest(name, values) or f"declare it first, as in {name}: scalar"
        raise DeriveError(f"{name} is not declared; {hint}")

    def _number(self, token: Token) -> Value:
        text = token.replace("−", "-")
        if len(text) > 2 * limits.DIGITS or len(text.lower().partition("e")[2]) > 5:
            raise DeriveError(f"this number is too large or too fine: the limit is {limits.DIGITS} digits")
        operations.refuse_huge(value := Fraction(Decimal(text)))
        return Value(Number(value))

    def _string(self, _: Token) -> Value:
        raise DeriveError("text cannot be part of a formula")

    def _tuple(self, *_: Syntax) -> Value:
        raise DeriveError("a list of values cannot be part of a formula")

    def _group(self, inner: Syntax) -> Value:
        return self.read(inner)

    # Operators

    def _signed(self, sign: Token, operand: Syntax) -> Value:
        value = self.read(operand)
        return value if sign.type == "PLUS" else replace(value, expr=Neg(value.expr))

    def _sum(self, *parts: Any) -> Value:
        return self._chain(parts)

    def _product(self, *parts: Any) -> Value:
        if (
            sum(a.type != b.type or a.type == "OVER" for a, b in zip(parts[1::2], parts[3::2], strict=False))
            > limits.NESTING
        ):
            raise DeriveError(f"this is nested too deeply: the limit is {limits.NESTING} levels")
        return self._chain(parts)

    def _chain(self, parts: Sequence[Any]) -> Value:
        left = self.read(parts[0])
        for operator, operand in zip(parts[1::2], parts[2::2], strict=True):
            right = self.read(operand)
            with self.at(operator):
                if operator.type == "AT":
                    left = operations.matmul(left, right)
                elif operator.type == "OVER" and rational(right.expr) == 0:
                    raise DeriveError("this divides by zero")
                else:
                    build = {
                        "PLUS": Expr.__add__,
                        "MINUS": Expr.__sub__,
                        "TIMES": Expr.__mul__,
                        "OVER": Expr.__truediv__,
                    }
                    left = operations.entrywise(build[operator.type], [left, right], "*" * (operator.type == "TIMES"))
            left = replace(left, text=self.source.quote(parts[0], operand))
        return left

    def _comparison(self, *parts: Any) -> Value:
        links = []
        for left, sign, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
            build = partial(Compare, _RELATIONS.get(sign, str(sign)))
            if self._is_index(left) or self._is_index(right):
                links.append(Value(self._between_positions(build, left, right)))
            else:
                links.append(operations.entrywise(build, [self.read(left), self.read(right)]))
        return reduce(lambda a, b: operations.entrywise(Expr.__mul__, [a, b]), links)

    def _conjunction(self, *parts: Syntax) -> Value:
        return reduce(lambda a, b: operations.entrywise(Expr.__mul__, [a, b]), map(self.read, parts))

    def _raised(self, base: Syntax, operator: Token, exponent: Syntax) -> Value:
        return operations.power(self.read(base), self.read(exponent), caret=operator.type == "CARET")

    def _superscript(self, base: Syntax, digits: Token) -> Value:
        exponent = int(unicodedata.normalize("NFKC", digits[:10]).replace("−", "-"))
        return operations.power(self.read(base), Value(wrap(exponent)), caret=True)

    def _transposed(self, operand: Syntax, _: Token) -> Value:
        return Value(self.read(operand).expr.T)

    def _inverse_transposed(self, operand: Syntax, _: Token) -> Value:
        return Value(fn.inv(self.read(operand).expr).T)

    def _norm(self, operand: Syntax, kind: Token | None) -> Value:
        order = unicodedata.normalize("NFKC", kind or "F")[-1]
        return builtins.call("norm", [self.read(operand)], {"ord": "fro" if order == "F" else Value(wrap(int(order)))})

    def _attribute(self, owner: Syntax, name: Token) -> Value:
        if name == "pi" and self._is_module(owner):
            return Value(fn.pi())
        if name != "T":
            raise DeriveError(
                f".{name} is not available here; .T is the transpose, and functions are called, as in sum(A)"
            )
        return self._transposed(owner, name)

    # Components

    def _index(self, owner: Syntax, subscripts: Syntax) -> Value:
        base = self.read(owner)
        parts: list[Any] = subscripts.children
        pattern = [self.source.quote(part).replace("np.newaxis", "None") for part in parts]
        if pattern in ([":", "None"], ["None", ":"]):
            if not is_vector(base.expr.shape) and base.expr.shape != SCALAR:
                raise ShapeError(f"[{', '.join(pattern)}] is for a vector, but {base}")
            return replace(base, column=True) if pattern[0] == ":" else Value(base.expr.T)
        if len(parts) == 2 and len(base.expr.axes) == 1 and pattern[is_vector(base.expr.shape)] == "0":
            parts = [parts[not is_vector(base.expr.shape)]]  # x[i, 0] of a matrix(n, 1)
        sizes = base.expr.axes or (Size(),)
        positions = [self._position(part, sizes[min(k, len(sizes) - 1)]) for k, part in enumerate(parts)]
        if base.expr.shape == SCALAR and all(p is fn.ZERO or operations.range_of(p) == Size() for p in positions):
            return Value(base.expr)  # the one entry of a vector(1)
        return Value(operations.entry(base, positions))

    def _is_index(self, node: Syntax) -> bool:
        if node.data != "name":
            return False
        meaning = self.lookup(name := str(node.children[0]))
        return name in self.free or (isinstance(meaning, Value) and isinstance(meaning.expr, Index))

    def _position(self, node: Syntax, size: Size | None) -> Expr:
        """What stands in brackets. A free index that is new takes `size`."""
        with self.at(node):
            if node.data == "slice":
                if any(node.children):
                    raise DeriveError(
                        "slices are not available; use : for a whole axis, or declare the parts separately"
                    )
                return All()
            if node.data != "name":
                if node.data in ("sum", "product", "signed"):
                    raise DeriveError(
                        "an index is a name, a whole number from 0, or a label such as y[i], with no arithmetic"
                    )
                return self.read(node).expr
            meaning = self.lookup(name := str(node.children[0]))
            if isinstance(meaning, Value):
                if isinstance(meaning.expr, Dimension):
                    raise DeriveError(f"{name} is a size, so it cannot be an index; use another letter")
                return meaning.expr
            if meaning is not None or not (self.open or name in self.free):
                raise DeriveError(f"the index {name} is neither summed over nor on the left of the definition")
            self.free[name] = size
            if size is None:
                self._waiting.append(node)
            return Index(name, size or Size())

    def _between_positions(self, build: Callable[[Expr, Expr], Expr], left: Syntax, right: Syntax) -> Expr:
        waiting = len(self._waiting)
        a = self._position(left, None)
        b = self._position(right, operations.range_of(a) if len(self._waiting) == waiting else None)
        if len(self._waiting) == waiting + 1 and self._waiting[-1] is left:
            self._position(left, operations.range_of(b))
        for position in (a, b):
            if not is_position(position) and not isinstance(position, Number):
                raise DeriveError(f"{position} is not an index, so it cannot be compared with one")
        sizes = {operations.range_of(a), operations.range_of(b)} - {None}
        if len(sizes) > 1 and len(self._waiting) == waiting:
            raise ShapeError(f"{a} runs over {operations.range_of(a)} but {b} runs over {operations.range_of(b)}")
        return build(a, b)

    def _loops(self, body: Syntax, clauses: Sequence[Any]) -> tuple[Expr, list[tuple[Index, Expr | None]]]:
        """A comprehension's body, and its indices with their conditions."""
        outer, loops = self.local, []
        self.local = dict(outer)
        for clause in clauses:
            name, over, test = clause.children
            with self.at(clause):
                index, condition = self._range(str(name), over)
            self.local[str(name)] = Value(index)
            if test is not None:
                written = self.read(test)
                if written.expr.shape != SCALAR:
                    raise DeriveError(f"a condition is a scalar, but {written}", self.source.place(test))
                condition = written.expr if condition is None else condition * written.expr
            loops.append((index, condition))
        expr = self.read(body).expr
        self.local = outer
        return expr, loops

    def _range(self, name: str, over: Any) -> tuple[Index, Expr | None]:
        if over.data != "call" or self.source.quote(over.children[0]) != "range" or not over.children[1]:
            raise DeriveError(f"write for {name} in range(n), with a size")
        if isinstance(known := self.scope.get(name), Value) and isinstance(known.expr, Dimension):
            raise DeriveError(f"{name} is a size, so it cannot be an index; use another letter")
        # A new index must not capture one that came in through a function's argument.
        taken = {i.name for value in self.local.values() if isinstance(value, Value) for i in value.expr.free}
        while name in taken:
            name += "_"
        *starts, stop = over.children[1].children
        if not starts and self._is_index(stop) and isinstance(end := self._position(stop, None), Index):
            return (index := Index(name, end.size)), Compare("<", index, end)
        index = Index(name, builtins.size_of(self.read(stop).expr))
        match starts:
            case []:
                return index, None
            case [start] if self._is_index(start):
                return index, Compare(">=", index, self._position(start, index.size))
            case [start] if start.data == "sum" and self._is_index(start.children[0]) and start.children[1] == "+":
                if len(start.children) == 3 and self.source.quote(start.children[2]) == "1":
                    return index, Compare(">", index, self._position(start.children[0], index.size))
            case [start] if self.source.quote(start) == "0":
                return index, None
        raise DeriveError("a sum runs over range(n), range(i), range(i, n) or range(i + 1, n)")

    def _comprehension(self, body: Syntax, *clauses: Syntax) -> Value:
        expr, loops = self._loops(body, clauses)
        if len(loops) > 1 or loops[0][1] is not None:
            raise DeriveError("an array is built one whole axis at a time: [[... for j in range(n)] for i in range(m)]")
        indices = (loops[0][0],)
        return Value(Build(indices + expr.indices, expr.body) if isinstance(expr, Build) else Build(indices, expr))

    def _summed(self, name: str, generator: Any) -> Value:
        expr, loops = self._loops(generator.children[0], generator.children[1:])
        for index, condition in reversed(loops):
            if name == "mean" and condition is not None:
                raise DeriveError("a mean with a condition is not available; divide a sum by its number of terms")
            expr = Sum(index, expr, condition)
        return Value(expr if name == "sum" else expr / fn.dimension(reduce(Size.__mul__, (i.size for i, _ in loops))))

    # Calls

    def _is_module(self, node: Any) -> bool:
        if node.data == "attribute":
            return node.children[1] in _MODULES and self._is_module(node.children[0])
        return node.data == "name" and node.children[0] in _MODULES and self.lookup(node.children[0]) is None

    def _call(self, callee: Any, given: Syntax | None) -> Value:
        parts: list[Any] = list(given.children) if given else []
        if callee.data == "attribute":
            owner, name = callee.children
            return self._builtin(str(name), parts if self._is_module(owner) else [owner, *parts], numpy=True)
        written = str(callee.children[0]).replace("″", "''") if callee.data == "name" else ""
        name = written.rstrip("'’′")
        meaning, order = self.lookup(name), len(written) - len(name)
        if isinstance(meaning, UnspecifiedFunction):
            if len(parts) != 1:
                raise DeriveError(f"{name} takes one argument")
            return operations.entrywise(partial(Unspecified, name, order), [self.read(parts[0])])
        if not name or isinstance(meaning, Value):
            text = self.source.quote(callee)
            raise DeriveError(
                f"{text} is not a function: write {text} * (...) or {text} @ (...) to multiply, or {text}[i] to index"
            )
        if order:
            raise DeriveError(
                f"a prime marks the derivative only of a function declared as {name}: function; use diff or grad"
            )
        return self._expand(name, meaning, parts) if meaning else self._builtin(name, parts, numpy=False)

    def _expand(self, name: str, function: UserFunction, parts: list[Syntax]) -> Value:
        if len(parts) != len(function.parameters):
            raise DeriveError(
                f"{name} is defined as {name}({', '.join(function.parameters)}), but is given {len(parts)} arguments"
            )
        arguments = [Value(self._position(part, None)) if self._is_index(part) else self.read(part) for part in parts]
        outer = self.scope, self.local, self.free
        self.scope, self.local, self.free = function.scope, dict(zip(function.parameters, arguments, strict=True)), {}
        value = self.read(function.body)
        self.scope, self.local, self.free = outer
        return value

    def _builtin(self, name: str, parts: list[Any], numpy: bool) -> Value:
        if name in builtins.UNAVAILABLE:
            raise DeriveError(builtins.UNAVAILABLE[name])
        if name not in builtins.NAMES:
            functions = [known for known, meaning in self.scope.items() if not isinstance(meaning, Value)]
            hint = _nearest(name, [*sorted(builtins.NAMES), *functions]) or f"define it first, as in {name}(x) = ..."
            raise DeriveError(f"there is no function {name}; {hint}")
        if numpy and name in ("max", "min"):
            raise DeriveError(
                f"NumPy's {name} reduces along an axis, which is not available; write {name}imum(a, b) to compare entries"
            )
        if name in ("sum", "mean") and len(parts) == 1 and parts[0].data in ("generator", "comprehension"):
            return self._summed(name, parts[0])
        if name == "delta":
            if len(parts) != 2:
                raise DeriveError("delta takes two indices, as in delta(i, j)")
            return Value(self._between_positions(Delta, *parts))
        if name in ("ones", "zeros") and len(parts) == 1 and parts[0].data == "tuple":
            parts = [part for part in parts[0].children if part]
        options = {str(part.children[0]): self._option(part.children[1]) for part in parts if part.data == "keyword"}
        parts = [part for part in parts if part.data != "keyword"]
        if name == "norm" and len(parts) == 2 and parts[1].data == "string":
            options["ord"] = self._option(parts.pop())
        return builtins.call(name, [self.read(part) for part in parts], options)

    def _option(self, node: Syntax) -> Value | str | bool | None:
        if node.data == "string":
            return unquote(str(node.children[0]))
        return _WORDS[text] if (text := self.source.quote(node)) in _WORDS else self.read(node)

    def _generator(self, body: Syntax, *clauses: Syntax) -> Value:
        return self._comprehension(body, *clauses)

    def _keyword(self, name: Token, _: Syntax) -> Value:
        raise DeriveError(f"this function takes no argument {name}=")


def _nearest(name: str, known: list[str]) -> str | None:
    close = [other for other in known if other.lower() == name.lower()] or difflib.get_close_matches(
        name, known, 1, 0.7
    )
    return f"did you mean {close[0]}?" if close else None
