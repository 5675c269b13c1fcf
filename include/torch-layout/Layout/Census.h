// Finds the permutes that a block will run.
#pragma once

#include "torch-layout/Torch/Lookup.h"

namespace torch_layout {

struct Move {
  /// The op that asks for it.
  ir::Operation op;
  ir::Value source;
  Shape shape;
  Order permutation;
};

/// Where the lowering composes transposes, these are the ones after it: those that it adds are counted.
std::vector<Move> findMoves(torch::Lookup &lookup, ir::Block block);

} // namespace torch_layout
