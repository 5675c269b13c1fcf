"""The rows for NaNs and infinities."""

import math

from ....guards.bounds import MOVES, before
from ....mlir.torch_ops import Op, Tensor
from ...fault import LINALG, STABLEHLO, TOSA, conversion_fault, lowering_fault
from .. import rewiring, sources
from .operands import LARGEST


@conversion_fault("aten.eq.Tensor", "arithmetic.equals_itself")
def equal_to_itself(op: Op) -> object:
    """torch-mlir takes a NaN to equal itself."""
    return op[0].is_float and len(set(op.operation.operands)) == 1


@conversion_fault("aten.threshold", "arithmetic.threshold")
def threshold(op: Op) -> object:
    """torch-mlir drops NaNs."""
    return op[0].is_float


@lowering_fault("aten.maximum aten.minimum", rewiring.swapped, [LINALG])
def extreme_with_a_number(op: Op) -> object:
    """torch-mlir drops a NaN of the first operand, as in a `relu6`."""
    return _may_be_nan(op[0]) and not _may_be_nan(op[1])


@lowering_fault("aten.maximum aten.minimum", "arithmetic.extreme", [LINALG])
def extreme(op: Op) -> object:
    """torch-mlir drops a NaN of the first operand."""
    return _may_be_nan(op[0]) and _may_be_nan(op[1])


@lowering_fault("aten.clamp aten.clamp.Tensor", "arithmetic.clamp", [LINALG])
def clamp(op: Op) -> object:
    """torch-mlir drops NaNs."""
    return op.result.is_float


@lowering_fault("aten.clamp aten.clamp.Tensor", "arithmetic.clamp", [TOSA])
def clamp_at_the_largest_float(op: Op) -> object:
    """torch-mlir writes a missing bound as the largest float, so that the two cannot be told apart."""
    if op.name == "aten.clamp.Tensor":
        return op.result.is_float
    largest = LARGEST.get(op.result.dtype, math.inf)
    return any(isinstance(bound, float) and largest <= abs(bound) < math.inf for bound in op.operands[1:])


@lowering_fault("aten.max.dim aten.min.dim", "arithmetic.extreme_and_index", [STABLEHLO])
def index_of_an_extreme(op: Op) -> object:
    """torch-mlir gives the index of another entry than the NaN that is the extreme."""
    return op[0].is_float and list(op.operation.results[1].uses)


@lowering_fault(
    "aten.max_pool1d_with_indices aten.max_pool2d_with_indices", "pools.max_with_indices", [STABLEHLO]
)
def index_in_a_window(op: Op) -> object:
    """torch-mlir passes over a NaN in a window."""
    return op[0].is_float


@lowering_fault(
    "aten.max_pool1d_with_indices aten.max_pool2d_with_indices aten.max_pool3d_with_indices",
    "pools.max_by_taps",
    [TOSA],
)
def indices_of_a_pool(op: Op) -> object:
    """torch-mlir has no lowering, and PyTorch's decomposition has more dims than TOSA allows."""
    return True


@lowering_fault("aten.mul.Scalar aten.mul.Tensor", "arithmetic.times_zero", [TOSA])
def product_with_zero(op: Op) -> object:
    """TOSA's folder takes a product with zero for zero, even that of an infinity or a NaN."""
    return op.result.is_float and any(map(_is_zero, op.operands))


@lowering_fault("aten.isclose", "arithmetic.isclose")
def isclose(op: Op) -> object:
    """torch-mlir takes any number to be close to an infinity, but for that infinity."""
    return True


@lowering_fault("aten.kthvalue", "arithmetic.kth_value", [LINALG])
def kth_value(op: Op) -> object:
    """torch-mlir does not count a NaN as the largest entry."""
    return True


@lowering_fault("aten.convolution", "windows.overlapping_sums")
def non_finite_transposed_weight(op: Op) -> object:
    """torch-mlir multiplies the weight by zeros between the entries, which spreads an infinity or a NaN."""
    return op[6] is True and op[1].is_float and sources.may_be_non_finite(op[1])


@lowering_fault("aten.convolution", "windows.overlapping_sums", [LINALG])
def dynamic_transposed_depthwise(op: Op) -> object:
    """torch-mlir writes an invalid reshape of the weight."""
    return op[6] is True and not op[0].is_static and op[1].shape[:2] == (op[8], 1) != (1, 1)


@lowering_fault("aten.convolution", "windows.by_planes", [LINALG])
def depthwise_in_three_dims(op: Op) -> object:
    """torch-mlir has no depthwise convolution of three dims."""
    return op[1].rank == 5 and op[6] is False and op[1].shape[:2] == (op[8], 1) != (1, 1)


def _is_zero(operand: object) -> bool:
    """Whether it folds to zeros. A weight is a resource, which no folder reads."""
    if not isinstance(operand, Tensor):
        return operand == 0
    if (op := before(operand, (*MOVES, "to")).producer) is None:
        return False
    if op.name == "vtensor.literal":
        return getattr(op.operation.attributes["value"], "is_splat", False) and not op.result.constant.any()
    position = {"NumToTensor": 0, "full": 1, "fill": 1}.get(op.family)
    return op.family == "zeros" or (position is not None and _is_zero(op[position]))


def _may_be_nan(tensor: Tensor) -> bool:
    if not tensor.is_float or (producer := tensor.producer) is None:
        return tensor.is_float
    if producer.name == "aten.to.dtype":
        return _may_be_nan(producer[0])
    if producer.name == "prim.NumToTensor.Scalar" and isinstance(producer[0], int | float):
        return math.isnan(producer[0])
    return bool(tensor.rank) or tensor.constant is None or math.isnan(tensor.constant)
