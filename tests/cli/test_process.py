"""What only a process of its own shows: start-up, hash seeds, terminals, pipes and signals."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "derive"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs terminals and signals")


def derive(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **environment):
    return subprocess.run([*COMMAND, *arguments], stdout=stdout, stderr=stderr, env=os.environ | environment)


def imports(*arguments):
    lines = derive(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr.decode().splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_a_command_imports_only_what_it_needs():
    assert {"click", "lark", "jinja2", "numpy", "sympy"} & imports("--help") == {"click"}
    assert {"lark", "sympy", "scipy", "flask"} & imports("show", "least_squares") == {"lark"}


def test_output_is_the_same_under_any_hash_seed_and_after_other_work(tmp_path):
    problem = tmp_path / "mixed.derive"
    problem.write_text(
        "X: matrix(N, n); Y: simplex matrix(N, K); W: matrix(n, K); b: vector(K); S: positive spd matrix(n, n)\n"
        "Z = X @ W + b\nL = -sum(Y * log_softmax(Z, axis=1)) / N + trace(W.T @ inv(S) @ W) + logdet(S)\n"
        "minimize L over W, b, S\nassert grad(L, b) == b\n"
    )
    outputs = []
    for seed, before in [("1", []), ("2", ["linear_regression"]), ("random", ["scalar_parameter"])]:
        assert derive("build", *before, problem, "-o", tmp_path / seed, PYTHONHASHSEED=seed).returncode == 1
        outputs.append({path.name: path.read_text("utf-8") for path in Path(tmp_path, seed, "mixed").iterdir()})
    assert len(outputs[0]) == 4
    assert outputs[0] == outputs[1] == outputs[2]


def test_a_terminal_without_unicode_gets_ascii(tmp_path):
    shown = derive("show", "least_squares", PYTHONIOENCODING="ascii")
    assert shown.returncode == 0
    assert b"X^T" in shown.stdout
    assert b"\\u" not in shown.stdout
    (tmp_path / "한.derive").write_text("ω = ψ", "utf-8")
    refused = derive("show", tmp_path / "한.derive", PYTHONIOENCODING="ascii")
    assert refused.returncode == 2
    assert b"is not declared" in refused.stderr


@posix
def test_a_closed_pipe_is_no_error():
    reading, writing = os.pipe()
    os.close(reading)
    done = derive("verify", "least_squares", "scalar_parameter", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


@posix
def test_progress_shows_on_a_terminal_and_ctrl_c_ends_quietly(tmp_path):
    screen, terminal = os.openpty()
    command, environment = [*COMMAND, "build", "-o", tmp_path], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        assert b"[1/" in os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
    os.write(terminal, b"end")
    assert process.returncode == 130
    assert b"Traceback" not in os.read(screen, 10_000)
    assert not list(tmp_path.rglob("*.tmp"))
    os.close(screen), os.close(terminal)


def test_a_converted_document_is_utf_8_under_any_code_page(tmp_path):
    notes = tmp_path / "notes.md"
    notes.write_text("# 숙제 é\n\nLet $x \\in \\mathbb{R}^n$.\n\n$$ x^\\top x = \\|x\\|^2 $$\n", "utf-8")
    assert "숙제 é" in derive("convert", notes, PYTHONIOENCODING="cp1252").stdout.decode("utf-8")
