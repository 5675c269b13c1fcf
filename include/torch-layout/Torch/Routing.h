// Reads the ops that only pick and reorder entries along one dimension.
#pragma once

#include "torch-layout/Torch/Lookup.h"

namespace torch_layout::torch {

struct Routing {
  int dim = 0;
  /// Joined along `dim`.
  std::vector<ir::Value> inputs;
  std::vector<ir::Value> outputs;
  /// For each output, the entries of the joined inputs that it holds.
  std::vector<std::vector<int>> picks;
  /// The op that has the inputs as its operands: the op itself, its list, or a shuffle's first step.
  ir::Operation entry;
  bool shuffles = false;
  /// Whether the op writes its output, where a slice is a view.
  bool copies = false;
};

struct SliceBounds {
  int dim;
  /// Within the dimension, as PyTorch wraps and clamps them. Only a slice with a constant end has an `end`.
  int64_t first, step;
  std::optional<int64_t> end;
};
/// Reads a slice, a narrow or a select. Nothing unless it is along a static dimension, by constants.
std::optional<SliceBounds> readSliceBounds(ir::Operation op);
/// Nothing unless `op` is a slice between static types that fit it.
std::optional<SliceBounds> readStaticSlice(Lookup &lookup, ir::Operation op);
/// The step of a slice; 1 for a narrow, and 0 if it is not constant.
int64_t stepOf(ir::Operation op);

/// A cat, slice or split of static extent, or the last op of a channel shuffle in any form.
std::optional<Routing> readRouting(Lookup &lookup, ir::Operation op);

} // namespace torch_layout::torch
