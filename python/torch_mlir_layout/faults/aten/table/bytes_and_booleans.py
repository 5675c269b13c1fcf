"""The rows for bytes and booleans."""

from functools import partial

from ....mlir.torch_ops import Op, Tensor
from ...fault import LINALG, STABLEHLO, TOSA, conversion_fault, lowering_fault
from ...widening import bytes_in_int32, promoted, widened
from .. import quantized_types, rewiring
from .operands import COMPARISONS, computes_on

_PRODUCTS = ("convolution", "mm", "matmul", "bmm")


@conversion_fault("aten.copysign.Tensor", "arithmetic.copysign")
def copysign_of_integers(op: Op) -> object:
    """torch-mlir negates the magnitude before it makes that a float."""
    return not op[0].is_float


@conversion_fault("quantized_decomposed.quantize_per_tensor", "quantized.quantize", [TOSA])
def uint8_quantize(op: Op) -> object:
    """torch-mlir clips uint8 at 127."""
    return op.result.dtype == "ui8"


@conversion_fault("quantized_decomposed.dequantize_per_tensor", "quantized.dequantize", [TOSA])
def uint8_dequantize(op: Op) -> object:
    """torch-mlir reads uint8 as int8."""
    return op[0].dtype == "ui8"


@conversion_fault("quantized_decomposed.dequantize_per_channel", "quantized.dequantize_per_channel", [TOSA])
def dequantize_per_channel(_: Op) -> object:
    """torch-mlir has no lowering for this op, which PT2E puts on every weight."""
    return True


@lowering_fault(
    "aten.quantize_per_tensor aten._make_per_tensor_quantized_tensor "
    "quantized_decomposed.quantize_per_tensor quantized_decomposed.dequantize_per_tensor",
    output_types=[TOSA],
)
def quint8(op: Op) -> object:
    """torch-mlir reads uint8 as int8."""
    return not {op[0].dtype, op.result.dtype}.isdisjoint(("ui8", "!torch.quint8"))


@lowering_fault("aten.quantize_per_tensor aten.quantize_per_channel", quantized_types.through_its_integers)
def quantized_tensor(op: Op) -> object:
    """torch-mlir crashes if its result is dequantized for a matmul or a convolution."""
    return any(use.owner.name != "torch.aten.int_repr" for use in op.result.value.uses)


@lowering_fault(
    "aten.int_repr aten.dequantize.self aten.dequantize.tensor",
    quantized_types.on_plain_integers,
    [STABLEHLO],
)
def quantized_type(op: Op) -> object:
    """torch-mlir crashes on a tensor of a quantized type, or writes invalid ops."""
    return True


@lowering_fault(
    "aten.quantize_per_tensor aten.quantize_per_channel "
    "aten._make_per_tensor_quantized_tensor aten._make_per_channel_quantized_tensor",
    quantized_types.erased,
    [STABLEHLO],
)
def unused_quantized_tensor(op: Op) -> object:
    """torch-mlir keeps it though nothing reads it, and then crashes."""
    return not list(op.result.value.uses)


@lowering_fault("aten.dequantize.self aten.dequantize.tensor")
def dequantize_without_a_scale(op: Op) -> object:
    """torch-mlir crashes unless the op before it gives the scale."""
    return not (op[0].producer and op[0].producer.family.startswith("_make_per_"))


@lowering_fault("aten.to.dtype", "arithmetic.cast_through_int32", [TOSA])
def uint8_cast(op: Op) -> object:
    """torch-mlir reads uint8 as int8."""
    if op[0].dtype == "ui8":
        return op.result.dtype not in ("ui8", "si8", "i1")
    return op[0].is_float and op.result.dtype == "ui8"


@lowering_fault(
    "aten.cat aten.where.self aten.copy aten.slice_scatter "
    "aten.bitwise_and.Tensor aten.bitwise_or.Tensor aten.bitwise_xor.Tensor",
    promoted,
)
def mixed_dtypes(op: Op) -> object:
    """torch-mlir reads uint8 as int8 among other dtypes."""
    dtypes = {tensor.dtype for tensor in op.tensors[op.family == "where" :]}
    # A cast of its own would hide the constant with which a mask fills from the optimiser.
    return len(dtypes) > 1 and (op.family != "where" or "ui8" in dtypes)


