"""Room on the stack for deep problems."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from derive.core import limits
from derive.core.errors import DeriveError


@contextmanager
def deep() -> Iterator[None]:
    """Raises the recursion limit for the time of a stage. What is deeper still is refused."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, limits.RECURSION))
    try:
        yield
    except RecursionError:
        raise DeriveError("the problem is nested too deeply; split it into smaller ones") from None
    finally:
        sys.setrecursionlimit(before)
