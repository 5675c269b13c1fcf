// The windows of a convolution or a pool, and their elements as ops that take channels last.
#pragma once

#include "torch-layout/Torch/Builder.h"

namespace torch_layout::torch {

/// `tensor` has its channels first.
Shape spatialSizes(ir::Value tensor);

struct SlidingWindows {
  /// One entry for each spatial dimension. `counts` are the result's sizes, which may be dynamic.
  Shape kernel, stride, padding, dilation, counts;

  int rank() const { return static_cast<int>(kernel.size()); }
  /// The distance from the first tap to the last.
  int64_t reach(size_t dim) const { return (kernel[dim] - 1) * dilation[dim]; }
  /// Whether they are a view of an image of these spatial sizes.
  bool tile(const Shape &sizes) const;
  /// The length of a padded image that `count` windows in a row cover.
  int64_t span(size_t dim, int64_t count) const { return ((count - 1) * stride[dim]) + reach(dim) + 1; }

  /// What to add before and after each dimension of an image of this shape. Images have channels last.
  std::pair<Shape, Shape> pads(const Shape &image) const;
  /// The functions below this one take the image padded.
  ir::Value padded(Builder &builder, ir::Value image, ir::Value fill) const;
  /// For each tap along `dim`, what it meets in every window.
  std::vector<ir::Value> tapsAlong(Builder &builder, ir::Value image, int dim) const;
  /// The same for each tap of the kernel.
  std::vector<ir::Value> taps(Builder &builder, ir::Value image) const;
  /// The windows must tile the image. In the place of each it puts the channels of tap after tap.
  ir::Value tiles(Builder &builder, ir::Value image) const;
  /// Gives what `tiles` does for any static windows, by one gather.
  ir::Value gathered(Builder &builder, ir::Value image) const;
};

} // namespace torch_layout::torch
