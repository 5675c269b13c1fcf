"""What becomes of each ONNX op that departs from its form in `forms.py`. The first row that applies wins.

A condition says more than `departure(op)` where the fault lies in the values or types of the operands.
"""

import math

from ...guards.bounds import before
from ...mlir.torch_ops import Op
from ..aten import ranges
from ..aten.sources import may_be_one_constant
from ..fault import LINALG, STABLEHLO, TOSA, conversion_fault
from ..widening import in_float32
from . import extents, loops
from .forms import departure

# Pads, slices and other moves.


@conversion_fault("onnx.Where", "indexing.where")
def onnx_folded_choice(op: Op) -> object:
    """torch-mlir folds a choice by one constant to a literal, also where that would have a dynamic size."""
    return not op.result.is_static and may_be_one_constant(op[0])


@conversion_fault("onnx.Pad", extents.pad)
def onnx_run_time_pad(op: Op) -> object:
    """torch-mlir writes outside the result if a pad turns out to crop."""
    return not op[1].is_constant and op.get("mode", "constant") == "constant"


@conversion_fault("onnx.Pad", "windows.pad")
def onnx_pad(op: Op) -> object:
    """torch-mlir never finishes a pad that wraps, and misplaces one that crops."""
    return op.get("mode", "constant") != "constant" or (op[1].is_constant and (op[1].constant < 0).any())


@conversion_fault("onnx.Slice", extents.strided_slice)
def onnx_slice(op: Op) -> object:
    """torch-mlir miscounts the entries of a slice with a negative step, or a huge one."""
    if departure(op) or op[4] is None:
        return departure(op)
    # Exporters reverse a whole list of pads so, which torch-mlir gets right, and can then compute ahead.
    bounds = [op[index].constant for index in (1, 2, 4)]
    reverses = all(one is not None for one in bounds) and all(
        start == step == -1 and end < -(2**30) for start, end, step in zip(*bounds, strict=True)
    )
    steps = op[4].constant
    return op[3] is None or ((steps < 0).any() and not reverses) or (steps > extents.LONGEST_STEP).any()


@conversion_fault("onnx.Slice", extents.strided_slice, [TOSA, STABLEHLO])
def onnx_reversal(op: Op) -> object:
    """torch-mlir keeps the negative step of a slice that reverses a whole dim, which this lowering lacks."""
    return op[4] is not None and (op[4].constant < 0).any() and (op[0].rank > 2 or not op[0].is_index)


@conversion_fault("onnx.Expand", extents.expand)
def onnx_expand(op: Op) -> object:
    """torch-mlir takes it that a dynamic size is not 1, and that the shape has every dim."""
    return departure(op) or not op[0].is_static or op[1].shape != (op.result.rank,)


@conversion_fault("onnx.Range", ranges.onnx_range)
def onnx_range(op: Op) -> object:
    """torch-mlir gives an empty range a negative length, and may miscount one of floats."""
    if op[0].constant == 0 and op[2].constant == 1 and not op.result.is_float:
        source = before(op[1], ("Gather", "Slice", "Squeeze", "Reshape", "Cast")).producer
        if source and source.name == "onnx.Shape":
            return False
    return not op.result.is_static


@conversion_fault("onnx.ReverseSequence", "indexing.reverse_sequence")
def onnx_reverse_sequence(op: Op) -> object:
    """torch-mlir's slices of computed lengths cannot be compiled."""
    return True


@conversion_fault("onnx.Squeeze", extents.squeeze)
def onnx_squeeze(op: Op) -> object:
    """torch-mlir does not notice if a dynamic size is 1, which changes the rank."""
    return op[1] is None and not op[0].is_static


@conversion_fault("onnx.DepthToSpace onnx.SpaceToDepth", "indexing.move_blocks")
def onnx_depth_to_space(op: Op) -> object:
    """torch-mlir misplaces the channels in the mode CRD, and cannot divide a dynamic size."""
    return departure(op)


@conversion_fault("onnx.ScatterElements", "indexing.scatter_elements")
def onnx_scatter_elements(op: Op) -> object:
    """torch-mlir lacks the reductions max and min."""
    return departure(op)


# Windows and sampling.


@conversion_fault("onnx.GridSample", "sampling.grid_sample")
def onnx_grid_sample(op: Op) -> object:
    """torch-mlir has no conversion for most of its modes."""
    return departure(op)


@conversion_fault("onnx.AffineGrid", "sampling.affine_grid")
def onnx_affine_grid(op: Op) -> object:
    """torch-mlir lacks it."""
    return departure(op)


@conversion_fault("onnx.ConvTranspose", "windows.conv_transpose")
def onnx_conv_transpose(op: Op) -> object:
    """torch-mlir mishandles uneven and automatic pads."""
    return departure(op)


