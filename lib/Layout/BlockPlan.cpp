#include "torch-layout/Layout/BlockPlan.h"

#include "torch-layout/Layout/Census.h"

namespace torch_layout {

BlockPlan planBlock(torch::Lookup &lookup, BlockGraph block, bool prove) {
  std::vector<int> permutes(block.graph.tensors.size());
  for (const Move &move : findMoves(lookup, block.body))
    if (int tensor = block.tensorOf(move.source); tensor >= 0 && movesData(move.shape, move.permutation))
      ++permutes[tensor];
  const Target &target = lookup.target();
  Plan plan = planLayouts(block.graph, permutes, {target.maxPlannedRank, target.mayAddPermutes, prove});
  return {std::move(block), std::move(plan)};
}

} // namespace torch_layout
