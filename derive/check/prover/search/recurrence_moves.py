"""Proofs about sequences, by linear algebra over instances of their recurrences.

A term that holds h[t + 1] equals that term with f(h[t]) in its place: it is *unrolled*. The goal is sought among the
sums of such equations. For a gradient, the tangent dh's own recurrence is multiplied by an adjoint g and summed over
time, as by a Lagrange multiplier: that turns Σ w[t] dh[t] into Σ g[t + 1] ∂f/∂x, with no induction.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product as choices

from derive.check.prover.search.tactics import by_multiplying
from derive.check.prover.trusted.algebra.affine import Form, place
from derive.check.prover.trusted.algebra.calculation import Calculation, reduced_zero, rewriter
from derive.check.prover.trusted.algebra.constraints import Equation, at_zero
from derive.check.prover.trusted.algebra.feasibility import is_nonnegative
from derive.check.prover.trusted.algebra.monomials import (
    BOUND,
    LITERAL,
    OPENED,
    Atom,
    Factor,
    Index,
    Indices,
    Term,
    bound_in,
    components,
    fresh,
    moved,
    numbered,
    pairing,
    quotient,
    sizes_of,
)
from derive.check.prover.trusted.algebra.normal_form import Poly, constant, factor, normal
from derive.check.prover.trusted.algebra.term_order import rank
from derive.check.prover.trusted.algebra.workspace import workspace
from derive.check.prover.trusted.algebra.zero import Zero
from derive.check.prover.trusted.atoms.leaves import Declared
from derive.check.prover.trusted.atoms.sequences import Trajectory, induction, recurrence
from derive.check.prover.trusted.atoms.substitution import Substitution, congruence, rewritten
from derive.core.sizes import Size

_MOST_STEPS_FROM_THE_START = 2
# The numbers of indices, which keep those of a product's parts clear of each other and of a term's own.
_FIRST_OPENED, _FIRST_SUMMED, _FIRST_IN_A_GUESS, _FIRST_IN_A_SCALE = 100, 200, 300, 400


def without_sequences(goal: Calculation) -> Iterator[Calculation]:
    """The goal, less as much as the recurrences account for."""
    if not _sequences_in(goal.value):
        return
    for is_thorough in (False, True):
        if seeds := list(_adjoint_equations(goal.value, is_thorough)):
            yield goal.minus(_accounted_for(goal.value, seeds))
    yield goal.minus(_accounted_for(goal.value, list(_summed_equations(goal.value))))
    for equation in _inductions(goal.value):
        yield rewritten(goal, equation.get).reduced()


def _sequences_in(poly: Poly) -> list[Trajectory]:
    """The latest first: a sequence comes before those that its steps read."""
    return [atom for atom in reversed(poly.within()) if isinstance(atom, Trajectory)]


def _loops_in(poly: Poly) -> list[list[Trajectory]]:
    """All the sequences of each loop."""
    loops = {(atom.frame, atom.body.frozen()): atom for atom in _sequences_in(poly)}
    return [[member for sibling in atom.siblings() for member in _sequences_in(sibling)[:1]] for atom in loops.values()]


# Linear algebra


def _accounted_for(goal: Poly, seeds: Sequence[Zero]) -> Zero:
    """A sum of the seeds and of unrollings that takes away as much of the goal as it can."""
    rows = [reduced_zero(seed, rewriter()) for seed in seeds]
    terms = dict.fromkeys([*goal, *(term for row in rows for term in row.poly)])
    for loop in _loops_in(Poly(dict.fromkeys(terms, 1))):
        waiting = list(terms)
        for _ in range(_MOST_STEPS_FROM_THE_START):
            new_rows = [row for term in waiting for row in _unrollings(term, loop)]
            new_terms = dict.fromkeys(term for row in new_rows for term in row.poly if term not in terms)
            rows += new_rows
            terms |= new_terms
            waiting = [term for term in new_terms if any(_is_early(term, time, loop[0]) for time in _times(term, loop))]

    pivots: dict[Term, Zero] = {}
    for row in rows:
        row = row.plus(_share_of(row.poly, pivots), -1)
        if row:
            pivots[max(row.poly, key=rank)] = row
    return _share_of(goal, pivots)


def _share_of(poly: Poly, pivots: Mapping[Term, Zero]) -> Zero:
    """The sum of rows that leaves none of their highest terms in the polynomial."""
    share = Zero()
    while found := [term for term in poly if term in pivots]:
        lead = max(found, key=rank)
        row = pivots[lead]
        workspace().spend(len(row.poly))
        scale = quotient(poly[lead], row.poly[lead])
        share, poly = share.plus(row, scale), poly - row.poly * scale
    return share


# Unrolling


def _times(factors: Iterable[Factor], loop: Sequence[Trajectory]) -> list[Index]:
    """The positions at which the factors read the loop's sequences, apart from what other sequences read."""
    found: list[Index] = []
    for atom, indices, _ in factors:
        if atom in loop:
            found.append(indices[0])
        elif atom.body and not isinstance(atom, Trajectory) and not atom.within.isdisjoint(loop):
            at = pairing(atom.params, indices)
            inner = (time for term in atom.body for time in _times(term, loop))
            found += (at.get(time, time) for time in inner if time.role != BOUND)
    return list(dict.fromkeys(found))


