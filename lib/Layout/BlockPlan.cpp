#include "torch-layout/Layout/BlockPlan.h"

#include "torch-layout/Layout/Census.h"

#include <ranges>

namespace torch_layout {

namespace {

bool movesInnermost(const Move &move) {
  auto innermost = [&](const Order &dims) {
    return *std::ranges::find_if(std::views::reverse(dims), [&](int dim) { return move.shape[dim] != 1; });
  };
  return innermost(move.permutation) != innermost(Order::identity(move.permutation.size()));
}

} // namespace

BlockPlan planBlock(torch::Lookup &lookup, BlockGraph block, bool prove, const torch::OpSet &ignored) {
  std::vector<Permutes> permutes(block.graph.tensors.size());
  for (const Move &move : findMoves(lookup, block.body, ignored)) {
    int tensor = block.tensorOf(move.source);
    if (tensor < 0 || !movesData(move.shape, move.permutation))
      continue;
    ++permutes[tensor].all;
    permutes[tensor].innermost += movesInnermost(move) ? 1 : 0;
  }
  const Target &target = lookup.target();
  Plan plan = planLayouts(block.graph, permutes,
                          {target.chip.maxPlannedRank, target.profile.mayAddPermutes, prove,
                           target.profile.costs, target.lowering.movesPermutes});
  return {std::move(block), std::move(plan)};
}

} // namespace torch_layout
