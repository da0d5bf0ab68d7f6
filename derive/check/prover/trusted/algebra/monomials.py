"""Indices, atoms and terms: what a polynomial in index notation is made of.

A factor is (atom, indices, exponent). A term is a sorted tuple of factors, summed over its bound indices. So the entry
of A @ x is the one term A[a, z] x[z], in which `a` has the role AXIS and `z` the role BOUND.

One invariant carries the prover's soundness: **every polynomial has a value wherever the claim is defined.** So a
negative exponent is itself the evidence that its base is not zero, and an inverse that its matrix is invertible.
What may be undefined, in a branch that is not taken, is built from atoms that have a value everywhere.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, Self, TypeAlias

from derive.check.prover.trusted.algebra.workspace import workspace
from derive.core.sizes import Size

Rational: TypeAlias = int | Fraction
Extent: TypeAlias = int | Size  # what an index runs over: an int if that is fixed. It is never below 1.

# The roles of indices, in the order in which they sort.
LITERAL = "#"  # a whole number
RIGID = "$"  # a free index of the claim: what is known at it is not known at others
WRITTEN = "@"  # the index of a sum in the claim, inside that sum
AXIS = "a"
BY = "d"  # an entry of what is differentiated by
OPENED = "o"  # a bound index, while its term is being rebuilt
PARAMETER = "p"
TEMPORARY = "t"
BOUND = "z"


class Index(str):
    """An index that runs over `size`. It is a string, such as "z001:n", so that hashing and sorting are quick."""

    role: str
    label: Any
    size: Extent

    @property
    def is_constant(self) -> bool:
        return self.role in (LITERAL, RIGID)


Indices: TypeAlias = tuple[Index, ...]
Renaming: TypeAlias = Mapping[Index, Index]
Permutation: TypeAlias = tuple[int, ...]


@cache
def index(role: str, label: int | str, size: Extent) -> Index:
    made = Index(f"{role}{label:>03}:{size!r}")
    made.role, made.label, made.size = role, label, size
    return made


def numbered(role: str, sizes: Iterable[Extent], start: int = 0) -> Indices:
    return tuple(index(role, number, size) for number, size in enumerate(sizes, start))


def fresh(sizes: Iterable[Extent]) -> Indices:
    return tuple(index(TEMPORARY, workspace().serial(), size) for size in sizes)


def sizes_of(indices: Iterable[Index]) -> tuple[Extent, ...]:
    return tuple(i.size for i in indices)


def pairing(old: Iterable[Index], new: Iterable[Index]) -> dict[Index, Index]:
    return dict(zip(old, new, strict=True))


def quotient(top: Rational, bottom: Rational) -> Rational:
    """A whole number stays an int, which is much quicker than a Fraction."""
    return top * bottom if bottom in (1, -1) else simplest(Fraction(top, bottom))


def simplest(number: Rational) -> Rational:
    return number.numerator if number.denominator == 1 else number


# The signs that a value may have are a set of bits.
NEGATIVE, ZERO, POSITIVE = 1, 2, 4
NONZERO, NONNEGATIVE, NONPOSITIVE, ANY_SIGN = NEGATIVE | POSITIVE, ZERO | POSITIVE, NEGATIVE | ZERO, 7

_INDEXED = 1 << 40


class Atom(int):
    """A function of its `params`. Its value as an int is its rank: rewriting removes higher atoms first.

    A compound atom has a `body` that is closed over its parameters, so no index is ever captured. It ranks above
    all that is in its body, and atoms with indices rank above scalars.
    """

    symmetries: tuple[Permutation, ...] = ()  # rearrangements of its indices that keep its value
    own = 0  # how many of its first parameters are the axes of its value, and not free indices of its body
    idempotent = False  # its values are 0 and 1
    one_hot = False  # whatever its other indices are, it is 1 at exactly one value of the last
    is_constraint = False  # it is a linear condition on its indices
    order: tuple[int, int] | None = None  # it is zero unless the index at one position is at least that at the other
    is_erratic = False  # its slope does not tell where it can be zero, so nothing that holds it is generic
    zero_with: Atom | None = None  # it is zero wherever that indicator is 1
    possible_signs = ANY_SIGN  # the signs that it may have, by its nature or by what the claim needs

    def __new__(cls, params: Indices, body: Terms | None = None, *_: Any) -> Self:
        indexed = params or (body and max(atoms_in(body), default=0) > _INDEXED)
        return super().__new__(cls, workspace().serial() + (_INDEXED if indexed else 0))

    @classmethod
    def ranked_below_data(cls) -> Self:
        """An atom below all earlier ones that depend on data, and above those of indices alone."""
        return int.__new__(cls, -workspace().serial())

    def __init__(self, params: Indices, body: Terms | None = None) -> None:
        self.params = params
        self.body = body

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self % _INDEXED}"

    @cached_property
    def within(self) -> frozenset[Atom]:
        """Itself and every atom in its body, at any depth."""
        return frozenset({self}).union(*(atom.within for atom in atoms_in(self.body or {})))

    def signs(self) -> int:
        """The signs that it may have, at any indices."""
        return self.possible_signs

    def expansion(self, indices: Indices, exponent: Rational) -> Terms | None:
        """If this factor is not in normal form, what it equals, over `params`."""
        return None

    def may_be_undefined(self) -> bool:
        """Whether it can lack a value although its body has one, as an inverse can."""
        return False

    def solved(self, factors: Sequence[Factor], summed: Collection[Index]) -> Terms | None:
        """For a constraint: what a sum of a product that it stands in equals, if the constraints can be simplified."""
        return None

    def arrangements(self, indices: Indices) -> list[Indices]:
        """The orders of these indices that give the same value: (i, j) and (j, i) for a symmetric matrix."""
        return [indices, *(permuted(indices, symmetry) for symmetry in self.symmetries)]


class Delta(Atom):
    """The Kronecker delta, of any size. It ranks lowest."""

    symmetries = ((1, 0),)
    idempotent = True
    possible_signs = NONNEGATIVE

    def __new__(cls, *_: Any) -> Self:
        return int.__new__(cls, -_INDEXED)


class OfIndices(Atom):
    """An atom that depends on no data. It ranks below all that do, so a rule may bring one in, and above sizes."""

    def __new__(cls, *_: Any) -> Self:
        return int.__new__(cls, workspace().serial() - _INDEXED // 2)


class Extension(Atom):
    """A named size, as a number."""

    possible_signs = POSITIVE

    def __new__(cls, *_: Any) -> Self:
        return int.__new__(cls, workspace().serial() - _INDEXED)

    def __init__(self, size: Size) -> None:
        super().__init__(())
        self.size = size


DELTA = Delta(())

Factor: TypeAlias = tuple[Atom, Indices, Rational]
Term: TypeAlias = tuple[Factor, ...]
Terms: TypeAlias = Mapping[Term, Rational]  # each with its coefficient


def atoms_in(terms: Iterable[Term]) -> list[Atom]:
    return list({atom: None for term in terms for atom, _, _ in term})


def extension(size: Size) -> Extension:
    return workspace().once((Extension, size), lambda: Extension(size))


def permuted(indices: Indices, permutation: Permutation) -> Indices:
    return tuple([indices[k] for k in permutation])


def bound_in(factors: Iterable[Factor]) -> list[Index]:
    return list({i: None for _, indices, _ in factors for i in indices if i.role == BOUND})


def is_free(factor: Factor) -> bool:
    _, indices, _ = factor
    return all(i.role != BOUND for i in indices)


def moved(factors: Iterable[Factor], renaming: Renaming) -> list[Factor]:
    get = renaming.get
    return [(atom, tuple([get(i, i) for i in indices]), exponent) for atom, indices, exponent in factors]


def without(factors: Sequence[Factor], position: int) -> list[Factor]:
    return [*factors[:position], *factors[position + 1 :]]


def components(factors: Iterable[Factor], summed: Iterable[Index]) -> Iterator[tuple[list[Factor], set[Index]]]:
    """The connected components: groups of factors that share no summed index, each with those that it is summed over.

    Σ_ij x[i] y[i] z[j] has the components Σ_i x[i] y[i] and Σ_j z[j].
    """
    over = set(summed)
    groups: list[tuple[list[Factor], set[Index]]] = []
    for factor in factors:
        _, indices, _ = factor
        members, links = [factor], over.intersection(indices)
        if not links:
            yield members, links
            continue
        apart = []
        for other_members, other_links in groups:
            if links.isdisjoint(other_links):
                apart.append((other_members, other_links))
            else:
                members += other_members
                links |= other_links
        groups = [*apart, (members, links)]
    yield from groups
