"""The rows for division, powers and shifts."""

import math

from ....mlir.torch_ops import Op, Tensor
from ...fault import LINALG, STABLEHLO, TOSA, conversion_fault, lowering_fault
from ...widening import promoted
from .operands import computes_on


@lowering_fault("aten.div.Tensor_mode aten.div.Scalar_mode", "division.floor_divide")
def floor_division(op: Op) -> object:
    """torch-mlir rounds the quotient before its floor, so that 1 // 0.1 is 10 and not 9."""
    return op[2] == "floor" and op.result.is_float


@lowering_fault("aten.div.Tensor_mode aten.div.Scalar_mode", "division.floor_divide", [LINALG, STABLEHLO])
def integer_floor_division(op: Op) -> object:
    """torch-mlir divides integers as floats, which lose the last digits of large ones."""
    return op[2] == "floor" and op.result.is_index


@lowering_fault("aten.div.Tensor_mode aten.div.Scalar_mode", "division.trunc_divide", [TOSA])
def trunc_division(op: Op) -> object:
    """torch-mlir multiplies by the reciprocal, so that 41 divided by 41 is 0."""
    return op[2] == "trunc" and op.result.is_float


@lowering_fault("aten.div.Scalar", promoted, [TOSA])
def integers_by_a_fraction(op: Op) -> object:
    """torch-mlir cuts the divisor of an integer tensor to a whole number."""
    return op.result.is_float and not op[0].is_float


@conversion_fault("aten.fmod.Tensor", "division.fmod")
def fmod(op: Op) -> object:
    """torch-mlir subtracts a rounded product, so that fmod(1, 0.1) is 0."""
    return True


@lowering_fault("aten.fmod.Scalar", "division.fmod")
def fmod_by_a_number(op: Op) -> object:
    """torch-mlir has no exact lowering for it."""
    return True


@lowering_fault("aten.remainder.Tensor aten.remainder.Scalar", "division.remainder_from_fmod", [STABLEHLO])
def remainder(op: Op) -> object:
    """torch-mlir gives it the sign of the dividend."""
    return not computes_on(op, "ui8")  # That comes here once it has been widened.


@lowering_fault("aten.remainder.Tensor aten.remainder.Scalar", "division.long_division", [TOSA])
def float_remainder(op: Op) -> object:
    """torch-mlir multiplies by the reciprocal, so that 41 % 41 is 41."""
    is_exact = isinstance(op[1], int | float) and op[1] >= 1 and math.frexp(op[1])[0] == 0.5
    return op.result.is_float and not is_exact


@lowering_fault("aten.pow.Tensor_Scalar", "arithmetic.root")
def root_as_a_power(op: Op) -> object:
    """torch-mlir gives minus infinity a root."""
    return op[1] in (0.5, -0.5) and op.result.dtype != "f16"  # There PyTorch does so too.


@lowering_fault("aten.pow.Tensor_Scalar aten.pow.Tensor_Tensor aten.pow.Scalar", "arithmetic.power", [TOSA])
def power(op: Op) -> object:
    """TOSA leaves a power undefined unless its base is positive and all is finite."""
    # These become products or a root after the lowering.
    exponents = set(_numbers(op[1]))
    is_plain = len(exponents) == 1 and all(y == 0.5 or (y % 1 == 0 and abs(y) <= 64) for y in exponents)
    return op.result.is_float and not (is_plain and getattr(op[0], "shape", None) == op.result.shape)


@lowering_fault("aten.linalg_vector_norm", "arithmetic.vector_norm", [TOSA])
def vector_norm(op: Op) -> object:
    """torch-mlir writes powers that TOSA leaves undefined for an infinity or a NaN."""
    return op[1] not in (1, 2)


@lowering_fault(
    "aten.__lshift__.Tensor aten.__rshift__.Tensor aten.__lshift__.Scalar aten.__rshift__.Scalar",
    "arithmetic.shift",
)
def shift_operator(op: Op) -> object:
    """torch-mlir lacks most lowerings of `<<` and `>>`."""
    return True


@lowering_fault(
    "aten.bitwise_left_shift.Tensor aten.bitwise_right_shift.Tensor", "arithmetic.shift", [LINALG, TOSA]
)
def wide_shift(op: Op) -> object:
    """torch-mlir leaves a shift undefined whose count is negative, or at least the width."""
    return op.result.is_index and not all(0 <= n < int(op.result.dtype[2:]) for n in _numbers(op[1]) or [-1])


@lowering_fault(
    "aten.bitwise_left_shift.Tensor aten.bitwise_right_shift.Tensor",
    "arithmetic.broadcast_shift",
    [STABLEHLO],
)
def shift_that_broadcasts(op: Op) -> object:
    """torch-mlir crashes if what it shifts has to be broadcast."""
    return op[0].shape != op.result.shape


def _numbers(operand: object) -> list[float]:
    """The entries of a constant. The list is empty if only a run can tell them."""
    if not isinstance(operand, Tensor):
        return [operand] if isinstance(operand, int | float) else []
    if (producer := operand.producer) and producer.name == "prim.NumToTensor.Scalar":
        return _numbers(producer[0])
    return [] if operand.constant is None else operand.constant.ravel().tolist()
