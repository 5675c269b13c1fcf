"""Joins the checks of tensors that are ready at the same time, so that the host waits for them only once."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..mlir.modules import defining_op, find_ops, name_of
from ..mlir.torch_ops import tensor_type
from .scalars import GUARD, Scalars

if TYPE_CHECKING:
    from torch_mlir import ir

# These cannot fail, so they may run ahead of the checks that they used to follow.
_MOVABLE = (
    *("constant.", "vtensor.literal", "aten.size.int", "aten.sub.int", "aten.to.dtype", "aten.all"),
    *("aten.logical_and", "aten.ge.Scalar", "aten.le.Scalar", "aten.ne.Scalar"),
)


def join_reads(root: ir.Operation) -> None:
    groups: dict[ir.Block, list[list[tuple[ir.Operation, ir.Operation]]]] = {}
    for assertion in find_ops(root, "torch.runtime.assert"):
        read = defining_op(assertion.operands[0], "torch.aten.Bool.Tensor")
        if GUARD in assertion.attributes and read:
            earlier = groups.setdefault(assertion.block, [])
            if earlier and _move_ahead(read.operands[0], earlier[-1][0][0]):
                earlier[-1].append((read, assertion))
            else:
                earlier.append([(read, assertion)])
    for group in (group for of_a_block in groups.values() for group in of_a_block if len(group) > 1):
        _read_once(group)


def _move_ahead(value: ir.Value, anchor: ir.Operation) -> bool:
    """Compute `value` before `anchor`, if all that it needs is ready there."""
    late: list[ir.Operation] = []

    def is_ready(value: ir.Value) -> bool:
        op = defining_op(value)
        if op is None or op.block != anchor.block or op in late or op.is_before_in_block(anchor):
            return True
        can_move = name_of(op).startswith(_MOVABLE) and all(map(is_ready, op.operands))
        late.append(op)
        return can_move

    if not is_ready(value):
        return False
    for op in late:
        op.move_before(anchor)
    return True


def _read_once(group: list[tuple[ir.Operation, ir.Operation]]) -> None:
    """The host reads the number of the first check that fails."""
    first = group[0][0]
    build, kind = Scalars.before(first), tensor_type([], "si64")
    failed = build.tensor(len(group), "si64")
    for number, (read, _) in reversed(list(enumerate(group))):
        failed = build("torch.aten.where.self", kind, read.operands[0], failed, build.tensor(number, "si64"))
    failed = build("torch.aten.item", "!torch.int", failed)
    for number, (_, assertion) in enumerate(group):
        assertion.operands[0] = build.compare(failed, "ne", number)
        assertion.move_before(first)
    for read, _ in group:
        read.erase()
