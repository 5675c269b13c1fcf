"""What a lowered module must keep of the stock one: never wrong is not enough, it may not be worse."""

import re
from dataclasses import dataclass

from torch_mlir import ir

from e2e.movement import Movement, measure, shape_and_dtype
from e2e.tosa import demands
from torch_mlir_layout import Report
from torch_mlir_layout.mlir.modules import find_ops

_KERNEL = re.compile(r"matmul|matvec|vecmat|[._]dot|conv(?!ert)")


@dataclass(frozen=True)
class Lowered:
    text: str
    movement: Movement
    """Empty for linalg, whose transposes are fused into their neighbours."""
    integer_kernels: int
    tosa_demands: set[str]

    @staticmethod
    def of(module: ir.Module, target: str) -> "Lowered":
        needs = demands(module) if target == "tosa" else set()
        return Lowered(str(module), measure(module), integer_kernels(module), needs)

    def worse_than(self, stock: "Lowered", in_bytes: bool) -> str | None:
        if more := self.tosa_demands - stock.tosa_demands:
            return f"invalid TOSA: {min(more)}"
        if self.integer_kernels < stock.integer_kernels:
            return f"integer kernels fell from {stock.integer_kernels} to {self.integer_kernels}"
        # A gather that only reorders dims is rightly raised to a transpose.
        raised = max(stock.movement.gathers - self.movement.gathers, 0)
        if self.movement.permutes > stock.movement.permutes + raised:
            return f"transposes rose from {stock.movement.permutes} to {self.movement.permutes}"
        if in_bytes and not raised and self.movement.bytes > stock.movement.bytes:
            return f"transposed bytes rose from {stock.movement.bytes} to {self.movement.bytes}"
        return None


def misprediction(report: Report, tosa: Movement) -> str | None:
    """For TOSA, the planner counts the transposes that the lowered module will have."""
    said, found = (report.permutes_after, report.bytes_after), (tosa.all_permutes, tosa.bytes)
    return None if said == found else f"the report has {said} transposes and bytes, and TOSA {found}"


def buys_speed_with_copies(report: Report) -> bool:
    """Only then may the passes add to the bytes moved."""
    return any(
        name in report.rewrites
        for name in ("channels-last-layers", "split-ragged-matmuls", "split-forked-matmuls")
    )


def integer_kernels(module: ir.Module) -> int:
    """The matmuls and convolutions that read integers."""
    kernels = (op for op in find_ops(module.operation) if _KERNEL.search(op.name))
    return sum(not shape_and_dtype(op.operands[0])[1].startswith(("f", "bf", "complex")) for op in kernels)
