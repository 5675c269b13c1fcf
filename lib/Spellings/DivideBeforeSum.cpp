// Makes the mean of a product, such as a pooled SiLU, divide before it sums. IREE would take the sum for a
// contraction, and the matmul before it would store both factors, which does not compile with data tiling.
// When: The profile has a `matmul_tile`, and the function's convolutions have become matmuls.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/ChannelsLast.h"

namespace torch_layout {

namespace {

/// Null unless `value` has one user, and comes from an op of that name.
ir::Operation soleProducer(ir::Value value, std::string_view name) {
  return value.onlyUser() ? torch::definedBy(value, name) : ir::Operation{};
}

ir::Value sumOfQuotients(Workspace &work, torch::Builder &builder, ir::Operation op) {
  // A divisor below 1 could make terms overflow where their sum does not.
  if (op.name() != "torch.aten.div.Scalar" || work.lookup.tensorType(op.result()) == nullptr ||
      torch::constantNumber(op.operand(1)).value_or(0) < 1)
    return {};
  ir::Operation sum = soleProducer(op.operand(0), "torch.aten.sum.dim_IntList");
  ir::Operation product = sum ? soleProducer(sum.operand(0), "torch.aten.mul.Tensor") : ir::Operation{};
  if (!product || product.operand(0) == product.operand(1) || sum.result().type() != op.result().type() ||
      op.result().type().tensorDtype().str() != "f32" ||
      product.result().type().tensorDtype() != op.result().type().tensorDtype() ||
      std::ranges::any_of(product.operands(),
                          [&](ir::Value factor) { return factor.type() != product.result().type(); }))
    return {};
  std::vector<ir::Value> operands = sum.operands();
  operands[0] = builder.op("aten.div.Scalar", {product.result(), op.operand(1)}, product.result().type());
  return builder.op("aten.sum.dim_IntList", operands, op.result().type());
}

} // namespace

bool divideBeforeSum(Workspace &work) {
  return work.target.profile.matmulTile && work.function.attribute(torch::kConvolvesByMatmuls) &&
         work.replaceEach(std::bind_front(sumOfQuotients, std::ref(work)));
}

} // namespace torch_layout
