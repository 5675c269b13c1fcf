"""The ops of PyTorch that torch-mlir is known to get wrong. The first row that applies to an op wins."""

import math
from functools import partial

from ...guards.bounds import MOVES, before
from ...guards.operands import hides_its_index
from ...mlir.torch_ops import Op, RunTime, Tensor
from ..fault import LINALG, STABLEHLO, TOSA, conversion_fault, lowering_fault
from ..widening import bytes_in_int32, in_float32, in_float64, promoted, widened
from . import indices, loops, quantized_types, ranges, rewiring, sources, subnormals

# They do the same on signed and on unsigned bytes, and on booleans.
_MOVE_BITS = (
    "view reshape _unsafe_view permute transpose t slice select cat flip squeeze unsqueeze broadcast_to "
    "expand flatten unflatten clone contiguous repeat where index index_select gather embedding "
    "constant_pad_nd size to copy as_strided bitwise_and bitwise_or bitwise_xor bitwise_not item Int Float "
    "scatter index_put slice_scatter numel dim int_repr dequantize "
    "_make_per_tensor_quantized_tensor _make_per_channel_quantized_tensor"
)
_ADAPTIVE_POOLS = (
    "aten.adaptive_avg_pool1d aten.adaptive_avg_pool2d aten._adaptive_avg_pool2d "
    "aten.adaptive_avg_pool3d aten._adaptive_avg_pool3d "
    "aten.adaptive_max_pool1d aten.adaptive_max_pool2d aten.adaptive_max_pool3d"
)
_COMPARISONS = "aten.eq.Scalar aten.ne.Scalar aten.lt.Scalar aten.le.Scalar aten.gt.Scalar aten.ge.Scalar"
_PRODUCTS = ("convolution", "mm", "matmul", "bmm")
# sum-in-blocks has the same limit.
_LONGEST_PLAIN_SUM = 2**14
# torch-mlir folds a slice of so many entries.
_MOST_FOLDED = 16
_LARGEST = {"f16": 65504, "bf16": 3.38e38, "f32": 3.4e38, "f64": 3.4e38}


# Half precision, and values near zero or far from it.


@lowering_fault(
    "aten.add.Scalar aten.add.Tensor aten.clamp aten.clamp.Tensor aten.maximum aten.where.self",
    subnormals.with_its_readers_in_float64,
    [LINALG],
)
def subnormal_floor(op: Op) -> object:
    """IREE takes a number such as the one in `log(x + 1e-40)` for 0."""
    return subnormals.subnormals_of(op) and subnormals.readers_of(op)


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
        and not 2**-14 <= abs(op[1]) <= _LARGEST["f16"]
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


# Division, powers and shifts.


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
    return not _computes_on(op, "ui8")  # That comes here once it has been widened.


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


# NaNs and infinities.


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
    largest = _LARGEST.get(op.result.dtype, math.inf)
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


# Bytes and booleans.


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
    return _computes_on(op, "ui8") and op.name != "aten.clamp"


@lowering_fault("aten.*", bytes_in_int32, [LINALG, TOSA])
def byte_arithmetic(op: Op) -> object:
    """torch-mlir crashes on arithmetic in 8 or 16 bits, or writes ops that TOSA lacks."""
    # TOSA clamps and pools int8, and both have kernels that sum its products in int32.
    takes_int8 = op.family in ("relu", "max_pool2d") or op.name == "aten.clamp"
    takes_int8 |= op.family in _PRODUCTS and op.result.dtype not in ("si8", "si16")
    return _computes_on(op, "ui8", *() if takes_int8 else ("si8", "si16"))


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


@lowering_fault(_COMPARISONS, partial(widened, {"i1": "si32"}), [LINALG, STABLEHLO])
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


# Views, pads, pools and indices.


@lowering_fault("aten.view", rewiring.with_one_dynamic_size, [LINALG])
def dynamic_view(op: Op) -> object:
    """torch-mlir takes a dynamic size for 1 when a view merges it with another."""
    return op[0].shape.count(None) > 1 and op.result.shape.count(None) == 1


