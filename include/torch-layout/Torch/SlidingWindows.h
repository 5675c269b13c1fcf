// Spells the windows of a convolution or a pool with ops that take channels last.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

/// Of a tensor with channels first.
Shape spatialSizes(ir::Value tensor);

struct SlidingWindows {
  /// One entry for each spatial dimension. `counts` are the result's sizes.
  Shape kernel, stride, padding, dilation, counts;

  /// Whether they are a view of an image of these spatial sizes.
  bool tile(const Shape &sizes) const;
  /// The length of a padded image that `count` windows in a row cover.
  int64_t span(size_t dim, int64_t count) const;
  /// The copy that `rows` is on the target, for windows that are no view.
  Copy copyOn(const Target &target) const;

  /// Images have channels last, and all but this function take them padded.
  ir::Value padded(Builder &builder, ir::Value image, double fill) const;
  /// For each tap of the kernel, what it meets in every window.
  std::vector<ir::Value> taps(Builder &builder, ir::Value image) const;
  /// A row for each window, which holds the channels of tap after tap.
  ir::Value rows(Builder &builder, ir::Value image) const;

private:
  /// For each window and each of its taps, the position in an image of this shape.
  Shape positions(const Shape &image) const;
};

} // namespace torch_layout::torch
