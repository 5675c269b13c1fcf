// Layers for which linalg has an op, and the torch dialect none. Each is a `torch.operator`, so it is only
// for a lowering that this package runs. Unless they say otherwise, they are of float32.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

inline constexpr std::string_view kDirectPrefix = "torch_layout.";

/// These have linalg's names. Each takes an image with channels last, its filters or else the sizes of its
/// window, the strides, the dilations, and what to pad before and after each dimension of the image.
inline constexpr std::string_view kConvolveChannelsLast = "torch_layout.conv_2d_nhwc_hwcf";
inline constexpr std::string_view kConvolveDepthwise = "torch_layout.depthwise_conv_2d_nhwc_hwc";
inline constexpr std::string_view kPoolMax = "torch_layout.pooling_nhwc_max";
inline constexpr std::string_view kPoolSum = "torch_layout.pooling_nhwc_sum";
/// [..., K] by a weight that is packed as blocks of its columns, [P, K, n]. With [B, P, K, n], B is the first
/// dimension of both. The weight may be of half precision.
inline constexpr std::string_view kPackedMatmul = "torch_layout.matmul_by_panels";
/// [M, K] by a static [K, N], both of int16, in int32.
inline constexpr std::string_view kIntegerMatmul = "torch_layout.integer_matmul";

/// This attribute is on the pad that makes the rows of such a matmul whole tiles, and on the slice that takes
/// those off again.
inline constexpr std::string_view kPadsRows = "torch_layout.pads_rows";

inline bool isDirectOp(ir::Operation op) {
  return op.name() == "torch.operator" && displayName(op).starts_with(kDirectPrefix);
}

inline ir::Value buildDirectOp(Builder &builder, std::string_view name,
                               const std::vector<ir::Value> &operands, const Shape &shape,
                               std::string_view dtype = "f32") {
  ir::Value result = builder.op("operator", operands, builder.tensorType(shape, builder.namedType(dtype)));
  result.definingOp().setAttribute("name", ir::Attribute::string(result.type().context(), name));
  return result;
}

} // namespace torch_layout::torch
