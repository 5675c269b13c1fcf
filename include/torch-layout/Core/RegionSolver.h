// Chooses the cheapest layouts for one region.
#pragma once

#include "torch-layout/Core/Region.h"

namespace torch_layout {

struct RegionPlan {
  /// For each node of the region.
  std::vector<Order> layouts;
  /// Whether no legal layouts at all cost less, tried or not.
  bool provenMinimal = false;
};

/// The layouts do not depend on `prove`, which only spends more time on `provenMinimal`.
RegionPlan solveRegion(const Graph &graph, const Region &region, Cost today, bool prove);

} // namespace torch_layout
