"""Each routine twice: as compiled loops for dense arrays, and in NumPy's spelling for whatever those do not suit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from derive.core.sizes import Size
from derive.program import guards, properties
from derive.program import term_algebra as t
from derive.program.dataflow import Kind, Node, walk
from derive.program.program import Program
from derive.program.recurrence import with_steps
from derive.targets.backend import Backend
from derive.targets.code import Code
from derive.targets.naming import Namer, Variable
from derive.targets.numba import regions
from derive.targets.numba.kernel import Kernel
from derive.targets.numba.regions import Region
from derive.targets.python_text import Function, bracketed, indented, listed
from derive.targets.routines import Routine, Writer

_MOST_NODES = 600  # in a routine, where a sum counts as ten: more would take over five seconds to compile
_WIDE = 256  # a product with no side below this is left to BLAS


class FusingWriter(Writer):
    def __init__(
        self,
        program: Program,
        routines: Sequence[Routine],
        namer: Namer,
        backend: Backend,
        first: Sequence[str],
        types: Mapping[str, str],
    ) -> None:
        super().__init__(program, routines, namer, backend, first, types)
        self._program, self._backend = program, backend
        self._names = {node: variable.name for node, variable in self.variables.items() if not variable.parts}
        self._kernels: dict[tuple[tuple[str, ...], tuple[str, ...]], str] = {}

    def function(self, routine: Routine) -> Function:
        spelled = super().function(routine)
        steps = regions.steps(routine.nodes, routine.given)
        nodes = list(walk(routine.nodes, routine.given))
        length = sum(10 if node.bound else 1 for node in with_steps(nodes))
        if length > _MOST_NODES or not any(isinstance(step, Region) for step in steps):
            return spelled
        sources = [node for node in nodes if node.kind is Kind.INPUT or node in routine.given]
        body = _FusedBody(self, routine, sources, steps)
        tests = [f"type({self.variables[node].name}) is np.ndarray" for node in sources if node.shape]
        if "over_rows" in dict(spelled.parameters):  # an Objective has its own, if its rows stand for more
            tests.append("over_rows is _over_rows")
        tests += body.limits
        lines = [f"if {' and '.join(tests)}:", *indented(body.lines), *spelled.body] if tests else body.lines
        parameters = dict(spelled.parameters) | {name: self._types.get(name, "Any") for name in body.reads}
        return replace(spelled, parameters=tuple(parameters.items()), body=tuple(lines))

    def name_for(self, node: Node) -> str:
        if node not in self._names:
            self._names[node] = self._namer.temporary()
        return self._names[node]

    def compiled(self, routine: Routine, parameters: Sequence[str], body: Sequence[str]) -> str:
        """The name of a compiled function with this body."""
        key = tuple(parameters), tuple(body)
        if key not in self._kernels:
            name = self._kernels[key] = self._namer.new(f"_loops_{routine.name.removeprefix('_compute').lstrip('_')}")
            self.shared.append(Function(name, tuple((own, "") for own in parameters), "None", tuple(body)))
        return self._kernels[key]


class _FusedBody:
    """The `lines` of a routine with compiled regions, the names that they read, and the `limits` on their sizes."""

    def __init__(
        self, writer: FusingWriter, routine: Routine, sources: Sequence[Node], steps: Sequence[Node | Region]
    ) -> None:
        self._writer, self._routine, self._namer = writer, routine, writer._namer
        self._variables = {node: writer.variables[node] for node in sources}
        for step in steps:
            for node in step.outputs if isinstance(step, Region) else [step]:
                self._variables[node] = self._variable(node)
        self._guarded = guards.guarded(routine.nodes)
        compared = properties.compared(routine.nodes)
        self._printer = writer._backend.printer(self._variables, self._guarded, compared, self._namer, writer._backend)
        self.lines: list[str] = []
        self.limits: list[str] = []
        for step in steps:
            self.lines += self._region(step) if isinstance(step, Region) else self._statement(step)
        self.lines += self._returned()
        own = {name for node, variable in self._variables.items() if node not in sources for name in variable.names}
        self.reads = [name for name in self._printer.reads if name not in own]

    def _variable(self, node: Node) -> Variable:
        """A result lies as it is returned."""
        for term, order in self._routine.results:
            if term.node is node and len(set(term.axes)) == len(term.axes) and node.kind is not Kind.PART:
                return Variable(self._writer.name_for(node), tuple(term.axes.index(a) for a in order if a in term.axes))
        return self._writer.variables.get(node) or Variable(self._writer.name_for(node), tuple(range(len(node.shape))))

    def _statement(self, node: Node) -> list[str]:
        lines = [] if node.kind is Kind.PART else self._printer.statement(node)
        is_quiet = node in self._guarded or (node.kind is Kind.SCAN and guards.guarded(node.detail.step.nodes))
        return ['with np.errstate(all="ignore"):', *indented(lines)] if is_quiet and lines else lines

    def _region(self, region: Region) -> list[str]:
        sizes: dict[str, None] = {}

        def size(length: Size) -> Code:
            reads, self._printer.reads = self._printer.reads, sizes
            code = self._printer.size(length)
            self._printer.reads = reads | sizes
            return code

        inputs = {node: self._variables[node] for node in region.inputs}
        outputs = []
        for node in region.outputs:
            term, variable = node.term, self._variables[node]
            outputs.append((variable.name, term, [term.axes[k] for k in variable.layout]))
        kernel = Kernel(self._writer._program, inputs, outputs, self._namer, self._writer.name_for, size)
        buffers = [f"{name} = _buffer({_listed(map(size, shape))})" for name, shape in kernel.arrays.items()]
        names = [*sizes, *(variable.name for variable in inputs.values()), *(name for name, _, _ in outputs)]
        name = self._writer.compiled(self._routine, [self._namer.counter("team", 0), *names], buffers + kernel.lines)
        self._printer.reads.update((variable.name, None) for variable in inputs.values())
        for sides in kernel.matrix_products:
            limit = " or ".join(f"{text} < {_WIDE}" for text in sorted({size(side).text for side in sides}))
            self.limits += [f"({limit})"] * (f"({limit})" not in self.limits)
        lines = []
        for own, term, order in outputs:
            dtype = (
                self._printer.dtype() if t.is_real(term.node) else "bool" if term.kind is Kind.COMPARE else "np.intp"
            )
            shape = _listed(size(axis.size) for axis in order)
            lines.append(f"{own} = np.empty({shape if len(order) == 1 else f'({shape})'}, {dtype})")
        lines += listed(f"_COMPILED[{name}](", [f"_TEAM.ready_for({kernel.work})", *names], ")")
        return lines + [f"{own} = {own}[()]" for own, _, order in outputs if not order]

    def _returned(self) -> list[str]:
        seen, codes = {node for node in self._variables if node.kind is Kind.INPUT} | self._routine.given, []
        for term, order in self._routine.results:
            code = self._printer.code(term, order)
            if t.is_constant(term.node):
                code = Code(f"{self._printer.dtype()}({code.text})")
            elif order and (term.node in seen or len(set(term.axes)) < len(term.axes)):
                code = code.then(".copy()")
            seen.add(term.node)
            codes.append(code.text)
        grouped = self._routine.grouped
        if grouped is not None and len(codes) > grouped + 1:
            codes[grouped:] = [f"({', '.join(codes[grouped:])})"]
        return bracketed("return ", codes)


def _listed(codes: Iterable[Code]) -> str:
    return ", ".join(code.text for code in codes)
