import importlib.util
import shutil
from pathlib import Path

import numpy as np
import pytest

from derive import catalog

SQUARE = "x: vector(n)\nL = norm(x)**2\ng = grad(L, x)\n"


def write(name, text=SQUARE):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, "utf-8")
    return name


def listing(folder="generated"):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def imported(path):
    spec = importlib.util.spec_from_file_location("built", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.parametrize("stem", ["square", "2nd try", "최소 제곱", "np", "v1.2", "a'b\"c$d%{e}"])
def test_a_file_becomes_its_four_files(run, stem):
    ran = run("build", write(f"my files/{stem}.derive"), "-o", "out put")
    assert (ran.status, ran.err) == (0, "")
    assert listing("out put") == [f"{stem}/{stem}.{ending}" for ending in ("html", "md", "py", "tex")]
    np.testing.assert_allclose(imported(f"out put/{stem}/{stem}.py").g(np.array([1.0, 2.0])), [2, 4])


def test_another_language_goes_beside_the_first(run):
    run("build", write("a.derive"))
    assert run("build", "a.derive", "--lang", "ko").status == 0
    assert listing() == [f"a/a.{ending}" for ending in ("html", "ko.html", "ko.md", "ko.tex", "md", "py", "tex")]
    assert run("build", "a.derive", "--check").status == 0


def test_an_unknown_language_is_refused_once(run):
    ran = run("build", "--lang", "../x")
    assert (ran.status, ran.err.count("en, ko"), listing(".")) == (2, 1, [])


@pytest.mark.parametrize(
    ("option", "ending"),
    [("--plain", "py"), ("--brief", "md"), ("--fragment", "tex"), ("--layout=denominator", "md")],
)
def test_each_option_reaches_its_file(run, option, ending):
    run("build", write("a.derive", SQUARE + "minimize L over x"))
    ran = run("build", "a.derive", "--check", option)
    assert ran.status == 1
    assert f"a.{ending} is stale" in ran.out


def test_a_users_template_goes_first(run):
    Path("mine").mkdir()
    write("mine/md/document.md.j2", "only this\n")
    run("build", write("a.derive"), "--templates", "mine")
    assert Path("generated/a/a.md").read_text().splitlines()[1:] == ["only this"]


def test_pdf(run, need):
    need("pdflatex")
    assert run("build", write("a.derive"), "--pdf").status == 0
    assert Path("generated/a/a.pdf").read_bytes().startswith(b"%PDF")
    assert run("build", write("a.derive", SQUARE + "h = hessian(L, x)"), "--pdf").status == 0


def test_pdf_without_tex_says_what_to_install(run, monkeypatch):
    monkeypatch.setenv("PATH", "")
    ran = run("build", write("a.derive"), "--pdf")
    assert (ran.status, listing(".")) == (2, ["a.derive"])
    assert "install" in ran.err


def test_check_writes_nothing(run):
    assert run("build", write("a.derive"), "--check").status == 1
    assert not Path("generated").exists()
    run("build", "a.derive")
    assert run("build", "a.derive", "--check").status == 0
    before = Path("generated/a/a.py").read_text()
    assert run("build", write("a.derive", SQUARE.replace("**2", "**4")), "--check").status == 1
    assert Path("generated/a/a.py").read_text() == before


def test_an_edit_is_kept_until_forced(run):
    run("build", write("a.derive"))
    module = Path("generated/a/a.py")
    module.write_text(edited := module.read_text() + "# mine\n")
    ran = run("build", "a.derive")
    assert (ran.status, module.read_text()) == (2, edited)
    assert ran.err.startswith(f"{module}:1:1: ")
    assert run("build", "a.derive", "--force").status == 0
    assert "# mine" not in module.read_text()


def test_a_bad_file_does_not_stop_the_others(run):
    ran = run("build", write("bad.derive", "x: vector(n)\nL = x @ y\n"), "missing.derive", write("a.derive"))
    assert ran.status == 2
    assert "bad.derive:2:9: y is not declared" in ran.err
    assert "    L = x @ y\n            ^\n" in ran.err
    assert "missing.derive:1:1: there is no such file" in ran.err
    assert [path.name for path in Path("generated").iterdir()] == ["a"]


def test_a_false_claim_is_written_and_fails(run):
    ran = run("build", write("a.derive", SQUARE + "assert g == x"))
    assert ran.status == 1
    assert "refuted" in ran.out
    assert len(listing()) == 4


def test_two_files_of_one_name_are_refused_but_one_file_twice_is_not(run):
    ran = run("build", write("a/model.derive"), write("b/Model.derive"))
    assert (ran.status, ran.err.count("has the same name")) == (2, 2)
    assert not Path("generated").exists()
    assert run("build", "a/model.derive", "b/../a/model.derive").status == 0


def test_no_name_leads_out_of_the_folder(run):
    assert run("build", write("...derive")).status == 2
    assert listing(".") == ["...derive"]


def test_a_file_in_the_folders_place_is_named(run):
    write("generated/a", "mine")
    ran = run("build", write("a.derive"))
    assert ran.status == 2
    assert "cannot be written" in ran.err


@pytest.fixture
def small_catalog(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "catalog"
    (folder / "ko").mkdir(parents=True)
    for name, title in {"one": "One", "two": "Two", "ko/one": "하나"}.items():
        write(folder / f"{name}.derive", f'"""{title}"""\n{SQUARE}')
    monkeypatch.setattr(catalog, "FOLDER", folder)
    return folder


def test_the_catalog_comes_with_its_index_and_its_translations(run, small_catalog):
    assert run("build").status == 0
    assert [name for name in listing() if ".ko." in name] == ["one/one.ko.html", "one/one.ko.md", "one/one.ko.tex"]
    assert "하나" in Path("generated/one/one.ko.md").read_text("utf-8")
    assert "two/two.html" in Path("generated/index.html").read_text("utf-8")
    assert run("build", "--check").status == 0
    Path("generated/one/one.ko.tex").unlink()
    assert run("build", "--check").status == 1


def test_only_the_catalogs_own_leftovers_are_removed(run, small_catalog):
    run("build")
    run("build", write("mine.derive"))
    shutil.copytree("generated/two", "generated/backup")
    write("generated/two/two.txt", "my notes")
    (small_catalog / "two.derive").unlink()
    assert "left over" in run("build", "--check").out
    assert run("build").status == 0
    kept = [name.partition("/")[0] for name in listing() if not name.startswith("one/")]
    assert kept == ["backup"] * 4 + ["index.html"] + ["mine"] * 4 + ["two"]


def test_a_stale_pdf_is_reported_and_removed_but_an_edited_one_is_kept(run, need):
    need("pdflatex")
    made = Path("generated/a/a.pdf")
    assert run("build", write("a.derive")).status == 0
    assert "a.pdf is missing" in run("build", "a.derive", "--check", "--pdf").out
    run("build", "a.derive", "--pdf")
    assert run("build", "a.derive").status == run("build", "a.derive", "--check", "--pdf").status == 0
    content = made.read_bytes()

    write("a.derive", SQUARE + "h = hessian(L, x)")
    assert "a.pdf is stale" in run("build", "a.derive", "--check", "--pdf").out
    assert "removed" in run("build", "a.derive").out
    assert not made.exists()

    made.write_bytes(b"% my notes\n" + content)
    assert run("build", "a.derive").status == 0
    assert made.exists()


def test_the_options_for_a_handout(run):
    assert run("build", write("a.derive"), "--steps", "matrix", "--without", "kernel,checks").status == 0
    text = Path("generated/a/a.md").read_text("utf-8")
    assert not any(heading in text for heading in ("By components", "NumPy kernel", "What was checked"))
    assert "there are: kernel, descent" in run("show", "a.derive", "--without", "code").err
