// Counts a block's permutes, and says what holds each in place.
#pragma once

#include "torch-layout/Transforms/Apply.h"
#include "torch-layout/Transforms/Report.h"

namespace torch_layout {

Totals measureBlock(torch::Dialect &dialect, const torch::Constants &constants, ir::Block block);

/// Adds the block's permutes, nodes and edges to `report`.
void explainBlock(torch::Dialect &dialect, const torch::Constants &constants, ir::Block body,
                  const std::string &function, const LayoutLog &log, Report &report);

} // namespace torch_layout
