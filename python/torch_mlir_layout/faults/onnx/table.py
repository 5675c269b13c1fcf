"""The ONNX ops that torch-mlir is known to convert wrongly. The first row that applies to an op wins."""

import math

from ...mlir.torch_ops import Op
from ..fault import STABLEHLO, TOSA, conversion_fault
from ..widening import in_float32

# Pads, slices, pools and sampling.


@conversion_fault("onnx.Pad", "windows.pad")
def onnx_pad(op: Op) -> object:
    """torch-mlir never finishes a pad that wraps, and misplaces one that crops."""
    mode, pads = op.get("mode", "constant"), op[1].constant
    return mode == "wrap" or (pads is not None and (mode != "constant" or (pads < 0).any()))


@conversion_fault("onnx.Slice", "windows.strided_slice")
def onnx_reversed_slice(op: Op) -> object:
    """torch-mlir miscounts the entries of a slice with a negative step."""
    # Exporters reverse a whole list of pads so, which torch-mlir gets right, and can then compute ahead.
    if op[4] is None or not all(operand is None or operand.is_constant for operand in op.operands[1:]):
        return False
    cuts = zip(*(op[index].constant for index in (1, 2, 4)), strict=False)
    return any(step < 0 and not (start == step == -1 and end < -(2**30)) for start, end, step in cuts)


@conversion_fault("onnx.GridSample", "sampling.grid_sample")
def onnx_grid_sample(op: Op) -> object:
    """torch-mlir rounds to the wrong pixel, and reads outside the image."""
    return True


@conversion_fault("onnx.ConvTranspose", "windows.conv_transpose")
def onnx_conv_transpose(op: Op) -> object:
    """torch-mlir mishandles uneven and automatic pads."""
    pads = op.get("pads", [])
    return (
        pads[: len(pads) // 2] != pads[len(pads) // 2 :]
        or op.get("auto_pad", "NOTSET") != "NOTSET"
        or op.get("output_shape")
    )


@conversion_fault("onnx.AveragePool onnx.LpPool", "windows.average_pool")
def onnx_average_pool(op: Op) -> object:
    """torch-mlir miscounts a window that overhangs."""
    return op.get("ceil_mode") and None not in op[0].shape[2:] + op.result.shape[2:]


@conversion_fault("onnx.AveragePool", "windows.average_pool", [TOSA, STABLEHLO])
def onnx_dilated_pool(op: Op) -> object:
    """torch-mlir drops the dilations."""
    # The importer appends the dilations to the strides, where only the lowering to linalg looks for them.
    return max(op.get("dilations") or [1]) > 1


# Quantized ops.


@conversion_fault("onnx.QuantizeLinear", "quantized.quantize_linear")
def onnx_quantize(op: Op) -> object:
    """torch-mlir mishandles uint8, and scales by channel or block."""
    return _is_not_plain_int8(op)


@conversion_fault("onnx.QuantizeLinear", "quantized.quantize_linear", [TOSA])
def onnx_quantize_ties(op: Op) -> object:
    """torch-mlir multiplies by the reciprocal of the scale, which moves ties."""
    # The reciprocal of a power of two is exact.
    scale = op[1].constant
    return scale is None or any(math.frexp(value)[0] != 0.5 for value in scale.flat)


@conversion_fault("onnx.DequantizeLinear", "quantized.dequantize_linear")
def onnx_dequantize(op: Op) -> object:
    """torch-mlir mishandles uint8, and scales by channel or block."""
    return _is_not_plain_int8(op)


@conversion_fault("onnx.DynamicQuantizeLinear", "quantized.dynamic_quantize")
def onnx_dynamic_quantize(op: Op) -> object:
    """torch-mlir gives a tensor of zeros the scale 0."""
    return True


@conversion_fault("onnx.QLinearConv", "quantized.qlinear_conv")
def onnx_qlinear_conv(op: Op) -> object:
    """torch-mlir is wrong with a scale for each channel."""
    return True


@conversion_fault("onnx.QLinearMatMul", "quantized.qlinear_matmul")
def onnx_qlinear_matmul(op: Op) -> object:
    """torch-mlir is wrong on a batch."""
    return True


@conversion_fault("onnx.ConvInteger onnx.MatMulInteger", "quantized.integer_product", [TOSA, STABLEHLO])
def onnx_integer_product(op: Op) -> object:
    """torch-mlir mishandles uint8, and multiplies in int32, which TOSA lacks."""
    return True


# The rest.


@conversion_fault("onnx.LpNormalization", "arithmetic.lp_normalization")
def onnx_lp_normalization(op: Op) -> object:
    """torch-mlir gives NaN for a row of zeros."""
    return True


@conversion_fault("onnx.LRN", "arithmetic.lrn")
def onnx_lrn(op: Op) -> object:
    """torch-mlir overflows in half precision."""
    return True


@conversion_fault("onnx.ReduceLogSumExp", "arithmetic.log_sum_exp")
def onnx_log_sum_exp(op: Op) -> object:
    """torch-mlir computes it in float64, and overflows above 709."""
    return op[1] is None or op[1].is_constant


@conversion_fault("onnx.DepthToSpace", "windows.pixel_shuffle")
def onnx_depth_to_space(op: Op) -> object:
    """torch-mlir misplaces the channels in the mode CRD."""
    return op.get("mode") == "CRD"


@conversion_fault("onnx.Pow", "arithmetic.integer_power", [TOSA])
def onnx_integer_power(op: Op) -> object:
    """torch-mlir computes a power of integers in float64."""
    return not op[0].is_float


@conversion_fault("onnx.ArgMax onnx.ArgMin", "arithmetic.last_extreme")
def onnx_last_extreme(op: Op) -> object:
    """torch-mlir takes a dynamic size for -1 when it selects the last index."""
    return op.get("select_last_index") and not op[0].is_static


@conversion_fault("onnx.GRU onnx.LSTM onnx.RNN", "recurrent.unrolled", [TOSA, STABLEHLO])
def onnx_recurrent(op: Op) -> object:
    """torch-mlir writes a loop, which this lowering lacks."""
    return True


@conversion_fault("onnx.LSTM", "recurrent.unrolled")
def onnx_peepholes(op: Op) -> object:
    """torch-mlir ignores peepholes."""
    return op[7]


@conversion_fault("onnx.STFT", "spectra.stft")
def onnx_stft(op: Op) -> object:
    """torch-mlir loops over the frames, in complex numbers."""
    return True


@conversion_fault(
    "onnx.ReduceMean onnx.ReduceL2 onnx.ReduceLogSum onnx.GlobalAveragePool onnx.LpPool onnx.Softmax "
    "onnx.LogSoftmax onnx.InstanceNormalization onnx.GroupNormalization onnx.LayerNormalization",
    in_float32,
)
def onnx_half_sums(op: Op) -> object:
    """torch-mlir keeps the sums within it in half precision."""
    return op[0].is_half


@conversion_fault("onnx.InstanceNormalization", "arithmetic.instance_norm")
def onnx_dynamic_instance_norm(op: Op) -> object:
    """torch-mlir takes a dynamic size for -1, or crashes."""
    return not op[0].is_static


def _is_not_plain_int8(op: Op) -> bool:
    parameters = [operand for operand in op.operands[1:] if operand is not None]
    plain = all(operand.is_constant and math.prod(operand.shape) == 1 for operand in parameters)
    return not plain or len(parameters) < 2 or {op[0].dtype, op.result.dtype} != {"si8", "f32"}
