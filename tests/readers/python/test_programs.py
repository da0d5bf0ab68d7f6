"""Statements mean what Python does with them: aliases, updates in place, branches and loops."""

from pathlib import Path

import pytest

from tests.readers.python.for_real import compare

IMPORTS = {
    "numpy": "import numpy as np",
    "torch": "import torch\nimport torch.nn.functional as F",
    "jax": "import jax\nimport jax.numpy as jnp",
}
PROGRAMS = dict(part.split("\n", 1) for part in Path(__file__).with_name("programs.txt").read_text().split("--- ")[1:])


@pytest.mark.parametrize("title", PROGRAMS)
def test_a_program(title):
    library = title.partition(":")[0]
    compare(f"{IMPORTS[library]}\n{PROGRAMS[title]}", library)
