"""The printer: one rule for each kind of node, with names, constants and entries."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from derive import ops
from derive.calculus.derivation import Layout
from derive.core import expr as ex
from derive.core.expr import Differential, Expr
from derive.core.op import Call
from derive.core.positions import is_position
from derive.core.shapes import SCALAR, Shape, is_row
from derive.core.sizes import Size
from derive.core.spelling import spell_number
from derive.render.latex.calls import call
from derive.render.latex.derivatives import depends_on_layout, derivative, differential
from derive.render.latex.explicit import explicit
from derive.render.latex.names import Name, Names, given
from derive.render.latex.pieces import ONE, Level, Piece, added, at, fenced, juxtaposed, negated, raised
from derive.render.latex.products import matrix_product, power, product, quotient
from derive.render.mathtext.tree import braced

_RELATIONS = {"<": "<", "<=": r"\leq", ">": ">", ">=": r"\geq", "==": "=", "!=": r"\neq"}
_TOP = r"\top"


def latex(expr: Expr, layout: Layout = "numerator") -> str:
    return printer_for(expr, layout=layout)(expr)


def printer_for(*exprs: Expr, layout: Layout = "numerator") -> Printer:
    """A printer that knows the names in these expressions."""
    return Printer(sorted(v.name for e in exprs for v in e.variables if isinstance(v, ex.Symbol | ex.Named)), layout)


class Printer:
    """Prints the expressions of one document, and keeps in `used` the notations that a reader may need explained.

    `stands_for` gives the expression to print in place of a name that only code would use.
    """

    def __init__(
        self, names: Iterable[str] = (), layout: Layout = "numerator", stands_for: Mapping[str, Expr] | None = None
    ) -> None:
        self.names, self.layout, self.stands_for = Names(names), layout, stands_for or {}
        self.used: set[str] = set()
        self.short_row: tuple[str, str] | None = None  # the first row that went by a short name, and its long one
        self._pieces: dict[Expr, Piece] = {}

    def __call__(self, expr: Expr) -> str:
        return str(self.piece(expr))

    def piece(self, expr: Expr) -> Piece:
        if expr not in self._pieces:
            shown = self.shown(expr)
            self._pieces[expr] = self._printed(expr) if shown is expr else self.piece(shown)
        return self._pieces[expr]

    def size(self, size: Size) -> str:
        def term(number: int, names: Sequence[str]) -> Piece:
            piece = juxtaposed([Piece(str(abs(number))), *(Piece(self.names.of(name).latex()) for name in names)])
            return negated(piece) if number < 0 else piece

        return str(added([term(*monomial) for monomial in size.monomials]))

    def shape(self, shape: Shape) -> str:
        return r" \times ".join(map(self.size, shape))

    def position(self, index: Expr) -> str:
        """An index. Sums run from 1 here, so a whole number is one more than in the problem's text."""
        if isinstance(index, ex.Index):
            return self.names.of(index.name).latex()
        return str(index.value + 1) if isinstance(index, ex.Number) else self(index)

    def relation(self, node: Expr) -> str:
        """A comparison as a statement, not as a value."""
        if not isinstance(node := explicit(node), ex.Compare):
            return self(node)
        show = self.position if is_position(node.left) or is_position(node.right) else self
        return f"{show(node.left)} {_RELATIONS[node.relation]} {show(node.right)}"

    def is_shown(self, name: str) -> bool:
        return name in self.names.known and name not in self.stands_for

    def stand_in(self, piece: Piece, shape: Shape) -> Expr:
        """An expression of this shape that prints as this piece."""
        symbol = ex.Symbol(str(piece), shape)
        self._pieces[symbol] = piece
        return symbol

    def shown(self, expr: Expr) -> Expr:
        """The equal expression that is printed for this one."""
        return self.stands_for.get(expr.name, expr) if isinstance(expr, ex.Named) else explicit(expr)

    def _printed(self, node: Expr) -> Piece:
        match node:
            case ex.Number(value):
                digits, _, tens = spell_number(value).partition("e")
                return juxtaposed([Piece(digits), raised(Piece("10"), tens)]) if tens else Piece(digits)
            case ex.Dimension(size):
                return Piece(self.size(size), Level.PRODUCT if "*" in str(size) else Level.ATOM)
            case ex.Index():
                return Piece(self.position(node))
            case Differential(of=name):
                return differential(ex.Symbol(name, node.shape, display=node.display), self)
            case ex.Symbol() | ex.Named():
                text = self._name(node).latex(bold=len(node.axes) == 1)
                return Piece(text, Level.POWER if "^" in text else Level.ATOM)
            case ex.Constant():
                return self._constant(node)
            case ex.Add(terms):
                return added([self.piece(term) for term in terms])
            case ex.Neg(operand):
                return negated(self.piece(operand))
            case ex.Mul(factors):
                return product(factors, self)
            case ex.MatMul(factors):
                return matrix_product(factors, self)
            case ex.Div(top, bottom):
                return quotient(top, bottom, self)
            case ex.Pow(base, exponent):
                return power(base, exponent, self, by_entries=bool(node.axes))
            case ex.Transpose(operand):
                return self._transpose(self.shown(operand))
            case ex.Aligned(operand):
                return self.piece(operand)
            case ex.Compare():
                self.used.add("indicator")
                return Piece(fenced(self.relation(node), "[", "]"))
            case Call():
                return call(node, self)
            case ex.Unspecified(name, order, argument):
                primes = "'" * order if order < 4 else f"^{{({order})}}"
                return Piece(self.names.of(name).latex() + primes + fenced(self(argument)))
            case ex.Entry():
                return self._entry(node)
            case ex.Delta(left, right):
                self.used.add("delta")
                ordered = sorted((left, right), key=lambda i: (not isinstance(i, ex.Index), self.position(i)))
                return Piece(rf"\delta_{self._subscript(ordered)}")
            case ex.Sum(index, body, condition):
                term = at(Level.OPEN, self.piece(body))
                gap = r" \, " if term.startswith((r"\lVert", r"\lvert")) else " "
                return Piece(rf"\sum{self._limits(index, condition)}{gap}{term}", Level.OPEN)
            case ex.Build(indices, body):
                return Piece(f"{fenced(self(body), '[', ']')}_{self._subscript(indices)}")
            case ex.Derivative():
                piece = derivative(node, self)
                return raised(piece, _TOP) if self.layout == "denominator" and depends_on_layout(node) else piece
            case ex.Subs(body, symbol, value):
                whole = fenced(self(body)) if isinstance(body, ex.Add) else self(body)
                return Piece(rf"\left. {whole} \right|_{{{self(symbol)} = {self(value)}}}", Level.OPEN)
        raise TypeError(type(node))

    def _name(self, node: ex.Symbol | ex.Named) -> Name:
        return given(node.display) or self.names.of(node.name)

    def _constant(self, node: ex.Constant) -> Piece:
        if node.shape == SCALAR or node.kind == "zeros":
            return ONE if node.kind != "zeros" else Piece(r"\mathbf{0}" if node.axes else "0")
        self.used.add(node.kind)
        if node.kind == "eye":
            return Piece(("I" if self.names.is_free("I") else r"\mathrm{Id}") + "_" + braced(self.size(node.shape[0])))
        piece = Piece(rf"\mathbf{{1}}_{braced(self.shape(node.axes))}")
        return raised(piece, _TOP) if is_row(node.shape) else piece

    def _transpose(self, operand: Expr) -> Piece:
        if isinstance(operand, ex.Derivative) and self.layout == "denominator" and depends_on_layout(operand):
            return derivative(operand, self)
        if isinstance(operand, Call) and operand.op is ops.inv:
            return raised(self.piece(operand.argument), f"-{_TOP}")
        piece = self.piece(operand)
        if piece.text.endswith(f",:}}^{{{_TOP}}}") and isinstance(operand, ex.Entry):
            return Piece(piece.text.removesuffix(f"^{{{_TOP}}}"))
        return raised(piece, _TOP)

    def _subscript(self, indices: Sequence[Expr]) -> str:
        texts = [":" if isinstance(index, ex.All) else self.position(index) for index in indices]
        return braced(("" if all(len(text) == 1 and text.isalpha() for text in texts) else ",").join(texts))

    def _limits(self, index: ex.Index, condition: Expr | None) -> str:
        letter = self.position(index)
        if condition is None:
            return f"_{{{letter}=1}}^{braced(self.size(index.size))}"
        leads = isinstance(condition, ex.Compare) and condition.left is index
        return f"_{{{'' if leads else f'{letter} : '}{self.relation(condition)}}}"

    def _entry(self, node: ex.Entry) -> Piece:
        base, below = self.shown(node.base), self._subscript(node.indices)
        name = (
            self._name(base) if isinstance(base, ex.Symbol | ex.Named) and not isinstance(base, Differential) else None
        )
        is_identity = isinstance(base, ex.Constant) and base.kind == "eye"
        if is_identity and len(node.axes) == 1 and self.names.is_free("e") and self.names.is_free("E"):
            self.used.add("unit")
            return Piece(rf"\mathbf{{e}}_{self._subscript([i for i in node.indices if not isinstance(i, ex.All)])}")
        row = len(node.indices) == 2 and isinstance(node.indices[1], ex.All) and len(node.axes) == 1
        if name and self._takes_subscript(name, node.indices):
            entry = Piece(f"{name.latex()}_{below}")
            if row and (short := self._short_row(name, node.indices[0], entry)):
                return short
        else:
            piece = self.piece(base)
            closed = piece.level is Level.ATOM and not piece.negative and piece.text.endswith(")")
            entry = Piece(f"{piece if closed else fenced(str(piece))}_{below}")
        self.used.update(["slice"] * bool(node.axes))
        return raised(entry, _TOP) if row else entry

    def _takes_subscript(self, name: Name, indices: Sequence[Expr]) -> bool:
        """Whether the name can carry these indices with no brackets, and not look like something else."""
        scripted = name.below or name.above or re.search(r"(?<!\\)[_^]", name.stem)
        like_delta = name.stem == r"\delta" and len(indices) == 2
        like_another = self.names.is_taken(replace(name, below=self._subscript(indices).strip("{}")))
        return not (scripted or like_delta or like_another)

    def _short_row(self, name: Name, index: Expr, row: Piece) -> Piece | None:
        """Row i of X is a bold xᵢ, if that letter is free."""
        lower = replace(name, stem=name.stem.lower())
        if not re.fullmatch("[A-Z]", name.stem) or not self.names.is_free(lower.stem) or self.names.is_taken(lower):
            return None
        if not self._takes_subscript(lower, [index]):
            return None
        short = f"{lower.latex(bold=True)}_{self._subscript([index])}"
        self.short_row = self.short_row or (short, raised(row, _TOP).text)
        return Piece(short)
