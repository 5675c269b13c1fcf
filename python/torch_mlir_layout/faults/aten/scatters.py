"""A fault that can be mended only between two passes of the stock lowering."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from ...mlir.builder import Builder, replace_op
from ...mlir.modules import find_ops
from ...mlir.torch_ops import Op, Unreadable
from ..fault import LINALG, Stage, fault, rows_of

if TYPE_CHECKING:
    from torch_mlir import ir

_MAX = "torch.prim.max.int"


def repair_scatters(module: ir.Operation, output_type: str, to_scatters: Callable[[], None]) -> None:
    """`to_scatters` runs the pass that writes them, ahead of the rest of the lowering."""
    for row in rows_of(Stage.WITHIN_LOWERING, output_type):
        row.function(module, to_scatters)


@fault(Stage.WITHIN_LOWERING, "aten.index_put.hacked_twin", output_types=[LINALG])
def write_at_no_index(module: ir.Operation, to_scatters: Callable[[], None]) -> None:
    """torch-mlir broadcasts the sizes 0 and 1 to 1, and so writes stray memory if an index is empty."""
    if not any(map(_may_write_nothing, find_ops(module, "torch.aten.index_put.hacked_twin"))):
        return
    own = {op.result for op in find_ops(module, _MAX)}
    to_scatters()
    for op in find_ops(module, _MAX):
        if op.result not in own:
            build, (size, other) = Builder.before(op), op.operands
            one = build.torch_constant(1)
            is_one = build("torch.aten.eq.int", "!torch.bool", size, one)
            flag = build("torch.aten.Int.bool", "!torch.int", is_one)
            step = build("torch.aten.sub.int", "!torch.int", other, one)
            added = build("torch.aten.mul.int", "!torch.int", flag, step)
            replace_op(op, build("torch.aten.add.int", "!torch.int", size, added))


def _may_write_nothing(write: ir.Operation) -> bool:
    with suppress(Unreadable):
        return not all(all(index.shape) for index in Op(write)[1])
    return True
