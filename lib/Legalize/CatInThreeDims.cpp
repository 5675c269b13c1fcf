// Does a cat between reshapes, such as the stack that interleaves two tensors, in three dims. When: Its rank
// is above 4, on TOSA or a chip with `ops`, where such kernels are slower or missing.
#include "torch-layout/Legalize/Legalize.h"

namespace torch_layout {

namespace {

constexpr size_t kImageRank = 4;

ir::Value merged(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op) {
  if (!lookup.is(op, torch::Variant::Cat))
    return {};
  torch::Reading reading = torch::readOp(lookup, op);
  Shape shape = torch::shapeOf(op.result());
  auto isReshape = [&](ir::Operation other) {
    return lookup.is(other, torch::Kind::Reshape) && isStatic(torch::shapeOf(other.operand(0)));
  };
  if (!reading.understood || shape.size() <= kImageRank || !isStatic(shape) ||
      !std::ranges::all_of(reading.operands, isReshape, &ir::Value::definingOp) ||
      !std::ranges::all_of(op.result().uses(), isReshape, &ir::Use::owner))
    return {};
  auto axis = shape.begin() + reading.axes.front();
  int64_t outer = product({shape.begin(), axis});
  int64_t inner = product({axis + 1, shape.end()});
  for (ir::Value &tensor : reading.operands) {
    ir::Value source = tensor.definingOp().operand(0);
    tensor = builder.view(source, {outer, product(torch::shapeOf(source)) / outer / inner, inner});
  }
  return builder.view(builder.cat(reading.operands, 1), shape);
}

} // namespace

bool catInThreeDims(Workspace &work) {
  return work.target.lowering.composesTransposes &&
         work.replaceEach(std::bind_front(merged, std::ref(work.lookup)));
}

} // namespace torch_layout
