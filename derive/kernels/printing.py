"""Terms as NumPy expressions."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from fractions import Fraction

from derive.core import functions as fn
from derive.core.expr import Symbol
from derive.core.shapes import Size
from derive.core.spelling import Level
from derive.kernels import terms as t
from derive.kernels.code import (
    MATRIX_FUNCTIONS,
    Code,
    arranged,
    call,
    chained,
    filled,
    fraction,
    infix,
    is_short,
    literal,
    spelling,
    subscripts,
)
from derive.kernels.graph import Axes, Axis, Node, Op, Term, own_axes
from derive.kernels.naming import Namer, Variable, callback_name
from derive.kernels.passes.pairs import unmarked


class Printer:
    """Writes a term out as far as the `variables`. The names that it has read are gathered in `reads`."""

    def __init__(
        self,
        variables: Mapping[Node, Variable],
        guarded: Container[Node],
        parameters: Container[Symbol],
        namer: Namer,
        plain: bool,
    ) -> None:
        self._parameters = parameters
        self._variables, self._guarded, self._namer, self._plain = variables, guarded, namer, plain
        self._steps: dict[Axis, str] = {}  # the axes that a loop around this place runs over
        self._counters: list[str] = []
        self.reads: dict[str, None] = {}

    def _read(self, name: str) -> Code:
        self.reads[name] = None
        return Code(name)

    def size(self, size: Size) -> Code:
        names = [self._read(self._namer.of(name)) for name in unmarked(size).names]
        return chained("*", names if names and size.number == 1 else [Code(str(size.number)), *names])

    def dtype(self) -> str:
        return "float" if self._plain else self._read("dtype").text

    def code(self, term: Term, order: Sequence[Axis]) -> Code:
        """The term as an array that broadcasts along these axes."""
        if variable := self._variables.get(term.node):
            return self._stepped(self._read(variable.name), [term.axes[k] for k in variable.layout], order)
        return self.computed(term, order)

    def _stepped(self, code: Code, have: Sequence[Axis], order: Sequence[Axis]) -> Code:
        if any(axis in self._steps for axis in have):
            code = code.then(f"[{', '.join(self._steps.get(axis, ':') for axis in have)}]")
        return arranged(code, [axis for axis in have if axis not in self._steps], order)

    def computed(self, term: Term, order: Sequence[Axis]) -> Code:
        """The same, by the term's own operation even if it has a name."""
        own = tuple(axis for axis in order if axis in term.axes)
        if t.is_entrywise(term.node):
            return arranged(self._entrywise(term, own), own, order)
        if len(own) < len(term.axes):
            whole = term.node.term
            return self._stepped(self.computed(whole, whole.axes), term.axes, order)
        return arranged(*self._operation(term, own), order)

    # Entry by entry

    def _entrywise(self, term: Term, order: Axes) -> Code:
        operands = term.operands
        if term.op is Op.ADD:
            return self._sum(operands, order)
        if term.op is Op.PRODUCT:
            return self._product(operands, order)
        if term.op is Op.DELTA and len(order) == 2 and all(x.op is Op.POSITIONS for x in operands):
            rows, columns = (self.size(axis.size) for axis in order)
            return call("np.eye", *dict.fromkeys([rows, columns]), *self._typed())
        codes = [self.code(operand, order) for operand in operands]
        match term.op:
            case Op.POWER if t.value_of(operands[1]) == Fraction(1, 2) and not t.is_constant(term.node):
                return call("np.sqrt", codes[0])
            case Op.POWER if t.value_of(operands[1]) == -1:
                return infix(Code("1"), "/", codes[0])
            case Op.POWER:
                return Code(f"{codes[0].at(Level.ATOM)} ** {codes[1].at(Level.SIGN)}", Level.POWER)
            case Op.COMPARE | Op.DELTA:
                left, right = (code.at(Level.SUM) for code in codes)
                truth = Code(f"{left} {term.detail or '=='} {right}", Level.COMPARISON)
                return truth if term.op is Op.COMPARE else self._real(truth, term, order)
            case Op.REAL:
                return self._real(codes[0], term, order)
            case Op.CALLBACK:
                function = self._read(self._namer.of(callback_name(*term.detail)))
                codes = [call(self.dtype(), *codes)] if t.is_constant(operands[0].node) else codes
                return call(function.text, *codes) if self._plain else call("_applied", function, *codes)
            case Op.ROWS:
                return codes[0]
            case Op.SHORT_FIRST:
                return call("_short_first", *codes)
        if t.is_constant(term.node):
            value = filled((self._plain and spelling(term.detail, plain=True)) or term.detail.numpy, codes)
            return call("float", value) if codes and not self._plain else value
        if term.detail is fn.where and all(t.is_constant(branch.node) for branch in operands[1:]):
            codes[1] = call(self.dtype(), codes[1])
        return filled(spelling(term.detail, self._plain) or "", codes)

    def _typed(self) -> list[str]:
        return [] if self._plain else [f"dtype={self.dtype()}"]

    def _real(self, code: Code, term: Term, order: Axes) -> Code:
        if order:
            return code.then(f".astype({self.dtype()})")
        return call("float" if t.is_constant(term.node) else self.dtype(), code)

    def _is_inline(self, term: Term, *ops: Op) -> bool:
        return term.op in ops and term.node not in self._variables

    def _sum(self, operands: list[Term], order: Axes) -> Code:
        negative = [self._is_inline(x, Op.PRODUCT, Op.NUMBER) and t.scale_and_rest(x)[0] < 0 for x in operands]
        first = negative.index(False) if False in negative else 0
        total = self.code(operands[first], order)
        for k, operand in enumerate(operands):
            if k != first:
                part = self._negated(operand, order) if negative[k] else self.code(operand, order)
                total = infix(total, "-" if negative[k] else "+", part, Level.SUM)
        return total

    def _negated(self, term: Term, order: Axes) -> Code:
        scale, *rest = t.factors_of(term)
        own = tuple(axis for axis in order if axis in term.axes)
        return arranged(self._product([t.number(-scale.detail), *rest], own), own, order)

    def _product(self, factors: list[Term], order: Axes) -> Code:
        """Scalars meet first, so that an array is gone through once for all of them."""
        scale = t.value_of(factors[0])
        factors, scale = (factors, Fraction(1)) if scale is None else (factors[1:], scale)
        top, bottom = (abs(scale.numerator), scale.denominator) if is_short(scale) else (abs(scale), 1)
        scalars = ([literal(Fraction(top))] if top != 1 else [], [literal(Fraction(bottom))] if bottom != 1 else [])
        arrays: tuple[list[Code], list[Code]] = ([], [])
        if len(order) == 2 and len(factors) == 2 and (diagonal := self._diagonal(factors, order)):
            arrays[0].append(diagonal)
            factors = []
        for factor in factors:
            base, times = t.base_and_exponent(factor)
            below = times == -1 and factor.node not in self._variables
            code = self.code(base, order) if below else self._weight(factor, factors, order)
            (arrays if factor.axes else scalars)[below].append(code)
        if not order or not (scalars[0] or (scale < 0 and scalars[1])):
            code = fraction(scalars[0] + arrays[0], scalars[1] + arrays[1])
        else:
            code = fraction([fraction(*scalars), *arrays[0]], arrays[1])
        if scale < 0:
            return Code(f"-{code.at(Level.PRODUCT)}", min(code.level, Level.SIGN))
        return code

    def _weight(self, factor: Term, factors: list[Term], order: Axes) -> Code:
        """A factor. Truth values need no conversion to multiply an array of floating-point ones."""
        floats = [x for x in factors if x.axes and x.op is not Op.REAL and t.base_and_exponent(x)[1] > 0]
        is_truth = self._is_inline(factor, Op.REAL) and factor.operands[0].op is Op.COMPARE
        return self.code(factor.operands[0] if is_truth and floats and len(factors) == 2 else factor, order)

    def _diagonal(self, factors: list[Term], order: Axes) -> Code | None:
        for vector, identity in factors, factors[::-1]:
            if len(vector.axes) == 1 and identity in (t.delta(*order), t.delta(*order[::-1])):
                return call("np.diag", self.code(vector, vector.axes))
        return None

    # The other operations. Each gives its code and the order of its axes.

    def _operation(self, term: Term, order: Axes) -> tuple[Code, Sequence[Axis]]:
        operands, bound = term.open()
        new = own_axes(term)
        stack = tuple(axis for axis in order if axis not in new)
        match term.op:
            case Op.NUMBER:
                return literal(term.detail), ()
            case Op.SIZE:
                return self.size(term.detail), ()
            case Op.ONES:
                return call("np.ones", self.size(order[0].size), *self._typed()), order
            case Op.POSITIONS:
                return call("np.arange", self.size(order[0].size)), order
            case Op.PRODUCT if len(operands) == 1:
                return self._total(operands[0], bound, order)
            case Op.PRODUCT:
                return self._contraction(operands, bound, order), order
            case Op.LOOP:
                return self._loop(operands[0], bound[0], order), order
            case Op.GRAM:
                matrix = self.code(operands[0], (*bound, *(a for a in order if a in operands[0].axes)))
                if self._plain and operands[0].node in self._variables:
                    weighted = chained(
                        "*", [arranged(matrix, order, order[::-1]), *(self.code(w, bound) for w in operands[2:])]
                    )
                    return infix(weighted, "@", matrix), order
                return call("_gram", matrix, *(self.code(weights, bound) for weights in operands[2:])), order
            case Op.DISTANCES:
                ends = sorted(operands, key=lambda end: order[0] not in end.axes)
                return call("_distances", *(self.code(x, (a, *bound)) for x, a in zip(ends, order, strict=True))), order
            case Op.TAKE:
                return self._take(operands[0], bound[0], operands[1], order)
            case Op.ADD_AT:
                array, amounts, places = operands
                arguments = [self.code(array, (*stack, *bound)), self.code(amounts, stack)]
                if places.op is Op.POSITIONS:
                    return call("_add_diagonal", *arguments), (*stack, *new)
                return call("_add_at", *arguments, self.code(places, stack)), (*stack, *new)
            case Op.SUM_AT:
                values, labels = self.code(operands[0], (*bound, *stack)), self.code(operands[1], bound)
                return call("_sum_at", values, labels, self.size(new[0].size)), (*new, *stack)
            case Op.ALONG:
                layout = [bound[0] if a in new else a for a in order] if new else self._layout(operands[0])
                name = "_peak" if term.detail == "max" else f"_{term.detail}"
                axis = [f"axis={layout.index(bound[0])}"] if len(layout) > 1 else []
                have = order if new else [a for a in layout if a not in bound]
                return call(name, self.code(operands[0], layout), *axis), have
            case Op.FACTORS:
                return self._factors(term, operands[0], bound), ()
            case Op.MATRIX if operands[0].op is Op.FACTORS:
                return self.code(operands[0], ()).then(f".{term.detail}()"), new
            case Op.MATRIX:
                matrix = self._matrix(term, operands[0], (*stack, *bound))
                return Code(filled(MATRIX_FUNCTIONS[term.detail], [matrix]).text), (*stack, *new)
            case Op.SOLVE:
                return self._solve(term, operands, bound, stack)
        sizes = [self.size(axis.size).text for axis in new]
        name = "_merged" if term.op is Op.MERGE else "_split"
        return call(name, self.code(operands[0], (*stack, *bound)), *sizes * (term.op is Op.SPLIT)), (*stack, *new)

    def _layout(self, term: Term) -> Axes:
        """The order of axes in which the term takes no transposing."""
        variable = self._variables.get(term.node)
        return tuple(dict.fromkeys([term.axes[k] for k in variable.layout] if variable else term.axes))

    def _total(self, term: Term, bound: Axes, order: Axes) -> tuple[Code, Sequence[Axis]]:
        layout = self._layout(term)
        if len(term.axes) == 2 and len(layout) == 1:
            matrix = term.node.term
            return call("np.trace", self.code(matrix, self._layout(matrix))), ()
        if len(order) == len(bound) == 1 and not self._plain:
            return call("_row_sums", self.code(term, (*order, *bound))), order
        places = tuple(k for k, axis in enumerate(layout) if axis in bound)
        axis = f"axis={places[0] if len(places) == 1 else places}" if order else ""
        return self.code(term, layout).then(f".sum({axis})"), [axis for axis in layout if axis not in bound]

    def _contraction(self, operands: list[Term], bound: Axes, order: Axes) -> Code:
        left, right = sorted(operands, key=lambda x: bool(order) and order[0] not in x.axes)
        shared = [axis for axis in self._layout(left) if axis in right.axes]
        flat = all(len(set(x.axes)) <= 2 for x in operands)
        if flat and shared == list(bound) and len(bound) == 1:
            rows, columns = ([axis for axis in order if axis in x.axes] for x in (left, right))
            if self._plain or (rows and columns and self._may_be_sparse(right)):
                return infix(self.code(left, (*rows, *bound)), "@", self.code(right, (*bound, *columns)))
            # Unlike `@`, `dot` lets other threads run even when its result is small, and costs half as much to call.
            if columns and not rows:
                left, right, rows, columns = right, left, columns, rows
            return self.code(left, (*rows, *bound)).then(f".dot({self.code(right, (*bound, *columns)).text})")
        if not order and set(left.axes) == set(right.axes):
            if left == right and left.node not in self._variables:
                if self._plain:
                    return Code(f"np.sum({self.code(left, shared).at(Level.ATOM)} ** 2)")
                return call("_sum_of_squares", self.code(left, shared))
            return call("np.vdot" if self._plain else "_inner", self.code(left, shared), self.code(right, shared))
        layouts = [self._layout(x) for x in (left, right)]
        codes = [self.code(x, layout) for x, layout in zip((left, right), layouts, strict=True)]
        return call("np.einsum", subscripts(layouts, order), *codes, *([] if flat else ["optimize=True"]))

    def _may_be_sparse(self, term: Term) -> bool:
        base = t.base_and_exponent(term)[0]
        return base.op is Op.INPUT and base.detail not in self._parameters

    def _loop(self, body: Term, axis: Axis, order: Axes) -> Code:
        if len(self._counters) == len(self._steps):
            self._counters.append(self._namer.new("k"))
        counter = self._steps[axis] = self._counters[len(self._steps)]
        code = self.code(body, order)
        del self._steps[axis]
        return Code(f"sum({code.text} for {counter} in range({self.size(axis.size).text}))")

    def _take(self, array: Term, axis: Axis, places: Term, order: Axes) -> tuple[Code, Sequence[Axis]]:
        index = self.code(places, places.axes)
        if set(places.axes) & set(array.axes):
            rest = [other for other in order if other not in places.axes]
            return call("_pick", self.code(array, (*places.axes, axis, *rest)), index), (*places.axes, *rest)
        layout = self._layout(array)
        at = layout.index(axis)
        code = self.code(array, layout).then(f"[{':, ' * at}{index.text}]")
        return code, (*layout[:at], *places.axes, *layout[at + 1 :])

    def _matrix(self, user: Term, matrix: Term, order: Axes) -> Code:
        """The operand of one of NumPy's functions, which raise an error even in a branch that is not taken."""
        is_inverted = user.op is Op.SOLVE or user.detail == "inv"
        code = self.code(matrix, order)
        return call("_nan_if_singular", code) if is_inverted and user.node in self._guarded else code

    def _factors(self, term: Term, matrix: Term, bound: Axes) -> Code:
        variable = self._variables.get(matrix.node)
        name = "None" if term.node in self._guarded else f'"{variable.name if variable else "a matrix"}"'
        return call("_Factors", self.code(matrix, bound), name, *([f'"{term.detail}"'] if term.detail else []))

    def _solve(self, term: Term, operands: list[Term], bound: Axes, stack: Axes) -> tuple[Code, Sequence[Axis]]:
        (matrix, right), (new,) = operands, own_axes(term)
        if len(matrix.axes) > 2 or len(stack) > 1:
            if matrix.op is Op.FACTORS:
                (matrix,), axes = matrix.open()
                bound = (bound[0], axes[not term.detail])
                matrix = matrix.renamed({axes[term.detail]: bound[0]})
            column = self.code(right, (*stack, bound[0])).then("[..., None]")
            return call("np.linalg.solve", self._matrix(term, matrix, (*stack, *bound)), column).then("[..., 0]"), (
                *stack,
                new,
            )
        side = self.code(right, (bound[0], *stack))
        if matrix.op is Op.FACTORS:
            solver = self.code(matrix, ()).then(".solve").text
            return call(solver, side, *["transposed=True"] * term.detail), (new, *stack)
        return call("np.linalg.solve", self._matrix(term, matrix, bound), side), (new, *stack)
