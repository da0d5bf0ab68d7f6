"""A program as the text of a module, for each library that it can run on."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from derive.core.errors import DeriveError

if TYPE_CHECKING:
    from derive.core.answers import Answers


@dataclass(frozen=True)
class Target:
    title: str  # the library's name, as menus show it
    ending: str  # of the module's file, after the problem's name
    writer: str  # the module with its `module_source`, which is imported only when it is used
    library: str  # what its modules import, beside NumPy and SciPy
    requirement: str  # what to install for that
    runner: str | None = None  # if the library differentiates: the module that runs its functions in a trial

    @property
    def is_installed(self) -> bool:
        return find_spec(self.library) is not None

    def module_source(self, answers: Answers, plain: bool, templates: Path | None) -> str:
        source: str = import_module(self.writer).module_source(answers, plain, templates)
        return source


TARGETS = {
    "numpy": Target("NumPy", ".py", "derive.targets.numpy.module", "numpy", "numpy"),
    "numba": Target("Numba", "_numba.py", "derive.targets.numba.module", "numba", "'derive[numba]'"),
    "torch": Target(
        "PyTorch", "_torch.py", "derive.targets.torch.module", "torch", "torch", "derive.targets.torch.running"
    ),
    "jax": Target("JAX", "_jax.py", "derive.targets.jax.module", "jax", "jax", "derive.targets.jax.running"),
}


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise DeriveError(f"there is no target {name!r}; there are: {', '.join(TARGETS)}")
    return TARGETS[name]
