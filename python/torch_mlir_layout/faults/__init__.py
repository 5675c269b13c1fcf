"""Repairs, or refuses by name, each op that a stock conversion or lowering is known to get wrong.

`table.py` lists the faults. A repair is a function of PyTorch tensors, whose trace takes the op's place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ..failures import CompileError
from ..hosts import host_of
from ..mlir.locations import place_of
from ..mlir.modules import find_ops
from .fault import EVERY_OUTPUT, CannotRepair, Fault, Step, ToBackend
from .ops import Op, Unreadable, name_of
from .table import FAULTS

if TYPE_CHECKING:
    from torch_mlir import ir

__all__ = ["Step", "repair"]

# Torch/Ops.h has the same name.
_NEEDS_NO_REPAIR = "torch_layout.needs_no_repair"
_STAGES = {Step.TO_BACKEND: "lowering to backend torch IR", Step.LOWERING: "lowering to {}"}


def repair(
    root: ir.Operation, step: Step, output_type: str | None, to_backend: ToBackend, legal_ops: Sequence[str]
) -> None:
    """Deal with the faults of `step`. With no `output_type`, deal with those that all outputs have.

    `to_backend` decomposes the ops of a repair. Raises `CompileError` for an op that is refused.
    """
    rows: dict[str, list[Fault]] = defaultdict(list)
    for fault in FAULTS:
        if fault.step == step and (output_type in fault.output_types or fault.output_types == EVERY_OUTPUT):
            # The back end takes a legal op as it is.
            for name in set(fault.ops.split()) - {name.removeprefix("torch.") for name in legal_ops}:
                rows[name].append(fault)

    def first_fault(operation: ir.Operation) -> tuple[Op, Fault] | None:
        name = name_of(operation)
        candidates = rows[name] + rows[name.partition(".")[0] + ".*"]
        if not candidates or _NEEDS_NO_REPAIR in operation.attributes:
            return None
        op = Op(operation)
        # An op whose operands are unknown, or of another kind than usual, is left to the stock passes.
        with suppress(Unreadable, AttributeError, TypeError):
            return next(((op, fault) for fault in candidates if fault.applies(op)), None)
        return None

    def visit(operations: list[ir.Operation], active: tuple[Fault, ...]) -> None:
        for operation in operations:
            if not (found := first_fault(operation)):
                continue
            op, fault = found
            if fault in active:  # Its own repair uses the op, in a way that is safe.
                operation.attributes[_NEEDS_NO_REPAIR] = host_of(root).ir.UnitAttr.get(root.context)
                continue
            visit(_replace(op, fault, step, output_type, to_backend), (*active, fault))

    visit(find_ops(root, "torch."), ())


def _replace(
    op: Op, fault: Fault, step: Step, output_type: str | None, to_backend: ToBackend
) -> list[ir.Operation]:
    reason = ""
    if callable(fault.repair):
        return fault.repair(op)
    if fault.repair:
        from .tracing import replace  # It imports PyTorch, which takes seconds.

        try:
            return replace(op, fault.repair, output_type, to_backend)
        except (CannotRepair, Unreadable) as error:
            if fault.is_mild:
                return []
            reason = f", and it cannot be spelled otherwise, since {error}"
    place = place_of(str(op.operation.location)).clause
    raise CompileError(
        _STAGES[step].format(output_type), f"{op.name}{place} is refused: {fault.cause}{reason}"
    )
