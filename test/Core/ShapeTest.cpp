#include "Check.h"

#include "torch-layout/Core/Shape.h"

#include <string>

namespace torch_layout::test {
namespace {

TEST(aCycleIsNotItsOwnInverse) {
  Order cycle{1, 2, 0};
  check(cycle.inverse() == Order{2, 0, 1});
  check(cycle.then(cycle.inverse()).isIdentity());
  check(cycle.apply(Shape{7, 8, 9}) == Shape{8, 9, 7});
}

TEST(permutesComposeInProgramOrder) {
  Order first{1, 2, 0};
  Order second{0, 2, 1};
  Shape shape{7, 8, 9};
  check(first.then(second).apply(shape) == second.apply(first.apply(shape)));
  check(first.then(second) != second.then(first));
}

TEST(axesWrapAndNameEachDimensionOnce) {
  check(Order::fromAxes({-1, 0, -2}) == Order{2, 0, 1});
  check(!Order::fromAxes({0, -2}));
  check(!Order::fromAxes({0, 2}));
  check(!Order::fromAxes({INT64_MIN}));
}

TEST(sizesSaturate) {
  check(multiply(INT64_MAX, INT64_MAX) == kMaxSize);
  check(product({kMaxSize, kMaxSize, 3}) == kMaxSize);
  check(product({2, kDynamic}) == kDynamic);
  check(assumedBytes({2, kDynamic}, 4) == 8 * kAssumedSize);
}

TEST(unitDimensionsMoveNoData) {
  check(!movesData({1, 6, 1, 1}, {0, 2, 3, 1}));
  check(movesData({1, 6, 1, 2}, {0, 2, 3, 1}));
  check(movesData({kDynamic, 6}, {1, 0}));
}

TEST(elementsFollowThePermutation) {
  std::string source = "abcdefghijkl";
  std::string target(source.size(), ' ');
  permuteElements(source.data(), target.data(), {2, 3, 2}, {1, 2, 0}, 1);
  check(target == "agbhcidjekfl");
  permuteElements(source.data(), target.data(), {2, 3}, {1, 0}, 2);
  check(target == "abghcdijefkl");
}

} // namespace
} // namespace torch_layout::test
