// Plans a block that has been read. It changes nothing.
#pragma once

#include "torch-layout/Core/Planner.h"
#include "torch-layout/Layout/BlockGraph.h"

namespace torch_layout {

struct BlockPlan {
  BlockGraph block;
  Plan plan;
};

BlockPlan planBlock(torch::Lookup &lookup, BlockGraph block, bool prove, const torch::OpSet &ignored = {});

} // namespace torch_layout