@lowering_fault("aten.max_pool2d aten.max_pool3d", partial(widened, {"ui8": "f32"}))
def byte_pool(op: Op) -> object:
    """torch-mlir reads uint8 as int8, and TOSA has no pool of int32."""
    return op[0].dtype == "ui8"


@lowering_fault(
    "aten.max_pool1d aten.max_pool2d aten.max_pool3d",
    partial(widened, {"si8": "f32", "si16": "f32", "si32": "f64"}),
    [STABLEHLO],
)
def signed_pool(op: Op) -> object:
    """torch-mlir crashes on signed integers."""
    return op[0].dtype in ("si8", "si16", "si32")


@lowering_fault("aten.*", bytes_in_int32)
def uint8_arithmetic(op: Op) -> object:
    """torch-mlir computes on uint8 as on int8, crashes, or writes invalid ops."""
    return computes_on(op, "ui8") and op.name != "aten.clamp"


@lowering_fault("aten.*", bytes_in_int32, [LINALG, TOSA])
def byte_arithmetic(op: Op) -> object:
    """torch-mlir crashes on arithmetic in 8 or 16 bits, or writes ops that TOSA lacks."""
    # TOSA clamps and pools int8, and both have kernels that sum its products in int32.
    takes_int8 = op.family in ("relu", "max_pool2d") or op.name == "aten.clamp"
    takes_int8 |= op.family in _PRODUCTS and op.result.dtype not in ("si8", "si16")
    return computes_on(op, "ui8", *() if takes_int8 else ("si8", "si16"))


@lowering_fault("aten.mm aten.bmm aten.matmul", "matrices.sum_of_products", [TOSA])
def integer_matmul(op: Op) -> object:
    """torch-mlir writes a matmul of int32, which TOSA lacks."""
    return op[0].is_index


@lowering_fault(
    "aten.add.Tensor aten.mul.Tensor aten.maximum aten.minimum aten.max aten.min aten.max.dim aten.min.dim "
    "aten.amax aten.amin aten.argmax aten.argmin aten.sort aten.clamp.Tensor aten.abs "
    "aten.eq.Tensor aten.ne.Tensor aten.lt.Tensor aten.le.Tensor aten.gt.Tensor aten.ge.Tensor",
    partial(widened, {"i1": "si32"}),
)
def boolean_arithmetic(op: Op) -> object:
    """torch-mlir takes true for -1, or writes ops that TOSA lacks."""
    return all(operand.dtype == "i1" for operand in op.operands if isinstance(operand, Tensor))


@lowering_fault(COMPARISONS, partial(widened, {"i1": "si32"}), [LINALG, STABLEHLO])
def boolean_comparison(op: Op) -> object:
    """torch-mlir casts the number to a boolean, or compares it without its sign."""
    return op[0].dtype == "i1" and op[1] not in (0, 1)


@lowering_fault(
    "aten.scatter_add aten.scatter_reduce.two aten.index_put.hacked_twin", partial(widened, {"i1": "si32"})
)
def boolean_scatter(op: Op) -> object:
    """torch-mlir takes true for -1, and the sum of two for false."""
    return op[0].dtype == "i1" and (op.family != "index_put" or op[3] is not False)


@lowering_fault("aten.cat", rewiring.as_empty)
def cat_of_nothing(op: Op) -> object:
    """torch-mlir drops the empty tensors of a cat, and leaves a cat of nothing if all are."""
    return op[0] == []


@conversion_fault(" ".join(rewiring.FILLS), rewiring.with_a_boolean)
def boolean_fill(op: Op) -> object:
    """torch-mlir fills booleans with the last bit of a number, so that 2 is false."""
    if not str(op.operation.result.type).endswith(",i1>"):
        return False
    return isinstance(number := op[rewiring.FILLS[op.name]], int | float) and number not in (0, 1)


@lowering_fault("aten.add.Scalar aten.sum aten.sum.dim_IntList", "arithmetic.boolean_sum")
def boolean_sum(op: Op) -> object:
    """torch-mlir takes the sum of two trues for false."""
    return op.result.dtype == "i1"


@lowering_fault("aten.to.dtype", partial(widened, {"i1": "f32", "ui8": "f32"}))
def unsigned_to_complex(op: Op) -> object:
    """torch-mlir takes true for -1, and reads uint8 as int8."""
    return op[0].dtype in ("i1", "ui8") and op.result.dtype.startswith("complex")
