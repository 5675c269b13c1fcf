"""What a schema does not say: which shapes and values of an ONNX op's inputs and attributes go together."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from .onnx_draws import Draw, Recipe

Inputs = list[np.ndarray | None]

RECIPES: dict[str, Recipe] = {}
# ONNX does not say how a NaN is ordered, and ONNX Runtime's kernels differ. So ops that compare get none.
_EXTREMES = (math.inf, -math.inf, 0, 100, -100)
_SPECIALS = (math.nan, *_EXTREMES)
_DTYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL)


def recipe(ops: str) -> Callable[[Recipe], Recipe]:
    def add(function: Recipe) -> Recipe:
        RECIPES.update(dict.fromkeys(ops.split(), function))
        return function

    return add


def _flags(d: Draw, names: str) -> list[int]:
    return [d.attribute(name, 0, 1, 1, default=0) for name in names.split()]


def _numbers(d: Draw, names: str) -> None:
    for name in names.split():
        d.attribute(name, 0.25, 0.7, 1.0, 1.5)


def _axes(d: Draw, index: int, axes: list[int]) -> np.ndarray | None:
    """Old opsets take them as an attribute, and new ones as an input."""
    d.attribute("axes", axes)
    return d.optional(index, lambda: d.given(index, axes))


# Pointwise ops.


@recipe(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid "
    "HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Shrink Sigmoid "
    "Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu Size NonZero"
)
def _unary(d: Draw) -> Inputs:
    _numbers(d, "alpha beta gamma bias lambd")
    _flags(d, "detect_negative detect_positive")
    d.attribute("approximate", "none", "tanh")
    return [d.data(0, d.shape(0, 1, 2, 3), _SPECIALS)]


@recipe(
    "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Mul Or Sub Xor "
    "Max Mean Min Sum Where"
)
def _broadcasting(d: Draw) -> Inputs:
    shape, count = d.shape(), d.schema.max_input if d.schema.max_input < 4 else d.one_of(1, 2, 3, 4)
    return [d.data(index, d.broadcast(shape), _SPECIALS) for index in range(count)]


@recipe("BitShift Div Mod Pow PRelu")
def _by_a_positive(d: Draw) -> Inputs:
    x = d.data(0, d.shape(), _SPECIALS)
    d.attribute("direction", "LEFT", "RIGHT")
    _flags(d, "fmod")
    sign = d.one_of(1, -1) if d.op in ("Div", "Mod") and x.dtype.kind != "u" else 1
    return [x, np.asarray(d.uniform(1, d.broadcast(x.shape), 1, 4) * sign)]


@recipe("Clip")
def _clip(d: Draw) -> Inputs:
    d.attribute("min", -1.0, 1.0)
    d.attribute("max", 0.5, 2.0)
    return [d.data(0, d.shape(), _SPECIALS), *(d.optional(at, lambda: d.data(0, [])) for at in (1, 2))]


@recipe("Cast CastLike")
def _cast(d: Draw) -> Inputs:
    d.attribute("to", *_DTYPES, TensorProto.INT8, TensorProto.UINT8)
    d.attribute("round_mode", "up", "down")
    _flags(d, "saturate")
    return [np.asarray(abs(d.data(0, d.shape()))), d.optional(1, lambda: d.data(1, [2]))][
        : d.schema.max_input
    ]


@recipe("Dropout")
def _dropout(d: Draw) -> Inputs:
    d.attribute("ratio", 0.25)
    d.attribute("seed", 0, 0, 3)
    d.outputs = 1 if d.opset < 12 else None  # The mask was not defined outside of training.
    rest = [d.optional(1, lambda: d.given(1, 0.25)), d.optional(2, lambda: d.given(2, False))]
    return [d.data(0, d.shape(), _SPECIALS), *rest][: d.schema.max_input]


# Reductions and norms.


@recipe(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "ReduceSumSquare"
)
def _reduce(d: Draw) -> Inputs:
    specials = {"ReduceMax": _EXTREMES, "ReduceMin": _EXTREMES, "ReduceLogSumExp": (100, -100, -math.inf)}
    x = d.data(0, d.shape(), specials.get(d.op, _SPECIALS))
    _flags(d, "keepdims noop_with_empty_axes")
    if "Log" in d.op and x.dtype.kind != "f":  # The logarithm of an integer may be no integer at all.
        x = abs(x) + 1
    return [x, _axes(d, 1, d.axes(x.ndim, least=int("axes" in d.schema.attributes)))][: d.schema.max_input]


@recipe("ArgMax ArgMin Hardmax LogSoftmax Softmax LpNormalization")
def _along_an_axis(d: Draw) -> Inputs:
    x = d.data(0, d.shape(2, 3, 4), _EXTREMES if d.op[0] in "AH" else (0, 100, -100))
    d.attribute("axis", d.axis(x.ndim))
    d.attribute("p", 1, 2)
    _flags(d, "keepdims select_last_index")
    return [x]


@recipe("CumSum")
def _cumsum(d: Draw) -> Inputs:
    x = d.data(0, d.shape(), (*_SPECIALS, 1e4))
    _flags(d, "exclusive reverse")
    return [x, d.given(1, d.axis(x.ndim))]


@recipe("TopK")
def _top(d: Draw) -> Inputs:
    shape, count = d.shape(least=2), d.one_of(1, 2)
    d.attribute("axis", d.axis(len(shape)))
    d.attribute("k", count)
    d.attribute("sorted", 1)  # Otherwise any order is right.
    _flags(d, "largest")
    x = d.given(0, d.generator().permutation(math.prod(shape)).reshape(shape) % 127)
    return [x, d.optional(1, lambda: d.given(1, [count]))][: d.schema.max_input]


@recipe("BatchNormalization InstanceNormalization GroupNormalization LRN MeanVarianceNormalization")
def _norm_of_channels(d: Draw) -> Inputs:
    groups = d.attribute("num_groups", 1, 2, default=1)
    x = d.data(0, [d.size(), groups * d.size(), *d.shape(1, 2, 2, least=2)], (math.nan,))
    _numbers(d, "epsilon momentum alpha beta bias")
    d.attribute("size", 1, 3, 5)
    d.attribute("spatial", 1)
    d.attribute("stash_type", TensorProto.FLOAT)
    d.attribute("axes", [0, 2], [2], [1, 2])
    d.outputs = 3 if d.attribute("training_mode", 0, 0, 1) else 1
    return [x, *(d.uniform(at, [x.shape[1]], 0.5, 2) for at in range(1, d.schema.max_input))]


@recipe("LayerNormalization RMSNormalization")
def _layer_norm(d: Draw) -> Inputs:
    x = d.data(0, d.shape(least=2), (math.nan,))
    normalized = x.shape[d.attribute("axis", d.axis(x.ndim)) :]
    _numbers(d, "epsilon")
    d.attribute("stash_type", TensorProto.FLOAT)
    shape = d.broadcast(normalized) if d.chance(0.3) else normalized
    return [x, d.data(1, shape), d.optional(2, lambda: d.data(2, shape))][: d.schema.max_input]


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def _loss(d: Draw) -> Inputs:
    batch, classes, rest = d.size(3), d.size(3), d.shape(0, 0, 1, 2)
    d.attribute("ignore_index", 1, -1)
    d.attribute("reduction", "none", "sum", "mean")
    weights = d.optional(2, lambda: d.uniform(2, [classes], 0.5, 2))
    return [d.data(0, [batch, classes, *rest]), d.uniform(1, [batch, *rest], 0, classes), weights]


# Products, convolutions, pools and sampling.


def _matrices(d: Draw) -> tuple[list[int], list[int]]:
    batch, (rows, inner, columns) = d.shape(0, 0, 1, 2), d.shape(3)
    left, right = [*d.broadcast(batch), rows, inner], [*d.broadcast(batch), inner, columns]
    return (
        (left, right)
        if d.op != "MatMul"
        else (d.one_of(left, left, [inner]), d.one_of(right, right, [inner]))
    )


@recipe("MatMul")
def _matmul(d: Draw) -> Inputs:
    return [d.data(index, shape, (math.nan,)) for index, shape in enumerate(_matrices(d))]


@recipe("Gemm")
def _gemm(d: Draw) -> Inputs:
    (rows, inner, columns), flips = d.shape(3), _flags(d, "transA transB")
    d.attribute("alpha", 0.5, 1.0, -2.0)
    d.attribute("beta", 0.0, 0.5, 1.0)
    a, b = (
        [*sizes][:: -1 if flip else 1]
        for sizes, flip in zip(((rows, inner), (inner, columns)), flips, strict=True)
    )
    return [
        d.data(0, a),
        d.data(1, b),
        d.optional(2, lambda: d.data(2, d.broadcast([rows, columns]), _SPECIALS)),
    ]


@recipe("Einsum")
def _einsum(d: Draw) -> Inputs:
    equations = (
        "ij,jk->ik",
        "bij,bkj->bki",
        "ijk->kj",
        "ii->i",
        "i,j",
        "ij,jk,kb->bi",
        "...ij,...j->...i",
        "ji",
    )
    terms = d.attribute("equation", *equations).partition("->")[0].replace("...", "bk").split(",")
    sizes = dict(zip("bijk", d.shape(4), strict=True))
    return [d.data(0, [sizes[letter] for letter in term]) for term in terms]


@recipe("Det")
def _det(d: Draw) -> Inputs:
    return [d.data(0, [*d.shape(0, 1), *[d.size()] * 2])]


def _windows(d: Draw, *ranks: int) -> tuple[list[int], list[int]]:
    """The kernel, and spatial sizes in which it fits."""
    rank = d.one_of(*ranks or (1, 2, 2, 2, 3))
    kernel = d.several(rank, 1, 2, 3, 3)
    d.attribute("kernel_shape", kernel)
    auto_pad = d.attribute(
        "auto_pad", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", default="NOTSET"
    )
    strides, dilations = d.several(rank, 1, 2, 3), d.several(rank, 1, 1, 2)
    if auto_pad.startswith("SAME"):
        # ONNX Runtime departs from the specification where a window is dilated or a stride skips entries.
        strides, dilations = [min(pair) for pair in zip(strides, kernel, strict=True)], [1] * rank
    d.attribute("strides", strides)
    d.attribute("dilations", dilations)
    pads = [d.random.randrange(taps) for taps in kernel * 2]
    d.offered.add("pads")
    if auto_pad == "NOTSET":
        d.attribute("pads", pads, pads[:rank] * 2)
    return kernel, [d.size((taps - 1) * step + 1) for taps, step in zip(kernel, dilations, strict=True)]


@recipe("AveragePool LpPool MaxPool GlobalAveragePool GlobalLpPool GlobalMaxPool")
def _pool(d: Draw) -> Inputs:
    _flags(d, "ceil_mode count_include_pad storage_order")
    d.attribute("p", 1, 2, 3)
    return [d.data(0, [*d.shape(2), *_windows(d)[1]], (math.inf,) if "Max" in d.op else (math.nan, math.inf))]


@recipe("MaxUnpool")
def _unpool(d: Draw) -> Inputs:
    kernel, _ = _windows(d)
    shape = [*d.shape(2), *(d.size(3) for _ in kernel)]
    d.attributes.pop("pads", None)
    d.attribute("pads", [taps // 3 for taps in kernel] + [0] * len(kernel))
    indices = d.given(1, d.generator().permutation(math.prod(shape)).reshape(shape))
    return [
        d.data(0, shape),
        indices,
        d.optional(2, lambda: d.given(2, [*shape[:2], *(3 * s + 1 for s in shape[2:])])),
    ]


def _convolution(d: Draw, *ranks: int) -> tuple[list[int], list[int]]:
    """The shapes of the image and of the weight."""
    (kernel, spatial), groups = _windows(d, *ranks), d.attribute("group", 1, 2, 3)
    each, filters = d.several(2, 1, 2, 3)
    return [d.size(), groups * each, *spatial], [groups * filters, each, *kernel]


@recipe("Conv")
def _conv(d: Draw) -> Inputs:
    image, weight = _convolution(d)
    return [d.data(0, image, (math.nan,)), d.data(1, weight), d.optional(2, lambda: d.data(2, weight[:1]))]


@recipe("ConvTranspose")
def _conv_transpose(d: Draw) -> Inputs:
    image, (filters, each, *kernel) = _convolution(d)
    strides, groups = d.attributes.get("strides", [1] * len(kernel)), d.attributes.get("group", 1)
    d.attribute("output_padding", [d.random.randrange(stride) for stride in strides])
    d.offered.add("output_shape")
    if d.chance(0.3):
        d.attribute(
            "output_shape", [(size - 1) * stride + 1 for size, stride in zip(image[2:], strides, strict=True)]
        )
    weight = d.data(1, [each * groups, filters // groups, *kernel])
    return [d.data(0, image), weight, d.optional(2, lambda: d.data(2, [filters]))]


def _counts(d: Draw, sizes: list[int], kernel: list[int]) -> list[int]:
    strides, dilations = (d.attributes.get(name, [1] * len(kernel)) for name in ("strides", "dilations"))
    pads = np.reshape(d.attributes.get("pads", [0] * 2 * len(kernel)), (2, -1)).sum(0)
    return ((sizes + pads - (np.array(kernel) - 1) * dilations - 1) // strides + 1).tolist()


@recipe("Col2Im")
def _col2im(d: Draw) -> Inputs:
    kernel, sizes = _windows(d, 1, 2, 2, 2)
    columns = d.data(0, [d.size(), 2 * math.prod(kernel), math.prod(_counts(d, sizes, kernel))])
    return [columns, d.given(1, sizes), d.given(2, kernel)]


@recipe("Resize Upsample")
def _resize(d: Draw) -> Inputs:
    x = d.data(0, [*d.shape(2), *d.shape(1, 2, 2, 2, 3, least=2)])
    mode = d.attribute("mode", "nearest", "linear", "linear", *["cubic"] * (d.opset >= 11))
    grids = "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"
    more = ["half_pixel_symmetric"] * (d.opset >= 19) + ["tf_half_pixel_for_nn"] * (d.opset < 13)
    grid = d.attribute("coordinate_transformation_mode", *grids, *more)
    d.attribute("nearest_mode", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    d.attribute("cubic_coeff_a", -0.5)
    d.attribute("extrapolation_value", 0.0, 7.0)
    d.attribute("antialias", 0, 0, int(mode != "nearest"))
    d.attribute("exclude_outside", 0, int(mode == "cubic"))
    axes = d.attribute("axes", [*range(x.ndim - 1, 1, -1)], [-1], default=range(x.ndim))
    by_sizes = d.opset >= 11 and d.chance(0.5)
    policies = ("not_larger", "not_smaller") if by_sizes and "axes" in d.attributes else ()
    d.attribute("keep_aspect_ratio_policy", "stretch", *policies)
    factors = (1, 1.5, 2, 2, 3) if d.op == "Upsample" else (0.5, 0.75, 1, 1.5, 2, 2, 3)
    scales = [d.one_of(*factors) if axis % x.ndim > 1 else 1.0 for axis in axes]
    d.attribute("scales", list(map(float, scales)))
    if d.opset < 11:
        return [x, np.float32(scales)][: d.schema.max_input]
    sizes = [d.size(d.one_of(1, 6)) if axis % x.ndim > 1 else x.shape[axis] for axis in axes]
    ends = [(d.one_of(0, 0.27), d.one_of(0.83, 1.21)) if axis % x.ndim > 1 else (0, 1) for axis in axes]
    nothing = np.float32([]) if d.opset < 13 else None
    roi = np.float32(ends).T.ravel() if grid == "tf_crop_and_resize" else nothing
    return [x, roi, nothing, np.int64(sizes)] if by_sizes else [x, roi, np.float32(scales)]


@recipe("GridSample")
def _grid_sample(d: Draw) -> Inputs:
    batch, rank = d.size(), d.one_of(2, 2, 3)
    d.attribute("mode", "nearest", *(("linear", "cubic") if d.opset >= 20 else ("bilinear", "bicubic")))
    d.attribute("padding_mode", "zeros", "border", "reflection")
    _flags(d, "align_corners")
    x = d.data(0, [batch, d.size(), *d.shape(rank, least=2)])
    return [x, d.uniform(1, [batch, *d.shape(rank), rank], -1.4, 1.4)]


@recipe("AffineGrid")
def _affine_grid(d: Draw) -> Inputs:
    batch, rank = d.size(), d.one_of(2, 3)
    _flags(d, "align_corners")
    return [d.data(0, [batch, rank, rank + 1]), d.given(1, [batch, 2, *d.shape(rank, least=2)])]


@recipe("NonMaxSuppression")
def _suppression(d: Draw) -> Inputs:
    (batch, classes), count = d.shape(2) if d.chance(0.3) else (1, 1), d.size(4)
    _flags(d, "center_point_box")
    limits = [
        d.optional(at, lambda at=at, limit=limit: d.given(at, [limit]))
        for at, limit in ((2, 3), (3, 0.2), (4, 0.4))
    ]  # type: ignore[misc]
    return [d.uniform(0, [batch, count, 4], 1, 5), d.uniform(1, [batch, classes, count], 0, 1), *limits]


@recipe("DFT")
def _dft(d: Draw) -> Inputs:
    onesided, inverse = _flags(d, "onesided inverse")
    parts = 1 + inverse if onesided else d.one_of(1, 2)
    shape = [d.size(), *d.several(d.one_of(1, 2, 3), 3, 4, 5, 8), parts]
    axis = d.random.randrange(1, len(shape) - 1) - d.one_of(0, len(shape))
    d.attribute("axis", axis)
    length = d.optional(1, lambda: d.given(1, d.one_of(4, 7)))
    return [d.data(0, shape), length, d.optional(2, lambda: d.given(2, axis))][: d.schema.max_input]


@recipe("Compress")
def _compress(d: Draw) -> Inputs:
    x = d.data(0, d.shape(), _SPECIALS)
    d.attribute("axis", d.axis(x.ndim))
    return [x, d.data(1, [d.size()])]


@recipe("STFT")
def _stft(d: Draw) -> Inputs:
    parts = 1 if _flags(d, "onesided")[0] else d.one_of(1, 2)
    window, length = d.optional(2, lambda: d.data(2, [6])), d.optional(3, lambda: d.given(3, 6))
    return [d.data(0, [d.size(), d.size(9), parts]), d.given(1, d.one_of(2, 3)), window, length]


@recipe("Attention")
def _attention(d: Draw) -> Inputs:
    batch, queries, keys, past = d.shape(4)
    heads, is_flat = (4, d.one_of(2, 4)), d.chance(0.5)
    for name, count in zip(("q_num_heads", "kv_num_heads"), heads, strict=True):
        d.offered.add(name)
        d.attributes |= {name: count} if is_flat else {}
    _numbers(d, "scale softcap")
    _flags(d, "is_causal")
    d.attribute("qk_matmul_output_mode", 0, 3)
    d.attribute("softmax_precision", TensorProto.FLOAT)
    has_past = d.chance(0.5)
    d.outputs = d.one_of(3, 4) if has_past else 1
    sizes = (heads[0], queries), (heads[1], keys), (heads[1], keys)
    given = [
        d.data(at, [batch, n, h * 2] if is_flat else [batch, h, n, 2]) for at, (h, n) in enumerate(sizes)
    ]
    mask = d.optional(3, lambda: d.data(0, [queries, keys + past * has_past]))
    rest = [d.data(at, [batch, heads[1], past, 2]) if has_past else None for at in (4, 5)]
    return [
        *given,
        mask,
        *rest,
        None if has_past else d.optional(6, lambda: d.uniform(6, [batch], 1, keys + 1)),
    ][: d.schema.max_input]


@recipe("RotaryEmbedding")
def _rotary(d: Draw) -> Inputs:
    batch, length = d.shape(2)
    _flags(d, "interleaved")
    half = (d.attribute("rotary_embedding_dim", 4, 8) or 8) // 2
    x = d.data(0, [batch, length, 16] if d.attribute("num_heads", 2) else [batch, 2, length, 8])
    positions = d.optional(3, lambda: d.uniform(3, [batch, length], 0, 9))
    return [
        x,
        *(d.data(at, [batch, length, half] if positions is None else [9, half]) for at in (1, 2)),
        positions,
    ]


# Quantized ops.


def _bytes(d: Draw, index: int, shape: list[int]) -> np.ndarray:
    return np.asarray(d.generator().integers(0, 256, shape)).astype(d.dtype(index))


@recipe("QuantizeLinear DequantizeLinear")
def _quantize(d: Draw) -> Inputs:
    shape = d.shape(2, 3, 4, least=2)
    axis, block = d.attribute("axis", d.axis(len(shape)), default=1), d.attribute("block_size", 0, 0, 2)
    scales = d.one_of([], [], [shape[axis]] if d.opset >= 13 else [])
    if block:
        scales = [-(-size // block) if dim == axis % len(shape) else size for dim, size in enumerate(shape)]
    _flags(d, "saturate")
    d.attribute("precision", 0, TensorProto.FLOAT)
    d.attribute("output_dtype", 0, TensorProto.INT8 if d.op == "QuantizeLinear" else TensorProto.FLOAT)
    x = d.data(0, shape, _EXTREMES) if d.op == "QuantizeLinear" else _bytes(d, 0, shape)
    return [x, d.uniform(1, scales, 0.01, 0.1), d.optional(2, lambda: _bytes(d, 2, scales))]


@recipe("DynamicQuantizeLinear")
def _dynamic_quantize(d: Draw) -> Inputs:
    return [d.data(0, d.shape(), (0,))]


@recipe("ConvInteger MatMulInteger QLinearConv QLinearMatMul")
def _integer_product(d: Draw) -> Inputs:
    left, right = _convolution(d) if "Conv" in d.op else _matrices(d)
    channels = d.one_of([], right[:1] if "Conv" in d.op else right[-1:])
    if "Integer" in d.op:
        zeros = d.optional(2, lambda: _bytes(d, 2, [])), d.optional(3, lambda: _bytes(d, 3, channels))
        return [_bytes(d, 0, left), _bytes(d, 1, right), *zeros]
    return [
        *(_bytes(d, 0, left), d.uniform(1, [], 0.01, 0.1), _bytes(d, 2, [])),
        *(_bytes(d, 3, right), d.uniform(4, channels, 0.01, 0.1), _bytes(d, 5, channels)),
        *(
            d.uniform(6, [], 0.5, 1),
            _bytes(d, 7, []),
            d.optional(8, lambda: d.uniform(8, right[:1], -999, 999)),
        ),
    ][: d.schema.max_input]


# Shapes and indices.


@recipe("Flatten Shape Transpose DepthToSpace SpaceToDepth")
def _rearrange(d: Draw) -> Inputs:
    shape, block = d.shape(), d.attribute("blocksize", 2, 3)
    if block:
        factors = (1, block**2, 1, 1) if d.op == "DepthToSpace" else (1, 1, block, block)
        shape = [d.size() * factor for factor in factors]
    d.attribute("mode", "DCR", "CRD")
    d.attribute("axis", d.axis(len(shape)), len(shape))
    d.attribute("start", d.axis(len(shape)), -9)
    d.attribute("end", d.axis(len(shape)), 9)
    d.attribute("perm", d.random.sample(range(len(shape)), len(shape)))
    return [d.data(0, shape, _SPECIALS)]


@recipe("Reshape")
def _reshape(d: Draw) -> Inputs:
    (a, b, c), (allows_zero,) = d.shape(3), _flags(d, "allowzero")
    wanted = d.one_of([-1], [a if allows_zero else 0, -1], [c, a * b], [-1, 1, c], [b, -1, a])
    return [d.data(0, [a, b, c], _SPECIALS), d.given(1, wanted)]


@recipe("Squeeze Unsqueeze")
def _squeeze(d: Draw) -> Inputs:
    shape = d.shape(2, 3, 4)
    axes = d.axes(len(shape))
    ones = {axis % len(shape) for axis in axes}
    shape = [
        1 if dim in ones else size for dim, size in enumerate(shape) if d.op == "Squeeze" or dim not in ones
    ]
    return [d.data(0, shape), _axes(d, 1, axes)][: d.schema.max_input]


@recipe("Expand")
def _expand(d: Draw) -> Inputs:
    shape = d.shape()
    return [d.data(0, d.broadcast(shape), _SPECIALS), d.given(1, d.broadcast(shape))]


@recipe("Tile")
def _tile(d: Draw) -> Inputs:
    x = d.data(0, d.shape(1, 2, 3))
    return [x, d.given(1, d.shape(x.ndim))]


@recipe("Concat")
def _concat(d: Draw) -> Inputs:
    shape = d.shape()
    axis = d.attribute("axis", d.axis(len(shape))) % len(shape)
    return [d.data(0, [*shape[:axis], d.size(0), *shape[axis + 1 :]]) for _ in range(d.one_of(1, 2, 3))]


@recipe("Split")
def _split(d: Draw) -> Inputs:
    shape, d.outputs = d.shape(), d.one_of(1, 2, 3)
    axis, parts = d.attribute("axis", d.axis(len(shape))), d.shape(d.outputs)
    given = d.optional(1, lambda: d.given(1, parts))
    is_given = d.attribute("split", parts) or given is not None
    d.offered.add("num_outputs")
    is_uneven = not is_given and d.attribute("num_outputs", d.outputs, needed=True) and d.chance(0.5)
    shape[axis] = sum(parts) if is_given else (parts[0] + 1) * d.outputs - bool(is_uneven)
    return [d.data(0, shape), given][: d.schema.max_input]


@recipe("Slice")
def _slice(d: Draw) -> Inputs:
    x = d.data(0, d.shape(least=3))
    axes = d.axes(x.ndim)
    steps = d.optional(4, lambda: d.given(1, d.several(len(axes), 1, 2, 3, -1, -1, -2)))
    lows, highs = d.several(len(axes), 0, 1, -3, -99, -(2**31)), d.several(len(axes), 2, -1, 3, 99, 2**31 - 1)
    starts, ends = (
        (lows, highs) if steps is None else np.where(steps < 0, (highs, lows), (lows, highs)).tolist()
    )
    d.attribute("starts", starts)
    d.attribute("ends", ends)
    given = _axes(d, 3, axes)
    return [x] if d.opset < 10 else [x, d.given(1, starts), d.given(2, ends), given, steps]


@recipe("Pad")
def _pad(d: Draw) -> Inputs:
    x = d.data(0, d.shape(least=3), _SPECIALS)
    d.attribute("mode", "constant", "reflect", "edge", *["wrap"] * (d.opset >= 19))
    d.attribute("value", 0.5)
    axes = d.optional(3, lambda: d.given(3, d.axes(x.ndim)))
    pads = [
        d.one_of(0, 0, 1, 2, -1, d.size() - 2) for _ in range(2 * (x.ndim if axes is None else len(axes)))
    ]
    d.attribute("pads", pads)
    return (
        [x]
        if d.opset < 11
        else [x, d.given(1, pads), d.optional(2, lambda: d.data(2, [])), axes][: d.schema.max_input]
    )


@recipe("CenterCropPad")
def _center(d: Draw) -> Inputs:
    x = d.data(0, d.shape())
    return [x, d.given(1, d.shape(len(d.attribute("axes", d.axes(x.ndim), default=x.shape))))]


@recipe("Trilu")
def _trilu(d: Draw) -> Inputs:
    _flags(d, "upper")
    return [d.data(0, d.shape(2, 3), _SPECIALS), d.optional(1, lambda: d.given(1, d.size() - 3))]


@recipe("Gather")
def _gather(d: Draw) -> Inputs:
    x = d.data(0, d.shape(), _SPECIALS)
    size = x.shape[d.attribute("axis", d.axis(x.ndim), default=0)]
    return [x, d.uniform(1, d.shape(0, 1, 2), -size * (d.opset >= 11), size)]


@recipe("GatherElements Scatter ScatterElements")
def _elements(d: Draw) -> Inputs:
    x = d.data(0, d.shape(1, 2, 3, least=2))
    axis = d.attribute("axis", d.axis(x.ndim))
    d.attribute("reduction", "none", "add", "mul", *["max", "min"] * (d.opset >= 18))
    # No position is written twice.
    order = d.generator().random(x.shape).argsort(axis) - x.shape[axis] * d.one_of(0, d.opset >= 11)
    indices = d.given(1, order[*(slice(d.one_of(None, None, -1)) for _ in x.shape)])
    return [x, indices, d.data(0, indices.shape)][: d.schema.max_input]


@recipe("GatherND ScatterND")
def _by_coordinates(d: Draw) -> Inputs:
    x = d.data(0, d.shape(2, 3, 4, least=2))
    batch = d.attribute("batch_dims", 0, 1, default=0)
    d.attribute("reduction", "none", "add", "mul", *["max", "min"] * (d.opset >= 18))
    sizes = x.shape[batch : d.random.randint(batch + 1, x.ndim)]
    shape = [*x.shape[:batch], *d.one_of([], [2], [1, 2])]
    flat = d.generator().choice(math.prod(sizes), shape, replace=bool(batch))
    indices = d.given(1, np.stack(np.unravel_index(flat, sizes), -1) - np.array(sizes) * d.one_of(0, 1))
    return [x, indices, d.data(0, [*shape, *x.shape[len(sizes) :]])][: d.schema.max_input]


@recipe("OneHot")
def _one_hot(d: Draw) -> Inputs:
    shape, depth = d.shape(1, 2), d.size(2)
    d.attribute("axis", d.axis(len(shape) + 1))
    indices = np.floor(d.uniform(0, shape, -(depth + 1) * (d.opset >= 11), depth + 1))
    return [d.given(0, indices), d.given(1, depth), d.data(2, [2])]


@recipe("ReverseSequence")
def _reverse(d: Draw) -> Inputs:
    x, batch = d.data(0, d.shape(2, 3)), d.attribute("batch_axis", 0, 1)
    d.attribute("time_axis", 1 - batch, needed=not batch)
    return [x, d.uniform(1, [x.shape[batch]], 0, x.shape[1 - batch] + 1)]


# Ops that make a tensor.


@recipe("ConstantOfShape")
def _constant_of_shape(d: Draw) -> Inputs:
    d.attribute("value", onnx.helper.make_tensor("", d.one_of(*_DTYPES), [1], [1]))
    return [d.given(0, d.shape(1, 2, 3))]


@recipe("EyeLike")
def _eye(d: Draw) -> Inputs:
    d.attribute("dtype", *_DTYPES)
    d.attribute("k", 0, 1, -2, 5)
    return [d.data(0, d.shape(2))]


@recipe("Range")
def _range(d: Draw) -> Inputs:
    sign = d.one_of(1, -1)
    return [d.given(0, number * sign) for number in (d.one_of(0, -2.5), d.size(3), d.one_of(1, 1.5, 2))]


@recipe("BlackmanWindow HammingWindow HannWindow")
def _window(d: Draw) -> Inputs:
    _flags(d, "periodic")
    d.attribute("output_datatype", TensorProto.FLOAT)
    return [d.given(0, d.size(3))]


# Loops.


@recipe("GRU LSTM RNN")
def _recurrent(d: Draw) -> Inputs:
    gates, count = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[d.op]
    steps, batch = d.shape(2)
    sides = 1 + (d.attribute("direction", "forward", "reverse", "bidirectional") == "bidirectional")
    width = d.attribute("hidden_size", 2, 3, needed=True)
    d.attribute("layout", 0)  # ONNX Runtime has no other.
    _flags(d, "linear_before_reset")
    d.offered |= {"clip", "input_forget", "activations", "activation_alpha", "activation_beta"}
    is_plain = d.chance(0.4)
    if not is_plain:
        d.attribute("clip", 0.8)
        _flags(d, "input_forget")
        names: Any = "Tanh", "Sigmoid", "Relu", "Softsign", "Softplus"
        if d.chance(0.4):
            names = d.one_of(["LeakyRelu", "Elu", "ThresholdedRelu"], ["HardSigmoid", "Affine", "ScaledTanh"])
            d.attribute("activation_alpha", d.several(count * sides, 0.25, 0.5), needed=True)
            d.attribute("activation_beta", d.several(count * sides, 0.25, 0.5), needed=True)
        d.attribute("activations", d.several(count * sides, *names))
    shapes = {1: [gates * width, 2], 2: [gates * width, width], 3: [2 * gates * width], 5: [batch, width]}
    shapes |= {6: [batch, width]} | ({} if is_plain else {7: [3 * width]})
    given = {at: d.optional(at, lambda at=at: d.uniform(at, [sides, *shapes[at]], -1, 1)) for at in shapes}  # type: ignore[misc]
    given[4] = None if is_plain else d.optional(4, lambda: d.uniform(4, [batch], 0, steps + 1))
    return [d.data(0, [steps, batch, 2]), *(given.get(at) for at in range(1, d.schema.max_input))]


def _graph(text: str) -> onnx.GraphProto:
    return onnx.parser.parse_graph(text)


@recipe("If")
def _if(d: Draw) -> Inputs:
    for name, values in {"then_branch": "1, 2", "else_branch": d.one_of("3, 4", "5")}.items():
        kind = f"float[{values.count(',') + 1}]"
        nodes = f"a = Constant<value = {kind} {{{values}}}>() b = Cast<to = 1>(x0) {name} = Sub(a, b)"
        d.attribute(name, _graph(f"{name} () => ({kind} {name}) {{ {nodes} }}"))
    return [np.array(d.chance(0.5))]


@recipe("Loop")
def _loop(d: Draw) -> Inputs:
    count = d.optional(0, lambda: d.given(0, d.size()))
    ends_early = count is None or d.chance(0.5)
    condition = (
        "sum = ReduceSum<keepdims = 0>(new) more = Less(sum, limit)" if ends_early else "more = Identity(go)"
    )
    grown, d.outputs = (
        d.one_of("Add(old, old)", "Add(old, old)", "Concat<axis = 0>(old, old)"),
        d.one_of(1, 2),
    )
    each = ", float[] each" if d.outputs == 2 else ""
    body = f"""body (int64 i, bool go, float[N,2] old) => (bool more, float[M,2] new{each}) {{
        limit = Constant<value = float {{40}}>() step = Cast<to = 1>(i) twice = {grown} new = Add(twice, step)
        {condition} each = {"Neg(new)" if grown.startswith("Add") else "Neg(step)"} }}"""
    d.attribute("body", _graph(body))
    state = np.float32(d.generator().uniform(0.5, 1, [d.size(), 2]))
    return [count, d.optional(1, lambda: np.array(True)), state]


@recipe("Scan")
def _scan(d: Draw) -> Inputs:
    steps, width = d.shape(2)
    axes = d.attribute("scan_input_axes", d.several(2, 0, 1, d.axis(2)), default=[0, 0])
    d.attribute("scan_output_axes", [d.axis(2)])
    d.attribute("scan_input_directions", d.several(2, 0, 1))
    d.attribute("scan_output_directions", [1], [0])
    d.attribute("num_scan_inputs", 2)
    d.offered.add("directions")
    d.outputs = 2
    body = """body (float[W] old, float[W] a, float[W] b) => (float[W] new, float[W] each) {
        scaled = Mul(old, a) new = Add(scaled, b) each = Neg(new) }"""
    d.attribute("body", _graph(body))
    shapes = [[width], *([width, steps] if axis % 2 else [steps, width] for axis in axes)]
    return [np.float32(d.generator().uniform(-1, 1, shape)) for shape in shapes]
