"""Kernels are as accurate as the typed formula. `accuracy.py` draws the cases, and can try many more."""

import pytest

from tests.kernels.accuracy import draw, faults


@pytest.mark.parametrize("seed", range(5))
def test_a_random_loss_at_hard_inputs(seed):
    case = draw(seed)
    assert not faults(case), str(case)
