#include "torch-layout/Torch/Rebuild.h"
#include "torch-layout/Transforms/Passes.h"

namespace torch_layout {

void decomposePrelus(ir::Operation scope) {
  torch::Dialect dialect({});
  for (ir::Operation op : scope.descendants()) {
    if (op.name() != torch::kPrelu || dialect.tensorType(op.operand(0)) == nullptr ||
        op.operand(0).type() != op.result().type() || torch::shapeOf(op.operand(0)).size() <= 2 ||
        torch::shapeOf(op.operand(1)).size() != 1)
      continue;
    torch::Builder builder(dialect, {op});
    op.result().replaceAllUsesWith(torch::spellOutPrelu(builder, op.operand(0), op.operand(1)));
    op.erase();
  }
}

} // namespace torch_layout
