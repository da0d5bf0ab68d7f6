"""The public side of a module: its functions and its `Objective`, which check their arguments and call the routines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from derive.core.expr import Symbol
from derive.core.shapes import Size, is_matrix
from derive.kernels import describe, properties
from derive.kernels.graph import Node, Op, walk
from derive.kernels.layout import Function, assignment, listed, wrapped
from derive.kernels.naming import Namer, callback_name
from derive.kernels.passes.pairs import unmarked
from derive.kernels.plan import Bound, Export, Plan
from derive.kernels.routines import Routine, Writer
from derive.kernels.rows import is_quadratic

Parameters = tuple[tuple[str, str], ...]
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


class Interface:
    def __init__(self, plan: Plan, namer: Namer, plain: bool) -> None:
        self._plan, self._namer, self._plain = plan, namer, plain
        problem = plan.answers.problem
        self._sizes = list(dict.fromkeys(namer.of(name) for name in _size_names(plan)))
        orders = sorted({node.detail for node in plan.program.nodes if node.op is Op.CALLBACK})
        self._callbacks = [namer.of(callback_name(*f)) for name in problem.functions for f in orders if f[0] == name]
        types = dict.fromkeys(self._sizes, "int") | dict.fromkeys(self._callbacks, _CALLABLE)
        self._writer = Writer(plan.program, plan.routines, namer, plain, self._names(problem.symbols), types)
        self._functions = {routine: self._writer.function(routine) for routine in plan.routines}
        self._checked: dict[tuple[Routine, tuple[Symbol, ...]], str] = {}
        self._documented: set[Routine] = set()
        self.bindings: list[str] = []
        self.functions = [self._plain_function(e) if plain else self._public_function(e) for e in plan.exports]
        self.objective = plan.bound and self._objective(plan.bound)

    @property
    def formulas(self) -> list[Function]:
        called = {
            export.routine for export in self._plan.exports if export.pick and export.results[0] is not self._loss
        }
        own = [function for routine, function in self._functions.items() if not self._plain or routine in called]
        return [*self._writer.shared, *own]

    @property
    def _loss(self) -> object:
        optimisation = self._plan.answers.optimisation
        return optimisation and optimisation.objective.loss

    def _names(self, symbols: Iterable[Symbol]) -> list[str]:
        return [self._namer.of(symbol.name) for symbol in symbols]

    def _typed(self, symbols: Iterable[Symbol]) -> Parameters:
        array, scalar = ("Array", "Scalar") if self._plain else ("ArrayLike", "Scalar")
        return tuple((self._namer.of(symbol.name), array if symbol.axes else scalar) for symbol in symbols)

    def _revealed(self, symbols: Sequence[Symbol]) -> dict[str, str]:
        """For each size that these symbols reveal, how to read it."""
        found: dict[str, str] = {}
        for symbol, name in zip(symbols, self._names(symbols), strict=True):
            for k, size in enumerate(symbol.axes):
                if size.number == 1 and len(size.names) == 1:
                    found.setdefault(self._namer.of(size.names[0]), f"{name}.shape[{k}]" if k else f"len({name})")
        return found

    def _extras(self, routines: Iterable[Routine], symbols: Sequence[Symbol]) -> Parameters:
        """The callables, then the sizes that the symbols don't reveal."""
        read = {name for routine in routines for name, _ in self._functions[routine].parameters}
        revealed = self._revealed(symbols)
        callbacks = [(name, _CALLABLE) for name in self._callbacks if name in read]
        return (*callbacks, *((name, "int") for name in self._sizes if name in read and name not in revealed))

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
        if not export.pick or len(export.results) < 8:  # otherwise the module's docstring has them, once
            summary += ["", *describe.shapes(export.symbols), *describe.remarks(self._plan.answers, export.results)]
        return Function(name, parameters, returns, (), tuple(summary))

    def _plain_function(self, export: Export) -> Function:
        outline, routine = self._outline(export), self._functions[export.routine]
        if export.pick and export.results[0] is self._loss:
            arguments = [name for name, _ in outline.parameters]
            return replace(outline, body=tuple(listed("return value_and_grad(", arguments, f"){export.pick}")))
        read, revealed = [name for name, _ in routine.parameters], self._revealed(export.symbols)
        sizes = [f"{name} = {revealed[name]}" for name in self._sizes if name in read and name in revealed]
        body = listed(f"return {routine.name}(", read, f"){export.pick}") if export.pick else routine.body
        return replace(outline, body=(*sizes, *body))

    def _public_function(self, export: Export) -> Function:
        outline, key = self._outline(export), (export.routine, export.symbols)
        names = [name for name, _ in outline.parameters]
        if key not in self._checked:
            self._checked[key] = self._namer.new(export.routine.name.replace("_compute", "_checked", 1))
            check = self._check(names, [export.routine], export.symbols)
            self.bindings += assignment([self._checked[key]], "_Checked", [export.routine.name, *check])
        return replace(outline, body=tuple(listed(f"return {self._checked[key]}(", names, f"){export.pick}")))

    def _check(self, names: Sequence[str], routines: Sequence[Routine], symbols: Sequence[Symbol]) -> list[str]:
        """The arguments of `_Checked`: the names to check, and which of them may be sparse, lazy or left to a solve."""
        results = [node for routine in routines for node in routine.nodes]
        nodes = list(walk(results))
        inputs = {node.detail: node for node in nodes if node.op is Op.INPUT}
        data = [inputs[s] for s in symbols if s in inputs and s not in self._plan.parameters]
        matrices = [node for node in data if len(node.shape) == 2 and not node.detail.properties - {"symmetric"}]
        size = _row_size(routines)
        rows = [node for node in data if size in node.shape]
        kept = properties.sparse_inputs(nodes, results, matrices)
        factorised = [node.children[0] for node in walk(routines[0].nodes) if node.op is Op.FACTORS]
        options = {
            "sparse": [node for node in matrices if node in kept or node in rows[:1]],
            "lazy": rows,
            "factorised": [node for node in factorised if node.op is Op.INPUT and "spd" in node.detail.properties],
        }
        words = {option: self._names(node.detail for node in chosen) for option, chosen in options.items()}
        known = ["_IN_BLOCKS"] if any(routine.split for routine in routines) else []
        return [_words(names), *known, *(f"{option}={_words(chosen)}" for option, chosen in words.items() if chosen)]

    def _objective(self, bound: Bound) -> Objective:
        optimisation, new = self._plan.answers.optimisation, self._namer.new
        assert optimisation
        parameters, self_, known = optimisation.objective.parameters, new("self"), new("known")
        needed = self._extras(bound.routines[:-1], (*bound.data, *parameters))
        only_for_hvp = [extra for extra in self._extras([bound.hvp], (*bound.data, *parameters)) if extra not in needed]
        data = (*self._typed(bound.data), *needed, *((name, f"{kind} | None = None") for name, kind in only_for_hvp))
        names, own = [name for name, _ in data], self._names(parameters)
        check = self._check(names, bound.routines, bound.data)
        setup = assignment([known], "_Checked", ["dict", *(c for c in check if not c.startswith("factorised"))])
        setup[-1] += f".known({', '.join(names)})"
        if bound.prepare:
            hoisted = _words(self._writer.variables[node].name for node in bound.prepare.nodes)
            setup += listed("_prepare(", [known, bound.prepare.name, hoisted], ")")
        if sources := _compressible(bound):
            setup += listed("_compress(", [known, _words(self._writer.variables[n].name for n in sources)], ")")
        solved = [c for c in self._check(own, [bound.value], parameters) if c.startswith("factorised")]
        moving = self._names(optimisation.directions)
        for method, routine in ("value", bound.value), ("value_and_grad", bound.value_and_grad), ("hvp", bound.hvp):
            taken = _words(own + moving if method == "hvp" else own)
            setup += assignment([f"{self_}._{method}"], "_Checked", [routine.name, taken, known, *solved])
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
        )

    @property
    def symbols(self) -> list[str]:
        """The entries of the table from which arguments are checked."""
        optimisation = self._plan.answers.optimisation
        used = {symbol for export in self._plan.exports for symbol in export.symbols}
        symbols = [
            *(s for s in self._plan.answers.problem.symbols if s in used),
            *(optimisation.directions if optimisation else ()),
        ]
        return [f'"{name}": _Symbol({self._symbol(s)}),' for s, name in zip(symbols, self._names(symbols), strict=True)]

    def _symbol(self, symbol: Symbol) -> str:
        fields = [_words(map(self._size, symbol.axes))]
        if checks := _checks(symbol):
            fields += [_words(sorted(symbol.properties)), f"[{', '.join(checks)}]"]
        return ", ".join([*fields, *([f'"{self._size(symbol.classes)}"'] if symbol.classes else [])])

    def _size(self, size: Size) -> str:
        return str(Size(size.number, tuple(map(self._namer.of, size.names))))


