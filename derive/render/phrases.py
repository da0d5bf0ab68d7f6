"""The words of one language, from `phrases/LANG.toml` among the templates."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from derive.core.errors import DeriveError
from derive.render.block_types import Text
from derive.render.prose import sentence

_BUNDLED = files("derive_templates") / "phrases"
_SLOT = re.compile(r"<(\w+)>")


def languages() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in _BUNDLED.iterdir() if file.name.endswith(".toml"))


class Phrases:
    """A phrase is text with `$math$` and `<slots>`, or a table of such texts for different cases."""

    def __init__(self, lang: str = "en", templates: Path | None = None) -> None:
        """A file in `templates` goes before the bundled one of its name, and English fills what both leave out."""
        own = Path(templates, "phrases", f"{lang}.toml") if templates and re.fullmatch(r"[\w-]+", lang) else None
        sources = [(_BUNDLED / f"{name}.toml").read_text("utf-8") for name in ("en", lang) if name in languages()]
        try:
            sources += [own.read_text("utf-8-sig")] if own and own.is_file() else []
            tables = [_table(source) for source in sources]
        except ValueError as error:
            raise DeriveError(f"{own} is not a phrase file: {error}") from None
        if len(tables) < 2:
            raise DeriveError(f"there are no phrases for the language {lang!r}; there are: {', '.join(languages())}")
        self._phrases = {key: phrase for table in tables for key, phrase in table.items()}

    def __call__(self, key: str, slots: Mapping[str, Text] | None = None, cases: Collection[str] = ()) -> Text:
        """The phrase for the first of its cases that applies, with its slots filled."""
        phrase = self._phrases[key]
        if isinstance(phrase, dict):
            phrase = next(text for case, text in phrase.items() if case in cases or case == "otherwise")
        return tuple(span for part in _parts(phrase) for span in self._filled(key, part, slots or {}))

    def _filled(self, key: str, part: Text | str, slots: Mapping[str, Text]) -> Text:
        if isinstance(part, str) and part not in slots:
            raise DeriveError(f"the phrase {key} has no slot <{part}>")
        return slots[part] if isinstance(part, str) else part

    def group(self, name: str) -> dict[str, str]:
        return {key.partition(".")[2]: text for key, text in self._phrases.items() if key.startswith(f"{name}.")}

    def listed(self, items: Sequence[Text], last: str = "and") -> Text:
        """The items as "a, b and c"."""
        commas = [(), *[self("list.comma")] * (len(items) - 2), *[self(f"list.{last}")] * (len(items) > 1)]
        return tuple(span for comma, item in zip(commas, items, strict=False) for span in (*comma, *item))


@cache
def _table(source: str) -> dict[str, Any]:
    groups = tomllib.loads(source)
    if not all(isinstance(group, dict) for group in groups.values()):
        raise ValueError("each phrase belongs under a [group]")
    table = {f"{name}.{key}": phrase for name, group in groups.items() for key, phrase in group.items()}
    for key, phrase in table.items():
        cases = phrase if isinstance(phrase, dict) else {"otherwise": phrase}
        if "otherwise" not in cases or not all(isinstance(text, str) for text in cases.values()):
            raise ValueError(f"{key} is neither a text nor a table of texts with the case `otherwise`")
    return table


@cache
def _parts(phrase: str) -> tuple[Text | str, ...]:
    """The phrase's texts, with the names of its slots between them."""
    return tuple(part if k % 2 else sentence(part) for k, part in enumerate(_SLOT.split(phrase)))
