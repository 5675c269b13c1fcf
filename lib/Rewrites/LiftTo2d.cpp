// A target that takes images channels-last has no 1-D convolutions or pools, and its lowering hides their
// transposes behind reshapes, where none can cancel. So they become 2-D ones.
#include "torch-layout/Rewrites/Workspace.h"

namespace torch_layout {

namespace {

using torch::Arg;

ir::Value lifted(torch::Lookup &lookup, torch::Builder &builder, ir::Operation op) {
  const torch::Row *row = lookup.rowOf(op);
  if (row == nullptr || row->in2d.empty())
    return {};
  torch::Reading reading = torch::readOp(lookup, op);
  Shape shape = torch::shapeOf(op.result());
  if (!reading.understood || shape.size() != 3 || !isStatic(shape) ||
      !isStatic(torch::shapeOf(op.operand(0))))
    return {};

  std::vector<Shape> windows(row->operands.size());
  for (int index = 0; index < std::ssize(windows); ++index) {
    Arg arg = row->operand(index);
    bool pads = arg == Arg::Padding || arg == Arg::OutputPadding;
    if (!pads && arg != Arg::Kernel && arg != Arg::Stride && arg != Arg::Dilation)
      continue;
    std::optional<Shape> window = lookup.constantInts(op.operand(index));
    if (!window || window->size() > 1)
      return {};
    // An empty list asks for the default, in any rank.
    if (!window->empty())
      windows[index] = {pads ? 0 : 1, window->front()};
  }

  std::vector<ir::Value> operands = op.operands();
  for (int index = 0; index < std::ssize(windows); ++index) {
    if (row->operand(index) == Arg::Tensor)
      operands[index] = builder.unsqueeze(operands[index], 2);
    else if (!windows[index].empty())
      operands[index] = builder.intList(windows[index]);
  }
  // Only the 2-D average pool takes a divisor.
  if (row->variant == torch::Variant::AveragePool)
    operands.push_back(builder.none());
  return builder.view(
      builder.op(row->in2d, operands, builder.reshaped(op.result(), {shape[0], shape[1], 1, shape[2]})),
      shape);
}

} // namespace

bool liftTo2d(Workspace &work) {
  return work.target.takesImagesChannelsLast &&
         work.replaceEach(std::bind_front(lifted, std::ref(work.lookup)));
}

} // namespace torch_layout
