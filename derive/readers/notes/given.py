"""What an author adds in the `.derive` language, with `--given` or in a comment."""

from __future__ import annotations

from collections.abc import Iterator

from lark import Token, Tree

from derive.core.expr import Compare, Dimension, Named, Symbol
from derive.core.problem import Claim, UnspecifiedFunction
from derive.readers.builder.values import Value
from derive.readers.language.parsing import Source, parse
from derive.readers.language.statements import ProblemBuilder
from derive.readers.notes.names import Name
from derive.readers.notes.scope import Scope, value_of


def add_given(scope: Scope, text: str, file: str, at: int) -> list[Claim]:
    """Reads the statements, which may use the document's names and replace them. Gives the claims among them."""
    builder = ProblemBuilder()
    builder.scope = {name: Value(Dimension(size)) for name, size in scope.sizes.items()}
    for meaning in (*scope.given.values(), *scope.names.values()):
        if isinstance(value := value_of(meaning), Symbol | Named):
            builder.scope[value.name] = Value(value)
        elif isinstance(meaning, UnspecifiedFunction):
            builder.scope[meaning.name] = meaning
    for new in _introduced(Source(text, file)):
        builder.scope.pop(new, None)
    builder.read(text, file)
    for statement in builder.statements:
        if isinstance(statement, Symbol | Named | UnspecifiedFunction):
            _adopt(scope, statement, at)
        elif isinstance(statement, Compare):
            scope.assumptions.append(statement)
    for name, known in builder.scope.items():
        if isinstance(known, Value) and isinstance(known.expr, Dimension):
            scope.sizes[name] = known.expr.size
    return [statement for statement in builder.statements if isinstance(statement, Claim)]


def _introduced(source: Source) -> Iterator[str]:
    for statement in parse(source):
        for part in statement.children:
            if isinstance(part, Tree) and part.data == "target":
                yield str(part.children[0])
        if statement.data == "component_definition" and isinstance(name := statement.children[0], Token):
            yield str(name)


def _adopt(scope: Scope, meaning: Symbol | Named | UnspecifiedFunction, at: int) -> None:
    key = meaning.name.replace("_", "")
    for name in [name for name in scope.names if str(name).replace("_", "") == key and not name.family]:
        old = value_of(scope.names.pop(name))
        if old and isinstance(meaning, Symbol | Named) and old.shape == meaning.shape and old not in meaning.variables:
            scope.replace(old, meaning)
        elif old:
            scope.forget(old)
    scope.given[key] = meaning
    scope.guessed -= {meaning}
    scope.history.append((Name(meaning.name), meaning, at))
