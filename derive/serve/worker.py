"""The program that each worker process runs. It takes a job as a line of JSON, and gives the answer back as one."""

from __future__ import annotations

import json
import os
from queue import SimpleQueue
from threading import Thread
from typing import IO

from derive.serve.jobs import Job, answer


def take_over(descriptor: int, mode: str) -> IO[str]:
    """The pipe behind a standard stream, for our use alone. The stream itself then leads nowhere.

    On Windows, importing NumPy hangs while another thread waits on standard input (numpy/numpy#24290).
    And a library that prints must not garble an answer.
    """
    pipe = os.dup(descriptor)
    with open(os.devnull, mode) as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
    return open(pipe, mode, encoding="utf-8")


def work() -> None:
    requests, answers = take_over(0, "r"), take_over(1, "w")
    jobs: SimpleQueue[str] = SimpleQueue()

    def listen() -> None:
        for line in requests:
            jobs.put(line)
        os._exit(0)  # the server has gone, so even a job that is running has no reader

    Thread(target=listen, daemon=True).start()
    while True:
        job = Job(*json.loads(jobs.get()))
        print(json.dumps(answer(job)), file=answers, flush=True)


if __name__ == "__main__":
    work()