@lowering_fault("aten.arange.start_step", ranges.arange_of_floats, [LINALG])
def dynamic_range_of_floats(op: Op) -> object:
    """torch-mlir counts the entries in the dtype of the result, and PyTorch in float64."""
    has_floats = any(str(number.type) == "!torch.float" for number in list(op.operation.operands)[:3])
    return op.result.is_float and not op.result.is_static and (has_floats or op.result.is_half)


@lowering_fault("aten.constant_pad_nd", "windows.only_padding", [LINALG])
def pad_of_nothing(op: Op) -> object:
    """IREE drops a kernel that reads an empty tensor, with the pad of that."""
    return 0 in op[0].shape and 0 not in op.result.shape


@lowering_fault("aten.constant_pad_nd", "windows.constant_pad")
def cropping_pad(op: Op) -> object:
    """torch-mlir writes invalid ops for a pad that crops."""
    return isinstance(op[1], list) and any(isinstance(width, int) and width < 0 for width in op[1])


@lowering_fault(
    " ".join(f"aten.{mode}_pad{rank}d" for mode in ("reflection", "replication") for rank in (1, 2, 3)),
    "windows.edge_pad",
)
def cropping_edge_pad(op: Op) -> object:
    """torch-mlir may crash on a pad that crops."""
    return cropping_pad(op)


@lowering_fault("aten.max_pool1d aten.max_pool2d aten.max_pool3d", "pools.max_with_ceil_mode", [STABLEHLO])
def ceil_max_pool(op: Op) -> object:
    """torch-mlir misplaces the windows with `ceil_mode`."""
    return op[5] is True


@conversion_fault(_ADAPTIVE_POOLS, "pools.adaptive", [TOSA, STABLEHLO])
def adaptive_pool(op: Op) -> object:
    """torch-mlir has no lowering for uneven windows, or for three dims."""
    sizes = zip(op[0].shape[::-1], op[1][::-1], strict=False)
    return len(op[1]) == 3 or any(old and old % new for old, new in sizes)


@conversion_fault(_ADAPTIVE_POOLS, "pools.adaptive")
def dynamic_adaptive_pool(op: Op) -> object:
    """torch-mlir takes a dynamic size for a multiple of the result's, or crashes."""
    is_global_mean = "avg" in op.name and set(op[1]) == {1}
    return None in op[0].shape[-len(op[1]) :] and not is_global_mean


@conversion_fault("aten.roll", rewiring.with_wrapped_shifts)
def dynamic_roll(op: Op) -> object:
    """torch-mlir does not wrap a shift around a dynamic size."""
    return op[0].rank and any(
        isinstance(shift, RunTime) or (op[0].shape[dim] is None and abs(shift) > 1)
        for shift, dim in zip(op[1], op[2], strict=False)
    )


@conversion_fault("aten.avg_pool2d aten.avg_pool3d aten.max_pool2d aten.max_pool3d", "pools.with_its_strides")
def pool_without_strides(op: Op) -> object:
    """torch-mlir makes up strides that are left out, when it spreads a list of one entry over the dims."""
    return op[2] == [] and any(isinstance(one, list) and len(one) == 1 for one in op.operands)


@lowering_fault("aten.avg_pool3d", "pools.average_by_planes", [TOSA])
def average_pool_3d(op: Op) -> object:
    """torch-mlir has no lowering for it."""
    return True


@lowering_fault("aten.avg_pool2d aten.avg_pool3d", "pools.average", [TOSA, STABLEHLO])
def average_with_a_divisor(op: Op) -> object:
    """torch-mlir has no lowering for a divisor, or ignores it."""
    return op[6] is not None


@lowering_fault("aten.avg_pool2d aten.avg_pool3d", "pools.average", [STABLEHLO])
def average_with_ceil_mode(op: Op) -> object:
    """torch-mlir miscounts the windows with `ceil_mode`."""
    return op[4] is True


@lowering_fault("aten.max_pool1d aten.avg_pool1d", "pools.as_one_row", [TOSA])
def dynamic_signal_pool(op: Op) -> object:
    """torch-mlir writes a type with a size of -1."""
    return not op[0].is_static


