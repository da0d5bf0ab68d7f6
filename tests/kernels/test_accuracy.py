"""Kernels are as accurate as the typed formula. `accuracy.py` draws the cases, and can try many more."""

import pytest

from tests.kernels import accuracy
from tests.kernels.accuracy import draw, faults


@pytest.mark.parametrize("seed", range(120))
def test_a_random_loss_at_hard_inputs(seed):
    case = draw(seed)
    assert not faults(case), str(case)


def test_a_difference_that_is_multiplied_out_is_a_fault(monkeypatch):
    case = draw(0)
    case.lines = ["L = sum((z - y)**2)"]
    case.inputs["y"] += 1e4 - case.inputs["y"].mean()
    case.inputs["z"] = case.inputs["y"] + 1 / 3
    assert faults(case) == []
    module = accuracy.module_of(case.text.replace("sum((z - y)**2)", "sum(z**2) - 2 * dot(z, y) + sum(y**2)"))
    monkeypatch.setattr(accuracy, "module_of", lambda _: module)
    assert faults(case)[0].startswith("value")
