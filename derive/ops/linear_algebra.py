"""Operations on vectors and matrices, and on stacks of them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from derive.core.components import at, built, summed
from derive.core.condition import Condition
from derive.core.expr import Add, Compare, Delta, Entry, Expr, MatMul, Mul, Relation, Transpose, eye, ones, wrap
from derive.core.facts import (
    has_positive_diagonal,
    is_definite,
    is_nonnegative,
    is_positive,
    is_semidefinite,
    is_symmetric,
)
from derive.core.op import Call, Facts, Op, Part
from derive.core.shapes import SCALAR, Shape, is_tensor, shape_with
from derive.core.sizes import ONE, Size, product
from derive.core.spelling import spell, spell_call, spell_column, spell_flat
from derive.core.structure import Structure
from derive.core.walk import rational
from derive.ops.entrywise import abs_, log, where
from derive.ops.rules import always, if_all, if_first, if_same, of_arguments
from derive.ops.views import reshaped, sum_of_positions, unravelled


def _invertible(call: Call) -> list[Condition]:
    matrix = call.argument
    return [Condition("invertible", matrix.operand if isinstance(matrix, Transpose) else matrix)]


# Primitives

inv = Op(
    "inv",
    "(n,n)->(n,n)",
    latex="#0^{-1}",
    needs=_invertible,
    facts=Facts(symmetric=if_first(is_symmetric), definite=if_first(is_semidefinite)),
)
det = Op(
    "det",
    "(n,n)->()",
    latex=r"\det(#0)",
    nonzero_if=lambda call: [Condition("invertible", call.argument)],
    facts=Facts(positive=if_first(is_definite)),
)
adjugate = Op("adjugate", "(n,n)->(n,n)", latex=r"\mathrm{adj}(#0)", facts=Facts(symmetric=if_first(is_symmetric)))


# Defined by their entries


def _triangle(relation: Relation) -> Callable[[Call], Expr]:
    """The detail is NumPy's k: the last diagonal that is kept, counted upwards from the main one. None stands for 0."""

    def entry(call: Call, *position: Expr) -> Expr:
        row = sum_of_positions(position[-2], wrap(call.detail or 0))
        return where(Compare(relation, row, position[-1]), at(call.argument, position), 0)

    return lambda call: built(call.shape, partial(entry, call))


def _spell_triangle(call: Call) -> str:
    return spell_call(call.op.name, call.argument, call.detail and str(call.detail))


def _kronecker_entry(A: Part, B: Part, row: Expr, column: Expr) -> Expr:
    rows, columns = zip(A.sizes, B.sizes, strict=True)
    return unravelled(row, rows, lambda i, k: unravelled(column, columns, lambda j, l: A[i, j] * B[k, l]))


trace = Op(
    "trace",
    "(n,n)->()",
    latex=r"\mathrm{tr}(#0)",
    linear=True,
    entries=lambda A: summed(A.sizes[:1], lambda i: A[i, i]),
    facts=Facts(positive=if_first(is_definite)),
)
diag = Op(
    "diag",
    "(n)->(n,n)",
    linear=True,
    broadcasts=False,
    entries=lambda x, i, j: x[i] * Delta(i, j),
    facts=Facts(symmetric=always, definite=if_first(is_positive), semidefinite=if_first(is_nonnegative)),
)
diagonal = Op(  # The language calls it diag too, as NumPy does.
    "diagonal",
    "(n,n)->(n)",
    latex=r"\mathrm{diag}(#0)",
    linear=True,
    entries=lambda A, i: A[i, i],
    spelling=lambda call: spell_call("diag", call.argument),
    facts=Facts(positive=if_first(has_positive_diagonal)),
)
tril = Op("tril", "(m,n)->(m,n)", linear=True, expansion=_triangle(">="), spelling=_spell_triangle)
triu = Op("triu", "(m,n)->(m,n)", linear=True, expansion=_triangle("<="), spelling=_spell_triangle)
kron = Op(
    "kron",
    "(m,n),(p,q)->(m*p,n*q)",
    latex=r"#0 \otimes #1",
    linear=True,
    broadcasts=False,
    entries=_kronecker_entry,
    facts=Facts(symmetric=if_all(is_symmetric), definite=if_all(is_definite)),
)


class Subscripts(NamedTuple):
    """Those of an einsum: a letter for each axis of each operand, and of the result."""

    inputs: tuple[str, ...]
    output: str

    def __str__(self) -> str:
        return f"{','.join(self.inputs)}->{self.output}"


