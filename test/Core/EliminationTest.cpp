#include "Random.h"

#include "torch-layout/Core/Elimination.h"

#include <gtest/gtest.h>

namespace torch_layout::test {
namespace {

CostProblem randomProblem(Random &random, int variables, int tables) {
  CostProblem problem;
  for (int variable = 0; variable < variables; ++variable)
    problem.domains.push_back(1 + random.below(3));
  for (int index = 0; index < tables; ++index) {
    Order shuffled = random.permutation(variables);
    CostTable table{{shuffled.begin(), shuffled.begin() + 1 + random.below(3)}, {}};
    size_t size = 1;
    for (int variable : table.scope)
      size *= problem.domains[variable];
    while (table.costs.size() < size)
      table.costs.push_back(Cost::activationPermute(random.below(100)));
    problem.tables.push_back(table);
  }
  return problem;
}

TEST(Elimination, EliminationEqualsBruteForce) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    CostProblem problem = randomProblem(random, 8, 12);
    std::vector<int> values(problem.domains.size(), 0);
    CostSolution solution = minimise(problem, values, 1 << 20);
    Cost best = problem.evaluate(values);
    while (advance(values, problem.domains))
      best = std::min(best, problem.evaluate(values));
    EXPECT_TRUE(solution.exact);
    EXPECT_EQ(solution.cost, best);
    EXPECT_EQ(problem.evaluate(solution.assignment), best);
  }
}

TEST(Elimination, AProblemTooWideIsImprovedAndSaysSo) {
  Random random(0);
  CostProblem problem = randomProblem(random, 30, 200);
  std::vector<int> start(problem.domains.size(), 0);
  CostSolution solution = minimise(problem, start, 16);
  EXPECT_FALSE(solution.exact);
  EXPECT_LT(solution.cost, problem.evaluate(start));
}

TEST(Elimination, BytesOutweighTheCountOfPermutes) {
  EXPECT_LT(Cost::activationPermute(1) * 9, Cost::activationPermute(10));
  EXPECT_LT(Cost::activationPermute(10), Cost::activationPermute(5) * 2);
  EXPECT_LT(Cost::constantPermute() * 1000, Cost::activationPermute(1));
  EXPECT_EQ(Cost::forbidden() + Cost::forbidden(), Cost::forbidden());
}

} // namespace
} // namespace torch_layout::test
