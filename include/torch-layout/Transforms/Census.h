// Finds the permutes that a block will run.
#pragma once

#include "torch-layout/Torch/Dialect.h"

namespace torch_layout {

struct Move {
  /// The op that asks for it.
  ir::Operation op;
  ir::Value source;
  Shape shape;
  Order permutation;
};

/// For TOSA these are the transposes after lowering: those that it adds are counted, and those that
/// meet are composed.
std::vector<Move> findMoves(torch::Dialect &dialect, ir::Block block);

} // namespace torch_layout
