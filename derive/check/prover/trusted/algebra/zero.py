"""The type of polynomials that are known to be zero.

As with HOL Light's theorems, a value of this type is its own evidence. Only a function that is marked as an axiom makes
one from nothing. All others are sums and multiples of those, which is all that the search can form.

`monomials` explains atoms, factors and the roles of indices, and `definedness` the conditions that a zero carries.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, runtime_checkable

from derive.check.prover.trusted.algebra.definedness import Conditions, conditions_of, follow_from, guards_of
from derive.check.prover.trusted.algebra.monomials import BOUND, Atom, Factor, Index, Rational, Renaming, bound_in
from derive.check.prover.trusted.algebra.normal_form import Poly, splice

Arguments = ParamSpec("Arguments")

AXIOMS: set[str] = set()  # their names, so that a test can ask for a trial of each


class Zero:
    """`poly` is zero at all values of its free indices, wherever the claim is defined and the `conditions` hold."""

    __slots__ = ("_conditions", "_poly")

    def __init__(self) -> None:
        """The trivial one, 0 = 0."""
        self._poly = Poly()
        self._conditions: Conditions = frozenset()

    @property
    def poly(self) -> Poly:
        return self._poly

    @property
    def conditions(self) -> Conditions:
        return self._conditions

    def __bool__(self) -> bool:
        """Whether it says more than 0 = 0."""
        return bool(self._poly)

    def plus(self, other: Zero, scale: Rational = 1) -> Zero:
        poly = Poly(self._poly)
        poly.include(other._poly, scale)
        return _asserted(poly, self._conditions | other._conditions)

    def multiple(self, factors: Sequence[Factor], renaming: Renaming) -> Zero:
        """This zero with its free indices renamed, times these factors, and summed over the bound indices.

        A free index that is renamed to a bound one is summed too. So from Σ_k inv(A)[i, k] A[k, j] - δ[i, j], the
        factor x[z] and the renaming of j to z make entry i of inv(A) A x - x.
        """
        for old, new in renaming.items():
            # The zero holds at every value of a free index, but says nothing of other values of a constant.
            if old.role == BOUND or old.size != new.size or (old.is_constant and old is not new):
                raise ValueError(f"{old} cannot become {new}")
        summed: Collection[Index] = dict.fromkeys(
            [*bound_in(factors), *(i for i in renaming.values() if i.role == BOUND)]
        )
        conditions = conditions_of([factors])
        if self._conditions:
            guards = guards_of(factors)  # where a delta makes the product vanish, the conditions are not needed
            conditions |= {condition.instance(renaming, summed, guards) for condition in self._conditions}
        return _asserted(splice(factors, summed, self._poly, renaming), conditions)

    def proves(self, goal: Poly) -> bool:
        """Whether it says that the goal is zero wherever that has a value."""
        return self._poly == goal and (not self._conditions or follow_from(conditions_of(goal), self._conditions))


Tactic: TypeAlias = Callable[[Poly], Zero | None]  # it proves a goal, or gives None


def is_shown(tactic: Tactic, goal: Poly) -> bool:
    """A tactic is not trusted, so its zero is compared with the goal."""
    proof = tactic(goal)
    return proof is not None and proof.proves(goal)


@runtime_checkable
class HasRelations(Protocol):
    """An atom that is rewritten by axioms."""

    def relations(self) -> Iterable[Zero]:
        """The instances of those axioms, over the atom's parameters."""


def axiom(statement: Callable[Arguments, Poly]) -> Callable[Arguments, Zero]:
    """Marks a function whose result is taken to be zero, wherever its first argument has a value.

    It must check whatever else it needs of its arguments, and return the empty polynomial if that fails.
    """
    AXIOMS.add(statement.__name__)

    @wraps(statement)
    def instance(*arguments: Arguments.args, **named: Arguments.kwargs) -> Zero:
        return _instance(statement.__name__, statement(*arguments, **named), subject=arguments[0])

    return instance


def axioms(statement: Callable[Arguments, Iterable[Poly]]) -> Callable[Arguments, Iterator[Zero]]:
    """The same, for a function that yields any number of polynomials."""
    AXIOMS.add(statement.__name__)

    @wraps(statement)
    def instances(*arguments: Arguments.args, **named: Arguments.kwargs) -> Iterator[Zero]:
        for poly in statement(*arguments, **named):
            yield _instance(statement.__name__, poly, subject=arguments[0])

    return instances


def inference(
    subgoals: Callable[Concatenate[Poly, Arguments], Iterable[Poly]],
) -> Callable[Concatenate[Tactic, Poly, Arguments], Zero | None]:
    """Marks an axiom with premises: a goal is zero if these subgoals are. The result takes a tactic to prove them."""
    AXIOMS.add(subgoals.__name__)

    @wraps(subgoals)
    def infer(tactic: Tactic, goal: Poly, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> Zero | None:
        if not all(is_shown(tactic, subgoal) for subgoal in subgoals(goal, *arguments, **named)):
            return None
        return _instance(subgoals.__name__, goal, subject=goal)

    return infer


def _instance(name: str, poly: Poly, subject: Any) -> Zero:
    """Every use of an axiom passes here, under its name, so that the tests can record it and try it on numbers."""
    assert name in AXIOMS
    return _asserted(poly, _conditions_of_subject(subject))


def _conditions_of_subject(subject: Any) -> Conditions:
    """Those under which an axiom's first argument has a value. Anything but atoms and polynomials gives none."""
    match subject:
        case Atom():
            return conditions_of([[(subject, subject.params, 1)]])
        case Poly():
            return conditions_of(subject)
        case list() | tuple():
            return frozenset().union(*map(_conditions_of_subject, subject))
    return frozenset()


def _asserted(poly: Poly, conditions: Conditions) -> Zero:
    """A zero on the caller's word. Only this file and `calculation` may call it."""
    zero = object.__new__(Zero)
    zero._poly, zero._conditions = poly, conditions
    return zero