@conversion_fault("onnx.AveragePool", "pools.average_pool")
def onnx_average_pool(op: Op) -> object:
    """torch-mlir miscounts overhanging windows, drops dilations, and pads as if a dynamic size were -1."""
    # It appends the dilations to the strides, which only its pool of images allows for.
    return departure(op) or op[0].rank != 4


@conversion_fault("onnx.LpPool", "pools.lp_pool")
def onnx_lp_pool(op: Op) -> object:
    """torch-mlir miscounts a window that overhangs."""
    return departure(op)


@conversion_fault("onnx.MaxPool", "pools.max_pool_with_indices")
def onnx_max_pool_indices(op: Op) -> object:
    """torch-mlir counts the indices within each plane, and ONNX through the whole tensor."""
    return len(op.results) > 1 and list(op.operation.results[1].uses)


@conversion_fault("onnx.MaxPool", "pools.max_pool")
def onnx_max_pool(op: Op) -> object:
    """torch-mlir pads as if a dynamic size were -1, and keeps a last window that is all padding."""
    return departure(op) and not onnx_max_pool_indices(op)


@conversion_fault("onnx.MaxUnpool", "pools.max_unpool")
def onnx_max_unpool(op: Op) -> object:
    """torch-mlir counts the indices within each plane, and ONNX through the whole tensor."""
    return departure(op)


# Quantized ops.


@conversion_fault("onnx.QuantizeLinear", "quantized.quantize_linear")
def onnx_quantize(op: Op) -> object:
    """torch-mlir mishandles uint8, and scales by channel or block."""
    return departure(op) or not _is_int8_per_tensor(op)


@conversion_fault("onnx.QuantizeLinear", "quantized.quantize_linear", [TOSA])
def onnx_quantize_ties(op: Op) -> object:
    """torch-mlir multiplies by the reciprocal of the scale, which moves ties."""
    # The reciprocal of a power of two is exact.
    return math.frexp(op[1].constant.item())[0] != 0.5


@conversion_fault("onnx.DequantizeLinear", "quantized.dequantize_linear")
def onnx_dequantize(op: Op) -> object:
    """torch-mlir mishandles uint8, and scales by channel or block."""
    return departure(op) or not _is_int8_per_tensor(op)


@conversion_fault("onnx.DynamicQuantizeLinear", "quantized.dynamic_quantize")
def onnx_dynamic_quantize(op: Op) -> object:
    """torch-mlir gives a tensor of zeros the scale 0."""
    return departure(op)


@conversion_fault("onnx.QLinearConv", "quantized.qlinear_conv")
def onnx_qlinear_conv(op: Op) -> object:
    """torch-mlir is wrong with a scale for each channel."""
    return departure(op)


@conversion_fault("onnx.QLinearMatMul", "quantized.qlinear_matmul")
def onnx_qlinear_matmul(op: Op) -> object:
    """torch-mlir is wrong on a batch."""
    return departure(op)


@conversion_fault("onnx.ConvInteger onnx.MatMulInteger", "quantized.integer_product", [TOSA, STABLEHLO])
def onnx_integer_product(op: Op) -> object:
    """torch-mlir mishandles uint8, and multiplies in int32, which TOSA lacks."""
    return True


@conversion_fault("onnx.ConvInteger onnx.MatMulInteger", "quantized.integer_product")
def onnx_odd_integer_product(op: Op) -> object:
    """torch-mlir lacks uneven pads, and takes the zero points of rows for those of columns."""
    per_tensor = op.operands[2 : 3 if op.name == "onnx.MatMulInteger" else 4]
    lacks_a_kernel = op.name == "onnx.ConvInteger" and op[0].rank != 4
    return (
        departure(op)
        or lacks_a_kernel
        or any(zero is not None and set(zero.shape) - {1} for zero in per_tensor)
    )


# Arithmetic, reductions and norms.


@conversion_fault("onnx.Max onnx.Mean onnx.Min onnx.Sum", "arithmetic.pairwise")
def onnx_many_operands(op: Op) -> object:
    """torch-mlir gives the partial results of three or more operands the wrong types."""
    return departure(op)


@conversion_fault("onnx.Mod", "arithmetic.fmod")
def onnx_fmod(op: Op) -> object:
    """torch-mlir subtracts a rounded product, so that 1 modulo 0.1 is 0."""
    return op.get("fmod") and op[0].is_float


@conversion_fault("onnx.Equal", "arithmetic.equal")
def onnx_equal(op: Op) -> object:
    """torch-mlir takes a NaN to equal itself, wherever the two operands turn out to be one."""
    return op[0].is_float and not (op[0].is_constant or op[1].is_constant)


