// The layouts worth trying for each node of a region.
#pragma once

#include "torch-layout/Core/Region.h"

namespace torch_layout {

struct Candidates {
  /// For each node of the region. The layout that it came in is always among them.
  std::vector<std::vector<Order>> layouts;
  /// Whether every order in use at a tensor was offered to every node that touches it.
  bool closed = true;
};

/// Spreads layouts inward from the region's pinned edges, and from the layouts that ops came in.
Candidates spreadCandidates(const Graph &graph, const Region &region);
/// Every legal layout of every node; nothing if the squares of their numbers add up to over `maxPairs`.
std::optional<Candidates> allCandidates(const Graph &graph, const Region &region, size_t maxPairs);

} // namespace torch_layout
