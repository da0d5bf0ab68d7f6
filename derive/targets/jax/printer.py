"""Terms as JAX expressions."""

from __future__ import annotations

from derive.program.dataflow import Axes, Kind, Term
from derive.targets.autodiff.printer import TracedPrinter, is_number
from derive.targets.code import Code, call
from derive.targets.jax.spellings import BESIDE_NUMBERS


class JaxPrinter(TracedPrinter):
    library = "jnp"
    axis_keyword = "axis"
    permute = "transpose"
    beside_numbers = BESIDE_NUMBERS

    def _converted(self, array: Code) -> Code:
        return array.then(f".astype({self.dtype()})")

    def _placed(self) -> list[str]:
        return []  # JAX moves a new array to where it is used

    def _entrywise(self, term: Term, order: Axes) -> Code:
        """JAX takes no whole number beyond 32 bits, which the square of a size can be."""
        code = super()._entrywise(term, order)
        is_whole_power = term.kind is Kind.POWER and is_number(term.node) and " ** " in code.text
        return call("float", code) if is_whole_power and term.operands[0].kind is Kind.SIZE else code
