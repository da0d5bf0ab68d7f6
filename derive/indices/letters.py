"""Index letters: each size keeps its own, and none clashes with a name of the author's."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count

from derive.core.expr import Build, Expr, Index, Sum
from derive.core.sizes import Size


class Letters:
    def __init__(
        self,
        taken: Iterable[str] = (),
        sizes: Iterable[Size] = (),
        used: Iterable[Index] = (),
        has_tensors: bool = False,
        margins: Iterable[Size] = (),
    ) -> None:
        """`used` are the author's own indices, which their sizes keep. `taken` grows as helpers get names.

        An author who `has_tensors` reads a result with many axes in batched matrix form, and any other by components.
        The `margins` are what the author assumes of the sizes: n - k, for `assume n >= k`.
        """
        self.has_tensors, self.margins = has_tensors, tuple(margins)
        self.taken = set(taken)
        self._of: dict[Size, list[Index]] = {}
        for index in used:
            if index.name not in self.taken and index.name.isalpha():
                self._give(index)
        for size in sizes:
            self.pick(size)

    def copy(self) -> Letters:
        twin = Letters(self.taken, has_tensors=self.has_tensors, margins=self.margins)
        twin._of = {size: list(indices) for size, indices in self._of.items()}
        return twin

    def _give(self, index: Index) -> Index:
        self.taken.add(index.name)
        self._of.setdefault(index.size, []).append(index)
        return index

    def _spare(self, size: Size) -> Iterator[str]:
        """Among tensors, B and T get b and t, as in books."""
        if self.has_tensors and size.name and len(size.name) == 1 and size.name.isupper():
            yield size.name.lower()
        yield from "ijklpqabctuvrsmn"
        yield from (f"{letter}{number}" for number in count(1) for letter in "ijkl")

    def pick(self, size: Size, busy: Collection[Index] = ()) -> Index:
        """The size's first letter that is not busy."""
        free = next((index for index in self._of.get(size, ()) if index not in busy), None)
        return free or self._give(Index(next(name for name in self._spare(size) if name not in self.taken), size))

    def pick_all(self, sizes: Iterable[Size], busy: Collection[Index] = ()) -> tuple[Index, ...]:
        picked: tuple[Index, ...] = ()
        for size in sizes:
            picked += (self.pick(size, (*busy, *picked)),)
        return picked

    def rename(self, expr: Expr, new: Mapping[Expr, Expr], busy: Collection[Index] = ()) -> Expr:
        """`expr` with its free indices replaced, and its bound ones lettered so that they capture nothing."""
        busy = (*busy, *(index for old in expr.free for index in new.get(old, old).free))
        if isinstance(expr, Sum | Build):
            old = (expr.index,) if isinstance(expr, Sum) else expr.indices
            bound = self.pick_all((index.size for index in old), busy)
            inner = dict[Expr, Expr]([*new.items(), *zip(old, bound, strict=True)])
            parts = [self.rename(child, inner, (*busy, *bound)) for child in expr.children]
            return Sum(bound[0], *parts) if isinstance(expr, Sum) else Build(bound, parts[0])
        if not expr.children:
            return new.get(expr, expr)
        return expr.with_children(self.rename(child, new, busy) for child in expr.children)
