// A convolution or a pool in any form, as values that a rewrite can change and build again.
#pragma once

#include "torch-layout/Torch/SlidingWindows.h"

namespace torch_layout::torch {

struct Convolution {
  ir::Value input, weight;
  /// Null for none.
  ir::Value bias;
  /// One entry for each spatial dimension.
  Shape stride, padding, dilation, outputPadding;
  int64_t groups = 1;
  bool transposed = false;
  /// The dtype of the result.
  ir::Type dtype;

  /// Nothing unless all of `op` is static, and its types agree with its operands.
  static std::optional<Convolution> read(Lookup &lookup, ir::Operation op);
  /// The same, where the batch and the spatial sizes may be dynamic.
  static std::optional<Convolution> readAnySize(Lookup &lookup, ir::Operation op);
  ir::Value build(Builder &builder) const;

  int spatialRank() const { return static_cast<int>(stride.size()); }
  int64_t inputsPerGroup() const { return shapeOf(input)[1] / groups; }
  int64_t outputsPerGroup() const { return transposed ? shapeOf(weight)[1] : shapeOf(weight)[0] / groups; }
  /// The distance from the first tap of the kernel to its last.
  int64_t reach(int spatialDim) const { return dilation[spatialDim] * (shapeOf(weight)[2 + spatialDim] - 1); }
  Shape resultShape() const;
  SlidingWindows windows() const;
};

/// Nothing unless `op` is a max pool of a batched tensor, or an average pool that divides all sums alike.
std::optional<SlidingWindows> readPool(Lookup &lookup, ir::Operation op);

} // namespace torch_layout::torch
