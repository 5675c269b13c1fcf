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
