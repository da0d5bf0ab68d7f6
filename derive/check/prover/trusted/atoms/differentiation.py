"""The derivative of a polynomial, which reaches inside compound atoms."""

from __future__ import annotations

from collections.abc import Callable

from derive.check.prover.trusted.algebra.monomials import Atom, bound_in, pairing, simplest, without
from derive.check.prover.trusted.algebra.normal_form import Poly, splice
from derive.check.prover.trusted.atoms.compound import Compound


class Differentiation:
    """The product rule, with each compound atom's own rule. `of_plain` gives the derivative of any other atom, over
    its parameters, or None if it is constant.

    The rule for a sign, a root or a pseudo-reciprocal holds only where its base is not zero. Each such base is
    passed to `note_seam`.
    """

    def __init__(self, of_plain: Callable[[Atom], Poly | None], note_seam: Callable[[Poly], None]) -> None:
        self._of_plain, self._note_seam = of_plain, note_seam
        self._known: dict[Atom, Poly | None] = {}

    def __call__(self, poly: Poly) -> Poly:
        result = Poly()
        for term, coefficient in poly.items():
            for position, (atom, indices, exponent) in enumerate(term):
                if slope := self._of_atom(atom):
                    rest = without(term, position)
                    if exponent != 1:
                        rest.append((atom, indices, simplest(exponent - 1)))
                    change = splice(rest, bound_in(term), slope, pairing(atom.params, indices))
                    result.include(change, coefficient * exponent)
        return result

    def _of_atom(self, atom: Atom) -> Poly | None:
        if atom not in self._known:
            self._known[atom] = self._of_compound(atom) if isinstance(atom, Compound) else self._of_plain(atom)
        return self._known[atom]

    def _of_compound(self, atom: Compound) -> Poly | None:
        if not any(self._of_atom(inner) for inner in atom.body.atoms()):
            return None
        for base in atom.seams():
            self._note_seam(base)
        return atom.derivative(self)
