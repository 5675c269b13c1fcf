// Where the elements of a tensor lie in another, of which it is a reshape, permute, slice or cat of slices.
#pragma once

#include "torch-layout/Core/IndexMap.h"

namespace torch_layout {

/// `size` elements, `step` apart. No sweep has a size of 1.
struct Sweep {
  int64_t size = 1;
  int64_t step = 1;
  /// Only where the elements are not evenly spaced: how far each lies from the start. The step is then 0.
  Shape offsets;

  bool operator==(const Sweep &) const = default;
};
/// Nested, the outermost first.
using Sweeps = std::vector<Sweep>;

Shape sizesOf(const Sweeps &sweeps);
/// Joins the neighbours that continue each other.
Sweeps merged(const Sweeps &sweeps);
/// Orders the sweeps from the largest step to the smallest. There may be at most Order::kCapacity.
Order memoryOrder(const Sweeps &sweeps);
/// The sweeps that visit `offsets`, counted from the first; nothing unless all of them go forward.
std::optional<Sweeps> fitSweeps(Shape offsets);

/// Offsets and steps count the source's elements in row-major order. All sizes are static.
struct StridedView {
  int64_t offset = 0;
  std::vector<Sweeps> dims;

  static StridedView of(const Shape &source);
  /// Nothing unless the parts differ only in where they start.
  static std::optional<StridedView> joined(const std::vector<StridedView> &parts, int dim);

  StridedView permuted(const Order &permutation) const { return {offset, permutation.apply(dims)}; }
  std::optional<StridedView> reshaped(const Shape &shape) const;
  std::optional<StridedView> sliced(int dim, int64_t start, int64_t count, int64_t step) const;
  std::optional<StridedView> indexed(const IndexMap &map) const;

  Sweeps sweeps() const;
  /// Whether it holds each element of the source once, so that a reshape and a permute give it.
  bool permutes(const Shape &source) const;
};

} // namespace torch_layout
