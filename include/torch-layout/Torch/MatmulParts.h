// Computes a matmul in parts, which a cat joins.
#pragma once

#include "torch-layout/Torch/Builder.h"
#include "torch-layout/Torch/Reading.h"

namespace torch_layout::torch {

/// How much of `size` whole tiles cover; all of it, if a split would gain nothing.
int64_t wholeTiles(int64_t size, int64_t tile);

/// Static, in float32, and of no quantized operand.
struct PlainMatmul {
  static std::optional<PlainMatmul> read(Lookup &lookup, ir::Operation op);

  int64_t rows() const { return shape[shape.size() - 2]; }
  int64_t columns() const { return shape.back(); }
  int64_t multiplications() const;
  /// Split after that many rows and columns, where any are left.
  ir::Value inParts(Builder &builder, int64_t firstRows, int64_t firstColumns) const;

  Reading reading;
  Shape shape;
};

} // namespace torch_layout::torch
