"""The workers' answers, in this process."""

import re
import tomllib

import pytest

from derive.render.phrases import languages
from derive.render.report import claim_json
from derive.serve import verdicts
from derive.serve.jobs import Job, answer, file_stem, guessed_markup
from derive.serve.wording import PAGE, Wording


@pytest.mark.parametrize(
    ("title", "stem"),
    [
        ("Homework 3", "homework_3"),
        ("Homework 3.1", "homework_3_1"),
        ("2 layers", "problem_2_layers"),
        ("Random", "problem_random"),
        ("SciPy", "problem_scipy"),
        ("Lambda", "problem_lambda"),
        ("../숙제 ①", "숙제_1"),
        ("?", "problem"),
    ],
)
def test_a_files_name_can_be_imported_and_hides_no_module(title, stem):
    assert file_stem(title) == stem


@pytest.mark.parametrize(
    ("text", "markup"),
    [
        ("\\section{A}\n# no heading", "tex"),
        ("% a comment\n$a = a$", "tex"),
        ("$a = a$ % derive: a: scalar", "tex"),
        ("\\begin{itemize}\\item $a$\\end{itemize}", "tex"),
        ("It is 5% of $a$.", "md"),
        ("# Notes\n$$\n% a comment in math\na = a\n$$", "md"),
    ],
)
def test_the_markup_is_guessed(text, markup):
    assert guessed_markup(text) == markup


@pytest.mark.parametrize("lang", languages())
def test_each_language_words_the_whole_page(lang):
    english, own = (tomllib.loads((PAGE / "phrases" / f"{code}.toml").read_text("utf-8")) for code in ("en", lang))
    originals = english | {"reasons": {reason: reason for reason in own.get("reasons", {})}}
    for group, phrases in originals.items():
        for key, phrase in phrases.items():
            assert set(re.findall(r"<\w+>", own[group][key])) == set(re.findall(r"<\w+>", phrase)), key


def test_a_reason_names_the_pages_field():
    reason = r"nothing gives the shape of A: write it in the text, as in \in R, or use --given"
    assert Wording("en").reason(reason).endswith("or use “Shapes that the notes leave out”")
    assert "“노트에 적지 않은 모양” 칸" in Wording("ko").reason(reason)


def test_sides_that_are_close_get_the_digits_that_tell_them_apart():
    found = answer(Job(r"Let $x \in \mathbb{R}$ and $y = e^x$. $$ \frac{dy}{dx} = 1.000001 e^x $$", "notes"))
    left, right = re.search(r'data-latex="([\d.]+) \\neq ([\d.]+)"', found["equations"][0]["html"]).groups()
    assert left != right and len(right) < 10


def test_users_text_stays_text_in_a_card():
    found = answer(Job(r"Let $x \in \mathbb{R}$. $$ x + x = \text{<img src=x>} $$", "notes", lang="ko"))
    assert found["equations"] and "<img" not in found["equations"][0]["html"]


def test_a_suspect_link_is_told_apart_from_the_other_skipped_ones(monkeypatch):
    def second_is_suspect(finding):
        report = claim_json(finding)
        return report | {"links": [link | {"suspect": link["line"] == 3} for link in report["links"]]}

    monkeypatch.setattr(verdicts, "claim_json", second_is_suspect)
    found = answer(Job("Let $x \\in \\mathbb{R}$.\n$$ \\sin(x) \\approx x $$\n$$ \\tan(x) \\approx x $$", "notes"))
    assert (found["summary"], found["verdict"]) == ("2 claims: 1 skipped, 1 suspect", "suspect")
    assert found["marks"] == [{"line": 2, "verdict": "skipped"}, {"line": 3, "verdict": "suspect"}]
    assert ["Suspect" in card["html"] for card in found["equations"]] == [False, True]
