#include "torch-layout/Torch/Constants.h"

#include "torch-layout/Torch/Globals.h"

namespace torch_layout::torch {

Constants::Constants(Lookup &lookup, ir::Operation function) {
  Globals globals(function);
  for (ir::Operation op : function.descendants()) {
    if (op.resultCount() == 0)
      continue;
    if (globals.isWeight(op))
      values.insert(op.result().key());
    // An aten op without a row is still a function of its operands, unless it works in place.
    bool computes =
        lookup.isPure(op) ||
        (lookup.rowOf(op) == nullptr && op.result().type().isValueTensor() &&
         (op.name().starts_with("torch.aten.") || op.name().starts_with("torch.prim")) && !op.hasRegions());
    for (int index = 0; computes && index < op.operandCount(); ++index)
      computes = contains(op.operand(index));
    for (int index = 0; computes && index < op.resultCount(); ++index)
      values.insert(op.result(index).key());
  }
}

} // namespace torch_layout::torch
