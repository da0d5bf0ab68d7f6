"""Processes that do the page's work, so that a heavy problem can be stopped and never holds up the next one."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, LifoQueue
from threading import Timer
from typing import Any

from derive.serve.jobs import Job, failure

SECONDS = 30.0
_COMMAND = [sys.executable, "-P", "-m", "derive.serve.worker"]  # -P keeps the user's folder off the import path
_COUNT = 2  # one to work, and one that is ready when the first has to be replaced
_GRACE = 1.5  # seconds that an abandoned job may take: replacing its worker would cost more
_GLANCE = 0.05
_PATIENCE = 60.0  # seconds for a worker to start, and for a job to get one


class _Worker:
    """One process. It takes a line of JSON, and gives one back."""

    def __init__(self) -> None:
        # A session of its own keeps Ctrl+C from it.
        self._process = subprocess.Popen(
            _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )

    def ask(self, job: Job) -> dict[str, Any] | None:
        """The answer, or None if the process has ended."""
        assert self._process.stdin and self._process.stdout
        with suppress(OSError, ValueError):
            self._process.stdin.write(json.dumps(job).encode() + b"\n")
            self._process.stdin.flush()
            return dict(json.loads(self._process.stdout.readline()))
        return None

    def end(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


class Workers:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._all: set[_Worker] = set()
        self._idle: LifoQueue[_Worker] = LifoQueue()  # the last one used has the warmest caches
        self._threads = ThreadPoolExecutor(2 * _COUNT)
        for _ in range(_COUNT):
            self._start()

    def run(self, job: Job, abandoned: Callable[[], bool]) -> dict[str, Any]:
        """The job's answer. The page abandons a job when the text changes again."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            try:
                return self._watch(self._idle.get(timeout=_GLANCE), job, abandoned)
            except Empty:
                if abandoned():
                    return _ABANDONED
        return failure("no worker became free; try again, or start derive serve anew")

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        while self._all:
            self._all.pop().end()

    def _watch(self, worker: _Worker, job: Job, abandoned: Callable[[], bool]) -> dict[str, Any]:
        asked, start = self._threads.submit(worker.ask, job), time.monotonic()
        while not wait([asked], _GLANCE).done:
            spent = time.monotonic() - start
            if spent > _GRACE and abandoned():
                return self._replace(worker, _ABANDONED)
            if spent > self._seconds:
                late = f"this takes more than the page's {self._seconds:g} seconds; the command line has no time limit"
                return self._replace(worker, failure(late))
        if (answer := asked.result()) is None:
            return self._replace(worker, failure("the work was cut off: derive was stopped, or ran out of memory"))
        self._idle.put(worker)
        return answer

    def _replace(self, worker: _Worker, answer: dict[str, Any]) -> dict[str, Any]:
        with suppress(KeyError):  # all were ended meanwhile, by `close`
            self._all.remove(worker)
            worker.end()
            self._start()
        return answer

    def _start(self) -> None:
        """A new worker, which takes jobs once a first small one has made it import everything."""
        worker = _Worker()
        self._all.add(worker)
        self._threads.submit(self._warm_up, worker)

    def _warm_up(self, worker: _Worker) -> None:
        """One that hangs is ended. The job that gets it says so, and has it replaced."""
        limit = Timer(_PATIENCE, worker.end)
        limit.start()
        worker.ask(_FIRST_JOB)
        limit.cancel()
        self._idle.put(worker)


_ABANDONED = failure("nobody waits for this answer")
_FIRST_JOB = Job("x: vector(n)\nL = sum(sin(x))\nminimize L over x\nassert grad(L, x) == cos(x)")
