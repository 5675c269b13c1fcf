// Turns layouts into the shapes that ops and permutes are built with.
#pragma once

#include "torch-layout/Core/Graph.h"

namespace torch_layout {

/// An op in a layout.
struct Form {
  /// For an op with Arrangement::Any, the loop that each dimension comes from.
  std::vector<int> loops;
  /// The dimensions of each port, as the op itself sees them.
  std::vector<Dims> ports;
  /// Whether a matmul's operands trade places.
  bool swapped = false;
  /// The port of a weight that a matmul is to read through a transpose, for the back end to fuse; or -1.
  int transposedWeight = -1;
};

/// Dimensions that one port could have without a reshape. They settle where unit dimensions go.
struct FormHint {
  int port = -1;
  Dims dims;
};

Form formOf(const Graph &graph, const Node &node, const Order &layout, const FormHint &hint = {});

/// A reshape to `dims` followed by a permute.
struct Transposition {
  Dims dims;
  Order permutation;
};

/// Reorders leaves from `from` to the order of `to`, reusing the dimensions of either if it can.
Transposition transposition(const Dims &from, const Dims &to);
/// The fewest dimensions that a permute from one order to the other can have.
int permuteRank(const Order &from, const Order &to);

} // namespace torch_layout