@conversion_fault("onnx.Selu", "arithmetic.selu")
def onnx_selu_defaults(op: Op) -> object:
    """torch-mlir's default factors have only six digits."""
    return None in (op.get("alpha"), op.get("gamma"))


@conversion_fault("onnx.Sign", "arithmetic.sign")
def onnx_sign(op: Op) -> object:
    """torch-mlir gives a NaN the sign 0, which ONNX Runtime does only in half precision."""
    return op[0].is_float and not op[0].is_half


@conversion_fault("onnx.Pow", "arithmetic.integer_power", [TOSA])
def onnx_integer_power(op: Op) -> object:
    """torch-mlir computes a power of integers in float64."""
    return not op[0].is_float


@conversion_fault("onnx.Pow", "arithmetic.integer_power")
def onnx_whole_power(op: Op) -> object:
    """torch-mlir raises integers to a constant power in float64, by an op that is invalid."""
    exponent = op[1].constant
    return not (op[0].is_float or op[1].is_float) and exponent is not None and (exponent >= 0).all()


@conversion_fault("onnx.Cast", "arithmetic.cast")
def onnx_cast_to_int16(op: Op) -> object:
    """torch-mlir lacks this type."""
    return op.result.dtype == "si16"


@conversion_fault("onnx.Gemm", "arithmetic.gemm")
def onnx_gemm(op: Op) -> object:
    """torch-mlir drops `alpha` if there is no bias."""
    return departure(op)


@conversion_fault(
    "onnx.ReduceL2 onnx.ReduceLogSum onnx.ReduceLogSumExp onnx.ReduceProd", "arithmetic.reduction"
)
def onnx_reduction(op: Op) -> object:
    """torch-mlir crashes on a dim of size 1, overflows, or lacks dynamic sizes."""
    return departure(op)


@conversion_fault("onnx.ArgMax onnx.ArgMin", "arithmetic.last_extreme")
def onnx_last_extreme(op: Op) -> object:
    """torch-mlir takes a dynamic size for -1 when it selects the last index."""
    return op.get("select_last_index")


@conversion_fault("onnx.CumSum", "arithmetic.exclusive_sums")
def onnx_exclusive_sums(op: Op) -> object:
    """torch-mlir subtracts each entry from a sum that includes it, which loses the smaller terms."""
    return op.get("exclusive")


@conversion_fault("onnx.LpNormalization", "arithmetic.lp_normalization")
def onnx_lp_normalization(op: Op) -> object:
    """torch-mlir gives NaN for a row of zeros."""
    return departure(op)


@conversion_fault("onnx.LRN", "arithmetic.lrn")
def onnx_lrn(op: Op) -> object:
    """torch-mlir overflows in half precision."""
    return departure(op)


@conversion_fault(
    "onnx.ReduceMean onnx.GlobalAveragePool onnx.GlobalLpPool onnx.Softmax onnx.LogSoftmax "
    "onnx.InstanceNormalization onnx.GroupNormalization onnx.LayerNormalization",
    in_float32,
)
def onnx_half_sums(op: Op) -> object:
    """torch-mlir keeps the sums within it in half precision."""
    return op[0].is_half


@conversion_fault("onnx.InstanceNormalization", "arithmetic.instance_norm")
def onnx_dynamic_instance_norm(op: Op) -> object:
    """torch-mlir takes a dynamic size for -1, or crashes."""
    return departure(op)


@conversion_fault("onnx.LayerNormalization", "arithmetic.layer_norm")
def onnx_layer_norm(op: Op) -> object:
    """torch-mlir lacks weights that broadcast and a mean alone, and takes a dynamic size for -1."""
    shape = op[0].shape[op.get("axis", -1) :]
    has_plain_weights = all(weight is None or weight.shape == shape for weight in op.operands[1:])
    return departure(op) or None in shape or not has_plain_weights or len(op.results) > 1


@conversion_fault("onnx.NegativeLogLikelihoodLoss onnx.SoftmaxCrossEntropyLoss", "arithmetic.loss")
def onnx_loss(op: Op) -> object:
    """torch-mlir mishandles the weights of the classes, and lacks most shapes."""
    return departure(op)


@conversion_fault("onnx.DFT", "spectra.dft")
def onnx_dft(op: Op) -> object:
    """torch-mlir loops over the entries, in complex numbers."""
    return departure(op)


@conversion_fault("onnx.Compress", "detectors.compress")
def onnx_compress(op: Op) -> object:
    """torch-mlir has no lowering for the ops that it converts this to."""
    return departure(op)


@conversion_fault("onnx.STFT", "spectra.stft")
def onnx_stft(op: Op) -> object:
    """torch-mlir loops over the frames, in complex numbers."""
    return departure(op)


# Detectors.


