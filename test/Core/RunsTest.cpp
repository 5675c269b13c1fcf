#include "torch-layout/Core/Runs.h"

#include <gtest/gtest.h>

#include <map>
#include <numeric>

namespace torch_layout::test {
namespace {

std::vector<int> permuted(std::vector<int> elements, const std::vector<PermuteStep> &steps) {
  for (const PermuteStep &step : steps) {
    std::vector<int> source = elements;
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast)
    permuteElements(reinterpret_cast<char *>(source.data()), reinterpret_cast<char *>(elements.data()),
                    step.shape, step.permutation, sizeof(int));
  }
  return elements;
}

int runsIn(const Order &order) {
  int count = 1;
  for (int position = 1; position < order.size(); ++position)
    count += static_cast<int>(order[position] != order[position - 1] + 1);
  return count;
}

/// The fewest steps to each permutation, by a search that tries every step.
std::map<Order, size_t> fewestSteps(int rank, int maxRank) {
  std::vector<Order> steps;
  for (Order step = Order::identity(rank); std::ranges::next_permutation(step).found;)
    if (runsIn(step) <= maxRank)
      steps.push_back(step);
  std::map<Order, size_t> fewest{{Order::identity(rank), 0}};
  std::vector<Order> queue{Order::identity(rank)};
  for (size_t next = 0; next < queue.size(); ++next)
    for (const Order &step : steps)
      if (fewest.emplace(queue[next].then(step), fewest[queue[next]] + 1).second)
        queue.push_back(queue[next].then(step));
  return fewest;
}

void expectSameElements(const Shape &shape, const Order &permutation, const std::vector<PermuteStep> &steps,
                        int maxRank) {
  std::vector<int> elements(product(shape));
  std::iota(elements.begin(), elements.end(), 0);
  for (const PermuteStep &step : steps) {
    ASSERT_LE(step.permutation.size(), maxRank);
    ASSERT_EQ(product(step.shape), product(shape));
  }
  EXPECT_EQ(permuted(elements, steps), permuted(elements, {{shape, permutation}}));
}

TEST(Runs, EveryPermuteOfRank6IsSplitIntoTheFewestSteps) {
  Shape shape{2, 3, 2, 4, 3, 2};
  for (int maxRank : {3, 4}) {
    for (const auto &[permutation, fewest] : fewestSteps(6, maxRank)) {
      std::vector<PermuteStep> steps =
          splitPermute(shape, permutation, maxRank).value_or(std::vector<PermuteStep>());
      ASSERT_EQ(steps.size(), fewest);
      expectSameElements(shape, permutation, steps, maxRank);
    }
  }
}

TEST(Runs, AReversalOfManyDimsIsSplit) {
  Shape shape(14, 2);
  shape[3] = 1;
  Order reversal = Order::identity(14);
  std::ranges::reverse(reversal);
  expectSameElements(shape, reversal, splitPermute(shape, reversal, 4).value_or(std::vector<PermuteStep>()),
                     4);
}

TEST(Runs, Rank2OnlyRotates) {
  EXPECT_TRUE(splitPermute({2, 3, 4}, {2, 0, 1}, 2));
  EXPECT_FALSE(splitPermute({2, 3, 4}, {0, 2, 1}, 2));
}

TEST(Runs, DimsMergeWhereEachTensorHasAllOrNone) {
  EXPECT_EQ(findRuns({{2, 1, 3, 4, 5}, {2, 1, 3, 1, 1}}), (Dims{{0, 2}, {3, 4}}));
  EXPECT_EQ(findRuns({{2, 1, 3, 4, 5}}, {1, 3}), (Dims{{0}, {1}, {2}, {3}, {4}}));
}

TEST(Runs, TheSmallestBroadcastIsChosen) {
  Shape full{9, 8, 2, 7, 6};
  EXPECT_EQ(broadcastToFewerRuns({{9, 1, 2, 1, 6}, full}, {1, 1}, 4).front(), (Shape{9, 1, 2, 7, 6}));
}

} // namespace
} // namespace torch_layout::test
