"""The prover alone, on claims that are true and on claims that are false. The labels are model-written."""

from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings

import derive.catalog
from derive.calculus.derivation import chains
from derive.check.prover import prove
from derive.check.steps.checker import StepChecker
from derive.explain.results import derive as derive_problem
from derive.readers.language.statements import read_problem
from tests import tensors

CLAIMS = Path(__file__).parent / "claims"


def read(path):
    return read_problem(path.read_text(encoding="utf-8"))


def lines_where(problem, proved):
    links = [(claim, *pair) for claim in problem.claims for pair in pairwise(claim.sides)]
    assert links
    return [claim.place.text for claim, left, right in links if prove(left, right, problem.assumptions) == proved]


@pytest.mark.parametrize("path", sorted(CLAIMS.glob("true_*.derive")), ids=lambda path: path.stem)
def test_true_claims_are_proved(path):
    assert lines_where(read(path), proved=False) == []


@pytest.mark.parametrize("path", sorted(CLAIMS.glob("false_*.derive")), ids=lambda path: path.stem)
def test_false_claims_are_not_proved(path):
    assert lines_where(read(path), proved=True) == []


@pytest.mark.parametrize("name", ["cookbook", "identities"])
def test_the_bundled_identities_are_proved(name):
    assert lines_where(read(derive.catalog.find(name)), proved=False) == []


@pytest.mark.parametrize("name", ["least_squares", "linear_regression", "scalar_parameter", "softmax_regression"])
def test_each_step_of_a_derivation_is_proved(name):
    problem = read(derive.catalog.find(name))
    steps = [step for chain in chains(derive_problem(problem, "numerator")) for step in chain.steps]
    assert steps
    assert [step for step in steps if not prove(step.left, step.right, problem.assumptions)] == []


@settings(max_examples=15)
@given(tensors.problems(depth=1))
def test_each_step_of_a_derivation_with_many_axes_is_proved(text):
    check = StepChecker()
    for chain in chains(derive_problem(read_problem(text), "numerator")):
        sides = [step.left for step in chain.steps[:1]] + [step.right for step in chain.steps]
        if sides:
            assert {verdict.verdict for verdict in check(sides)} == {"proved"}
