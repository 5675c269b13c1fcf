// What the rewrites of a convolution with channels last have in common.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

inline ir::Value toChannelsLast(Builder &builder, ir::Value tensor) {
  return builder.permute(tensor, channelsLast(rankOf(tensor)));
}

inline ir::Value toChannelsFirst(Builder &builder, ir::Value image) {
  return builder.permute(image, channelsLast(rankOf(image)).inverse());
}

/// [..., K] by `filters`, which has a row of K for each column of the result. If they are a batch of
/// matrices, that is the first dimension of both.
inline ir::Value multiplyByRows(Builder &builder, ir::Value tensor, ir::Value filters) {
  int first = rankOf(filters) - 2;
  int last = rankOf(tensor) - 2;
  ir::Value rows = builder.merge(tensor, first, last);
  Shape shape = shapeOf(rows);
  shape.back() = shapeOf(filters)[first];
  ir::Value columns = builder.permute(filters, swapWithNext(first + 2, first));
  return builder.split(builder.matmul(rows, columns, builder.reshaped(rows, shape)), first,
                       mapped(range(first, last + 1), [&](int dim) { return builder.size(tensor, dim); }));
}

} // namespace torch_layout::torch
