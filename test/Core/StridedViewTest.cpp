#include "Random.h"
#include "torch-layout/Core/Windows.h"

#include <gtest/gtest.h>

namespace torch_layout::test {
namespace {

/// Where each element lies, in row-major order.
Shape places(const StridedView &view) {
  Shape all{view.offset};
  for (const Sweep &sweep : view.sweeps()) {
    Shape longer;
    for (int64_t place : all)
      for (int64_t entry = 0; entry < sweep.size; ++entry)
        longer.push_back(place + (sweep.offsets.empty() ? entry * sweep.step : sweep.offsets[entry]));
    all = longer;
  }
  return all;
}

TEST(StridedView, AReshapeKeepsEachElementInItsPlace) {
  const std::vector<Shape> shapes{{4, 6, 3}, {2, 12, 3}, {6, 4, 3}, {8, 3, 3}, {2, 2, 18}, {9, 1, 8}};
  Random random(0);
  int reshapes = 0;
  for (int trial = 0; trial < 200; ++trial) {
    StridedView view = StridedView::of(shapes[random.below(shapes.size())]).permuted(random.permutation(3));
    if (std::optional<StridedView> reshaped = view.reshaped(shapes[random.below(shapes.size())])) {
      EXPECT_EQ(places(*reshaped), places(view));
      EXPECT_TRUE(reshaped->permutes({72}));
      ++reshapes;
    }
  }
  EXPECT_GT(reshapes, 50);
  EXPECT_FALSE(StridedView::of({2, 3}).permuted({1, 0}).reshaped({2, 3}));
}

TEST(StridedView, SlicesJoinInAnyOrder) {
  auto phase = [](int start) { return StridedView::of({6}).sliced(0, start, 2, 3).value_or(StridedView()); };
  StridedView regular = StridedView::joined({phase(0), phase(1), phase(2)}, 0).value_or(StridedView());
  EXPECT_EQ(places(regular), (Shape{0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(regular.permutes({6}));
  StridedView scrambled = StridedView::joined({phase(1), phase(2), phase(0)}, 0).value_or(StridedView());
  EXPECT_EQ(places(scrambled), (Shape{1, 4, 2, 5, 0, 3}));
  EXPECT_FALSE(scrambled.permutes({6}));
  EXPECT_FALSE(StridedView::of({6}).sliced(0, 3, 2, 3));
}

TEST(StridedView, AnIndexMayNotRunIntoTheNextRow) {
  StridedView columns = StridedView::of({4, 2}).permuted({1, 0});
  EXPECT_EQ(places(columns.indexed({{8}, 1, {{0, 1}, {0, 1}}}).value_or(StridedView())), (Shape{2, 4, 4, 6}));
  EXPECT_FALSE(columns.indexed({{8}, 2, {{0, 1}, {0, 1}}}));
}

TEST(Windows, TapsAndPositionsShareADimension) {
  Windows windows = findWindows({3, 10}, 1, {{3, 10}, {2, 2}}, {{3, 3}}).value_or(Windows());
  ASSERT_EQ(windows.tapDims, (std::vector{0, 1}));
  EXPECT_EQ(windows.dims[0].positions.size, 1);
  EXPECT_EQ(windows.dims[1].start, 1);
  EXPECT_EQ(windows.dims[1].extent(), 9);
  EXPECT_FALSE(findWindows({3, 10}, 2, {{2, 10}, {2, 2}}, {{3, 3}}));
}

} // namespace
} // namespace torch_layout::test
