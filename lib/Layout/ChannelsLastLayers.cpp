// Has the planner take each convolution and pool for an op with [channels last](planner.md#channels-last), as
// the lowering will then write it. The ops between such layers follow. When: This package will lower to
// linalg, `absorb` is "auto", the target does not limit its transposes, and it does not set `matmul_gain` to
// 0.
#include "torch-layout/Layout/PlanLayouts.h"

#include "torch-layout/Torch/Quantized.h"

namespace torch_layout {

bool makeLayersChannelsLast(Workspace &work) {
  torch::Lookup &lookup = work.lookup;
  if (!work.target.lowering.movesChannelsLast)
    return false;
  torch::Builder builder(lookup, {work.function});
  std::vector<ir::Operation> retired;
  for (ir::Operation op : work.ops()) {
    if (!lookup.isLayer(op))
      continue;
    lookup.layersTakeChannelsLast = true;
    // The permutes around an integer kernel now have to go onto its integers.
    if (lookup.fused.contains(op.key()))
      torch::keepIntegerKernel(lookup, builder, op, retired);
  }
  lookup.eraseDead(retired);
  return lookup.layersTakeChannelsLast;
}

} // namespace torch_layout
