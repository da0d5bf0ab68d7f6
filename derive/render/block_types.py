"""A document as data: worded and typeset, but not yet laid out in any format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

from derive.core.verdict import Outcome


@dataclass(frozen=True)
class Formula:
    """Math inside a sentence."""

    latex: str


@dataclass(frozen=True)
class Code:
    """Code inside a sentence."""

    text: str


Text: TypeAlias = tuple[str | Formula | Code, ...]


@dataclass(frozen=True)
class Heading:
    kind: ClassVar = "heading"
    level: int  # 1 is a section
    text: Text


@dataclass(frozen=True)
class Paragraph:
    """`lead` is set in bold before the text. An `outcome` colours it."""

    kind: ClassVar = "paragraph"
    text: Text
    lead: Text = ()
    outcome: Outcome | None = None


@dataclass(frozen=True)
class Items:
    kind: ClassVar = "items"
    items: tuple[Text, ...]


@dataclass(frozen=True)
class Row:
    """One line of a display, in LaTeX. A row with no `left` goes on from the row above."""

    left: str
    relation: str
    right: str
    remark: Text = ()  # a step's reason and the mark of its verdict, or a definition's shape
    outcome: Outcome | None = None

    @property
    def latex(self) -> str:
        return " ".join(filter(None, (self.left, self.relation, self.right)))


@dataclass(frozen=True)
class Display:
    """Formulas aligned at their relations. Of a `boxed` one, only the last row has a remark."""

    kind: ClassVar = "display"
    rows: tuple[Row, ...]
    boxed: bool = False


@dataclass(frozen=True)
class Vertex:
    """A name in a drawn graph. Columns count from the left, and `row` is the distance below the middle line."""

    number: int
    latex: str
    column: int
    row: float


@dataclass(frozen=True)
class Edge:
    source: Vertex
    target: Vertex

    @property
    def course(self) -> Literal["straight", "above", "below"]:
        """How it gets past the vertices of the columns between."""
        if self.target.column - self.source.column == 1:
            return "straight"
        return "below" if self.source.row + self.target.row > 0 else "above"


@dataclass(frozen=True)
class Graph:
    kind: ClassVar = "graph"
    vertices: tuple[Vertex, ...]
    edges: tuple[Edge, ...]


@dataclass(frozen=True)
class Listing:
    kind: ClassVar = "listing"
    source: str


Block: TypeAlias = Heading | Paragraph | Items | Display | Graph | Listing


@dataclass(frozen=True)
class Document:
    title: Text
    lang: str
    blocks: tuple[Block, ...]
    words: Mapping[str, str]  # for what a format adds, such as buttons

    def has(self, kind: str) -> bool:
        return any(block.kind == kind for block in self.blocks)
