"""Writing all sines and cosines in terms of those of single terms."""

from __future__ import annotations

from math import lcm

from derive.check.prover.trusted.algebra.calculation import Calculation
from derive.check.prover.trusted.atoms.smooth_functions import COS, SIN, Applied
from derive.check.prover.trusted.atoms.substitution import rewritten
from derive.check.prover.trusted.axioms.angles import angle_addition


def with_angles_expanded(calculation: Calculation) -> Calculation:
    """Angles are cut into parts small enough for all of them: halves, if both sin(x) and cos(x/2) are there."""
    waves = [atom for atom in calculation.value.within() if isinstance(atom, Applied) and atom.function in (SIN, COS)]
    if not waves:
        return calculation
    parts = lcm(*(coefficient.denominator for atom in waves for coefficient in atom.body.values()))
    return rewritten(calculation, lambda atom: angle_addition(atom, parts) if atom in waves else None)