@lowering_fault("aten.max_pool2d aten.avg_pool2d", output_types=[TOSA])
def dynamic_windows(op: Op) -> object:
    """torch-mlir miscounts the windows along a dynamic size."""
    # The lowering crops what the last window leaves over, which it computes from a size of -2**63.
    dilations, ceil_mode = (op[4], op[5]) if op.family == "max_pool2d" else ([1], op[4])
    lists = (values * 2 for values in (op[1], op[2] or op[1], op[3], dilations))
    return any(
        ceil_mode or (2**63 + 2 * pad - (taps - 1) * dilation - 1) % stride
        for size, taps, stride, pad, dilation in zip(op[0].shape[-2:], *lists, strict=False)
        if size is None and stride > 1
    )


@conversion_fault("aten.scatter.src aten.scatter_add aten.scatter_reduce.two", "windows.scatter")
def scatter(op: Op) -> object:
    """torch-mlir takes the index to be as large as the other operands, and crashes on a negative dim."""
    x, dim, index, source = op.operands[:4]
    return dim < 0 or any(
        None not in (size, other) and size != other
        for axis, (size, whole, given) in enumerate(zip(index.shape, x.shape, source.shape, strict=False))
        for other in ((given,) if axis == dim % x.rank else (given, whole))
    )


@lowering_fault("aten.view aten.broadcast_to", "windows.nothing", [LINALG])
def empty_reshape(op: Op) -> object:
    """torch-mlir crashes on an empty tensor."""
    return op.result.is_static and 0 in op.result.shape


@lowering_fault("aten.view", rewiring.as_zeros, [LINALG])
def dynamic_empty_view(op: Op) -> object:
    """torch-mlir crashes on an empty tensor that has a dynamic size."""
    return 0 in op.result.shape and not op.result.is_static


@lowering_fault("aten.matmul", "matrices.of_no_rows", [LINALG])
def matmul_of_no_rows(op: Op) -> object:
    """torch-mlir crashes on an empty batch that has a dynamic size."""
    return op[0].rank > 2 and op[1].rank > 1 and 0 in op.result.shape and not op.result.is_static


@conversion_fault(
    "aten.avg_pool1d aten.avg_pool2d aten.avg_pool3d aten.max_pool2d aten.max_pool3d "
    "aten.max_pool2d_with_indices aten.max_pool3d_with_indices",
    "pools.in_a_batch",
    [LINALG, STABLEHLO],
)
def unbatched_pool(op: Op) -> object:
    """torch-mlir has no lowering without a batch."""
    return op[0].rank == 1 + int(op.family.partition("pool")[2][0])


@lowering_fault("aten.index_put.hacked_twin", rewiring.as_its_operand, [LINALG])
def write_to_nothing(op: Op) -> object:
    """torch-mlir crashes if the slices that it writes are empty."""
    return 0 in op[0].shape[len(op[1]) :]


@conversion_fault("aten.slice.Tensor", "windows.slice_in_two")
def folded_slice(op: Op) -> object:
    """torch-mlir crashes when it folds a small slice of a constant, with a step of 3 or more."""
    if not (isinstance(op[4], int) and op[4] > 2):
        return False
    x, dim, start, end, step = op.operands
    is_small = x.is_static and op.result.is_static and 0 < math.prod(op.result.shape) <= _MOST_FOLDED
    if not (is_small and sources.may_fold(x)):
        return False
    taken = range(x.shape[dim])[start:end]
    return 2 * len(taken) % step


@conversion_fault("aten.where.self aten.where.ScalarSelf aten.where.ScalarOther", "windows.broadcast_choice")
def folded_choice(op: Op) -> object:
    """torch-mlir folds a choice by one constant to a literal, also where that would have a dynamic size."""
    return not op.result.is_static and sources.may_be_one_constant(op[0])


@lowering_fault("aten.grid_sampler", "sampling.grid_sample")
def grid_sampler(op: Op) -> object:
    """torch-mlir ignores the padding mode, and reads outside the image."""
    return op[0].rank == 4


@conversion_fault("aten.one_hot", indices.with_checked_classes, [LINALG])
def one_hot(op: Op) -> object:
    """torch-mlir gives zeros for a class that is out of range, which is an error."""
    return op[1] != -1


@conversion_fault("aten.index_select", indices.with_a_checked_index, [LINALG])
def folded_selection(op: Op) -> object:
    """torch-mlir folds it, whatever the index, if the dim has one entry or all entries are equal."""
    return hides_its_index(op[0], op[1])


