"""Writing files so that nothing is lost.

Each file carries a stamp with the digest of the rest of it. A file whose stamp is missing or wrong is the user's.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from derive.core.errors import DeriveError, Place

_COMMENTS = {".py": "# {}", ".tex": "% {}", ".pdf": "% {}", ".md": "<!-- {} -->", ".html": "<!-- {} -->"}
_MUST_BE_FIRST = re.compile(rb"<!doctype[^>]*>\n|#![^\n]*\n|---\n.*?\n---\n", re.IGNORECASE | re.DOTALL)
_STAMP = re.compile(
    rb"^(?:#|%|<!--) Written by derive(?P<bundled> from its catalog)?, "
    rb"which replaces this file only while it is unedited \(digest (?P<digest>[0-9a-f]{16})\)\.(?: -->)?\n",
    re.MULTILINE,
)


def stamped(path: Path, content: bytes, bundled: bool) -> bytes:
    """The content with its stamp: at the top of a text, and last in a PDF, whose offsets must not move."""
    origin = " from its catalog" if bundled else ""
    words = f"Written by derive{origin}, which replaces this file only while it is unedited (digest {digest(content)})."
    stamp = f"{_COMMENTS[path.suffix].format(words)}\n".encode()
    at = len(content) if path.suffix == ".pdf" else first.end() if (first := _MUST_BE_FIRST.match(content)) else 0
    return content[:at] + stamp + content[at:]


def outdated(files: Mapping[Path, bytes]) -> list[Path]:
    """The files that are missing, or hold something else."""
    return [path for path, content in files.items() if _held(path) != _plain(content)]


def is_bundled(path: Path) -> bool:
    """Whether this file was written for the catalog."""
    stamp = _STAMP.search(_held(path) or b"")
    return bool(stamp and stamp["bundled"])


def is_unedited(path: Path) -> bool:
    """Whether this file is there, just as it was written."""
    return os.path.isfile(path) and _why_kept(path) is None


def write(files: Mapping[Path, bytes], force: bool = False) -> None:
    """Writes all the files or none. Those that are up to date are not touched, and the others keep their mode."""
    changed = outdated(files)
    if not force:
        _protect(changed, "replace")
    drafts: dict[Path, Path] = {}
    try:
        for path in changed:
            with _reported(path):
                target = Path(os.path.realpath(path))
                target.parent.mkdir(parents=True, exist_ok=True)
                draft = target.with_name(f".derive-{os.getpid()}-{len(drafts)}.tmp")
                drafts[draft] = target
                draft.write_bytes(files[path])
                if target.exists():
                    shutil.copymode(target, draft)
        for draft, target in drafts.items():
            with _reported(target):
                draft.replace(target)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


def remove(path: Path, force: bool = False) -> None:
    """Removes the file, and its folder if that leaves it empty."""
    if not force:
        _protect([path], "remove")
    with _reported(path):
        path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()


def _protect(paths: Iterable[Path], action: str) -> None:
    refusals = [
        DeriveError(f"{reason}, so derive will not {action} it; move it away, or use --force", Place(str(path)))
        for path in paths
        if (reason := _why_kept(path))
    ]
    if refusals:
        first, *others = refusals
        raise DeriveError("\n".join([first.message, *map(str, others)]), first.place)


def _why_kept(path: Path) -> str | None:
    if (content := _held(path)) is None:
        return None
    if not (stamp := _STAMP.search(content)):
        return "this file was not written by derive"
    unedited = stamp["digest"].decode() == digest(content[: stamp.start()] + content[stamp.end() :])
    return None if unedited else "this file has been edited since it was written"


def _held(path: Path) -> bytes | None:
    with _reported(path):
        return _plain(path.read_bytes()) if path.exists() else None


def _plain(content: bytes) -> bytes:
    """Line endings don't count: Git and editors change them unasked."""
    return re.sub(rb"\r+\n", b"\n", content)


def digest(content: bytes) -> str:
    return hashlib.sha256(_plain(content)).hexdigest()[:16]


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DeriveError(f"the output cannot be written here: {error.strerror}", Place(str(path))) from None
