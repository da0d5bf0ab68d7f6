"""A document, laid out by the templates of one format."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2

from derive.core.errors import DeriveError, Place
from derive.render.block_types import Document, Paragraph, Text
from derive.render.markup.terminal import Terminal
from derive.render.phrases import Phrases

__all__ = ["FORMATS", "Terminal", "index_page", "render"]

FORMATS = ("tex", "md", "html", "txt")


def render(
    document: Document,
    format: str,
    fragment: bool = False,
    templates: Path | None = None,
    terminal: Terminal = Terminal(),  # noqa: B008 - it is frozen
) -> str:
    """The document's text. A `fragment` is the body alone, to go into another document or into a notebook."""
    if format not in FORMATS:
        raise DeriveError(f"there is no format {format!r}; there are: {', '.join(FORMATS)}")
    environment = _environment(format, fragment, templates, terminal)
    return _filled(environment, f"{format}/{'fragment' if fragment else 'document'}.{format}.j2", document=document)


@dataclass(frozen=True)
class _Listed:
    name: str
    title: Text
    summary: Text


def index_page(documents: Sequence[tuple[str, Document]], lang: str = "en", templates: Path | None = None) -> str:
    """The page that links to the files of each named document, in the folder of that name beside it."""
    entries = [
        _Listed(
            name,
            document.title,
            first.text if isinstance(first := next(iter(document.blocks), None), Paragraph) else (),
        )
        for name, document in documents
    ]
    return _filled(
        _environment("html", False, templates, Terminal()),
        "html/index.html.j2",
        entries=entries,
        lang=lang,
        suffix="" if lang == "en" else f".{lang}",
        words=Phrases(lang, templates).group("words"),
    )


def _filled(environment: jinja2.Environment, name: str, **values: object) -> str:
    try:
        return environment.get_template(name).render(values).strip("\n") + "\n"
    except jinja2.TemplateSyntaxError as error:
        raise DeriveError(f"in this template: {error.message}", Place(error.filename or name, error.lineno)) from None
    except (jinja2.TemplateError, UnicodeDecodeError) as error:
        raise DeriveError(f"the template {name}, or one that it includes, failed: {error}") from None


@lru_cache(maxsize=16)
def _environment(format: str, fragment: bool, templates: Path | None, terminal: Terminal) -> jinja2.Environment:
    own = [jinja2.FileSystemLoader(templates, encoding="utf-8-sig")] if templates else []
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*own, jinja2.PackageLoader("derive_templates", "")]),
        undefined=jinja2.StrictUndefined,
        autoescape=format == "html",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(_filters(format, fragment, terminal))
    return environment


def _filters(format: str, fragment: bool, terminal: Terminal) -> dict[str, Callable[..., Any]]:
    if format == "txt":
        return terminal.filters()
    from derive.render.markup import html, markdown, tex_source

    if format == "html":
        return html.filters()
    return tex_source.filters(fragment) if format == "tex" else markdown.filters(fragment)
