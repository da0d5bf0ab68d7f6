"""A mask selects. To multiply by it would let a NaN or an infinity through from an entry that it leaves out."""

from __future__ import annotations

from derive import ops
from derive.program import guards, masks
from derive.program import term_algebra as t
from derive.program.dataflow import Kind, Node, Term, walk
from derive.program.program import Program

_DEPTH = 4  # how far to look into a factor for a mask


def compare_masks(program: Program) -> Program:
    """`1 - eye(n)` becomes a comparison, so that no later pass takes it for a total less the diagonal."""

    def compared(term: Term) -> Term | None:
        if term.detail is ops.where and (condition := masks.condition_of(term.operands[0])):
            return t.apply(ops.where, condition, *term.operands[1:])
        condition = masks.condition_of(term) if term.kind is Kind.ADD else None
        return condition and t.real(condition)

    return program.rewritten(compared)


def select(program: Program) -> Program:
    return program.rewritten(_Selection(program).selected)


class _Selection:
    def __init__(self, program: Program) -> None:
        self._parameters = program.parameters
        self._seen: set[Node] = set()
        self._weights: set[Node] = set()  # the weights of exponentials, and data that serves as a mask somewhere
        self._layers: set[Node] = set()  # what a matrix product went into
        self._failing: set[Node] = set()  # what a pole or an overflow can make infinite, entry by entry
        self._doubtful: set[Node] = set()  # the same, or an entry of an input
        for node in program.nodes:
            self._note_weight(node)

    def selected(self, term: Term) -> Term | None:
        self._see_all(term)
        if term.kind is not Kind.PRODUCT:
            return None
        factors, bound = term.open()
        conditions = {condition: None for factor in factors for condition in self._conditions(factor)}
        for condition in conditions:
            factors = self._under(condition, factors)
        return t.product(factors, bound) if conditions else None

    def _see_all(self, term: Term) -> None:
        for node in walk([term.node], self._seen):
            if node not in self._seen:
                self._see(node)

    def _see(self, node: Node) -> None:
        self._seen.add(node)
        self._note_weight(node)
        is_matrix_product = node.kind is Kind.PRODUCT and node.bound and len(node.links) > 1
        if is_matrix_product or not self._layers.isdisjoint(node.children):
            self._layers.add(node)
        operands = [] if is_matrix_product else node.children
        if guards.may_fail(node) or not self._failing.isdisjoint(operands):
            self._failing.add(node)
        if node in self._failing or (node.kind is Kind.INPUT and node.shape) or not self._doubtful.isdisjoint(operands):
            self._doubtful.add(node)

    def _note_weight(self, node: Node) -> None:
        if node.kind is Kind.COMPARE and node.children[1] is t.number(0).node:
            compared = node.children[0]
            if node.detail == "!=" or (compared.kind is Kind.INPUT and compared.detail not in self._parameters):
                self._weights.add(compared)

    def _conditions(self, term: Term, depth: int = _DEPTH) -> list[Term]:
        """Where any of these does not hold, the term is 0."""
        if term.node in self._weights:
            return [masks.nonzero(term)]
        if condition := masks.condition_of(term):
            return [condition]
        if selection := masks.selection_of(term):
            return [selection[0]]
        base, times = t.base_and_exponent(term)
        if not depth or not t.is_entrywise(term.node):
            return []
        if term.kind is Kind.PRODUCT:
            return [condition for factor in term.operands for condition in self._conditions(factor, depth - 1)]
        if term.kind is Kind.ADD:
            first, *others = (self._conditions(part, depth - 1) for part in term.operands)
            common = [condition for condition in first if all(condition in other for other in others)]
            is_masked_in_parts = bool(first) and all(others) and not common  # as in (m > 0) * p - m * q
            return [masks.nonzero(term)] if is_masked_in_parts else common
        return self._conditions(base, depth - 1) if times > 1 else []

    def _under(self, condition: Term, factors: list[Term]) -> list[Term]:
        """The same factors, with those that the condition has to keep out selected by it."""
        exposed = [factor for factor in factors if self._is_exposed(factor, condition)]
        if not exposed:
            return factors
        rest = [factor for factor in factors if factor not in exposed and masks.condition_of(factor) != condition]
        narrow = [factor for factor in exposed if set(factor.axes) <= set(condition.axes)]
        groups = [t.product(narrow)] if narrow else []
        groups += [factor for factor in exposed if factor not in narrow]
        return [*(masks.selected(condition, group) for group in groups), *rest]

    def _is_exposed(self, factor: Term, condition: Term) -> bool:
        self._see_all(factor)
        own, masked = set(factor.axes), set(condition.axes)
        is_mask = masks.condition_of(factor) or factor.kind in (Kind.DELTA, Kind.ONES)
        if is_mask or condition in self._conditions(factor) or t.is_constant(factor.node):
            return False
        is_weight = condition.detail == "!=" and condition.node.children[0] in self._weights
        if condition.node in self._layers and not is_weight:
            # The kink of a layer, as in the gradient through a relu: what flows back through it is finite.
            return own == masked and factor.node in self._doubtful
        if own > masked:
            return factor.node in self._failing  # data that a mask hides is selected in the formulas already
        return own <= masked and (bool(own) or factor.node in self._doubtful)
