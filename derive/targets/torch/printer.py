"""Terms as PyTorch expressions."""

from __future__ import annotations

from derive import ops
from derive.core.sizes import Size
from derive.program.dataflow import Axes, Axis, Kind, Term
from derive.program.program import Value
from derive.program.strides import Position, is_backwards, merged_axes
from derive.targets.autodiff.printer import TracedPrinter, device_name
from derive.targets.code import Code
from derive.targets.indexing_printer import Laid
from derive.targets.torch.spellings import BESIDE_NUMBERS


class TorchPrinter(TracedPrinter):
    library = "torch"
    axis_keyword = "dim"
    permute = "permute"
    beside_numbers = BESIDE_NUMBERS

    def _converted(self, array: Code) -> Code:
        return array.then(f".to({self.dtype()})")

    def _placed(self) -> list[str]:
        return [f"device={self._read(device_name(self._namer)).text}"]

    def result(self, value: Value, is_shared: bool = False) -> str:
        """A tensor that shares no memory with an argument or another result."""
        term, code = value.term, self.array(*value)
        is_view = term.kind in (Kind.INPUT, Kind.TAKE) or merged_axes(term) or len(set(term.axes)) < len(term.axes)
        shares_memory = is_view or is_shared or term.detail is ops.stop_gradient
        return code.then(".clone()").text if shares_memory else code.text

    def _take(self, array: Term, axis: Axis, places: Term, order: Axes) -> Laid:
        """As an index, a single label would be fetched from its device."""
        if places.axes or places.kind is Kind.AFFINE:
            return super()._take(array, axis, places, order)
        layout = self._layout(array)
        at, label = layout.index(axis), self.code(places, ()).then("[None]")
        taken = self.code(array, layout).then(f".index_select({at}, {label.text}).squeeze({at})")
        return taken, (*layout[:at], *layout[at + 1 :])

    def _view(self, array: Code, at: int, length: Size, position: Position, may_leave: bool) -> Laid:
        """A slice cannot have a negative step, so it is taken from the flipped tensor."""
        if len(position.steps) == 1 and all(map(is_backwards, position.steps.values())):
            array, position = array.then(f".flip({at})"), Position({}, length - 1) - position
            if position.as_reshape(length):
                return array, tuple(position.steps)
        return super()._view(array, at, length, position, may_leave)
