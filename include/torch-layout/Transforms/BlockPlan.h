// Reads a block and plans it. It changes nothing.
#pragma once

#include "torch-layout/Core/Planner.h"
#include "torch-layout/Transforms/BlockGraph.h"

namespace torch_layout {

struct BlockPlan {
  BlockGraph block;
  Plan plan;
};

/// Nothing if the block cannot be read. It is planned as if the unused ops in `ignored` were gone.
std::optional<BlockPlan> planBlock(torch::Dialect &dialect, const torch::Constants &constants, ir::Block body,
                                   bool prove, const std::vector<ir::Operation> &ignored = {});

} // namespace torch_layout
