// Puts two views, which the lowering later drops, between a dequantize and the op after it. When: The stock
// lowering would fuse the two only now that a permute is gone, and so round otherwise, or it would fail or
// crash on them.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Quantized.h"

namespace torch_layout {

bool keepFloatKernels(Workspace &work) {
  torch::Builder builder(work.lookup, {work.function});
  bool changed = false;
  for (ir::Operation op :
       work.target.lowering.fusesQuantizedOps ? work.ops() : std::vector<ir::Operation>()) {
    torch::Fusion fusion = torch::readFusion(work.lookup, op);
    // A relu, which has one chain, gives the same values on integers.
    if (fusion.chains.size() == 2 ? !work.lookup.fused.contains(op.key())
                                  : !fusion.chains.empty() && !work.target.lowering.hasQuantizedRelu)
      fusion.crashes.push_back(fusion.chains.back().operand);
    builder.moveBefore(op);
    for (int operand : fusion.crashes) {
      if (work.lookup.tensorType(op.operand(operand)) == nullptr)
        continue;
      op.setOperand(operand, builder.squeeze(builder.unsqueeze(op.operand(operand), 0), 0));
      changed = true;
    }
  }
  return changed;
}

} // namespace torch_layout
