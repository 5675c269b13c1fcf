#include "torch-layout/Core/Runs.h"

#include <map>

namespace torch_layout {

namespace {

/// Cuts `order` wherever an index is not followed by the next one.
Dims ascendingRuns(const Order &order) { return commonRuns(order, Order::identity(order.size())); }

int countRuns(const Order &order) {
  int count = 0;
  for (int position = 0; position < order.size(); ++position)
    count += static_cast<int>(position == 0 || order[position] != order[position - 1] + 1);
  return count;
}

/// Calls `visit` with each order that one permute of `rank` dimensions reaches without splitting a run.
template <typename Visit> void forEachStep(const Order &from, int rank, const Visit &visit) {
  Dims runs = ascendingRuns(from);
  std::vector<char> cutsAfter(runs.size() - 1, 0);
  std::fill_n(cutsAfter.begin(), rank - 1, 1);
  for (bool more = true; more; more = std::ranges::prev_permutation(cutsAfter).found) {
    Dims blocks{runs.front()};
    for (size_t index = 1; index < runs.size(); ++index) {
      if (cutsAfter[index - 1] != 0)
        blocks.emplace_back();
      blocks.back().append(runs[index]);
    }
    for (Order moved = Order::identity(rank); std::ranges::next_permutation(moved).found;)
      visit(flatten(moved.apply(blocks)));
  }
}

/// The orders that lead from `start` to the identity, both included. The search is breadth first, and goes on
/// from only the most nearly sorted orders where there are too many. Some step always joins two runs.
std::vector<Order> sortInSteps(const Order &start, int maxRank) {
  constexpr int kMaxSearchedRank = 5;
  constexpr int64_t kStepsTriedPerLevel = int64_t{1} << 19;
  // With many runs, even the steps of one order would be too many at a higher rank.
  int rank = std::min(maxRank, countRuns(start) > 12 ? 3 : kMaxSearchedRank);
  std::map<Order, Order> earlier{{start, {}}};
  std::vector<Order> level{start};
  while (countRuns(level.front()) > maxRank) {
    std::vector<Order> reached;
    int64_t tried = 0;
    for (size_t index = 0; index < level.size() && tried < kStepsTriedPerLevel; ++index) {
      int runs = countRuns(level[index]);
      forEachStep(level[index], rank, [&](const Order &next) {
        ++tried;
        if (countRuns(next) < runs && earlier.emplace(next, level[index]).second)
          reached.push_back(next);
      });
    }
    require(!reached.empty(), "some step joins two runs");
    std::ranges::stable_sort(reached, {}, countRuns);
    level = std::move(reached);
  }
  std::vector<Order> path{Order::identity(start.size())};
  for (Order order = level.front(); !order.empty(); order = earlier.at(order))
    if (order != path.front())
      path.insert(path.begin(), order);
  return path;
}

/// `sizes` are those of the indices that both orders list.
PermuteStep stepBetween(const Order &from, const Order &to, const Shape &sizes) {
  Dims runs = ascendingRuns(from.inverse().then(to));
  Dims sorted = runs;
  std::ranges::sort(sorted, {}, [](const Order &run) { return run[0]; });
  PermuteStep step{mergedShape(from.apply(sizes), sorted), {}};
  for (const Order &run : runs)
    step.permutation.push_back(static_cast<int>(std::ranges::find(sorted, run) - sorted.begin()));
  return step;
}

} // namespace

Dims findRuns(const std::vector<Shape> &shapes, const std::vector<int> &apart) {
  Dims runs;
  std::vector<bool> open;
  for (int dim = 0; dim < std::ssize(shapes.front()); ++dim) {
    int64_t size = 1;
    bool alone = std::ranges::find(apart, dim) != apart.end();
    std::vector<bool> has;
    for (const Shape &shape : shapes) {
      has.push_back(shape[dim] != 1);
      alone = alone || (has.back() && size != 1 && size != shape[dim]);
      size = std::max(size, shape[dim]);
    }
    if (size == 1 && !alone)
      continue;
    if (alone || has != open)
      runs.emplace_back();
    runs.back().push_back(dim);
    open = alone ? std::vector<bool>() : has;
  }
  return runs;
}

std::vector<Shape> broadcastToFewerRuns(std::vector<Shape> shapes, const Shape &weights, int maxRuns) {
  for (Dims runs = findRuns(shapes); std::ssize(runs) > maxRuns; runs = findRuns(shapes)) {
    std::vector<Shape> best;
    int64_t least = INT64_MAX;
    for (size_t index = 1; index < runs.size(); ++index) {
      Order joined = runs[index - 1];
      joined.append(runs[index]);
      std::vector<Shape> trial = shapes;
      int64_t elements = 0;
      for (size_t tensor = 0; tensor < trial.size(); ++tensor) {
        if (product(joined.apply(trial[tensor])) != 1)
          for (int dim : joined)
            trial[tensor][dim] = shapes.back()[dim];
        elements = saturatingSum(elements, multiply(product(trial[tensor]), weights[tensor]));
      }
      if (elements < least) {
        least = elements;
        best = std::move(trial);
      }
    }
    require(!best.empty() && best != shapes, "the tensors broadcast");
    shapes = std::move(best);
  }
  return shapes;
}

std::optional<std::vector<PermuteStep>> splitPermute(const Shape &shape, const Order &permutation,
                                                     int maxRank) {
  // Dimensions are numbered as the result has them, so that the task is to sort.
  Order moved = withoutUnitDims(shape, permutation);
  Shape sizes = moved.apply(shape);
  Order start;
  for (int dim = 0; dim < std::ssize(shape); ++dim)
    if (moved.contains(dim))
      start.push_back(moved.find(dim));
  if (maxRank < 3 && countRuns(start) > maxRank)
    return std::nullopt;
  std::vector<Order> path = sortInSteps(start, maxRank);
  std::vector<PermuteStep> steps;
  for (size_t index = 1; index < path.size(); ++index)
    steps.push_back(stepBetween(path[index - 1], path[index], sizes));
  return steps;
}

} // namespace torch_layout
