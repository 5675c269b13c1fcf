#include "Check.h"

#include "torch-layout/Core/Factors.h"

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

TEST(twoViewsRefineOneDimension) {
  FactorTable table;
  Factor dim = table.create(24);
  check(view(table, {dim}, {4, 6}));
  check(view(table, {dim}, {2, 12}));
  check(leafSizes(table, {dim}) == Shape{2, 2, 6});
}

TEST(aViewThatClashesChangesNothing) {
  FactorTable table;
  Factors dims{table.create(8), table.create(2), table.create(3)};
  check(!view(table, dims, {2, 4, 3, 2}));
  check(leafSizes(table, dims) == Shape{8, 2, 3});
}

TEST(unifiedDimensionsShareLaterSplits) {
  FactorTable table;
  Factor whole = table.create(12);
  Factors parts{table.create(2), table.create(6)};
  check(table.unify({whole}, parts));
  check(view(table, {whole}, {4, 3}));
  check(leafSizes(table, parts) == Shape{2, 2, 3});
  check(!table.unify(parts, {table.create(3), table.create(4)}));
}

TEST(oneDynamicDimensionSplits) {
  FactorTable table;
  Factors dims{table.create(kDynamic), table.create(2)};
  check(view(table, dims, {3, kDynamic, 8}));
  check(leafSizes(table, dims) == Shape{3, kDynamic, 4, 2});
}

TEST(twoUnnamedDynamicDimensionsAreNotGuessed) {
  FactorTable table;
  check(!view(table, {table.create(kDynamic), table.create(kDynamic)}, {kDynamic, kDynamic}));
}

} // namespace
} // namespace torch_layout::test
