"""Array computations as a graph whose axes have names.

A `Term` is a node with an `Axis` for each of its dimensions. Operands that share an axis are aligned on it, so
transposing and broadcasting are no operations at all, and a formula typed by components looks the same here as one
typed with matrices. Nodes are interned: what is computed twice is one node.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from derive.core.sizes import Size
from derive.core.walk import operands_first


class Kind(Enum):
    """What a node does. The comments give its detail and its operands."""

    INPUT = auto()  # a Symbol
    NUMBER = auto()  # a Fraction
    SIZE = auto()  # a Size, as a number
    ONES = auto()
    POSITIONS = auto()  # 0, 1, 2, ... along its axis
    AFFINE = auto()  # its Strides: whole numbers such as i + 2 * j - 1, where i and j run along its axes

    # Entry by entry
    ADD = auto()
    POWER = auto()  # base, exponent
    APPLY = auto()  # a Function of the table
    CALLBACK = auto()  # the name and the order of an unspecified function
    COMPARE = auto()  # a relation; gives truth values
    REAL = auto()  # truth values or whole numbers, as floating-point ones
    DELTA = auto()  # 1 where two positions are equal
    ROWS = auto()  # the same array, of which a block is to be taken

    # These consume their bound axes.
    PRODUCT = auto()  # the product of the operands, summed over the bound axes
    LOOP = auto()  # a sum like that, taken one position at a time to save memory
    GRAM = auto()  # a matrix and perhaps weights: X.T @ diag(weights) @ X
    DISTANCES = auto()  # two matrices: the squared distances between their rows
    DIFFERENCES = auto()  # weights W, and matrices A and B: the sum over j of W[i, j] * (A[i] - B[j])
    EXP_SUM = auto()  # weights W, and vectors u, a, v and b: the sum over j of W[i, j] u[i] v[j] exp(a[i] + b[j])
    EXP_PEAK = auto()  # a mask W and a vector b: the largest b[j] that row i keeps, or a number near it
    TAKE = auto()  # an array, and the positions to take along the bound axis
    ADD_AT = auto()  # an array, amounts, and positions along the bound axis; with no positions, the diagonal
    SUM_AT = auto()  # an array and positions, along the bound axes: at each position, the sum of what has it
    ALONG = auto()  # "max", "logsumexp", "softmax" or "log_softmax", along the bound axis
    MATRIX = auto()  # the name of a function, such as "inv" or "tril"; a matrix, a stack of them, or FACTORS
    FACTORS = auto()  # what is known of the matrix; the value is its factorisation, not an array
    SOLVE = auto()  # whether to transpose; a matrix or its FACTORS, and the right side
    JOIN = auto()  # parts, laid end to end. Each has a bound axis for its length, along which it may broadcast.
    CALL = auto()  # the name of a function in a target's table; its operands, each along bound axes of its own

    # These give several arrays, and have no axes but their operands', which they bind.
    DECOMPOSITION = auto()  # "eigh", "svd" or "qr"; a matrix, or a stack of them
    SCAN = auto()  # a Recurrence; its starts, its scanned arrays and its constants
    PART = auto()  # a place among the arrays that its operand gives


ENTRYWISE = frozenset({Kind.ADD, Kind.POWER, Kind.APPLY, Kind.CALLBACK, Kind.COMPARE, Kind.REAL, Kind.DELTA, Kind.ROWS})


@dataclass(frozen=True, eq=False)
class Axis:
    size: Size


Axes = tuple[Axis, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """Its axes are numbered: first the result's, which have the sizes `shape`, then the `bound` ones."""

    kind: Kind
    detail: Any
    links: tuple[tuple[Node, tuple[int, ...]], ...]
    shape: tuple[Size, ...]
    bound: tuple[Size, ...]

    @property
    def children(self) -> list[Node]:
        return [child for child, _ in self.links]

    @property
    def term(self) -> Term:
        return Term(self, tuple(map(Axis, self.shape)))


class Term(NamedTuple):
    """A node along these axes. An axis that stands twice takes the diagonal."""

    node: Node
    axes: Axes

    @property
    def kind(self) -> Kind:
        return self.node.kind

    @property
    def detail(self) -> Any:
        return self.node.detail

    def open(self) -> tuple[list[Term], Axes]:
        """The operands, along this term's axes and some new ones that the node binds; and those."""
        bound = tuple(map(Axis, self.node.bound))
        every = self.axes + bound
        return [Term(child, tuple(every[k] for k in places)) for child, places in self.node.links], bound

    @property
    def operands(self) -> list[Term]:
        return self.open()[0]

    def renamed(self, new: Mapping[Axis, Axis]) -> Term:
        return Term(self.node, tuple(new.get(axis, axis) for axis in self.axes))


_interned: WeakValueDictionary[Hashable, Node] = WeakValueDictionary()


def axes_of(terms: Iterable[Term]) -> Axes:
    return tuple({axis: None for term in terms for axis in term.axes})


def make(kind: Kind, detail: Hashable = None, operands: Sequence[Term] = (), bound: Axes = (), new: Axes = ()) -> Term:
    """A term along the operands' axes, less the `bound` ones, and then along the `new` ones."""
    widest_first = sorted(operands, key=lambda term: -len(term.axes)) if not bound else operands
    axes = (*(axis for axis in axes_of(widest_first) if axis not in bound), *new)
    # A new axis may be one that an operand has too, and is numbered apart from it.
    place = {axis: k for k, axis in enumerate(axes[: len(axes) - len(new)])}
    place |= {axis: len(axes) + k for k, axis in enumerate(bound)}
    links = tuple((term.node, tuple(place[axis] for axis in term.axes)) for term in operands)
    return Term(interned(kind, detail, links, tuple(a.size for a in axes), tuple(a.size for a in bound)), axes)


def interned(*fields: Any) -> Node:
    """The one node with these fields."""
    return _interned.get(fields) or _interned.setdefault(fields, Node(*fields))


def own_axes(term: Term) -> Axes:
    """The last axes of a term, which its node makes and no operand has."""
    linked = {k for _, places in term.node.links for k in places}
    return tuple(axis for k, axis in enumerate(term.axes) if k not in linked)


def walk(roots: Iterable[Node], stop: Container[Node] = ()) -> Iterator[Node]:
    """Every node that the roots need, operands first. Those in `stop` are given, but not looked into."""
    return operands_first(list(roots), lambda node: () if node in stop else node.children)


def with_operands(term: Term, change: Callable[[Term], Term]) -> Term:
    operands, bound = term.open()
    return make(term.kind, term.detail, [change(operand) for operand in operands], bound, own_axes(term))


class Renewal:
    """What each node has become. Called on a term of the old graph, it gives the new one along the same axes."""

    def __init__(self) -> None:
        self._new: dict[Node, tuple[Axes, Term]] = {}

    def record(self, old: Term, new: Term) -> None:
        self._new[old.node] = old.axes, new

    def __contains__(self, node: Node) -> bool:
        return node in self._new

    def __call__(self, old: Term) -> Term:
        axes, new = self._new[old.node]
        return new.renamed(dict(zip(axes, old.axes, strict=True)))
