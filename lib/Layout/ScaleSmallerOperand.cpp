// Moves a product with a number from the larger operand of a matmul to the smaller. PyTorch's attention
// scales its keys, which in a decoder would copy the whole cache in each step. When: Both operands are
// activations of float32, the number is from 2⁻¹⁶ to 1, and the model does not go back to PyTorch.
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/Evaluate.h"
#include "torch-layout/Torch/Query.h"

#include <cmath>

namespace torch_layout {

namespace {

using namespace torch;

/// Any smaller might flush the other operand to zero, and any larger might overflow.
constexpr double kLeastFactor = 1.0 / 65536;

bool isFloat32(Lookup &lookup, ir::Value tensor) {
  return lookup.tensorType(tensor) != nullptr && tensor.type().tensorDtype().str() == "f32";
}

bool scalesDown(Lookup &lookup, ir::Operation op) {
  std::optional<double> factor;
  if (op.name() == "torch.aten.mul.Scalar") {
    factor = constantNumber(op.operand(1));
  } else if (op.name() == "torch.aten.mul.Tensor" && lookup.isStaticTensor(op.operand(1)) &&
             product(shapeOf(op.operand(1))) == 1) {
    if (std::optional<Numbers> number = evaluate(lookup, op.operand(1)))
      factor = number->values.front();
  }
  return factor && std::abs(*factor) >= kLeastFactor && std::abs(*factor) <= 1 &&
         op.operand(0).type() == op.result().type() && isFloat32(lookup, op.result());
}

/// The one use that reads the elements of `tensor`, past any ops that only move or repeat them.
std::optional<ir::Use> onlyReader(Lookup &lookup, ir::Value tensor) {
  std::vector<ir::Use> uses = tensor.uses();
  std::erase_if(uses, [&](ir::Use use) { return isQuery(lookup, use); });
  const Row *row = uses.size() == 1 ? lookup.rowOf(uses[0].owner) : nullptr;
  if (row == nullptr)
    return std::nullopt;
  bool passesOn = uses[0].operand == 0 && (row->isMovement() || row->kind == Kind::Broadcast);
  return passesOn ? onlyReader(lookup, uses[0].owner.result()) : uses[0];
}

} // namespace

bool scaleSmallerOperand(Workspace &work) {
  Lookup &lookup = work.lookup;
  return work.replaceEach([&](Builder &builder, ir::Operation op) -> ir::Value {
    std::optional<ir::Use> use = scalesDown(lookup, op) ? onlyReader(lookup, op.result()) : std::nullopt;
    const Row *row = use ? lookup.rowOf(use->owner, Kind::Matmul) : nullptr;
    if (!use || row == nullptr || row->operands.size() != 2 || use->owner.block() != op.block())
      return {};
    ir::Use other{use->owner, 1 - use->operand};
    if (!isFloat32(lookup, other.get()) ||
        assumedBytes(shapeOf(other.get()), 1) >= assumedBytes(shapeOf(op.result()), 1) ||
        work.constants().contains(other.get()) || work.constants().contains(op.result()))
      return {};
    builder.moveBefore(other.owner);
    ir::Value factor = op.operand(1).type().isValueTensor() ? builder.view(op.operand(1), {}) : op.operand(1);
    other.set(builder.again(op, {{0, other.get()}, {1, factor}}, other.get().type()));
    return op.operand(0);
  });
}

} // namespace torch_layout
