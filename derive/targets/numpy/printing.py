"""Terms as NumPy expressions: sums, products, indexing and linear algebra."""

from __future__ import annotations

from collections.abc import Sequence

from derive.core.spelling import Level
from derive.program.dataflow import Axes, Axis, Kind, Term, own_axes
from derive.targets.numpy.code import (
    MATRIX_FUNCTIONS,
    Code,
    arranged,
    call,
    chained,
    filled,
    infix,
    literal,
    subscripts,
)
from derive.targets.numpy.entrywise_printer import EntrywisePrinter


class Printer(EntrywisePrinter):
    def _operation(self, term: Term, order: Axes) -> tuple[Code, Sequence[Axis]]:
        operands, bound = term.open()
        new = own_axes(term)
        stack = tuple(axis for axis in order if axis not in new)
        match term.kind:
            case Kind.NUMBER:
                return literal(term.detail), ()
            case Kind.SIZE:
                return self.size(term.detail), ()
            case Kind.ONES:
                return call("np.ones", self.size(order[0].size), *self._typed()), order
            case Kind.POSITIONS:
                return call("np.arange", self.size(order[0].size)), order
            case Kind.PRODUCT if len(operands) == 1:
                return self._total(operands[0], bound, order)
            case Kind.PRODUCT:
                return self._contraction(operands, bound, order), order
            case Kind.LOOP:
                return self._loop(operands[0], bound[0], order), order
            case Kind.GRAM:
                matrix = self.code(operands[0], (*bound, *(a for a in order if a in operands[0].axes)))
                if self._plain and operands[0].node in self._variables:
                    weighted = chained(
                        "*", [arranged(matrix, order, order[::-1]), *(self.code(w, bound) for w in operands[2:])]
                    )
                    return infix(weighted, "@", matrix), order
                return call("_gram", matrix, *(self.code(weights, bound) for weights in operands[2:])), order
            case Kind.DISTANCES:
                ends = sorted(operands, key=lambda end: order[0] not in end.axes)
                return call("_distances", *(self.code(x, (a, *bound)) for x, a in zip(ends, order, strict=True))), order
            case Kind.DIFFERENCES:
                return self._differences(operands, bound[0], order)
            case Kind.TAKE:
                return self._take(operands[0], bound[0], operands[1], order)
            case Kind.ADD_AT:
                array, amounts, places = operands
                arguments = [self.code(array, (*stack, *bound)), self.code(amounts, stack)]
                if places.kind is Kind.POSITIONS:
                    return call("_add_diagonal", *arguments), (*stack, *new)
                return call("_add_at", *arguments, self.code(places, stack)), (*stack, *new)
            case Kind.SUM_AT:
                values, labels = self.code(operands[0], (*bound, *stack)), self.code(operands[1], bound)
                return call("_sum_at", values, labels, self.size(new[0].size)), (*new, *stack)
            case Kind.ALONG:
                layout = [bound[0] if a in new else a for a in order] if new else self._layout(operands[0])
                name = "_peak" if term.detail == "max" else f"_{term.detail}"
                axis = [f"axis={layout.index(bound[0])}"] if len(layout) > 1 else []
                have = order if new else [a for a in layout if a not in bound]
                return call(name, self.code(operands[0], layout), *axis), have
            case Kind.FACTORS:
                return self._factors(term, operands[0], bound), ()
            case Kind.MATRIX if operands[0].kind is Kind.FACTORS:
                return self.code(operands[0], ()).then(f".{term.detail}()"), new
            case Kind.MATRIX:
                matrix = self._matrix(term, operands[0], (*stack, *bound))
                return Code(filled(MATRIX_FUNCTIONS[term.detail], [matrix]).text), (*stack, *new)
            case Kind.SOLVE:
                return self._solve(term, operands, bound, stack)
        sizes = [self.size(axis.size).text for axis in new]
        name = "_merged" if term.kind is Kind.MERGE else "_split"
        return call(name, self.code(operands[0], (*stack, *bound)), *sizes * (term.kind is Kind.SPLIT)), (*stack, *new)

    def _layout(self, term: Term) -> Axes:
        """The order of axes in which the term takes no transposing."""
        variable = self._variables.get(term.node)
        return tuple(dict.fromkeys([term.axes[k] for k in variable.layout] if variable else term.axes))

    def _total(self, term: Term, bound: Axes, order: Axes) -> tuple[Code, Sequence[Axis]]:
        layout = self._layout(term)
        if len(term.axes) == 2 and len(layout) == 1:
            matrix = term.node.term
            return call("np.trace", self.code(matrix, self._layout(matrix))), ()
        if len(order) <= len(bound) == 1 and not self._plain:
            return call("_sums", self.code(term, (*order, *bound))), order
        places = tuple(k for k, axis in enumerate(layout) if axis in bound)
        axis = f"axis={places[0] if len(places) == 1 else places}" if order else ""
        return self.code(term, layout).then(f".sum({axis})"), [axis for axis in layout if axis not in bound]

    def _contraction(self, operands: list[Term], bound: Axes, order: Axes) -> Code:
        left, right = sorted(operands, key=lambda x: bool(order) and order[0] not in x.axes)
        shared = [axis for axis in self._layout(left) if axis in right.axes]
        flat = all(len(set(x.axes)) <= 2 for x in operands)
        if flat and shared == list(bound) and len(bound) == 1:
            rows, columns = ([axis for axis in order if axis in x.axes] for x in (left, right))
            if self._plain or (rows and columns):
                sides = self.code(left, (*rows, *bound)), self.code(right, (*bound, *columns))
                return infix(sides[0], "@", sides[1]) if self._plain else call("_matmul", *sides)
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

    def _differences(self, operands: list[Term], summed: Axis, order: Axes) -> tuple[Code, Sequence[Axis]]:
        weights, own, others = operands
        row, feature = sorted(order, key=lambda axis: axis not in weights.axes)
        ends = self.code(own, (row, feature)), self.code(others, (summed, feature))
        return call("_differences", self.code(weights, (row, summed)), *ends), (row, feature)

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
        is_inverted = user.kind is Kind.SOLVE or user.detail == "inv"
        code = self.code(matrix, order)
        return call("_nan_if_singular", code) if is_inverted and user.node in self._guarded else code

    def _factors(self, term: Term, matrix: Term, bound: Axes) -> Code:
        variable = self._variables.get(matrix.node)
        name = "None" if term.node in self._guarded else f'"{variable.name if variable else "a matrix"}"'
        return call("_Factors", self.code(matrix, bound), name, *([f'"{term.detail}"'] if term.detail else []))

    def _solve(self, term: Term, operands: list[Term], bound: Axes, stack: Axes) -> tuple[Code, Sequence[Axis]]:
        (matrix, right), (new,) = operands, own_axes(term)
        if len(matrix.axes) > 2 or len(stack) > 1:
            if matrix.kind is Kind.FACTORS:
                (matrix,), axes = matrix.open()
                bound = (bound[0], axes[not term.detail])
                matrix = matrix.renamed({axes[term.detail]: bound[0]})
            column = self.code(right, (*stack, bound[0])).then("[..., None]")
            return call("np.linalg.solve", self._matrix(term, matrix, (*stack, *bound)), column).then("[..., 0]"), (
                *stack,
                new,
            )
        side = self.code(right, (bound[0], *stack))
        if matrix.kind is Kind.FACTORS:
            solver = self.code(matrix, ()).then(".solve").text
            return call(solver, side, *["transposed=True"] * term.detail), (new, *stack)
        return call("np.linalg.solve", self._matrix(term, matrix, bound), side), (new, *stack)
