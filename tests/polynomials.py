"""The value of one of the prover's polynomials, from the plain meaning of each atom, entry by entry."""

import math
from itertools import product

import numpy as np

from derive.check.prover.trusted.algebra.constraints import Equation, Inequality
from derive.check.prover.trusted.algebra.monomials import LITERAL, Delta, Extension, bound_in
from derive.check.prover.trusted.atoms.bases import Sum
from derive.check.prover.trusted.atoms.indicators import Null, Step
from derive.check.prover.trusted.atoms.leaves import Declared, OneHot
from derive.check.prover.trusted.atoms.matrices import Adjugate, Det, Inverse
from derive.check.prover.trusted.atoms.opaque_names import Defined, OpaqueDerivative
from derive.check.prover.trusted.atoms.roots import Pseudo, Root
from derive.check.prover.trusted.atoms.smooth_functions import Applied
from derive.check.prover.trusted.atoms.transcendental import Exp, GuardedLog, Log, Product
from derive.core.expr import jacobian
from derive.core.sizes import Size
from tests.reference import adjugate, evaluate

OF_A_NUMBER = {
    Sum: lambda u: u,
    Null: lambda u: float(u == 0),
    Step: lambda u: float(u > 0),
    Pseudo: lambda u: 1 / u if u else 0.0,
    Root: abs,
    Exp: math.exp,
    Log: lambda u: math.log(abs(u)),
    GuardedLog: lambda u: math.log(abs(u)) if u else 0.0,
}
UNDEFINED = (ZeroDivisionError, ValueError, np.linalg.LinAlgError)


def inverse(matrix):
    if np.linalg.matrix_rank(matrix) < len(matrix):
        raise ZeroDivisionError
    return np.linalg.inv(matrix)


OF_A_MATRIX = {Det: np.linalg.det, Inverse: inverse, Adjugate: adjugate}


class Values:
    """`sizes` and `symbols` are a point, as the reference evaluator takes it."""

    def __init__(self, sizes, symbols):
        self.sizes, self.symbols, self.known = sizes, symbols, {}

    def lengths(self, indices):
        return [Size.of(i.size).at(self.sizes) for i in indices]

    def assignments(self, indices):
        return [dict(zip(indices, places, strict=True)) for places in product(*map(range, self.lengths(indices)))]

    def array(self, poly, indices, at=None):
        """The polynomial at all values of these indices."""
        entries = [self(poly, (at or {}) | entry) for entry in self.assignments(indices)]
        return np.reshape(entries, self.lengths(indices))

    def __call__(self, poly, at):
        """`at` has the values of the free indices. It raises one of UNDEFINED where there is no value."""
        total = 0.0
        for term, coefficient in poly.items():
            for bound in self.assignments(bound_in(term)):
                total += float(coefficient) * math.prod(self.factor(*factor, at | bound) for factor in term)
        return total

    def factor(self, atom, indices, exponent, at):
        places = tuple(i.label if i.role == LITERAL else at[i] for i in indices)
        if (atom, places) not in self.known:
            self.known[atom, places] = float(self.atom(atom, places))
        return self.known[atom, places] ** float(exponent)

    def atom(self, atom, places):
        at = dict(zip(atom.params, places, strict=False))
        match atom:
            case Delta():
                return places[0] == places[1]
            case Extension():
                return atom.size.at(self.sizes)
            case Equation() | Inequality():
                form = sum(step.at(self.sizes) * k for step, k in zip(atom.steps, places, strict=True))
                form += atom.offset.at(self.sizes)
                return form == 0 if isinstance(atom, Equation) else form > 0
            case Declared():
                return self.symbols[atom.symbol.name][places]
            case OneHot():
                [labels] = [value for value in self.symbols.values() if value.dtype.kind == "i"]
                return labels[places[:-1]] == places[-1]
            case Defined():
                return evaluate(atom.node, self.sizes, self.symbols)[places]
            case OpaqueDerivative(of=Defined()):
                return evaluate(jacobian(atom.node, atom.by.node), self.sizes, self.symbols)[places]
            case Applied():
                return getattr(np, atom.function.name)(self(atom.body, at))
            case Product():
                return self.array(atom.body, [atom.over], at).prod()
            case Det() | Inverse() | Adjugate():
                matrix = self.array(atom.body, atom.matrix.indices, at)
                return np.asarray(OF_A_MATRIX[type(atom)](matrix))[places[: atom.own]]
        return OF_A_NUMBER[type(atom)](self(atom.body, at))
