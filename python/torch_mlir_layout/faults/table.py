"""The conversions and lowerings of torch-mlir that are known to give wrong values, to crash or to hang."""

from functools import partial

from . import conditions as when
from .fault import LINALG, STABLEHLO, TOSA, Fault, Step

Early = partial(Fault, step=Step.TO_BACKEND)

FAULTS = [
    # The conversion of ONNX.
    Early(
        "onnx-resize",
        "onnx.Resize",
        "torch-mlir samples other points than ONNX does",
        when.resizes_static_sizes,
        "resize.onnx_resize",
    ),
    Early(
        "onnx-pad",
        "onnx.Pad",
        "torch-mlir never finishes a pad that wraps, and misplaces one that crops",
        when.wraps_or_crops,
        "windows.onnx_pad",
    ),
    Early(
        "onnx-reversed-slice",
        "onnx.Slice",
        "torch-mlir miscounts the entries of a slice with a negative step",
        when.steps_backwards,
        "windows.onnx_slice",
    ),
    Early(
        "onnx-grid-sample",
        "onnx.GridSample",
        "torch-mlir rounds to the wrong pixel, and reads outside the image",
        repair="windows.onnx_grid_sample",
    ),
    Early(
        "onnx-conv-transpose",
        "onnx.ConvTranspose",
        "torch-mlir misplaces uneven and automatic pads",
        when.pads_unevenly,
        "windows.onnx_conv_transpose",
    ),
    Early(
        "onnx-quantize",
        "onnx.QuantizeLinear",
        "torch-mlir mishandles all but one constant scale for int8",
        when.is_not_plain_int8,
        "quantized.onnx_quantize",
    ),
    Early(
        "onnx-dequantize",
        "onnx.DequantizeLinear",
        "torch-mlir mishandles all but one constant scale for int8",
        when.is_not_plain_int8,
        "quantized.onnx_dequantize",
    ),
    Early(
        "onnx-dynamic-quantize",
        "onnx.DynamicQuantizeLinear",
        "torch-mlir gives a tensor of zeros the scale 0",
        repair="quantized.onnx_dynamic_quantize",
    ),
    Early(
        "onnx-qlinear-conv",
        "onnx.QLinearConv",
        "torch-mlir drops the bias of a convolution with a scale for each channel",
        repair="quantized.onnx_qlinear_conv",
    ),
    Early(
        "onnx-qlinear-matmul",
        "onnx.QLinearMatMul",
        "torch-mlir drops the zero points of a batch",
        repair="quantized.onnx_qlinear_matmul",
    ),
    Early(
        "onnx-conv-integer",
        "onnx.ConvInteger",
        "torch-mlir drops the zero points",
        repair="quantized.onnx_conv_integer",
    ),
    Early(
        "onnx-matmul-integer",
        "onnx.MatMulInteger",
        "torch-mlir drops the zero points",
        repair="quantized.onnx_matmul_integer",
    ),
    Early(
        "onnx-lp-normalization",
        "onnx.LpNormalization",
        "torch-mlir gives NaN for a row of zeros",
        repair="arithmetic.onnx_lp_normalization",
    ),
    Early("onnx-lrn", "onnx.LRN", "torch-mlir overflows in half precision", repair="arithmetic.onnx_lrn"),
    Early(
        "onnx-is-inf",
        "onnx.IsInf",
        "torch-mlir ignores the sign that is asked for",
        lambda op: 0 in op.attributes.values(),
        "arithmetic.onnx_is_inf",
    ),
    Early("onnx-peepholes", "onnx.LSTM", "torch-mlir ignores peepholes", lambda op: op[7]),
    # The lowerings.
    Early(
        "uint8-quantize",
        "quantized_decomposed.quantize_per_tensor",
        "torch-mlir clips at 127",
        lambda op: op.result.dtype == "ui8",
        "quantized.quantize",
        [TOSA],
    ),
    Early(
        "uint8-dequantize",
        "quantized_decomposed.dequantize_per_tensor",
        "torch-mlir reads uint8 as int8",
        lambda op: op[0].dtype == "ui8",
        "quantized.dequantize",
        [TOSA],
    ),
    Fault(
        "uint8-cast",
        "aten.to.dtype",
        "torch-mlir reads uint8 as int8",
        when.casts_uint8,
        "arithmetic.cast_through_int32",
        [TOSA],
    ),
    Fault(
        "byte-arithmetic",
        "aten.*",
        "TOSA has no arithmetic on bytes, and torch-mlir reads uint8 as int8",
        when.computes_on_bytes,
        "arithmetic.in_int32",
        [TOSA],
    ),
    Fault(
        "maximum",
        "aten.maximum",
        "torch-mlir drops a NaN of the first operand",
        when.may_meet_nan,
        "arithmetic.maximum",
        [LINALG],
    ),
    Fault(
        "minimum",
        "aten.minimum",
        "torch-mlir drops a NaN of the first operand",
        when.may_meet_nan,
        "arithmetic.minimum",
        [LINALG],
    ),
    Fault(
        "clamp", "aten.clamp.Tensor", "torch-mlir drops NaNs", when.may_meet_nan, "arithmetic.clamp", [LINALG]
    ),
    Fault(
        "cropping-pad",
        "aten.constant_pad_nd",
        "torch-mlir misplaces a pad that crops",
        when.crops,
        "windows.constant_pad",
    ),
]
