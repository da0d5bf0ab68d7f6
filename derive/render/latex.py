"""Expressions in LaTeX, as a careful author would print them. Every other notation is read from this one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from derive.calculus.derivation import Layout
from derive.core import expr as ex
from derive.core import functions as fn
from derive.core.domain import is_position
from derive.core.expr import Expr
from derive.core.facts import is_definite
from derive.core.shapes import SCALAR, Shape, Size, is_matrix, is_row, is_square
from derive.core.spelling import spell_number
from derive.core.walk import nodes, rational
from derive.render.derivatives import depends_on_layout, derivative, is_differential
from derive.render.explicit import explicit, inner_product
from derive.render.lines import width
from derive.render.mathtext import braced
from derive.render.names import Name, Names, given
from derive.render.pieces import ONE, Level, Piece, added, at, fenced, joined, juxtaposed, negated, raised

_RELATIONS = {"<": "<", "<=": r"\leq", ">": ">", ">=": r"\geq", "==": "=", "!=": r"\neq"}
_UNBREAKABLE = 22  # em: a wider fraction or root is set in a form that can break across lines
_TOP = r"\top"


def latex(expr: Expr, layout: Layout = "numerator") -> str:
    return printer_for(expr, layout=layout)(expr)


def printer_for(*exprs: Expr, layout: Layout = "numerator") -> Printer:
    """A printer that knows the names in these expressions."""
    return Printer(sorted(v.name for e in exprs for v in e.variables if isinstance(v, ex.Symbol | ex.Named)), layout)


class Printer:
    """Prints the expressions of one document, and keeps in `used` the notations that a reader may need explained.

    `stands_for` gives the expression to print in place of a name that nobody chose.
    """

    def __init__(
        self, names: Iterable[str] = (), layout: Layout = "numerator", stands_for: Mapping[str, Expr] | None = None
    ) -> None:
        self.names, self.layout, self.stands_for = Names(names), layout, stands_for or {}
        self.used: set[str] = set()
        self.rows: dict[str, str] = {}  # the short name of each matrix's rows, and what it means
        self._pieces: dict[Expr, Piece] = {}

    def __call__(self, expr: Expr) -> str:
        return self.position(expr) if isinstance(expr, ex.Index) else str(self.piece(expr))

    def piece(self, expr: Expr) -> Piece:
        if expr not in self._pieces:
            shown = self._shown(expr)
            self._pieces[expr] = self._printed(expr) if shown is expr else self.piece(shown)
        return self._pieces[expr]

    def size(self, size: Size) -> str:
        letters = [Piece(self.names.of(name).latex()) for name in size.names]
        return juxtaposed([Piece(str(size.number)), *letters]).text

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

    def with_shapes(self, expr: Expr) -> str:
        """The expression with the shape of each vector or matrix factor under a brace."""
        return self(self._braced(expr, Level.SUM))

    def _braced(self, expr: Expr, level: Level) -> Expr:
        expr = self._shown(expr)
        scaled = isinstance(expr, ex.Neg | ex.Mul | ex.Div) and sum(bool(child.axes) for child in expr.children) == 1
        if level is Level.SUM and isinstance(expr, ex.MatMul):
            return expr.with_children(self._braced(factor, Level.OPEN) for factor in expr.factors)
        if level is Level.SUM and (scaled or isinstance(expr, ex.Add)) and any(map(_has_product, expr.children)):
            return expr.with_children(self._braced(child, level) if child.axes else child for child in expr.children)
        piece = self.piece(expr)
        text = str(piece) if level is Level.SUM else str(self._factor(expr, first=False))
        text = fenced(text) if text == str(piece) and level and (piece.level < level or piece.negative) else text
        if width(text) > _UNBREAKABLE:
            return expr
        stand_in = ex.Symbol(rf"\underbrace{{{text}}}_{{{self.shape(expr.shape)}}}", expr.shape)
        self._pieces[stand_in] = Piece(stand_in.name, Level.POWER)
        return stand_in

    def _shown(self, expr: Expr) -> Expr:
        return self.stands_for.get(expr.name, expr) if isinstance(expr, ex.Named) else explicit(expr)

    def _printed(self, node: Expr) -> Piece:
        match node:
            case ex.Number(value):
                digits, _, power = spell_number(value).partition("e")
                return juxtaposed([Piece(digits), raised(Piece("10"), power)]) if power else Piece(digits)
            case ex.Dimension(size):
                return Piece(self.size(size), Level.PRODUCT if "*" in str(size) else Level.ATOM)
            case ex.Index():
                return added([Piece(self.position(node)), negated(ONE)])
            case ex.Symbol(name) if is_differential(node):
                self.used.add("differential")
                variable = replace(node, name=name[1:], properties=frozenset())
                return Piece(rf"\mathrm{{d}}{self(variable)}", Level.POWER)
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
                return self._product(factors)
            case ex.MatMul(factors):
                return juxtaposed([self._factor(factor, first=not k) for k, factor in enumerate(factors)])
            case ex.Div(top, bottom):
                return self._quotient(top, bottom)
            case ex.Pow(base, exponent):
                return self._power(base, exponent, entrywise=node.shape != SCALAR)
            case ex.Transpose(operand):
                return self._transpose(self._shown(operand))
            case ex.Compare():
                self.used.add("indicator")
                return Piece(fenced(self.relation(node), "[", "]"))
            case ex.Call():
                return self._call(node)
            case ex.Unspecified(name, order, argument):
                primes = "'" * order if order < 4 else f"^{{({order})}}"
                return Piece(self.names.of(name).latex() + primes + fenced(self(argument)))
            case ex.Entry():
                return self._entry(node)
            case ex.Delta(left, right):
                self.used.add("delta")
                return Piece(rf"\delta_{self._subscript((left, right))}")
            case ex.Sum(index, body, condition):
                term = self.piece(body)
                text = rf"\sum{self._limits(index, condition)} {at(Level.OPEN, term)}"
                return Piece(text, Level.OPEN)
            case ex.Build(indices, body):
                return Piece(f"{fenced(self(body), '[', ']')}_{self._subscript(indices)}")
            case ex.Derivative():
                piece = derivative(node, self)
                return raised(piece, _TOP) if self.layout == "denominator" and depends_on_layout(node) else piece
            case ex.Subs(body, symbol, value):
                where = f"{self(symbol)} = {self(value)}"
                return Piece(rf"\left. {at(Level.ENTRYWISE, self.piece(body))} \right|_{{{where}}}", Level.OPEN)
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

    def _factor(self, node: Expr, first: bool) -> Piece:
        """A factor of a matrix product. Only the first may bring a scalar or a sign of its own without brackets."""
        piece = self.piece(node)
        scaled = isinstance(self._shown(node), ex.Mul | ex.Div) and piece.level < Level.POWER
        return Piece(fenced(str(piece))) if scaled and not first else piece

    def _product(self, factors: Sequence[Expr]) -> Piece:
        flat = [part for f in factors for part in (f.factors if isinstance(f, ex.Mul) and f.axes else (f,))]
        flat.sort(key=lambda factor: not isinstance(factor, ex.Number))
        arrays = [factor for factor in flat if factor.axes]

        def scalar(node: Expr) -> Piece:
            inner = arrays and isinstance(self._shown(node), ex.MatMul)
            return Piece(fenced(self(node))) if inner else self.piece(node)

        if len(arrays) < 2 and (not arrays or flat[-1].axes or self.piece(arrays[0]).level is Level.ATOM):
            return juxtaposed([self.piece(f) if f.axes else scalar(f) for f in flat], Level.ENTRYWISE)
        whole = self._entrywise(r"\odot", arrays) if len(arrays) > 1 else self.piece(arrays[0])
        product = juxtaposed(
            [*(scalar(f) for f in flat if not f.axes), whole._replace(negative=False)], Level.ENTRYWISE
        )
        return product._replace(negative=product.negative != whole.negative)

    def _entrywise(self, operator: str, operands: Sequence[Expr]) -> Piece:
        self.used.add(operator[1:])
        return joined(operator, [self.piece(operand) for operand in operands])

    def _quotient(self, top: Expr, bottom: Expr) -> Piece:
        if bottom.axes:
            return self._entrywise(r"\oslash", (top, bottom))
        above, below = self.piece(top), self(bottom)
        if below == "1":
            return above
        if width(below) > _UNBREAKABLE:
            return juxtaposed([above, raised(self.piece(bottom), "-1")])
        coefficient, rest = _coefficient(top)
        constant = not bottom.variables and bool(top.variables)
        busy = re.search(r"\\(sum|frac|nabla)" + r"|\\(top|lVert|mathrm|log|langle)|\(" * constant, above.text)
        if rest is not None and (top.axes or busy or width(above.text) > (7 if constant else _UNBREAKABLE)):
            return self._product([ex.Div(coefficient, bottom), rest])
        return Piece(rf"\frac{{{above.text}}}{{{below}}}", Level.POWER, above.negative)

    def _power(self, base: Expr, exponent: Expr, entrywise: bool) -> Piece:
        value = rational(exponent)
        text = str(value) if value is not None and isinstance(exponent, ex.Div | ex.Neg) else self(exponent)
        if entrywise:
            self.used.add("entrywise_power")
            text = rf"\odot {text if text.isalnum() else fenced(text)}"
        return raised(self.piece(base), text)

    def _transpose(self, operand: Expr) -> Piece:
        if isinstance(operand, ex.Derivative) and self.layout == "denominator" and depends_on_layout(operand):
            return derivative(operand, self)
        if isinstance(operand, ex.Call) and operand.function is fn.inv:
            return raised(self.piece(operand.argument), f"-{_TOP}")
        piece = self.piece(operand)
        if piece.text.endswith(f",:}}^{{{_TOP}}}") and isinstance(operand, ex.Entry):
            return Piece(piece.text.removesuffix(f"^{{{_TOP}}}"))
        return raised(piece, _TOP)

    def _call(self, call: ex.Call) -> Piece:
        function, arguments = call.function, call.arguments
        if pair := inner_product(call):
            self.used.add("inner_product")
            return Piece(fenced(", ".join(map(self, pair)), r"\langle", r"\rangle"))
        match function:
            case fn.inv | fn.matrix_power:
                return self._power(call.argument, arguments[1] if arguments[1:] else ex.wrap(-1), entrywise=False)
            case fn.kron:
                return self._entrywise(r"\otimes", arguments)
            case fn.logdet:
                determinant = fn.det(call.argument)
                inner = determinant if is_definite(call.argument) else fn.abs_(determinant)
                return Piece(rf"\log {self(inner)}", Level.OPEN)
            case fn.sqrt if width(self(call.argument)) > _UNBREAKABLE:
                return self.piece(call.argument ** (fn.UNIT / 2))
        self.used.add(function.name)
        texts = [self.relation(a) if function is fn.where and not k else self(a) for k, a in enumerate(arguments)]
        return Piece(_filled(self._template(call), texts))

    def _template(self, call: ex.Call) -> str:
        """The function's LaTeX, with a subscript where it could be taken for another function."""
        template, mark = call.function.latex, ""
        if (letter := re.fullmatch(r"\\(\w+)\(#0\)", template)) and not self.names.is_free(letter[1]):
            template = rf"\mathrm{{{call.function.name}}}(#0)"
        if call.axis is not None:
            mark = rf"\mathrm{{{('cols', 'rows')[call.axis]}}}"
            self.used.add("axis")
        elif call.function is fn.norm and is_matrix(call.argument.shape):
            mark = "F"
            self.used.add("frobenius")
        elif call.function.shape is None and call.axes:
            self.used.add("entrywise_function")
            if is_square(call.shape) and call.function.arity == 1:
                mark = r"\odot"
                self.used.add("entrywise_square")
        if not mark:
            return template
        if template.endswith(")"):
            return template.replace("(", f"_{braced(mark)}(", 1)
        return f"{template[:-1]},{mark}}}" if template.endswith("_{#1}") else f"{template}_{braced(mark)}"

    def _subscript(self, indices: Sequence[Expr]) -> str:
        texts = [":" if isinstance(index, ex.All) else self.position(index) for index in indices]
        return braced(("" if all(len(text) == 1 and text != ":" for text in texts) else ",").join(texts))

    def _limits(self, index: ex.Index, condition: Expr | None) -> str:
        letter = self.position(index)
        if condition is None:
            return f"_{{{letter}=1}}^{braced(self.size(index.size))}"
        leads = isinstance(condition, ex.Compare) and condition.left is index
        return f"_{{{'' if leads else f'{letter} : '}{self.relation(condition)}}}"

    def _entry(self, node: ex.Entry) -> Piece:
        base, below = self._shown(node.base), self._subscript(node.indices)
        name = self._name(base) if isinstance(base, ex.Symbol | ex.Named) and not is_differential(base) else None
        row = len(node.indices) == 2 and isinstance(node.indices[1], ex.All) and len(node.axes) == 1
        if name is None or name.below or name.above or re.search("[_^]", name.stem.replace(r"\_", "")):
            piece = self.piece(base)
            closed = piece.level is Level.ATOM and not piece.negative and piece.text.endswith(")")
            text = f"{piece if closed else fenced(str(piece))}_{below}"
        elif name.stem == r"\delta" and len(node.indices) == 2:
            text = f"({self(base)})_{below}"
        else:
            text = f"{name.latex()}_{below}"
            if row and re.fullmatch("[A-Z]", name.stem) and self.names.is_free(name.stem.lower()):
                short = replace(name, stem=name.stem.lower()).latex(bold=True)
                first = f"{short}_{self._subscript(node.indices[:1])}"
                self.rows.setdefault(short, f"{first} = {raised(Piece(text), _TOP)}")
                return Piece(first)
        if node.axes:
            self.used.add("slice")
        return raised(Piece(text), _TOP) if row else Piece(text)


