// Views the dim of a slice with a step as rows of that step, so that a plain slice takes one column. When:
// The sizes are static and the target is TOSA, whose lowering would gather.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/Routing.h"

namespace torch_layout {

namespace {

ir::Value asViews(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op) {
  std::optional<torch::SliceBounds> slice = torch::readStaticSlice(lookup, op);
  if (!slice || slice->step == 1)
    return {};
  auto [dim, first, step, end] = *slice;
  ir::Value tensor = op.operand(0);
  Shape shape = torch::shapeOf(tensor);
  Shape result = torch::shapeOf(op.result());
  if (result[dim] == 1)
    return builder.slice(tensor, dim, first, first + 1);
  // The rows are drawn back to end with the dimension. If they still do not fit, the last entry is cut alone.
  int64_t rows = std::min(result[dim], shape[dim] / step);
  int64_t begin = std::min(first, shape[dim] - (rows * step));
  int64_t outer = product({shape.begin(), shape.begin() + dim});
  ir::Value grid = builder.view(builder.slice(tensor, dim, begin, begin + (rows * step)),
                                {outer * rows, step, strideOf(shape, dim)});
  shape[dim] = rows;
  ir::Value column = builder.view(builder.slice(grid, 1, first - begin, first - begin + 1), shape);
  int64_t last = first + (rows * step);
  return rows == result[dim] ? column
                             : builder.cat({column, builder.slice(tensor, dim, last, last + 1)}, dim);
}

} // namespace

bool stridedSlicesAsViews(Workspace &work) {
  return work.target.lowering.gathersStridedSlices &&
         work.replaceEach(std::bind_front(asViews, std::ref(work.lookup)));
}

} // namespace torch_layout
