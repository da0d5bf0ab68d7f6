"""The listening socket, on loopback only."""

from __future__ import annotations

import errno
import logging
import socket
from contextlib import AbstractContextManager

from werkzeug.serving import make_server

from derive.core.errors import DeriveError
from derive.serve.app import create_app
from derive.serve.workers import SECONDS, Workers

LOOPBACK = "127.0.0.1"


class Server(AbstractContextManager["Server"]):
    def __init__(self, port: int, seconds: float = SECONDS) -> None:
        with _listen(port) as listening:
            port = listening.getsockname()[1]
            self.url = f"http://{LOOPBACK}:{port}/"
            self._workers = Workers(seconds)
            app = create_app(self._workers, port)
            self._server = make_server(LOOPBACK, port, app, threaded=True, fd=listening.fileno())
        logging.getLogger("werkzeug").setLevel(logging.ERROR)  # or it prints a line for each keystroke

    def run(self) -> None:
        """Answers requests until Ctrl+C, or until another thread calls `stop`."""
        self._server.serve_forever()

    def stop(self) -> None:
        self._server.shutdown()

    def __exit__(self, *_: object) -> None:
        self._server.server_close()
        self._workers.close()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        why = "is in use, perhaps by another derive serve" if error.errno == errno.EADDRINUSE else "is not allowed"
        raise DeriveError(f"port {port} {why}; choose another with --port, or any free one with --port 0") from None