def _checks(symbol: Symbol) -> list[str]:
    """The support functions that check what is declared."""
    words = sorted(symbol.properties - {"spd", "positive"})
    if not is_matrix(symbol.shape):
        words = [word for word in words if word in ("simplex", "orthogonal") and symbol.axes]
        words += ["positive"] * bool(symbol.properties & {"positive", "spd"}) + ["labels"] * bool(symbol.classes)
    else:
        has_zeros = bool({"lower", "upper", "diagonal"} & symbol.properties)
        words += ["positive_where_free" if has_zeros else "positive"] * ("positive" in symbol.properties)
        words += ["symmetric", "definite"] * ("spd" in symbol.properties)
    return [f"_{word}" for word in words]


def _size_names(plan: Plan) -> list[str]:
    sizes = [size for symbol in plan.answers.problem.symbols for size in (*symbol.shape, symbol.classes) if size]
    for node in plan.program.nodes:
        sizes += (*node.shape, *node.bound, *([node.detail] if node.op is Op.SIZE else ()))
    return [name for size in sizes for name in unmarked(size).names]


def _row_size(routines: Sequence[Routine]) -> Size | None:
    """The size along which each of the routines goes in blocks, if it has that size at all."""
    size = next((routine.split.size for routine in routines if routine.split), None)
    for routine in routines:
        is_whole = not routine.split or routine.split.size != size
        if is_whole and any(size in node.shape for node in walk(routine.nodes, routine.given)):
            return None
    return size


def _compressible(bound: Bound) -> list[Node]:
    """The arrays whose rows a few others can stand for, if the Objective needs only two moments of them."""
    routines = [bound.value_and_grad, bound.value, bound.hvp]
    size = _row_size(routines)
    sweeps = [sweep for routine in routines if routine.split for sweep in routine.split.sweeps]
    sources = list({node: None for sweep in sweeps for node in sweep.sources})
    is_data = all(node.op is not Op.INPUT or node.detail in bound.data for node in sources)
    return sources if is_data and all(map(is_quadratic, sweeps)) and all(n.shape[0] == size for n in sources) else []


def _words(words: Iterable[str]) -> str:
    return f'"{" ".join(words)}"'


def _joined(parameters: Parameters) -> str:
    return ", ".join(f"{name}: {annotation}" if annotation else name for name, annotation in parameters)
