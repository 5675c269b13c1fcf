"""The conversions and lowerings of torch-mlir that are known to give wrong values, to crash or to hang.

The first row that applies to an op wins. Each has a witness in e2e/witnesses.py.
"""

from functools import partial

from . import conditions as when
from .fault import LINALG, STABLEHLO, TOSA, Fault, Step
from .rewiring import counting_from_the_start, promoted, swapped, widened, with_a_float, with_one_dynamic_size

Early = partial(Fault, step=Step.TO_BACKEND)
in_float32 = partial(widened, {"f16": "f32", "bf16": "f32"})
bytes_in_int32 = partial(widened, dict.fromkeys(("ui8", "si8", "si16"), "si32"))

FAULTS = [
    # ONNX: resizes, pads, pools and sampling.
    Early(
        "onnx-odd-resize",
        "onnx.Resize",
        "torch-mlir refuses most attributes, or samples other points than ONNX does",
        when.resizes_oddly,
        "resize.onnx_resize",
    ),
    Early(
        "onnx-resize",
        "onnx.Resize",
        "torch-mlir writes a resize that is beyond TOSA's limits",
        when.resizes_static_sizes,
        "resize.onnx_resize",
        [TOSA, STABLEHLO],
    ),
    Early(
        "onnx-pad",
        "onnx.Pad",
        "torch-mlir never finishes a pad that wraps, and misplaces one that crops",
        when.pads_otherwise_than_with_a_constant,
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
        repair="sampling.onnx_grid_sample",
    ),
    Early(
        "onnx-conv-transpose",
        "onnx.ConvTranspose",
        "torch-mlir mishandles uneven and automatic pads",
        when.pads_unevenly,
        "windows.onnx_conv_transpose",
    ),
    Early(
        "onnx-average-pool",
        "onnx.AveragePool onnx.LpPool",
        "torch-mlir miscounts a window that overhangs",
        when.pools_with_an_overhang,
        "pools.onnx_average",
    ),
    # ONNX: quantized ops.
    Early(
        "onnx-quantize",
        "onnx.QuantizeLinear",
        "torch-mlir mishandles uint8, and scales by channel or block",
        when.is_not_plain_int8,
        "quantized.onnx_quantize",
    ),
    Early(
        "onnx-quantize-ties",
        "onnx.QuantizeLinear",
        "torch-mlir multiplies by the reciprocal of the scale, which moves ties",
        when.divides_inexactly,
        "quantized.onnx_quantize",
        [TOSA],
    ),
    Early(
        "onnx-dequantize",
        "onnx.DequantizeLinear",
        "torch-mlir mishandles uint8, and scales by channel or block",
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
        "torch-mlir is wrong with a scale for each channel",
        repair="quantized.onnx_qlinear_conv",
    ),
    Early(
        "onnx-qlinear-matmul",
        "onnx.QLinearMatMul",
        "torch-mlir is wrong on a batch",
        repair="quantized.onnx_qlinear_matmul",
    ),
    Early(
        "onnx-integer-product",
        "onnx.ConvInteger onnx.MatMulInteger",
        "torch-mlir mishandles uint8, and multiplies in int32, which TOSA lacks",
        repair="quantized.onnx_integer_product",
        output_types=[TOSA, STABLEHLO],
    ),
    # ONNX: the rest.
    Early(
        "onnx-lp-normalization",
        "onnx.LpNormalization",
        "torch-mlir gives NaN for a row of zeros",
        repair="arithmetic.onnx_lp_normalization",
    ),
    Early(
        "onnx-lrn",
        "onnx.LRN",
        "torch-mlir overflows in half precision",
        repair="arithmetic.onnx_lrn",
        is_mild=True,
    ),
    Early(
        "onnx-log-sum-exp",
        "onnx.ReduceLogSumExp",
        "torch-mlir computes it in float64, and overflows above 709",
        lambda op: op[1] is None or op[1].is_constant,
        "arithmetic.onnx_log_sum_exp",
    ),
    Early(
        "onnx-depth-to-space",
        "onnx.DepthToSpace",
        "torch-mlir misplaces the channels in the mode CRD",
        lambda op: op.get("mode") == "CRD",
        "windows.onnx_pixel_shuffle",
    ),
    Early(
        "empty-variance",
        "aten.var aten.var.dim aten.var.correction aten.var_mean aten.var_mean.dim aten.var_mean.correction "
        "aten.std aten.std.dim aten.std.correction",
        "torch-mlir gives a number for the variance of nothing",
        lambda op: 0 in op[0].shape and 0 not in op.result.shape,
    ),
    Early(
        "onnx-integer-power",
        "onnx.Pow",
        "torch-mlir computes a power of integers in float64",
        lambda op: not op[0].is_float,
        "arithmetic.onnx_integer_power",
        [TOSA],
    ),
    Early(
        "onnx-last-extreme",
        "onnx.ArgMax onnx.ArgMin",
        "torch-mlir takes a dynamic size for -1 when it selects the last index",
        lambda op: op.get("select_last_index") and not op[0].is_static,
        "arithmetic.onnx_last_extreme",
    ),
    Early("onnx-peepholes", "onnx.LSTM", "torch-mlir ignores peepholes", lambda op: op[7]),
    # Half precision, and values near zero or far from it.
    Early(
        "onnx-half-sums",
        "onnx.ReduceMean onnx.ReduceL2 onnx.ReduceLogSum onnx.GlobalAveragePool onnx.LpPool onnx.Softmax "
        "onnx.LogSoftmax onnx.InstanceNormalization onnx.GroupNormalization onnx.LayerNormalization",
        "torch-mlir keeps the sums within it in half precision",
        when.has_halves,
        in_float32,
    ),
    Early(
        "half-means",
        "aten.mean aten.mean.dim aten.rms_norm aten.layer_norm aten.native_layer_norm aten.group_norm "
        "aten._softmax aten.softmax.int aten._log_softmax aten.log_softmax.int aten.logsumexp aten.mse_loss "
        "aten.adaptive_avg_pool1d aten.adaptive_avg_pool2d aten.linalg_vector_norm aten.norm.ScalarOpt_dim",
        "torch-mlir keeps the sums within it in half precision",
        when.has_halves,
        in_float32,
    ),
    Fault(
        "half-sums",
        "aten.sum aten.sum.dim_IntList aten.cumsum aten.cumprod aten.prod aten.prod.dim_int "
        "aten.linalg_vector_norm aten.avg_pool1d aten.avg_pool2d aten.avg_pool3d",
        "torch-mlir adds up in half precision",
        when.has_halves,
        in_float32,
    ),
    Fault(
        "half-number",
        "aten.mul.Scalar aten.div.Scalar",
        "torch-mlir rounds the number to half precision, in which it does not fit",
        when.has_a_number_beyond_half,
        in_float32,
    ),
    Early(
        "expm1",
        "aten.expm1",
        "torch-mlir loses every digit near zero",
        lambda op: op[0].is_float,
        "arithmetic.expm1",
        is_mild=True,
    ),
    Early(
        "log1p",
        "aten.log1p",
        "torch-mlir loses every digit near zero",
        lambda op: op[0].is_float,
        "arithmetic.log1p",
        is_mild=True,
    ),
    Early("logcumsumexp", "aten.logcumsumexp", "torch-mlir overflows", repair="arithmetic.logcumsumexp"),
    Fault(
        "floor-division",
        "aten.div.Tensor_mode aten.div.Scalar_mode",
        "torch-mlir rounds the quotient before its floor, so that 1 // 0.1 is 10 and not 9",
        lambda op: op[2] == "floor" and op.result.is_float,
        "arithmetic.floor_divide",
        is_mild=True,
    ),
    # NaNs and infinities.
    Early(
        "equal-to-itself",
        "aten.eq.Tensor",
        "torch-mlir takes a NaN to equal itself",
        lambda op: op[0].is_float and len(set(op.operation.operands)) == 1,
        "arithmetic.equals_itself",
        is_mild=True,
    ),
    Early(
        "threshold",
        "aten.threshold",
        "torch-mlir drops NaNs",
        lambda op: op[0].is_float,
        "arithmetic.threshold",
        is_mild=True,
    ),
    Fault(
        "extreme-with-a-number",
        "aten.maximum aten.minimum",
        "torch-mlir drops a NaN of the first operand, as in a `relu6`",
        when.only_the_first_may_be_nan,
        swapped,
        [LINALG],
    ),
    Fault(
        "extreme",
        "aten.maximum aten.minimum",
        "torch-mlir drops a NaN of the first operand",
        lambda op: when.may_be_nan(op[0]),
        "arithmetic.extreme",
        [LINALG],
        is_mild=True,
    ),
    Fault(
        "clamp",
        "aten.clamp aten.clamp.Tensor",
        "torch-mlir drops NaNs",
        lambda op: op.result.is_float,
        "arithmetic.clamp",
        [LINALG],
        is_mild=True,
    ),
    Fault(
        "clamp-at-the-largest-float",
        "aten.clamp",
        "torch-mlir spells a missing bound as the largest float, so that the two cannot be told apart",
        when.clamps_at_the_largest_float,
        "arithmetic.clamp",
        [TOSA],
    ),
    # Bytes and booleans.
    Early(
        "uint8-quantize",
        "quantized_decomposed.quantize_per_tensor",
        "torch-mlir clips uint8 at 127",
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
        "quint8",
        "aten.quantize_per_tensor aten._make_per_tensor_quantized_tensor "
        "quantized_decomposed.quantize_per_tensor quantized_decomposed.dequantize_per_tensor",
        "torch-mlir reads uint8 as int8",
        when.is_quantized_to_uint8,
        output_types=[TOSA],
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
        "mixed-cat",
        "aten.cat",
        "torch-mlir reads uint8 as int8 among other dtypes",
        when.mixes_dtypes,
        promoted,
    ),
    Fault(
        "byte-pool",
        "aten.max_pool2d aten.max_pool3d",
        "torch-mlir reads uint8 as int8, or crashes",
        lambda op: op[0].dtype == "ui8",
        partial(widened, {"ui8": "f32"}),
    ),
    Fault(
        "uint8-arithmetic",
        "aten.*",
        "torch-mlir computes on uint8 as on int8, or crashes",
        when.computes_on_uint8,
        bytes_in_int32,
    ),
    Fault(
        "byte-arithmetic",
        "aten.*",
        "torch-mlir crashes on arithmetic in 8 or 16 bits, or writes ops that TOSA lacks",
        when.computes_on_bytes,
        bytes_in_int32,
        [LINALG, TOSA],
    ),
    Fault(
        "boolean-arithmetic",
        "aten.add.Tensor aten.mul.Tensor aten.maximum aten.minimum aten.max aten.min "
        "aten.max.dim aten.min.dim "
        "aten.amax aten.amin aten.argmax aten.argmin aten.sort "
        "aten.eq.Tensor aten.ne.Tensor aten.lt.Tensor aten.le.Tensor aten.gt.Tensor aten.ge.Tensor",
        "torch-mlir takes true for -1, or writes ops that TOSA lacks",
        when.computes_on_booleans,
        partial(widened, {"i1": "si32"}),
    ),
    # Views, pads, pools and indices.
    Fault(
        "dynamic-view",
        "aten.view",
        "torch-mlir takes a dynamic size for 1 when a view merges it with another",
        when.merges_dynamic_sizes,
        with_one_dynamic_size,
        [LINALG],
    ),
    Fault(
        "cropping-pad",
        "aten.constant_pad_nd",
        "torch-mlir misplaces a pad that crops",
        when.crops,
        "windows.constant_pad",
    ),
    Fault(
        "ceil-max-pool",
        "aten.max_pool1d aten.max_pool2d aten.max_pool3d",
        "torch-mlir misplaces the windows with `ceil_mode`",
        lambda op: op[5] is True,
        "pools.max_with_ceil_mode",
        [STABLEHLO],
    ),
    Fault(
        "dynamic-windows",
        "aten.max_pool2d aten.avg_pool2d",
        "torch-mlir miscounts the windows along a dynamic size",
        when.strides_over_a_dynamic_size,
        output_types=[TOSA],
    ),
    Early(
        "scatter",
        "aten.scatter.src aten.scatter_add aten.scatter_reduce.two",
        "torch-mlir takes the index to be as large as the other operands, and crashes on a negative dim",
        when.scatters_into_a_part,
        "windows.scatter",
    ),
    Fault(
        "empty-reshape",
        "aten.view aten.broadcast_to",
        "torch-mlir crashes on an empty tensor",
        when.is_empty,
        "windows.nothing",
        [LINALG],
    ),
    Fault(
        "negative-write",
        "aten.index_put.hacked_twin",
        "torch-mlir writes outside the tensor at a negative index",
        when.has_negative_indices,
        counting_from_the_start,
    ),
    Fault(
        "negative-read",
        "aten.index.Tensor_hacked_twin",
        "torch-mlir takes a negative index for 0",
        when.has_negative_indices,
        counting_from_the_start,
        [STABLEHLO],
    ),
    Fault(
        "integer-pool",
        "aten.max_pool3d aten.max_pool3d_with_indices",
        "torch-mlir crashes on integers",
        lambda op: not op[0].is_float,
        output_types=[LINALG],
    ),
    Fault(
        "integer-mean",
        "aten.scatter_reduce.two",
        "torch-mlir rounds a mean of integers towards zero, and not down",
        lambda op: op[4] == "mean" and not op[0].is_float,
    ),
    # The rest.
    Early(
        "comparison-with-an-integer",
        "aten.eq.Scalar aten.ne.Scalar aten.lt.Scalar aten.le.Scalar aten.gt.Scalar aten.ge.Scalar",
        "torch-mlir folds it wrongly for a constant of floats, so that 0.1 is below 0",
        lambda op: op[0].is_float and type(op[1]) is int,
        with_a_float,
    ),
    Early(
        "dynamic-instance-norm",
        "aten.instance_norm onnx.InstanceNormalization",
        "torch-mlir takes a dynamic size for -1, or crashes",
        lambda op: not op[0].is_static,
        "arithmetic.instance_norm",
    ),
    Fault(
        "attention",
        "aten.scaled_dot_product_attention",
        "torch-mlir's own loops give 0 where its scores lie hundreds apart",
        repair="arithmetic.attention",
        output_types=[LINALG],
        is_mild=True,
    ),
    Early(
        "logit",
        "aten.logit",
        "torch-mlir takes the other bound where the two cross",
        lambda op: op[1] > 0.5,
        output_types=[STABLEHLO],
    ),
    Early(
        "softshrink",
        "aten.softshrink",
        "torch-mlir is wrong below the negative limit",
        repair="arithmetic.softshrink",
    ),
    Early(
        "fmax",
        "aten.fmax aten.fmin",
        "torch-mlir gives operands that broadcast the wrong types",
        lambda op: op[0].shape != op[1].shape,
        "arithmetic.extreme",
    ),
    Fault(
        "fmod",
        "aten.fmod.Scalar",
        "torch-mlir has no lowering for it, which grid sampling needs",
        repair="arithmetic.fmod",
    ),
    Fault(
        "remainder",
        "aten.remainder.Tensor aten.remainder.Scalar",
        "torch-mlir gives it the sign of the dividend",
        repair="arithmetic.remainder",
        output_types=[STABLEHLO],
    ),
    Early(
        "weighted-bag",
        "aten._embedding_bag aten._embedding_bag_forward_only aten.embedding_bag.padding_idx",
        "torch-mlir ignores the weights of the samples",
        lambda op: op[6],
    ),
]
