"""A counterexample as a few lines of NumPy. Vectors are columns, so the sides read as they were written.

A kernel would not do, since it rewrites a formula. The operations are spelled by the NumPy target's table.
"""

from __future__ import annotations

import keyword
import re
from typing import Any

from derive import ops
from derive.core import expr as e
from derive.core.expr import Expr
from derive.core.op import Call
from derive.core.shapes import SCALAR, Shape, is_row, is_tensor, is_vector
from derive.core.spelling import Level, spell, spell_number
from derive.core.verdict import Counterexample
from derive.core.walk import definitions, nodes
from derive.targets.numpy.spellings import SPELLINGS

_MOST_DEFINITIONS = 12
_FOR_ONE_MATRIX = (ops.trace, ops.diagonal, ops.norm)  # as the table spells them
_OURS = ("np", "scipy", "left", "right", "sum", "range", "float")


class _NoCode(Exception):
    """Plain NumPy cannot compute this, so its value is given instead."""


def snippet(left: Expr, right: Expr, example: Counterexample) -> str:
    """Lines that set `left` and `right`: by computing them, or to their values where they hold a derivative."""
    lines: dict[str, None] = {}
    for name, side, value in (("left", left, example.left), ("right", right, example.right)):
        try:
            if len(needed := definitions(side)) > _MOST_DEFINITIONS:
                raise _NoCode
            code = [f"{_name(d.name)} = {_code(d.body)}" for d in needed] + [f"{name} = {_code(side)}  # {value}"]
        except _NoCode:
            code = [f"{name} = {_array(value, side.shape)}  # {spell(side)}"]
        lines.update(dict.fromkeys(code))
    symbols = {node.name: node for node in nodes(left, right, enter=True) if isinstance(node, e.Symbol)}
    whole = {**example.sizes, **example.indices}
    inputs = [f"{', '.join(map(_name, whole))} = {', '.join(map(str, whole.values()))}"] if whole else []
    inputs += (f"{_name(name)} = {_array(example.values[name], s.shape)}" for name, s in symbols.items())
    inputs += (f"# {name}(x) = {formula}" for name, formula in example.functions.items())
    imports = ["import numpy as np"] + ["import scipy"] * any("scipy." in line for line in lines)
    return "\n".join([*imports, *inputs, *lines])


def _array(value: Any, shape: Shape) -> str:
    if shape == SCALAR:
        return f"float({value!r})" if isinstance(value, str) else repr(value)
    return f"np.array({[value] if is_vector(shape) or is_row(shape) else value}, float){'.T' * is_vector(shape)}"


def _name(name: str) -> str:
    name = name if name.isidentifier() else "_" + re.sub(r"\W", "_", name, flags=re.ASCII)
    return name + "_" * (keyword.iskeyword(name) or name in _OURS)


def _code(expr: Expr, level: Level = Level.COMPARISON) -> str:
    text, own = _written(expr)
    return text if own >= level else f"({text})"


def _joined(sign: str, operands: tuple[Expr, ...]) -> tuple[str, Level]:
    first, *rest = operands
    return sign.join([_code(first, Level.PRODUCT), *(_code(other, Level.POWER) for other in rest)]), Level.PRODUCT


def _written(expr: Expr) -> tuple[str, Level]:
    match expr:
        case e.Add((first, *rest)):
            terms = ((" - ", term.operand) if isinstance(term, e.Neg) else (" + ", term) for term in rest)
            return _code(first, Level.SUM) + "".join(sign + _code(t, Level.PRODUCT) for sign, t in terms), Level.SUM
        case e.Neg(operand):
            return f"-{_code(operand, Level.POWER)}", Level.SIGN
        case e.Mul() | e.Div():
            return _joined(" * " if isinstance(expr, e.Mul) else " / ", expr.children)
        case e.MatMul(factors) if all(factor.axes for factor in factors):
            return _joined(" @ ", factors)
        case e.Pow(base, exponent):
            return f"{_code(base, Level.ATOM)}**{_code(exponent, Level.SIGN)}", Level.POWER
        case e.Compare(relation, left, right):
            return f"1.0 * ({_code(left, Level.SUM)} {relation} {_code(right, Level.SUM)})", Level.PRODUCT
        case e.Delta(left, right):
            return _written(e.Compare("==", left, right))
        case e.Dimension(size):
            level = Level.SUM if len(size.monomials) > 1 else Level.PRODUCT if len(size.factors) > 1 else Level.ATOM
            return size.written(_name, " * "), level
    return _atom(expr), Level.ATOM


def _atom(expr: Expr) -> str:
    match expr:
        case e.Number(value):
            return spell_number(value)
        case e.Symbol(name, classes=None) | e.Named(name) | e.Index(name):
            return _name(name)
        case e.Constant("eye", (size, _)):
            return f"np.eye({_code(e.Dimension(size))})"
        case e.Constant(kind, shape):
            return f"np.{kind}({_sizes(shape)})"
        case e.Transpose(operand):
            return _code(operand, Level.ATOM) + (".mT" if is_tensor(expr.shape) else ".T")
        case e.Aligned(operand) | Call(ops.reshape, (operand,)):
            return f"np.reshape({_code(operand)}, {_sizes(expr.shape)})"
        case Call(ops.transpose, (operand,), detail=order):
            return f"np.transpose({_code(operand)}, {order})"
        case e.Entry(base, positions) if len(base.shape) == 2 and positions:
            picks = [":" if isinstance(position, e.All) else _code(position) for position in positions]
            picks = [*picks, "0"] if is_vector(base.shape) else ["0", *picks] if is_row(base.shape) else picks
            if picks.count(":") < 2:
                return f"{_code(base, Level.ATOM)}[{', '.join(picks)}]{'[:, None]' * picks.count(':')}"
        case e.Sum(index, body, condition):
            only = f" if {_code(condition)}" if condition else ""
            return f"sum({_code(body)} for {_name(index.name)} in range({_code(e.Dimension(index.size))}){only})"
        case Call():
            return _call(expr)
    raise _NoCode


def _sizes(shape: Shape) -> str:
    return f"({', '.join(_code(e.Dimension(size)) for size in shape)})"


def _call(call: Call) -> str:
    function = call.op
    if not function.is_entrywise and not all(argument.axes for argument in call.arguments[:1]):
        raise _NoCode
    of_a_stack = not function.is_entrywise and any(is_tensor(argument.shape) for argument in call.arguments)
    if of_a_stack and function in _FOR_ONE_MATRIX:
        raise _NoCode
    if function in (ops.dot, ops.outer, ops.pnorm) and function.expansion:
        return _code(function.expansion(call), Level.ATOM)
    if function is ops.diag:
        return f"np.diagflat({_code(call.argument)})"
    template = SPELLINGS.get(function.name)
    if template is None:
        raise _NoCode
    template = template.replace(", axis=#axis", "" if call.axis is None else f", axis={call.axis}")
    code = re.sub(r"#(\d)", lambda found: _code(call.arguments[int(found[1])]), template)
    if of_a_stack and call.axes and call.shape != call.argument.shape:
        return f"np.reshape({code}, {_sizes(call.shape)})"
    comes_flat = function in (ops.diagonal, ops.vec) or (call.axis is not None and is_vector(call.shape))
    return code + "[:, None]" * comes_flat
