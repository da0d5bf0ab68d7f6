"""Nothing of the user's is lost."""

import os
from pathlib import Path

import pytest

from derive import DeriveError
from derive.api import output

ENDINGS = [".py", ".tex", ".md", ".html", ".pdf"]


def files(folder, content, endings=ENDINGS):
    paths = [folder / "p" / f"p{ending}" for ending in endings]
    return {path: output.stamped(path, content, bundled=False) for path in paths}


def held(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_its_own_files_are_replaced_and_current_ones_are_not_touched(tmp_path):
    output.write(files(tmp_path, b"old\n"))
    output.write(new := files(tmp_path, b"new\n"))
    assert held(tmp_path) == new
    inodes = [path.stat().st_ino for path in new]
    output.write(new)
    assert [path.stat().st_ino for path in new] == inodes


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda content: content + b"more\n", "edited"),
        (lambda content: b"more\n" + content, "edited"),
        (lambda content: content.replace(b"old", b"odd"), "edited"),
        (lambda _: b"mine\n", "not written by derive"),
        (lambda _: b"", "not written by derive"),
    ],
)
def test_a_users_file_stops_the_whole_write_until_forced(tmp_path, ending, change, reason):
    output.write(files(tmp_path, b"old\n"))
    path = tmp_path / "p" / f"p{ending}"
    path.write_bytes(change(path.read_bytes()))
    before, new = held(tmp_path), files(tmp_path, b"new\n")
    with pytest.raises(DeriveError, match=rf"p\{ending}:1:1: .*{reason}.*--force"):
        output.write(new)
    with pytest.raises(DeriveError, match="will not remove"):
        output.remove(path)
    assert held(tmp_path) == before
    output.write(new, force=True)
    assert held(tmp_path) == new


def test_line_endings_are_no_edit(tmp_path):
    output.write(old := files(tmp_path, b"one\ntwo\n"))
    for path, content in old.items():
        path.write_bytes(content.replace(b"\n", b"\r\n"))
    assert output.outdated(old) == []
    output.write(new := files(tmp_path, b"new\n"))
    assert held(tmp_path) == new


def test_a_stamp_in_the_users_prose_does_not_confuse_it(tmp_path):
    (quoted,) = files(tmp_path, b"text\n", [".md"]).values()
    output.write(files(tmp_path, b"prose\n" + quoted, [".md"]))
    output.write(new := files(tmp_path, b"new\n", [".md"]))
    assert held(tmp_path) == new


@pytest.mark.parametrize("first", [b"<!DOCTYPE html>\n", b"#!/usr/bin/env python\n", b"---\ntitle: T\n---\n"])
def test_what_has_to_come_first_does(first):
    assert output.stamped(Path("a.md"), first + b"rest\n", bundled=False).startswith(first + b"<!-- Written by")


@pytest.mark.parametrize(
    ("fault", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError(28, "full"), DeriveError)]
)
def test_an_interrupted_write_leaves_the_earlier_output_whole(tmp_path, monkeypatch, fault, seen):
    output.write(old := files(tmp_path, b"old\n"))
    write_bytes, written = Path.write_bytes, []

    def fail_at_the_third(path, content):
        written.append(write_bytes(path, content[: 5 if len(written) == 2 else None]))
        if len(written) == 3:
            raise fault

    monkeypatch.setattr(Path, "write_bytes", fail_at_the_third)
    with pytest.raises(seen):
        output.write(files(tmp_path, b"new\n"))
    assert held(tmp_path) == old


def test_a_link_is_written_through(tmp_path):
    output.write(old := files(tmp_path, b"old\n", [".tex"]))
    (path,) = old
    path.symlink_to(path.rename(tmp_path / "paper.tex"))
    output.write(new := files(tmp_path, b"new\n", [".tex"]))
    assert path.is_symlink()
    assert (tmp_path / "paper.tex").read_bytes() == new[path]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
@pytest.mark.parametrize("mode", [0o600, 0o755, 0o444])
def test_a_rewritten_file_keeps_its_mode(tmp_path, mode):
    path = tmp_path / "a.py"
    output.write({path: output.stamped(path, b"old\n", False)})
    path.chmod(mode)
    output.write({path: output.stamped(path, b"new\n", False)})
    assert path.read_text().endswith("new\n")
    assert path.stat().st_mode & 0o777 == mode
