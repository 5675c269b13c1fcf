// Dimensions as products of factors, refined until every reshape agrees on them.
//
// Viewing 24 as 4x6 and as 2x12 refines it to the leaves 2, 2, 6. Each reshape then only regroups
// leaves, and each permute only reorders them.
#pragma once

#include "torch-layout/Core/Shape.h"

namespace torch_layout {

using Factor = int32_t;
using Factors = std::vector<Factor>;

/// A factor at its place in one tensor. A tensor can hold one factor twice, as in x + x.t().
struct Piece {
  Factor factor = 0;
  /// Ascends in the tensor's own order, and does so still after later splits.
  uint64_t place = 0;
  int depth = 0;

  static Piece at(Factor factor, int position);
};
using Pieces = std::vector<Piece>;

/// An integer known to be `coefficient` times a product of factors.
struct Product {
  int64_t coefficient = 1;
  Factors factors;
};

/// A dimension that a reshape asks for. `known` helps to tell dynamic dimensions apart.
struct WantedDim {
  int64_t size = kDynamic;
  std::optional<Product> known;
};

/// Where a dynamic factor can be measured at run time, and from when.
struct Origin {
  int tensor = -1;
  int time = 0;
};

class FactorTable {
public:
  Factor create(int64_t size, Origin origin = {});
  int64_t size(Factor factor) const { return entries[find(factor)].size; }
  int64_t size(const Factors &factors) const;
  Origin origin(Factor leaf) const { return entries[find(leaf)].origin; }

  Pieces leaves(const Pieces &pieces) const;
  Factors leaves(const Factors &factors) const;
  /// Moves all that is static into the coefficient, and sorts the dynamic leaves.
  Product simplify(const Product &value) const;

  /// Refines two factorings of one dimension to the same leaves. Changes nothing if 2x3 meets 3x2.
  bool unify(const Factors &a, const Factors &b);
  /// Regroups `pieces` into `wanted`, splitting as needed. Changes nothing if it cannot.
  std::optional<std::vector<Pieces>> regroup(const Pieces &pieces, const std::vector<WantedDim> &wanted);

private:
  struct Entry {
    int64_t size = 1;
    Origin origin;
    Factor sameAs = -1;
    Factor outer = -1;
    Factor inner = -1;
    int members = 1;
  };
  class Regrouping;

  Factor find(Factor factor) const;
  void collect(Piece piece, Pieces &result) const;
  Entry &edit(Factor factor);
  bool finish(bool keep);
  void split(Factor leaf, int64_t outerSize, int64_t innerSize);
  void merge(Factor a, Factor b);
  bool define(Factor leaf, const Factors &parts);
  bool unifyLeaves(Factors a, Factors b);

  std::vector<Entry> entries;
  std::vector<std::pair<Factor, Entry>> undo;
};

Factors factorsOf(const Pieces &pieces);

} // namespace torch_layout
