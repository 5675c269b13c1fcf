// Finds the views, slices, cats, permute and broadcast that pick the same elements as a constant index.
#pragma once

#include "torch-layout/Core/Copies.h"

namespace torch_layout {

/// The result's element (i, j, ...) is the row-major source's `base + offsets[0][i] + offsets[1][j] + ...`.
struct IndexMap {
  Shape source;
  int64_t base = 0;
  std::vector<Shape> offsets;
};

/// `count` entries of a dimension, `step` apart. The step may be 0 or negative.
struct Progression {
  int64_t first = 0, step = 1, count = 1;
};

/// The entries to take along one dimension.
struct Picks {
  int dim = 0;
  Shape entries;
  /// The same as slices to join; empty where they are too many, so that it takes a gather.
  std::vector<Progression> slices;
};

/// The steps, in order: view as `source`; pick; view as `split`; permute; view as `sparse`; broadcast to
/// `full`.
struct Picking {
  Shape source;
  std::vector<Picks> picks;
  Shape split;
  Order permutation;
  Shape sparse, full;
  /// What the steps cost for each byte of an element.
  int64_t cost = 0;
};

/// Nothing if the map reaches outside its source, or has too many parts.
std::optional<Picking> planPicking(const IndexMap &map, const CopyCosts &costs);

} // namespace torch_layout
