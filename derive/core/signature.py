"""The signature of a NumPy gufunc, such as "(n,n),(n,k)->(n,k)": the last axes that an operation acts on.

The axes in front of those are the leading ones. They broadcast, and the operation is done for each of their entries.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from derive.core.shapes import SCALAR, Shape, broadcast_sizes, from_numpy, is_vector, to_numpy
from derive.core.sizes import Size, product

_IN_WORDS = {
    "(n)": "a vector",
    "(m,n)": "a vector or a matrix",
    "(n,n)": "a square matrix",
    "(n),(n)": "two vectors of one size",
    "(m),(n)": "two vectors",
    "(3),(3)": "two vectors of size 3",
    "(m,n),(p,q)": "vectors or matrices",
    "(n,n),()": "a square matrix",
    "(n,n),(n,k)": "a square matrix and a right side with as many rows",
}


@dataclass(frozen=True)
class Fit:
    """How some arguments meet a signature."""

    leading: tuple[Size, ...]
    result: tuple[Size, ...]  # its last axes, which the signature names

    @property
    def shape(self) -> Shape:
        return from_numpy(self.leading + self.result)


@dataclass(frozen=True)
class Signature:
    inputs: tuple[tuple[str, ...], ...]
    output: tuple[str, ...]  # a name, or a product such as m*n

    @staticmethod
    @cache
    def parse(text: str) -> Signature:
        *inputs, output = (tuple(re.findall(r"[\w*]+", group)) for group in re.findall(r"\((.*?)\)", text))
        return Signature(tuple(inputs), output)

    @property
    def is_entrywise(self) -> bool:
        return not any(self.inputs) and not self.output

    @property
    def wanted(self) -> str:
        """The arguments that fit, in a message's words."""
        text = ",".join(f"({','.join(names)})" for names in self.inputs)
        return _IN_WORDS.get(text, f"arguments of the shapes {text}")

    def fit(self, shapes: Sequence[Shape]) -> Fit | None:
        sizes = {name: Size.of(int(name)) for names in self.inputs for name in names if name.isdigit()}
        leading: tuple[Size, ...] | None = ()
        for shape, names in zip(shapes, self.inputs, strict=True):
            front, last = split(shape, len(names))
            leading = broadcast_sizes(leading or (), front)
            agree = all(sizes.setdefault(name, size) is size for name, size in zip(names, last, strict=True))
            if leading is None or not agree or (front and not names):
                return None
        return Fit(leading or (), tuple(product(sizes[name] for name in axis.split("*")) for axis in self.output))


def split(shape: Shape, count: int) -> tuple[tuple[Size, ...], tuple[Size, ...]]:
    """The leading sizes of an argument, and the `count` last ones."""
    if count == 0:
        return to_numpy(shape), ()
    if count == 1 and (is_vector(shape) or shape == SCALAR):
        return (), shape[:1]
    return shape[:-count], shape[-count:]
