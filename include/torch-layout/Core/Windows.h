// Reads the operand of a sum of products as windows that slide over its source.
#pragma once

#include "torch-layout/Core/StridedView.h"

namespace torch_layout {

/// What the windows do along one dimension of the source, counted in its entries.
struct WindowDim {
  int64_t start = 0;
  /// Within a window, and from one window to the next. The latter's size is 1 for a dimension of channels.
  Sweep taps, positions;

  int64_t extent() const { return ((positions.size - 1) * positions.step) + reach() + 1; }
  int64_t reach() const { return (taps.size - 1) * taps.step; }
};

struct Windows {
  std::vector<WindowDim> dims;
  /// The dimension that each sweep lies along.
  std::vector<int> tapDims, positionDims;
};

/// `taps` are summed over, and `positions` are not. Nothing unless each sweep stays within one dimension, and
/// each dimension has evenly spaced taps and at most one sweep of positions.
std::optional<Windows> findWindows(const Shape &source, int64_t offset, const Sweeps &taps,
                                   const Sweeps &positions);

} // namespace torch_layout