def _rows_of(term: Term) -> list[Form]:
    """The term's equations between positions, as forms that are not negative."""
    forms = [atom.form(indices) for atom, indices, _ in term if isinstance(atom, Equation)]
    return [*forms, *(-form for form in forms)]


def _is_pinned(term: Term, time: Index) -> bool:
    is_fixed = any(isinstance(atom, Equation) and indices == (time,) for atom, indices, _ in term)
    return is_fixed or time.role == LITERAL


def _is_early(term: Term, time: Index, sequence: Trajectory) -> bool:
    """Whether the position is known to be the sequence's first, or one of the next few."""
    frame = sequence.frame
    distance = -place((time,)) + Size.of(frame.steps) if frame.is_backward else place((time,))
    return _is_pinned(term, time) and is_nonnegative(-distance + _MOST_STEPS_FROM_THE_START, _rows_of(term))


def _unrollings(term: Term, loop: Sequence[Trajectory]) -> Iterator[Zero]:
    """One for each position that no other follows in the loop's direction, so that a term spans one step at most."""
    direction = -1 if loop[0].frame.is_backward else 1
    all_times = _times(term, _sequences_in(Poly({term: 1})))
    for time in _times(term, loop):
        gaps = ((place((other,)) - place((time,))) * direction for other in all_times if other is not time)
        is_latest = not any(is_nonnegative(gap - 1, _rows_of(term)) for gap in gaps)
        if (is_latest or _is_early(term, time, loop[0])) and (row := _unrolled(term, time, loop)):
            yield row


def _unrolled(term: Term, time: Index, loop: Sequence[Trajectory]) -> Zero | None:
    """That the term equals itself with the steps in place of the sequences at this position."""
    chosen = [factor for factor in term if _times([factor], loop) == [time]]
    results = workspace().once((_unrolled, loop[0]), lambda: _atoms_of_steps(loop))
    if not chosen or (not _is_pinned(term, time) and any(atom in results for atom, _, _ in chosen)):
        return None
    bound = bound_in(chosen)
    opened = numbered(OPENED, sizes_of(bound), start=_FIRST_OPENED)
    part = normal(moved(chosen, pairing(bound, opened)), ())
    equation = workspace().once((_unrolled, loop[0], part.frozen()), lambda: _with_steps(part, loop))
    whole = equation.multiple([factor for factor in term if factor not in chosen], pairing(opened, bound))
    return reduced_zero(whole, rewriter())


def _atoms_of_steps(loop: Sequence[Trajectory]) -> set[Atom]:
    """The functions of a state that unrolling brings in. A term that has one is unrolled already."""
    atoms = (atom for member in loop for atom in recurrence(member).poly.atoms())
    return {atom for atom in atoms if not isinstance(atom, Trajectory) and not atom.within.isdisjoint(loop)}


def _with_steps(poly: Poly, loop: Sequence[Trajectory]) -> Zero:
    equations: dict[Atom, Zero] = {
        member: workspace().once((recurrence, member), partial(recurrence, member)) for member in loop
    }
    return congruence(poly, equations.get, lambda atom: not isinstance(atom, Trajectory))


# Adjoints


