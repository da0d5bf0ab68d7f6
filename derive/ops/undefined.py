"""The mark of a derivative that derive could not work out at a seam. Only a module's formulas hold it."""

from derive.core.expr import ZERO
from derive.core.op import Op
from derive.ops.entrywise import UNARY, where

UNDEFINED = ZERO / ZERO

nan_if_any = Op(
    "nan_if_any",
    UNARY,
    latex=r"\mathrm{nan}(#0)",
    expansion=lambda call: where(call.argument, UNDEFINED, 0),
    differential=lambda _, change: ZERO,
)
