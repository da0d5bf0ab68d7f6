import pytest

import derive
from derive import catalog
from derive.core.problem import Claim, Prose

TRANSLATED = [(name, lang) for name in catalog.names() for lang in catalog.translations(catalog.find(name))]


@pytest.mark.parametrize("name", catalog.names())
def test_the_listed_title_is_the_problems(name):
    assert catalog.title(name) == derive.load(name).stated.title


def test_the_regressions_are_in_korean_too():
    assert {(name, "ko") for name in ("least_squares", "linear_regression", "scalar_parameter")} <= set(TRANSLATED)


@pytest.mark.parametrize(("name", "lang"), TRANSLATED)
def test_a_translation_differs_only_in_its_words(name, lang):
    def formulas(problem):
        return [s.sides if isinstance(s, Claim) else Prose if isinstance(s, Prose) else s for s in problem.statements]

    original, translated = derive.load(name).stated, derive.load(name, lang=lang).stated
    assert translated.title != original.title
    assert formulas(translated) == formulas(original)
