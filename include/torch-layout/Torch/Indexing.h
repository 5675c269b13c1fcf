// Reads and builds the ops that pick elements by their positions.
#pragma once

#include "torch-layout/Core/IndexMap.h"
#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

/// An `index.Tensor`, `index_put` or `index_select`, by integers.
struct Indexing {
  /// The index for each dimension of the tensor; null where it is taken whole.
  std::vector<ir::Value> indices;
  /// The shape of what is read or written.
  Shape picked;
  /// For each dimension of the tensor: its index's shape, or its own size, at the rank of `picked`.
  std::vector<Shape> aligned;
  /// For each dimension that is taken whole, its place in `picked`.
  std::vector<int> places;
};
std::optional<Indexing> readIndexing(Lookup &lookup, ir::Operation op);

/// Nothing unless `op` picks elements of its static first operand at constant positions, in which each
/// dimension of the result has its own say: an index, a strided view, windows, a nearest resize or an edge
/// pad.
std::optional<IndexMap> readIndexMap(Lookup &lookup, ir::Operation op);

/// For an im2col that pads, a pad and then one that does not; otherwise null.
ir::Value padFirst(Lookup &lookup, Builder &builder, ir::Operation op);

/// Where each element of an index by constants lies in its first operand; or empty.
Shape readPositions(Lookup &lookup, ir::Operation op);

ir::Value buildPicking(Builder &builder, ir::Value source, const Picking &picking, const Shape &shape);
/// Builds `map` as one gather. Null if a step of `map` goes backwards, or carries from one dimension into the
/// next.
ir::Value buildIndex(Builder &builder, ir::Value source, const IndexMap &map);

} // namespace torch_layout::torch
