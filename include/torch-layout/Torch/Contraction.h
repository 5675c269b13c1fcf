// A direct convolution, or a matmul by a weight on either side, as filters that are applied to an input.
#pragma once

#include "torch-layout/Torch/Constants.h"
#include "torch-layout/Torch/Convolution.h"

namespace torch_layout::torch {

struct Contraction {
  ir::Value input;
  /// The dimension of the input that each filter sums over.
  int summedDim = 1;
  ir::Value weight;
  /// Whether the weight has a column for each output, and not a row.
  bool byColumns = false;
  int64_t outputs = 1;
  /// One entry for each output; or null.
  ir::Value bias;
  /// Nothing for a matmul.
  std::optional<Convolution> convolution;

  /// Nothing unless all of `op` is static, and of one type of floats.
  static std::optional<Contraction> read(Lookup &lookup, const Constants &constants, ir::Operation op);

  /// The weight, with one filter after another.
  ir::Value filters(Builder &builder) const;
  int64_t groups() const { return convolution ? convolution->groups : 1; }
  int64_t kernel(int spatialDim) const { return convolution ? shapeOf(weight)[2 + spatialDim] : 1; }
};

} // namespace torch_layout::torch
