"""Finding and reading the user's files."""

from __future__ import annotations

import os
from difflib import get_close_matches
from pathlib import Path

from derive import catalog
from derive.core import limits
from derive.core.errors import DeriveError, Place

_NOT_UTF_8 = "the file is not UTF-8 text; save it as UTF-8"


def locate(file: str | os.PathLike[str]) -> Path:
    """The file at this path, or else the bundled problem of this name."""
    given = os.path.expanduser(file)
    if os.path.exists(given) and not os.path.isdir(given):
        return Path(given)
    if given in catalog.names():
        return catalog.find(given)
    if "\n" in given:
        raise DeriveError("this is a problem's text, not a file's name: give it to derive.parse")
    if os.path.isdir(given):
        raise DeriveError("this is a folder; name the files in it", Place(given))
    beside = [str(path) for path in Path(given).parent.glob("*.*")] if os.path.isdir(Path(given).parent) else []
    close = get_close_matches(given, [*sorted(beside), *catalog.names()], 1)
    hint = f"did you mean {close[0]}?" if close else "`derive list` names the bundled problems"
    raise DeriveError(f"there is no such file or bundled problem; {hint}", Place(given))


def is_document(file: str | os.PathLike[str]) -> bool:
    """Whether this is prose with math in it, and not a problem."""
    return Path(file).suffix.lower() in (".md", ".markdown", ".txt", ".tex", ".ipynb")


def read(path: Path) -> str:
    """The file's text, which has to be UTF-8."""
    place = Place(str(path))
    limit = limits.NOTEBOOK_BYTES if path.suffix.lower() == ".ipynb" else limits.FILE_BYTES
    try:
        with path.open("rb") as stream:
            content = stream.read(limit + 1)
        if len(content) > limit:
            raise DeriveError(f"the file is too large: the limit is {limit:,} bytes", place)
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise DeriveError(f"the file cannot be read: {error.strerror}", place) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DeriveError(_NOT_UTF_8, Place(str(path), line)) from None
    if "\0" in text:  # UTF-16 without its mark is valid UTF-8
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DeriveError(f"there is a NUL character here, so {_NOT_UTF_8}", Place(str(path), line))
    return text
