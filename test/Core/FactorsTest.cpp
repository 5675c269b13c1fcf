#include "torch-layout/Core/Factors.h"

#include <gtest/gtest.h>

namespace torch_layout::test {
namespace {

bool view(FactorTable &table, const Factors &factors, const Shape &shape) {
  Pieces pieces;
  for (Factor factor : factors)
    pieces.push_back(Piece::at(factor, static_cast<int>(pieces.size())));
  std::vector<WantedDim> wanted;
  for (int64_t size : shape)
    wanted.push_back({size, std::nullopt});
  return table.regroup(pieces, wanted).has_value();
}

Shape leafSizes(const FactorTable &table, const Factors &factors) {
  Shape sizes;
  for (Factor leaf : table.leaves(factors))
    sizes.push_back(table.size(leaf));
  return sizes;
}

TEST(Factors, TwoViewsRefineOneDimension) {
  FactorTable table;
  Factor dim = table.create(24);
  EXPECT_TRUE(view(table, {dim}, {4, 6}));
  EXPECT_TRUE(view(table, {dim}, {2, 12}));
  EXPECT_EQ(leafSizes(table, {dim}), (Shape{2, 2, 6}));
}

TEST(Factors, AViewThatClashesChangesNothing) {
  FactorTable table;
  Factors dims{table.create(8), table.create(2), table.create(3)};
  EXPECT_FALSE(view(table, dims, {2, 4, 3, 2}));
  EXPECT_EQ(leafSizes(table, dims), (Shape{8, 2, 3}));
}

TEST(Factors, UnifiedDimensionsShareLaterSplits) {
  FactorTable table;
  Factor whole = table.create(12);
  Factors parts{table.create(2), table.create(6)};
  EXPECT_TRUE(table.unify({whole}, parts));
  EXPECT_TRUE(view(table, {whole}, {4, 3}));
  EXPECT_EQ(leafSizes(table, parts), (Shape{2, 2, 3}));
  EXPECT_FALSE(table.unify(parts, {table.create(3), table.create(4)}));
}

TEST(Factors, OneDynamicDimensionSplits) {
  FactorTable table;
  Factors dims{table.create(kDynamic), table.create(2)};
  EXPECT_TRUE(view(table, dims, {3, kDynamic, 8}));
  EXPECT_EQ(leafSizes(table, dims), (Shape{3, kDynamic, 4, 2}));
}

TEST(Factors, TwoUnnamedDynamicDimensionsAreNotGuessed) {
  FactorTable table;
  EXPECT_FALSE(view(table, {table.create(kDynamic), table.create(kDynamic)}, {kDynamic, kDynamic}));
}

} // namespace
} // namespace torch_layout::test
