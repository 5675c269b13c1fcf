// Chooses the cheapest layouts for one cluster.
#pragma once

#include "torch-layout/Core/Cluster.h"

namespace torch_layout {

struct ClusterPlan {
  /// The layout of each node of the cluster.
  std::vector<Order> layouts;
  std::vector<std::vector<Order>> candidates;
  /// Whether no legal layouts at all cost less, tried or not.
  bool provenMinimal = false;
  /// Whether the search among the candidates was cut short.
  bool isEstimate = false;
};

/// The layouts do not depend on `prove`, which only spends more time on `provenMinimal`.
ClusterPlan solveCluster(const Graph &graph, const Cluster &cluster, Cost today, bool prove);

} // namespace torch_layout