def _einsum_sizes(call: Call) -> dict[str, Size]:
    sizes: dict[str, Size] = {}
    for letters, operand in zip(call.detail.inputs, call.arguments, strict=True):
        call.needing(len(letters) == len(operand.axes), f"an axis for each letter of {call.detail}")
        for letter, size in zip(letters, operand.axes, strict=True):
            call.needing(sizes.setdefault(letter, size) is size, f"one size for the letter {letter}")
    return sizes


def _einsum_shape(call: Call) -> Shape:
    sizes = _einsum_sizes(call)
    return shape_with(sizes[letter] for letter in call.detail.output)


def _einsum_entries(call: Call) -> Expr:
    inputs, output = call.detail
    inner = {letter: size for letter, size in _einsum_sizes(call).items() if letter not in output}

    def term(*indices: Expr) -> Expr:
        index = dict(zip([*output, *inner], indices, strict=True))
        factors = [
            Entry(operand, tuple(index[letter] for letter in letters)) if letters else operand
            for letters, operand in zip(inputs, call.arguments, strict=True)
        ]
        return Mul(tuple(factors)) if len(factors) > 1 else factors[0]

    def entry(*position: Expr) -> Expr:
        return summed([*inner.values()], lambda *indices: term(*position[: len(output)], *indices))

    return built(call.shape, entry)


einsum = Op(
    "einsum",
    _einsum_shape,
    linear=True,
    expansion=_einsum_entries,
    spelling=lambda call: spell_call(
        "einsum", f'"{call.detail}"', *(spell_flat(x, atom=False) for x in call.arguments)
    ),
    facts=Facts(positive=if_all(is_positive)),
)


# Defined by other operations


def _power(matrix: Expr, exponent: Expr) -> Expr:
    times = int(rational(exponent) or 0)
    if times == 0:
        identity = eye(matrix.shape[-1])
        return identity if identity.shape == matrix.shape else identity * ones(matrix.shape)
    factor = matrix if times > 0 else inv(matrix)
    return MatMul((factor,) * abs(times)) if abs(times) > 1 else factor


vec = Op(
    "vec",
    "(m,n)->(m*n)",
    linear=True,
    broadcasts=False,
    expansion=of_arguments(lambda A: reshaped(A.T, (product(A.shape), ONE))),
)
dot = Op(
    "dot",
    "(n),(n)->()",
    latex=r"#0^\top #1",
    linear=True,
    broadcasts=False,
    expansion=of_arguments(lambda x, y: x.T @ y),
    facts=Facts(positive=if_all(is_positive), nonnegative=if_same, commutative=True),
)
outer = Op(
    "outer",
    "(m),(n)->(m,n)",
    latex=r"#0 #1^\top",
    linear=True,
    broadcasts=False,
    expansion=of_arguments(lambda x, y: x @ y.T),
    facts=Facts(positive=if_all(is_positive), symmetric=if_same, semidefinite=if_same),
)
solve = Op(
    "solve",
    "(n,n),(n,k)->(n,k)",
    latex="#0^{-1} #1",
    expansion=of_arguments(lambda A, B: inv(A) @ B),
    needs=_invertible,
    spelling=lambda call: spell_call("solve", call.argument, _spell_right_side(call)),
)
logdet = Op(
    "logdet",
    "(n,n)->()",
    latex=r"\log \lvert \det(#0) \rvert",
    expansion=of_arguments(lambda A: log(abs_(det(A)))),
    needs=_invertible,
)
matrix_power = Op(
    "matrix_power",
    "(n,n),()->(n,n)",
    latex="#0^{#1}",
    expansion=of_arguments(_power),
    needs=lambda call: [Condition("invertible", call.argument)] if (rational(call.arguments[1]) or 0) < 0 else [],
    facts=Facts(symmetric=if_first(is_symmetric)),
)


def _spell_right_side(call: Call) -> str:
    """Beside a stack of matrices, a bare vector would lose its last axis."""
    return spell_column(call.arguments[1]) if is_tensor(call.shape) else spell(call.arguments[1])


def projected(matrix: Expr, structure: Structure) -> Expr:
    """The nearest matrix in the structure's subspace. A derivative by a structured symbol is projected so."""
    if matrix.shape[-2:] == SCALAR:
        return matrix
    match structure.subspace:
        case Structure.SYMMETRIC:
            return Add((matrix, matrix.T)) / 2
        case Structure.DIAGONAL:
            return matrix * eye(matrix.shape[-1]) if is_tensor(matrix.shape) else diag(diagonal(matrix))
        case Structure.LOWER:
            return tril(matrix)
        case Structure.UPPER:
            return triu(matrix)
    return matrix