def _has_product(expr: Expr) -> bool:
    linear = isinstance(expr := explicit(expr), ex.Neg | ex.Mul | ex.Div)
    return isinstance(expr, ex.MatMul) or (linear and any(map(_has_product, expr.children)))


def _coefficient(expr: Expr) -> tuple[Expr, Expr | None]:
    """A product's sign and leading plain scalars, and the rest of it."""
    match expr:
        case ex.Neg(operand):
            coefficient, rest = _coefficient(operand)
            return ex.Neg(coefficient), rest
        case ex.Mul((first, *others)) | ex.MatMul((first, *others)) if others:
            coefficient, rest = _coefficient(first)
            if rest is not None:
                return coefficient, type(expr)((rest, *others))
            more, rest = _coefficient(others[0] if len(others) == 1 else type(expr)(tuple(others)))
            return coefficient if more is fn.UNIT else ex.Mul((coefficient, more)), rest
    plain = all(
        isinstance(n, ex.Number | ex.Dimension | ex.Symbol | ex.Named | ex.Pow) and not n.axes for n in nodes(expr)
    )
    return (expr, None) if plain else (fn.UNIT, expr)


def _filled(template: str, arguments: Sequence[str]) -> str:
    """A template of the function table with its arguments put in, and its brackets as tall as they need."""

    def fill(text: str) -> str:
        return re.sub(r"#(\d)", lambda place: arguments[int(place[1])], text)

    parts = re.fullmatch(r"(.*?)(\(|\\l[vV]ert) ?(#.*?) ?(\)|\\r[vV]ert)(.*)", template)
    return parts[1] + fenced(fill(parts[3]), parts[2], parts[4]) + fill(parts[5]) if parts else fill(template)
