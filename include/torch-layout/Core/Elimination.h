// Minimises a sum of small cost tables by variable elimination.
#pragma once

#include "torch-layout/Core/Cost.h"

#include <vector>

namespace torch_layout {

struct CostTable {
  /// Distinct variables. The last varies fastest in `costs`.
  std::vector<int> scope;
  std::vector<Cost> costs;
};

struct CostProblem {
  /// How many values each variable can take.
  std::vector<int> domains;
  std::vector<CostTable> tables;

  Cost evaluate(const std::vector<int> &assignment) const;
};

struct CostSolution {
  std::vector<int> assignment;
  Cost cost;
  bool exact = true;
};

/// Where a step would visit more than `stepLimit` entries, some variables keep their value from
/// `start` while the rest are solved exactly, in turns. The result is never worse than `start`.
CostSolution minimise(const CostProblem &problem, const std::vector<int> &start, int64_t stepLimit);

} // namespace torch_layout
