// Decomposes a `prelu` into pointwise ops. PyTorch puts its weight along dim 1, and the stock decomposition
// along the last. When: The rank is above 2, in `compile`, the commands and `decompose-complex-ops`.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Rebuild.h"

namespace torch_layout {

bool decomposePrelus(Workspace &work) {
  return work.replaceEach([&](torch::Builder &builder, ir::Operation op) -> ir::Value {
    if (!work.lookup.is(op, torch::Variant::Prelu) || work.lookup.tensorType(op.operand(0)) == nullptr ||
        op.operand(0).type() != op.result().type() || torch::shapeOf(op.operand(0)).size() <= 2 ||
        torch::shapeOf(op.operand(1)).size() != 1 || !torch::readOp(work.lookup, op).understood)
      return {};
    return torch::decomposePrelu(builder, op.operand(0), op.operand(1));
  });
}

} // namespace torch_layout
