#include "torch-layout/Core/Planner.h"

#include "torch-layout/Core/Form.h"
#include "torch-layout/Core/Labelling.h"
#include "torch-layout/Core/Layouts.h"

namespace torch_layout {

namespace {

constexpr int64_t kChanceGainDivisor = 100;
constexpr size_t kSmallClusterNodes = 32;
/// Bounds on the work of trying every layout. The first fits 32 ops of rank 4, or one of rank 5.
constexpr size_t kSmallPairs = 20'000;
constexpr size_t kProofPairs = 500'000;

struct ClusterPlan {
  /// The layout of each node of the cluster.
  std::vector<Order> layouts;
  std::vector<std::vector<Order>> candidates;
  /// Whether no legal layouts at all cost less, tried or not.
  bool provenMinimal = false;
  /// Whether the search among the candidates was cut short.
  bool isEstimate = false;
};

std::vector<Order> layoutsOf(const Candidates &candidates, const CostSolution &solution) {
  return mapped(range(0, static_cast<int>(solution.assignment.size())),
                [&](int at) { return candidates.layouts[at][solution.assignment[at]]; });
}

/// The layouts do not depend on `prove`, which only spends more time on `provenMinimal`.
ClusterPlan solveCluster(const Graph &graph, const Cluster &cluster, Cost today, bool prove) {
  Candidates candidates = spreadCandidates(graph, cluster);
  Labelling labelling(graph, cluster, candidates);
  CostSolution best = labelling.solve();
  Cost cost = best.cost.withoutChanges();
  ClusterPlan plan{layoutsOf(candidates, best), candidates.layouts, cost == Cost(), !best.exact};

  // A large cluster that gets cheaper is proven when it is solved again, after its rewrite.
  bool isSmall = cluster.nodes.size() <= kSmallClusterNodes;
  bool wantsProof = prove && cost >= today;
  if (plan.provenMinimal || (!isSmall && !wantsProof))
    return plan;
  if (best.exact && candidates.closed) {
    labelling.addStandIns();
    CostSolution bound = labelling.solve();
    plan.provenMinimal = bound.exact && bound.cost.withoutChanges() == cost;
  }
  if (plan.provenMinimal)
    return plan;

  if (std::optional<Candidates> all = isSmall ? allCandidates(graph, cluster, kSmallPairs) : std::nullopt) {
    CostSolution solution = Labelling(graph, cluster, *all).solve();
    plan.provenMinimal = solution.exact;
    if (solution.cost < best.cost)
      plan.layouts = layoutsOf(*all, solution);
  } else if (all = wantsProof ? allCandidates(graph, cluster, kProofPairs) : std::nullopt; all) {
    CostSolution solution = Labelling(graph, cluster, *all).solve();
    plan.provenMinimal = solution.exact && solution.cost.withoutChanges() == cost;
  }
  return plan;
}

/// The order in which `tensor` is produced, followed by each other order that a user needs.
std::vector<Order> ordersNeeded(const Graph &graph, const Tensor &tensor, const std::vector<Order> &layouts) {
  std::vector<Order> orders;
  for (PortRef end : tensor.ends())
    if (Order order = portOrder(graph.nodes[end.node], graph.port(end), layouts[end.node]);
        std::ranges::count(orders, order) == 0)
      orders.push_back(order);
  return orders;
}

struct Tally {
  Cost cost;
  /// Bytes weighed by the target's costs: of constants and activations alike, and of activations alone.
  int64_t bytes = 0;
  int64_t activationBytes = 0;
  Traffic traffic;
  int highestRank = 0;
  int violations = 0;

  void add(const Cluster &cluster, const Tensor &tensor, int permutes, bool movesInnermost) {
    int64_t moved = tensor.bytes() * std::min(permutes, 1 << 20);
    int64_t weighted = cluster.costs.of(Copy::Transpose, moved, movesInnermost);
    cost += permuteCost(cluster, tensor, movesInnermost) * permutes;
    bytes = saturatingSum(bytes, weighted);
    violations += tensor.rigid ? permutes : 0;
    if (tensor.source != Source::Activation)
      return;
    traffic += {moved, permutes};
    activationBytes = saturatingSum(activationBytes, weighted);
  }

  void addSurcharges(const Graph &graph, const Cluster &cluster, const std::vector<Order> &layouts) {
    for (int node : cluster.nodes) {
      int64_t more = surcharge(graph, graph.nodes[node], layouts[node], cluster.costs);
      cost += Cost::copy(more);
      bytes = saturatingSum(bytes, more);
    }
  }
};

class ClusterPlanner {
public:
  ClusterPlanner(const Graph &graph, Cluster cluster, const PlanOptions &options, Plan &plan)
      : graph(graph), cluster(std::move(cluster)), options(options), plan(plan) {
    this->cluster.costs = options.costs;
  }

