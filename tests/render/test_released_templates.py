"""A `--templates` folder as a user of the first release made it: its templates, and its phrases as a language "xx"."""

import re
import shutil
from pathlib import Path

import pytest

from derive.render.formats import FORMATS, index_page

RELEASED = Path(__file__).with_name("released_templates")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The released files with the user's own marks: one in each template, and one in a few phrases."""
    folder = shutil.copytree(RELEASED, tmp_path_factory.mktemp("user") / "templates")
    for template in folder.glob("*/*.j2"):
        template.write_text(f"own-{template.name}\n" + template.read_text("utf-8"), "utf-8")
    phrases = folder / "phrases" / "xx.toml"
    text = re.sub(r'^(setting|vectors|define|chain_rule) = "', r"\g<0>OWN\1 ", phrases.read_text("utf-8"), flags=re.M)
    phrases.write_text(text.replace("OWNchain_rule", "OWNrule"), "utf-8")
    return folder


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", ["linear_regression", "wide"])
def test_released_templates_and_phrases_are_used(problem, folder, name, format):
    text = problem(name).render(format, lang="xx", templates=folder)
    assert f"own-document.{format}.j2" in text
    assert all(f"OWN{key}" in text for key in ("setting", "vectors", "define", "rule"))
    assert f"own-fragment.{format}.j2" in problem(name).render(format, lang="xx", templates=folder, fragment=True)


def test_english_fills_in_the_phrases_that_are_newer(problem, folder):
    assert "is a stack of matrices" in " ".join(problem("stacks").text(lang="xx", templates=folder).split())


def test_the_released_index_page_works(problem, folder):
    assert "own-index.html.j2" in index_page([("sheet", problem("sheet").document())], "xx", folder)
