#include "torch-layout/Torch/Lift.h"

#include "torch-layout/Torch/Reading.h"

namespace torch_layout::torch {

ir::Value liftTo2d(Dialect &dialect, Builder &builder, ir::Operation op) {
  const Row *row = dialect.rowOf(op);
  if (row == nullptr || !row->channelsLastInTosa || row->note.empty())
    return {};
  Reading reading = readOp(dialect, op);
  if (!reading.understood || std::ranges::any_of(reading.operands, isFusableDequantize))
    return {};
  Shape shape = shapeOf(op.result());
  if (shape.size() != 3 || !isStatic(shape) || !isStatic(shapeOf(op.operand(0))))
    return {};

  std::string_view letters = row->operands();
  std::vector<std::optional<Shape>> windows(letters.size());
  for (int index = 0; index < std::ssize(letters); ++index) {
    if (letters[index] != 'o' && letters[index] != 'z')
      continue;
    std::optional<Shape> window = dialect.constantInts(op.operand(index));
    if (!window || window->size() > 1)
      return {};
    // An empty list asks for the default, in any rank.
    if (!window->empty())
      windows[index] = {letters[index] == 'o' ? 1 : 0, window->front()};
  }

  builder.moveBefore(op);
  std::vector<ir::Value> operands = op.operands();
  for (size_t index = 0; index < letters.size(); ++index) {
    if (letters[index] == 't')
      operands[index] = builder.unsqueeze(operands[index], 2);
    else if (const std::optional<Shape> &window = windows[index])
      operands[index] = builder.intList(*window);
  }
  // Only the 2-D average pool takes a divisor.
  if (row->note == "torch.aten.avg_pool2d")
    operands.push_back(builder.none());
  Shape lifted{shape[0], shape[1], 1, shape[2]};
  std::string_view name = row->note.substr(row->note.find('.') + 1);
  return builder.view(builder.op(name, operands, builder.reshaped(op.result(), lifted)), shape);
}

} // namespace torch_layout::torch
