#include "torch-layout/Transforms/BlockPlan.h"

#include "torch-layout/Core/Regroup.h"
#include "torch-layout/Transforms/Census.h"

namespace torch_layout {

std::optional<BlockPlan> planBlock(torch::Dialect &dialect, const torch::Constants &constants, ir::Block body,
                                   bool prove, const std::vector<ir::Operation> &ignored) {
  std::optional<BlockGraph> block = readBlock(dialect, constants, body, ignored);
  if (!block)
    return std::nullopt;
  regroupRepeatedOperands(block->graph);
  std::vector<int> permutes(block->graph.tensors.size());
  for (const Move &move : findMoves(dialect, body))
    if (int tensor = block->tensorOf(move.source); tensor >= 0 && movesData(move.shape, move.permutation))
      ++permutes[tensor];
  // In TOSA and StableHLO each transpose is an op of its own, with a price beyond its bytes.
  const Options &options = dialect.options();
  Plan plan =
      planLayouts(block->graph, permutes, {options.maxRank(), options.target == Target::Linalg, prove});
  return BlockPlan{std::move(*block), std::move(plan)};
}

} // namespace torch_layout
