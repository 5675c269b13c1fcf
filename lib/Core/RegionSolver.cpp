#include "torch-layout/Core/RegionSolver.h"

#include "torch-layout/Core/Labelling.h"

namespace torch_layout {

namespace {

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
  if (!plan.provenMinimal && best.exact && candidates.closed &&
      (isSmall(region) || (prove && cost >= today))) {
    labelling.addStandIns();
    CostSolution bound = labelling.solve();
    plan.provenMinimal = bound.exact && bound.cost.withoutChanges() == cost;
  }
  if (plan.provenMinimal)
    return plan;

  if (std::optional<Candidates> all = allCandidates(graph, region)) {
    CostSolution solution = Labelling(graph, region, *all).solve();
    plan.provenMinimal = solution.exact;
    if (solution.cost < best.cost)
      plan.layouts = layoutsOf(*all, solution);
  }
  return plan;
}

} // namespace torch_layout
