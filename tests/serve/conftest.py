from threading import Thread

import pytest

from derive.serve.server import Server


@pytest.fixture(scope="session")
def server():
    """The real server, on a free port of loopback. The tests send requests to it alone."""
    with Server(0) as server:
        Thread(target=server.run, daemon=True).start()
        yield server
        server.stop()
