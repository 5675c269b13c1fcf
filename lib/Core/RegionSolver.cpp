#include "torch-layout/Core/RegionSolver.h"

#include "torch-layout/Core/Labelling.h"

namespace torch_layout {

namespace {

constexpr size_t kSmallRegionNodes = 32;
/// Bounds on the work of trying every layout. The first fits 32 ops of rank 4, or one of rank 5.
constexpr size_t kSmallPairs = 20'000;
constexpr size_t kProofPairs = 500'000;

std::vector<Order> layoutsOf(const Candidates &candidates, const CostSolution &solution) {
  std::vector<Order> layouts;
  layouts.reserve(solution.assignment.size());
  for (size_t position = 0; position < solution.assignment.size(); ++position)
    layouts.push_back(candidates.layouts[position][solution.assignment[position]]);
  return layouts;
}

} // namespace

RegionPlan solveRegion(const Graph &graph, const Region &region, Cost today, bool prove) {
  Candidates candidates = spreadCandidates(graph, region);
  Labelling labelling(graph, region, candidates);
  CostSolution best = labelling.solve();
  Cost cost = best.cost.withoutChanges();
  RegionPlan plan{layoutsOf(candidates, best), cost == Cost()};

  // A large region that gets cheaper is proven when it is solved again, after its rewrite.
  bool isSmall = region.nodes.size() <= kSmallRegionNodes;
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

  if (std::optional<Candidates> all = isSmall ? allCandidates(graph, region, kSmallPairs) : std::nullopt) {
    CostSolution solution = Labelling(graph, region, *all).solve();
    plan.provenMinimal = solution.exact;
    if (solution.cost < best.cost)
      plan.layouts = layoutsOf(*all, solution);
  } else if (all = wantsProof ? allCandidates(graph, region, kProofPairs) : std::nullopt; all) {
    CostSolution solution = Labelling(graph, region, *all).solve();
    plan.provenMinimal = solution.exact && solution.cost.withoutChanges() == cost;
  }
  return plan;
}

} // namespace torch_layout
