// Merges the dims of each op whose rank is too high, in the IR or once lowered, or splits it into several.
// Arithmetic on constants is limited too where it can be, but may stay, since a back end folds it. When: The
// chip has a `max_rank`, or the target is TOSA, whose highest rank is 6. It waits for the plan, since
// permutes of a high rank often cancel.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/LoweredRank.h"
#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Quantized.h"

namespace torch_layout {

namespace {

bool sweep(Workspace &work, int maxRank) {
  torch::Lookup &lookup = work.lookup;
  std::vector<ir::Operation> retired;
  torch::Builder builder(lookup, {work.function});
  for (ir::Operation op : work.ops()) {
    if (torch::neededRank(lookup, op) <= maxRank)
      continue;
    builder.moveBefore(op);
    for (auto [result, replacement] : rebuildInLowRank(lookup, builder, op, maxRank)) {
      result.replaceAllUsesWith(replacement);
      retired.push_back(result.definingOp());
      if (!replacement.isUsed() && replacement.definingOp())
        retired.push_back(replacement.definingOp());
      if (lookup.fused.contains(op.key()))
        torch::keepIntegerKernel(lookup, builder, torch::producerBeforeReshapes(lookup, replacement),
                                 retired);
    }
  }
  lookup.eraseDead(retired);
  return !retired.empty();
}

} // namespace

bool limitRank(Workspace &work) {
  std::optional<int> maxRank =
      work.target.chip.maxRank ? work.target.chip.maxRank : work.target.lowering.maxRank;
  if (!maxRank || !sweep(work, *maxRank))
    return false;
  // The views that an integer kernel has moved onto its integers.
  if (!work.lookup.fused.empty())
    sweep(work, *maxRank);
  return true;
}

} // namespace torch_layout
