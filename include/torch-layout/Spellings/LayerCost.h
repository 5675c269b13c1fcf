// What one way to compute a layer takes.
#pragma once

#include "torch-layout/Target/Target.h"

#include <cmath>
#include <limits>
#include <utility>

namespace torch_layout {

inline constexpr double kFloatBytes = 4;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// Where the weight does not fit the cache, a plain matmul or convolution reads it again for so many rows.
inline constexpr double kRowsPerPass = 16;
/// Each band of an image has kernels of its own to compile.
inline constexpr int64_t kMostBands = 16;
/// Less than this is no concern on a machine that has such a back end.
inline constexpr double kSmallMemory = 1 << 21;

int64_t largestDivisor(int64_t size, int64_t most);
/// Counts a dynamic batch, which is the first dimension, as 1, and any other dynamic size as `kAssumedSize`.
double elementsIn(const Shape &shape);

struct LayerCost {
  PerWork work;
  /// The most bytes of activations that it holds at a time, besides its operand and its result. With a
  /// dynamic size, IREE shares no memory among tensors of different sizes, so all of those count.
  double memory = 0;

  /// Adds a kernel that does so much work, and writes so many floats.
  LayerCost &compute(Work kind, double amount, double written);
  /// Adds a copy of so many floats, which takes so many kernels.
  LayerCost &copy(const Profile &profile, Copy kind, double floats, double kernels = 1);
  /// Adds the cost of a step that follows this one.
  LayerCost &operator+=(const LayerCost &other);
  /// The time that it takes, in nanoseconds.
  double price(const Profile &profile) const;
};

/// How a back end covers one dimension of a result with tiles: with the largest that divides it.
struct Tiling {
  /// The size, or a larger one that is worth padding to.
  int64_t size;
  /// The entries that it takes as long for as it would with whole tiles.
  double effort;

  /// Covers `size` without padding it.
  static Tiling exact(int64_t size, int64_t tile);
  /// `most` bounds the part that a thread takes, which must itself be a multiple of the tile.
  static Tiling padded(int64_t size, int64_t tile, int64_t most = kMaxSize);
};

} // namespace torch_layout
