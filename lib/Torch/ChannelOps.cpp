// Batch norm and prelu want their channels in dimension 1. As pointwise ops they take them split, and
// anywhere.
#include "torch-layout/Torch/Rebuild.h"

namespace torch_layout::torch {

ir::Value decomposeChannelOp(Lookup &lookup, Builder &builder, ir::Operation op) {
  Reading reading = lookup.is(op, Kind::Channel) ? readOp(lookup, op) : Reading();
  if (!reading.understood || op.operand(0).type() != op.result().type() || shapeOf(op.result()).size() < 3)
    return {};
  ir::Value tensor = op.operand(0);
  Shape shape(shapeOf(tensor).size(), 1);
  shape[1] = shapeOf(tensor)[1];
  ir::Type vector = builder.reshaped(tensor, {shape[1]});
  if (!std::ranges::all_of(reading.operands.begin() + 1, reading.operands.end(),
                           [&](ir::Value operand) { return operand.type() == vector; }))
    return {};
  if (lookup.is(op, Variant::Prelu))
    return decomposePrelu(builder, tensor, op.operand(1));

  enum Operand : uint8_t { Weight = 1, Bias = 2, Mean = 3, Variance = 4, Epsilon = 7 };
  // The stock decomposition widens narrower floats.
  if (isNone(op.operand(Mean)) || isNone(op.operand(Variance)) || tensor.type().tensorDtype().str() != "f32")
    return {};
  ir::Value one = builder.integer(1);
  ir::Value scale = builder.op("aten.add.Scalar", {op.operand(Variance), op.operand(Epsilon), one}, vector);
  scale = builder.op("aten.rsqrt", {scale}, vector);
  if (!isNone(op.operand(Weight)))
    scale = builder.op("aten.mul.Tensor", {scale, op.operand(Weight)}, vector);
  tensor = builder.op("aten.sub.Tensor", {tensor, builder.view(op.operand(Mean), shape), one}, tensor.type());
  tensor = builder.op("aten.mul.Tensor", {tensor, builder.view(scale, shape)}, tensor.type());
  return isNone(op.operand(Bias)) ? tensor : builder.add(tensor, builder.view(op.operand(Bias), shape));
}

} // namespace torch_layout::torch
