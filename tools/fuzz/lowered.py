"""What a lowered module must keep of the stock one: never wrong is not enough, it may not be worse."""

import re
from dataclasses import dataclass
from itertools import zip_longest

from torch_mlir import ir

from e2e.movement import Movement, measure, shape_and_dtype
from e2e.tosa import STATIC_SIZES, demands
from torch_mlir_layout import Report
from torch_mlir_layout.mlir.modules import find_ops
from torch_mlir_layout.quantized import ROUNDING

_ADD_COPIES = {"channels-last-layers", "matmul-of-windows", "sum-of-slices", "transposed-by-phases"}
_KERNEL = re.compile(r"matmul|matvec|vecmat|[._]dot|conv(?!ert)")
_SAVES_TRANSPOSES = re.compile(r"torch\.aten\.(tril|triu|fill)\b")
_INTEGER_CONV1D = re.compile(r"torch\.aten\.convolution .*? : !torch\.vtensor<\[\d+,\d+,\d+\],!torch\.q")
_MATMUL = re.compile(r"torch\.aten\.matmul .*?<\[([\d,]+)\].*?<\[([\d,]+)\]")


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
        # The validator stops at the first fault of an op, which may hide its dynamic size or its floats.
        hidden = {STATIC_SIZES} if re.search(r"tensor<[\dx]*\?", stock.text) else set()
        hidden |= {"requires any of [pro_fp]"} if "f64>" in stock.text else set()
        if more := self.tosa_demands - stock.tosa_demands - hidden:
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


def misprediction(
    report: Report, tosa: Movement, planned: str = "", is_quantized: bool = False
) -> str | None:
    """For TOSA, the planner counts the transposes that the lowered module will have.

    Given the `planned` torch IR, this allows for what docs/tosa.md says that the count leaves out.
    """
    said, found = (report.permutes_after, report.bytes_after), (tosa.all_permutes, tosa.bytes)
    if ROUNDING in planned or (is_quantized and said == (found[0], 4 * found[1])):
        return None
    narrowed = sum(permute.bytes for permute in report.permutes if permute.dtype == "si64") // 2
    if said[0] == found[0] and said[1] - narrowed <= found[1] <= said[1]:
        return None
    if found[0] < said[0] and _SAVES_TRANSPOSES.search(planned):
        return None
    if found[0] > said[0] and (_INTEGER_CONV1D.search(planned) or _broadcasts_some_batch_dims(planned)):
        return None
    return f"the report has {said} transposes and bytes, and TOSA {found}"


def _broadcasts_some_batch_dims(planned: str) -> bool:
    """Whether a matmul has a batch dim of one operand alone, and one that both have."""
    for operands in _MATMUL.findall(planned):
        left, right = (sizes.split(",")[-3::-1] for sizes in operands)
        if len({a == b for a, b in zip_longest(left, right, fillvalue="1") if (a, b) != ("1", "1")}) > 1:
            return True
    return False


def buys_speed_with_copies(report: Report) -> bool:
    """Only then may the passes add to the bytes moved."""
    return not _ADD_COPIES.isdisjoint(report.rewrites)


def integer_kernels(module: ir.Module) -> int:
    """The matmuls and convolutions that read integers."""
    kernels = (op for op in find_ops(module.operation) if _KERNEL.search(op.name))
    return sum(not shape_and_dtype(op.operands[0])[1].startswith(("f", "bf", "complex")) for op in kernels)
