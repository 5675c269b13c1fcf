// Adds up a long sum in blocks, and then adds those. The lowerings add one term at a time, and lose each
// term's last digits to the total, which PyTorch does not. When: A float32 sum has static sizes and more than
// 16,384 terms.
#include "torch-layout/Legalize/Legalize.h"

namespace torch_layout {

namespace {

constexpr int64_t kMaxTerms = int64_t{1} << 14;
constexpr int64_t kBlock = 256;

ir::Value sumAlong(torch::Builder &builder, ir::Value tensor, int dim) {
  Shape shape = torch::shapeOf(tensor);
  if (shape[dim] == 1)
    return tensor;
  if (shape[dim] > 4 * kBlock) {
    int64_t outer = product({shape.begin(), shape.begin() + dim});
    int64_t inner = product({shape.begin() + dim + 1, shape.end()});
    int64_t blocks = (shape[dim] + kBlock - 1) / kBlock;
    ir::Value padded = builder.pad(tensor, dim, 0, (blocks * kBlock) - shape[dim]);
    shape[dim] = blocks;
    ir::Value sums = sumAlong(builder, builder.view(padded, {outer * blocks, kBlock, inner}), 1);
    return sumAlong(builder, builder.view(sums, shape), dim);
  }
  shape[dim] = 1;
  return builder.op("aten.sum.dim_IntList",
                    {tensor, builder.intList(Shape{dim}), builder.boolean(true), builder.none()},
                    builder.reshaped(tensor, shape));
}

ir::Value inBlocks(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op) {
  bool sumsAll = op.name() == "torch.aten.sum";
  if (!sumsAll && op.name() != "torch.aten.sum.dim_IntList")
    return {};
  ir::Value tensor = op.operand(0);
  if (!lookup.isStaticTensor(tensor) || !lookup.isStaticTensor(op.result()) ||
      tensor.type().tensorDtype() != op.result().type().tensorDtype() ||
      tensor.type().tensorDtype().str() != "f32")
    return {};
  Shape shape = torch::shapeOf(tensor);
  Shape result = torch::shapeOf(op.result());
  int rank = static_cast<int>(shape.size());
  std::optional<Shape> listed =
      sumsAll || torch::isNone(op.operand(1)) ? Shape() : lookup.constantInts(op.operand(1));
  if (!listed)
    return {};
  std::vector<int> dims;
  int64_t terms = 1;
  for (int dim = rank - 1; dim >= 0; --dim) {
    if (listed->empty() || std::ranges::count(*listed, dim) + std::ranges::count(*listed, dim - rank) > 0) {
      dims.push_back(dim);
      terms *= shape[dim];
    }
  }
  if (terms <= kMaxTerms || product(shape) / terms != product(result))
    return {};
  for (int dim : dims)
    tensor = sumAlong(builder, tensor, dim);
  return builder.view(tensor, result);
}

} // namespace

bool sumInBlocks(Workspace &work) {
  return work.replaceEach(std::bind_front(inBlocks, std::ref(work.lookup)));
}

} // namespace torch_layout