def _adjoint_equations(goal: Poly, is_thorough: bool) -> Iterator[Zero]:
    """The recurrences of the tangents in the goal, each times something that may be part of its adjoint."""
    loops = _loops_in(goal)
    for loop in loops:
        adjoints = [g for other in loops for g in other if _may_be_adjoint(g, loop[0])]
        uses = _linear_uses(goal, loop) if adjoints else []
        scales = _scales(goal, adjoints)
        for tangent in loop if uses else ():
            equation = reduced_zero(recurrence(tangent), rewriter())
            for guess in (guess for g in adjoints for guess in _multipliers(g, tangent, is_thorough)):
                for (outer, companions), scale in choices(uses, scales):
                    yield _summed_with(equation, tangent, guess, outer, [*companions, *scale])


def _summed_equations(goal: Poly) -> Iterator[Zero]:
    """Each recurrence of a number, summed over time. That of a running total telescopes."""
    for sequence in _sequences_in(goal):
        if len(sequence.params) == 1:
            yield _summed_with(recurrence(sequence), sequence, constant(1), (), ())


def _may_be_adjoint(g: Trajectory, tangent: Trajectory) -> bool:
    return g.frame.is_backward != tangent.frame.is_backward and len(g.params) == g.own


def _linear_uses(goal: Poly, loop: Sequence[Trajectory]) -> list[tuple[Indices, Term]]:
    """If the goal is linear in the loop's sequences: their other indices, with the factors that share those."""
    uses: dict[tuple[Indices, Term], None] = {}
    if any(atom not in loop and not atom.within.isdisjoint(loop) for atom in goal.atoms()):
        return []
    for term in goal:
        match [factor for factor in term if factor[0] in loop]:
            case []:
                pass
            case [(atom, indices, 1) as only]:
                own, outer = indices[: atom.own], indices[atom.own :]
                linked = [f for f in term if f is not only and any(i in outer and i.role == BOUND for i in f[1])]
                companions = tuple(f for f in linked if set(f[1]).isdisjoint(i for i in own if i.role == BOUND))
                uses[outer, companions] = None
            case _:
                return []
    return list(uses)


def _scales(goal: Poly, adjoints: Sequence[Trajectory]) -> list[Term]:
    """The scalars that stand beside an adjoint, such as 1/T or 1/sum(h[T])."""
    found: dict[Term, None] = {(): None}
    for term in goal:
        if any(atom in adjoints for atom, _, _ in term):
            parts = [factors for factors, _ in components(term, bound_in(term)) if _is_a_scale(factors, adjoints)]
            scale = [factor for factors in parts for factor in factors]
            apart = numbered(BOUND, sizes_of(bound_in(scale)), start=_FIRST_IN_A_SCALE)
            found[tuple(moved(scale, pairing(bound_in(scale), apart)))] = None
    return list(found)


def _is_a_scale(factors: Sequence[Factor], adjoints: Sequence[Trajectory]) -> bool:
    return all(atom not in adjoints and all(i.role == BOUND for i in indices) for atom, indices, _ in factors)


def _multipliers(g: Trajectory, tangent: Trajectory, is_thorough: bool) -> Iterator[Poly]:
    """Guesses over the tangent's own indices: g itself, or else g a step earlier, or a part of its step."""
    position, *entry = tangent.params[: tangent.own]
    [time] = fresh([g.params[0].size])
    own = fresh(sizes_of(g.params[1:]))
    whole = [(factor(g, (time, *own)), own)]
    parts = [*whole, *_parts_of_step(g, time)] if is_thorough else whole
    for (poly, axes), shift in choices(parts, (0, -1) if is_thorough else (0,)):
        if sizes_of(axes) == sizes_of(entry):
            is_then = at_zero(place((time,)) - place((position,)) - shift)
            yield poly.renamed(pairing(axes, entry)).times(is_then, [time])


