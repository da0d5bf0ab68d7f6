"""What a reader asked to have in a document: which derivations, and which sections."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from derive.calculus.derivation import Derivation, Result
from derive.core.errors import DeriveError

WAYS = ("both", "components", "matrix")
OPTIONAL_SECTIONS = ("kernel", "descent", "notation", "checks")
_FUNCTION = re.compile(r"^def (\w+)\(.*?(?=\n\n+\S|\Z)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Contents:
    steps: str = "both"
    without: frozenset[str] = frozenset()

    @staticmethod
    def of(steps: str = "both", without: str | Iterable[str] = ()) -> Contents:
        """`without` is names of sections, in a list or separated by commas."""
        if steps not in WAYS:
            raise DeriveError(f"there are no steps {steps!r}; there are: {', '.join(WAYS)}")
        names = re.findall(r"[^\s,]+", without if isinstance(without, str) else ",".join(without))
        for name in names:
            if name not in OPTIONAL_SECTIONS:
                raise DeriveError(
                    f"there is no section {name!r} to leave out; there are: {', '.join(OPTIONAL_SECTIONS)}"
                )
        return Contents(steps, frozenset(names))

    def selected(self, derivation: Derivation) -> Derivation:
        """The derivation with only the steps that are wanted. A result that is told one way alone keeps that way."""
        return replace(derivation, results=tuple(map(self._selected, derivation.results)))

    def _selected(self, result: Result) -> Result:
        if self.steps == "both" or not result.by_components or not result.in_matrix_form:
            return result
        if self.steps == "matrix":
            return replace(result, by_components=())
        endings = [p for p in result.in_matrix_form if p.topic == "multiple" or p.about == (result.answer,)]
        return replace(result, by_components=(*result.by_components, *endings), in_matrix_form=())


def main_function(module: str, results: Sequence[str]) -> str:
    """The function that gives an objective's value and gradients, or else the longest one of a result."""
    functions = {found[1]: found[0].rstrip() + "\n" for found in _FUNCTION.finditer(module)}
    of_results = [functions[name] for name in results if name in functions]
    return functions.get("value_and_grad") or max(of_results, key=len, default=module)
