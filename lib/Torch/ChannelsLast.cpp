#include "torch-layout/Torch/ChannelsLast.h"

namespace torch_layout::torch {

ir::Value multiplyByRows(Builder &builder, ir::Value tensor, ir::Value filters) {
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
