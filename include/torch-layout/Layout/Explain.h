// Counts a block's permutes, and says what keeps each in place.
#pragma once

#include "torch-layout/Layout/Workspace.h"

namespace torch_layout {

/// Adds the block's permutes to `report.before`.
void measureBlock(Workspace &work, ir::Block block, Report &report);

/// Adds the block's permutes, nodes and edges to `report`.
void explainBlock(Workspace &work, ir::Block body, Report &report);

} // namespace torch_layout
