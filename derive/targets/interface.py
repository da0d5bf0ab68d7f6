"""The public side of a module: its functions and its `Objective`, which check their arguments and call the routines."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from derive.core.expr import Symbol
from derive.core.spelling import spell
from derive.program.dataflow import Kind, Node
from derive.program.input_sizes import revealed, sizes_in
from derive.program.recurrence import with_steps
from derive.program.row_pairs import unmarked
from derive.targets import describe
from derive.targets.assumptions import constraint_kind
from derive.targets.checking import data_options, factorised_option, sizes_option, table_entry, words
from derive.targets.naming import Namer, callback_name
from derive.targets.plan import Bound, Export, Plan
from derive.targets.python_text import Function, assignment, listed, wrapped
from derive.targets.routines import Routine

Parameters = tuple[tuple[str, str], ...]
_MOST_DESCRIBED = 7  # functions of one routine that each repeat its shapes and conditions
_CALLABLE = "Callable[[Any], Any]"


@dataclass(frozen=True)
class Objective:
    """What the template needs to write the class. Each list is already joined by commas."""

    loss: str
    verb: str
    self_: str
    rate: str
    max_steps: str
    shapes: tuple[str, ...]
    data: str
    parameters: str
    directions: str
    arguments: str
    direction_arguments: str
    gradients: str
    descent: str
    sign: int
    setup: tuple[str, ...]
    is_constrained: bool


class Interface:
    """What the templates lay out: `formulas`, `functions`, `objective`, `symbols` and `bindings`."""

    def __init__(self, plan: Plan, namer: Namer) -> None:
        backend, plain = plan.backend, plan.backend.plain
        self._plan, self._namer, self._plain = plan, namer, plain
        problem = plan.answers.problem
        self._sizes = list(dict.fromkeys(namer.of(name) for name in _size_names(plan)))
        orders = sorted({node.detail for node in with_steps(plan.program.nodes) if node.kind is Kind.CALLBACK})
        self._callbacks = [namer.of(callback_name(*f)) for name in problem.functions for f in orders if f[0] == name]
        types = dict.fromkeys(self._sizes, "int") | dict.fromkeys(self._callbacks, _CALLABLE)
        self._writer = backend.writer(plan.program, plan.routines, namer, backend, self._names(problem.symbols), types)
        self._functions = {routine: self._writer.function(routine) for routine in plan.routines}
        self._checked: dict[tuple[Routine, tuple[Symbol, ...]], str] = {}
        self.bindings: list[str] = []
        self.functions = [self._plain_function(e) if plain else self._public_function(e) for e in plan.exports]
        self.objective = plan.bound and self._objective(plan.bound)

    @property
    def formulas(self) -> list[Function]:
        called = {export.routine for export in self._plan.exports if export.pick and not export.is_from_descent}
        own = [function for routine, function in self._functions.items() if not self._plain or routine in called]
        return [*self._writer.shared, *own]

    def _names(self, symbols: Iterable[Symbol]) -> list[str]:
        return [self._namer.of(symbol.name) for symbol in symbols]

    def _typed(self, symbols: Iterable[Symbol]) -> Parameters:
        array, scalar = ("Array", "Scalar") if self._plain else ("ArrayLike", "Scalar")
        return tuple((self._namer.of(symbol.name), array if symbol.axes else scalar) for symbol in symbols)

    def _size_statements(self, symbols: Sequence[Symbol], wanted: Iterable[str]) -> list[str]:
        """Assignments that read the wanted sizes off these symbols, and the sizes that it takes to find those."""
        needed, lines = set(wanted), []
        for name, (symbol, axis, coefficient, rest) in reversed(revealed(symbols).items()):
            if self._namer.of(name) not in needed:
                continue
            needed.update(map(self._namer.of, (*coefficient.names, *rest.names)))
            array = self._namer.of(symbol.name)
            value = f"{array}.shape[{axis}]" if axis else f"len({array})"
            if rest.monomials:
                value = f"({value} - ({rest.written(self._namer.of)}))"
            if coefficient.fixed != 1:
                value += f" // ({coefficient.written(self._namer.of)})"
            lines.append(f"{self._namer.of(name)} = {ast.unparse(ast.parse(value))}")  # with no needless brackets
        return lines[::-1]

    def _extras(self, routines: Iterable[Routine], symbols: Sequence[Symbol]) -> Parameters:
        """The callables, then the sizes that the symbols don't reveal."""
        read = {name for routine in routines for name, _ in self._functions[routine].parameters}
        known = set(map(self._namer.of, revealed(symbols)))
        callbacks = [(name, _CALLABLE) for name in self._callbacks if name in read]
        return (*callbacks, *((name, "int") for name in self._sizes if name in read and name not in known))

    def _outline(self, export: Export) -> Function:
        """A public function without its body."""
        routine = self._functions[export.routine]
        parameters = (*self._typed(export.symbols), *self._extras([export.routine], export.symbols))
        if export.named is None:
            names = ", ".join(parameter.name for parameter in self._plan.parameters)
            summary = wrapped(f"The value of {export.results[0]}, and its gradient in {names}.")
            name, returns = "value_and_grad", routine.returns
        else:
            summary = [*describe.formula(export.named), "", f"Returns {describe.returned(export.named)}."]
            name, returns = self._namer.of(export.named.name), "Array" if export.named.axes else "Scalar"
        if not export.pick or len(export.results) <= _MOST_DESCRIBED:  # otherwise the module's docstring has them, once
            summary += ["", *describe.shapes(export.symbols), *describe.remarks(self._plan.answers, export.results)]
        return Function(name, parameters, returns, (), tuple(summary))

    def _plain_function(self, export: Export) -> Function:
        outline, routine = self._outline(export), self._functions[export.routine]
        if export.is_from_descent:
            arguments = [name for name, _ in outline.parameters]
            return replace(outline, body=tuple(listed("return value_and_grad(", arguments, f"){export.pick}")))
        read = [name for name, _ in routine.parameters]
        sizes = self._size_statements(export.symbols, read)
        body = listed(f"return {routine.name}(", read, f"){export.pick}") if export.pick else routine.body
        return replace(outline, body=(*sizes, *body))

    def _public_function(self, export: Export) -> Function:
        outline, key = self._outline(export), (export.routine, export.symbols)
        names = [name for name, _ in outline.parameters]
        if key not in self._checked:
            self._checked[key] = self._namer.new(export.routine.name.replace("_compute", "_checked", 1))
            data = [symbol for symbol in export.symbols if symbol not in self._plan.parameters]
            check = [
                words(names),
                *data_options([export.routine], data, self._namer),
                *sizes_option([export.routine], filter(self._sizes.__contains__, names), self._namer),
                *factorised_option(export.routine, self._namer),
            ]
            self.bindings += assignment([self._checked[key]], "_Checked", [export.routine.name, *check])
        return replace(outline, body=tuple(listed(f"return {self._checked[key]}(", names, f"){export.pick}")))

    def _objective(self, bound: Bound) -> Objective:
        optimisation, new = self._plan.answers.optimisation, self._namer.new
        assert optimisation
        parameters, self_, known = optimisation.objective.parameters, new("self"), new("data")
        symbols = (*bound.data, *parameters)
        needed = (*self._typed(bound.data), *self._extras(bound.needed, symbols))
        others = (*self._extras([bound.hvp], symbols), *self._typed(bound.only_assumed))
        others += self._extras(bound.assumptions.values(), (*symbols, *bound.only_assumed))
        optional = [
            (name, f"{kind} | None = None") for name, kind in dict.fromkeys(others) if (name, kind) not in needed
        ]
        data = (*needed, *optional)
        own, moving = self._names(parameters), self._names(optimisation.directions)
        setup = self._binding(bound, [name for name, _ in data], known)
        for assumption in self._plan.assumptions:
            target, count = f"{known}.assumptions[{spell(assumption)!r}]", bound.assumptions.get(assumption)
            setup += assignment([target], "_Bound", [count.name, words(own), known]) if count else [f"{target} = None"]
        for method, routine in ("value", bound.value), ("value_and_grad", bound.value_and_grad), ("hvp", bound.hvp):
            taken = words(own + moving if method == "hvp" else own)
            options = factorised_option(routine, self._namer)
            setup += assignment([f"{self_}._{method}"], "_Bound", [routine.name, taken, known, *options])
        if bound.constraints:
            setup.append(f"{self_}._constraints = []")
        for constraint, (residual, slope) in bound.constraints.items():
            rule = [repr(spell(constraint.written)), repr(constraint_kind(constraint.written, parameters))]
            rule += [
                f"_Bound({residual.name}, {words(own)}, {known})",
                f"_Bound({slope.name}, {words(own + moving)}, {known})",
            ]
            setup += listed(f"{self_}._constraints.append(_Constraint(", rule, "))")
        return Objective(
            loss=optimisation.objective.loss.name,
            verb=optimisation.objective.sense.replace("ize", "ise"),
            self_=self_,
            rate=new("rate"),
            max_steps=new("max_steps"),
            shapes=tuple(describe.shapes(bound.data)),
            data=_joined(((self_, ""), *data)),
            parameters=_joined(((self_, ""), *self._typed(parameters))),
            directions=_joined(self._typed(optimisation.directions)),
            arguments=", ".join(own),
            direction_arguments=", ".join(moving),
            gradients=self._functions[bound.hvp].returns,
            descent=self._functions[bound.value_and_grad].returns,
            sign=1 if optimisation.objective.sense == "minimize" else -1,
            setup=tuple(setup),
            is_constrained=bool(bound.constraints),
        )

    def _binding(self, bound: Bound, names: Sequence[str], known: str) -> list[str]:
        """The statements that check an Objective's data, and do the work on it alone."""

        def named(nodes: Iterable[Node]) -> str:
            return words(self._writer.variables[node].name for node in nodes)

        options = data_options(bound.routines, (*bound.data, *bound.only_assumed), self._namer)
        options += sizes_option(bound.routines, filter(self._sizes.__contains__, names), self._namer)
        if bound.only_assumed:
            options.append(f"optional={words(self._names(bound.only_assumed))}")
        check = self._namer.new("check")
        lines = assignment([check], "_Checked", ["_nothing", words(names), *options])
        lines += listed(f"{known} = _Data({check}.known(", names, "))")
        compressible = bound.compressible(self._plan.program)
        if copied := [node for node in bound.prepared_from if node not in compressible]:
            lines.append(f"{known}.copy({named(copied)})")
        if bound.prepare:
            lines += listed(f"{known}.prepare(", [bound.prepare.name, named(bound.prepare.nodes)], ")")
        if compressible:
            lines += listed("_compress(", [known, named(compressible)], ")")
        return lines

    @property
    def symbols(self) -> list[str]:
        """The entries of the table from which arguments are checked."""
        optimisation = self._plan.answers.optimisation
        used = {symbol for export in self._plan.exports for symbol in export.symbols}
        used.update((*self._plan.bound.data, *self._plan.bound.only_assumed) if self._plan.bound else ())
        symbols = [
            *(s for s in self._plan.answers.problem.symbols if s in used),
            *(optimisation.directions if optimisation else ()),
        ]
        return [table_entry(symbol, self._namer) for symbol in symbols]


def _size_names(plan: Plan) -> list[str]:
    sizes = [size for symbol in plan.answers.problem.symbols for size in (*symbol.shape, symbol.classes) if size]
    for node in with_steps(plan.program.nodes):
        sizes += sizes_in(node)
    return [name for size in sizes for name in unmarked(size).names]


def _joined(parameters: Parameters) -> str:
    return ", ".join(f"{name}: {annotation}" if annotation else name for name, annotation in parameters)
