"""The addition theorems, and the sine and cosine of an arctangent."""

from __future__ import annotations

from fractions import Fraction
from math import lcm

from derive import ops
from derive.check.prover.trusted.algebra.monomials import Atom, is_free, pairing
from derive.check.prover.trusted.algebra.normal_form import Poly, constant, factor
from derive.check.prover.trusted.atoms.differentiation import Substitution
from derive.check.prover.trusted.atoms.roots import power
from derive.check.prover.trusted.atoms.transcendental import COS, SIN, Applied, applied


def with_angles_expanded(goal: Poly) -> Poly:
    """Sines and cosines of sums and multiples, in terms of those of single terms."""
    waves = [atom for atom in goal.within() if isinstance(atom, Applied) and atom.function in (SIN, COS)]
    unit = Fraction(1, lcm(*(c.denominator for atom in waves for c in atom.body.values())))

    def expanded(atom: Atom) -> Poly | None:
        if atom not in waves or not isinstance(atom, Applied):
            return None
        cos, sin = constant(1), Poly()
        for term, coefficient in atom.body.items():
            angle = Poly({term: 1}) * (unit if coefficient > 0 else -unit)
            c, s = _cos_and_sin(angle)
            for _ in range(abs(int(coefficient / unit))):
                cos, sin = cos * c - sin * s, sin * c + cos * s
        value = sin if atom.function is SIN else cos
        return None if value == factor(atom) else value

    return Substitution(expanded)(goal) if waves else goal


def _cos_and_sin(angle: Poly) -> tuple[Poly, Poly]:
    match list(angle.items()):
        case [([(Applied() as atom, indices, 1) as only], 1 | -1 as turn)] if is_free(only):
            if atom.function.name == ops.arctan.name:
                tangent = atom.body.renamed(pairing(atom.params, indices)) * turn
                cos = power(tangent * tangent + 1, Fraction(-1, 2))
                return cos, cos * tangent
    return applied(COS, angle), applied(SIN, angle)
