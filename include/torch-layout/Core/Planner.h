// Chooses a layout for every node of a graph. It sees no IR.
#pragma once

#include "torch-layout/Core/Graph.h"

namespace torch_layout {

/// Permutes of activations.
struct Traffic {
  int64_t bytes = 0;
  int64_t permutes = 0;

  Traffic &operator+=(Traffic other) {
    return *this = {saturatingSum(bytes, other.bytes), permutes + other.permutes};
  }
};

struct Plan {
  /// The layout of each node.
  std::vector<Order> layouts;
  /// For each node, the layouts that its neighbours suggested; none if it had no choice.
  std::vector<std::vector<Order>> candidates;
  /// For each tensor, whether its reshapes and permutes are to be built anew.
  std::vector<bool> rebuilt;
  /// What is left once the plan is applied.
  Traffic traffic;
  /// The cost of those permutes by the target's costs, with each op's surcharge.
  int64_t cost = 0;
  bool provenMinimal = true;
};

struct PlanOptions {
  /// The highest rank that a new permute may have.
  int maxRank = Order::kCapacity;
  /// Whether fewer bytes may be bought with more permutes.
  bool mayAddPermutes = true;
  /// Whether `provenMinimal` is worth further time.
  bool prove = false;
  CopyCosts costs;
  /// Whether a cluster changes only if it is then left with no permute.
  bool isAllOrNone = false;
};

/// The permutes that run on one tensor.
struct Permutes {
  int all = 0;
  /// How many of them bring another dimension innermost.
  int innermost = 0;
};

/// `permutes` counts those that run on each tensor today. A cluster changes only if it gets
/// strictly cheaper.
Plan planLayouts(const Graph &graph, const std::vector<Permutes> &permutes, const PlanOptions &options);

/// The rules, factors, candidates and choices, as docs/planner.md describes. Each node has a name.
std::string printPlan(const Graph &graph, const Plan &plan, const std::vector<std::string> &names);

/// Whether a permute runs on the way to this operand that could be done at compile time.
bool hasFoldablePermute(const Graph &graph, const Node &node, const Port &port);

} // namespace torch_layout
