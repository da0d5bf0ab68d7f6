"""The work limit, and how work grows. Steps are counted; nothing is timed."""

import os
import subprocess
import sys

import pytest

from derive.check.prover import STEPS, prove
from derive.check.prover.search.rewriting import RuleSet
from derive.check.prover.search.strategy import Search
from derive.check.prover.trusted.algebra.workspace import Workspace
from derive.check.prover.trusted.lowered_claim import Claim
from derive.readers.language.statements import read_problem


def steps_to_prove(text):
    problem = read_problem(text)
    space = Workspace(STEPS)
    with space.entered():
        claim = Claim(*problem.claims[0].sides, problem.assumptions, False, RuleSet())
        assert claim.is_proved_by(Search(claim).run())
    return STEPS - space.steps_left


def network(layers):
    lines = ["a0: vector(n)"]
    for k in range(1, layers + 1):
        lines += [f"W{k}: matrix(n, n)", f"z{k} = W{k} @ a{k - 1}", f"a{k} = tanh(z{k})"]
    return "\n".join([*lines, f"L = norm(a{layers})**2", ""])


@pytest.mark.parametrize(
    "step",
    [
        "grad(L, a2) == jacobian(z3, a2).T @ grad(L, z3)",
        "grad(L, z2) == grad(L, a2) * (1 - a2**2)",
        "diff(L, W2[i, j]) == sum(diff(L, z2[k]) * diff(z2[k], W2[i, j]) for k in range(n))",
    ],
)
def test_a_step_of_the_chain_rule_costs_the_same_at_any_depth(step):
    assert steps_to_prove(f"{network(60)}assert {step}") == steps_to_prove(f"{network(5)}assert {step}")


def backward_pass(layers, wrong_at=None):
    lines = [f"d{layers} = 2 * a{layers} * (1 - a{layers}**2)"]
    for k in range(layers - 1, 0, -1):
        lines.append(f"d{k} = (W{k + 1}{'' if k == wrong_at else '.T'} @ d{k + 1}) * (1 - a{k}**2)")
    return read_problem(network(layers) + "\n".join(lines) + "\nassert grad(L, W1) == d1 @ a0.T").claims[0].sides


def test_a_whole_backward_pass_is_proved_layer_by_layer():
    assert prove(*backward_pass(12))


@pytest.mark.parametrize("layer", [1, 3])
def test_a_backward_pass_with_one_wrong_layer_is_not_proved(layer):
    assert not prove(*backward_pass(4, wrong_at=layer))


def test_a_long_sum_costs_in_proportion_to_its_length():
    def cost(count):
        declared = f"w: vector(n)\n{', '.join(f'A{k}' for k in range(count))}: matrix(m, n)"
        loss = " + ".join(f"logsumexp(A{k} @ w)" for k in range(count))
        gradient = " + ".join(f"A{k}.T @ softmax(A{k} @ w)" for k in range(count))
        return steps_to_prove(f"{declared}\nassert grad({loss}, w) == {gradient}")

    assert cost(80) <= 4.2 * cost(20)


def test_a_claim_that_is_too_large_is_given_up():
    (claim,) = read_problem("a, b, c, d: scalar\nassert (a + b + c + d)**200 == (d + c + b + a)**200 + 1").claims
    assert not prove(*claim.sides)


def test_the_count_of_steps_does_not_depend_on_hashing():
    text = "A, B: matrix(n, n)\nassert trace(inv(inv(A) + inv(B)) @ B.T) == trace(A @ inv(A + B) @ B @ B.T)"
    code = f"from tests.check.prover.test_work import steps_to_prove; print(steps_to_prove({text!r}))"
    runs = [
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
        for seed in ("1", "2")
    ]
    assert [int(run) for run in runs] == [steps_to_prove(text)] * 2
