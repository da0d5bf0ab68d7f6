"""The text of a module, from the answers."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cache
from pathlib import Path

import jinja2

from derive.core.answers import Answers
from derive.targets.numpy import describe
from derive.targets.numpy.interface import Interface
from derive.targets.numpy.library import library, names_in
from derive.targets.numpy.naming import Namer
from derive.targets.numpy.plan import Plan
from derive.targets.numpy.python_text import docstring


def module_source(answers: Answers, plain: bool = False, templates: str | Path | None = None) -> str:
    """A module that stands alone. With `plain`, it holds the formulas only, on NumPy only.

    A file in the folder `templates` takes the place of the bundled one with the same path, such as python/module.py.j2.
    """
    support = library(plain)
    namer = Namer(answers.problem.names, support.names)
    plan = Plan(answers, namer, plain)
    interface = Interface(plan, namer, plain)
    environment = _environment(templates)
    body = environment.get_template("python/plain.py.j2" if plain else "python/body.py.j2").render(module=interface)
    checks = "" if plain else environment.get_template("python/checks.py.j2").render(module=interface)
    definitions, used = support.support(names_in(ast.parse(body + checks)))
    aliases = namer.aliases()
    source = environment.get_template("python/module.py.j2").render(
        docstring=docstring(describe.overview(answers, plan.shown)),
        imports=support.imports(used, body + "".join(definitions), aliases),
        body=body,
        support=definitions,
        checks=checks,
    )
    return namer.settle(source, aliases)


def python_name(answers: Answers) -> Callable[[str], str]:
    """What a module calls each of the problem's symbols, sizes and definitions."""
    return Namer(answers.problem.names, ()).of


@cache
def _environment(templates: str | Path | None) -> jinja2.Environment:
    own = [jinja2.FileSystemLoader(templates)] if templates else []
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader([*own, jinja2.PackageLoader("derive_templates", "")]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
