#include "torch-layout/Core/Shape.h"

#include <gtest/gtest.h>

#include <string>

namespace torch_layout::test {
namespace {

TEST(Shape, ACycleIsNotItsOwnInverse) {
  Order cycle{1, 2, 0};
  EXPECT_EQ(cycle.inverse(), (Order{2, 0, 1}));
  EXPECT_TRUE(cycle.then(cycle.inverse()).isIdentity());
  EXPECT_EQ(cycle.apply(Shape{7, 8, 9}), (Shape{8, 9, 7}));
}

TEST(Shape, PermutesComposeInProgramOrder) {
  Order first{1, 2, 0};
  Order second{0, 2, 1};
  Shape shape{7, 8, 9};
  EXPECT_EQ(first.then(second).apply(shape), second.apply(first.apply(shape)));
  EXPECT_NE(first.then(second), second.then(first));
}

TEST(Shape, AxesWrapAndNameEachDimensionOnce) {
  EXPECT_EQ(Order::fromAxes({-1, 0, -2}), (Order{2, 0, 1}));
  EXPECT_FALSE(Order::fromAxes({0, -2}));
  EXPECT_FALSE(Order::fromAxes({0, 2}));
  EXPECT_FALSE(Order::fromAxes({INT64_MIN}));
}

TEST(Shape, SizesSaturate) {
  EXPECT_EQ(multiply(INT64_MAX, INT64_MAX), kMaxSize);
  EXPECT_EQ(product({kMaxSize, kMaxSize, 3}), kMaxSize);
  EXPECT_EQ(product({2, kDynamic}), kDynamic);
  EXPECT_EQ(assumedBytes({2, kDynamic}, 4), 8 * kAssumedSize);
}

TEST(Shape, UnitDimensionsMoveNoData) {
  EXPECT_FALSE(movesData({1, 6, 1, 1}, {0, 2, 3, 1}));
  EXPECT_TRUE(movesData({1, 6, 1, 2}, {0, 2, 3, 1}));
  EXPECT_TRUE(movesData({kDynamic, 6}, {1, 0}));
}

TEST(Shape, ElementsFollowThePermutation) {
  std::string source = "abcdefghijkl";
  std::string target(source.size(), ' ');
  permuteElements(source.data(), target.data(), {2, 3, 2}, {1, 2, 0}, 1);
  EXPECT_EQ(target, "agbhcidjekfl");
  permuteElements(source.data(), target.data(), {2, 3}, {1, 0}, 2);
  EXPECT_EQ(target, "abghcdijefkl");
}

} // namespace
} // namespace torch_layout::test
