"""Tells from the ops that compute an index what values it can have, so that a call need not read it."""

from __future__ import annotations

from typing import Any

from ..mlir.torch_ops import RunTime, Tensor
from .scalars import Int, Scalars

MOVES = ("view", "unsqueeze", "squeeze", "broadcast_to", "permute", "flatten", "unflatten")
"""The families of ops whose result has the values of their first operand."""
# The result of each has only values of its first operand.
_PICKS = (*MOVES, "slice", "select", "gather", "index", "index_select", "embedding")


def integer(operand: Any) -> Int | None:
    if isinstance(operand, RunTime):
        return operand.value if str(operand.value.type) == "!torch.int" else None
    return operand if isinstance(operand, int) else None


def before(tensor: Tensor, families: tuple[str, ...] = MOVES) -> Tensor:
    """The tensor from which ops of these families have made it."""
    while (producer := tensor.producer) and producer.family in families:
        tensor = producer[0]
    return tensor


def ends_of(build: Scalars, index: Tensor) -> tuple[Int, Int] | None:
    """Its least and its largest value."""
    index = before(index)
    if (values := index.constant) is not None:
        return (int(values.min()), int(values.max())) if values.size else (0, -1)
    if (op := index.producer) is None or index.dtype != "si64":
        return None
    if op.name == "aten.arange.start_step" and op[2] == 1:
        start, end = map(integer, op.operands[:2])
        return None if start is None or end is None else (start, build.compute("aten.sub", end, 1))
    if op.name == "aten.add.Scalar" and op[2] == 1 and (offset := integer(op[1])) is not None:
        ends = ends_of(build, op[0])
        return ends and (
            build.compute("aten.add", ends[0], offset),
            build.compute("aten.add", ends[1], offset),
        )
    return None


def is_picked_within(index: Tensor, least: Int, size: Int) -> bool:
    """Whether it is a part of a constant, such as a buffer of positions, that is all within the bounds."""
    if not (isinstance(least, int) and isinstance(size, int)):
        return False
    values = before(index, _PICKS).constant
    return values is not None and bool(((least <= values) & (values < size)).all())
