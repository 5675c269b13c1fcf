// Computes the small constant tensors from which importers build their indices.
#pragma once

#include "torch-layout/Torch/Lookup.h"

namespace torch_layout::torch {

/// Larger constants are not looked into.
inline constexpr int64_t kMaxEvaluated = int64_t{1} << 22;

/// Doubles hold any index exactly.
struct Numbers {
  Shape shape;
  std::vector<double> values;

  /// Lines the last dimensions up with those of `full`.
  Numbers broadcastTo(const Shape &full) const;
};

/// Nothing if they do not broadcast against each other. A dynamic size gives way to all but 1.
std::optional<Shape> broadcastShapes(Shape a, Shape b);

/// Nothing unless `tensor` comes from literals and ranges by simple arithmetic, in 32 or 64 bits.
std::optional<Numbers> evaluate(Lookup &lookup, ir::Value tensor);

} // namespace torch_layout::torch
