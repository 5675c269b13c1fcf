// The kinds of work that a layer takes, and the time of each on a back end.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <string_view>

namespace torch_layout {

/// The first twelve are multiplications, or steps of a pool, with the idle lanes and rows of a tile counted.
enum class Work : uint8_t {
  Convolution,
  StridedConvolution, ///< Or one that is not 2-D, or has a size of 1 or a dynamic width.
  GroupedConvolution,
  DepthwiseConvolution,
  TransposedConvolution,
  Pool,
  IntegerConvolution,
  ChannelsLastConvolution,
  ChannelsLastDepthwise,
  Matmul,
  PackedMatmul,
  IntegerMatmul,
  HalfPrecision, ///< What a multiplication takes more in float16 or bfloat16.
  Pointwise,     ///< One term of a sum of slices, for one element.
  Byte,          ///< Written by a kernel. A copy counts by the profile's `costs`.
  FarByte,       ///< What it takes more in a layer that outgrows the last cache.
  WeightByte,    ///< Read from beyond the cache.
  Kernel,        ///< Started.
};
inline constexpr std::array<std::string_view, 18> kWorkNames{"convolution",
                                                             "strided_convolution",
                                                             "grouped_convolution",
                                                             "depthwise_convolution",
                                                             "transposed_convolution",
                                                             "pool",
                                                             "integer_convolution",
                                                             "channels_last_convolution",
                                                             "channels_last_depthwise",
                                                             "matmul",
                                                             "panel_matmul",
                                                             "integer_matmul",
                                                             "half_precision",
                                                             "pointwise",
                                                             "byte",
                                                             "far_byte",
                                                             "weight_byte",
                                                             "kernel"};

/// A number for each kind of work: how much of it there is, or its price in nanoseconds.
struct PerWork {
  std::array<double, kWorkNames.size()> values{};

  double &operator[](Work work) { return values.at(static_cast<size_t>(work)); }
  double operator[](Work work) const { return values.at(static_cast<size_t>(work)); }
  double dot(const PerWork &other) const {
    return std::inner_product(values.begin(), values.end(), other.values.begin(), 0.0);
  }
};

/// `python -m tools.benchmarks.prices` fits these.
inline constexpr PerWork kIreePrices{{0.03, 0.2, 0.7, 0.82, 0.065, 0.38, 0.65, 0.015, 0.02, 0.021, 0.014,
                                      0.02, 0.13, 0.034, 0.076, 0.07, 0.08, 3500}};

} // namespace torch_layout
