#include "torch-layout/Core/ClusterSolver.h"

#include "torch-layout/Core/Labelling.h"

namespace torch_layout {

namespace {

constexpr size_t kSmallClusterNodes = 32;
/// Bounds on the work of trying every layout. The first fits 32 ops of rank 4, or one of rank 5.
constexpr size_t kSmallPairs = 20'000;
constexpr size_t kProofPairs = 500'000;

std::vector<Order> layoutsOf(const Candidates &candidates, const CostSolution &solution) {
  return mapped(range(0, static_cast<int>(solution.assignment.size())),
                [&](int at) { return candidates.layouts[at][solution.assignment[at]]; });
}

} // namespace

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

} // namespace torch_layout