@conversion_fault("aten.nonzero aten.masked_select onnx.NonZero onnx.NonMaxSuppression", output_types=[TOSA])
def size_from_values(op: Op) -> object:
    """TOSA has no size that depends on values; use `torch.where`, `topk` or `nonzero_static`."""
    return True


@conversion_fault("aten.masked_select", "windows.masked_select")
def masked_select(op: Op) -> object:
    """torch-mlir has no lowering for this op."""
    return True


@lowering_fault("aten.sort", "windows.sort", [TOSA])
def sort(op: Op) -> object:
    """torch-mlir has no lowering for this op, but for the first few entries of its result."""
    return True


@conversion_fault("aten.index.Tensor", "windows.masked_read")
def masked_read(op: Op) -> object:
    """torch-mlir takes a mask for a list of positions."""
    return any(index is not None and index.dtype in ("i1", "ui8") for index in op[1])


@lowering_fault("aten.index.Tensor_hacked_twin aten.index_put.hacked_twin", indices.in_int64, [LINALG])
def narrow_index(op: Op) -> object:
    """torch-mlir writes invalid ops for an index of int32."""
    return any(index.dtype == "si32" for index in op[1])


@lowering_fault("aten.index.Tensor_hacked_twin", indices.as_one_index, [LINALG])
def dynamic_indices(op: Op) -> object:
    """torch-mlir has no lowering where two indices share a dynamic dim."""
    return indices.share_a_dynamic_dim(op[1])


@conversion_fault("aten.index_put", "windows.masked_write")
def masked_write(op: Op) -> object:
    """torch-mlir lists the places of a mask, whose number depends on its values."""
    return any(index is not None and index.dtype in ("i1", "ui8") for index in op[1])


@conversion_fault("aten.index_put", "windows.index_put")
def gapped_write(op: Op) -> object:
    """torch-mlir has no lowering where a whole dim lies between its indices."""
    dims = [dim for dim, index in enumerate(op[1]) if index is not None]
    return all(op[1][dim].is_index for dim in dims) and dims[-1] - dims[0] >= len(dims)


@lowering_fault("aten.index_put.hacked_twin", indices.writing_rows, [TOSA])
def broadcast_write(op: Op) -> object:
    """torch-mlir has no lowering where its indices or values broadcast, as in a write to a cache."""
    x, given, values = op.operands[:3]
    is_plain = all(tensor.is_static for tensor in op.tensors) and all(index.is_index for index in given)
    return is_plain and any(values.shape != index.shape + x.shape[len(given) :] for index in given)


@lowering_fault("aten.index_put.hacked_twin", indices.as_a_slice, [LINALG])
def write_of_one_position(op: Op) -> object:
    """torch-mlir writes one position of a cache with a scatter, which iree-compile cannot read from text."""
    is_to_an_argument = op[0].producer is None and indices.may_be_negative_in(op)
    return is_to_an_argument and indices.one_position_along(op) is not None


@lowering_fault("aten.index_put.hacked_twin", indices.counting_from_the_start)
def negative_write(op: Op) -> object:
    """torch-mlir writes outside the tensor at a negative index."""
    return indices.may_be_negative_in(op)


@lowering_fault("aten.slice_scatter", indices.up_to_the_end)
def write_of_the_last_position(op: Op) -> object:
    """torch-mlir decomposes a write at the index -1 into one to the empty slice from -1 to 0."""
    return op.operands[3:5] == [-1, 0] and op[1].shape[op[2]] == 1


@lowering_fault("aten.slice_scatter", indices.within_its_dim, [STABLEHLO])
def open_ended_write(op: Op) -> object:
    """torch-mlir lists each position up to an end that lies past the dim, which takes all the memory."""
    size, start, end = op[0].shape[op[2]], op[3], op[4]
    if not (isinstance(start, int) and isinstance(end, int)):
        return False
    if size is None:
        return (written := indices.written_range(op)) is None or end > written.stop
    return start < -size or end > size


@lowering_fault("aten.index.Tensor_hacked_twin", indices.counting_from_the_start, [STABLEHLO])
def negative_read(op: Op) -> object:
    """torch-mlir takes a negative index for 0."""
    return indices.may_be_negative_in(op)


