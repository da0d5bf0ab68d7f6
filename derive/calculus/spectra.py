"""Sorted eigenvalues have a kink where two meet. A function that treats them all alike, such as their sum, has none."""

from __future__ import annotations

from derive import ops
from derive.core.condition import Condition
from derive.core.expr import Derivative, Expr, Named
from derive.core.facts import is_entrywise
from derive.core.op import Call
from derive.core.walk import nodes

_SYMMETRIC = (ops.sum_, ops.mean, ops.prod, ops.norm, ops.pnorm, ops.logsumexp, ops.var, ops.std, ops.diag)


def distinct_values(derivative: Derivative) -> list[Condition]:
    """That the eigenvalues or singular values differ, for those that the function tells apart by their places."""
    spectrum_of: dict[Expr, Expr] = {}  # for each entrywise function of one spectrum
    told_apart: list[Expr] = []
    for node in nodes(derivative.of, enter=True):
        operands = [node.body] if isinstance(node, Named) else [child for child in node.children if child.axes]
        spectra = [spectrum_of[operand] for operand in operands if operand in spectrum_of]
        if isinstance(node, Call) and node.op in (ops.eigvalsh, ops.svdvals) and derivative.variable in node.variables:
            spectrum_of[node] = node
        elif spectra and spectra == spectra[:1] * len(operands) and (isinstance(node, Named) or is_entrywise(node)):
            spectrum_of[node] = spectra[0]
        elif not (isinstance(node, Call) and node.op in _SYMMETRIC):
            told_apart += spectra
    if derivative.of in spectrum_of:
        told_apart.append(spectrum_of[derivative.of])
    return [Condition("distinct", values) for values in dict.fromkeys(told_apart)]
