"""Terms as JAX expressions."""

from __future__ import annotations

from derive.program.dataflow import Axes, Kind, Term
from derive.targets.autodiff.printer import TracedPrinter
from derive.targets.code import Code, call
from derive.targets.indexing_printer import Laid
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

    def _laid(self, term: Term, order: Axes) -> Laid:
        """In a formula a size is a float: JAX takes no whole number beyond 32 bits, as a product of sizes can be."""
        if term.kind is Kind.SIZE:
            return call("float", self.size(term.detail)), ()
        return super()._laid(term, order)
