"""The page's own words in one language, from `page/phrases/LANG.toml` among the templates."""

from __future__ import annotations

import re
import tomllib
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from derive.render.block_types import Block, Document, Paragraph
from derive.serve.fields import GIVEN

PAGE = Path(str(files("derive_templates"))) / "page"

_SLOT = re.compile(r"<(\w+)>")


class Wording:
    def __init__(self, lang: str) -> None:
        self.lang = lang
        self.controls = _group(lang, "controls")

    def has(self, group: str, key: str) -> bool:
        return key in _group(self.lang, group)

    def phrase(self, group: str, key: str, **slots: object) -> str:
        return _SLOT.sub(lambda slot: str(slots[slot[1]]), _group(self.lang, group)[key])

    def reason(self, english: str) -> str:
        """A message of the checker or a reader, in the page's terms. One that has no translation stays in English."""
        english = english.replace(GIVEN, f"“{self.controls['given']}”")
        for original in _group(self.lang, "reasons"):
            if match := _pattern(original).fullmatch(english):
                slots = match.groupdict()
                if "reason" in slots:
                    slots["reason"] = self.reason(slots["reason"])
                return self.phrase("reasons", original, **slots)
        return english

    def html(self, document: Document) -> str:
        from derive.render.formats import render

        blocks = tuple(map(self._with_reasons, document.blocks))
        return render(replace(document, blocks=blocks), "html", fragment=True, templates=PAGE)

    def _with_reasons(self, block: Block) -> Block:
        """A reason is one span of the paragraph that gives it, which starts as the phrase `claim.reason` does."""
        if not isinstance(block, Paragraph) or len(block.text) < 2 or block.text[0] != _why(self.lang):
            return block
        why, reason, *rest = block.text
        return replace(block, text=(why, self.reason(reason), *rest)) if isinstance(reason, str) else block


@cache
def _why(lang: str) -> object:
    from derive.render.phrases import Phrases

    return Phrases(lang)("claim.reason", {"reason": ()})[0]


@cache
def _group(lang: str, name: str) -> dict[str, str]:
    """English fills what the language leaves out."""
    paths = [PAGE / "phrases" / f"{code}.toml" for code in ("en", lang)]
    tables = [tomllib.loads(path.read_text("utf-8")) for path in paths if path.exists()]
    return {key: phrase for table in tables for key, phrase in table.get(name, {}).items()}


@cache
def _pattern(original: str) -> re.Pattern[str]:
    return re.compile(_SLOT.sub(r"(?P<\1>.+?)", re.escape(original)))
