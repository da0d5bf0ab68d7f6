"""What follows from inequalities between indices and sizes, by Fourier-Motzkin elimination.

An inequality is an `Affine` that is at least 0: `i < n` is `n - 1 - i`. Every answer False means "not known".
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice, product

from derive.core import limits
from derive.core.expr import Compare, Delta, Expr, Index, Mul
from derive.core.positions import Affine
from derive.core.sizes import Size
from derive.readers.builder.size_arithmetic import affine_of

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
# Elimination can square the number of inequalities at each step. Leaving some out loses knowledge, never truth.
_MOST_KEPT = 48
_MOST_TERMS = 12
_HIGHEST_DEGREE = 6
_ANY_SIZE = Size.of("any")


def implies(facts: Sequence[Affine], goal: Affine) -> bool:
    """Whether `goal >= 0` wherever the facts hold."""
    if goal.bounds[0].is_at_least(0):
        return True
    return is_impossible([goal * -1 - 1, *facts])


def is_impossible(facts: Sequence[Affine]) -> bool:
    """Whether the first fact contradicts the others."""
    linear = [_by_monomials(size) for size in conditions_on_sizes(facts)]
    monomials = _variables(linear)
    numbers = _eliminated([*map(Affine.of, monomials), *linear], monomials)
    return not all(number.is_at_least(0) for number in numbers)


def conditions_on_sizes(facts: Sequence[Affine]) -> list[Size]:
    """Polynomials that are at least 0 if some values of the indices meet the first fact and the others."""
    facts = _nearest(facts)
    indices = _variables(facts)
    ranges = [bound for index in indices for bound in (Affine.of(index), Affine.of(index.size - 1) - index)]
    return _eliminated([*ranges, *facts], indices)


def inequalities_of(condition: Expr, holds: bool, facts: Sequence[Affine]) -> list[Affine]:
    """What a condition says about indices and sizes where it holds, or where it fails."""
    if isinstance(condition, Mul) and holds:
        found: list[Affine] = []
        for factor in condition.factors:
            found += inequalities_of(factor, holds, [*facts, *found])
        return found
    if not isinstance(condition, Compare | Delta):
        return []
    left, right = affine_of(condition.left), affine_of(condition.right)
    if left is None or right is None:
        return []
    relation = condition.relation if isinstance(condition, Compare) else "=="
    excess, shortfall = left - right, right - left
    match relation if holds else _OPPOSITE[relation]:
        case ">":
            return [excess - 1]
        case ">=":
            return [excess]
        case "<":
            return [shortfall - 1]
        case "<=":
            return [shortfall]
        case "==":
            return [excess, shortfall]
    return [side - 1 for side in (excess, shortfall) if implies(facts, side)]  # i != 0 is i >= 1, as i >= 0


def step_of(position: Affine, index: Index) -> Size:
    return dict(position.steps).get(index, Size.of(0))


def _variables(facts: Sequence[Affine]) -> list[Index]:
    return list(dict.fromkeys(index for fact in facts for index in fact.indices))


def _by_monomials(size: Size) -> Affine:
    """The polynomial as a linear form in variables that are at least 0: m*n is (1 + m')(1 + n'), multiplied out."""
    form = Affine()
    for coefficient, names in size.substituted(lambda name: Size.of(name) + 1).monomials:
        form += Affine.of(Index("*".join(names), _ANY_SIZE)) * coefficient if names else coefficient
    return form


def _eliminated(facts: Sequence[Affine], variables: Sequence[Index]) -> list[Size]:
    """Each variable goes by adding each of its lower bounds to each of its upper bounds."""
    for variable in variables:
        lower = [fact for fact in facts if step_of(fact, variable).is_at_least(1)]
        upper = [fact for fact in facts if (-step_of(fact, variable)).is_at_least(1)]
        pairs = islice(product(lower, upper), _MOST_KEPT)
        sums = [a * -step_of(b, variable) + b * step_of(a, variable) for a, b in pairs]
        others = [fact for fact in facts if variable not in fact.indices]
        facts = _tightest([*others, *filter(_is_small, sums)])
    return [fact.offset for fact in facts]


def _nearest(facts: Sequence[Affine]) -> list[Affine]:
    """The first fact, then those that share a name with it, then those that share a name with these."""
    found, rest = list(facts[:1]), list(facts[1:])
    names: set[str] = set()
    for fact in found:
        if len(found) >= _MOST_KEPT:
            break
        names |= _names(fact)
        found += [other for other in rest if names & _names(other)]
        rest = [other for other in rest if not names & _names(other)]
    return found[:_MOST_KEPT]


def _names(fact: Affine) -> set[str]:
    sizes = [fact.offset, *(size for index, step in fact.steps for size in (index.size, step))]
    return {index.name for index in fact.indices} | {name for size in sizes for name in size.names}


def _tightest(facts: Sequence[Affine]) -> list[Affine]:
    """Of facts that differ by a number, such as i >= 1 and i >= 2, the one that implies the others."""
    kept: dict[tuple[frozenset[tuple[Index, Size]], Size], Affine] = {}
    for fact in facts:
        number = fact.offset.at(dict.fromkeys(fact.offset.names, 0))
        key = frozenset(fact.steps), fact.offset - number
        if key not in kept or kept[key].offset.is_at_least(fact.offset):
            kept[key] = fact
    return list(kept.values())


def _is_small(fact: Affine) -> bool:
    sizes = [fact.offset, *(step for _, step in fact.steps)]
    terms = [term for size in sizes for term in size.monomials]
    is_short = all(len(size.monomials) <= _MOST_TERMS for size in sizes)
    return is_short and all(
        abs(number) <= limits.FIXED_SIZE**2 and len(names) <= _HIGHEST_DEGREE for number, names in terms
    )