  void run(const std::vector<Permutes> &permutes) {
    bool stale = false;
    today.addSurcharges(graph, cluster, plan.layouts);
    for (int index : cluster.tensors) {
      auto [all, innermost] = permutes[index];
      today.add(cluster, graph.tensors[index], all - innermost, /*movesInnermost=*/false);
      today.add(cluster, graph.tensors[index], innermost, /*movesInnermost=*/true);
      stale = stale || graph.nodes[graph.tensors[index].producer.node].stale;
    }
    if (today.cost == Cost() && !stale)
      return;

    ClusterPlan best = solveCluster(graph, cluster, today.cost, options.prove);
    Tally planned = adopt(best);
    plan.provenMinimal =
        plan.provenMinimal && best.provenMinimal && (isBetter(planned) || planned.cost >= today.cost);
    if (planned.highestRank > options.maxRank) {
      cluster.maxRank = options.maxRank;
      planned = adopt(solveCluster(graph, cluster, {}, /*prove=*/false));
    }
    if (addsTooMany(planned)) {
      Cluster counted = cluster;
      counted.countFirst = true;
      planned = adopt(solveCluster(graph, counted, {}, /*prove=*/false));
    }
    // Each search that is cut short finds a little more by chance, and each find would cost another round.
    bool isChance = best.isEstimate && planned.violations == today.violations &&
                    today.bytes - planned.bytes < today.bytes / kChanceGainDivisor;
    bool better = isBetter(planned) && !isChance;
    if (!better)
      for (int node : cluster.nodes)
        plan.layouts[node] = graph.nodes[node].inputLayout();
    for (int index : cluster.tensors)
      plan.rebuilt[index] = better || stale;
    plan.traffic += (better ? planned : today).traffic;
    plan.cost = saturatingSum(plan.cost, (better ? planned : today).activationBytes);
  }

private:
  Tally adopt(const ClusterPlan &chosen) {
    for (size_t position = 0; position < cluster.nodes.size(); ++position) {
      int node = cluster.nodes[position];
      plan.layouts[node] = chosen.layouts[position];
      plan.candidates[node] = chosen.candidates[position];
      require(isLegal(graph, graph.nodes[node], plan.layouts[node]), "a chosen layout obeys its op's rule");
    }
    Tally total;
    total.addSurcharges(graph, cluster, plan.layouts);
    for (int index : cluster.tensors) {
      std::vector<Order> orders = ordersNeeded(graph, graph.tensors[index], plan.layouts);
      for (size_t at = 1; at < orders.size(); ++at) {
        total.highestRank = std::max(total.highestRank, permuteRank(orders.front(), orders[at]));
        total.add(cluster, graph.tensors[index], 1, orders.front().back() != orders[at].back());
      }
    }
    return total;
  }

  bool addsTooMany(const Tally &planned) const {
    return !options.mayAddPermutes && planned.violations >= today.violations &&
           planned.traffic.permutes > today.traffic.permutes;
  }

  bool isBetter(const Tally &planned) const {
    return planned.cost < today.cost &&
           (planned.bytes <= today.bytes || planned.violations < today.violations) &&
           planned.highestRank <= options.maxRank && !addsTooMany(planned) &&
           (!options.isAllOrNone || planned.traffic.permutes == 0 || planned.violations < today.violations);
  }

  const Graph &graph;
  Cluster cluster;
  const PlanOptions &options;
  Plan &plan;
  Tally today;
};

} // namespace

Plan planLayouts(const Graph &graph, const std::vector<Permutes> &permutes, const PlanOptions &options) {
  require(permutes.size() == graph.tensors.size(), "each tensor has a count of permutes");
  Plan plan;
  plan.candidates.resize(graph.nodes.size());
  plan.rebuilt.resize(graph.tensors.size());
  plan.layouts = mapped(graph.nodes, &Node::inputLayout);
  for (Cluster &cluster : findClusters(graph))
    ClusterPlanner(graph, std::move(cluster), options, plan).run(permutes);
  for (size_t node = 0; node < graph.nodes.size(); ++node)
    plan.cost =
        saturatingSum(plan.cost, surcharge(graph, graph.nodes[node], plan.layouts[node], options.costs));
  return plan;
}

bool hasFoldablePermute(const Graph &graph, const Node &node, const Port &port) {
  const Tensor &tensor = graph.tensors[port.tensor];
  if (tensor.source != Source::Flexible || node.flexible ||
      (node.rule.keepsConstantPermutes && port.permutes < 2))
    return false;
  // One permute may stay, to cancel the lowering's own.
  int allowed = port.rule.lowered.empty() ? 0 : 1;
  return tensor.hidesPermute || port.permutes > allowed ||
         portOrder(node, port, node.inputLayout()) != flatten(graph.port(tensor.producer).dims);
}

} // namespace torch_layout