@lowering_fault(
    "aten.avg_pool1d aten.avg_pool2d aten.max_pool1d aten.max_pool2d aten.convolution", output_types=[TOSA]
)
def wide_integer_windows(op: Op) -> object:
    """TOSA has no pool or convolution of int32."""
    return op[0].is_index


@lowering_fault("aten.max_pool3d aten.max_pool3d_with_indices", output_types=[LINALG])
def integer_pool(op: Op) -> object:
    """torch-mlir crashes on integers."""
    return not op[0].is_float


@lowering_fault("aten.scatter_reduce.two")
def integer_mean(op: Op) -> object:
    """torch-mlir rounds a mean of integers towards zero, and not down."""
    return op[4] == "mean" and not op[0].is_float


# The rest.


@conversion_fault(
    _COMPARISONS, partial(widened, dict.fromkeys(("i1", "ui8", "si8", "si16", "si32", "si64"), "f32"))
)
def comparison_of_integers(op: Op) -> object:
    """torch-mlir crashes when it folds it for a constant of integers and a float, and takes true for -1."""
    differ = str(op.operation.operands[1].type) != "!torch.int" or op[0].dtype == "i1"
    return differ and not op[0].is_float and sources.may_fold(op[0])


@conversion_fault(_COMPARISONS, rewiring.with_a_float)
def comparison_with_an_integer(op: Op) -> object:
    """torch-mlir folds it wrongly for a constant of floats, so that 7.0 is not 7."""
    is_an_integer = str(op.operation.operands[1].type) in ("!torch.int", "!torch.bool")
    return op[0].is_float and is_an_integer and (isinstance(op[1], int) or sources.may_fold(op[0]))


@conversion_fault("vtensor.literal", rewiring.as_dense)
def resource_of_one_entry(op: Op) -> object:
    """Folders take a resource of one entry for a dense constant, and so read stray memory or hang."""
    elements = op.operation.attributes["value"]
    is_resource = set(elements.type.shape) <= {1} and str(elements).startswith("dense_resource")
    return is_resource and op.result.constant is not None


@lowering_fault("aten.clamp.Tensor", "arithmetic.clamp", [STABLEHLO])
def dynamic_clamp(op: Op) -> object:
    """torch-mlir does not broadcast the bounds to a dynamic size, and may crash."""
    return not op[0].is_static


@conversion_fault("aten.instance_norm", "arithmetic.instance_norm")
def dynamic_instance_norm(op: Op) -> object:
    """torch-mlir takes a dynamic size for -1, or crashes."""
    return not op[0].is_static


@lowering_fault("aten.scaled_dot_product_attention", "arithmetic.attention", [LINALG])
def attention(op: Op) -> object:
    """torch-mlir's own loops give 0 where its scores lie hundreds apart."""
    return True


@conversion_fault("aten.scaled_dot_product_attention", "arithmetic.attention", [LINALG])
def plain_attention(op: Op) -> object:
    """torch-mlir decomposes it where it has no mask, and then gives NaN if all scores are minus infinity."""
    return op[3] is None and not (op[4] or op[5] or op[7])


@conversion_fault("aten.scaled_dot_product_attention", "arithmetic.attention", [TOSA, STABLEHLO])
def hidden_attention(op: Op) -> object:
    """torch-mlir gives NaN, and not 0, for a query from which every key is hidden."""
    return not op[4]


@conversion_fault("aten.logit", "arithmetic.logit")
def logit(op: Op) -> object:
    """torch-mlir takes the other bound where the two cross."""
    return op[1] is not None


@conversion_fault("aten.softshrink", "arithmetic.softshrink")
def softshrink(op: Op) -> object:
    """torch-mlir is wrong below the negative limit."""
    return True


@lowering_fault("aten.polar", "arithmetic.polar", [LINALG])
def polar(op: Op) -> object:
    """torch-mlir does not broadcast its operands."""
    return op[0].shape != op[1].shape


@conversion_fault("aten.hardshrink", "arithmetic.hardshrink")
def hardshrink(op: Op) -> object:
    """torch-mlir drops NaNs."""
    return True


@conversion_fault("aten.lerp.Scalar aten.lerp.Tensor", "arithmetic.lerp")
def lerp(op: Op) -> object:
    """torch-mlir always starts from the first operand, and loses the second if that is much smaller."""
    return op.result.is_float


