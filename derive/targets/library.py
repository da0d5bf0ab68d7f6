"""The support code as text: a module gets the definitions that it uses, and the imports that those need."""

from __future__ import annotations

import ast
import builtins
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

_ANY_LIBRARY = "xp"
_MODULES = {"np": "numpy", "math": "math", "scipy": "scipy"}  # that formulas may use


@dataclass(frozen=True)
class _Definition:
    text: str
    uses: frozenset[str]


class Library:
    def __init__(self, modules: Iterable[str]) -> None:
        """A definition takes the place of an earlier one with its name."""
        self._definitions: dict[str, _Definition] = {}
        self._imports: dict[str, tuple[str, str | None]] = {name: (module, None) for name, module in _MODULES.items()}
        for module in modules:
            package, _, name = module.rpartition(".")
            self._read((files(package) / f"{name}.py").read_text(encoding="utf-8"))
        if _ANY_LIBRARY in self._imports:
            self._name_the_library()

    def _name_the_library(self) -> None:
        """What is written for any library gets the usual name of the one that was imported as `xp` last."""
        imported = self._imports.pop(_ANY_LIBRARY)
        usual = next(name for name, other in self._imports.items() if other == imported)
        for name, definition in self._definitions.items():
            if _ANY_LIBRARY in definition.uses:
                text = re.sub(rf"\b{_ANY_LIBRARY}\b", usual, definition.text)
                self._definitions[name] = _Definition(text, definition.uses - {_ANY_LIBRARY} | {usual})

    def extended(self, source: str) -> Library:
        """The same, with the definitions of this text too."""
        other = copy(self)
        other._definitions = dict(self._definitions)
        other._read(source)
        return other

    def _read(self, source: str) -> None:
        lines = source.split("\n")
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import):
                self._imports |= {
                    a.asname or a.name: (a.name, None) for a in node.names if a.asname or "." not in a.name
                }
            elif isinstance(node, ast.ImportFrom) and node.module and not node.module.startswith(("derive", "__")):
                self._imports |= {alias.name: (node.module, alias.name) for alias in node.names}
            elif name := _defined(node):
                first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
                self._definitions[name] = _Definition("\n".join(lines[first - 1 : node.end_lineno]), names_in(node))

    @property
    def names(self) -> set[str]:
        """Every global name that a module's own code may use."""
        return {*self._definitions, *self._imports, *vars(builtins)}

    def support(self, used: Collection[str]) -> tuple[list[str], set[str]]:
        """The definitions that these names lead to, and every name that is then in use."""
        found, todo = set(used), list(used)
        while todo:
            if definition := self._definitions.get(todo.pop()):
                todo += definition.uses - found
                found |= definition.uses
        texts: list[str] = []
        for text in (definition.text for name, definition in self._definitions.items() if name in found):
            if texts and _is_assignment(texts[-1]) and _is_assignment(text):
                texts[-1] += f"\n{text}"
            else:
                texts.append(text)
        return texts, found

    def imports(self, used: Collection[str], code: str, aliases: Mapping[str, str]) -> list[list[str]]:
        """The import statements for the used names: the standard library's, then the others."""
        whole: list[str] = []
        parts: dict[str, list[str]] = defaultdict(list)
        for name in sorted(used):
            local = aliases.get(name, name)
            module, item = self._imports.get(name) or ("builtins", name)
            if name not in self._imports and not (name in aliases and hasattr(builtins, name)):
                continue
            if item:
                parts[module].append(item if local == item else f"{item} as {local}")
            elif module == "scipy" and local == module:
                whole += (f"import {path}" for path in set(re.findall(r"\bscipy\.(?:linalg|special|spatial)\b", code)))
            else:
                whole.append(f"import {module}" if local == module else f"import {module} as {local}")
        lines = sorted(whole) + [f"from {module} import {', '.join(parts[module])}" for module in sorted(parts)]
        standard = [line for line in lines if line.split()[1].split(".")[0] in sys.stdlib_module_names]
        return [group for group in (standard, [line for line in lines if line not in standard]) if group]


@cache
def library(modules: tuple[str, ...]) -> Library:
    return Library(modules)


def shared_support(names: str) -> tuple[str, ...]:
    return tuple(f"derive.targets.support.{name}" for name in names.split())


def names_in(tree: ast.AST) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))


def _is_assignment(text: str) -> bool:
    return not text.startswith(("def ", "class ", "@"))


def _defined(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
    return None
