"""The addition theorems, and the sine and cosine of an arctangent."""

from __future__ import annotations

from fractions import Fraction

from derive import ops
from derive.check.prover.trusted.algebra.monomials import Atom, is_free, pairing
from derive.check.prover.trusted.algebra.normal_form import Poly, constant, factor
from derive.check.prover.trusted.algebra.zero import axiom
from derive.check.prover.trusted.atoms.roots import power
from derive.check.prover.trusted.atoms.smooth_functions import COS, SIN, Applied, applied


@axiom
def angle_addition(atom: Atom, parts: int) -> Poly:
    """The sine or cosine of a sum, by those of single terms, each divided by `parts`. With 2 parts, sin(x) is
    2 sin(x/2) cos(x/2)."""
    if not isinstance(atom, Applied) or atom.function not in (SIN, COS):
        return Poly()
    cos, sin = constant(1), Poly()
    for term, coefficient in atom.body.items():
        count = coefficient * parts
        if count.denominator > 1:
            return Poly()
        cos_term, sin_term = _cos_and_sin(Poly({term: 1}) * Fraction(1 if count > 0 else -1, parts))
        for _ in range(abs(int(count))):
            cos, sin = cos * cos_term - sin * sin_term, sin * cos_term + cos * sin_term
    return factor(atom) - (sin if atom.function is SIN else cos)


def _cos_and_sin(angle: Poly) -> tuple[Poly, Poly]:
    match list(angle.items()):
        case [([(Applied() as atom, indices, 1) as only], 1 | -1 as sign)] if is_free(only):
            if atom.function.name == ops.arctan.name:
                tangent = atom.body.renamed(pairing(atom.params, indices)) * sign
                cos = power(tangent * tangent + 1, Fraction(-1, 2))
                return cos, cos * tangent
    return applied(COS, angle), applied(SIN, angle)
