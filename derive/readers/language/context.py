"""What names mean while a statement is read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from lark import Token

from derive.core.errors import DeriveError, Place
from derive.core.expr import Dimension, Index
from derive.core.problem import UnspecifiedFunction
from derive.core.sizes import Size
from derive.readers.builder.values import Value
from derive.readers.language.syntax import Source, Syntax, name_of

T = TypeVar("T")


@dataclass(frozen=True)
class UserFunction:
    """It is read anew at each call, with the names that it knew where it was defined."""

    parameters: tuple[str, ...]
    body: Syntax
    scope: Mapping[str, Meaning]
    source: Source


@dataclass
class FreeIndex:
    """An index of the whole statement. Its size is learnt from the first thing that it indexes."""

    name: str
    size: Size | None = None


Meaning: TypeAlias = Value | UserFunction | UnspecifiedFunction


def is_size(meaning: Meaning | FreeIndex | None) -> bool:
    return isinstance(meaning, Value) and isinstance(meaning.expr, Dimension)


class Context(ABC):
    """The names in reach: the problem's, and over them the free indices, loop indices and a function's parameters."""

    def __init__(self, source: Source, scope: Mapping[str, Meaning], free: Iterable[str] = ()) -> None:
        self.source = source
        self.scope = scope
        self.free = {name: FreeIndex(name) for name in free}
        self.local: dict[str, Value | FreeIndex] = dict(self.free)
        self.waiting: list[tuple[FreeIndex, Place]] = []  # uses of indices whose size is not known yet

    @abstractmethod
    def read(self, node: Syntax) -> Value: ...

    def lookup(self, name: str) -> Meaning | FreeIndex | None:
        return self.local.get(name) or self.scope.get(name)

    def is_index(self, node: Syntax) -> bool:
        meaning = self.lookup(name_of(node) or "")
        return isinstance(meaning, FreeIndex) or (isinstance(meaning, Value) and isinstance(meaning.expr, Index))

    def settled(self, read: Callable[[], T]) -> T:
        """Runs `read` again for as long as that tells the size of more indices."""
        while True:
            self.waiting = []
            known = [index.size for index in self.free.values()]
            result = read()
            if not self.waiting:
                return result
            if known == [index.size for index in self.free.values()]:
                index, place = self.waiting[0]
                raise DeriveError(f"nothing tells what {index.name} runs over: use it as an index", place)

    @contextmanager
    def at(self, node: Syntax | Token) -> Iterator[None]:
        """Places the errors that have no place yet."""
        try:
            yield
        except DeriveError as error:
            error.place = error.place or self.source.place(node)
            raise

    @contextmanager
    def inside(
        self, source: Source, scope: Mapping[str, Meaning], local: Mapping[str, Value | FreeIndex]
    ) -> Iterator[None]:
        """Other names in reach, for the body of a function or a loop."""
        outer = self.source, self.scope, self.local
        self.source, self.scope, self.local = source, scope, dict(local)
        try:
            yield
        finally:
            self.source, self.scope, self.local = outer
