"""What a module's checks of arguments are told: what each symbol must be, and what else it may be."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from derive.core.expr import Symbol
from derive.core.shapes import is_matrix, is_tensor
from derive.core.sizes import Size
from derive.core.structure import Structure
from derive.program import properties
from derive.program.dataflow import Kind, Node, walk
from derive.program.input_sizes import array_shape, at_least_one
from derive.program.row_pairs import unmarked
from derive.targets.naming import Namer
from derive.targets.routines import Routine, row_size


def words(names: Iterable[str]) -> str:
    """Names as one string literal, which the support code splits."""
    return f'"{" ".join(names)}"'


def _spelled(sizes: Iterable[Size], namer: Namer) -> list[str]:
    return [unmarked(size).written(namer.of).replace(" ", "") for size in sizes]


def table_entry(symbol: Symbol, namer: Namer) -> str:
    fields = [words(_spelled(array_shape(symbol.shape), namer))]
    if checks := _checks(symbol):
        fields += [words(symbol.structure.words), f"[{', '.join(checks)}]"]
    if symbol.classes:
        fields.append(words(_spelled([symbol.classes], namer)))
    return f'"{namer.of(symbol.name)}": _Symbol({", ".join(fields)}),'


def _checks(symbol: Symbol) -> list[str]:
    """The support functions that check what is declared."""
    names = (symbol.structure & ~(Structure.SPD | Structure.POSITIVE)).words
    if not is_matrix(symbol.shape) and not is_tensor(symbol.shape):
        names = [
            word
            for word in names
            if word in ("binary", "bipolar") or (word in ("simplex", "orthogonal") and symbol.axes)
        ]
        if symbol.structure & (Structure.POSITIVE | Structure.SPD):
            names.append("positive")
    else:
        if Structure.POSITIVE in symbol.structure:
            names.append(_positive_check(symbol))
        names += ["symmetric", "definite"] * (Structure.SPD in symbol.structure)
    if symbol.classes:
        names.append("labels")
    return [f"_{word}" for word in names]


def _positive_check(matrix: Symbol) -> str:
    """Only the entries that the structure leaves free must be positive."""
    structures = (matrix.structure & (Structure.LOWER | Structure.UPPER | Structure.DIAGONAL)).words
    if not structures:
        return "positive"
    if len(structures) > 1 or matrix.structure.is_symmetric:
        return "positive_diagonal"
    return f"positive_{min(structures)}"


def data_options(routines: Sequence[Routine], data: Sequence[Symbol], namer: Namer) -> list[str]:
    """How the routines go over rows, and which of the data they can take as sparse matrices or as Dask arrays."""
    results = [node for routine in routines for node in routine.nodes]
    nodes, size = list(walk(results)), row_size(routines)
    inputs = sorted((n for n in nodes if n.kind is Kind.INPUT and n.detail in data), key=lambda n: data.index(n.detail))
    matrices = [node for node in inputs if len(node.shape) == 2 and not node.detail.structure & ~Structure.SYMMETRIC]
    is_paired = any(node.kind is Kind.ROWS for node in nodes)  # each row then meets all the others, as a whole array
    rows = [node for node in inputs if size in node.shape and not is_paired]
    kept, dense_by_blocks = properties.sparse_inputs(nodes, results, matrices), [n for n in matrices if n in rows][:1]
    return [
        *(["_IN_BLOCKS"] if any(routine.split for routine in routines) else []),
        *_option("sparse", [node for node in matrices if node in kept or node in dense_by_blocks], namer),
        *_option("lazy", rows, namer),
    ]


def sizes_option(routines: Sequence[Routine], given: Iterable[str], namer: Namer) -> list[str]:
    """What must be a whole number from 1: the sizes that are given as arguments, and those such as n - 1."""
    nodes = walk(node for routine in routines for node in routine.nodes)
    sizes = dict.fromkeys([*given, *_spelled(at_least_one(nodes), namer)])
    return [f"sizes={words(sizes)}"] if sizes else []


def factorised_option(routine: Routine, namer: Namer) -> list[str]:
    """The matrices that the routine itself finds to be positive definite or not."""
    return _option(
        "factorised", [n.children[0] for n in walk(routine.nodes, routine.given) if n.detail == "spd"], namer
    )


def _option(name: str, inputs: Sequence[Node], namer: Namer) -> list[str]:
    return [f"{name}={words(namer.of(node.detail.name) for node in inputs)}"] if inputs else []
