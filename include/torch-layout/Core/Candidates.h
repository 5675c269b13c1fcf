// The layouts worth trying for each node of a cluster.
#pragma once

#include "torch-layout/Core/Cluster.h"

namespace torch_layout {

struct Candidates {
  /// The layouts to try for each node of the cluster. The one that it came in is always among them.
  std::vector<std::vector<Order>> layouts;
  /// Whether every order in use at a tensor was offered to every node that touches it.
  bool closed = true;
};

/// Spreads layouts inward from the cluster's pinned edges, and from the layouts that ops came in.
Candidates spreadCandidates(const Graph &graph, const Cluster &cluster);
/// Every legal layout of every node; nothing if the squares of their numbers add up to over `maxPairs`.
std::optional<Candidates> allCandidates(const Graph &graph, const Cluster &cluster, size_t maxPairs);

} // namespace torch_layout
