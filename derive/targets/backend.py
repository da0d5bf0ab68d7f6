"""What one target's modules are made with. The rest of this folder is the same for all targets."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from derive.program.program import Program

if TYPE_CHECKING:
    from derive.targets.naming import Namer
    from derive.targets.plan import Plan
    from derive.targets.printing import Printer
    from derive.targets.routines import Writer


@dataclass(frozen=True, eq=False)
class Backend:
    spellings: Mapping[str, str]  # of each function, by its name; `#0` and `#1` stand for the arguments
    optimise: Callable[[Program], Program]
    support: tuple[str, ...]  # the modules whose definitions a module may carry; a later one replaces an earlier
    printer: type[Printer]  # from terms to expressions
    writer: type[Writer]  # from routines to functions
    interface: Callable[[Plan, Namer], Any]  # what the template gets as `module`
    template: str  # of the module's body
    plain: bool = False  # formulas alone: no checks and no Objective
    in_blocks: bool = False  # whether sums over rows go in blocks
    spared: Callable[[Plan], Collection[str]] = lambda _: ()  # the support modules that a problem can do without
