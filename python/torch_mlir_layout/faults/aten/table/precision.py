"""The rows for half precision, and for values near zero or far from it."""

import math

from ....mlir.torch_ops import Op
from ...fault import LINALG, conversion_fault, lowering_fault
from ...widening import in_float32, in_float64
from .. import subnormals
from .operands import LARGEST

# sum-in-blocks has the same limit.
_LONGEST_PLAIN_SUM = 2**14


@lowering_fault("aten.*", subnormals.in_float64, [LINALG])
def subnormal_floor(op: Op) -> object:
    """IREE takes a number such as the one in `log(x + 1e-40)` for 0."""
    return subnormals.loses_a_floor(op)


@conversion_fault(
    "aten.mean aten.mean.dim aten.rms_norm aten.layer_norm aten.native_layer_norm aten.group_norm "
    "aten._softmax aten.softmax.int aten._log_softmax aten.log_softmax.int aten.logsumexp aten.mse_loss "
    "aten.adaptive_avg_pool1d aten.adaptive_avg_pool2d aten.linalg_vector_norm aten.norm.ScalarOpt_dim "
    "aten.dist aten.frobenius_norm.dim",
    in_float32,
)
def half_means(op: Op) -> object:
    """torch-mlir keeps the sums within it in half precision."""
    return op[0].is_half


@lowering_fault(
    "aten.sum aten.sum.dim_IntList aten.cumsum aten.cumprod aten.prod aten.prod.dim_int "
    "aten.linalg_vector_norm aten.avg_pool1d aten.avg_pool2d aten.avg_pool3d",
    in_float32,
)
def half_sums(op: Op) -> object:
    """torch-mlir adds up in half precision."""
    return op[0].is_half


@lowering_fault("aten.mul.Scalar aten.div.Scalar", in_float32)
def half_number(op: Op) -> object:
    """torch-mlir rounds the number to half precision, in which it does not fit."""
    return (
        op.result.dtype == "f16"
        and isinstance(op[1], int | float)
        and op[1] != 0
        and not 2**-14 <= abs(op[1]) <= LARGEST["f16"]
    )


@conversion_fault("aten.round.decimals", in_float32)
def half_decimals(op: Op) -> object:
    """torch-mlir rounds the scaled number to half precision first, which moves it onto a tie."""
    return op[0].is_half


@conversion_fault("aten.expm1", "arithmetic.expm1")
def expm1(op: Op) -> object:
    """torch-mlir loses every digit near zero."""
    return op.result.is_float


@conversion_fault("aten.log1p", "arithmetic.log1p")
def log1p(op: Op) -> object:
    """torch-mlir loses every digit near zero."""
    return op.result.is_float


@conversion_fault("aten.logcumsumexp", "arithmetic.logcumsumexp")
def logcumsumexp(op: Op) -> object:
    """torch-mlir overflows."""
    return True


@lowering_fault("aten.sum aten.sum.dim_IntList aten.cumsum", in_float64, [LINALG])
def long_sum(op: Op) -> object:
    """torch-mlir adds one term at a time, which loses digits in a dynamic sum or a long scan."""
    x, dims = op[0], (op[1] if op.name != "aten.sum" else None)
    if op.result.dtype != "f32" or not x.rank:
        return False
    if op.family == "cumsum":
        return (x.shape[dims] or math.inf) > _LONGEST_PLAIN_SUM
    # The terms of a softmax are positive and at most 1, and no later op takes their sum off anything.
    is_of_a_softmax = (producer := x.producer) and producer.family == "exp"
    return not is_of_a_softmax and any(x.shape[dim] is None for dim in dims or range(x.rank))


@lowering_fault("aten.linalg_det", "matrices.determinant")
def determinant(op: Op) -> object:
    """torch-mlir eliminates without swapping rows, and so divides by zero."""
    return True


@conversion_fault("aten.linalg_slogdet", "matrices.log_determinant")
def log_determinant(op: Op) -> object:
    """torch-mlir takes the logarithm of the determinant itself, which overflows."""
    return True
