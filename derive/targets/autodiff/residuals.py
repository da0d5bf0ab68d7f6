"""Which values of the forward pass are saved for the backward pass."""

from __future__ import annotations

from collections.abc import Container, Sequence

from derive import ops
from derive.program import term_algebra as t
from derive.program.dataflow import Kind, Node, walk
from derive.program.program import Program
from derive.program.strides import merged_axes

_ARITHMETIC = (Kind.ADD, Kind.POWER, Kind.COMPARE, Kind.REAL, Kind.DELTA)
_SELECTIONS = (ops.where, ops.relu, ops.abs_, ops.sign, ops.maximum, ops.minimum, ops.clip, ops.stop_gradient)


def residuals(program: Program, value: Node, gradients: Sequence[Node]) -> list[Node]:
    """What both passes need, beside the inputs. Arithmetic on what is at hand anyway is done again, to save memory."""
    forward = set(walk([value]))
    forward |= {node for node in program.nodes if node.kind is Kind.PART and node.children[0] in forward}
    from_data: set[Node] = set()
    for node in program.nodes:
        if any(child.kind is Kind.INPUT or child in from_data for child in node.children):
            from_data.add(node)
    shared = from_data & forward & set(walk(gradients, forward))
    saved: set[Node] = set()
    for node in filter(shared.__contains__, program.nodes):
        sources = _sources(node, from_data, saved)
        is_lighter = all(len(source.shape) < len(node.shape) for source in sources)
        saved |= sources if is_lighter else {node}
    return [node for node in program.nodes if node in saved]


def _sources(node: Node, from_data: Container[Node], saved: Container[Node]) -> set[Node]:
    """What else would have to be saved, for the node to follow by arithmetic alone."""
    found: set[Node] = set()
    seen, todo = {node}, [node]
    while todo:
        part = todo.pop()
        if part not in from_data or part in saved:
            continue
        is_as_large = len(part.shape) >= len(node.shape) or _is_view(node)
        if (_is_cheap(part) and is_as_large) or t.unfolded(part) is not part:
            todo += (child for child in part.children if child not in seen)
            seen.update(part.children)
        else:
            found.add(part)
    return found


def _is_cheap(node: Node) -> bool:
    is_entrywise_product = node.kind is Kind.PRODUCT and not node.bound
    return node.kind in _ARITHMETIC or is_entrywise_product or node.detail in _SELECTIONS or _is_view(node)


def _is_view(node: Node) -> bool:
    is_slice = node.kind is Kind.TAKE and node.children[1].kind in (Kind.AFFINE, Kind.POSITIONS)
    return is_slice or merged_axes(node.term) is not None
