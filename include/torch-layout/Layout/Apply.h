// Carries out a plan. It decides nothing.
#pragma once

#include "torch-layout/Core/Planner.h"
#include "torch-layout/Layout/BlockGraph.h"

namespace torch_layout {

/// For the report: the order that rebuilt ops now hold their first dimensions in.
using LayoutLog = std::unordered_map<const void *, std::vector<int>>;

/// Returns whether the IR changed. `block` is stale afterwards.
bool applyPlan(torch::Lookup &lookup, const BlockGraph &block, const Plan &plan, LayoutLog *log);

} // namespace torch_layout