@conversion_fault("onnx.NonMaxSuppression", "detectors.suppress")
def onnx_suppression(op: Op) -> object:
    """torch-mlir takes one class of one image, and fails a call that has a score below the threshold."""
    return True


@conversion_fault("onnx.TopK", "detectors.top_few", [LINALG])
def onnx_top_few(op: Op) -> object:
    """torch-mlir sorts all the entries."""
    count, k = op[0].shape[op.get("axis", -1)], op[1].constant
    return op.get("largest", 1) and count and k is not None and 0 < 256 * k.item() <= count


@conversion_fault("onnx.RoiAlign", "detectors.roi_align")
def onnx_roi_align(op: Op) -> object:
    """torch-mlir makes an op of it that has no lowering."""
    return True


@conversion_fault("onnx.DeformConv", "detectors.deformable_convolution")
def onnx_deformable_convolution(op: Op) -> object:
    """torch-mlir makes an op of it that has no lowering."""
    return True


# Loops.


@conversion_fault("onnx.GRU onnx.LSTM onnx.RNN", "recurrent.unrolled", [TOSA, STABLEHLO])
def onnx_recurrent(op: Op) -> object:
    """torch-mlir writes a loop, which this lowering lacks."""
    return True


@conversion_fault("onnx.GRU onnx.LSTM onnx.RNN", loops.recurrent)
def onnx_long_recurrent(op: Op) -> object:
    """torch-mlir ignores `sequence_lens`, peepholes and most activations, at a dynamic length too."""
    return departure(op) and not _can_be_unrolled(op)


@conversion_fault("onnx.GRU onnx.LSTM onnx.RNN", "recurrent.unrolled")
def onnx_odd_recurrent(op: Op) -> object:
    """torch-mlir ignores `sequence_lens`, peepholes and most activations."""
    return departure(op) and _can_be_unrolled(op)


@conversion_fault("onnx.Loop", loops.loop)
def onnx_loop(op: Op) -> object:
    """torch-mlir lacks the outputs of each iteration, and heeds either the count or the condition."""
    return departure(op)


@conversion_fault("onnx.Scan", loops.scan)
def onnx_scan(op: Op) -> object:
    """torch-mlir ignores the axes and the directions."""
    return departure(op)


# ONNX Runtime's own ops.


def _of_onnx_runtime(*names: str) -> str:
    return " ".join(f"onnx.com.microsoft.{name}" for name in names)


@conversion_fault(_of_onnx_runtime("MatMulNBits"), "language.matmul_n_bits")
def onnx_matmul_n_bits(op: Op) -> object:
    """torch-mlir's conversion is not known to be right, and cannot be lowered."""
    return True


@conversion_fault(_of_onnx_runtime("GatherBlockQuantized"), "language.gather_blocks")
def onnx_quantized_gather(op: Op) -> object:
    """torch-mlir lacks this op."""
    return True


@conversion_fault(_of_onnx_runtime("SimplifiedLayerNormalization"), "language.rms_norm")
def onnx_simplified_norm(op: Op) -> object:
    """torch-mlir's conversion is not known to be right."""
    return True


@conversion_fault(
    _of_onnx_runtime("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), "language.skip_norm"
)
def onnx_skip_norm(op: Op) -> object:
    """torch-mlir's conversion is not known to be right."""
    return True


@conversion_fault(_of_onnx_runtime("BiasGelu", "FastGelu", "QuickGelu"), "language.gelu")
def onnx_fused_gelu(op: Op) -> object:
    """torch-mlir lacks these ops."""
    return True


@conversion_fault(_of_onnx_runtime("RotaryEmbedding"), "language.rotary_embedding")
def onnx_runtimes_rotary_embedding(op: Op) -> object:
    """torch-mlir makes an op of it that only IREE lowers."""
    return True


@conversion_fault(_of_onnx_runtime("GroupQueryAttention"), "language.grouped_attention")
def onnx_grouped_attention(op: Op) -> object:
    """torch-mlir's conversion is not known to be right."""
    return True


# All that is left.


@conversion_fault("onnx.*")
def onnx_unchecked_form(op: Op) -> object:
    """torch-mlir is not known to convert it rightly."""
    # An op of another domain has that in its name. torch-mlir leaves it alone.
    return op.name.count(".") == 1 and departure(op)


def _can_be_unrolled(op: Op) -> bool:
    return 0 < (op[0].shape[op.get("layout", 0)] or 0) <= loops.MOST_UNROLLED


def _is_int8_per_tensor(op: Op) -> bool:
    is_per_tensor = op[2] is not None and all(set(operand.shape) <= {1} for operand in op.operands[1:])
    return is_per_tensor and {op[0].dtype, op.result.dtype} == {"si8", "f32"}