@conversion_fault("aten.threshold_backward", "arithmetic.threshold_backward")
def threshold_backward(op: Op) -> object:
    """torch-mlir drops the gradient at a NaN."""
    return op[1].is_float


@conversion_fault("aten.tanh_backward", "arithmetic.tanh_backward")
def tanh_backward(op: Op) -> object:
    """torch-mlir subtracts two products, which makes a NaN of an infinite gradient."""
    return True


@lowering_fault("aten.diagonal", "matrices.diagonal", [TOSA])
def diagonal(op: Op) -> object:
    """torch-mlir multiplies by a mask, so that a NaN beside the diagonal spreads to it."""
    return op[0].is_float


@conversion_fault("aten.fmax aten.fmin", "arithmetic.extreme")
def fmax(op: Op) -> object:
    """torch-mlir gives operands that broadcast the wrong types."""
    return True


@lowering_fault("prim.Loop", loops.with_a_counter, [LINALG])
def counted_while_loop(op: Op) -> object:
    """torch-mlir drops either the limit or the condition of a loop that has both."""
    is_counted = op[0] != loops.ENDLESS or list(loops.body_of(op).arguments[0].uses)
    return is_counted and not loops.only_counts(op)


@lowering_fault("prim.Loop", loops.with_a_hidden_start, [LINALG])
def while_loop(op: Op) -> object:
    """torch-mlir never ends a loop whose condition is known to hold at the start."""
    return not (loops.only_counts(op) or loops.hides_its_start(op))


@lowering_fault("prim.If", loops.with_copies, [LINALG])
def branch_that_chooses(op: Op) -> object:
    """torch-mlir folds a choice between two given tensors to an op that it then refuses."""
    return loops.only_chosen(op)


@lowering_fault("aten.embedding_bag.padding_idx", "segments.embedding_bag")
def embedding_bag(op: Op) -> object:
    """torch-mlir has only the sum, checks no offset, and ignores weights and the index of padding."""
    return True


@conversion_fault("aten.repeat_interleave.Tensor", "segments.repeated_indices", [LINALG])
def repeats_in_a_tensor(op: Op) -> object:
    """torch-mlir needs an `output_size`, and fills it whatever the repeats add up to."""
    return True


@conversion_fault(
    "aten.var aten.var.dim aten.var.correction aten.var_mean aten.var_mean.dim aten.var_mean.correction "
    "aten.std aten.std.dim aten.std.correction"
)
def empty_variance(op: Op) -> object:
    """torch-mlir gives a number for the variance of nothing."""
    return 0 in op[0].shape and 0 not in op.result.shape


@conversion_fault("aten.native_layer_norm")
def empty_layer_norm(op: Op) -> object:
    """torch-mlir gives an empty row the mean NaN, and PyTorch 0."""
    return 0 in op[0].shape and 0 not in op.results[1].shape and list(op.operation.results[1].uses)


@conversion_fault("aten.*", rewiring.with_a_dim)
def dim_of_a_scalar(op: Op) -> object:
    """torch-mlir fails, hangs or crashes on a reduction, softmax or scan along a dim of a 0-d tensor."""
    if not any(str(value.type).startswith("!torch.vtensor<[],") for value in op.operation.operands[:1]):
        return False
    keeps_its_shape = any(word in op.name for word in ("softmax", "cumsum", "cumprod"))
    return op.has_operand("dim") and (op.has_operand("keepdim") or keeps_its_shape)


def _computes_on(op: Op, *dtypes: str) -> bool:
    has_one = any(str(value.type).endswith(dtypes, 0, -1) for value in op.operation.operands)
    if not has_one or op.family in _MOVE_BITS.split() or not op.results or not isinstance(op.result, Tensor):
        return False
    return not any(tensor.dtype.startswith("!torch.q") for tensor in op.tensors)


def _numbers(operand: object) -> list[float]:
    """The entries of a constant. The list is empty if only a run can tell them."""
    if not isinstance(operand, Tensor):
        return [operand] if isinstance(operand, int | float) else []
    if (producer := operand.producer) and producer.name == "prim.NumToTensor.Scalar":
        return _numbers(producer[0])
    return [] if operand.constant is None else operand.constant.ravel().tolist()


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
