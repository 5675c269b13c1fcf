// Follows a static tensor through the ops that move its elements, and those that leave them in place.
#pragma once

#include "torch-layout/Core/StridedView.h"
#include "torch-layout/Torch/Builder.h"
#include "torch-layout/Torch/Constants.h"

namespace torch_layout::torch {

/// A tensor as a view of an earlier one.
struct Provenance {
  ir::Value source;
  StridedView view;
  /// The ops on the way that compute new values in place, in program order. With any, the view tells only how
  /// the elements are arranged.
  std::vector<ir::Operation> between;
  /// The last cat on the way, or null.
  ir::Operation join;
};

/// The tensors from which the elements of `tensor` have been moved, the earliest first.
std::vector<Provenance> originsOf(Lookup &lookup, const Constants &constants, ir::Value tensor);
/// How the reshapes and permutes after `tensor` arrange it, along one line of users; the latest first.
std::vector<Provenance> laterViewsOf(Lookup &lookup, ir::Value tensor);

/// Views `tensor` as `sizes`, permutes that, and views the result as `shape`.
ir::Value rearrange(Builder &builder, ir::Value tensor, const Shape &sizes, const Order &permutation,
                    const Shape &shape);
/// Views `weight` as `shape` and reorders `dim`, at compile time if it can be read.
ir::Value reorder(Lookup &lookup, Builder &builder, ir::Value weight, const Shape &shape, int dim,
                  const std::vector<int> &picks);
/// Whether the target can have `tensor` permuted as that many dimensions.
bool mayRearrange(Lookup &lookup, ir::Value tensor, size_t rank);

/// Nothing unless `op` pads a static tensor with zeros, as many at both ends; then that number for each
/// dimension.
std::optional<Shape> readEvenZeroPadding(Lookup &lookup, ir::Operation op);

} // namespace torch_layout::torch
