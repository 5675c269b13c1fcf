#include "torch-layout/Torch/OpTable.h"

#include <unordered_map>

namespace torch_layout::torch {

namespace {

/// Ops that one row describes. A name that does not start with "torch." is that of an aten op.
struct Ops {
  std::vector<std::string_view> names;
  Row row;
};

Row window(Variant variant, Copy copy, int spatialRank) {
  return {.kind = Kind::Window,
          .operands = {Arg::Tensor},
          .variant = variant,
          .copy = copy,
          .spatialRank = spatialRank};
}

Row scatter(Kind kind, const std::vector<Arg> &operands) {
  return {.kind = kind, .operands = operands, .copy = Copy::Scatter};
}

constexpr std::string_view kUnlisted = "it reads positions, which are folded only where all sizes are static";

// clang-format off
std::vector<Ops> listOps() {
  using enum Arg;
  using enum Freedom;
  using enum Kind;
  using enum Variant;
  const std::vector<Arg> convolution{Tensor, Tensor, Bias, Stride, Padding, Dilation, Groups};
  const std::vector<Arg> transposedConvolution{Tensor, Tensor, Bias, Stride, Padding, OutputPadding, Groups, Dilation};
  const std::vector<Arg> maxPool{Tensor, Kernel, Stride, Padding, Dilation};
  const std::vector<Arg> eitherConvolution{Tensor, Tensor, Bias, Stride, Padding, Dilation, Transposed, OutputPadding, Groups};
  return {
    {{"permute", "permute_copy"}, {.kind = Permute, .operands = {Tensor, Sizes}, .variant = ByDims}},
    {{"transpose.int", "transpose_copy.int"}, {.kind = Permute, .operands = {Tensor, Dim, Dim}, .variant = SwapsTwo}},
    {{"movedim.int"}, {.kind = Permute, .operands = {Tensor, Dim, Dim}, .variant = MovesOne}},
    {{"t", "t_copy", "numpy_T"}, {.kind = Permute, .variant = Reverses}},

    {{"view", "view_copy", "_unsafe_view", "reshape"}, {.kind = Reshape, .operands = {Tensor, Sizes}, .variant = ToSizes}},
    {{"flatten.using_ints", "torch.prims.collapse"}, {.kind = Reshape, .operands = {Tensor, Dim, Dim}, .variant = JoinsDims}},
    {{"unflatten.int", "torch.prims.split_dim"}, {.kind = Reshape, .operands = {Tensor, Dim, Other}, .variant = SplitsDim}},
    {{"squeeze", "squeeze.dim", "squeeze_copy", "squeeze_copy.dim", "torch.prims.squeeze", "unsqueeze", "unsqueeze_copy"},
     {.kind = Reshape, .variant = ChangesUnitDims}},
    // On values these are the identity, so a permute on each side of one cancels.
    {{"alias", "alias_copy", "clone", "contiguous", "detach", "detach_copy", "lift_fresh_copy", "torch.prims.view_of"},
     {.kind = Reshape, .variant = ChangesUnitDims}},

    {{"channel_shuffle"}, {.kind = Shuffle, .operands = {Tensor, Count}, .variant = ChannelGroups}},
    {{"pixel_shuffle"}, {.kind = Shuffle, .operands = {Tensor, Count}, .variant = ChannelsToPixels}},
    {{"pixel_unshuffle"}, {.kind = Shuffle, .operands = {Tensor, Count}, .variant = PixelsToChannels}},

    {{"abs", "absolute", "acos", "acosh", "add.Scalar", "add.Tensor", "addcdiv", "addcmul", "asin",
      "asinh", "atan", "atan2", "atanh", "bitwise_and.Scalar", "bitwise_and.Tensor",
      "bitwise_left_shift.Tensor", "bitwise_not", "bitwise_or.Tensor", "bitwise_right_shift.Tensor",
      "bitwise_xor.Tensor", "ceil", "celu", "clamp", "clamp.Tensor", "clamp_max", "clamp_max.Tensor",
      "clamp_min", "clamp_min.Tensor", "copysign.Tensor", "cos", "cosh", "deg2rad", "div.Scalar",
      "div.Scalar_mode", "div.Tensor", "div.Tensor_mode", "elu", "eq.Scalar", "eq.Tensor", "erf", "erfinv",
      "exp", "exp2", "expm1", "fix", "float_power.Tensor_Tensor", "floor", "floor_divide",
      "floor_divide.Scalar", "fmax", "fmin", "fmod.Scalar", "fmod.Tensor", "frac", "ge.Scalar",
      "ge.Tensor", "gelu", "gelu_backward", "gt.Scalar", "gt.Tensor", "hardshrink", "hardsigmoid",
      "hardswish", "hardtanh", "heaviside", "isclose", "isfinite", "isinf", "isnan", "isneginf",
      "isposinf", "ldexp.Tensor", "le.Scalar", "le.Tensor", "leaky_relu", "lerp.Scalar", "lerp.Tensor",
      "log", "log10", "log1p", "log2", "log_sigmoid", "logaddexp", "logaddexp2", "logical_and",
      "logical_not", "logical_or", "logical_xor", "logit", "lt.Scalar", "lt.Tensor", "masked_fill.Scalar",
      "masked_fill.Tensor", "max.other", "maximum", "min.other", "minimum", "mish", "mul.Scalar",
      "mul.Tensor", "nan_to_num", "native_dropout_backward", "ne.Scalar", "ne.Tensor", "neg", "pow.Scalar",
      "pow.Tensor_Scalar", "pow.Tensor_Tensor", "rad2deg", "reciprocal", "relu", "relu6",
      "remainder.Scalar", "remainder.Tensor", "round", "round.decimals", "rsqrt", "rsub.Scalar", "selu",
      "sgn", "sigmoid", "sigmoid_backward", "sign", "signbit", "silu", "sin", "sinh", "softplus",
      "softshrink", "special_expm1", "sqrt", "square", "sub.Scalar", "sub.Tensor", "tan", "tanh",
      "tanh_backward", "threshold", "threshold_backward", "trunc", "where.Scalar", "where.ScalarOther",
      "where.ScalarSelf", "where.self", "xlogy.Tensor", "__and__.Scalar", "__and__.Tensor",
      "__lshift__.Scalar", "__or__.Tensor", "__rshift__.Scalar", "torch.prims.sqrt"},
     {Pointwise}},
    {{"dropout"}, {Pointwise, {Tensor, Other, Training}}},
    {{"rrelu"}, {Pointwise, {Tensor, Other, Other, Training}}},

    // Casts and fills.
    {{"_to_copy", "to.dtype", "to.dtype_layout", "to.device"}, {Pointwise}},
    {{"type_as"}, {Pointwise, {Tensor, DtypeSource}}},
    {{"torch.prims.convert_element_type", "copy"}, {Pointwise}},
    {{"fill.Scalar", "fill.Tensor", "full_like", "ones_like", "zeros_like"}, {.kind = Pointwise, .variant = Fill}},

    // Quantization.
    {{"quantize_per_tensor", "_make_per_tensor_quantized_tensor", "int_repr", "dequantize.self", "dequantize.tensor"}, {Pointwise}},
    {{"fake_quantize_per_tensor_affine", "torch.quantized_decomposed.quantize_per_tensor",
      "torch.quantized_decomposed.dequantize_per_tensor"}, {Pointwise}},
    {{"quantize_per_channel", "_make_per_channel_quantized_tensor", "fake_quantize_per_channel_affine",
      "torch.quantized_decomposed.quantize_per_channel", "torch.quantized_decomposed.dequantize_per_channel"},
     {Along, {Tensor, Vector, Vector, Dim}, {Tensor}, Together}},

    // A list of axes can name the parts of a split dim; one axis cannot; an index pins the order.
    {{"sum", "mean", "prod", "max", "min", "any", "all", "var", "std", "norm.Scalar"}, {Reduce, {Tensor}, {Reduced}, Free}},
    {{"var_mean"}, {Reduce, {Tensor}, {Reduced, Reduced}, Free}},
    {{"sum.dim_IntList", "mean.dim", "amax", "amin", "any.dims", "logsumexp"}, {Reduce, {Tensor, DimList, KeepDim}, {Reduced}, Free}},
    {{"var.dim", "var.correction", "std.dim", "std.correction"}, {Reduce, {Tensor, DimList, Other, KeepDim}, {Reduced}, Free}},
    {{"var_mean.dim", "var_mean.correction"}, {Reduce, {Tensor, DimList, Other, KeepDim}, {Reduced, Reduced}, Free}},
    {{"linalg_vector_norm", "norm.ScalarOpt_dim"}, {Reduce, {Tensor, Other, DimList, KeepDim}, {Reduced}, Free}},
    {{"torch.prims.sum", "torch.prims.prod", "torch.prims.var"}, {Reduce, {Tensor, DimList}, {Reduced}, Free}},
    // With two axes these are matrix norms, which tell rows from columns.
    {{"linalg_norm"}, {Reduce, {Tensor, Other, DimList, KeepDim}, {Reduced}, Whole}},
    {{"frobenius_norm.dim"}, {Reduce, {Tensor, DimList, KeepDim}, {Reduced}, Whole}},
    {{"any.dim", "all.dim", "prod.dim_int"}, {Reduce, {Tensor, Dim, KeepDim}, {Reduced}, Together}},
    {{"aminmax"}, {Reduce, {Tensor, Dim, KeepDim}, {Reduced, Reduced}, Together}},
    {{"max.dim", "min.dim"}, {Reduce, {Tensor, Dim, KeepDim}, {Reduced, Reduced}, Whole}},
    {{"kthvalue"}, {Reduce, {Tensor, Other, Dim, KeepDim}, {Reduced, Reduced}, Whole}},
    {{"argmax", "argmin"}, {Reduce, {Tensor, Dim, KeepDim}, {Reduced}, Whole}},

    {{"softmax.int", "_softmax", "_safe_softmax", "log_softmax.int", "_log_softmax"}, {Along, {Tensor, Dim}, {Tensor}, Together}},
    {{"cumsum", "cumprod", "logcumsumexp", "argsort", "glu"}, {Along, {Tensor, Dim}}},
    {{"flip"}, {.kind = Along, .operands = {Tensor, DimList}, .copy = Copy::StridedSlice}},
    {{"roll"}, {.kind = Along, .operands = {Tensor, Other, DimList}, .variant = Roll, .copy = Copy::Cat}},
    {{"sort"}, {Along, {Tensor, Dim}, {Tensor, Tensor}, Whole, Sort}},
    {{"topk"}, {Along, {Tensor, Other, Dim}, {Tensor, Tensor}, Whole, Sort}},
    {{"cat"}, {.kind = Along, .operands = {Tensors, Dim}, .variant = Cat, .copy = Copy::Cat}},
    {{"stack"}, {.kind = Along, .operands = {Slices, Dim}, .copy = Copy::Cat}},
    {{"slice.Tensor", "slice_copy.Tensor", "narrow"}, {.kind = Along, .operands = {Tensor, Dim, Count, Count}, .variant = Range}},
    {{"slice_scatter"}, scatter(Along, {Tensor, Tensor, Dim})},
    {{"select.int", "select_copy.int"}, {Along, {Tensor, Dim}, {Slice}}},
    {{"select_scatter"}, scatter(Along, {Tensor, Slice, Dim})},
    {{"chunk", "split.Tensor", "split.sizes", "split_copy.Tensor", "split_with_sizes", "split_with_sizes_copy"},
     {Along, {Tensor, Other, Dim}, {Tensors}}},
    {{"unbind.int", "unbind_copy.int"}, {Along, {Tensor, Dim}, {Slices}}},
    {{"index_select"}, {.kind = Along, .operands = {Tensor, Dim, OwnLayout}, .variant = IndexSelect, .copy = Copy::Gather}},

    // The index may be smaller than the input on any dim, so no dim is split.
    {{"embedding"}, {.kind = Gather, .operands = {OwnLayout, Slice}, .variant = Embedding, .copy = Copy::Gather}},
    {{"gather"}, {.kind = Gather, .operands = {Tensor, Dim, Tensor}, .copy = Copy::Gather}},
    {{"scatter.value"}, scatter(Gather, {Tensor, Dim, Tensor})},
    {{"scatter.src", "scatter_add", "scatter.reduce", "scatter_reduce.two"}, scatter(Gather, {Tensor, Dim, Tensor, Tensor})},

    {{"index.Tensor", "index.Tensor_hacked_twin"}, {.kind = Index, .operands = {Tensor, Indices}, .copy = Copy::Gather}},
    {{"index_put", "index_put.hacked_twin"}, scatter(Index, {Tensor, Indices, Values})},

    {{"constant_pad_nd"}, {.kind = Pad, .operands = {Tensor, Pads}, .copy = Copy::Pad}},
    {{"pad"}, {.kind = Pad, .operands = {Tensor, Pads, ConstantMode}, .copy = Copy::Pad}},

    {{"broadcast_to", "expand", "expand_copy"}, {.kind = Broadcast, .operands = {Tensor, Sizes}, .copy = Copy::Broadcast}},
    {{"zeros", "ones", "full"}, {Broadcast, {Sizes}}},
    {{"repeat", "tile"}, {.kind = Repeat, .operands = {Tensor, Sizes}, .copy = Copy::Broadcast}},
    {{"repeat_interleave.self_int"}, {.kind = Repeat, .operands = {Tensor, Count, Dim}, .copy = Copy::Broadcast}},

    // The channels are dim 1.
    {{"prelu"}, {Channel, {Tensor, Weight}, {Tensor}, Together, Prelu}},
    {{"batch_norm"}, {Channel, {Tensor, Weight, Bias, Vector, Vector, Training}, {Tensor}, Together}},

    // The sizes are those of the trailing dims. A norm with a bias centres its input.
    {{"layer_norm"}, {Norm, {Tensor, Sizes, Weight, Bias, Epsilon}}},
    {{"native_layer_norm"}, {Norm, {Tensor, Sizes, Weight, Bias, Epsilon}, {Tensor, Reduced, Reduced}}},
    {{"rms_norm"}, {Norm, {Tensor, Sizes, Weight, Epsilon}}},

    {{"mm", "bmm", "matmul"}, {Matmul, {Left, Right}}},
    {{"linear"}, {Matmul, {Left, RightTransposed, Bias}}},
    {{"addmm"}, {Matmul, {Bias, Left, Right, One, One}}},

    {{"convolution"}, {.kind = Convolution, .operands = eitherConvolution, .imageKernel = true, .in2d = "aten.convolution"}},
    {{"_convolution"}, {.kind = Convolution, .operands = eitherConvolution, .imageKernel = true, .in2d = "aten._convolution"}},
    {{"conv1d"}, {.kind = Convolution, .operands = convolution, .imageKernel = true, .in2d = "aten.conv2d"}},
    {{"conv2d", "conv3d"}, {.kind = Convolution, .operands = convolution, .imageKernel = true}},
    {{"conv_transpose1d"},
     {.kind = Convolution, .operands = transposedConvolution, .imageKernel = true, .in2d = "aten.conv_transpose2d.input"}},
    {{"conv_transpose2d.input", "conv_transpose3d.input"}, {.kind = Convolution, .operands = transposedConvolution, .imageKernel = true}},
    // These may pad before they convolve, which would separate a permute from the lowering's own.
    {{"conv1d.padding", "conv2d.padding", "conv3d.padding"}, {Convolution, {Tensor, Tensor, Bias, Stride, Other, Dilation, Groups}}},

    // Ops that work on each channel's image by itself.
    {{"max_pool1d"}, {.kind = Window, .operands = maxPool, .variant = MaxPool, .spatialRank = 1,
                      .imageKernel = true, .in2d = "aten.max_pool2d"}},
    {{"avg_pool1d"}, {.kind = Window, .operands = {Tensor, Kernel, Stride, Padding}, .variant = AveragePool,
                      .spatialRank = 1, .imageKernel = true, .in2d = "aten.avg_pool2d"}},
    {{"max_pool2d"}, {.kind = Window, .operands = maxPool, .variant = MaxPool, .spatialRank = 2, .imageKernel = true}},
    {{"max_pool3d"}, {.kind = Window, .operands = maxPool, .variant = MaxPool, .spatialRank = 3}},
    {{"avg_pool2d"}, {.kind = Window, .operands = {Tensor, Kernel}, .variant = AveragePool, .spatialRank = 2, .imageKernel = true}},
    {{"max_pool2d_with_indices"}, {.kind = Window, .operands = {Tensor}, .results = {Tensor, Tensor}, .spatialRank = 2}},
    {{"avg_pool3d"}, {.kind = Window, .operands = {Tensor}, .variant = AveragePool, .spatialRank = 3}},
    {{"adaptive_avg_pool3d", "_adaptive_avg_pool3d"}, {.kind = Window, .operands = {Tensor}, .spatialRank = 3}},
    {{"adaptive_avg_pool1d"}, {.kind = Window, .operands = {Tensor}, .variant = AdaptiveAveragePool, .spatialRank = 1}},
    {{"adaptive_avg_pool2d", "_adaptive_avg_pool2d"},
     {.kind = Window, .operands = {Tensor}, .variant = AdaptiveAveragePool, .spatialRank = 2, .imageKernel = true}},
    {{"upsample_bilinear2d", "upsample_bilinear2d.vec"}, {.kind = Window, .operands = {Tensor}, .spatialRank = 2, .imageKernel = true}},
    {{"__interpolate.size_list_scale_list"},
     {.kind = Window, .operands = {Tensor}, .variant = NearestResize, .copy = Copy::Gather, .spatialRank = 2, .imageKernel = true}},
    {{"upsample_nearest1d", "upsample_nearest1d.vec"}, window(NearestResize, Copy::Gather, 1)},
    {{"upsample_nearest2d", "upsample_nearest2d.vec"}, window(NearestResize, Copy::Gather, 2)},
    {{"reflection_pad1d"}, window(ReflectionPad, Copy::Pad, 1)},
    {{"reflection_pad2d"}, window(ReflectionPad, Copy::Pad, 2)},
    {{"reflection_pad3d"}, window(ReflectionPad, Copy::Pad, 3)},
    {{"replication_pad1d"}, window(ReplicationPad, Copy::Pad, 1)},
    {{"replication_pad2d"}, window(ReplicationPad, Copy::Pad, 2)},
    {{"replication_pad3d"}, window(ReplicationPad, Copy::Pad, 3)},
    {{"grid_sampler"}, {.kind = Window, .operands = {Tensor, OwnLayout}, .copy = Copy::Gather, .spatialRank = 2}},

    {{"scaled_dot_product_attention"},
     {.kind = Attention, .operands = {Tensor, Tensor, Tensor, Mask, DropoutRate, Causal, Other, SharesHeads},
      .reason = "it takes heads, tokens and features in a fixed order"}},

    {{"size.int"}, {.kind = Query, .operands = {Tensor, Dim}, .variant = OneSize}},
    {{"numel"}, {.kind = Query, .variant = ElementCount}},
    {{"torch.prim.dtype", "torch.prim.device"}, {Query}},
    {{"_assert_tensor_metadata"}, {.kind = Query, .operands = {Tensor, Sizes, Sizes}, .variant = AssertsSizes}},
    {{"torch.bind_symbolic_shape"}, {.kind = Query, .variant = BindsSymbols}},

    {{"tril", "triu", "nonzero", "masked_select", "masked_scatter"}, {.reason = "it reads the positions of elements"}},
    {{"as_strided_scatter", "view.dtype", "view_as_complex", "view_as_real"}, {.reason = "it reads the layout in memory"}},
    {{"as_strided", "as_strided_copy"},
     {.operands = {Tensor, Sizes, Sizes, Other}, .variant = AsStrided, .copy = Copy::Gather, .reason = kUnlisted}},
    {{"unfold", "unfold_copy"}, {.operands = {Tensor, Dim, Count, Count}, .variant = Unfold, .copy = Copy::Gather, .reason = kUnlisted}},
    {{"diagonal", "diagonal_copy"}, {.operands = {Tensor, Count, Dim, Dim}, .variant = Diagonal, .copy = Copy::Gather, .reason = kUnlisted}},
    {{"im2col"}, {.operands = {Tensor, Kernel, Dilation, Padding, Stride}, .variant = Im2col, .copy = Copy::Gather, .reason = kUnlisted}},
    {{"bernoulli", "bernoulli.p", "bernoulli.Tensor", "exponential", "multinomial", "native_dropout",
      "normal_functional", "rand", "rand_like", "randint", "randint.low", "randn", "randn.generator",
      "randn_like", "random", "random.from", "rrelu_with_noise", "rrelu_with_noise_functional", "uniform"},
     {.kind = Random, .reason = "it draws random numbers in element order"}},
  };
}
// clang-format on

} // namespace

int Row::indexOf(Arg arg) const {
  auto found = std::ranges::find(operands, arg);
  return found == operands.end() ? -1 : static_cast<int>(found - operands.begin());
}

std::span<const Row> opTable() {
  static const std::vector<Row> rows = [] {
    std::vector<Row> all;
    for (const Ops &ops : listOps())
      for (std::string_view name : ops.names)
        all.emplace_back(ops.row).name =
            (name.starts_with("torch.") ? "" : "torch.aten.") + std::string(name);
    return all;
  }();
  return rows;
}

const Row *findRow(std::string_view name) {
  static const auto byName = [] {
    std::unordered_map<std::string_view, const Row *> rows;
    for (const Row &row : opTable())
      rows.emplace(row.name, &row);
    return rows;
  }();
  auto found = byName.find(name);
  return found == byName.end() ? nullptr : found->second;
}

std::string_view kindName(const Row &row) {
  constexpr std::array kNames{"permute", "reshape", "shuffle",     "pointwise", "reduce",    "along",
                              "gather",  "index",   "pad",         "broadcast", "repeat",    "channel",
                              "norm",    "matmul",  "convolution", "window",    "attention", "query"};
  return row.reason.empty() ? kNames.at(static_cast<size_t>(row.kind)) : "barrier";
}

} // namespace torch_layout::torch
