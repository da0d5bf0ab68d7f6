"""Threads of our own, while those of BLAS rest."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np


class _Threads:
    """Inside `with`, BLAS is held to one thread. It gives the number that BLAS was allowed."""

    def __init__(self) -> None:
        self.holders = 0
        self.libraries: Any = None
        self.limits: list[tuple[Any, int]] = []
        self.restart()
        # Once an array this large has been freed, glibc keeps smaller ones for reuse, and saves their page faults.
        np.empty(30_000_000, np.uint8)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.restart)

    def restart(self) -> None:
        self.lock, self.pool = threading.Lock(), ThreadPoolExecutor()
        while self.holders:
            self.__exit__()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def blas(self) -> Any:
        if self.libraries is None:
            from threadpoolctl import ThreadpoolController

            self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        return self.libraries

    def uncopied(self) -> int:
        """The most multiplications for which BLAS does not first copy the operands: OpenBLAS can, with AVX-512."""
        kinds = {getattr(library, "architecture", None) for library in self.blas()}
        return 1_000_000 if kinds & {"SkylakeX", "Cooperlake", "SapphireRapids"} else 0

    def __enter__(self) -> int:
        with self.lock:
            if not self.holders:
                self.limits = [(library, library.get_num_threads()) for library in self.blas()]
                self.set_limits(held=True)
            self.holders += 1
            return min((limit for _, limit in self.limits), default=1)

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.set_limits(held=False)

    def set_limits(self, held: bool) -> None:
        for library, limit in self.limits:
            if limit > 1:  # a limit of 1 may be another module's hold, which is not ours to restore
                library.set_num_threads(1 if held else limit)

    def map(self, work: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        results, todo, errors = [None] * len(tasks), iter(list(enumerate(tasks))), np.geterr()

        def drain() -> None:
            with np.errstate(**errors):  # which also restores the buffer's size
                np.setbufsize(512)  # NumPy copies shorter rows than this to a buffer before it broadcasts
                for place, task in todo:
                    results[place] = work(task)

        with self as count:
            helpers = [self.pool.submit(drain) for _ in range(min(len(tasks), count) - 1)]
            try:
                drain()
            finally:
                list(todo)  # after an error, nothing more is begun
                for helper in helpers:
                    if not helper.cancel():
                        helper.result()
        return results


_THREADS = _Threads()
