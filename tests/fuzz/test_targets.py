"""The fuzzers' targets on a few seeded inputs."""

from hypothesis import given, settings
from hypothesis import strategies as st

from derive import catalog
from tests.fuzz import targets

CLEAN = catalog.find("linear_regression").read_text("utf-8")
EDITS = st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 3), st.text("()[]\"'^*@.,:;=#\n\\|²ᵀ−1ex ", max_size=3))


@settings(max_examples=300)
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_a_mistyped_file_is_read_or_refused_at_a_place(edits):
    text = CLEAN
    for at, cut, typed in edits:
        text = text[:at] + typed + text[at + cut :]
    targets.grammar(text.encode())


@settings(max_examples=500)
@given(st.binary(min_size=2, max_size=12))
def test_any_formula_is_refused_or_spelled_back(data):
    targets.elaborator(data)


@settings(max_examples=60)
@given(st.binary(min_size=4, max_size=12))
def test_any_formula_is_refused_or_goes_through_every_stage(data):
    targets.stages(data)
