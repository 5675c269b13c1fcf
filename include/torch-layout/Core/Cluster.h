// The parts of a graph whose layouts can be chosen independently.
#pragma once

#include "torch-layout/Core/Cost.h"
#include "torch-layout/Core/Graph.h"

namespace torch_layout {

/// Tensors that are joined by nodes with a choice of layout, and those nodes, in program order.
struct Cluster {
  std::vector<int> nodes;
  std::vector<int> tensors;

  /// Whether the number of permutes weighs more than their bytes.
  bool countFirst = false;
  CopyCosts costs;
  /// A permute above this rank is one that the target cannot run.
  int maxRank = Order::kCapacity;

  /// Positions in the lists above; -1 for what lies outside.
  int positionOfNode(int node) const;
  int positionOfTensor(int tensor) const;
};

/// Every tensor that is not flexible lies in exactly one cluster.
std::vector<Cluster> findClusters(const Graph &graph);

Cost permuteCost(const Cluster &cluster, const Tensor &tensor, bool movesInnermost = false);
/// What the node's own copy costs in `layout`, above its least.
int64_t surcharge(const Graph &graph, const Node &node, const Order &layout, const CopyCosts &costs);

/// The order in which `tensor` is produced, followed by each other order that a user needs.
std::vector<Order> ordersNeeded(const Graph &graph, const Tensor &tensor, const std::vector<Order> &layouts);

} // namespace torch_layout
