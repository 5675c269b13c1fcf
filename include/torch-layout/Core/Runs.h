// Lowers ranks: finds the runs of adjacent dimensions that can act as one.
#pragma once

#include "torch-layout/Core/Shape.h"

namespace torch_layout {

/// Finds the runs of tensors of one rank that broadcast against each other. A run holds dimensions that each
/// tensor has all or none of. Those that are 1 everywhere are in no run, and each of `apart` is one by
/// itself.
Dims findRuns(const std::vector<Shape> &shapes, const std::vector<int> &apart = {});

/// The shapes to broadcast tensors to, as small as a greedy choice finds, that leave at most `maxRuns` runs.
/// The last of `shapes` is the one that all broadcast to. Each counts `weights` times its elements.
std::vector<Shape> broadcastToFewerRuns(std::vector<Shape> shapes, const Shape &weights, int maxRuns);

/// A reshape to `shape`, then a permute.
struct PermuteStep {
  Shape shape;
  Order permutation;
};
/// The same reordering of elements in steps of at most `maxRank` dimensions. Each moves the whole tensor, so
/// the fewest steps move the fewest bytes; up to 7 runs, that is what this finds.
/// Nothing if it takes more than one step and `maxRank` is below 3.
std::optional<std::vector<PermuteStep>> splitPermute(const Shape &shape, const Order &permutation,
                                                     int maxRank);

} // namespace torch_layout
