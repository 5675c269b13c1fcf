// Has the planner take each convolution and pool for an op with [channels last](planner.md#channels-last), as
// the lowering will then write it. The ops between such layers follow. When: This package will lower to
// linalg, `absorb` is "auto", the target does not limit its transposes, and it does not set `matmul_gain` to
// 0.
#include "torch-layout/Layout/PlanLayouts.h"

namespace torch_layout {

bool makeLayersChannelsLast(Workspace &work) {
  torch::Lookup &lookup = work.lookup;
  lookup.layersTakeChannelsLast =
      work.target.lowering.movesChannelsLast &&
      std::ranges::any_of(work.ops(), std::bind_front(&torch::Lookup::isLayer, &lookup));
  return lookup.layersTakeChannelsLast;
}

} // namespace torch_layout
