"""Repairs, or refuses by name, each op that a stock conversion or lowering is known to get wrong.

Each workaround is a row; see `fault.py`. In the order of their stages, the rows are in `onnx/definitions.py`
and `fx/`, which the importers apply, in `onnx/table.py` and `aten/table/`, which `repair` applies, in
`custom_ops.py`, `aten/scatters.py` and `aten/lowered.py`.
Those of resizes are together in `resizes/`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from ..failures import CompileError
from ..hosts import host_of
from ..mlir.locations import place_of
from ..mlir.modules import find_ops, name_of
from ..mlir.torch_ops import Op, Unreadable
from .aten import table as _aten_rows  # noqa: F401
from .aten.lowered import repair_lowered
from .aten.scatters import repair_scatters
from .custom_ops import custom_ops_hidden
from .fault import FAULTS, CannotRepair, Fault, Step, ToBackend, rows_of
from .onnx import table as _onnx_rows  # noqa: F401
from .resizes import table as _resize_rows  # noqa: F401

if TYPE_CHECKING:
    from torch_mlir import ir

__all__ = [
    "Step",
    "custom_ops_hidden",
    "decompose_culprit",
    "every_fault",
    "repair",
    "repair_lowered",
    "repair_scatters",
]

_NEEDS_NO_REPAIR = "torch_layout.needs_no_repair"
_STAGES = {Step.TO_BACKEND: "lowering to backend torch IR", Step.LOWERING: "lowering to {}"}


def every_fault() -> list[Fault]:
    """The rows of all stages, file by file. This imports PyTorch and ONNX."""
    for name in (".fx", ".onnx.definitions"):
        import_module(name, __name__)
    return sorted(FAULTS, key=lambda fault: fault.function.__module__)


def repair(
    root: ir.Operation, step: Step, output_type: str | None, to_backend: ToBackend, legal_ops: Sequence[str]
) -> None:
    """Deal with the faults of `step`. With no `output_type`, deal with those that all outputs have.

    `to_backend` decomposes the ops of a repair. Raises `CompileError` for an op that is refused.
    """
    rows: dict[str, list[Fault]] = defaultdict(list)
    for fault in rows_of(step, output_type):
        # The back end takes a legal op as it is.
        for name in set(fault.ops.split()) - {name.removeprefix("torch.") for name in legal_ops}:
            rows[name].append(fault)

    def first_fault(operation: ir.Operation) -> tuple[Op, Fault, str | None] | None:
        """The last item says why the row's condition cannot read the op, if it cannot."""
        name = name_of(operation)
        if _NEEDS_NO_REPAIR in operation.attributes:
            return None
        op = Op(operation)
        for fault in rows[name] + rows[name.partition(".")[0] + ".*"]:
            try:
                if fault.function(op):
                    return op, fault, None
            except Unreadable as error:
                return op, fault, str(error)
            except (AttributeError, IndexError, TypeError):
                return op, fault, "an operand is not of the usual kind, or only a run can tell it"
        return None

    def visit(operations: list[ir.Operation], active: tuple[Fault, ...]) -> None:
        for operation in operations:
            if not (found := first_fault(operation)):
                continue
            op, fault, doubt = found
            if fault in active:  # Its own repair uses the op, in a way that is safe.
                operation.attributes[_NEEDS_NO_REPAIR] = host_of(root).ir.UnitAttr.get(root.context)
                continue
            visit(_replace(op, fault, doubt, step, output_type, to_backend), (*active, fault))

    visit(find_ops(root, "torch."), ())
    root.verify()  # Otherwise the next pass would get the blame for invalid IR.


def decompose_culprit(root: ir.Operation, cause: str, output_type: str | None, to_backend: ToBackend) -> str:
    """Decomposes the ops that an error names, as PyTorch would. Returns their name, if it could."""
    from .tracing import replace  # It imports PyTorch, which takes seconds.

    name, found = next(iter(re.findall(r"\baten\.\w+(?:\.\w+)?", cause)), ""), ""
    for operation in find_ops(root, "torch."):
        with suppress(CannotRepair, CompileError, Unreadable):
            if name_of(operation) == name:
                replace(Op(operation), f"{__name__}.decomposing.decomposed", output_type, to_backend)
                found = name
    return found


def _replace(
    op: Op, fault: Fault, doubt: str | None, step: Step, output_type: str | None, to_backend: ToBackend
) -> list[ir.Operation]:
    # A traced repair is a whole definition of its op. One that edits the op relies on its condition.
    reason = doubt and f", and that cannot be ruled out, since {doubt}"
    if not (fault.repair or doubt) and isinstance(found := fault.function(op), str):
        reason = f", since {found}"  # A condition may say what it has found.
    try:
        if isinstance(fault.repair, str):
            from .tracing import replace  # It imports PyTorch, which takes seconds.

            folder = fault.function.__module__.partition(".table")[0]
            return replace(op, f"{folder}.{fault.repair}", output_type, to_backend)
        if fault.repair and not doubt:
            return fault.repair(op)
    except (CannotRepair, Unreadable) as error:
        reason = f", and it cannot be rewritten, since {error}"
    place = place_of(str(op.operation.location)).clause
    raise CompileError(
        _STAGES[step].format(output_type), f"{op.name}{place} is refused: {fault.cause}{reason or ''}"
    )
