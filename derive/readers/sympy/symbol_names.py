"""Names for the caller's symbols. SymPy allows any text; ours are identifiers, since kernels use them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import chain, count
from typing import Any

import sympy as sp

from derive.core.errors import DeriveError

_ACCENT = re.compile(r"\\(hat|tilde|bar)\s*\{(.*)\}")
_FONT = re.compile(r"\\(?:math[a-z]+|boldsymbol|bm|text|operatorname)(?![a-z])")
_SUPERSCRIPT = re.compile(r"([A-Za-z]+)(_[A-Za-z0-9]+)?\^(\([\w+-]+\)|[A-Za-z0-9*]+)")
_BOLD = re.compile(r"\\(?:mathbf|boldsymbol|bm)\s*\{\\?\w+\}")


def identifier(name: str) -> str:
    r"""`\omega` is omega, `x_{1}` is x_1, `\hat{y}` is y_hat."""
    name = unicodedata.normalize("NFKC", name)  # as Python reads it
    if name.isidentifier() and not name.startswith("_"):
        return name
    spelled = _FONT.sub("", _ACCENT.sub(r"\2_\1", name)).replace("'", "_prime").replace("*", "_star")
    words = "".join(c if f"a{c}".isidentifier() else "_" for c in spelled).split("_")
    joined = "_".join(filter(None, words))
    return joined if joined.isidentifier() else f"s{joined}"


def display(name: str) -> str | None:
    """A name that is LaTeX is shown as given. Bold is left to the printer, since a vector's entries are not bold."""
    if plain := _SUPERSCRIPT.fullmatch(name):
        letter, subscript, superscript = plain.groups(default="")
        return sp.latex(sp.Symbol(letter + subscript)) + f"^{{{superscript}}}"  # type: ignore[no-any-return]
    return name if re.search(r"[\\{]", name) and not _BOLD.fullmatch(name) else None


class Names:
    """One name for each symbol and undefined function, and the way back."""

    def __init__(self, originals: Iterable[Any]) -> None:
        self._names: dict[Any, str] = {}
        self.originals: dict[str, Any] = {}
        seen: dict[str, Any] = {}
        for original in sorted(originals, key=lambda symbol: (identifier(symbol.name) != symbol.name, symbol.name)):
            if not isinstance(original, sp.Dummy) and seen.setdefault(original.name, original) != original:
                raise DeriveError(
                    f"two different things are called {original.name}: {sp.srepr(seen[original.name])} and "
                    f"{sp.srepr(original)}; use one of them throughout, or rename one"
                )
            self._names[original] = self.fresh(identifier(original.name), original)

    def __getitem__(self, original: Any) -> str:
        return self._names[original]

    def fresh(self, wish: str, original: Any = None) -> str:
        """Takes a name that is as near to `wish` as is free."""
        name = self.spare([wish])
        self.originals[name] = original
        return name

    def spare(self, wishes: Collection[str], busy: Collection[str] = ()) -> str:
        numbered = (f"{wish}_{number}" for number in count(2) for wish in wishes)
        return next(name for name in chain(wishes, numbered) if name not in self.originals and name not in busy)
