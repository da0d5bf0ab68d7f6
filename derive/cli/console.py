"""Results to standard output, mistakes and progress to standard error, and the exit status that they add up to."""

from __future__ import annotations

import io
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING, TextIO

from derive.core.errors import DeriveError, InternalError, Place

if TYPE_CHECKING:
    from derive.render.formats import Terminal
    from derive.review.findings import ClaimFinding


class Status(IntEnum):
    """Of several, the greatest is the command's."""

    SUCCESS = 0
    FAILED_CHECK = 1
    BAD_INPUT = 2
    INTERNAL_ERROR = 3
    INTERRUPTED = 130


class Console:
    def __init__(self) -> None:
        self.status = Status.SUCCESS
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")

    def terminal(self) -> Terminal:
        """What standard output can show."""
        from derive.render.formats import Terminal

        unicode = (sys.stdout.encoding or "").lower().startswith("utf")
        if not _is_terminal(sys.stdout):
            return Terminal(unicode=unicode)
        return Terminal(max(40, shutil.get_terminal_size().columns), unicode, not os.environ.get("NO_COLOR"))

    def say(self, text: str) -> None:
        self._write(sys.stdout, text)

    def say_file(self, text: str) -> None:
        """Text that is meant to be saved. derive reads only UTF-8, whatever the system's code page is."""
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        self.say(text)

    def say_json(self, data: object) -> None:
        self.say(json.dumps(data, indent=2))

    def complain(self, text: str, status: Status) -> None:
        self._write(sys.stderr, text)
        self.note(status)

    def note(self, status: Status) -> None:
        self.status = max(self.status, status)

    def note_claims(self, findings: Iterable[ClaimFinding]) -> list[ClaimFinding]:
        """The claims that are refuted or undecided, which make the command fail."""
        failed = [finding for finding in findings if finding.verdict.verdict in ("refuted", "undecided")]
        self.note(Status.FAILED_CHECK if failed else Status.SUCCESS)
        return failed

    @contextmanager
    def working_on(self, file: str, progress: str = "") -> Iterator[None]:
        """Reports whatever goes wrong with this file, so that the command can go on to the next."""
        if progress and _is_terminal(sys.stderr):
            sys.stderr.write(f"\r\x1b[K{progress[: shutil.get_terminal_size().columns // 2]}")
            sys.stderr.flush()
        try:
            yield
        except DeriveError as error:
            error.place = error.place or Place(file)
            self.complain(str(error), Status.BAD_INPUT)
        except MemoryError:
            self.complain(f"{Place(file)}: the problem is too large for the memory that is free", Status.BAD_INPUT)
        except Exception as error:
            if os.environ.get("DERIVE_DEBUG"):
                raise
            what = str(error) if isinstance(error, InternalError) else f"{type(error).__name__}: {error}"
            advice = "The fault is derive's, not the file's, and nothing was written. DERIVE_DEBUG=1 shows where."
            self.complain(f"{file}: internal error: {what[:2000]}\n{advice}", Status.INTERNAL_ERROR)
        finally:
            _clear_progress()

    def _write(self, stream: TextIO, text: str) -> None:
        _clear_progress()
        try:
            print(text.rstrip("\n"), file=stream, flush=True)
        except OSError as error:
            # The work goes on, so that the files and the exit status are still right. A closed pipe is no fault.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            if not isinstance(error, BrokenPipeError):
                self.complain(f"derive: the output cannot be written: {error.strerror}", Status.BAD_INPUT)


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _clear_progress() -> None:
    if _is_terminal(sys.stderr):
        sys.stderr.write("\r\x1b[K")
        sys.stderr.flush()
