"""The manual's pre-commit example, on a folder as people keep them."""

import re
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs" / "notes.md"


def test_the_example_takes_the_documents_and_leaves_the_pictures(run):
    pattern = re.search(r"id: derive-verify\s+files: '(.*)'", MANUAL.read_text("utf-8"))[1]
    folder = Path("docs/derivations")
    folder.mkdir(parents=True)
    (folder / "norm.md").write_text(r"Let $x \in \mathbb{R}^n$. $$ x^\top x = \|x\|^2 $$")
    (folder / "plot.png").write_bytes(b"\x89PNG\r\n\x1a\n\0")
    chosen = [path.as_posix() for path in folder.iterdir() if re.search(pattern, path.as_posix())]
    assert chosen == ["docs/derivations/norm.md"]
    assert run("verify", *chosen).status == 0
