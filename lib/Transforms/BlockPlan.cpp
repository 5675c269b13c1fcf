#include "torch-layout/Transforms/BlockPlan.h"

#include "torch-layout/Core/Regroup.h"
#include "torch-layout/Transforms/Census.h"

namespace torch_layout {

std::optional<BlockPlan> planBlock(torch::Dialect &dialect, const torch::Constants &constants, ir::Block body,
                                   const std::vector<ir::Operation> &ignored) {
  std::optional<BlockGraph> block = readBlock(dialect, constants, body, ignored);
  if (!block)
    return std::nullopt;
  regroupRepeatedOperands(block->graph);
  std::vector<int> permutes(block->graph.tensors.size());
  for (const Move &move : findMoves(dialect, body))
    if (int tensor = block->tensorOf(move.source); tensor >= 0 && movesData(move.shape, move.permutation))
      ++permutes[tensor];
  Plan plan = planLayouts(block->graph, permutes, dialect.options().maxRank());
  return BlockPlan{std::move(*block), std::move(plan)};
}

} // namespace torch_layout
