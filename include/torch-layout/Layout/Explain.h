// Counts a block's permutes, and says what keeps each in place.
#pragma once

#include "torch-layout/Layout/Apply.h"
#include "torch-layout/Layout/Report.h"

namespace torch_layout {

/// Adds the block's permutes to `report.before`.
void measureBlock(torch::Lookup &lookup, const torch::Constants &constants, ir::Block block, Report &report);

/// Adds the block's permutes, nodes and edges to `report`.
void explainBlock(torch::Lookup &lookup, const torch::Constants &constants, ir::Block body,
                  const std::optional<BlockGraph> &block, const std::string &function, const LayoutLog &log,
                  Report &report);

} // namespace torch_layout
