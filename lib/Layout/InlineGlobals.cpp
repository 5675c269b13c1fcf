// Makes a literal of a global, so that a layout can be folded into it. IREE makes a global of it again. When:
// The global is immutable and holds floats, as the large weights of iree-turbine do.
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/Globals.h"

namespace torch_layout {

bool inlineGlobals(Workspace &work) {
  torch::Globals globals(work.function);
  torch::Builder builder(work.lookup, {work.function});
  bool changed = false;
  for (ir::Operation op : work.ops()) {
    ir::Attribute elements = globals.literalFor(op);
    if (!elements)
      continue;
    builder.moveBefore(op);
    op.result().replaceAllUsesWith(builder.literal(elements, op.result().type()));
    ir::Operation load = op.operand(0).definingOp();
    op.erase();
    if (!load.isUsed())
      load.erase();
    changed = true;
  }
  return changed;
}

} // namespace torch_layout
