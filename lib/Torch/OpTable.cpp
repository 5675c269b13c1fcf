#include "torch-layout/Torch/OpTable.h"

#include <unordered_map>

namespace torch_layout::torch {

namespace {

using enum Freedom;

/// With no signature, every tensor operand broadcasts against the result.
constexpr Row pointwise(std::string_view name, std::string_view signature = "") {
  return {name, Kind::Pointwise, signature, Free, {}};
}
constexpr Row fill(std::string_view name) { return {name, Kind::Pointwise, "", Free, {}, false, true}; }

constexpr Row row(Kind kind, std::string_view name, std::string_view signature, Freedom axis = Whole) {
  return {name, kind, signature, axis, {}};
}
constexpr Row channelsLast(Kind kind, std::string_view name, std::string_view signature,
                           std::string_view in2d = {}) {
  return {name, kind, signature, Whole, in2d, true};
}
constexpr Row barrier(std::string_view name, std::string_view reason) {
  return {name, Kind::Barrier, "", Whole, reason};
}
constexpr Row random(std::string_view name) {
  return {name, Kind::Random, "", Whole, "it draws random numbers in element order"};
}

constexpr std::string_view kReadsPositions = "it reads the positions of elements";
constexpr std::string_view kReadsStrides = "it reads the layout in memory";
constexpr std::string_view kIndexes = "its indices name positions in a fixed layout";

// clang-format off
constexpr Row kRows[] = { // NOLINT(modernize-avoid-c-arrays)
    // P: dims; S: swap two axes; M: move an axis; R: reverse all dims.
    row(Kind::Permute, "torch.aten.permute", "P"),
    row(Kind::Permute, "torch.aten.permute_copy", "P"),
    row(Kind::Permute, "torch.aten.transpose.int", "S"),
    row(Kind::Permute, "torch.aten.transpose_copy.int", "S"),
    row(Kind::Permute, "torch.aten.movedim.int", "M"),
    row(Kind::Permute, "torch.aten.t", "R"),
    row(Kind::Permute, "torch.aten.t_copy", "R"),
    row(Kind::Permute, "torch.aten.numpy_T", "R"),

    // The types give the static sizes. For dynamic ones, V: sizes in a list; J: joins a range of
    // dims; S: splits one dim; U: changes only dims of size 1.
    row(Kind::Reshape, "torch.aten.view", "V"),
    row(Kind::Reshape, "torch.aten.view_copy", "V"),
    row(Kind::Reshape, "torch.aten._unsafe_view", "V"),
    row(Kind::Reshape, "torch.aten.reshape", "V"),
    row(Kind::Reshape, "torch.aten.flatten.using_ints", "J"),
    row(Kind::Reshape, "torch.prims.collapse", "J"),
    row(Kind::Reshape, "torch.aten.unflatten.int", "S"),
    row(Kind::Reshape, "torch.prims.split_dim", "S"),
    row(Kind::Reshape, "torch.aten.squeeze", "U"),
    row(Kind::Reshape, "torch.aten.squeeze.dim", "U"),
    row(Kind::Reshape, "torch.aten.squeeze_copy", "U"),
    row(Kind::Reshape, "torch.aten.squeeze_copy.dim", "U"),
    row(Kind::Reshape, "torch.prims.squeeze", "U"),
    row(Kind::Reshape, "torch.aten.unsqueeze", "U"),
    row(Kind::Reshape, "torch.aten.unsqueeze_copy", "U"),
    // On values these are the identity, so a permute on each side of one cancels.
    row(Kind::Reshape, "torch.aten.alias", "U"),
    row(Kind::Reshape, "torch.aten.alias_copy", "U"),
    row(Kind::Reshape, "torch.aten.clone", "U"),
    row(Kind::Reshape, "torch.aten.contiguous", "U"),
    row(Kind::Reshape, "torch.aten.detach", "U"),
    row(Kind::Reshape, "torch.aten.detach_copy", "U"),
    row(Kind::Reshape, "torch.aten.lift_fresh_copy", "U"),
    row(Kind::Reshape, "torch.prims.view_of", "U"),

    // C: channels in groups; U: channels up into pixels; D: pixels down into channels.
    row(Kind::Shuffle, "torch.aten.channel_shuffle", "C"),
    row(Kind::Shuffle, "torch.aten.pixel_shuffle", "U"),
    row(Kind::Shuffle, "torch.aten.pixel_unshuffle", "D"),

    pointwise("torch.aten.abs"),
    pointwise("torch.aten.absolute"),
    pointwise("torch.aten.acos"),
    pointwise("torch.aten.acosh"),
    pointwise("torch.aten.add.Scalar"),
    pointwise("torch.aten.add.Tensor"),
    pointwise("torch.aten.addcdiv"),
    pointwise("torch.aten.addcmul"),
    pointwise("torch.aten.asin"),
    pointwise("torch.aten.asinh"),
    pointwise("torch.aten.atan"),
    pointwise("torch.aten.atan2"),
    pointwise("torch.aten.atanh"),
    pointwise("torch.aten.bitwise_and.Scalar"),
    pointwise("torch.aten.bitwise_and.Tensor"),
    pointwise("torch.aten.bitwise_left_shift.Tensor"),
    pointwise("torch.aten.bitwise_not"),
    pointwise("torch.aten.bitwise_or.Tensor"),
    pointwise("torch.aten.bitwise_right_shift.Tensor"),
    pointwise("torch.aten.bitwise_xor.Tensor"),
    pointwise("torch.aten.ceil"),
    pointwise("torch.aten.celu"),
    pointwise("torch.aten.clamp"),
    pointwise("torch.aten.clamp.Tensor"),
    pointwise("torch.aten.clamp_max"),
    pointwise("torch.aten.clamp_max.Tensor"),
    pointwise("torch.aten.clamp_min"),
    pointwise("torch.aten.clamp_min.Tensor"),
    pointwise("torch.aten.copysign.Tensor"),
    pointwise("torch.aten.cos"),
    pointwise("torch.aten.cosh"),
    pointwise("torch.aten.deg2rad"),
    pointwise("torch.aten.div.Scalar"),
    pointwise("torch.aten.div.Scalar_mode"),
    pointwise("torch.aten.div.Tensor"),
    pointwise("torch.aten.div.Tensor_mode"),
    pointwise("torch.aten.elu"),
    pointwise("torch.aten.eq.Scalar"),
    pointwise("torch.aten.eq.Tensor"),
    pointwise("torch.aten.erf"),
    pointwise("torch.aten.erfinv"),
    pointwise("torch.aten.exp"),
    pointwise("torch.aten.exp2"),
    pointwise("torch.aten.expm1"),
    pointwise("torch.aten.fix"),
    pointwise("torch.aten.float_power.Tensor_Tensor"),
    pointwise("torch.aten.floor"),
    pointwise("torch.aten.floor_divide"),
    pointwise("torch.aten.floor_divide.Scalar"),
    pointwise("torch.aten.fmax"),
    pointwise("torch.aten.fmin"),
    pointwise("torch.aten.fmod.Scalar"),
    pointwise("torch.aten.fmod.Tensor"),
    pointwise("torch.aten.frac"),
    pointwise("torch.aten.ge.Scalar"),
    pointwise("torch.aten.ge.Tensor"),
    pointwise("torch.aten.gelu"),
    pointwise("torch.aten.gelu_backward"),
    pointwise("torch.aten.gt.Scalar"),
    pointwise("torch.aten.gt.Tensor"),
    pointwise("torch.aten.hardshrink"),
    pointwise("torch.aten.hardsigmoid"),
    pointwise("torch.aten.hardswish"),
    pointwise("torch.aten.hardtanh"),
    pointwise("torch.aten.heaviside"),
    pointwise("torch.aten.isclose"),
    pointwise("torch.aten.isfinite"),
    pointwise("torch.aten.isinf"),
    pointwise("torch.aten.isnan"),
    pointwise("torch.aten.isneginf"),
    pointwise("torch.aten.isposinf"),
    pointwise("torch.aten.ldexp.Tensor"),
    pointwise("torch.aten.le.Scalar"),
    pointwise("torch.aten.le.Tensor"),
    pointwise("torch.aten.leaky_relu"),
    pointwise("torch.aten.lerp.Scalar"),
    pointwise("torch.aten.lerp.Tensor"),
    pointwise("torch.aten.log"),
    pointwise("torch.aten.log10"),
    pointwise("torch.aten.log1p"),
    pointwise("torch.aten.log2"),
    pointwise("torch.aten.log_sigmoid"),
    pointwise("torch.aten.logaddexp"),
    pointwise("torch.aten.logaddexp2"),
    pointwise("torch.aten.logical_and"),
    pointwise("torch.aten.logical_not"),
    pointwise("torch.aten.logical_or"),
    pointwise("torch.aten.logical_xor"),
    pointwise("torch.aten.logit"),
    pointwise("torch.aten.lt.Scalar"),
    pointwise("torch.aten.lt.Tensor"),
    pointwise("torch.aten.masked_fill.Scalar"),
    pointwise("torch.aten.masked_fill.Tensor"),
    pointwise("torch.aten.max.other"),
    pointwise("torch.aten.maximum"),
    pointwise("torch.aten.min.other"),
    pointwise("torch.aten.minimum"),
    pointwise("torch.aten.mish"),
    pointwise("torch.aten.mul.Scalar"),
    pointwise("torch.aten.mul.Tensor"),
    pointwise("torch.aten.nan_to_num"),
    pointwise("torch.aten.native_dropout_backward"),
    pointwise("torch.aten.ne.Scalar"),
    pointwise("torch.aten.ne.Tensor"),
    pointwise("torch.aten.neg"),
    pointwise("torch.aten.pow.Scalar"),
    pointwise("torch.aten.pow.Tensor_Scalar"),
    pointwise("torch.aten.pow.Tensor_Tensor"),
    pointwise("torch.aten.rad2deg"),
    pointwise("torch.aten.reciprocal"),
    pointwise("torch.aten.relu"),
    pointwise("torch.aten.relu6"),
    pointwise("torch.aten.remainder.Scalar"),
    pointwise("torch.aten.remainder.Tensor"),
    pointwise("torch.aten.round"),
    pointwise("torch.aten.round.decimals"),
    pointwise("torch.aten.rsqrt"),
    pointwise("torch.aten.rsub.Scalar"),
    pointwise("torch.aten.selu"),
    pointwise("torch.aten.sgn"),
    pointwise("torch.aten.sigmoid"),
    pointwise("torch.aten.sigmoid_backward"),
    pointwise("torch.aten.sign"),
    pointwise("torch.aten.signbit"),
    pointwise("torch.aten.silu"),
    pointwise("torch.aten.sin"),
    pointwise("torch.aten.sinh"),
    pointwise("torch.aten.softplus"),
    pointwise("torch.aten.softshrink"),
    pointwise("torch.aten.special_expm1"),
    pointwise("torch.aten.sqrt"),
    pointwise("torch.aten.square"),
    pointwise("torch.aten.sub.Scalar"),
    pointwise("torch.aten.sub.Tensor"),
    pointwise("torch.aten.tan"),
    pointwise("torch.aten.tanh"),
    pointwise("torch.aten.tanh_backward"),
    pointwise("torch.aten.threshold"),
    pointwise("torch.aten.threshold_backward"),
    pointwise("torch.aten.trunc"),
    pointwise("torch.aten.where.Scalar"),
    pointwise("torch.aten.where.ScalarOther"),
    pointwise("torch.aten.where.ScalarSelf"),
    pointwise("torch.aten.where.self"),
    pointwise("torch.aten.xlogy.Tensor"),
    pointwise("torch.aten.__and__.Scalar"),
    pointwise("torch.aten.__and__.Tensor"),
    pointwise("torch.aten.__lshift__.Scalar"),
    pointwise("torch.aten.__or__.Tensor"),
    pointwise("torch.aten.__rshift__.Scalar"),
    pointwise("torch.prims.sqrt"),
    pointwise("torch.aten.dropout", "t.F"),
    pointwise("torch.aten.rrelu", "t..F"),

    // Casts and fills.
    pointwise("torch.aten._to_copy"),
    pointwise("torch.aten.to.dtype"),
    pointwise("torch.aten.to.dtype_layout"),
    pointwise("torch.aten.to.device"),
    pointwise("torch.aten.type_as", "tq"),
    pointwise("torch.prims.convert_element_type"),
    pointwise("torch.aten.copy"),
    fill("torch.aten.fill.Scalar"),
    fill("torch.aten.fill.Tensor"),
    fill("torch.aten.full_like"),
    fill("torch.aten.ones_like"),
    fill("torch.aten.zeros_like"),

    // Quantization.
    pointwise("torch.aten.quantize_per_tensor"),
    pointwise("torch.aten._make_per_tensor_quantized_tensor"),
    pointwise("torch.aten.int_repr"),
    pointwise("torch.aten.dequantize.self"),
    pointwise("torch.aten.dequantize.tensor"),
    pointwise("torch.aten.fake_quantize_per_tensor_affine"),
    pointwise("torch.quantized_decomposed.quantize_per_tensor"),
    pointwise("torch.quantized_decomposed.dequantize_per_tensor"),
    row(Kind::Along, "torch.aten.quantize_per_channel", "tcca>t", Together),
    row(Kind::Along, "torch.aten._make_per_channel_quantized_tensor", "tcca>t", Together),
    row(Kind::Along, "torch.aten.fake_quantize_per_channel_affine", "tcca>t", Together),
    row(Kind::Along, "torch.quantized_decomposed.quantize_per_channel", "tcca>t", Together),
    row(Kind::Along, "torch.quantized_decomposed.dequantize_per_channel", "tcca>t", Together),

    // A list of axes can name the parts of a split dim; one axis cannot; an index pins the order.
    row(Kind::Reduce, "torch.aten.sum", "t>r", Free),
    row(Kind::Reduce, "torch.aten.mean", "t>r", Free),
    row(Kind::Reduce, "torch.aten.prod", "t>r", Free),
    row(Kind::Reduce, "torch.aten.max", "t>r", Free),
    row(Kind::Reduce, "torch.aten.min", "t>r", Free),
    row(Kind::Reduce, "torch.aten.any", "t>r", Free),
    row(Kind::Reduce, "torch.aten.all", "t>r", Free),
    row(Kind::Reduce, "torch.aten.var", "t>r", Free),
    row(Kind::Reduce, "torch.aten.std", "t>r", Free),
    row(Kind::Reduce, "torch.aten.var_mean", "t>rr", Free),
    row(Kind::Reduce, "torch.aten.norm.Scalar", "t>r", Free),
    row(Kind::Reduce, "torch.aten.sum.dim_IntList", "tAk>r", Free),
    row(Kind::Reduce, "torch.aten.mean.dim", "tAk>r", Free),
    row(Kind::Reduce, "torch.aten.amax", "tAk>r", Free),
    row(Kind::Reduce, "torch.aten.amin", "tAk>r", Free),
    row(Kind::Reduce, "torch.aten.any.dims", "tAk>r", Free),
    row(Kind::Reduce, "torch.aten.logsumexp", "tAk>r", Free),
    row(Kind::Reduce, "torch.aten.var.dim", "tA.k>r", Free),
    row(Kind::Reduce, "torch.aten.var.correction", "tA.k>r", Free),
    row(Kind::Reduce, "torch.aten.std.dim", "tA.k>r", Free),
    row(Kind::Reduce, "torch.aten.std.correction", "tA.k>r", Free),
    row(Kind::Reduce, "torch.aten.var_mean.dim", "tA.k>rr", Free),
    row(Kind::Reduce, "torch.aten.var_mean.correction", "tA.k>rr", Free),
    row(Kind::Reduce, "torch.aten.linalg_vector_norm", "t.Ak>r", Free),
    row(Kind::Reduce, "torch.aten.norm.ScalarOpt_dim", "t.Ak>r", Free),
    row(Kind::Reduce, "torch.prims.sum", "tA>r", Free),
    row(Kind::Reduce, "torch.prims.var", "tA>r", Free),
    // With two axes these are matrix norms, which tell rows from columns.
    row(Kind::Reduce, "torch.aten.linalg_norm", "t.Ak>r", Whole),
    row(Kind::Reduce, "torch.aten.frobenius_norm.dim", "tAk>r", Whole),
    row(Kind::Reduce, "torch.aten.any.dim", "tak>r", Together),
    row(Kind::Reduce, "torch.aten.all.dim", "tak>r", Together),
    row(Kind::Reduce, "torch.aten.prod.dim_int", "tak>r", Together),
    row(Kind::Reduce, "torch.aten.aminmax", "tak>rr", Together),
    row(Kind::Reduce, "torch.aten.max.dim", "tak>rr", Whole),
    row(Kind::Reduce, "torch.aten.min.dim", "tak>rr", Whole),
    row(Kind::Reduce, "torch.aten.argmax", "tak>r", Whole),
    row(Kind::Reduce, "torch.aten.argmin", "tak>r", Whole),

    row(Kind::Along, "torch.aten.softmax.int", "ta>t", Together),
    row(Kind::Along, "torch.aten._softmax", "ta>t", Together),
    row(Kind::Along, "torch.aten._safe_softmax", "ta>t", Together),
    row(Kind::Along, "torch.aten.log_softmax.int", "ta>t", Together),
    row(Kind::Along, "torch.aten._log_softmax", "ta>t", Together),
    row(Kind::Along, "torch.aten.cumsum", "ta>t"),
    row(Kind::Along, "torch.aten.cumprod", "ta>t"),
    row(Kind::Along, "torch.aten.logcumsumexp", "ta>t"),
    row(Kind::Along, "torch.aten.flip", "tA>t"),
    row(Kind::Along, "torch.aten.roll", "t.A>t"),
    row(Kind::Along, "torch.aten.sort", "ta>tt"),
    row(Kind::Along, "torch.aten.argsort", "ta>t"),
    row(Kind::Along, "torch.aten.topk", "t.a>tt"),
    row(Kind::Along, "torch.aten.glu", "ta>t"),
    row(Kind::Along, "torch.aten.cat", "La>t"),
    row(Kind::Along, "torch.aten.stack", "Da>t"),
    row(Kind::Along, "torch.aten.slice.Tensor", "ta>t"),
    row(Kind::Along, "torch.aten.slice_copy.Tensor", "ta>t"),
    row(Kind::Along, "torch.aten.narrow", "ta>t"),
    row(Kind::Along, "torch.aten.slice_scatter", "tta>t"),
    row(Kind::Along, "torch.aten.select.int", "ta>d"),
    row(Kind::Along, "torch.aten.select_copy.int", "ta>d"),
    row(Kind::Along, "torch.aten.select_scatter", "tda>t"),
    row(Kind::Along, "torch.aten.chunk", "t.a>L"),
    row(Kind::Along, "torch.aten.split.Tensor", "t.a>L"),
    row(Kind::Along, "torch.aten.split.sizes", "t.a>L"),
    row(Kind::Along, "torch.aten.split_copy.Tensor", "t.a>L"),
    row(Kind::Along, "torch.aten.split_with_sizes", "t.a>L"),
    row(Kind::Along, "torch.aten.split_with_sizes_copy", "t.a>L"),
    row(Kind::Along, "torch.aten.unbind.int", "ta>D"),
    row(Kind::Along, "torch.aten.unbind_copy.int", "ta>D"),
    row(Kind::Along, "torch.aten.index_select", "tax>t"),

    // The index may be smaller than the input on any dim, so no dim is split.
    row(Kind::Gather, "torch.aten.gather", "tat>t"),
    row(Kind::Gather, "torch.aten.scatter.src", "tatt>t"),
    row(Kind::Gather, "torch.aten.scatter.value", "tat>t"),
    row(Kind::Gather, "torch.aten.scatter_add", "tatt>t"),

    row(Kind::Pad, "torch.aten.constant_pad_nd", "tp>t"),
    row(Kind::Pad, "torch.aten.pad", "tpM>t"),

    row(Kind::Broadcast, "torch.aten.broadcast_to", "ts>t"),
    row(Kind::Broadcast, "torch.aten.expand", "ts>t"),
    row(Kind::Broadcast, "torch.aten.expand_copy", "ts>t"),
    row(Kind::Broadcast, "torch.aten.zeros", "s>t"),
    row(Kind::Broadcast, "torch.aten.ones", "s>t"),
    row(Kind::Broadcast, "torch.aten.full", "s>t"),
    row(Kind::Repeat, "torch.aten.repeat", "ts>t"),
    row(Kind::Repeat, "torch.aten.tile", "ts>t"),
    row(Kind::Repeat, "torch.aten.repeat_interleave.self_int", "tna>t"),

    // The channels are dim 1.
    row(Kind::Channel, "torch.aten.prelu", "tc>t", Together),
    row(Kind::Channel, "torch.aten.batch_norm", "tccccF>t", Together),

    // s: the trailing dims; then the weight, and the bias if the op centres its input.
    row(Kind::Norm, "torch.aten.layer_norm", "tscc>t"),
    row(Kind::Norm, "torch.aten.native_layer_norm", "tscc>trr"),
    row(Kind::Norm, "torch.aten.rms_norm", "tsc>t"),

    // l, r: left and right operands; w: a right operand stored transposed; c: bias.
    row(Kind::Matmul, "torch.aten.mm", "lr>t"),
    row(Kind::Matmul, "torch.aten.bmm", "lr>t"),
    row(Kind::Matmul, "torch.aten.matmul", "lr>t"),
    row(Kind::Matmul, "torch.aten.linear", "lwc>t"),
    row(Kind::Matmul, "torch.aten.addmm", "clr11>t"),

    // A row with an output padding and no X is always transposed.
    channelsLast(Kind::Convolution, "torch.aten.convolution", "ttcozoXzg>t", "torch.aten.convolution"),
    channelsLast(Kind::Convolution, "torch.aten._convolution", "ttcozoXzg>t", "torch.aten._convolution"),
    channelsLast(Kind::Convolution, "torch.aten.conv1d", "ttcozog>t", "torch.aten.conv2d"),
    channelsLast(Kind::Convolution, "torch.aten.conv2d", "ttcozog>t"),
    channelsLast(Kind::Convolution, "torch.aten.conv3d", "ttcozog>t"),
    channelsLast(Kind::Convolution, "torch.aten.conv_transpose1d", "ttcozzgo>t", "torch.aten.conv_transpose2d.input"),
    channelsLast(Kind::Convolution, "torch.aten.conv_transpose2d.input", "ttcozzgo>t"),
    channelsLast(Kind::Convolution, "torch.aten.conv_transpose3d.input", "ttcozzgo>t"),
    // These may pad before they convolve, which would part a permute from the lowering's own.
    row(Kind::Convolution, "torch.aten.conv1d.padding", "ttco.og>t"),
    row(Kind::Convolution, "torch.aten.conv2d.padding", "ttco.og>t"),
    row(Kind::Convolution, "torch.aten.conv3d.padding", "ttco.og>t"),

    // Ops that work on each channel's image by itself. The digit counts the spatial dims.
    channelsLast(Kind::Window, "torch.aten.max_pool1d", "toozo>t1", "torch.aten.max_pool2d"),
    channelsLast(Kind::Window, "torch.aten.max_pool2d", "tK>t2"),
    row(Kind::Window, "torch.aten.max_pool3d", "t>t3"),
    row(Kind::Window, "torch.aten.max_pool2d_with_indices", "t>tt2"),
    channelsLast(Kind::Window, "torch.aten.avg_pool1d", "tooz>t1", "torch.aten.avg_pool2d"),
    channelsLast(Kind::Window, "torch.aten.avg_pool2d", "tK>t2"),
    row(Kind::Window, "torch.aten.avg_pool3d", "t>t3"),
    row(Kind::Window, "torch.aten.adaptive_avg_pool1d", "t>t1"),
    channelsLast(Kind::Window, "torch.aten.adaptive_avg_pool2d", "t>t2"),
    channelsLast(Kind::Window, "torch.aten._adaptive_avg_pool2d", "t>t2"),
    channelsLast(Kind::Window, "torch.aten.upsample_bilinear2d", "t>t2"),
    channelsLast(Kind::Window, "torch.aten.upsample_bilinear2d.vec", "t>t2"),
    // TOSA's lowering of these gathers in place, with no transpose.
    row(Kind::Window, "torch.aten.upsample_nearest2d", "t>t2"),
    row(Kind::Window, "torch.aten.upsample_nearest2d.vec", "t>t2"),
    row(Kind::Window, "torch.aten.reflection_pad1d", "t>t1"),
    row(Kind::Window, "torch.aten.reflection_pad2d", "t>t2"),
    row(Kind::Window, "torch.aten.replication_pad2d", "t>t2"),
    channelsLast(Kind::Window, "torch.aten.__interpolate.size_list_scale_list", "t>t2"),

    // a: one size; n: all sizes multiplied; z: asserts on sizes, if any; b: binds symbols.
    row(Kind::Query, "torch.aten.size.int", "a"),
    row(Kind::Query, "torch.aten.numel", "n"),
    row(Kind::Query, "torch.prim.dtype", "."),
    row(Kind::Query, "torch.prim.device", "."),
    row(Kind::Query, "torch.aten._assert_tensor_metadata", "z"),
    row(Kind::Query, "torch.bind_symbolic_shape", "b"),

    barrier("torch.aten.tril", kReadsPositions),
    barrier("torch.aten.triu", kReadsPositions),
    barrier("torch.aten.diagonal", kReadsPositions),
    barrier("torch.aten.nonzero", kReadsPositions),
    barrier("torch.aten.masked_select", kReadsPositions),
    barrier("torch.aten.masked_scatter", kReadsPositions),
    barrier("torch.aten.unfold", kReadsPositions),
    barrier("torch.aten.as_strided", kReadsStrides),
    barrier("torch.aten.as_strided_copy", kReadsStrides),
    barrier("torch.aten.as_strided_scatter", kReadsStrides),
    barrier("torch.aten.view.dtype", kReadsStrides),
    barrier("torch.aten.view_as_complex", kReadsStrides),
    barrier("torch.aten.view_as_real", kReadsStrides),
    barrier("torch.aten.embedding", kIndexes),
    barrier("torch.aten.index.Tensor", kIndexes),
    barrier("torch.aten.index.Tensor_hacked_twin", kIndexes),
    barrier("torch.aten.index_put", kIndexes),
    barrier("torch.aten.index_put.hacked_twin", kIndexes),
    barrier("torch.aten.scaled_dot_product_attention", "it takes heads, tokens and features in a fixed order"),
    random("torch.aten.bernoulli"),
    random("torch.aten.bernoulli.p"),
    random("torch.aten.bernoulli.Tensor"),
    random("torch.aten.exponential"),
    random("torch.aten.multinomial"),
    random("torch.aten.native_dropout"),
    random("torch.aten.normal_functional"),
    random("torch.aten.rand"),
    random("torch.aten.rand_like"),
    random("torch.aten.randint"),
    random("torch.aten.randint.low"),
    random("torch.aten.randn"),
    random("torch.aten.randn.generator"),
    random("torch.aten.randn_like"),
    random("torch.aten.random"),
    random("torch.aten.random.from"),
    random("torch.aten.rrelu_with_noise"),
    random("torch.aten.rrelu_with_noise_functional"),
    random("torch.aten.uniform"),
};
// clang-format on

} // namespace

std::string_view Row::results() const {
  size_t arrow = signature.find('>');
  return arrow == std::string_view::npos ? "t" : signature.substr(arrow + 1);
}

int Row::operandWith(char letter) const {
  size_t position = operands().find(letter);
  return position == std::string_view::npos ? -1 : static_cast<int>(position);
}

std::span<const Row> opTable() { return kRows; }

const Row *findRow(std::string_view name) {
  static const auto byName = [] {
    std::unordered_map<std::string_view, const Row *> rows;
    for (const Row &entry : kRows)
      rows.emplace(entry.name, &entry);
    return rows;
  }();
  auto found = byName.find(name);
  return found == byName.end() ? nullptr : found->second;
}

std::string_view kindName(Kind kind) {
  // A random op is a barrier too, to all but the search for constants.
  constexpr std::array kNames{"permute", "reshape",     "shuffle",   "pointwise", "reduce",  "along",
                              "gather",  "pad",         "broadcast", "repeat",    "channel", "norm",
                              "matmul",  "convolution", "window",    "query",     "barrier", "barrier"};
  return kNames[static_cast<size_t>(kind)];
}

} // namespace torch_layout::torch
