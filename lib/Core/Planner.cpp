#include "torch-layout/Core/Planner.h"

#include "torch-layout/Core/Form.h"
#include "torch-layout/Core/Layouts.h"
#include "torch-layout/Core/RegionSolver.h"

namespace torch_layout {

namespace {

struct Tally {
  Cost cost;
  /// Of constants and activations alike.
  double bytes = 0;
  Traffic traffic;

  void add(const Tensor &tensor, int permutes) {
    cost += permuteCost(tensor) * permutes;
    bytes += static_cast<double>(tensor.bytes()) * permutes;
    if (tensor.source == Source::Activation)
      traffic = {saturatingSum(traffic.bytes, multiply(tensor.bytes(), permutes)), traffic.permutes + permutes};
  }
};

/// Nothing if the layouts need a permute of too high a rank.
std::optional<Tally> tally(const Graph &graph, const Region &region, const std::vector<Order> &layouts,
                           int maxRank) {
  Tally total;
  for (int index : region.tensors) {
    std::vector<Order> orders = ordersNeeded(graph, graph.tensors[index], layouts);
    for (const Order &order : orders)
      if (permuteRank(orders.front(), order) > maxRank)
        return std::nullopt;
    total.add(graph.tensors[index], static_cast<int>(orders.size()) - 1);
  }
  return total;
}

} // namespace

Plan planLayouts(const Graph &graph, const std::vector<int> &permutes, int maxRank) {
  Plan plan;
  plan.rebuilt.resize(graph.tensors.size());
  for (const Node &node : graph.nodes)
    plan.layouts.push_back(node.inputLayout());

  for (const Region &region : findRegions(graph)) {
    Tally today;
    bool stale = false;
    for (int index : region.tensors) {
      const Tensor &tensor = graph.tensors[index];
      today.add(tensor, permutes[index]);
      stale = stale || graph.nodes[tensor.producer.node].stale;
    }
    if (today.cost == Cost() && !stale)
      continue;

    RegionPlan best = solveRegion(graph, region);
    for (size_t position = 0; position < region.nodes.size(); ++position)
      plan.layouts[region.nodes[position]] = best.layouts[position];
    std::optional<Tally> planned = tally(graph, region, plan.layouts, maxRank);
    bool better = planned && planned->cost < today.cost && planned->bytes <= today.bytes;
    plan.provenMinimal =
        plan.provenMinimal && best.provenMinimal && planned && (better || planned->cost >= today.cost);
    if (!better)
      for (int node : region.nodes)
        plan.layouts[node] = graph.nodes[node].inputLayout();
    for (int index : region.tensors)
      plan.rebuilt[index] = better || stale;
    Traffic left = (better ? *planned : today).traffic;
    plan.traffic = {saturatingSum(plan.traffic.bytes, left.bytes), plan.traffic.permutes + left.permutes};
  }
  return plan;
}

bool hasFoldablePermute(const Graph &graph, const Node &node, const Port &port) {
  const Tensor &tensor = graph.tensors[port.tensor];
  if (tensor.source != Source::Flexible || node.flexible || node.rule.keepsConstantPermutes)
    return false;
  // One permute may stay, to cancel the lowering's own.
  int allowed = port.rule.lowered.empty() ? 0 : 1;
  return tensor.hidesPermute || port.permutes > allowed ||
         portOrder(node, port, node.inputLayout()) != flatten(graph.port(tensor.producer).dims);
}

} // namespace torch_layout
