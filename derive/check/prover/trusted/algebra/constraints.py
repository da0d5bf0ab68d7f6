"""Linear constraints on indices as atoms: [j = i + 1], [i < p].

With them, x[i + 1] is the sum over j of [j = i + 1] x[j]. Slices, flips, convolutions, joins and reshapes are all
such sums, so an atom is only ever taken at plain indices. `systems` has their normal form.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import permutations
from typing import Any

from derive.check.prover.trusted.algebra.affine import Form, place
from derive.check.prover.trusted.algebra.feasibility import is_infeasible
from derive.check.prover.trusted.algebra.monomials import (
    DELTA,
    NONNEGATIVE,
    PARAMETER,
    Atom,
    Factor,
    Index,
    Indices,
    numbered,
    permuted,
    sizes_of,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, extent, normal, splice, total
from derive.check.prover.trusted.algebra.systems import System, oriented, simplified
from derive.check.prover.trusted.algebra.workspace import workspace
from derive.check.prover.trusted.algebra.zero import Zero, axiom
from derive.core.sizes import Size

_MOST_PERMUTED = 6


class Constraint(Atom):
    """1 where a relation holds between offset + Σ step · index and 0, and 0 elsewhere."""

    idempotent = is_constraint = True
    possible_signs = NONNEGATIVE

    def __init__(self, params: Indices, body: None, steps: tuple[Size, ...], offset: Size) -> None:
        super().__init__(params)
        self.steps, self.offset = steps, offset
        ways = list(permutations(range(len(params))))[1:] if len(params) <= _MOST_PERMUTED else []
        alike = [way for way in ways if sizes_of(permuted(params, way)) == sizes_of(params)]
        self.symmetries = tuple(way for way in alike if self.means(self.form(permuted(params, way))))

    def form(self, indices: Indices) -> Form:
        return workspace().once(
            (Form, self, indices), lambda: Form.of(zip(indices, self.steps, strict=True), self.offset)
        )

    def means(self, form: Form) -> bool:
        """Whether the same relation for this form is the same constraint."""
        return form == self.form(self.params)

    def solved(self, factors: Sequence[Factor], summed: Collection[Index]) -> Poly | None:
        others = [f for f in factors if not f[0].is_constraint]
        used = {i for _, indices, _ in others for i in indices}
        equations = tuple(atom.form(indices) for atom, indices, _ in factors if isinstance(atom, Equation))
        inequalities = tuple(atom.form(indices) for atom, indices, _ in factors if isinstance(atom, Inequality))
        system = System(equations, inequalities, tuple(sorted(i for i in summed if i not in used)))
        if (triangles := _triangles(others)) and is_infeasible(system.rows + triangles):
            return Poly()
        parts = simplified(system)
        if parts is None:
            if all(_is_standard(*f[:2]) for f in factors if f[0].is_constraint):
                return None
            parts = [system]
        outer = [i for i in summed if i in used]
        return total(
            splice([*others, *_factors(part)], [*outer, *part.hidden], extent(part.times), {}) for part in parts
        )


class Equation(Constraint):
    """1 where its form is 0."""

    def means(self, form: Form) -> bool:
        return super().means(form) or super().means(-form)


class Inequality(Constraint):
    """1 where its form is above 0."""

    def __init__(self, params: Indices, body: None, steps: tuple[Size, ...], offset: Size) -> None:
        super().__init__(params, body, steps, offset)
        is_over_one_size = len(params) == 2 and params[0].size == params[1].size
        if is_over_one_size and self.means(place(params[1:]) - place(params[:1])):
            self.order = (1, 0)

    def relations(self) -> Iterable[Zero]:
        """The normal form has only one of L > 0 and L < 0, unless they are one atom, as i > j and j > i are."""
        if _factor(Inequality, -self.form(self.params))[0] is self:
            yield self.trichotomy()

    @axiom
    def trichotomy(self) -> Poly:
        """[L > 0] + [L < 0] + [L = 0] = 1"""
        form = self.form(self.params)
        return above_zero(form) + above_zero(-form) + at_zero(form) - 1


def at_zero(form: Form) -> Poly:
    """[form = 0]"""
    return normal([_factor(Equation, form)], ())


def above_zero(form: Form) -> Poly:
    """[form > 0]"""
    return normal([_factor(Inequality, form)], ())


def after(high: Index, low: Index) -> Poly:
    """[high > low]"""
    return above_zero(place((high,)) - place((low,)))


def _factor(kind: type[Constraint], form: Form) -> Factor:
    def by_step_and_size(pair: tuple[Index, Size]) -> Any:
        return pair[1], Size.of(pair[0].size)

    def made() -> Factor:
        standard = oriented(form) if kind is Equation else form
        pairs = sorted(standard.steps, key=by_step_and_size)
        indices, steps = tuple(i for i, _ in pairs), tuple(step for _, step in pairs)
        params = numbered(PARAMETER, sizes_of(indices))
        atom = workspace().once(
            (kind, params, steps, standard.offset), lambda: kind(params, None, steps, standard.offset)
        )
        return atom, indices, 1

    return workspace().once((kind, form), made)


def _is_standard(atom: Atom, indices: Indices) -> bool:
    """It is not if two of its indices have met, or one has become a number."""
    assert isinstance(atom, Constraint)
    return _factor(type(atom), atom.form(indices))[0] is atom


def _factors(system: System) -> list[Factor]:
    return [
        *(_factor(Equation, form) for form in system.equations),
        *(_factor(Inequality, form) for form in system.inequalities),
        *((DELTA, pair, 1) for pair in system.merged),
    ]


def _triangles(factors: Iterable[Factor]) -> list[Form]:
    """The forms that are not negative wherever the entries of triangular matrices among the factors are not 0."""
    ends = [(indices[atom.order[0]], indices[atom.order[1]]) for atom, indices, _ in factors if atom.order]
    return [place((high,)) - place((low,)) for high, low in ends]
