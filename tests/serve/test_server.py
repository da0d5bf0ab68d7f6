"""The server's guards and its workers, without a browser."""

import json
import socket
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from derive import catalog
from derive.core.errors import DeriveError
from derive.serve import workers
from derive.serve.app import REQUEST_BYTES
from derive.serve.jobs import Job
from derive.serve.server import Server

SMALL = "x: vector(n)\nL = x @ x\nminimize L over x"
LAYERS = "".join(f"W{k}: matrix(n, n)\nh{k + 1} = h{k} + tanh(W{k} @ h{k})\n" for k in range(2000))
HEAVY = f"h0: vector(n)\n{LAYERS}L = sum(h2000)\nminimize L over h0"


def send(server, path, fields=None, **headers):
    connection = HTTPConnection(urlsplit(server.url).netloc)
    body = fields if isinstance(fields, bytes | None) else json.dumps(fields)
    headers = {"Content-Type": "application/json"} | {key.replace("_", "-"): value for key, value in headers.items()}
    connection.request("GET" if fields is None else "POST", path, body, headers)
    with connection.getresponse() as response:
        response.text = response.read().decode()
    connection.close()
    return response


def answer(server, **fields):
    return json.loads(send(server, "/answer", fields).text)


def test_listens_on_loopback(server):
    assert server._server.socket.getsockname()[0] == "127.0.0.1"


def test_page_has_the_catalog_and_a_strict_policy(server):
    response = send(server, "/")
    assert all(f'value="{name}"' in response.text for name in catalog.names())
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize("fields", [None, {"text": SMALL}])
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "localhost.example.test:{port}"},
        {"Host": "localhost:1"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_other_hosts_and_origins_are_refused(server, headers, fields):
    headers = {name: value.format(port=urlsplit(server.url).port) for name, value in headers.items()}
    assert send(server, "/answer" if fields else "/", fields, **headers).status == 403


def test_localhost_is_its_own(server):
    host = f"localhost:{urlsplit(server.url).port}"
    assert send(server, "/answer", {"text": SMALL}, Host=host, Origin=f"http://{host}").status == 200


def test_form_posts_are_refused(server):
    assert send(server, "/answer", {"text": SMALL}, Content_Type="text/plain").status == 415


def test_oversized_request_is_refused_unread(server):
    response = send(server, "/answer", b"", Content_Length=str(REQUEST_BYTES + 1))
    assert response.status == 413 and "too long" in response.text


@pytest.mark.parametrize(
    "fields",
    [b"{", b"[" * 100_000, [], {}, {"text": 1}, {"text": "", "file": "a"}, {"text": "", "lang": "../en"}],
    ids=range(7),
)
def test_malformed_requests(server, fields):
    assert send(server, "/answer", fields).status == 400


@pytest.mark.parametrize("path", ["/catalog/en/..%2f__init__", "/static/../index.html.j2", "/pyproject.toml"])
def test_no_other_file_is_served(server, path):
    assert send(server, path).status == 404


def test_text_is_never_taken_for_a_file_name(server):
    assert "error" in answer(server, text="least_squares")


def test_mistake_has_its_place(server):
    error = answer(server, text="x: vector(n)\nL = x @ yy")["error"]
    assert (error["line"], error["column"], error["width"]) == (2, 9, 2) and "yy" in error["message"]


def test_mistake_in_the_given_shapes_marks_no_line(server):
    error = answer(server, kind="notes", text="$a = a$", given="x: vektor(n)")["error"]
    assert error["field"] == "given" and "line" not in error


def test_busy_port():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(DeriveError, match=r"is in use.*--port"):
        Server(taken.getsockname()[1])


def test_heavy_work_is_stopped_and_the_next_job_is_served(server, monkeypatch):
    pool = server._workers
    with monkeypatch.context() as patch:
        patch.setattr(pool, "_seconds", 0.1)
        assert "seconds" in answer(server, text=HEAVY)["error"]["message"]
    assert "result" in answer(server, text=SMALL)
    monkeypatch.setattr(workers, "_GRACE", 0)
    assert "nobody waits" in pool.run(Job(HEAVY), abandoned=lambda: True)["error"]["message"]
    assert "result" in answer(server, text=SMALL)


def test_a_worker_leaves_its_standard_streams_free():
    program = """
import sys
from derive.serve import worker

def answer(job):
    print("noise", flush=True)
    return {"text": job.text, "stdin": sys.stdin.read()}

worker.answer = answer
worker.work()
"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b'["a"]\n')
        process.stdin.flush()
        assert json.loads(process.stdout.readline()) == {"text": "a", "stdin": ""}
    assert process.returncode == 0


def test_workers_that_never_start_give_an_error(monkeypatch):
    monkeypatch.setattr(workers, "_COMMAND", [sys.executable, "-c", "import time; time.sleep(1000)"])
    monkeypatch.setattr(workers, "_PATIENCE", 0.2)
    pool = workers.Workers(seconds=1000)
    try:
        assert "error" in pool.run(Job(SMALL), abandoned=lambda: False)
    finally:
        pool.close()