def _parts_of_step(g: Trajectory, time: Index) -> Iterator[tuple[Poly, Indices]]:
    """g times one constant matrix of its step, with that product's axes: Wᵀ g[t] for the step f'(h) Wᵀ g[t + 1]."""
    found: dict[tuple[Atom, int, int], None] = {}  # a matrix, its summed index, and g's
    for term in g.body:
        states = [indices[1:] for atom, indices, _ in term if atom is g.frame.placeholder("state", g.which)]
        for entry, (matrix, ends, _) in choices(states, term):
            shared = [i for i in ends if i in entry]
            if isinstance(matrix, Declared) and len(ends) == 2 and len(shared) == 1:
                found[matrix, ends.index(shared[0]), entry.index(shared[0])] = None
    for matrix, end, axis in found:
        entry, ends = fresh(sizes_of(g.params[1 : g.own])), fresh(sizes_of(matrix.params))
        weights = factor(matrix, ends).renamed({ends[end]: entry[axis]})
        poly = factor(g, (time, *entry)).times(weights, [entry[axis]])
        yield poly, (*entry[:axis], ends[1 - end], *entry[axis + 1 :])


def _summed_with(equation: Zero, tangent: Trajectory, guess: Poly, outer: Indices, others: Sequence[Factor]) -> Zero:
    """The sum, over the tangent's own indices, of its equation times the guess and the other factors."""
    own = tangent.params[: tangent.own]
    summed = numbered(BOUND, sizes_of(own), start=_FIRST_SUMMED)
    result = Zero()
    for term, coefficient in guess.items():
        apart = numbered(BOUND, sizes_of(bound_in(term)), start=_FIRST_IN_A_GUESS)
        factors = moved(term, pairing([*own, *bound_in(term)], summed + apart))
        result = result.plus(
            equation.multiple([*factors, *others], pairing(tangent.params, summed + outer)), coefficient
        )
    return result


# Induction


def _inductions(goal: Poly) -> Iterator[dict[Atom, Zero]]:
    """That a loop's sequences equal those of another loop, or what the goal says that they are."""
    loops = _loops_in(goal)
    for loop in loops:
        guesses = [list(map(factor, other)) for other in loops if other is not loop and _are_alike(loop, other)]
        for rivals in (*guesses, *_solved_for(goal, loop, loops)):
            if induction(loop[0], rivals, _by_unrolling):
                yield {member: induction(member, rivals, _by_unrolling) for member in loop}


def _are_alike(loop: Sequence[Trajectory], other: Sequence[Trajectory]) -> bool:
    return [member.params for member in loop] == [member.params for member in other] and loop[0] > other[0]


def _by_unrolling(goal: Poly) -> Zero | None:
    calculation = Calculation(goal).reduced()
    return calculation.minus(_accounted_for(calculation.value, [])).finished_by(by_multiplying)


def _solved_for(goal: Poly, loop: Sequence[Trajectory], loops: Sequence[Sequence[Trajectory]]) -> Iterator[list[Poly]]:
    """If the goal is h[t] - X, or h[t + 1] - X: X at those positions, and at the others what the recurrence says."""
    match [(term, c) for term, c in goal.items() if any(not atom.within.isdisjoint(loop) for atom, _, _ in term)]:
        case [(term, coefficient)]:
            sequences = [f for f in term if not isinstance(f[0], Equation)]
        case _:
            return
    match sequences:
        case [(Trajectory() as atom, indices, 1)] if len(set(indices)) == len(indices):
            pass
        case _:
            return
    free = Poly({term: 1}).free()
    if any(i.role == LITERAL for i in indices) or any(i.role == BOUND for i in indices[1:]):
        return
    apart = pairing(free, fresh(sizes_of(free)))
    renaming = apart | pairing(indices, atom.params)
    picks = normal(moved([f for f in term if f not in sequences], renaming), ())
    others = [apart[i] for i in free if i not in indices]
    rest = (Poly({term: 1}) - goal * quotient(1, coefficient)).renamed({i: renaming[i] for i in free})
    known = picks.times(rest, others)
    if len(loop) == 1:
        yield [known + (1 - picks.summed(others)) * atom.advanced([known])]
        return
    for other in loops:
        if other is not loop and len(other) == len(loop) and other[atom.which] in known.atoms():
            yield [_exchanged(known, other[atom.which], member) for member in other]


def _exchanged(poly: Poly, old: Trajectory, new: Trajectory) -> Poly:
    if old.params != new.params:
        return Poly()
    return Substitution(lambda atom: factor(new) if atom is old else None, enters=lambda _: False)(poly)
