import json
from pathlib import Path

import numpy as np
import pytest

import derive
from derive import catalog

GIVEN = "X: matrix(m, n); y: vector(m); w: vector(n); t: scalar"
CLAIMS = 'A, B: matrix(n, n)\nassert (A @ B).T == B.T @ A.T, "rule"\nassert (A == A\n  == A.T)\n'


def test_version_and_list(run):
    assert run("--version").out == f"derive {derive.__version__}\n"
    listed = dict(line.split(None, 1) for line in run("list").out.splitlines())
    assert list(listed) == catalog.names()
    assert listed["least_squares"] == "Least squares"


@pytest.mark.parametrize("arguments", [[], ["bild"], ["show"], ["build", "--layout", "x"], ["serve", "--port", "-1"]])
def test_wrong_usage(run, arguments):
    ran = run(*arguments)
    assert (ran.status, ran.out) == (2, "")
    assert "Usage:" in ran.err


def test_show_into_a_pipe_is_plain_text(run):
    ran = run("show", "least_squares")
    assert (ran.status, ran.err) == (0, "")
    assert "Xᵀ(Xω − y)" in ran.out
    assert "\x1b" not in ran.out


def test_show_json_has_a_source_that_evaluates_and_checked_steps(run):
    result, _ = json.loads(run("show", "least_squares", "--json").out)["results"]
    rng = np.random.default_rng(0)
    X, y, omega = rng.normal(size=(5, 3)), rng.normal(size=5), rng.normal(size=3)
    names = {"X": X, "y": y, "omega": omega, "m": 5, "r": y - X @ omega}
    exec("\n".join(result["source"]), names)
    np.testing.assert_allclose(names[result["name"]], 2 / 5 * X.T @ (X @ omega - y))
    assert {step["verdict"] for step in result["steps"]} == {"proved"}
    assert all(step["rule"] and "=" in step["latex"] for step in result["steps"])


@pytest.mark.parametrize(
    ("arguments", "sources"),
    [
        (["y.T @ X @ w", "--wrt", "w"], ["g = X.T @ y"]),
        (["-t * sum(w)", "--wrt", "t"], ["g = -sum(w)"]),
        (["y.T @ X @ w", "--wrt", "w, y"], ["g_w = X.T @ y", "g_y = X @ w"]),
        (["X @ w", "--wrt", "w", "--jacobian"], ["J = X"]),
        (["norm(X @ w)**2 / 2", "--wrt", "w", "--hessian"], ["H = X.T @ X"]),
        (["L * g", "--wrt", "g", "--given", "L, g: scalar"], ["g1 = L"]),
    ],
)
def test_grad(run, arguments, sources):
    results = json.loads(run("grad", *arguments, "--given", GIVEN, "--json").out)["results"]
    assert [line for result in results for line in result["source"]] == sources


@pytest.mark.parametrize(
    ("expression", "wrt", "given", "message"),
    [
        ("y - X w", "w", GIVEN, "<expression>:1:7: an operator is missing"),
        ("X @ w", "w", GIVEN, "--jacobian"),
        ("t", "ww", GIVEN, "--wrt:1:1: ww is not declared"),
        ("t", "2 * w", GIVEN, "--wrt:1:1: --wrt takes"),
        ("t", "t", "t: vector", "--given:1:4: write vector(n)"),
    ],
)
def test_grad_blames_the_right_argument(run, expression, wrt, given, message):
    ran = run("grad", expression, "--wrt", wrt, "--given", given)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err


def test_verify_json(run):
    Path("a.derive").write_text(CLAIMS)
    ran = run("verify", "a.derive", "--json")
    true, false = json.loads(ran.out)["claims"]
    assert ran.status == 1
    assert [true[key] for key in ("file", "line", "label", "verdict")] == ["a.derive", 2, "rule", "proved"]
    assert [(link["line"], link["verdict"]) for link in false["links"]] == [(3, "proved"), (4, "refuted")]
    A = np.array(false["links"][1]["counterexample"]["values"]["A"])
    assert (A != A.T).any()


def test_verify_goes_on_after_a_bad_file(run):
    ran = run("verify", "nothing.derive", "least_squares", "--json")
    assert ran.status == 2
    assert {claim["verdict"] for claim in json.loads(ran.out)["claims"]} == {"proved"}


NOTES = "Let $A, B \\in \\mathbb{R}^{n \\times n}$.\n\n$$(AB)^\\top = B^\\top A^\\top$$\n"


@pytest.mark.parametrize(("text", "status"), [(NOTES, 0), (NOTES + "\n$$AB = BA$$\n", 1), ("No math here.\n", 1)])
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_verify_a_document(run, text, status, options):
    Path("notes.MD").write_text(text)
    assert run("verify", "notes.MD", *options).status == status


@pytest.mark.parametrize(("more", "status"), [("", 0), (r"$$\nabla_x x^T S x = 2 S x$$", 1), (r"$$2A = \int A$$", 1)])
def test_strict_fails_on_a_suspect_link_or_an_unread_claim(run, more, status):
    Path("notes.md").write_text(NOTES + more)
    assert (run("verify", "notes.md").status, run("verify", "notes.md", "--strict").status) == (0, status)


def test_a_converted_document_is_a_problem(run):
    Path("notes.md").write_text(NOTES)
    assert "derive convert" in run("build", "notes.md").err
    (finding,) = derive.parse(run("convert", "notes.md").out).verify()
    assert finding.verdict.verdict == "proved"


@pytest.mark.parametrize("name", ["a.derive", "a.md", "a.tex"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp949", "cp1252"])
def test_another_encoding_is_named_as_the_cause(run, name, encoding):
    Path(name).write_bytes(f"{CLAIMS}# ½\n".encode(encoding))
    ran = run("verify", name)
    assert ran.status == 2
    assert ran.err.startswith(f"{name}:") and "UTF-8" in ran.err


def test_a_folder_and_a_huge_file_are_refused(run):
    Path("huge.md").write_text("x" * 2_000_001)
    assert "too large" in run("verify", "huge.md").err
    assert "a folder" in run("show", ".").err
